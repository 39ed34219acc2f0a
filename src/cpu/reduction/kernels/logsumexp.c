/** log(sum(exp(x))), as the maximum x so far and the sum of exp(x - that). */
#include "cpu/reduction/kernels/fold.h"
#include "vmath/exp.h"
#include "vmath/log.h"

#include <math.h>

enum { PEAKS, SUMS }; // of T, and of doubles

/** An infinite peak is the result by itself, whatever the sum then comes to. */
WK_INLINE pair exponential(vec x, ints position, shift_and_scale origin) {
    return identity(vexp(x - origin.center), position, origin);
}

/** Rescales a sum of exp(x - old_peak) to one of exp(x - peak), where peak >= old_peak. */
WK_INLINE double under_peak(double sum, T old_peak, T peak) {
    if (old_peak == LOWEST) return 0;
    return old_peak == peak ? sum : sum * exp((double)old_peak - peak);
}

WK_INLINE T higher(T a, T b) { return a > b || isnan(a) ? a : b; }

static void absorb(wk_partials *into, const wk_reduce_tile *tile, const wk_reduction *problem) {
    (void)problem;
    T *peaks = into->fields[PEAKS];
    double *sums = into->fields[SUMS];
    int64_t count = into->outputs;
    fold_scratch scratch;
    fold_tile(max_of(identity), tile, &scratch);
    if (into->seen) {
        for (int64_t i = 0; i < count; i++) {
            if (scratch.firsts.at[i] <= peaks[i]) continue;
            T peak = higher(peaks[i], scratch.firsts.at[i]);
            sums[i] = under_peak(sums[i], peaks[i], peak);
            peaks[i] = peak;
        }
    } else {
        memcpy(peaks, scratch.firsts.at, (size_t)count * sizeof(T));
        memset(sums, 0, (size_t)count * sizeof *sums);
    }
    memcpy(scratch.centers.at, peaks, (size_t)count * sizeof(T));
    fold_tile(sum_of(exponential, true, false), tile, &scratch);
    for (int64_t i = 0; i < count; i++) sums[i] += scratch.firsts.at[i];
}

static void merge(wk_partials *into, const wk_partials *from) {
    T *peaks = into->fields[PEAKS];
    double *sums = into->fields[SUMS];
    const T *more_peaks = from->fields[PEAKS];
    const double *more_sums = from->fields[SUMS];
    for (int64_t i = 0; i < into->outputs; i++) {
        T peak = higher(peaks[i], more_peaks[i]);
        sums[i] =
            under_peak(sums[i], peaks[i], peak) + under_peak(more_sums[i], more_peaks[i], peak);
        peaks[i] = peak;
    }
}

static void finish(wk_partials *done, const wk_reduction *problem) {
    (void)problem;
    T *peaks = done->fields[PEAKS];
    const double *sums = done->fields[SUMS];
    int64_t count = done->outputs;
    numbers rounded;
    for (int64_t i = 0; i < count; i++) rounded.at[i] = (T)sums[i];
    for (int64_t i = 0; i < count; i += LANES) {
        int64_t width = wk_imin(LANES, count - i);
        vec peak = vload_first(peaks + i, width), sum = vload_first(rounded.at + i, width);
        vstore(peaks + i, vselect(visfinite(peak), peak + vlog(sum), peak));
    }
}

void WK_REGISTER(wk_cpu_kernels *kernels) {
    static const wk_reducer logsumexp = {absorb, merge, finish, 2, .cost = 4, .rereads = true};
    kernels->reduction->reducers[WK_REDUCE_LOGSUMEXP][WK_T_DTYPE] = &logsumexp;
}
