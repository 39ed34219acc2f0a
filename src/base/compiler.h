/** The compiler extensions that wick relies on, under short names, and what C itself lacks. */
#pragma once

#include <stdint.h>

#if WK_OPTIMIZE_FOR_SIZE // see cmake/kernels.cmake
#define WK_INLINE static inline __attribute__((unused))
#else
#define WK_INLINE static inline __attribute__((always_inline, unused))
#endif
#define WK_UNUSED __attribute__((unused))
#define WK_NOINLINE __attribute__((noinline))
#define WK_COLD __attribute__((cold, noinline))
#define WK_PRINTF(text, first) __attribute__((format(printf, text, first)))

// Before a loop whose count is a constant once it is inlined. Told to, clang would unroll it
// before it knows the count; left alone, it does well.
#if defined(__clang__) || WK_OPTIMIZE_FOR_SIZE
#define WK_UNROLL
#else
#define WK_UNROLL _Pragma("GCC unroll 32")
#endif

#define WK_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define WK_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

#define WK_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

enum { WK_CACHE_LINE = 64 };

WK_INLINE int64_t wk_imin(int64_t a, int64_t b) { return a < b ? a : b; }
WK_INLINE int64_t wk_imax(int64_t a, int64_t b) { return a > b ? a : b; }

/** For a count of at least 0. */
WK_INLINE int64_t wk_divide_up(int64_t count, int64_t size) {
    return count / size + (count % size != 0);
}

WK_INLINE int64_t wk_round_up_to(int64_t count, int64_t unit) {
    return wk_divide_up(count, unit) * unit;
}
