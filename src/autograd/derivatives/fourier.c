/** The derivative of Fourier transforms. */
#include "ops/fourier/fourier.h"
#include "autograd/derivatives/derivatives.h"

/** Multiplies those elements of half a Hermitian line that also stand for a mirror image. */
static wk_tensor *weigh_mirrored(wk_ctx *c, wk_tensor *half, int64_t dim, int64_t n,
                                 double weight) {
    if (!half) return NULL;
    int64_t sizes[WK_MAX_DIMS];
    for (int d = 0; d < half->ndim; d++) sizes[d] = d == dim ? half->sizes[d] : 1;
    wk_tensor *weights = wk_new_ones(c, half, sizes, (size_t)half->ndim);
    wk_fill_(c, wk_narrow(c, weights, dim, 1, (n - 1) / 2), wk_float(c, weight));
    return wk_mul(c, half, weights);
}

wk_tensor *wk_fourier_adjoint(wk_ctx *c, wk_tensor *grad, wk_ints dim, int64_t kind, int64_t n,
                              bool is_inverse, double scale) {
    const int64_t last = dim.items[dim.count - 1];
    const wk_fourier_kind opposite = kind == WK_FOURIER_FROM_REAL ? WK_FOURIER_TO_REAL
                                     : kind == WK_FOURIER_TO_REAL ? WK_FOURIER_FROM_REAL
                                                                  : WK_FOURIER_COMPLEX;
    if (kind == WK_FOURIER_FROM_REAL) grad = weigh_mirrored(c, grad, last, n, 0.5);
    grad =
        wk_fourier_transform(c, grad, NULL, dim.items, dim.count, opposite, n, !is_inverse, scale);
    return kind == WK_FOURIER_TO_REAL ? weigh_mirrored(c, grad, last, n, 2) : grad;
}

wk_tensor *wk_frames_of(wk_ctx *c, wk_tensor *grad, wk_ints shape, int64_t hop) {
    return wk_unfold(c, grad, -1, shape.items[shape.count - 1], hop);
}
