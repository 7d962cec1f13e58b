#ifndef KT_ACTIVITY_H
#define KT_ACTIVITY_H

#include "format/writer.h"

/* Hands each of CUPTI's records to the writer once. For the worker thread only. */

/* Call it before each recording. */
void kt_activity_start(void);

/* Writes the buffers that CUPTI has returned. */
void kt_activity_drain(struct kt_writer *writer);

/* CUPTI withholds a buffer for as long as one of its operations is unfinished, which in a hung job
 * is for ever. This looks into such buffers and writes what has finished. It leaves a record that
 * is new to the next look, by when CUPTI has surely filled it in.
 *
 * Returns how many operations were left. With `declare_open`, tells the writer of them. */
size_t kt_activity_look_ahead(struct kt_writer *writer, bool declare_open);

/* For after a forced flush: whatever lacks times now is unfinished, and none of it is a drop.
 * Returns how many such operations there are. */
size_t kt_activity_drain_last(struct kt_writer *writer, bool declare_open);

uint64_t kt_activity_count_kernels(void);

#endif /* KT_ACTIVITY_H */
