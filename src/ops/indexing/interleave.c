/** repeat_interleave. */
#include "ops/indexing/lookup.h"

#include <wick/ops.h>

static bool check_count(wk_ctx *c, int64_t count) {
    if (count < 0) wk_report(c, WK_EVALUE, "cannot repeat %" PRId64 " times", count);
    return wk_ready(c);
}

static bool check_total(wk_ctx *c, int64_t total, bool overflows, const int64_t *output_size) {
    if (overflows) return wk_fail(c, WK_ESHAPE, "the total of the repeats overflows");
    if (output_size && *output_size != total)
        return wk_fail(c, WK_EVALUE, "output_size is %" PRId64 ", but the repeats total %" PRId64,
                       *output_size, total);
    return wk_ready(c);
}

static bool check_repeats(wk_ctx *c, const wk_tensor *repeats, int min_ndim) {
    if (repeats->ndim < min_ndim || repeats->ndim > 1)
        return wk_fail(c, WK_ESHAPE, "repeats must be a vector, not of shape %s",
                       wk_shape_text(repeats).chars);
    if (repeats->dtype == WK_INT64 || repeats->dtype == WK_INT32) return true;
    return wk_fail(c, WK_EUNSUPPORTED, "repeats must be int64 or int32, not %s",
                   wk_dtype_name(repeats->dtype));
}

/** The source position of each element of the result, which is the number of runs that end at or
 *  before it. */
static wk_tensor *positions_for(wk_ctx *c, wk_tensor *repeats, const int64_t *output_size) {
    if (!wk_tensor_numel(repeats))
        return check_total(c, 0, false, output_size)
                   ? wk_new_empty(c, repeats, WK_LIST(0), WK_DTYPE(WK_INT64))
                   : NULL;
    if (!check_count(c, wk_item_int(c, wk_amin(c, repeats)))) return NULL;
    wk_tensor *ends = wk_cumsum(c, repeats, 0);
    int64_t total = wk_item_int(c, wk_select(c, ends, 0, -1));
    // The first sum that overflows is negative.
    bool overflows = wk_item_int(c, wk_amin(c, ends)) < 0 || total == INT64_MAX;
    if (!check_total(c, total, overflows, output_size)) return NULL;

    wk_tensor *endings = wk_new_zeros(c, ends, WK_LIST(total + 1));
    wk_scatter_value_(c, endings, 0, ends, wk_int(c, 1), WK_REDUCE("add"));
    return wk_cumsum(c, wk_narrow(c, endings, 0, 0, total), 0);
}

wk_tensor *wk_op_repeat_interleave_positions(wk_ctx *c, wk_tensor *repeats,
                                             const int64_t *output_size) {
    if (!check_repeats(c, repeats, 1)) return NULL;
    return wk_to_dtype(c, positions_for(c, repeats, output_size), repeats->dtype);
}

/** A new view of the input, flattened if there is no `dim`. Sets the dimension to repeat along. */
static wk_tensor *view_to_repeat(wk_ctx *c, wk_tensor *self, const int64_t *dim, int64_t *along) {
    *along = dim ? *dim : 0;
    if (dim && !wk_wrap_dim(c, self->ndim, along)) return NULL;
    wk_tensor *source = dim && self->ndim ? self : wk_flatten(c, self);
    return source ? wk_tensor_alias(c, source) : NULL;
}

wk_tensor *wk_op_repeat_interleave_evenly(wk_ctx *c, wk_tensor *self, int64_t repeats,
                                          const int64_t *dim, const int64_t *output_size) {
    int64_t along;
    wk_tensor *source = check_count(c, repeats) ? view_to_repeat(c, self, dim, &along) : NULL;
    if (!source) return NULL;
    wk_shape shape = wk_shape_of(source);
    bool overflows = __builtin_mul_overflow(source->sizes[along], repeats, &shape.sizes[along]);
    if (!check_total(c, shape.sizes[along], overflows, output_size)) return NULL;
    wk_tensor *result = wk_new_empty(c, source, shape.sizes, (size_t)shape.ndim);
    if (!result || !wk_tensor_numel(result)) return result;

    // The repetitions get a dimension of their own. At WK_MAX_DIMS they are copied one at a time.
    wk_tensor *target = wk_tensor_alias(c, result);
    if (!target) return NULL;
    int64_t step = target->strides[along];
    target->sizes[along] = source->sizes[along];
    target->strides[along] *= repeats;
    if (target->ndim < WK_MAX_DIMS) {
        wk_insert_dim(target, 0, repeats, step);
        repeats = 1;
    }
    for (int64_t i = 0; i < repeats; i++, target->offset += step)
        if (!wk_run_copy(c, target, source)) return NULL;
    return result;
}

wk_tensor *wk_op_repeat_interleave(wk_ctx *c, wk_tensor *self, wk_tensor *repeats,
                                   const int64_t *dim, const int64_t *output_size) {
    if (!check_repeats(c, repeats, 0)) return NULL;
    int64_t along, count = wk_tensor_numel(repeats);
    if (count == 1)
        return wk_op_repeat_interleave_evenly(c, self, wk_item_int(c, repeats), dim, output_size);
    wk_tensor *source = view_to_repeat(c, self, dim, &along);
    if (!source) return NULL;
    if (count != source->sizes[along])
        return wk_fail(c, WK_ESHAPE,
                       "there are %" PRId64 " repeats for dimension %" PRId64 " of shape %s", count,
                       along, wk_shape_text(source).chars);
    return wk_index_select(c, source, along, positions_for(c, repeats, output_size));
}
