/* An attachment: the links to a job's processes, and the file that they share. */

#include "command/attach_job.h"

#include <libgen.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analysis/must.h"
#include "base/fail.h"
#include "claim.h"
#include "command/attach_link.h"
#include "control/proc.h"
#include "control/refusals.h"
#include "identity.h"
#include "report/terminal.h"
#include "text.h"

struct kt_attachment {
    KT_ARRAY(struct kt_link) links;
    char path[PATH_MAX];
};

static bool is_worth_trying(pid_t pid)
{
    struct kt_error err;
    /* One that cannot be looked into is tried, so that the user hears of it. */
    return !kt_proc_has_ended(pid) &&
           (kt_refuse_unreachable(pid, &err) < 0 || kt_refuse_without_cuda(pid, &err) == 0);
}

static int choose_processes(struct kt_attachment *attachment, pid_t pid, bool with_children,
                            struct kt_error *err)
{
    if (kt_refuse_unreachable(pid, err) < 0)
        return -1;
    kt_ids family = {};
    kt_must(KT_PUSH(family, pid) && (!with_children || kt_proc_add_descendants(&family)));
    for (size_t i = 0; i < family.count; i++)
        if (!with_children || is_worth_trying(family.items[i]))
            kt_must(KT_PUSH(attachment->links,
                            (struct kt_link){.pid = family.items[i], .connection = -1}));
    free(family.items);
    if (attachment->links.count > 0)
        return 0;
    return kt_fail(err, KT_ERR_IO,
                   "no CUDA: neither process %d nor any of its descendants has loaded libcuda.so. "
                   "Wait until the job uses the GPU",
                   pid);
}

static void *prepare(void *link)
{
    kt_link_prepare(link);
    return nullptr;
}

static void *ask_to_stop(void *link)
{
    kt_link_ask_to_stop(link);
    return nullptr;
}

static void for_all_at_once(struct kt_attachment *attachment, void *(*action)(void *link))
{
    struct kt_link *links = attachment->links.items;
    for (size_t i = 0; i < attachment->links.count; i++)
        kt_must(pthread_create(&links[i].thread, nullptr, action, &links[i]) == 0);
    for (size_t i = 0; i < attachment->links.count; i++)
        pthread_join(links[i].thread, nullptr);
}

static const struct kt_link *find_link(const struct kt_attachment *attachment,
                                       enum kt_link_state state)
{
    for (size_t i = 0; i < attachment->links.count; i++)
        if (attachment->links.items[i].state == state)
            return &attachment->links.items[i];
    return nullptr;
}

/* %p stands for the process that the user named, not for this command. */
static int read_settings(pid_t pid, const char *output, struct kt_settings *settings,
                         struct kt_error *err)
{
    char *pattern;
    size_t length;
    FILE *out = open_memstream(&pattern, &length);
    kt_must(out);
    output = output ? output : kt_variable(KT_OUTPUT_VARIABLE);
    for (const char *at = output; at && *at; at++) {
        if (kt_starts_with(at, "%p"))
            fprintf(out, "%d", pid);
        else
            fwrite(at, 1, kt_starts_with(at, "%%") ? 2 : 1, out);
        at += kt_starts_with(at, "%p") || kt_starts_with(at, "%%");
    }
    kt_must(fclose(out) == 0 && setenv(KT_OUTPUT_VARIABLE, pattern, 1) == 0);
    free(pattern);
    if (kt_settings_read(settings, err) < 0)
        return -1;
    settings->job = kt_random_id();

    struct stat status;
    if (stat(settings->output, &status) == 0 && !S_ISREG(status.st_mode))
        return kt_fail(err, KT_ERR_IO, "%s is not a plain file", settings->output);
    char folder[PATH_MAX];
    KT_FORMAT(folder, "%s", settings->output);
    return access(dirname(folder), W_OK) == 0 ? 0 : kt_fail_errno(err, settings->output);
}

static int start_all(struct kt_attachment *attachment, struct kt_settings *settings,
                     struct kt_error *err)
{
    struct kt_claim claim;
    if (kt_claim_file(settings->output, (struct kt_owner){settings->job, kt_host_id()}, &claim) < 0)
        return kt_fail_errno(err, settings->output);
    if (claim.why_elsewhere)
        kt_terminal_complain("warning: %s %s, so the trace goes to %s", settings->output,
                             claim.why_elsewhere, claim.path);
    KT_FORMAT(settings->output, "%s", claim.path);
    KT_FORMAT(attachment->path, "%s", claim.path);
    for (size_t i = 0; i < attachment->links.count; i++)
        kt_link_ask_to_start(&attachment->links.items[i], settings, claim.fd);
    for (size_t i = 0; i < attachment->links.count; i++)
        kt_link_await_start(&attachment->links.items[i]);
    if (!find_link(attachment, KT_LINK_RECORDING))
        unlink(claim.path);
    close(claim.fd);
    return 0;
}

/* Tells of each process that is left out. If all are, the last of them is the error. */
static int report_refusals(const struct kt_attachment *attachment, enum kt_link_state wanted,
                           struct kt_error *err)
{
    bool has_any = find_link(attachment, wanted);
    for (size_t i = 0; i < attachment->links.count; i++) {
        const struct kt_link *link = &attachment->links.items[i];
        if (!has_any && i + 1 == attachment->links.count)
            *err = link->err;
        else if (link->state != wanted && link->state != KT_LINK_READY)
            kt_terminal_complain("warning: left out: %s", link->err.message);
    }
    return has_any ? 0 : -1;
}

static int attach(struct kt_attachment *attachment, pid_t pid, bool with_children,
                  const char *output, bool may_watch, struct kt_error *err)
{
    pid_t process = (pid_t)kt_proc_status(pid, "Tgid:", 10); /* `top -H` shows threads' ids. */
    pid = process > 0 ? process : pid;
    struct kt_settings settings;
    if (read_settings(pid, output, &settings, err) < 0 ||
        choose_processes(attachment, pid, with_children, err) < 0)
        return -1;
    for_all_at_once(attachment, prepare);

    const struct kt_link *busy = find_link(attachment, KT_LINK_BUSY);
    if (busy && may_watch) {
        KT_FORMAT(attachment->path, "%s", busy->path);
        return report_refusals(attachment, KT_LINK_BUSY, err);
    }
    if (find_link(attachment, KT_LINK_READY) && start_all(attachment, &settings, err) < 0)
        return -1;
    return report_refusals(attachment, KT_LINK_RECORDING, err);
}

static struct kt_attachment *create(pid_t pid, bool with_children, const char *output,
                                    bool may_watch, struct kt_error *err)
{
    struct kt_attachment *attachment = KT_NEW(struct kt_attachment);
    if (attach(attachment, pid, with_children, output, may_watch, err) == 0)
        return attachment;
    kt_attachment_destroy(attachment);
    return nullptr;
}

struct kt_attachment *kt_attachment_create(pid_t pid, bool with_children, const char *output,
                                           struct kt_error *err)
{
    return create(pid, with_children, output, true, err);
}

struct kt_attachment *kt_attachment_create_own(pid_t pid, bool with_children, const char *output,
                                               struct kt_error *err)
{
    struct kt_attachment *attachment = create(pid, with_children, output, false, err);
    for (size_t i = 0; attachment && i < attachment->links.count; i++)
        if (attachment->links.items[i].state == KT_LINK_BUSY)
            attachment->links.items[i].state = KT_LINK_ENDED;
    return attachment;
}

const char *kt_attachment_borrow_path(const struct kt_attachment *attachment)
{
    return attachment->path;
}

size_t kt_attachment_count_recording(struct kt_attachment *attachment)
{
    size_t count = 0;
    for (size_t i = 0; i < attachment->links.count; i++)
        count += kt_link_is_recording(&attachment->links.items[i]);
    return count;
}

bool kt_attachment_is_recording(struct kt_attachment *attachment)
{
    return kt_attachment_count_recording(attachment) > 0;
}

void kt_attachment_destroy(struct kt_attachment *attachment)
{
    if (!attachment)
        return;
    for_all_at_once(attachment, ask_to_stop);
    for (size_t i = 0; i < attachment->links.count; i++)
        if (!kt_link_await_stop(&attachment->links.items[i]))
            kt_terminal_complain("warning: process %d does not answer; it will end its trace as "
                                 "soon as it runs again",
                                 attachment->links.items[i].pid);
    free(attachment->links.items);
    free(attachment);
}
