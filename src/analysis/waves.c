#include "analysis/waves.h"

#include "analysis/must.h"

/* A shorter kernel's time is mostly latency, which no number of blocks would shorten. */
enum { LEAST_RUN_NS = 50000 };
enum { WARP = 32 };

static void count_waves(struct kt_waves *waves, const struct kt_gpu *gpu)
{
    uint64_t blocks = waves->occupancy.blocks;
    waves->sm_count = gpu->sm_count;
    waves->count = (blocks - 1) / waves->occupancy.blocks_at_once + 1;
    waves->last_blocks = blocks - (waves->count - 1) * waves->occupancy.blocks_at_once;
}

bool kt_waves_of(const struct kt_event *kernel, const struct kt_gpu *gpu, struct kt_waves *waves)
{
    struct kt_resources capacity;
    if (!kt_sm_capacity(gpu, &capacity) ||
        !kt_occupancy_of(kernel, gpu, &capacity, &waves->occupancy))
        return false;
    count_waves(waves, gpu);
    return true;
}

static enum kt_vacancy vacancy_of(const struct kt_waves *waves)
{
    if (waves->count > 1)
        return waves->last_blocks * 2 < waves->occupancy.blocks_at_once ? KT_VACANT_LAST_WAVE
                                                                        : KT_VACANCIES;
    if (waves->last_blocks == 1 && waves->occupancy.threads <= WARP)
        return KT_VACANT_BUT_A_WARP;
    return waves->last_blocks * 2 <= waves->sm_count ? KT_VACANT_SMS : KT_VACANCIES;
}

static int64_t wasted_ns(const struct kt_suspect *suspect, int64_t end_ns)
{
    const struct kt_waves *waves = &suspect->waves;
    uint64_t room = waves->count > 1 ? waves->occupancy.blocks_at_once : waves->sm_count;
    kt_sum alone_ns = suspect->alone_ns + kt_max(0, end_ns - suspect->from_ns);
    return (int64_t)(alone_ns * (room - waves->last_blocks) / room);
}

static void charge(struct kt_waste *waste, const struct kt_suspect *suspect, int64_t ns)
{
    waste->ns += ns;
    waste->launches += ns > 0;
    if (ns > waste->worst_ns) {
        waste->worst_ns = ns;
        waste->worst = suspect->kernel;
        waste->worst_waves = suspect->waves;
    }
}

static size_t index_of(const struct kt_suspect *suspect)
{
    return (uint32_t)(suspect->kernel.name + 1);
}

static void close_case(struct kt_vacancies *vacancies, int64_t end_ns)
{
    struct kt_suspect *suspect = &vacancies->suspect;
    const int64_t ns = wasted_ns(suspect, end_ns);
    if (ns) {
        kt_must(KT_RESERVE(vacancies->by_name[suspect->vacancy], index_of(suspect) + 1));
        struct kt_waste **waste = &vacancies->by_name[suspect->vacancy].items[index_of(suspect)];
        if (!*waste)
            *waste = KT_NEW(struct kt_waste);
        charge(*waste, suspect, ns);
    }
    suspect->kernel.kind = 0;
}

void kt_vacancies_add(struct kt_vacancies *vacancies, const struct kt_gpu *gpu,
                      const struct kt_operation *operation, bool counts)
{
    const struct kt_event *kernel = operation->event;
    struct kt_suspect *suspect = &vacancies->suspect;
    const int64_t last_end_ns = vacancies->end_ns;
    if (kernel->end_ns <= last_end_ns) {
        suspect->alone_ns += kt_max(0, kernel->start_ns - suspect->from_ns);
        suspect->from_ns = kt_max(suspect->from_ns, kernel->end_ns);
        return;
    }
    if (suspect->kernel.kind)
        close_case(vacancies, kt_min(kernel->start_ns, last_end_ns));
    vacancies->end_ns = kernel->end_ns;
    suspect->alone_ns = 0;
    suspect->from_ns = kernel->end_ns;

    int64_t run_ns = kernel->end_ns - kernel->start_ns;
    if (!counts || run_ns < LEAST_RUN_NS || !operation->has_occupancy)
        return;
    suspect->waves.occupancy = operation->occupancy;
    count_waves(&suspect->waves, gpu);
    suspect->vacancy = vacancy_of(&suspect->waves);
    int64_t wave_ns = (int64_t)((uint64_t)run_ns / suspect->waves.count);
    suspect->from_ns = kt_max(last_end_ns, kernel->end_ns - wave_ns);
    if (suspect->vacancy != KT_VACANCIES)
        suspect->kernel = kt_work_of(kernel);
}

struct kt_waste kt_vacancies_worst(const struct kt_vacancies *vacancies, enum kt_vacancy vacancy)
{
    const struct kt_suspect *last = &vacancies->suspect;
    struct kt_waste *const *wastes = vacancies->by_name[vacancy].items, worst = {};
    const size_t names = vacancies->by_name[vacancy].capacity;
    if (last->kernel.kind && last->vacancy == vacancy) {
        if (index_of(last) < names && wastes[index_of(last)])
            worst = *wastes[index_of(last)];
        charge(&worst, last, wasted_ns(last, vacancies->end_ns));
    }
    for (size_t i = 0; i < names; i++)
        if (wastes[i] && wastes[i]->ns > worst.ns)
            worst = *wastes[i];
    return worst;
}

void kt_vacancies_release(struct kt_vacancies *vacancies)
{
    for (int vacancy = 0; vacancy < KT_VACANCIES; vacancy++) {
        for (size_t i = 0; i < vacancies->by_name[vacancy].capacity; i++)
            free(vacancies->by_name[vacancy].items[i]);
        free((void *)vacancies->by_name[vacancy].items);
    }
}
