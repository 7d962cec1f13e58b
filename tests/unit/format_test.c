#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/array.h"
#include "format/chunk.h"
#include "format/writer.h"
#include "ktrace/reader.h"
#include "unit.h"

constexpr int64_t SECOND = 1'000'000'000;
#define UNIX_OFFSET (1700000000 * SECOND)

/* A file in memory, and the events that went into it. An event's `address` is its index. */
struct recording {
    KT_ARRAY(unsigned char) bytes;
    KT_ARRAY(struct kt_event) events;
    KT_ARRAY(size_t) chunk_ends;
};

static void append(void *sink, const void *bytes, size_t length)
{
    struct recording *recording = sink;
    assert_true(KT_RESERVE(recording->bytes, recording->bytes.count + length));
    memcpy(recording->bytes.items + recording->bytes.count, bytes, length);
    recording->bytes.count += length;
    assert_true(KT_PUSH(recording->chunk_ends, recording->bytes.count));
}

static void release(struct recording *recording)
{
    free(recording->bytes.items);
    free(recording->events.items);
    free(recording->chunk_ends.items);
}

static struct kt_writer *start_writer(struct recording *recording, uint32_t pid)
{
    struct kt_process process = kt_unknown_process;
    process.pid = pid;
    process.start_ns = 0;
    return kt_writer_create(
        &(struct kt_writer_config){7, 100 + pid, UNIX_OFFSET, &process, append, recording});
}

static const char *name_of(uint32_t number, char buffer[32])
{
    snprintf(buffer, 32, "name %u", number);
    return number == KT_UNKNOWN ? nullptr : buffer;
}

static void add(struct recording *recording, struct kt_writer *writer, struct kt_event event)
{
    char name[32], detail[32];
    event.address = recording->events.count;
    assert_true(KT_PUSH(recording->events, event));
    kt_writer_add_detailed(writer, &event, name_of(event.name, name),
                           name_of(event.detail, detail));
}

/* Each field is unknown, or one of a few values, or anything. */
static struct kt_event random_event(uint64_t *seed, int64_t now_ns, int variety)
{
    struct kt_event event = kt_unknown_event;
    unsigned char *bytes = (unsigned char *)&event;
    for (size_t at = 0; at < sizeof event; at += 4) {
        uint32_t word = (uint32_t)draw_bits(seed, variety);
        if (draw(seed) % 3)
            memcpy(bytes + at, &word, 4);
    }
    event.kind = KT_CALL + (uint32_t)draw_below(seed, KT_SAMPLES);
    event.device = (uint32_t)draw_below(seed, 3);
    event.start_ns = now_ns - (int64_t)(draw_bits(seed, 36) % (uint64_t)(now_ns + 1));
    event.end_ns = event.start_ns + (int64_t)draw_bits(seed, 45);
    return event;
}

static void record(struct recording *recording, uint64_t seed, uint32_t writer_count, int events,
                   int flush_odds)
{
    unsigned char header[KT_CHUNK_HEADER_BYTES];
    kt_chunk_encode_file_header(7, 1, header);
    append(recording, header, sizeof header);
    struct kt_writer *writers[4];
    for (uint32_t pid = 0; pid < writer_count; pid++) {
        writers[pid] = start_writer(recording, pid);
        kt_writer_flush(writers[pid], 0, 0);
    }
    int64_t now_ns = 0;
    int variety = 1 + (int)draw_below(&seed, 32);
    for (int i = 0; i < events; i++) {
        now_ns += (int64_t)draw_bits(&seed, 33);
        struct kt_event event = random_event(&seed, now_ns, variety);
        event.process = (uint32_t)draw_below(&seed, writer_count);
        add(recording, writers[event.process], event);
        if (draw_below(&seed, flush_odds) == 0)
            kt_writer_flush(writers[event.process], now_ns, 0);
    }
    for (uint32_t pid = 0; pid < writer_count; pid++) {
        kt_writer_end(writers[pid], now_ns, "exit");
        kt_writer_destroy(writers[pid]);
    }
}

/* nullptr if the bytes are refused. */
static struct kt_reader *open_bytes(const void *bytes, size_t length)
{
    int fd = memfd_create("trace", 0);
    assert_int_equal(write(fd, bytes, length), length);
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    struct kt_error err;
    struct kt_reader *reader = kt_reader_create((const char *[]){path}, 1, &err);
    close(fd);
    return reader;
}

struct outcome {
    size_t events, unnamed;
    bool is_complete;
};

/* Checks that the events are in order, and each is one that was written, once. */
static struct outcome read_back(const struct recording *recording, const void *bytes, size_t length)
{
    struct outcome outcome = {};
    struct kt_reader *reader = open_bytes(bytes, length);
    if (!reader)
        return outcome;
    const struct kt_trace *trace = kt_reader_borrow_trace(reader);
    bool *is_seen = test_calloc(recording->events.count + 1, 1);
    struct kt_error err;
    int status;
    for (int64_t previous_ns = 0; (status = kt_reader_advance(reader, &err)) > 0;
         outcome.events++) {
        struct kt_event event = *kt_reader_borrow_event(reader);
        assert_true(event.start_ns >= previous_ns);
        previous_ns = event.start_ns;
        assert_true(event.address < recording->events.count && !is_seen[event.address]);
        is_seen[event.address] = true;

        const struct kt_event *written = &recording->events.items[event.address];
        char name[32];
        if (event.name != KT_UNKNOWN)
            assert_string_equal(trace->names[event.name], name_of(written->name, name));
        if (event.detail != KT_UNKNOWN)
            assert_string_equal(trace->names[event.detail], name_of(written->detail, name));
        outcome.unnamed += (event.name == KT_UNKNOWN && written->name != KT_UNKNOWN) ||
                           (event.detail == KT_UNKNOWN && written->detail != KT_UNKNOWN);
        if (trace->processes[event.process].pid != KT_UNKNOWN)
            assert_int_equal(trace->processes[event.process].pid, written->process);
        event.start_ns += trace->start_unix_ns - UNIX_OFFSET;
        event.end_ns += trace->start_unix_ns - UNIX_OFFSET;
        event.name = written->name;
        event.detail = written->detail;
        event.process = written->process;
        event.gpu = written->gpu;
        assert_memory_equal(&event, written, sizeof event);
    }
    assert_int_equal(status, 0);
    outcome.is_complete = trace->loss_count == 0;
    test_free(is_seen);
    kt_reader_destroy(reader);
    return outcome;
}

static void check_round_trip(uint64_t seed, uint32_t writers, int events, int flush_odds)
{
    struct recording recording = {};
    record(&recording, seed, writers, events, flush_odds);
    struct outcome outcome = read_back(&recording, recording.bytes.items, recording.bytes.count);
    assert_true(outcome.is_complete);
    assert_int_equal(outcome.events, events);
    assert_int_equal(outcome.unnamed, 0);
    release(&recording);
}

TEST(every_field_comes_back)
{
    for (uint64_t seed = 0; seed < 40; seed++)
        check_round_trip(seed, 1 + seed % 4, (int)(seed * seed), 1 + (int)seed * 5);
}

TEST(full_buffers_are_written_unasked)
{
    check_round_trip(41, 1, 40000, 1 << 30);
}

TEST(names_outlive_the_writers_table_of_them)
{
    struct recording recording = {};
    struct kt_writer *writer = start_writer(&recording, 0);
    struct kt_event event = kt_unknown_event;
    event.kind = KT_CALL;
    event.process = 0;
    for (uint32_t i = 0; i < 120000; i++) {
        event.name = i % 110000;
        event.start_ns = event.end_ns = i;
        add(&recording, writer, event);
    }
    kt_writer_end(writer, SECOND, "exit");
    kt_writer_destroy(writer);
    struct outcome outcome = read_back(&recording, recording.bytes.items, recording.bytes.count);
    assert_int_equal(outcome.events, 120000);
    assert_int_equal(outcome.unnamed, 0);
    release(&recording);
}

/* The events in a stretch of whole chunks. */
static size_t count_events(const struct recording *recording, size_t from, size_t to)
{
    return from == to ? 0 : read_back(recording, recording->bytes.items + from, to - from).events;
}

TEST(a_cut_at_any_byte_keeps_the_whole_chunks)
{
    struct recording recording = {};
    record(&recording, 5, 2, 12, 4);
    size_t chunk = 0, expected = 0;
    for (size_t length = 0, start = 0; length < recording.bytes.count; length++) {
        if (length == recording.chunk_ends.items[chunk]) {
            expected += count_events(&recording, start, length);
            start = recording.chunk_ends.items[chunk++];
        }
        struct outcome outcome = read_back(&recording, recording.bytes.items, length);
        assert_false(outcome.is_complete);
        assert_int_equal(outcome.events, expected);
    }
    assert_int_equal(expected, 12);
    release(&recording);
}

TEST(any_changed_byte_costs_only_its_chunk)
{
    struct recording recording = {};
    record(&recording, 6, 2, 12, 4);
    uint64_t seed = 6;
    for (size_t chunk = 0, at = 0; chunk < recording.chunk_ends.count; chunk++) {
        size_t end = recording.chunk_ends.items[chunk], lost = count_events(&recording, at, end);
        for (; at < end; at++) {
            unsigned char change = (unsigned char)(1 + draw_below(&seed, 255));
            recording.bytes.items[at] ^= change;
            struct outcome outcome =
                read_back(&recording, recording.bytes.items, recording.bytes.count);
            recording.bytes.items[at] ^= change;
            assert_false(outcome.is_complete);
            assert_int_equal(outcome.events, 12 - lost);
        }
    }
    release(&recording);
}

TEST(a_segment_needs_nothing_before_it)
{
    struct recording recording = {};
    record(&recording, 8, 1, 400, 10);
    int segments = 0;
    for (size_t chunk = 0; chunk + 1 < recording.chunk_ends.count; chunk++) {
        const unsigned char *start = recording.bytes.items + recording.chunk_ends.items[chunk];
        size_t length = recording.bytes.count - recording.chunk_ends.items[chunk];
        struct kt_chunk_header header;
        assert_true(kt_chunk_decode_header(start, length, &header));
        if (!(header.flags & KT_CHUNK_STARTS_SEGMENT))
            continue;
        struct outcome outcome = read_back(&recording, start, length);
        assert_int_equal(outcome.unnamed, 0);
        assert_int_equal(outcome.is_complete, segments++ == 0);
    }
    assert_true(segments > 3);
    release(&recording);
}

static size_t count_open(const struct recording *recording)
{
    struct kt_reader *reader = open_bytes(recording->bytes.items, recording->bytes.count);
    struct kt_error err;
    size_t count = 0;
    while (kt_reader_advance(reader, &err) > 0)
        count += kt_reader_borrow_event(reader)->end_ns == KT_NO_TIME;
    kt_reader_destroy(reader);
    return count;
}

TEST(open_work_holds_until_the_next_flush_and_is_not_repeated_at_each)
{
    struct recording recording = {};
    struct kt_writer *writer = start_writer(&recording, 0);
    struct kt_event open = kt_unknown_event;
    open.kind = KT_KERNEL;
    for (int64_t now_ns = 0; now_ns < 60 * SECOND; now_ns += SECOND / 2) {
        open.start_ns = now_ns;
        kt_writer_add(writer, &open, "stuck");
        kt_writer_flush(writer, now_ns, now_ns);
    }
    assert_int_equal(count_open(&recording), 1);
    assert_in_range(recording.chunk_ends.count, 20, 60);
    kt_writer_flush(writer, 60 * SECOND, 60 * SECOND);
    assert_int_equal(count_open(&recording), 0);
    kt_writer_destroy(writer);
    release(&recording);
}

RUN_TESTS(CASE(every_field_comes_back), CASE(full_buffers_are_written_unasked),
          CASE(names_outlive_the_writers_table_of_them),
          CASE(a_cut_at_any_byte_keeps_the_whole_chunks),
          CASE(any_changed_byte_costs_only_its_chunk), CASE(a_segment_needs_nothing_before_it),
          CASE(open_work_holds_until_the_next_flush_and_is_not_repeated_at_each))
