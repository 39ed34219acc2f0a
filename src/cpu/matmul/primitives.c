/** Sharing a batch of matrix products between threads. A task is a part of one result, with
 *  panels of its own, so no thread ever waits for another. */
#include "cpu/primitives.h"

#include "base/assume.h"
#include "cpu/matmul/cblas.h"
#include "tensor/primitives/matmul.h"

#include <stdalign.h>
#include <stdatomic.h>

enum {
    STACK_SCRATCH_BYTES = 40 << 10,
    COLUMN_UNIT = 64,          // the widest tile
    THREAD_NANOSECONDS = 1500, // the least work that is worth a thread
    TASK_NANOSECONDS = 100000, // and a further task, which evens out the threads' loads
    MAX_SUMS_IN_SLABS = 65536, // more keep many threads busy by themselves
};

typedef struct {
    const wk_matrix_product *product;
    wk_gemm gemm; // the batch's first
    wk_gemm_plan plan;
    int64_t batch, row_parts, column_parts, row_unit, column_unit;

    // A long depth is cut into slabs, by the shape alone, whose products are then added in pairs.
    int64_t slabs, slab_depth;
    char *partial; // [slab][batch][row][column]

    char *scratch; // one piece for each thread, unless it fits on the stack
    atomic_bool *taken;
    int64_t threads;
} job;

static wk_matrix matrix_of(const wk_matrices *all) {
    wk_dtype dtype = all->dtype == WK_INT32 ? WK_UINT32 : all->dtype;
    return (wk_matrix){all->data, dtype == WK_INT64 ? WK_UINT64 : dtype, all->row_stride,
                       all->column_stride};
}

WK_INLINE void advance(wk_matrix *matrix, int64_t elements) {
    matrix->data = (char *)matrix->data + elements * wk_item_size(matrix->dtype);
}

WK_INLINE void go_to_item(wk_gemm *g, const wk_matrix_product *product, int64_t item) {
    for (int d = product->batch_ndim - 1; item; d--) {
        int64_t position = d ? item % product->batch_sizes[d] : item;
        item = d ? item / product->batch_sizes[d] : 0;
        advance(&g->left, position * product->left.batch_strides[d]);
        advance(&g->right, position * product->right.batch_strides[d]);
        advance(&g->out, position * product->out.batch_strides[d]);
        if (g->addend.data) advance(&g->addend, position * product->addend.batch_strides[d]);
    }
}

static wk_matrix partial_sums(const job *j, int64_t slab, int64_t item) {
    wk_matrix all = {j->partial, wk_compute_dtype(j->gemm.out.dtype), j->gemm.columns, 1};
    return wk_matrix_from(all, (slab * j->batch + item) * j->gemm.rows, 0);
}

static void go_to_slab(wk_gemm *g, const job *j, int64_t slab, int64_t item) {
    int64_t k = slab * j->slab_depth;
    g->depth = wk_imin(j->slab_depth, g->depth - k);
    g->left = wk_matrix_from(g->left, 0, k);
    g->right = wk_matrix_from(g->right, k, 0);
    g->out = partial_sums(j, slab, item);
    g->addend.data = NULL;
    g->alpha = 1;
}

static int64_t part_start(int64_t count, int64_t unit, int64_t parts, int64_t part) {
    return wk_imin(count, wk_divide_up(count, unit) * part / parts * unit);
}

static void go_to_part(wk_gemm *g, const job *j, int64_t part) {
    int64_t down = part / j->column_parts, across = part % j->column_parts;
    int64_t row = part_start(g->rows, j->row_unit, j->row_parts, down);
    int64_t column = part_start(g->columns, j->column_unit, j->column_parts, across);
    g->rows = part_start(g->rows, j->row_unit, j->row_parts, down + 1) - row;
    g->columns = part_start(g->columns, j->column_unit, j->column_parts, across + 1) - column;
    g->left = wk_matrix_from(g->left, row, 0);
    g->right = wk_matrix_from(g->right, 0, column);
    g->addend = wk_matrix_from(g->addend, row, column);
    g->out = wk_matrix_from(g->out, row, column);
}

static void run_tasks_with(const job *j, int64_t begin, int64_t end, void *scratch) {
    const int64_t parts = j->row_parts * j->column_parts;
    for (int64_t task = begin; task < end; task++) {
        int64_t whole = parts > 1 ? task / parts : task;
        int64_t item = j->slabs > 1 ? whole / j->slabs : whole;
        wk_gemm g = j->gemm;
        go_to_item(&g, j->product, item);
        if (j->slabs > 1) go_to_slab(&g, j, whole % j->slabs, item);
        if (parts > 1) go_to_part(&g, j, task % parts);
        wk_run_gemm(&j->plan, &g, scratch);
    }
}

static void run_tasks(void *context, int64_t begin, int64_t end) {
    const job *j = context;
    if (!j->scratch) {
        alignas(WK_CACHE_LINE) char scratch[STACK_SCRATCH_BYTES];
        run_tasks_with(j, begin, end, scratch);
        return;
    }
    // A thread asks first for the piece that it had last, which is still in its cache.
    static _Thread_local int64_t last_piece;
    int64_t piece = last_piece < j->threads ? last_piece : 0;
    while (atomic_exchange_explicit(&j->taken[piece], true, memory_order_acquire))
        piece = (piece + 1) % j->threads;
    last_piece = piece;
    run_tasks_with(j, begin, end, j->scratch + (size_t)piece * j->plan.scratch_bytes);
    atomic_store_explicit(&j->taken[piece], false, memory_order_release);
}

static void add_up_slabs(const job *j) {
    const wk_product_kernels *kernels = wk_cpu_best_kernels()->matmul->of;
    const int64_t sums = j->batch * j->gemm.rows * j->gemm.columns;
    for (int64_t count = j->slabs; count > 1; count -= count / 2) {
        wk_matrix low = partial_sums(j, 0, 0), high = partial_sums(j, count - count / 2, 0);
        kernels[low.dtype].finish(&low, &low, &high, 1, count / 2 * sums, 1, 1);
    }
    for (int64_t item = 0; item < j->batch; item++) {
        wk_gemm g = j->gemm;
        go_to_item(&g, j->product, item);
        wk_matrix total = partial_sums(j, 0, item);
        kernels[g.out.dtype].finish(&g.out, &total, &g.addend, g.rows, g.columns, g.alpha, g.beta);
    }
}

/** Slabs keep rounding errors from growing with the depth, and give work to threads where there
 *  are few results. Their sums take a small fraction of the factors' memory. */
static void cut_into_slabs(job *j) {
    const wk_gemm *g = &j->gemm;
    const int64_t thin = wk_imin(g->rows, g->columns);
    int64_t least = wk_imax(2048, 32 * thin);
    if (j->plan.method == WK_GEMM_DOTS) least = 16384;
    if (j->plan.method == WK_GEMM_STREAM) // threads that share short rows fetch each other's parts
        least = thin * (wk_imax(g->rows, g->columns) <= 1024 ? 256 : 1024);
    if (g->depth < 2 * least || g->rows * g->columns > MAX_SUMS_IN_SLABS) return;
    j->slab_depth = wk_round_up_to(wk_divide_up(g->depth, g->depth / least), 64);
    j->slabs = wk_divide_up(g->depth, j->slab_depth);
}

/** Cuts each result into the grid of `parts` whose largest part costs least: it packs its columns
 *  of `right` and reads its rows of `left`, each for the price of a few more of the other. */
static void cut_into_parts(job *j, int64_t parts) {
    int64_t tile_rows = wk_cpu_best_kernels()->matmul->of[j->plan.wide].tile_rows;
    // Streamed rows stay together: the order of their sums depends on how many there are.
    if (j->plan.method == WK_GEMM_STREAM)
        tile_rows = j->plan.transposes ? j->gemm.columns : j->gemm.rows;
    j->row_unit = j->plan.transposes ? COLUMN_UNIT : tile_rows;
    j->column_unit = j->plan.transposes ? tile_rows : COLUMN_UNIT;
    const int64_t down = wk_divide_up(j->gemm.rows, j->row_unit);
    const int64_t across = wk_divide_up(j->gemm.columns, j->column_unit);
    int64_t least = INT64_MAX;
    for (int64_t row_parts = 1; row_parts <= wk_imin(parts, down); row_parts++) {
        int64_t column_parts = wk_imin(parts / row_parts, across);
        int64_t rows = wk_imin(j->gemm.rows, wk_divide_up(down, row_parts) * j->row_unit);
        int64_t columns =
            wk_imin(j->gemm.columns, wk_divide_up(across, column_parts) * j->column_unit);
        int64_t cost = (rows + 8) * (columns + 8);
        if (cost >= least) continue;
        least = cost;
        j->row_parts = row_parts;
        j->column_parts = column_parts;
    }
}

static double nanoseconds_for(const job *j) {
    const double m = (double)j->gemm.rows, n = (double)j->gemm.columns, k = (double)j->gemm.depth;
    double bytes = (double)wk_item_size(j->plan.wide) * (m * n * k / 3 + m * k + k * n + m * n);
    return (double)j->batch * (30 + bytes / wk_cpu_best_kernels()->vector_bytes * 0.8);
}

/** Sets how many threads take part, and returns the count of tasks. */
static int64_t share_out(job *j, int64_t threads, double nanoseconds) {
    if (nanoseconds < (double)threads * THREAD_NANOSECONDS)
        threads = wk_imax(1, (int64_t)(nanoseconds / THREAD_NANOSECONDS));
    int64_t tasks = j->batch * j->slabs;
    wk_assume(tasks > 0);
    if (threads > 1 && tasks < 8 * threads) {
        bool is_long = nanoseconds > (double)threads * 4 * TASK_NANOSECONDS;
        int64_t wanted = is_long && j->plan.method != WK_GEMM_STREAM ? 4 * threads : threads;
        while (wanted % tasks && wanted < 8 * threads) wanted += threads;
        cut_into_parts(j, wk_divide_up(wanted, tasks));
        tasks *= j->row_parts * j->column_parts;
    }
    j->threads = wk_imin(threads, tasks);
    return tasks;
}

static bool prepare_slabs(wk_ctx *c, job *j) {
    int64_t bytes = j->batch * j->gemm.rows * j->gemm.columns * wk_item_size(j->plan.wide);
    if (__builtin_mul_overflow(bytes, j->slabs, &bytes)) bytes = INT64_MAX;
    j->partial = wk_scratch(c, (size_t)bytes);
    if (!j->partial) return false;
    wk_gemm first = j->gemm;
    go_to_slab(&first, j, 0, 0);
    first.depth += j->gemm.depth % 2; // as the last slab's may be odd
    j->plan = wk_plan_gemm(&first);
    return true;
}

static size_t bytes_for_threads(const job *j) {
    return (size_t)j->threads * (j->plan.scratch_bytes + sizeof *j->taken);
}

static bool prepare_scratch(wk_ctx *c, job *j) {
    j->scratch = wk_allocate_aligned(c, bytes_for_threads(j));
    if (!j->scratch) return false;
    j->taken = (atomic_bool *)(j->scratch + (size_t)j->threads * j->plan.scratch_bytes);
    for (int64_t i = 0; i < j->threads; i++) atomic_init(&j->taken[i], false);
    return true;
}

static bool multiply(wk_ctx *c, const wk_matrix_product *p) {
    job j = {.product = p, .row_parts = 1, .column_parts = 1, .slabs = 1};
    j.gemm = (wk_gemm){.rows = p->rows,
                       .columns = p->columns,
                       .depth = p->depth,
                       .left = matrix_of(&p->left),
                       .right = matrix_of(&p->right),
                       .addend = matrix_of(&p->addend),
                       .out = matrix_of(&p->out),
                       .alpha = p->alpha,
                       .beta = p->beta};
    j.batch = wk_product(p->batch_sizes, p->batch_ndim);
    j.plan = wk_plan_gemm(&j.gemm);
    const double nanoseconds = nanoseconds_for(&j);
    wk_storage *storages[] = {p->out.storage, p->left.storage, p->right.storage, p->addend.storage};
    const int storage_count = p->addend.storage ? 4 : 3;

    if (wk_suits_cblas(&j.gemm)) {
        wk_cpu_work work = wk_cpu_begin(c, nanoseconds, storages, storage_count);
        for (int64_t item = 0; item < j.batch; item++) {
            wk_gemm g = j.gemm;
            go_to_item(&g, p, item);
            wk_run_cblas(&g);
        }
        wk_cpu_end(work);
        return true;
    }

    cut_into_slabs(&j);
    if (j.slabs > 1 && !prepare_slabs(c, &j)) return false;
    const int64_t tasks = share_out(&j, c->threads, nanoseconds);
    if (j.plan.scratch_bytes > STACK_SCRATCH_BYTES && !prepare_scratch(c, &j)) return false;

    wk_cpu_work work = wk_cpu_begin(c, nanoseconds, storages, storage_count);
    wk_parallel_for((int)j.threads, tasks, 1, nanoseconds, run_tasks, &j);
    if (j.slabs > 1) add_up_slabs(&j);
    wk_cpu_end(work);
    if (j.scratch) wk_free_aligned(c->allocator, j.scratch, bytes_for_threads(&j));
    return true;
}

const struct wk_matmul_primitives wk_cpu_matmul = {multiply};
