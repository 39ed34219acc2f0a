/** Sharing a batch of matrix products between threads. A work item is a part of one result, with
 *  panels of its own, so no thread ever waits for another. */
#include "cpu/primitives.h"

#include "base/assume.h"
#include "cpu/matmul/cblas.h"
#include "tensor/primitives/matmul.h"
#include "tensor/shape.h"

#include <stdalign.h>
#include <stdatomic.h>

enum {
    STACK_SCRATCH_BYTES = 40 << 10,
    COLUMN_UNIT = 64,          // the widest tile
    THREAD_NANOSECONDS = 1500, // the least work that is worth a thread

    // Threads finish together if each has several items. Long work is cut further to give them
    // those.
    ITEMS_PER_THREAD = 8,
    LONG_NANOSECONDS = 400000,
    ITEMS_PER_THREAD_IF_LONG = 4,
    PACKING_COST = 8, // of a row or column of a part, in rows or columns of multiplications

    // Where k is cut into slabs, each is at least this deep, by method.
    MAX_SUMS_IN_SLABS = 65536, // more results keep many threads busy by themselves
    TILE_SLAB = 2048,
    TILE_SLAB_PER_ROW = 32, // so that the partial sums stay small beside the factors
    DOT_SLAB = 16384,
    SHORT_ROW = 1024, // threads that share rows this short fetch each other's parts
    SHORT_STREAM_SLAB_PER_ROW = 256,
    STREAM_SLAB_PER_ROW = 1024,
};

typedef struct {
    const wk_matmul_problem *problem;
    wk_gemm gemm; // the batch's first
    wk_gemm_plan plan;
    int64_t batch, row_parts, column_parts, row_unit, column_unit;
    int64_t items, threads;

    // A long k is cut into slabs, by the shape alone, whose products are then added in pairs.
    int64_t slabs, slab_k;
    size_t slab_panel_bytes; // of each slab of a constant factor that has been packed

    // Scratch memory holds a workspace for each thread, unless that fits on its stack; a flag for
    // each workspace; and the slabs' sums, as [slab][batch][m][n].
    size_t flags_offset, sums_offset;
} matmul_task;

typedef struct {
    const matmul_task *task;
    wk_gemm gemm; // at this execution's addresses
    char *scratch;
} execution;

/** Signed integers wrap as unsigned ones do. */
static wk_matrix matrix_of(const wk_matmul_problem *p, int operand) {
    const wk_memory *buffer = &p->base.operands[operand];
    const wk_dtype dtype = buffer->dtype == WK_INT32 ? WK_UINT32 : buffer->dtype;
    return (wk_matrix){buffer->data, dtype == WK_INT64 ? WK_UINT64 : dtype, p->strides[operand].row,
                       p->strides[operand].column};
}

WK_INLINE void advance(wk_matrix *matrix, int64_t elements) {
    matrix->data = (char *)matrix->data + elements * wk_item_size(matrix->dtype);
}

WK_INLINE void go_to_matrix(wk_gemm *g, const wk_matmul_problem *p, int64_t number) {
    for (int d = p->batch_ndim - 1; number; d--) {
        int64_t position = d ? number % p->batch_sizes[d] : number;
        number = d ? number / p->batch_sizes[d] : 0;
        advance(&g->a, position * p->strides[WK_MATMUL_A].batch[d]);
        advance(&g->b, position * p->strides[WK_MATMUL_B].batch[d]);
        advance(&g->out, position * p->strides[WK_MATMUL_OUT].batch[d]);
        if (g->c.data) advance(&g->c, position * p->strides[WK_MATMUL_C].batch[d]);
    }
}

static wk_matrix partial_sums(const matmul_task *t, char *scratch, int64_t slab, int64_t number) {
    wk_matrix all = {scratch ? scratch + t->sums_offset : NULL, wk_compute_dtype(t->gemm.out.dtype),
                     t->gemm.n, 1};
    return wk_matrix_from(all, (slab * t->batch + number) * t->gemm.m, 0);
}

/** `scratch` may be NULL if the product is not to be run. */
static void go_to_slab(wk_gemm *g, const matmul_task *t, char *scratch, int64_t slab,
                       int64_t number) {
    const int64_t first = slab * t->slab_k;
    g->k = wk_imin(t->slab_k, g->k - first);
    g->a = wk_matrix_from(g->a, 0, first);
    g->b = wk_matrix_from(g->b, first, 0);
    g->out = partial_sums(t, scratch, slab, number);
    g->c.data = NULL;
    g->alpha = 1;
    if (g->panels.data) g->panels.data += (size_t)slab * t->slab_panel_bytes;
}

static int64_t part_start(int64_t count, int64_t unit, int64_t parts, int64_t part) {
    return wk_imin(count, wk_divide_up(count, unit) * part / parts * unit);
}

static void go_to_part(wk_gemm *g, const matmul_task *t, int64_t part) {
    const int64_t i = part / t->column_parts, j = part % t->column_parts;
    const int64_t row = part_start(g->m, t->row_unit, t->row_parts, i);
    const int64_t column = part_start(g->n, t->column_unit, t->column_parts, j);
    g->m = part_start(g->m, t->row_unit, t->row_parts, i + 1) - row;
    g->n = part_start(g->n, t->column_unit, t->column_parts, j + 1) - column;
    g->a = wk_matrix_from(g->a, row, 0);
    g->b = wk_matrix_from(g->b, 0, column);
    g->c = wk_matrix_from(g->c, row, column);
    g->out = wk_matrix_from(g->out, row, column);
    g->panels.first_column += t->plan.transposes ? row : column;
}

static void run_items_in(const execution *run, int64_t begin, int64_t end, void *workspace) {
    const matmul_task *t = run->task;
    const int64_t parts = t->row_parts * t->column_parts;
    for (int64_t item = begin; item < end; item++) {
        const int64_t whole = parts > 1 ? item / parts : item;
        const int64_t number = t->slabs > 1 ? whole / t->slabs : whole;
        wk_gemm g = run->gemm;
        go_to_matrix(&g, t->problem, number);
        if (t->slabs > 1) go_to_slab(&g, t, run->scratch, whole % t->slabs, number);
        if (parts > 1) go_to_part(&g, t, item % parts);
        wk_run_gemm(&t->plan, &g, workspace);
    }
}

WK_INLINE atomic_bool *workspace_flags(const execution *run) {
    return (atomic_bool *)(run->scratch + run->task->flags_offset);
}

static void run_items(void *context, int64_t begin, int64_t end) {
    const execution *run = context;
    const matmul_task *t = run->task;
    if (!t->flags_offset) {
        alignas(WK_CACHE_LINE) char workspace[STACK_SCRATCH_BYTES];
        run_items_in(run, begin, end, workspace);
        return;
    }
    void *own = wk_borrow_worker_scratch(t->plan.scratch_bytes);
    if (own) {
        run_items_in(run, begin, end, own);
        wk_return_worker_scratch(own);
        return;
    }
    // A thread asks first for the workspace that it had last, which is still in its cache.
    static _Thread_local int64_t last_index;
    atomic_bool *is_taken = workspace_flags(run);
    int64_t index = last_index < t->threads ? last_index : 0;
    while (atomic_exchange_explicit(&is_taken[index], true, memory_order_acquire))
        index = (index + 1) % t->threads;
    last_index = index;
    run_items_in(run, begin, end, run->scratch + (size_t)index * t->plan.scratch_bytes);
    atomic_store_explicit(&is_taken[index], false, memory_order_release);
}

static void add_up_slabs(const execution *run) {
    const matmul_task *t = run->task;
    const wk_product_kernels *kernels = wk_cpu_best_kernels()->matmul->of;
    const int64_t sums = t->batch * t->gemm.m * t->gemm.n;
    for (int64_t count = t->slabs; count > 1; count -= count / 2) {
        wk_matrix low = partial_sums(t, run->scratch, 0, 0);
        wk_matrix high = partial_sums(t, run->scratch, count - count / 2, 0);
        kernels[low.dtype].finish(&low, &low, &high, 1, count / 2 * sums, 1, 1);
    }
    for (int64_t number = 0; number < t->batch; number++) {
        wk_gemm g = run->gemm;
        go_to_matrix(&g, t->problem, number);
        wk_matrix total = partial_sums(t, run->scratch, 0, number);
        kernels[g.out.dtype].finish(&g.out, &total, &g.c, g.m, g.n, g.alpha, g.beta);
    }
}

WK_INLINE execution start(const wk_task *task, char *const *operands, char *scratch) {
    const matmul_task *t = WK_TASK_STATE(const matmul_task, task);
    execution run = {t, t->gemm, scratch};
    run.gemm.out.data = operands[WK_MATMUL_OUT];
    run.gemm.a.data = operands[WK_MATMUL_A];
    run.gemm.b.data = operands[WK_MATMUL_B];
    run.gemm.c.data = operands[WK_MATMUL_C];
    return run;
}

static bool execute(wk_ctx *c, const wk_task *task, char *const *operands, char *scratch) {
    execution run = start(task, operands, scratch);
    const matmul_task *t = run.task;
    for (int64_t i = 0; t->flags_offset && i < t->threads; i++)
        atomic_init(&workspace_flags(&run)[i], false);
    const wk_cpu_work work = wk_cpu_begin_task(c, task);
    wk_parallel_for((int)t->threads, t->items, 1, task->nanoseconds, run_items, &run);
    if (t->slabs > 1) add_up_slabs(&run);
    wk_cpu_end(work);
    return true;
}

static void run_small_products(void *context, int64_t begin, int64_t end) {
    const execution *run = context;
    const wk_matmul_problem *p = run->task->problem;
    const int last = p->batch_ndim - 1;
    for (int64_t count; begin < end; begin += count) {
        count = wk_imin(end - begin, p->batch_sizes[last] - begin % p->batch_sizes[last]);
        wk_gemm g = run->gemm;
        go_to_matrix(&g, p, begin);
        wk_cpu_best_kernels()->matmul->of[g.out.dtype].small(&(wk_small_products){
            count, g.m, g.n, g.k, g.a, g.b, g.c, g.out, p->strides[WK_MATMUL_A].batch[last],
            p->strides[WK_MATMUL_B].batch[last], g.c.data ? p->strides[WK_MATMUL_C].batch[last] : 0,
            p->strides[WK_MATMUL_OUT].batch[last]});
    }
}

static bool execute_small(wk_ctx *c, const wk_task *task, char *const *operands, char *scratch) {
    execution run = start(task, operands, scratch);
    wk_cpu_run_task(c, task, run.task->batch, 1, run_small_products, &run);
    return true;
}

static bool are_small(const matmul_task *t) {
    enum { MAX_SIDE = 16, MAX_GATHERED_SIDE = 8 };
    const wk_gemm *g = &t->gemm;
    const wk_dtype dtype = g->out.dtype;
    return t->batch > 1 && g->k >= 1 && g->k <= WK_MAX_SMALL_K && g->m <= MAX_SIDE &&
           g->n <= (g->b.column_stride == 1 ? MAX_SIDE : MAX_GATHERED_SIDE) &&
           wk_cpu_best_kernels()->matmul->of[dtype].small && g->a.dtype == dtype &&
           g->b.dtype == dtype && g->alpha == 1 && (g->n == 1 || g->out.column_stride == 1) &&
           (!g->c.data || (g->beta == 1 && g->c.dtype == dtype && g->c.column_stride == 1));
}

static bool execute_by_cblas(wk_ctx *c, const wk_task *task, char *const *operands, char *scratch) {
    const execution run = start(task, operands, scratch);
    const wk_cpu_work work = wk_cpu_begin_task(c, task);
    for (int64_t number = 0; number < run.task->batch; number++) {
        wk_gemm g = run.gemm;
        go_to_matrix(&g, run.task->problem, number);
        wk_run_cblas(&g);
    }
    wk_cpu_end(work);
    return true;
}

/** Slabs keep rounding errors from growing with k, and give work to threads where there are few
 *  results. */
static void cut_into_slabs(matmul_task *t) {
    const wk_gemm *g = &t->gemm;
    const int64_t thin = wk_imin(g->m, g->n);
    int64_t min_k = wk_imax(TILE_SLAB, TILE_SLAB_PER_ROW * thin);
    if (t->plan.method == WK_GEMM_DOTS) min_k = DOT_SLAB;
    if (t->plan.method == WK_GEMM_STREAM)
        min_k = thin * (wk_imax(g->m, g->n) <= SHORT_ROW ? SHORT_STREAM_SLAB_PER_ROW
                                                         : STREAM_SLAB_PER_ROW);
    if (g->k < 2 * min_k || g->m * g->n > MAX_SUMS_IN_SLABS) return;
    t->slab_k = wk_round_up_to(wk_divide_up(g->k, g->k / min_k), COLUMN_UNIT);
    t->slabs = wk_divide_up(g->k, t->slab_k);

    wk_gemm first = *g;
    go_to_slab(&first, t, NULL, 0, 0);
    first.k += g->k % 2; // as the last slab's may be odd
    t->plan = wk_plan_gemm(&first);
}

/** Cuts each result into the grid of `parts` whose largest part costs least. */
static void cut_into_parts(matmul_task *t, int64_t parts) {
    int64_t tile_rows = wk_cpu_best_kernels()->matmul->of[t->plan.compute_dtype].tile_rows;
    // Streamed rows stay together: the order of their sums depends on how many there are.
    if (t->plan.method == WK_GEMM_STREAM) tile_rows = t->plan.transposes ? t->gemm.n : t->gemm.m;
    t->row_unit = t->plan.transposes ? COLUMN_UNIT : tile_rows;
    t->column_unit = t->plan.transposes ? tile_rows : COLUMN_UNIT;
    const int64_t row_units = wk_divide_up(t->gemm.m, t->row_unit);
    const int64_t column_units = wk_divide_up(t->gemm.n, t->column_unit);
    int64_t min_cost = INT64_MAX;
    for (int64_t row_parts = 1; row_parts <= wk_imin(parts, row_units); row_parts++) {
        int64_t column_parts = wk_imin(parts / row_parts, column_units);
        int64_t m = wk_imin(t->gemm.m, wk_divide_up(row_units, row_parts) * t->row_unit);
        int64_t n = wk_imin(t->gemm.n, wk_divide_up(column_units, column_parts) * t->column_unit);
        int64_t cost = (m + PACKING_COST) * (n + PACKING_COST);
        if (cost >= min_cost) continue;
        min_cost = cost;
        t->row_parts = row_parts;
        t->column_parts = column_parts;
    }
}

/** A fit to measurements: each product has a fixed cost, and three multiplications take as long as
 *  moving one element. */
static double nanoseconds_for(const matmul_task *t) {
    const double fixed = 30, for_a_vector = 0.8;
    const double m = (double)t->gemm.m, n = (double)t->gemm.n, k = (double)t->gemm.k;
    double bytes =
        (double)wk_item_size(t->plan.compute_dtype) * (m * n * k / 3 + m * k + k * n + m * n);
    return (double)t->batch * (fixed + bytes / wk_cpu_best_kernels()->vector_bytes * for_a_vector);
}

/** Sets the work items, and how many threads take part. */
static void share_out(matmul_task *t, int64_t threads, double nanoseconds) {
    if (nanoseconds < (double)threads * THREAD_NANOSECONDS)
        threads = wk_imax(1, (int64_t)(nanoseconds / THREAD_NANOSECONDS));
    int64_t items = t->batch * t->slabs;
    wk_assume(items > 0);
    if (threads > 1 && items < ITEMS_PER_THREAD * threads) {
        const bool is_long =
            nanoseconds > (double)threads * LONG_NANOSECONDS && t->plan.method != WK_GEMM_STREAM;
        int64_t wanted = is_long ? ITEMS_PER_THREAD_IF_LONG * threads : threads;
        while (wanted % items && wanted < ITEMS_PER_THREAD * threads) wanted += threads;
        cut_into_parts(t, wk_divide_up(wanted, items));
        items *= t->row_parts * t->column_parts;
    }
    t->items = items;
    t->threads = wk_imin(threads, items);
}

/** Returns its size, or SIZE_MAX if that overflows. */
static size_t lay_out_scratch(matmul_task *t) {
    if (t->plan.scratch_bytes > STACK_SCRATCH_BYTES) {
        t->flags_offset = (size_t)t->threads * t->plan.scratch_bytes;
        t->sums_offset = t->flags_offset + (size_t)wk_round_up_to(t->threads, WK_CACHE_LINE);
    }
    if (t->slabs == 1) return t->sums_offset;
    size_t bytes = (size_t)(t->batch * t->gemm.m * t->gemm.n * wk_item_size(t->plan.compute_dtype));
    return __builtin_mul_overflow(bytes, t->slabs, &bytes) ||
                   __builtin_add_overflow(bytes, t->sums_offset, &bytes)
               ? SIZE_MAX
               : bytes;
}

/** Packs the panels once, if they come from a constant that the whole batch shares. */
static WK_NOINLINE bool pack_constant(wk_ctx *c, matmul_task *t, wk_task *task) {
    const int operand = t->plan.transposes ? WK_MATMUL_A : WK_MATMUL_B;
    if (!(t->problem->base.constants >> operand & 1)) return true;
    for (int d = 0; d < t->problem->batch_ndim; d++)
        if (t->problem->strides[operand].batch[d]) return true;

    wk_gemm slab = t->gemm;
    if (t->slabs > 1) go_to_slab(&slab, t, NULL, 0, 0);
    const int64_t sizes[] = {t->slabs, wk_packed_bytes(&t->plan, &slab)};
    if (!sizes[1]) return true;
    wk_shape shape;
    if (!wk_shape_from(c, &shape, sizes, WK_COUNT_OF(sizes))) return false;
    task->packed = wk_tensor_new(c, t->problem->base.backend, WK_UINT8, shape.ndim, sizes, NULL);
    if (!task->packed) return false;
    t->slab_panel_bytes = (size_t)sizes[1];
    for (int64_t i = t->slabs - 1; i >= 0; i--) {
        slab = t->gemm;
        if (t->slabs > 1) go_to_slab(&slab, t, NULL, i, 0);
        slab.panels = wk_pack_gemm(&t->plan, &slab, wk_tensor_data(task->packed) + i * sizes[1]);
    }
    t->gemm.panels = slab.panels;
    return true;
}

bool wk_cpu_prepare_matmul(wk_ctx *c, const wk_problem *problem, wk_task *task) {
    const wk_matmul_problem *p = (const wk_matmul_problem *)problem;
    matmul_task *t = WK_TASK_STATE(matmul_task, task);
    t->problem = p;
    t->gemm = (wk_gemm){.m = p->m,
                        .n = p->n,
                        .k = p->k,
                        .a = matrix_of(p, WK_MATMUL_A),
                        .b = matrix_of(p, WK_MATMUL_B),
                        .c = matrix_of(p, WK_MATMUL_C),
                        .out = matrix_of(p, WK_MATMUL_OUT),
                        .alpha = p->alpha,
                        .beta = p->beta};
    t->batch = wk_product(p->batch_sizes, p->batch_ndim);
    t->row_parts = t->column_parts = t->slabs = 1;
    t->flags_offset = t->sums_offset = 0;
    if (are_small(t)) {
        task->nanoseconds = (double)t->batch * (2 + (double)(p->m * p->k) / 2);
        task->execute = execute_small;
        return true;
    }
    t->plan = wk_plan_gemm(&t->gemm);
    task->nanoseconds = nanoseconds_for(t);
    if (wk_suits_cblas(&t->gemm)) {
        task->execute = execute_by_cblas;
        return true;
    }
    cut_into_slabs(t);
    share_out(t, task->threads, task->nanoseconds);
    task->scratch_bytes = lay_out_scratch(t);
    task->execute = execute;
    return !problem->constants || pack_constant(c, t, task);
}
