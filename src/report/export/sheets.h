#ifndef KT_SHEETS_H
#define KT_SHEETS_H

#include "report/export/export.h"

/* Writes an SQLite database to the report's file, row by row. A failure ends the report. */
struct kt_sheets;

/* One table. */
struct kt_sheet;

struct kt_sheet_layout {
    const char *name;
    /* Definitions as in CREATE TABLE, with commas between them; a bare name is an integer's. */
    const char *columns;
    /* Further ones, which most traces leave NULL, or 0 if they are declared DEFAULT 0. Each
     * joins the table when a row first needs it, or at the end, and until then costs nothing. */
    const char *late_columns;
    bool is_long; /* Rows are inserted in batches, so their texts must last. */
};

#define KT_SQL_NULL INT64_MIN

union kt_field {
    int64_t number;
    const char *text;       /* For a TEXT column; may be nullptr. */
    struct kt_sheet *sheet; /* For this module's own use. */
};

static inline int64_t kt_sql_number(uint32_t value)
{
    return value == KT_UNKNOWN ? KT_SQL_NULL : (int64_t)value;
}

static inline int64_t kt_sql_wide_number(uint64_t value)
{
    return value == KT_UNKNOWN64 ? KT_SQL_NULL : (int64_t)value;
}

struct kt_sheets *kt_sheets_create(struct kt_report *report);
void kt_sheets_destroy(struct kt_sheets *sheets);

/* The result lasts as long as `sheets`. */
struct kt_sheet *kt_sheets_add(struct kt_sheets *sheets, const struct kt_sheet_layout *layout);

/* Takes a field for each of the layout's `columns`, and then for the first of its `late_columns`,
 * which must be integers. Returns the row's rowid. */
int64_t kt_sheet_put(struct kt_sheet *sheet, const union kt_field *fields, size_t count);

#define KT_SHEET_PUT(sheet, ...)                                                                   \
    kt_sheet_put(sheet, (const union kt_field[]){__VA_ARGS__},                                     \
                 KT_COUNT(((const union kt_field[]){__VA_ARGS__})))

void kt_sheets_finish(struct kt_sheets *sheets);

#endif /* KT_SHEETS_H */
