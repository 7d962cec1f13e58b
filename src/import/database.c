#include "import/database.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/fail.h"
#include "import/descriptor_vfs.h"

/* Work is SQLite's steps plus the bytes of the texts read. An export needs under 2 for each of its
 * bytes, while a file whose pages are shared or looped could need any amount. */
#define WORK_PER_BYTE 64
#define STEPS_PER_CHECK 1024

struct scan {
    int (*visit)(void *context, const struct kt_row *row);
    void *context;
    bool has_failed;
    struct kt_row row;
};

struct kt_database {
    const struct kt_import *import;
    struct kt_error *err;
    sqlite3 *db;
    sqlite3_stmt *text_query;
    int64_t work_left;
    struct scan *scan;
};

static int fail(const struct kt_database *database)
{
    const char *path = database->import->path;
    int code = sqlite3_errcode(database->db);
    if (code == SQLITE_NOMEM)
        return kt_fail_nomem(database->err);
    if (database->work_left < 0)
        return kt_fail(database->err, KT_ERR_FORMAT,
                       "%s: the database takes far more reading than an export of its size", path);
    if (code == SQLITE_TOOBIG)
        return kt_fail(database->err, KT_ERR_FORMAT, "%s: a value is longer than %d MiB", path,
                       KT_MAX_VALUE_MIB);
    /* SQLite's own message can quote the file. */
    return kt_fail(database->err, code == SQLITE_IOERR ? KT_ERR_IO : KT_ERR_FORMAT,
                   "%s: the SQLite file is damaged or cut short (%s); export it again", path,
                   sqlite3_errstr(code));
}

static int charge_steps(void *context)
{
    struct kt_database *database = context;
    database->work_left -= STEPS_PER_CHECK;
    return database->work_left < 0;
}

/* Returns 1 on a row, 0 at the end, or -1. */
static int step(struct kt_database *database, sqlite3_stmt *query)
{
    int code = sqlite3_step(query);
    if (database->work_left < 0 || (code != SQLITE_ROW && code != SQLITE_DONE))
        return fail(database);
    return code == SQLITE_ROW;
}

/* Takes over `sql`, which is SQLite's memory or NULL. */
static int prepare(struct kt_database *database, char *sql, sqlite3_stmt **query)
{
    if (!sql)
        return kt_fail_nomem(database->err);
    int code = sqlite3_prepare_v2(database->db, sql, -1, query, nullptr);
    sqlite3_free(sql);
    return code == SQLITE_OK ? 0 : fail(database);
}

static inline void read_value(struct kt_database *database, sqlite3_value *value, int64_t *number,
                              struct kt_word *text)
{
    int type = sqlite3_value_type(value);
    *text = (struct kt_word){"", 0};
    *number =
        type == SQLITE_INTEGER || type == SQLITE_FLOAT ? sqlite3_value_int64(value) : KT_NO_TIME;
    if (type != SQLITE_TEXT && type != SQLITE_BLOB)
        return;
    const char *letters = (const char *)sqlite3_value_text(value);
    if (letters)
        *text = (struct kt_word){letters, (size_t)sqlite3_value_bytes(value)};
    database->work_left -= (int64_t)text->length;
}

/* Marks the columns that are stored in a plain table. Returns 1 if there is such a table. */
static int find_columns(struct kt_database *database, const char *table, const char *const *columns,
                        bool stored[KT_MAX_COLUMNS])
{
    sqlite3_stmt *query = nullptr;
    /* This fails for a view, without expanding it. */
    int code = sqlite3_table_column_metadata(database->db, "main", table, nullptr, nullptr, nullptr,
                                             nullptr, nullptr, nullptr);
    if (code != SQLITE_OK)
        return code == SQLITE_ERROR ? 0 : fail(database);
    /* table_info leaves computed columns out. */
    int status = prepare(database, sqlite3_mprintf("PRAGMA table_info(%s)", table), &query);
    while (status >= 0 && (status = step(database, query)) > 0) {
        const char *name = (const char *)sqlite3_column_text(query, 1);
        for (size_t i = 0; name && columns[i]; i++)
            stored[i] |= !sqlite3_stricmp(name, columns[i]);
    }
    sqlite3_finalize(query);
    return status < 0 ? -1 : 1;
}

/* As an SQL function, which gets a row's values for much less than a query's caller does. It is
 * false, unless the scan has to end. */
static void visit_row(sqlite3_context *call, int count, sqlite3_value **values)
{
    struct kt_database *database = sqlite3_user_data(call);
    struct scan *scan = database->scan;
    for (int i = 0; i < count; i++)
        read_value(database, values[i], &scan->row.numbers[i], &scan->row.texts[i]);
    scan->has_failed = database->work_left >= 0 && scan->visit(scan->context, &scan->row) < 0;
    sqlite3_result_int(call, scan->has_failed || database->work_left < 0);
}

static int prepare_scan(struct kt_database *database, const char *table, const char *const *columns,
                        sqlite3_stmt **query)
{
    bool stored[KT_MAX_COLUMNS] = {false};
    int status = find_columns(database, table, columns, stored);
    if (status <= 0)
        return status;
    sqlite3_str *sql = sqlite3_str_new(database->db);
    sqlite3_str_appendf(sql, "SELECT 1 FROM %s NOT INDEXED WHERE visit_row", table);
    for (size_t i = 0; columns[i]; i++)
        sqlite3_str_appendf(sql, stored[i] ? "%s\"%s\"" : "%sNULL", i ? "," : "(", columns[i]);
    sqlite3_str_appendall(sql, ")");
    return prepare(database, sqlite3_str_finish(sql), query) < 0 ? -1 : 1;
}

int kt_database_scan(struct kt_database *database, const char *table, const char *const *columns,
                     int (*visit)(void *context, const struct kt_row *row), void *context)
{
    sqlite3_stmt *query = nullptr;
    int status = prepare_scan(database, table, columns, &query);
    if (status <= 0)
        return status;
    struct scan scan = {.visit = visit, .context = context}, *outer = database->scan;
    database->scan = &scan;
    const int code = sqlite3_step(query);
    database->scan = outer;
    status = scan.has_failed                                  ? -1
             : code != SQLITE_DONE || database->work_left < 0 ? fail(database)
                                                              : 1;
    sqlite3_finalize(query);
    return status;
}

int kt_database_look_up_text(struct kt_database *database, int64_t id, struct kt_word *text)
{
    int64_t number;
    *text = (struct kt_word){"", 0};
    sqlite3_reset(database->text_query);
    sqlite3_bind_int64(database->text_query, 1, id);
    int status = step(database, database->text_query);
    if (status > 0)
        read_value(database, sqlite3_column_value(database->text_query, 0), &number, text);
    return status < 0 ? -1 : 0;
}

static int start_reading(struct kt_database *database)
{
    struct stat file;
    if (fstat(database->import->fd, &file) < 0)
        return kt_fail_errno(database->err, database->import->path);
    database->work_left = (file.st_size + STEPS_PER_CHECK) * WORK_PER_BYTE;
    if (kt_sqlite_open_descriptor(database->import->fd, &database->db) != SQLITE_OK)
        return fail(database);

    sqlite3 *db = database->db;
    sqlite3_db_config(db, SQLITE_DBCONFIG_DEFENSIVE, 1, nullptr);
    sqlite3_db_config(db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, nullptr);
    sqlite3_db_config(db, SQLITE_DBCONFIG_ENABLE_VIEW, 0, nullptr);
    sqlite3_drop_modules(db, nullptr);
    sqlite3_limit(db, SQLITE_LIMIT_LENGTH, KT_MAX_VALUE_MIB << 20);
    sqlite3_progress_handler(db, STEPS_PER_CHECK, charge_steps, database);
    if (sqlite3_create_function(db, "visit_row", -1, SQLITE_UTF8 | SQLITE_DIRECTONLY, database,
                                visit_row, nullptr, nullptr) != SQLITE_OK ||
        sqlite3_exec(db, "PRAGMA cell_size_check = ON", nullptr, nullptr, nullptr) != SQLITE_OK)
        return fail(database);

    static const char *const columns[] = {"id", "value", nullptr};
    bool stored[KT_MAX_COLUMNS] = {false};
    if (find_columns(database, "StringIds", columns, stored) < 0)
        return -1;
    if (!stored[0] || !stored[1])
        return kt_fail(database->err, KT_ERR_FORMAT,
                       "%s: not an Nsight Systems export: this SQLite file has no StringIds table",
                       database->import->path);
    return prepare(database,
                   sqlite3_mprintf("SELECT value FROM StringIds NOT INDEXED WHERE id = ?"),
                   &database->text_query);
}

struct kt_database *kt_database_open(const struct kt_import *import, struct kt_error *err)
{
    struct kt_database *database = calloc(1, sizeof *database);
    if (!database) {
        kt_fail_nomem(err);
        return nullptr;
    }
    database->import = import;
    database->err = err;
    if (start_reading(database) == 0)
        return database;
    kt_database_close(database);
    return nullptr;
}

void kt_database_close(struct kt_database *database)
{
    if (!database)
        return;
    sqlite3_finalize(database->text_query);
    sqlite3_close(database->db);
    free(database);
}
