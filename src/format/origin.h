#ifndef KT_ORIGIN_H
#define KT_ORIGIN_H

#include "base/array.h"
#include "base/catalog.h"
#include "base/map.h"
#include "format/chunk.h"
#include "ktrace/error.h"

/* Unix times lie in [0, KT_MAX_TIME_NS), which ends in 2116, so any two add up safely. */
constexpr int64_t KT_MAX_TIME_NS = (int64_t)1 << 62;

struct kt_chunk_place {
    struct kt_origin *origin;
    uint64_t offset;
    uint64_t sequence;
    int64_t first_ns; /* Unix time. */
    uint32_t file;
};

/* What a reader knows of one writer: its process, its numbers for things, and which of its chunks
 * were found. */
struct kt_origin {
    struct kt_catalog *catalog;
    uint32_t process;
    int64_t clock_to_unix_ns;
    int64_t start_ns, last_ns, watermark_ns; /* Unix times. */
    int64_t last_event_ns;                   /* The latest end of any written event. */
    int64_t heard_ns;          /* When a following reader last found a chunk, by its own clock. */
    struct kt_map names, gpus; /* From the writer's numbers to the catalog's. */
    struct kt_map loss_index;
    KT_ARRAY(struct kt_stated_loss *) losses;
    KT_ARRAY(struct kt_sequence_range) found;
    uint64_t process_sequence; /* Of the chunk that last described the process. */
    uint64_t end_sequence;
    bool has_end;
    uint64_t malformed_chunks;
    struct kt_chunk_place open; /* The last account of open work, if `origin` is set. */
};

/* Each returns nullptr, KT_UNKNOWN or false if memory ran out. */
struct kt_origin *kt_origin_create(struct kt_catalog *catalog, int64_t clock_to_unix_ns);
void kt_origin_destroy(struct kt_origin *origin);

/* KT_NO_TIME if the time is unknown or out of range. */
int64_t kt_origin_unix_time(const struct kt_origin *origin, int64_t time_ns);

/* Counts a chunk as found. Returns 1, 0 if it was found before, or -1 with *err filled. */
int kt_origin_note_chunk(struct kt_origin *origin, const struct kt_chunk_header *header,
                         struct kt_error *err);

/* Takes in a chunk of definitions, or an end chunk. */
bool kt_origin_define(struct kt_origin *origin, const struct kt_chunk_header *header,
                      const unsigned char *payload);

bool kt_origin_has_ended(const struct kt_origin *origin);

/* Tells the catalog how the process ended, and what is missing from it. */
bool kt_origin_finish(struct kt_origin *origin);

/* Turns the writer's numbers in an event into the catalog's. */
bool kt_origin_resolve(struct kt_origin *origin, struct kt_event *event);

#endif /* KT_ORIGIN_H */
