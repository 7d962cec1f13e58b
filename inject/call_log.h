#ifndef KT_CALL_LOG_H
#define KT_CALL_LOG_H

#include <stdint.h>

#include "annotate/remark.h"
#include "annotate/stacks.h"
#include "format/writer.h"
#include "streams.h"

/* Carries calls from the program's threads to the worker thread, in blocks from one fixed pool. */

struct kt_call {
    int64_t start_ns, end_ns;
    uint64_t correlation;
    uint64_t event, address;
    union {
        uint64_t bytes;
        const char *stall;
    };
    uint32_t stream, context, device, error;
    uint16_t api; /* Index into kt_apis, or 0 for a stall or a remark. */
    bool is_captured, has_inner_call;
    uint16_t stack;
    uint16_t remark_slots; /* So many of the calls that follow hold a kt_remark instead. */
};

enum { KT_MAX_NESTED_CALLS = 4 };

/* What only its own thread touches. */
struct kt_thread {
    unsigned recording; /* The one that the rest is about. */
    uint32_t context, device;
    unsigned depth;
    struct kt_call calls[KT_MAX_NESTED_CALLS]; /* Those it is in, outermost first. */
    struct kt_stream_cache streams;
    struct kt_stack_taker stacks;
};

/* Call it before each recording, which then gets no call that began earlier. */
bool kt_call_log_start(int64_t start_ns);

/* The calling thread's state, made on first use. nullptr if memory ran out. */
struct kt_thread *kt_this_thread(void);

/* Shows the worker which call the thread is in, or with nullptr that it has left it. */
void kt_call_log_show(struct kt_thread *thread, const struct kt_call *call);

/* Takes over the call's stack. */
void kt_call_log_add(struct kt_thread *thread, const struct kt_call *call);

/* Records that ktrace has held this thread up since `start_ns`. `name` is a string constant. */
void kt_call_log_add_stall(const char *name, int64_t start_ns);

/* Ranges may begin before a recording does, so they have a bound of their own. */
void kt_call_log_take_remarks_since(int64_t since_ns);
void kt_call_log_add_remark(const struct kt_remark *remark);

/* For the worker thread. */
bool kt_call_log_has_thread(uint32_t tid);
void kt_call_log_drain(struct kt_writer *writer);
void kt_call_log_declare_open(struct kt_writer *writer, int64_t started_before_ns);

#endif /* KT_CALL_LOG_H */
