#include "report/lines/stall_words.h"

#include <stdio.h>

#include "report/prose.h"
#include "report/words.h"

enum { LEAST_PERCENT = 5 };

static const struct {
    const char *brief, *meaning;
} words[KT_STALLS] = {
    [KT_STALL_OTHER] = {"other",
                        "The GPU gave a reason that this version of ktrace does not know."},
    [KT_STALL_SELECTED] = {"running", "They issued an instruction, so only less work would help."},
    [KT_STALL_NOT_SELECTED] = {"ready but not picked",
                               "They were ready while another warp issued, so the SM is well fed "
                               "and only less work would help."},
    [KT_STALL_WAIT] = {"instruction latency",
                       "They waited out the fixed latency of the instruction before. More warps, "
                       "or independent work in each thread, would hide it."},
    [KT_STALL_LONG_SCOREBOARD] = {"global memory",
                                  "They waited for a load from global, local or texture memory. "
                                  "Coalesce or reuse loads, or start them earlier."},
    [KT_STALL_SHORT_SCOREBOARD] = {"shared memory or math",
                                   "They waited for shared memory, a shuffle or a special function "
                                   "such as exp. Look for bank conflicts."},
    [KT_STALL_BARRIER] = {"barrier",
                          "They waited at a barrier such as __syncthreads for the block's slowest "
                          "warp. Spread the work before it evenly."},
    [KT_STALL_MEMBAR] = {"memory fence",
                         "They waited at a fence such as __threadfence for earlier accesses."},
    [KT_STALL_BRANCH_RESOLVING] = {"branch",
                                   "They waited for a branch's target. Branch less, or unroll."},
    [KT_STALL_MATH_PIPE_THROTTLE] = {"arithmetic unit busy",
                                     "The unit that they needed was saturated. Use fewer or "
                                     "cheaper operations, such as float for double."},
    [KT_STALL_MIO_THROTTLE] = {"shared-memory queue",
                               "The queue for shared memory and special functions was full. Use "
                               "fewer and wider accesses."},
    [KT_STALL_LG_THROTTLE] = {"global-memory queue",
                              "The queue for global and local memory was full. Use fewer and wider "
                              "accesses, and avoid register spills."},
    [KT_STALL_TEX_THROTTLE] = {"texture queue", "The queue of the texture unit was full."},
    [KT_STALL_IMC_MISS] = {"constant cache miss",
                           "They waited for a constant or an argument that was not in the cache, "
                           "as is usual when a kernel starts."},
    [KT_STALL_NO_INSTRUCTIONS] = {"instruction fetch",
                                  "They waited for their next instruction, as in very short "
                                  "kernels, or code that outgrows the instruction cache."},
    [KT_STALL_DISPATCH_STALL] = {"dispatch", "The dispatcher held them back for a conflict."},
    [KT_STALL_DRAIN] = {"stores at exit", "They had ended, and waited for their last stores."},
    [KT_STALL_SLEEPING] = {"sleeping", "They slept or yielded, as in __nanosleep."},
    [KT_STALL_WARPGROUP_ARRIVE] = {"warpgroup",
                                   "They waited for their warpgroup's tensor-core work."},
    [KT_STALL_GMMA] = {"tensor cores", "They waited for a matrix product on the tensor cores."},
    [KT_STALL_MISC] = {"miscellaneous", "The GPU names no particular reason."},
};

enum kt_stall_reason kt_stalls_largest(const struct kt_stall_sums *sums)
{
    unsigned largest = 0;
    for (unsigned stall = 1; stall < KT_STALLS; stall++)
        if (sums->samples[stall] > sums->samples[largest])
            largest = stall;
    return (enum kt_stall_reason)largest;
}

const char *kt_stall_meaning(enum kt_stall_reason stall)
{
    return words[stall].meaning;
}

struct kt_phrase kt_stalls_describe(struct kt_stall_sums sums, kt_sum whole, size_t most)
{
    struct kt_phrase phrase = {""};
    for (size_t i = 0, used = 0; i < most && used < sizeof phrase.text; i++) {
        enum kt_stall_reason stall = kt_stalls_largest(&sums);
        if (i && sums.samples[stall] * 100 < whole * LEAST_PERCENT)
            break;
        used += (size_t)snprintf(phrase.text + used, sizeof phrase.text - used, "%s%s %s",
                                 i ? ", " : "", words[stall].brief,
                                 KT_PERCENT(sums.samples[stall], whole));
        sums.samples[stall] = 0;
    }
    return phrase;
}

char *kt_stalls_list(struct kt_stall_sums sums)
{
    struct kt_prose prose;
    kt_prose_begin(&prose);
    for (enum kt_stall_reason stall; sums.samples[stall = kt_stalls_largest(&sums)];) {
        char digits[48] = "";
        kt_prose_add(&prose, "%s=%s ", kt_stall_names[stall],
                     kt_digits_before(digits + sizeof digits - 1, sums.samples[stall]));
        sums.samples[stall] = 0;
    }
    return kt_prose_end(&prose);
}
