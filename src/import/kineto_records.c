#include "import/kineto_records.h"

#include <stdlib.h>
#include <string.h>

#include "base/fail.h"

/* The meanings of top-level keys, besides enum kt_kineto_fact. */
enum { IGNORED = -1, EVENTS = -2, DEVICES = -3, DISTRIBUTED = -4 };

/* The meanings of a record's keys, besides IGNORED and enum kt_kineto_number. */
enum { NAME = -2, LABEL = -3, CATEGORY = -4, PHASE = -5, ARGUMENTS = -6 };

static const struct kt_meaning top_keys[] = {
    {KT_WORD("traceEvents"), EVENTS},
    {KT_WORD("deviceProperties"), DEVICES},
    {KT_WORD("computeProperties"), DEVICES},
    {KT_WORD("distributedInfo"), DISTRIBUTED},
    {KT_WORD("baseTimeNanoseconds"), KT_KINETO_BASE_NS},
    {KT_WORD("host_name"), KT_KINETO_HOST},
    {KT_WORD("cuda_driver_version"), KT_KINETO_DRIVER_VERSION},
    {KT_WORD("cupti_version"), KT_KINETO_CUPTI_VERSION},
    {KT_WORD("WARNING"), KT_KINETO_WARNING},
    {KT_WORD(""), IGNORED},
};

static const struct kt_meaning distributed_keys[] = {
    {KT_WORD("rank"), KT_KINETO_RANK},
    {KT_WORD(""), IGNORED},
};

static const struct kt_meaning event_keys[] = {
    {KT_WORD("ph"), PHASE},
    {KT_WORD("cat"), CATEGORY},
    {KT_WORD("name"), NAME},
    {KT_WORD("pid"), KT_KINETO_PID},
    {KT_WORD("tid"), KT_KINETO_TID},
    {KT_WORD("ts"), KT_KINETO_START_NS},
    {KT_WORD("dur"), KT_KINETO_DURATION_NS},
    {KT_WORD("args"), ARGUMENTS},
    {KT_WORD(""), IGNORED},
};

static const struct kt_meaning argument_keys[] = {
    {KT_WORD("correlation"), KT_KINETO_CORRELATION},
    {KT_WORD("device"), KT_KINETO_DEVICE_ID},
    {KT_WORD("context"), KT_KINETO_CONTEXT},
    {KT_WORD("stream"), KT_KINETO_STREAM},
    {KT_WORD("registers per thread"), KT_KINETO_REGISTERS},
    {KT_WORD("shared memory"), KT_KINETO_SHARED_BYTES},
    {KT_WORD("grid"), KT_KINETO_GRID},
    {KT_WORD("block"), KT_KINETO_BLOCK},
    {KT_WORD("bytes"), KT_KINETO_BYTES},
    {KT_WORD("channel"), KT_KINETO_CHANNEL},
    {KT_WORD("graph id"), KT_KINETO_GRAPH},
    {KT_WORD("graph node id"), KT_KINETO_GRAPH_NODE},
    {KT_WORD("inDevice"), KT_KINETO_DEVICE_ID}, /* Of a copy between devices. */
    {KT_WORD("inContext"), KT_KINETO_CONTEXT},
    {KT_WORD("wait_on_stream"), KT_KINETO_AWAITED_STREAM},
    {KT_WORD("wait_on_cuda_event_record_corr_id"), KT_KINETO_AWAITED_RECORD},
    {KT_WORD("name"), LABEL},
    {KT_WORD(""), IGNORED},
};

static const struct kt_meaning device_keys[] = {
    {KT_WORD("id"), KT_KINETO_DEVICE_ID},
    {KT_WORD("name"), NAME},
    {KT_WORD("totalGlobalMem"), KT_KINETO_BYTES},
    {KT_WORD("computeMajor"), KT_KINETO_COMPUTE_MAJOR},
    {KT_WORD("computeMinor"), KT_KINETO_COMPUTE_MINOR},
    {KT_WORD("numSms"), KT_KINETO_SM_COUNT},
    {KT_WORD("maxThreadsPerMultiprocessor"), KT_KINETO_THREADS_PER_SM},
    {KT_WORD("regsPerMultiprocessor"), KT_KINETO_REGISTERS_PER_SM},
    {KT_WORD("sharedMemPerMultiprocessor"), KT_KINETO_SHARED_BYTES_PER_SM},
    {KT_WORD("maxSharedMemoryPerMultiProcessor"), KT_KINETO_SHARED_BYTES_PER_SM},
    {KT_WORD("maxThreadsPerBlock"), KT_KINETO_THREADS_PER_BLOCK},
    {KT_WORD("sharedMemPerBlock"), KT_KINETO_SHARED_BYTES},
    {KT_WORD("warpSize"), KT_KINETO_WARP_SIZE},
    {KT_WORD(""), IGNORED},
};

static const struct kt_meaning categories[] = {
    {KT_WORD("cuda_runtime"), KT_KINETO_CALL},
    {KT_WORD("cuda_driver"), KT_KINETO_CALL},
    {KT_WORD("kernel"), KT_KINETO_KERNEL},
    {KT_WORD("gpu_memcpy"), KT_KINETO_COPY},
    {KT_WORD("gpu_memset"), KT_KINETO_MEMSET},
    {KT_WORD("cuda_sync"), KT_KINETO_SYNC},
    {KT_WORD("cuda_event"), KT_KINETO_EVENT_RECORD},
    {KT_WORD("overhead"), KT_KINETO_OVERHEAD},
    {KT_WORD("user_annotation"), KT_KINETO_ANNOTATION},
    {KT_WORD("Trace"), KT_KINETO_WINDOW},
    /* As PyTorch 1.x spelled them. */
    {KT_WORD("Runtime"), KT_KINETO_CALL},
    {KT_WORD("Kernel"), KT_KINETO_KERNEL},
    {KT_WORD("Memcpy"), KT_KINETO_COPY},
    {KT_WORD("Memset"), KT_KINETO_MEMSET},
    {KT_WORD(""), KT_KINETO_UNUSED},
};

struct picker {
    const struct kt_kineto_handler *handler;
    void *context;
    bool bare;       /* The whole text is the list of events. */
    bool has_events; /* A list of events has been seen. */
    bool in_list;    /* Inside a list of events or of devices. */
    bool in_record;  /* Inside one of its objects, which may yet be of use. */
    int section;     /* The meanings of the latest keys at each depth. */
    int key;
    int argument;
    int element; /* The position within an argument's array. */
    struct kt_kineto_record record;
    char name[KT_MAX_TEXT_BYTES];
    char label[KT_MAX_TEXT_BYTES];
};

/* Depths as if a bare list had the usual object around it. */
enum { TOP = 1, LIST = 2, RECORD = 3, ARGUMENT = 4, ELEMENT = 5 };

static void start_record(struct picker *picker)
{
    struct kt_kineto_record *record = &picker->record;
    picker->in_record = true;
    record->category = picker->section == DEVICES ? KT_KINETO_DEVICE : KT_KINETO_METADATA;
    record->name = (struct kt_word){picker->name, 0};
    record->label = (struct kt_word){picker->label, 0};
    for (int i = 0; i < KT_KINETO_NUMBERS; i++)
        record->numbers[i] = KT_NO_TIME;
}

static int on_open(void *context, int depth, bool is_array)
{
    struct picker *picker = context;
    if (depth == 0) {
        picker->bare = is_array;
        picker->section = is_array ? EVENTS : IGNORED;
    }
    depth += picker->bare;
    if (depth == TOP) {
        picker->in_list = is_array && (picker->section == EVENTS || picker->section == DEVICES);
        picker->has_events |= is_array && picker->section == EVENTS;
        picker->key = IGNORED;
    } else if (depth == LIST && picker->in_list && !is_array) {
        start_record(picker);
    } else if (depth == RECORD) {
        picker->argument = IGNORED;
    } else if (depth == ARGUMENT) {
        picker->element = 0;
    }
    return 0;
}

static int on_close(void *context, int depth)
{
    struct picker *picker = context;
    depth += picker->bare;
    if (depth == TOP)
        picker->in_list = false;
    if (depth != LIST || !picker->in_record)
        return 0;
    picker->in_record = false;
    return picker->handler->record(picker->context, &picker->record);
}

static void on_key(void *context, int depth, struct kt_word key)
{
    struct picker *picker = context;
    depth += picker->bare;
    if (picker->in_record) {
        if (depth == RECORD)
            picker->key =
                kt_word_look_up(key, picker->section == EVENTS ? event_keys : device_keys);
        else if (depth == ARGUMENT && picker->key == ARGUMENTS)
            picker->argument = kt_word_look_up(key, argument_keys);
    } else if (depth == TOP) {
        picker->section = kt_word_look_up(key, top_keys);
    } else if (depth == LIST && picker->section == DISTRIBUTED) {
        picker->key = kt_word_look_up(key, distributed_keys);
    }
}

static size_t copy_text(char buffer[KT_MAX_TEXT_BYTES], struct kt_word value)
{
    size_t length = value.length < KT_MAX_TEXT_BYTES ? value.length : KT_MAX_TEXT_BYTES;
    memcpy(buffer, value.text, length);
    return length;
}

static void set_field(struct picker *picker, int key, struct kt_word value)
{
    struct kt_kineto_record *record = &picker->record;
    if (key >= 0) {
        bool in_microseconds = key == KT_KINETO_START_NS || key == KT_KINETO_DURATION_NS;
        record->numbers[key] = kt_word_to_number(value, in_microseconds ? 3 : 0);
    } else if (key == NAME) {
        record->name.length = copy_text(picker->name, value);
    } else if (key == LABEL) {
        record->label.length = copy_text(picker->label, value);
    } else if (key == CATEGORY && value.length) {
        record->category = kt_word_look_up(value, categories);
        picker->in_record = record->category != KT_KINETO_UNUSED;
    } else if (key == PHASE && value.length == 1) {
        /* Flow arrows can carry the category of the events that they join. */
        picker->in_record = !strchr("stf", *value.text);
    }
}

static int on_scalar(void *context, int depth, struct kt_word value)
{
    struct picker *picker = context;
    depth += picker->bare;
    if (!picker->in_record) {
        int fact = picker->section == DISTRIBUTED && depth == LIST ? picker->key : picker->section;
        return depth <= LIST && fact > 0 ? picker->handler->fact(picker->context, fact, value) : 0;
    }
    bool is_triple = picker->argument == KT_KINETO_GRID || picker->argument == KT_KINETO_BLOCK;
    if (depth == RECORD)
        set_field(picker, picker->key, value);
    else if (depth == ARGUMENT)
        set_field(picker, picker->argument, value);
    else if (depth == ELEMENT && is_triple && picker->element < 3)
        set_field(picker, picker->argument + picker->element++, value);
    return 0;
}

static const char *on_bad_syntax(void *context)
{
    struct picker *picker = context;
    picker->in_record = false;
    if (!picker->in_list || picker->section != EVENTS)
        return nullptr;
    return picker->bare ? "[" : "{\"traceEvents\":[";
}

int kt_kineto_read_records(const struct kt_import *import, const struct kt_kineto_handler *handler,
                           void *context, struct kt_json_outcome *outcome, struct kt_error *err)
{
    static const struct kt_json_handler json_handler = {on_open, on_close, on_key, on_scalar,
                                                        on_bad_syntax};
    struct picker *picker = calloc(1, sizeof *picker);
    if (!picker)
        return kt_fail_nomem(err);
    picker->handler = handler;
    picker->context = context;
    int status = kt_json_read(import, &json_handler, picker, outcome, err);
    if (status == 0 && !picker->has_events)
        status =
            kt_fail(err, KT_ERR_FORMAT, "%s: %s", import->path,
                    outcome->cut ? "the JSON stops before any \"traceEvents\""
                                 : "not a PyTorch trace: the JSON has no \"traceEvents\" list");
    free(picker);
    return status;
}
