/** Choosing the size of Winograd's tiles, and dividing them among threads. */
#include "cpu/conv/packed_winograd.h"

#include "cpu/backend.h"
#include "cpu/conv/kernels.h"
#include "cpu/matmul/packed_product.h"
#include "cpu/primitives.h"

enum {
    TRANSFORM_PRODUCTS = 8,   // take as long as transforming one term of one channel, either way
    FETCH_ROWS = 30,          // of a product take as long as its weights do to come from memory
    CACHED_BYTES = 640 << 10, // of weights stay in the L2 cache, beside a small block of tiles
    SMALL_BLOCK = 12,
    PATCH_BYTES = 512 << 10, // of a block with other weights, if that has from FEWEST to MOST tiles
    FEWEST_TILES = 24,
    MOST_TILES = 54,
};

static int64_t depth_of(const wk_packed_product_problem *p) {
    return p->window.axes[WK_AXIS_D].taps * p->channels;
}

static int64_t tile_count(const wk_packed_product_problem *p, int tile) {
    const int64_t *sizes = p->out_sizes + 1;
    return p->out_sizes[0] * sizes[WK_AXIS_D] * wk_divide_up(sizes[WK_AXIS_H], tile) *
           wk_divide_up(sizes[WK_AXIS_W], tile);
}

static bool is_cached(const wk_packed_product_problem *p, int64_t terms) {
    return terms * depth_of(p) * p->outputs * (int64_t)sizeof(float) <= CACHED_BYTES;
}

/** In units of the time of one multiply-add. */
static double cost_of(const wk_packed_product_problem *p, int tile) {
    const int64_t terms = tile ? wk_winograd_terms(tile) : 9, k = depth_of(p);
    const int64_t rows = tile_count(p, tile ? tile : 1);
    const int64_t transforms = tile ? TRANSFORM_PRODUCTS * (k + p->outputs) : 0;
    return (double)terms *
           ((double)wk_imax(rows, is_cached(p, terms) ? FETCH_ROWS / 3 : FETCH_ROWS) *
                (double)(k * p->outputs) +
            (double)rows * (double)transforms);
}

int wk_cpu_winograd_tile(const wk_packed_product_problem *problem) {
    int best = 0;
    for (int tile = 2; tile <= 4; tile += 2)
        if (cost_of(problem, tile) < cost_of(problem, best)) best = tile;
    return best;
}

wk_tensor *wk_cpu_pack_winograd(wk_ctx *c, const wk_tensor *filters, const wk_tensor *bias,
                                int tile) {
    const wk_cpu_kernels *kernels = wk_cpu_best_kernels();
    const int64_t lanes = kernels->vector_bytes / (int64_t)sizeof(float);
    wk_winograd_packing job = {.tile = tile,
                               .planes = filters->sizes[1],
                               .channels = filters->sizes[3],
                               .outputs = filters->sizes[0],
                               .filters = (const float *)wk_tensor_data(filters),
                               .bias = bias ? (const float *)wk_tensor_data(bias) : NULL};
    const int64_t count = wk_round_up_to(job.outputs, lanes) *
                          (WK_FIRST_TERM_ROW + wk_winograd_terms(tile) * job.planes * job.channels);
    wk_tensor *packed = wk_tensor_new(c, &wk_cpu_backend, WK_FLOAT32, 1, &count, NULL);
    if (!packed) return NULL;
    job.packed = (float *)wk_tensor_data(packed);
    wk_storage *storages[] = {filters->storage, (bias ? bias : filters)->storage};
    const wk_cpu_work work = wk_cpu_begin(c, (double)count, storages, WK_COUNT_OF(storages));
    wk_parallel_for(c->threads,
                    wk_divide_up(job.outputs, kernels->matmul->of[WK_FLOAT32].tile_columns), 1,
                    (double)count, kernels->conv->pack_winograd, &job);
    wk_cpu_end(work);
    return packed;
}

typedef struct {
    wk_winograd_job job; // but for its operands
    wk_schedule schedule;
} winograd_task;

static bool execute(wk_ctx *c, const wk_task *task, char *const *operands, char *scratch) {
    const winograd_task *prepared = WK_TASK_STATE(const winograd_task, task);
    wk_winograd_job job = prepared->job;
    job.operands = operands;
    const wk_cpu_work work = wk_cpu_begin_task(c, task);
    wk_run_stages(&prepared->schedule, &job, scratch);
    wk_cpu_end(work);
    return true;
}

/** Threads take different tiles while there are enough to be worth reading the weights for, and
 *  otherwise different panels. Then each transforms the patches for itself. */
static void share_out(wk_winograd_job *job, int64_t terms, int64_t panels, int threads) {
    const bool has_cached_weights = is_cached(job->problem, terms);
    const int64_t fitting = PATCH_BYTES / (terms * job->pitch * (int64_t)sizeof(float));
    const int64_t most =
        has_cached_weights ? SMALL_BLOCK : wk_imin(wk_imax(fitting, FEWEST_TILES), MOST_TILES);
    job->blocks = wk_divide_up(job->tiles, most);
    job->panel_groups = 1;
    const int64_t even = wk_round_up_to(job->blocks, threads);
    if (job->tiles / even >= (has_cached_weights || panels == 1 ? 1 : FEWEST_TILES))
        job->blocks = even;
    else
        job->panel_groups = wk_imin(panels, threads);
}

bool wk_cpu_prepare_winograd(const wk_packed_product_problem *problem, wk_task *task) {
    const wk_cpu_kernels *kernels = wk_cpu_best_kernels();
    const wk_product_kernels *products = &kernels->matmul->of[WK_FLOAT32];
    const int64_t line = WK_CACHE_LINE / sizeof(float), terms = wk_winograd_terms(problem->tile);
    winograd_task *prepared = WK_TASK_STATE(winograd_task, task);
    wk_winograd_job *job = &prepared->job;
    *job = (wk_winograd_job){
        .problem = problem,
        .activation = wk_cpu_activation_loop(&problem->activation),
        .tile_rows = wk_divide_up(problem->out_sizes[1 + WK_AXIS_H], problem->tile),
        .tile_columns = wk_divide_up(problem->out_sizes[1 + WK_AXIS_W], problem->tile),
        .tiles = tile_count(problem, problem->tile),
        .pitch = wk_round_up_to(depth_of(problem), line),
        .patches_offset = wk_round_up_to(problem->channels, line)};
    share_out(job, terms, wk_divide_up(problem->outputs, products->tile_columns), task->threads);
    const int64_t rows = wk_divide_up(job->tiles, job->blocks) * terms;
    job->sums_offset = job->patches_offset + rows * job->pitch;
    const size_t bytes = (size_t)(job->sums_offset + rows * products->tile_columns) * sizeof(float);

    task->nanoseconds = cost_of(problem, problem->tile) * WK_NANOSECONDS_FOR_A_VECTOR_PRODUCT /
                        ((double)kernels->vector_bytes / sizeof(float));
    prepared->schedule =
        (wk_schedule){.stages = {{job->blocks * job->panel_groups, task->nanoseconds, bytes,
                                  kernels->conv->convolve_tiles}}};
    task->scratch_bytes = wk_schedule_stages(&prepared->schedule, task->threads);
    task->execute = execute;
    return true;
}
