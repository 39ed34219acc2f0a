/** The pointwise engine. A kernel sees only whole, dense vectors of one dtype: operands that are
 *  so already are passed as they lie, and the others go through small buffers. */
#include "cpu/tiles.h"

#include <stdalign.h>

// Shorter rows are taken several at a time, so that their ends do not each cost a tile.
enum { LONG_ROW = 192 };

typedef struct {
    const wk_plan *plan;
    const wk_cpu_kernels *kernels;
    wk_loop loop;
    wk_dtype dtype;
    int64_t lanes;     // a power of two
    int64_t block;     // the most elements in a tile that stages anything
    unsigned repeated; // the inputs that have one value throughout a tile
    bool row_by_row;
    bool stages_nothing; // but the ends of rows
    atomic_bool faulted;
} pointwise_job;

typedef struct {
    alignas(WK_CACHE_LINE) char bytes[WK_STAGE_BYTES];
} stage;

static char *repeated_value(const pointwise_job *job, const wk_cursor *at, int operand,
                            char *room) {
    const wk_operand *input = &job->plan->operands[operand];
    wk_dtype from = input->dtype, compute = wk_compute_dtype(job->dtype);
    char *value = at->data[operand];
    if (from != job->dtype && compute != job->dtype && !input->is_0d) {
        // Rounded to 16 bits first, as it would be if it were not repeated.
        wk_cpu_cast(job->kernels, job->dtype, room + WK_MAX_ITEM_SIZE, from, value, 1);
        value = room + WK_MAX_ITEM_SIZE;
        from = job->dtype;
    }
    if (from == compute) return value;
    wk_cpu_cast(job->kernels, compute, room, from, value, 1);
    return room;
}

/** Fills the last vector with a real element, which brings no fault or slow case of its own. */
static void pad(const pointwise_job *job, char *elements, int64_t count, int64_t padded) {
    int64_t size = wk_item_size(job->dtype);
    wk_grid padding = {elements + count * size, size, 0}, first = {elements, 0, 0};
    job->kernels->moves[size](&padding, &first, padded - count, 1);
}

static bool run_tile(const pointwise_job *job, const wk_cursor *at, wk_tile tile, stage *stages) {
    int64_t count = tile.columns * tile.rows, padded = (count + job->lanes - 1) & -job->lanes;
    char *operands[WK_MAX_OPERANDS];
    for (int i = 0; i < job->plan->operand_count; i++) {
        const wk_operand *operand = &job->plan->operands[i];
        if (job->repeated >> i & 1) {
            operands[i] = repeated_value(job, at, i, stages[i].bytes);
        } else if (padded == count && operand->dtype == job->dtype &&
                   wk_is_dense_in(operand, tile)) {
            operands[i] = at->data[i];
        } else {
            operands[i] = stages[i].bytes;
            if (i == 0) continue;
            wk_tile_read(job->kernels, at, i, tile, job->dtype, operands[i]);
            if (padded > count) pad(job, operands[i], count, padded);
        }
    }
    bool sound = job->loop(operands, padded, job->repeated);
    if (operands[0] != at->data[0]) wk_tile_write(job->kernels, at, tile, job->dtype, operands[0]);
    return sound;
}

/** The next tile, cut to whole vectors where it can be: what remains is padded on its own. */
static wk_tile next_tile(const pointwise_job *job, const wk_cursor *at) {
    wk_tile tile = job->row_by_row ? wk_cursor_row(at, job->stages_nothing ? INT64_MAX : job->block)
                                   : wk_cursor_rows(at, job->block);
    int64_t *side = tile.rows > 1 ? &tile.rows : &tile.columns;
    if (*side > job->lanes) *side &= -job->lanes;
    return tile;
}

static void run_range(void *argument, int64_t begin, int64_t end) {
    pointwise_job *job = argument;
    stage stages[WK_MAX_OPERANDS];
    wk_cursor at;
    wk_cursor_init(&at, job->plan, begin, end);
    wk_tile tile;
    do {
        tile = next_tile(job, &at);
        if (!run_tile(job, &at, tile, stages))
            atomic_store_explicit(&job->faulted, true, memory_order_relaxed);
    } while (wk_cursor_advance(&at, tile));
}

/** n / size for a power of two, without the divider: small calls feel its latency. */
WK_INLINE int64_t how_many(int64_t bytes, int64_t size) { return bytes >> __builtin_ctzll(size); }

static void choose_tiles(pointwise_job *job) {
    const wk_plan *plan = job->plan;
    job->lanes = how_many(job->kernels->vector_bytes, wk_item_size(wk_compute_dtype(job->dtype)));
    job->row_by_row = plan->ndim == 1 || plan->sizes[0] >= LONG_ROW;
    job->stages_nothing = true;
    job->repeated = 0;

    int64_t widest = wk_item_size(job->dtype);
    for (int i = 0; i < plan->operand_count; i++) {
        const wk_operand *operand = &plan->operands[i];
        if (i > 0 && plan->operand_count > 2 && !operand->strides[0] &&
            (job->row_by_row || !operand->strides[1])) {
            job->repeated |= 1U << i;
            continue;
        }
        int64_t size = wk_item_size(operand->dtype);
        job->stages_nothing &= operand->dtype == job->dtype && operand->strides[0] == size;
        if (size > widest) widest = size;
    }
    job->block = how_many(WK_STAGE_BYTES, widest);
}

bool wk_cpu_pointwise(wk_ctx *c, const wk_plan *plan, const wk_pointwise *kernel, wk_dtype dtype) {
    pointwise_job job = {.plan = plan, .kernels = wk_cpu_best_kernels(), .dtype = dtype};
    job.loop = job.kernels->pointwise[dtype][kernel->id];
    choose_tiles(&job);

    double cost = (double)(kernel->cost * wk_item_size(wk_compute_dtype(dtype))) / 4;
    wk_cpu_run(c, plan, job.stages_nothing ? cost : cost + wk_staging_cost(plan, dtype), run_range,
               &job);
    if (!atomic_load_explicit(&job.faulted, memory_order_relaxed)) return true;
    return wk_fail(c, WK_EVALUE, "%s", kernel->integer_fault);
}
