#include "analysis/idle.h"

#include "analysis/history.h"

enum { STARTUP_BLOCKING_NS = 1000000 };

void kt_idleness_charge(struct kt_idleness *idle, struct kt_charge charge)
{
    if (charge.ns <= 0)
        return;
    struct kt_charge *least = idle->charges;
    for (struct kt_charge *each = least; each < idle->charges + idle->charge_count; each++) {
        if (each->caller.api == charge.caller.api && each->caller.stack == charge.caller.stack &&
            each->caller.is_long == charge.caller.is_long && each->cause == charge.cause) {
            each->ns += charge.ns;
            return;
        }
        least = each->ns < least->ns ? each : least;
    }
    if (idle->charge_count < KT_COUNT(idle->charges))
        idle->charges[idle->charge_count++] = charge;
    else if (charge.ns > least->ns)
        *least = charge;
}

/* Charges the call that ended the gap with its blocked time between these two. */
static void charge_launch(struct kt_idleness *idle, const struct kt_call *call, int64_t from_ns,
                          int64_t until_ns)
{
    const struct kt_parts *parts = &call->blockage->parts;
    kt_idleness_blame(idle, kt_work_of_call(call),
                      kt_min(call->end_ns, until_ns) - kt_max(call->start_ns, from_ns));
    int64_t edge_ns = call->start_ns + call->ordinary_ns;
    for (unsigned i = 0; i < parts->count; edge_ns += parts->ns[i++]) {
        int64_t ns = kt_min(edge_ns + parts->ns[i], until_ns) - kt_max(edge_ns, from_ns);
        kt_idleness_charge(idle, (struct kt_charge){kt_caller_of(call), parts->causes[i], ns});
    }
}

void kt_idle_open(struct kt_state *state, struct kt_device_state *device,
                  struct kt_operation *operation)
{
    const struct kt_event *event = operation->event;
    const struct kt_call *call = operation->call;
    struct kt_gpu_state *gpu = device->gpu;
    /* Between two recordings of a process, nobody looked. */
    const struct kt_process *process = &state->trace->processes[event->process];
    if (process->flags & KT_STARTED_LATE && gpu->busy_until_ns < process->start_ns)
        gpu->has_run = false;
    int64_t busy_until_ns = gpu->has_run ? gpu->busy_until_ns : event->start_ns;
    operation->idle_ns = kt_max(0, event->start_ns - busy_until_ns);
    operation->busy_ns = kt_max(0, event->end_ns - kt_max(event->start_ns, busy_until_ns));
    operation->idle.parts.count = 0;
    operation->idle.charge_count = 0;
    operation->idle.call.kind = 0;
    operation->idle.call_ns = 0;
    if (!call)
        kt_parts_add(&operation->idle.parts, KT_CAUSE_NOT_TRACED, operation->idle_ns);
    else if (operation->idle_ns && call->start_ns > busy_until_ns)
        kt_history_account(state, kt_state_thread(state, call->process, call->tid), device,
                           kt_min(call->start_ns, event->start_ns), &operation->idle);
    else if (operation->idle_ns)
        kt_history_note_drain(device, call);
    if (call && call->blockage && operation->idle_ns)
        charge_launch(&operation->idle, call, busy_until_ns, event->start_ns);
}

static bool holds_startup_work(struct kt_state *state, const struct kt_operation *operation)
{
    /* JAX and Triton compile in the program's own code, and only then load the result. */
    const struct kt_event *event = operation->event;
    if (operation->idle_ns >= STARTUP_BLOCKING_NS && event->kind == KT_KERNEL &&
        kt_state_process(state, event->process)->new_code_ns > event->start_ns - operation->idle_ns)
        return true;

    const struct kt_parts *idle = &operation->idle.parts;
    int64_t blocked_ns = 0;
    for (unsigned i = 0; i < idle->count; i++) {
        enum kt_cause cause = idle->causes[i];
        if ((kt_cause_blocks_calls(cause) || cause == KT_CAUSE_UNEXPLAINED) &&
            cause != KT_CAUSE_SYNC && cause != KT_CAUSE_PAGEABLE_COPY)
            blocked_ns += idle->ns[i];
    }
    return blocked_ns >= STARTUP_BLOCKING_NS;
}

/* Had the host kept its lead, this much of its work would have overlapped the GPU's. */
static void spend_lost_lead(struct kt_lost_lead *lead, struct kt_idleness *idleness)
{
    struct kt_parts *idle = &idleness->parts, before = *idle;
    const int64_t left_ns = lead->left_ns;
    idle->count = 0;
    for (unsigned i = 0; i < before.count; i++) {
        bool is_host_work = before.causes[i] == KT_CAUSE_HOST || before.causes[i] == KT_CAUSE_CALL;
        int64_t spent_ns = is_host_work ? kt_min(before.ns[i], lead->left_ns) : 0;
        lead->left_ns -= spent_ns;
        kt_parts_add(idle, lead->cause, spent_ns);
        kt_parts_add(idle, before.causes[i], before.ns[i] - spent_ns);
    }
    kt_idleness_blame(idleness, lead->call, left_ns - lead->left_ns);
    kt_idleness_charge(idleness,
                       (struct kt_charge){lead->caller, lead->cause, left_ns - lead->left_ns});
}

void kt_idle_close(struct kt_state *state, struct kt_device_state *device,
                   struct kt_operation *operation)
{
    const struct kt_event *event = operation->event;
    operation->ends_startup_gap =
        kt_state_is_new(state, event) && holds_startup_work(state, operation);
    if (operation->idle_ns && device->lost_lead.left_ns)
        spend_lost_lead(&device->lost_lead, &operation->idle);
    device->lost_lead.has_kernel_since |= event->kind == KT_KERNEL;

    struct kt_gpu_state *gpu = device->gpu;
    gpu->busy_until_ns = kt_max(gpu->busy_until_ns, event->end_ns);
    gpu->first_start_ns = gpu->has_run ? gpu->first_start_ns : event->start_ns;
    gpu->last_start_ns = event->start_ns;
    gpu->has_run = true;
}
