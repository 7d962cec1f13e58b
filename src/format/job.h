#ifndef KT_JOB_H
#define KT_JOB_H

#include <stdint.h>

/* Which job a process belongs to, by its environment. The processes of a job share a trace. */

#define KT_JOB_VARIABLE "KTRACE_JOB"

enum { KT_JOB_NAME_BYTES = 256 };

/* KTRACE_JOB; or else a name that all ranks share which Slurm or an MPI launcher started together;
 * or else a new one. */
void kt_job_name(char name[KT_JOB_NAME_BYTES]);

/* What the job's chunks carry. */
uint64_t kt_job_id(const char *name);

uint64_t kt_random_id(void);

/* nullptr if the variable is unset or empty, or the program is setuid. */
const char *kt_variable(const char *name);

/* KT_UNKNOWN unless the variable holds a whole number. */
uint32_t kt_variable_number(const char *name);

#endif /* KT_JOB_H */
