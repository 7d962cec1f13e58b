#ifndef KT_STALL_NAMES_H
#define KT_STALL_NAMES_H

#include "ktrace/event.h"

enum { KT_STALLS = KT_STALL_MISC + 1 };

/* NVIDIA's word for each enum kt_stall_reason. */
extern const char *const kt_stall_names[KT_STALLS];

#endif /* KT_STALL_NAMES_H */
