#include "base/duration.h"

#include <string.h>
#include <strings.h>

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " \t");
}

/* Not strtod, whose decimal point is the traced program's locale's. Returns nullptr without digits.
 */
static const char *take_decimal(const char *text, long double *value)
{
    const char *start = text;
    long double scale = 1;
    for (*value = 0; *text >= '0' && *text <= '9'; text++)
        *value = *value * 10 + (*text - '0');
    for (text += *text == '.'; *text >= '0' && *text <= '9'; text++)
        *value += (scale /= 10) * (*text - '0');
    return text - start > (*start == '.') ? text : nullptr;
}

const char *kt_duration_parse(const char *text, int64_t bare_unit_ns, int64_t *ns)
{
    static const char usage[] = "expected a time such as 1.5s or 200ms";
    static const struct {
        const char *name;
        int64_t ns;
    } units[] = {
        {"ns", 1},
        {"us", 1000},
        {"\u00b5s", 1000},
        {"\u03bcs", 1000},
        {"ms", 1000000},
        {"s", 1000000000},
        {"sec", 1000000000},
        {"m", 60000000000},
        {"min", 60000000000},
        {"h", 3600000000000},
    };
    long double value;
    const char *unit = take_decimal(skip_spaces(text), &value);
    if (!unit)
        return usage;
    unit = skip_spaces(unit);
    size_t length = strcspn(unit, " \t");
    if (length == 0 && bare_unit_ns == 0 && value != 0)
        return "the time needs a unit: ns, us, ms, s, min or h";

    int64_t unit_ns = length ? -1 : bare_unit_ns;
    for (size_t i = 0; i < sizeof units / sizeof units[0]; i++)
        if (strlen(units[i].name) == length && strncasecmp(unit, units[i].name, length) == 0)
            unit_ns = units[i].ns;
    if (unit_ns < 0 || *skip_spaces(unit + length))
        return usage;
    value *= unit_ns;
    *ns = value < 0x1p62L ? (int64_t)(value + 0.5L) : (int64_t)1 << 62;
    return nullptr;
}
