#include "hijack.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>

#include "base/fail.h"
#include "frame.h"
#include "proc.h"
#include "protocol.h"
#include "refusals.h"
#include "safe_point.h"
#include "stop.h"
#include "stub.h"

#ifdef __x86_64__

enum { SEARCH_MS = 3000, STOP_MS = 3000, MOST_STUB_BYTES = 1024 };

struct attempt {
    const struct kt_image *image;
    struct kt_judge *judge;
    unsigned char stub[MOST_STUB_BYTES];
    size_t stub_bytes;
    uint64_t stub_at;
};

static int link_stub(struct attempt *attempt, struct kt_error *err)
{
#define NAME(function) #function,
    static const char *const functions[] = {KT_STUB_FUNCTIONS(NAME)};
    static const char entry[KT_STUB_NAME_BYTES] = KT_CONTROL_ENTRY;
    const struct kt_image *image = attempt->image;
    size_t code_bytes = (uintptr_t)kt_stub_parameters - (uintptr_t)kt_stub_start;
    unsigned char *end = mempcpy(attempt->stub, kt_stub_start, code_bytes);
    for (size_t i = 0; i < KT_COUNT(functions); i++) {
        uint64_t address = kt_image_find_symbol(image, functions[i], nullptr);
        if (!address)
            return kt_fail(err, KT_ERR_FORMAT, "process %d has no %s. Instead, " KT_STANDBY_FIX,
                           image->pid, functions[i]);
        end = mempcpy(end, &address, sizeof address);
    }
    attempt->stub_bytes =
        (size_t)((unsigned char *)mempcpy(end, entry, sizeof entry) - attempt->stub);
    attempt->stub_at = kt_image_find_padding(image, attempt->stub, code_bytes, attempt->stub_bytes);
    if (!attempt->stub_at)
        return kt_fail(err, KT_ERR_FORMAT,
                       "process %d has no room for ktrace's code. Instead, " KT_STANDBY_FIX,
                       image->pid);
    return 0;
}

static bool enter_if_safe(const struct attempt *attempt, pid_t thread)
{
    struct user_regs_struct registers;
    return ptrace(PTRACE_GETREGS, thread, nullptr, &registers) == 0 &&
           kt_judge_is_safe(attempt->judge, thread, kt_frame_is_waiting(&registers)) &&
           kt_image_write(attempt->image, attempt->stub_at, attempt->stub, attempt->stub_bytes) &&
           kt_frame_divert(attempt->image, thread, &registers, attempt->stub_at);
}

/* KT_STOPPED if it has been entered. */
static enum kt_stop_outcome try_thread(const struct attempt *attempt, pid_t thread)
{
    enum kt_stop_outcome outcome = kt_stop_ask(thread);
    if (outcome == KT_STOPPED)
        outcome = kt_stop_await(thread, STOP_MS);
    if (outcome != KT_STOPPED)
        return outcome;
    bool has_entered = enter_if_safe(attempt, thread);
    kt_stop_end(thread);
    return has_entered ? KT_STOPPED : KT_NOT_NOW;
}

/* A waiting thread loses no time, and one other than the main thread gets fewer signals. */
static enum kt_stop_outcome try_each_thread(const struct attempt *attempt)
{
    kt_ids threads = {};
    kt_proc_list(attempt->image->pid, "task", &threads);
    enum kt_stop_outcome outcome = KT_NOT_NOW;
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 1; i <= threads.count && outcome == KT_NOT_NOW; i++) {
            pid_t thread = threads.items[i % threads.count];
            if (kt_stop_peek(thread) == (pass ? KT_RUNNING : KT_WAITING))
                outcome = try_thread(attempt, thread);
        }
    }
    free(threads.items);
    return outcome;
}

int kt_hijack(const struct kt_image *image, struct kt_error *err)
{
    struct attempt attempt = {.image = image};
    if (link_stub(&attempt, err) < 0)
        return -1;
    enum kt_stop_outcome outcome;
    struct kt_patience patience = {.limit_ms = SEARCH_MS, .pause_us = 1000};
    attempt.judge = kt_judge_create(image);
    if (!attempt.judge)
        return kt_fail(err, KT_ERR_IO, "cannot read the libraries of process %d", image->pid);
    do
        outcome = try_each_thread(&attempt);
    while (outcome == KT_NOT_NOW && !kt_proc_has_ended(image->pid) && kt_patience_lasts(&patience));
    kt_judge_destroy(attempt.judge);

    if (outcome == KT_STOPPED)
        return 0;
    if (kt_refuse_unreachable(image->pid, err) < 0 || kt_refuse_injection(image->pid, err) < 0)
        return -1;
    if (outcome == KT_FORBIDDEN)
        return kt_refuse_for_permission(image->pid, err);
    return kt_fail(err, KT_ERR_IO,
                   "no safe point: for %d s, every thread of process %d was in the loader, the "
                   "allocator, a signal handler or a call that must not be interrupted. Try again, "
                   "or " KT_STANDBY_FIX,
                   SEARCH_MS / 1000, image->pid);
}

#else

int kt_hijack(const struct kt_image *image, struct kt_error *err)
{
    return kt_refuse_injection(image->pid, err);
}

#endif
