#include "report/words.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"

char *kt_digits_before(char *end, kt_sum value)
{
    kt_sum size = kt_abs(value);
    for (; size > UINT64_MAX; size /= 10)
        *--end = (char)('0' + (int)(size % 10));
    uint64_t rest = (uint64_t)size;
    for (; rest >= 100; rest /= 100) {
        const unsigned pair = (unsigned)(rest % 100);
        *--end = (char)('0' + pair % 10);
        *--end = (char)('0' + pair / 10);
    }
    do
        *--end = (char)('0' + rest % 10);
    while (rest /= 10);
    if (value < 0)
        *--end = '-';
    return end;
}

struct kt_word kt_word_count(kt_sum value)
{
    char buffer[40], *end = buffer + sizeof buffer;
    struct kt_word word;
    char *out = word.text;
    for (const char *digit = kt_digits_before(end, value); digit < end;) {
        *out++ = *digit++;
        if (digit < end && (end - digit) % 3 == 0 && digit[-1] != '-')
            *out++ = ',';
    }
    *out = '\0';
    return word;
}

struct kt_word kt_word_counted(kt_sum value, const char *noun)
{
    struct kt_word word = kt_word_count(value);
    size_t length = strlen(word.text), stem = strlen(noun);
    const char *ending = value == 1 ? "" : strchr("sh", noun[stem - 1]) ? "es" : "s";
    if (value != 1 && noun[stem - 1] == 'y') {
        ending = "ies";
        stem--;
    }
    snprintf(word.text + length, sizeof word.text - length, " %.*s%s", (int)stem, noun, ending);
    return word;
}

/* As printf's "%.*f %s", which would take most of a long list's time. */
static struct kt_word fixed(double value, int decimals, const char *unit)
{
    static const double powers[] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6};
    const double product = value * powers[decimals];
    struct kt_word word;
    if (value < 0 || product >= 0x1p52) {
        snprintf(word.text, sizeof word.text, "%.*f %s", decimals, value, unit);
        return word;
    }
    double whole = rint(product);
    if (fabs(product - whole) == 0.5) { /* The product's own rounding may have made this tie. */
        const double rest = fma(value, powers[decimals], -product);
        whole = rest > 0 ? product + 0.5 : rest < 0 ? product - 0.5 : whole;
    }
    char buffer[40], *end = buffer + sizeof buffer, *out = word.text;
    char *digit = kt_digits_before(end, (int64_t)whole);
    while (end - digit <= decimals)
        *--digit = '0';
    for (; digit < end; *out++ = *digit++)
        if (end - digit == decimals)
            *out++ = '.';
    *out++ = ' ';
    memcpy(out, unit, strlen(unit) + 1);
    return word;
}

/* Three digits, in the largest of the units that suits. */
static struct kt_word scaled(kt_sum amount, const char *const *units, size_t unit_count)
{
    double value = (double)amount, size = value < 0 ? -value : value;
    size_t unit = 0;
    for (; size >= 999.5 && unit + 1 < unit_count; unit++) {
        size /= 1000;
        value /= 1000;
    }
    int decimals = unit == 0 || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2;
    return fixed(value, decimals, units[unit]);
}

struct kt_word kt_word_duration(kt_sum ns)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    return scaled(ns, units, KT_COUNT(units));
}

struct kt_word kt_word_bytes(kt_sum bytes)
{
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB", "PB"};
    return scaled(bytes, units, KT_COUNT(units));
}

struct kt_word kt_word_instant(kt_sum ns)
{
    return fixed((double)ns / 1e9, 6, "s");
}

struct kt_word kt_word_percent(kt_sum part, kt_sum whole)
{
    double percent = whole ? 100 * (double)part / (double)whole : 0;
    bool needs_decimal = part != 0 && part != whole && (percent < 9.95 || percent >= 99);
    if (needs_decimal && percent > 0 && percent < 100) /* Rounding must not say "none" or "all". */
        percent = percent < 0.1 ? 0.1 : percent > 99.9 ? 99.9 : percent;
    struct kt_word word;
    snprintf(word.text, sizeof word.text, "%.*f%%", needs_decimal, percent);
    return word;
}
