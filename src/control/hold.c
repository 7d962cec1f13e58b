#include "hold.h"

#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "frame.h"
#include "proc.h"
#include "protocol.h"
#include "safe_point.h"
#include "stop.h"

#ifdef __x86_64__

/* A thread that waits for the GPU is inside CUDA, so it can take several tries to catch them all.
 */
enum { TRY_MS = 20, BETWEEN_TRIES_US = 40000, ALL_TRIES_MS = 1500 };

struct hold {
    pid_t pid;
    struct kt_judge *judge;
    kt_ids loose, held;
    bool is_hopeless;
};

static bool is_held(const struct hold *hold, pid_t thread)
{
    for (size_t i = 0; i < hold->held.count; i++)
        if (hold->held.items[i] == thread)
            return true;
    return false;
}

/* Afresh each time, since threads that still run can start others. */
static size_t list_loose(struct hold *hold)
{
    kt_ids *loose = &hold->loose;
    loose->count = 0;
    hold->is_hopeless |= !kt_proc_list(hold->pid, "task", loose);
    size_t count = 0;
    for (size_t i = 0; i < loose->count; i++) {
        struct kt_proc_stat stat;
        if (!is_held(hold, loose->items[i]) && kt_proc_read_stat(loose->items[i], &stat) &&
            stat.state != 'Z' && kt_is_programs_thread(stat.name))
            loose->items[count++] = loose->items[i];
    }
    return loose->count = count;
}

static bool is_out_of_the_way(struct hold *hold, pid_t thread)
{
    struct user_regs_struct registers;
    return ptrace(PTRACE_GETREGS, thread, nullptr, &registers) == 0 &&
           kt_judge_is_safe(hold->judge, thread,
                            kt_frame_is_waiting(&registers) || registers.orig_rax == SYS_futex) &&
           !kt_judge_saw_cuda(hold->judge);
}

static bool went_well(struct hold *hold, enum kt_stop_outcome outcome)
{
    hold->is_hopeless |= outcome == KT_FORBIDDEN || outcome == KT_STUCK;
    return outcome == KT_STOPPED;
}

/* Those that sleep come first, since they lose nothing while the others are caught. */
static void catch_loose(struct hold *hold, bool running)
{
    kt_ids asked = {};
    hold->is_hopeless |= !KT_RESERVE(asked, hold->loose.count) ||
                         !KT_RESERVE(hold->held, hold->held.count + hold->loose.count);
    for (size_t i = 0; i < hold->loose.count && !hold->is_hopeless; i++) {
        pid_t thread = hold->loose.items[i];
        enum kt_activity activity = kt_stop_peek(thread);
        if (activity != KT_BEST_LEFT_ALONE && (running || activity != KT_RUNNING) &&
            went_well(hold, kt_stop_ask(thread)))
            // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): room was reserved above.
            asked.items[asked.count++] = thread;
    }
    for (size_t i = 0; i < asked.count; i++) {
        if (!went_well(hold, kt_stop_await(asked.items[i], ALL_TRIES_MS)))
            continue;
        if (is_out_of_the_way(hold, asked.items[i]))
            hold->held.items[hold->held.count++] = asked.items[i];
        else
            kt_stop_end(asked.items[i]);
    }
    free(asked.items);
}

static bool catch_all(struct hold *hold)
{
    struct kt_patience patience = {.limit_ms = TRY_MS, .pause_us = 1};
    for (bool running = false; list_loose(hold) && !hold->is_hopeless; running = true) {
        if (running && !kt_patience_lasts(&patience))
            return false;
        catch_loose(hold, running);
    }
    return !hold->is_hopeless;
}

bool kt_hold_program(pid_t pid, void (*action)(void *context), void *context)
{
    struct hold hold = {.pid = pid};
    struct kt_image image;
    if (list_loose(&hold) > 1 && kt_image_open(&image, pid)) {
        hold.judge = kt_judge_create(&image);
        kt_image_close(&image);
    }
    bool has_all = false;
    struct kt_patience patience = {.limit_ms = ALL_TRIES_MS, .pause_us = BETWEEN_TRIES_US};
    do {
        has_all = hold.judge && catch_all(&hold);
        if (has_all)
            action(context);
        while (hold.held.count)
            kt_stop_end(hold.held.items[--hold.held.count]);
    } while (hold.judge && !has_all && !hold.is_hopeless && kt_patience_lasts(&patience));
    kt_judge_destroy(hold.judge);
    free(hold.loose.items);
    free(hold.held.items);
    return has_all;
}

#else

bool kt_hold_program(pid_t, void (*)(void *context), void *)
{
    return false;
}

#endif
