#ifndef KT_REQUESTS_H
#define KT_REQUESTS_H

#include <stdatomic.h>
#include <stdint.h>

/* How the program's threads ask things of a recording's worker thread. They set a field of
 * kt_requests, and then wake it or wait for it. Nothing here takes a lock, so a signal handler may
 * ask too. */

/* What becomes of CUPTI when a recording stops. */
enum kt_parting {
    KT_PROCESS_ENDS,
    KT_STEP_ASIDE, /* It is left ready for another profiler, and the trace lacks the rest. */
    KT_TROUBLE,    /* Its records are turned off, and the trace lacks the rest. */
    KT_DETACH,     /* It is shut down, unless ktrace waits for the program's next window. */
};

struct kt_stop {
    enum kt_parting parting;
    const char *ending; /* With a `why`, also the kind of loss. */
    const char *why;    /* nullptr if nothing is amiss. */
};

struct kt_requests {
    _Atomic(const struct kt_stop *) stop;
    _Atomic(const char *) fault;   /* A fatal CUDA error's name, until the worker takes it. */
    atomic_int execs;              /* Calls of exec under way. */
    _Atomic int64_t held_since_ns; /* The program's threads are, until the worker clears this. */
};

extern struct kt_requests kt_requests;

/* Begins a recording's requests, and makes others wait for its worker. False if one is under way.
 */
bool kt_requests_open(void);
bool kt_requests_are_open(void);

/* Ends them, and all waiting. */
void kt_requests_close(void);

/* A recording's first stop counts, and must stay valid. */
void kt_request_stop(const struct kt_stop *stop);

/* Stops because of trouble in the tracer, which the text describes. */
[[gnu::format(printf, 1, 2)]] void kt_request_stop_for_trouble(const char *format, ...);

/* The text of the recording's first trouble, even if it came after another stop; or nullptr. */
const char *kt_trouble(void);

void kt_wake_worker(void);

/* Waits until all that has finished is written and the requests are met. False if the worker took
 * too long, or is still behind from last time. */
bool kt_await_worker(void);

/* Keeps a worker that is stuck on the disk from going on while CUPTI is being torn down. */
void kt_abandon_worker(void);

/* Whether the worker is gone, or spends so long on the disk that no one should wait for it. */
bool kt_worker_is_stalled(void);

/* For the worker: it takes a ticket, reads kt_requests, acts, and serves the ticket. */
uint64_t kt_worker_take_ticket(void); /* 0 if no one waits. */
void kt_worker_serve(uint64_t ticket);
void kt_worker_begin_io(void);
void kt_worker_end_io(void);
void kt_worker_sleep(int64_t until_ns);

#endif /* KT_REQUESTS_H */
