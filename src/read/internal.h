#ifndef KT_READ_INTERNAL_H
#define KT_READ_INTERNAL_H

#include "base/catalog.h"
#include "ktrace/reader.h"

/* What a reader offers to ktrace's own code alone. */

struct kt_catalog *kt_reader_borrow_catalog(struct kt_reader *reader);

/* Whether its files are all ktrace's own, and state no loss and no work that was left open. */
bool kt_reader_is_whole(struct kt_reader *reader);

/* Leaves the rest of ktrace's own files unread. */
void kt_reader_stop(struct kt_reader *reader);

#endif /* KT_READ_INTERNAL_H */
