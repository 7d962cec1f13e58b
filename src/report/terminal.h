#ifndef KT_TERMINAL_H
#define KT_TERMINAL_H

#include <stdio.h>

/* Puts texts from a trace on a terminal, which they must not be able to steer. All count columns
 * and need a UTF-8 locale. */

/* $COLUMNS, or else the terminal's, or else a width that suits a pipe. */
size_t kt_terminal_width(FILE *file);

/* How many bytes the control character at `text` has, or 0 if none is there; and its code. */
size_t kt_control_at(const char *text, unsigned *code);

/* Prints as much as fits in `width`, ending in "..." if that is not all, with control characters
 * spelled out. With no file it only measures. Returns the columns used. */
size_t kt_terminal_put(FILE *file, const char *text, size_t width);

/* Breaks at spaces. The first line starts with `lead`, and the others with as many spaces. */
void kt_terminal_wrap(FILE *file, size_t width, const char *lead, const char *text);

/* One line on standard error, after the program's name. */
[[gnu::format(printf, 1, 2)]] void kt_terminal_complain(const char *format, ...);

/* How many of these bytes, from the first on, are printable ASCII. */
size_t kt_plain_length(const char *text, size_t length);

/* The most bytes of `text`, up to `most`, that hold whole characters. */
int kt_whole_length(const char *text, size_t most);

#endif /* KT_TERMINAL_H */
