#include "import/descriptor_vfs.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define VFS_NAME "ktrace-descriptor"

#include "base/file.h"

enum { READS_PER_REPORT = 64 };

struct descriptor_file {
    sqlite3_file base;
    int fd;
    uint64_t reads, read_bytes;
};

static int close_file(sqlite3_file *)
{
    return SQLITE_OK;
}

static int read_file(sqlite3_file *file, void *buffer, int length, sqlite3_int64 offset)
{
    struct descriptor_file *own = (struct descriptor_file *)file;
    ssize_t got = pread(own->fd, buffer, (size_t)length, offset);
    if (got < 0)
        return SQLITE_IOERR_READ;
    own->read_bytes += (uint64_t)got;
    if (++own->reads % READS_PER_REPORT == 0)
        kt_file_tell_progress(own->fd, own->read_bytes);
    /* Told of a short read, SQLite would take zeros for the rest of a page that was cut. */
    return got == length ? SQLITE_OK : SQLITE_CORRUPT;
}

static int measure_file(sqlite3_file *file, sqlite3_int64 *size)
{
    struct stat status;
    if (fstat(((struct descriptor_file *)file)->fd, &status) < 0)
        return SQLITE_IOERR_FSTAT;
    *size = status.st_size;
    return SQLITE_OK;
}

static int lock_file(sqlite3_file *file, int)
{
    return close_file(file);
}

static int control_file(sqlite3_file *, int, void *)
{
    return SQLITE_NOTFOUND;
}

/* SQLite neither writes an immutable file nor looks for its journal. */
static int describe_file(sqlite3_file *)
{
    return SQLITE_IOCAP_IMMUTABLE;
}

static int open_file(sqlite3_vfs *, const char *name, sqlite3_file *file, int flags, int *out_flags)
{
    static const sqlite3_io_methods methods = {
        .iVersion = 1,
        .xClose = close_file,
        .xRead = read_file,
        .xFileSize = measure_file,
        .xLock = lock_file,
        .xUnlock = lock_file,
        .xFileControl = control_file,
        .xDeviceCharacteristics = describe_file,
    };
    file->pMethods = nullptr;
    if (!(flags & SQLITE_OPEN_MAIN_DB))
        return SQLITE_CANTOPEN;
    *(struct descriptor_file *)file =
        (struct descriptor_file){.base.pMethods = &methods, .fd = (int)strtol(name, nullptr, 10)};
    if (out_flags)
        *out_flags = SQLITE_OPEN_READONLY;
    return SQLITE_OK;
}

static int keep_name(sqlite3_vfs *, const char *name, int size, char *full_name)
{
    sqlite3_snprintf(size, full_name, "%s", name);
    return SQLITE_OK;
}

static void register_vfs(void)
{
    static sqlite3_vfs vfs;
    const sqlite3_vfs *usual = sqlite3_vfs_find(nullptr);
    if (!usual)
        return;
    vfs = *usual;
    vfs.zName = VFS_NAME;
    vfs.szOsFile = sizeof(struct descriptor_file);
    vfs.xOpen = open_file;
    vfs.xFullPathname = keep_name;
    sqlite3_vfs_register(&vfs, 0);
}

int kt_sqlite_open_descriptor(int fd, sqlite3 **db)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    char name[16];
    pthread_once(&once, register_vfs);
    snprintf(name, sizeof name, "%d", fd);
    return sqlite3_open_v2(name, db, SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX, VFS_NAME);
}
