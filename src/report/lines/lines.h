#ifndef KT_LINES_H
#define KT_LINES_H

#include "report/view.h"

/* For the end of the summary: names the view, if the trace has samples. */
void kt_lines_point_out(const struct kt_report *report);

#endif /* KT_LINES_H */
