#include "ranges.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "annotations.h"
#include "clock.h"
#include "open_ranges.h"

/* A thread that forgets to pop leaves room for the others. */
enum { MAX_DEPTH = 1024 };

static thread_local struct {
    struct kt_range_slot *top; /* Of all domains. */
    uint32_t tid;
    int depth;
    int untracked; /* Pushed since there was no room. */
} own [[gnu::tls_model("initial-exec")]];

static pthread_key_t exit_key;
static bool has_exit_key;

static void finish(struct kt_remark *range)
{
    range->end_ns = kt_stamp();
    kt_annotations_add(range);
}

static void pop_all(void *)
{
    own.untracked = 0;
    while (own.top)
        kt_range_pop(own.top->domain);
    own.tid = 0;
}

static void forget_tid(void)
{
    own.tid = 0;
}

static void prepare(void)
{
    has_exit_key = pthread_key_create(&exit_key, pop_all) == 0;
    pthread_atfork(nullptr, nullptr, forget_tid);
    kt_annotations_expect();
}

void kt_ranges_prepare(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare);
}

uint32_t kt_own_tid(void)
{
    if (!own.tid) {
        own.tid = (uint32_t)syscall(SYS_gettid);
        if (has_exit_key)
            pthread_setspecific(exit_key, &own);
    }
    return own.tid;
}

static void begin(struct kt_remark *remark, enum kt_event_kind kind, uint8_t flags)
{
    remark->kind = (uint8_t)kind;
    remark->flags = flags;
    remark->tid = kt_own_tid();
    remark->start_ns = kt_stamp();
    remark->end_ns = kind == KT_MARK ? remark->start_ns : KT_NO_TIME;
}

/* The link to the domain's innermost range, or the one that ends the chain. */
static struct kt_range_slot **innermost(const char *domain)
{
    struct kt_range_slot **link = &own.top;
    while (*link && (*link)->domain != domain)
        link = &(*link)->below;
    return link;
}

static int next_level(const char *domain)
{
    const struct kt_range_slot *outer = *innermost(domain);
    return outer ? outer->level + 1 : 0;
}

int kt_range_push(struct kt_remark *range)
{
    int level = next_level(range->domain);
    begin(range, KT_RANGE, 0);
    bool has_room = !own.untracked && own.depth < MAX_DEPTH;
    struct kt_range_slot *slot = has_room ? kt_range_slot_take(range) : nullptr;
    if (!slot) {
        kt_annotations_count_overflow();
        return level + own.untracked++;
    }
    slot->below = own.top;
    slot->domain = range->domain;
    own.top = slot;
    own.depth++;
    return slot->level = level;
}

int kt_range_pop(const char *domain)
{
    if (own.untracked)
        return next_level(domain) + --own.untracked;
    struct kt_range_slot **link = innermost(domain), *slot = *link;
    if (!slot)
        return -1;
    int level = slot->level;
    *link = slot->below;
    own.depth--;
    struct kt_remark range;
    kt_range_slot_release(slot, &range);
    finish(&range);
    return level;
}

uint64_t kt_range_start(struct kt_remark *range)
{
    begin(range, KT_RANGE, KT_UNNESTED);
    const struct kt_range_slot *slot = kt_range_slot_take(range);
    if (!slot)
        kt_annotations_count_overflow();
    return slot ? kt_range_slot_id(slot) : 0;
}

void kt_range_end(uint64_t id)
{
    struct kt_remark range;
    if (kt_range_slot_release_by_id(id, &range))
        finish(&range);
}

void kt_mark(struct kt_remark *mark)
{
    begin(mark, KT_MARK, 0);
    kt_annotations_add(mark);
}
