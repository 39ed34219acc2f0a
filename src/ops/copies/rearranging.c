/** Functions for ops/rearranging.toml. */
#include "ops/ops.h"

#include <wick/ops.h>

static bool repeated_shape(wk_ctx *c, const wk_tensor *self, wk_ints repeats, wk_shape *shape) {
    if (!wk_check_ndim(c, repeats.count)) return false;
    int added = (int)repeats.count - self->ndim;
    bool valid = added >= 0;
    int64_t sizes[WK_MAX_DIMS];
    for (int d = 0; valid && d < (int)repeats.count; d++)
        valid = repeats.items[d] >= 0 &&
                !__builtin_mul_overflow(repeats.items[d], d < added ? 1 : self->sizes[d - added],
                                        &sizes[d]);
    if (valid) return wk_shape_from(c, shape, sizes, repeats.count);
    return wk_fail(c, WK_ESHAPE, "shape %s cannot be repeated %s times", wk_shape_text(self).chars,
                   wk_ints_text(repeats.items, repeats.count).chars);
}

/** One dimension of a strided copy. `repeat` uses two for each dimension of its result: the number
 *  of the repetition, and the position within it. */
typedef struct {
    int64_t size, target_stride, source_stride;
} axis;

/** Copies along the axes. If there are more than WK_MAX_DIMS, this loops over the outer ones. */
static bool copy_along(wk_ctx *c, wk_tensor *target, wk_tensor *source, const axis *axes,
                       int count) {
    if (count > WK_MAX_DIMS) {
        int64_t target_start = target->offset, source_start = source->offset;
        for (int64_t i = 0; i < axes->size; i++) {
            target->offset = target_start + i * axes->target_stride;
            source->offset = source_start + i * axes->source_stride;
            if (!copy_along(c, target, source, axes + 1, count - 1)) return false;
        }
        return true;
    }
    target->ndim = source->ndim = 0;
    for (int d = 0; d < count; d++) {
        wk_insert_dim(target, d, axes[d].size, axes[d].target_stride);
        wk_insert_dim(source, d, axes[d].size, axes[d].source_stride);
    }
    return wk_run_copy(c, target, source);
}

wk_tensor *wk_op_repeat(wk_ctx *c, wk_tensor *self, wk_ints repeats) {
    wk_shape shape;
    if (!repeated_shape(c, self, repeats, &shape)) return NULL;
    wk_tensor *result =
        wk_tensor_new(c, wk_backend_of(self), self->dtype, shape.ndim, shape.sizes, NULL);
    if (!result || !wk_tensor_numel(result)) return result;

    wk_assume((size_t)shape.ndim == repeats.count);
    axis axes[2 * WK_MAX_DIMS];
    int count = 0;
    for (int d = 0, own = self->ndim - shape.ndim; d < shape.ndim; d++, own++) {
        int64_t size = own < 0 ? 1 : self->sizes[own], stride = result->strides[d];
        if (repeats.items[d] > 1) axes[count++] = (axis){repeats.items[d], size * stride, 0};
        if (size > 1) axes[count++] = (axis){size, stride, self->strides[own]};
    }
    wk_tensor *target = wk_tensor_alias(c, result),
              *source = target ? wk_tensor_alias(c, self) : NULL;
    return source && copy_along(c, target, source, axes, count) ? result : NULL;
}

wk_tensor *wk_op_tile(wk_ctx *c, wk_tensor *self, wk_ints dims) {
    if (dims.count >= (size_t)self->ndim) return wk_op_repeat(c, self, dims);
    int64_t repeats[WK_MAX_DIMS];
    int missing = self->ndim - (int)dims.count;
    for (int d = 0; d < self->ndim; d++) repeats[d] = d < missing ? 1 : dims.items[d - missing];
    return wk_op_repeat(c, self, (wk_ints){repeats, (size_t)self->ndim});
}

wk_tensor *wk_op_flip(wk_ctx *c, wk_tensor *self, wk_ints dims) {
    uint32_t flipped;
    if (!wk_wrap_dims(c, self->ndim, dims, NULL, &flipped)) return NULL;
    wk_tensor *result = wk_new_like(c, self, wk_backend_of(self), self->dtype, WK_PRESERVE_FORMAT);
    // A copy can read with negative strides, though no tensor that a caller sees has them.
    wk_tensor *backwards = result ? wk_tensor_alias(c, self) : NULL;
    for (int d = 0; backwards && d < self->ndim; d++) {
        if (!(flipped >> d & 1) || self->sizes[d] < 2) continue;
        wk_advance(backwards, self->strides[d], self->sizes[d] - 1);
        backwards->strides[d] = -self->strides[d];
    }
    return backwards && wk_run_copy(c, result, backwards) ? result : NULL;
}

static wk_tensor *flip_one(wk_ctx *c, wk_tensor *self, int64_t dim) {
    if (dim < self->ndim) return wk_op_flip(c, self, (wk_ints){&dim, 1});
    return wk_fail(c, WK_ESHAPE, "shape %s has no dimension %" PRId64, wk_shape_text(self).chars,
                   dim);
}

wk_tensor *wk_op_fliplr(wk_ctx *c, wk_tensor *self) { return flip_one(c, self, 1); }
wk_tensor *wk_op_flipud(wk_ctx *c, wk_tensor *self) { return flip_one(c, self, 0); }

wk_tensor *wk_op_rot90(wk_ctx *c, wk_tensor *self, int64_t k, wk_ints dims) {
    if (dims.count != 2 || self->ndim < 2)
        return wk_fail(c, WK_EVALUE, "dims must be two dimensions of shape %s, not %s",
                       wk_shape_text(self).chars, wk_ints_text(dims.items, dims.count).chars);
    if (!wk_wrap_dims(c, self->ndim, dims, NULL, &(uint32_t){0})) return NULL;
    const uint64_t turns = (uint64_t)k % 4;
    if (turns == 0) return wk_clone(c, self, WK_MEMORY_FORMAT(WK_CONTIGUOUS_FORMAT));
    if (turns == 2) return wk_flip(c, self, dims.items, 2);
    return wk_transpose_(c, wk_flip(c, self, &dims.items[turns == 1], 1), dims.items[0],
                         dims.items[1]);
}

wk_tensor *wk_op_adjoint(wk_ctx *c, wk_tensor *self) { return wk_conj(c, wk_mT(c, self)); }

wk_tensor *wk_op_H(wk_ctx *c, wk_tensor *self) {
    if (self->ndim == 0 || self->ndim == 2) return wk_op_adjoint(c, self);
    return wk_fail(c, WK_ESHAPE, "shape %s is no matrix; a batch of them has mH",
                   wk_shape_text(self).chars);
}

static wk_tensor *roll_along(wk_ctx *c, wk_tensor *self, int64_t shift, int64_t dim) {
    if (!wk_numel(self)) return wk_clone(c, self);
    int64_t size = wk_size(c, self, dim), wrapped = size > 0 ? shift % size : 0;
    if (wrapped < 0) wrapped += size;
    wk_tensor *tail = wk_narrow(c, self, dim, size - wrapped, wrapped);
    return wk_cat(c, WK_TENSORS(tail, wk_narrow(c, self, dim, 0, size - wrapped)), WK_DIM(dim));
}

wk_tensor *wk_op_roll(wk_ctx *c, wk_tensor *self, wk_ints shifts, const wk_ints *dims) {
    size_t dim_count = dims ? dims->count : 0;
    if (shifts.count != (dim_count ? dim_count : 1))
        return wk_fail(c, WK_EVALUE, "there are %zu shifts for %zu dims", shifts.count, dim_count);
    if (!dim_count)
        return wk_view_as(
            c,
            roll_along(c, wk_reshape(c, self, WK_LIST(wk_tensor_numel(self))), shifts.items[0], 0),
            self);

    size_t mark = c->scope_count;
    for (size_t i = 0; i < dim_count; i++)
        self = wk_scope_drop_but(c, mark, roll_along(c, self, shifts.items[i], dims->items[i]));
    return self;
}
