/** The pointwise engine. A kernel sees only whole, dense vectors of its own dtypes: operands that
 *  are so already are passed as they lie, and the others go through small buffers. */
#include "base/assume.h"
#include "cpu/tiles.h"
#include "simd/streaming.h"

#include <stdalign.h>
#include <string.h>

// Shorter rows are taken several at a time, so that their ends do not each cost a tile.
enum { LONG_ROW = 128 };

typedef struct {
    const wk_plan *plan;
    const wk_cpu_kernels *kernels;
    wk_loop loop;
    wk_dtype dtypes[WK_MAX_OPERANDS]; // as the loop has them
    int64_t lanes;                    // a power of two
    int64_t block;                    // the most elements in a tile that stages anything
    unsigned repeated;                // the inputs that have one value throughout a tile
    unsigned rounded;                 // those of them that are first rounded to a 16-bit float
    bool row_by_row;
    bool stages_nothing; // but the ends of rows
    bool streams, is_in_place;
    atomic_bool faulted;
} pointwise_job;

typedef struct {
    pointwise_job job; // each execution works on a copy
    wk_range_function function;
    int64_t granule;
    wk_plan banded;
} pointwise_task;

typedef struct {
    alignas(WK_CACHE_LINE) char bytes[WK_STAGE_BYTES];
    const char *source; // of the tile that it holds, so that a broadcast input is read only once
    wk_tile tile;
} stage;

WK_INLINE char *repeated_value(const pointwise_job *job, char *value, int operand, char *room) {
    wk_dtype from = job->plan->operands[operand].dtype, own = job->dtypes[operand];
    wk_dtype compute = wk_compute_dtype(own);
    if (job->rounded >> operand & 1) {
        wk_cpu_cast(job->kernels, own, room + WK_MAX_ITEM_SIZE, from, value, 1);
        value = room + WK_MAX_ITEM_SIZE;
        from = own;
    }
    if (from == compute) return value;
    wk_cpu_cast(job->kernels, compute, room, from, value, 1);
    return room;
}

/** Fills the last vector with a real element, which brings no fault or slow case of its own. */
WK_INLINE void pad(const pointwise_job *job, char *bytes, int64_t size, int64_t count,
                   int64_t padded) {
    wk_grid padding = {bytes + count * size, size, 0}, first = {bytes, 0, 0};
    if (padded > count) job->kernels->moves[size](&padding, &first, padded - count, 1);
}

static char *staged_input(const pointwise_job *job, const wk_cursor *at, int operand, wk_tile tile,
                          int64_t padded, stage *room) {
    if (room->source == at->data[operand] && room->tile.columns == tile.columns &&
        room->tile.rows == tile.rows)
        return room->bytes;
    room->source = at->data[operand];
    room->tile = tile;
    wk_tile_read(job->kernels, at, operand, tile, job->dtypes[operand], room->bytes);
    pad(job, room->bytes, wk_item_size(job->dtypes[operand]), tile.columns * tile.rows, padded);
    return room->bytes;
}

WK_INLINE bool is_ready(const pointwise_job *job, int operand, wk_tile tile) {
    const wk_operand *its = &job->plan->operands[operand];
    return its->dtype == job->dtypes[operand] && wk_is_dense_in(its, tile);
}

static void run_tile(pointwise_job *job, const wk_cursor *at, wk_tile tile, stage *stages) {
    int64_t count = tile.columns * tile.rows, padded = (count + job->lanes - 1) & -job->lanes;
    bool writes_directly = padded == count && is_ready(job, 0, tile) && !job->streams;
    char *operands[WK_MAX_OPERANDS];
    operands[0] = writes_directly ? at->data[0] : stages[0].bytes;
    for (int i = 1; i < at->operand_count; i++) {
        if (job->repeated >> i & 1)
            operands[i] = repeated_value(job, at->data[i], i, stages[i].bytes);
        else if (padded == count && is_ready(job, i, tile))
            operands[i] = at->data[i];
        else
            operands[i] = staged_input(job, at, i, tile, padded, &stages[i]);
    }

    if (!job->loop(operands, padded, job->repeated))
        atomic_store_explicit(&job->faulted, true, memory_order_relaxed);
    else if (job->streams)
        wk_stream_bytes(at->data[0], operands[0], (size_t)(count * wk_item_size(job->dtypes[0])));
    else if (!writes_directly)
        wk_tile_write(job->kernels, at, tile, job->dtypes[0], operands[0]);
}

/** The next tile, cut to whole vectors where it can be: what remains is padded on its own. */
WK_INLINE wk_tile next_tile(const pointwise_job *job, const wk_cursor *at) {
    wk_tile tile = job->row_by_row ? wk_cursor_row(at, job->stages_nothing ? INT64_MAX : job->block)
                                   : wk_cursor_rows(at, job->block);
    if (tile.rows > job->lanes) tile.rows &= -job->lanes;
    if (tile.rows == 1 && tile.columns > job->lanes) tile.columns &= -job->lanes;
    return tile;
}

WK_INLINE void clear_stages(stage *stages) {
    for (int i = 0; i < WK_MAX_OPERANDS; i++) stages[i].source = NULL;
}

static void run_range(void *argument, int64_t begin, int64_t end) {
    pointwise_job *job = argument;
    stage stages[WK_MAX_OPERANDS];
    clear_stages(stages);
    wk_cursor at;
    wk_cursor_init(&at, job->plan, begin, end);
    wk_tile tile;
    do {
        tile = next_tile(job, &at);
        run_tile(job, &at, tile, stages);
    } while (wk_cursor_advance(&at, tile));
    if (job->streams) wk_end_streaming();
}

/** Rows, of a vector or more, of operands that need no staging. A ragged end is a last vector that
 *  overlaps the one before, which repeats some work and costs far less than padding. */
WK_INLINE void run_dense_tile(pointwise_job *job, const wk_cursor *at, wk_tile tile,
                              stage *stages) {
    int64_t whole = tile.columns & -job->lanes, last = tile.columns - job->lanes;
    bool sound = true;
    for (int64_t row = 0; row < tile.rows; row++) {
        char *starts[WK_MAX_OPERANDS], *ends[WK_MAX_OPERANDS];
        wk_assume(at->operand_count > 0);
        for (int i = 0; i < at->operand_count; i++) {
            const int64_t *strides = job->plan->operands[i].strides;
            starts[i] = at->data[i] + row * strides[1];
            if (!strides[0]) starts[i] = repeated_value(job, starts[i], i, stages[i].bytes);
            ends[i] = starts[i] + last * strides[0];
        }
        char *end = ends[0];
        if (job->is_in_place && whole < tile.columns) { // while its inputs are still there
            ends[0] = stages[0].bytes;
            sound &= job->loop(ends, job->lanes, job->repeated);
        }
        sound &= job->loop(starts, whole, job->repeated);
        if (ends[0] != end)
            memcpy(end, ends[0], (size_t)(job->lanes * job->plan->operands[0].strides[0]));
        else if (whole < tile.columns)
            sound &= job->loop(ends, job->lanes, job->repeated);
    }
    if (!sound) atomic_store_explicit(&job->faulted, true, memory_order_relaxed);
}

/** For a plan that stages nothing. */
static void run_dense_rows(void *argument, int64_t begin, int64_t end) {
    pointwise_job *job = argument;
    stage stages[WK_MAX_OPERANDS];
    clear_stages(stages);
    wk_cursor at;
    wk_cursor_init(&at, job->plan, begin, end);
    wk_tile tile;
    do {
        tile = wk_cursor_rows(&at, INT64_MAX);
        if (tile.columns >= job->lanes)
            run_dense_tile(job, &at, tile, stages);
        else
            run_tile(job, &at, tile, stages); // part of one row, since a whole one is longer
    } while (wk_cursor_advance(&at, tile));
}

/** For a plan with a transposed input: across each band of rows, in tiles of its whole height. */
static void run_bands(void *argument, int64_t begin, int64_t end) {
    pointwise_job *job = argument;
    stage stages[WK_MAX_OPERANDS];
    clear_stages(stages);
    wk_cursor at;
    wk_cursor_init(&at, job->plan, begin, end);
    wk_tile band;
    do {
        band = wk_cursor_rows(&at, WK_BAND_ROWS * job->plan->sizes[0]);
        wk_cursor corner = at;
        for (int64_t left = band.columns, width; left > 0; left -= width) {
            width = wk_imin(left, job->block / band.rows & -WK_BAND_ROWS);
            run_tile(job, &corner, (wk_tile){width, band.rows}, stages);
            if (left > width) wk_cursor_step(&corner, 0, width);
        }
    } while (wk_cursor_advance(&at, band));
}

/** bytes / size for a power of two, without the divider: small calls feel its latency. */
WK_INLINE int64_t how_many(int64_t bytes, int64_t size) { return bytes >> __builtin_ctzll(size); }

WK_INLINE void set_up(pointwise_job *job, const wk_map_problem *map, bool in_bands) {
    const wk_pointwise *kernel = map->kernel;
    const wk_dtype dtype = map->dtype;
    const wk_plan *plan = job->plan;
    job->loop = job->kernels->pointwise[kernel->id][dtype];
    job->lanes =
        how_many(job->kernels->vector_bytes, wk_item_size(wk_part_dtype(wk_compute_dtype(dtype))));
    job->row_by_row = plan->ndim == 1 || (plan->sizes[0] >= LONG_ROW && !in_bands);
    job->stages_nothing = true;
    job->repeated = job->rounded = 0;

    int64_t widest = wk_item_size(dtype);
    for (int i = 0; i < plan->operand_count; i++) {
        const wk_operand *operand = &plan->operands[i];
        bool is_condition = i == 1 && kernel->has_condition;
        job->dtypes[i] = i == 0         ? wk_kernel_result_dtype(kernel, dtype)
                         : is_condition ? WK_BOOL
                                        : dtype;
        if (i > 0 && !is_condition && plan->operand_count > 2 && !operand->strides[0] &&
            (job->row_by_row || !operand->strides[1])) {
            job->repeated |= 1U << i;
            if (wk_rounds_input(map, i)) job->rounded |= 1U << i;
            continue;
        }
        int64_t size = wk_item_size(operand->dtype);
        job->stages_nothing &=
            operand->dtype == job->dtypes[i] && (operand->strides[0] == size || plan->count == 1);
        if (size > widest) widest = size;
    }
    job->block = how_many(WK_STAGE_BYTES, widest);
    job->streams =
        job->row_by_row && plan->operands[0].dtype == job->dtypes[0] && wk_should_stream(plan);
    job->stages_nothing &= !job->streams;
}

static WK_COLD bool report_fault(wk_ctx *c, const wk_task *task) {
    const wk_map_problem *map = (const wk_map_problem *)task->problem;
    return wk_fail(c, WK_EVALUE, "%s", map->kernel->integer_fault);
}

static bool execute(wk_ctx *c, const wk_task *task, char *const *operands,
                    WK_UNUSED char *scratch) {
    const pointwise_task *prepared = WK_TASK_STATE(const pointwise_task, task);
    pointwise_job job = prepared->job;
    wk_plan moved;
    job.plan = wk_plan_at(job.plan, operands, &moved);
    if (job.plan->count <= WK_GRANULE)
        run_range(&job, 0, job.plan->count);
    else
        wk_cpu_run_task(c, task, job.plan->count, prepared->granule, prepared->function, &job);
    return !atomic_load_explicit(&job.faulted, memory_order_relaxed) || report_fault(c, task);
}

/** For a few dense elements of the kernel's own dtypes, where walking tiles would cost more than
 * the arithmetic does. */
static bool execute_tiny(wk_ctx *c, const wk_task *task, char *const *operands,
                         WK_UNUSED char *scratch) {
    const pointwise_job *job = &WK_TASK_STATE(const pointwise_task, task)->job;
    const int64_t count = job->plan->count, padded = (count + job->lanes - 1) & -job->lanes;
    alignas(WK_CACHE_LINE) char buffers[WK_MAX_OPERANDS][WK_GRANULE * WK_MAX_ITEM_SIZE];
    char *staged[WK_MAX_OPERANDS];
    staged[0] = padded == count ? operands[0] : buffers[0];
    for (int i = 1; i < job->plan->operand_count; i++) {
        if (job->repeated >> i & 1) {
            staged[i] = repeated_value(job, operands[i], i, buffers[i]);
        } else if (padded == count) {
            staged[i] = operands[i];
        } else {
            const int64_t size = wk_item_size(job->dtypes[i]);
            staged[i] = memcpy(buffers[i], operands[i], (size_t)(count * size));
            pad(job, staged[i], size, count, padded);
        }
    }
    if (!job->loop(staged, padded, job->repeated)) return report_fault(c, task);
    if (padded > count)
        memcpy(operands[0], staged[0], (size_t)(count * wk_item_size(job->dtypes[0])));
    return true;
}

/** For an element, where a float32 addition takes 1. */
static double cost_of(const wk_map_problem *map, const pointwise_job *job) {
    const int64_t size = wk_item_size(wk_compute_dtype(map->dtype));
    double cost = (double)(map->kernel->cost * size) / sizeof(float);
    if (wk_category_of(map->dtype) == WK_COMPLEX && map->kernel->cost > 2)
        cost *= 2; // it calls several real functions
    return job->stages_nothing ? cost : cost + wk_staging_cost(&map->plan, map->dtype);
}

bool wk_cpu_prepare_pointwise(WK_UNUSED wk_ctx *c, const wk_problem *problem, wk_task *task) {
    const wk_map_problem *map = (const wk_map_problem *)problem;
    const wk_plan *plan = &map->plan;
    pointwise_task *prepared = WK_TASK_STATE(pointwise_task, task);
    pointwise_job *job = &prepared->job;
    const bool in_bands = plan->ndim > 1 && wk_arrange_bands(plan, &prepared->banded);
    job->plan = in_bands ? &prepared->banded : plan;
    job->kernels = wk_cpu_best_kernels();
    atomic_init(&job->faulted, false);
    set_up(job, map, in_bands);
    task->execute = execute;
    if (plan->count <= WK_GRANULE) {
        if (plan->ndim == 1 && job->stages_nothing) task->execute = execute_tiny;
        return true;
    }

    job->is_in_place = wk_is_in_place(plan);
    const bool is_ragged = plan->sizes[0] & (job->lanes - 1);
    const bool is_dense =
        job->row_by_row && job->stages_nothing && (is_ragged || !job->is_in_place);
    prepared->function = in_bands ? run_bands : is_dense ? run_dense_rows : run_range;
    prepared->granule =
        in_bands ? wk_imin(WK_BAND_ROWS, job->plan->sizes[1]) * plan->sizes[0] : WK_GRANULE;
    task->nanoseconds = (double)plan->count * cost_of(map, job) * WK_NANOSECONDS_FOR_COST_1;
    return true;
}
