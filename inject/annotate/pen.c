#include "pen.h"

#include <string.h>

enum { CONTINUATION = 0x80, CONTINUATION_MASK = 0xc0, REPLACEMENT_CHARACTER = 0xfffd };

void kt_pen_bytes(struct kt_pen *pen, const char *bytes, size_t length)
{
    pen->is_full |= length > (size_t)(pen->end - pen->at);
    if (!pen->is_full)
        pen->at = mempcpy(pen->at, bytes, length);
}

void kt_pen_character(struct kt_pen *pen, uint32_t code_point)
{
    static const unsigned char leads[] = {0, 0, 0xc0, 0xe0, 0xf0};
    if (code_point > 0x10ffff || (code_point >= 0xd800 && code_point <= 0xdfff))
        code_point = REPLACEMENT_CHARACTER;
    size_t length = 1 + (code_point > 0x7f) + (code_point > 0x7ff) + (code_point > 0xffff);
    char bytes[4];
    for (size_t i = length - 1; i > 0; i--, code_point >>= 6)
        bytes[i] = (char)(CONTINUATION | (code_point & 0x3f));
    bytes[0] = (char)(leads[length] | code_point);
    kt_pen_bytes(pen, bytes, length);
}

static inline void put_number(struct kt_pen *pen, uint64_t number, unsigned base, int least_digits)
{
    char digits[16], *end = digits + sizeof digits, *first = end;
    for (; number || end - first < least_digits; number /= base)
        *--first = "0123456789abcdef"[number % base];
    kt_pen_bytes(pen, first, (size_t)(end - first));
}

void kt_pen_decimal(struct kt_pen *pen, uint32_t number)
{
    put_number(pen, number, 10, 1);
}

void kt_pen_hex(struct kt_pen *pen, uint64_t number, int least_digits)
{
    put_number(pen, number, 16, least_digits);
}

void kt_pen_text(struct kt_pen *pen, const char *text)
{
    size_t length = strnlen(text, (size_t)(pen->end - pen->at));
    bool is_cut = text[length];
    while (length && (text[length] & CONTINUATION_MASK) == CONTINUATION)
        length--;
    kt_pen_bytes(pen, text, length);
    pen->is_full |= is_cut;
}

static void blank_out(char *from, const char *end, char unwanted)
{
    while ((from = memchr(from, unwanted, (size_t)(end - from))))
        *from = ' ';
}

void kt_pen_end_field(struct kt_pen *pen, char *from, char separator)
{
    blank_out(from, pen->at, '\t');
    blank_out(from, pen->at, '\n');
    kt_pen_bytes(pen, &separator, 1);
}
