/** The copy primitive, which also converts and fills. */
#include "cpu/tiles.h"

#include <stdalign.h>

typedef struct {
    const wk_plan *plan;
    const wk_cpu_kernels *kernels;
    char *fill; // if every element is one value: that, in the output's dtype
} copy_job;

typedef struct {
    const wk_plan *plan;
    bool fills; // the input is one value, to be converted once
    wk_range_function function;
    int64_t granule;
    wk_plan banded;
} copy_task;

static void move_range(void *argument, int64_t begin, int64_t end) {
    const copy_job *job = argument;
    wk_move move = job->kernels->moves[wk_item_size(job->plan->operands[0].dtype)];
    wk_cursor at;
    wk_cursor_init(&at, job->plan, begin, end);
    wk_tile tile;
    do {
        tile = wk_cursor_rows(&at, INT64_MAX);
        wk_grid target = wk_cursor_grid(&at, 0), source = wk_cursor_grid(&at, 1);
        if (job->fill) source.data = job->fill;
        move(&target, &source, tile.columns, tile.rows);
    } while (wk_cursor_advance(&at, tile));
}

static void stream_range(void *argument, int64_t begin, int64_t end) {
    const wk_operand *operands = ((const copy_job *)argument)->plan->operands;
    int64_t size = wk_item_size(operands[0].dtype);
    wk_stream_bytes(operands[0].data + begin * size, operands[1].data + begin * size,
                    (size_t)((end - begin) * size));
    wk_end_streaming();
}

// A large transposition goes through a buffer, from which long runs can be streamed.
enum { STAGED_ROWS = 64, STAGED_ROW_BYTES = 1024, STRIP_COLUMNS = 16 };

static bool is_worth_staging(const wk_plan *banded) {
    return wk_should_stream(banded) && banded->sizes[1] >= 4 * STAGED_ROWS &&
           banded->sizes[0] * banded->operands[0].strides[0] >= 4 * STAGED_ROW_BYTES;
}

/** The processor does not foresee short runs that each lie on another page. */
WK_INLINE void prefetch_columns(wk_grid grid, int64_t begin, int64_t end, int64_t rows) {
    for (int64_t column = begin; column < end; column++)
        for (int64_t at = 0; at < rows * grid.row_stride; at += WK_CACHE_LINE)
            __builtin_prefetch(grid.data + column * grid.column_stride + at, 0, 2);
}

static void stream_band(wk_move move, wk_grid target, wk_grid source, wk_tile band) {
    // The extra line keeps the rows from competing for the same sets of the cache.
    alignas(WK_CACHE_LINE) char stage[STAGED_ROWS][STAGED_ROW_BYTES + WK_CACHE_LINE];
    const int64_t size = target.column_stride;
    for (int64_t first = 0, end; first < band.columns; first = end) {
        end = wk_imin(first + STAGED_ROW_BYTES / size, band.columns);
        for (int64_t column = first, next; column < end; column = next) {
            next = wk_imin(column + STRIP_COLUMNS, end);
            prefetch_columns(source, next, wk_imin(next + STRIP_COLUMNS, band.columns), band.rows);
            wk_grid to = {(char *)stage + (column - first) * size, size, sizeof *stage};
            wk_grid from = {source.data + column * source.column_stride, source.column_stride,
                            size};
            move(&to, &from, next - column, band.rows);
        }
        for (int64_t row = 0; row < band.rows; row++)
            wk_stream_bytes(target.data + row * target.row_stride + first * size, stage[row],
                            (size_t)((end - first) * size));
    }
}

static void stream_bands(void *argument, int64_t begin, int64_t end) {
    const copy_job *job = argument;
    wk_move move = job->kernels->moves[wk_item_size(job->plan->operands[0].dtype)];
    wk_cursor at;
    wk_cursor_init(&at, job->plan, begin, end);
    wk_tile band;
    do {
        band = wk_cursor_rows(&at, STAGED_ROWS * job->plan->sizes[0]);
        stream_band(move, wk_cursor_grid(&at, 0), wk_cursor_grid(&at, 1), band);
    } while (wk_cursor_advance(&at, band));
    wk_end_streaming();
}

static void convert_range(void *argument, int64_t begin, int64_t end) {
    const copy_job *job = argument;
    const wk_operand *output = &job->plan->operands[0], *input = &job->plan->operands[1];
    alignas(WK_CACHE_LINE) char stage[WK_STAGE_BYTES];
    int64_t block = wk_imin(WK_STAGE_BYTES / wk_item_size(output->dtype),
                            WK_STAGE_BYTES / wk_item_size(input->dtype));
    wk_cursor at;
    wk_cursor_init(&at, job->plan, begin, end);
    wk_tile tile;
    do {
        tile = wk_cursor_rows(&at, block);
        if (wk_is_dense_in(output, tile)) {
            if (tile.columns == block && wk_is_dense_in(input, tile))
                tile = wk_cursor_row(&at, INT64_MAX); // nothing is staged, so no limit
            wk_tile_read(job->kernels, &at, 1, tile, output->dtype, at.data[0]);
        } else {
            wk_tile_read(job->kernels, &at, 1, tile, output->dtype, stage);
            wk_tile_write(job->kernels, &at, tile, output->dtype, stage);
        }
    } while (wk_cursor_advance(&at, tile));
}

static bool is_one_value(const wk_plan *plan, const wk_operand *input) {
    for (int d = 0; d < plan->ndim; d++)
        if (input->strides[d]) return false;
    return true;
}

static bool execute(wk_ctx *c, const wk_task *task, char *const *operands,
                    WK_UNUSED char *scratch) {
    const copy_task *prepared = WK_TASK_STATE(const copy_task, task);
    wk_plan moved;
    copy_job job = {wk_plan_at(prepared->plan, operands, &moved), wk_cpu_best_kernels(), NULL};
    alignas(WK_MAX_ITEM_SIZE) char fill[WK_MAX_ITEM_SIZE];
    if (prepared->fills) {
        const wk_operand *described = job.plan->operands;
        wk_cpu_cast(job.kernels, described[0].dtype, fill, described[1].dtype, operands[1], 1);
        job.fill = fill;
    }
    if (job.plan->count <= WK_GRANULE)
        prepared->function(&job, 0, job.plan->count);
    else
        wk_cpu_run_task(c, task, job.plan->count, prepared->granule, prepared->function, &job);
    return true;
}

/** A few dense elements of another dtype. */
static bool execute_short_cast(WK_UNUSED wk_ctx *c, const wk_task *task, char *const *operands,
                               WK_UNUSED char *scratch) {
    const wk_plan *plan = &((const wk_map_problem *)task->problem)->plan;
    wk_cpu_cast(wk_cpu_best_kernels(), plan->operands[0].dtype, operands[0],
                plan->operands[1].dtype, operands[1], plan->count);
    return true;
}

/** For a copy that converts nothing, and has more than a few elements. */
static void choose_move(copy_task *prepared, const wk_plan *plan) {
    if (wk_arrange_bands(plan, &prepared->banded)) {
        const bool streams = is_worth_staging(&prepared->banded);
        prepared->plan = &prepared->banded;
        prepared->function = streams ? stream_bands : move_range;
        const int64_t rows = wk_imin(WK_BAND_ROWS, prepared->banded.sizes[1]);
        prepared->granule = (streams ? STAGED_ROWS : rows) * plan->sizes[0];
    } else if (plan->ndim == 1 && plan->operands[1].strides[0] == plan->operands[0].strides[0] &&
               wk_should_stream(plan)) {
        prepared->function = stream_range;
    } else if (wk_arrange_longer_tiles(plan, &prepared->banded)) {
        prepared->plan = &prepared->banded;
    }
}

bool wk_cpu_prepare_copy(WK_UNUSED wk_ctx *c, const wk_problem *problem, wk_task *task) {
    const wk_plan *plan = &((const wk_map_problem *)problem)->plan;
    const wk_operand *output = &plan->operands[0], *input = &plan->operands[1];
    const wk_tile whole = {plan->count, 1};
    if (plan->count <= WK_GRANULE && plan->ndim == 1 && input->dtype != output->dtype &&
        wk_is_dense_in(output, whole) && wk_is_dense_in(input, whole)) {
        task->execute = execute_short_cast;
        return true;
    }

    copy_task *prepared = WK_TASK_STATE(copy_task, task);
    prepared->plan = plan;
    prepared->fills = input->dtype != output->dtype && is_one_value(plan, input);
    const bool converts = input->dtype != output->dtype && !prepared->fills;
    prepared->function = converts ? convert_range : move_range;
    prepared->granule = WK_GRANULE;
    task->execute = execute;
    if (plan->count <= WK_GRANULE) return true;

    if (!converts) choose_move(prepared, plan);
    // A float32 addition, whose cost is 1, reads and writes 12 bytes.
    const double cost = (double)(wk_item_size(output->dtype) + wk_item_size(input->dtype)) / 12 +
                        wk_staging_cost(plan, output->dtype);
    task->nanoseconds = (double)plan->count * cost * WK_NANOSECONDS_FOR_COST_1;
    return true;
}
