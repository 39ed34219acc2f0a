/** The steps before and after the passes over one long line, with vectors along that line. */
#pragma once

#include "cpu/fourier/kernels/lanes.h"

static void read_line(const wk_line_step *s, int64_t begin, int64_t end) {
    const wk_fourier_pass *p = s->pass;
    const T *x = (const T *)s->source.data, *window = p->window;
    const int64_t step = s->source.step;
    T *z = (T *)s->target.data;
    if (p->kind == WK_FOURIER_FROM_REAL) {
        const int64_t reals = p->untangling ? 2 : 1; // in each complex number
        if (reals == 1) memset(z + 2 * begin, 0, 2 * (size_t)(end - begin) * sizeof(T));
        for (int64_t j = reals * begin; j < reals * end; j++)
            z[reals == 2 ? j : 2 * j] = window ? x[j * step] * window[j] : x[j * step];
        return;
    }
    for (int64_t j = begin; j < end; j++) {
        const bool is_mirrored = j >= wk_fourier_inputs(p);
        const T *pair = x + (is_mirrored ? p->n - j : j) * step;
        z[2 * j] = pair[0];
        z[2 * j + 1] = is_mirrored ? -pair[1] : pair[1];
    }
    if (p->kind == WK_FOURIER_TO_REAL && begin == 0) z[1] = 0;
}

static void write_line(const wk_line_step *s, int64_t begin, int64_t end) {
    const T *z = (const T *)s->source.data;
    const bool is_real = s->pass->kind == WK_FOURIER_TO_REAL;
    const int64_t step = is_real && s->pass->untangling ? 1 : 2;
    for (int64_t j = begin; j < end; j++) {
        T *y = (T *)s->target.data + j * s->target.step;
        y[0] = z[j * step];
        if (!is_real) y[1] = z[2 * j + 1];
    }
}

WK_INLINE cvec zreversed(cvec z) {
    cvec reversed = z;
    WK_UNROLL
    for (int i = 0; i < LANES; i++) {
        reversed.re[i] = z.re[LANES - 1 - i];
        reversed.im[i] = z.im[LANES - 1 - i];
    }
    return reversed;
}

static void untangle_line(const wk_line_step *s, int64_t begin, int64_t end) {
    const wk_fourier_pass *p = s->pass;
    const bool is_to_real = p->kind == WK_FOURIER_TO_REAL;
    const cvec factors = is_to_real ? zsplat(1, 1) : output_factors(p);
    const T *x = (const T *)s->source.data, *roots = p->untangling->roots;
    T *y = (T *)s->target.data;
    for (int64_t k = begin, count; k < end; k += count) {
        count = k && k + LANES <= end ? LANES : 1;
        const int64_t mirror = p->length - k - (count - 1);
        cvec low = zload_first(x + 2 * k, count);
        cvec high = k || is_to_real ? zload_first(x + 2 * mirror, count) : low;
        if (count > 1) high = zreversed(high);
        if (!k && is_to_real) low.im = high.im = splat(0);
        low = conjugate_if(p->conjugates_input, low);
        high = conjugate_if(p->conjugates_input, high);
        untangle_pair(&low, &high, zload_first(roots + 2 * k, count), is_to_real);
        if (!k && !is_to_real) low.im = high.im = splat(0);
        if (count > 1) high = zreversed(high);
        if (k || !is_to_real) zstore_first(y + 2 * mirror, scale_parts(high, factors), count);
        zstore_first(y + 2 * k, scale_parts(low, factors), count);
    }
}

static void multiply_line(const wk_line_step *s, int64_t begin, int64_t end) {
    const cvec factors = output_factors(s->pass);
    for (int64_t j = begin; j < end; j += LANES) {
        const int64_t count = wk_imin(LANES, end - j);
        cvec z = zload_first((const T *)s->source.data + 2 * j, count);
        z = zproduct(conjugate_if(s->pass->conjugates_input, z),
                     zload_first((const T *)s->factors + 2 * j, count));
        zstore_first((T *)s->target.data + 2 * j, scale_parts(z, factors), count);
    }
}
