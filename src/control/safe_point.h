#ifndef KT_SAFE_POINT_H
#define KT_SAFE_POINT_H

#include "image.h"

/* Judges by its stack whether a thread may call pthread_create, which allocates, and takes locks of
 * the loader's. */
struct kt_judge;

/* Does the slow part, while the process runs. nullptr if it has ended or memory ran out. */
struct kt_judge *kt_judge_create(const struct kt_image *image);
void kt_judge_destroy(struct kt_judge *judge);

/* The thread must be stopped by ptrace. `is_waiting`: in a system call that no allocator makes. */
bool kt_judge_is_safe(struct kt_judge *judge, pid_t thread, bool is_waiting);

/* Whether the thread that it last judged was inside the driver, CUPTI or the tracer. */
bool kt_judge_saw_cuda(const struct kt_judge *judge);

#endif /* KT_SAFE_POINT_H */
