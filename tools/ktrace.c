#include <locale.h>
#include <string.h>

#include "base/array.h"
#include "command/command.h"
#include "report/progress.h"

static const struct {
    const char *name;
    int (*run)(int argc, char **argv);
} commands[] = {{"run", kt_command_run}, {"attach", kt_command_attach}, {"top", kt_command_top}};

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    if (key == ARGP_KEY_NO_ARGS)
        argp_error(state, "give a command: run, attach or top");
    if (key != ARGP_KEY_ARG)
        return ARGP_ERR_UNKNOWN;
    for (size_t i = 0; i < KT_COUNT(commands); i++) {
        if (strcmp(text, commands[i].name) == 0) {
            static char title[32];
            snprintf(title, sizeof title, "ktrace %s", text);
            char **arguments = state->argv + state->next - 1;
            arguments[0] = title;
            *(int *)state->input = commands[i].run(state->argc - state->next + 1, arguments);
            state->next = state->argc;
            return 0;
        }
    }
    argp_error(state, "the commands are run, attach and top");
    return 0;
}

int main(int argc, char **argv)
{
    static const struct argp parser = {
        .parser = parse_option,
        .args_doc = "run [OPTION...] -- COMMAND\nattach [OPTION...] PID\ntop PID|TRACE",
        .doc = "Records when each CUDA kernel was launched and when it ran."
               "\vrun traces a command, attach traces a process that is running already, and top "
               "watches one live. Each has its own --help. ktrace-report reads the traces.",
    };
    setlocale(LC_CTYPE, "C.UTF-8"); /* Names are UTF-8 whatever the user's locale. */
    kt_progress_enable();
    argp_err_exit_status = 2;
    argp_program_version = "ktrace " KT_VERSION;
    int status = 2;
    argp_parse(&parser, argc, argv, ARGP_IN_ORDER, nullptr, &status);
    return status;
}
