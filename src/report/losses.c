#include "report/losses.h"

#include "analysis/must.h"
#include "base/catalog.h"
#include "report/prose.h"
#include "report/words.h"

static void add_count(struct kt_report *report, const char *kind, uint64_t count, const char *what,
                      const char *why)
{
    struct kt_loss loss = kt_loss_of(kind, count, what, why);
    kt_must(count == 0 || KT_PUSH(report->losses, loss));
}

void kt_losses_collect(struct kt_report *report)
{
    for (size_t i = 0; i < report->trace->loss_count; i++)
        kt_must(KT_PUSH(report->losses, report->trace->losses[i]));
    add_count(report, "overflow", report->forgotten_launches, "launches",
              "too many were pending at once to remember them all");
    add_count(report, "crowded", report->crowded_ranges, "ranges",
              "too many were open at once to tell what work was launched in them");
    add_count(report, "false-start", report->false_starts, "start times",
              "CUPTI put them long before the launch, so that work counts with no run time");
    add_count(report, "unmatched", report->kernels_without_call, "launch calls",
              "their kernels are in the trace, but with no delay to explain");
    add_count(report, "unfinished", report->unfinished_launches, "kernels",
              "they were launched, and not seen to end before the recording did");
}

char *kt_losses_describe(const struct kt_report *report, size_t index)
{
    const struct kt_loss *loss = &report->losses.items[index];
    struct kt_prose prose;
    kt_prose_begin(&prose);
    if (loss->process != KT_UNKNOWN && report->trace->process_count > 1)
        kt_prose_add(&prose, "%s: ", kt_names_describe_process(&report->names, loss->process).text);
    if (loss->count != KT_UNKNOWN64)
        kt_prose_add(&prose, "missing %s: %s; ", loss->what ? loss->what : "records",
                     KT_COUNT_OF(loss->count));
    kt_prose_add(&prose, "%s", loss->why ? loss->why : loss->kind ? loss->kind : "no reason given");
    if (loss->from_ns != KT_NO_TIME && loss->to_ns != KT_NO_TIME && loss->to_ns > loss->from_ns)
        kt_prose_add(&prose, " (from %s to %s)", KT_DURATION(loss->from_ns),
                     KT_DURATION(loss->to_ns));
    else if (loss->from_ns != KT_NO_TIME)
        kt_prose_add(&prose, " (at %s)", KT_DURATION(loss->from_ns));
    return kt_prose_end(&prose);
}
