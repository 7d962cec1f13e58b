#include "call_log.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "annotate/labels.h"
#include "apis.h"
#include "clock.h"
#include "correlation.h"
#include "drops.h"
#include "pool.h"
#include "requests.h"

enum { BLOCKS = 2048, BLOCK_CALLS = 56, CACHE_LINE = 64 };

constexpr int64_t POLL_NS = 500 * KT_MICROSECOND;
constexpr int64_t PATIENCE_NS = KT_SECOND;

/* A page each, 8 MB in all. */
static struct block {
    alignas(CACHE_LINE) _Atomic uint32_t count;
    _Atomic(struct block *) next;
    struct kt_call calls[BLOCK_CALLS];
} blocks[BLOCKS];
static_assert(sizeof(struct block) == 4096, "a call has grown");
static atomic_bool block_is_taken[BLOCKS];
static atomic_bool is_overrun; /* Waiting for a block was in vain, and none was freed since. */

struct log {
    struct kt_thread thread;
    struct block *newest;
    _Atomic(struct block *) oldest;
    uint32_t drained; /* Of the oldest block's calls. */
    uint32_t tid;
    atomic_bool has_exited;
    struct log *next;
    struct {
        _Atomic int64_t start_ns; /* 0 outside a call. Set last, so it vouches for the rest. */
        _Atomic uint64_t correlation, event;
        _Atomic uint32_t stream, context, api;
    } shown;
};

/* Threads push at the head. Only the worker removes, and never the head. */
static _Atomic(struct log *) logs;
static int64_t recording_start_ns, remarks_since_ns;
static pthread_key_t exit_key;
static bool has_exit_key;
[[gnu::tls_model("initial-exec")]] static thread_local struct log *this_log;

static void note_thread_exit(void *log)
{
    this_log = nullptr;
    ((struct log *)log)->has_exited = true;
}

bool kt_call_log_start(int64_t start_ns)
{
    recording_start_ns = start_ns;
    if (!has_exit_key)
        has_exit_key = pthread_key_create(&exit_key, note_thread_exit) == 0;
    return has_exit_key;
}

struct kt_thread *kt_this_thread(void)
{
    if (this_log)
        return &this_log->thread;
    struct log *log = calloc(1, sizeof *log);
    if (!log)
        return nullptr;
    log->tid = (uint32_t)syscall(SYS_gettid);
    kt_label_backward_thread(log->tid);
    pthread_setspecific(exit_key, log);
    log->next = logs;
    while (!atomic_compare_exchange_weak(&logs, &log->next, log))
        continue;
    this_log = log;
    return &log->thread;
}

#define PUBLISH(field, value) atomic_store_explicit(&(field), value, memory_order_release)

void kt_call_log_show(struct kt_thread *thread, const struct kt_call *call)
{
    struct log *log = (struct log *)thread;
    if (call) {
        PUBLISH(log->shown.correlation, call->correlation);
        PUBLISH(log->shown.event, call->event);
        PUBLISH(log->shown.stream, call->stream);
        PUBLISH(log->shown.context, call->context);
        PUBLISH(log->shown.api, call->api);
    }
    PUBLISH(log->shown.start_ns, call ? call->start_ns : 0);
}

static struct block *take_block(void)
{
    size_t index = kt_pool_take(block_is_taken, BLOCKS);
    return index < BLOCKS ? &blocks[index] : nullptr;
}

static void free_block(struct block *block)
{
    block->count = 0;
    block->next = nullptr;
    block_is_taken[block - blocks] = false;
    is_overrun = false;
}

/* A worker that is only short of CPU time is worth a wait; one that is stuck on the disk is not. */
static struct block *wait_for_block(int64_t since_ns)
{
    while (!kt_worker_is_stalled() && kt_now() - since_ns < PATIENCE_NS) {
        kt_wake_worker();
        kt_pause(POLL_NS);
        struct block *block = take_block();
        if (block)
            return block;
    }
    is_overrun = true;
    return nullptr;
}

static struct kt_call stall_since(const char *name, int64_t start_ns)
{
    return (struct kt_call){.start_ns = start_ns, .end_ns = kt_now(), .stall = name};
}

static bool add_block(struct log *log)
{
    if (is_overrun)
        return false;
    struct block *block = take_block();
    if (!block) {
        int64_t start_ns = kt_now();
        block = wait_for_block(start_ns);
        if (!block)
            return false;
        block->calls[0] = stall_since("ktrace: wait for room", start_ns);
        block->count = 1;
    }
    *(log->newest ? &log->newest->next : &log->oldest) = block;
    log->newest = block;
    return true;
}

static inline bool make_room(struct log *log, uint32_t slots, enum kt_drop otherwise)
{
    if ((log->newest && log->newest->count + slots <= BLOCK_CALLS) || add_block(log))
        return true;
    if (!kt_requests.stop)
        kt_count_drops(otherwise, 1);
    return false;
}

void kt_call_log_add(struct kt_thread *thread, const struct kt_call *call)
{
    struct log *log = (struct log *)thread;
    if (!make_room(log, 1, KT_DROP_CALLS_BEHIND)) {
        kt_stack_release(call->stack);
        return;
    }
    uint32_t count = log->newest->count;
    log->newest->calls[count] = *call;
    PUBLISH(log->newest->count, count + 1);
}

void kt_call_log_add_stall(const char *name, int64_t start_ns)
{
    struct kt_thread *thread = kt_this_thread();
    struct kt_call stall = stall_since(name, start_ns);
    if (thread)
        kt_call_log_add(thread, &stall);
}

void kt_call_log_take_remarks_since(int64_t since_ns)
{
    remarks_since_ns = since_ns;
}

void kt_call_log_add_remark(const struct kt_remark *remark)
{
    struct log *log = (struct log *)kt_this_thread();
    size_t size = kt_remark_size(remark);
    uint16_t slots = (uint16_t)howmany(size, sizeof(struct kt_call));
    if (!log) {
        kt_count_drops(KT_DROP_RANGES_NO_MEMORY, 1);
    } else if (make_room(log, 1 + slots, KT_DROP_RANGES_BEHIND)) {
        uint32_t count = log->newest->count;
        log->newest->calls[count].remark_slots = slots;
        memcpy(&log->newest->calls[count + 1], remark, size);
        PUBLISH(log->newest->count, count + 1 + slots);
    }
}

static void write_call(struct kt_writer *writer, const struct log *log, const struct kt_call *call)
{
    if (call->start_ns < recording_start_ns)
        return;
    struct kt_event event = kt_unknown_event;
    event.start_ns = call->start_ns;
    event.end_ns = call->end_ns;
    event.tid = log->tid;
    if (call->api == 0) {
        event.kind = KT_OVERHEAD;
        event.overhead = KT_OVERHEAD_PROFILER;
        kt_writer_add(writer, &event, call->stall);
        return;
    }
    const struct kt_api *api = &kt_apis[call->api];
    event.kind = KT_CALL;
    event.correlation = call->correlation;
    event.error = call->error;
    event.flags = call->is_captured ? KT_CAPTURED : 0;
    event.context = call->context;
    event.stream = call->stream;
    event.stream_kind = kt_stream_kind(call->stream);
    event.bytes = call->bytes;
    event.device = call->device;
    event.cuda_event = call->event;
    event.address = call->address;
    kt_correlation_advance(call->correlation);
    kt_writer_add_detailed(writer, &event, api->name, kt_stack_borrow_text(call->stack));
}

/* Returns how many slots it took up. */
static uint32_t write_entry(struct kt_writer *writer, const struct log *log,
                            const struct kt_call *call)
{
    if (call->remark_slots) {
        struct kt_remark remark;
        memcpy(&remark, call + 1, MIN(call->remark_slots * sizeof *call, sizeof remark));
        kt_remark_write(writer, &remark, remarks_since_ns);
    } else {
        write_call(writer, log, call);
        kt_stack_release(call->stack);
    }
    return 1 + call->remark_slots;
}

bool kt_call_log_has_thread(uint32_t tid)
{
    const struct log *log = logs;
    while (log && log->tid != tid)
        log = log->next;
    return log;
}

/* Stops after a pool's worth, so that one busy thread cannot keep the worker to itself. */
static void drain_log(struct kt_writer *writer, struct log *log)
{
    struct block *block = log->oldest;
    for (size_t turn = 0; block && turn < BLOCKS; turn++) {
        struct block *next = block->next; /* Read first: with a next block, the count is final. */
        for (uint32_t count = block->count; log->drained < count;)
            log->drained += write_entry(writer, log, &block->calls[log->drained]);
        if (!next)
            return;
        free_block(block);
        log->oldest = block = next;
        log->drained = 0;
    }
}

void kt_call_log_drain(struct kt_writer *writer)
{
    struct log *previous = nullptr;
    for (struct log *log = logs, *next; log; log = next) {
        next = log->next;
        bool has_exited = log->has_exited;
        drain_log(writer, log);
        if (has_exited && previous) {
            previous->next = next;
            if (log->oldest)
                free_block(log->oldest);
            free(log);
        } else {
            previous = log;
        }
    }
}

void kt_call_log_declare_open(struct kt_writer *writer, int64_t started_before_ns)
{
    for (const struct log *log = logs; log; log = log->next) {
        struct kt_call call = {.start_ns = log->shown.start_ns,
                               .end_ns = KT_NO_TIME,
                               .address = KT_UNKNOWN64,
                               .bytes = KT_UNKNOWN64,
                               .device = KT_UNKNOWN,
                               .error = KT_UNKNOWN};
        call.correlation = log->shown.correlation;
        call.event = log->shown.event;
        call.stream = log->shown.stream;
        call.context = log->shown.context;
        call.api = (uint16_t)log->shown.api;
        if (call.start_ns && call.start_ns < started_before_ns &&
            call.start_ns == log->shown.start_ns)
            write_call(writer, log, &call);
    }
}
