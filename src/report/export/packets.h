#ifndef KT_PACKETS_H
#define KT_PACKETS_H

#include "report/export/export.h"

/* Writes Perfetto's packets. */
struct kt_packets;

struct kt_packets *kt_packets_create(struct kt_report *report);
void kt_packets_flush(struct kt_packets *packets);
void kt_packets_destroy(struct kt_packets *packets);

/* A text is written once, and from then on referred to by a number within its table. */
enum kt_interned { KT_CATEGORIES, KT_SLICE_NAMES, KT_ARGUMENT_NAMES, KT_ARGUMENT_TEXTS };

/* Gives a new number each time. */
uint64_t kt_packets_define(struct kt_packets *packets, enum kt_interned table, const char *text);

/* Knows a text by its address, so it must last and not change. */
uint64_t kt_packets_intern(struct kt_packets *packets, enum kt_interned table, const char *text);

/* With a pid it is a process's own track, and with a tid as well a thread's. 0 stands for none. */
struct kt_track_facts {
    uint64_t track, parent;
    uint32_t pid, tid;
    const char *name;
};

void kt_packets_describe(struct kt_packets *packets, const struct kt_track_facts *facts);

/* These go with the next slice, which takes up to KT_MOST_ARGUMENTS. All but `value` are numbers
 * of interned texts. */
enum { KT_MOST_ARGUMENTS = KT_CAUSES + 16 };
void kt_packets_add_number(struct kt_packets *packets, uint64_t name, int64_t value);
void kt_packets_add_text(struct kt_packets *packets, uint64_t name, uint64_t text);

#define KT_NEVER_ENDS INT64_MAX

struct kt_slice {
    uint64_t track, category, name;
    uint64_t flow; /* Slices that share one are joined by arrows, in order of time. */
    int64_t start_ns;
    int64_t end_ns; /* KT_NO_TIME for an instant. */
};

void kt_packets_put(struct kt_packets *packets, const struct kt_slice *slice);

#endif /* KT_PACKETS_H */
