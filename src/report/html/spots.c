#include "report/html/spots.h"

#include <math.h>

enum { REACH_SPANS = 1500, STEADY_REACH_SPANS = 12000 };

/* Of equals the first stays, as in the statistics that the findings cite. */
static void offer(struct kt_spot *spot, const struct kt_span *span, int64_t score, double worth)
{
    if (score > spot->score)
        *spot = (struct kt_spot){*span, score, .reach = REACH_SPANS};
    spot->worth = worth;
}

static void offer_among_longest(struct kt_spot *longest, const struct kt_span *span)
{
    int64_t ns = span->box.end_ns - span->box.start_ns;
    size_t rank = KT_LONGEST_SPOTS;
    for (; rank && ns > longest[rank - 1].score; rank--)
        if (rank < KT_LONGEST_SPOTS)
            longest[rank] = longest[rank - 1];
    if (rank < KT_LONGEST_SPOTS)
        offer(&longest[rank], span, ns, (double)ns);
}

void kt_spots_offer_parts(struct kt_spots *spots, const struct kt_span *span,
                          const struct kt_parts *parts, enum kt_instance instance)
{
    /* A cause is worth all of its time, since many small instances make a finding too. */
    for (unsigned i = 0; i < parts->count; i++) {
        struct kt_spot *spot = &spots->items[parts->causes[i] * KT_INSTANCES + instance];
        offer(spot, span, parts->ns[i], spot->worth + (double)parts->ns[i]);
    }
}

/* Nobody knows the length of the run yet, so each doubling makes the last candidate the choice. */
static void offer_as_steady(struct kt_spots *spots, const struct kt_span *span)
{
    spots->operations++;
    if (spots->operations & (spots->operations - 1))
        return;
    spots->items[KT_SPOT_STEADY] = spots->items[KT_SPOT_NEXT_STEADY];
    spots->items[KT_SPOT_NEXT_STEADY] =
        (struct kt_spot){*span, .score = 1, .worth = 0x1p100, .reach = STEADY_REACH_SPANS};
}

void kt_spots_offer_operation(struct kt_spots *spots, const struct kt_span *span)
{
    int64_t ns = span->box.end_ns - span->box.start_ns;
    if (span->kind == KT_SPAN_KERNEL) {
        offer_among_longest(&spots->items[KT_SPOT_KERNELS], span);
    } else {
        bool communicates = span->kind == KT_SPAN_COMMUNICATION;
        struct kt_spot *spot = &spots->items[communicates ? KT_SPOT_COMMUNICATION : KT_SPOT_COPY];
        offer(spot, span, ns, spot->worth + (double)ns);
    }
    if (span->has_partner) {
        struct kt_spot *deepest = &spots->items[KT_SPOT_DEEPEST];
        offer(deepest, span, span->depth, deepest->worth + (double)ns);
    }
    offer_as_steady(spots, span);
}

void kt_spots_offer_gap(struct kt_spots *spots, const struct kt_span *span)
{
    offer_among_longest(&spots->items[KT_SPOT_GAPS], span);
}

/* Which kernel wastes the most is known only at the end. If its worst launch is gone by then, its
 * longest one that is left stands in. */
static void find_launch(struct kt_spot *spot, const struct kt_detail *detail,
                        const struct kt_work *worst)
{
    for (size_t i = 0; i < detail->spans.count; i++) {
        const struct kt_span *span = &detail->spans.items[i];
        bool is_cited = span->correlation == worst->correlation;
        if (span->kind == KT_SPAN_KERNEL && span->box.name == worst->name)
            offer(spot, span,
                  (span->box.end_ns - span->box.start_ns) / 2 + (is_cited ? INT64_MAX / 2 : 1), 0);
    }
}

static struct kt_spot *spot_of(struct kt_spots *spots, const struct kt_finding *finding,
                               enum kt_instance instance)
{
    switch (finding->topic) {
    case KT_TOPIC_COPIES:
        return &spots->items[KT_SPOT_COPY];
    case KT_TOPIC_COMMUNICATION:
    case KT_TOPIC_STRAGGLER:
        return &spots->items[KT_SPOT_COMMUNICATION];
    case KT_TOPIC_CAUSE:
        return &spots->items[finding->cause * KT_INSTANCES + instance];
    case KT_TOPIC_QUEUED:
        return &spots->items[KT_SPOT_DEEPEST];
    case KT_TOPIC_WAVES:
        return &spots->items[KT_SPOT_VACANT + finding->vacancy];
    default:
        return nullptr;
    }
}

const struct kt_span *kt_spots_claim(struct kt_spots *spots, const struct kt_detail *detail,
                                     const struct kt_finding *finding, enum kt_instance instance)
{
    struct kt_spot *spot = spot_of(spots, finding, instance);
    if (finding->topic == KT_TOPIC_WAVES)
        find_launch(spot, detail, &finding->waste.worst);
    if (!spot || !spot->score)
        return nullptr;
    spot->worth = INFINITY;
    return &spot->span;
}

const char *kt_spots_title(size_t index)
{
    static const char *const titles[KT_SPOTS] = {
        [KT_SPOT_COPY] = "Longest copy or memset",
        [KT_SPOT_COMMUNICATION] = "Longest communication",
        [KT_SPOT_DEEPEST] = "Deepest queue",
        [KT_SPOT_STEADY] = "A steady stretch",
    };
    if (index < KT_SPOT_GAPS)
        return index % KT_INSTANCES == KT_WORST_CALL ? "Slowest call of each cause" : nullptr;
    return index < KT_SPOT_KERNELS ? "Longest gaps"
           : index < KT_SPOT_COPY  ? "Longest kernels"
                                   : titles[index];
}
