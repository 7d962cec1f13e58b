#ifndef KT_WORDS_H
#define KT_WORDS_H

#include <stddef.h>
#include <stdint.h>

/* What the texts in other profilers' files mean. */

/* A piece of text that need not end in a NUL. */
struct kt_word {
    const char *text;
    size_t length;
};

#define KT_WORD(literal) {literal, sizeof(literal) - 1}

/* An entry in a table of meanings, which ends with an empty word and the meaning of all others. */
struct kt_meaning {
    struct kt_word word;
    int meaning;
};

int kt_word_look_up(struct kt_word word, const struct kt_meaning *table);

/* Like kt_word_look_up, for the first entry that is any part of the word. */
int kt_word_search(struct kt_word word, const struct kt_meaning *table);

bool kt_word_contains(struct kt_word word, const char *part);

/* Reads a decimal number times 10^scale, exactly, rounding only what lies beyond that scale.
 * Returns KT_NO_TIME if the word is no number or the result does not fit. */
int64_t kt_word_to_number(struct kt_word word, int scale);

/* cudaLaunchKernel_v7000 is cudaLaunchKernel, while the _v2 of cuMemAlloc_v2 is its own. */
struct kt_word kt_word_without_api_version(struct kt_word name);

/* The enum kt_overhead_kind of a CUPTI overhead record with this title, or 0. */
uint32_t kt_word_to_overhead(struct kt_word title);

/* A number for a 32-bit field; KT_UNKNOWN if it is negative, as "none" often is, or too large. */
uint32_t kt_narrow(int64_t number);

/* A number for a 64-bit field; KT_UNKNOWN64 if it is negative. */
uint64_t kt_widen(int64_t number);

#endif /* KT_WORDS_H */
