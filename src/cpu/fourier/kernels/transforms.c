/** Whole transforms of a group of lines, one to a lane. */
#include "cpu/fourier/kernels/long_lines.h"

void WK_REGISTER(wk_cpu_kernels *kernels);

static void read_reals(const wk_fourier_pass *p, cvec *a, cvec *spare, group g) {
    const int32_t *places = p->radices->places;
    const T *window = p->window;
    if (p->untangling) {
        load_lines(a, places, g, false);
        for (int64_t j = 0; window && j < p->length; j++)
            a[places[j]] = scale_parts(a[places[j]], root_at(window, j));
        return;
    }
    load_lines(spare, NULL, g, false);
    for (int64_t j = 0; j < p->n; j++) {
        const vec x = j % 2 ? spare[j / 2].im : spare[j / 2].re;
        a[places[j]] = (cvec){window ? x * window[j] : x, splat(0)};
    }
}

static void read_hermitian(const wk_fourier_pass *p, cvec *a, cvec *spare, group g) {
    const int32_t *places = p->radices->places;
    load_lines(spare, NULL, g, p->conjugates_input);
    spare[0].im = splat(0);
    if (p->untangling) spare[p->length].im = splat(0);
    for (int64_t k = 0; k <= p->length / 2; k++) {
        cvec low = spare[k], high = p->untangling ? spare[p->length - k] : zconj(low);
        if (p->untangling) untangle_pair(&low, &high, root_at(p->untangling->roots, k), true);
        if (k) a[places[p->length - k]] = high;
        a[places[k]] = low;
    }
}

/** Bluestein's algorithm: between two products with a chirp, the transform is a convolution, which
 *  may have any length that is long enough. */
static void convolve_with_chirp(const wk_fourier_pass *p, cvec *a, cvec *spare) {
    const wk_fourier_table *radices = p->radices;
    const int32_t *places = radices->places;
    const T *chirp = p->chirp->roots, *spectrum = p->chirp->more;
    for (int64_t j = 0; j < p->length; j++)
        a[places[j]] = zproduct(a[places[j]], root_at(chirp, j));
    for (int64_t j = p->length; j < radices->n; j++) a[places[j]] = zsplat(0, 0);
    run_stages(a, radices->n, radices, radices->stages);
    for (int64_t k = 0; k < radices->n; k++)
        spare[places[k]] = zconj(zproduct(a[k], root_at(spectrum, k)));
    run_stages(spare, radices->n, radices, radices->stages);
    for (int64_t k = 0; k < p->length; k++) a[k] = zproduct(zconj(spare[k]), root_at(chirp, k));
}

static void finish_hermitian(const wk_fourier_pass *p, cvec *a) {
    if (p->untangling) {
        a[p->length] = a[0];
        for (int64_t k = 0; k <= p->length / 2; k++) {
            cvec low = a[k], high = a[p->length - k];
            untangle_pair(&low, &high, root_at(p->untangling->roots, k), false);
            a[p->length - k] = high;
            a[k] = low;
        }
        a[p->length].im = splat(0);
    }
    a[0].im = splat(0);
}

static void apply_twiddles(const wk_fourier_pass *p, cvec *a, int64_t column) {
    const T *fine = (const T *)p->twiddles->roots + column % WK_TWIDDLE_LINES;
    const T *coarse = (const T *)p->twiddles->more + 2 * p->n * (column / WK_TWIDDLE_LINES);
    for (int64_t k = 1; k < p->n; k++) {
        const T *parts = fine + 2 * WK_TWIDDLE_LINES * k;
        const cvec twiddle = {vload(parts), vload(parts + WK_TWIDDLE_LINES)};
        a[k] = zproduct(a[k], zproduct(twiddle, root_at(coarse, k)));
    }
}

static void lanes(const wk_fourier_pass *p, const wk_fourier_lines *target,
                  const wk_fourier_lines *source, int64_t begin, int64_t end, void *scratch) {
    const bool is_from_real = p->kind == WK_FOURIER_FROM_REAL;
    const bool is_to_real = p->kind == WK_FOURIER_TO_REAL;
    cvec *a = scratch, *spare = a + wk_fourier_buffer(p);
    for (int64_t first = begin; first < end; first += LANES) {
        const int64_t count = wk_imin(LANES, end - first);
        const group input = group_of(source, first, count, wk_fourier_inputs(p), is_from_real);
        if (is_from_real)
            read_reals(p, a, spare, input);
        else if (is_to_real)
            read_hermitian(p, a, spare, input);
        else
            load_lines(a, p->radices->places, input, p->conjugates_input);

        if (p->chirp)
            convolve_with_chirp(p, a, spare);
        else
            run_stages(a, p->length, p->radices, p->radices->stages);

        if (p->twiddles) apply_twiddles(p, a, first);
        if (is_from_real) finish_hermitian(p, a);
        for (int64_t j = 0; is_to_real && !p->untangling && j < p->n; j += 2)
            a[j / 2] = (cvec){a[j].re, a[wk_imin(j + 1, p->n - 1)].re};
        store_lines(group_of(target, first, count, wk_fourier_outputs(p), is_to_real), a, p);
    }
}

void WK_REGISTER(wk_cpu_kernels *kernels) {
    kernels->fourier->of[WK_T_DTYPE] =
        (wk_fourier_kernels){lanes, read_line, write_line, untangle_line, multiply_line};
}
