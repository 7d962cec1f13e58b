#include "report/prose.h"

#include <stdarg.h>
#include <stdint.h>

#include "analysis/must.h"
#include "report/terminal.h"

enum { WIDEST_PARAGRAPH = 100 };

void kt_prose_begin(struct kt_prose *prose)
{
    prose->stream = open_memstream(&prose->text, &prose->length);
    kt_must(prose->stream != nullptr);
}

void kt_prose_add(struct kt_prose *prose, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    kt_must(vfprintf(prose->stream, format, arguments) >= 0);
    va_end(arguments);
}

char *kt_prose_end(struct kt_prose *prose)
{
    kt_must(fclose(prose->stream) == 0);
    if (prose->length && prose->text[prose->length - 1] == ' ')
        prose->text[prose->length - 1] = '\0';
    return prose->text;
}

void kt_prose_print(struct kt_prose *prose, FILE *file, size_t width, const char *lead)
{
    char *text = kt_prose_end(prose);
    bool is_too_wide = width > WIDEST_PARAGRAPH && width != SIZE_MAX;
    kt_terminal_wrap(file, is_too_wide ? WIDEST_PARAGRAPH : width, lead, text);
    free(text);
}
