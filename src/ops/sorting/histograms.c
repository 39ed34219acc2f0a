/** histogram and histogramdd, which find each element's bin by searching the edges. */
#include "ops/nn/nn.h"
#include "tensor/list.h"

#include <math.h>
#include <wick/ops.h>

/** The edges of equal bins over `range`, or over the values if that is NULL. */
static wk_tensor *even_edges(wk_ctx *c, wk_tensor *values, int64_t bins, const double *range) {
    if (!values) return NULL;
    if (bins < 1 || bins == INT64_MAX)
        return wk_fail(c, WK_EVALUE, "bins must be positive, not %" PRId64, bins);
    double low = range ? range[0] : 0, high = range ? range[1] : 1;
    if (!range && wk_tensor_numel(values) && !wk_read_extremes(c, values, &low, &high)) return NULL;
    if (!isfinite(low) || !isfinite(high) || low > high)
        return wk_fail(c, WK_EVALUE, "cannot divide the range from %g to %g", low, high);
    if (low == high) low -= 0.5, high += 0.5;
    return wk_linspace(c, wk_float(c, low), wk_float(c, high), bins + 1, WK_DTYPE(values->dtype),
                       WK_DEVICE(wk_device_of(values)));
}

/** Returns the points as the rows of a matrix. */
static wk_tensor *checked_points(wk_ctx *c, wk_tensor *self, size_t count,
                                 const wk_tensor *weight) {
    if (!self || !wk_check_floating(c, self->dtype) || !wk_check_ndim(c, count)) return NULL;
    if (self->ndim < 2 || (size_t)self->sizes[self->ndim - 1] != count)
        return wk_fail(c, WK_ESHAPE, "shape %s does not hold points for bins in %zu dimensions",
                       wk_shape_text(self).chars, count);
    if (weight && !wk_has_sizes(weight, self->ndim - 1, self->sizes))
        return wk_fail(c, WK_ESHAPE, "a weight of shape %s does not suit points of shape %s",
                       wk_shape_text(weight).chars, wk_shape_text(self).chars);
    return wk_check_parameter_dtype(c, self, weight, "the weight")
               ? wk_flatten(c, self, WK_END_DIM(-2))
               : NULL;
}

wk_list *wk_op_histogramdd_by_edges(wk_ctx *c, wk_tensor *self, wk_tensors bins, wk_tensor *weight,
                                    bool density) {
    wk_tensor *points = checked_points(c, self, bins.count, weight);
    if (!points) return NULL;
    int64_t sizes[WK_MAX_DIMS];
    const wk_dtype wide = wk_widest_float(wk_backend_of(self));
    wk_tensor *one = wk_int(c, 1), *volumes = one;
    wk_tensor *places = wk_new_zeros(c, self, points->sizes, 1, WK_DTYPE(WK_INT64));
    wk_tensor *is_inside = wk_ones_like(c, places, WK_DTYPE(WK_BOOL));
    for (size_t d = 0; d < bins.count; d++) {
        wk_tensor *edges = bins.items[d];
        if (edges->ndim != 1 || edges->sizes[0] < 2 || edges->dtype != self->dtype)
            return wk_fail(c, WK_EVALUE, "edges must be a vector of two or more %s, not %s of %s",
                           wk_dtype_name(self->dtype), wk_shape_text(edges).chars,
                           wk_dtype_name(edges->dtype));
        sizes[d] = edges->sizes[0] - 1;
        wk_tensor *values = wk_contiguous(c, wk_select(c, points, 1, (int64_t)d));
        wk_logical_and_(c, is_inside, wk_ge(c, values, wk_select(c, edges, 0, 0)));
        wk_logical_and_(c, is_inside, wk_le(c, values, wk_select(c, edges, 0, -1)));
        wk_tensor *bin = wk_sub_(c, wk_searchsorted(c, edges, values, WK_RIGHT), one);
        places = wk_add_(c, wk_clamp_(c, bin, WK_MIN(0), WK_MAX(sizes[d] - 1)), places,
                         WK_ALPHA(sizes[d]));
        if (density)
            volumes =
                wk_mul(c, wk_unsqueeze(c, volumes, -1), wk_diff(c, wk_to_dtype(c, edges, wide)));
    }
    wk_tensor *totals = wk_new_zeros(c, self, sizes, bins.count, WK_DTYPE(wide));
    wk_tensor *amounts =
        weight ? wk_where(c, is_inside, wk_flatten(c, weight), wk_int(c, 0)) : is_inside;
    wk_index_add_(c, wk_flatten(c, totals), 0, places, wk_to_dtype(c, amounts, wide));
    if (density) wk_div_(c, wk_div_(c, totals, wk_sum(c, totals)), volumes);

    wk_list *results = wk_list_new(c, (int64_t)bins.count + 1);
    if (!results || !wk_list_append(results, wk_to_dtype(c, totals, self->dtype))) return NULL;
    for (size_t d = 0; d < bins.count; d++) wk_list_append(results, wk_clone(c, bins.items[d]));
    return results;
}

wk_list *wk_op_histogramdd(wk_ctx *c, wk_tensor *self, wk_ints bins, const wk_floats *limits,
                           wk_tensor *weight, bool density) {
    wk_tensor *points = checked_points(c, self, bins.count, weight), *edges[WK_MAX_DIMS];
    if (!points) return NULL;
    if (limits && limits->count != 2 * bins.count)
        return wk_fail(c, WK_EVALUE, "range must have %zu numbers, not %zu", 2 * bins.count,
                       limits->count);
    for (size_t d = 0; d < bins.count; d++)
        if (!(edges[d] = even_edges(c, wk_select(c, points, 1, (int64_t)d), bins.items[d],
                                    limits ? limits->items + 2 * d : NULL)))
            return NULL;
    return wk_op_histogramdd_by_edges(c, self, (wk_tensors){edges, bins.count}, weight, density);
}

/** The elements as points of one coordinate. The weight is flattened to match. */
static wk_tensor *as_points(wk_ctx *c, wk_tensor *self, wk_tensor **weight) {
    if (*weight && !wk_has_sizes(*weight, self->ndim, self->sizes))
        return wk_fail(c, WK_ESHAPE, "the weight must be of shape %s, not %s",
                       wk_shape_text(self).chars, wk_shape_text(*weight).chars);
    if (*weight) *weight = wk_flatten(c, *weight);
    return wk_unsqueeze(c, wk_flatten(c, self), 1);
}

static wk_tensor *unpack(wk_ctx *c, const wk_list *results, wk_tensor **bin_edges) {
    if (!wk_ready(c)) return NULL;
    *bin_edges = results->items[1];
    return wk_tensor_same(c, *bin_edges) ? wk_tensor_same(c, results->items[0]) : NULL;
}

wk_tensor *wk_op_histogram(wk_ctx *c, wk_tensor *self, int64_t bins, const wk_floats *limits,
                           wk_tensor *weight, bool density, wk_tensor **bin_edges) {
    self = as_points(c, self, &weight);
    return unpack(c, wk_op_histogramdd(c, self, (wk_ints){&bins, 1}, limits, weight, density),
                  bin_edges);
}

wk_tensor *wk_op_histogram_by_edges(wk_ctx *c, wk_tensor *self, wk_tensor *bins, wk_tensor *weight,
                                    bool density, wk_tensor **bin_edges) {
    self = as_points(c, self, &weight);
    return unpack(c, wk_op_histogramdd_by_edges(c, self, (wk_tensors){&bins, 1}, weight, density),
                  bin_edges);
}
