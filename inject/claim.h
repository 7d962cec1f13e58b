#ifndef KT_CLAIM_H
#define KT_CLAIM_H

#include <limits.h>
#include <stdint.h>

/* Decides which file a process appends to. Many may do so at once, on several hosts, and none ever
 * waits long for another, which may have been stopped. */

struct kt_owner {
    uint64_t job, host;
};

struct kt_claim {
    int fd;
    char path[PATH_MAX];
    const char *why_elsewhere; /* Why the wanted name could not be had, or nullptr. */
};

/* Joins the owner's file, or makes it. An earlier trace is moved to a numbered name, and anything
 * else at `wanted` is left alone. Returns -1 with errno set on failure. */
int kt_claim_file(const char *wanted, struct kt_owner owner, struct kt_claim *claim);

/* Moves a claimed file to `path`.part-older, in place of the one there, unless another process has
 * done so or, short of `insist`, is doing so. Returns -1 with errno set on failure. */
int kt_claim_rotate(const struct kt_claim *claim, bool insist);

/* Whether `path` still names the file that `fd` is open on. */
bool kt_is_at(int fd, const char *path);

#endif /* KT_CLAIM_H */
