/** Choosing how to solve a batch of problems, and sharing it among threads. */
#include "cpu/primitives.h"

#include "cpu/linalg/lapack.h"

enum {
    MAX_LANE_SIDE = 32,      // the shorter one of a matrix that has a lane
    MAX_LANE_VECTORS = 4096, // of the workspace, which then stays in the L2 cache
    ROWS_FOR_A_LANE = 8,     // each lane in use pays for matrices that much larger

    // Fewer matrices go to LAPACK, whose eigenvectors have the signs that other libraries give.
    MIN_JACOBI_BATCH = 8,

    PARTS_PER_THREAD = 4,      // so that the threads finish together
    SMALL_WORKSPACE = 1 << 18, // bytes, of which a thread may have several
    LONG_NANOSECONDS = 200000, // for one matrix, which then keeps all threads busy by itself
};

typedef enum { BY_BLOCKS, BY_LANES, BY_CONDENSING, BY_LAPACK } linalg_method;

/** A part is a run of the batch, with a workspace of its own. */
typedef struct {
    const wk_linalg_problem *p;
    const wk_factor_kernels *kernels;
    linalg_method method;
    wk_lapack_plan lapack;
    int threads_per_matrix;
    int64_t part_size, workspace_bytes;
    char *workspaces;
} linalg_batch;

static int32_t permutation(const wk_linalg_job *job) {
    const int32_t *pivots = (const int32_t *)job->p.a.data;
    int64_t *order = (int64_t *)job->p.x.data, n = job->p.x.rows;
    for (int64_t i = 0; i < n; i++) order[i] = i;
    for (int64_t i = 0; i < job->p.a.rows; i++) {
        if (pivots[i] < 1 || pivots[i] > n) return 1;
        const int64_t kept = order[i];
        order[i] = order[pivots[i] - 1];
        order[pivots[i] - 1] = kept;
    }
    return 0;
}

static void run_matrix(const linalg_batch *batch, int64_t index, char *workspace) {
    static int32_t (*const blocked[])(const wk_linalg_job *) = {
        [WK_LINALG_CHOLESKY] = wk_blocked_cholesky,
        [WK_LINALG_LU] = wk_blocked_lu,
        [WK_LINALG_SOLVE] = wk_blocked_solve,
        [WK_LINALG_SOLVE_TRIANGULAR] = wk_blocked_solve_triangular,
        [WK_LINALG_PERMUTATION] = permutation,
        [WK_LINALG_QR] = wk_blocked_qr,
        [WK_LINALG_REFLECT] = wk_blocked_reflect};
    wk_linalg_job job = {*batch->p, batch->kernels, batch->threads_per_matrix, workspace};
    wk_linalg_problem *p = &job.p;
    wk_matrix_batch *const operands[] = {&p->a,      &p->b,      &p->x,   &p->y,
                                         &p->values, &p->pivots, &p->info};
    for (size_t i = 0; i < WK_COUNT_OF(operands); i++)
        *operands[i] = wk_matrix_at(*operands[i], index);
    p->count = 1;
    const int32_t info = batch->method == BY_LAPACK ? wk_run_lapack(&job, &batch->lapack)
                         : batch->method == BY_CONDENSING
                             ? wk_run_condensed(&job, batch->lapack.routine)
                             : blocked[p->kind](&job);
    if (p->info.data) *(int32_t *)p->info.data = info;
}

static void run_parts(void *context, int64_t begin, int64_t end) {
    const linalg_batch *batch = context;
    const int64_t first = begin * batch->part_size;
    const int64_t last = wk_imin(batch->p->count, end * batch->part_size);
    char *workspace = batch->workspaces + begin * batch->workspace_bytes;
    if (batch->method == BY_LANES)
        batch->kernels->lanes(batch->p, first, last, workspace);
    else
        for (int64_t i = first; i < last; i++) run_matrix(batch, i, workspace);
}

static bool fits_lanes(const linalg_batch *batch) {
    const wk_linalg_problem *p = batch->p;
    return batch->kernels->lanes && p->kind != WK_LINALG_EIG &&
           wk_imin(p->a.rows, p->a.columns) <= MAX_LANE_SIDE &&
           wk_lane_vectors(p) <= MAX_LANE_VECTORS;
}

static bool suits_lanes(const linalg_batch *batch, int64_t lanes) {
    const wk_linalg_problem *p = batch->p;
    const int64_t side = wk_imax(wk_imax(p->a.rows, p->a.columns), p->x.columns);
    const int64_t used = wk_imin(p->count, lanes);
    if (!fits_lanes(batch)) return false;
    if (p->kind < WK_LINALG_EIGH) return side <= used * ROWS_FOR_A_LANE;
    // Jacobi's method does several times the work of LAPACK's, and more so for values alone.
    if (p->x.data && p->count < MIN_JACOBI_BATCH) return false;
    return wk_imin(p->a.rows, p->a.columns) <= 4 + used * (p->x.data ? 3 : 2) &&
           side <= 2 * used * ROWS_FOR_A_LANE;
}

static bool choose_method(wk_ctx *c, linalg_batch *batch, int64_t lanes) {
    const wk_linalg_problem *p = batch->p;
    batch->method = suits_lanes(batch, lanes) ? BY_LANES : BY_BLOCKS;
    if (batch->method == BY_LANES || p->kind < WK_LINALG_EIGH) return true;
    batch->lapack.routine = wk_condensed_routine(p);
    batch->method = batch->lapack.routine ? BY_CONDENSING : BY_LAPACK;
    if (!batch->lapack.routine) batch->lapack.routine = wk_lapack_driver(p);
    if (batch->lapack.routine) return true;
    batch->method = BY_LANES;
    return fits_lanes(batch) ||
           wk_fail(
               c, WK_EUNSUPPORTED,
               "needs LAPACK, and found none: install scipy-openblas32 with pip, or your system's "
               "package (libopenblas0 on Debian), or set WICK_LAPACK to the library's path");
}

/** Negative if the problem is too large for LAPACK. */
static int64_t workspace_for(linalg_batch *batch) {
    const wk_linalg_problem *p = batch->p;
    if (batch->method == BY_LANES) return wk_lane_vectors(p) * wk_cpu_best_kernels()->vector_bytes;
    if (batch->method == BY_CONDENSING) return wk_condensed_workspace(p);
    if (batch->method == BY_LAPACK) return wk_plan_lapack(p, &batch->lapack);
    if (p->kind == WK_LINALG_LU || p->kind == WK_LINALG_SOLVE) return wk_lu_workspace(p);
    return p->kind == WK_LINALG_QR || p->kind == WK_LINALG_REFLECT ? wk_qr_workspace(p) : 0;
}

static double nanoseconds_for_one(const linalg_batch *batch) {
    const double for_a_column = 40, iterating = 20; // beside a factorisation
    const wk_linalg_problem *p = batch->p;
    if (p->kind == WK_LINALG_PERMUTATION) return (double)p->x.rows;
    const int64_t k = wk_imin(p->a.rows, p->a.columns),
                  columns = wk_imax(p->a.columns, p->x.columns);
    double time = wk_linalg_nanoseconds(p->a.dtype, p->a.rows, columns, k);
    if (batch->method != BY_LANES) time += for_a_column * (double)k;
    return p->kind >= WK_LINALG_EIGH ? iterating * time : time;
}

bool wk_cpu_linalg(wk_ctx *c, const wk_linalg_problem *p) {
    const wk_cpu_kernels *kernels = wk_cpu_best_kernels();
    linalg_batch batch = {.p = p, .kernels = &kernels->linalg->of[p->a.dtype]};
    const int64_t lanes =
        batch.kernels->lanes ? kernels->vector_bytes / wk_item_size(p->a.dtype) : 1;
    if (!choose_method(c, &batch, lanes)) return false;
    const int64_t workspace = workspace_for(&batch);
    if (workspace < 0)
        return wk_fail(c, WK_EUNSUPPORTED,
                       "a matrix of %" PRId64 " by %" PRId64 " is too large for LAPACK's integers",
                       p->a.rows, p->a.columns);
    batch.workspace_bytes = wk_divide_up(workspace, WK_CACHE_LINE) * WK_CACHE_LINE;

    const double each = nanoseconds_for_one(&batch), nanoseconds = each * (double)p->count;
    const bool shares_matrices =
        (batch.method == BY_BLOCKS || batch.method == BY_CONDENSING) && p->count % c->threads &&
        p->count < PARTS_PER_THREAD * c->threads &&
        (p->count == 1 ||
         (batch.method == BY_BLOCKS && each > LONG_NANOSECONDS && p->x.columns > 64));
    const int threads = shares_matrices ? 1 : c->threads;
    const int64_t unit = batch.method == BY_LANES ? lanes : 1;
    const bool is_small = batch.workspace_bytes <= SMALL_WORKSPACE && threads > 1;
    batch.threads_per_matrix = shares_matrices ? c->threads : 1;
    batch.part_size =
        unit * wk_divide_up(p->count, unit * threads * (is_small ? PARTS_PER_THREAD : 1));

    const int64_t parts = wk_divide_up(p->count, batch.part_size);
    const size_t bytes = (size_t)wk_imax(1, parts * batch.workspace_bytes);
    batch.workspaces = wk_allocate_aligned(c, bytes);
    if (!batch.workspaces) return false;

    const wk_matrix_batch *const operands[] = {&p->a,      &p->b,      &p->x,   &p->y,
                                               &p->values, &p->pivots, &p->info};
    wk_storage *storages[WK_COUNT_OF(operands)];
    int count = 0;
    for (size_t i = 0; i < WK_COUNT_OF(operands); i++)
        if (operands[i]->data) storages[count++] = operands[i]->storage;
    const wk_cpu_work work = wk_cpu_begin(c, nanoseconds, storages, count);
    wk_parallel_for(threads, parts, 1, nanoseconds, run_parts, &batch);
    wk_cpu_end(work);
    wk_free_aligned(c->allocator, batch.workspaces, bytes);
    return true;
}
