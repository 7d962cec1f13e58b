#include <fcntl.h>
#include <locale.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fail.h"
#include "read/recognise.h"
#include "report/export/export.h"
#include "report/options.h"
#include "report/terminal.h"

/* So that a slip such as `-o trace.bin` costs no trace. */
static bool would_destroy_trace(const struct kt_options *options)
{
    struct stat output, input;
    if (stat(options->output, &output) < 0 || !S_ISREG(output.st_mode))
        return false;
    for (size_t i = 0; i < options->request.path_count; i++)
        if (stat(options->request.paths[i], &input) == 0 && input.st_dev == output.st_dev &&
            input.st_ino == output.st_ino)
            return true;
    int fd = open(options->output, O_RDONLY | O_CLOEXEC);
    bool is_trace = fd >= 0 && kt_recognise(fd).content == KT_CONTENT_KTRACE;
    if (fd >= 0)
        close(fd);
    return is_trace;
}

static int write_report(struct kt_reader *reader, struct kt_options *options, struct kt_error *err)
{
    const char *name = options->output ? options->output : "standard output";
    if (options->output && would_destroy_trace(options))
        return kt_fail(err, KT_ERR_IO, "-o %s: that file is a trace, so it is not overwritten",
                       name);
    FILE *file = options->output ? fopen(options->output, "we") : stdout;
    if (!file)
        return kt_fail_errno(err, name);
    int status = kt_report_write(reader, &options->request, file, err);
    bool has_failed = ferror(file);
    if ((fclose(file) != 0 || has_failed) && status == 0)
        return kt_fail_errno(err, name);
    return status;
}

int main(int argc, char **argv)
{
    setlocale(LC_CTYPE, "C.UTF-8"); /* Names are UTF-8 whatever the user's locale. */
    struct kt_options options;
    kt_options_parse(&options, argc, argv);

    struct kt_error err;
    struct kt_reader *reader = NULL;
    if (options.request.format < KT_FORMAT_PERFETTO ||
        kt_export_prepare_output(options.output, &err) == 0)
        reader = kt_reader_create(options.request.paths, options.request.path_count, &err);
    int status = reader ? write_report(reader, &options, &err) : -1;
    if (status < 0)
        kt_terminal_complain("%s", err.message);
    kt_reader_destroy(reader);
    kt_filter_release(&options.request.filter);
    return status < 0 ? 2 : 0;
}
