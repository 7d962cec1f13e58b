#include "report/export/sheets.h"

#include <assert.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analysis/must.h"
#include "base/fail.h"
#include "base/file.h"

enum {
    BATCH_FIELDS = 999, /* Every build of SQLite takes this many in a statement. */
    MOST_COLUMNS = 64,
    COPY_BYTES = 1 << 20,
};

struct kt_sheet {
    struct kt_sheets *sheets;
    const char *name, *empty_columns;
    size_t width, batch_rows, pending_rows;
    int64_t rows;
    bool is_long, is_text[MOST_COLUMNS];
    sqlite3_stmt *insert;
    union kt_field bound[BATCH_FIELDS]; /* A binding outlasts its row, and most rows repeat it. */
};

struct kt_sheets {
    struct kt_report *report;
    sqlite3 *db;
    int spool; /* The database's temporary file, or -1 if it is built in the report's own. */
    KT_ARRAY(struct kt_sheet *) all;
};

static bool check(struct kt_sheets *sheets, int code)
{
    struct kt_report *report = sheets->report;
    kt_must(code != SQLITE_NOMEM);
    if (code == SQLITE_OK || code == SQLITE_DONE || report->has_failed)
        return !report->has_failed;
    int cause = 0;
    if (code == SQLITE_IOERR)
        sqlite3_file_control(sheets->db, "main", SQLITE_FCNTL_LAST_ERRNO, &cause);
    kt_fail(report->err, KT_ERR_IO, "the export could not be written%s: %s",
            sheets->spool < 0 ? "" : " to a temporary file (TMPDIR chooses the folder)",
            cause ? strerror(cause) : sqlite3_errmsg(sheets->db));
    report->has_failed = true;
    return false;
}

static void execute(struct kt_sheets *sheets, const char *sql)
{
    if (!sheets->report->has_failed)
        check(sheets, sqlite3_exec(sheets->db, sql, NULL, NULL, NULL));
}

/* With no locks, which some clusters' file systems lack. */
static int open_database(struct kt_sheets *sheets, const char *path)
{
    sqlite3_close(sheets->db);
    return sqlite3_open_v2(path, &sheets->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                           "unix-none");
}

/* SQLite reads back and rewrites its pages, which takes a whole file with a name. */
static bool open_in_place(struct kt_sheets *sheets)
{
    int fd = fileno(sheets->report->file);
    struct stat status;
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    return fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_size == 0 &&
           status.st_nlink > 0 && open_database(sheets, path) == SQLITE_OK &&
           !sqlite3_db_readonly(sheets->db, "main");
}

static void open_spool(struct kt_sheets *sheets)
{
    struct kt_report *report = sheets->report;
    char folder[PATH_MAX], path[PATH_MAX + 16];
    if (kt_file_create_temporary_folder(folder, report->err) < 0) {
        report->has_failed = true;
        return;
    }
    snprintf(path, sizeof path, "%s/export", folder);
    sheets->spool = open(path, O_RDONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (sheets->spool < 0)
        report->has_failed = kt_file_fail_temporary(report->err);
    else
        check(sheets, open_database(sheets, path));
    unlink(path);
    rmdir(folder);
}

struct kt_sheets *kt_sheets_create(struct kt_report *report)
{
    struct kt_sheets *sheets = KT_NEW(struct kt_sheets);
    *sheets = (struct kt_sheets){.report = report, .spool = -1};
    if (!open_in_place(sheets))
        open_spool(sheets);
    execute(sheets, "PRAGMA page_size = 16384; PRAGMA journal_mode = OFF; "
                    "PRAGMA synchronous = OFF; BEGIN");
    return sheets;
}

void kt_sheets_destroy(struct kt_sheets *sheets)
{
    for (size_t i = 0; i < sheets->all.count; i++) {
        sqlite3_finalize(sheets->all.items[i]->insert);
        free(sheets->all.items[i]);
    }
    sqlite3_close(sheets->db);
    if (sheets->spool >= 0)
        close(sheets->spool);
    free((void *)sheets->all.items);
    free(sheets);
}

struct column {
    const char *definition;
    int length;
    const char *type; /* To add to it. */
};

static bool take_column(const char **list, struct column *column)
{
    const char *start = *list ? *list + strspn(*list, ", ") : "";
    size_t length = strcspn(start, ",");
    *column = (struct column){start, (int)length, memchr(start, ' ', length) ? "" : " INTEGER"};
    *list = start + length;
    return length > 0;
}

/* Takes over `sql`. */
static void execute_built(struct kt_sheets *sheets, char *sql)
{
    kt_must(sql != NULL);
    execute(sheets, sql);
    sqlite3_free(sql);
}

/* OR FAIL spares SQLite a journal for each statement. */
static void prepare(struct kt_sheet *sheet, size_t rows)
{
    sqlite3_str *builder = sqlite3_str_new(NULL);
    sqlite3_str_appendf(builder, "INSERT OR FAIL INTO %s VALUES (?", sheet->name);
    for (size_t i = 1; i < rows * sheet->width; i++)
        sqlite3_str_appendall(builder, i % sheet->width ? ",?" : "),(?");
    sqlite3_str_appendall(builder, ")");
    char *sql = sqlite3_str_finish(builder);
    kt_must(sql != NULL);
    sqlite3_finalize(sheet->insert);
    sheet->insert = NULL;
    if (!sheet->sheets->report->has_failed)
        check(sheet->sheets, sqlite3_prepare_v2(sheet->sheets->db, sql, -1, &sheet->insert, NULL));
    sqlite3_free(sql);
}

struct kt_sheet *kt_sheets_add(struct kt_sheets *sheets, const struct kt_sheet_layout *layout)
{
    struct kt_sheet *sheet = KT_NEW(struct kt_sheet);
    sheet->sheets = sheets;
    sheet->name = layout->name;
    sheet->empty_columns = layout->empty_columns;
    sheet->is_long = layout->is_long;
    kt_must(KT_PUSH(sheets->all, sheet));

    sqlite3_str *sql = sqlite3_str_new(NULL);
    sqlite3_str_appendf(sql, "CREATE TABLE %s ", layout->name);
    struct column column;
    for (const char *rest = layout->columns; take_column(&rest, &column); sheet->width++) {
        assert(sheet->width < MOST_COLUMNS);
        sqlite3_str_appendf(sql, "%s%.*s%s", sheet->width ? ", " : "(", column.length,
                            column.definition, column.type);
        sheet->is_text[sheet->width] = memmem(column.definition, (size_t)column.length, " TEXT", 5);
    }
    sqlite3_str_appendall(sql, ")");
    execute_built(sheets, sqlite3_str_finish(sql));
    assert(sheet->width > 0);
    sheet->batch_rows = layout->is_long ? BATCH_FIELDS / sheet->width : 1;
    for (size_t i = 0; i < BATCH_FIELDS; i++)
        if (!sheet->is_text[i % sheet->width])
            sheet->bound[i].number = KT_SQL_NULL;
    prepare(sheet, sheet->batch_rows);
    return sheet;
}

static void bind(struct kt_sheet *sheet, size_t at, bool is_text, union kt_field field)
{
    sheet->bound[at] = field;
    if (is_text)
        sqlite3_bind_text(sheet->insert, (int)at + 1, field.text, -1, SQLITE_STATIC);
    else if (field.number == KT_SQL_NULL)
        sqlite3_bind_null(sheet->insert, (int)at + 1);
    else
        sqlite3_bind_int64(sheet->insert, (int)at + 1, field.number);
}

static void insert(struct kt_sheet *sheet)
{
    check(sheet->sheets, sqlite3_step(sheet->insert));
    sqlite3_reset(sheet->insert);
    sheet->pending_rows = 0;
}

int64_t kt_sheet_put(struct kt_sheet *sheet, const union kt_field *fields, size_t count)
{
    assert(count == sheet->width);
    if (sheet->sheets->report->has_failed)
        return 0;
    size_t at = sheet->pending_rows * count;
    for (size_t i = 0; i < count; i++, at++)
        if (sheet->is_text[i] ? !sheet->is_long || fields[i].text != sheet->bound[at].text
                              : fields[i].number != sheet->bound[at].number)
            bind(sheet, at, sheet->is_text[i], fields[i]);
    if (++sheet->pending_rows == sheet->batch_rows)
        insert(sheet);
    return ++sheet->rows;
}

static void finish_sheet(struct kt_sheet *sheet)
{
    if (sheet->pending_rows)
        prepare(sheet, sheet->pending_rows);
    if (sheet->pending_rows && sheet->insert) {
        for (size_t at = 0; at < sheet->pending_rows * sheet->width; at++)
            bind(sheet, at, sheet->is_text[at % sheet->width], sheet->bound[at]);
        insert(sheet);
    }
    /* Added now, they take neither time nor room in the rows. */
    struct column column;
    for (const char *rest = sheet->empty_columns; take_column(&rest, &column);)
        execute_built(sheet->sheets,
                      sqlite3_mprintf("ALTER TABLE %s ADD COLUMN %.*s%s", sheet->name,
                                      column.length, column.definition, column.type));
}

static void copy_spool(struct kt_sheets *sheets)
{
    struct kt_report *report = sheets->report;
    char *buffer = kt_allocate(COPY_BYTES);
    for (ssize_t got; !report->has_failed && (got = read(sheets->spool, buffer, COPY_BYTES));) {
        if (got < 0)
            report->has_failed = kt_file_fail_temporary(report->err);
        else
            kt_export_write(report, buffer, (size_t)got);
    }
    free(buffer);
}

void kt_sheets_finish(struct kt_sheets *sheets)
{
    for (size_t i = 0; i < sheets->all.count; i++)
        finish_sheet(sheets->all.items[i]);
    execute(sheets, "COMMIT");
    if (sheets->spool >= 0)
        copy_spool(sheets);
    else /* So that a warning to the same file lands after the database, not in it. */
        fseeko(sheets->report->file, 0, SEEK_END);
}
