#include "proc.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { PF_FORKNOEXEC = 0x40, FIELDS_FROM_PARENT_TO_FLAGS = 5 };

int kt_proc_open(pid_t pid, const char *name, int flags)
{
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return open(path, flags | O_CLOEXEC);
}

bool kt_proc_read_link(pid_t pid, const char *name, char path[PATH_MAX])
{
    char link[64];
    snprintf(link, sizeof link, "/proc/%d/%s", pid, name);
    ssize_t length = readlink(link, path, PATH_MAX - 1);
    path[length < 0 ? 0 : length] = '\0';
    return length > 0;
}

bool kt_proc_read_stat(pid_t pid, struct kt_proc_stat *stat)
{
    char text[512] = "";
    int fd = kt_proc_open(pid, "stat", O_RDONLY);
    if (fd < 0)
        return false;
    ssize_t length = read(fd, text, sizeof text - 1);
    close(fd);
    const char *name = strchr(text, '('), *name_end = strrchr(text, ')');
    if (length <= 0 || !name || !name_end)
        return false;
    snprintf(stat->name, sizeof stat->name, "%.*s", (int)(name_end - name - 1), name + 1);
    stat->state = name_end[2];
    char *cursor;
    stat->parent = (pid_t)strtol(name_end + 3, &cursor, 10);
    long long flags = 0;
    for (int field = 0; field < FIELDS_FROM_PARENT_TO_FLAGS; field++)
        flags = strtoll(cursor, &cursor, 10);
    stat->is_bare_fork = flags & PF_FORKNOEXEC;
    return true;
}

bool kt_proc_find(pid_t pid, const char *name, const char *part, char *rest, size_t size)
{
    int fd = kt_proc_open(pid, name, O_RDONLY);
    FILE *file = fd < 0 ? nullptr : fdopen(fd, "r");
    if (!file)
        return false;
    int separator = strcmp(name, "environ") == 0 ? '\0' : '\n';
    char *record = nullptr;
    const char *found = nullptr;
    for (size_t room = 0; !found && getdelim(&record, &room, separator, file) > 0;)
        found = strstr(record, part);
    if (found && rest)
        snprintf(rest, size, "%s", found + strlen(part));
    free(record);
    fclose(file);
    return found;
}

long long kt_proc_status(pid_t pid, const char *field, int base)
{
    char text[64];
    return kt_proc_find(pid, "status", field, text, sizeof text) ? strtoll(text, nullptr, base)
                                                                 : -1;
}

bool kt_proc_list(pid_t pid, const char *name, kt_ids *ids)
{
    int fd = pid ? kt_proc_open(pid, name, O_RDONLY) : open("/proc", O_RDONLY | O_CLOEXEC);
    DIR *folder = fd < 0 ? nullptr : fdopendir(fd);
    if (!folder)
        return false;
    bool has_room = true;
    for (const struct dirent *entry; has_room && (entry = readdir(folder));)
        if (isdigit((unsigned char)entry->d_name[0]))
            has_room = KT_PUSH(*ids, (int)strtol(entry->d_name, nullptr, 10));
    closedir(folder);
    return has_room;
}

int kt_proc_find_descriptor(pid_t pid, const char *part)
{
    kt_ids descriptors = {};
    kt_proc_list(pid, "fd", &descriptors);
    int found = -1;
    for (size_t i = descriptors.count; found < 0 && i-- > 0;) {
        char name[32], path[PATH_MAX];
        snprintf(name, sizeof name, "fd/%d", descriptors.items[i]);
        if (kt_proc_read_link(pid, name, path) && strstr(path, part))
            found = descriptors.items[i];
    }
    free(descriptors.items);
    return found;
}

bool kt_proc_add_descendants(kt_ids *family)
{
    kt_ids all = {}, parents = {};
    bool is_whole = kt_proc_list(0, nullptr, &all);
    for (size_t i = 0; is_whole && i < all.count; i++) {
        struct kt_proc_stat stat;
        is_whole = KT_PUSH(parents, kt_proc_read_stat(all.items[i], &stat) ? stat.parent : 0);
    }
    for (size_t member = 0; is_whole && member < family->count; member++) {
        for (size_t i = 0; is_whole && i < parents.count; i++) {
            if (parents.items[i] == family->items[member]) {
                parents.items[i] = 0; /* A pid that was reused meanwhile could make a circle. */
                is_whole = KT_PUSH(*family, all.items[i]);
            }
        }
    }
    free(all.items);
    free(parents.items);
    return is_whole;
}

bool kt_proc_has_ended(pid_t pid)
{
    struct kt_proc_stat stat;
    return !kt_proc_read_stat(pid, &stat) || stat.state == 'Z' || stat.state == 'X';
}

bool kt_patience_lasts(struct kt_patience *patience)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    int64_t now_ms = now.tv_sec * 1000 + now.tv_nsec / 1000000;
    if (!patience->first_ms)
        patience->first_ms = now_ms;
    usleep((useconds_t)patience->pause_us);
    return now_ms - patience->first_ms < patience->limit_ms;
}
