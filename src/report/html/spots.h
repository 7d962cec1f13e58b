#ifndef KT_HTML_SPOTS_H
#define KT_HTML_SPOTS_H

#include "report/advice.h"
#include "report/html/detail.h"

/* Picks the places that a reader will want to see. */

enum { KT_LONGEST_SPOTS = 5 };

/* Indices into the spots. The first are those of the causes, by enum kt_instance. */
enum {
    KT_SPOT_GAPS = KT_CAUSES * KT_INSTANCES, /* The longest, in order. */
    KT_SPOT_KERNELS = KT_SPOT_GAPS + KT_LONGEST_SPOTS,
    KT_SPOT_COPY = KT_SPOT_KERNELS + KT_LONGEST_SPOTS,
    KT_SPOT_COMMUNICATION,
    KT_SPOT_DEEPEST,
    KT_SPOT_VACANT, /* By enum kt_vacancy, and only once claimed. */
    /* Between a quarter and a half of the way through the operations. */
    KT_SPOT_STEADY = KT_SPOT_VACANT + KT_VACANCIES,
    KT_SPOT_NEXT_STEADY,
    KT_SPOTS
};

/* All zeros is an empty set. */
struct kt_spots {
    struct kt_spot items[KT_SPOTS];
    uint64_t operations;
};

/* Offers a call, a kernel or a gap as the worst instance of each cause in `parts`. */
void kt_spots_offer_parts(struct kt_spots *spots, const struct kt_span *span,
                          const struct kt_parts *parts, enum kt_instance instance);
void kt_spots_offer_operation(struct kt_spots *spots, const struct kt_span *span);
void kt_spots_offer_gap(struct kt_spots *spots, const struct kt_span *span);

/* The finding's worst instance, whose window then goes last; nullptr for a fault or a hang. */
const struct kt_span *kt_spots_claim(struct kt_spots *spots, const struct kt_detail *detail,
                                     const struct kt_finding *finding, enum kt_instance instance);

/* What to call the spot in a list of places; nullptr if it is not for one. */
const char *kt_spots_title(size_t index);

#endif /* KT_HTML_SPOTS_H */
