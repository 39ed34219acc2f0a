/** Fourier transforms from matrix products, for GPUs. Short lines are multiplied by the transform's
 *  matrix, and long ones are factored as on the CPU. The constants are computed on the host, from
 *  angles that are reduced as integers. */
#include "ops/fourier/fourier.h"

#include <math.h>

enum { MAX_MATRIX = 128 };

static wk_tensor *range(wk_ctx *c, int64_t start, int64_t end) {
    return wk_arange(c, wk_int(c, start), wk_int(c, end), WK_DEVICE(WK_CPU));
}

/** exp(-2 pi i powers / n), with the dtype and device of `like`. */
static wk_tensor *roots(wk_ctx *c, wk_tensor *powers, int64_t n, wk_tensor *like) {
    wk_tensor *turns = wk_to_dtype(c, wk_remainder(c, powers, wk_int(c, n)), WK_FLOAT64);
    wk_tensor *angles = wk_mul(c, turns, wk_float(c, -2 * acos(-1) / (double)n));
    return wk_type_as(c, wk_make_complex(c, wk_cos(c, angles), wk_sin(c, angles)), like);
}

static wk_tensor *forward(wk_ctx *c, wk_tensor *lines, int64_t n);

static wk_tensor *padded_forward(wk_ctx *c, wk_tensor *lines, int64_t n, int64_t length) {
    return forward(c, wk_pad(c, lines, WK_LIST(0, length - n)), length);
}

/** Bluestein's algorithm. */
static wk_tensor *convolve_with_chirp(wk_ctx *c, wk_tensor *lines, int64_t n) {
    int64_t length = 1;
    while (length < 2 * n - 1) length *= 2;
    wk_tensor *both_ways = roots(c, wk_square(c, range(c, 1 - n, n)), 2 * n, lines);
    wk_tensor *chirp = wk_narrow(c, both_ways, 0, n - 1, n);
    wk_tensor *filter = wk_unsqueeze(c, wk_conj(c, both_ways), 0);
    wk_tensor *spectrum = wk_mul(c, padded_forward(c, wk_mul(c, lines, chirp), n, length),
                                 padded_forward(c, filter, 2 * n - 1, length));
    wk_tensor *sums = wk_narrow(c, forward(c, wk_conj(c, spectrum), length), 1, n - 1, n);
    return wk_mul(c, wk_conj(c, sums), wk_div(c, chirp, wk_int(c, length)));
}

/** Of each row of a complex matrix. Passes NULL on. */
static wk_tensor *forward(wk_ctx *c, wk_tensor *lines, int64_t n) {
    if (!wk_ready(c)) return NULL;
    int64_t rows = wk_imin(n, MAX_MATRIX);
    while (n % rows) rows--;
    const size_t mark = c->scope_count;
    if (rows == 1 && n > 1) return wk_scope_drop_but(c, mark, convolve_with_chirp(c, lines, n));

    const int64_t columns = n / rows;
    wk_tensor *k = range(c, 0, rows), *matrix = roots(c, wk_outer(c, k, k), rows, lines);
    if (columns == 1) return wk_matmul(c, lines, matrix);
    wk_tensor *result = wk_matmul(c, matrix, wk_reshape(c, lines, WK_LIST(-1, rows, columns)));
    result = wk_mul(c, result, roots(c, wk_outer(c, k, range(c, 0, columns)), n, lines));
    result = wk_scope_drop_but(c, mark, wk_reshape(c, result, WK_LIST(-1, columns)));
    result = wk_reshape(c, forward(c, result, columns), WK_LIST(-1, rows, columns));
    return wk_scope_drop_but(c, mark, wk_reshape(c, wk_transpose(c, result, 1, 2), WK_LIST(-1, n)));
}

/** The whole of each Hermitian row, from its first half. */
static wk_tensor *mirrored(wk_ctx *c, wk_tensor *half, int64_t n) {
    wk_tensor *inner = wk_narrow(c, half, 1, 1, (n - 1) / 2);
    wk_tensor *first = wk_real(c, wk_narrow(c, half, 1, 0, 1));
    wk_tensor *middle = wk_real(c, wk_narrow(c, half, 1, (n + 1) / 2, 1 - n % 2));
    return wk_cat(c, WK_TENSORS(first, inner, middle, wk_conj(c, wk_flip(c, inner, WK_LIST(1)))),
                  WK_DIM(1));
}

wk_tensor *wk_transform_by_products(wk_ctx *c, wk_tensor *self, int64_t dim, wk_fourier_kind kind,
                                    int64_t n, bool is_inverse) {
    wk_tensor *turned = wk_transpose(c, self, dim, -1);
    if (!turned) return NULL;
    wk_shape shape = wk_shape_of(turned);
    int64_t *length = &shape.sizes[shape.ndim - 1];
    wk_tensor *lines = wk_reshape(c, turned, WK_LIST(-1, *length));
    lines = wk_to_dtype(c, is_inverse ? wk_conj(c, lines) : lines, wk_complex_dtype(self->dtype));
    lines = forward(c, kind == WK_FOURIER_TO_REAL ? mirrored(c, lines, n) : lines, n);

    *length = kind == WK_FOURIER_FROM_REAL ? n / 2 + 1 : n;
    lines = kind == WK_FOURIER_TO_REAL ? wk_real(c, lines) : wk_narrow(c, lines, 1, 0, *length);
    if (is_inverse) lines = wk_conj(c, lines);
    return wk_transpose(c, wk_reshape(c, lines, shape.sizes, (size_t)shape.ndim), dim, -1);
}
