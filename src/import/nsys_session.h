#ifndef KT_NSYS_SESSION_H
#define KT_NSYS_SESSION_H

#include "base/array.h"
#include "base/map.h"
#include "import/database.h"
#include "import/staging.h"

#define KT_MAX_NSYS_PROCESSES 65536

/* What an Nsight Systems export says of the capture, its processes, GPUs and streams.
 *
 * Functions that return int return 0, or -1 with the staging's error filled. */
struct kt_nsys_session {
    struct kt_staging *staging;
    struct kt_database *database;
    struct kt_process common; /* What all its processes share. */
    bool has_overhead_table;
    bool saw_queue_full;
    KT_ARRAY(struct kt_nsys_process *) in_order;
    struct kt_map processes;    /* Of struct kt_nsys_process, by global id. */
    struct kt_map gpus;         /* By nsys's own id. */
    struct kt_map gpu_ids;      /* By pid, or KT_UNKNOWN for any, and CUDA's number. */
    struct kt_map stream_kinds; /* By pid and stream. */
};

struct kt_nsys_process {
    uint32_t index; /* In the catalog. */
    uint32_t pid;
    const char *name;
    bool may_lack_records;
};

/* Reads the tables that describe the capture. Clear the session even if this fails. */
int kt_nsys_session_init(struct kt_nsys_session *session, struct kt_staging *staging,
                         struct kt_database *database);
void kt_nsys_session_clear(struct kt_nsys_session *session);

uint32_t kt_nsys_tid(int64_t global_tid);

/* `global_id` is a globalPid or a globalTid. Returns nullptr if there is no such process yet. */
struct kt_nsys_process *kt_nsys_find_process(const struct kt_nsys_session *session,
                                             int64_t global_id);

/* Finds or adds. Returns nullptr with the error filled. */
struct kt_nsys_process *kt_nsys_add_process(struct kt_nsys_session *session, int64_t global_id);

/* Sets an operation's gpu from its device. */
int kt_nsys_resolve_gpu(struct kt_nsys_session *session, const struct kt_nsys_process *process,
                        struct kt_event *operation);

/* An enum kt_stream_kind, or 0. */
uint32_t kt_nsys_stream_kind(const struct kt_nsys_session *session,
                             const struct kt_nsys_process *process, uint32_t stream);

/* After the last event: completes the processes, and records what nsys says that it lost. */
int kt_nsys_session_finish(struct kt_nsys_session *session);

#endif /* KT_NSYS_SESSION_H */
