#include "refusals.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/fail.h"
#include "hijack.h"
#include "proc.h"

#define REFUSE(...) kt_fail(err, KT_ERR_IO, __VA_ARGS__)
#define CAPABILITY_FIX "CAP_SYS_PTRACE (use sudo; in Docker, --cap-add SYS_PTRACE)"

enum { YAMA_NEVER = 3 };

static bool has_mapped(pid_t pid, const char *part)
{
    return kt_proc_find(pid, "maps", part, nullptr, 0);
}

static int read_yama_scope(void)
{
    FILE *file = fopen("/proc/sys/kernel/yama/ptrace_scope", "re");
    if (!file)
        return 0;
    int digit = fgetc(file);
    fclose(file);
    return digit == EOF ? 0 : digit - '0';
}

/* Yama and seccomp leave this alone; the other checks of ptrace apply to it too. */
static bool may_look_into(pid_t pid)
{
    char path[PATH_MAX];
    return kt_proc_read_link(pid, "root", path);
}

int kt_refuse_for_permission(pid_t pid, struct kt_error *err)
{
    bool is_capable = kt_proc_status(getpid(), "CapEff:", 16) >> CAP_SYS_PTRACE & 1;
    long long owner = kt_proc_status(pid, "Uid:", 10);
    int scope = read_yama_scope();
    if (!is_capable && owner != geteuid())
        return REFUSE("no permission: process %d belongs to user %lld. Run ktrace as that user, or "
                      "with " CAPABILITY_FIX,
                      pid, owner);
    if (!is_capable && !may_look_into(pid))
        return REFUSE("no permission: process %d has another group or more capabilities, or is not "
                      "dumpable. Run ktrace with " CAPABILITY_FIX,
                      pid);
    if (scope >= YAMA_NEVER)
        return REFUSE("no permission: Yama forbids ptrace (kernel.yama.ptrace_scope is %d). "
                      "Instead, " KT_STANDBY_FIX,
                      scope);
    if (scope && !is_capable)
        return REFUSE("no permission: Yama restricts ptrace (kernel.yama.ptrace_scope is %d). Run "
                      "ktrace with " CAPABILITY_FIX ", set it to 0, or " KT_STANDBY_FIX,
                      scope);
    return REFUSE("no permission: a seccomp filter, a security module or a user namespace keeps "
                  "ptrace from process %d. Run ktrace outside it, or " KT_STANDBY_FIX,
                  pid);
}

static int refuse_debugged(pid_t pid, struct kt_error *err)
{
    pid_t debugger = (pid_t)kt_proc_status(pid, "TracerPid:", 10);
    struct kt_proc_stat stat;
    /* Another ktrace lets go in a moment. */
    if (debugger <= 0 || !kt_proc_read_stat(debugger, &stat) || strcmp(stat.name, "ktrace") == 0)
        return 0;
    return REFUSE("process %d is already under a debugger: %s (pid %d). Detach that first", pid,
                  stat.name, debugger);
}

int kt_refuse_unreachable(pid_t pid, struct kt_error *err)
{
    struct kt_proc_stat stat;
    if (!kt_proc_read_stat(pid, &stat))
        return REFUSE("no such process: %d. Give its pid as ps shows it here; in a container, "
                      "nvidia-smi shows the host's",
                      pid);
    if (kt_proc_has_ended(pid))
        return REFUSE("no such process: %d (%s) has ended, or its main thread has", pid, stat.name);
    if (!may_look_into(pid))
        return kt_refuse_for_permission(pid, err);
    if (stat.state == 't' && refuse_debugged(pid, err) < 0)
        return -1;
    if (stat.state == 'T')
        return REFUSE("process %d is stopped. Continue it first: kill -CONT %d", pid, pid);
    return 0;
}

static bool has_driver_thread(pid_t pid)
{
    kt_ids threads = {};
    kt_proc_list(pid, "task", &threads);
    bool has_one = false;
    struct kt_proc_stat stat;
    for (size_t i = 0; i < threads.count; i++)
        has_one |= threads.items[i] != pid && kt_proc_read_stat(threads.items[i], &stat) &&
                   strncmp(stat.name, "cuda", strlen("cuda")) == 0;
    free(threads.items);
    return has_one;
}

static bool is_of_known_processor(pid_t pid)
{
    Elf64_Ehdr header;
    int fd = kt_proc_open(pid, "exe", O_RDONLY);
    if (fd < 0)
        return true; /* It may be executable without being readable. */
    bool is_read = read(fd, &header, sizeof header) == sizeof header;
    close(fd);
    return is_read && header.e_ident[EI_CLASS] == ELFCLASS64 && header.e_machine == EM_X86_64;
}

int kt_refuse_without_cuda(pid_t pid, struct kt_error *err)
{
    struct kt_proc_stat stat = {.name = "?"};
    kt_proc_read_stat(pid, &stat);
    if (has_mapped(pid, "/libcuda.so")) {
        /* Such as a data loader's worker, in which the driver's locks may be held for ever. */
        if (stat.is_bare_fork && !has_driver_thread(pid))
            return REFUSE("no CUDA: process %d (%s) only inherited the driver from its parent. "
                          "Attach to that one, %d",
                          pid, stat.name, stat.parent);
        return 0;
    }
    if (KT_CAN_HIJACK && !is_of_known_processor(pid))
        return REFUSE("unsupported processor: process %d (%s) is not a 64-bit x86 program. Build "
                      "it as one",
                      pid, stat.name);
    if (!has_mapped(pid, "/ld-") && !has_mapped(pid, "/ld.so"))
        return REFUSE("process %d (%s) is a static binary, which can load neither the CUDA driver "
                      "nor ktrace. Link it dynamically, or use --children if it is a launcher",
                      pid, stat.name);
    return REFUSE("no CUDA: process %d (%s) has not loaded libcuda.so. Wait until it uses the GPU, "
                  "or use --children if it is a launcher",
                  pid, stat.name);
}

static int refuse_profiled(pid_t pid, struct kt_error *err)
{
    char tool[PATH_MAX];
    if (!kt_proc_find(pid, "environ", "CUDA_INJECTION64_PATH=", tool, sizeof tool) || !*tool ||
        strstr(tool, "libktrace.so"))
        snprintf(tool, sizeof tool, "%s",
                 has_mapped(pid, "/libToolsInjection64.so") ? "Nsight Systems"
                 : has_mapped(pid, "/libcuda-injection.so") ? "Nsight Compute"
                                                            : "");
    if (!*tool)
        return 0;
    return REFUSE("process %d is already under a profiler: %s. CUPTI serves one at a time, so run "
                  "the program without it",
                  pid, tool);
}

int kt_refuse_injection(pid_t pid, struct kt_error *err)
{
    if (!KT_CAN_HIJACK)
        return REFUSE("unsupported processor: ktrace can get into a running process only on "
                      "x86-64. Instead, " KT_STANDBY_FIX);
    char features[64];
    if (kt_proc_find(pid, "status", "x86_Thread_features:", features, sizeof features) &&
        strstr(features, "shstk"))
        return REFUSE("unsupported processor feature: process %d has a shadow stack. "
                      "Instead, " KT_STANDBY_FIX,
                      pid);
    return refuse_debugged(pid, err) < 0 ? -1 : refuse_profiled(pid, err);
}
