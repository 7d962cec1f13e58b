#ifndef KT_REFUSALS_H
#define KT_REFUSALS_H

#include <sys/types.h>

#include "ktrace/error.h"

/* Why a process cannot be attached to. These only look at it. Each returns 0, or -1 with the cause
 * and its fix in *err. */

#define KT_STANDBY_FIX "start the program with LD_PRELOAD=libktrace.so KTRACE_STANDBY=1"

/* Whether it is there, running, and open to this user. */
int kt_refuse_unreachable(pid_t pid, struct kt_error *err);

/* Whether there is anything to trace. */
int kt_refuse_without_cuda(pid_t pid, struct kt_error *err);

/* Whether ptrace can and should get the tracer into it. */
int kt_refuse_injection(pid_t pid, struct kt_error *err);

/* Always returns -1: says why the kernel would not let this command in. */
int kt_refuse_for_permission(pid_t pid, struct kt_error *err);

#endif /* KT_REFUSALS_H */
