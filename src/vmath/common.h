/** What the math functions share: polynomials, exact sums and products, and rare lanes. */
#pragma once

#include "simd/vec.h"

/** coefficients[0] + coefficients[1] x + ..., by Horner's rule. `count` is a constant. */
WK_INLINE vec horner(vec x, const T *coefficients, int count) {
    vec sum = splat(coefficients[count - 1]);
    WK_UNROLL
    for (int i = count - 2; i >= 0; i--) sum = vfma(sum, x, splat(coefficients[i]));
    return sum;
}

/** The same polynomial as two chains in x^2, which halves the latency. `count` is at least 2. */
WK_INLINE vec horner_in_pairs(vec x, vec x_squared, const T *coefficients, int count) {
    vec chains[2];
    chains[(count - 1) % 2] = splat(coefficients[count - 1]);
    chains[count % 2] = splat(coefficients[count - 2]);
    WK_UNROLL
    for (int i = count - 3; i >= 0; i--)
        chains[i % 2] = vfma(chains[i % 2], x_squared, splat(coefficients[i]));
    return vfma(chains[1], x, chains[0]);
}

/** The same polynomial by Horner's rule in x^2 over pairs of terms, also at half the latency. */
WK_INLINE vec estrin(vec x, vec x_squared, const T *coefficients, int count) {
    int i = (count - 1) / 2 * 2;
    vec sum = splat(coefficients[i]);
    if (i + 1 < count) sum = vfma(splat(coefficients[i + 1]), x, sum);
    for (i -= 2; i >= 0; i -= 2)
        sum = vfma(sum, x_squared, vfma(splat(coefficients[i + 1]), x, splat(coefficients[i])));
    return sum;
}

/** The number high + low, where low holds what rounding took from high. */
typedef struct {
    vec high, low;
} twofold;

/** a + b without error, where a is zero or its exponent is at least b's. */
WK_INLINE twofold exact_sum_ordered(vec a, vec b) {
    vec sum = a + b;
    return (twofold){sum, (a - sum) + b};
}

/** a + b without error. */
WK_INLINE twofold exact_sum(vec a, vec b) {
    vec sum = a + b, b_part = sum - a;
    return (twofold){sum, (a - (sum - b_part)) + (b - b_part)};
}

/** a b without error, unless that underflows. */
WK_INLINE twofold exact_product(vec a, vec b) {
    vec product = a * b;
    return (twofold){product, vfma(a, b, -product)};
}
