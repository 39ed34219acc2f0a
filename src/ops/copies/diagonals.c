/** Diagonals of matrices, and the triangles on either side of them. */
#include "iter/overlap.h"
#include "ops/ops.h"
#include "tensor/primitives/borders.h"

#include <wick/ops.h>

/** Both are row-major, and may be the same. */
static bool run_triangle(wk_ctx *c, const wk_tensor *result, const wk_tensor *self,
                         int64_t diagonal, bool upper) {
    wk_triangle_problem problem = {.matrices = wk_product(self->sizes, self->ndim - 2),
                                   .rows = self->sizes[self->ndim - 2],
                                   .columns = self->sizes[self->ndim - 1],
                                   .diagonal = diagonal,
                                   .upper = upper};
    wk_problem_init(&problem.base, WK_PRIMITIVE_TRIANGLE, (const wk_tensor *[]){result, self},
                    WK_BORDER_OPERANDS);
    return wk_run_problem(c, &problem.base);
}

static wk_tensor *new_triangle(wk_ctx *c, wk_tensor *self, int64_t diagonal, bool upper,
                               wk_tensor *dest) {
    const wk_shape shape = wk_shape_of(self);
    wk_tensor *result = wk_new_result(c, dest, wk_backend_of(self), self->dtype, &shape, NULL);
    if (!result || (!wk_is_row_major(self) && !wk_run_copy(c, result, self))) return NULL;
    return run_triangle(c, result, wk_is_row_major(self) ? self : result, diagonal, upper) ? result
                                                                                           : NULL;
}

wk_tensor *wk_op_triangle(wk_ctx *c, wk_tensor *self, int64_t diagonal, bool upper,
                          wk_tensor *out) {
    if (self->ndim < 2)
        return wk_fail(c, WK_ESHAPE, "shape %s is no matrix or batch of them",
                       wk_shape_text(self).chars);
    if (!wk_tensor_numel(self)) return out == self ? out : wk_clone(c, self);
    int64_t rows = self->sizes[self->ndim - 2], columns = self->sizes[self->ndim - 1];
    diagonal = diagonal < -rows ? -rows : diagonal > columns ? columns : diagonal;
    if (wk_has_primitive(self, WK_PRIMITIVE_TRIANGLE)) {
        if (out != self) return new_triangle(c, self, diagonal, upper, out);
        const bool transposes = !wk_is_row_major(self);
        const wk_tensor *lines = transposes ? wk_mT(c, self) : self;
        if (!lines || !wk_check_output(c, self)) return NULL;
        if (wk_is_row_major(lines)) {
            wk_storage_note_write(c, self->storage);
            return run_triangle(c, lines, lines, transposes ? -diagonal : diagonal,
                                upper != transposes)
                       ? out
                       : NULL;
        }
    }

    wk_arg device = WK_DEVICE(wk_device_of(self));
    wk_tensor *column = wk_arange(c, wk_int(c, 0), wk_int(c, columns), device);
    wk_tensor *edge =
        wk_unsqueeze(c, wk_arange(c, wk_int(c, diagonal), wk_int(c, diagonal + rows), device), 1);
    wk_tensor *outside = upper ? wk_lt(c, column, edge) : wk_gt(c, column, edge);
    return wk_masked_fill(c, self, outside, wk_int(c, 0), WK_OUT(out));
}

static int64_t within(wk_int128 position, int64_t size) {
    return position < 0 ? 0 : position > size ? size : (int64_t)position;
}

/** The number of elements on and below a diagonal. */
static wk_int128 count_lower(int64_t rows, int64_t columns, wk_int128 offset) {
    const int64_t first = within(-offset, rows), first_full = within(columns - offset, rows);
    const wk_int128 partial = first_full - first;
    return partial * (first + offset) + partial * (partial + 1) / 2 +
           (wk_int128)(rows - first_full) * columns;
}

wk_tensor *wk_op_triangle_indices(wk_ctx *c, int64_t rows, int64_t columns, int64_t offset,
                                  bool upper, const wk_options *options) {
    if (rows < 0 || columns < 0)
        return wk_fail(c, WK_EVALUE,
                       "a matrix cannot have %" PRId64 " rows and %" PRId64 " columns", rows,
                       columns);
    if (options->dtype && options->dtype != WK_INT64 && options->dtype != WK_INT32)
        return wk_fail(c, WK_EUNSUPPORTED, "the dtype must be int64 or int32, not %s",
                       wk_dtype_name(options->dtype));
    const wk_int128 count =
        upper ? (wk_int128)rows * columns - count_lower(rows, columns, (wk_int128)offset - 1)
              : count_lower(rows, columns, offset);
    if (count > INT64_MAX) return wk_fail(c, WK_ESHAPE, "the number of indices overflows");
    const wk_ints shape = {WK_LIST(2, (int64_t)count)};
    wk_tensor *table = wk_empty(c, shape.items, 2, WK_DTYPE(WK_INT64), WK_DEVICE(WK_CPU));
    if (!table) return NULL;

    int64_t *row_of = (int64_t *)wk_tensor_data(table), *column_of = row_of + table->sizes[1];
    int64_t filled = 0;
    for (int64_t row = upper ? 0 : within(-(wk_int128)offset, rows); filled < count; row++) {
        const wk_int128 edge = (wk_int128)row + offset;
        const int64_t end = upper ? columns : within(edge + 1, columns);
        for (int64_t column = upper ? within(edge, columns) : 0; column < end; column++) {
            row_of[filled] = row;
            column_of[filled++] = column;
        }
    }
    return wk_copy_(c, wk_new_with(c, shape, options, WK_INT64), table);
}

wk_tensor *wk_op_diag_embed(wk_ctx *c, wk_tensor *self, int64_t offset, int64_t dim1,
                            int64_t dim2) {
    if (!self->ndim) return wk_fail(c, WK_EINDEX, "a 0-d tensor has no dimension to be a diagonal");
    const int ndim = self->ndim + 1;
    if (!wk_check_ndim(c, (size_t)ndim) || !wk_wrap_dim(c, ndim, &dim1) ||
        !wk_wrap_dim(c, ndim, &dim2))
        return NULL;
    if (dim1 == dim2) return wk_fail(c, WK_EVALUE, "dim1 and dim2 are both %" PRId64, dim1);
    int64_t side = self->sizes[self->ndim - 1], sizes[WK_MAX_DIMS];
    if (offset < 0 ? __builtin_sub_overflow(side, offset, &side)
                   : __builtin_add_overflow(side, offset, &side))
        return wk_fail(c, WK_ESHAPE, "the size for diagonal %" PRId64 " overflows", offset);
    for (int d = 0, own = 0; d < ndim; d++)
        sizes[d] = d == dim1 || d == dim2 ? side : self->sizes[own++];
    wk_tensor *result = wk_new_zeros(c, self, sizes, (size_t)ndim);
    wk_copy_(c, wk_diagonal(c, result, WK_OFFSET(offset), WK_DIM1(dim1), WK_DIM2(dim2)), self);
    return result;
}

wk_tensor *wk_op_diag(wk_ctx *c, wk_tensor *self, int64_t diagonal) {
    if (self->ndim == 1) return wk_op_diag_embed(c, self, diagonal, 0, 1);
    if (self->ndim == 2) return wk_clone(c, wk_diagonal(c, self, WK_OFFSET(diagonal)));
    return wk_fail(c, WK_ESHAPE, "shape %s is neither a vector nor a matrix",
                   wk_shape_text(self).chars);
}

wk_tensor *wk_op_fill_diagonal_(wk_ctx *c, wk_tensor *self, const wk_number *fill_value,
                                bool wrap) {
    bool has_diagonal = self->ndim >= 2;
    for (int d = 1; self->ndim > 2 && d < self->ndim; d++)
        has_diagonal &= self->sizes[d] == self->sizes[0];
    if (!has_diagonal)
        return wk_fail(c, WK_ESHAPE, "shape %s is no matrix, nor of more dimensions of one size",
                       wk_shape_text(self).chars);
    wk_tensor *value = wk_number_tensor(c, fill_value), *rest = self;
    const int64_t rows = self->sizes[0], columns = self->sizes[1];
    wk_tensor *whole = NULL; // the diagonals that have all their rows, and the skipped one
    if (wrap && columns && rows - 1 > columns) {
        const int64_t covered = rows - rows % (columns + 1);
        whole = wk_unflatten(c, wk_narrow(c, self, 0, 0, covered), 0, WK_LIST(-1, columns + 1));
        whole = wk_diagonal(c, whole, WK_DIM1(1), WK_DIM2(2));
        rest = wk_narrow(c, self, 0, covered, rows - covered);
    }
    while (rest && rest->ndim > 1) rest = wk_diagonal(c, rest);
    if (whole) wk_fill_(c, whole, value);
    return wk_fill_(c, rest, value) ? wk_tensor_same(c, self) : NULL;
}
