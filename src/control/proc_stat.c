#include "proc_stat.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PF_FORKNOEXEC = 0x40 };

/* As proc(5) numbers them. */
enum { PARENT = 4, FLAGS = 9, USER_TICKS = 14, SYSTEM_TICKS = 15 };

bool kt_proc_read_stat(pid_t tid, struct kt_proc_stat *stat)
{
    char path[64], text[512] = "";
    snprintf(path, sizeof path, "/proc/%d/task/%d/stat", tid, tid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t length = read(fd, text, sizeof text - 1);
    close(fd);
    char *name = strchr(text, '('), *name_end = strrchr(text, ')');
    if (length <= 0 || !name || !name_end)
        return false;
    snprintf(stat->name, sizeof stat->name, "%.*s", (int)(name_end - name - 1), name + 1);
    stat->state = name_end[2];
    long long fields[SYSTEM_TICKS + 1];
    char *cursor = name_end + 3;
    for (int field = PARENT; field <= SYSTEM_TICKS; field++)
        fields[field] = strtoll(cursor, &cursor, 10);
    stat->parent = (pid_t)fields[PARENT];
    stat->is_bare_fork = fields[FLAGS] & PF_FORKNOEXEC;
    stat->cpu_ticks = fields[USER_TICKS] + fields[SYSTEM_TICKS];
    return true;
}
