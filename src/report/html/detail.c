#include "report/html/detail.h"

#include "analysis/must.h"
#include "ktrace/event.h"

enum {
    /* A call is explained once its kernel starts, so its neighbours must outlast a deep queue. */
    RECENT_SPANS = 1 << 16,
    HELD_SPANS = 1 << 18,
    WRITTEN_SPANS = 1 << 17,
    FINAL_SPANS = 1 << 12,
    LONG_SPANS = 1 << 13,
    /* Shared among more, a window would hold only a few kernels of each. */
    MOST_PROCESSES_A_WINDOW = 4,
    SAMPLE_STEP = 61, /* A prime, so that no loop in the program keeps step with it. */
};

struct samples {
    size_t count;
    int64_t starts_ns[HELD_SPANS / SAMPLE_STEP + 2];
};

static int compare_times(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return KT_COMPARE(a, b);
}

static int compare_windows(const void *left, const void *right)
{
    const struct kt_window *a = left, *b = right;
    if (a->process != b->process)
        return a->process < b->process ? -1 : 1;
    return compare_times(&a->from_ns, &b->from_ns);
}

static uint32_t scope_of(const struct kt_detail *detail, const struct kt_span *span)
{
    return detail->process_count > MOST_PROCESSES_A_WINDOW ? span->process : KT_UNKNOWN;
}

static bool is_kept(const struct kt_detail *detail, const struct kt_span *span)
{
    const struct kt_box *box = &span->box;
    if (box->end_ns >= detail->horizon_ns || box->end_ns - box->start_ns >= detail->long_ns)
        return true;
    const struct kt_window *windows = detail->windows.items;
    const uint32_t process = scope_of(detail, span);
    size_t low = 0, high = detail->windows.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (windows[middle].process == process ? windows[middle].to_ns < box->start_ns
                                               : windows[middle].process < process)
            low = middle + 1;
        else
            high = middle;
    }
    return low < detail->windows.count && windows[low].process == process &&
           windows[low].from_ns <= box->end_ns;
}

/* The samples turn a number of spans into a time. The first is the horizon. */
static void take_samples(const struct kt_detail *detail, uint32_t process, struct samples *samples)
{
    samples->starts_ns[0] = detail->horizon_ns;
    samples->count = 1;
    for (size_t i = 0; i < detail->spans.count; i += SAMPLE_STEP) {
        const struct kt_span *span = &detail->spans.items[i];
        if (span->box.start_ns >= detail->horizon_ns &&
            (process == KT_UNKNOWN || span->process == process))
            samples->starts_ns[samples->count++] = span->box.start_ns;
    }
    qsort(samples->starts_ns, samples->count, sizeof(int64_t), compare_times);
}

static struct kt_window window_around(const struct kt_detail *detail, const struct kt_spot *spot,
                                      int64_t at_ns)
{
    struct kt_window window = {.process = scope_of(detail, &spot->span)};
    struct samples samples;
    take_samples(detail, window.process, &samples);
    size_t next = 1, steps = spot->reach / SAMPLE_STEP;
    while (next < samples.count && samples.starts_ns[next] <= at_ns)
        next++;
    window.from_ns = samples.starts_ns[next > steps ? next - steps - 1 : 0];
    if (next + steps < samples.count) {
        window.to_ns = samples.starts_ns[next + steps];
    } else { /* What is still to come is taken to be as dense as what came before. */
        int64_t before_ns = next > 1 ? at_ns - kt_max(window.from_ns, samples.starts_ns[1]) : 0;
        window.to_ns = kt_max(samples.starts_ns[samples.count - 1], at_ns + before_ns);
    }
    return window;
}

/* Gives a window to each spot whose neighbours are about to fall behind the horizon. */
static void move_horizon(struct kt_detail *detail, size_t recent)
{
    struct samples samples;
    take_samples(detail, KT_UNKNOWN, &samples);
    size_t steps = recent / SAMPLE_STEP + 1;
    int64_t horizon_ns = samples.starts_ns[samples.count > steps ? samples.count - steps : 0];
    for (struct kt_spot *spot = detail->spots; spot < detail->spots + detail->spot_count; spot++) {
        const int64_t edges_ns[] = {spot->span.box.start_ns, spot->span.box.end_ns};
        for (size_t edge = 0; spot->score && edge < KT_COUNT(edges_ns); edge++) {
            if (spot->has_window[edge] || edges_ns[edge] < detail->horizon_ns)
                continue;
            spot->windows[edge] = window_around(detail, spot, edges_ns[edge]);
            spot->has_window[edge] = spot->windows[edge].from_ns < horizon_ns;
        }
    }
    detail->horizon_ns = horizon_ns;
}

static void raise_long_ns(struct kt_detail *detail)
{
    unsigned bits = KT_COUNT(detail->count_by_bits) - 1;
    for (uint64_t longer = 0; bits && (longer += detail->count_by_bits[bits]) <= LONG_SPANS;)
        bits--;
    detail->long_ns = bits < 63 ? (int64_t)1 << bits : INT64_MAX;
}

static void merge_windows(struct kt_detail *detail)
{
    detail->windows.count = 0;
    for (const struct kt_spot *spot = detail->spots; spot < detail->spots + detail->spot_count;
         spot++)
        for (size_t edge = 0; edge < KT_COUNT(spot->windows); edge++)
            kt_must(!spot->has_window[edge] || KT_PUSH(detail->windows, spot->windows[edge]));
    if (!detail->windows.count)
        return;
    struct kt_window *windows = detail->windows.items, *last = windows;
    qsort(windows, detail->windows.count, sizeof *windows, compare_windows);
    for (size_t i = 1; i < detail->windows.count; i++) {
        if (windows[i].process == last->process && windows[i].from_ns <= last->to_ns)
            last->to_ns = kt_max(last->to_ns, windows[i].to_ns);
        else
            *++last = windows[i];
    }
    detail->windows.count = (size_t)(last - windows) + 1;
}

static void compact(struct kt_detail *detail)
{
    merge_windows(detail);
    struct kt_span *spans = detail->spans.items;
    size_t kept = 0;
    for (size_t i = 0; i < detail->spans.count; i++)
        if (is_kept(detail, &spans[i]) && kept++ != i)
            spans[kept - 1] = spans[i];
    detail->spans.count = kept;
}

static bool give_up_a_spot(struct kt_detail *detail)
{
    struct kt_spot *least = nullptr;
    for (struct kt_spot *spot = detail->spots; spot < detail->spots + detail->spot_count; spot++)
        if ((spot->has_window[0] || spot->has_window[1]) && (!least || spot->worth < least->worth))
            least = spot;
    if (least)
        least->has_window[0] = least->has_window[1] = false;
    return least != nullptr;
}

/* For when too many spans overlap at one time. */
static void give_up_the_recent(struct kt_detail *detail)
{
    for (size_t i = 0; i < detail->spans.count; i++)
        if (detail->spans.items[i].box.end_ns - detail->spans.items[i].box.start_ns <
            detail->long_ns)
            detail->horizon_ns = kt_max(detail->horizon_ns, detail->spans.items[i].box.end_ns + 1);
}

static void thin(struct kt_detail *detail, size_t recent, size_t most)
{
    if (!detail->is_thinned)
        detail->horizon_ns = INT64_MIN;
    detail->is_thinned = true;
    move_horizon(detail, recent);
    raise_long_ns(detail);
    for (compact(detail); detail->spans.count > most; compact(detail))
        if (!give_up_a_spot(detail))
            give_up_the_recent(detail);
}

void kt_detail_add(struct kt_detail *detail, const struct kt_span *span)
{
    if (detail->spans.count == HELD_SPANS)
        thin(detail, RECENT_SPANS, RECENT_SPANS + WRITTEN_SPANS);
    uint64_t ns = (uint64_t)(span->box.end_ns - span->box.start_ns);
    detail->count_by_bits[ns ? 64 - __builtin_clzll(ns) : 0]++;
    if (!detail->spans.items) /* Pages that are never touched cost nothing. */
        detail->spans.items = kt_allocate(HELD_SPANS * sizeof *span);
    if (!detail->is_thinned || is_kept(detail, span))
        detail->spans.items[detail->spans.count++] = *span;
}

void kt_detail_finish(struct kt_detail *detail)
{
    if (detail->is_thinned || detail->spans.count > WRITTEN_SPANS)
        thin(detail, FINAL_SPANS, WRITTEN_SPANS);
}

void kt_detail_release(struct kt_detail *detail)
{
    free(detail->spans.items);
    free(detail->windows.items);
}
