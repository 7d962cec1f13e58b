#ifndef KT_STREAMS_H
#define KT_STREAMS_H

#include <cupti.h>

/* What is known of the program's streams. Any thread may call these, and none takes a lock of
 * ktrace's. */

enum { KT_CACHED_STREAMS = 64 };

/* One thread's recent answers, since CUPTI takes a lock to give one. Starts as zeros. */
struct kt_stream_cache {
    struct kt_cached_stream {
        CUstream handle;
        uint32_t context, generation, id;
    } entries[KT_CACHED_STREAMS];
};

/* Spells out which default stream a null handle means. */
static inline CUstream kt_stream_resolve(CUstream handle, bool is_per_thread)
{
    if (handle)
        return handle;
    return is_per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
}

/* The id that activity records give a resolved handle during this call, or KT_UNKNOWN. */
uint32_t kt_stream_id(struct kt_stream_cache *cache, const CUpti_CallbackData *call,
                      CUstream handle);

/* Call it when a stream is made: it may have the handle of one that was destroyed. */
void kt_streams_forget_handles(void);

void kt_stream_set_kind(uint32_t id, uint32_t kind);
uint32_t kt_stream_kind(uint32_t id); /* enum kt_stream_kind, or 0. */

/* Call it when CUPTI starts anew, and so numbers streams anew. */
void kt_streams_restart(void);

/* Call it as calls begin to be heard. If `is_late`, a capture may be under way unseen. */
void kt_streams_start_counting_captures(bool is_late);

/* Call it with the result of each call that begins or ends a capture. */
void kt_streams_count_capture(bool begins, CUresult result);
bool kt_streams_have_captures(void);
bool kt_stream_is_capturing(CUstream handle);

#endif /* KT_STREAMS_H */
