/** Weighted sums along the middle of [outer, length, inner]: by the CPU's kernel, or else by
 *   a gather and a product for each tap. */
#include "ops/generated/internal.h"
#include "ops/nn/nn.h"
#include "ops/resizing/taps.h"
#include "tensor/primitives/layers.h"

#include <wick/autograd.h>
#include <wick/ops.h>

enum {
    BLOCK = 1 << 15, // results for each thread, so that they stay in the cache from tap to tap
    MIN_REUSE = 8,   // a weight used this often is worth repeating along its row
    MIN_PLANES = 4,  // of short rows, each of which takes a lane of the kernel
};

typedef struct {
    wk_taps taps; // on the images' device, and the weights of shape [taps, to, 1 or inner]
    int shift;    // bits of fraction in the fixed-point weights for bytes
} filter;

/** The weighted sum of a range of the taps, for a range of the results. */
static wk_tensor *sum_group(wk_ctx *c, wk_tensor *rows, const filter *f, wk_subscript taps,
                            wk_subscript range, wk_tensor *out) {
    wk_tensor *positions = wk_index(c, f->taps.positions, WK_INDEX(taps, range));
    if (!positions) return NULL;
    wk_tensor *read = wk_index_select(c, rows, 1, wk_flatten(c, positions));
    wk_tensor *terms = wk_mul(c, wk_unflatten(c, read, 1, positions->sizes, 2),
                              wk_index(c, f->taps.weights, WK_INDEX(taps, range)));
    return wk_sum(c, terms, WK_DIM(1), WK_DTYPE(f->taps.weights->dtype), WK_OUT(out));
}

/** Sums all the taps for a range of the results, into `out` unless that is NULL. */
static wk_tensor *sum_taps(wk_ctx *c, wk_tensor *rows, const filter *f, wk_subscript range,
                           wk_tensor *out) {
    if (!rows) return NULL;
    const int64_t count = f->taps.positions->sizes[0];
    const int64_t group = wk_divide_up(count, WK_MAX_TAP_GROUPS);
    wk_tensor *sums = NULL;
    const size_t mark = c->scope_count;
    for (int64_t k = 0; k < count && wk_ready(c); k += group) {
        if (group > 1) {
            wk_tensor *part = sum_group(c, rows, f, WK_RANGE(k, k + group), range, k ? NULL : out);
            sums = k ? wk_add_(c, sums, part) : part;
        } else {
            wk_tensor *positions = wk_index(c, f->taps.positions, WK_INDEX(WK_AT(k), range));
            wk_tensor *read = wk_index_select(c, rows, 1, positions);
            wk_tensor *weights = wk_index(c, f->taps.weights, WK_INDEX(WK_AT(k), range));
            sums = k ? wk_addcmul_(c, sums, read, weights) : wk_mul(c, read, weights, WK_OUT(out));
        }
        wk_scope_drop_but(c, mark, sums);
    }
    if (!wk_ready(c) || rows->dtype != WK_UINT8) return sums;
    wk_add_(c, sums, wk_int(c, (1 << f->shift) / 2));
    wk_bitwise_right_shift_(c, sums, wk_int(c, f->shift));
    return wk_clamp_(c, sums, WK_MIN(0), WK_MAX(UINT8_MAX));
}

/** `span` is the most positions that lie from a result's first tap to its last. */
static bool suits_kernel(const wk_tensor *rows, int64_t taps, int64_t span) {
    const bool has_long_rows = rows->sizes[2] >= WK_LONG_RESAMPLED_ROW;
    return wk_has_primitive(rows, WK_PRIMITIVE_RESAMPLE) && wk_tensor_numel(rows) &&
           (rows->dtype == WK_UINT8 || wk_category_of(rows->dtype) == WK_FLOATING) &&
           taps <= WK_MAX_RESAMPLED_TAPS &&
           (has_long_rows ||
            (rows->sizes[0] >= MIN_PLANES && span <= WK_MAX_RESAMPLED_SPAN / rows->sizes[2]));
}

static wk_tensor *sum_by_kernel(wk_ctx *c, wk_tensor *rows, const filter *f) {
    wk_resample_problem p = {.outer = rows->sizes[0],
                             .from = rows->sizes[1],
                             .to = f->taps.positions->sizes[1],
                             .inner = rows->sizes[2],
                             .taps = f->taps.positions->sizes[0],
                             .shift = f->shift};
    rows = wk_dense_in(c, rows, wk_compute_dtype(rows->dtype));
    wk_tensor *result = wk_new_empty(c, rows, WK_LIST(p.outer, p.to, p.inner));
    const wk_tensor *operands[] = {result, rows, wk_contiguous(c, f->taps.positions),
                                   wk_contiguous(c, f->taps.weights)};
    if (!wk_ready(c)) return NULL;
    wk_problem_init(&p.base, WK_PRIMITIVE_RESAMPLE, operands, WK_COUNT_OF(operands));
    return wk_run_problem(c, &p.base) ? result : NULL;
}

static wk_tensor *sum_in_blocks(wk_ctx *c, wk_tensor *rows, filter f) {
    const int64_t outer = rows->sizes[0], to = f.taps.positions->sizes[1], inner = rows->sizes[2];
    wk_tensor *result =
        wk_new_empty(c, rows, WK_LIST(outer, to, inner), WK_DTYPE(wk_compute_dtype(rows->dtype)));
    if (!result) return NULL;
    const int64_t span = wk_imax(BLOCK * (int64_t)c->threads / inner, 1);
    const int64_t outers = wk_imin(wk_imax(span / to, 1), outer);
    if (to <= span && outer >= MIN_REUSE) // a plane is then one run of elements
        f.taps.weights = wk_contiguous(c, wk_expand(c, f.taps.weights, WK_LIST(-1, to, inner)));
    const size_t mark = c->scope_count;
    for (int64_t i = 0; i < outer && wk_ready(c); i += outers)
        for (int64_t j = 0; j < to && wk_ready(c); j += span) {
            const wk_subscript block[] = {WK_RANGE(i, i + outers), WK_RANGE(j, j + span)};
            wk_tensor *part = wk_index(c, rows, block, 1), *out = wk_index(c, result, block, 2);
            if (!part || !out) return NULL;
            if (rows->dtype == WK_UINT8)
                wk_copy_(c, out, sum_taps(c, part, &f, block[1], NULL));
            else
                sum_taps(c, part, &f, block[1], out);
            wk_scope_drop(c, mark);
        }
    return result;
}

/** Whether the kernel would copy, convert or transpose far more rows than the taps read. */
static bool is_mostly_unread(const wk_tensor *rows, const wk_tensor *indices) {
    enum { SHARE = 4 };
    return wk_tensor_numel(indices) < rows->sizes[1] / SHARE &&
           (rows->sizes[2] < WK_LONG_RESAMPLED_ROW || wk_is_half(rows->dtype) ||
            !wk_is_row_major(rows));
}

wk_tensor *wk_op_sum_of_taps(wk_ctx *c, wk_tensor *self, wk_tensor *indices, wk_tensor *weights,
                             int64_t shift) {
    if (!weights) return wk_index_select(c, self, 1, wk_flatten(c, indices));
    const filter f = {{indices, weights}, (int)shift};
    if (suits_kernel(self, indices->sizes[0], indices->sizes[0]) &&
        !is_mostly_unread(self, indices))
        return sum_by_kernel(c, self, &f);
    if (wk_is_on_host(self)) return sum_in_blocks(c, self, f);
    return wk_to_dtype(c, sum_taps(c, self, &f, WK_ALL, NULL), wk_compute_dtype(self->dtype));
}

wk_tensor *wk_apply_taps(wk_ctx *c, wk_tensor *images, int dim, wk_taps taps) {
    const bool is_bytes = images->dtype == WK_UINT8;
    const wk_dtype wide = wk_compute_dtype(images->dtype);
    const wk_arg device = WK_DEVICE(wk_device_of(images));
    filter f = {.shift = is_bytes && taps.weights ? wk_fix_weights(&taps) : 0};
    f.taps.positions = wk_to(c, taps.positions, device);
    if (taps.weights)
        f.taps.weights = wk_unsqueeze(
            c, wk_to(c, wk_to_dtype(c, taps.weights, is_bytes ? WK_INT32 : wide), device), 2);

    wk_shape shape = wk_shape_of(images);
    const int64_t outer = wk_product(shape.sizes, dim),
                  inner = wk_product(shape.sizes + dim + 1, shape.ndim - dim - 1);
    wk_tensor *rows = wk_reshape(c, images, WK_LIST(outer, shape.sizes[dim], inner));
    wk_tensor *sums = wk_sum_of_taps(c, rows, f.taps.positions, f.taps.weights, f.shift);
    shape.sizes[dim] = taps.positions->sizes[1];
    return wk_view(c, sums, shape.sizes, (size_t)shape.ndim);
}

/** [outer, length, inner]; NULL with no error if autograd would have to record the kernel. */
static wk_tensor *as_rows(wk_ctx *c, wk_tensor *images, int dim) {
    if (!wk_ready(c) || (c->records && wk_requires_grad(images))) return NULL;
    const int64_t *sizes = images->sizes;
    return wk_reshape(c, images,
                      WK_LIST(wk_product(sizes, dim), sizes[dim],
                              wk_product(sizes + dim + 1, images->ndim - dim - 1)));
}

static wk_tensor *try_kernel(wk_ctx *c, wk_tensor *images, int dim, wk_tensor *rows, wk_taps taps,
                             int64_t span) {
    if (!suits_kernel(rows, taps.positions->sizes[0], span)) return NULL;
    taps.weights = wk_to_dtype(c, taps.weights, wk_compute_dtype(rows->dtype));
    wk_shape shape = wk_shape_of(images);
    shape.sizes[dim] = taps.positions->sizes[1];
    return wk_view(c, sum_by_kernel(c, rows, &(filter){taps, 0}), shape.sizes, (size_t)shape.ndim);
}

wk_tensor *wk_sum_by_kernel(wk_ctx *c, wk_tensor *images, int dim, wk_taps taps) {
    wk_tensor *rows = as_rows(c, images, dim);
    return rows ? try_kernel(c, images, dim, rows, taps, taps.positions->sizes[0]) : NULL;
}

wk_tensor *wk_spread_by_kernel(wk_ctx *c, wk_tensor *images, int dim, wk_taps taps,
                               int64_t length) {
    wk_tensor *rows = as_rows(c, images, dim);
    int64_t span;
    const int64_t most = rows ? wk_most_taps_for(rows, length) : 0;
    if (!most || !suits_kernel(rows, 0, 0) ||
        !wk_transpose_taps(c, taps, length, most, &taps, &span))
        return NULL;
    return try_kernel(c, images, dim, rows, taps, span);
}
