#include "trace_file.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "claim.h"
#include "format/chunk.h"
#include "identity.h"
#include "message.h"
#include "requests.h"
#include "text.h"

enum {
    HIGH_DESCRIPTOR = 900,
    CLOSING_BYTES = 8 << 10, /* Kept under a file-size limit for the chunks that tell of it. */
    MOST_FREE_BYTES = 1 << 30,
    FREE_SHARE = 20,
};

static const struct kt_settings *settings;
static struct kt_owner owner;
static struct kt_claim claim = {.fd = -1};
static enum { NOT_YET_OPEN, CLAIMED, STREAM, GIVEN } mode;
static bool has_failed, is_new;

static pthread_mutex_t shown_path_lock = PTHREAD_MUTEX_INITIALIZER; /* Held for a copy only. */
static char shown_path[PATH_MAX];
static uint64_t known_bytes; /* The file's size, with what other processes wrote. */

/* Atomic for the sake of a forked child, which closes the file while the worker may be at work. */
static atomic_int open_fd = -1;
static _Atomic uint64_t open_device, open_inode;

static void fail(const char *path)
{
    kt_request_stop_for_trouble("cannot write %s: %s", path, strerror(errno));
    has_failed = true;
}

/* The program may have closed the descriptor, and even got its number back for another file. */
static bool is_still_open(struct stat *status)
{
    return fstat(open_fd, status) == 0 && status->st_dev == open_device &&
           status->st_ino == open_inode;
}

void kt_trace_file_close(void)
{
    struct stat status;
    if (is_still_open(&status))
        close(open_fd);
    open_fd = -1;
}

static void show_path(const char *path)
{
    pthread_mutex_lock(&shown_path_lock);
    KT_FORMAT(shown_path, "%s", path);
    pthread_mutex_unlock(&shown_path_lock);
}

bool kt_trace_file_path(char path[PATH_MAX])
{
    pthread_mutex_lock(&shown_path_lock);
    kt_format(path, PATH_MAX, "%s", shown_path);
    pthread_mutex_unlock(&shown_path_lock);
    return *path;
}

/* Moves the descriptor to a number that the program is unlikely ever to be given. */
static void adopt_claim(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    int high = fcntl(claim.fd, F_DUPFD_CLOEXEC, (int)MIN(HIGH_DESCRIPTOR, limit.rlim_cur * 7 / 8));
    if (high >= 0) {
        close(claim.fd);
        claim.fd = high;
    }
    struct stat status = {};
    (void)fstat(claim.fd, &status);
    is_new |= open_inode && open_inode != status.st_ino;
    open_device = status.st_dev;
    open_inode = status.st_ino;
    known_bytes = (uint64_t)status.st_size;
    open_fd = claim.fd;
    show_path(claim.path);
}

static void claim_file(const char *wanted)
{
    struct kt_claim next;
    int result = kt_claim_file(wanted, owner, &next);
    if (result < 0)
        fail(wanted);
    kt_trace_file_close(); /* Only now, so that the new file cannot get the old one's inode. */
    if (result < 0)
        return;
    if (next.why_elsewhere)
        kt_say("warning: %s %s, so the trace goes to %s", wanted, next.why_elsewhere, next.path);
    claim = next;
    adopt_claim();
}

static bool is_own_stream(const struct stat *status)
{
    return (S_ISFIFO(status->st_mode) && status->st_uid == geteuid()) || S_ISCHR(status->st_mode);
}

/* The only links that are followed lead to the process's own descriptors. */
static bool names_descriptor(const char *path)
{
    return kt_starts_with(path, "/dev/fd/") || kt_starts_with(path, "/proc/self/fd/") ||
           kt_starts_with(path, "/dev/std");
}

static void open_stream(const char *path)
{
    claim.fd = open(path, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC |
                              (names_descriptor(path) ? 0 : O_NOFOLLOW));
    if (claim.fd < 0) {
        errno = errno == ENXIO ? EPIPE : errno;
        fail(path);
        return;
    }
    struct stat status;
    if (fstat(claim.fd, &status) != 0 || !is_own_stream(&status)) {
        close(claim.fd);
        kt_request_stop_for_trouble("%s is not a pipe of this user's", path);
        has_failed = true;
        return;
    }
    fcntl(claim.fd, F_SETFL, 0);
    adopt_claim();
    unsigned char header[KT_CHUNK_HEADER_BYTES];
    kt_chunk_encode_file_header(owner.job, owner.host, header);
    kt_trace_file_append(header, sizeof header);
}

void kt_trace_file_start(const struct kt_settings *given)
{
    settings = given;
    mode = NOT_YET_OPEN;
    has_failed = is_new = false;
    open_inode = known_bytes = 0;
    KT_FORMAT(claim.path, "%s", settings->output);
    show_path(claim.path);
}

void kt_trace_file_take_given(void)
{
    if (settings->output_fd > STDERR_FILENO) {
        mode = GIVEN;
        claim.fd = settings->output_fd;
        adopt_claim();
    }
}

static void open_output(void)
{
    owner = (struct kt_owner){settings->job, kt_host_id()};
    struct stat status;
    if (names_descriptor(claim.path) ||
        (lstat(claim.path, &status) == 0 && is_own_stream(&status))) {
        mode = STREAM;
        open_stream(claim.path);
    } else {
        mode = CLAIMED;
        claim_file(claim.path);
    }
}

static bool ensure_open(struct stat *status)
{
    if (has_failed || is_still_open(status))
        return !has_failed;
    errno = EBADF;
    if (mode == NOT_YET_OPEN)
        open_output();
    else if (mode == CLAIMED)
        claim_file(claim.path);
    else
        fail(claim.path);
    return !has_failed && is_still_open(status);
}

/* The job's checkpoints need the disk more. By default the trace leaves a reserve, and at least as
 * much room as it takes itself. */
static void guard_disk(void)
{
    struct statvfs disk;
    if (fstatvfs(claim.fd, &disk) != 0 || disk.f_blocks == 0)
        return;
    uint64_t free_bytes = (uint64_t)disk.f_bavail * disk.f_frsize;
    uint64_t reserve = settings->min_free_bytes;
    if (reserve == KT_UNKNOWN64)
        reserve =
            MAX(MIN(MOST_FREE_BYTES, disk.f_blocks * disk.f_frsize / FREE_SHARE), known_bytes);
    if (free_bytes < reserve)
        kt_request_stop_for_trouble(
            "only %llu MiB are free on the disk of %s; KTRACE_MIN_FREE sets "
            "how much to leave",
            (unsigned long long)(free_bytes >> 20), claim.path);
}

static bool fits_size_limit(const void *chunk, size_t length)
{
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    if (known_bytes + length + CLOSING_BYTES <= limit.rlim_cur)
        return true;
    kt_request_stop_for_trouble("%s has reached the limit on file sizes (ulimit -f)", claim.path);
    struct kt_chunk_header header;
    return known_bytes + length <= limit.rlim_cur &&
           kt_chunk_decode_header(chunk, length, &header) &&
           (header.type == KT_CHUNK_DEFINITIONS || header.type == KT_CHUNK_END);
}

void kt_trace_file_append(const void *chunk, size_t length)
{
    struct stat status;
    if (!ensure_open(&status))
        return;
    if (S_ISREG(status.st_mode)) {
        known_bytes = (uint64_t)status.st_size;
        guard_disk();
        if (!fits_size_limit(chunk, length))
            return;
        known_bytes += length;
    }
    /* A short write to a file is followed by one that tells why. */
    for (size_t done = 0; done < length && !has_failed;) {
        ssize_t written = write(claim.fd, (const char *)chunk + done, length - done);
        if (written > 0)
            done += (size_t)written;
        else if (written == 0 || errno != EINTR)
            fail(claim.path);
    }
}

bool kt_trace_file_is_due(void)
{
    return known_bytes >= settings->max_bytes / 2;
}

bool kt_trace_file_turn_over(void)
{
    struct stat status;
    if (mode != CLAIMED || !ensure_open(&status))
        return false;
    known_bytes = (uint64_t)status.st_size;
    bool is_due = kt_trace_file_is_due();
    if (is_due && kt_claim_rotate(&claim, known_bytes >= settings->max_bytes) < 0)
        kt_request_stop_for_trouble("cannot rotate %s: %s", claim.path, strerror(errno));
    else if (status.st_nlink == 0 || (is_due && !kt_is_at(claim.fd, claim.path)))
        claim_file(claim.path); /* It was deleted, or rotated by this or another process. */
    bool was_new = is_new;
    is_new = false;
    return was_new;
}
