#ifndef KT_REPORT_PROGRESS_H
#define KT_REPORT_PROGRESS_H

#include <stdint.h>

/* A bar on standard error, if that is a terminal and the work lasts. There is one for a process. */

/* Until this is called, the others do nothing. */
void kt_progress_enable(void);

/* Starts a stage such as "Reading", whose text must last. */
void kt_progress_begin(const char *stage);

/* Cheap enough for every thousandth event. */
void kt_progress_show(uint64_t done, uint64_t total);

/* Clears the bar, and draws none until the next stage. Call it before writing anything. */
void kt_progress_end(void);

#endif /* KT_REPORT_PROGRESS_H */
