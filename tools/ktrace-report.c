#include <fcntl.h>
#include <locale.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fail.h"
#include "read/recognise.h"
#include "report/export/export.h"
#include "report/options.h"
#include "report/progress.h"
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

static const char *output_name(const struct kt_options *options)
{
    return options->output ? options->output : "standard output";
}

static FILE *open_output(const struct kt_options *options, struct kt_error *err)
{
    static char buffer[1 << 16];
    if (options->output && would_destroy_trace(options)) {
        kt_fail(err, KT_ERR_IO, "-o %s: that file is a trace, so it is not overwritten",
                options->output);
        return nullptr;
    }
    FILE *file = options->output ? fopen(options->output, "we") : stdout;
    if (!file)
        kt_fail_errno(err, options->output);
    else if (!isatty(fileno(file)))
        setvbuf(file, buffer, _IOFBF, sizeof buffer);
    return file;
}

static int close_output(FILE *file, int status, const struct kt_options *options,
                        struct kt_error *err)
{
    bool has_failed = ferror(file);
    if ((fclose(file) != 0 || has_failed) && status == 0)
        return kt_fail_errno(err, output_name(options));
    return status;
}

static struct kt_reader *open_traces(const char *const *paths, size_t count, struct kt_error *err)
{
    kt_progress_begin("Importing");
    struct kt_reader *reader = kt_reader_create(paths, count, err);
    kt_progress_end();
    return reader;
}

static int write_report(struct kt_options *options, struct kt_digest *digest, struct kt_error *err)
{
    struct kt_request *request = &options->request;
    if (request->format >= KT_FORMAT_PERFETTO && kt_export_prepare_output(options->output, err) < 0)
        return -1;
    struct kt_reader *reader = open_traces(request->paths, request->path_count, err);
    FILE *file = reader ? open_output(options, err) : nullptr;
    request->digest = options->conditions.count ? digest : nullptr;
    int status =
        file ? close_output(file, kt_report_write(reader, request, file, err), options, err) : -1;
    kt_reader_destroy(reader);
    return status;
}

static int read_digest(const struct kt_request *asked, int side, struct kt_digest *digest,
                       struct kt_error *err)
{
    struct kt_request request = kt_request_for(&asked->paths[side], 1);
    request.view = &kt_silent_view;
    request.digest = digest;
    request.filter = asked->filter;
    struct kt_reader *reader = open_traces(request.paths, 1, err);
    int status = reader ? kt_report_write(reader, &request, stdout, err) : -1;
    free(request.filter.verdicts.items); /* They hold for one trace's names. */
    kt_reader_destroy(reader);
    return status;
}

static int write_diff(const struct kt_options *options, struct kt_digest digests[KT_SIDES],
                      struct kt_diff *diff, struct kt_error *err)
{
    for (int side = 0; side < KT_SIDES; side++)
        if (read_digest(&options->request, side, &digests[side], err) < 0)
            return -1;
    FILE *file = open_output(options, err);
    if (!file)
        return -1;
    kt_diff_make(diff, digests);
    kt_diff_write(diff, &options->request, file);
    return close_output(file, 0, options, err);
}

int main(int argc, char **argv)
{
    setlocale(LC_CTYPE, "C.UTF-8"); /* Names are UTF-8 whatever the user's locale. */
    struct kt_options options;
    kt_options_parse(&options, argc, argv);
    kt_progress_enable();

    struct kt_error err;
    struct kt_digest digests[KT_SIDES] = {};
    struct kt_diff diff = {};
    int status = options.is_diff ? write_diff(&options, digests, &diff, &err)
                                 : write_report(&options, digests, &err);
    if (status < 0)
        kt_terminal_complain("%s", err.message);
    else
        status = !kt_gate_passes(options.conditions.items, options.conditions.count, digests,
                                 options.is_diff ? &diff : nullptr);
    kt_diff_release(&diff);
    for (int side = 0; side < KT_SIDES; side++)
        kt_digest_release(&digests[side]);
    free(options.conditions.items);
    kt_filter_release(&options.request.filter);
    return status < 0 ? 2 : status;
}
