/* Prints all that the reading API gives as one JSON object, leaving out what is unknown. */

#include <inttypes.h>
#include <stdio.h>

#include "ktrace/reader.h"

static const char *separator = "";

static void put_key(const char *key)
{
    printf("%s\"%s\":", separator, key);
    separator = ",";
}

static void put_text(const char *key, const char *text)
{
    if (!text)
        return;
    put_key(key);
    putchar('"');
    for (; *text; text++)
        if ((unsigned char)*text < ' ' || *text == '"' || *text == '\\')
            printf("\\u%04x", *text);
        else
            putchar(*text);
    putchar('"');
}

static void put_number(const char *key, uint64_t value, uint64_t unknown)
{
    if (value == unknown)
        return;
    put_key(key);
    printf(unknown == (uint64_t)KT_NO_TIME ? "%" PRId64 : "%" PRIu64, value);
}

static void put_triple(const char *key, const uint32_t values[3])
{
    if (values[0] == KT_UNKNOWN)
        return;
    put_key(key);
    printf("[%u,%u,%u]", values[0], values[1], values[2]);
}

static void open_record(size_t index)
{
    fputs(index ? ",\n{" : "\n{", stdout);
    separator = "";
}

#define TEXT(field) put_text(#field, record->field)
#define NUMBER(field) put_number(#field, (uint64_t)record->field, (uint64_t)unknown->field)

static void put_event(const struct kt_event *record, const struct kt_trace *trace)
{
    static const char *const kinds[] = {nullptr,    "call",  "kernel", "copy",  "memset",
                                        "overhead", "range", "mark",   "label", "samples"};
    const struct kt_event *unknown = &kt_unknown_event;
    put_text("kind", kinds[record->kind]);
    put_text("name", record->name == KT_UNKNOWN ? nullptr : trace->names[record->name]);
    put_text("detail", record->detail == KT_UNKNOWN ? nullptr : trace->names[record->detail]);
    NUMBER(start_ns), NUMBER(end_ns), NUMBER(correlation), NUMBER(process), NUMBER(tid);
    NUMBER(stream), NUMBER(graph_node);
    if (record->kind == KT_SAMPLES)
        NUMBER(stall), NUMBER(line), NUMBER(samples), NUMBER(offset);
    else
        NUMBER(channel), NUMBER(cuda_event), NUMBER(bytes), NUMBER(address);
    NUMBER(local_bytes_total), NUMBER(error), NUMBER(flags), NUMBER(device);
    NUMBER(gpu), NUMBER(context), NUMBER(stream_kind), NUMBER(graph), NUMBER(registers);
    NUMBER(static_shared_bytes), NUMBER(dynamic_shared_bytes), NUMBER(local_bytes_per_thread);
    NUMBER(direction), NUMBER(source_memory), NUMBER(target_memory), NUMBER(overhead);
    NUMBER(blocks_per_sm);
    put_triple("grid", record->grid);
    put_triple("block", record->block);
    put_triple("cluster", record->cluster);
}

static void put_process(const struct kt_process *record)
{
    const struct kt_process *unknown = &kt_unknown_process;
    TEXT(recorder), TEXT(host), TEXT(command), TEXT(environment), TEXT(ending);
    NUMBER(start_ns), NUMBER(end_ns), NUMBER(max_file_bytes), NUMBER(pid), NUMBER(rank);
    NUMBER(driver_version), NUMBER(cupti_version), NUMBER(flags);
}

static void put_gpu(const struct kt_gpu *record)
{
    const struct kt_gpu *unknown = &kt_unknown_gpu;
    TEXT(name), TEXT(uuid), NUMBER(memory_bytes), NUMBER(device), NUMBER(compute_major);
    NUMBER(compute_minor), NUMBER(sm_count), NUMBER(threads_per_sm), NUMBER(blocks_per_sm);
    NUMBER(registers_per_sm), NUMBER(shared_bytes_per_sm), NUMBER(threads_per_block);
    NUMBER(shared_bytes_per_block), NUMBER(warp_size);
}

static void put_loss(const struct kt_loss *record)
{
    const struct kt_loss *unknown = &kt_unknown_loss;
    TEXT(kind), TEXT(what), TEXT(why), NUMBER(count), NUMBER(from_ns), NUMBER(to_ns);
    NUMBER(process);
}

#define PUT_ALL(key, count, put)                                                                   \
    fputs("],\"" #key "\":[", stdout);                                                             \
    for (size_t i = 0; i < trace->count; i++)                                                      \
    open_record(i), put(&trace->key[i]), putchar('}')

int main(int argc, char **argv)
{
    struct kt_error err;
    struct kt_reader *reader =
        kt_reader_create((const char *const *)argv + 1, (size_t)argc - 1, &err);
    int status = -1;
    if (reader) {
        const struct kt_trace *trace = kt_reader_borrow_trace(reader);
        printf("{\"start_unix_ns\":%" PRId64 ",\"events\":[", trace->start_unix_ns);
        for (size_t i = 0; (status = kt_reader_advance(reader, &err)) > 0; i++) {
            open_record(i);
            put_event(kt_reader_borrow_event(reader), trace);
            putchar('}');
        }
        PUT_ALL(processes, process_count, put_process);
        PUT_ALL(gpus, gpu_count, put_gpu);
        PUT_ALL(losses, loss_count, put_loss);
        puts("]}");
    }
    kt_reader_destroy(reader);
    if (status < 0)
        fprintf(stderr, "%s\n", err.message);
    return status < 0 ? 2 : 0;
}
