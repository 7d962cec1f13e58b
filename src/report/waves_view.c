/* A row for each kernel and launch shape: how it fits on the GPU, and in how many waves. */

#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "analysis/must.h"
#include "report/terminal.h"
#include "report/view.h"

/* A program whose grids follow its data can have a shape for each launch. */
enum { MOST_SHAPES = 200000 };

/* All numbers of one width, so that it has no padding. */
struct shape {
    uint32_t name, gpu, grid[3], block[3], registers, static_shared_bytes, dynamic_shared_bytes;
    uint32_t blocks_per_sm, flags;
};

struct row {
    struct shape shape;
    uint64_t launches;
    kt_sum run_ns;
};

struct rows {
    struct kt_map by_hash;
    KT_ARRAY(struct row *) all;
    bool has_overflowed;
};

#define COPY_SHAPE(to, from)                                                                       \
    ((to)->name = (from)->name, (to)->gpu = (from)->gpu, (to)->registers = (from)->registers,      \
     memcpy((to)->grid, (from)->grid, sizeof(to)->grid),                                           \
     memcpy((to)->block, (from)->block, sizeof(to)->block),                                        \
     (to)->static_shared_bytes = (from)->static_shared_bytes,                                      \
     (to)->dynamic_shared_bytes = (from)->dynamic_shared_bytes,                                    \
     (to)->blocks_per_sm = (from)->blocks_per_sm, (to)->flags = (from)->flags)

static struct row *row_of(struct rows *rows, const struct kt_event *kernel, bool must_succeed)
{
    struct shape shape;
    COPY_SHAPE(&shape, kernel);
    XXH128_hash_t hash = XXH3_128bits(&shape, sizeof shape);
    struct row *row = kt_map_get(&rows->by_hash, hash.high64, hash.low64);
    if (!row && (must_succeed || rows->all.count < MOST_SHAPES)) {
        row = KT_NEW(struct row);
        row->shape = shape;
        kt_must(kt_map_put(&rows->by_hash, hash.high64, hash.low64, row) &&
                KT_PUSH(rows->all, row));
    }
    return row;
}

static void add_kernel(struct kt_report *report, const struct kt_operation *operation)
{
    const struct kt_event *kernel = operation->event;
    if (kernel->kind != KT_KERNEL)
        return;
    struct rows *rows = report->state;
    struct row *row = row_of(rows, kernel, false);
    if (!row) {
        struct kt_event shapeless = kt_unknown_event;
        shapeless.name = kernel->name;
        shapeless.gpu = kernel->gpu;
        row = row_of(rows, &shapeless, true);
        rows->has_overflowed = true;
    }
    row->launches++;
    row->run_ns += kernel->end_ns - kernel->start_ns;
}

static void put_row(struct kt_report *report, const struct row *row)
{
    struct kt_event kernel = kt_unknown_event;
    COPY_SHAPE(&kernel, &row->shape);
    const struct kt_gpu *gpu = row->launches ? &report->trace->gpus[kernel.gpu] : &kt_unknown_gpu;
    struct kt_waves waves = {};
    const bool is_known = kt_waves_of(&kernel, gpu, &waves);
    const struct kt_occupancy *fit = &waves.occupancy;
    const kt_sum warp_slots = is_known ? gpu->threads_per_sm : 0;
    const kt_sum resident = (kt_sum)fit->blocks_per_sm * fit->block.amounts[KT_RESOURCE_THREADS];
    const kt_sum mean_ns = row->launches ? row->run_ns / row->launches : 0;
#define FIGURE(key, title, type, value) kt_number_cell(key, title, type, is_known, value)
    const struct kt_cell cells[] = {
        kt_name_cell("name", "KERNEL", kt_names_borrow(&report->names, kernel.name)),
        kt_id_cell("gpu", report->trace->gpu_count > 1 ? "GPU" : nullptr, kernel.gpu),
        kt_count_cell("count", "COUNT", row->launches),
        kt_duration_cell("run_total_ns", nullptr, row->run_ns),
        kt_duration_cell("run_mean_ns", "RUN", mean_ns),
        FIGURE("blocks", "BLOCKS", KT_CELL_COUNT, fit->blocks),
        FIGURE("threads", "THREADS", KT_CELL_COUNT, waves.occupancy.threads),
        FIGURE("blocks_per_sm", "PER SM", KT_CELL_COUNT, fit->blocks_per_sm),
        kt_text_cell("limit", "LIMIT", is_known ? kt_resource_name(fit->limit) : nullptr),
        kt_share_cell("occupancy", "OCCUPANCY", resident, warp_slots),
        FIGURE("waves", "WAVES", KT_CELL_COUNT, waves.count),
        FIGURE("wave_ns", "A WAVE", KT_CELL_DURATION, is_known ? mean_ns / waves.count : 0),
        kt_share_cell("last_wave_fill", "LAST", waves.last_blocks, waves.occupancy.blocks_at_once),
        kt_flag_cell("confirmed_by_driver", nullptr, kernel.blocks_per_sm != KT_UNKNOWN),
        kt_id_cell("grid_x", nullptr, kernel.grid[0]),
        kt_id_cell("grid_y", nullptr, kernel.grid[1]),
        kt_id_cell("grid_z", nullptr, kernel.grid[2]),
        kt_id_cell("block_x", nullptr, kernel.block[0]),
        kt_id_cell("block_y", nullptr, kernel.block[1]),
        kt_id_cell("block_z", nullptr, kernel.block[2]),
        kt_id_cell("registers", nullptr, kernel.registers),
        kt_id_cell("static_shared_bytes", nullptr, kernel.static_shared_bytes),
        kt_id_cell("dynamic_shared_bytes", nullptr, kernel.dynamic_shared_bytes),
    };
    kt_table_put(&report->table, cells, KT_COUNT(cells));
}

static void begin_waves(struct kt_report *report)
{
    report->state = KT_NEW(struct rows);
}

static int compare_rows(const void *left, const void *right)
{
    const struct row *a = *(void *const *)left, *b = *(void *const *)right;
    if (a->run_ns != b->run_ns)
        return a->run_ns > b->run_ns ? -1 : 1;
    return memcmp(&a->shape, &b->shape, sizeof a->shape);
}

static void write_waves(struct kt_report *report)
{
    struct rows *rows = report->state;
    if (rows->all.count)
        qsort((void *)rows->all.items, rows->all.count, sizeof(void *), compare_rows);
    put_row(report, &(struct row){.shape.name = KT_UNKNOWN});
    for (size_t i = 0; i < rows->all.count; i++)
        put_row(report, rows->all.items[i]);
    kt_table_end(&report->table);
    fflush(report->file);
    if (rows->has_overflowed)
        kt_terminal_complain("past %d shapes, launches share one row for each kernel; --kernel "
                             "narrows the view",
                             MOST_SHAPES);
}

static void release_waves(struct kt_report *report)
{
    struct rows *rows = report->state;
    kt_map_clear(&rows->by_hash, free);
    free((void *)rows->all.items);
    free(rows);
}

const struct kt_view kt_waves_view = {
    .name = "waves",
    .begin = begin_waves,
    .on_operation = add_kernel,
    .end = write_waves,
    .release = release_waves,
};
