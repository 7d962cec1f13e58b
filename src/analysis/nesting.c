#include "analysis/nesting.h"

#include <string.h>

#include "analysis/coverage.h"
#include "analysis/must.h"

enum {
    MOST_OPEN = 1 << 17,
    MOST_CLOSING = 1 << 13, /* Each that closes out of turn costs a step for all opened after it. */
    MOST_SCOPES = 1 << 19,
};

enum edge { START, END };

struct entry {
    struct kt_range *range;
    struct kt_scope *scope; /* Of it and all before it; made only when a call needs it. */
    bool is_chosen;
};

/* The open ranges of a thread, or those that span a process, in order of start. */
struct stack {
    KT_ARRAY(struct entry) open;
    size_t with_scope, chosen, closing;
};

struct process {
    struct stack stack;
    struct kt_nesting_thread
        *launcher; /* The last to launch a kernel, apart from backward threads. */
    int64_t last_launch_ns;
    struct kt_union busy;
};

struct kt_nesting_thread {
    struct stack stack;
    struct process *process;
    struct kt_scope *joined; /* Its own ranges with the others, as they last were. */
    bool runs_backward;
};

/* A range, as it waits among the closings. */
struct instance {
    struct kt_range range; /* First, since it is freed as one. */
    struct stack *stack;
    const struct process *process;
};

static struct kt_nesting_thread *find_thread(struct kt_nesting *nesting, uint32_t process,
                                             uint32_t tid)
{
    struct kt_nesting_thread *thread = kt_map_get(&nesting->threads, process, tid);
    if (thread)
        return thread;
    thread = KT_NEW(struct kt_nesting_thread);
    thread->process = kt_map_get(&nesting->processes, process, 0);
    if (!thread->process)
        thread->process = KT_NEW(struct process);
    kt_must(kt_map_put(&nesting->processes, process, 0, thread->process) &&
            kt_map_put(&nesting->threads, process, tid, thread) &&
            KT_PUSH(nesting->all_threads, thread));
    return thread;
}

static void close_at(struct kt_nesting *nesting, struct stack *stack, size_t index)
{
    struct entry *entries = stack->open.items;
    struct kt_range *range = entries[index].range;
    while (stack->with_scope > index)
        kt_scope_release(&nesting->scopes, entries[--stack->with_scope].scope);
    stack->chosen -= entries[index].is_chosen;
    stack->closing -= !range->is_unclosed;
    nesting->open_count--;
    memmove(entries + index, entries + index + 1, (--stack->open.count - index) * sizeof *entries);
    range->is_crowded = nesting->ran_out_of_scopes;
    kt_range_release(&nesting->scopes, range);
}

static void close_until(struct kt_nesting *nesting, int64_t now_ns)
{
    for (const struct kt_heap_entry *top;
         (top = kt_heap_top(&nesting->closings)) && top->key <= now_ns;) {
        struct instance *instance = top->item;
        kt_heap_pop(&nesting->closings);
        size_t index = instance->stack->open.count - 1;
        while (instance->stack->open.items[index].range != &instance->range)
            index--;
        close_at(nesting, instance->stack, index);
    }
}

/* PyTorch runs a backward pass on a thread of its own, while the caller waits in its ranges. */
static struct kt_nesting_thread *served_by(const struct kt_nesting_thread *thread)
{
    return thread->runs_backward && thread->process->launcher != thread ? thread->process->launcher
                                                                        : nullptr;
}

/* A killed tracer's last word on open ranges can be older than the ranges that it closed. */
static bool was_closed(const struct stack *stack, const struct kt_event *event)
{
    enum { MOST_TIES = 8 };
    for (size_t back = 1; back <= stack->open.count && back <= MOST_TIES; back++) {
        const struct kt_range *range = stack->open.items[stack->open.count - back].range;
        if (!range->is_unclosed && range->start_ns == event->start_ns &&
            range->name == event->name && range->domain == event->detail)
            return true;
    }
    return false;
}

static void open_range(struct kt_nesting *nesting, struct instance *instance, bool is_chosen)
{
    struct kt_range *range = &instance->range;
    struct stack *stack = instance->stack;
    range->is_crowded = nesting->open_count == MOST_OPEN || stack->closing == MOST_CLOSING;
    if (range->is_crowded)
        return;
    range->references++;
    kt_must(KT_PUSH(stack->open, (struct entry){range, nullptr, is_chosen}));
    stack->chosen += is_chosen;
    stack->closing += !range->is_unclosed;
    nesting->open_count++;
    if (!range->is_unclosed) /* Of those that end together, the innermost goes first. */
        kt_must(kt_heap_push(&nesting->closings,
                             (struct kt_heap_entry){range->end_ns, 0, ~nesting->serial, instance}));
}

static void add_edge(struct kt_nesting *nesting, int64_t ns, enum edge edge, void *instance)
{
    kt_must(kt_heap_push(&nesting->edges,
                         (struct kt_heap_entry){ns, edge, nesting->serial++, instance}));
}

void kt_nesting_admit(struct kt_nesting *nesting, const struct kt_event *event)
{
    static const char backward[] = "pt_autograd_";
    struct kt_nesting_thread *thread = find_thread(nesting, event->process, event->tid);
    if (event->kind == KT_LABEL) {
        thread->runs_backward |=
            event->stream == KT_UNKNOWN && event->name != KT_UNKNOWN &&
            strncmp(nesting->trace->names[event->name], backward, sizeof backward - 1) == 0;
        return;
    }

    close_until(nesting, event->start_ns);
    const struct kt_range_observer *observer = nesting->scopes.observer;
    struct stack *stack = event->flags & KT_UNNESTED ? &thread->process->stack : &thread->stack;
    const struct kt_nesting_thread *served = served_by(thread);
    const bool is_mark = event->kind == KT_MARK;
    const bool is_unclosed = !is_mark && event->end_ns == KT_NO_TIME;
    if (is_unclosed && was_closed(stack, event))
        return;
    const bool is_chosen = observer->chooses(observer->context, event);
    const int64_t end_ns =
        is_unclosed ? nesting->trace->processes[event->process].end_ns : event->end_ns;
    const struct kt_range range = {
        .start_ns = event->start_ns,
        .end_ns = is_mark ? event->start_ns : kt_max(event->start_ns, end_ns),
        .name = event->name,
        .domain = event->detail,
        .process = event->process,
        .tid = event->tid,
        .is_mark = is_mark,
        .is_unclosed = is_unclosed,
        .is_chosen = is_chosen || thread->stack.chosen || thread->process->stack.chosen ||
                     (served && served->stack.chosen),
        .references = 1,
    };
    if (is_mark) {
        observer->on_range(observer->context, &range);
        return;
    }
    struct instance *instance = malloc(sizeof *instance);
    kt_must(instance != nullptr);
    *instance = (struct instance){range, stack, thread->process};
    open_range(nesting, instance, is_chosen);
    add_edge(nesting, range.start_ns, START, instance);
}

static struct kt_scope *scope_of_stack(struct kt_nesting *nesting, struct stack *stack)
{
    struct entry *entries = stack->open.items;
    struct kt_scope *scope = stack->with_scope ? entries[stack->with_scope - 1].scope : nullptr;
    for (; stack->with_scope < stack->open.count; stack->with_scope++) {
        if (nesting->scopes.count >= MOST_SCOPES) {
            nesting->ran_out_of_scopes = true;
            break;
        }
        struct entry *entry = &entries[stack->with_scope];
        scope = entry->scope = kt_scope_create(&nesting->scopes, entry->range, scope, nullptr);
        scope->is_chosen |= entry->is_chosen;
    }
    return scope;
}

static struct kt_scope *join(struct kt_nesting *nesting, struct kt_nesting_thread *thread,
                             struct kt_scope *others)
{
    struct kt_scope *own = scope_of_stack(nesting, &thread->stack);
    if (!own || !others)
        return own ? own : others;
    if (!thread->joined || thread->joined->outer != own || thread->joined->beside != others) {
        kt_scope_release(&nesting->scopes, thread->joined);
        thread->joined = kt_scope_create(&nesting->scopes, nullptr, own, others);
    }
    return thread->joined;
}

struct kt_scope *kt_nesting_place(struct kt_nesting *nesting, const struct kt_call *call)
{
    close_until(nesting, call->start_ns);
    struct kt_nesting_thread *thread = find_thread(nesting, call->process, call->tid);
    if (kt_role_launches(call->role) && !thread->runs_backward)
        thread->process->launcher = thread;
    if (kt_role_enqueues_work(call->role))
        thread->process->last_launch_ns = call->start_ns;
    struct kt_scope *others = scope_of_stack(nesting, &thread->process->stack);
    struct kt_nesting_thread *served = served_by(thread);
    return kt_scope_retain(join(nesting, thread, served ? join(nesting, served, others) : others));
}

static void pass_edges(struct kt_nesting *nesting, int64_t now_ns)
{
    for (const struct kt_heap_entry *top;
         (top = kt_heap_top(&nesting->edges)) && top->key <= now_ns;) {
        const struct kt_heap_entry edge = *top;
        kt_heap_pop(&nesting->edges);
        struct instance *instance = edge.item;
        const struct kt_union *busy = &instance->process->busy;
        const int64_t idle_so_far_ns = kt_max(edge.key, busy->until_ns) - busy->total_ns;
        instance->range.idle_ns = kt_max(0, idle_so_far_ns - instance->range.idle_ns);
        if (edge.tie == START)
            add_edge(nesting, instance->range.end_ns, END, instance);
        else
            kt_range_release(&nesting->scopes, &instance->range);
    }
}

void kt_nesting_sweep(struct kt_nesting *nesting, const struct kt_event *event)
{
    pass_edges(nesting, event->start_ns);
    if (!kt_is_operation(event))
        return;
    struct process *process = find_thread(nesting, event->process, KT_UNKNOWN)->process;
    if (event->end_ns != KT_NO_TIME)
        kt_union_add(&process->busy, event->start_ns, event->end_ns);
    else if (process->last_launch_ns < event->start_ns) /* A kernel that hangs is not idleness. */
        kt_union_add(&process->busy, process->last_launch_ns, event->start_ns);
}

static void empty_stack(struct kt_nesting *nesting, struct stack *stack)
{
    while (stack->open.count)
        close_at(nesting, stack, stack->open.count - 1);
    free(stack->open.items);
    stack->open.items = nullptr;
}

void kt_nesting_finish(struct kt_nesting *nesting)
{
    pass_edges(nesting, INT64_MAX);
    for (size_t i = 0; i < nesting->all_threads.count; i++) {
        struct kt_nesting_thread *thread = nesting->all_threads.items[i];
        kt_scope_release(&nesting->scopes, thread->joined);
        empty_stack(nesting, &thread->stack);
        empty_stack(nesting, &thread->process->stack);
    }
    free((void *)nesting->all_threads.items);
    kt_map_clear(&nesting->threads, free);
    kt_map_clear(&nesting->processes, free);
    free(nesting->closings.entries.items);
    free(nesting->edges.entries.items);
}
