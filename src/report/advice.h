#ifndef KT_ADVICE_H
#define KT_ADVICE_H

#include "analysis/findings.h"
#include "report/view.h"

/* Which of a cause's worst instances the evidence cites. */
enum kt_instance {
    KT_WORST_GAP,
    KT_WORST_STARTUP_GAP,
    KT_WORST_CALL,
    KT_WORST_KERNEL,
    KT_INSTANCES
};

/* A finding in words. */
struct kt_advice {
    char *title, *evidence, *fix;
    enum kt_instance instance;
    const struct kt_site *site; /* The line that costs most, if it is known. */
};

struct kt_advice kt_advice_create(struct kt_report *report, const struct kt_findings *findings,
                                  size_t index);
void kt_advice_destroy(struct kt_advice *advice);

/* Names the oldest unfinished work and the calls that threads were in. The caller frees it. */
char *kt_advice_on_unfinished(struct kt_report *report);

#endif /* KT_ADVICE_H */
