/** The scan OPERATION of DTYPE. Floats run in float64, as on the CPU. */
#include "cuda/kernels/lines.cuh"
#include "cuda/kernels/products.cuh"

using T = DTYPE;
constexpr int ITEMS = WK_CUDA_SCAN_ITEMS;

struct Sum {
    using Running = Nth<T_FLOAT + 2 * T_COMPLEX, Unsigned<sizeof(T)>, double, complex128>;
    Running sum;

    /** The identity is -0.0, since starting from +0.0 would lose the sign of a sum of -0.0. */
    static INLINE Sum empty() { return {convert<Running>(complex128{-0.0, -0.0})}; }
    static INLINE Sum of(T x, int64_t) { return {convert<Running>(x)}; }
    INLINE void merge(Sum later) { sum = Add()(sum, later.sum); }
    INLINE Running value() const { return sum; }
};

struct Product : ProductOf<T> {
    static INLINE Product empty() { return {ProductOf<T>::empty()}; }
    static INLINE Product of(T x, int64_t) { return {ProductOf<T>::of(x)}; }
};

/** As in PyTorch, an equal element takes over, and so does each NaN. */
template <class Value, bool IS_MAX> struct Record {
    Value best;
    int64_t position;

    static INLINE Record empty() { return {0, -1}; }
    static INLINE Record of(Value x, int64_t position) { return {x, position}; }
    INLINE void merge(Record later) {
        Value x = later.best;
        bool wins = position < 0 || x != x || (IS_MAX ? x >= best : x <= best);
        if (wins && later.position >= 0) *this = later;
    }
    INLINE Value value() const { return best; }
};

using Min = Record<T, false>;
using Max = Record<T, true>;

template <class State> INLINE void scan(const wk_cuda_lines &a) {
    const Line<ITEMS, true> line(a);
    State carry = State::empty();
    if (blockIdx.y && !a.is_first_pass) carry = line.merged_partials<State>(blockIdx.y);

    for (int64_t tile = line.begin; tile < line.end; tile += line.tile_length()) {
        const Batch<T, ITEMS> batch = line.read<T, T>(tile);
        auto element = [&](int i) { return State::of(batch.items[i], tile + line.position(i)); };
        State own = State::empty();
        batch.each([&](T, int i) { own.merge(element(i)); });
        const Scanned<State> sums = line.team.scanned(own);
        State running = carry;
        carry.merge(sums.total);
        if (a.is_first_pass) continue;

        running.merge(sums.before);
        int64_t positions[ITEMS];
        line.write<T>(a.result, tile, batch.count, [&](int i) {
            running.merge(element(i));
            if constexpr (is_among<State, Min, Max>) positions[i] = running.position;
            return running.value();
        });
        if constexpr (is_among<State, Min, Max>)
            line.write<int64_t>(a.positions, tile, batch.count,
                                [&](int i) { return positions[i]; });
    }
    if (a.is_first_pass) line.store_partial(carry);
}

KERNEL(wk_cuda_lines a) { scan<OPERATION>(a); }
