#include "report/lines/profile.h"

#include <stdckdint.h>
#include <string.h>

#include "analysis/must.h"

/* A count's `spot` is a number, whether that is an offset, and the reason. */
enum { STALL_BITS = 8, IS_OFFSET = 1 << STALL_BITS, NUMBER_SHIFT = STALL_BITS + 1 };

static uint64_t spot_of(const struct kt_event *event)
{
    uint64_t spot = event->stall < KT_STALLS ? event->stall : KT_STALL_OTHER;
    if (event->line < KT_UNKNOWN)
        return spot | event->line << NUMBER_SHIFT;
    uint64_t offset = event->offset < KT_UNKNOWN ? event->offset : KT_UNKNOWN;
    return spot | IS_OFFSET | offset << NUMBER_SHIFT;
}

bool kt_profile_add(struct kt_profile *profile, const struct kt_event *samples)
{
    struct kt_count first = {0, spot_of(samples), samples->name, samples->detail};
    uint64_t scope = (uint64_t)first.kernel << 32 | first.detail;
    size_t number = (uintptr_t)kt_map_get(&profile->count_numbers, scope, first.spot);
    if (!number) {
        if (profile->counts.count == KT_MOST_COUNTS)
            return false;
        kt_must(KT_PUSH(profile->counts, first));
        number = profile->counts.count;
        kt_must(kt_map_put(&profile->count_numbers, scope, first.spot, (void *)(uintptr_t)number));
    }
    uint64_t *sum = &profile->counts.items[number - 1].samples;
    if (ckd_add(sum, *sum, samples->samples))
        *sum = UINT64_MAX;
    return true;
}

uint32_t kt_profile_add_text(struct kt_profile *profile, const char *text, size_t length)
{
    uint32_t index = kt_catalog_add_name(profile->texts, text, length);
    kt_must(index != KT_UNKNOWN);
    return index;
}

static struct kt_detail read_detail(struct kt_profile *profile, const struct kt_trace *trace,
                                    uint32_t name)
{
    if (name == KT_UNKNOWN)
        return (struct kt_detail){KT_UNKNOWN, nullptr};
    struct kt_detail *detail = kt_map_get(&profile->details, 0, name);
    if (!detail) {
        const char *text = trace->names[name];
        size_t length = strcspn(text, "\t");
        detail = KT_NEW(struct kt_detail);
        detail->function = length ? kt_profile_add_text(profile, text, length) : KT_UNKNOWN;
        detail->file = text[length] && text[length + 1] ? text + length + 1 : nullptr;
        kt_must(kt_map_put(&profile->details, 0, name, detail));
    }
    return *detail;
}

static int compare_places_of_counts(const struct kt_count *a, const struct kt_count *b)
{
    if (a->kernel != b->kernel)
        return KT_COMPARE(a->kernel, b->kernel);
    return a->detail != b->detail ? KT_COMPARE(a->detail, b->detail)
                                  : KT_COMPARE(a->spot >> STALL_BITS, b->spot >> STALL_BITS);
}

static int compare_counts(const void *left, const void *right)
{
    return compare_places_of_counts(left, right);
}

static int largest_place_first(const void *left, const void *right)
{
    const struct kt_place *a = left, *b = right;
    return a->samples != b->samples ? KT_COMPARE(b->samples, a->samples)
                                    : KT_COMPARE(a->counts, b->counts);
}

static int largest_share_first(const void *left, const void *right)
{
    const struct kt_share *a = left, *b = right;
    return a->samples != b->samples ? KT_COMPARE(b->samples, a->samples)
                                    : KT_COMPARE(a->places, b->places);
}

static void gather_places(struct kt_profile *profile, const struct kt_trace *trace)
{
    const struct kt_count *counts = profile->counts.items;
    for (size_t i = 0; i < profile->counts.count; i++) {
        if (i == 0 || compare_places_of_counts(&counts[i - 1], &counts[i])) {
            uint32_t number = (uint32_t)(counts[i].spot >> NUMBER_SHIFT);
            bool is_offset = counts[i].spot & IS_OFFSET;
            kt_must(KT_PUSH(
                profile->places,
                (struct kt_place){.counts = &counts[i],
                                  .line = is_offset ? KT_UNKNOWN : number,
                                  .offset = is_offset ? number : KT_UNKNOWN,
                                  .detail = read_detail(profile, trace, counts[i].detail)}));
        }
        struct kt_place *place = &profile->places.items[profile->places.count - 1];
        place->count_count++;
        place->samples += counts[i].samples;
    }
}

/* Makes a share of each run of places that `compare` finds equal. */
static struct kt_share *gather_shares(struct kt_place *places, size_t place_count,
                                      int (*compare)(const void *, const void *), size_t *count)
{
    KT_ARRAY(struct kt_share) shares = {};
    for (size_t i = 0; i < place_count; i++) {
        if (i == 0 || compare(&places[i - 1], &places[i]))
            kt_must(KT_PUSH(shares, (struct kt_share){.places = &places[i]}));
        shares.items[shares.count - 1].place_count++;
        shares.items[shares.count - 1].samples += places[i].samples;
    }
    if (shares.count)
        qsort(shares.items, shares.count, sizeof *shares.items, largest_share_first);
    *count = shares.count;
    return shares.items;
}

static int compare_kernels(const void *left, const void *right)
{
    const struct kt_place *a = left, *b = right;
    return KT_COMPARE(a->counts->kernel, b->counts->kernel);
}

void kt_profile_finish(struct kt_profile *profile, const struct kt_trace *trace)
{
    kt_map_clear(&profile->count_numbers, nullptr);
    if (!profile->counts.count)
        return;
    kt_must((profile->texts = kt_catalog_create()));
    profile->names.trace = kt_catalog_borrow_trace(profile->texts);
    qsort(profile->counts.items, profile->counts.count, sizeof(struct kt_count), compare_counts);
    gather_places(profile, trace);
    profile->kernels = gather_shares(profile->places.items, profile->places.count, compare_kernels,
                                     &profile->kernel_count);
    for (size_t i = 0; i < profile->kernel_count; i++)
        qsort(profile->kernels[i].places, profile->kernels[i].place_count, sizeof(struct kt_place),
              largest_place_first);
}

void kt_profile_release(struct kt_profile *profile)
{
    kt_map_clear(&profile->count_numbers, nullptr);
    kt_map_clear(&profile->details, free);
    kt_names_release(&profile->names);
    kt_catalog_destroy(profile->texts);
    free(profile->counts.items);
    free(profile->places.items);
    free(profile->kernels);
}

static int compare_functions(const void *left, const void *right)
{
    const struct kt_place *a = left, *b = right;
    return KT_COMPARE(a->detail.function, b->detail.function);
}

struct kt_share *kt_share_by_function(const struct kt_share *kernel, struct kt_place **places,
                                      size_t *count)
{
    size_t bytes = kernel->place_count * sizeof **places;
    *places = memcpy(kt_allocate(bytes), kernel->places, bytes);
    qsort(*places, kernel->place_count, sizeof **places, compare_functions);
    return gather_shares(*places, kernel->place_count, compare_functions, count);
}

struct kt_stall_sums kt_stalls_of(const struct kt_place *places, size_t count)
{
    struct kt_stall_sums sums = {};
    for (const struct kt_place *place = places; place < places + count; place++)
        for (size_t i = 0; i < place->count_count; i++)
            sums.samples[place->counts[i].spot % IS_OFFSET] += place->counts[i].samples;
    return sums;
}
