#ifndef KT_APP_H
#define KT_APP_H

#include <stdio.h>
#include <stdlib.h>

/* The test program runs its arguments as steps, each NAME or NAME=WORD,WORD... */
struct step {
    const char *name;
    void (*run)(char **words);
};

extern const struct step cuda_steps[], process_steps[], profiler_steps[], sampling_steps[],
    trouble_steps[];

/* Runs the steps that follow the current one. */
void run_remaining_steps(void);
void skip_remaining_steps(void);

long long number(const char *word);
void sleep_ms(long long milliseconds);

#define REQUIRE(condition)                                                                         \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition);                \
            _Exit(99);                                                                             \
        }                                                                                          \
    } while (0)

#endif /* KT_APP_H */
