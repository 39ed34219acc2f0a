/** Telling which results of Winograd's F(2 x 2, 3 x 3) are accurate.
 *
 *  A result reads only its own window, but each pixel there is multiplied by sums of a filter's
 *  taps. So where the direct method's rounding error follows S, the sum of |pixel| |tap|, this
 *  one's follows E, the sum of |pixel| |largest tap of that filter|. A large pixel under a small
 *  tap then spoils the result. For any ratio K,
 *
 *      E <= K S + leak peak
 *
 *  where `leak` is the sum of max(0, |largest tap| - K |tap|) over the output channel's weights,
 *  and `peak` is the largest |pixel| in the window. A result is kept if leak peak <= K S, and
 *  otherwise left to the direct method. Only its own weights and window decide that. */
#pragma once

#include "simd/products.h"

#include <math.h>

enum {
    TAPS = 9,

    // K. On Gaussian filters of 64 channels, the first test below leaves about one result in 700 to
    // the second. That share grows with the square root of the channels, and with 1 / K^2.
    TAP_RATIO = 256,
};

/** The leak of a vector of filters. It is infinite for a filter with a zero among other taps, so
 *  that a pixel under a mask cannot change even the last bit of a result. */
WK_INLINE vec leak_of(const vec *taps) {
    vec largest = vabs(taps[0]), smallest = largest;
    WK_UNROLL
    for (int t = 1; t < TAPS; t++) {
        largest = vmax(largest, vabs(taps[t]));
        smallest = vmin(smallest, vabs(taps[t]));
    }
    const vec enough = largest * ((T)1 / TAP_RATIO);
    vec sum = vmin(enough, vabs(taps[0]));
    WK_UNROLL
    for (int t = 1; t < TAPS; t++) sum += vmin(enough, vabs(taps[t]));
    const vec leak = vmax(splat(0), (enough * TAPS - sum) * TAP_RATIO);
    return vselect(veq(smallest, splat(0)) & vgt(largest, splat(0)), splat((T)INFINITY), leak);
}

/** Whether an output channel has such a filter. */
WK_INLINE bool has_masked_filter(const T *weights, int64_t filters) {
    for (int64_t i = 0; i < filters; i++) {
        int zeros = 0;
        for (int t = 0; t < TAPS; t++) zeros += weights[i * TAPS + t] == 0;
        if (zeros && zeros < TAPS) return true;
    }
    return false;
}

/** The largest magnitude in each of up to LANES pixels, which are padded to whole vectors. */
WK_INLINE vec peaks_of(const T *pixels, int64_t count, int64_t pitch, int64_t channels) {
    vec peaks[LANES] = {0};
    for (int64_t i = 0; i < count; i++) {
        vec peak = splat(0);
        for (int64_t j = 0; j < channels; j += LANES)
            peak = vmax(peak, vabs(vload(pixels + i * pitch + j)));
        peaks[i] = peak;
    }
    WK_UNROLL
    for (int left = LANES / 2; left; left /= 2) {
        WK_UNROLL
        for (int64_t i = 0; i < left; i++)
            peaks[i] =
                vmax(vevens(peaks[2 * i], peaks[2 * i + 1]), vodds(peaks[2 * i], peaks[2 * i + 1]));
    }
    return peaks[0];
}

/** The peaks of LANES neighbouring windows, from those of their pixels. */
WK_INLINE vec window_peaks(const T *corner, int64_t row_pitch) {
    vec peak = vload(corner);
    WK_UNROLL
    for (int t = 1; t < TAPS; t++) peak = vmax(peak, vload(corner + t / 3 * row_pitch + t % 3));
    return peak;
}

/** The first test: S is at least the size of the result. */
WK_INLINE mask is_plainly_accurate(vec result, vec least_sum) {
    return vle(least_sum, vabs(result)) & visfinite(result);
}

/** The second, for a result whose terms cancel: adds up S until it is large enough, which usually
 *  takes one channel. The window's pixels are channels-last. */
WK_INLINE bool terms_reach(T least_sum, const T *weights, const T *window, int64_t channels,
                           int64_t row_pitch, int64_t pixel_pitch) {
    double sum = 0;
    for (int64_t i = 0; i < channels && sum < least_sum; i++) {
        WK_UNROLL
        for (int t = 0; t < TAPS; t++)
            sum += fabs((double)weights[i * TAPS + t] *
                        window[t / 3 * row_pitch + t % 3 * pixel_pitch + i]);
    }
    return sum >= least_sum;
}
