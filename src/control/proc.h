#ifndef KT_PROC_H
#define KT_PROC_H

#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

#include "base/array.h"

/* What /proc tells of another process. Unless said otherwise, a thread's id serves as well. */

typedef KT_ARRAY(int) kt_ids;

struct kt_proc_stat {
    char name[64];
    char state;
    pid_t parent;
    bool is_bare_fork; /* It was forked, and has not called exec. */
};

/* Opens /proc/PID/NAME, or returns -1 with errno set. */
int kt_proc_open(pid_t pid, const char *name, int flags);

bool kt_proc_read_link(pid_t pid, const char *name, char path[PATH_MAX]);
bool kt_proc_read_stat(pid_t pid, struct kt_proc_stat *stat);

/* Finds the first record of a file that holds `part`, and copies what follows that part. Records
 * are lines, except in "environ". `rest` may be nullptr. */
bool kt_proc_find(pid_t pid, const char *name, const char *part, char *rest, size_t size);

/* The first number of a field of the status, such as "TracerPid:"; or -1. */
long long kt_proc_status(pid_t pid, const char *field, int base);

/* Adds the numbered entries of a folder of the process, or of /proc itself if `pid` is 0. */
bool kt_proc_list(pid_t pid, const char *name, kt_ids *ids);

/* A descriptor of the process whose path holds `part`, or -1. */
int kt_proc_find_descriptor(pid_t pid, const char *part);

/* Adds the descendants of the processes in `family`. */
bool kt_proc_add_descendants(kt_ids *family);

bool kt_proc_has_ended(pid_t pid);

/* For a loop that polls: `do ... while (kt_patience_lasts(&patience));` */
struct kt_patience {
    int64_t limit_ms, pause_us, first_ms;
};
bool kt_patience_lasts(struct kt_patience *patience);

#endif /* KT_PROC_H */
