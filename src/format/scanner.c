#include "format/scanner.h"

#include <stdlib.h>
#include <string.h>

#include "base/fail.h"
#include "base/file.h"

/* A file that does not show a chunk this early is not a trace. */
#define FIRST_CHUNK_WITHIN (2 * (uint64_t)KT_MAX_PAYLOAD_BYTES)

void kt_scanner_release(struct kt_scanner *scanner)
{
    free(scanner->stored.items);
    ZSTD_freeDCtx(scanner->zstd);
    *scanner = (struct kt_scanner){};
}

void kt_scanner_start(struct kt_scanner *scanner, const char *path, int fd, uint64_t offset)
{
    scanner->path = path;
    scanner->fd = fd;
    scanner->next_offset = offset;
    scanner->damaged_bytes = scanner->tail_bytes = scanner->wasted_bytes = 0;
}

static int check_header(const struct kt_scanner *scanner, struct kt_error *err)
{
    const struct kt_chunk_header *header = &scanner->header;
    bool is_known = header->type >= KT_CHUNK_FILE && header->type <= KT_CHUNK_END;
    if (header->version > KT_FORMAT_VERSION)
        return kt_fail(err, KT_ERR_FORMAT,
                       "%s: written by a newer ktrace (format %u; this one reads up to %u): "
                       "upgrade ktrace",
                       scanner->path, header->version, KT_FORMAT_VERSION);
    if (!is_known && (header->flags & KT_CHUNK_MUST_UNDERSTAND))
        return kt_fail(err, KT_ERR_FORMAT,
                       "%s: written by a newer ktrace (it needs chunk type %u): upgrade ktrace",
                       scanner->path, header->type);
    if (header->stored_bytes > KT_MAX_PAYLOAD_BYTES ||
        header->expanded_bytes > KT_MAX_PAYLOAD_BYTES)
        return kt_fail(err, KT_ERR_FORMAT, "%s: a chunk is larger than the limit of %u MiB",
                       scanner->path, KT_MAX_PAYLOAD_BYTES >> 20);
    return 0;
}

int kt_scanner_load(struct kt_scanner *scanner, uint64_t offset, struct kt_error *err)
{
    struct kt_chunk_header *header = &scanner->header;
    unsigned char bytes[KT_MAX_HEADER_BYTES];
    ssize_t got = kt_file_read_at(scanner->fd, bytes, sizeof bytes, offset);
    if (got < 0)
        return kt_fail_errno(err, scanner->path);
    if (!kt_chunk_decode_header(bytes, (size_t)got, header))
        return 0;
    if (check_header(scanner, err) < 0)
        return -1;
    if (!KT_RESERVE(scanner->stored, header->stored_bytes + (size_t)1))
        return kt_fail_nomem(err);

    got = kt_file_read_at(scanner->fd, scanner->stored.items, header->stored_bytes,
                          offset + header->header_bytes);
    if (got < 0)
        return kt_fail_errno(err, scanner->path);
    if (got != header->stored_bytes ||
        kt_chunk_checksum(scanner->stored.items, (size_t)got) != header->payload_checksum) {
        scanner->wasted_bytes += (uint64_t)got;
        return 0;
    }
    scanner->offset = offset;
    return 1;
}

/* Moves *offset to the next magic number. Returns 1, 0 with *offset at the file's end, or -1. */
static int find_magic(struct kt_scanner *scanner, uint64_t *offset, struct kt_error *err)
{
    unsigned char window[4096];
    while (scanner->next_offset || *offset < FIRST_CHUNK_WITHIN) {
        ssize_t got = kt_file_read_at(scanner->fd, window, sizeof window, *offset);
        if (got < 0)
            return kt_fail_errno(err, scanner->path);
        const unsigned char *magic =
            memmem(window, (size_t)got, KT_CHUNK_MAGIC, KT_CHUNK_MAGIC_BYTES);
        if (magic || (size_t)got < sizeof window) {
            *offset += (uint64_t)(magic ? magic - window : got);
            return magic != nullptr;
        }
        *offset += sizeof window - KT_CHUNK_MAGIC_BYTES;
    }
    return 0;
}

int kt_scanner_next(struct kt_scanner *scanner, struct kt_error *err)
{
    uint64_t offset = scanner->next_offset;
    int found = kt_scanner_load(scanner, offset, err);
    while (found == 0) {
        /* Headers that claim each other's bytes would have them read over and over. */
        if (scanner->wasted_bytes > 4 * (offset + KT_MAX_PAYLOAD_BYTES))
            return kt_fail(err, KT_ERR_FORMAT, "%s: too damaged to read: its chunks overlap",
                           scanner->path);
        int has_magic = find_magic(scanner, &offset, err);
        if (has_magic <= 0) {
            scanner->tail_bytes = offset - scanner->next_offset;
            return has_magic;
        }
        found = kt_scanner_load(scanner, offset, err);
        offset += found == 0;
    }
    if (found > 0) {
        scanner->damaged_bytes += offset - scanner->next_offset;
        scanner->next_offset = offset + scanner->header.header_bytes + scanner->header.stored_bytes;
    }
    return found;
}

int kt_scanner_expand(struct kt_scanner *scanner, unsigned char **payload, struct kt_error *err)
{
    const struct kt_chunk_header *header = &scanner->header;
    if (!scanner->zstd)
        scanner->zstd = ZSTD_createDCtx();
    *payload = scanner->zstd ? malloc(header->expanded_bytes + (size_t)1) : nullptr;
    if (!*payload)
        return kt_fail_nomem(err);
    return ZSTD_decompressDCtx(scanner->zstd, *payload, header->expanded_bytes,
                               scanner->stored.items,
                               header->stored_bytes) == header->expanded_bytes;
}
