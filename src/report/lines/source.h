#ifndef KT_SOURCE_H
#define KT_SOURCE_H

#include <time.h>

#include "report/lines/profile.h"

/* Gives each place the text of its line, where the file is at hand. Returns one such file that was
 * changed after the time `recorded`, or nullptr. */
const char *kt_source_fill(struct kt_profile *profile, time_t recorded);

#endif /* KT_SOURCE_H */
