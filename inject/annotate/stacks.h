#ifndef KT_STACKS_H
#define KT_STACKS_H

#include "clock.h"
#include "native.h"

/* Decides which blocked calls get a stack, and carries the texts to the worker thread. */

/* The reader calls no shorter call blocked. */
constexpr int64_t KT_BLOCKED_NS = 50 * KT_MICROSECOND;

/* What only its own thread touches. Starts as zeros. */
struct kt_stack_taker {
    int64_t credit_ns, credited_at_ns;
    uint64_t dice;
    struct kt_walks walks;
};

/* Call it before each recording. */
void kt_stacks_start(void);

/* For a call that has blocked and is about to return. Gives a stack's number, or 0 for none. */
uint16_t kt_stack_take(struct kt_stack_taker *taker, int64_t start_ns, int64_t end_ns);

/* Both accept 0, which has no text. */
const char *kt_stack_borrow_text(uint16_t stack);
void kt_stack_release(uint16_t stack);

#endif /* KT_STACKS_H */
