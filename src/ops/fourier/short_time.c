/** The short-time Fourier transform and its inverse. */
#include "ops/fourier/fourier.h"

#include <math.h>

typedef struct {
    int64_t n, hop, width; // of a frame, between frames, and of the window
} framing;

static bool read_framing(wk_ctx *c, framing *f, const wk_tensor *self, int64_t n_fft,
                         const int64_t *hop_length, const int64_t *win_length,
                         const wk_tensor *window) {
    *f = (framing){n_fft, hop_length ? *hop_length : n_fft / 4, win_length ? *win_length : n_fft};
    if (f->n < 1 || f->hop < 1)
        return wk_fail(c, WK_EVALUE,
                       "n_fft and hop_length must be positive, not %" PRId64 " and %" PRId64, f->n,
                       f->hop);
    if (f->width < 1 || f->width > f->n)
        return wk_fail(c, WK_EVALUE, "win_length must be from 1 to %" PRId64 ", not %" PRId64, f->n,
                       f->width);
    if (window && (window->ndim != 1 || window->sizes[0] != f->width))
        return wk_fail(c, WK_ESHAPE, "needs a window of shape [%" PRId64 "], not %s", f->width,
                       wk_shape_text(window).chars);
    if (window && wk_backend_of(window) != wk_backend_of(self))
        return wk_fail(c, WK_EDEVICE, "the window must be on the input's device");
    return true;
}

/** The window, or ones, in the middle of a frame. A complex window stays complex. */
static wk_tensor *whole_window(wk_ctx *c, wk_tensor *window, framing f, wk_tensor *self,
                               wk_dtype real) {
    if (!window) window = wk_new_ones(c, self, WK_LIST(f.width), WK_DTYPE(real));
    if (!window) return NULL;
    window =
        wk_to_dtype(c, window, wk_dtype_is_complex(window->dtype) ? wk_complex_dtype(real) : real);
    const int64_t left = (f.n - f.width) / 2;
    return f.width == f.n ? window : wk_pad(c, window, WK_LIST(left, f.n - f.width - left));
}

static wk_tensor *padded(wk_ctx *c, wk_tensor *self, int64_t count, const char *mode) {
    wk_tensor *batch = wk_unsqueeze(c, self, 0);
    return wk_select(c, wk_pad(c, batch, WK_LIST(count, count), WK_MODE(mode)), 0, 0);
}

wk_tensor *wk_op_stft(wk_ctx *c, wk_tensor *self, int64_t n_fft, const int64_t *hop_length,
                      const int64_t *win_length, wk_tensor *window, bool center,
                      const char *pad_mode, bool normalized, const bool *onesided,
                      const bool *return_complex, const bool *align_to_window) {
    framing f;
    if (!read_framing(c, &f, self, n_fft, hop_length, win_length, window)) return NULL;
    if (self->ndim < 1 || self->ndim > 2)
        return wk_fail(c, WK_ESHAPE, "needs a signal or a batch of them, not shape %s",
                       wk_shape_text(self).chars);
    if (wk_category_of(self->dtype) < WK_FLOATING)
        return wk_fail(c, WK_EDTYPE, "needs floating-point or complex numbers, not %s",
                       wk_dtype_name(self->dtype));
    const bool is_complex =
        wk_dtype_is_complex(self->dtype) || (window && wk_dtype_is_complex(window->dtype));
    if (!return_complex && !is_complex)
        return wk_fail(c, WK_EVALUE, "a real input needs return_complex, which is usually True");
    if (is_complex && onesided && *onesided)
        return wk_fail(c, WK_EVALUE,
                       "the transform of a complex input or window cannot be onesided");
    if (center && align_to_window)
        return wk_fail(c, WK_EVALUE, "align_to_window needs center=False");

    wk_dtype real = wk_fourier_dtype(c, self->dtype);
    if (window && wk_part_dtype(window->dtype) == WK_FLOAT64) real = WK_FLOAT64;
    wk_tensor *signal =
        wk_to_dtype(c, self, wk_dtype_is_complex(self->dtype) ? wk_complex_dtype(real) : real);
    if (center) signal = padded(c, signal, f.n / 2, pad_mode);
    if (align_to_window && *align_to_window)
        signal = padded(c, signal, (f.n - f.width) / 2, "constant");
    if (!signal) return NULL;
    if (signal->sizes[self->ndim - 1] < f.n)
        return wk_fail(c, WK_ESHAPE, "a signal of shape %s is shorter than n_fft, %" PRId64,
                       wk_shape_text(signal).chars, f.n);

    wk_tensor *frames = wk_unfold(c, signal, -1, f.n, f.hop);
    if (window || f.width < f.n) window = whole_window(c, window, f, self, real);
    const bool is_onesided = onesided ? *onesided : !is_complex;
    if (!is_onesided) {
        frames =
            wk_to_dtype(c, window ? wk_mul(c, frames, window) : frames, wk_complex_dtype(real));
        window = NULL;
    }
    wk_tensor *spectra =
        wk_fourier_transform(c, frames, window, WK_LIST(self->ndim),
                             is_onesided ? WK_FOURIER_FROM_REAL : WK_FOURIER_COMPLEX, f.n, false,
                             normalized ? 1 / sqrt((double)f.n) : 1);
    spectra = wk_transpose(c, spectra, -1, -2);
    return return_complex && !*return_complex ? wk_view_as_real(c, spectra) : spectra;
}

wk_tensor *wk_op_overlap_add(wk_ctx *c, wk_tensor *self, int64_t hop) {
    const int64_t count = self->sizes[self->ndim - 2], n = self->sizes[self->ndim - 1];
    wk_shape shape = wk_shape_of(self);
    shape.sizes[shape.ndim - 2] = n + hop * (count - 1);
    wk_tensor *sums = wk_new_zeros(c, self, shape.sizes, (size_t)shape.ndim - 1);
    wk_tensor *frames = wk_unfold(c, sums, -1, n, hop);
    const size_t mark = c->scope_count;
    for (int64_t start = 0; start < n && wk_ready(c); start += hop) { // these parts do not overlap
        const int64_t width = wk_imin(hop, n - start);
        wk_add_(c, wk_narrow(c, frames, -1, start, width), wk_narrow(c, self, -1, start, width));
        wk_scope_drop(c, mark);
    }
    return wk_ready(c) ? sums : NULL;
}

static bool check_spectra(wk_ctx *c, const wk_tensor *self, framing f, bool is_onesided) {
    if (!wk_dtype_is_complex(self->dtype))
        return wk_fail(c, WK_EDTYPE, "needs complex numbers, as from return_complex=True, not %s",
                       wk_dtype_name(self->dtype));
    const int64_t bins = is_onesided ? f.n / 2 + 1 : f.n;
    if (self->ndim < 2 || self->ndim > 3 || wk_size_from_end(self, 2) != bins ||
        !wk_tensor_numel(self))
        return wk_fail(c, WK_ESHAPE,
                       "needs [%" PRId64
                       ", frames] or a batch of those, with elements, not shape %s",
                       bins, wk_shape_text(self).chars);
    if (f.hop <= f.width) return true;
    return wk_fail(c, WK_EVALUE, "a hop of %" PRId64 " leaves gaps between windows of %" PRId64,
                   f.hop, f.width);
}

wk_tensor *wk_op_istft(wk_ctx *c, wk_tensor *self, int64_t n_fft, const int64_t *hop_length,
                       const int64_t *win_length, wk_tensor *window, bool center, bool normalized,
                       const bool *onesided, const int64_t *length, bool return_complex) {
    const double least_weight = 1e-11; // PyTorch's
    const bool is_onesided = onesided ? *onesided : wk_size_from_end(self, 2) != n_fft;
    framing f;
    if (!read_framing(c, &f, self, n_fft, hop_length, win_length, window) ||
        !check_spectra(c, self, f, is_onesided))
        return NULL;
    if (return_complex && is_onesided)
        return wk_fail(c, WK_EVALUE, "a onesided input cannot give a complex signal");
    if (!return_complex && window && wk_dtype_is_complex(window->dtype))
        return wk_fail(c, WK_EVALUE, "a complex window needs return_complex=True");
    if (length && *length < 1)
        return wk_fail(c, WK_EVALUE, "a length of %" PRId64 " is not positive", *length);

    const bool is_wide = window && wk_part_dtype(window->dtype) == WK_FLOAT64;
    window = whole_window(c, window, f, self, is_wide ? WK_FLOAT64 : wk_part_dtype(self->dtype));
    wk_tensor *spectra = wk_transpose(c, self, -1, -2);
    if (!return_complex) spectra = wk_narrow(c, spectra, -1, 0, f.n / 2 + 1);
    wk_tensor *frames =
        wk_fourier_transform(c, spectra, NULL, WK_LIST(self->ndim - 1),
                             return_complex ? WK_FOURIER_COMPLEX : WK_FOURIER_TO_REAL, f.n, true,
                             1 / (normalized ? sqrt((double)f.n) : (double)f.n));
    wk_tensor *sums = wk_overlap_add(c, wk_mul(c, frames, window), f.hop);
    wk_tensor *squares =
        wk_expand(c, wk_square(c, window), WK_LIST(wk_size_from_end(self, 1), f.n));
    wk_tensor *weights = wk_overlap_add(c, squares, f.hop);
    if (!weights) return NULL;

    const int64_t start = center ? f.n / 2 : 0, rest = weights->sizes[0] - start;
    const int64_t kept = length ? wk_imin(*length, rest) : rest - start;
    weights = wk_narrow(c, weights, 0, start, kept);
    wk_tensor *is_faint = wk_lt(c, wk_abs(c, wk_detach(c, weights)), wk_float(c, least_weight));
    if (wk_item_int(c, wk_count_nonzero(c, is_faint)))
        return wk_fail(c, WK_EVALUE,
                       "some samples cannot be recovered, since every window is zero there");
    wk_tensor *signal = wk_div(c, wk_narrow(c, sums, -1, start, kept), weights);
    return length && *length > kept ? wk_pad(c, signal, WK_LIST(0, *length - kept)) : signal;
}
