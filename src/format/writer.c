#include "format/writer.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "format/batch.h"
#include "format/pages.h"

constexpr int64_t SEGMENT_NS = 10'000'000'000;

enum {
    TEXT_BYTES = 65536,
    NAME_SLOTS = 1 << 17,
    NEW_NAME_BYTES = 8 * TEXT_BYTES,
    MAX_GPUS = 64,
    MAX_LOSSES = 64,
    WORD_BYTES = 128,
    PHRASE_BYTES = 512,
};

/* Names are known by their 64-bit hash alone, so their number costs no memory. */
struct name_slot {
    uint64_t hash;
    uint32_t id;
    uint32_t segment; /* The last that stated it; 0 in a free slot. */
};

struct kt_writer {
    struct kt_writer_config config;
    struct kt_encoder *encoder;
    uint64_t sequence;
    int64_t now_ns;
    int64_t watermark_ns;

    uint32_t segment;
    int64_t segment_start_ns;
    bool segment_is_stated;
    bool facts_changed;

    uint64_t open_fingerprint;
    int64_t open_changed_ns, open_written_ns;
    int64_t last_end_ns; /* Of any finished event. */
    bool owes_watermark; /* The last one written has not passed that. */

    struct kt_process process;
    char host[PHRASE_BYTES], command[TEXT_BYTES], environment[TEXT_BYTES];

    size_t gpu_count;
    struct kt_gpu gpus[MAX_GPUS];
    struct {
        char name[PHRASE_BYTES], uuid[WORD_BYTES];
    } gpu_texts[MAX_GPUS];

    size_t loss_count;
    struct kt_loss losses[MAX_LOSSES];
    struct loss_texts {
        char kind[WORD_BYTES], what[WORD_BYTES], why[PHRASE_BYTES];
    } loss_texts[MAX_LOSSES];

    uint32_t next_name_id;
    size_t used_name_slots;
    size_t new_name_count, new_name_bytes;
    struct kt_stored_name new_names[KT_ENCODER_ROWS];
    char new_name_texts[NEW_NAME_BYTES];
    struct name_slot name_slots[NAME_SLOTS];

    /* Host and GPU events are kept apart, because each kind's times follow on from each other. */
    struct kt_batch host_events, operations, open;
};

static const char *copy_text(char *out, size_t size, const char *text)
{
    size_t length = text ? strnlen(text, size - 1) : 0;
    if (length)
        memcpy(out, text, length);
    out[length] = '\0';
    return out;
}
#define COPY_TEXT(array, text) copy_text(array, sizeof(array), text)

struct kt_writer *kt_writer_create(const struct kt_writer_config *config)
{
    struct kt_writer *writer = kt_pages_create(sizeof *writer);
    if (!writer)
        return nullptr;
    writer->encoder = kt_encoder_create();
    if (!writer->encoder) {
        kt_writer_destroy(writer);
        return nullptr;
    }
    const struct kt_process *process = config->process;
    writer->config = *config;
    writer->process = *process;
    writer->process.host = COPY_TEXT(writer->host, process->host);
    writer->process.command = COPY_TEXT(writer->command, process->command);
    writer->process.environment = COPY_TEXT(writer->environment, process->environment);
    writer->process.ending = nullptr;
    writer->now_ns = writer->watermark_ns = process->start_ns > 0 ? process->start_ns : 0;
    writer->facts_changed = true;
    writer->last_end_ns = -1;
    kt_writer_start_segment(writer);
    return writer;
}

void kt_writer_destroy(struct kt_writer *writer)
{
    if (!writer)
        return;
    kt_encoder_destroy(writer->encoder);
    kt_pages_destroy(writer, sizeof *writer);
}

static struct kt_chunk_header begin_chunk(struct kt_writer *writer, enum kt_chunk_type type)
{
    return (struct kt_chunk_header){
        .type = (uint16_t)type,
        .job = writer->config.job,
        .writer = writer->config.id,
        .sequence = writer->sequence++,
        .first_ns = writer->now_ns,
        .last_ns = writer->now_ns,
        .watermark_ns = writer->watermark_ns,
        .clock_to_unix_ns = writer->config.clock_to_unix_ns,
    };
}

static void finish_chunk(struct kt_writer *writer, struct kt_chunk_header *header)
{
    size_t length;
    const void *chunk = kt_encoder_finish(writer->encoder, header, &length);
    if (chunk)
        writer->config.write_chunk(writer->config.sink, chunk, length);
}

static void write_definitions(struct kt_writer *writer, enum kt_chunk_type type)
{
    struct kt_chunk_header header = begin_chunk(writer, type);
    if (!writer->segment_is_stated) {
        header.flags |= KT_CHUNK_STARTS_SEGMENT;
        writer->segment_start_ns = writer->now_ns;
    }
    if (!writer->segment_is_stated || writer->facts_changed) {
        kt_encoder_add_table(writer->encoder, &kt_process_schema, &writer->process, 1);
        kt_encoder_add_table(writer->encoder, &kt_gpu_schema, writer->gpus, writer->gpu_count);
        kt_encoder_add_table(writer->encoder, &kt_loss_schema, writer->losses, writer->loss_count);
    }
    kt_encoder_add_table(writer->encoder, &kt_name_schema, writer->new_names,
                         writer->new_name_count);
    writer->segment_is_stated = true;
    writer->facts_changed = false;
    writer->new_name_count = writer->new_name_bytes = 0;
    finish_chunk(writer, &header);
}

static void write_due_definitions(struct kt_writer *writer)
{
    if (!writer->segment_is_stated || writer->facts_changed || writer->new_name_count)
        write_definitions(writer, KT_CHUNK_DEFINITIONS);
}

static void write_batch(struct kt_writer *writer, struct kt_batch *batch)
{
    write_due_definitions(writer);
    struct kt_chunk_header header =
        begin_chunk(writer, batch == &writer->open ? KT_CHUNK_OPEN : KT_CHUNK_EVENTS);
    kt_batch_encode(batch, writer->encoder, &header);
    finish_chunk(writer, &header);
}

void kt_writer_add_flags(struct kt_writer *writer, uint32_t flags)
{
    writer->facts_changed |= (writer->process.flags & flags) != flags;
    writer->process.flags |= flags;
}

void kt_writer_set_gpu(struct kt_writer *writer, const struct kt_gpu *gpu)
{
    size_t i = 0;
    while (i < writer->gpu_count && writer->gpus[i].device != gpu->device)
        i++;
    if (i == MAX_GPUS)
        return; /* Its events are kept all the same. */
    writer->gpu_count += i == writer->gpu_count;
    writer->gpus[i] = *gpu;
    writer->gpus[i].name = COPY_TEXT(writer->gpu_texts[i].name, gpu->name);
    writer->gpus[i].uuid = COPY_TEXT(writer->gpu_texts[i].uuid, gpu->uuid);
    writer->facts_changed = true;
}

void kt_writer_set_loss(struct kt_writer *writer, const struct kt_loss *loss)
{
    struct loss_texts texts = {};
    COPY_TEXT(texts.kind, loss->kind);
    COPY_TEXT(texts.what, loss->what);
    COPY_TEXT(texts.why, loss->why);
    size_t i = 0;
    while (i < writer->loss_count && memcmp(&writer->loss_texts[i], &texts, sizeof texts) != 0)
        i++;
    if (i == MAX_LOSSES) {
        write_due_definitions(writer); /* The reader keeps the one that now makes room. */
        i--;
    } else if (i == writer->loss_count) {
        writer->loss_count++;
    } else if (writer->losses[i].count == loss->count && writer->losses[i].to_ns == loss->to_ns &&
               writer->losses[i].from_ns == loss->from_ns) {
        return;
    }
    writer->loss_texts[i] = texts;
    writer->losses[i] = *loss;
    writer->losses[i].kind = writer->loss_texts[i].kind;
    writer->losses[i].what = writer->loss_texts[i].what;
    writer->losses[i].why = writer->loss_texts[i].why;
    writer->facts_changed = true;
}

static uint32_t state_name(struct kt_writer *writer, const char *name)
{
    if (writer->used_name_slots == NAME_SLOTS / 4 * 3) {
        memset(writer->name_slots, 0, sizeof writer->name_slots);
        writer->used_name_slots = 0;
    }
    size_t length = strnlen(name, TEXT_BYTES - 1);
    uint64_t hash = XXH3_64bits(name, length);
    size_t at = hash % NAME_SLOTS;
    while (writer->name_slots[at].segment && writer->name_slots[at].hash != hash)
        at = (at + 1) % NAME_SLOTS;

    struct name_slot *slot = &writer->name_slots[at];
    if (slot->segment == writer->segment)
        return slot->id;
    if (!slot->segment) {
        *slot = (struct name_slot){.hash = hash, .id = writer->next_name_id++};
        writer->used_name_slots++;
    }
    slot->segment = writer->segment;

    if (writer->new_name_count == KT_ENCODER_ROWS ||
        length >= NEW_NAME_BYTES - writer->new_name_bytes)
        write_due_definitions(writer);
    writer->new_names[writer->new_name_count++] = (struct kt_stored_name){
        .id = slot->id,
        .text = copy_text(writer->new_name_texts + writer->new_name_bytes, length + 1, name),
    };
    writer->new_name_bytes += length + 1;
    return slot->id;
}

void kt_writer_add_detailed(struct kt_writer *writer, const struct kt_event *event,
                            const char *name, const char *detail)
{
    struct kt_batch *batch = &writer->operations;
    if (event->end_ns == KT_NO_TIME)
        batch = &writer->open;
    else if (!kt_is_operation(event))
        batch = &writer->host_events;

    if (batch != &writer->open && event->end_ns > writer->last_end_ns)
        writer->last_end_ns = event->end_ns;

    if (kt_batch_is_full(batch)) {
        if (batch == &writer->open)
            return;
        write_batch(writer, batch);
    }
    uint32_t name_id = name && *name ? state_name(writer, name) : KT_UNKNOWN;
    kt_batch_add(batch, event, name_id,
                 detail && *detail ? state_name(writer, detail) : KT_UNKNOWN);
}

/* A hung job says the same at every flush. It repeats itself ever more rarely, but often enough to
 * show for how long it has hung, and once in each segment. */
static bool open_work_is_news(struct kt_writer *writer)
{
    uint64_t fingerprint = kt_batch_fingerprint(&writer->open);
    if (fingerprint != writer->open_fingerprint) {
        writer->open_fingerprint = fingerprint;
        writer->open_changed_ns = writer->now_ns;
        return true;
    }
    int64_t silent_ns = writer->now_ns - writer->open_written_ns;
    return writer->open.row_count &&
           (silent_ns >= (writer->now_ns - writer->open_changed_ns) / 8 ||
            !writer->segment_is_stated || writer->open_written_ns < writer->segment_start_ns);
}

void kt_writer_flush(struct kt_writer *writer, int64_t now_ns, int64_t watermark_ns)
{
    writer->now_ns = now_ns;
    struct kt_batch *due[3];
    size_t count = 0;
    if (writer->host_events.row_count)
        due[count++] = &writer->host_events;
    if (writer->operations.row_count)
        due[count++] = &writer->operations;
    if (open_work_is_news(writer)) {
        due[count++] = &writer->open;
        writer->open_written_ns = now_ns;
    }

    if (count || writer->facts_changed)
        write_due_definitions(writer);
    for (size_t i = 0; i < count; i++) {
        if (i == count - 1) /* Only the last chunk keeps the promise. */
            writer->watermark_ns = watermark_ns;
        write_batch(writer, due[i]);
    }
    writer->watermark_ns = watermark_ns;
    if (!count &&
        writer->owes_watermark) /* A following reader holds the last events back until then. */
        write_definitions(writer, KT_CHUNK_DEFINITIONS);
    writer->owes_watermark = watermark_ns <= writer->last_end_ns;
    kt_batch_clear(&writer->open);

    if (writer->segment_is_stated && now_ns - writer->segment_start_ns >= SEGMENT_NS)
        kt_writer_start_segment(writer);
}

void kt_writer_start_segment(struct kt_writer *writer)
{
    writer->segment++;
    writer->segment_is_stated = false;
}

void kt_writer_end(struct kt_writer *writer, int64_t now_ns, const char *ending)
{
    char text[PHRASE_BYTES];
    kt_writer_flush(writer, now_ns, now_ns);
    writer->process.ending = COPY_TEXT(text, ending);
    writer->facts_changed = true;
    write_definitions(writer, KT_CHUNK_END);
    writer->process.ending = nullptr;
}
