#include "iter/plan.h"

#include "iter/transfer.h"

bool wk_broadcasts_to(const wk_tensor *self, int ndim, const int64_t *sizes) {
    if (self->ndim > ndim) return false;
    for (int d = 0; d < self->ndim; d++)
        if (self->sizes[d] != 1 && self->sizes[d] != sizes[ndim - self->ndim + d]) return false;
    return true;
}

static bool broadcast_with(wk_ctx *c, wk_shape *shape, const wk_tensor *other) {
    int ndim = shape->ndim > other->ndim ? shape->ndim : other->ndim;
    int64_t sizes[WK_MAX_DIMS];
    for (int back = 1; back <= ndim; back++) {
        int64_t a = back <= shape->ndim ? shape->sizes[shape->ndim - back] : 1;
        int64_t b = wk_size_from_end(other, back);
        if (!wk_broadcast_size(&a, b))
            return wk_fail(c, WK_ESHAPE,
                           "shapes %s and %s do not broadcast: sizes %" PRId64 " and %" PRId64
                           " must match at dimension %d",
                           wk_ints_text(shape->sizes, (size_t)shape->ndim).chars,
                           wk_shape_text(other).chars, a, b, ndim - back);
        sizes[ndim - back] = a;
    }
    return wk_shape_from(c, shape, sizes, (size_t)ndim);
}

bool wk_broadcast_shape(wk_ctx *c, wk_tensor *const *tensors, size_t count, wk_shape *shape) {
    shape->ndim = count ? tensors[0]->ndim : 0;
    for (int d = 0; d < shape->ndim; d++) shape->sizes[d] = tensors[0]->sizes[d];
    for (size_t i = 1; i < count; i++)
        if (!wk_broadcasts_to(tensors[i], shape->ndim, shape->sizes) &&
            !broadcast_with(c, shape, tensors[i]))
            return false;
    return true;
}

/** A tensor's strides over the shape that it broadcasts to: 0 where it repeats. */
static void broadcast_strides(const wk_tensor *self, const wk_shape *shape, int64_t *strides) {
    int missing = shape->ndim - self->ndim;
    for (int d = 0; d < shape->ndim; d++) {
        bool repeats = d < missing || self->sizes[d - missing] != shape->sizes[d];
        strides[d] = repeats ? 0 : self->strides[d - missing];
    }
}

const int64_t *wk_result_strides(const wk_shape *shape, wk_tensor *const *inputs, int count,
                                 int64_t *strides) {
    bool row_major = true;
    for (int i = 0; i < count && shape->ndim > 1; i++) row_major &= wk_is_row_major(inputs[i]);
    if (row_major) return NULL;

    int64_t input_strides[WK_MAX_INPUTS][WK_MAX_DIMS];
    for (int i = 0; i < count; i++) broadcast_strides(inputs[i], shape, input_strides[i]);
    wk_order order = wk_order_of_strides(shape, input_strides, count);
    wk_strides_in_order(shape, &order, strides);
    return strides;
}

/** Sets an operand up for a plan of one dimension. Returns whether that describes it, which it does
 *  for a single element, and for `count` elements in row-major order. */
WK_INLINE bool init_flat(wk_operand *operand, const wk_tensor *tensor, int64_t count) {
    int64_t own_count = wk_tensor_numel(tensor);
    wk_operand_init(operand, tensor, own_count);
    return own_count == 1 || (own_count == count && wk_is_row_major(tensor));
}

void wk_plan_append_dim(wk_plan *plan, int64_t size, const int64_t (*strides)[WK_MAX_DIMS],
                        int dim) {
    if (size == 1) return;
    const int last = plan->ndim - 1;
    int64_t byte_strides[WK_MAX_OPERANDS];
    bool coalesces = last >= 0;
    for (int i = 0; i < plan->operand_count; i++) {
        const wk_operand *operand = &plan->operands[i];
        byte_strides[i] = strides[i][dim] * wk_item_size(operand->dtype);
        coalesces = coalesces &&
                    wk_can_coalesce(plan->sizes[last], operand->strides[last], byte_strides[i]);
    }
    if (coalesces) {
        plan->sizes[last] *= size;
        return;
    }
    for (int i = 0; i < plan->operand_count; i++)
        plan->operands[i].strides[plan->ndim] = byte_strides[i];
    plan->sizes[plan->ndim++] = size;
}

static void reorder_and_coalesce(wk_plan *plan, const wk_tensor *output, wk_tensor *const *inputs) {
    wk_shape shape = wk_shape_of(output);
    int64_t strides[WK_MAX_OPERANDS][WK_MAX_DIMS];
    for (int i = 0; i < plan->operand_count; i++)
        broadcast_strides(i ? inputs[i - 1] : output, &shape, strides[i]);
    wk_order order = wk_order_of_strides(&shape, strides, plan->operand_count);

    plan->ndim = 0;
    for (int rank = 0; rank < shape.ndim; rank++)
        wk_plan_append_dim(plan, shape.sizes[order.dims[rank]], strides, order.dims[rank]);
}

bool wk_plan_init(wk_plan *plan, const wk_tensor *output, wk_tensor *const *inputs, int count) {
    plan->count = wk_tensor_numel(output);
    if (plan->count == 0) return false;
    plan->ndim = 1;
    plan->sizes[0] = plan->count;
    plan->operand_count = 1 + count;

    bool flat = init_flat(&plan->operands[0], output, plan->count);
    for (int i = 0; i < count; i++)
        flat &= init_flat(&plan->operands[1 + i], inputs[i], plan->count);
    if (!flat) reorder_and_coalesce(plan, output, inputs);
    return true;
}

bool wk_run_copy(wk_ctx *c, wk_tensor *target, wk_tensor *source) {
    if (wk_backend_of(target) != wk_backend_of(source)) return wk_transfer(c, target, source);
    wk_map_problem copy;
    return !wk_plan_init(&copy.plan, target, &source, 1) || wk_run_map(c, &copy, NULL, WK_NO_DTYPE);
}
