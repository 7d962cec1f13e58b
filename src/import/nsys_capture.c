#include "import/nsys_capture.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/fail.h"
#include "import/launch_variables.h"

struct text {
    size_t length;
    char bytes[KT_MAX_TEXT_BYTES];
};

struct capture {
    struct kt_staging *staging;
    struct kt_process *process;
    bool has_unix_times;
    bool has_environment;
    size_t rank_source; /* The place in kt_rank_variables of the one that gave the rank. */
    struct text command;
    struct text environment;
};

enum setting { HOST = 1, DRIVER, NORMALIZED, COMMAND, VARIABLE };

static void append(struct text *text, const char *bytes, size_t length)
{
    size_t room = sizeof text->bytes - text->length;
    size_t taken = length < room ? length : room;
    memcpy(text->bytes + text->length, bytes, taken);
    text->length += taken;
}

/* The place of a name in a list that ends with nullptr. */
static size_t find_name(const char *const *names, struct kt_word name)
{
    size_t at = 0;
    while (names[at] &&
           (strlen(names[at]) != name.length || memcmp(names[at], name.text, name.length) != 0))
        at++;
    return at;
}

/* nsys records the whole environment, secrets included, as NAME="value". */
static void read_variable(struct capture *capture, struct kt_word setting)
{
    const char *equals = memchr(setting.text, '=', setting.length);
    if (!equals)
        return;
    struct kt_word name = {setting.text, (size_t)(equals - setting.text)};
    struct kt_word value = {equals + 1, setting.length - name.length - 1};
    if (value.length >= 2 && value.text[0] == '"' && value.text[value.length - 1] == '"')
        value = (struct kt_word){value.text + 1, value.length - 2};

    capture->has_environment = true;
    size_t rank_source = find_name(kt_rank_variables, name);
    if (rank_source < capture->rank_source) {
        capture->rank_source = rank_source;
        capture->process->rank = kt_narrow(kt_word_to_number(value, 0));
    }
    if (kt_launch_variables[find_name(kt_launch_variables, name)]) {
        append(&capture->environment, name.text, name.length + 1);
        append(&capture->environment, value.text, value.length);
        append(&capture->environment, "\n", 1);
    }
}

static int read_setting(void *context, const struct kt_row *row)
{
    static const struct kt_meaning settings[] = {
        {KT_WORD("Hostname"), HOST},
        {KT_WORD("CudaDriverVersion"), DRIVER},
        {KT_WORD("EXPORT_PARAM_TIME_NORMALIZE"), NORMALIZED},
        {KT_WORD("PROCESS_0:COMMAND"), COMMAND},
        {KT_WORD("PROCESS_0:ENVIRONMENT_VARIABLE"), VARIABLE},
        {KT_WORD(""), 0},
    };
    struct capture *capture = context;
    struct kt_word value = row->texts[1];
    bool is_argument = kt_word_contains(row->texts[0], "PROCESS_0:ARGUMENT_");
    switch (is_argument ? COMMAND : kt_word_look_up(row->texts[0], settings)) {
    case HOST:
        return kt_staging_keep_text(capture->staging, value.text, value.length,
                                    &capture->process->host);
    case DRIVER:
        capture->process->driver_version = kt_narrow(kt_word_to_number(value, 0));
        break;
    case NORMALIZED:
        capture->has_unix_times = kt_word_contains(value, "true");
        break;
    case COMMAND:
        append(&capture->command, " ", capture->command.length > 0);
        append(&capture->command, value.text, value.length);
        break;
    case VARIABLE:
        read_variable(capture, value);
        break;
    default:
        break;
    }
    return 0;
}

static int read_start(void *context, const struct kt_row *row)
{
    struct capture *capture = context;
    capture->process->start_ns = kt_staging_unix_time(capture->staging, row->numbers[0]);
    return 0;
}

static int read_capture(struct capture *capture, struct kt_database *database)
{
    static const char *const tables[] = {"TARGET_INFO_SYSTEM_ENV", "META_DATA_CAPTURE",
                                         "META_DATA_EXPORT", "EXPORT_META_DATA"};
    static const char *const setting_columns[] = {"name", "value", nullptr};
    static const char *const start_columns[] = {"utcEpochNs", nullptr};
    struct kt_process *process = capture->process;

    for (size_t i = 0; i < KT_COUNT(tables); i++)
        if (kt_database_scan(database, tables[i], setting_columns, read_setting, capture) < 0)
            return -1;
    if (kt_database_scan(database, "TARGET_INFO_SESSION_START_TIME", start_columns, read_start,
                         capture) < 0)
        return -1;
    if (process->start_ns != KT_NO_TIME && !capture->has_unix_times)
        capture->staging->base_ns = process->start_ns;
    if (capture->has_environment)
        process->environment = "";
    if (kt_staging_keep_text(capture->staging, capture->environment.bytes,
                             capture->environment.length, &process->environment) < 0)
        return -1;
    return kt_staging_keep_text(capture->staging, capture->command.bytes, capture->command.length,
                                &process->command);
}

int kt_nsys_read_capture(struct kt_database *database, struct kt_staging *staging,
                         struct kt_process *process)
{
    struct capture *capture = calloc(1, sizeof *capture);
    if (!capture)
        return kt_fail_nomem(staging->err);
    capture->staging = staging;
    capture->process = process;
    capture->rank_source = KT_COUNT(kt_rank_variables) - 1;
    int status = read_capture(capture, database);
    free(capture);
    return status;
}
