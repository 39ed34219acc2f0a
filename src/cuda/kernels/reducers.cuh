/** A state for each kind of reduction of DTYPE. Beside what a team asks of it, each has
 *  `absorb(batch)`, and `finish(arguments)`, which gives the two results. */
#pragma once

#include "cuda/kernels/moments.cuh"
#include "cuda/kernels/products.cuh"

using T = DTYPE;

template <class First, class Second = First> struct Results {
    First first;
    Second second;
};

template <class Value> INLINE Results<Value> only(Value x) { return {x, x}; }

enum { AVERAGES = 1, SKIPS_NAN = 2, TAKES_SIZES = 4 };

#if T_INT
struct Sum {
    uint64_t sum;

    static INLINE Sum empty() { return {0}; }
    template <int N> INLINE void absorb(const Batch<T, N> &batch) {
        sum += batch.template sum<uint64_t>([](T x) { return x; });
    }
    INLINE void merge(Sum later) { sum += later.sum; }
    INLINE auto finish(const wk_cuda_reduction &) const { return only(int64_t(sum)); }
};
#elif T_FLOAT
/** Holds any sum of float32. */
struct PlainTotal {
    double sum;

    static INLINE bool takes(float part) { return isfinite(part); }
    INLINE void add(double x) { sum += x; }
    INLINE void add_extreme(double x) { sum += x; }
    INLINE void merge(PlainTotal later) { sum += later.sum; }
    INLINE double over(double divisor) const { return divisor == 1 ? sum : sum / divisor; }
};

/** A sum of float64 with its rounding errors. Terms that might overflow it are summed apart. */
struct CarefulTotal {
    double sum, error, extremes; // the last in units of 2^64

    static INLINE bool takes(double part) { return fabs(part) < 0x1p950; }

    INLINE void add(double x) {
        double next = sum + x, taken = next - sum;
        error += (sum - (next - taken)) + (x - taken);
        sum = next;
    }

    INLINE void add_extreme(double x) {
        if (takes(x))
            add(x);
        else
            extremes += x * 0x1p-64;
    }

    INLINE void merge(CarefulTotal later) {
        add(later.sum);
        error += later.error;
        extremes += later.extremes;
    }

    INLINE double over(double divisor) const {
        if (extremes == 0) return (sum + error) / divisor;
        return (extremes + (sum + error) * 0x1p-64) / divisor * 0x1p64;
    }
};

template <int HOW> struct Total {
    Nth<sizeof(T) == 8, PlainTotal, CarefulTotal> total;

    static INLINE Total empty() { return {}; }

    template <int N> INLINE void absorb(const Batch<T, N> &batch) {
        auto term = [](T x) {
            return HOW & SKIPS_NAN && x != x ? 0 : HOW & TAKES_SIZES ? fabs(x) : x;
        };
        if (T part = batch.template sum<T>(term); total.takes(part))
            total.add(part);
        else
            batch.each([&](T x, int) { total.add_extreme(term(x)); });
    }

    INLINE void merge(Total later) { total.merge(later.total); }
    INLINE auto finish(const wk_cuda_reduction &a) const {
        return only(total.over(HOW & AVERAGES ? a.divisor : 1));
    }
};

using Sum = Total<0>;
using Mean = Total<AVERAGES>;
using NanSum = Total<SKIPS_NAN>;
using Norm1 = Total<TAKES_SIZES>;

struct NanMean {
    NanSum sum;
    int64_t count;

    static INLINE NanMean empty() { return {}; }
    template <int N> INLINE void absorb(const Batch<T, N> &batch) {
        sum.absorb(batch);
        count += batch.template sum<int>([](T x) { return x == x; });
    }
    INLINE void merge(NanMean later) { sum.merge(later.sum), count += later.count; }
    INLINE auto finish(const wk_cuda_reduction &) const { return only(sum.total.over(count)); }
};

template <bool CENTERS, bool TAKES_ROOT> struct Squares : Spread<T, CENTERS> {
    static INLINE Squares empty() { return {Spread<T, CENTERS>::empty()}; }

    INLINE Results<double> finish(const wk_cuda_reduction &a) const {
        double size = CENTERS ? this->sound_squares() / a.divisor : this->squares;
        size = TAKES_ROOT ? sqrt(size) : this->unscaled(size);
        return {this->unscaled(size), this->unscaled(this->mean)};
    }
};

using Var = Squares<true, false>;
using Std = Squares<true, true>;
using Norm2 = Squares<false, true>;

struct LogSumExp : Exponentials<T> {
    static INLINE LogSumExp empty() { return {Exponentials<T>::empty()}; }
    INLINE auto finish(const wk_cuda_reduction &) const { return only(peak + log(sum)); }
};
#endif

struct Product : ProductOf<T> {
    static INLINE Product empty() { return {ProductOf<T>::empty()}; }
    template <int N> INLINE void absorb(const Batch<T, N> &batch) {
        batch.each([&](T x, int) { merge(of(x)); });
    }
#if T_COMPLEX
    INLINE Results<double> finish(const wk_cuda_reduction &) const {
        return {product.x, product.y};
    }
#else
    INLINE auto finish(const wk_cuda_reduction &) const { return only(value()); }
#endif
};

#if !T_COMPLEX
/** The starting value, which any element equals or beats. */
template <bool IS_MAX> INLINE T worst() {
#if T_FLOAT
    return IS_MAX ? -infinity<T>() : infinity<T>();
#else
    constexpr T LEAST = is_signed<T> ? T(1ull << (T_BITS - 1)) : 0;
    return IS_MAX ? LEAST : ~LEAST;
#endif
}

template <bool IS_MAX> struct Extreme {
    T best;

    static INLINE Extreme empty() { return {worst<IS_MAX>()}; }
    template <int N> INLINE void absorb(const Batch<T, N> &batch) {
        batch.each([&](T x, int) { merge({x}); });
    }
    INLINE void merge(Extreme later) {
        T x = later.best;
        if ((IS_MAX ? x > best : x < best) || x != x) best = x;
    }
    INLINE auto finish(const wk_cuda_reduction &) const { return only(best); }
};

/** Elements come in the order of memory, so every tie is settled by position. */
template <bool IS_MAX> struct Located {
    T best;
    Index position;

    static INLINE Located empty() { return {worst<IS_MAX>(), ~Index(0)}; }
    template <int N> INLINE void absorb(const Batch<T, N> &batch) {
        batch.each([&](T x, int i) { merge({x, batch.positions[i]}); });
    }
    INLINE void merge(Located later) {
        T x = later.best;
        bool is_no_worse = (IS_MAX ? x >= best : x <= best) | (x != x);
        bool is_no_better = (IS_MAX ? x <= best : x >= best) | (best != best);
        if (is_no_worse & (!is_no_better | (later.position < position))) *this = later;
    }
    INLINE Results<T, int64_t> finish(const wk_cuda_reduction &) const {
        return {best, int64_t(position)};
    }
};

using Min = Extreme<false>;
using Max = Extreme<true>;
using ArgMin = Located<false>;
using ArgMax = Located<true>;
#endif

#if T_FLOAT
struct NormInf : Max {
    static INLINE NormInf empty() { return {0}; }
    template <int N> INLINE void absorb(const Batch<T, N> &batch) {
        batch.each([&](T x, int) { merge({fabs(x)}); });
    }
};
#endif
