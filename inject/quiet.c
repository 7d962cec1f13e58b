#include "quiet.h"

#include <dirent.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "clock.h"
#include "control/proc_stat.h"
#include "control/protocol.h"
#include "text.h"

#define POLL_NS (100 * KT_MICROSECOND)

/* Waits are counted in steps of a millisecond, so they stand still while the process does. */
enum { SETTLING_MS = 15, PATIENCE_MS = 300, LONG_PATIENCE_MS = 5000 };

/* One tick of CPU time can be a moment, but two are 10 ms or more. */
enum { SPINNING_TICKS = 2 };

enum { FLAGS = 1024, CACHE_LINE = 64 };

/* Each thread has a cache line, to which it writes with no locked instruction, since every launch
 * passes here twice. The pause in kt_quiet_begin stands in for the fence. Threads that are 1,024
 * apart share a flag, and then one may not be waited for. */
static struct flag {
    _Alignas(CACHE_LINE) atomic_uint in_call_during; /* An era, or 0. */
    _Atomic pid_t tid;
} flags[FLAGS];

static _Atomic int64_t quiet_until_ns;
static atomic_uint era = 1, threads_seen;
static _Thread_local struct flag *own_flag __attribute__((tls_model("initial-exec")));

static bool is_quiet(void)
{
    int64_t until_ns = quiet_until_ns;
    return until_ns && kt_now() < until_ns;
}

static void show(bool is_in_call)
{
    if (!own_flag) {
        own_flag = &flags[threads_seen++ % FLAGS];
        own_flag->tid = (pid_t)syscall(SYS_gettid);
    }
    atomic_store_explicit(&own_flag->in_call_during, is_in_call ? era : 0, memory_order_release);
}

static bool has_calls_under_way(void)
{
    for (size_t i = 0; i < FLAGS && i < threads_seen; i++)
        if (flags[i].in_call_during == era)
            return true;
    return false;
}

void kt_quiet_pass(bool is_exit)
{
    for (show(!is_exit); is_quiet(); show(!is_exit))
        for (show(false); is_quiet();)
            kt_pause(POLL_NS);
}

void kt_quiet_restart(void)
{
    era++;
}

/* The CPU time of a thread that is in a call and wants to run, or else -1. */
static long long ticks_if_awake(const struct flag *flag)
{
    struct kt_proc_stat stat;
    return flag->in_call_during == era && kt_proc_read_stat(flag->tid, &stat) && stat.state != 'S'
               ? stat.cpu_ticks
               : -1;
}

/* A call that sleeps or spins may wait for ever. One that gets no CPU may be in mid-record. */
static bool has_starved_calls(long long first_ticks[FLAGS])
{
    bool has_any = false;
    for (size_t i = 0; i < FLAGS; i++) {
        long long ticks = ticks_if_awake(&flags[i]);
        if (first_ticks[i] < 0)
            first_ticks[i] = ticks;
        has_any |= ticks >= 0 && ticks - first_ticks[i] < SPINNING_TICKS;
    }
    return has_any;
}

/* Its pause is also for a thread that is on its way to a callback, or from one. */
static void hold(int milliseconds)
{
    quiet_until_ns = kt_now() + milliseconds * KT_MILLISECOND;
    kt_pause(KT_MILLISECOND);
}

void kt_quiet_begin(void)
{
    hold(PATIENCE_MS);
    long long first_ticks[FLAGS];
    memset(first_ticks, -1, sizeof first_ticks);
    for (int waited = 1; has_calls_under_way() && waited < PATIENCE_MS; waited++) {
        if (!has_starved_calls(first_ticks) && waited >= SETTLING_MS)
            break;
        hold(PATIENCE_MS);
    }
}

bool kt_quiet_begin_wholly(void)
{
    for (int waited = 0; waited < LONG_PATIENCE_MS; waited++) {
        hold(LONG_PATIENCE_MS);
        if (!has_calls_under_way())
            return true;
    }
    return false;
}

void kt_quiet_end(void)
{
    quiet_until_ns = 0;
}

bool kt_program_has_one_thread(void)
{
    DIR *threads = opendir("/proc/self/task");
    if (!threads)
        return false;
    int count = 0;
    for (const struct dirent *entry; count < 2 && (entry = readdir(threads));) {
        char path[64], name[32];
        count += entry->d_name[0] != '.' &&
                 KT_FORMAT(path, "/proc/self/task/%s/comm", entry->d_name) &&
                 kt_read_text(path, name, sizeof name) && kt_is_programs_thread(name);
    }
    closedir(threads);
    return count == 1;
}
