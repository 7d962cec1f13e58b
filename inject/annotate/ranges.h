#ifndef KT_RANGES_H
#define KT_RANGES_H

#include "remark.h"

/* NVTX's ranges and marks, on the program's threads. They are followed whether or not a recording
 * is under way. The caller fills in a remark's domain and name, and these do the rest. */

/* Call it before the others. */
void kt_ranges_prepare(void);

/* Both return the range's level in its domain, from 0; a pop returns -1 if there is none. */
int kt_range_push(struct kt_remark *range);
int kt_range_pop(const char *domain);

uint64_t kt_range_start(struct kt_remark *range);
void kt_range_end(uint64_t id);

void kt_mark(struct kt_remark *mark);

uint32_t kt_own_tid(void);

#endif /* KT_RANGES_H */
