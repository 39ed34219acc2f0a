/** The statistics that reductions share with softmax and the norms.
 *
 *  A batch is reduced in its own precision, and only its result in float64, which most GPUs do at a
 *  thirty-second of the speed or less. */
#pragma once

#include "cuda/kernels/batch.cuh"

/** A mean and the sum of squared distances from it, in units of LEAP^leaps, so that no square
 *  leaves the range. States merge as Chan, Golub and LeVeque's do. */
template <class T, bool CENTERS> struct Spread {
    static constexpr bool IS_DOUBLE = sizeof(T) == 8;
    static constexpr T LARGE = IS_DOUBLE ? 0x1p440 : 0x1p55, SMALL = IS_DOUBLE ? 0x1p-440 : 0x1p-35;
    static constexpr T LEAP = IS_DOUBLE ? 0x1p700 : 0x1p90;

    double count, mean, squares;
    int64_t leaps; // -1, 0 or 1

    static INLINE Spread empty() { return {0, 0, 0, -1}; }

    /** The factor that scales an element to those units. */
    INLINE T scale() const { return leaps > 0 ? 1 / LEAP : leaps < 0 ? LEAP : 1; }

    /** Of the batches of a team, which hold `total` elements, or of one thread's. */
    template <int N, class Pool>
    static INLINE Spread of(const Batch<T, N> &batch, const Pool &pool, int total) {
        T peak = 0;
        batch.each([&](T x, int) { peak = fmax(peak, fabs(x)); });
        peak = pool.pooled(peak, KeepGreater());
        Spread own = {double(total), 0, 0, peak > LARGE ? 1 : peak < SMALL ? -1 : 0};
        const T scale = own.scale(), share = 1 / T(total);

        T pivot = 0; // near the mean; the distances from it tell how near
        if constexpr (CENTERS)
            pivot =
                pool.pooled(batch.template sum<T>([&](T x) { return x * scale; }), Add()) * share;
        auto gap = [&](T x) { return fma(x, scale, -pivot); };
        auto square = [&](T x) { return gap(x) * gap(x); };
        Complex<T> sums = {CENTERS ? batch.template sum<T>(gap) : 0, batch.template sum<T>(square)};
        sums = pool.pooled(sums, Add());
        T rest = sums.x / T(total);
        own.mean = isfinite(pivot) ? double(pivot) + double(rest) : double(pivot);
        own.squares = double(sums.y - sums.x * rest);
        return own;
    }

    template <int N> INLINE void absorb(const Batch<T, N> &batch) {
        merge(of(batch, Alone(), batch.count));
    }

    INLINE void rise_to(int64_t higher) {
#pragma unroll 1
        for (; leaps < higher; leaps++) {
            mean *= 1 / double(LEAP);
            squares = squares * (1 / double(LEAP)) * (1 / double(LEAP));
        }
    }

    INLINE void merge(Spread later) {
        if (later.count == 0) return;
        rise_to(later.leaps);
        later.rise_to(leaps);
        double total = count + later.count;
        squares += later.squares;
        if constexpr (CENTERS) {
            double gap = later.mean - mean, step = gap * double(T(later.count) / T(total));
            squares = fma(gap * count, step, squares);
            mean += isfinite(gap) ? step : later.mean; // an infinite mean stays so
        }
        count = total;
    }

    INLINE double sound_squares() const { return squares < 0 ? 0 : squares; }
    INLINE double unscaled(double x) const { return x * double(1 / scale()); }
};

/** The sum of e^(x - peak). An element that equals the peak counts 1, even if it is infinite. */
template <class T> struct Exponentials {
    double sum;
    T peak;

    static INLINE Exponentials empty() { return {0, -infinity<T>()}; }
    static INLINE T power(T x, T peak) { return x == peak ? 1 : exp(x - peak); }

    template <int N> INLINE void absorb(const Batch<T, N> &batch) {
        T higher = peak;
        batch.each([&](T x, int) { higher = fmax(higher, x); });
        T added = batch.template sum<T>([&](T x) { return power(x, higher); });
        *this = {fma(sum, double(power(peak, higher)), double(added)), higher};
    }

    INLINE void merge(Exponentials later) {
        T higher = fmax(peak, later.peak);
        *this = {sum * power(peak, higher) + later.sum * power(later.peak, higher), higher};
    }
};
