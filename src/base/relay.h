#ifndef KT_RELAY_H
#define KT_RELAY_H

#include <stddef.h>

/* Passes a ring of batches between its caller and a second thread, which does `work` on each in
 * turn: filling it ahead of the caller, or emptying it behind. Where there is one CPU or no thread
 * to be had, the caller does the work itself. */
struct kt_relay;

enum { KT_RELAY_BATCHES = 8 };

/* The batches start as zeros, and all as the caller's. nullptr if memory ran out. */
struct kt_relay *kt_relay_create(size_t batch_bytes, void (*work)(void *context, void *batch),
                                 void *context);

/* Finishes first. `release`, which may be nullptr, gets each batch. */
void kt_relay_destroy(struct kt_relay *relay, void (*release)(void *batch));

/* The batch that the caller holds. */
void *kt_relay_borrow_batch(const struct kt_relay *relay);

/* Gives that one to the work, and returns the next once its last work is done. */
void *kt_relay_pass(struct kt_relay *relay);

/* Waits for all work. Until the next pass, the caller may then touch what the work does. */
void kt_relay_finish(struct kt_relay *relay);

/* For the work: waits until the caller waits for it. For the rest of this batch, the work may then
 * touch what the caller does. */
void kt_relay_await_caller(struct kt_relay *relay);

#endif /* KT_RELAY_H */
