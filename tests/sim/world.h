#ifndef KT_SIM_WORLD_H
#define KT_SIM_WORLD_H

/* A discrete-event model of host threads, the driver and GPUs.
 *
 * Work moves through the model's queues, and the time that it spends stuck in each is booked as it
 * leaves. That is the truth to which the analysis is held: the model never looks at its records. */

#include <stdio.h>

#include "ktrace/trace.h"

constexpr int64_t US = 1000;
constexpr int64_t MS = 1000 * US;
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

#define SM_COUNT 132
#define THREADS_PER_SM 2048
#define BLOCKS_PER_SM 32
#define REGISTERS_PER_SM 65536
#define SHARED_BYTES_PER_SM 233472
constexpr int64_t CLOCK_TICK_NS = 32; /* Of the GPU's clock. Kernels start one at a time. */
#define CHANNELS 8
#define MAX_BRANCHES 4
#define MAX_STEPS 2048

enum cause {
    CALL,
    STREAM,
    EVENT,
    DEFAULT_STREAM,
    HOST_FUNC,
    GRAPH,
    CHANNEL,
    SM_FULL,
    DISPATCH,
    OTHER_PROCESS,
    QUEUE_FULL,
    MODULE_LOAD,
    JIT,
    LOCAL_MEMORY,
    LAUNCH_BLOCKING,
    DRIVER_LOCK,
    SYNC,
    PAGEABLE_COPY,
    FREE,
    ALLOC,
    INIT,
    PROFILER,
    UNEXPLAINED,
    CAUSES
};

enum resource { THREADS, BLOCKS, REGISTERS, SHARED_MEMORY, RESOURCES };

/* All SMs are alike. A large kernel runs `rows` blocks on each, as many at once as fit. A small
 * one has no rows: it needs room for a block, but takes too little to count. */
struct kernel {
    uint32_t name;
    uint32_t rows;
    uint32_t threads;
    uint32_t registers;
    uint32_t shared_bytes;
};

/* One thing that a thread does. */
struct step {
    enum action {
        WORK, /* The program's own code. */
        LAUNCH,
        LAUNCH_GRAPH,
        LAUNCH_HOST_FUNC,
        UPLOAD,
        DOWNLOAD, /* Into pinned memory. */
        DOWNLOAD_PAGEABLE,
        SET_MEMORY,
        RECORD_EVENT,
        WAIT_EVENT,
        SYNC_STREAM,
        SYNC_EVENT,
        SYNC_DEVICE,
        FREE_MEMORY,
        PIN_MEMORY,
        COMPILE,
        CREATE_CONTEXT,
    } action;
    struct stream *stream;
    int64_t ns; /* Of the work, a block, the copy, or the call's own labour. */
    struct kernel kernel;
    enum cause mishap; /* What befalls a launch call; CALL for nothing. */
    int64_t mishap_ns;
    uint32_t event;
    uint32_t branches; /* A graph is a root, that many chains of `length` kernels, and a join. */
    uint32_t length;
    bool untraced;
};

/* A place in a stream: all up to and including `serial`. */
struct mark {
    struct stream *stream;
    uint64_t serial;
};

/* Something in a stream. */
struct item {
    enum item_kind { KERNEL, COPY, MEMSET, BARRIER, HOST_CALLBACK } kind;
    struct step step;
    struct thread *thread;
    struct stream *stream;
    uint64_t serial;
    uint64_t correlation;
    uint32_t graph_node;      /* Counts from 1; 0 outside a graph. */
    struct item *next;        /* In its stream. */
    struct item *next_queued; /* In a channel, the line for SMs, or a stream's waiters. */
    struct item *next_node;   /* Of its graph. */
    struct mark awaited;      /* By a barrier, for `cause`. */
    enum cause cause;
    bool has_turn;
    uint32_t rows_to_place, batches_running;
    uint64_t local_bytes_total;
    int64_t call_start_ns, start_ns;

    /* The truth. */
    int64_t booked_until_ns;
    int64_t parts_ns[CAUSES];
    uint32_t waited_for[CAUSES];
    uint32_t queued_behind; /* In its channel, or in the line for SMs. */
    unsigned lacked;        /* A bit for each resource, while it was first in line. */
};

struct queue {
    struct item *first, *last;
};

struct channel {
    struct queue waiting;
    uint32_t id;
    uint32_t unfinished;
    int64_t last_arrival_ns;
};

struct stream {
    struct process *process;
    struct channel *channel;
    uint32_t id;
    enum kt_stream_kind kind;
    struct item *first, *last;
    struct item *waiters;
    uint32_t released_by; /* The operation that last let the stream go on. */
};

struct thread {
    struct process *process;
    uint32_t tid;
    struct stream *streams; /* No other thread uses these. */
    uint32_t stream_count;
    struct stream *branch_streams; /* MAX_BRANCHES - 1 of them, for graphs. */

    struct step steps[MAX_STEPS];
    uint32_t step_count, next_step;
    bool finishing;

    /* The call in progress. */
    const struct step *step;
    int64_t call_start_ns;
    uint64_t correlation;
    int64_t parts_ns[CAUSES];
    int64_t drained_ns; /* If it waited until its process had no work left, when that was. */

    uint64_t calls;
    int64_t step_start_ns, layer_start_ns; /* Of its open ranges; 0 if there is none. */

    /* What it is waiting for, if anything. */
    enum { NOTHING, FOR_MARK, FOR_DEVICE, FOR_ROOM, FOR_LOCK } waiting;
    struct mark awaited;
    uint32_t streams_drained;
    enum cause waiting_cause;
    int64_t waiting_since_ns;
    void (*resume)(void *thread);
};

struct batch;

struct process {
    struct gpu *gpu;
    uint32_t pid;
    struct thread *threads;
    uint32_t thread_count, threads_alive;
    struct stream *streams; /* The first is the legacy default stream. */
    uint32_t stream_count;
    struct channel channels[CHANNELS];
    uint32_t channel_turn;
    uint32_t queue_capacity;
    struct mark events[8];
    uint64_t serial, correlation;
    uint32_t unfinished; /* Items in all streams. */
    int64_t kernels_left;
    uint32_t next_name;
    uint64_t local_bytes_total;
    struct thread *lock_holder;

    bool launch_blocking;
    bool records_queue_full;
    bool uses_default_stream;
    int64_t gpu_clock_error_ns;

    struct queue line; /* For SMs. */
    int64_t next_start_ns;
    int64_t used[RESOURCES];
    uint32_t batches_running;
    struct batch *suspended;
    int64_t switched_out_at_ns, switched_out_ns;

    struct kt_writer *writer;
};

/* Its processes take turns. */
struct gpu {
    uint32_t index;
    struct process *processes;
    uint32_t process_count;
    struct process *owner; /* nullptr during a switch. */
    struct process *next_owner;
    int64_t owned_since_ns;
    bool slice_timer_set;
};

/* agenda.c: time, chance and memory. */
extern int64_t now_ns;
void schedule(int64_t after_ns, void (*act)(void *), void *subject);
void run_agenda(void);
void seed_random(uint64_t seed);
int64_t uniform(int64_t low, int64_t high); /* Both included. */
int64_t log_uniform(int64_t low, int64_t high);
bool chance(int percent);
void *allocate(size_t count, size_t size); /* Zeroed; exits on failure. */

/* streams.c: the order of work, up to the end of a channel. */
void enqueue(struct queue *queue, struct item *item);
struct item *dequeue(struct queue *queue);
void book(struct item *item, enum cause cause, uint32_t waited_for);
struct mark end_of(struct stream *stream);
bool has_passed(struct mark mark);
void submit(struct thread *thread);
void complete(void *item);

/* sms.c: room on the SMs, and time slices. */
void arrive_at_sms(void *item);

/* host.c: what calls do. */
void take_next_step(void *thread);
void wake_threads(struct process *process);

/* programs.c and mixed.c: what threads choose to do. */
struct program {
    const char *name;
    void (*set_up)(int64_t kernels);
    void (*plan)(struct thread *thread); /* Adds at least one step. */
};
extern const struct program *program;
extern struct process *processes;
extern uint32_t process_count;
const struct program *find_program(const char *name);
void create_processes(uint32_t count, bool share_gpu, int64_t kernels);
void create_threads(struct process *process, uint32_t count, uint32_t streams_each);
void destroy_processes(void);
void add_step(struct thread *thread, struct step step);
struct kernel small_kernel(uint32_t name);
extern char *chosen_habits; /* Names between commas, or nullptr to leave it to chance. */
void set_up_mixed(int64_t kernels);
void plan_mixed(struct thread *thread);

/* output.c: the trace, and the truth as lines of JSON. `truth` may be nullptr. */
extern bool writes_ranges;
void open_output(FILE *trace, FILE *truth, uint64_t job);
void write_call(struct thread *thread, const char *api);
void write_overhead(const struct thread *thread, enum kt_overhead_kind kind, int64_t start_ns,
                    int64_t end_ns);
void write_operation(const struct item *item);
void close_output(void);

#endif /* KT_SIM_WORLD_H */
