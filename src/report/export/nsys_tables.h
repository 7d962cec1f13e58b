#ifndef KT_NSYS_TABLES_H
#define KT_NSYS_TABLES_H

#include "report/export/sheets.h"

/* The tables of the SQLite export: those of Nsight Systems, and ktrace's own. */
enum kt_nsys_table {
    KT_NSYS_STRINGS,
    KT_NSYS_CALLS,
    KT_NSYS_KERNELS,
    KT_NSYS_COPIES,
    KT_NSYS_MEMSETS,
    KT_NSYS_SYNCS,
    KT_NSYS_CUDA_EVENTS,
    KT_NSYS_OVERHEADS,
    KT_NSYS_PROFILER_OVERHEADS,
    KT_NSYS_NVTX,
    KT_NSYS_THREAD_NAMES,
    KT_NSYS_PROCESSES,
    KT_NSYS_DIAGNOSTICS,
    KT_NSYS_GPUS,
    KT_NSYS_DEVICES,
    KT_NSYS_STREAMS,
    KT_NSYS_SYSTEM,
    KT_NSYS_START_TIME,
    KT_NSYS_DETAILS,
    KT_NSYS_CAPTURE,
    KT_NSYS_EXPORT,
    KT_OWN_PROCESSES,
    KT_OWN_STREAM_NAMES,
    KT_OWN_LOSSES,
    KT_OWN_UNFINISHED,
    /* These end in a column for each cause. */
    KT_OWN_DELAYS,
    KT_OWN_BLOCKED,
    KT_OWN_IDLE,
    KT_NSYS_TABLES
};

/* Also fills the tables that say what nsys's numbers mean. */
void kt_nsys_tables_create(struct kt_sheets *sheets, struct kt_sheet *tables[KT_NSYS_TABLES]);

/* nsys's numbers for ktrace's enums. */
int64_t kt_nsys_copy_kind(uint32_t direction);
int64_t kt_nsys_memory_kind(uint32_t memory);
int64_t kt_nsys_stream_flag(uint32_t stream_kind);
int64_t kt_nsys_overhead_type(uint32_t overhead);
int64_t kt_nsys_sync_type(enum kt_role role); /* 0 for a call that waits for nothing. */

#endif /* KT_NSYS_TABLES_H */
