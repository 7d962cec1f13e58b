#ifndef KT_SCENARIOS_H
#define KT_SCENARIOS_H

/* What the test programs here share. */

#include <errno.h>
#include <pthread.h>
#include <string.h>

#include "app.h"
#include "standin.h"

enum { LONG_NS = 2000000 };

static inline void launch_on(CUstream stream, int64_t ns)
{
    /* The name must outlast a library that is unloaded. */
    struct CUfunc_st kernel = {.name = program_invocation_short_name, .duration_ns = ns};
    REQUIRE(cuLaunchKernel(&kernel, 1, 1, 1, 1, 1, 1, 0, stream, nullptr, nullptr) == CUDA_SUCCESS);
}

static inline pthread_t start_thread(void *(*run)(void *), void *argument)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, nullptr, run, argument) == 0);
    return thread;
}

struct scenario {
    const char *name;
    void (*run)(long number);
};

/* The body of a main whose arguments are each NAME or NAME=NUMBER. */
static inline int run_scenarios(char **argv, const struct scenario *scenarios)
{
    setvbuf(stdout, nullptr, _IOLBF, 0);
    for (char *word; (word = *++argv);) {
        const char *name = strsep(&word, "=");
        const struct scenario *each = scenarios;
        while (each->name && strcmp(each->name, name) != 0)
            each++;
        REQUIRE(each->name);
        each->run(word ? strtol(word, nullptr, 10) : 0);
    }
    return 0;
}

#endif /* KT_SCENARIOS_H */
