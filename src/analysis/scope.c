#include "analysis/scope.h"

#include "analysis/must.h"

/* Neither is negative. */
static void add_time(int64_t *total_ns, int64_t ns)
{
    *total_ns += kt_min(ns, INT64_MAX - *total_ns);
}

static struct kt_blocking *blocking_of(struct kt_tally *tally)
{
    if (!tally->blocking)
        tally->blocking = KT_NEW(struct kt_blocking);
    return tally->blocking;
}

static void keep_longer(struct kt_blocking *blocking, const struct kt_culprit *culprit)
{
    struct kt_culprit *longest = &blocking->longest[kt_cause_waits_for_gpu(culprit->cause)];
    if (culprit->ns > longest->ns)
        *longest = *culprit;
}

static void add_tally(struct kt_tally *total, const struct kt_tally *part)
{
    total->kernels += part->kernels;
    total->transfers += part->transfers;
    add_time(&total->gpu_ns, part->gpu_ns);
    if (part->longest_ns > total->longest_ns) {
        total->longest_ns = part->longest_ns;
        total->longest = part->longest;
    }
    if (!part->blocking)
        return;
    struct kt_blocking *blocking = blocking_of(total);
    for (enum kt_cause cause = 0; cause < KT_CAUSES; cause++)
        add_time(&blocking->ns[cause], part->blocking->ns[cause]);
    keep_longer(blocking, &part->blocking->longest[0]);
    keep_longer(blocking, &part->blocking->longest[1]);
}

void kt_scope_count_operation(const struct kt_operation *operation)
{
    const struct kt_event *event = operation->event;
    if (!operation->call || !operation->call->scope)
        return;
    const int64_t ns = event->end_ns - event->start_ns;
    const bool is_kernel = event->kind == KT_KERNEL;
    add_tally(&operation->call->scope->tally,
              &(struct kt_tally){is_kernel, !is_kernel, ns, ns, kt_work_of(event), nullptr});
}

void kt_scope_count_call(const struct kt_call *call)
{
    if (!call->scope || !call->blockage || call->is_nested)
        return;
    struct kt_blocking *blocking = blocking_of(&call->scope->tally);
    const struct kt_parts *parts = &call->blockage->parts;
    for (unsigned i = 0; i < parts->count; i++) {
        add_time(&blocking->ns[parts->causes[i]], kt_max(0, parts->ns[i]));
        keep_longer(blocking, &(struct kt_culprit){parts->ns[i], parts->causes[i], call->stack,
                                                   kt_work_of_call(call)});
    }
}

struct kt_scope *kt_scope_retain(struct kt_scope *scope)
{
    if (scope)
        scope->references++;
    return scope;
}

struct kt_scope *kt_scope_create(struct kt_scopes *scopes, struct kt_range *range,
                                 struct kt_scope *outer, struct kt_scope *beside)
{
    struct kt_scope *scope = malloc(sizeof *scope);
    kt_must(scope != nullptr);
    *scope = (struct kt_scope){
        .range = range,
        .outer = kt_scope_retain(outer),
        .beside = kt_scope_retain(beside),
        .references = 1,
        .is_chosen = (outer && outer->is_chosen) || (beside && beside->is_chosen),
    };
    if (range)
        range->references++;
    scopes->count++;
    return scope;
}

/* NOLINTNEXTLINE(misc-no-recursion): only `outer` makes long chains. */
void kt_scope_release(struct kt_scopes *scopes, struct kt_scope *scope)
{
    while (scope && --scope->references == 0) {
        struct kt_scope *outer = scope->outer;
        if (scope->range) {
            add_tally(&scope->range->tally, &scope->tally);
            kt_range_release(scopes, scope->range);
        }
        if (scope->beside) {
            add_tally(&scope->beside->tally, &scope->tally);
            kt_scope_release(scopes, scope->beside);
        }
        if (outer)
            add_tally(&outer->tally, &scope->tally);
        free(scope->tally.blocking);
        free(scope);
        scopes->count--;
        scope = outer;
    }
}

void kt_range_release(struct kt_scopes *scopes, struct kt_range *range)
{
    if (--range->references)
        return;
    scopes->observer->on_range(scopes->observer->context, range);
    free(range->tally.blocking);
    free(range);
}
