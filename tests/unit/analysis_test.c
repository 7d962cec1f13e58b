#include <stdlib.h>

#include "analysis/coverage.h"
#include "analysis/depth.h"
#include "analysis/histogram.h"
#include "analysis/occupancy.h"
#include "analysis/role.h"
#include "unit.h"

static void check_histogram(uint64_t seed, size_t count, unsigned first_bits)
{
    struct kt_histogram histogram = {};
    int64_t *values = test_calloc(count, sizeof *values);
    kt_sum total = 0;
    for (size_t i = 0; i < count; i++) {
        values[i] = (int64_t)draw_bits(&seed, i < count / 2 ? first_bits : 62) *
                    (draw(&seed) % 10 ? 1 : -1);
        total += values[i];
        kt_histogram_add(&histogram, values[i]);
    }
    qsort(values, count, sizeof *values, compare_times);
    assert_true(histogram.total == total);
    assert_int_equal(kt_histogram_percentile(&histogram, 100), values[count - 1]);
    for (unsigned percent = 1; percent < 100; percent++) {
        int64_t exact = values[(count * percent + 99) / 100 - 1];
        assert_true(llabs(kt_histogram_percentile(&histogram, percent) - exact) <=
                    llabs(exact) / 100);
    }
    kt_histogram_release(&histogram);
    test_free(values);
}

TEST(percentiles_are_within_one_percent)
{
    const size_t counts[] = {1, 2, 3, 100, 1024, 1025, 20000};
    for (size_t i = 0; i < KT_COUNT(counts); i++) {
        check_histogram(i, counts[i], 62);
        check_histogram(i, counts[i], 2); /* Counts pass a byte, and then the range widens. */
    }
}

TEST(percentiles_do_not_depend_on_order)
{
    enum { VALUES = 300 };
    struct kt_histogram forwards = {}, backwards = {};
    int64_t values[VALUES];
    uint64_t seed = 1;
    for (int i = 0; i < VALUES; i++)
        values[i] = i < VALUES / 2 ? 1000 + draw_below(&seed, 50) : draw_below(&seed, 4000) - 1000;
    for (int i = 0; i < VALUES; i++) {
        kt_histogram_add(&forwards, values[i]);
        kt_histogram_add(&backwards, values[VALUES - 1 - i]);
    }
    assert_true(forwards.listed.count != backwards.listed.count);
    for (unsigned percent = 0; percent <= 100; percent++)
        assert_int_equal(kt_histogram_percentile(&forwards, percent),
                         kt_histogram_percentile(&backwards, percent));
    kt_histogram_release(&forwards);
    kt_histogram_release(&backwards);
}

TEST(depth_agrees_with_counting)
{
    enum { OPERATIONS = 300 };
    for (uint64_t round = 0; round < 200; round++) {
        uint64_t seed = round;
        int64_t calls[OPERATIONS], starts[OPERATIONS], longest_wait = 1 + draw_below(&seed, 200);
        struct kt_depth depth = {};
        uint64_t most = 0;
        for (int i = 0; i < OPERATIONS; i++) {
            starts[i] = (i ? starts[i - 1] : 1000) + draw_below(&seed, 4);
            calls[i] = starts[i] + 2 - draw_below(&seed, longest_wait);
            uint64_t expected = 0;
            for (int64_t time = calls[i]; time < starts[i]; time++) {
                uint64_t pending = 0;
                for (int j = i; j >= 0 && starts[j] > time; j--)
                    pending += calls[j] <= time;
                expected = pending > expected ? pending : expected;
            }
            most = expected > most ? expected : most;
            assert_int_equal(kt_depth_add(&depth, calls[i], starts[i]), expected);
        }
        assert_int_equal(depth.most, most);
        assert_true(depth.peaks.count <= most + 2);
        kt_depth_release(&depth);
    }
}

TEST(coverage_counts_each_moment_once)
{
    enum { TIME = 200000 };
    static bool is_covered[TIME + 600];
    struct kt_coverage coverage = {};
    uint64_t seed = 3;
    int64_t expected = 0;
    for (int64_t now = 0; now < TIME; now += 20) {
        int64_t from = now + draw_below(&seed, 500), to = from + draw_below(&seed, 25);
        kt_coverage_add(&coverage, from, to);
        for (; from < to; is_covered[from++] = true)
            expected += !is_covered[from];
    }
    assert_int_equal(coverage.total_ns, expected);
    assert_true(coverage.floor_ns > 0);
    free(coverage.intervals.items);
}

static void check_occupancy(uint32_t threads, uint32_t registers, uint32_t shared, uint32_t blocks,
                            enum kt_resource limit)
{
    const struct kt_gpu h100 = {.compute_major = 9,
                                .sm_count = 132,
                                .threads_per_sm = 2048,
                                .blocks_per_sm = 32,
                                .registers_per_sm = 65536,
                                .shared_bytes_per_sm = 233472};
    const struct kt_event kernel = {.grid = {1, 1, 1},
                                    .block = {threads, 1, 1},
                                    .registers = registers,
                                    .dynamic_shared_bytes = shared};
    struct kt_resources capacity;
    struct kt_occupancy occupancy;
    assert_true(kt_sm_capacity(&h100, &capacity));
    assert_true(kt_occupancy_of(&kernel, &h100, &capacity, &occupancy));
    assert_int_equal(occupancy.blocks_per_sm, blocks);
    assert_int_equal(occupancy.limit, limit);
}

TEST(occupancy_names_what_runs_out)
{
    check_occupancy(1024, 16, 0, 2, KT_RESOURCE_THREADS);
    check_occupancy(256, 128, 0, 2, KT_RESOURCE_REGISTERS);
    check_occupancy(128, 33, 0, 12, KT_RESOURCE_REGISTERS);
    check_occupancy(128, 16, 116736, 1, KT_RESOURCE_SHARED_MEMORY);
    check_occupancy(128, 16, 115712, 2, KT_RESOURCE_SHARED_MEMORY);
    check_occupancy(1, 16, 0, 32, KT_RESOURCE_BLOCKS);
    assert_false(kt_sm_capacity(&kt_unknown_gpu, &(struct kt_resources){}));
}

TEST(roles_hold_across_apis_and_suffixes)
{
    assert_int_equal(kt_role_of("cuLaunchKernelEx_ptsz"), KT_ROLE_LAUNCH);
    assert_int_equal(kt_role_of("cudaLaunchCooperativeKernel"), KT_ROLE_LAUNCH);
    assert_int_equal(kt_role_of("hipModuleLaunchKernel"), KT_ROLE_LAUNCH);
    assert_int_equal(kt_role_of("cudaLaunchHostFunc"), KT_ROLE_HOST_FUNC);
    assert_int_equal(kt_role_of("cuModuleLoadData"), KT_ROLE_LOAD);
    assert_int_equal(kt_role_of("cuMemcpyDtoHAsync_v2"), KT_ROLE_ASYNC_COPY);
    assert_int_equal(kt_role_of("cudaMemcpy2D"), KT_ROLE_BLOCKING_COPY);
    assert_int_equal(kt_role_of("cuCtxSynchronize_v2"), KT_ROLE_DEVICE_SYNC);
    assert_int_equal(kt_role_of("cudaFreeHost"), KT_ROLE_FREE);
    assert_int_equal(kt_role_of("cudaEventQuery"), KT_ROLE_OTHER);
    assert_int_equal(kt_role_of(""), KT_ROLE_OTHER);
}

RUN_TESTS(CASE(percentiles_are_within_one_percent), CASE(percentiles_do_not_depend_on_order),
          CASE(depth_agrees_with_counting), CASE(coverage_counts_each_moment_once),
          CASE(occupancy_names_what_runs_out), CASE(roles_hold_across_apis_and_suffixes))
