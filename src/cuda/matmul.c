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
    const bool reads_left = p->rows >= p->columns;
    const wk_matrices *input = reads_left ? &p->left : &p->right,
                      *factor = reads_left ? &p->right : &p->left;
    const wk_matrices *out = &p->out, *addend = &p->addend;
    wk_cuda_reduction a = {.input = input->data,
                           .factor = factor->data,
                           .addend = addend->data,
                           .results = {out->data},
                           .alpha = p->alpha,
                           .beta = p->beta};
    wk_cuda_strides down = {.of[WK_CUDA_RESULT] = p->columns,
                            .of[WK_CUDA_ADDEND] = bytes(addend, addend->row_stride)};
    wk_cuda_strides across = {.of[WK_CUDA_RESULT] = 1,
                              .of[WK_CUDA_ADDEND] = bytes(addend, addend->column_stride)};
    wk_cuda_strides deeper = {0};
    const int left = reads_left ? WK_CUDA_INPUT : WK_CUDA_FACTOR,
              right = reads_left ? WK_CUDA_FACTOR : WK_CUDA_INPUT;
    down.of[left] = bytes(&p->left, p->left.row_stride);
    across.of[right] = bytes(&p->right, p->right.column_stride);
    deeper.of[left] = bytes(&p->left, p->left.column_stride);
    deeper.of[right] = bytes(&p->right, p->right.row_stride);

    // Results that read the same line of the input are neighbours, unless lines must be.
    const wk_cuda_strides many = reads_left ? down : across, few = reads_left ? across : down;
    const int64_t lines = wk_imax(p->rows, p->columns), readers = wk_imin(p->rows, p->columns);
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
    wk_cuda_walk_add(&a.reduced, p->depth, deeper);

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
                         .left = matrix_of(&p->left),
                         .right = matrix_of(&p->right),
                         .addend = matrix_of(&p->addend),
                         .rows = (uint64_t)p->rows,
                         .columns = (uint64_t)p->columns,
                         .depth = (uint64_t)p->depth,
                         .alpha = p->alpha,
                         .beta = p->beta};
    const wk_matrices *all[] = {&p->out, &p->left, &p->right, &p->addend};
    wk_cuda_walk_start(&a.batch);
    for (int d = p->batch_ndim - 1; d >= 0; d--) {
        wk_cuda_strides strides = {0};
        for (size_t i = 0; i < WK_COUNT_OF(all); i++)
            strides.of[i] = bytes(all[i], all[i]->batch_strides[d]);
        wk_cuda_walk_add(&a.batch, p->batch_sizes[d], strides);
    }
    wk_cuda_variant variant = {
        "product", .dtype = (uint8_t)wk_compute_dtype(dtype_of(&p->out)),
        .is_wide = wk_cuda_walk_finish(job->device, &a.batch),
        .operands = {dtype_of(&p->out), dtype_of(&p->left), dtype_of(&p->right)}};
    int64_t tiles = wk_divide_up(p->rows, WK_CUDA_PRODUCT_TILE) *
                    wk_divide_up(p->columns, WK_CUDA_PRODUCT_TILE);
    return wk_cuda_launch(job, &variant, tiles * (int64_t)a.batch.count, 1, &a);
}

static bool multiply(wk_cuda_job *job, const wk_matrix_product *p) {
    const int64_t fewer = wk_imin(p->rows, p->columns), more = wk_imax(p->rows, p->columns);
    const bool is_float = wk_category_of(p->out.dtype) == WK_FLOATING;
    if (fewer == 1 || wk_imax(more, p->depth) <= TINY ||
        (fewer <= FEW && p->left.dtype != p->right.dtype))
        return by_sums(job, p);
    wk_cublas_outcome outcome = is_float ? wk_cuda_multiply_by_cublas(job, p) : WK_CUBLAS_DECLINED;
    if (outcome != WK_CUBLAS_DECLINED) return outcome == WK_CUBLAS_DONE;
    return fewer <= FEW ? by_sums(job, p) : by_tiles(job, p);
}

bool wk_cuda_multiply(wk_ctx *c, const wk_matrix_product *product) {
    wk_cuda_job job = wk_cuda_begin(c, product->out.storage);
    job.storages[1] = product->left.storage;
    job.storages[2] = product->right.storage;
    job.storages[3] = product->addend.storage;
    return wk_cuda_check_process(c) && wk_cuda_end(&job, multiply(&job, product));
}
