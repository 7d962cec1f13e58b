#ifndef KT_PEN_H
#define KT_PEN_H

#include <stddef.h>
#include <stdint.h>

/* Writes UTF-8 into a fixed buffer, much faster than snprintf, and whatever the program's locale.
 * What does not fit is left out, and so is all that follows it. It adds no NUL. */
struct kt_pen {
    char *at, *end;
    bool is_full;
};

void kt_pen_bytes(struct kt_pen *pen, const char *bytes, size_t length);
void kt_pen_character(struct kt_pen *pen, uint32_t code_point);
void kt_pen_decimal(struct kt_pen *pen, uint32_t number);
void kt_pen_hex(struct kt_pen *pen, uint64_t number, int least_digits);

/* As many whole characters as fit. */
void kt_pen_text(struct kt_pen *pen, const char *text);

/* Puts a space for each tab and line break since `from`, and ends the field with `separator`. */
void kt_pen_end_field(struct kt_pen *pen, char *from, char separator);

#endif /* KT_PEN_H */
