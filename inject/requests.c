#include "requests.h"

#include <linux/futex.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "clock.h"

constexpr int64_t DEADLINE_NS = 1500 * KT_MILLISECOND;
constexpr int64_t STALL_NS = 500 * KT_MILLISECOND;
constexpr int64_t POLL_NS = 200 * KT_MICROSECOND;

struct kt_requests kt_requests;

static _Atomic uint32_t is_woken;
#define CLOSED UINT64_MAX

static _Atomic uint64_t last_asked, last_served = CLOSED, last_given_up;
static atomic_flag trouble_is_taken = ATOMIC_FLAG_INIT;
static _Atomic int64_t io_since_ns; /* 0 outside I/O. */
static _Atomic int64_t io_spent_ns; /* Since the worker last caught up. */
static atomic_bool is_abandoned;
static _Atomic(const char *) first_trouble;

bool kt_requests_open(void)
{
    uint64_t closed = CLOSED;
    if (!atomic_compare_exchange_strong(&last_served, &closed, last_asked))
        return false;
    kt_requests.stop = nullptr;
    kt_requests.fault = first_trouble = nullptr;
    atomic_flag_clear(&trouble_is_taken);
    return true;
}

bool kt_requests_are_open(void)
{
    return last_served != CLOSED;
}

void kt_requests_close(void)
{
    last_served = CLOSED;
}

void kt_wake_worker(void)
{
    if (!atomic_exchange(&is_woken, 1))
        syscall(SYS_futex, &is_woken, FUTEX_WAKE_PRIVATE, 1);
}

void kt_request_stop(const struct kt_stop *stop)
{
    const struct kt_stop *none = nullptr;
    atomic_compare_exchange_strong(&kt_requests.stop, &none, stop);
    kt_wake_worker();
}

void kt_request_stop_for_trouble(const char *format, ...)
{
    static char why[1024];
    static const struct kt_stop trouble = {KT_TROUBLE, "stopped", why};
    if (atomic_flag_test_and_set(&trouble_is_taken))
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(why, sizeof why, format, arguments);
    va_end(arguments);
    first_trouble = why;
    kt_request_stop(&trouble);
}

const char *kt_trouble(void)
{
    return first_trouble;
}

bool kt_await_worker(void)
{
    uint64_t ticket = ++last_asked;
    kt_wake_worker();
    if (last_served < last_given_up)
        return false;
    for (int64_t deadline = kt_now() + DEADLINE_NS; last_served < ticket; kt_pause(POLL_NS)) {
        if (kt_now() > deadline) {
            last_given_up = ticket;
            return false;
        }
    }
    return true;
}

void kt_abandon_worker(void)
{
    is_abandoned = true;
}

bool kt_worker_is_stalled(void)
{
    int64_t since_ns = io_since_ns;
    return last_served == CLOSED || io_spent_ns + (since_ns ? kt_now() - since_ns : 0) > STALL_NS;
}

uint64_t kt_worker_take_ticket(void)
{
    uint64_t ticket = last_asked;
    return ticket > last_served ? ticket : 0;
}

void kt_worker_serve(uint64_t ticket)
{
    last_served = ticket;
}

void kt_worker_begin_io(void)
{
    io_since_ns = kt_now();
}

void kt_worker_end_io(void)
{
    io_spent_ns += kt_now() - atomic_exchange(&io_since_ns, 0);
    while (is_abandoned)
        kt_pause(KT_SECOND);
}

void kt_worker_sleep(int64_t until_ns)
{
    struct timespec until = kt_to_timespec(until_ns);
    io_spent_ns = 0;
    syscall(SYS_futex, &is_woken, FUTEX_WAIT_BITSET_PRIVATE, 0, &until, nullptr,
            FUTEX_BITSET_MATCH_ANY);
    is_woken = 0;
}
