#ifndef KT_AHEAD_H
#define KT_AHEAD_H

#include "ktrace/reader.h"

/* Advances a reader in a second thread. Its trace still changes only within kt_ahead_take. */
struct kt_ahead;

/* nullptr if memory ran out. Leave the reader alone until destroy. */
struct kt_ahead *kt_ahead_create(struct kt_reader *reader);
void kt_ahead_destroy(struct kt_ahead *ahead);

/* Returns 1 with *event valid until the next take, 0 at the end, or -1 with *err filled. */
int kt_ahead_take(struct kt_ahead *ahead, const struct kt_event **event, struct kt_error *err);

/* Makes the end come once the events that have been read are taken. */
void kt_ahead_stop(struct kt_ahead *ahead);

#endif /* KT_AHEAD_H */
