#ifndef KT_DURATION_H
#define KT_DURATION_H

#include <stdint.h>

/* Reads a time such as "1.5s", "200 ms" or "2min", in any locale. A bare number counts in
 * `bare_unit_ns`; if that is 0, only a bare 0 is taken. Returns nullptr, or else what is wrong. */
const char *kt_duration_parse(const char *text, int64_t bare_unit_ns, int64_t *ns);

#endif /* KT_DURATION_H */
