#ifndef KT_WAVES_H
#define KT_WAVES_H

#include "analysis/result.h"
#include "base/array.h"

/* A grid runs in waves: as many blocks as fit on the GPU, then the next as many. */
struct kt_waves {
    struct kt_occupancy occupancy;
    uint32_t sm_count;
    uint64_t count, last_blocks;
};

/* False if the trace lacks the kernel's shape or the GPU's limits. */
bool kt_waves_of(const struct kt_event *kernel, const struct kt_gpu *gpu, struct kt_waves *waves);

enum kt_vacancy {
    KT_VACANT_SMS,        /* A grid with blocks for at most half of them. */
    KT_VACANT_LAST_WAVE,  /* Less than half full. */
    KT_VACANT_BUT_A_WARP, /* A kernel of one warp, which may only be waiting. */
    KT_VACANCIES
};

/* The time that one kernel name would have saved by using what it left vacant. */
struct kt_waste {
    int64_t ns;
    uint64_t launches;
    int64_t worst_ns;
    struct kt_work worst;
    struct kt_waves worst_waves;
};

/* Follows one GPU. Room counts as vacant only while no other kernel runs. All zeros is a start. */
struct kt_vacancies {
    KT_ARRAY(struct kt_waste *) by_name[KT_VACANCIES]; /* nullptr for none. One off, as in stats. */
    int64_t end_ns;                                    /* Of the kernel that ends last. */
    struct kt_suspect {
        enum kt_vacancy vacancy;
        struct kt_work kernel; /* That one, if it leaves room; or else its kind is 0. */
        struct kt_waves waves;
        int64_t from_ns;  /* From when it leaves room, and as far as is known has no company. */
        int64_t alone_ns; /* Before then. */
    } suspect;
};

/* Takes all of the GPU's kernels, in order of start. Only those that `count` can be blamed. */
void kt_vacancies_add(struct kt_vacancies *vacancies, const struct kt_gpu *gpu,
                      const struct kt_operation *operation, bool counts);

/* That of the kernel name which has wasted the most so far. */
struct kt_waste kt_vacancies_worst(const struct kt_vacancies *vacancies, enum kt_vacancy vacancy);

void kt_vacancies_release(struct kt_vacancies *vacancies);

#endif /* KT_WAVES_H */
