#include "report/places/stacks.h"

#include <inttypes.h>
#include <string.h>

#include "report/places/texts.h"
#include "report/terminal.h"

enum { FIELDS = 4 };

/* Moves *text to the next line. False for a line that is no frame. */
static bool read_frame(struct kt_catalog **texts, const char **text, struct kt_frame *frame)
{
    const char *fields[FIELDS] = {*text}, *end = strchrnul(*text, '\n');
    *text = end + (*end != '\0');
    for (int i = 1; i < FIELDS; i++) {
        const char *tab = memchr(fields[i - 1], '\t', (size_t)(end - fields[i - 1]));
        if (!tab)
            return false;
        fields[i] = tab + 1;
    }
    const bool is_python = strncmp(fields[0], "p\t", 2) == 0;
    if (!is_python && strncmp(fields[0], "n\t", 2) != 0)
        return false;
    const uint64_t number =
        *fields[1] == '\t' ? 0 : strtoull(fields[1], nullptr, is_python ? 10 : 16);
    const char *third = kt_texts_keep(texts, fields[2], (size_t)(fields[3] - 1 - fields[2]));
    const char *path = kt_texts_keep(texts, fields[3], (size_t)(end - fields[3]));
    if (is_python)
        *frame = (struct kt_frame){.file = path,
                                   .function = *third ? third : nullptr,
                                   .line = number < UINT32_MAX ? (uint32_t)number : 0};
    else
        *frame = (struct kt_frame){.module = path, .build_id = third, .address = number};
    return !is_python || *path;
}

/* A walk through the native frames and then Python's, which called them. */
struct walk {
    struct kt_symbols *symbols;
    const struct kt_trace *trace;
    enum kt_owner opens; /* The binaries of this owner, and of those before it. */
    bool (*visit)(void *context, const struct kt_frame *frame, enum kt_owner owner);
    void *context;
    struct kt_frame callee;
};

static bool visit(struct walk *walk, const struct kt_frame *frame)
{
    enum kt_owner owner = kt_owner_of_frame(frame, &walk->callee);
    walk->callee = *frame;
    return walk->visit(walk->context, frame, owner);
}

static bool visit_inlined(struct walk *walk, const struct kt_frame *frame)
{
    if (!frame->module || kt_owner_of_module(frame->module) > walk->opens)
        return visit(walk, frame);
    const struct kt_frames *frames =
        kt_symbols_resolve(walk->symbols, *frame, walk->trace->start_unix_ns);
    for (size_t i = 0; i < frames->list.count; i++)
        if (!visit(walk, &frames->list.items[i]))
            return false;
    return true;
}

static void walk_stack(struct walk *walk, uint32_t stack)
{
    for (int is_native = 1; is_native >= 0; is_native--) {
        struct kt_frame frame;
        for (const char *text = walk->trace->names[stack]; *text;) {
            if (read_frame(&walk->symbols->texts, &text, &frame) &&
                (frame.module != nullptr) == is_native && !visit_inlined(walk, &frame))
                return;
        }
    }
}

struct choice {
    struct kt_frame frame;
    enum kt_owner owner;
};

static bool choose(void *context, const struct kt_frame *frame, enum kt_owner owner)
{
    struct choice *best = context;
    if (owner < best->owner)
        *best = (struct choice){*frame, owner};
    return owner != KT_OWNER_USER;
}

static void add_position(struct kt_prose *prose, const struct kt_frame *frame, bool in_full)
{
    const char *path = frame->file ? frame->file : frame->module ? frame->module : "";
    kt_prose_add(prose, "%s", in_full ? path : basename(path));
    if (frame->line)
        kt_prose_add(prose, ":%" PRIu32, frame->line);
    else if (!frame->file)
        kt_prose_add(prose, "%s0x%" PRIx64, *path ? "+" : "", frame->address);
}

static struct kt_site *find_site(struct kt_stacks *stacks, const struct kt_frame *frame)
{
    const uint64_t path = frame->file ? (uintptr_t)frame->file : ~(uintptr_t)frame->module;
    const uint64_t position = frame->file ? frame->line : frame->address;
    struct kt_site *site = kt_map_get(&stacks->sites, path, position);
    if (!site) {
        struct kt_prose prose;
        kt_prose_begin(&prose);
        add_position(&prose, frame, false);
        site = KT_NEW(struct kt_site);
        site->frame = *frame;
        site->text = kt_texts_keep(&stacks->symbols.texts, kt_prose_end(&prose), SIZE_MAX);
        free(prose.text);
        kt_must(kt_map_put(&stacks->sites, path, position, site));
    }
    return site;
}

const struct kt_site *kt_stacks_site(struct kt_stacks *stacks, const struct kt_trace *trace,
                                     uint32_t stack)
{
    static struct kt_site none;
    if (stack == KT_UNKNOWN)
        return nullptr;
    struct kt_site *site = kt_map_get(&stacks->by_stack, 0, stack);
    if (!site) {
        struct choice best = {.owner = KT_OWNERS};
        struct walk walk = {&stacks->symbols, trace, KT_OWNER_USER, choose, .context = &best};
        walk_stack(&walk, stack);
        if (best.owner == KT_OWNER_LIBRARY && !best.frame.file) { /* It was passed over unopened. */
            best.frame =
                *kt_symbols_resolve(&stacks->symbols, best.frame, trace->start_unix_ns)->list.items;
            best.frame.lacks = KT_LACKS_NOTHING; /* Nothing that its user could mend. */
        }
        site = best.owner == KT_OWNERS ? &none : find_site(stacks, &best.frame);
        kt_must(kt_map_put(&stacks->by_stack, 0, stack, site));
    }
    return site == &none ? nullptr : site;
}

void kt_site_advise(const struct kt_site *site, struct kt_prose *prose)
{
    const char *name = basename(site->frame.module);
    if (site->frame.lacks == KT_LACKS_LINES)
        kt_prose_add(prose, "build %s with -g, and do not strip it", name);
    else
        kt_prose_add(prose, "put the %s that was traced in a folder of KTRACE_DEBUG_PATH, as %s",
                     name,
                     site->frame.lacks == KT_LACKS_BINARY ? "it is not at its path"
                                                          : "another build is at its path");
}

void kt_site_describe(const struct kt_site *site, struct kt_prose *prose)
{
    enum { FUNCTION_WIDTH = 60 };
    kt_prose_add(prose, "%s", site->text);
    if (site->frame.function) {
        kt_prose_add(prose, " in ");
        kt_terminal_put(prose->stream, site->frame.function, FUNCTION_WIDTH);
    }
    if (site->frame.lacks) {
        kt_prose_add(prose, " (for the line, ");
        kt_site_advise(site, prose);
        kt_prose_add(prose, ")");
    }
}

struct page {
    FILE *file;
    size_t width;
};

static bool print_frame(void *context, const struct kt_frame *frame, enum kt_owner owner)
{
    const struct page *page = context;
    if (owner == KT_OWNER_RUNTIME)
        return true;
    struct kt_prose prose;
    kt_prose_begin(&prose);
    kt_prose_add(&prose, "    ");
    add_position(&prose, frame, frame->file != nullptr);
    if (frame->function)
        kt_prose_add(&prose, " in %s", frame->function);
    kt_terminal_put(page->file, kt_prose_end(&prose), 2 * page->width);
    fputc('\n', page->file);
    free(prose.text);
    return true;
}

void kt_stacks_print(struct kt_stacks *stacks, const struct kt_trace *trace, uint32_t stack,
                     FILE *file, size_t width)
{
    struct page page = {file, width};
    struct walk walk = {&stacks->symbols, trace, KT_OWNER_LIBRARY, print_frame, .context = &page};
    walk_stack(&walk, stack);
}

void kt_stacks_release(struct kt_stacks *stacks)
{
    kt_map_clear(&stacks->by_stack, nullptr);
    kt_map_clear(&stacks->sites, free);
    kt_symbols_release(&stacks->symbols);
}
