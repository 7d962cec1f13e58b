#include "report/places/frame.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#define LIST(...) ((const char *const[]){__VA_ARGS__, nullptr})

static bool starts_with(const char *text, const char *const *prefixes)
{
    while (*prefixes && strncmp(text, *prefixes, strlen(*prefixes)) != 0)
        prefixes++;
    return *prefixes != nullptr;
}

static bool holds(const char *text, const char *const *parts)
{
    while (*parts && !strstr(text, *parts))
        parts++;
    return *parts != nullptr;
}

/* Its path within the folder of Python's packages, or nullptr. */
static const char *within_packages(const char *path)
{
    const char *site = strstr(path, "/site-packages/");
    const char *folder = site ? site : strstr(path, "/dist-packages/");
    return folder ? folder + sizeof "/site-packages" : nullptr;
}

enum kt_owner kt_owner_of_module(const char *path)
{
    const char *name = basename(path);
    if (!*path ||
        starts_with(name, LIST("libcuda.", "libcudart", "libcupti", "libktrace", "libnvidia-",
                               "libc.", "libc-", "libpthread", "libstdc++", "ld-linux")))
        return KT_OWNER_RUNTIME;
    bool is_library =
        starts_with(name, LIST("libcublas", "libcudnn", "libcufft", "libcurand", "libcusolver",
                               "libcusparse", "libcutensor", "libnccl", "libnpp", "libnvinfer",
                               "libnvjpeg", "libnvrtc", "libtorch", "libc10", "libgomp", "libffi",
                               "libpython", "python", "__triton_launcher")) ||
        starts_with(path,
                    LIST("/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/", "/usr/local/cuda")) ||
        within_packages(path) || strstr(path, "/lib-dynload/");
    return is_library ? KT_OWNER_LIBRARY : KT_OWNER_USER;
}

static enum kt_owner owner_of_python(const char *file)
{
    const char *package = within_packages(file), *name = basename(file);
    if (package)
        return starts_with(package, LIST("torch/", "triton/", "jax/", "jaxlib/", "cupy", "numba",
                                         "tensorflow/", "cuda/", "pycuda/", "numpy/"))
                   ? KT_OWNER_FRAMEWORK
                   : KT_OWNER_PACKAGE;
    bool is_generated = (*file == '<' && !starts_with(file, LIST("<string>", "<stdin>", "<ipython",
                                                                 "<python-input"))) ||
                        strstr(file, "/torchinductor_");
    /* What pip puts in bin/ only calls a package's main(). */
    bool is_launcher = name - file >= 5 && strncmp(name - 5, "/bin/", 5) == 0 && !strchr(name, '.');
    return is_generated || is_launcher || holds(file, LIST("/lib/python3", "/lib64/python3"))
               ? KT_OWNER_FRAMEWORK
               : KT_OWNER_USER;
}

static bool is_library_source(const char *file)
{
    return holds(file, LIST("/usr/include/", "/usr/lib/", "/usr/local/cuda", "/include/c++/",
                            "-linux/include/", "/include/crt/", "/thrust/", "/cub/", "/libcudacxx/",
                            "/include/ATen/", "/include/c10/", "/include/torch/", ".cudafe1.")) ||
           within_packages(file) || starts_with(basename(file), LIST("cuda_runtime.h"));
}

/* The runtime, where it is linked statically, and the templates of its headers. */
static bool is_library_function(const struct kt_frame *frame)
{
    const char *name = frame->function;
    return (starts_with(name, LIST("cuda")) && isupper((unsigned char)name[4])) ||
           starts_with(name, LIST("__cuda", "libcudart_")) ||
           starts_with(frame->symbol, LIST("_ZN6cudart", "_ZNSt", "_ZNKSt", "_ZSt", "_ZN6thrust",
                                           "_ZNK6thrust", "_ZN3cub"));
}

static bool is_launch_stub(const struct kt_frame *frame)
{
    return frame && frame->symbol && strstr(frame->symbol, "__device_stub_");
}

/* For <<< >>>, nvcc makes a host function with the kernel's own name and line. */
static bool stands_for_kernel(const struct kt_frame *frame, const struct kt_frame *stub)
{
    if (!frame->function || !is_launch_stub(stub))
        return false;
    const char *end = frame->function + strcspn(frame->function, "<"), *name = end;
    while (name > frame->function && name[-1] != ':')
        name--;
    char mangled[256], wrapped[256];
    snprintf(mangled, sizeof mangled, "%d%.*s", (int)(end - name), (int)(end - name), name);
    snprintf(wrapped, sizeof wrapped, "__device_stub_%.*s", (int)(end - name), name);
    return holds(stub->symbol, LIST(mangled, wrapped));
}

enum kt_owner kt_owner_of_frame(const struct kt_frame *frame, const struct kt_frame *callee)
{
    if (!frame->module)
        return frame->file ? owner_of_python(frame->file) : KT_OWNER_RUNTIME;
    enum kt_owner owner = kt_owner_of_module(frame->module);
    if (owner != KT_OWNER_USER)
        return owner;
    if (is_launch_stub(frame) || stands_for_kernel(frame, callee))
        return KT_OWNER_RUNTIME;
    if (frame->file)
        return is_library_source(frame->file) ? KT_OWNER_LIBRARY : KT_OWNER_USER;
    return frame->function && is_library_function(frame) ? KT_OWNER_RUNTIME : KT_OWNER_USER_NO_LINE;
}
