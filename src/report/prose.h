#ifndef KT_PROSE_H
#define KT_PROSE_H

#include <stdio.h>

/* A text that is put together piece by piece. */
struct kt_prose {
    FILE *stream;
    char *text;
    size_t length;
};

void kt_prose_begin(struct kt_prose *prose);
[[gnu::format(printf, 2, 3)]] void kt_prose_add(struct kt_prose *prose, const char *format, ...);

/* The caller frees the result, which has no trailing space. */
char *kt_prose_end(struct kt_prose *prose);

/* Ends the text, and prints it as kt_terminal_wrap does. With SIZE_MAX, it takes one line. */
void kt_prose_print(struct kt_prose *prose, FILE *file, size_t width, const char *lead);

#endif /* KT_PROSE_H */
