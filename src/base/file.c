#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fail.h"

static const char *temporary_folder(void)
{
    const char *folder = secure_getenv("TMPDIR");
    return folder && *folder ? folder : P_tmpdir;
}

int kt_file_fail_temporary(struct kt_error *err)
{
    return kt_fail(err, KT_ERR_IO, "a temporary file in %s: %s (TMPDIR chooses the folder)",
                   temporary_folder(), strerror(errno));
}

FILE *kt_file_create_temporary(struct kt_error *err)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/ktrace-XXXXXX", temporary_folder());
    int fd = mkostemp(path, O_CLOEXEC);
    FILE *file = fd < 0 ? nullptr : fdopen(fd, "w+");
    if (!file)
        kt_file_fail_temporary(err);
    if (fd >= 0)
        unlink(path);
    if (fd >= 0 && !file)
        close(fd);
    return file;
}

int kt_file_create_temporary_folder(char path[PATH_MAX], struct kt_error *err)
{
    snprintf(path, PATH_MAX, "%s/ktrace-XXXXXX", temporary_folder());
    return mkdtemp(path) ? 0 : kt_file_fail_temporary(err);
}

ssize_t kt_file_read_at(int fd, void *out, size_t length, uint64_t offset)
{
    size_t done = 0;
    while (done < length) {
        ssize_t got = pread(fd, (char *)out + done, length - done, (off_t)(offset + done));
        if (got == 0)
            break;
        if (got > 0)
            done += (size_t)got;
        else if (errno != EINTR)
            return -1;
    }
    return (ssize_t)done;
}

void (*kt_file_on_progress)(uint64_t done_bytes, uint64_t all_bytes);

void kt_file_tell_progress(int fd, uint64_t done_bytes)
{
    struct stat status;
    if (kt_file_on_progress && fstat(fd, &status) == 0)
        kt_file_on_progress(done_bytes, (uint64_t)status.st_size);
}
