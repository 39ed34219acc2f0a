/** Scatters that combine what arrives with what is there. */
#include "cpu/indexing/kernels/lookups.h"

#if WK_T_COMPLEX
typedef struct {
    T real, imag;
} item;

WK_INLINE item sum(item a, item b) { return (item){a.real + b.real, a.imag + b.imag}; }
WK_INLINE item product(item a, item b) {
    return (item){a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real};
}
#else
typedef T item;
#endif

#if WK_T_BOOL // imported memory may hold any byte for true
WK_INLINE T sum(T a, T b) { return (a | b) != 0; }
WK_INLINE T product(T a, T b) { return (a != 0) & (b != 0); }
#elif WK_T_INT
WK_INLINE T sum(T a, T b) { return (T)((uint64_t)a + (uint64_t)b); }
WK_INLINE T product(T a, T b) { return (T)((uint64_t)a * (uint64_t)b); }
WK_INLINE T minimum(T a, T b) { return (T)(b < a ? b : a); }
WK_INLINE T maximum(T a, T b) { return (T)(b > a ? b : a); }
#elif WK_T_FLOAT
WK_INLINE T sum(T a, T b) { return a + b; }
WK_INLINE T product(T a, T b) { return a * b; }
WK_INLINE T minimum(T a, T b) {
    T smaller = b < a ? b : a;
    return __builtin_isnan(b) ? b : smaller;
}
WK_INLINE T maximum(T a, T b) {
    T larger = b > a ? b : a;
    return __builtin_isnan(b) ? b : larger;
}
#endif

WK_INLINE void combine_row(const char *listed, char *entries, int64_t count,
                           item (*combine)(item, item)) {
    const item *restrict arriving = (const item *)listed;
    item *restrict there = (item *)entries;
    for (int64_t i = 0; i < count; i++) there[i] = combine(there[i], arriving[i]);
}

#define DEFINE_LOOP(combine, common)                                                \
    WK_INLINE void combine##_row(char *listed, char *entries, int64_t count) {      \
        combine_row(listed, entries, count, combine);                               \
    }                                                                               \
    WK_INLINE void combine##_pair(char *listed, char *entry) {                      \
        combine_row(listed, entry, 1, combine);                                     \
    }                                                                               \
    static bool combine##_loop(const wk_lookup_tile *tile) {                        \
        return pair_all(tile, sizeof(item), common, combine##_pair, combine##_row); \
    }

#if !WK_T_SIGNED
DEFINE_LOOP(sum, sizeof(T) >= 4)
DEFINE_LOOP(product, false)
#endif
#if !WK_T_COMPLEX && !WK_T_BOOL
DEFINE_LOOP(minimum, sizeof(T) == 4)
DEFINE_LOOP(maximum, sizeof(T) == 4)
#endif

void WK_REGISTER(wk_cpu_kernels *kernels) {
    wk_lookup_loop *loops = kernels->indexing->combine[WK_T_DTYPE];
#if WK_T_SIGNED // they wrap as the unsigned ones do, which are registered earlier
    const wk_dtype unsigned_dtypes[] = {
        [1] = WK_UINT8, [2] = WK_UINT16, [4] = WK_UINT32, [8] = WK_UINT64};
    loops[WK_ADD] = kernels->indexing->combine[unsigned_dtypes[sizeof(T)]][WK_ADD];
    loops[WK_MULTIPLY] = kernels->indexing->combine[unsigned_dtypes[sizeof(T)]][WK_MULTIPLY];
#else
    loops[WK_ADD] = sum_loop;
    loops[WK_MULTIPLY] = product_loop;
#endif
#if WK_T_BOOL
    loops[WK_KEEP_LEAST] = product_loop;
    loops[WK_KEEP_GREATEST] = sum_loop;
#elif !WK_T_COMPLEX
    loops[WK_KEEP_LEAST] = minimum_loop;
    loops[WK_KEEP_GREATEST] = maximum_loop;
#endif
}
