/* The stand-in CUPTI's activity records. As in the real one, each thread fills its own buffer, a
 * record is marked until it is complete, a thread's records are completed only in order, and a
 * buffer is withheld until all its records are. */

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "standin.h"

#define INCOMPLETE 0x80000000U

enum { KINDS = 64, RECORD_BYTES = 216, MAX_RECORDS = 1280 };

/* For simplicity all have one size, which is no kind's size in the headers of 12.1. */
union record {
    uint32_t kind;
    CUpti_ActivityKernel9 kernel;
    CUpti_ActivityMemcpy5 copy;
    CUpti_ActivityMemset4 set;
    CUpti_ActivityDevice4 device;
    CUpti_ActivityStream stream;
    struct {
        CUpti_ActivityOverhead first;
        uint32_t correlation, reserved;
        void *data;
    } overhead;
    uint8_t bytes[RECORD_BYTES];
};

struct buffer {
    union record *records;
    size_t size, count, completed;
    struct buffer *next;
    struct {
        int64_t start_ns, end_ns;
        bool loses_times;
    } times[MAX_RECORDS];
};

struct thread {
    struct buffer *oldest, *newest;
    struct thread *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* Held across the buffer callbacks. */
static struct thread *threads;
static thread_local struct thread *this_thread;
static bool is_enabled[KINDS], buffers_are_zeroed, kernels_were_disabled;
static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static CUpti_TimestampCallbackFunc clients_clock;
static size_t dropped;
static atomic_bool is_within_a_record;
static atomic_uint period_ms;
static _Atomic(union record *) half_made;

#define LOCKED(statement)                                                                          \
    do {                                                                                           \
        pthread_mutex_lock(&lock);                                                                 \
        statement;                                                                                 \
        pthread_mutex_unlock(&lock);                                                               \
    } while (0)

static int64_t clock_offset(void)
{
    int64_t best_ns = 0, narrowest_ns = INT64_MAX;
    for (int i = 0; i < 3; i++) {
        struct timespec time;
        int64_t before_ns = standin_now();
        clock_gettime(CLOCK_REALTIME, &time);
        int64_t wall_ns =
            clients_clock ? (int64_t)clients_clock() : time.tv_sec * 1000000000LL + time.tv_nsec;
        int64_t width_ns = standin_now() - before_ns;
        if (width_ns < narrowest_ns) {
            narrowest_ns = width_ns;
            best_ns = wall_ns - before_ns - width_ns / 2;
        }
    }
    return best_ns;
}

static void set_times(union record *record, uint64_t start, uint64_t end)
{
#define SET_TIMES(member) (record->member.start = start, record->member.end = end)
    uint32_t kind = record->kind & ~INCOMPLETE;
    if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
        SET_TIMES(kernel);
    else if (kind == CUPTI_ACTIVITY_KIND_MEMCPY)
        SET_TIMES(copy);
    else if (kind == CUPTI_ACTIVITY_KIND_MEMSET)
        SET_TIMES(set);
    else if (kind == CUPTI_ACTIVITY_KIND_OVERHEAD)
        SET_TIMES(overhead.first);
}

static void set_mark(union record *record, uint32_t mark)
{
    __atomic_store_n(&record->kind, (record->kind & ~INCOMPLETE) | mark, __ATOMIC_RELEASE);
}

static bool complete_records(struct buffer *buffer, bool is_forced)
{
    int64_t now_ns = standin_now(), offset_ns = clock_offset();
    for (size_t i = buffer->completed; i < buffer->count; buffer->completed = ++i) {
        union record *record = &buffer->records[i];
        if (record == half_made) { /* Its thread comes back a moment too late. */
            set_mark(atomic_exchange(&half_made, nullptr), INCOMPLETE);
            continue;
        }
        bool has_finished = buffer->times[i].end_ns <= now_ns;
        if (!has_finished && !is_forced)
            return false;
        if (has_finished && !buffer->times[i].loses_times)
            set_times(record, (uint64_t)(buffer->times[i].start_ns + offset_ns),
                      (uint64_t)(buffer->times[i].end_ns + offset_ns));
        set_mark(record, 0);
    }
    return true;
}

/* A periodic flush does not even fill in the times of a buffer that still has room. */
enum flush { PERIODIC, PLAIN, FORCED };

static void deliver(struct thread *thread, enum flush flush)
{
    while (thread->oldest && (flush != PERIODIC || thread->oldest->next) &&
           complete_records(thread->oldest, flush == FORCED)) {
        struct buffer *buffer = thread->oldest;
        thread->oldest = buffer->next;
        thread->newest = buffer->next ? thread->newest : nullptr;
        complete(nullptr, 0, buffer->records->bytes, buffer->size, buffer->count * RECORD_BYTES);
        free(buffer);
    }
}

static struct buffer *buffer_with_room(void)
{
    if (!this_thread) {
        if (!(this_thread = calloc(1, sizeof *this_thread)))
            return nullptr;
        this_thread->next = threads;
        threads = this_thread;
    }
    struct buffer *buffer = this_thread->newest;
    if (buffer && buffer->count < MAX_RECORDS && (buffer->count + 1) * RECORD_BYTES <= buffer->size)
        return buffer;
    deliver(this_thread, PLAIN);

    uint8_t *bytes = nullptr;
    size_t size = 0, max_records = 0;
    request(&bytes, &size, &max_records);
    if (!bytes || !(buffer = calloc(1, sizeof *buffer)))
        return nullptr;
    if (!buffers_are_zeroed)
        memset(bytes, 0, size);
    buffer->records = (union record *)bytes;
    buffer->size = size;
    *(this_thread->newest ? &this_thread->newest->next : &this_thread->oldest) = buffer;
    return this_thread->newest = buffer;
}

static bool add(const union record *record, int64_t start_ns, int64_t end_ns, bool loses_times)
{
    if (!is_enabled[record->kind] || !request)
        return false;
    struct buffer *buffer = buffer_with_room();
    dropped += !buffer;
    if (!buffer)
        return false;
    union record *place = &buffer->records[buffer->count];
    if (place->kind != 0)
        abort(); /* The client broke its promise of zeroed buffers. */
    memcpy(place->bytes + sizeof place->kind, record->bytes + sizeof place->kind,
           RECORD_BYTES - sizeof place->kind);
    __atomic_store_n(&place->kind, record->kind | INCOMPLETE, __ATOMIC_RELEASE);
    buffer->times[buffer->count].start_ns = start_ns;
    buffer->times[buffer->count].end_ns = end_ns;
    buffer->times[buffer->count++].loses_times = loses_times;
    return true;
}

/* A kernel of this name finds the launch queue full. */
static void add_wait_for_queue(const struct standin_operation *operation)
{
    union record record = {.overhead = {.first = {.kind = CUPTI_ACTIVITY_KIND_OVERHEAD,
                                                  .overheadKind = 6 << 16,
                                                  .objectKind = CUPTI_ACTIVITY_OBJECT_THREAD},
                                        .correlation = operation->correlation}};
    record.overhead.data = malloc(12);
    record.overhead.first.objectId.pt.threadId = (uint32_t)syscall(SYS_gettid);
    int64_t now_ns = standin_now();
    if (!add(&record, now_ns - 500, now_ns, false))
        free(record.overhead.data);
}

/* As a thread does that has lost its CPU. */
static void dawdle(void)
{
    is_within_a_record = true;
    usleep(50000);
    is_within_a_record = false;
}

/* As in 13.2, where a thread can lose its CPU before it has marked its record. This one does for as
 * long as its kernel takes, or until a flush takes the record away. */
static void add_with_stall(const union record *record, int64_t ns)
{
    int64_t end_ns = standin_now() + ns;
    LOCKED(if (add(record, end_ns - ns, end_ns, false)) {
        half_made = &this_thread->newest->records[this_thread->newest->count - 1];
        set_mark(half_made, 0);
    });
    while (half_made && standin_now() < end_ns)
        usleep(1000);
    LOCKED(if (half_made) set_mark(atomic_exchange(&half_made, nullptr), INCOMPLETE));
}

static void insist_on_quiet(void)
{
    if (is_within_a_record)
        abort(); /* The real one can crash that thread, or spoil its launch. */
}

void standin_record_operation(const struct standin_operation *operation)
{
#define PLACE                                                                                      \
    .kind = operation->kind, .contextId = operation->context, .streamId = operation->stream,       \
    .correlationId = operation->correlation, .channelID = operation->stream % 8,                   \
    .graphId = operation->graph, .graphNodeId = (uint64_t)operation->graph << 32 | operation->node
    union record record = {.bytes = {}};
    if (operation->kind == CUPTI_ACTIVITY_KIND_MEMCPY)
        record.copy = (CUpti_ActivityMemcpy5){PLACE, .bytes = operation->bytes,
                                              .copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_HTOD,
                                              .srcKind = CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE,
                                              .dstKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE};
    else if (operation->kind == CUPTI_ACTIVITY_KIND_MEMSET)
        record.set = (CUpti_ActivityMemset4){PLACE, .bytes = operation->bytes,
                                             .memoryKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE};
    else
        record.kernel = (CUpti_ActivityKernel9){PLACE,
                                                .name = operation->kernel.name,
                                                .gridX = (int32_t)operation->grid,
                                                .gridY = 1,
                                                .gridZ = 1,
                                                .blockX = (int32_t)operation->block,
                                                .blockY = 1,
                                                .blockZ = 1,
                                                .registersPerThread = 32,
                                                .staticSharedMemory = 256,
                                                .localMemoryTotal_v2 = 1ULL << 33};
    const char *name = operation->kernel.name ? operation->kernel.name : "";
    if (strcmp(name, "crowded") == 0)
        LOCKED(add_wait_for_queue(operation));
    if (strcmp(name, "dawdles") == 0)
        dawdle();
    int64_t start_ns = operation->start_ns - (strcmp(name, "backdated") == 0 ? 300000000 : 0);
    if (strcmp(name, "half_made") == 0)
        add_with_stall(&record, operation->kernel.duration_ns);
    else
        LOCKED(add(&record, start_ns, operation->end_ns, operation->kernel.loses_times));
}

/* The second is never used. */
void standin_record_devices(void)
{
    for (uint32_t id = 0; id < 2; id++) {
        union record record = {.device = {.kind = CUPTI_ACTIVITY_KIND_DEVICE,
                                          .id = id,
                                          .name = "Stand-in GPU",
                                          .uuid = {{(char)0xab, (char)id}},
                                          .isCudaVisible = 1,
                                          .numMultiprocessors = 132,
                                          .numThreadsPerWarp = 32,
                                          .maxWarpsPerMultiprocessor = 64,
                                          .maxBlocksPerMultiprocessor = 32,
                                          .maxRegistersPerMultiprocessor = 65536,
                                          .maxSharedMemoryPerMultiprocessor = 233472}};
        LOCKED(add(&record, 0, 0, false));
    }
}

static void deliver_all(enum flush flush)
{
    LOCKED(for (struct thread *thread = threads; thread; thread = thread->next)
               deliver(thread, flush));
}

CUptiResult cuptiActivityFlushAll(uint32_t flags)
{
    bool is_forced = flags & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED;
    if (is_forced && standin_setting("STANDIN_FORBIDS_FORCE", 0))
        abort();
    if (is_forced)
        insist_on_quiet();
    deliver_all(is_forced ? FORCED : PLAIN);
    return CUPTI_SUCCESS;
}

static void *flush_periodically(void *unused)
{
    pthread_setname_np(pthread_self(), "cuda0"); /* So that it is not taken for the program's. */
    for (unsigned ms; (ms = period_ms); deliver_all(PERIODIC))
        usleep(ms * 1000);
    return unused;
}

CUptiResult cuptiActivityFlushPeriod(uint32_t milliseconds)
{
    if (atomic_exchange(&period_ms, milliseconds) || !milliseconds)
        return CUPTI_SUCCESS;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    int error =
        pthread_create(&thread, nullptr, flush_periodically, nullptr) || pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    return error ? CUPTI_ERROR_UNKNOWN : CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t length, CUpti_Activity **record)
{
    uint8_t *next = *record ? (uint8_t *)*record + RECORD_BYTES : buffer;
    if (next + RECORD_BYTES > buffer + length)
        return CUPTI_ERROR_MAX_LIMIT_REACHED;
    uint32_t kind = ((union record *)next)->kind;
    if (kind == CUPTI_ACTIVITY_KIND_INVALID || kind >= KINDS)
        return CUPTI_ERROR_INVALID_KIND;
    *record = (CUpti_Activity *)next;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind)
{
    if (standin_is_sampling())
        return CUPTI_ERROR_NOT_COMPATIBLE;
    insist_on_quiet();
    LOCKED(is_enabled[kind] = true);
    return standin_cupti_attach();
}

static void record_stream(uint32_t id, CUpti_ActivityStreamFlag flag)
{
    union record record = {
        .stream = {.kind = CUPTI_ACTIVITY_KIND_STREAM, .streamId = id, .flag = flag}};
    LOCKED(add(&record, 0, 0, false));
}

CUptiResult cuptiActivityEnableAndDump(CUpti_ActivityKind kind)
{
    CUptiResult result = cuptiActivityEnable(kind);
    if (kind == CUPTI_ACTIVITY_KIND_DEVICE)
        standin_record_devices();
    else if (kind == CUPTI_ACTIVITY_KIND_STREAM)
        standin_list_streams(record_stream);
    return result;
}

void standin_reset_activity(void)
{
    if (kernels_were_disabled)
        abort(); /* The real one would break the program's graphs. */
    cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    LOCKED(
        (memset(is_enabled, 0, sizeof is_enabled), request = nullptr, buffers_are_zeroed = false));
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind)
{
    insist_on_quiet();
    LOCKED((is_enabled[kind] = false,
            kernels_were_disabled |= kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc on_request,
                                           CUpti_BuffersCallbackCompleteFunc on_complete)
{
    LOCKED((request = on_request, complete = on_complete));
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc clock)
{
    LOCKED(clients_clock = clock);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute attribute, size_t *size, void *value)
{
    if (attribute == CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER && *size == 1)
        LOCKED(buffers_are_zeroed = *(uint8_t *)value);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext, uint32_t, size_t *count)
{
    LOCKED((*count = dropped, dropped = 0));
    return CUPTI_SUCCESS;
}
