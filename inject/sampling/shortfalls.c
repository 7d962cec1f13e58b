#include "shortfalls.h"

#include <stdatomic.h>

#include "../message.h"
#include "../text.h"

static const struct {
    const char *kind, *what, *why;
} words[KT_SHORTFALLS] = {
    [KT_CUPTI_TOO_OLD] = {"not-sampled", nullptr,
                          "sampling needs the CUPTI of CUDA 12.8 Update 1 or later: set "
                          "KTRACE_CUPTI to one, or upgrade the copy that the program loads"},
    [KT_NO_RIGHTS] = {"not-sampled", nullptr,
                      "sampling needs profiling rights: run as root, give a container "
                      "CAP_SYS_ADMIN, or load the nvidia kernel module with "
                      "NVreg_RestrictProfilingToAdminUsers=0"},
    [KT_GPU_TAKEN] = {"not-sampled", nullptr,
                      "a GPU can be sampled for only one context at a time, and another, of this "
                      "process or a second one, was first"},
    [KT_SAMPLER_REFUSED] = {"not-sampled", nullptr,
                            "this GPU, driver or container would not start sampling: "},
    [KT_SAMPLER_FAILED] = {"not-sampled", nullptr, "sampling stopped early: "},
    [KT_SAMPLER_OVERFLOWED] = {"dropped", "samples",
                               "the GPU's buffer overflowed, and an unknown number of samples "
                               "was lost"},
    [KT_SAMPLES_HELD_BACK] = {"dropped", "samples",
                              "CUPTI still held the last ones when the recording ended"},
    [KT_SAMPLES_DROPPED] = {"dropped", "samples", "the GPU or CUPTI had no room for them"},
    [KT_SAMPLES_WITHOUT_ROOM] = {"dropped", "samples", "the tracer had no room for them"},
    [KT_SAMPLES_WITHOUT_MODULE] = {"no-lines", "lines of samples",
                                   "the tracer could not keep or read their module's symbols"},
};

static struct {
    _Atomic(const char *) reason; /* nullptr until it happens. */
    _Atomic uint64_t samples;
} totals[KT_SHORTFALLS];

void kt_shortfalls_clear(void)
{
    for (size_t i = 0; i < KT_SHORTFALLS; i++) {
        totals[i].reason = nullptr;
        totals[i].samples = 0;
    }
}

void kt_shortfalls_note(enum kt_shortfall shortfall, const char *reason)
{
    const char *none = nullptr;
    reason = reason ? reason : "";
    if (atomic_compare_exchange_strong(&totals[shortfall].reason, &none, reason) &&
        shortfall < KT_SAMPLES_HELD_BACK)
        kt_warn("tracing goes on, but %s%s", words[shortfall].why, reason);
}

void kt_shortfalls_count(enum kt_shortfall shortfall, uint64_t samples)
{
    if (!samples)
        return;
    totals[shortfall].samples += samples;
    kt_shortfalls_note(shortfall, nullptr);
}

unsigned kt_shortfalls_report(struct kt_writer *writer)
{
    unsigned reported = 0;
    for (size_t i = 0; i < KT_SHORTFALLS; i++) {
        const char *reason = totals[i].reason;
        if (!reason)
            continue;
        char why[512];
        KT_FORMAT(why, "%s%s", words[i].why, reason);
        struct kt_loss loss = kt_unknown_loss;
        loss.kind = words[i].kind;
        loss.what = words[i].what;
        loss.why = why;
        loss.count = totals[i].samples ? totals[i].samples : KT_UNKNOWN64;
        kt_writer_set_loss(writer, &loss);
        reported++;
    }
    return reported;
}
