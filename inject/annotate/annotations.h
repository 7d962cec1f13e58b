#ifndef KT_ANNOTATIONS_H
#define KT_ANNOTATIONS_H

#include "remark.h"

/* Brings what the program says through NVTX into the recordings. */

/* For the program's threads. Call the first once, before the other two. */
void kt_annotations_expect(void);
void kt_annotations_add(const struct kt_remark *finished);
void kt_annotations_count_overflow(void);

/* Call it before each recording. One that is not late also gets what came before it. */
void kt_annotations_start(int64_t start_ns, bool is_late);

/* The rest is for the worker thread. */
void kt_annotations_drain(struct kt_writer *writer);
void kt_annotations_declare_open(struct kt_writer *writer, int64_t started_before_ns);

/* Has the next drain give all names of threads and streams again, as a new file needs. */
void kt_annotations_restate(void);

/* Writes the last ranges, and declares those that are still open. */
void kt_annotations_end(struct kt_writer *writer, int64_t stop_ns);

#endif /* KT_ANNOTATIONS_H */
