#ifndef KT_TRACE_FILE_H
#define KT_TRACE_FILE_H

#include <stddef.h>

#include "settings.h"

/* The file that this process appends its chunks to. For the worker thread, whose blocked signals
 * turn a closed pipe or a size limit into a plain error. On trouble these request a stop. */

/* Call it before each recording. The file is made only once there is something to append.
 * `settings` must stay valid. */
void kt_trace_file_start(const struct kt_settings *settings);

/* Becomes the owner of settings->output_fd, if there is one. */
void kt_trace_file_take_given(void);

void kt_trace_file_append(const void *chunk, size_t length);

/* Whether the flight recorder should start its next file. Goes by the last write. */
bool kt_trace_file_is_due(void);

/* Call it between flushes. True if it went on to a new file, which needs a new segment. */
bool kt_trace_file_turn_over(void);

/* For any thread. False before the first recording. */
bool kt_trace_file_path(char path[PATH_MAX]);

/* A forked child may call this too. */
void kt_trace_file_close(void);

#endif /* KT_TRACE_FILE_H */
