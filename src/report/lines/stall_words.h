#ifndef KT_STALL_WORDS_H
#define KT_STALL_WORDS_H

#include "report/lines/profile.h"

/* The reason with the most samples. */
enum kt_stall_reason kt_stalls_largest(const struct kt_stall_sums *sums);

/* What it means, as a sentence or two. */
const char *kt_stall_meaning(enum kt_stall_reason stall);

/* "global memory 91%, barrier 5%", for up to `most` reasons. */
struct kt_phrase kt_stalls_describe(struct kt_stall_sums sums, kt_sum whole, size_t most);

/* "long_scoreboard=910 barrier=50 ...", for all. The caller frees it. */
char *kt_stalls_list(struct kt_stall_sums sums);

#endif /* KT_STALL_WORDS_H */
