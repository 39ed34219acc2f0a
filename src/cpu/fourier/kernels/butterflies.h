/** Cooley and Tukey's transform, in place and by decimation in time, with a line in each lane. */
#pragma once

#include "cpu/fourier/kernels.h"
#include "simd/complex.h"

enum { MAX_CACHED_LENGTH = 256 }; // a block of this many vectors stays in the L1 cache

// Unrolls the small radices wholly. WK_UNROLL would make 32 copies of the loops for the others.
#if defined(__clang__) || WK_OPTIMIZE_FOR_SIZE
#define UNROLL_RADIX
#else
#define UNROLL_RADIX _Pragma("GCC unroll 7")
#endif

WK_INLINE cvec zproduct(cvec a, cvec b) {
    return (cvec){vfma(a.re, b.re, -(a.im * b.im)), vfma(a.re, b.im, a.im * b.re)};
}

WK_INLINE cvec zfma(cvec z, T factor, cvec sum) {
    return (cvec){vfma(z.re, splat(factor), sum.re), vfma(z.im, splat(factor), sum.im)};
}

WK_INLINE cvec root_at(const T *roots, int64_t j) { return zsplat(roots[2 * j], roots[2 * j + 1]); }

WK_INLINE void butterfly_4(cvec *y, int64_t step, cvec a, cvec b, cvec c, cvec d) {
    const cvec sum = zadd(a, c), difference = zsub(a, c);
    const cvec odd_sum = zadd(b, d), odd_difference = zover_i(zsub(b, d));
    y[0] = zadd(sum, odd_sum);
    y[step] = zadd(difference, odd_difference);
    y[2 * step] = zsub(sum, odd_sum);
    y[3 * step] = zsub(difference, odd_difference);
}

WK_INLINE void butterfly_8(cvec *y, int64_t step, const cvec *x) {
    const T root_half = (T)0.70710678118654752440;
    cvec even[4], odd[4];
    butterfly_4(even, 1, x[0], x[2], x[4], x[6]);
    butterfly_4(odd, 1, x[1], x[3], x[5], x[7]);
    const cvec first = zadd(odd[1], zover_i(odd[1])), third = zsub(zover_i(odd[3]), odd[3]);
    y[0] = zadd(even[0], odd[0]);
    y[4 * step] = zsub(even[0], odd[0]);
    y[step] = zfma(first, root_half, even[1]);
    y[5 * step] = zfma(first, -root_half, even[1]);
    y[2 * step] = zadd(even[2], zover_i(odd[2]));
    y[6 * step] = zsub(even[2], zover_i(odd[2]));
    y[3 * step] = zfma(third, root_half, even[3]);
    y[7 * step] = zfma(third, -root_half, even[3]);
}

/** Outputs k and radix - k share their sums of cosines and of sines. Overwrites x. */
WK_INLINE void butterfly_odd(cvec *y, int64_t step, cvec *x, int radix, const T (*roots)[2]) {
    cvec total = x[0];
    UNROLL_RADIX
    for (int j = 1; j <= radix / 2; j++) {
        const cvec sum = zadd(x[j], x[radix - j]);
        x[radix - j] = zsub(x[j], x[radix - j]);
        x[j] = sum;
        total = zadd(total, sum);
    }
    y[0] = total;
    UNROLL_RADIX
    for (int k = 1; k <= radix / 2; k++) {
        cvec cosines = zfma(x[1], roots[k][0], x[0]);
        cvec sines = zscale(x[radix - 1], splat(roots[k][1]));
        int power = k;
        for (int j = 2; j <= radix / 2; j++) {
            power += power + k < radix ? k : k - radix;
            cosines = zfma(x[j], roots[power][0], cosines);
            sines = zfma(x[radix - j], roots[power][1], sines);
        }
        y[k * step] = zadd(cosines, ztimes_i(sines));
        y[(radix - k) * step] = zsub(cosines, ztimes_i(sines));
    }
}

/** Joins each `radix` transforms of length `span` into one, over `count` vectors. `x` has room for
 *  a butterfly's inputs. */
WK_INLINE void stage_of(cvec *a, int64_t count, int64_t span, const wk_fourier_table *table,
                        int radix, cvec *x) {
    const T *roots = table->roots;
    const int64_t stride = table->n / (radix * span);
    T own_roots[WK_MAX_RADIX][2];
    for (int j = 0; radix % 2 && j < radix; j++)
        memcpy(own_roots[j], roots + 2 * j * span * stride, sizeof own_roots[j]);

    for (cvec *block = a; block < a + count; block += radix * span)
        for (int64_t k = 0; k < span; k++) {
            cvec *y = block + k;
            x[0] = y[0];
            if (k) {
                UNROLL_RADIX
                for (int j = 1; j < radix; j++)
                    x[j] = zproduct(y[j * span], root_at(roots, j * k * stride));
            } else {
                UNROLL_RADIX
                for (int j = 1; j < radix; j++) x[j] = y[j * span];
            }
            if (radix % 2) {
                butterfly_odd(y, span, x, radix, own_roots);
            } else if (radix == 8) {
                butterfly_8(y, span, x);
            } else if (radix == 4) {
                butterfly_4(y, span, x[0], x[1], x[2], x[3]);
            } else {
                y[0] = zadd(x[0], x[1]);
                y[span] = zsub(x[0], x[1]);
            }
        }
}

static WK_NOINLINE void stage(cvec *a, int64_t count, int64_t span, const wk_fourier_table *table,
                              int radix) {
    cvec few[8], many[WK_MAX_RADIX]; // apart, so that the few stay in registers
    switch (radix) {
    case 2: stage_of(a, count, span, table, 2, few); break;
    case 3: stage_of(a, count, span, table, 3, few); break;
    case 4: stage_of(a, count, span, table, 4, few); break;
    case 5: stage_of(a, count, span, table, 5, few); break;
    case 7: stage_of(a, count, span, table, 7, few); break;
    case 8: stage_of(a, count, span, table, 8, few); break;
    default: stage_of(a, count, span, table, radix | 1, many);
    }
}

/** The first `stages` stages, on a block of their length. Depth first, for the caches' sake. */
static void run_stages(cvec *a, int64_t length, const wk_fourier_table *table, int stages) {
    if (length <= MAX_CACHED_LENGTH) {
        int64_t span = 1;
        for (int i = 0; i < stages; span *= table->radices[i++])
            stage(a, length, span, table, table->radices[i]);
        return;
    }
    const int radix = table->radices[stages - 1];
    const int64_t span = length / radix;
    for (int j = 0; j < radix; j++) run_stages(a + j * span, span, table, stages - 1);
    stage(a, length, span, table, radix);
}

/** Between elements k and h - k of a real line's transform, and those of the transform of its h
 *  pairs as complex numbers. That of the real line comes out doubled. */
WK_INLINE void untangle_pair(cvec *low, cvec *high, cvec root, bool is_to_real) {
    const cvec even = zadd(*low, zconj(*high));
    cvec odd = zover_i(zproduct(zsub(*low, zconj(*high)), root));
    if (is_to_real) odd = zneg(odd);
    *low = zadd(even, odd);
    *high = zconj(zsub(even, odd));
}

WK_INLINE cvec conjugate_if(bool conjugates, cvec z) {
    return (cvec){z.re, vxor(z.im, splat_bits(conjugates ? SIGN_BIT : 0))};
}

/** What the parts of an output are multiplied by. */
WK_INLINE cvec output_factors(const wk_fourier_pass *p) {
    const T scale = (T)(p->untangling && p->kind == WK_FOURIER_FROM_REAL ? p->scale / 2 : p->scale);
    return zsplat(scale, p->conjugates_output ? -scale : scale);
}

WK_INLINE cvec scale_parts(cvec z, cvec factors) {
    return (cvec){z.re * factors.re, z.im * factors.im};
}
