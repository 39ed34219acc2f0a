/** Running products, for reductions and scans. */
#pragma once

#include "cuda/kernels/base.cuh"

struct IntegerProduct {
    uint64_t product;

    static INLINE IntegerProduct empty() { return {1}; }
    static INLINE IntegerProduct of(uint64_t x) { return {x}; }
    INLINE void merge(IntegerProduct later) { product *= later.product; }
    INLINE int64_t value() const { return product; }
};

/** Threads multiply runs that the CPU never sees on their own. Were one of those to overflow, an
 *  earlier zero would make it NaN, so the exponent is kept apart. */
struct RealProduct {
    double fraction;
    int64_t exponent;

    static INLINE RealProduct empty() { return {1, 0}; }

    static INLINE RealProduct of(double x, int64_t exponent = 0) {
        int shift = 0;
        if (!(fabs(x) < 0x1p500 && fabs(x) > 0x1p-500) && isfinite(x)) x = frexp(x, &shift);
        return {x, exponent + shift};
    }

    INLINE void merge(RealProduct later) {
        *this = of(fraction * later.fraction, exponent + later.exponent);
    }

    INLINE double value() const {
        return exponent ? ldexp(fraction, int(max_of(min_of(exponent, 4096ll), -4096ll)))
                        : fraction;
    }
};

/** It does not start from 1, which would make NaN of an infinite first factor. */
struct ComplexProduct {
    complex128 product;
    int64_t is_empty;

    static INLINE ComplexProduct empty() { return {{1, 0}, true}; }
    template <class Part> static INLINE ComplexProduct of(Complex<Part> z) {
        return {{z.x, z.y}, false};
    }

    INLINE void merge(ComplexProduct later) {
        complex128 a = product, b = later.product;
        if (is_empty)
            *this = later;
        else if (!later.is_empty)
            product = {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x};
    }

    INLINE complex128 value() const { return product; }
};

template <class T>
using ProductOf = Nth<is_float<T> + 2 * is_complex<T>, IntegerProduct, RealProduct, ComplexProduct>;
