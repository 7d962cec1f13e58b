#ifndef KT_TEST_UNIT_H
#define KT_TEST_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define TEST(name) static void name(void **)

#define RUN_TESTS(...)                                                                             \
    int main(void)                                                                                 \
    {                                                                                              \
        const struct CMUnitTest tests[] = {__VA_ARGS__};                                           \
        return cmocka_run_group_tests(tests, nullptr, nullptr);                                    \
    }
#define CASE cmocka_unit_test

/* SplitMix64, so that a seed gives the same cases everywhere. */
static inline uint64_t draw(uint64_t *seed)
{
    uint64_t value = *seed += 0x9e3779b97f4a7c15U;
    value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9U;
    value = (value ^ (value >> 27)) * 0x94d049bb133111ebU;
    return value ^ (value >> 31);
}

static inline int64_t draw_below(uint64_t *seed, int64_t limit)
{
    return (int64_t)(draw(seed) % (uint64_t)limit);
}

/* Of any magnitude, up to `bits`. */
static inline uint64_t draw_bits(uint64_t *seed, int bits)
{
    return draw(seed) >> (63 - draw_below(seed, bits));
}

static inline int compare_times(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

#endif /* KT_TEST_UNIT_H */
