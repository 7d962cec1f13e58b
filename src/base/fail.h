#ifndef KT_FAIL_H
#define KT_FAIL_H

#include "ktrace/error.h"

/* These fill *err and return -1, so that a caller can `return kt_fail(...)`. */
[[gnu::format(printf, 3, 4)]] int kt_fail(struct kt_error *err, enum kt_error_code code,
                                          const char *format, ...);
int kt_fail_errno(struct kt_error *err, const char *subject);
int kt_fail_nomem(struct kt_error *err);

#endif /* KT_FAIL_H */
