#ifndef KT_RECORDS_H
#define KT_RECORDS_H

#include <cupti.h>

#include "ktrace/trace.h"

/* Reads CUPTI's activity records. Their layouts only ever grew at the end, so this uses the oldest
 * that has what it needs. */

struct kt_record {
    struct kt_event event; /* Lacks the three below, which need context to convert. */
    uint64_t start, end;
    uint32_t correlation;
    const char *name;   /* Valid until the next read. */
    bool is_incomplete; /* It has no times yet. Set for a record of any kind. */
};

enum { KT_UUID_BYTES = 48 };

/* Moves *record on, or from nullptr to the first. False at the end. */
bool kt_record_next(uint8_t *buffer, size_t length, CUpti_Activity **record);

/* The same for a buffer that CUPTI still holds, where it goes past incomplete records too. For the
 * worker thread. */
bool kt_record_next_held(uint8_t *buffer, size_t size, CUpti_Activity **record);

/* The same for a buffer that has come back, in which a record can be incomplete by a fault of
 * CUPTI's. For the worker thread. */
bool kt_record_next_returned(uint8_t *buffer, size_t length, CUpti_Activity **record);

/* False unless it is an operation or an overhead. */
bool kt_record_read(const CUpti_Activity *activity, struct kt_record *record);

/* False unless it describes a GPU that the program can use. */
bool kt_record_read_gpu(const CUpti_Activity *activity, struct kt_gpu *gpu,
                        char uuid[KT_UUID_BYTES]);

/* Notes the kind of the stream that it describes, if it does. */
void kt_record_note_stream(const CUpti_Activity *activity);

/* Frees what the record owns, once CUPTI has returned its buffer. */
void kt_record_release(const CUpti_Activity *activity);

#endif /* KT_RECORDS_H */
