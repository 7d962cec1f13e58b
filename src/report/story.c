/* --explain: what happened to one call and the work that it started. */

#include <inttypes.h>

#include "report/prose.h"
#include "report/view.h"
#include "report/wording.h"
#include "report/words.h"

#define NAME(work) (kt_names_describe(&report->names, work).text)

static void print(struct kt_report *report, struct kt_prose *prose, const char *lead)
{
    kt_prose_print(prose, report->file, report->width, lead);
}

static void print_part(struct kt_report *report, enum kt_cause cause, int64_t ns,
                       const struct kt_work *work, enum kt_resource resource)
{
    char lead[128];
    snprintf(lead, sizeof lead, "%10s  %-16s", KT_DURATION(ns), kt_cause_name(cause));
    struct kt_prose prose;
    kt_prose_begin(&prose);
    kt_prose_add(&prose, "%s", kt_wording_of(cause)->waited_for);
    if (cause == KT_CAUSE_SM_FULL)
        kt_prose_add(&prose, ", which had run out of %s", kt_wording_resource(resource));
    if (work && work->kind)
        kt_prose_add(&prose, ": %s (id %" PRIu64 ")", NAME(work), work->correlation);
    print(report, &prose, lead);
}

static void print_fix(struct kt_report *report, const struct kt_parts *parts,
                      enum kt_transfer transfer, enum kt_resource resource)
{
    enum kt_cause cause = kt_parts_largest(parts);
    bool is_ordinary = cause == KT_CAUSES || cause == KT_CAUSE_CALL || cause == KT_CAUSE_DISPATCH ||
                       cause == KT_CAUSE_CLOCK_SKEW;
    if (is_ordinary)
        return;
    struct kt_prose prose;
    kt_prose_begin(&prose);
    kt_prose_add(&prose, "%s", kt_wording_fix(cause, transfer, resource));
    print(report, &prose, "  Fix, if it matters: ");
}

static void add_label(struct kt_prose *prose, const char *label)
{
    if (label)
        kt_prose_add(prose, " (%s)", label);
}

static void print_stack(struct kt_report *report, uint32_t stack)
{
    const struct kt_site *site = kt_stacks_site(&report->sites.stacks, report->trace, stack);
    if (!site)
        return;
    struct kt_prose prose;
    kt_prose_begin(&prose);
    kt_site_describe(site, &prose);
    kt_prose_add(&prose, ". Its stack, innermost first:");
    print(report, &prose, "  Called from ");
    kt_stacks_print(&report->sites.stacks, report->trace, stack, report->file, report->width);
}

static void tell_call(struct kt_report *report, const struct kt_call *call,
                      const struct kt_operation *)
{
    const struct kt_work work = kt_work_of_call(call);
    struct kt_prose prose;
    kt_prose_begin(&prose);
    kt_prose_add(&prose, "At %s, thread %u", KT_INSTANT(call->start_ns), call->tid);
    add_label(&prose, kt_names_of_thread(&report->names, call->process, call->tid));
    kt_prose_add(&prose, " of %s called %s, which returned after %s",
                 kt_names_describe_process(&report->names, call->process).text, NAME(&work),
                 KT_DURATION(call->end_ns - call->start_ns));
    if (call->error != 0 && call->error != KT_UNKNOWN)
        kt_prose_add(&prose, " with error %u", call->error);
    kt_prose_add(&prose, "%s", call->blockage ? ". It blocked for:" : ".");
    print(report, &prose, "");

    const struct kt_blockage *blockage = call->blockage;
    for (unsigned i = 0; blockage && i < blockage->parts.count; i++) {
        enum kt_cause cause = blockage->parts.causes[i];
        print_part(report, cause, blockage->parts.ns[i],
                   cause == KT_CAUSE_DRIVER_LOCK ? &blockage->lock_holder : nullptr, KT_RESOURCES);
    }
    if (blockage)
        print_fix(report, &blockage->parts, blockage->transfer, KT_RESOURCES);
    print_stack(report, call->stack);
}

static void tell_operation(struct kt_report *report, const struct kt_operation *operation)
{
    const struct kt_event *event = operation->event;
    const struct kt_work work = kt_work_of(event);
    struct kt_prose prose;
    kt_prose_begin(&prose);
    kt_prose_add(&prose, "At %s, %s", KT_INSTANT(event->start_ns), NAME(&work));
    if (event->kind == KT_KERNEL && event->grid[0] != KT_UNKNOWN && event->block[0] != KT_UNKNOWN)
        kt_prose_add(&prose, " <<<(%u,%u,%u), (%u,%u,%u)>>>", event->grid[0], event->grid[1],
                     event->grid[2], event->block[0], event->block[1], event->block[2]);
    if (event->bytes != KT_UNKNOWN64)
        kt_prose_add(&prose, " of %s", KT_BYTES(event->bytes));
    kt_prose_add(&prose, " started on stream %u", event->stream);
    add_label(&prose, kt_names_of_stream(&report->names, event->process, event->stream));
    kt_prose_add(&prose, ", and ran for %s. ", KT_DURATION(event->end_ns - event->start_ns));
    if (operation->call)
        kt_prose_add(&prose, "That was %s after the call began, in a queue %s deep. It waited for:",
                     KT_DURATION(event->start_ns - operation->call->start_ns),
                     KT_COUNT_OF(operation->depth));
    else
        kt_prose_add(&prose, "Its call is not in the trace.");
    fputc('\n', report->file);
    print(report, &prose, "");
    for (unsigned i = 0; i < operation->delay.count; i++) {
        enum kt_cause cause = operation->delay.causes[i];
        print_part(report, cause, operation->delay.ns[i], &operation->waited_for[cause],
                   operation->resource);
    }
    if (!kt_cause_blocks_calls(kt_parts_largest(&operation->delay)))
        print_fix(report, &operation->delay, KT_TRANSFER_NONE, operation->resource);

    if (!operation->idle_ns)
        return;
    fprintf(report->file, "\nBefore it, the GPU was idle for %s:\n",
            KT_DURATION(operation->idle_ns));
    for (unsigned i = 0; i < operation->idle.parts.count; i++)
        fprintf(report->file, "%10s  %s\n", KT_DURATION(operation->idle.parts.ns[i]),
                kt_cause_name(operation->idle.parts.causes[i]));
}

static void tell_unfinished(struct kt_report *report, const struct kt_unfinished *unfinished)
{
    struct kt_prose prose;
    kt_prose_begin(&prose);
    kt_prose_add(&prose, "The trace never shows the end of %s", NAME(&unfinished->work));
    if (unfinished->last_seen_ns != KT_NO_TIME)
        kt_prose_add(&prose, ", which was still unfinished at %s",
                     KT_INSTANT(unfinished->last_seen_ns));
    kt_prose_add(&prose, ".");
    print(report, &prose, "");
}

const struct kt_view kt_story_view = {
    .name = "explain",
    .on_operation = tell_operation,
    .on_call = tell_call,
    .on_unfinished = tell_unfinished,
};
