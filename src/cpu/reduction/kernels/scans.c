/** Running sums, products and extremes; see wk_scanner. Each line is taken in order, and floats run
 *  in double precision. Neighbouring lines make the vectors. */
#include "cpu/reduction/kernels.h"
#include "simd/max.h"

void WK_REGISTER(wk_cpu_kernels *kernels);

#if WK_T_COMPLEX
typedef struct {
    T re, im;
} item;
typedef item running;

WK_INLINE running start(item x) { return x; }
WK_INLINE item settle(running x) { return x; }
WK_INLINE running plus(running a, item b) { return (running){a.re + b.re, a.im + b.im}; }
WK_INLINE running times(running a, item b) {
    return (running){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}
#else
typedef T item;
#if WK_T_INT
typedef uint64_t running;
#else
typedef double running;
#endif

WK_INLINE running start(item x) { return (running)x; }
WK_INLINE item settle(running x) { return (item)x; }
WK_INLINE running plus(running a, item b) { return a + (running)b; }
WK_INLINE running times(running a, item b) { return a * (running)b; }
#endif

enum { NARROW = 4 }; // fewer columns are quicker one at a time, in a register

WK_INLINE void accumulate_lines(running (*step)(running, item), item *result, const item *input,
                                int64_t length, int64_t pitch, int lines) {
    running totals[WK_SCANNED_LINES];
    WK_UNROLL
    for (int i = 0; i < lines; i++) totals[i] = start(result[i * length] = input[i * length]);
    for (int64_t at = pitch; at < length * pitch; at += pitch) {
        item next[WK_SCANNED_LINES];
        WK_UNROLL
        for (int i = 0; i < lines; i++) next[i] = input[i * length + at];
        WK_UNROLL
        for (int i = 0; i < lines; i++)
            result[i * length + at] = settle(totals[i] = step(totals[i], next[i]));
    }
}

WK_INLINE void accumulate(running (*step)(running, item), item *result, const item *input,
                          int64_t length, int64_t width, int64_t pitch) {
    if (pitch == 1 || width < NARROW) {
        const int64_t apart = pitch == 1 ? length : 1;
        int64_t i = 0;
        for (; i + WK_SCANNED_LINES <= width; i += WK_SCANNED_LINES)
            accumulate_lines(step, result + i * apart, input + i * apart, length, 1,
                             WK_SCANNED_LINES);
        for (; i < width; i++)
            accumulate_lines(step, result + i * apart, input + i * apart, length, pitch, 1);
        return;
    }
    running totals[WK_TILE_OUTPUTS];
    for (int64_t i = 0; i < width; i++) totals[i] = start(result[i] = input[i]);
    for (int64_t at = pitch; at < length * pitch; at += pitch)
        for (int64_t i = 0; i < width; i++)
            result[at + i] = settle(totals[i] = step(totals[i], input[at + i]));
}

#if WK_T_FLOAT32
typedef int64_t double_indices __attribute__((vector_size(WK_VECTOR_BYTES)));
enum { DOUBLE_LANES = LANES / 2 };

// The identity of addition is -0.0, since -0.0 + 0.0 loses the sign.
#if WK_VECTOR_BYTES == 64
WK_INLINE doubles running_sums(doubles x) {
    doubles none = splat_doubles(-0.0);
    x += WK_SHUFFLE(double_indices, x, none, 8, 0, 8, 2, 8, 4, 8, 6);
    x += WK_SHUFFLE(double_indices, x, none, 8, 8, 1, 1, 8, 8, 5, 5);
    return x + WK_SHUFFLE(double_indices, x, none, 8, 8, 8, 8, 3, 3, 3, 3);
}
#elif WK_VECTOR_BYTES == 32
WK_INLINE doubles running_sums(doubles x) {
    doubles none = splat_doubles(-0.0);
    x += WK_SHUFFLE(double_indices, x, none, 4, 0, 6, 2);
    return x + WK_SHUFFLE(double_indices, x, none, 4, 5, 1, 1);
}
#else
WK_INLINE doubles running_sums(doubles x) {
    return x + WK_SHUFFLE(double_indices, x, splat_doubles(-0.0), 2, 0);
}
#endif

WK_INLINE doubles splat_last(doubles x) { return splat_doubles(x[DOUBLE_LANES - 1]); }

/** Within a vector the sums form a tree, whose rounding in double precision a float hardly shows.
 */
static void sum_one_line(T *result, const T *input, int64_t length) {
    doubles total = splat_doubles(-0.0);
    int64_t at = 0;
    for (; at + LANES <= length; at += LANES) {
        vec x = vload(input + at);
        doubles low = running_sums(vwiden_low(x));
        doubles high = running_sums(vwiden_high(x)) + splat_last(low);
        vstore(result + at, vnarrow(total + low, total + high));
        total += splat_last(high);
    }
    for (double last = total[0]; at < length; at++) result[at] = (T)(last += input[at]);
}
#endif

#if !WK_T_UINT64
static void scan_product(void *result, int64_t *positions, const void *input, int64_t length,
                         int64_t width, int64_t pitch) {
    (void)positions;
    accumulate(times, result, input, length, width, pitch);
}

static void scan_sum(void *result, int64_t *positions, const void *input, int64_t length,
                     int64_t width, int64_t pitch) {
    (void)positions;
#if WK_T_FLOAT32
    if (pitch == 1) {
        for (int64_t at = 0; at < width * length; at += length)
            sum_one_line((T *)result + at, (const T *)input + at, length);
        return;
    }
#endif
    accumulate(plus, result, input, length, width, pitch);
}
#endif

#if !WK_T_COMPLEX
/** As in PyTorch, an equal element replaces the running extreme, and so does each NaN. */
WK_INLINE bool takes_over(T x, T best, bool is_max) {
    return is_nan(x) | (is_max ? x >= best : x <= best);
}

/** A new extreme soon becomes rare, and a run without one is found and filled by vectors. */
WK_INLINE void follow_line(T *result, int64_t *restrict positions, const T *input, int64_t length,
                           bool is_max) {
    enum { RUN = 16 };
    T best = input[0];
    for (int64_t at = 0, position = 0; at < length;) {
        unsigned_T changes = at + RUN > length;
        if (!changes)
            for (int i = 0; i < RUN; i++) changes |= takes_over(input[at + i], best, is_max);
        if (!changes) {
            for (int i = 0; i < RUN; i++) result[at + i] = best;
            for (int i = 0; i < RUN; i++) positions[at + i] = position;
            at += RUN;
            continue;
        }
        for (const int64_t end = wk_imin(at + RUN, length); at < end; at++) {
            const bool wins = takes_over(input[at], best, is_max);
            result[at] = best = wins ? input[at] : best;
            positions[at] = position = wins ? at : position;
        }
    }
}

WK_INLINE void follow_best(T *result, int64_t *restrict positions, const T *input, int64_t length,
                           int64_t width, int64_t pitch, bool is_max) {
    if (pitch == 1) {
        for (; width--; input += length, result += length, positions += length)
            follow_line(result, positions, input, length, is_max);
        return;
    }
    for (int64_t i = 0; i < width; i++) {
        result[i] = input[i];
        positions[i] = 0;
    }
    for (int64_t row = 1, at = pitch; row < length; row++, at += pitch) {
        const T *above = result + at - pitch;
        for (int64_t i = 0; i < width; i++) {
            const int64_t kept = positions[at - pitch + i];
            positions[at + i] = takes_over(input[at + i], above[i], is_max) ? row : kept;
        }
        for (int64_t i = 0; i < width; i++) {
            const T x = input[at + i], best = above[i];
            result[at + i] = takes_over(x, best, is_max) ? x : best;
        }
    }
}

static void scan_min(void *result, int64_t *positions, const void *input, int64_t length,
                     int64_t width, int64_t pitch) {
    follow_best(result, positions, input, length, width, pitch, false);
}

static void scan_max(void *result, int64_t *positions, const void *input, int64_t length,
                     int64_t width, int64_t pitch) {
    follow_best(result, positions, input, length, width, pitch, true);
}
#endif

void WK_REGISTER(wk_cpu_kernels *kernels) {
    wk_scanner(*scanners)[WK_DTYPE_END] = kernels->reduction->scanners;
#if !WK_T_UINT64
    scanners[WK_SCAN_SUM][WK_T_DTYPE] = scan_sum;
    scanners[WK_SCAN_PRODUCT][WK_T_DTYPE] = scan_product;
#endif
#if !WK_T_COMPLEX
    scanners[WK_SCAN_MIN][WK_T_DTYPE] = scan_min;
    scanners[WK_SCAN_MAX][WK_T_DTYPE] = scan_max;
#endif
}
