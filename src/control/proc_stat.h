#ifndef KT_PROC_STAT_H
#define KT_PROC_STAT_H

#include <stdbool.h>
#include <sys/types.h>

struct kt_proc_stat {
    char name[64];
    char state;
    pid_t parent;
    bool is_bare_fork; /* It was forked, and has not called exec. */
    long long cpu_ticks;
};

/* Of that one thread, or of a process's main thread. */
bool kt_proc_read_stat(pid_t tid, struct kt_proc_stat *stat);

#endif /* KT_PROC_STAT_H */
