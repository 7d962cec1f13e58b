#ifndef KT_CALLS_H
#define KT_CALLS_H

#include <cupti.h>

#include "apis.h"

/* What runs on the program's threads around each traced call. */

/* Call it before each recording. */
void kt_calls_start(void);

/* Logs a call's entry or its exit. */
void kt_call_note(CUpti_CallbackId id, const CUpti_CallbackData *data);

/* A context tells of its fault again and again, and only the first time counts: call this when a
 * new one is made. */
void kt_calls_expect_faults(void);

/* Whether the process has ever gone further than initialising the driver, as launchers do not. */
bool kt_calls_have_used_gpu(void);

/* These two are for a call's exit. */
CUresult kt_call_result(const CUpti_CallbackData *data);
bool kt_call_is_captured(const struct kt_api *api, const CUpti_CallbackData *data);

#endif /* KT_CALLS_H */
