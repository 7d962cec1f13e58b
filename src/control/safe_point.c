#include "safe_point.h"

#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <regex.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "proc.h"

#define DELETED " (deleted)"

enum { MOST_FRAMES = 1024 };

/* A stack is spelled from its top, with a letter a frame. */
enum { PROGRAM = 'p', RUNTIME = 'r', LOADER = 'l', SIGNAL = 's', UNKNOWN = '?' };

/* The runtime (the C library and the allocator) has started the thread, perhaps from the program's
 * _start, and is otherwise at most waiting on the program's behalf. Anywhere else, it has called
 * back into the program: from dl_iterate_phdr, fork or exit, say. A stack that
 * cannot be followed to its bottom does not match either. */
#define SAFE_STACK "^r*p+r+p?$"

struct kt_judge {
    pid_t pid;
    char root[PATH_MAX]; /* As the names of its mappings begin. */
    Dwfl *unwinder;
    const Dwfl_Module *allocator;
    bool is_own_allocator; /* The program has its own malloc, so any of its code might be that. */
    regex_t safe_stack;
    char stack[MOST_FRAMES + 1];
    size_t depth;
    bool saw_cuda;
};

/* Through the process's own root, since a file of the same name may differ here. */
static int open_module(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                       char **file_name, Elf **elf)
{
    const struct kt_judge *judge = *data;
    if (*name != '/' || strstr(name, DELETED)) /* These it reads from memory. */
        return dwfl_linux_proc_find_elf(module, data, name, base, file_name, elf);
    char path[PATH_MAX];
    size_t hidden = strlen(judge->root);
    bool is_in_chroot = strncmp(name, judge->root, hidden) == 0 && name[hidden] == '/';
    snprintf(path, sizeof path, "root%s", name + (is_in_chroot ? hidden : 0));
    return kt_proc_open(judge->pid, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
}

/* The default would search the disk, and even the network. */
static int find_no_debug_info(Dwfl_Module *, void **, const char *, Dwarf_Addr, const char *,
                              const char *, GElf_Word, char **)
{
    return -1;
}

static int adopt_module(Dwfl_Module *, void **data, const char *, Dwarf_Addr, void *judge)
{
    *data = judge;
    return DWARF_CB_OK;
}

/* Devices are mapped too, the GPU among them, and must not be opened. */
static int load_module(Dwfl_Module *module, void **, const char *name, Dwarf_Addr, void *)
{
    if (strstr(name, ".so") && !strstr(name, DELETED))
        dwfl_module_eh_cfi(module, &(Dwarf_Addr){});
    return DWARF_CB_OK;
}

struct kt_judge *kt_judge_create(const struct kt_image *image)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = open_module,
                                             .find_debuginfo = find_no_debug_info};
    struct kt_judge *judge = calloc(1, sizeof *judge);
    if (!judge || regcomp(&judge->safe_stack, SAFE_STACK, REG_EXTENDED | REG_NOSUB) != 0) {
        free(judge);
        return nullptr;
    }
    judge->pid = image->pid;
    kt_proc_read_link(image->pid, "root", judge->root);
    Dwfl *unwinder = judge->unwinder = dwfl_begin(&callbacks);
    if (!unwinder || dwfl_linux_proc_report(unwinder, image->pid) != 0 ||
        dwfl_report_end(unwinder, nullptr, nullptr) != 0 ||
        dwfl_getmodules(unwinder, adopt_module, judge, 0) != 0 ||
        dwfl_linux_proc_attach(unwinder, image->pid, true) != 0) {
        kt_judge_destroy(judge);
        return nullptr;
    }
    dwfl_getmodules(unwinder, load_module, nullptr, 0);

    char library[PATH_MAX] = "";
    uint64_t allocator = kt_image_find_symbol(image, "malloc", library);
    judge->is_own_allocator = !*library;
    judge->allocator = *library ? dwfl_addrmodule(unwinder, allocator) : nullptr;
    return judge;
}

void kt_judge_destroy(struct kt_judge *judge)
{
    if (!judge)
        return;
    dwfl_end(judge->unwinder);
    regfree(&judge->safe_stack);
    free(judge);
}

static char classify(struct kt_judge *judge, Dwarf_Addr address)
{
    static const struct {
        const char *part;
        char letter;
    } kinds[] = {
        {"/ld-linux", LOADER}, {"/ld-2.", LOADER},    {"/ld.so", LOADER},
        {"/libdl.so", LOADER}, {"/libdl-2.", LOADER}, {"/libc.so", RUNTIME},
        {"/libc-2.", RUNTIME}, {"[vdso", RUNTIME},    {"/libpthread", RUNTIME},
    };
    Dwfl_Module *module = dwfl_addrmodule(judge->unwinder, address);
    if (!module)
        return UNKNOWN;
    const char *path =
        dwfl_module_info(module, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr);
    const char *name = strrchr(path, '/');
    judge->saw_cuda |=
        strstr(path, "/libcuda.so") || strstr(path, "/libcupti") || strstr(path, "libktrace.so");
    for (size_t i = 0; i < KT_COUNT(kinds); i++)
        if (strstr(name ? name : path, kinds[i].part))
            return kinds[i].letter;
    return module == judge->allocator ? RUNTIME : PROGRAM;
}

static int spell_frame(Dwfl_Frame *frame, void *data)
{
    struct kt_judge *judge = data;
    Dwarf_Addr address;
    bool is_exact;
    if (!dwfl_frame_pc(frame, &address, &is_exact))
        return DWARF_CB_ABORT;
    bool is_signal = is_exact && judge->depth > 0;
    judge->stack[judge->depth++] = is_signal ? SIGNAL : classify(judge, address - !is_exact);
    return judge->depth < MOST_FRAMES ? DWARF_CB_OK : DWARF_CB_ABORT;
}

bool kt_judge_is_safe(struct kt_judge *judge, pid_t thread, bool is_waiting)
{
    judge->depth = 0;
    judge->saw_cuda = false;
    dwfl_getthread_frames(judge->unwinder, thread, spell_frame, judge);
    judge->stack[judge->depth] = '\0';
    bool is_in_program = judge->stack[0] == PROGRAM && !judge->is_own_allocator;
    return (is_waiting || is_in_program) && judge->depth < MOST_FRAMES &&
           regexec(&judge->safe_stack, judge->stack, 0, nullptr, 0) == 0;
}

bool kt_judge_saw_cuda(const struct kt_judge *judge)
{
    return judge->saw_cuda;
}
