/** Validates a product and runs the back end's primitive. That takes neither complex numbers nor
 *  8- and 16-bit integers, so those are computed as real and as 32-bit products. */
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

bool wk_check_scale(wk_ctx *c, const wk_number *scale, wk_dtype dtype) {
    return !scale || wk_check_number_fits(c, scale, wk_compute_dtype(dtype));
}

bool wk_number_is(const wk_number *number, double value) {
    if (!number) return value == 1;
    return wk_number_real(number) == value &&
           (number->kind != WK_KIND_COMPLEX || number->as.parts[1] == 0);
}

static bool check_dtypes(wk_ctx *c, const wk_matmul_args *args, wk_dtype dtype) {
    const wk_tensor *operands[] = {args->left, args->right, args->addend};
    for (int i = 0; i < (args->addend ? 3 : 2); i++) {
        wk_dtype own = operands[i]->dtype;
        if (own == dtype) continue;
        if (!args->out_dtype) return wk_check_one_dtype(c, args->left, operands[i]);
        if (dtype != WK_FLOAT32 || !wk_is_half(own))
            return wk_fail(c, WK_EDTYPE,
                           "an operand of %s cannot give an out_dtype of %s; only 16-bit floats "
                           "widen, and only to float32",
                           wk_dtype_name(own), wk_dtype_name(dtype));
    }
    if (dtype == WK_BOOL) return wk_fail(c, WK_EUNSUPPORTED, "not implemented for bool");
    return wk_check_scale(c, args->alpha, dtype) && wk_check_scale(c, args->beta, dtype);
}

WK_INLINE void set_strides(wk_matrix_strides *strides, const wk_tensor *self, int batch_ndim) {
    strides->row = self ? wk_stride_from_end(self, 2) : 0;
    strides->column = self ? wk_stride_from_end(self, 1) : 0;
    for (int d = 0; d < batch_ndim; d++)
        strides->batch[d] = self ? wk_stride_from_end(self, batch_ndim + 2 - d) : 0;
}

/** Makes one matrix of a batch whose matrices share `b`, if all their rows are evenly spaced. */
static void fold_batch_into_m(wk_matmul_problem *p) {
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

void wk_pose_matmul(wk_matmul_problem *p, const wk_tensor *out, const wk_matmul_args *args) {
    const wk_tensor *operands[] = {out, args->left, args->right, args->addend};
    wk_problem_init(&p->base, WK_PRIMITIVE_MATMUL, operands, WK_MATMUL_OPERANDS);
    p->batch_ndim = out->ndim - 2;
    for (int d = 0; d < p->batch_ndim; d++) p->batch_sizes[d] = out->sizes[d];
    p->m = out->sizes[out->ndim - 2];
    p->n = out->sizes[out->ndim - 1];
    p->k = args->left->sizes[args->left->ndim - 1];
    p->alpha = args->alpha ? wk_number_real(args->alpha) : 1;
    p->beta = args->beta ? wk_number_real(args->beta) : 1;
    for (int i = 0; i < WK_MATMUL_OPERANDS; i++)
        set_strides(&p->strides[i], operands[i], p->batch_ndim);
    fold_batch_into_m(p);
    if (p->k == 1) p->strides[WK_MATMUL_A].column = 1;
    if (p->n == 1) p->strides[WK_MATMUL_OUT].column = p->strides[WK_MATMUL_C].column = 1;
}

static bool run_primitive(wk_ctx *c, wk_tensor *out, const wk_matmul_args *args) {
    wk_matmul_problem problem;
    wk_pose_matmul(&problem, out, args);
    return wk_run_problem(c, &problem.base);
}

wk_tensor *wk_as_dtype(wk_ctx *c, wk_tensor *self, wk_dtype dtype) {
    if (!wk_ready(c)) return NULL;
    if (!self || self->dtype == dtype) return self;
    wk_tensor *unique = wk_unbroadcast(c, self);
    wk_tensor *copy =
        unique ? wk_new_like(c, unique, wk_backend_of(self), dtype, WK_PRESERVE_FORMAT) : NULL;
    if (!copy || !wk_run_copy(c, copy, unique)) return NULL;
    return wk_expand(c, copy, self->sizes, (size_t)self->ndim);
}

/** A number as a 0-d tensor. Integer dtypes drop its fraction. */
static wk_tensor *scale_tensor(wk_ctx *c, const wk_number *number, const wk_tensor *like) {
    wk_dtype dtype = wk_compute_dtype(like->dtype);
    return wk_fill_with(c, wk_tensor_new(c, wk_backend_of(like), dtype, 0, NULL, NULL), number);
}

wk_tensor *wk_scale_and_add(wk_ctx *c, wk_tensor *product, const wk_matmul_args *args) {
    if (!product) return NULL;
    if (!wk_number_is(args->alpha, 1)) wk_mul_(c, product, scale_tensor(c, args->alpha, product));
    if (args->addend && !wk_number_is(args->beta, 0)) {
        wk_tensor *addend = wk_as_dtype(c, args->addend, product->dtype);
        if (!wk_number_is(args->beta, 1))
            addend = wk_mul(c, addend, scale_tensor(c, args->beta, product));
        wk_add_(c, product, addend);
    }
    return wk_ready(c) ? product : NULL;
}

static wk_tensor *new_result(wk_ctx *c, const wk_matmul_args *args, wk_dtype dtype,
                             const wk_shape *shape) {
    return wk_new_result(c, args->dest, wk_backend_of(args->left), dtype, shape, NULL);
}

/** Whether the primitive can accumulate into the addend directly. */
static bool can_accumulate(const wk_matmul_args *args) {
    return args->in_place && wk_is_row_major(args->addend) &&
           !wk_storage_overlaps(args->addend, args->left) &&
           !wk_storage_overlaps(args->addend, args->right);
}

/** Narrow integers are summed in int32, whose low bits are the same. */
static wk_tensor *compute_integers(wk_ctx *c, const wk_matmul_args *args, wk_dtype dtype,
                                   const wk_shape *shape) {
    const wk_dtype sum_dtype = wk_item_size(dtype) < 4 ? WK_INT32 : dtype;
    wk_matmul_args unscaled = {.dest = sum_dtype == dtype ? args->dest : NULL};
    unscaled.left = wk_as_dtype(c, args->left, sum_dtype);
    unscaled.right = wk_as_dtype(c, args->right, sum_dtype);
    wk_tensor *sums = wk_ready(c) ? new_result(c, &unscaled, sum_dtype, shape) : NULL;
    if (!sums || !run_primitive(c, sums, &unscaled)) return NULL;
    wk_tensor *result = sum_dtype == dtype ? sums : new_result(c, args, dtype, shape);
    if (!result || (result != sums && !wk_run_copy(c, result, sums))) return NULL;
    return wk_scale_and_add(c, result, args);
}

/** The kernels would read such an addend one element at a time, and a copy goes by squares. */
static bool is_transposed(const wk_tensor *addend) {
    enum { MIN_SIDE = 4 };
    const int last = addend->ndim - 1;
    return last > 0 && addend->strides[last] > 1 && addend->strides[last - 1] == 1 &&
           wk_imin(addend->sizes[last], addend->sizes[last - 1]) >= MIN_SIDE;
}

static wk_tensor *compute(wk_ctx *c, const wk_matmul_args *args, wk_dtype dtype,
                          const wk_shape *shape) {
    if (!wk_product(shape->sizes, shape->ndim)) return new_result(c, args, dtype, shape);
    if (!args->left->sizes[args->left->ndim - 1] || wk_number_is(args->alpha, 0)) {
        wk_matmul_args rest = {.addend = args->addend, .beta = args->beta};
        wk_tensor *zeros = wk_fill_with(c, new_result(c, args, dtype, shape), &wk_zero);
        return wk_scale_and_add(c, zeros, &rest);
    }
    if (wk_category_of(dtype) == WK_COMPLEX)
        return wk_scale_and_add(c, wk_complex_product(c, args->left, args->right), args);
    if (wk_category_of(dtype) == WK_INTEGRAL) return compute_integers(c, args, dtype, shape);

    wk_matmul_args converted = *args;
    converted.addend = wk_number_is(args->beta, 0) ? NULL : wk_as_dtype(c, args->addend, dtype);
    if (converted.addend && !can_accumulate(args) && is_transposed(converted.addend))
        converted.addend = wk_contiguous(c, converted.addend);
    if (!wk_ready(c)) return NULL;
    wk_tensor *result = can_accumulate(args) ? args->addend : new_result(c, args, dtype, shape);
    if (!result || !run_primitive(c, result, &converted)) return NULL;
    if (result == args->addend) wk_storage_note_write(c, result->storage);
    return result;
}

wk_tensor *wk_run_matmul(wk_ctx *c, const wk_matmul_args *args) {
    if (!wk_ready(c)) return NULL;
    const wk_dtype dtype = args->out_dtype ? args->out_dtype : args->left->dtype;
    const int64_t m = wk_size_from_end(args->left, 2), n = wk_size_from_end(args->right, 1);
    wk_shape shape;
    if (!wk_broadcast_batches(c, args->left, args->right, m, n, &shape) ||
        !check_dtypes(c, args, dtype) ||
        (args->addend && !wk_check_addend(c, args->addend, &shape, args->in_place)))
        return NULL;
    wk_tensor *result = compute(c, args, dtype, &shape);
    if (!result || !args->in_place || result == args->addend) return result;
    return wk_deliver(c, &result, &args->addend, 1) ? args->addend : NULL;
}
