#ifndef KT_FIT_H
#define KT_FIT_H

#include <cupti.h>

#include "ktrace/event.h"

/* How many blocks of a kernel fit on an SM. Its record lacks the barrier count, so the driver is
 * asked, once for each function and launch shape. */

/* Call it before each recording. */
void kt_fit_start(void);

/* For the exit of a kernel's launch call: only then is the function known to be loaded. */
void kt_fit_note_launch(bool has_config, const CUpti_CallbackData *data);

/* Whether this thread's driver call is one that the above made, and not the program's. */
[[gnu::tls_model("initial-exec")]] extern thread_local bool kt_fit_is_asking;

/* KT_UNKNOWN if no launch of that name and shape was seen, as for a graph built node by node. */
uint32_t kt_fit_of(const struct kt_event *kernel, const char *name);

#endif /* KT_FIT_H */
