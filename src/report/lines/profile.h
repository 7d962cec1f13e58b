#ifndef KT_PROFILE_H
#define KT_PROFILE_H

#include "base/catalog.h"
#include "format/stall_names.h"
#include "report/names.h"

/* A run's samples, added up by kernel, function and place. All zeros is an empty profile. */

struct kt_stall_sums {
    kt_sum samples[KT_STALLS];
};

/* The samples of one place and stall reason. */
struct kt_count {
    uint64_t samples;
    uint64_t spot; /* The line or the offset, and the reason. */
    uint32_t kernel, detail;
};

/* What a `detail` says. */
struct kt_detail {
    uint32_t function; /* Among the profile's own names; KT_UNKNOWN for the kernel's own code. */
    const char *file;
};

/* A source line, or else an instruction. */
struct kt_place {
    kt_sum samples;
    const struct kt_count *counts;
    uint32_t count_count;
    uint32_t line, offset; /* Either may be KT_UNKNOWN. */
    struct kt_detail detail;
    const char *source; /* nullptr unless the file is at hand. */
};

/* A kernel's or a function's places, which lie side by side. */
struct kt_share {
    kt_sum samples;
    struct kt_place *places;
    size_t place_count;
};

struct kt_profile {
    KT_ARRAY(struct kt_count) counts;
    KT_ARRAY(struct kt_place) places;
    struct kt_share *kernels; /* Largest first, as are the places of each. */
    size_t kernel_count;
    struct kt_map count_numbers, details;
    struct kt_catalog *texts; /* Functions and source lines. */
    struct kt_names names;    /* Of those texts. */
};

enum { KT_MOST_COUNTS = 1 << 22 };

/* False if there would be more than KT_MOST_COUNTS. */
bool kt_profile_add(struct kt_profile *profile, const struct kt_event *samples);

/* Fills `places` and `kernels`. Nothing can be added afterwards. */
void kt_profile_finish(struct kt_profile *profile, const struct kt_trace *trace);

/* Keeps a copy in `texts`, and returns its index. */
uint32_t kt_profile_add_text(struct kt_profile *profile, const char *text, size_t length);

void kt_profile_release(struct kt_profile *profile);

/* A kernel's functions, largest first. Their places are copies, which lie in *places. The caller
 * frees both. */
struct kt_share *kt_share_by_function(const struct kt_share *kernel, struct kt_place **places,
                                      size_t *count);

struct kt_stall_sums kt_stalls_of(const struct kt_place *places, size_t count);

#endif /* KT_PROFILE_H */
