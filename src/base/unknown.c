#include "ktrace/trace.h"

const struct kt_event kt_unknown_event = {
    .start_ns = KT_NO_TIME,
    .end_ns = KT_NO_TIME,
    .correlation = KT_UNKNOWN64,
    .graph_node = KT_UNKNOWN64,
    .cuda_event = KT_UNKNOWN64,
    .bytes = KT_UNKNOWN64,
    .address = KT_UNKNOWN64,
    .stream = KT_UNKNOWN,
    .channel = KT_UNKNOWN,
    .local_bytes_total = KT_UNKNOWN64,
    .name = KT_UNKNOWN,
    .detail = KT_UNKNOWN,
    .process = KT_UNKNOWN,
    .tid = KT_UNKNOWN,
    .error = KT_UNKNOWN,
    .device = KT_UNKNOWN,
    .gpu = KT_UNKNOWN,
    .context = KT_UNKNOWN,
    .graph = KT_UNKNOWN,
    .grid = {KT_UNKNOWN, KT_UNKNOWN, KT_UNKNOWN},
    .block = {KT_UNKNOWN, KT_UNKNOWN, KT_UNKNOWN},
    .cluster = {KT_UNKNOWN, KT_UNKNOWN, KT_UNKNOWN},
    .registers = KT_UNKNOWN,
    .static_shared_bytes = KT_UNKNOWN,
    .dynamic_shared_bytes = KT_UNKNOWN,
    .local_bytes_per_thread = KT_UNKNOWN,
    .blocks_per_sm = KT_UNKNOWN,
};

const struct kt_process kt_unknown_process = {
    .start_ns = KT_NO_TIME,
    .end_ns = KT_NO_TIME,
    .max_file_bytes = KT_UNKNOWN64,
    .pid = KT_UNKNOWN,
    .rank = KT_UNKNOWN,
    .driver_version = KT_UNKNOWN,
    .cupti_version = KT_UNKNOWN,
};

const struct kt_gpu kt_unknown_gpu = {
    .memory_bytes = KT_UNKNOWN64,
    .device = KT_UNKNOWN,
    .compute_major = KT_UNKNOWN,
    .compute_minor = KT_UNKNOWN,
    .sm_count = KT_UNKNOWN,
    .threads_per_sm = KT_UNKNOWN,
    .blocks_per_sm = KT_UNKNOWN,
    .registers_per_sm = KT_UNKNOWN,
    .shared_bytes_per_sm = KT_UNKNOWN,
    .threads_per_block = KT_UNKNOWN,
    .shared_bytes_per_block = KT_UNKNOWN,
    .warp_size = KT_UNKNOWN,
};

const struct kt_loss kt_unknown_loss = {
    .count = KT_UNKNOWN64,
    .from_ns = KT_NO_TIME,
    .to_ns = KT_NO_TIME,
    .process = KT_UNKNOWN,
};
