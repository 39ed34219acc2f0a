/** The loop of pointwise kernels and copies, around the includer's `argument` and `compute`.
 *
 *  A thread loads all its units before it computes any, to keep many bytes in flight. */
#pragma once

constexpr bool IS_FLAT = OPTIONS & WK_CUDA_IS_FLAT;
constexpr int ROUNDS = PACKED ? WK_CUDA_PACKED_ROUNDS : WK_CUDA_SINGLE_ROUNDS;
using Place = Offsets<OPERAND_COUNT>;

template <int N, class Held> struct Input {
    Held held;

    INLINE void read(const wk_cuda_flat_map &map, const Place &place) {
        if constexpr (BY_VALUE >> N & 1)
            held = bit_cast<Held>(map.values[N - 1]);
        else
            held = load<Held>(map.data[N] + place.of[N]);
    }
};

/** The inputs of a unit, or of one element of the tail. */
template <bool IS_WHOLE, int N> using Held = Nth<IS_WHOLE, Single<Operand<N>>, Unit<Operand<N>, N>>;

template <bool IS_WHOLE, int... N> struct Inputs : Input<N, Held<IS_WHOLE, N>>... {
    INLINE void read(const wk_cuda_flat_map &map, const Place &place) {
        (Input<N, Held<IS_WHOLE, N>>::read(map, place), ...);
    }

    INLINE void write_results(const wk_cuda_flat_map &map, Index offset) const {
        Held<IS_WHOLE, 0> results;
        UNROLL
        for (int i = 0; i < (IS_WHOLE ? WIDTH : 1); i++)
            results.set(i, compute(map, argument<N>(Input<N, Held<IS_WHOLE, N>>::held.get(i))...));
        store(map.data[0] + offset, results);
    }
};

template <bool IS_WHOLE>
using AllInputs = Nth<OPERAND_COUNT - 2, Inputs<IS_WHOLE, 1>, Inputs<IS_WHOLE, 1, 2>,
                      Inputs<IS_WHOLE, 1, 2, 3>, Inputs<IS_WHOLE, 1, 2, 3, 4>>;

template <class... Types> INLINE Place place_of_element(Index element) {
    Place place = {{Index(element * sizeof(Types))...}};
    UNROLL
    for (int i = 0; i < OPERAND_COUNT; i++)
        if (!(PACKED >> i & 1)) place.of[i] = 0;
    return place;
}

INLINE Place place_of(const wk_cuda_flat_map &, Index unit) {
    return place_of_element<OPERANDS>(unit * WIDTH);
}

INLINE Place place_of(const wk_cuda_strided_map &arguments, Index unit) {
    return locate<OPERAND_COUNT>(arguments.walk, unit);
}

INLINE const wk_cuda_flat_map &map_of(const wk_cuda_flat_map &map) { return map; }
INLINE const wk_cuda_flat_map &map_of(const wk_cuda_strided_map &both) { return both.map; }

using Arguments = Nth<IS_FLAT, wk_cuda_strided_map, wk_cuda_flat_map>;

KERNEL(Arguments arguments) {
    const wk_cuda_flat_map &map = map_of(arguments);
    const Index first = Index(blockIdx.x) * (map.rounds * THREADS) + threadIdx.x;
    const Index end = min_of(Index(map.units), first + map.rounds * THREADS);
    AllInputs<true> inputs[ROUNDS];
    Index targets[ROUNDS];
    UNROLL
    for (int i = 0; i < ROUNDS; i++) {
        if (first + i * THREADS >= end) break;
        Place place = place_of(arguments, first + i * THREADS);
        inputs[i].read(map, place);
        targets[i] = place.of[0];
    }
    UNROLL
    for (int i = 0; i < ROUNDS; i++)
        if (first + i * THREADS < end) inputs[i].write_results(map, targets[i]);

    if constexpr (IS_FLAT && WIDTH > 1) {
        if (first >= map.tail) return;
        Place place = place_of_element<OPERANDS>(map.units * WIDTH + first);
        AllInputs<false> last;
        last.read(map, place);
        last.write_results(map, place.of[0]);
    }
}
