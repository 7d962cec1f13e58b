#include "format/origin.h"

#include <stdckdint.h>
#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/fail.h"
#include "format/table.h"

enum { MAX_GAPS = 16384 };

/* Chunks with consecutive numbers, and the Unix times at which they were written. */
struct kt_sequence_range {
    uint64_t first, last;
    int64_t from_ns, to_ns;
};

struct kt_stated_loss {
    struct kt_loss loss;
    uint64_t sequence;
    char texts[];
};

/* Maps hold pointers that are not nullptr, and these hold indexes. */
static bool put_index(struct kt_map *map, uint32_t key, uint32_t index)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return index != KT_UNKNOWN && kt_map_put(map, 0, key, (void *)((uintptr_t)index + 1));
}

static uint32_t get_index(const struct kt_map *map, uint32_t key)
{
    return (uint32_t)((uintptr_t)kt_map_get(map, 0, key) - 1);
}

struct kt_origin *kt_origin_create(struct kt_catalog *catalog, int64_t clock_to_unix_ns)
{
    struct kt_process process = kt_unknown_process;
    process.recorder = "ktrace";
    uint32_t index = kt_catalog_add_process(catalog, &process);
    struct kt_origin *origin = index == KT_UNKNOWN ? nullptr : calloc(1, sizeof *origin);
    if (origin) {
        origin->catalog = catalog;
        origin->process = index;
        origin->clock_to_unix_ns = clock_to_unix_ns;
        origin->start_ns = origin->last_ns = origin->watermark_ns = origin->last_event_ns =
            KT_NO_TIME;
    }
    return origin;
}

void kt_origin_destroy(struct kt_origin *origin)
{
    if (!origin)
        return;
    kt_map_clear(&origin->names, nullptr);
    kt_map_clear(&origin->gpus, nullptr);
    kt_map_clear(&origin->loss_index, free);
    free((void *)origin->losses.items);
    free(origin->found.items);
    free(origin);
}

int64_t kt_origin_unix_time(const struct kt_origin *origin, int64_t time_ns)
{
    int64_t sum;
    if (time_ns == KT_NO_TIME || ckd_add(&sum, time_ns, origin->clock_to_unix_ns))
        return KT_NO_TIME;
    return sum >= 0 && sum < KT_MAX_TIME_NS ? sum : KT_NO_TIME;
}

int kt_origin_note_chunk(struct kt_origin *origin, const struct kt_chunk_header *header,
                         struct kt_error *err)
{
    const uint64_t sequence = header->sequence;
    if (!KT_RESERVE(origin->found, origin->found.count + 1))
        return kt_fail_nomem(err);
    struct kt_sequence_range *ranges = origin->found.items;
    size_t count = origin->found.count, at = count;
    while (at && ranges[at - 1].first > sequence)
        at--;
    if (at && ranges[at - 1].last >= sequence)
        return 0;

    int64_t written_ns = kt_origin_unix_time(origin, header->watermark_ns);
    if (!at || ranges[at - 1].last + 1 != sequence) {
        if (count == MAX_GAPS)
            return kt_fail(err, KT_ERR_FORMAT, "a process's chunks have more than %d gaps",
                           MAX_GAPS);
        memmove(ranges + at + 1, ranges + at, (count++ - at) * sizeof *ranges);
        ranges[at++] = (struct kt_sequence_range){.first = sequence, .from_ns = written_ns};
    }
    ranges[at - 1].last = sequence;
    ranges[at - 1].to_ns = written_ns;
    if (at < count && ranges[at].first == sequence + 1) {
        ranges[at - 1].last = ranges[at].last;
        ranges[at - 1].to_ns = ranges[at].to_ns;
        memmove(ranges + at, ranges + at + 1, (--count - at) * sizeof *ranges);
    }
    origin->found.count = count;

    int64_t last_ns = kt_origin_unix_time(origin, header->last_ns);
    if (last_ns > origin->last_ns)
        origin->last_ns = last_ns;
    if (written_ns > origin->watermark_ns)
        origin->watermark_ns = written_ns;
    if (header->type == KT_CHUNK_EVENTS && last_ns > origin->last_event_ns)
        origin->last_event_ns = last_ns;
    return 1;
}

static bool define_process(struct kt_origin *origin, struct kt_table *table, uint64_t sequence)
{
    struct kt_process process;
    if (sequence < origin->process_sequence || !kt_table_read(table, &process, 1))
        return true;
    origin->process_sequence = sequence;
    process.recorder = "ktrace";
    process.start_ns = origin->start_ns = kt_origin_unix_time(origin, process.start_ns);
    return kt_catalog_update_process(origin->catalog, origin->process, &process);
}

static bool define_gpu(struct kt_origin *origin, const struct kt_gpu *gpu)
{
    return get_index(&origin->gpus, gpu->device) != KT_UNKNOWN ||
           put_index(&origin->gpus, gpu->device, kt_catalog_add_gpu(origin->catalog, gpu));
}

static bool define_name(struct kt_origin *origin, const struct kt_stored_name *name)
{
    return !name->text || name->id == KT_UNKNOWN ||
           get_index(&origin->names, name->id) != KT_UNKNOWN ||
           put_index(&origin->names, name->id,
                     kt_catalog_add_name(origin->catalog, name->text, SIZE_MAX));
}

/* Losses are running totals, so the latest statement of each holds. */
static bool define_loss(struct kt_origin *origin, struct kt_loss loss, uint64_t sequence)
{
    const char **texts[] = {&loss.kind, &loss.what, &loss.why};
    uint64_t key = kt_map_seed;
    size_t bytes = 0;
    for (size_t i = 0; i < KT_COUNT(texts); i++) {
        size_t length = *texts[i] ? strlen(*texts[i]) + 1 : 0;
        key = XXH64(length ? *texts[i] : "", length, key);
        bytes += length;
    }

    struct kt_stated_loss *stated = kt_map_get(&origin->loss_index, 0, key);
    if (!stated) {
        stated = calloc(1, sizeof *stated + bytes);
        if (!stated || !kt_map_put(&origin->loss_index, 0, key, stated)) {
            free(stated);
            return false;
        }
        char *out = stated->texts;
        for (size_t i = 0; i < KT_COUNT(texts); i++) {
            const char *text = *texts[i];
            *texts[i] = text ? out : nullptr;
            out = text ? stpcpy(out, text) + 1 : out;
        }
        stated->loss = loss;
        stated->loss.process = origin->process;
        if (!KT_PUSH(origin->losses, stated))
            return false;
    }
    if (sequence >= stated->sequence) {
        stated->sequence = sequence;
        stated->loss.count = loss.count;
        stated->loss.from_ns = kt_origin_unix_time(origin, loss.from_ns);
        stated->loss.to_ns = kt_origin_unix_time(origin, loss.to_ns);
    }
    return true;
}

bool kt_origin_define(struct kt_origin *origin, const struct kt_chunk_header *header,
                      const unsigned char *payload)
{
    struct kt_table process, gpus, names, losses;
    const size_t length = header->expanded_bytes;
    if (!kt_table_open(&process, &kt_process_schema, payload, length) ||
        !kt_table_open(&gpus, &kt_gpu_schema, payload, length) ||
        !kt_table_open(&names, &kt_name_schema, payload, length) ||
        !kt_table_open(&losses, &kt_loss_schema, payload, length)) {
        origin->malformed_chunks++;
        return true;
    }
    if (header->type == KT_CHUNK_END && header->sequence >= origin->end_sequence) {
        origin->has_end = true;
        origin->end_sequence = header->sequence;
    }

    bool ok = define_process(origin, &process, header->sequence);
    for (struct kt_gpu gpu; ok && kt_table_read(&gpus, &gpu, 1);)
        ok = define_gpu(origin, &gpu);
    for (struct kt_stored_name name; ok && kt_table_read(&names, &name, 1);)
        ok = define_name(origin, &name);
    for (struct kt_loss loss; ok && kt_table_read(&losses, &loss, 1);)
        ok = define_loss(origin, loss, header->sequence);
    return ok;
}

static bool add_loss(struct kt_origin *origin, struct kt_loss loss)
{
    loss.process = origin->process;
    return loss.count == 0 || kt_catalog_add_loss(origin->catalog, &loss);
}

static bool report_missing_chunks(struct kt_origin *origin, const struct kt_process *process)
{
    const struct kt_sequence_range *ranges = origin->found.items;
    const size_t count = origin->found.count;
    struct kt_loss oldest = {
        .kind = "missing",
        .what = "chunks",
        .why = "the start of the recording is not in the files given",
        .count = ranges[0].first,
        .from_ns = process->start_ns,
        .to_ns = ranges[0].from_ns,
    };
    if (process->max_file_bytes != KT_UNKNOWN64) {
        oldest.kind = "flight-recorder";
        oldest.why = "the oldest were dropped to stay within KTRACE_MAX_SIZE";
    }

    struct kt_loss gaps = {
        .kind = "missing",
        .what = "chunks",
        .why = "they were damaged, or could not be written",
        .from_ns = ranges[0].to_ns,
        .to_ns = ranges[count - 1].from_ns,
    };
    for (size_t i = 1; i < count; i++)
        gaps.count += ranges[i].first - ranges[i - 1].last - 1;

    struct kt_loss malformed =
        kt_loss_of("damage", origin->malformed_chunks, "chunks", "their contents are malformed");
    return add_loss(origin, oldest) && add_loss(origin, gaps) && add_loss(origin, malformed);
}

bool kt_origin_has_ended(const struct kt_origin *origin)
{
    return origin->has_end &&
           origin->end_sequence == origin->found.items[origin->found.count - 1].last;
}

bool kt_origin_finish(struct kt_origin *origin)
{
    struct kt_process process =
        kt_catalog_borrow_trace(origin->catalog)->processes[origin->process];
    bool has_ended = kt_origin_has_ended(origin);
    process.start_ns = origin->start_ns;
    process.end_ns = origin->last_ns;
    process.ending = !has_ended ? nullptr : process.ending ? process.ending : "unknown";

    bool ok = report_missing_chunks(origin, &process);
    for (size_t i = 0; ok && i < origin->losses.count; i++)
        ok = add_loss(origin, origin->losses.items[i]->loss);
    if (ok && !has_ended) {
        struct kt_loss cut = kt_unknown_loss;
        cut.kind = "cut";
        cut.why = "the recording has no end: the process was killed or is still running, or the "
                  "file was cut short";
        cut.from_ns = origin->last_ns;
        ok = add_loss(origin, cut);
    }
    return ok && kt_catalog_update_process(origin->catalog, origin->process, &process);
}

bool kt_origin_resolve(struct kt_origin *origin, struct kt_event *event)
{
    event->process = origin->process;
    event->name = get_index(&origin->names, event->name);
    event->detail = get_index(&origin->names, event->detail);
    if (!kt_is_operation(event))
        return true;
    struct kt_gpu undescribed = kt_unknown_gpu;
    undescribed.device = event->device;
    bool ok = define_gpu(origin, &undescribed);
    event->gpu = get_index(&origin->gpus, event->device);
    return ok;
}
