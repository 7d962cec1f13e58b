/* The way in by LD_PRELOAD: the constructor asks the driver and NVTX to call the tracer. */

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "attach/listener.h"
#include "clock.h"
#include "export.h"
#include "message.h"
#include "recorder.h"
#include "symbols.h"
#include "text.h"

#define INJECTION_VARIABLE "CUDA_INJECTION64_PATH"
#define NVTX_VARIABLE "NVTX_INJECTION64_PATH"

static char other_tool[PATH_MAX];
static int64_t loaded_ns;

KT_EXPORT int InitializeInjection(void);

static void start(struct kt_settings *settings)
{
    settings->start_at_ns += loaded_ns;
    if (!settings->stands_by)
        kt_recorder_start(settings);
    const char *problem = ktrace_listen();
    if (problem && settings->stands_by)
        kt_warn("cannot stand by: %s", problem);
}

int InitializeInjection(void)
{
    struct kt_settings settings;
    struct kt_error err;
    int saved_errno = errno;
    if (getauxval(AT_SECURE))
        kt_warn("not tracing: the program is setuid or has capabilities");
    else if (kt_settings_read(&settings, &err) < 0)
        kt_warn("not tracing: %s", err.message);
    else
        start(&settings);
    errno = saved_errno;
    return 1;
}

/* Through the C library's own functions: bash replaces them with some that need it to be running.
 */
static void set_variable(const char *name, const char *value)
{
    typeof(setenv) *set = (typeof(setenv) *)kt_find_symbol(RTLD_NEXT, "setenv");
    const char *old = kt_variable(name);
    if (set && (!old || strcmp(old, value) != 0))
        set(name, value, 1);
}

/* Returns nullptr, or else the other tool that the variable names. */
static const char *claim(const char *variable, const char *path)
{
    const char *owner = kt_variable(variable);
    if (owner && strcmp(owner, path) != 0 && !strstr(owner, "libktrace.so"))
        return owner;
    set_variable(variable, path);
    return nullptr;
}

static void ask_for_injection(void)
{
    char path[PATH_MAX];
    Dl_info self;
    if (!dladdr(other_tool, &self) || !realpath(self.dli_fname, path))
        return;
    const char *owner = claim(INJECTION_VARIABLE, path);
    if (owner)
        KT_FORMAT(other_tool, "%s", owner);
    else if (KT_HAS_NVTX)
        claim(NVTX_VARIABLE, path);
}

/* Each command typed into such a shell is a job of its own. */
static bool is_interactive_shell(int argc, char **argv)
{
    static const char *const shells[] = {"sh",  "bash", "dash", "zsh",
                                         "ksh", "tcsh", "fish", nullptr};
    const char *name = program_invocation_short_name + (program_invocation_short_name[0] == '-');
    const char *const *shell = shells;
    while (*shell && strcmp(*shell, name) != 0)
        shell++;
    for (int i = 1; *shell && i < argc; i++)
        if (argv[i][0] != '-')
            return false;
    return *shell && isatty(STDIN_FILENO);
}

static void hand_job_to_children(void)
{
    char text[PATH_MAX];
    kt_job_name(text);
    set_variable(KT_JOB_VARIABLE, text);
    if (kt_settings_anchor_output(text))
        set_variable(KT_OUTPUT_VARIABLE, text);
}

[[gnu::constructor]] static void prepare(int argc, char **argv)
{
    int saved_errno = errno;
    kt_message_remember_stderr();
    loaded_ns = kt_now();
    if (!getauxval(AT_SECURE) && !kt_was_injected()) {
        ask_for_injection();
        if (!is_interactive_shell(argc, argv))
            hand_job_to_children();
    }
    errno = saved_errno;
}

/* The driver never calls a second tool, so this is the only chance to say why there is no trace. */
[[gnu::destructor]] static void explain_absence(void)
{
    char text[PATH_MAX];
    if (!other_tool[0] || !kt_find_loaded(other_tool, text) || !kt_find_loaded("/libcuda.so", text))
        return;
    KT_FORMAT(text, "another tool was in " INJECTION_VARIABLE ": %s", other_tool);
    kt_recorder_step_aside(text);
    InitializeInjection();
    kt_recorder_end(true);
}
