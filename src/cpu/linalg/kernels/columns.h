/** Arithmetic on dense columns of real or complex elements. A vector holds the parts of complex
 *  elements as they lie in memory. */
#pragma once

#include "simd/products.h"

#if WK_T_COMPLEX
#if WK_T_BITS == 32
typedef float _Complex element;
#else
typedef double _Complex element;
#endif
enum { PARTS = 2 };

WK_INLINE T real_part(element x) { return __real__ x; }
WK_INLINE T imaginary_part(element x) { return __imag__ x; }
WK_INLINE element from_parts(T re, T im) { return __builtin_complex(re, im); }
WK_INLINE vec vtimes_i(vec x) { return vzip_low(-vodds(x, x), vevens(x, x)); }
WK_INLINE vec vconjugate(vec x) { return vxor(x, (bits)vzip_low(splat(0), splat(-(T)0))); }
#else
typedef T element;
enum { PARTS = 1 };

WK_INLINE T real_part(element x) { return x; }
WK_INLINE T imaginary_part(WK_UNUSED element x) { return 0; }
WK_INLINE element from_parts(T re, WK_UNUSED T im) { return re; }
WK_INLINE vec vtimes_i(vec x) { return x; }
WK_INLINE vec vconjugate(vec x) { return x; }
#endif

WK_INLINE element conjugate_if(bool conjugates, element x) {
    return conjugates ? from_parts(real_part(x), -imaginary_part(x)) : x;
}

#if WK_T_BITS == 32
WK_INLINE T absolute(T x) { return __builtin_fabsf(x); }
WK_INLINE T square_root(T x) { return __builtin_sqrtf(x); }
#else
WK_INLINE T absolute(T x) { return __builtin_fabs(x); }
WK_INLINE T square_root(T x) { return __builtin_sqrt(x); }
#endif

WK_INLINE vec vsubtract_multiple(vec y, vec x, element factor) {
    y = vmultiply_add(-x, splat(real_part(factor)), y);
    return PARTS == 2 ? vmultiply_add(-vtimes_i(x), splat(imaginary_part(factor)), y) : y;
}

WK_INLINE T sum_of_lanes(vec x) {
    WK_UNROLL
    for (int width = LANES; width > 1; width /= 2) x = vevens(x, x) + vodds(x, x);
    return x[0];
}

/** The columns of a matrix, and a factor for each. */
typedef struct {
    const element *columns, *factors;
    int64_t pitch, factor_stride, count;
    bool conjugates; // the factors
} combination;

enum { STRIP_VECTORS = 4 }; // that are kept in registers

WK_INLINE void subtract_from_strip(T *y, const combination *terms, int64_t at, int vectors,
                                   int64_t last_lanes) {
    const int64_t last = vectors - 1;
    vec sums[STRIP_VECTORS];
    WK_UNROLL
    for (int64_t v = 0; v < last; v++) sums[v] = vload(y + v * LANES);
    sums[last] = vload_first(y + last * LANES, last_lanes);
    for (int64_t k = 0; k < terms->count; k++) {
        const T *x = (const T *)(terms->columns + k * terms->pitch) + at;
        const element factor =
            conjugate_if(terms->conjugates, terms->factors[k * terms->factor_stride]);
        WK_UNROLL
        for (int64_t v = 0; v < last; v++)
            sums[v] = vsubtract_multiple(sums[v], vload(x + v * LANES), factor);
        sums[last] =
            vsubtract_multiple(sums[last], vload_first(x + last * LANES, last_lanes), factor);
    }
    WK_UNROLL
    for (int64_t v = 0; v < last; v++) vstore(y + v * LANES, sums[v]);
    vstore_first(y + last * LANES, sums[last], last_lanes);
}

static WK_NOINLINE WK_UNUSED void subtract_combination(element *target, int64_t length,
                                                       combination terms) {
    T *y = (T *)target;
    int64_t at = 0, left = length * PARTS;
    for (; left >= STRIP_VECTORS * LANES;
         at += STRIP_VECTORS * LANES, left -= STRIP_VECTORS * LANES)
        subtract_from_strip(y + at, &terms, at, STRIP_VECTORS, LANES);
    if (left > 3 * LANES)
        subtract_from_strip(y + at, &terms, at, 4, left - 3 * LANES);
    else if (left > 2 * LANES)
        subtract_from_strip(y + at, &terms, at, 3, left - 2 * LANES);
    else if (left > LANES)
        subtract_from_strip(y + at, &terms, at, 2, left - LANES);
    else if (left)
        subtract_from_strip(y + at, &terms, at, 1, left);
}

WK_INLINE void subtract_multiple(element *target, const element *source, element factor,
                                 int64_t length) {
    T *y = (T *)target;
    const T *x = (const T *)source;
    int64_t at = 0, left = length * PARTS;
    for (; left >= LANES; at += LANES, left -= LANES)
        vstore(y + at, vsubtract_multiple(vload(y + at), vload(x + at), factor));
    if (left)
        vstore_first(
            y + at,
            vsubtract_multiple(vload_first(y + at, left), vload_first(x + at, left), factor), left);
}

WK_INLINE void add_products(vec sums[2], vec x, vec y, bool conjugates) {
    if (!conjugates) x = vconjugate(x);
    sums[0] = vmultiply_add(x, y, sums[0]);
    if (PARTS == 2) sums[1] = vmultiply_add(vtimes_i(x), y, sums[1]);
}

/** The sum of x y, or of conj(x) y. */
static WK_NOINLINE element dot(const element *first, const element *second, int64_t length,
                               bool conjugates) {
    const T *x = (const T *)first, *y = (const T *)second;
    vec sums[STRIP_VECTORS][2] = {{splat(0)}};
    int64_t at = 0, left = length * PARTS;
    for (; left >= STRIP_VECTORS * LANES; left -= STRIP_VECTORS * LANES) {
        WK_UNROLL
        for (int v = 0; v < STRIP_VECTORS; v++, at += LANES)
            add_products(sums[v], vload(x + at), vload(y + at), conjugates);
    }
    for (; left >= LANES; at += LANES, left -= LANES)
        add_products(sums[0], vload(x + at), vload(y + at), conjugates);
    if (left)
        add_products(sums[1], vload_first(x + at, left), vload_first(y + at, left), conjugates);
    return from_parts(sum_of_lanes((sums[0][0] + sums[1][0]) + (sums[2][0] + sums[3][0])),
                      sum_of_lanes((sums[0][1] + sums[1][1]) + (sums[2][1] + sums[3][1])));
}

static WK_NOINLINE WK_UNUSED void divide(element *column, int64_t length, element divisor) {
    if (imaginary_part(divisor) != 0) {
        const element inverse = 1 / divisor;
        const bool is_usable =
            __builtin_isnormal(absolute(real_part(inverse)) + absolute(imaginary_part(inverse)));
        for (int64_t i = 0; i < length; i++)
            column[i] = is_usable ? column[i] * inverse : column[i] / divisor;
        return;
    }
    T *x = (T *)column;
    int64_t left = length * PARTS;
    for (; left >= LANES; x += LANES, left -= LANES) vstore(x, vload(x) / real_part(divisor));
    if (left) vstore_first(x, vload_first(x, left) / real_part(divisor), left);
}

/** The first element with the largest |re| + |im|, where NaN counts for nothing. */
#if WK_T_COMPLEX
static int64_t largest_at(const element *x, int64_t length) {
    int64_t best = 0;
    T largest = 0;
    for (int64_t i = 0; i < length; i++) {
        const T size = absolute(real_part(x[i])) + absolute(imaginary_part(x[i]));
        if (size > largest) largest = size, best = i;
    }
    return best;
}
#else
WK_INLINE vec vlarger(vec best, vec x) { return vselect(vgt(x, best), x, best); }

static int64_t largest_at(const element *x, int64_t length) {
    vec largest = splat(0);
    for (int64_t i = 0; i < length; i += LANES)
        largest = vlarger(largest, vabs(vload_first(x + i, wk_imin(LANES, length - i))));
    WK_UNROLL
    for (int width = LANES; width > 1; width /= 2)
        largest = vmax(vevens(largest, largest), vodds(largest, largest));
    for (int64_t i = 0; i < length && largest[0] > 0; i += LANES) {
        const mask found = veq(vabs(vload_first(x + i, wk_imin(LANES, length - i))), largest);
        if (vany(found)) return i + __builtin_ctz(vlanes(found));
    }
    return 0;
}
#endif

/** Turns `count` dense columns of `length` elements into as many dense rows. */
#if WK_T_COMPLEX
static void transpose(element *target, int64_t target_pitch, const element *source, int64_t pitch,
                      int64_t length, int64_t count) {
    enum { BAND = 8 };
    for (int64_t first = 0; first < count; first += BAND)
        for (int64_t i = 0; i < length; i++)
            for (int64_t j = first; j < wk_imin(count, first + BAND); j++)
                target[i * target_pitch + j] = source[j * pitch + i];
}
#else
static WK_NOINLINE WK_UNUSED void transpose(element *target, int64_t target_pitch,
                                            const element *source, int64_t pitch, int64_t length,
                                            int64_t count) {
    for (int64_t j = 0; j < count; j += LANES)
        for (int64_t i = 0; i < length; i += LANES) {
            const int64_t rows = wk_imin(LANES, length - i), columns = wk_imin(LANES, count - j);
            const element *from = source + j * pitch + i;
            element *to = target + i * target_pitch + j;
            vec lines[LANES];
            WK_UNROLL
            for (int v = 0; v < LANES; v++) {
                lines[v] = vload_first(from, rows);
                from += v + 1 < columns ? pitch : 0;
            }
            vtranspose_square(lines);
            WK_UNROLL
            for (int v = 0; v < LANES; v++)
                if (v < rows) vstore_first(to + v * target_pitch, lines[v], columns);
        }
}
#endif
