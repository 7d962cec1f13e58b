/* Writes the trace of a simulated program. */

#include <argp.h>
#include <err.h>
#include <stdlib.h>

#include "world.h"

struct request {
    int64_t kernels;
    const char *path;
    uint64_t seed;
    bool truth;
};

static const struct argp_option OPTIONS[] = {
    {"seed", 's', "N", 0, "The default is 1", 0},
    {"habits", 'h', "NAME,...", 0, "What a mixed program does, in place of the seed's choice", 0},
    {"ranges", 'r', nullptr, 0, "Put each call in three nested NVTX ranges", 0},
    {"truth", 't', nullptr, 0, "Print each call and operation with the true causes of its waits",
     0},
    {},
};

static const char DOCUMENTATION[] =
    "Writes the trace of a simulated program.\v"
    "PROGRAM is mixed (random), decode (eager decoding), deep (64 streams, each 1,000 deep), "
    "names (50,000 kernel names), streams (512 streams) or ranks (256 processes).";

static error_t parse(int key, char *text, struct argp_state *state)
{
    struct request *request = state->input;
    if (key == 's')
        request->seed = strtoull(text, nullptr, 10);
    else if (key == 'h')
        chosen_habits = text;
    else if (key == 'r')
        writes_ranges = true;
    else if (key == 't')
        request->truth = true;
    else if (key == ARGP_KEY_ARG && state->arg_num == 0)
        program = find_program(text);
    else if (key == ARGP_KEY_ARG && state->arg_num == 1)
        request->kernels = strtoll(text, nullptr, 10);
    else if (key == ARGP_KEY_ARG && state->arg_num == 2)
        request->path = text;
    else if (key == ARGP_KEY_END && (!program || request->kernels <= 0 || !request->path))
        argp_usage(state);
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

int main(int argc, char **argv)
{
    struct request request = {.seed = 1};
    struct argp parser = {.options = OPTIONS,
                          .parser = parse,
                          .args_doc = "PROGRAM KERNELS FILE",
                          .doc = DOCUMENTATION};
    argp_parse(&parser, argc, argv, 0, nullptr, &request);
    FILE *trace = fopen(request.path, "wb");
    if (!trace)
        err(EXIT_FAILURE, "%s", request.path);

    seed_random(request.seed);
    program->set_up(request.kernels);
    open_output(trace, request.truth ? stdout : nullptr, request.seed + 1);
    run_agenda();
    close_output();
    destroy_processes();
    if (fclose(trace) != 0)
        err(EXIT_FAILURE, "%s", request.path);
    return EXIT_SUCCESS;
}
