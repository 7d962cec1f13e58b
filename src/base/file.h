#ifndef KT_FILE_H
#define KT_FILE_H

#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

#include "ktrace/error.h"

/* A nameless file in $TMPDIR. On failure, returns nullptr and fills *err. */
FILE *kt_file_create_temporary(struct kt_error *err);

/* A private folder there. Returns 0, or -1 with *err filled. */
int kt_file_create_temporary_folder(char path[PATH_MAX], struct kt_error *err);

/* Fills *err for a failed write to such a file, and returns -1. */
int kt_file_fail_temporary(struct kt_error *err);

/* Returns fewer bytes than asked only at the end of the file, or -1 with errno set. */
ssize_t kt_file_read_at(int fd, void *out, size_t length, uint64_t offset);

/* If it is set, hears how far an importer has got in its file. */
extern void (*kt_file_on_progress)(uint64_t done_bytes, uint64_t all_bytes);

void kt_file_tell_progress(int fd, uint64_t done_bytes);

#endif /* KT_FILE_H */
