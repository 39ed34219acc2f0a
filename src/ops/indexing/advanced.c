/** Turning the tensors among subscripts into one lookup; x[...], x[...] = value and index_put. */
#include "ops/indexing/advanced.h"

#include "ops/indexing/lookup.h"

#include <wick/ops.h>

/** Index tensors, each with the axis that it indexes. `dims` has a bit for each dimension of the
 *  view that they index. */
typedef struct {
    int count;
    wk_tensor *positions[WK_MAX_DIMS];
    wk_axis axes[WK_MAX_DIMS];
    uint32_t dims;
} position_lists;

static bool append(position_lists *all, wk_tensor *positions, int64_t size, int64_t stride,
                   int named) {
    all->positions[all->count] = positions;
    all->axes[all->count++] = (wk_axis){size, stride, true, named, WK_EINDEX};
    return positions != NULL;
}

static wk_tensor *checked_mask(wk_ctx *c, const wk_tensor *view, wk_chooser chooser) {
    wk_tensor *mask = chooser.tensor;
    for (int d = 0; d < mask->ndim; d++)
        if (mask->sizes[d] != view->sizes[chooser.dim + d])
            return wk_fail(c, WK_EINDEX,
                           "the mask, of shape %s, does not match dimension %d, of size %" PRId64,
                           wk_shape_text(mask).chars, chooser.named_dim + d,
                           view->sizes[chooser.dim + d]);
    if (mask->dtype == WK_BOOL) return mask;
    wk_warn(c, "indexing with a uint8 mask is deprecated; use bool");
    return wk_to_dtype(c, mask, WK_BOOL);
}

static bool append_mask(wk_ctx *c, position_lists *all, const wk_tensor *view, wk_chooser chooser) {
    int ndim = chooser.tensor->ndim;
    wk_tensor *mask = checked_mask(c, view, chooser);
    if (!mask) return false;
    const int64_t *sizes = view->sizes + chooser.dim, *strides = view->strides + chooser.dim;
    all->dims |= ((1U << ndim) - 1) << chooser.dim;

    bool acts_as_one_dim = true;
    for (int d = 1; d < ndim; d++)
        acts_as_one_dim &= strides[d - 1] == wk_scale_stride(strides[d], sizes[d]);
    wk_tensor *found = wk_coordinates_of(c, acts_as_one_dim ? wk_flatten(c, mask) : mask);
    if (acts_as_one_dim)
        return append(all, wk_select(c, found, 0, 0), wk_product(sizes, ndim), strides[ndim - 1],
                      chooser.named_dim);
    for (int d = 0; d < ndim; d++)
        if (!append(all, wk_select(c, found, 0, d), sizes[d], strides[d], chooser.named_dim + d))
            return false;
    return true;
}

static bool append_chooser(wk_ctx *c, position_lists *all, const wk_tensor *view,
                           wk_chooser chooser) {
    wk_dtype dtype = chooser.tensor->dtype;
    if (wk_is_mask(chooser.tensor)) return append_mask(c, all, view, chooser);
    if (dtype != WK_INT64 && dtype != WK_INT32)
        return wk_fail(c, WK_EINDEX, "a tensor in an index must be int64, int32 or bool, not %s",
                       wk_dtype_name(dtype));
    all->dims |= 1U << chooser.dim;
    return append(all, chooser.tensor, view->sizes[chooser.dim], view->strides[chooser.dim],
                  chooser.named_dim);
}

static int64_t common_divisor(int64_t a, int64_t b) { return b ? common_divisor(b, a % b) : a; }

/** Joins any number of indices into one index of memory offsets. Its unit is the greatest common
 *  divisor of their strides. */
static bool join(wk_ctx *c, const position_lists *all, wk_lookup *lookup) {
    int64_t unit = 0;
    for (int i = 0; i < all->count; i++) unit = common_divisor(all->axes[i].stride, unit);
    lookup->axis = (wk_axis){1, unit ? unit : 1, false, WK_ALL_ELEMENTS, WK_EINDEX};

    wk_tensor *offsets =
        all->count ? NULL : wk_new_zeros(c, lookup->whole, NULL, 0, WK_DTYPE(WK_INT64));
    size_t mark = c->scope_count;
    for (int i = all->count - 1; i >= 0; i--) {
        const wk_axis *axis = &all->axes[i];
        wk_tensor *term = wk_wrap_positions(c, wk_as_positions(c, all->positions[i]), axis);
        if (!term) return false;
        // A view with no elements may have any strides.
        int64_t steps = wk_tensor_numel(lookup->whole) ? axis->stride / lookup->axis.stride : 0;
        lookup->axis.size += (axis->size - 1) * steps;
        if (offsets)
            offsets = wk_add(c, offsets, term, WK_ALPHA(steps));
        else
            offsets = steps == 1 ? term : wk_mul(c, term, wk_int(c, steps));
        if (!wk_scope_drop_but(c, mark, offsets)) return false;
    }
    lookup->index = offsets ? wk_tensor_alias(c, offsets) : NULL;
    return lookup->index != NULL;
}

/** Gives the lookup's table its shape. The shape of the indices replaces the indexed dimensions if
 *  those are adjacent, and otherwise comes first. */
static bool shape_table(wk_ctx *c, wk_lookup *lookup, uint32_t dims, const wk_shape *shape) {
    wk_tensor *table = lookup->table, *index = lookup->index;
    int first = dims ? __builtin_ctz(dims) : 0;
    uint32_t run = dims >> first;
    if (run & (run + 1)) first = 0;

    for (int d = table->ndim - 1; d >= 0; d--)
        if (dims >> d & 1) wk_remove_dim(table, d);
    if (!wk_check_ndim(c, (size_t)table->ndim + (size_t)shape->ndim)) return false;
    for (int d = first; d < table->ndim; d++) wk_insert_dim(index, index->ndim, 1, 0);
    for (int d = 0; d < shape->ndim; d++) wk_insert_dim(table, first + d, shape->sizes[d], 0);
    return true;
}

static bool look_up(wk_ctx *c, const wk_choice *choice, wk_lookup *lookup) {
    position_lists all;
    all.count = 0;
    all.dims = 0;
    for (int i = 0; i < choice->count; i++)
        if (!append_chooser(c, &all, choice->view, choice->items[i])) return false;
    wk_shape shape;
    if (!wk_broadcast_shape(c, all.positions, (size_t)all.count, &shape)) {
        c->status = WK_EINDEX; // as in PyTorch
        return false;
    }

    lookup->whole = choice->view;
    lookup->table = wk_tensor_alias(c, choice->view);
    if (!lookup->table) return false;
    if (all.count == 1) {
        lookup->axis = all.axes[0];
        lookup->index = wk_as_positions(c, all.positions[0]);
    } else if (!wk_product(shape.sizes, shape.ndim)) { // no index is used, so none is checked
        lookup->axis = (wk_axis){0};
        lookup->index = wk_new_empty(c, choice->view, WK_LIST(0), WK_DTYPE(WK_INT64));
    } else if (!join(c, &all, lookup)) {
        return false;
    }
    return lookup->index && shape_table(c, lookup, all.dims, &shape);
}

static bool is_one_whole_mask(const wk_choice *choice) {
    const wk_tensor *first = choice->items[0].tensor;
    return choice->count == 1 && wk_is_mask(first) && first->ndim == choice->view->ndim;
}

wk_tensor *wk_read_choice(wk_ctx *c, const wk_choice *choice) {
    if (is_one_whole_mask(choice)) {
        wk_tensor *mask = checked_mask(c, choice->view, choice->items[0]);
        return mask ? wk_op_masked_select(c, choice->view, mask) : NULL;
    }
    wk_lookup lookup;
    wk_shape shape;
    if (!look_up(c, choice, &lookup) ||
        !wk_shape_from(c, &shape, lookup.table->sizes, (size_t)lookup.table->ndim))
        return NULL;
    int64_t strides[WK_MAX_DIMS];
    wk_tensor *inputs[] = {lookup.table, lookup.index};
    return wk_lookup_read(c, &lookup, wk_result_strides(&shape, inputs, 2, strides), NULL);
}

/** Passes NULL values on. */
static bool write_choice(wk_ctx *c, const wk_choice *choice, wk_tensor *values, wk_writing how) {
    if (!values) return false;
    if (how.combiner == WK_REPLACE && !values->ndim && choice->count && is_one_whole_mask(choice))
        return wk_masked_fill_(c, choice->view, checked_mask(c, choice->view, choice->items[0]),
                               values);
    wk_lookup lookup;
    wk_tensor *own = wk_tensor_alias(c, values);
    if (!own || !look_up(c, choice, &lookup)) return false;
    if (!wk_broadcasts_to(own, lookup.table->ndim, lookup.table->sizes))
        return wk_fail(c, WK_ESHAPE, "shape %s does not broadcast to the indexed shape %s",
                       wk_shape_text(own).chars, wk_shape_text(lookup.table).chars);
    return wk_lookup_write(c, &lookup, own, how);
}

bool wk_assign_to_choice(wk_ctx *c, const wk_choice *choice, wk_tensor *value) {
    // As in NumPy, the value may have more dimensions if they are leading ones of size 1.
    wk_tensor *values = value->ndim ? wk_to_dtype(c, value, choice->view->dtype)
                                    : wk_as_element_of(c, choice->view, value);
    if (values && values->ndim) values = wk_tensor_alias(c, values);
    while (values && values->ndim && values->sizes[0] == 1) wk_remove_dim(values, 0);
    return write_choice(c, choice, values, (wk_writing){WK_REPLACE, .in_place = true});
}

static wk_tensor *put_at(wk_ctx *c, wk_tensor *self, wk_subscripts subscripts, wk_tensor *values,
                         bool accumulate, bool in_place) {
    if (values->is_number) values = wk_as_element_of(c, self, values);
    if (!values || !wk_check_same_dtype(c, self, values, "the values")) return NULL;
    wk_choice choice;
    wk_writing how = {accumulate ? WK_ADD : WK_REPLACE, .in_place = in_place};
    wk_tensor *target = wk_target_for(c, self, how, WK_PRESERVE_FORMAT);
    if (!target || !wk_apply_basic_subscripts(c, target, subscripts, &choice)) return NULL;
    return write_choice(c, &choice, values, how) ? target : NULL;
}

wk_tensor *wk_op_put_at_subscripts_(wk_ctx *c, wk_tensor *self, wk_subscripts indices,
                                    wk_tensor *values, bool accumulate) {
    return put_at(c, self, indices, values, accumulate, true);
}

static wk_tensor *index_put(wk_ctx *c, wk_tensor *self, wk_tensors tensors, wk_tensor *values,
                            bool accumulate, bool in_place) {
    if (!tensors.count || tensors.count > WK_MAX_DIMS)
        return wk_fail(c, tensors.count ? WK_EINDEX : WK_EVALUE,
                       "there must be from 1 to %d indices, not %zu", WK_MAX_DIMS, tensors.count);
    wk_subscript subscripts[WK_MAX_DIMS];
    for (size_t i = 0; i < tensors.count; i++) subscripts[i] = WK_BY(tensors.items[i]);
    return put_at(c, self, (wk_subscripts){subscripts, tensors.count}, values, accumulate,
                  in_place);
}

wk_tensor *wk_op_index_put(wk_ctx *c, wk_tensor *self, wk_tensors indices, wk_tensor *values,
                           bool accumulate) {
    return index_put(c, self, indices, values, accumulate, false);
}

wk_tensor *wk_op_index_put_(wk_ctx *c, wk_tensor *self, wk_tensors indices, wk_tensor *values,
                            bool accumulate) {
    return index_put(c, self, indices, values, accumulate, true);
}
