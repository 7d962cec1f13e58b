#include "read/gather.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fail.h"
#include "base/file.h"
#include "base/map.h"

struct gatherer {
    kt_file_visitor *visit;
    void *context;
    struct kt_map seen_files, searched_jobs;
    struct kt_error *err;
};

/* Returns 1 the first time that it is given a pair, 0 later, or -1. */
static int is_first(struct gatherer *gatherer, struct kt_map *set, uint64_t scope, uint64_t key)
{
    if (kt_map_get(set, scope, key))
        return 0;
    return kt_map_put(set, scope, key, set) ? 1 : kt_fail_nomem(gatherer->err);
}

static int visit_once(struct gatherer *gatherer, const char *path, int fd, enum kt_content content)
{
    struct stat status;
    int result = fstat(fd, &status) < 0 ? kt_fail_errno(gatherer->err, path)
                 : status.st_nlink == 0 /* A copy, whose number is soon used again. */
                     ? 1
                     : is_first(gatherer, &gatherer->seen_files, status.st_dev, status.st_ino);
    if (result > 0)
        return gatherer->visit(gatherer->context, path, fd, content, gatherer->err);
    close(fd);
    return result;
}

/* Which of a folder's files to take. */
struct wish {
    const uint64_t *job; /* If set, only the parts of that job. */
    bool only_ktrace;
    bool only_count;
};

/* Returns 1 if the file was wished for, 0 if not, or -1. */
static int consider(struct gatherer *gatherer, const char *path, struct wish wish)
{
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return 0;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0) /* Beside a trace, it is most likely another user's. */
        return wish.job ? 0 : kt_fail_errno(gatherer->err, path);

    struct kt_recognition found = kt_recognise(fd);
    bool is_foreign = found.content == KT_CONTENT_SQLITE || found.content == KT_CONTENT_JSON;
    bool is_wished = wish.job
                         ? found.has_job && found.job == *wish.job
                         : found.content == KT_CONTENT_KTRACE || (is_foreign && !wish.only_ktrace);
    if (is_wished && !wish.only_count)
        return visit_once(gatherer, path, fd, found.content) < 0 ? -1 : 1;
    close(fd);
    return is_wished;
}

/* Returns how many files were wished for, or -1. */
static int search_folder(struct gatherer *gatherer, const char *folder, struct wish wish)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, nullptr, versionsort);
    if (count < 0)
        return wish.job ? 0 : kt_fail_errno(gatherer->err, folder);
    int total = 0;
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        char *path;
        if (total >= 0 && (wish.job ? strstr(name, ".part-") != nullptr : name[0] != '.')) {
            int result = asprintf(&path, "%s/%s", folder, name);
            if (result < 0) {
                total = kt_fail_nomem(gatherer->err);
            } else {
                result = consider(gatherer, path, wish);
                total = result < 0 ? -1 : total + result;
                free(path);
            }
        }
        free(entries[i]);
    }
    free((void *)entries);
    return total;
}

/* Beside ktrace's own files, JSON and SQLite files are the job's other output. */
static int gather_folder(struct gatherer *gatherer, const char *path)
{
    int own = search_folder(gatherer, path, (struct wish){.only_ktrace = true, .only_count = true});
    int found = own < 0 ? -1 : search_folder(gatherer, path, (struct wish){.only_ktrace = own > 0});
    if (found == 0)
        return kt_fail(gatherer->err, KT_ERR_IO, "%s: this folder holds no traces", path);
    return found < 0 ? -1 : 0;
}

static int gather_parts(struct gatherer *gatherer, const char *path, uint64_t job)
{
    char *real_path = realpath(path, nullptr);
    if (!real_path)
        return 0; /* Just renamed by a running tracer, or no file of a folder. */
    const char *folder = dirname(real_path);
    struct stat status;
    int result = stat(folder, &status) < 0
                     ? 0
                     : is_first(gatherer, &gatherer->searched_jobs, status.st_ino, job);
    if (result > 0)
        result = search_folder(gatherer, folder, (struct wish){.job = &job});
    free(real_path);
    return result < 0 ? -1 : 0;
}

/* Returns a descriptor of a temporary file with all that `fd` had left, or -1. */
static int spool(int fd, const char *path, struct kt_error *err)
{
    FILE *copy = kt_file_create_temporary(err);
    if (!copy)
        return -1;
    char buffer[65536];
    ssize_t got;
    while ((got = TEMP_FAILURE_RETRY(read(fd, buffer, sizeof buffer))) > 0)
        if (fwrite(buffer, 1, (size_t)got, copy) != (size_t)got)
            break;

    int result = -1;
    if (got < 0)
        kt_fail_errno(err, path);
    else if (got > 0 || fflush(copy) != 0 || fseek(copy, 0, SEEK_SET) != 0 ||
             (result = fcntl(fileno(copy), F_DUPFD_CLOEXEC, 0)) < 0)
        kt_file_fail_temporary(err);
    fclose(copy);
    return result;
}

static int gather_path(struct gatherer *gatherer, const char *path)
{
    struct kt_error *err = gatherer->err;
    bool is_stdin = strcmp(path, "-") == 0;
    int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
    path = is_stdin ? "standard input" : path;
    if (fd < 0)
        return kt_fail_errno(err, path);

    struct stat status = {};
    fstat(fd, &status);
    bool is_stream = S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode);
    if (!S_ISREG(status.st_mode)) {
        int copy = is_stream ? spool(fd, path, err) : -1;
        close(fd);
        if (S_ISDIR(status.st_mode))
            return gather_folder(gatherer, path);
        if (copy < 0)
            return is_stream ? -1 : kt_fail(err, KT_ERR_IO, "%s: a device, not a trace", path);
        fd = copy;
    }

    struct kt_recognition found = kt_recognise(fd);
    if (visit_once(gatherer, path, fd, found.content) < 0)
        return -1;
    return found.has_job && !is_stdin && !is_stream ? gather_parts(gatherer, path, found.job) : 0;
}

int kt_gather(const char *const *paths, size_t count, kt_file_visitor *visit, void *context,
              struct kt_error *err)
{
    struct gatherer gatherer = {.visit = visit, .context = context, .err = err};
    int result = 0;
    for (size_t i = 0; i < count && result == 0; i++)
        result = gather_path(&gatherer, paths[i]);
    kt_map_clear(&gatherer.seen_files, nullptr);
    kt_map_clear(&gatherer.searched_jobs, nullptr);
    return result;
}
