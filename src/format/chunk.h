#ifndef KT_CHUNK_H
#define KT_CHUNK_H

#include <stddef.h>
#include <stdint.h>

/* The framing of a trace file; docs/format.md is its specification. */

#define KT_CHUNK_MAGIC "\x89KTR\r\n\x1a\n"
#define KT_CHUNK_MAGIC_BYTES 8
#define KT_FORMAT_VERSION 1
#define KT_CHUNK_HEADER_BYTES 88
#define KT_MAX_HEADER_BYTES 1024
#define KT_MAX_PAYLOAD_BYTES (16U << 20) /* Both as stored and expanded. */
#define KT_MAX_TABLE_ROWS 65536U

enum kt_chunk_type {
    KT_CHUNK_FILE =
        1, /* Opens a file. It has no payload, and `writer` identifies the host's boot. */
    KT_CHUNK_DEFINITIONS = 2,
    KT_CHUNK_EVENTS = 3,
    KT_CHUNK_OPEN = 4,
    KT_CHUNK_END = 5,
};

enum kt_chunk_flag {
    KT_CHUNK_MUST_UNDERSTAND = 1 << 0,
    KT_CHUNK_STARTS_SEGMENT = 1 << 1,
};

struct kt_chunk_header {
    uint16_t version;
    uint16_t header_bytes;
    uint16_t type;
    uint16_t flags;
    uint32_t stored_bytes;
    uint32_t expanded_bytes;
    uint64_t job;
    uint64_t writer;
    uint64_t sequence;
    int64_t first_ns;
    int64_t last_ns;
    int64_t watermark_ns;
    int64_t clock_to_unix_ns;
    uint32_t payload_checksum;
};

uint32_t kt_chunk_checksum(const void *bytes, size_t length);

/* Writes this release's version and header length, whatever `header` says. */
void kt_chunk_encode_header(const struct kt_chunk_header *header,
                            unsigned char out[KT_CHUNK_HEADER_BYTES]);

void kt_chunk_encode_file_header(uint64_t job, uint64_t host,
                                 unsigned char out[KT_CHUNK_HEADER_BYTES]);

/* False unless `bytes` starts with a whole, undamaged header, which may be of any version. */
bool kt_chunk_decode_header(const unsigned char *bytes, size_t length,
                            struct kt_chunk_header *header);

#endif /* KT_CHUNK_H */
