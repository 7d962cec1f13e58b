#ifndef KT_DRAFT_H
#define KT_DRAFT_H

#include "report/advice.h"
#include "report/prose.h"
#include "report/wording.h"
#include "report/words.h"

/* A finding's words, while the advice files put them together. */
struct kt_draft {
    struct kt_report *report;
    const struct kt_stats *stats;
    const struct kt_finding *finding;
    bool includes_startup;
    struct kt_prose title, evidence, fix;
    enum kt_instance instance;
};

#define KT_NAME(work) (kt_names_describe(&draft->report->names, work).text)

/* Adds "saxpy (id 17)" to the evidence, with the id that --explain takes. */
void kt_draft_cite(struct kt_draft *draft, const char *before, const struct kt_work *work,
                   const char *after);

void kt_advise_on_waves(struct kt_draft *draft);

#endif /* KT_DRAFT_H */
