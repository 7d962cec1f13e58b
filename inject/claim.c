#include "claim.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "clock.h"
#include "format/chunk.h"
#include "identity.h"
#include "text.h"

#define PART ".part-"
constexpr int64_t RETRY_NS = 5 * KT_MILLISECOND;

enum { PATIENT_ATTEMPTS = 100, MAX_ATTEMPTS = 200, LIVE_FOR_SECONDS = 15 };

/* Locks are never waited for. Every writer shares one on LIFE_BYTE, so having it alone both shows
 * that the trace is finished and elects the one process that moves it. */
enum { LIFE_BYTE, ROTATION_BYTE };

enum occupant { NOTHING, OUR_FILE, OUR_JOB_ON_OTHER_HOST, EARLIER_FILE, NOT_OURS_TO_TOUCH };

struct inspection {
    enum occupant occupant;
    int fd; /* Open for OUR_FILE and EARLIER_FILE. */
    uint64_t job;
};

enum outcome { CLAIMED, FAILED, TRY_AGAIN, TRY_OWN_PART, TRY_OTHER_NAME };

static void close_keeping_errno(int fd)
{
    int saved_errno = errno;
    close(fd);
    errno = saved_errno;
}

static bool lock(int fd, short type, off_t byte)
{
    return fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = type, .l_start = byte, .l_len = 1}) ==
           0;
}

static bool lock_was_taken(void)
{
    return errno == EAGAIN || errno == EACCES;
}

bool kt_is_at(int fd, const char *path)
{
    struct stat open, named;
    return fstat(fd, &open) == 0 && lstat(path, &named) == 0 && open.st_dev == named.st_dev &&
           open.st_ino == named.st_ino;
}

static bool is_own_file(const struct stat *status)
{
    return S_ISREG(status->st_mode) && status->st_uid == geteuid();
}

static struct inspection inspect(const char *path, struct kt_owner owner)
{
    struct inspection found = {.occupant = NOT_OURS_TO_TOUCH, .fd = -1};
    struct stat status;
    if (lstat(path, &status) != 0)
        return (struct inspection){.occupant = NOTHING, .fd = -1};
    if (!is_own_file(&status))
        return found;
    int fd = open(path, O_RDWR | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT ? (struct inspection){.occupant = NOTHING, .fd = -1} : found;

    if (fstat(fd, &status) == 0 && is_own_file(&status)) { /* It may have been swapped. */
        unsigned char bytes[KT_MAX_HEADER_BYTES];
        ssize_t length = pread(fd, bytes, sizeof bytes, 0);
        struct kt_chunk_header header;
        bool is_trace = length > 0 && kt_chunk_decode_header(bytes, (size_t)length, &header) &&
                        header.type == KT_CHUNK_FILE;
        found.job = is_trace ? header.job : 0;
        if (!is_trace || header.job != owner.job)
            found.occupant = EARLIER_FILE;
        else
            found.occupant = header.writer == owner.host ? OUR_FILE : OUR_JOB_ON_OTHER_HOST;
    }
    if (found.occupant == OUR_FILE || found.occupant == EARLIER_FILE)
        found.fd = fd;
    else
        close(fd);
    return found;
}

/* Fails with EEXIST rather than replace a file. Unlike renameat2, link works on NFS. */
static int move(const char *from, const char *to)
{
    if (link(from, to) == 0)
        return unlink(from);
    if (errno != EPERM && errno != EOPNOTSUPP && errno != ENOSYS)
        return -1;
    struct stat status; /* A file system without links, such as a mounted bucket. */
    if (lstat(to, &status) != 0)
        return rename(from, to);
    errno = EEXIST;
    return -1;
}

/* trace.bin becomes trace.1.bin. */
static bool number_name(const char *path, unsigned number, char out[PATH_MAX])
{
    const char *name = strrchr(path, '/') + 1;
    const char *dot = *name ? strrchr(name + 1, '.') : nullptr;
    const char *extension = dot ? dot : name + strlen(name);
    return kt_format(out, PATH_MAX, "%.*s.%u%s", (int)(extension - path), path, number, extension);
}

static bool write_header(int fd, struct kt_owner owner)
{
    unsigned char header[KT_CHUNK_HEADER_BYTES];
    kt_chunk_encode_file_header(owner.job, owner.host, header);
    errno = ENOSPC; /* What a short write means. */
    if (write(fd, header, sizeof header) != sizeof header)
        return false;
    /* Other hosts must be able to read it as soon as they see the name. */
    sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER);
    return true;
}

/* The file appears with its header, or not at all. */
static enum outcome publish(struct kt_owner owner, struct kt_claim *claim)
{
    char draft[PATH_MAX];
    int folder_length = (int)(strrchr(claim->path, '/') - claim->path);
    if (!KT_FORMAT(draft, "%.*s/.ktrace-XXXXXX", folder_length, claim->path))
        return FAILED;
    int fd = mkostemp(draft, O_APPEND | O_CLOEXEC);
    if (fd < 0)
        return FAILED;
    lock(fd, F_RDLCK, LIFE_BYTE);
    if (write_header(fd, owner) && move(draft, claim->path) == 0) {
        claim->fd = fd;
        return CLAIMED;
    }
    int cause = errno;
    unlink(draft);
    close(fd);
    errno = cause;
    return cause == EEXIST ? TRY_AGAIN : FAILED;
}

static void move_parts(const char *from, const char *to, uint64_t job)
{
    char folder[PATH_MAX], prefix[PATH_MAX], old_path[PATH_MAX], new_path[PATH_MAX];
    const char *name = strrchr(from, '/') + 1;
    KT_FORMAT(folder, "%.*s", (int)(name - from), from);
    KT_FORMAT(prefix, "%s" PART, name);
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (!kt_starts_with(entry->d_name, prefix) ||
            !KT_FORMAT(old_path, "%s%s", folder, entry->d_name) ||
            !KT_FORMAT(new_path, "%s%s", to, entry->d_name + strlen(name)))
            continue;
        struct inspection part = inspect(old_path, (struct kt_owner){.job = job});
        if (part.fd >= 0)
            close(part.fd);
        if (part.job == job)
            move(old_path, new_path);
    }
    closedir(listing);
}

static bool is_being_moved(int fd)
{
    struct flock holder = {.l_type = F_WRLCK, .l_start = LIFE_BYTE, .l_len = 1};
    return fcntl(fd, F_OFD_GETLK, &holder) == 0 && holder.l_type != F_RDLCK;
}

/* Where a file system has no locks. Even a hung job writes more often than this. */
static bool was_written_lately(int fd)
{
    struct stat status;
    return fstat(fd, &status) != 0 || time(nullptr) - status.st_mtime < LIVE_FOR_SECONDS;
}

static enum outcome retire(struct inspection earlier, const char *path, const char *free_name,
                           bool is_patient)
{
    if (!lock(earlier.fd, F_WRLCK, LIFE_BYTE)) {
        if (lock_was_taken())
            return is_patient && is_being_moved(earlier.fd) ? TRY_AGAIN : TRY_OTHER_NAME;
        if (was_written_lately(earlier.fd))
            return TRY_OTHER_NAME;
    }
    if (!kt_is_at(earlier.fd, path))
        return TRY_AGAIN;
    if (move(path, free_name) != 0)
        return errno == EEXIST || errno == ENOENT ? TRY_AGAIN : TRY_OTHER_NAME;
    move_parts(path, free_name, earlier.job);
    return TRY_AGAIN;
}

/* Leaves in claim->path the name that the job has, be it `wanted` or a numbered one, or else the
 * first free numbered name. So a rank that starts late finds its job wherever that went. */
static enum outcome join(const char *wanted, struct kt_owner owner, struct kt_claim *claim)
{
    for (unsigned number = 0;; number++) {
        if (!(number ? number_name(wanted, number, claim->path)
                     : KT_FORMAT(claim->path, "%s", wanted)))
            return FAILED;
        struct inspection found = inspect(claim->path, owner);
        if (found.occupant == OUR_FILE) {
            lock(found.fd, F_RDLCK, LIFE_BYTE);
            claim->fd = found.fd;
            return CLAIMED;
        }
        if (found.fd >= 0)
            close(found.fd);
        if (found.occupant == OUR_JOB_ON_OTHER_HOST && !strstr(strrchr(wanted, '/'), PART))
            return TRY_OWN_PART;
        if (found.occupant == NOTHING && number)
            return TRY_OTHER_NAME;
    }
}

static enum outcome try_to_claim(const char *wanted, struct kt_owner owner, bool is_patient,
                                 struct kt_claim *claim)
{
    /* Looked at first, so that a file which the job publishes meanwhile is joined below. */
    struct inspection found = inspect(wanted, owner);
    claim->why_elsewhere = nullptr;
    enum outcome outcome = join(wanted, owner, claim);
    if (outcome == TRY_OTHER_NAME && found.occupant == EARLIER_FILE)
        outcome = retire(found, wanted, claim->path, is_patient);
    if (found.fd >= 0)
        close_keeping_errno(found.fd);
    if (outcome != TRY_OTHER_NAME)
        return outcome;

    if (found.occupant == NOTHING || found.occupant == OUR_FILE)
        KT_FORMAT(claim->path, "%s", wanted);
    else if (found.occupant == NOT_OURS_TO_TOUCH)
        claim->why_elsewhere = "is not a writable plain file of this user's";
    else
        claim->why_elsewhere = "is in use by another job";
    return publish(owner, claim);
}

int kt_claim_file(const char *wanted, struct kt_owner owner, struct kt_claim *claim)
{
    char part[PATH_MAX];
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        enum outcome outcome = try_to_claim(wanted, owner, attempt < PATIENT_ATTEMPTS, claim);
        if (outcome == CLAIMED || outcome == FAILED)
            return outcome == CLAIMED ? 0 : -1;
        if (outcome == TRY_OWN_PART) {
            if (!KT_FORMAT(part, "%s" PART "%s", claim->path, kt_host_name(&(struct utsname){})))
                return -1;
            wanted = part;
        } else if (attempt > 0) {
            kt_pause(RETRY_NS);
        }
    }
    errno = EBUSY;
    return -1;
}

int kt_claim_rotate(const struct kt_claim *claim, bool insist)
{
    char older[PATH_MAX];
    if (!KT_FORMAT(older, "%s" PART "older", claim->path))
        return -1;
    if (!lock(claim->fd, F_WRLCK, ROTATION_BYTE) && lock_was_taken() && !insist)
        return 0;
    return kt_is_at(claim->fd, claim->path) ? rename(claim->path, older) : 0;
}
