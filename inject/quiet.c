#include "quiet.h"

#include <dirent.h>
#include <stdatomic.h>

#include "clock.h"
#include "control/protocol.h"
#include "text.h"

#define SETTLING_NS (15 * KT_MILLISECOND)
#define LONGEST_HOLD_NS (45 * KT_MILLISECOND)
#define POLL_NS (100 * KT_MICROSECOND)

enum { FLAGS = 1024, CACHE_LINE = 64 };

/* Each thread has a cache line, to which it writes with no locked instruction, since every launch
 * passes here twice. The pause in kt_quiet_begin stands in for the fence. Threads that are 1,024
 * apart share a flag, and then one may not be waited for. */
static struct flag {
    _Alignas(CACHE_LINE) atomic_uint in_call_during; /* An era, or 0. */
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
    if (!own_flag)
        own_flag = &flags[threads_seen++ % FLAGS];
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

void kt_quiet_begin(void)
{
    int64_t start_ns = kt_now();
    quiet_until_ns = start_ns + LONGEST_HOLD_NS;
    kt_pause(KT_MILLISECOND); /* For a thread that is on its way to a callback, or from one. */
    while (has_calls_under_way() && kt_now() - start_ns < SETTLING_NS)
        kt_pause(POLL_NS);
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
