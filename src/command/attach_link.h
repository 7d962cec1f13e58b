#ifndef KT_ATTACH_LINK_H
#define KT_ATTACH_LINK_H

#include <limits.h>
#include <pthread.h>
#include <sys/types.h>

#include "ktrace/error.h"
#include "settings.h"

/* The command's connection to the tracer in one process. */

enum kt_link_state {
    KT_LINK_FAILED, /* `err` says why. */
    KT_LINK_READY,
    KT_LINK_RECORDING,
    KT_LINK_BUSY, /* It records for someone else, into `path`. */
    KT_LINK_ENDED,
};

struct kt_link {
    pid_t pid;
    int connection;
    pthread_t thread;
    enum kt_link_state state;
    struct kt_error err;
    char path[PATH_MAX];
};

/* Reaches the process's tracer, injecting one if need be, and has it find a CUPTI. Call it on a
 * thread that ends soon after, as control/hijack.h asks. */
void kt_link_prepare(struct kt_link *link);

/* In two steps, so that many processes can work at once. `settings->output` names `trace`. */
void kt_link_ask_to_start(struct kt_link *link, const struct kt_settings *settings, int trace);
void kt_link_await_start(struct kt_link *link);

/* Does not wait. */
bool kt_link_is_recording(struct kt_link *link);

/* The first also needs a thread that ends soon after. The second closes the link, and returns false
 * if the tracer did not finish in time. */
void kt_link_ask_to_stop(struct kt_link *link);
bool kt_link_await_stop(struct kt_link *link);

#endif /* KT_ATTACH_LINK_H */
