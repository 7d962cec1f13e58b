#ifndef KT_SAMPLING_H
#define KT_SAMPLING_H

#include <cupti.h>
#include <stdatomic.h>

#include "../apis.h"
#include "format/writer.h"

/* KTRACE_SAMPLE: where warps are, and why they wait. A context is sampled from its first launch in
 * a recording, so that one which launches nothing leaves the GPU's one sampling unit to others.
 * Unless sampling was asked for, all this does nothing. */

/* Asks for it in all of this process's recordings. Call it before the first subscription. */
void kt_sampling_ask(void);

/* If so, CUPTI may be busy with it even after a stop, and must not be shut down. */
bool kt_sampling_is_asked_for(void);

/* Turns on the callbacks that go to kt_sampling_on_resource, which ignores others. */
void kt_sampling_subscribe(CUpti_SubscriberHandle subscriber);
void kt_sampling_on_resource(CUpti_CallbackId id, const CUpti_ResourceData *data);

/* Turns the sampling unit off, since CUPTI lets no one turn records on while it runs. This holds
 * the program's calls back until the GPU has drained, so it is left until someone needs it. */
void kt_sampling_release(void);

/* Follows the opening of a session. */
void kt_sampling_start(void);

/* For the entry to each traced call, while kt_sampling_is_on. */
extern atomic_bool kt_sampling_is_on;
void kt_sampling_on_call(const struct kt_api *api, const CUpti_CallbackData *data);

/* Makes no more calls to CUPTI, which is about to end or to serve another profiler. Safe in a
 * signal handler. */
void kt_sampling_give_up(void);

/* The rest is for the worker thread. */

/* From now on, samples are thrown away. The sampling unit stays on. */
void kt_sampling_stop(void);

/* Writes the samples so far: most, or all. Returns the number of losses. */
unsigned kt_sampling_write(struct kt_writer *writer, bool all);

#endif /* KT_SAMPLING_H */
