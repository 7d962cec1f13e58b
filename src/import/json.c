#include "import/json.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <yajl/yajl_parse.h>
#include <zlib.h>

#include "base/fail.h"
#include "base/file.h"

#define BLOCK_BYTES (1U << 20)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define EVENT_OPENING "{\"ph\""

struct stream {
    const struct kt_import *import;
    const struct kt_json_handler *handler;
    void *context;
    struct kt_json_outcome *outcome;
    struct kt_error *err;
    yajl_handle parser;
    int depth;
    bool whole;          /* The outermost value has closed. */
    uint64_t offset;     /* Of the bytes that are being read, in the unpacked text. */
    size_t silent_bytes; /* Read since the last block that held a token. */
    /* After bad syntax: how to go on, and how much of EVENT_OPENING has just gone by. */
    const char *reopening;
    size_t matched;
};

static int on_scalar(void *context, const char *text, size_t length)
{
    struct stream *stream = context;
    stream->silent_bytes = 0;
    return !stream->handler->scalar(stream->context, stream->depth, (struct kt_word){text, length});
}

static int on_string(void *context, const unsigned char *text, size_t length)
{
    return on_scalar(context, (const char *)text, length);
}

static int on_null(void *context)
{
    return on_scalar(context, "", 0);
}

static int on_boolean(void *context, int)
{
    return on_null(context);
}

static int on_key(void *context, const unsigned char *text, size_t length)
{
    struct stream *stream = context;
    stream->handler->key(stream->context, stream->depth,
                         (struct kt_word){(const char *)text, length});
    return 1;
}

static int on_open(struct stream *stream, bool is_array)
{
    stream->silent_bytes = 0;
    if (stream->depth == KT_MAX_JSON_DEPTH)
        return !kt_fail(stream->err, KT_ERR_FORMAT, "%s: JSON is nested more than %d deep",
                        stream->import->path, KT_MAX_JSON_DEPTH);
    return !stream->handler->open(stream->context, stream->depth++, is_array);
}

static int on_object(void *context)
{
    return on_open(context, false);
}

static int on_array(void *context)
{
    return on_open(context, true);
}

static int on_close(void *context)
{
    struct stream *stream = context;
    stream->whole = --stream->depth == 0;
    return !stream->handler->close(stream->context, stream->depth);
}

static int start_parser(struct stream *stream)
{
    static const yajl_callbacks callbacks = {
        .yajl_null = on_null,
        .yajl_boolean = on_boolean,
        .yajl_number = on_scalar,
        .yajl_string = on_string,
        .yajl_start_map = on_object,
        .yajl_map_key = on_key,
        .yajl_end_map = on_close,
        .yajl_start_array = on_array,
        .yajl_end_array = on_close,
    };
    if (stream->parser)
        yajl_free(stream->parser);
    stream->depth = 0;
    stream->parser = yajl_alloc(&callbacks, nullptr, stream);
    if (!stream->parser)
        return kt_fail_nomem(stream->err);
    /* The catalog mends the few texts that are kept. */
    yajl_config(stream->parser, yajl_dont_validate_strings, 1);
    return 0;
}

/* Fills the error, which stands unless reading resumes. */
static int fail_syntax(struct stream *stream, uint64_t offset)
{
    if (stream->depth == 0 && !stream->whole)
        return kt_fail(stream->err, KT_ERR_FORMAT,
                       "%s: this gzip file does not hold JSON; unpack it first",
                       stream->import->path);
    unsigned char *reason = yajl_get_error(stream->parser, 0, nullptr, 0);
    if (!reason)
        return kt_fail_nomem(stream->err);
    kt_fail(stream->err, KT_ERR_FORMAT, "%s: not valid JSON near byte %" PRIu64 ": %.*s",
            stream->import->path, offset, (int)strcspn((char *)reason, "\n"), (char *)reason);
    yajl_free_error(stream->parser, reason);
    return -1;
}

/* This and skip_damage set *used to the bytes that they took. */
static int parse(struct stream *stream, const unsigned char *bytes, size_t length, size_t *used)
{
    yajl_status status = yajl_parse(stream->parser, bytes, length);
    *used = length;
    if (status != yajl_status_error)
        return status == yajl_status_ok ? 0 : -1;
    size_t consumed = yajl_get_bytes_consumed(stream->parser);
    if (consumed < length)
        *used = consumed;
    fail_syntax(stream, stream->offset + *used);
    stream->reopening = stream->handler->resume(stream->context);
    stream->matched = 0;
    stream->outcome->damaged_spots++;
    return stream->reopening ? 0 : -1;
}

static int parse_text(struct stream *stream, const char *text)
{
    size_t used;
    return parse(stream, (const unsigned char *)text, strlen(text), &used);
}

/* Kineto pastes names and floats into its JSON unescaped, so one odd event in millions can be
 * invalid. That should not cost the whole trace. */
static int skip_damage(struct stream *stream, const unsigned char *bytes, size_t length,
                       size_t *used)
{
    for (*used = 0; *used < length && EVENT_OPENING[stream->matched]; ++*used) {
        char letter = (char)bytes[*used];
        if (letter == EVENT_OPENING[stream->matched])
            stream->matched++;
        else if (stream->matched != 1 || !strchr(" \t\r\n", letter))
            stream->matched = letter == '{';
    }
    stream->silent_bytes = 0;
    if (EVENT_OPENING[stream->matched])
        return 0;
    const char *reopening = stream->reopening;
    stream->reopening = nullptr;
    if (start_parser(stream) < 0 || parse_text(stream, reopening) < 0)
        return -1;
    return parse_text(stream, EVENT_OPENING);
}

static int read_block(struct stream *stream, const unsigned char *bytes, size_t length)
{
    size_t at = 0;
    if (stream->offset == 0 && length >= 3 && !memcmp(bytes, BYTE_ORDER_MARK, 3))
        stream->offset = at = 3;
    stream->silent_bytes += length;
    while (at < length) {
        size_t used;
        if ((stream->reopening ? skip_damage : parse)(stream, bytes + at, length - at, &used) < 0)
            return -1;
        at += used;
        stream->offset += used;
    }
    if (stream->silent_bytes >= (size_t)KT_MAX_JSON_TOKEN_MIB << 20)
        return kt_fail(stream->err, KT_ERR_FORMAT, "%s: a JSON token is longer than %d MiB",
                       stream->import->path, KT_MAX_JSON_TOKEN_MIB);
    return 0;
}

static int read_blocks(struct stream *stream, gzFile file, unsigned char *block)
{
    int length;
    while ((length = gzread(file, block, BLOCK_BYTES)) > 0) {
        if (read_block(stream, block, (size_t)length) < 0)
            return -1;
        kt_file_tell_progress(stream->import->fd, (uint64_t)gzoffset(file));
    }

    int code;
    gzerror(file, &code);
    if (code == Z_ERRNO)
        return kt_fail_errno(stream->err, stream->import->path);
    if (code == Z_MEM_ERROR)
        return kt_fail_nomem(stream->err);
    /* Z_BUF_ERROR is a cut, before which the data is good. After a bad checksum, none is. */
    if (code != Z_OK && code != Z_BUF_ERROR)
        return kt_fail(stream->err, KT_ERR_FORMAT, "%s: the gzip data is damaged",
                       stream->import->path);
    stream->outcome->cut = !stream->whole;
    return stream->reopening ? -1 : 0;
}

int kt_json_read(const struct kt_import *import, const struct kt_json_handler *handler,
                 void *context, struct kt_json_outcome *outcome, struct kt_error *err)
{
    struct stream stream = {
        .import = import, .handler = handler, .context = context, .outcome = outcome, .err = err};
    *outcome = (struct kt_json_outcome){};

    int fd = fcntl(import->fd, F_DUPFD_CLOEXEC, 0); /* gzclose closes it. */
    if (fd < 0)
        return kt_fail_errno(err, import->path);
    gzFile file = gzdopen(fd, "rb");
    if (!file) {
        close(fd);
        return kt_fail_nomem(err);
    }
    gzbuffer(file, BLOCK_BYTES / 8);
    unsigned char *block = malloc(BLOCK_BYTES);
    int status = -1;
    if (!block)
        kt_fail_nomem(err);
    else if (start_parser(&stream) == 0)
        status = read_blocks(&stream, file, block);
    if (stream.parser)
        yajl_free(stream.parser);
    free(block);
    gzclose(file);
    return status;
}
