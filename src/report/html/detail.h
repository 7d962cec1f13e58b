#ifndef KT_HTML_DETAIL_H
#define KT_HTML_DETAIL_H

#include "base/array.h"
#include "report/html/span.h"

/* The spans that a page shows one by one. While they fit, that is all of them. Beyond that it is
 * the long ones, and all that touch a window: a stretch around a spot, or the end of the run. */

struct kt_window {
    int64_t from_ns, to_ns;
    uint32_t process; /* Unknown for all of them. */
};

/* A span that is worth a look, such as the longest call that one cause blocked. */
struct kt_spot {
    struct kt_span span;
    int64_t score;  /* 0 while there is no span. */
    double worth;   /* When the windows do not all fit, those of the least worth go. */
    unsigned reach; /* How many spans a window takes to either side. */
    bool has_window[2];
    struct kt_window windows[2]; /* Around the span's start, and around its end. */
};

struct kt_detail {
    struct kt_spot *spots; /* Set these first. The caller changes the spots as it finds better. */
    size_t spot_count;
    size_t process_count; /* Of those that pass the filter. */

    KT_ARRAY(struct kt_span) spans;
    bool is_thinned;
    int64_t horizon_ns;                 /* All that ends from here on is kept. */
    int64_t long_ns;                    /* So is all that lasts this long. */
    KT_ARRAY(struct kt_window) windows; /* By process, in order, and apart. */
    uint64_t count_by_bits[64];         /* Of all spans, by the bits in their duration. */
};

/* Takes spans roughly in order of time. */
void kt_detail_add(struct kt_detail *detail, const struct kt_span *span);

/* Thins the spans to what a page can hold. */
void kt_detail_finish(struct kt_detail *detail);

void kt_detail_release(struct kt_detail *detail);

#endif /* KT_HTML_DETAIL_H */
