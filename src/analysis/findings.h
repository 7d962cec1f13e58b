#ifndef KT_FINDINGS_H
#define KT_FINDINGS_H

#include "analysis/ranks.h"
#include "analysis/verdict.h"

enum kt_topic {
    KT_TOPIC_FAULT, /* These lead, in this order. */
    KT_TOPIC_HANG,
    KT_TOPIC_COPIES,
    KT_TOPIC_COMMUNICATION,

    KT_TOPIC_STRAGGLER,
    KT_TOPIC_CAUSE,
    KT_TOPIC_QUEUED, /* Launches that returned long before their work was done. */
    KT_TOPIC_WAVES,  /* A kernel that leaves much of the GPU vacant. */
};

struct kt_finding {
    enum kt_topic topic;
    enum kt_cause cause; /* For KT_TOPIC_CAUSE. */
    bool is_harmless;
    /* Wall-clock time, so with several GPUs it is that of the worst one. */
    int64_t cost_ns;
    int64_t idle_ns; /* Of that; in the rest, kernels were held back. */
    kt_sum span_ns;  /* Of that GPU. */
    kt_sum blocked_ns;

    const struct kt_loss *fault;
    const struct kt_unfinished *unfinished; /* For a hang or a fault, if any is known. */
    struct kt_straggler straggler;
    enum kt_vacancy vacancy;
    struct kt_waste waste;
};

struct kt_findings {
    struct kt_verdict verdict;
    size_t count;
    struct kt_finding items[KT_CAUSES + KT_TOPIC_WAVES + KT_VACANCIES]; /* Ranked. */
};

/* The result points into both arguments. */
void kt_findings_make(struct kt_findings *findings, const struct kt_stats *stats,
                      const struct kt_trace *trace);

/* The word that scripts know it by. */
const char *kt_finding_name(const struct kt_finding *finding);

#endif /* KT_FINDINGS_H */
