#include "report/draft.h"

static void advise_on_small_grid(struct kt_draft *draft, const struct kt_waves *waves)
{
    const struct kt_finding *finding = draft->finding;
    kt_prose_add(&draft->title, "%s has too few blocks to fill the GPU: up to %s, %s of the time",
                 KT_NAME(&finding->waste.worst), KT_DURATION(finding->cost_ns),
                 KT_PERCENT(finding->cost_ns, finding->span_ns));
    kt_prose_add(&draft->evidence, " had %s for %u SMs, and no other kernel used the rest.",
                 KT_COUNTED(waves->last_blocks, "block"), waves->sm_count);
    kt_prose_add(&draft->fix,
                 "split its work into at least %u blocks, and %s for a full wave, or run other "
                 "kernels beside it on a second stream.",
                 waves->sm_count, KT_COUNT_OF(waves->occupancy.blocks_at_once));
}

static void advise_on_last_wave(struct kt_draft *draft, const struct kt_waves *waves)
{
    const struct kt_finding *finding = draft->finding;
    kt_prose_add(&draft->title, "The last wave of %s is mostly empty: up to %s, %s of the time",
                 KT_NAME(&finding->waste.worst), KT_DURATION(finding->cost_ns),
                 KT_PERCENT(finding->cost_ns, finding->span_ns));
    kt_prose_add(&draft->evidence,
                 " had %s, of which %s fit on the GPU at once (%u an SM, limited by %s). That "
                 "makes %s, and the last is %s full.",
                 KT_COUNTED(waves->occupancy.blocks, "block"),
                 KT_COUNT_OF(waves->occupancy.blocks_at_once), waves->occupancy.blocks_per_sm,
                 kt_wording_resource(waves->occupancy.limit), KT_COUNTED(waves->count, "wave"),
                 KT_PERCENT(waves->last_blocks, waves->occupancy.blocks_at_once));
    kt_prose_add(&draft->fix,
                 "give it a multiple of %s blocks, with a grid-stride loop, or many more blocks "
                 "that each do less. --view waves shows each launch shape.",
                 KT_COUNT_OF(waves->occupancy.blocks_at_once));
}

static void advise_on_lone_warp(struct kt_draft *draft, const struct kt_waves *waves)
{
    kt_prose_add(&draft->title, "%s had the GPU to itself with %s",
                 KT_NAME(&draft->finding->waste.worst),
                 KT_COUNTED(waves->occupancy.threads, "thread"));
    kt_prose_add(&draft->evidence, " left %u of %u SMs unused.", waves->sm_count - 1,
                 waves->sm_count);
    kt_prose_add(&draft->fix, "none if it only waits. If it computes, spread the work over "
                              "many blocks of 128 or more threads.");
}

void kt_advise_on_waves(struct kt_draft *draft)
{
    static void (*const advisers[])(struct kt_draft *, const struct kt_waves *) = {
        [KT_VACANT_SMS] = advise_on_small_grid,
        [KT_VACANT_LAST_WAVE] = advise_on_last_wave,
        [KT_VACANT_BUT_A_WARP] = advise_on_lone_warp,
    };
    const struct kt_waste *waste = &draft->finding->waste;
    if (waste->launches > 1)
        kt_prose_add(&draft->evidence, "The worst of %s, ", KT_COUNTED(waste->launches, "launch"));
    kt_draft_cite(draft, "", &waste->worst, waste->launches > 1 ? "," : "");
    advisers[draft->finding->vacancy](draft, &waste->worst_waves);
}
