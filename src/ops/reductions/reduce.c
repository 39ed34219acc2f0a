#include "ops/reductions/reduce.h"

#include "iter/overlap.h"

#include <math.h>
#include <wick/ops.h>

bool wk_parse_reduced_dims(wk_ctx *c, const wk_tensor *self, const wk_ints *dim, bool keepdim,
                           wk_reduced *over) {
    *over = (wk_reduced){UINT32_MAX, keepdim, 1};
    if (dim && dim->count && !wk_wrap_dims(c, self->ndim, *dim, NULL, &over->dims)) return false;
    for (int d = 0; d < self->ndim; d++)
        if (over->dims >> d & 1) over->count *= self->sizes[d];
    return true;
}

wk_tensor *wk_nonzero_mask(wk_ctx *c, wk_tensor *self) {
    if (self->dtype == WK_BOOL) return self;
    return wk_expand_as(c, wk_to_dtype(c, wk_unbroadcast(c, self), WK_BOOL), self);
}

bool wk_check_inexact(wk_ctx *c, wk_dtype dtype) {
    if (wk_category_of(dtype) >= WK_FLOATING) return true;
    return wk_fail(c, WK_EDTYPE, "needs a floating-point or complex dtype, not %s",
                   wk_dtype_name(dtype));
}

bool wk_check_ordered(wk_ctx *c, wk_dtype dtype) {
    if (wk_category_of(dtype) != WK_COMPLEX) return true;
    return wk_fail(c, WK_EUNSUPPORTED, "not implemented for %s, which has no order",
                   wk_dtype_name(dtype));
}

/** Keeps the axes in order of stride, with those of stride 0 last. */
static void insert_axis(wk_axes *axes, int64_t size, int64_t stride) {
    if (size == 1) return;
    int at = axes->ndim++;
    for (; at > 0 && (uint64_t)axes->strides[at - 1] - 1 > (uint64_t)stride - 1; at--) {
        axes->sizes[at] = axes->sizes[at - 1];
        axes->strides[at] = axes->strides[at - 1];
        axes->steps[at] = axes->steps[at - 1];
    }
    axes->sizes[at] = size;
    axes->strides[at] = stride;
    axes->steps[at] = axes->count;
    axes->count *= size;
}

static void coalesce_axes(wk_axes *axes, bool steps_matter) {
    int last = 0;
    for (int d = 1; d < axes->ndim; d++) {
        int64_t size = axes->sizes[last];
        if (wk_can_coalesce(size, axes->strides[last], axes->strides[d]) &&
            (!steps_matter || wk_can_coalesce(size, axes->steps[last], axes->steps[d]))) {
            axes->sizes[last] *= axes->sizes[d];
            continue;
        }
        last++;
        axes->sizes[last] = axes->sizes[d];
        axes->strides[last] = axes->strides[d];
        axes->steps[last] = axes->steps[d];
    }
    axes->ndim = last + 1;
    if (!steps_matter)
        for (int d = 0; d < axes->ndim; d++) axes->steps[d] = 0;
}

static void clear_axes(wk_axes *axes) {
    axes->ndim = 0;
    axes->count = axes->sizes[0] = axes->steps[0] = 1;
    axes->strides[0] = 0;
}

static void set_axes(wk_reduction *problem, const wk_tensor *self, uint32_t dims) {
    int64_t parts =
        wk_category_of(self->dtype) == WK_COMPLEX && problem->kind != WK_REDUCE_PRODUCT ? 2 : 1;
    if (parts == 2) problem->base.operands[WK_REDUCE_INPUT].dtype = wk_part_dtype(self->dtype);
    clear_axes(&problem->kept);
    clear_axes(&problem->reduced);
    insert_axis(&problem->kept, parts, 1);
    for (int d = self->ndim - 1; d >= 0; d--)
        insert_axis(dims >> d & 1 ? &problem->reduced : &problem->kept, self->sizes[d],
                    wk_scale_stride(self->strides[d], parts));
    coalesce_axes(&problem->kept, true);
    coalesce_axes(&problem->reduced,
                  problem->kind == WK_REDUCE_ARGMIN || problem->kind == WK_REDUCE_ARGMAX);
}

static bool check_not_empty(wk_ctx *c, const wk_tensor *self, wk_reduced over) {
    for (int d = 0; d < self->ndim; d++)
        if (over.dims >> d & 1 && self->sizes[d] == 0)
            return wk_fail(c, over.dims == UINT32_MAX ? WK_ESHAPE : WK_EINDEX,
                           "dimension %d of shape %s has no element to choose", d,
                           wk_shape_text(self).chars);
    return true;
}

/** What reducing no elements gives. `which` is 0 for the first result, and 1 for the second. */
static double empty_result(wk_reduce_kind kind, int which) {
    switch (kind) {
    case WK_REDUCE_PRODUCT: return which == 0;
    case WK_REDUCE_MEAN:
    case WK_REDUCE_NANMEAN:
    case WK_REDUCE_VAR:
    case WK_REDUCE_STD: return NAN;
    case WK_REDUCE_LOGSUMEXP: return -INFINITY;
    default: return 0;
    }
}

static bool fill_empty_result(wk_ctx *c, wk_tensor *result, double value) {
    wk_number number = wk_category_of(result->dtype) == WK_COMPLEX ? wk_arg_complex(0, value, value)
                                                                   : wk_arg_float(0, value);
    return wk_fill_with(c, result, &number) != NULL;
}

/** The input is read in a dtype that is at least as precise as a floating-point result's. */
static wk_dtype dtype_to_read(wk_dtype input, wk_dtype result) {
    if (input == result || wk_category_of(result) != WK_FLOATING) return input;
    return wk_category_of(input) == WK_COMPLEX ? input : wk_promote_types(input, result);
}

static bool run_primitive(wk_ctx *c, const wk_tensor *self, wk_reduced over,
                          wk_reduce_request request, wk_tensor *const *results) {
    wk_reduction problem;
    problem.base = (wk_problem){
        WK_PRIMITIVE_REDUCE,
        wk_backend_of(self),
        0,
        WK_REDUCE_OPERANDS,
        {wk_operand_memory(results[0]), wk_operand_memory(results[1]), wk_operand_memory(self)}};
    wk_memory *operands = problem.base.operands;
    for (int i = WK_REDUCE_FIRST; i <= WK_REDUCE_SECOND; i++)
        if (results[i]) operands[i].dtype = wk_part_dtype(operands[i].dtype);
    problem.kind = request.kind;
    problem.divisor = (double)over.count - request.correction;
    if (problem.divisor < 0) problem.divisor = 0;
    set_axes(&problem, self, over.dims);
    problem.dtype = dtype_to_read(operands[WK_REDUCE_INPUT].dtype, operands[WK_REDUCE_FIRST].dtype);
    return wk_run_problem(c, &problem.base);
}

/** Many short lines, whose results are neighbours along another dimension than the lines are, would
 *  spend their time on scattered stores. This finds the two dimensions. */
static bool scatters_results(const wk_tensor *self, wk_reduced over, int *dense, int *last) {
    enum { SHORT_LINE = 16, MANY_RESULTS = 4096, LEAST_SIDE = 8 };
    if (over.count > SHORT_LINE || wk_tensor_numel(self) < MANY_RESULTS * over.count) return false;
    *dense = *last = -1;
    for (int d = 0; d < self->ndim; d++) {
        if (over.dims >> d & 1 || self->sizes[d] < LEAST_SIDE || !self->strides[d]) continue;
        if (*dense < 0 || self->strides[d] < self->strides[*dense]) *dense = d;
        *last = d;
    }
    return *dense != *last;
}

static bool reduce_into(wk_ctx *c, const wk_tensor *self, wk_reduced over,
                        wk_reduce_request request, wk_tensor *const *results) {
    int dense, last;
    if (!scatters_results(self, over, &dense, &last))
        return run_primitive(c, self, over, request, results);
    const wk_tensor *swapped = wk_transpose(c, (wk_tensor *)self, dense, last);
    if (!swapped) return false;
    over.keepdim = true;
    wk_shape shape;
    wk_reduced_shape(swapped, over, &shape);
    wk_tensor *parts[2] = {NULL, NULL};
    for (int i = 0; i < 2; i++)
        if (results[i])
            parts[i] = wk_new_result(c, NULL, wk_backend_of(self), results[i]->dtype, &shape, NULL);
    if (!wk_ready(c) || !run_primitive(c, swapped, over, request, parts)) return false;
    for (int i = 0; i < 2; i++)
        if (results[i])
            wk_copy_(c, results[i],
                     wk_view_as(c, wk_transpose(c, parts[i], dense, last), results[i]));
    return wk_ready(c);
}

wk_tensor *wk_reduce(wk_ctx *c, const wk_tensor *self, wk_reduced over, wk_reduce_request request,
                     wk_tensor **second) {
    bool needs_elements = request.kind >= WK_REDUCE_MIN && request.kind <= WK_REDUCE_ARGMAX;
    if (!wk_ready(c) || (needs_elements && !over.count && !check_not_empty(c, self, over)))
        return NULL;

    wk_shape shape;
    wk_reduced_shape(self, over, &shape);
    wk_tensor *const *dests = wk_usable_dests(request.dests, wk_backend_of(self), request.dtypes[0],
                                              request.dtypes[1], &shape);

    wk_tensor *results[2] = {NULL, NULL};
    for (int i = 0; i < 2; i++) {
        wk_dtype dtype = request.dtypes[i];
        if (!dtype) continue;
        results[i] = wk_new_result(c, dests[i], wk_backend_of(self), dtype, &shape, NULL);
        if (!results[i]) return NULL;
        if (!over.count && !fill_empty_result(c, results[i], empty_result(request.kind, i)))
            return NULL;
    }
    if (wk_tensor_numel(self) && !reduce_into(c, self, over, request, results)) return NULL;
    if (second) *second = results[1];
    return results[0] ? results[0] : results[1];
}
