/** Tensors made by combining others: block_diag, cartesian_prod and combinations. */
#include "iter/promote.h"
#include "ops/ops.h"

#include <wick/ops.h>

wk_tensor *wk_op_block_diag(wk_ctx *c, wk_tensors tensors) {
    if (!tensors.count) return wk_zeros(c, WK_LIST(1, 0));
    int64_t rows = 0, columns = 0;
    wk_dtype dtype = tensors.items[0]->dtype;
    for (size_t i = 0; i < tensors.count; i++) {
        const wk_tensor *block = tensors.items[i];
        if (block->ndim > 2)
            return wk_fail(c, WK_ESHAPE, "tensor %zu has over two dimensions, in shape %s", i,
                           wk_shape_text(block).chars);
        if (__builtin_add_overflow(rows, wk_size_from_end(block, 2), &rows) ||
            __builtin_add_overflow(columns, wk_size_from_end(block, 1), &columns))
            return wk_fail(c, WK_ESHAPE, "the result's size overflows");
        dtype = wk_promote_types(dtype, block->dtype);
    }
    wk_tensor *result = wk_new_zeros(c, tensors.items[0], WK_LIST(rows, columns), WK_DTYPE(dtype));
    rows = columns = 0;
    for (size_t i = 0; i < tensors.count; i++) {
        wk_tensor *block = tensors.items[i];
        const int64_t height = wk_size_from_end(block, 2), width = wk_size_from_end(block, 1);
        wk_copy_(c, wk_narrow(c, wk_narrow(c, result, 0, rows, height), 1, columns, width), block);
        rows += height, columns += width;
    }
    return result;
}

static bool check_vector(wk_ctx *c, const wk_tensor *self) {
    return self->ndim == 1 ||
           wk_fail(c, WK_ESHAPE, "needs a vector, not shape %s", wk_shape_text(self).chars);
}

wk_tensor *wk_op_cartesian_prod(wk_ctx *c, wk_tensors tensors) {
    for (size_t i = 0; i < tensors.count; i++)
        if (!check_vector(c, tensors.items[i])) return NULL;
    if (tensors.count == 1) return wk_tensor_same(c, tensors.items[0]);
    const wk_list *grids = wk_meshgrid(c, tensors.items, tensors.count, WK_INDEXING("ij"));
    return wk_flatten(c, wk_stack(c, WK_ITEMS(grids), WK_DIM(-1)), WK_END_DIM(-2));
}

/** n choose r, or -1 if that overflows. */
static int64_t binomial(wk_int128 n, int64_t r) {
    wk_int128 count = r <= n;
    for (int64_t i = 0; i < r && i < n - r; i++)
        if (n > INT64_MAX || (count = count * (n - i) / (i + 1)) > INT64_MAX) return -1;
    return (int64_t)count;
}

wk_tensor *wk_op_combinations(wk_ctx *c, wk_tensor *self, int64_t r, bool with_replacement) {
    if (!check_vector(c, self)) return NULL;
    if (r < 0) return wk_fail(c, WK_EVALUE, "r must be 0 or more, not %" PRId64, r);
    if (r == 0) return wk_new_empty(c, self, WK_LIST(0));
    const int64_t n = self->sizes[0], gap = !with_replacement;
    const int64_t count = binomial(with_replacement ? (wk_int128)n + r - 1 : n, r);
    if (count < 0) return wk_fail(c, WK_ESHAPE, "the number of combinations overflows");
    wk_tensor *choices = wk_empty(c, WK_LIST(count, r), WK_DTYPE(WK_INT64), WK_DEVICE(WK_CPU));
    if (!choices) return NULL;

    // Each row advances the last position of the one before that can, and restarts those after it.
    int64_t *row = (int64_t *)wk_tensor_data(choices);
    for (int64_t i = 0; i < count; i++, row += r) {
        int64_t moved = i ? r - 1 : 0;
        while (i && row[moved - r] == n - 1 - gap * (r - 1 - moved)) moved--;
        const int64_t first = i ? row[moved - r] + 1 : 0;
        for (int64_t j = 0; j < r; j++) row[j] = j < moved ? row[j - r] : first + gap * (j - moved);
    }
    return wk_take(c, self, wk_dense_on(c, choices, wk_device_of(self), WK_INT64));
}
