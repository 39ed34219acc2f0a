/** From tensors to the back end's primitive. Complex numbers and narrow integers are restated in
 *  dtypes that it takes. */
#include "ops/matmul/product.h"

#include "iter/overlap.h"

#include <wick/ops.h>

bool wk_check_one_dtype(wk_ctx *c, const wk_tensor *a, const wk_tensor *b) {
    if (a->dtype == b->dtype) return true;
    return wk_fail(c, WK_EDTYPE, "the operands must have the same dtype, but have %s and %s",
                   wk_dtype_name(a->dtype), wk_dtype_name(b->dtype));
}

bool wk_check_addend(wk_ctx *c, const wk_tensor *addend, const wk_shape *shape, bool in_place) {
    if (in_place ? wk_has_sizes(addend, shape->ndim, shape->sizes)
                 : wk_broadcasts_to(addend, shape->ndim, shape->sizes))
        return !in_place || wk_check_output(c, addend);
    return wk_fail(c, WK_ESHAPE, "a product of shape %s cannot be added %s shape %s",
                   wk_ints_text(shape->sizes, (size_t)shape->ndim).chars,
                   in_place ? "in place to" : "to", wk_shape_text(addend).chars);
}

bool wk_check_factor(wk_ctx *c, const wk_number *factor, wk_dtype dtype) {
    return !factor || wk_check_number_fits(c, factor, wk_compute_dtype(dtype));
}

bool wk_number_is(const wk_number *number, double value) {
    if (!number) return value == 1;
    return wk_number_real(number) == value &&
           (number->kind != WK_KIND_COMPLEX || number->as.parts[1] == 0);
}

static bool check_dtypes(wk_ctx *c, const wk_product_terms *t, wk_dtype dtype) {
    const wk_tensor *operands[] = {t->left, t->right, t->addend};
    for (int i = 0; i < (t->addend ? 3 : 2); i++) {
        wk_dtype own = operands[i]->dtype;
        if (own == dtype) continue;
        if (!t->out_dtype) return wk_check_one_dtype(c, t->left, operands[i]);
        if (dtype != WK_FLOAT32 || !wk_is_half(own))
            return wk_fail(c, WK_EDTYPE,
                           "an operand of %s cannot give an out_dtype of %s; only 16-bit floats "
                           "widen, and only to float32",
                           wk_dtype_name(own), wk_dtype_name(dtype));
    }
    if (dtype == WK_BOOL) return wk_fail(c, WK_EUNSUPPORTED, "not implemented for bool");
    return wk_check_factor(c, t->alpha, dtype) && wk_check_factor(c, t->beta, dtype);
}

WK_INLINE void describe(wk_matrix_strides *strides, const wk_tensor *self, int batch_ndim) {
    strides->row = self ? wk_stride_from_end(self, 2) : 0;
    strides->column = self ? wk_stride_from_end(self, 1) : 0;
    for (int d = 0; d < batch_ndim; d++)
        strides->batch[d] = self ? wk_stride_from_end(self, batch_ndim + 2 - d) : 0;
}

/** Where the matrices of a batch share `b` and follow one another, they are one matrix. */
static void fold_batch_into_rows(wk_matmul_problem *p) {
    wk_matrix_strides *stacked[] = {&p->strides[WK_MATMUL_A], &p->strides[WK_MATMUL_OUT],
                                    &p->strides[WK_MATMUL_C]};
    for (int d = p->batch_ndim - 1; d >= 0 && !p->strides[WK_MATMUL_B].batch[d]; d--) {
        for (int i = 0; i < 3 && p->batch_sizes[d] > 1; i++)
            if (p->m > 1 && !wk_can_coalesce(p->m, stacked[i]->row, stacked[i]->batch[d])) return;
        for (int i = 0; i < 3 && p->m == 1; i++) stacked[i]->row = stacked[i]->batch[d];
        p->m *= p->batch_sizes[d];
        p->batch_ndim = d;
    }
}

void wk_pose_matmul(wk_matmul_problem *p, const wk_tensor *out, const wk_product_terms *t) {
    const wk_tensor *operands[] = {out, t->left, t->right, t->addend};
    wk_problem_init(&p->base, WK_PRIMITIVE_MATMUL, operands, WK_MATMUL_OPERANDS);
    p->batch_ndim = out->ndim - 2;
    for (int d = 0; d < p->batch_ndim; d++) p->batch_sizes[d] = out->sizes[d];
    p->m = out->sizes[out->ndim - 2];
    p->n = out->sizes[out->ndim - 1];
    p->k = t->left->sizes[t->left->ndim - 1];
    p->alpha = t->alpha ? wk_number_real(t->alpha) : 1;
    p->beta = t->beta ? wk_number_real(t->beta) : 1;
    for (int i = 0; i < WK_MATMUL_OPERANDS; i++)
        describe(&p->strides[i], operands[i], p->batch_ndim);
    fold_batch_into_rows(p);
    if (p->k == 1) p->strides[WK_MATMUL_A].column = 1;
    if (p->n == 1) p->strides[WK_MATMUL_OUT].column = p->strides[WK_MATMUL_C].column = 1;
}

static bool run_primitive(wk_ctx *c, wk_tensor *out, const wk_product_terms *t) {
    wk_matmul_problem problem;
    wk_pose_matmul(&problem, out, t);
    return wk_run_problem(c, &problem.base);
}

wk_tensor *wk_as_dtype(wk_ctx *c, wk_tensor *self, wk_dtype dtype) {
    if (!wk_ready(c)) return NULL;
    if (!self || self->dtype == dtype) return self;
    wk_tensor *once = wk_without_repeats(c, self);
    wk_tensor *copy =
        once ? wk_new_like(c, once, wk_backend_of(self), dtype, WK_PRESERVE_FORMAT) : NULL;
    if (!copy || !wk_run_copy(c, copy, once)) return NULL;
    return wk_expand(c, copy, self->sizes, (size_t)self->ndim);
}

/** A number as a 0-d tensor. Integer dtypes drop its fraction. */
static wk_tensor *factor_tensor(wk_ctx *c, const wk_number *number, const wk_tensor *like) {
    wk_dtype dtype = wk_compute_dtype(like->dtype);
    return wk_fill_with(c, wk_tensor_new(c, wk_backend_of(like), dtype, 0, NULL, NULL), number);
}

wk_tensor *wk_scale_and_add(wk_ctx *c, wk_tensor *product, const wk_product_terms *t) {
    if (!product) return NULL;
    if (!wk_number_is(t->alpha, 1)) wk_mul_(c, product, factor_tensor(c, t->alpha, product));
    if (t->addend && !wk_number_is(t->beta, 0)) {
        wk_tensor *addend = wk_as_dtype(c, t->addend, product->dtype);
        if (!wk_number_is(t->beta, 1))
            addend = wk_mul(c, addend, factor_tensor(c, t->beta, product));
        wk_add_(c, product, addend);
    }
    return wk_ready(c) ? product : NULL;
}

static wk_tensor *new_result(wk_ctx *c, const wk_product_terms *t, wk_dtype dtype,
                             const wk_shape *shape) {
    return wk_new_result(c, t->dest, wk_backend_of(t->left), dtype, shape, NULL);
}

/** Whether the primitive can add to the addend where it lies. */
static bool can_accumulate(const wk_product_terms *t) {
    return t->in_place && wk_is_row_major(t->addend) &&
           !wk_may_clash_after_resize(t->addend, t->left) &&
           !wk_may_clash_after_resize(t->addend, t->right);
}

static wk_tensor *compute(wk_ctx *c, const wk_product_terms *t, wk_dtype dtype,
                          const wk_shape *shape) {
    if (!wk_product(shape->sizes, shape->ndim)) return new_result(c, t, dtype, shape);
    if (!t->left->sizes[t->left->ndim - 1] || wk_number_is(t->alpha, 0)) {
        wk_product_terms rest = {.addend = t->addend, .beta = t->beta};
        wk_tensor *zeros = wk_fill_with(c, new_result(c, t, dtype, shape), &wk_zero);
        return wk_scale_and_add(c, zeros, &rest);
    }
    if (wk_category_of(dtype) == WK_COMPLEX)
        return wk_scale_and_add(c, wk_complex_product(c, t->left, t->right), t);
    if (wk_category_of(dtype) == WK_INTEGRAL) {
        wk_dtype wide = wk_item_size(dtype) < 4 ? WK_INT32 : dtype; // the low bits are the same
        wk_product_terms plain = {.left = wk_as_dtype(c, t->left, wide)};
        plain.right = plain.left ? wk_as_dtype(c, t->right, wide) : NULL;
        wk_tensor *sums =
            plain.right ? new_result(c, wide == dtype ? t : &plain, wide, shape) : NULL;
        if (!sums || !run_primitive(c, sums, &plain)) return NULL;
        wk_tensor *result = wide == dtype ? sums : new_result(c, t, dtype, shape);
        if (!result || (result != sums && !wk_run_copy(c, result, sums))) return NULL;
        return wk_scale_and_add(c, result, t);
    }

    wk_product_terms terms = *t;
    terms.addend = wk_number_is(t->beta, 0) ? NULL : wk_as_dtype(c, t->addend, dtype);
    if (!wk_ready(c)) return NULL;
    wk_tensor *result = can_accumulate(t) ? t->addend : new_result(c, t, dtype, shape);
    if (!result || !run_primitive(c, result, &terms)) return NULL;
    if (result == t->addend) wk_storage_note_write(result->storage);
    return result;
}

wk_tensor *wk_multiply(wk_ctx *c, const wk_product_terms *t) {
    if (!wk_ready(c)) return NULL;
    const wk_dtype dtype = t->out_dtype ? t->out_dtype : t->left->dtype;
    const int64_t m = wk_size_from_end(t->left, 2), n = wk_size_from_end(t->right, 1);
    wk_shape shape;
    if (!wk_broadcast_batches(c, t->left, t->right, m, n, &shape) || !check_dtypes(c, t, dtype) ||
        (t->addend && !wk_check_addend(c, t->addend, &shape, t->in_place)))
        return NULL;
    wk_tensor *result = compute(c, t, dtype, &shape);
    if (!result || !t->in_place || result == t->addend) return result;
    return wk_deliver(c, &result, &t->addend, 1) ? t->addend : NULL;
}
