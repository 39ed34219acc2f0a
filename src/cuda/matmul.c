/** Matrix products: which method takes each, and those that are wick's own. */
#include "cuda/primitives.h"

enum {
    TINY = 16, // rows, columns and depth, which leave a tile's threads idle
    FEW = 8,   // rows or columns, for which reading the other factor takes all the time
};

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
static bool by_sums(wk_cuda_job *job, const wk_matrix_product *p) {
    const bool reads_left = p->m >= p->n;
    const wk_matrices *input = reads_left ? &p->a : &p->b, *factor = reads_left ? &p->b : &p->a;
    const wk_matrices *out = &p->out, *addend = &p->c;
    wk_cuda_reduction a = {.input = input->data,
                           .factor = factor->data,
                           .addend = addend->data,
                           .results = {out->data},
                           .alpha = p->alpha,
                           .beta = p->beta};
    wk_cuda_strides down = {.of[WK_CUDA_RESULT] = p->n,
                            .of[WK_CUDA_ADDEND] = bytes(addend, addend->row_stride)};
    wk_cuda_strides across = {.of[WK_CUDA_RESULT] = 1,
                              .of[WK_CUDA_ADDEND] = bytes(addend, addend->column_stride)};
    wk_cuda_strides deeper = {0};
    const int left = reads_left ? WK_CUDA_INPUT : WK_CUDA_FACTOR,
              right = reads_left ? WK_CUDA_FACTOR : WK_CUDA_INPUT;
    down.of[left] = bytes(&p->a, p->a.row_stride);
    across.of[right] = bytes(&p->b, p->b.column_stride);
    deeper.of[left] = bytes(&p->a, p->a.column_stride);
    deeper.of[right] = bytes(&p->b, p->b.row_stride);

    // Results that read the same line of the input are neighbours, unless lines must be.
    const wk_cuda_strides many = reads_left ? down : across, few = reads_left ? across : down;
    const int64_t lines = wk_imax(p->m, p->n), readers = wk_imin(p->m, p->n);
    const bool lines_are_dense = many.of[WK_CUDA_INPUT] < deeper.of[WK_CUDA_INPUT];
    wk_cuda_walk_start(&a.kept);
    wk_cuda_walk_add(&a.kept, lines_are_dense ? lines : readers, lines_are_dense ? many : few);
    wk_cuda_walk_add(&a.kept, lines_are_dense ? readers : lines, lines_are_dense ? few : many);
    for (int d = p->batch_ndim - 1; d >= 0; d--)
        wk_cuda_walk_add(
            &a.kept, p->batch_sizes[d],
            (wk_cuda_strides){{bytes(input, input->batch_strides[d]),
                               bytes(factor, factor->batch_strides[d]), out->batch_strides[d],
                               bytes(addend, addend->batch_strides[d])}});
    wk_cuda_walk_start(&a.reduced);
    wk_cuda_walk_add(&a.reduced, p->k, deeper);

    wk_cuda_variant variant = {.operation = "Sum",
                               .dtype = (uint8_t)wk_compute_dtype(dtype_of(out)),
                               .options = WK_CUDA_HAS_FACTOR,
                               .operands = {dtype_of(input), dtype_of(factor), dtype_of(out)}};
    return wk_cuda_run_reduction(job, &variant, &a);
}

static wk_cuda_matrix matrix_of(const wk_matrices *m) {
    return (wk_cuda_matrix){m->data, (uint64_t)bytes(m, m->row_stride),
                            (uint64_t)bytes(m, m->column_stride)};
}

static bool by_tiles(wk_cuda_job *job, const wk_matrix_product *p) {
    wk_cuda_product a = {.out = p->out.data,
                         .left = matrix_of(&p->a),
                         .right = matrix_of(&p->b),
                         .addend = matrix_of(&p->c),
                         .rows = (uint64_t)p->m,
                         .columns = (uint64_t)p->n,
                         .depth = (uint64_t)p->k,
                         .alpha = p->alpha,
                         .beta = p->beta};
    const wk_matrices *all[] = {&p->out, &p->a, &p->b, &p->c};
    wk_cuda_walk_start(&a.batch);
    for (int d = p->batch_ndim - 1; d >= 0; d--) {
        wk_cuda_strides strides = {0};
        for (size_t i = 0; i < WK_COUNT_OF(all); i++)
            strides.of[i] = bytes(all[i], all[i]->batch_strides[d]);
        wk_cuda_walk_add(&a.batch, p->batch_sizes[d], strides);
    }
    wk_cuda_variant variant = {"product", .dtype = (uint8_t)wk_compute_dtype(dtype_of(&p->out)),
                               .is_wide = wk_cuda_walk_finish(job->device, &a.batch),
                               .operands = {dtype_of(&p->out), dtype_of(&p->a), dtype_of(&p->b)}};
    int64_t tiles =
        wk_divide_up(p->m, WK_CUDA_PRODUCT_TILE) * wk_divide_up(p->n, WK_CUDA_PRODUCT_TILE);
    return wk_cuda_launch(job, &variant, tiles * (int64_t)a.batch.count, 1, &a);
}

static bool multiply(wk_cuda_job *job, const wk_matrix_product *p) {
    const int64_t fewer = wk_imin(p->m, p->n), more = wk_imax(p->m, p->n);
    const bool is_float = wk_category_of(p->out.dtype) == WK_FLOATING;
    if (fewer == 1 || wk_imax(more, p->k) <= TINY || (fewer <= FEW && p->a.dtype != p->b.dtype))
        return by_sums(job, p);
    wk_cublas_outcome outcome = is_float ? wk_cuda_multiply_by_cublas(job, p) : WK_CUBLAS_DECLINED;
    if (outcome != WK_CUBLAS_DECLINED) return outcome == WK_CUBLAS_DONE;
    return fewer <= FEW ? by_sums(job, p) : by_tiles(job, p);
}

static bool execute_matmul(wk_ctx *c, const wk_task *task, char *const *operands,
                           WK_UNUSED char *scratch) {
    const wk_matrix_product product =
        wk_product_at((const wk_matmul_problem *)task->problem, operands);
    wk_cuda_job job = wk_cuda_begin_task(c, task);
    return wk_cuda_check_process(c) && wk_cuda_end(&job, multiply(&job, &product));
}

bool wk_cuda_prepare_matmul(WK_UNUSED wk_ctx *c, WK_UNUSED const wk_problem *problem,
                            wk_task *task) {
    task->execute = execute_matmul;
    return true;
}
