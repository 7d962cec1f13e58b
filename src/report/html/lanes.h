#ifndef KT_HTML_LANES_H
#define KT_HTML_LANES_H

#include "base/map.h"
#include "report/html/overview.h"

/* The timeline's rows. */

enum kt_lane_kind { KT_LANE_THREAD, KT_LANE_STREAM, KT_LANE_GPU };

/* A lane has a series for each cause, and these. */
enum {
    KT_SERIES_KERNEL = KT_CAUSES,
    KT_SERIES_COMMUNICATION,
    KT_SERIES_COPY,
    KT_SERIES_QUEUE,
    KT_SERIES
};

struct kt_lane {
    enum kt_lane_kind kind;
    uint32_t index;
    uint32_t process; /* Unknown for a GPU. */
    uint32_t id;      /* The tid, the stream, or the index among the trace's GPUs. */
    uint32_t gpu;     /* For a stream, the lane of its GPU. */
    bool is_overflow; /* It stands for all of its kind that came after too many others. */
    int64_t busy_until_ns;
    struct kt_series series[KT_SERIES];
};

/* All zeros is an empty set. */
struct kt_lanes {
    struct kt_map index;
    KT_ARRAY(struct kt_lane *) all;
};

/* Makes the lane if it is not there. */
struct kt_lane *kt_lanes_borrow(struct kt_lanes *lanes, enum kt_lane_kind kind, uint32_t process,
                                uint32_t id);

void kt_lanes_release(struct kt_lanes *lanes);

#endif /* KT_HTML_LANES_H */
