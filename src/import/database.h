#ifndef KT_DATABASE_H
#define KT_DATABASE_H

#include <stdint.h>

#include "import/import.h"
#include "import/words.h"

#define KT_MAX_COLUMNS 32
#define KT_MAX_VALUE_MIB 16

/* Reads the plain tables of a SQLite file that nobody vouches for. Views, virtual tables and
 * computed columns count as absent, and the work is bounded by the file's size.
 *
 * Functions that return int return 0, or -1 with the error that `open` was given filled. */
struct kt_database;

/* A row's values, valid while its callback runs. */
struct kt_row {
    int64_t numbers[KT_MAX_COLUMNS];      /* KT_NO_TIME unless the value is a number. */
    struct kt_word texts[KT_MAX_COLUMNS]; /* Empty unless the value is a text. */
};

struct kt_database *kt_database_open(const struct kt_import *import, struct kt_error *err);
void kt_database_close(struct kt_database *database);

/* Calls `visit`, which returns 0 or -1, for each row. `columns` ends with nullptr; one that the
 * table lacks has no values. Returns 1 in place of 0 if the table exists. */
int kt_database_scan(struct kt_database *database, const char *table, const char *const *columns,
                     int (*visit)(void *context, const struct kt_row *row), void *context);

/* Finds a text in the table StringIds, or an empty one. It is valid until the next look-up. */
int kt_database_look_up_text(struct kt_database *database, int64_t id, struct kt_word *text);

#endif /* KT_DATABASE_H */
