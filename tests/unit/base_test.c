#include <stdlib.h>
#include <string.h>

#include "base/catalog.h"
#include "base/map.h"
#include "base/sorter.h"
#include "unit.h"

TEST(map_agrees_with_an_array)
{
    enum { KEYS = 500 };
    static char values[KEYS];
    char *expected[2][KEYS] = {};
    struct kt_map map = {};
    uint64_t seed = 1;
    for (int step = 0; step < 100000; step++) {
        uint64_t scope = draw(&seed) % 2, key = draw(&seed) % KEYS;
        assert_ptr_equal(kt_map_get(&map, scope, key), expected[scope][key]);
        expected[scope][key] = draw(&seed) % 2 ? &values[step % KEYS] : nullptr;
        if (expected[scope][key])
            assert_true(kt_map_put(&map, scope, key, expected[scope][key]));
        else
            kt_map_remove(&map, scope, key);
    }
    kt_map_clear(&map, nullptr);
}

static void check_sorter(size_t memory_bytes, int count)
{
    struct record {
        int64_t key, tie, index;
    } record, previous = {INT64_MIN, 0, 0};
    struct kt_error err;
    struct kt_sorter *sorter = kt_sorter_create(sizeof record, memory_bytes);
    uint64_t seed = 2;
    for (int i = 0; i < count; i++) {
        record = (struct record){draw_below(&seed, 200) - 100, draw_below(&seed, 3), i};
        assert_int_equal(kt_sorter_add(sorter, record.key, record.tie, &record, &err), 0);
    }
    for (int i = 0; i < count; i++, previous = record) {
        assert_int_equal(kt_sorter_take(sorter, &record, &err), 1);
        assert_true(record.key != previous.key   ? record.key > previous.key
                    : record.tie != previous.tie ? record.tie > previous.tie
                                                 : record.index > previous.index);
    }
    assert_int_equal(kt_sorter_take(sorter, &record, &err), 0);
    kt_sorter_destroy(sorter);
}

TEST(sorter_is_stable_in_memory_and_through_a_file)
{
    check_sorter(1 << 20, 0);
    check_sorter(1 << 20, 5000);
    check_sorter(4000, 5000);
    check_sorter(1, 50);
}

TEST(catalog_keeps_one_valid_copy_of_a_name)
{
    struct kt_catalog *catalog = kt_catalog_create();
    const char text[] = "caf\xc3\xa9 \xff \xf4\x90\x80\x80 \xe2\x82";
    uint32_t index = kt_catalog_add_name(catalog, text, strlen(text));
    assert_int_not_equal(kt_catalog_add_name(catalog, text, 3), index);
    assert_int_equal(kt_catalog_add_name(catalog, text, strlen(text)), index);
    assert_string_equal(kt_catalog_borrow_trace(catalog)->names[index], "caf\xc3\xa9 ? ???? ??");
    kt_catalog_destroy(catalog);
}

TEST(catalog_cuts_a_text_at_its_limit)
{
    static char text[KT_MAX_TEXT_BYTES + 10];
    memset(text, 'x', sizeof text);
    struct kt_catalog *catalog = kt_catalog_create();
    uint32_t index = kt_catalog_add_name(catalog, text, sizeof text);
    assert_int_equal(strlen(kt_catalog_borrow_trace(catalog)->names[index]), KT_MAX_TEXT_BYTES);
    kt_catalog_destroy(catalog);
}

RUN_TESTS(CASE(map_agrees_with_an_array), CASE(sorter_is_stable_in_memory_and_through_a_file),
          CASE(catalog_keeps_one_valid_copy_of_a_name), CASE(catalog_cuts_a_text_at_its_limit))
