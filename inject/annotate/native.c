#include "native.h"

#include <setjmp.h>
#include <string.h>
#include <sys/param.h>
#include <unwind.h>

#include "modules.h"

enum { KNOWN_MODULES = 16 };

/* One capture's state. */
struct search {
    jmp_buf way_out;
    unsigned module_count;
    struct known_module {
        struct kt_module module;
        const char *description; /* Where it was written for an earlier frame. */
        size_t length;
    } modules[KNOWN_MODULES];
};

[[gnu::tls_model("initial-exec")]] static thread_local struct search *this_search;

static struct known_module *module_of(struct search *search, uintptr_t address)
{
    for (unsigned i = 0; i < MIN(search->module_count, KNOWN_MODULES); i++)
        if (address >= search->modules[i].module.start && address < search->modules[i].module.end)
            return &search->modules[i];
    struct kt_module module;
    if (!kt_module_find(address, &module))
        return nullptr;
    struct known_module *known = &search->modules[search->module_count++ % KNOWN_MODULES];
    *known = (struct known_module){.module = module};
    return known;
}

/* .eh_frame_hdr in the one form that linkers write. Offsets count from its start. */
struct frame_index {
    uint8_t version, frames_encoding, count_encoding, entry_encoding;
    int32_t frames;
    uint32_t count;
    struct index_entry {
        int32_t function, description;
    } entries[];
};
enum { UDATA4 = 0x03, PCREL_SDATA4 = 0x1b, DATAREL_SDATA4 = 0x3b };

/* The start of an FDE, whose addresses take 8 bytes each in the large code model. */
struct [[gnu::packed]] frame_description {
    uint32_t length, common_part;
    union [[gnu::packed]] {
        int32_t narrow[2];
        int64_t wide[2];
    } start_and_size;
};

static const void *find_description(const struct frame_index *index, uintptr_t address,
                                    uintptr_t *function)
{
    if (!index || index->version != 1 || index->frames_encoding != PCREL_SDATA4 ||
        index->count_encoding != UDATA4 || index->entry_encoding != DATAREL_SDATA4 || !index->count)
        return nullptr;
    intptr_t offset = (intptr_t)(address - (uintptr_t)index);
    const struct index_entry *entry = index->entries;
    for (size_t left = index->count; left > 1; left -= left / 2)
        if (entry[left / 2].function <= offset)
            entry += left / 2;
    const struct frame_description *found =
        (const void *)((const char *)index + entry->description);
    *function = (uintptr_t)index + (uintptr_t)(intptr_t)entry->function;
    bool is_narrow = found->start_and_size.narrow[1] > 0;
    int64_t size = is_narrow ? found->start_and_size.narrow[1] : found->start_and_size.wide[1];
    return address - *function < (uint64_t)size ? found : nullptr;
}

struct unwinder_bases {
    uintptr_t text, data, function;
};

/* The tracer has a hidden copy of libgcc's unwinder, which calls this. Its own version needs the
 * glibc that it was built with, and goes on to read the code at an address that no module holds. */
const void *_Unwind_Find_FDE(uintptr_t address, struct unwinder_bases *bases);
const void *_Unwind_Find_FDE(uintptr_t address, struct unwinder_bases *bases)
{
    const struct known_module *known = module_of(this_search, address);
    if (!known)
        _longjmp(this_search->way_out, 1);
    *bases = (struct unwinder_bases){};
    return find_description(known->module.frame_index, address, &bases->function);
}

static _Unwind_Reason_Code note_frame(struct _Unwind_Context *frame, void *data)
{
    struct kt_walk *walk = data;
    walk->addresses[walk->depth] = _Unwind_GetIP(frame);
    if (!walk->addresses[walk->depth]) /* Beyond the outermost frame. */
        return _URC_END_OF_STACK;
    uintptr_t place = _Unwind_GetCFA(frame) - sizeof(uintptr_t) - (uintptr_t)walk->base;
    if ((intptr_t)place < 0 && walk->depth == 0) /* The walk's own frames. */
        return _URC_NO_REASON;
    walk->places[walk->depth++] = (uint32_t)MIN(place, UINT32_MAX);
    bool is_last =
        walk->depth == KT_MAX_NATIVE_FRAMES || _Unwind_GetRegionStart(frame) == walk->last_function;
    return is_last ? _URC_END_OF_STACK : _URC_NO_REASON;
}

/* It goes outwards and stops at the first difference, so it reads only frames that are there. */
[[gnu::no_sanitize("address", "thread")]] static bool is_repeated(const struct kt_walk *walk)
{
    for (uint32_t i = 0; i < walk->depth; i++)
        if (walk->places[i] == UINT32_MAX ||
            *(const uintptr_t *)(walk->base + walk->places[i]) != walk->addresses[i])
            return false;
    return true;
}

[[gnu::noinline]] static void unwind(struct search *search, struct kt_walk *walk)
{
    this_search = search;
    if (!_setjmp(search->way_out))
        _Unwind_Backtrace(note_frame, walk);
    this_search = nullptr;
}

static const struct kt_walk *find_walk(struct search *search, struct kt_walks *walks,
                                       const char *base, uintptr_t last_function)
{
    for (struct kt_walk *walk = walks->recent; walk < walks->recent + KT_REMEMBERED_WALKS; walk++)
        if (walk->base == base && walk->last_function == last_function && is_repeated(walk))
            return walk;
    struct kt_walk *walk = &walks->recent[walks->count++ % KT_REMEMBERED_WALKS];
    walk->base = base;
    walk->last_function = last_function;
    walk->depth = 0;
    unwind(search, walk);
    return walk;
}

static void put_frame(struct known_module *known, uintptr_t address, struct kt_pen *pen)
{
    char *line = pen->at;
    kt_pen_bytes(pen, "n\t", 2);
    kt_pen_hex(pen, address - known->module.bias, 1);
    kt_pen_bytes(pen, "\t", 1);
    if (known->description) {
        kt_pen_bytes(pen, known->description, known->length);
    } else {
        known->description = pen->at;
        kt_module_describe(&known->module, pen);
        known->length = (size_t)(pen->at - known->description);
    }
    if (pen->is_full)
        pen->at = line;
}

[[gnu::noinline]] void kt_native_frames(struct kt_walks *walks, uintptr_t last_function,
                                        struct kt_pen *pen)
{
    struct search search;
    search.module_count = 0;
    const struct kt_walk *walk =
        find_walk(&search, walks, __builtin_frame_address(0), last_function);
    const struct known_module *own = module_of(&search, (uintptr_t)kt_native_frames);
    uintptr_t own_bias = own ? own->module.bias : 0;
    for (uint32_t i = 0; i < walk->depth && !pen->is_full; i++) {
        struct known_module *known = module_of(&search, walk->addresses[i] - 1);
        if (known && known->module.bias != own_bias)
            put_frame(known, walk->addresses[i], pen);
    }
}
