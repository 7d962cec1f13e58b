#ifndef KT_SAMPLER_H
#define KT_SAMPLER_H

#include <cupti.h>
#include <stdatomic.h>

#include "../clock.h"

/* CUPTI's continuous PC sampling of one context. One thread at a time. Whatever goes wrong is noted
 * as a shortfall. */
struct kt_sampler;

/* How long a sample takes to pass through CUPTI's threads. */
constexpr int64_t KT_SAMPLER_LAG_NS = 60 * KT_MILLISECOND;

/* Waits for the GPU. Returns nullptr on failure. Samples count only while *is_wanted. */
struct kt_sampler *kt_sampler_create(CUcontext context, uint32_t device,
                                     const atomic_bool *is_wanted);

/* Adds the samples that have arrived to the tally. */
void kt_sampler_collect(struct kt_sampler *sampler);

/* Waits for the GPU, collects the rest, and leaves the sampling unit to others. */
void kt_sampler_destroy(struct kt_sampler *sampler);

#endif /* KT_SAMPLER_H */
