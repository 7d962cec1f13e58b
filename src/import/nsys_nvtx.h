#ifndef KT_NSYS_NVTX_H
#define KT_NSYS_NVTX_H

#include "import/nsys_session.h"

/* Emits the ranges, marks and thread names of the processes that used CUDA, after all their other
 * events. Returns 0, or -1 with the staging's error filled. */
int kt_nsys_read_nvtx(struct kt_nsys_session *session);

#endif /* KT_NSYS_NVTX_H */
