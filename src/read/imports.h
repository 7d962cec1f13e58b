#ifndef KT_IMPORTS_H
#define KT_IMPORTS_H

#include "ktrace/error.h"
#include "ktrace/event.h"

/* Puts imported events in order of start, in a second thread while the importer goes on. */
struct kt_imports;

/* nullptr if memory ran out. */
struct kt_imports *kt_imports_create(void);

/* Accepts nullptr. */
void kt_imports_destroy(struct kt_imports *imports);

/* An importer's `emit`. Returns 0, or -1 with *err filled. */
int kt_imports_add(void *imports, const struct kt_event *event, struct kt_error *err);

/* Ends the adding. Returns 1 with *event filled, 0 after the last, or -1 with *err filled. */
int kt_imports_take(struct kt_imports *imports, struct kt_event *event, struct kt_error *err);

/* The events that were left out for their impossible times. */
uint64_t kt_imports_count_untimely(const struct kt_imports *imports);

#endif /* KT_IMPORTS_H */
