/** Finding elements, and moving several with one instruction. */
#pragma once

template <int N> struct Offsets { Index of[N]; };

INLINE Index quotient(Index n, const wk_cuda_dim &dim) {
    if (HAS_64BIT_INDICES && n >> 31) return n / dim.size;
    return (__umulhi(uint32_t(n), dim.multiplier) + uint32_t(n)) >> dim.shift;
}

/** Where a number lies in the first N operands. */
template <int N> INLINE Offsets<N> locate(const wk_cuda_walk &walk, Index number) {
    Offsets<N> offsets = {};
    int d = 0;
#pragma unroll 1
    for (; d < walk.ndim - 1; d++) {
        Index outer = quotient(number, walk.dims[d]);
        Index inner = number - outer * Index(walk.dims[d].size);
        UNROLL
        for (int i = 0; i < N; i++) offsets.of[i] += inner * Index(walk.dims[d].strides[i]);
        number = outer;
    }
    UNROLL
    for (int i = 0; i < N; i++) offsets.of[i] += number * Index(walk.dims[d].strides[i]);
    return offsets;
}

template <class T> INLINE T load(const void *address) { return *static_cast<const T *>(address); }
template <class T> INLINE void store(void *address, T x) { *static_cast<T *>(address) = x; }

/** N neighbours, aligned to their size or to the widest load. They are held as whole words, so
 *  that nothing waits for a load until an element is taken out. */
template <class T, int N> struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Pack {
    using Word = Unsigned<(sizeof(T) * N < 4 ? sizeof(T) * N : 4)>;
    static constexpr int WORDS = sizeof(T) * N / sizeof(Word);
    Word words[WORDS];

    INLINE T get(int i) const {
        if constexpr (sizeof(T) < 4) {
            return bit_cast<T>(
                Unsigned<sizeof(T)>(words[i * sizeof(T) / 4] >> i * sizeof(T) % 4 * 8));
        } else {
            T x;
            memcpy(&x, words + i * (sizeof(T) / 4), sizeof x);
            return x;
        }
    }

    /** Elements are set in order, from the first. */
    INLINE void set(int i, T x) {
        if constexpr (sizeof(T) < 4) {
            int at = i * sizeof(T) / 4, shift = i * sizeof(T) % 4 * 8;
            words[at] = (shift ? words[at] : 0) | Word(bit_cast<Unsigned<sizeof(T)>>(x)) << shift;
        } else {
            memcpy(words + i * (sizeof(T) / 4), &x, sizeof x);
        }
    }
};

/** One element with a pack's interface. A complex number is aligned only as its parts are. */
template <class T> struct Single {
    T element;
    INLINE T get(int) const { return element; }
    INLINE void set(int, T x) { element = x; }
};

/** What one load or store of operand N moves. */
template <class T, int N> using Unit = Nth<(PACKED >> N & 1), Single<T>, Pack<T, WIDTH>>;
