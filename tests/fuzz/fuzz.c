#include "fuzz.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/array.h"
#include "format/chunk.h"
#include "report/options.h"

static void parse_options(struct kt_options *options, uint32_t choice, char *path)
{
    static char *const formats[] = {"--format=text", "--format=json", "--format=csv"};
    static char *const exports[] = {"--format=html", "--format=perfetto", "--format=sqlite"};
    static char *const filters[] = {"--from=100us", "--to=1ms", "--kernel=k", "--stream=7"};
    static char *argv[6] = {"ktrace-report"}; /* The options keep pointers into it. */
    size_t views = 0;
    while (kt_view_name(views))
        views++;

    int argc = 1;
    size_t view = (choice & 0xff) % (views + 1 + KT_COUNT(exports));
    if (view == views) {
        argv[argc++] = "--explain=12";
    } else if (view > views) {
        argv[argc++] = exports[view - views - 1];
        if (choice & 0x100)
            argv[argc++] = filters[(choice >> 16) % KT_COUNT(filters)];
    } else {
        argv[argc++] = "--view";
        argv[argc++] = (char *)kt_view_name(view);
        argv[argc++] = formats[(choice >> 8 & 0xff) % KT_COUNT(formats)];
    }
    /* Of the views, only the list of launches takes every filter. */
    if (view < views && kt_view_find(kt_view_name(view)) == kt_view_find("launches"))
        argv[argc++] = filters[(choice >> 16) % KT_COUNT(filters)];
    argv[argc++] = path;
    kt_options_parse(options, argc, argv);
}

void fuzz_report(const void *bytes, size_t length)
{
    int fd = memfd_create("input", 0);
    FILE *output = fopen("/dev/null", "we");
    if (fd < 0 || !output || write(fd, bytes, length) != (ssize_t)length)
        abort();
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    struct kt_options options;
    parse_options(&options, kt_chunk_checksum(bytes, length), path);

    struct kt_error err = {};
    struct kt_reader *reader =
        kt_reader_create(options.request.paths, options.request.path_count, &err);
    int status = reader ? kt_report_write(reader, &options.request, output, &err) : -1;
    if (status < 0 && (!err.code || !err.message[0]))
        abort();
    kt_reader_destroy(reader);
    kt_filter_release(&options.request.filter);
    fclose(output);
    close(fd);
}
