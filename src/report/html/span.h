#ifndef KT_HTML_SPAN_H
#define KT_HTML_SPAN_H

#include "analysis/cause.h"

/* data.js has these in the same order. */
enum kt_span_kind {
    KT_SPAN_CALL,
    KT_SPAN_KERNEL,
    KT_SPAN_COMMUNICATION,
    KT_SPAN_COPY,
    KT_SPAN_MEMSET,
    KT_SPAN_GAP,
    KT_SPAN_RANGE,
    KT_SPAN_MARK,
    KT_SPAN_UNFINISHED,
};

enum { KT_SPAN_PARTS = 4 };

struct kt_box {
    int64_t start_ns, end_ns;
    uint32_t lane;
    uint32_t name; /* Among the trace's; for a copy, its enum kt_copy_direction. */
};

/* One thing on the timeline. */
struct kt_span {
    struct kt_box box;
    /* An operation's call, a call's first operation, or the operation that ended a gap. It is
     * repeated here, since a deep queue puts it far from the detail that is kept. */
    struct kt_box partner;
    uint64_t correlation, bytes;
    uint32_t process, depth;
    uint8_t kind, partner_kind;
    bool has_partner;
    /* The largest parts of an operation's delay, a call's blocked time or a gap. */
    uint8_t part_count, causes[KT_SPAN_PARTS];
    float parts_ns[KT_SPAN_PARTS];
};

#endif /* KT_HTML_SPAN_H */
