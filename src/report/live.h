#ifndef KT_LIVE_H
#define KT_LIVE_H

#include <stdio.h>

#include "ktrace/reader.h"

/* The last second or two of a growing trace, by the same analysis as any report. */
struct kt_live;

/* Borrows a reader made by kt_reader_follow. */
struct kt_live *kt_live_create(struct kt_reader *reader);
void kt_live_destroy(struct kt_live *live);

/* Takes in what is new. Returns as kt_reader_poll does. */
int kt_live_update(struct kt_live *live, struct kt_error *err);

/* A screenful, of at most so many columns. The least important comes last. */
void kt_live_print_screen(struct kt_live *live, FILE *file, size_t width);

/* The main figures on one line, as key=value. */
void kt_live_print_line(struct kt_live *live, FILE *file);

#endif /* KT_LIVE_H */
