/** The gather and scatter primitives: dividing their plans among threads. */
#include "cpu/indexing/primitives.h"
#include "cpu/tiles.h"

#include <stdatomic.h>

enum {
    MIN_STRIP_BYTES = 256, // a thread's least share of a row, since each thread reads all indices
    PARTS_TO_BALANCE = 4,  // parts for each thread, so that uneven ones even out
    CHOSEN_ROWS = 2048,    // at a time
    BY_POSITION = -1,
};

// These only decide how many threads a job is worth.
#define NANOSECONDS_FOR_ELEMENT 0.7 // that has an index of its own
#define NANOSECONDS_FOR_ROW 3.0
#define NANOSECONDS_FOR_BYTE 0.03 // of a row

typedef struct {
    const wk_plan *plan;
    const wk_axis *axis;
    wk_lookup_loop loop;
    int divided_dim; // of a scatter, or BY_POSITION
    int64_t parts;   // that it is divided into
    atomic_bool failed;
} lookup_job;

static int64_t item_size(const wk_plan *plan) {
    return wk_item_size(plan->operands[WK_LIST_OPERAND].dtype);
}

/** Keeps the rows whose positions belong to a part. A hash decides, so that positions which are
 *  close, or evenly spaced, are shared out evenly. Choosing first takes no branch, which could not
 *  be foreseen, and lets the rows be fetched early. */
static void choose_rows(wk_lookup_tile *tile, uint16_t *chosen, uint64_t part, uint64_t parts) {
    int64_t count = 0;
    for (int64_t row = 0; row < tile->rows; row++) {
        const int64_t index = *(const int64_t *)(tile->index.data + row * tile->index.row_stride);
        const uint64_t position = (uint64_t)index + (uint64_t)(index < 0 ? tile->wrap : 0);
        chosen[count] = (uint16_t)row;
        count += (position * 0x9e3779b97f4a7c15 >> 32) * parts >> 32 == part;
    }
    tile->chosen = chosen;
    tile->rows = count;
}

static void walk(lookup_job *job, const wk_plan *plan, int64_t begin, int64_t end, int64_t part,
                 int64_t parts) {
    const wk_axis *axis = job->axis;
    // The stride of a single position may be so large that it overflows in bytes.
    int64_t stride = axis->size > 1 ? axis->stride * item_size(plan) : 0;
    wk_cursor at;
    wk_cursor_init(&at, plan, begin, end);
    wk_tile tile;
    do {
        tile = wk_cursor_rows(&at, parts > 1 ? CHOSEN_ROWS * plan->sizes[0] : INT64_MAX);
        wk_lookup_tile whole = {
            .list = wk_cursor_grid(&at, WK_LIST_OPERAND),
            .table = wk_cursor_grid(&at, WK_TABLE_OPERAND),
            .index = wk_cursor_grid(&at, WK_INDEX_OPERAND),
            .columns = tile.columns,
            .rows = tile.rows,
            .size = axis->size,
            .stride = stride,
            .wrap = axis->wraps ? axis->size : 0,
        };
        uint16_t chosen[CHOSEN_ROWS];
        if (parts > 1) choose_rows(&whole, chosen, (uint64_t)part, (uint64_t)parts);
        if (!job->loop(&whole)) {
            atomic_store_explicit(&job->failed, true, memory_order_relaxed);
            return;
        }
    } while (wk_cursor_advance(&at, tile));
}

/** Whether one index serves a whole row. */
static bool moves_rows(const wk_plan *plan) { return !plan->operands[WK_INDEX_OPERAND].strides[0]; }

static double nanoseconds_for(const wk_plan *plan) {
    double for_each = moves_rows(plan) ? NANOSECONDS_FOR_BYTE * (double)item_size(plan) +
                                             NANOSECONDS_FOR_ROW / (double)plan->sizes[0]
                                       : NANOSECONDS_FOR_ELEMENT;
    return (double)plan->count * for_each;
}

static bool run(wk_ctx *c, lookup_job *job, int64_t count, int64_t granule,
                wk_range_function function) {
    const wk_plan *plan = job->plan;
    double nanoseconds = nanoseconds_for(plan);
    wk_storage *storages[WK_LOOKUP_OPERANDS];
    for (int i = 0; i < WK_LOOKUP_OPERANDS; i++) storages[i] = plan->operands[i].storage;
    wk_cpu_work work = wk_cpu_begin(c, nanoseconds, storages, WK_LOOKUP_OPERANDS);
    wk_parallel_for(c->threads, count, granule, nanoseconds, function, job);
    wk_cpu_end(work);
    return !job->failed || wk_cpu_refuse_first_index(c, plan, WK_INDEX_OPERAND, job->axis);
}

static void gather_range(void *argument, int64_t begin, int64_t end) {
    lookup_job *job = argument;
    walk(job, job->plan, begin, end, 0, 1);
}

bool wk_cpu_gather(wk_ctx *c, const wk_plan *plan, const wk_axis *axis) {
    lookup_job job = {.plan = plan,
                      .axis = axis,
                      .loop = wk_cpu_best_kernels()->indexing->gather[item_size(plan)]};
    return run(c, &job, plan->count, WK_GRANULE, gather_range);
}

// All that reaches one element of the table is scattered by one thread, in the plan's order. So no
// result depends on how the work is divided.

static void scatter_parts(void *argument, int64_t begin, int64_t end) {
    lookup_job *job = argument;
    const wk_plan *plan = job->plan;
    int dim = job->divided_dim;
    if (end - begin == job->parts) {
        walk(job, plan, 0, plan->count, 0, 1);
    } else if (dim == BY_POSITION) {
        for (int64_t part = begin; part < end; part++)
            walk(job, plan, 0, plan->count, part, job->parts);
    } else {
        int64_t size = plan->sizes[dim], each = size / job->parts, remainder = size % job->parts;
        int64_t first = begin * each + wk_imin(begin, remainder);
        wk_plan slab = *plan;
        slab.sizes[dim] = end * each + wk_imin(end, remainder) - first;
        for (int i = 0; i < WK_LOOKUP_OPERANDS; i++)
            slab.operands[i].data += first * plan->operands[i].strides[dim];
        walk(job, &slab, 0, plan->count / size * slab.sizes[dim], 0, 1);
    }
}

/** Divides a scatter among threads. It prefers an outer dimension along which no two elements have
 * one target. Failing that, each thread takes a strip of every row, or if rows are too short for
 * that, those that go to its own positions. */
static void divide(lookup_job *job, int64_t threads) {
    const wk_plan *plan = job->plan;
    const int64_t *strides = plan->operands[WK_TABLE_OPERAND].strides;
    job->parts = 1;
    for (int d = plan->ndim - 1; d > 0 && job->parts < threads; d--) {
        int64_t parts = wk_imin(plan->sizes[d], PARTS_TO_BALANCE * threads);
        if (!strides[d] || parts <= job->parts) continue;
        job->divided_dim = d;
        job->parts = parts;
    }
    if (job->parts >= threads || !strides[0]) return;

    int64_t strips = plan->sizes[0] * item_size(plan) / MIN_STRIP_BYTES;
    bool by_position = moves_rows(plan) && strips > 0 && strips < threads;
    int64_t parts = by_position ? threads : wk_imin(threads, strips);
    if (parts <= job->parts) return;
    job->divided_dim = by_position ? BY_POSITION : 0;
    job->parts = parts;
}

bool wk_cpu_scatter(wk_ctx *c, const wk_plan *plan, const wk_axis *axis, wk_combiner combiner) {
    const struct wk_indexing_kernels *kernels = wk_cpu_best_kernels()->indexing;
    wk_dtype dtype = plan->operands[WK_TABLE_OPERAND].dtype;
    lookup_job job = {.plan = plan,
                      .axis = axis,
                      .loop = combiner == WK_REPLACE ? kernels->replace[wk_item_size(dtype)]
                                                     : kernels->combine[dtype][combiner]};
    divide(&job, c->threads);
    return run(c, &job, job.parts, 1, scatter_parts);
}
