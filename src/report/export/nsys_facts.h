#ifndef KT_NSYS_FACTS_H
#define KT_NSYS_FACTS_H

#include "report/export/nsys_tables.h"

/* What the SQLite export's rows refer to: texts, processes, GPUs and streams. Each is written as
 * it first turns up. Start with only `report` and `tables` set. */
struct kt_nsys_facts {
    struct kt_report *report;
    struct kt_sheet *tables[KT_NSYS_TABLES];
    struct kt_map texts, seen;
    int64_t text_count, domain_count;
    KT_ARRAY(struct kt_nsys_kernel_name) kernel_names; /* By name. */
    KT_ARRAY(int64_t) global_pids, gpu_ids;            /* By index; 0 until it is written. */
    struct kt_export_ids pids;
    uint32_t spare_gpu_id;
};

struct kt_nsys_kernel_name {
    int64_t demangled, bare, mangled;
};

/* An id in StringIds. A text is known by its address, so it must last and not change. */
int64_t kt_nsys_text_id(struct kt_nsys_facts *facts, const char *text);
int64_t kt_nsys_name_id(struct kt_nsys_facts *facts, uint32_t name);
struct kt_nsys_kernel_name kt_nsys_kernel_name(struct kt_nsys_facts *facts, uint32_t name);

int64_t kt_nsys_global_pid(struct kt_nsys_facts *facts, uint32_t process);
int64_t kt_nsys_global_tid(struct kt_nsys_facts *facts, uint32_t process, uint32_t tid);

/* 0 for the default domain; and sets *is_new on its first use in the process. */
int64_t kt_nsys_domain_id(struct kt_nsys_facts *facts, const struct kt_event *event, bool *is_new);

/* Writes its stream, and for an operation its GPU. */
void kt_nsys_note_place(struct kt_nsys_facts *facts, const struct kt_event *event);

/* Writes what holds for the whole trace, with its losses. */
void kt_nsys_facts_finish(struct kt_nsys_facts *facts);

void kt_nsys_facts_release(struct kt_nsys_facts *facts);

#endif /* KT_NSYS_FACTS_H */
