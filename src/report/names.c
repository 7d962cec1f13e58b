#include "report/names.h"

#include <ctype.h>
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#include "analysis/must.h"
#include "base/catalog.h"
#include "report/terminal.h"

enum {
    /* The demangler's own limit of 1,024 is too low for CUTLASS; this one bounds its stack. */
    LONGEST_MANGLED = 8192,
    SENTENCE_NAME_BYTES = 60,
};

struct expansion {
    jmp_buf too_long;
    size_t length;
    char text[KT_MAX_TEXT_BYTES];
};

/* Back-references let a short name expand without end. */
static void append(const char *piece, size_t length, void *context)
{
    struct expansion *expansion = context;
    if (length > sizeof expansion->text - expansion->length)
        longjmp(expansion->too_long, 1);
    memcpy(expansion->text + expansion->length, piece, length);
    expansion->length += length;
}

static bool expand(const char *name, struct expansion *expansion)
{
    expansion->length = 0;
    if (setjmp(expansion->too_long))
        return false;
    return cplus_demangle_v3_callback(name, DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT, append,
                                      expansion);
}

static char *demangle(const char *name)
{
    size_t ascii = 0; /* The demangler counts bytes, and could split a character. */
    while (name[ascii] && isascii(name[ascii]))
        ascii++;
    struct expansion expansion;
    bool is_mangled = !name[ascii] && ascii <= LONGEST_MANGLED && expand(name, &expansion);
    return is_mangled ? strndup(expansion.text, expansion.length) : strdup(name);
}

static size_t length_without_parameters(const char *name)
{
    size_t length = strlen(name), depth = 0;
    for (size_t at = length; at > 1 && (depth || (at == length && name[at - 1] == ')'));) {
        at--;
        depth += name[at] == ')';
        depth -= name[at] == '(';
        if (depth == 0)
            return name[at - 1] == ' ' ? length : at;
    }
    return length;
}

/* Only a template's name has a return type, which ends at the last space outside brackets. */
static const char *skip_return_type(const char *name, const char *end)
{
    const char *start = name;
    int depth = 0;
    for (const char *at = name; at < end; at++) {
        depth += (*at == '<' || *at == '(') - (*at == '>' || *at == ')');
        if (depth == 0 && *at == ' ')
            start = at + 1;
    }
    return depth == 0 && start < end && end[-1] == '>' ? start : name;
}

/* Libraries have many functions called just "kernel", told apart by their namespace. */
static bool is_bare_kernel(const char *name)
{
    return strncasecmp(name, "kernel", 6) == 0 && name[6] != '_' &&
           !isalpha((unsigned char)name[6]);
}

static char *abbreviate(const char *name)
{
    static const char anonymous[] = "(anonymous namespace)::";
    const char *end = name + length_without_parameters(name);
    name = skip_return_type(name, end);
    char *brief = kt_allocate((size_t)(end - name) + 1), *out = brief;
    while (name < end) {
        const char *word_end = name;
        while (word_end < end && (isalnum((unsigned char)*word_end) || *word_end == '_'))
            word_end++;
        if (strncmp(name, anonymous, sizeof anonymous - 1) == 0) {
            name += sizeof anonymous - 1;
        } else if (islower((unsigned char)*name) && strncmp(word_end, "::", 2) == 0 &&
                   !is_bare_kernel(word_end + 2)) {
            name = word_end + 2;
        } else {
            do
                *out++ = *name++;
            while (name < word_end);
        }
    }
    return brief;
}

struct kt_name *kt_name_create(const char *symbol)
{
    struct kt_name *name = KT_NEW(struct kt_name);
    name->full = demangle(symbol);
    kt_must(name->full != nullptr);
    name->brief = abbreviate(name->full);
    return name;
}

void kt_name_destroy(struct kt_name *name)
{
    if (!name)
        return;
    free(name->full);
    free(name->brief);
    free(name);
}

const struct kt_name *kt_names_borrow(struct kt_names *names, uint32_t name)
{
    if (name == KT_UNKNOWN)
        return nullptr;
    kt_must(KT_RESERVE(names->made, name + (size_t)1));
    struct kt_name **made = &names->made.items[name];
    if (!*made)
        *made = kt_name_create(names->trace->names[name]);
    return *made;
}

void kt_names_add_label(struct kt_names *names, const struct kt_event *label)
{
    bool is_stream = label->stream != KT_UNKNOWN;
    uint32_t id = is_stream ? label->stream : label->tid;
    if (label->name != KT_UNKNOWN && id != KT_UNKNOWN)
        kt_must(kt_map_put(is_stream ? &names->stream_labels : &names->thread_labels,
                           label->process, id, (void *)names->trace->names[label->name]));
}

const char *kt_names_of_thread(const struct kt_names *names, uint32_t process, uint32_t tid)
{
    return kt_map_get(&names->thread_labels, process, tid);
}

const char *kt_names_of_stream(const struct kt_names *names, uint32_t process, uint32_t stream)
{
    return kt_map_get(&names->stream_labels, process, stream);
}

void kt_names_release(struct kt_names *names)
{
    for (size_t i = 0; i < names->made.capacity; i++)
        kt_name_destroy(names->made.items[i]);
    free((void *)names->made.items);
    kt_map_clear(&names->thread_labels, nullptr);
    kt_map_clear(&names->stream_labels, nullptr);
}

struct kt_phrase kt_names_describe(struct kt_names *names, const struct kt_work *work)
{
    static const char *const unnamed[] = {"other work", "a call", "an unnamed kernel", "a copy",
                                          "a memset"};
    const struct kt_name *name = work->kind == KT_CALL || work->kind == KT_KERNEL
                                     ? kt_names_borrow(names, work->name)
                                     : nullptr;
    const char *text = name ? name->brief : unnamed[work->kind];
    int length = kt_whole_length(text, SENTENCE_NAME_BYTES);
    struct kt_phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%.*s%s", length, text, text[length] ? "..." : "");
    return phrase;
}

struct kt_phrase kt_names_describe_process(const struct kt_names *names, uint32_t process)
{
    const struct kt_process *facts = &names->trace->processes[process];
    char where[128] = "an unknown process";
    if (facts->pid != KT_UNKNOWN)
        snprintf(where, sizeof where, "pid %u%s%.*s", facts->pid, facts->host ? " on " : "",
                 facts->host ? kt_whole_length(facts->host, 64) : 0,
                 facts->host ? facts->host : "");
    struct kt_phrase phrase;
    if (facts->rank == KT_UNKNOWN)
        snprintf(phrase.text, sizeof phrase.text, "%s", where);
    else
        snprintf(phrase.text, sizeof phrase.text, "rank %u (%s)", facts->rank, where);
    return phrase;
}
