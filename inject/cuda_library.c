#include "cuda_library.h"

#include <dlfcn.h>
#include <glob.h>
#include <stdlib.h>
#include <sys/auxv.h>

#include "base/fail.h"
#include "settings.h"
#include "symbols.h"
#include "text.h"

enum { OLDEST_MAJOR = 12, NEWEST_MAJOR = 13 };

struct kt_cuda kt_cuda;

static void *open_library(const char *path)
{
    void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        dlerror();
    return library;
}

static int newest_first(const void *left, const void *right)
{
    return strverscmp(*(char *const *)right, *(char *const *)left);
}

/* Opens the newest CUPTI in the subfolders of `root` that match a glob pattern. */
static void *open_under(const char *root, const char *subfolders, unsigned major)
{
    char pattern[PATH_MAX];
    glob_t found;
    if (!root || !*root || !KT_FORMAT(pattern, "%s/%s/libcupti.so.%u", root, subfolders, major) ||
        glob(pattern, GLOB_BRACE, nullptr, &found) != 0)
        return nullptr;
    qsort(found.gl_pathv, found.gl_pathc, sizeof *found.gl_pathv, newest_first);
    void *library = nullptr;
    for (size_t i = 0; i < found.gl_pathc && !library; i++)
        library = open_library(found.gl_pathv[i]);
    globfree(&found);
    return library;
}

/* The copy that the program may yet load itself, and whose place ours would take. */
static void *open_programs_own(unsigned major)
{
    char path[PATH_MAX];
    void *library = nullptr;
    if (kt_find_loaded("-packages/", path)) {
        strstr(path, "-packages/")[strlen("-packages")] = '\0';
        library = open_under(path, "nvidia/*/lib", major);
    }

    /* Unlike /proc/self/exe, the path that was run still leads into a virtual environment. */
    const char *program = (const char *)getauxval(AT_EXECFN);
    char *bin = program && KT_FORMAT(path, "%s", program) ? strstr(path, "/bin/") : nullptr;
    if (bin)
        *bin = '\0';
    const char *prefixes[] = {bin ? path : nullptr, kt_variable("VIRTUAL_ENV"),
                              kt_variable("CONDA_PREFIX")};
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes && !library; i++)
        library = open_under(prefixes[i], "lib{,/python*/site-packages/nvidia/*/lib}", major);
    return library;
}

static void *open_installed(unsigned major)
{
    const char *toolkit = "{lib64,lib,extras/CUPTI/lib64}";
    char soname[32];
    KT_FORMAT(soname, "libcupti.so.%u", major);
    void *library = open_library(soname);
    if (!library)
        library = open_under(kt_variable("CUDA_HOME"), toolkit, major);
    if (!library)
        library = open_under("/usr/local/cuda*", toolkit, major);
    return library ? library : open_under(KT_CUPTI_FOLDER, ".", major);
}

/* A CUPTI works with a newer driver, but not with one of an older major version. */
static void *search_for_cupti(void)
{
    unsigned newest = kt_cuda.driver_version / 1000;
    newest = newest < NEWEST_MAJOR ? newest : NEWEST_MAJOR;
    void *library = nullptr;
    for (unsigned major = newest; major >= OLDEST_MAJOR && !library; major--)
        library = open_programs_own(major);
    for (unsigned major = newest; major >= OLDEST_MAJOR && !library; major--)
        library = open_installed(major);
    return library;
}

static void *open_cupti(const char *path, struct kt_error *err)
{
    void *library = kt_open_loaded("/libcupti.so");
    if (library)
        return library;
    library = *path ? dlopen(path, RTLD_LAZY | RTLD_LOCAL) : search_for_cupti();
    if (!library && *path)
        kt_fail(err, KT_ERR_IO, "KTRACE_CUPTI: %s", dlerror());
    else if (!library)
        kt_fail(err, KT_ERR_IO,
                "found no CUPTI for a CUDA %u.%u driver: set KTRACE_CUPTI to a libcupti.so of "
                "CUDA 12.1 or later",
                kt_cuda.driver_version / 1000, kt_cuda.driver_version % 1000 / 10);
    return library;
}

struct binding {
    const char *name;
    void *slot;
};
#define BINDING(function) {#function, &kt_cuda.function},

static int bind_all(void *library, const char *title, const struct binding *binding,
                    struct kt_error *err)
{
    for (; binding->name; binding++) {
        void *function = kt_find_symbol(library, binding->name);
        if (!function)
            return kt_fail(err, KT_ERR_FORMAT, "this %s has no %s", title, binding->name);
        memcpy(binding->slot, &function, sizeof function);
    }
    return 0;
}

static int load_driver(struct kt_error *err)
{
    static const struct binding bindings[] = {KT_DRIVER_FUNCTIONS(BINDING){}};
    void *driver = kt_open_loaded("/libcuda.so");
    if (!driver)
        return kt_fail(err, KT_ERR_IO, "the CUDA driver, libcuda.so.1, is not loaded");
    if (bind_all(driver, "CUDA driver", bindings, err) < 0)
        return -1;
    int version = 0;
    kt_cuda.cuDriverGetVersion(&version);
    kt_cuda.driver_version = (uint32_t)version;
    return 0;
}

static bool bind_sampling(void *cupti)
{
    static const struct binding of_driver[] = {KT_SAMPLING_DRIVER_FUNCTIONS(BINDING){}};
    static const struct binding of_cupti[] = {KT_SAMPLING_FUNCTIONS(BINDING){}};
    struct kt_error ignored;
    return bind_all(kt_open_loaded("/libcuda.so"), "CUDA driver", of_driver, &ignored) == 0 &&
           bind_all(cupti, "CUPTI", of_cupti, &ignored) == 0;
}

int kt_cuda_load(const char *cupti_path, struct kt_error *err)
{
    static const struct binding bindings[] = {KT_CUPTI_FUNCTIONS(BINDING){}};
    if (kt_cuda.cupti)
        return 0;
    if (load_driver(err) < 0)
        return -1;
    void *cupti = open_cupti(cupti_path, err);
    if (!cupti || bind_all(cupti, "CUPTI", bindings, err) < 0)
        return -1;

    uint32_t version = 0;
    kt_cuda.cuptiGetVersion(&version);
    if ((version >= KT_CUPTI_12_1 && version <= KT_CUPTI_LAST_12) ||
        (version >= KT_CUPTI_13_0 && version <= KT_CUPTI_LAST_13)) {
        kt_cuda.cupti_version = version;
        kt_cuda.can_sample = version >= KT_CUPTI_12_8 && bind_sampling(cupti);
        kt_cuda.cupti = cupti;
        return 0;
    }
    return kt_fail(err, KT_ERR_FORMAT,
                   "CUPTI's version is %u, and ktrace knows only those of CUDA 12.1 to 13.x",
                   version);
}

void kt_cuda_await_contexts(void)
{
    int count;
    if (!kt_cuda.cupti || kt_cuda.cuDeviceGetCount(&count) != CUDA_SUCCESS)
        return;
    for (CUdevice device = 0; device < count; device++) /* The question waits for the lock. */
        kt_cuda.cuDevicePrimaryCtxGetState(device, &(unsigned){}, &(int){});
}

const char *kt_cupti_result_name(CUptiResult result)
{
    const char *name = nullptr;
    kt_cuda.cuptiGetResultString(result, &name);
    return name ? name : "an unknown CUPTI error";
}
