/** The compiler extensions that wick relies on, under short names. */
#pragma once

#define WK_INLINE static inline __attribute__((always_inline, unused))
#define WK_NOINLINE __attribute__((noinline))
#define WK_COLD __attribute__((cold, noinline))
#define WK_PRINTF(text, first) __attribute__((format(printf, text, first)))

#define WK_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define WK_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

#define WK_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

enum { WK_CACHE_LINE = 64 };
