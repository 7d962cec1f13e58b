#include "report/terminal.h"

#include <errno.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>
#include <sys/ioctl.h>
#include <wchar.h>

#include "analysis/must.h"

enum { PIPE_WIDTH = 120, LEAST_WIDTH = 40 };

size_t kt_terminal_width(FILE *file)
{
    const char *setting = getenv("COLUMNS");
    long width = setting ? strtol(setting, nullptr, 10) : 0;
    struct winsize size;
    if (width <= 0 && ioctl(fileno(file), TIOCGWINSZ, &size) == 0)
        width = size.ws_col;
    return width <= 0 ? PIPE_WIDTH : width < LEAST_WIDTH ? LEAST_WIDTH : (size_t)width;
}

size_t kt_control_at(const char *text, unsigned *code)
{
    const unsigned char *bytes = (const unsigned char *)text;
    *code = bytes[0];
    if (bytes[0] < 0x20 || bytes[0] == 0x7f)
        return 1;
    if (bytes[0] == 0xc2 && bytes[1] >= 0x80 && bytes[1] < 0xa0) {
        *code = bytes[1];
        return 2;
    }
    if (bytes[0] != 0xe2 || (bytes[1] & 0xfe) != 0x80 || (bytes[2] & 0xc0) != 0x80)
        return 0;
    /* Line separators, and the marks that turn the direction of writing. */
    *code = 0x2000U | (bytes[1] & 1U) << 6 | (bytes[2] & 0x3fU);
    return (*code >= 0x2028 && *code <= 0x202e) || (*code >= 0x2066 && *code <= 0x2069) ? 3 : 0;
}

size_t kt_plain_length(const char *text, size_t length)
{
    const uint64_t ones = UINT64_MAX / 0xff;
    size_t plain = 0;
    for (uint64_t word; length - plain >= sizeof word; plain += sizeof word) {
        memcpy(&word, text + plain, sizeof word);
        if (((word - ' ' * ones) | (word + ones) | word) & 0x80 * ones)
            break;
    }
    while (plain < length && text[plain] >= ' ' && text[plain] < 0x7f)
        plain++;
    return plain;
}

int kt_whole_length(const char *text, size_t most)
{
    size_t length = strnlen(text, most);
    while (length && (text[length] & 0xc0) == 0x80)
        length--;
    return (int)length;
}

struct glyph {
    size_t bytes, columns;
    char spelling[12]; /* Empty if it stands for itself. */
};

static struct glyph glyph_at(const char *text)
{
    unsigned code;
    struct glyph glyph = {.bytes = kt_control_at(text, &code), .columns = 1};
    if (!glyph.bytes && code < 0x80) {
        glyph.bytes = 1;
        return glyph;
    }
    if (!glyph.bytes) {
        wchar_t character;
        glyph.bytes = mbrtowc(&character, text, strnlen(text, 4), &(mbstate_t){});
        if (glyph.bytes <= 4) {
            int columns = wcwidth(character);
            glyph.columns = columns < 0 ? 1 : (size_t)columns;
            return glyph;
        }
        glyph.bytes = 1;
        code = (unsigned char)*text;
    }
    glyph.columns = (size_t)snprintf(glyph.spelling, sizeof glyph.spelling,
                                     code < 0x100 ? "\\x%02x" : "\\u%04x", code);
    return glyph;
}

/* Goes up to `end`, or the end of the text, or the last glyph that fits. Returns where it stopped.
 */
static const char *put_glyphs(FILE *file, const char *text, const char *end, size_t width,
                              size_t *used)
{
    for (*used = 0; *text && text != end;) {
        struct glyph glyph = glyph_at(text);
        if (glyph.columns > width - *used)
            break;
        *used += glyph.columns;
        if (file && glyph.spelling[0])
            fputs_unlocked(glyph.spelling, file);
        for (size_t i = 0; file && !glyph.spelling[0] && i < glyph.bytes; i++)
            putc_unlocked(text[i], file);
        text += glyph.bytes;
    }
    return text;
}

size_t kt_terminal_put(FILE *file, const char *text, size_t width)
{
    size_t used, dots = width < 3 ? width : 3;
    const size_t length = strnlen(text, width), seen = length + (text[length] != '\0');
    if (kt_plain_length(text, seen) == seen) {
        dots = text[length] ? dots : 0;
        if (file)
            fwrite_unlocked(text, 1, length - dots, file);
        if (file && dots)
            fwrite_unlocked("...", 1, dots, file);
        return length;
    }
    if (width == SIZE_MAX || !*put_glyphs(nullptr, text, nullptr, width, &used))
        dots = 0;
    put_glyphs(file, text, nullptr, width - dots, &used);
    if (file)
        fwrite_unlocked("...", 1, dots, file);
    return used + dots;
}

void kt_terminal_wrap(FILE *file, size_t width, const char *lead, const char *text)
{
    size_t indent = strlen(lead), used;
    fputs(lead, file);
    for (;;) {
        const char *end = put_glyphs(nullptr, text, nullptr, width - indent, &used);
        const char *space = *end ? memrchr(text, ' ', (size_t)(end - text) + 1) : nullptr;
        text = put_glyphs(file, text, space ? space : end, SIZE_MAX, &used);
        text += strspn(text, " ");
        putc('\n', file);
        if (!*text)
            return;
        fprintf(file, "%*s", (int)indent, "");
    }
}

void kt_terminal_complain(const char *format, ...)
{
    char *message;
    va_list arguments;
    va_start(arguments, format);
    kt_must(vasprintf(&message, format, arguments) >= 0);
    va_end(arguments);
    fprintf(stderr, "%s: ", program_invocation_short_name);
    kt_terminal_put(stderr, message, SIZE_MAX);
    putc('\n', stderr);
    free(message);
}
