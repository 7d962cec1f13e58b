#ifndef KT_ARCHIVE_H
#define KT_ARCHIVE_H

#include "base/catalog.h"
#include "ktrace/error.h"

/* Reads any number of ktrace files as one stream of events, in order of start and with Unix times.
 * It goes through each file twice: for definitions and the places of chunks, and then for events.
 * So it holds only the chunks that overlap in time, however they lie in the files. */
struct kt_archive;

/* Returns nullptr if memory ran out. */
struct kt_archive *kt_archive_create(struct kt_catalog *catalog);
void kt_archive_destroy(struct kt_archive *archive);

/* Takes over `fd`. Returns 1, 0 if the file has no intact chunk, or -1 with *err filled. */
int kt_archive_add_file(struct kt_archive *archive, const char *path, int fd, struct kt_error *err);

/* Call it after the last file. Returns 0, or -1 with *err filled. */
int kt_archive_seal(struct kt_archive *archive, struct kt_error *err);

/* For files that are still growing. Call it before each round of adding and polling, with the time
 * on any steady clock. */
void kt_archive_follow(struct kt_archive *archive, int64_t now_ns);

/* In place of sealing: takes in what the files have gained, and lets kt_archive_take go as far as
 * the writers' watermarks. Returns 1 while a writer is at work or none has begun, 0 once all have
 * ended, or -1 with *err filled. */
int kt_archive_poll(struct kt_archive *archive, struct kt_error *err);

/* Whether it was given this file before. */
bool kt_archive_has_file(const struct kt_archive *archive, int fd);

/* Gives the work that each writer last declared open. Returns 0, or -1 with *err filled. */
int kt_archive_visit_open(struct kt_archive *archive,
                          bool (*visit)(void *context, const struct kt_event *event), void *context,
                          struct kt_error *err);

/* Makes the next take the end. */
void kt_archive_stop(struct kt_archive *archive);

/* Returns 1 with *event filled, 0 at the end, or -1 with *err filled. */
int kt_archive_take(struct kt_archive *archive, struct kt_event *event, struct kt_error *err);

#endif /* KT_ARCHIVE_H */
