#ifndef KT_MUST_H
#define KT_MUST_H

#include <stdlib.h>

/* A report cannot go on without memory, so the analysis and the views end the program, with status
 * 2. The reading API, which other programs call, never does. */
[[noreturn]] void kt_out_of_memory(void);

static inline void kt_must(bool had_memory)
{
    if (!had_memory)
        kt_out_of_memory();
}

static inline void *kt_allocate(size_t bytes)
{
    void *memory = calloc(1, bytes);
    kt_must(memory != nullptr);
    return memory;
}

#define KT_NEW(type) ((type *)kt_allocate(sizeof(type)))

#endif /* KT_MUST_H */
