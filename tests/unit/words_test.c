#include <locale.h>
#include <stdlib.h>
#include <string.h>

#include "report/names.h"
#include "report/terminal.h"
#include "report/words.h"
#include "unit.h"

TEST(numbers_read_well)
{
    assert_string_equal(KT_COUNT_OF(-123456), "-123,456");
    assert_string_equal(KT_COUNT_OF((kt_sum)1 << 70), "1,180,591,620,717,411,303,424");
    assert_string_equal(KT_COUNTED(1, "process"), "1 process");
    assert_string_equal(KT_COUNTED(1000, "launch"), "1,000 launches");
    assert_string_equal(KT_COUNTED(2, "copy"), "2 copies");
    assert_string_equal(KT_DURATION(999), "999 ns");
    assert_string_equal(KT_DURATION(999600), "1.00 ms");
    assert_string_equal(KT_DURATION(-28400000), "-28.4 ms");
    assert_string_equal(KT_DURATION(3600000000000), "3600 s");
    assert_string_equal(KT_PERCENT(996, 1000), "99.6%");
    assert_string_equal(KT_PERCENT(41, 100), "41%");
}

TEST(times_round_as_printf_does)
{
    uint64_t seed = 3;
    for (int i = 0; i < 100000; i++) {
        char expected[64];
        const int64_t ns = (int64_t)(draw(&seed) >> (1 + i % 60)) / 500 * 500 + i % 3 - 1;
        snprintf(expected, sizeof expected, "%.6f s", (double)ns / 1e9);
        assert_string_equal(kt_word_instant(ns).text, expected);
        snprintf(expected, sizeof expected, "%.2f us", (1000 + i % 8990) / 1000.0);
        assert_string_equal(KT_DURATION(1000 + i % 8990), expected);
    }
}

TEST(plain_text_ends_at_any_other_byte)
{
    for (size_t at = 0; at < 20; at++) {
        for (int byte = 0; byte < 256; byte++) {
            char text[] = " ~ ~~  ~abcdefghijkl";
            text[at] = (char)byte;
            assert_int_equal(kt_plain_length(text, 20), byte >= ' ' && byte <= '~' ? 20 : at);
        }
    }
}

static void check_name(const char *recorded, const char *full, const char *brief)
{
    struct kt_trace trace = {.names = &recorded, .name_count = 1};
    struct kt_names names = {.trace = &trace};
    assert_string_equal(kt_names_borrow(&names, 0)->full, full);
    assert_string_equal(kt_names_borrow(&names, 0)->brief, brief);
    kt_names_release(&names);
}

TEST(names_are_demangled_and_abbreviated)
{
    check_name("_Z5saxpyifPfS_", "saxpy(int, float, float*, float*)", "saxpy");
    check_name("_ZN2at6native12_GLOBAL__N_14fillILi4EN3c104HalfEEEvPT0_",
               "void at::native::(anonymous namespace)::fill<4, c10::Half>(c10::Half*)",
               "fill<4, Half>");
    check_name("triton_poi_fused_0", "triton_poi_fused_0", "triton_poi_fused_0");
    check_name("std::enable_if<!(a), void>::type in::gemvx::kernel<int, 4>(P<int>)",
               "std::enable_if<!(a), void>::type in::gemvx::kernel<int, 4>(P<int>)",
               "gemvx::kernel<int, 4>");
    check_name("f", "f", "f");
    check_name("_Zbroken", "_Zbroken", "_Zbroken");
    check_name("Memset (Device)", "Memset (Device)", "Memset (Device)");
}

TEST(a_long_name_is_demangled)
{
    char mangled[2048];
    const char *recorded = mangled;
    int length = sprintf(mangled, "_Z2000");
    memset(mangled + length, 'k', 2000);
    memcpy(mangled + length + 2000, "i", 2);
    struct kt_names names = {.trace = &(struct kt_trace){.names = &recorded, .name_count = 1}};
    assert_string_equal(kt_names_borrow(&names, 0)->full + 1998, "kk(int)");
    kt_names_release(&names);
}

TEST(a_name_that_would_expand_without_end_stays_mangled)
{
    char mangled[512] = "_Z1f1AIiE", *end = mangled + strlen(mangled);
    for (const char *digit = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXY"; *digit; digit++)
        end += sprintf(end, "S_IS%c_S%c_E", *digit, *digit);
    check_name(mangled, mangled, mangled);
}

static void check_shown(const char *text, size_t width, const char *expected, size_t columns)
{
    char *shown;
    size_t length;
    FILE *file = open_memstream(&shown, &length);
    assert_int_equal(kt_terminal_put(file, text, width), columns);
    fclose(file);
    assert_string_equal(shown, expected);
    free(shown);
}

TEST(terminal_text_is_cut_by_columns_and_has_no_controls)
{
    assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
    check_shown("abcdef", 6, "abcdef", 6);
    check_shown("abcdefg", 6, "abc...", 6);
    check_shown("\u6838\u51fd\u6570abc", 8, "\u6838\u51fd...", 7);
    check_shown("a\033[2J\n\xc2\x9b\xe2\x80\xa8\xff", SIZE_MAX, "a\\x1b[2J\\x0a\\x9b\\u2028\\xff",
                26);
}

RUN_TESTS(CASE(numbers_read_well), CASE(times_round_as_printf_does),
          CASE(plain_text_ends_at_any_other_byte), CASE(names_are_demangled_and_abbreviated),
          CASE(a_long_name_is_demangled), CASE(a_name_that_would_expand_without_end_stays_mangled),
          CASE(terminal_text_is_cut_by_columns_and_has_no_controls))
