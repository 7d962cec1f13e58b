#include "report/export/sheets.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analysis/must.h"
#include "base/fail.h"
#include "base/file.h"
#include "base/relay.h"

enum {
    BATCH_FIELDS = 999, /* Every build of SQLite takes this many in a statement. */
    RELAYED_FIELDS = 1 << 14,
    COPY_BYTES = 1 << 20,
};

struct column {
    char *definition;
    size_t field; /* Its place among a row's fields. */
    int64_t usual;
    bool is_text;
};

struct kt_sheet {
    struct kt_sheets *sheets;
    const char *name;
    KT_ARRAY(struct column) columns; /* The table has the first `width`. */
    size_t width, batch_rows, pending_rows;
    bool is_long;
    sqlite3_stmt *insert;
    union kt_field bound[BATCH_FIELDS]; /* A binding outlasts its row, and most rows repeat it. */

    /* The first thread's. */
    int64_t rows;
    uint64_t copied_fields; /* A bit for each text that does not last. */
};

/* Rows on their way to the thread that inserts them. Each is its sheet, a count and the fields. */
struct parcel {
    bool has_failed;        /* On the way back. */
    KT_ARRAY(char *) texts; /* Copies of those that do not last. */
    size_t count;
    union kt_field fields[RELAYED_FIELDS];
};

struct kt_sheets {
    struct kt_report *report;
    struct kt_relay *relay;
    struct parcel *parcel;
    bool has_failed;
    struct kt_error err;
    sqlite3 *db;
    int spool; /* The database's temporary file, or -1 if it is built in the report's own. */
    KT_ARRAY(struct kt_sheet *) all;
};

static void check(struct kt_sheets *sheets, int code)
{
    kt_must(code != SQLITE_NOMEM);
    if (code == SQLITE_OK || code == SQLITE_DONE || sheets->has_failed)
        return;
    int cause = 0;
    if (code == SQLITE_IOERR)
        sqlite3_file_control(sheets->db, "main", SQLITE_FCNTL_LAST_ERRNO, &cause);
    kt_fail(&sheets->err, KT_ERR_IO, "the export could not be written%s: %s",
            sheets->spool < 0 ? "" : " to a temporary file (TMPDIR chooses the folder)",
            cause ? strerror(cause) : sqlite3_errmsg(sheets->db));
    sheets->has_failed = true;
}

static void report_failure(struct kt_sheets *sheets)
{
    *sheets->report->err = sheets->err;
    sheets->report->has_failed = true;
}

static void execute(struct kt_sheets *sheets, const char *sql)
{
    if (!sheets->has_failed)
        check(sheets, sqlite3_exec(sheets->db, sql, nullptr, nullptr, nullptr));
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
    char folder[PATH_MAX], path[PATH_MAX + 16];
    if (kt_file_create_temporary_folder(folder, &sheets->err) < 0) {
        sheets->has_failed = true;
        return;
    }
    snprintf(path, sizeof path, "%s/export", folder);
    sheets->spool = open(path, O_RDONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (sheets->spool < 0)
        sheets->has_failed = kt_file_fail_temporary(&sheets->err);
    else
        check(sheets, open_database(sheets, path));
    unlink(path);
    rmdir(folder);
}

static void add_columns(struct kt_sheet *sheet, const char *list)
{
    for (size_t length; list && (length = strcspn(list, ",")); list += strspn(list, ", ")) {
        char *definition;
        kt_must(asprintf(&definition, "%.*s%s", (int)length, list,
                         memchr(list, ' ', length) ? "" : " INTEGER") >= 0);
        struct column column = {definition, sheet->columns.count,
                                strstr(definition, "DEFAULT 0") ? 0 : KT_SQL_NULL,
                                strstr(definition, " TEXT") != nullptr};
        kt_must(KT_PUSH(sheet->columns, column));
        list += length;
    }
}

/* Takes over `sql`. */
static void execute_built(struct kt_sheets *sheets, char *sql)
{
    kt_must(sql != nullptr);
    execute(sheets, sql);
    sqlite3_free(sql);
}

/* OR FAIL spares SQLite a journal for each statement. */
static void prepare(struct kt_sheet *sheet, size_t rows)
{
    sqlite3_str *builder = sqlite3_str_new(nullptr);
    sqlite3_str_appendf(builder, "INSERT OR FAIL INTO %s VALUES (?", sheet->name);
    for (size_t i = 1; i < rows * sheet->width; i++)
        sqlite3_str_appendall(builder, i % sheet->width ? ",?" : "),(?");
    sqlite3_str_appendall(builder, ")");
    char *sql = sqlite3_str_finish(builder);
    kt_must(sql != nullptr);
    sqlite3_finalize(sheet->insert);
    sheet->insert = nullptr;
    if (!sheet->sheets->has_failed)
        check(sheet->sheets,
              sqlite3_prepare_v2(sheet->sheets->db, sql, -1, &sheet->insert, nullptr));
    sqlite3_free(sql);
}

static void start_batches(struct kt_sheet *sheet)
{
    sheet->batch_rows = sheet->is_long ? BATCH_FIELDS / sheet->width : 1;
    for (size_t at = 0; at < BATCH_FIELDS; at++)
        sheet->bound[at] = sheet->columns.items[at % sheet->width].is_text
                               ? (union kt_field){.text = nullptr}
                               : (union kt_field){KT_SQL_NULL};
    prepare(sheet, sheet->batch_rows);
}

struct kt_sheet *kt_sheets_add(struct kt_sheets *sheets, const struct kt_sheet_layout *layout)
{
    kt_relay_finish(sheets->relay);
    struct kt_sheet *sheet = KT_NEW(struct kt_sheet);
    sheet->sheets = sheets;
    sheet->name = layout->name;
    sheet->is_long = layout->is_long;
    kt_must(KT_PUSH(sheets->all, sheet));
    add_columns(sheet, layout->columns);
    sheet->width = sheet->columns.count;
    add_columns(sheet, layout->late_columns);
    for (size_t i = 0; i < sheet->width && !sheet->is_long; i++)
        sheet->copied_fields |= (uint64_t)sheet->columns.items[i].is_text << i;

    sqlite3_str *sql = sqlite3_str_new(nullptr);
    sqlite3_str_appendf(sql, "CREATE TABLE %s ", layout->name);
    for (size_t i = 0; i < sheet->width; i++)
        sqlite3_str_appendf(sql, "%s%s", i ? ", " : "(", sheet->columns.items[i].definition);
    sqlite3_str_appendall(sql, ")");
    execute_built(sheets, sqlite3_str_finish(sql));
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

static void insert_pending(struct kt_sheet *sheet)
{
    if (sheet->pending_rows)
        prepare(sheet, sheet->pending_rows);
    if (!sheet->pending_rows || !sheet->insert)
        return;
    for (size_t at = 0; at < sheet->pending_rows * sheet->width; at++)
        bind(sheet, at, sheet->columns.items[at % sheet->width].is_text, sheet->bound[at]);
    insert(sheet);
}

/* SQLite rewrites no row for this. */
static void join_table(struct kt_sheet *sheet, size_t index)
{
    insert_pending(sheet);
    struct column *next = &sheet->columns.items[sheet->width], late = sheet->columns.items[index];
    memmove(next + 1, next, (index - sheet->width++) * sizeof *next);
    *next = late;
    execute_built(sheet->sheets,
                  sqlite3_mprintf("ALTER TABLE %s ADD COLUMN %s", sheet->name, late.definition));
    sheet->batch_rows = 0;
}

static void add_row(struct kt_sheet *sheet, const union kt_field *fields, size_t count)
{
    const struct column *columns = sheet->columns.items;
    for (size_t i = sheet->width; i < count; i++)
        if (fields[columns[i].field].number != columns[i].usual)
            join_table(sheet, i);
    if (!sheet->batch_rows)
        start_batches(sheet);
    if (sheet->sheets->has_failed)
        return;
    for (size_t i = 0, at = sheet->pending_rows * sheet->width; i < sheet->width; i++, at++) {
        union kt_field field = fields[columns[i].field];
        if (columns[i].is_text ? !sheet->is_long || field.text != sheet->bound[at].text
                               : field.number != sheet->bound[at].number)
            bind(sheet, at, columns[i].is_text, field);
    }
    if (++sheet->pending_rows == sheet->batch_rows)
        insert(sheet);
}

static void release_parcel(void *batch)
{
    struct parcel *parcel = batch;
    while (parcel->texts.count)
        free(parcel->texts.items[--parcel->texts.count]);
    free((void *)parcel->texts.items);
    memset(&parcel->texts, 0, sizeof parcel->texts);
}

static void insert_parcel(void *context, void *batch)
{
    struct parcel *parcel = batch;
    for (const union kt_field *row = parcel->fields; row < parcel->fields + parcel->count;
         row += 2 + row[1].number)
        add_row(row[0].sheet, row + 2, (size_t)row[1].number);
    parcel->count = 0;
    parcel->has_failed = ((struct kt_sheets *)context)->has_failed;
}

static void pass_parcel(struct kt_sheets *sheets)
{
    sheets->parcel = kt_relay_pass(sheets->relay);
    release_parcel(sheets->parcel);
    if (sheets->parcel->has_failed)
        report_failure(sheets);
}

int64_t kt_sheet_put(struct kt_sheet *sheet, const union kt_field *fields, size_t count)
{
    if (sheet->sheets->parcel->count + 2 + count > RELAYED_FIELDS)
        pass_parcel(sheet->sheets);
    struct parcel *parcel = sheet->sheets->parcel;
    union kt_field *row = parcel->fields + parcel->count;
    parcel->count += 2 + count;
    row[0].sheet = sheet;
    row[1].number = (int64_t)count;
    memcpy(row + 2, fields, count * sizeof *fields);
    for (size_t i = 0; sheet->copied_fields && i < count; i++) {
        if (sheet->copied_fields >> i & 1 && fields[i].text) {
            char *copy = strdup(fields[i].text);
            kt_must(copy && KT_PUSH(parcel->texts, copy));
            row[2 + i].text = copy;
        }
    }
    return ++sheet->rows;
}

struct kt_sheets *kt_sheets_create(struct kt_report *report)
{
    struct kt_sheets *sheets = KT_NEW(struct kt_sheets);
    *sheets = (struct kt_sheets){.report = report, .spool = -1};
    if (!open_in_place(sheets))
        open_spool(sheets);
    execute(sheets, "PRAGMA page_size = 16384; PRAGMA journal_mode = OFF; "
                    "PRAGMA synchronous = OFF; BEGIN");
    if (sheets->has_failed)
        report_failure(sheets);
    sheets->relay = kt_relay_create(sizeof(struct parcel), insert_parcel, sheets);
    kt_must(sheets->relay != nullptr);
    sheets->parcel = kt_relay_borrow_batch(sheets->relay);
    return sheets;
}

void kt_sheets_destroy(struct kt_sheets *sheets)
{
    kt_relay_destroy(sheets->relay, release_parcel);
    for (size_t i = 0; i < sheets->all.count; i++) {
        struct kt_sheet *sheet = sheets->all.items[i];
        sqlite3_finalize(sheet->insert);
        for (size_t j = 0; j < sheet->columns.count; j++)
            free(sheet->columns.items[j].definition);
        free(sheet->columns.items);
        free(sheet);
    }
    sqlite3_close(sheets->db);
    if (sheets->spool >= 0)
        close(sheets->spool);
    free((void *)sheets->all.items);
    free(sheets);
}

static void finish_sheet(struct kt_sheet *sheet)
{
    insert_pending(sheet);
    while (sheet->width < sheet->columns.count)
        join_table(sheet, sheet->width);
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
    pass_parcel(sheets);
    kt_relay_finish(sheets->relay);
    for (size_t i = 0; i < sheets->all.count; i++)
        finish_sheet(sheets->all.items[i]);
    execute(sheets, "COMMIT");
    if (sheets->has_failed)
        report_failure(sheets);
    else if (sheets->spool >= 0)
        copy_spool(sheets);
    else /* So that a warning to the same file lands after the database, not in it. */
        fseeko(sheets->report->file, 0, SEEK_END);
}
