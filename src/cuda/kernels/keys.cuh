/** Unsigned keys in the order of DTYPE's elements. The zeros share a key, and so do all NaNs. */
#pragma once

#include "cuda/kernels/team.cuh"

using Key = Unsigned<sizeof(DTYPE)>;

constexpr Key TOP_BIT = Key(1) << (T_BITS - 1), LAST_KEY = Key(~0ull);
constexpr Key INFINITE = Key(is_same<DTYPE, float16>    ? 0x7c00
                             : is_same<DTYPE, bfloat16> ? 0x7f80
                             : T_BITS == 32             ? 0x7f800000
                                                        : 0x7ff0000000000000);

INLINE Key key_of(Key bits, bool descending) {
    Key key = T_BOOL ? bits != 0 : T_SIGNED ? bits ^ TOP_BIT : bits;
    if constexpr (T_FLOAT) {
        Key size = bits & ~TOP_BIT;
        key = size > INFINITE ? LAST_KEY : bits & TOP_BIT ? TOP_BIT - size : TOP_BIT + size;
    }
    return descending ? ~key : key;
}

INLINE const Key *row_of(const wk_cuda_sorting &a, int64_t row) {
    return static_cast<const Key *>(a.source) + row * a.length;
}

INLINE int64_t first_rank(const wk_cuda_sorting &a, int64_t row) {
    return a.firsts ? a.firsts[row] : a.first;
}

/** Writes a row's element of that rank, if it is wanted. Most follow from their keys. */
INLINE void deliver(const wk_cuda_sorting &a, int64_t row, int64_t rank, Key key,
                    int64_t position) {
    uint64_t place = rank - first_rank(a, row);
    if (place >= uint64_t(a.count)) return;
    if (a.descending) key = ~key;
    Key bits = T_SIGNED ? key ^ TOP_BIT : key;
    if constexpr (T_FLOAT) {
        bits = key > TOP_BIT ? key - TOP_BIT : TOP_BIT | (TOP_BIT - key);
        if (key == TOP_BIT || key == LAST_KEY)
            bits = row_of(a, row)[min_of<uint64_t>(position, a.length - 1)];
    }
    static_cast<Key *>(a.values)[row * a.count + place] = bits;
    a.positions[row * a.count + place] = position;
}
