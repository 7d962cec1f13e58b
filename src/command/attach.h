#ifndef KT_ATTACH_H
#define KT_ATTACH_H

#include <sys/types.h>

#include "ktrace/error.h"

/* A recording of running processes, for `ktrace attach` and `ktrace top`. */
struct kt_attachment;

/* Starts recording into `output`. If the process is recording already, as under LD_PRELOAD, it is
 * left as it is, and the attachment only tells of that file. Returns nullptr with *err filled. */
struct kt_attachment *kt_attachment_create(pid_t pid, bool with_children, const char *output,
                                           struct kt_error *err);

/* The file that is being written, as this command can open it. Valid until destroy. */
const char *kt_attachment_borrow_path(const struct kt_attachment *attachment);

/* Does not wait. */
bool kt_attachment_is_recording(struct kt_attachment *attachment);

/* Stops what create started, and waits until its trace is whole. Accepts nullptr. */
void kt_attachment_destroy(struct kt_attachment *attachment);

#endif /* KT_ATTACH_H */
