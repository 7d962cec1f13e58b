#include "report/places/groups.h"

#include <ctype.h>
#include <string.h>

#include "report/places/texts.h"

enum {
    MOST_GROUPS = 4096,
    MOST_NAMES_APART = 100, /* In one family. */
    LEAST_COUNTER_NAMES = 5,
    TOO_MANY = MOST_NAMES_APART + 1,
};

/* A number in decimal or, if it is a whole word with a digit in it, in hex; or 0. */
static size_t length_of_number(const char *text, bool starts_word)
{
    enum { LEAST_HEX_DIGITS = 4 };
    const size_t prefix = strncmp(text, "0x", 2) == 0 ? 2 : 0;
    size_t length = prefix;
    bool has_digit = prefix;
    for (; starts_word && isxdigit((unsigned char)text[length]); length++)
        has_digit |= isdigit((unsigned char)text[length]) != 0;
    if (has_digit && length >= LEAST_HEX_DIGITS && !isalnum((unsigned char)text[length]))
        return length;
    for (length = 0; isdigit((unsigned char)text[length]);)
        length++;
    return length;
}

/* "step 12 of 1.5" is "step * of *". nullptr if the name has no number. */
static const char *pattern_of(struct kt_groups *groups, const char *name)
{
    if (!name || !strpbrk(name, "0123456789"))
        return nullptr;
    kt_must(KT_RESERVE(groups->pattern, strlen(name)));
    char *start = groups->pattern.items, *out = start;
    for (const char *at = name; *at;) {
        size_t length = length_of_number(at, at == name || !isalnum((unsigned char)at[-1]));
        if (!length)
            *out++ = *at++;
        else if (out - start >= 2 && out[-2] == '*' && strchr(".-", out[-1]))
            out--;
        else
            *out++ = '*';
        at += length;
    }
    return kt_texts_keep(&groups->patterns, start, (size_t)(out - start));
}

static uint64_t scope_of(const struct kt_range *range)
{
    return (uint64_t)range->domain << 1 | range->is_mark;
}

static struct kt_group *add_group(struct kt_groups *groups, struct kt_map *map, uint64_t scope,
                                  const char *name, const struct kt_range *range)
{
    struct kt_group *group = KT_NEW(struct kt_group);
    group->name.full = group->name.brief = (char *)name;
    group->domain = range->domain;
    group->is_mark = range->is_mark;
    group->serial = groups->list.count;
    kt_must(kt_map_put(map, scope, (uintptr_t)name, group) && KT_PUSH(groups->list, group));
    return group;
}

static struct kt_group *find_others(struct kt_groups *groups, const struct kt_range *range)
{
    static const char name[] = "(other names)";
    struct kt_group *group = kt_map_get(&groups->by_name, range->is_mark, (uintptr_t)name);
    if (!group) {
        group = add_group(groups, &groups->by_name, range->is_mark, name, range);
        group->domain = KT_UNKNOWN;
        group->is_other_names = true;
    }
    return group;
}

static struct kt_group *find_group(struct kt_groups *groups, const struct kt_range *range)
{
    const char *name = range->name == KT_UNKNOWN ? nullptr : groups->trace->names[range->name];
    const uint64_t scope = scope_of(range);
    struct kt_group *group = kt_map_get(&groups->by_name, scope, (uintptr_t)name);
    if (group)
        return group;

    const char *pattern = pattern_of(groups, name);
    struct kt_group *family =
        pattern ? kt_map_get(&groups->by_pattern, scope, (uintptr_t)pattern) : nullptr;
    if (!family && groups->list.count >= MOST_GROUPS)
        return find_others(groups, range);
    if (pattern && !family)
        family = add_group(groups, &groups->by_pattern, scope, pattern, range);
    /* Half of the groups are kept for names that have no family to fall back on. */
    if (family && (family->names >= MOST_NAMES_APART ||
                   (family->names && groups->list.count >= MOST_GROUPS / 2))) {
        family->names = TOO_MANY;
        return family;
    }
    group = add_group(groups, &groups->by_name, scope, name, range);
    group->family = family;
    if (family)
        family->names++;
    return group;
}

static int64_t time_of(const struct kt_range *range, bool on_gpu)
{
    return on_gpu ? range->tally.gpu_ns : range->end_ns - range->start_ns;
}

static void keep_if_long(struct kt_longest *longest, const struct kt_range *range, bool on_gpu)
{
    const bool is_full = longest->list.count == KT_KEPT_INSTANCES;
    if (time_of(range, on_gpu) <=
        (is_full ? time_of(&longest->list.items[longest->least].range, on_gpu) : 0))
        return;
    struct kt_instance instance = {.range = *range};
    if (range->tally.blocking)
        instance.blocking = *range->tally.blocking;
    instance.range.tally.blocking = nullptr;
    if (is_full)
        longest->list.items[longest->least] = instance;
    else
        kt_must(KT_PUSH(longest->list, instance));
    const struct kt_instance *items = longest->list.items;
    for (size_t i = 0; i < longest->list.count; i++)
        if (time_of(&items[i].range, on_gpu) < time_of(&items[longest->least].range, on_gpu))
            longest->least = i;
}

static void add_to(struct kt_group *group, const struct kt_range *range)
{
    group->first_ns = group->count++ ? kt_min(group->first_ns, range->start_ns) : range->start_ns;
    if (range->is_mark)
        return;
    const struct kt_tally *tally = &range->tally;
    group->unclosed += range->is_unclosed;
    group->kernels += tally->kernels;
    group->transfers += tally->transfers;
    group->idle_ns += range->idle_ns;
    kt_histogram_add(&group->host, time_of(range, false));
    kt_histogram_add(&group->gpu, tally->gpu_ns);
    for (enum kt_cause cause = 0; tally->blocking && cause < KT_CAUSES; cause++)
        group->blocked.ns[cause] += tally->blocking->ns[cause];
    keep_if_long(&group->by_host, range, false);
    keep_if_long(&group->by_gpu, range, true);
}

void kt_groups_add(struct kt_groups *groups, const struct kt_range *range)
{
    struct kt_group *group = find_group(groups, range);
    if (!group->family || group->family->names != TOO_MANY)
        add_to(group, range);
    if (group->family)
        add_to(group->family, range);
}

/* The numbers count, as in "step 7", and do not tell things apart, as in "layer 7". */
static bool is_merged(const struct kt_group *family, size_t process_count)
{
    return family->names == TOO_MANY ||
           (family->names >= LEAST_COUNTER_NAMES && family->count <= family->names * process_count);
}

bool kt_group_is_shown(const struct kt_group *group, size_t process_count)
{
    if (group->family)
        return !is_merged(group->family, process_count);
    return !group->names || is_merged(group, process_count);
}

void kt_groups_release(struct kt_groups *groups)
{
    for (size_t i = 0; i < groups->list.count; i++) {
        struct kt_group *group = groups->list.items[i];
        kt_histogram_release(&group->host);
        kt_histogram_release(&group->gpu);
        free(group->by_host.list.items);
        free(group->by_gpu.list.items);
        free(group);
    }
    free((void *)groups->list.items);
    free(groups->pattern.items);
    kt_map_clear(&groups->by_name, nullptr);
    kt_map_clear(&groups->by_pattern, nullptr);
    kt_catalog_destroy(groups->patterns);
}
