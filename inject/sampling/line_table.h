#ifndef KT_LINE_TABLE_H
#define KT_LINE_TABLE_H

#include <stdint.h>

#include "base/array.h"

/* Reads a cubin's .debug_line, which is DWARF 2 with NVIDIA's opcodes for inlined functions. The
 * tracer can link no libdw, and CUPTI's own look-up names no function. */

/* A 0 follows the bytes, so that a text which starts among them ends too. */
struct kt_section {
    const unsigned char *bytes;
    size_t size;
};

/* Instructions that came from one line. The texts point into the sections, or are empty. */
struct kt_span {
    uint64_t from, to;
    const char *inlined, *folder, *file;
    uint32_t line;
};

struct kt_spans {
    KT_ARRAY(struct kt_span) all;
};

/* Adds the spans of the sequence whose address lies at `position` in `table`, and is relocated by
 * `base`. It stops at anything malformed. False if memory ran out. */
bool kt_line_table_read(struct kt_section table, struct kt_section names, uint64_t position,
                        uint64_t base, struct kt_spans *spans);

#endif /* KT_LINE_TABLE_H */
