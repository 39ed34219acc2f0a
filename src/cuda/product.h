/** A matrix product with its operands' addresses, as the CUDA back end works on it. */
#pragma once

#include "tensor/primitives/matmul.h"

/** A batch of matrices. Strides count elements. */
typedef struct {
    char *data; // NULL if there are none
    wk_dtype dtype;
    int64_t row_stride, column_stride, batch_strides[WK_MAX_DIMS];
} wk_matrices;

typedef struct {
    int batch_ndim;
    int64_t batch_sizes[WK_MAX_DIMS];
    int64_t m, n, k;
    wk_matrices out, a, b, c;
    double alpha, beta;
} wk_matrix_product;

WK_INLINE wk_matrix_product wk_product_at(const wk_matmul_problem *problem, char *const *operands) {
    wk_matrix_product p = {.batch_ndim = problem->batch_ndim,
                           .m = problem->m,
                           .n = problem->n,
                           .k = problem->k,
                           .alpha = problem->alpha,
                           .beta = problem->beta};
    for (int d = 0; d < p.batch_ndim; d++) p.batch_sizes[d] = problem->batch_sizes[d];
    wk_matrices *all[] = {&p.out, &p.a, &p.b, &p.c};
    for (int i = 0; i < WK_MATMUL_OPERANDS; i++) {
        const wk_matrix_strides *strides = &problem->strides[i];
        all[i]->data = operands[i];
        all[i]->dtype = problem->base.operands[i].dtype;
        all[i]->row_stride = strides->row;
        all[i]->column_stride = strides->column;
        for (int d = 0; d < p.batch_ndim; d++) all[i]->batch_strides[d] = strides->batch[d];
    }
    return p;
}
