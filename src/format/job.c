#include "format/job.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "ktrace/event.h"

#define SLURM_NAMESPACE "slurm.pmix."
#define FIRST_SPECIAL_STEP 0xfffffff0 /* The batch script's, salloc's, and so on. */

const char *kt_variable(const char *name)
{
    const char *value = secure_getenv(name);
    return value && *value ? value : nullptr;
}

uint32_t kt_variable_number(const char *name)
{
    const char *text = kt_variable(name);
    if (!text)
        return KT_UNKNOWN;
    char *end;
    unsigned long number = strtoul(text, &end, 10);
    return *end || number >= KT_UNKNOWN ? KT_UNKNOWN : (uint32_t)number;
}

uint64_t kt_random_id(void)
{
    uint64_t id;
    if (getrandom(&id, sizeof id, GRND_NONBLOCK) == sizeof id)
        return id;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return XXH64(&now, sizeof now, (uint64_t)getpid());
}

uint64_t kt_job_id(const char *name)
{
    return XXH64(name, strnlen(name, KT_JOB_NAME_BYTES - 1), 0);
}

static uint64_t hash_variables(const char *const *names)
{
    uint64_t hash = 0;
    for (; *names; names++) {
        const char *value = kt_variable(*names);
        hash = XXH64(value, value ? strlen(value) : 0, hash);
    }
    return hash;
}

static bool has_terminal(void)
{
    int fd = open("/dev/tty", O_RDONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    return fd >= 0 && close(fd) == 0;
}

/* A step of one task has nothing to share, and an interactive one runs job after job. */
static bool is_rank_of_slurm_step(void)
{
    uint32_t tasks = kt_variable_number("SLURM_STEP_NUM_TASKS");
    tasks = tasks == KT_UNKNOWN ? kt_variable_number("SLURM_NTASKS") : tasks;
    return kt_variable("SLURM_JOB_ID") &&
           kt_variable_number("SLURM_STEP_ID") < FIRST_SPECIAL_STEP && tasks != KT_UNKNOWN &&
           tasks > 1 && !(kt_variable("SLURM_PTY_PORT") && has_terminal());
}

static uint64_t launchers_or_new_id(void)
{
    /* Open MPI 4's namespaces repeat, but not its key; a requeued job has its old numbers. */
    static const char *const pmix[] = {"PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports",
                                       nullptr};
    static const char *const slurm[] = {"SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_RESTART_COUNT",
                                        nullptr};
    const char *space = kt_variable(pmix[0]);
    if (space && strncmp(space, SLURM_NAMESPACE, strlen(SLURM_NAMESPACE)) != 0)
        return hash_variables(pmix);
    return is_rank_of_slurm_step() ? hash_variables(slurm) : kt_random_id();
}

void kt_job_name(char name[KT_JOB_NAME_BYTES])
{
    const char *given = kt_variable(KT_JOB_VARIABLE);
    if (given)
        snprintf(name, KT_JOB_NAME_BYTES, "%s", given);
    else
        snprintf(name, KT_JOB_NAME_BYTES, "%016" PRIx64, launchers_or_new_id());
}
