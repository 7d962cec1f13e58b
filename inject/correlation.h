#ifndef KT_CORRELATION_H
#define KT_CORRELATION_H

#include <stdint.h>

/* CUPTI's 32-bit ids wrap within hours. Widen one soon after it was issued, from any thread. */
uint64_t kt_correlation_widen(uint32_t id);

/* The same for an activity record, where 0 usually means that no call caused it. */
uint64_t kt_correlation_of_record(uint32_t id);

/* For the worker thread: notes that a call has had this id. */
void kt_correlation_advance(uint64_t correlation);

void kt_correlation_restart(void);

/* For the worker: the first before each recording. */
void kt_correlation_start(bool is_late);
bool kt_correlation_predates_recording(uint64_t correlation);

#endif /* KT_CORRELATION_H */
