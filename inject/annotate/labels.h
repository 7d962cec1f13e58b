#ifndef KT_LABELS_H
#define KT_LABELS_H

#include "format/writer.h"

/* The names of threads and streams. They outlast a recording, so that each one can state them. */

enum { KT_LABEL_BYTES = 128 };

void kt_label_thread(uint32_t tid, const char *name);

/* Gives the calling thread its system name, if that is one of PyTorch's for a backward pass. */
void kt_label_backward_thread(uint32_t tid);

/* NVTX gives a stream's handle, which may be stale, and perhaps before there is a CUPTI to ask. So
 * a name waits until a traced call shows the handle's id. The last two take no lock. */
void kt_label_stream(const void *handle, const char *name);
void kt_labels_note_stream(const void *handle, uint32_t id);
void kt_labels_forget_stream(const void *handle);

/* Call it before each recording. */
void kt_labels_start(void);
void kt_labels_forget_in_child(void);

/* For the worker thread. */
void kt_labels_restate(void);
void kt_labels_drain(struct kt_writer *writer, int64_t since_ns);

#endif /* KT_LABELS_H */
