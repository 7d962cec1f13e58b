#include "quiet.h"

#include <dirent.h>
#include <stdatomic.h>

#include "clock.h"
#include "control/protocol.h"
#include "text.h"

constexpr int64_t POLL_NS = 100 * KT_MICROSECOND;
constexpr int64_t RUSH_NS = 30 * KT_MILLISECOND;

/* Waits are counted in steps of a millisecond, so they stand still while the process does. */
enum { SYNC_PATIENCE_MS = 15, BRIEF_PATIENCE_MS = 15, PATIENCE_MS = 300, LONG_PATIENCE_MS = 5000 };

enum { FLAGS = 1024, CACHE_LINE = 64 };

/* Each thread has a cache line, to which it writes with no locked instruction, since every launch
 * passes here twice. The pause in kt_quiet_begin stands in for the fence. Threads that are 1,024
 * apart share a flag, and then one may not be waited for. */
static struct flag {
    alignas(CACHE_LINE) atomic_uint in_call_during; /* An era, or 0. */
    atomic_bool is_in_sync;
} flags[FLAGS];

static _Atomic int64_t quiet_until_ns, last_held_ns;
static atomic_uint era = 1, threads_seen;
[[gnu::tls_model("initial-exec")]] static thread_local struct flag *own_flag;

static bool is_quiet(void)
{
    int64_t until_ns = quiet_until_ns;
    return until_ns && kt_now() < until_ns;
}

static void show(bool is_in_call, bool is_sync)
{
    if (!own_flag)
        own_flag = &flags[threads_seen++ % FLAGS];
    atomic_store_explicit(&own_flag->is_in_sync, is_sync, memory_order_relaxed);
    atomic_store_explicit(&own_flag->in_call_during, is_in_call ? era : 0, memory_order_release);
}

static bool has_calls_under_way(bool counts_syncs)
{
    for (size_t i = 0; i < FLAGS && i < threads_seen; i++)
        if (flags[i].in_call_during == era && (counts_syncs || !flags[i].is_in_sync))
            return true;
    return false;
}

int64_t kt_quiet_pass(bool is_exit, bool is_sync)
{
    int64_t held_since_ns = 0;
    for (show(!is_exit, is_sync); is_quiet(); show(!is_exit, is_sync)) {
        held_since_ns = held_since_ns ? held_since_ns : kt_now();
        for (show(false, is_sync); is_quiet(); last_held_ns = kt_now())
            kt_pause(POLL_NS);
    }
    return held_since_ns;
}

void kt_quiet_restart(void)
{
    era++;
}

static bool settle(int patience_ms, int sync_patience_ms)
{
    for (int waited_ms = 1; waited_ms <= patience_ms; waited_ms++) {
        quiet_until_ns = kt_now() + patience_ms * KT_MILLISECOND;
        kt_pause(KT_MILLISECOND); /* Also for a thread on its way to a callback, or from one. */
        if (!has_calls_under_way(waited_ms <= sync_patience_ms))
            return true;
    }
    return false;
}

void kt_quiet_begin(void)
{
    settle(PATIENCE_MS, SYNC_PATIENCE_MS);
}

void kt_quiet_begin_briefly(void)
{
    settle(BRIEF_PATIENCE_MS, 0);
}

bool kt_quiet_begin_wholly(void)
{
    return settle(LONG_PATIENCE_MS, LONG_PATIENCE_MS);
}

void kt_quiet_prolong(void)
{
    quiet_until_ns = kt_now() + LONG_PATIENCE_MS * KT_MILLISECOND;
}

void kt_quiet_end(void)
{
    quiet_until_ns = 0;
}

void kt_quiet_await_calm(void)
{
    int64_t left_ns = last_held_ns + RUSH_NS - kt_now();
    if (left_ns > 0)
        kt_pause(left_ns);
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
