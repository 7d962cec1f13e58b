#ifndef KT_SORTER_H
#define KT_SORTER_H

#include <stddef.h>
#include <stdint.h>

#include "ktrace/error.h"

/* Sorts fixed-size records by a key, in bounded memory, through a temporary file. Records with
 * equal keys come out by `tie`, and then in the order in which they went in. */
struct kt_sorter;

/* A record's size is a multiple of 8 bytes, up to this. */
#define KT_SORTER_MOST_RECORD_BYTES 256

/* Returns nullptr if memory ran out. */
struct kt_sorter *kt_sorter_create(size_t record_bytes, size_t memory_bytes);
void kt_sorter_destroy(struct kt_sorter *sorter);

/* Returns 0, or -1 with *err filled. No record may be added after the first is taken. */
int kt_sorter_add(struct kt_sorter *sorter, int64_t key, int64_t tie, const void *record,
                  struct kt_error *err);

/* Copies out the next record. Returns 1, 0 at the end, or -1 with *err filled. */
int kt_sorter_take(struct kt_sorter *sorter, void *record, struct kt_error *err);

#endif /* KT_SORTER_H */
