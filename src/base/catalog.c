#include "base/catalog.h"

#include <errno.h>
#include <iconv.h>
#include <stdckdint.h>
#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/array.h"
#include "base/map.h"

struct text {
    uint32_t name; /* Its index among the names, if it is one. */
    uint32_t gpu;  /* The GPU whose uuid it is, if any. */
    char bytes[];
};

struct kt_catalog {
    struct kt_trace trace;
    struct kt_map texts; /* By their 128-bit hash. */
    iconv_t validator;
    KT_ARRAY(const char *) names;
    KT_ARRAY(struct kt_process) processes;
    KT_ARRAY(struct kt_gpu) gpus;
    KT_ARRAY(struct kt_loss) losses;
    void (*wait)(void *context);
    void *wait_context;
};

struct kt_catalog *kt_catalog_create(void)
{
    struct kt_catalog *catalog = calloc(1, sizeof *catalog);
    if (!catalog)
        return nullptr;
    /* To UTF-8 itself, glibc would let code points past Unicode's last one through. */
    catalog->validator = iconv_open("UTF-16LE", "UTF-8");
    if ((intptr_t)catalog->validator != -1)
        return catalog;
    free(catalog);
    return nullptr;
}

void kt_catalog_destroy(struct kt_catalog *catalog)
{
    if (!catalog)
        return;
    iconv_close(catalog->validator);
    kt_map_clear(&catalog->texts, free);
    free((void *)catalog->names.items);
    free(catalog->processes.items);
    free(catalog->gpus.items);
    free(catalog->losses.items);
    free(catalog);
}

const struct kt_trace *kt_catalog_borrow_trace(const struct kt_catalog *catalog)
{
    return &catalog->trace;
}

void kt_catalog_guard(struct kt_catalog *catalog, void (*wait)(void *context), void *context)
{
    catalog->wait = wait;
    catalog->wait_context = context;
}

static void await_guard(const struct kt_catalog *catalog)
{
    if (catalog->wait)
        catalog->wait(catalog->wait_context);
}

/* Returns `result`, with the public view brought up to date. */
static uint32_t publish(struct kt_catalog *catalog, size_t result)
{
    catalog->trace = (struct kt_trace){
        .names = catalog->names.items,
        .name_count = catalog->names.count,
        .processes = catalog->processes.items,
        .process_count = catalog->processes.count,
        .gpus = catalog->gpus.items,
        .gpu_count = catalog->gpus.count,
        .losses = catalog->losses.items,
        .loss_count = catalog->losses.count,
        .start_unix_ns = catalog->trace.start_unix_ns,
    };
    return (uint32_t)result;
}

static void replace_invalid_bytes(struct kt_catalog *catalog, char *text, size_t length)
{
    while (length) {
        char scratch[512], *out = scratch;
        size_t room = sizeof scratch;
        if (iconv(catalog->validator, &text, &length, &out, &room) == (size_t)-1 && errno != E2BIG)
            *text = '?';
    }
}

static struct text *intern(struct kt_catalog *catalog, const char *bytes, size_t length)
{
    length = strnlen(bytes, length < KT_MAX_TEXT_BYTES ? length : KT_MAX_TEXT_BYTES);
    XXH128_hash_t hash = XXH3_128bits_withSeed(bytes, length, kt_map_seed);
    struct text *text = kt_map_get(&catalog->texts, hash.high64, hash.low64);
    if (text)
        return text;
    text = malloc(sizeof *text + length + 1);
    if (!text || !kt_map_put(&catalog->texts, hash.high64, hash.low64, text)) {
        free(text);
        return nullptr;
    }
    text->name = text->gpu = KT_UNKNOWN;
    memcpy(text->bytes, bytes, length);
    text->bytes[length] = '\0';
    replace_invalid_bytes(catalog, text->bytes, length);
    return text;
}

/* Points *text at the catalog's own copy. */
static bool adopt(struct kt_catalog *catalog, const char **text)
{
    if (!*text)
        return true;
    struct text *copy = intern(catalog, *text, SIZE_MAX);
    *text = copy ? copy->bytes : nullptr;
    return copy != nullptr;
}

static void rebase(int64_t *time, int64_t start)
{
    if (*time != KT_NO_TIME && ckd_sub(time, *time, start))
        *time = KT_NO_TIME;
}

uint32_t kt_catalog_add_name(struct kt_catalog *catalog, const char *text, size_t length)
{
    struct text *name = intern(catalog, text, length);
    if (name && name->name == KT_UNKNOWN && KT_PUSH(catalog->names, name->bytes))
        name->name = publish(catalog, catalog->names.count - 1);
    return name ? name->name : KT_UNKNOWN;
}

uint32_t kt_catalog_add_process(struct kt_catalog *catalog, const struct kt_process *process)
{
    if (!KT_PUSH(catalog->processes, kt_unknown_process))
        return KT_UNKNOWN;
    uint32_t index = publish(catalog, catalog->processes.count - 1);
    return kt_catalog_update_process(catalog, index, process) ? index : KT_UNKNOWN;
}

bool kt_catalog_update_process(struct kt_catalog *catalog, uint32_t index,
                               const struct kt_process *process)
{
    struct kt_process copy = *process;
    rebase(&copy.start_ns, catalog->trace.start_unix_ns);
    rebase(&copy.end_ns, catalog->trace.start_unix_ns);
    if (!adopt(catalog, &copy.recorder) || !adopt(catalog, &copy.host) ||
        !adopt(catalog, &copy.command) || !adopt(catalog, &copy.environment) ||
        !adopt(catalog, &copy.ending))
        return false;
    catalog->processes.items[index] = copy;
    return true;
}

uint32_t kt_catalog_add_gpu(struct kt_catalog *catalog, const struct kt_gpu *gpu)
{
    await_guard(catalog);
    struct text *uuid = gpu->uuid ? intern(catalog, gpu->uuid, SIZE_MAX) : nullptr;
    if (uuid && uuid->gpu != KT_UNKNOWN)
        return uuid->gpu;
    struct kt_gpu copy = *gpu;
    if (!adopt(catalog, &copy.name) || !adopt(catalog, &copy.uuid) || !KT_PUSH(catalog->gpus, copy))
        return KT_UNKNOWN;
    uint32_t index = publish(catalog, catalog->gpus.count - 1);
    if (uuid)
        uuid->gpu = index;
    return index;
}

bool kt_catalog_add_loss(struct kt_catalog *catalog, const struct kt_loss *loss)
{
    await_guard(catalog);
    struct kt_loss copy = *loss;
    rebase(&copy.from_ns, catalog->trace.start_unix_ns);
    rebase(&copy.to_ns, catalog->trace.start_unix_ns);
    if (!adopt(catalog, &copy.kind) || !adopt(catalog, &copy.what) || !adopt(catalog, &copy.why) ||
        !KT_PUSH(catalog->losses, copy))
        return false;
    publish(catalog, 0);
    return true;
}

void kt_catalog_set_start(struct kt_catalog *catalog, int64_t start_unix_ns)
{
    catalog->trace.start_unix_ns = start_unix_ns;
    for (size_t i = 0; i < catalog->processes.count; i++) {
        rebase(&catalog->processes.items[i].start_ns, start_unix_ns);
        rebase(&catalog->processes.items[i].end_ns, start_unix_ns);
    }
    for (size_t i = 0; i < catalog->losses.count; i++) {
        rebase(&catalog->losses.items[i].from_ns, start_unix_ns);
        rebase(&catalog->losses.items[i].to_ns, start_unix_ns);
    }
}
