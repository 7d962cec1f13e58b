#include "report/html/detail.h"

#include "analysis/must.h"

enum {
    /* A call is explained once its kernel starts, so its neighbours must outlast a deep queue. */
    RECENT_SPANS = 1 << 16,
    HELD_SPANS = 1 << 18,
    WRITTEN_SPANS = 1 << 17,
    FINAL_SPANS = 1 << 12,
    LONG_SPANS = 1 << 13,
    SAMPLE_STEP = 61, /* A prime, so that no loop in the program keeps step with it. */
};

struct samples {
    size_t count;
    int64_t starts_ns[HELD_SPANS / SAMPLE_STEP + 2];
};

/* Of times, and of windows by their first member. */
static int compare_times(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

static bool is_kept(const struct kt_detail *detail, const struct kt_box *box)
{
    if (box->end_ns >= detail->horizon_ns || box->end_ns - box->start_ns >= detail->long_ns)
        return true;
    size_t low = 0, high = detail->windows.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (detail->windows.items[middle].to_ns < box->start_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low < detail->windows.count && detail->windows.items[low].from_ns <= box->end_ns;
}

/* The samples turn a number of spans into a time. The first is the horizon. */
static void take_samples(const struct kt_detail *detail, struct samples *samples)
{
    samples->starts_ns[0] = detail->horizon_ns;
    samples->count = 1;
    for (size_t i = 0; i < detail->spans.count; i += SAMPLE_STEP)
        if (detail->spans.items[i].box.start_ns >= detail->horizon_ns)
            samples->starts_ns[samples->count++] = detail->spans.items[i].box.start_ns;
    qsort(samples->starts_ns, samples->count, sizeof(int64_t), compare_times);
}

static struct kt_window window_around(const struct samples *samples, int64_t at_ns, size_t reach)
{
    size_t next = 1, steps = reach / SAMPLE_STEP;
    while (next < samples->count && samples->starts_ns[next] <= at_ns)
        next++;
    size_t last = next + steps < samples->count ? next + steps : samples->count - 1;
    return (struct kt_window){samples->starts_ns[next > steps ? next - steps - 1 : 0],
                              kt_max(at_ns, samples->starts_ns[last])};
}

/* Gives a window to each spot whose neighbours are about to fall behind the horizon. */
static void move_horizon(struct kt_detail *detail, size_t recent)
{
    struct samples samples;
    take_samples(detail, &samples);
    size_t steps = recent / SAMPLE_STEP + 1;
    int64_t horizon_ns = samples.starts_ns[samples.count > steps ? samples.count - steps : 0];
    for (struct kt_spot *spot = detail->spots; spot < detail->spots + detail->spot_count; spot++) {
        const int64_t edges_ns[] = {spot->span.box.start_ns, spot->span.box.end_ns};
        for (size_t edge = 0; spot->score && edge < KT_COUNT(edges_ns); edge++) {
            if (spot->has_window[edge] || edges_ns[edge] < detail->horizon_ns)
                continue;
            spot->windows[edge] = window_around(&samples, edges_ns[edge], spot->reach);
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
    qsort(windows, detail->windows.count, sizeof *windows, compare_times);
    for (size_t i = 1; i < detail->windows.count; i++) {
        if (windows[i].from_ns <= last->to_ns)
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
        if (is_kept(detail, &spans[i].box) && kept++ != i)
            spans[kept - 1] = spans[i];
    detail->spans.count = kept;
}

static bool give_up_a_spot(struct kt_detail *detail)
{
    struct kt_spot *least = NULL;
    for (struct kt_spot *spot = detail->spots; spot < detail->spots + detail->spot_count; spot++)
        if ((spot->has_window[0] || spot->has_window[1]) && (!least || spot->worth < least->worth))
            least = spot;
    if (least)
        least->has_window[0] = least->has_window[1] = false;
    return least != NULL;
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
    if (!detail->is_thinned || is_kept(detail, &span->box))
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
