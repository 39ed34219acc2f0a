/** Setting up lookups, and running them on the back end. */
#include "ops/indexing/lookup.h"

#include "iter/overlap.h"

#include <wick/ops.h>

wk_tensor *wk_as_positions(wk_ctx *c, wk_tensor *index) {
    // An empty list makes a tensor of floats, and PyTorch lets that pass.
    if (index->dtype != WK_INT64 && index->dtype != WK_INT32 && wk_tensor_numel(index))
        return wk_fail(c, WK_EDTYPE, "indices must be int64 or int32, not %s",
                       wk_dtype_name(index->dtype));
    wk_tensor *once = wk_unbroadcast(c, index);
    return !once || once->dtype == WK_INT64 ? once : wk_to_dtype(c, once, WK_INT64);
}

bool wk_lookup_init(wk_ctx *c, wk_lookup *lookup, wk_tensor *self, wk_tensor *index) {
    lookup->whole = wk_tensor_alias(c, self);
    lookup->table = lookup->whole ? wk_tensor_alias(c, self) : NULL;
    if (!lookup->table) return false;
    if (!self->ndim) wk_insert_dim(lookup->table, 0, 1, 1);
    lookup->index = wk_as_positions(c, index);
    return lookup->index != NULL;
}

void wk_lookup_set_axis(wk_lookup *lookup, int dim, int64_t count, bool wraps, wk_code refusal) {
    wk_tensor *table = lookup->table;
    lookup->axis = (wk_axis){table->sizes[dim], table->strides[dim], wraps, dim, refusal};
    table->sizes[dim] = count;
    table->strides[dim] = 0;
}

bool wk_check_positions(wk_ctx *c, wk_tensor *index, const wk_axis *axis, bool *any_negative) {
    wk_plan plan;
    bool found = false;
    if (wk_plan_init(&plan, index, NULL, 0) &&
        !wk_backend_of(index)->indexing->check(c, &plan, axis, &found))
        return false;
    if (any_negative) *any_negative = found;
    return true;
}

wk_tensor *wk_wrap_positions(wk_ctx *c, wk_tensor *index, const wk_axis *axis) {
    bool any_negative;
    if (!index || !wk_check_positions(c, index, axis, &any_negative)) return NULL;
    return any_negative ? wk_remainder(c, index, wk_int(c, axis->size)) : index;
}

typedef int64_t operand_strides[WK_LOOKUP_OPERANDS][WK_MAX_DIMS];

/** The dimensions in the order of the list's memory, or else the index's, or else the table's. */
static wk_order order_of(const wk_lookup *lookup, const operand_strides strides) {
    wk_shape shape = wk_shape_of(lookup->table);
    int64_t ranked[WK_LOOKUP_OPERANDS][WK_MAX_DIMS];
    for (int d = 0; d < shape.ndim; d++) {
        ranked[0][d] = strides[WK_LIST_OPERAND][d];
        ranked[1][d] = strides[WK_INDEX_OPERAND][d];
        ranked[2][d] = lookup->table->strides[d] ? lookup->table->strides[d] : lookup->axis.stride;
    }
    return wk_order_of_strides(&shape, ranked, WK_LOOKUP_OPERANDS);
}

/** Values that a scatter sends to the same element must arrive in row-major order, whatever their
 *  layout. */
static void keep_collisions_in_order(const wk_tensor *table, wk_order *order) {
    int next = table->ndim;
    for (int rank = 0; rank < table->ndim; rank++) {
        if (table->strides[order->dims[rank]]) continue;
        do next--;
        while (table->strides[next]);
        order->dims[rank] = (uint8_t)next;
    }
}

/** False if there are no elements. */
static bool plan_lookup(wk_plan *plan, const wk_lookup *lookup, const wk_tensor *list,
                        bool scatters) {
    const wk_tensor *table = lookup->table, *operands[] = {list, table, lookup->index};
    plan->count = wk_tensor_numel(table);
    if (!plan->count) return false;

    operand_strides strides;
    for (int i = 0; i < WK_LOOKUP_OPERANDS; i++) {
        const wk_tensor *operand = operands[i];
        wk_operand_init(&plan->operands[i], operand, 1);
        for (int d = 0; d < table->ndim; d++)
            strides[i][d] = wk_stride_from_end(operand, table->ndim - d);
    }
    wk_order order = table->ndim > 1 ? order_of(lookup, strides) : (wk_order){{0}};
    if (scatters) keep_collisions_in_order(table, &order);

    plan->operand_count = WK_LOOKUP_OPERANDS;
    plan->ndim = 0;
    for (int rank = 0; rank < table->ndim; rank++)
        wk_plan_append_dim(plan, table->sizes[order.dims[rank]], strides, order.dims[rank]);
    if (!plan->ndim) plan->sizes[plan->ndim++] = 1;
    return true;
}

wk_tensor *wk_lookup_read(wk_ctx *c, const wk_lookup *lookup, const int64_t *strides,
                          wk_tensor *dest) {
    const wk_tensor *table = lookup->table;
    const wk_backend *backend = wk_backend_of(table);
    wk_shape shape;
    if (!wk_shape_from(c, &shape, table->sizes, (size_t)table->ndim)) return NULL;
    // The gather itself would find a bad index only after it had written part of `dest`.
    if (dest && !wk_check_positions(c, lookup->index, &lookup->axis, NULL)) return NULL;
    wk_tensor *result = wk_new_result(c, dest, backend, table->dtype, &shape, strides);
    if (!result) return NULL;
    wk_plan plan;
    bool done = plan_lookup(&plan, lookup, result, false)
                    ? backend->indexing->gather(c, &plan, &lookup->axis)
                    : wk_check_positions(c, lookup->index, &lookup->axis, NULL);
    return done ? result : NULL;
}

bool wk_lookup_scatter(wk_ctx *c, const wk_lookup *lookup, wk_tensor *values,
                       wk_combiner combiner) {
    wk_plan plan;
    return !plan_lookup(&plan, lookup, values, true) ||
           wk_backend_of(lookup->table)->indexing->scatter(c, &plan, &lookup->axis, combiner);
}
