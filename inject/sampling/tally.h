#ifndef KT_TALLY_H
#define KT_TALLY_H

#include "format/writer.h"

/* Adds samples up until they are written. */

/* Where samples fell, and why. Either text may be empty. */
struct kt_spot {
    const char *kernel, *detail;
    uint32_t device;
    uint32_t line, offset; /* Either is KT_UNKNOWN. */
};

struct kt_stall_count {
    uint32_t stall; /* enum kt_stall_reason */
    uint64_t samples;
};

/* From any thread. Returns how many samples there was no room for. */
uint64_t kt_tally_add(const struct kt_spot *spot, const struct kt_stall_count *counts,
                      size_t count);

/* These two are for the worker thread. Unless it is to write all, it writes a bounded number of the
 * largest sums, and lets the others grow. */
void kt_tally_write(struct kt_writer *writer, bool all);
void kt_tally_clear(void);

#endif /* KT_TALLY_H */
