#ifndef KT_ATTACH_JOB_H
#define KT_ATTACH_JOB_H

#include <stddef.h>

#include "command/attach.h"

/* What `ktrace attach` needs beyond attach.h. */

/* Like kt_attachment_create, but refuses a process that is being recorded already. `output` may
 * hold placeholders, as KTRACE_OUTPUT does, and is nullptr to go by that variable. */
struct kt_attachment *kt_attachment_create_own(pid_t pid, bool with_children, const char *output,
                                               struct kt_error *err);

size_t kt_attachment_count_recording(struct kt_attachment *attachment);

#endif /* KT_ATTACH_JOB_H */
