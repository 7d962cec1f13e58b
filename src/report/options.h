#ifndef KT_OPTIONS_H
#define KT_OPTIONS_H

#include "report/compare/gate.h"
#include "report/report.h"

struct kt_options {
    struct kt_request request;
    const char *output; /* nullptr for standard output. */
    bool has_view, is_diff;
    KT_ARRAY(struct kt_condition) conditions;
};

/* Reads ktrace-report's command line. On bad usage, says why and exits with status 2. */
void kt_options_parse(struct kt_options *options, int argc, char **argv);

#endif /* KT_OPTIONS_H */
