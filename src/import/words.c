#include "import/words.h"

#include <stdckdint.h>
#include <string.h>

#include "ktrace/event.h"

#define MAX_EXPONENT 9999

int kt_word_look_up(struct kt_word word, const struct kt_meaning *table)
{
    for (; table->word.length; table++)
        if (table->word.length == word.length && !memcmp(table->word.text, word.text, word.length))
            break;
    return table->meaning;
}

bool kt_word_contains(struct kt_word word, const char *part)
{
    return word.length && memmem(word.text, word.length, part, strlen(part));
}

int kt_word_search(struct kt_word word, const struct kt_meaning *table)
{
    while (table->word.length && !kt_word_contains(word, table->word.text))
        table++;
    return table->meaning;
}

static bool is_digit(char letter)
{
    return letter >= '0' && letter <= '9';
}

static const char *skip_digits(const char *at, const char *end)
{
    while (at < end && is_digit(*at))
        at++;
    return at;
}

/* Reads all that follows a number's digits, which is nothing or an exponent. */
static bool read_exponent(const char *at, const char *end, ptrdiff_t *exponent)
{
    *exponent = 0;
    if (at == end)
        return true;
    if ((*at != 'e' && *at != 'E') || ++at == end)
        return false;
    int sign = *at == '-' ? -1 : 1;
    if (*at == '-' || *at == '+')
        at++;
    if (at == end || skip_digits(at, end) != end)
        return false;
    for (; at < end && *exponent <= MAX_EXPONENT; at++)
        *exponent = *exponent * 10 + (*at - '0');
    *exponent *= sign;
    return true;
}

static bool append_digit(int64_t *number, int digit)
{
    return !ckd_mul(number, *number, 10) && !ckd_add(number, *number, digit);
}

int64_t kt_word_to_number(struct kt_word word, int scale)
{
    if (word.length == 0)
        return KT_NO_TIME;
    const char *end = word.text + word.length;
    bool negative = *word.text == '-';
    const char *first = word.text + negative;
    const char *point = skip_digits(first, end);
    const char *last = point < end && *point == '.' ? skip_digits(point + 1, end) : point;
    ptrdiff_t exponent;
    if (point == first || !read_exponent(last, end, &exponent))
        return KT_NO_TIME;

    int64_t number = 0;
    ptrdiff_t wanted = point - first + scale + exponent; /* Digits in the result. */
    for (const char *at = first; at < last && wanted >= 0; at++) {
        if (at == point)
            continue;
        bool fits =
            wanted-- > 0 ? append_digit(&number, *at - '0') : !ckd_add(&number, number, *at >= '5');
        if (!fits)
            return KT_NO_TIME;
    }
    for (; wanted > 0 && number; wanted--)
        if (!append_digit(&number, 0))
            return KT_NO_TIME;
    return negative ? -number : number;
}

struct kt_word kt_word_without_api_version(struct kt_word name)
{
    size_t stem = name.length;
    while (stem > 0 && is_digit(name.text[stem - 1]))
        stem--;
    if (name.length - stem >= 4 && stem > 2 && !memcmp(name.text + stem - 2, "_v", 2))
        name.length = stem - 2;
    return name;
}

uint32_t kt_word_to_overhead(struct kt_word title)
{
    /* nsys and Kineto word these a little differently. */
    static const struct kt_meaning kinds[] = {
        {KT_WORD("Command Buffer Full"), KT_OVERHEAD_QUEUE_FULL},
        {KT_WORD("Module Loading"), KT_OVERHEAD_MODULE_LOAD},
        {KT_WORD("Function Loading"), KT_OVERHEAD_FUNCTION_LOAD},
        {KT_WORD("Compiler"), KT_OVERHEAD_JIT},
        {KT_WORD("Buffer"), KT_OVERHEAD_PROFILER},
        {KT_WORD("Instrumentation"), KT_OVERHEAD_PROFILER},
        {KT_WORD("Resource"), KT_OVERHEAD_PROFILER},
        {KT_WORD(""), 0},
    };
    return (uint32_t)kt_word_search(title, kinds);
}

uint32_t kt_narrow(int64_t number)
{
    return number >= 0 && number < KT_UNKNOWN ? (uint32_t)number : KT_UNKNOWN;
}

uint64_t kt_widen(int64_t number)
{
    return number >= 0 ? (uint64_t)number : KT_UNKNOWN64;
}
