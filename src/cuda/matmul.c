/** Matrix products: choosing between cuBLAS, a reduction and a tiled kernel, and launching the last
 *  two. */
#include "cuda/primitives.h"

enum {
    TINY = 16, // if m, n and k are all this small, a tile would leave most of its threads idle
    FEW = 8,   // if m or n is this small, reading the other factor takes all the time
};

typedef struct {
    bool uses_cublas;
    wk_cublas_staging staging;

    // wick's own kernel. Beside cuBLAS it is a fallback, and is compiled only if cuBLAS declines.
    bool is_tiled;
    wk_cuda_config config;
    union {
        wk_cuda_reduction sums;
        wk_cuda_product tiles;
    };
} matmul_task;

static int64_t bytes(const wk_matrices *matrices, int64_t stride) {
    return matrices->data ? stride * wk_item_size(matrices->dtype) : 0;
}

/** Signed integers wrap as unsigned ones do. */
static uint8_t dtype_of(const wk_matrices *matrices) {
    wk_dtype dtype = matrices->dtype;
    return (uint8_t)(wk_category_of(dtype) == WK_INTEGRAL ? wk_cuda_bits_dtype(dtype) : dtype);
}

/** Each result is a reduction over the larger factor. That reads it at the speed of memory, in
 *  either layout. */
static void configure_sums(const wk_cuda_device *device, const wk_matrix_product *p,
                           matmul_task *prepared) {
    const bool reads_left = p->m >= p->n;
    const wk_matrices *input = reads_left ? &p->a : &p->b, *factor = reads_left ? &p->b : &p->a;
    const wk_matrices *out = &p->out, *c = &p->c;
    wk_cuda_reduction *a = &prepared->sums;
    *a = (wk_cuda_reduction){
        .input = input->data, .factor = factor->data, .alpha = p->alpha, .beta = p->beta};
    wk_cuda_strides along_m = {.of[WK_CUDA_RESULT] = p->n,
                               .of[WK_CUDA_C] = bytes(c, c->row_stride)};
    wk_cuda_strides along_n = {.of[WK_CUDA_RESULT] = 1,
                               .of[WK_CUDA_C] = bytes(c, c->column_stride)};
    wk_cuda_strides along_k = {0};
    const int left = reads_left ? WK_CUDA_INPUT : WK_CUDA_FACTOR,
              right = reads_left ? WK_CUDA_FACTOR : WK_CUDA_INPUT;
    along_m.of[left] = bytes(&p->a, p->a.row_stride);
    along_n.of[right] = bytes(&p->b, p->b.column_stride);
    along_k.of[left] = bytes(&p->a, p->a.column_stride);
    along_k.of[right] = bytes(&p->b, p->b.row_stride);

    // Neighbouring threads read neighbouring lines if the input is contiguous across its lines.
    // Otherwise they take the results that read the same line.
    const wk_cuda_strides many = reads_left ? along_m : along_n,
                          few = reads_left ? along_n : along_m;
    const int64_t lines = wk_imax(p->m, p->n), readers = wk_imin(p->m, p->n);
    const bool lines_are_dense = many.of[WK_CUDA_INPUT] < along_k.of[WK_CUDA_INPUT];
    wk_cuda_walk_start(&a->kept);
    wk_cuda_walk_add(&a->kept, lines_are_dense ? lines : readers, lines_are_dense ? many : few);
    wk_cuda_walk_add(&a->kept, lines_are_dense ? readers : lines, lines_are_dense ? few : many);
    for (int d = p->batch_ndim - 1; d >= 0; d--)
        wk_cuda_walk_add(&a->kept, p->batch_sizes[d],
                         (wk_cuda_strides){{bytes(input, input->batch_strides[d]),
                                            bytes(factor, factor->batch_strides[d]),
                                            out->batch_strides[d], bytes(c, c->batch_strides[d])}});
    wk_cuda_walk_start(&a->reduced);
    wk_cuda_walk_add(&a->reduced, p->k, along_k);

    prepared->config = (wk_cuda_config){
        .variant = {.operation = "Sum",
                    .dtype = (uint8_t)wk_compute_dtype(dtype_of(out)),
                    .options = WK_CUDA_HAS_FACTOR,
                    .operands = {dtype_of(input), dtype_of(factor), dtype_of(out)}}};
    wk_cuda_configure_reduction(device, &prepared->config, a);
}

static wk_cuda_matrix matrix_of(const wk_matrices *m) {
    return (wk_cuda_matrix){m->data, (uint64_t)bytes(m, m->row_stride),
                            (uint64_t)bytes(m, m->column_stride)};
}

static void configure_tiles(const wk_cuda_device *device, const wk_matrix_product *p,
                            matmul_task *prepared) {
    wk_cuda_product *a = &prepared->tiles;
    *a = (wk_cuda_product){.left = matrix_of(&p->a),
                           .right = matrix_of(&p->b),
                           .c = matrix_of(&p->c),
                           .m = (uint64_t)p->m,
                           .n = (uint64_t)p->n,
                           .k = (uint64_t)p->k,
                           .alpha = p->alpha,
                           .beta = p->beta};
    const wk_matrices *all[] = {&p->out, &p->a, &p->b, &p->c};
    wk_cuda_walk_start(&a->batch);
    for (int d = p->batch_ndim - 1; d >= 0; d--) {
        wk_cuda_strides strides = {0};
        for (size_t i = 0; i < WK_COUNT_OF(all); i++)
            strides.of[i] = bytes(all[i], all[i]->batch_strides[d]);
        wk_cuda_walk_add(&a->batch, p->batch_sizes[d], strides);
    }
    wk_cuda_variant variant = {"product", .dtype = (uint8_t)wk_compute_dtype(dtype_of(&p->out)),
                               .has_64bit_indices = wk_cuda_walk_finish(device, &a->batch),
                               .operands = {dtype_of(&p->out), dtype_of(&p->a), dtype_of(&p->b)}};
    int64_t tiles =
        wk_divide_up(p->m, WK_CUDA_PRODUCT_TILE) * wk_divide_up(p->n, WK_CUDA_PRODUCT_TILE);
    prepared->config =
        (wk_cuda_config){.variant = variant, .blocks = tiles * (int64_t)a->batch.count, .rows = 1};
}

static bool start_own_kernel(wk_ctx *c, const wk_task *task, const wk_cuda_config *config,
                             char *const *operands, char *scratch) {
    const wk_matmul_problem *p = (const wk_matmul_problem *)task->problem;
    const matmul_task *prepared = WK_TASK_STATE(const matmul_task, task);
    wk_cuda_device *device = wk_cuda_device_of_task(task);
    if (prepared->is_tiled) {
        wk_cuda_product a = prepared->tiles;
        a.out = operands[WK_MATMUL_OUT];
        a.left.data = operands[WK_MATMUL_A];
        a.right.data = operands[WK_MATMUL_B];
        a.c.data = operands[WK_MATMUL_C];
        return wk_cuda_start(c, device, config, &a);
    }
    const bool reads_left = p->m >= p->n;
    wk_cuda_reduction a = prepared->sums;
    a.results[0] = operands[WK_MATMUL_OUT];
    a.input = operands[reads_left ? WK_MATMUL_A : WK_MATMUL_B];
    a.factor = operands[reads_left ? WK_MATMUL_B : WK_MATMUL_A];
    a.c = operands[WK_MATMUL_C];
    a.partials = scratch;
    return wk_cuda_start(c, device, config, &a);
}

static bool execute_matmul(wk_ctx *c, const wk_task *task, char *const *operands, char *scratch) {
    const matmul_task *prepared = WK_TASK_STATE(const matmul_task, task);
    if (!prepared->uses_cublas)
        return start_own_kernel(c, task, &prepared->config, operands, scratch);
    if (!wk_cuda_check_process(c)) return false;
    const wk_matrix_product product =
        wk_product_at((const wk_matmul_problem *)task->problem, operands);
    const wk_cublas_outcome outcome =
        wk_cuda_execute_cublas(c, task, &product, &prepared->staging, scratch);
    if (outcome != WK_CUBLAS_DECLINED) return outcome == WK_CUBLAS_DONE;

    // cuBLAS tells that it has no kernel only when it is called.
    wk_cuda_job job = wk_cuda_begin_task(c, task);
    wk_cuda_config fallback = prepared->config;
    return wk_cuda_compile(&job, &fallback) &&
           start_own_kernel(c, task, &fallback, operands, scratch);
}

bool wk_cuda_prepare_matmul(wk_ctx *c, const wk_problem *problem, wk_task *task) {
    if (!wk_cuda_check_process(c)) return false;
    char *operands[WK_MATMUL_OPERANDS];
    for (int i = 0; i < WK_MATMUL_OPERANDS; i++) operands[i] = problem->operands[i].data;
    const wk_matrix_product p = wk_product_at((const wk_matmul_problem *)problem, operands);
    const int64_t fewer = wk_imin(p.m, p.n), more = wk_imax(p.m, p.n);
    const bool prefers_sums =
        fewer == 1 || wk_imax(more, p.k) <= TINY || (fewer <= FEW && p.a.dtype != p.b.dtype);

    matmul_task *prepared = WK_TASK_STATE(matmul_task, task);
    prepared->is_tiled = !prefers_sums && fewer > FEW;
    (prepared->is_tiled ? configure_tiles : configure_sums)(wk_cuda_device_of_task(task), &p,
                                                            prepared);

    wk_cublas_outcome outcome = WK_CUBLAS_DECLINED;
    if (!prefers_sums && wk_category_of(p.out.dtype) == WK_FLOATING)
        outcome = wk_cuda_prepare_cublas(c, task, &p, &prepared->staging);
    if (outcome == WK_CUBLAS_FAILED) return false;
    prepared->uses_cublas = outcome == WK_CUBLAS_DONE;
    if (!prepared->uses_cublas)
        return wk_cuda_finish_task(c, task, &prepared->config, execute_matmul);

    const size_t staged = prepared->staging.scratch_bytes,
                 partials = prepared->config.scratch_bytes;
    task->scratch_bytes = staged > partials ? staged : partials;
    task->execute = execute_matmul;
    return true;
}
