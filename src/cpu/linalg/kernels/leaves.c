/** The steps that blocked factorisations are made of. */
#include "cpu/linalg/kernels.h"
#include "cpu/linalg/kernels/columns.h"
#include "cpu/matmul/kernels/block_product.h"

#include <stdalign.h>

void WK_REGISTER(wk_cpu_kernels *kernels);

enum {
    STRIP = BLOCK_COLUMNS / PARTS, // the elements of a column that a product takes at once
    DEPTH = 128 / PARTS,           // of a packed strip, which then stays in the L1 cache
    FEW_COLUMNS = 2,               // for which packing or transposing costs more than it saves
    STREAMS = 8,                   // columns that are read together, from end to end
};

WK_INLINE element *at(const wk_matrix_batch *m, int64_t row, int64_t column) {
    return (element *)m->data + row * m->row_stride + column * m->column_stride;
}

static void copy(const wk_matrix_batch *target, const wk_matrix_batch *source) {
    const int64_t rows = source->rows, columns = source->columns;
    if (source->row_stride != 1 && rows > 1)
        transpose(at(target, 0, 0), target->column_stride, at(source, 0, 0), source->row_stride,
                  columns, rows);
    else
        for (int64_t j = 0; j < columns; j++)
            memcpy(at(target, 0, j), at(source, 0, j), (size_t)rows * sizeof(element));
    for (int64_t j = 0; PARTS == 2 && source->conjugates && j < columns; j++)
        for (int64_t i = 0; i < rows; i++)
            *at(target, i, j) = conjugate_if(true, *at(target, i, j));
}

static void subtract_image(element *y, const wk_matrix_batch *a, const element *x) {
    if (a->column_stride == 1 && (a->row_stride != 1 || a->conjugates)) {
        for (int64_t i = 0; i < a->rows; i++)
            y[i] -= dot(at(a, i, 0), x, a->columns, a->conjugates);
        return;
    }
    for (int64_t k = 0; k < a->columns; k += STREAMS)
        subtract_combination(y, a->rows,
                             (combination){at(a, 0, k), x + k, a->column_stride, 1,
                                           wk_imin(STREAMS, a->columns - k), false});
}

/** Packs minus a block of `a`. A complex column is followed by i times itself, so that a real
 *  product with the parts of `b` gives the complex one. */
static void pack_negated(element *panel, const wk_matrix_batch *a, int64_t row, int64_t k,
                         int64_t rows, int64_t depth) {
    const element *source = at(a, row, k);
    int64_t pitch = a->column_stride;
    if (a->row_stride != 1) {
        transpose(panel, PARTS * STRIP, source, a->row_stride, depth, rows);
        source = panel;
        pitch = PARTS * STRIP;
    }
    for (int64_t j = 0; j < depth; j++) {
        const T *from = (const T *)(source + j * pitch);
        T *to = (T *)(panel + j * PARTS * STRIP);
        WK_UNROLL
        for (int64_t i = 0; i < BLOCK_COLUMNS; i += LANES) {
            const int64_t left = rows * PARTS - i;
            if (left <= 0) break;
            vec x = left >= LANES ? -vload(from + i) : -vload_first(from + i, left);
            if (a->conjugates) x = vconjugate(x);
            vstore(to + i, x);
            if (PARTS == 2) vstore(to + BLOCK_COLUMNS + i, vtimes_i(x));
        }
    }
}

/** The register tiles have dense rows, so they compute the transpose. */
static void subtract_product(const wk_matrix_batch *c, const wk_matrix_batch *a,
                             const wk_matrix_batch *b, bool is_lower) {
    if (c->columns <= FEW_COLUMNS) {
        for (int64_t j = 0; j < c->columns; j++) subtract_image(at(c, 0, j), a, at(b, 0, j));
        return;
    }
    const wk_block_kernel tiles =
        wk_cpu_best_kernels()->matmul->of[wk_part_dtype(WK_T_DTYPE)].tiles;
    alignas(WK_CACHE_LINE) element panel[DEPTH * PARTS * STRIP];
    for (int64_t k = 0; k < a->columns; k += DEPTH)
        for (int64_t row = 0; row < c->rows; row += STRIP) {
            const int64_t depth = wk_imin(DEPTH, a->columns - k);
            const int64_t rows = wk_imin(STRIP, c->rows - row);
            pack_negated(panel, a, row, k, rows, depth);
            const wk_block_product block =
                block_product(matrix_of((T *)at(c, row, 0), PARTS * c->column_stride, 1), true,
                              matrix_of((T *)at(b, k, 0), PARTS * b->column_stride, 1),
                              matrix_of((T *)panel, BLOCK_COLUMNS, 1),
                              is_lower ? wk_imin(c->columns, row + rows) : c->columns, PARTS * rows,
                              PARTS * depth);
            tiles(&block);
        }
}

static void solve_column(const wk_matrix_batch *a, element *x, bool is_upper, bool is_unit) {
    for (int64_t step = 0, n = a->rows; step < n; step++) {
        const int64_t k = is_upper ? n - 1 - step : step;
        const element known = x[k] = is_unit ? x[k] : x[k] / *at(a, k, k);
        for (int64_t i = is_upper ? 0 : k + 1; i < (is_upper ? k : n); i++)
            x[i] -= *at(a, i, k) * known;
    }
}

/** A strip of right-hand sides is transposed, so that each has a lane. */
static void solve(const wk_matrix_batch *a, const wk_matrix_batch *b, bool is_upper, bool is_unit) {
    const int64_t n = a->rows;
    if (b->columns <= FEW_COLUMNS) {
        for (int64_t j = 0; j < b->columns; j++) solve_column(a, at(b, 0, j), is_upper, is_unit);
        return;
    }
    alignas(WK_CACHE_LINE) element rows[WK_SOLVE_LEAF * STRIP];
    for (int64_t j = 0; j < b->columns; j += STRIP) {
        const int64_t width = wk_imin(STRIP, b->columns - j);
        transpose(rows, STRIP, at(b, 0, j), b->column_stride, n, width);
        for (int64_t step = 0; step < n; step++) {
            // The unknown that was found last comes last, so that the others need not wait for it.
            const int64_t i = is_upper ? n - 1 - step : step, first = is_upper ? n - 1 : 0;
            const int64_t way = is_upper ? -1 : 1;
            subtract_combination(rows + i * STRIP, width,
                                 (combination){rows + first * STRIP, at(a, i, first), way * STRIP,
                                               way * a->column_stride, step, false});
            if (!is_unit) divide(rows + i * STRIP, width, *at(a, i, i));
        }
        transpose(at(b, 0, j), b->column_stride, rows, STRIP, width, n);
    }
}

static int64_t cholesky(const wk_matrix_batch *a) {
    const int64_t pitch = a->column_stride;
    int64_t info = 0;
    for (int64_t j = 0; j < a->columns; j++) {
        // Starting at a whole vector lets the next columns load what this one has just stored.
        const int64_t top = j & -(int64_t)(LANES / PARTS);
        element *column = at(a, 0, j);
        subtract_combination(column + top, a->rows - top,
                             (combination){at(a, top, 0), at(a, j, 0), pitch, pitch, j, true});
        const T square = real_part(column[j]), root = square_root(square);
        if (!(square > 0) && !info) info = j + 1;
        divide(column + top, a->rows - top, root);
        column[j] = root;
    }
    for (int64_t j = 1; j < a->columns; j++) memset(at(a, 0, j), 0, (size_t)j * sizeof(element));
    return info;
}

WK_INLINE void swap(element *a, element *b) {
    const element kept = *a;
    *a = *b;
    *b = kept;
}

static void swap_rows(const wk_matrix_batch *a, const int32_t *pivots, int64_t first, int64_t end) {
    const int64_t pitch = a->column_stride;
    for (int64_t j = 0; j < a->columns; j += STREAMS) {
        element *columns = at(a, 0, j);
        const int64_t size = wk_imin(STREAMS, a->columns - j) * pitch;
        for (int64_t i = first; i < end; i++) {
            const int64_t other = pivots[i] - 1;
            for (int64_t k = 0; other != i && k < size; k += pitch)
                swap(columns + k + i, columns + k + other);
        }
    }
}

/** Crout's order: each step finishes a column of L and a row of U. */
static int64_t lu(const wk_matrix_batch *a, int32_t *pivots) {
    const int64_t m = a->rows, n = a->columns, pitch = a->column_stride;
    element *const data = at(a, 0, 0);
    int64_t info = 0;
    for (int64_t j = 0; j < n; j++) {
        element *column = data + j * pitch;
        subtract_combination(column + j, m - j,
                             (combination){data + j, column, pitch, 1, j, false});
        const int64_t pivot = j + largest_at(column + j, m - j);
        pivots[j] = (int32_t)pivot + 1;
        for (int64_t k = 0; pivot != j && k < n; k++)
            swap(data + k * pitch + j, data + k * pitch + pivot);
        if (column[j] != 0)
            divide(column + j + 1, m - j - 1, column[j]);
        else if (!info)
            info = j + 1;
        for (element *later = column + pitch; later < data + n * pitch; later += pitch) {
            element sum = later[j];
            for (int64_t k = 0; k < j; k++) sum -= data[k * pitch + j] * later[k];
            later[j] = sum;
        }
    }
    return info;
}

static void signed_diagonal(const wk_matrix_batch *values, const wk_matrix_batch *factors,
                            const int32_t *pivots) {
    for (int64_t i = 0; i < values->rows; i++)
        *at(values, i, 0) = pivots[i] == i + 1 ? *at(factors, i, i) : -*at(factors, i, i);
}

/** Makes the reflector that zeroes all but x[0], as LAPACK's larfg does. Returns its factor. */
static element make_reflector(element *x, int64_t length) {
    // Within these limits, no square that matters has overflowed or lost bits.
    const T low = WK_T_BITS == 32 ? 0x1p-80 : 0x1p-900, high = 1 / low;
    T tail = real_part(dot(x + 1, x + 1, length - 1, true)), scale = 1;
    const T first = absolute(real_part(x[0])) + absolute(imaginary_part(x[0]));
    if (!(tail > low && tail + first * first < high)) {
        if (imaginary_part(x[0]) == 0 && tail == 0 &&
            (length == 1 || x[1 + largest_at(x + 1, length - 1)] == 0))
            return 0;
        const element largest = x[largest_at(x, length)];
        scale = absolute(real_part(largest)) + absolute(imaginary_part(largest));
        divide(x, length, scale);
        tail = real_part(dot(x + 1, x + 1, length - 1, true));
    }
    const element alpha = x[0];
    const T norm = square_root(real_part(alpha * conjugate_if(true, alpha)) + tail);
    const T beta = __builtin_signbit(real_part(alpha)) ? norm : -norm;
    divide(x + 1, length - 1, alpha - beta);
    x[0] = beta * scale;
    return (beta - alpha) / beta;
}

/** Applies I - tau v v^H to `count` columns. v[0] stands for 1. */
static void apply_reflector(const element *v, element tau, int64_t length, element *columns,
                            int64_t pitch, int64_t count) {
    for (element *x = columns; tau != 0 && x < columns + count * pitch; x += pitch) {
        const element factor = tau * (x[0] + dot(v + 1, x + 1, length - 1, true));
        x[0] -= factor;
        subtract_multiple(x + 1, v + 1, factor, length - 1);
    }
}

static void qr(const wk_matrix_batch *a, void *factors) {
    element *tau = factors;
    for (int64_t j = 0; j < a->columns; j++) {
        tau[j] = make_reflector(at(a, j, j), a->rows - j);
        apply_reflector(at(a, j, j), conjugate_if(true, tau[j]), a->rows - j, at(a, j, j + 1),
                        a->column_stride, a->columns - j - 1);
    }
}

static void reflect(const wk_matrix_batch *v, const void *factors, const wk_matrix_batch *c,
                    bool is_adjoint) {
    const element *tau = factors;
    for (int64_t step = 0; step < v->columns; step++) {
        const int64_t j = is_adjoint ? step : v->columns - 1 - step;
        apply_reflector(at(v, j, j), conjugate_if(is_adjoint, tau[j]), v->rows - j, at(c, j, 0),
                        c->column_stride, c->columns);
    }
}

static void set_diagonal(const wk_matrix_batch *a, const void *factors, bool conjugates) {
    const element *tau = factors;
    for (int64_t i = 0; i < wk_imin(a->rows, a->columns); i++)
        *at(a, i, i) = !tau          ? 1
                       : tau[i] == 0 ? (T)__builtin_inf()
                                     : -1 / conjugate_if(conjugates, tau[i]);
}

void WK_REGISTER(wk_cpu_kernels *kernels) {
    wk_factor_kernels *own = &kernels->linalg->of[WK_T_DTYPE];
    own->copy = copy;
    own->subtract_product = subtract_product;
    own->solve = solve;
    own->cholesky = cholesky;
    own->lu = lu;
    own->qr = qr;
    own->swap_rows = swap_rows;
    own->signed_diagonal = signed_diagonal;
    own->reflect = reflect;
    own->set_diagonal = set_diagonal;
}
