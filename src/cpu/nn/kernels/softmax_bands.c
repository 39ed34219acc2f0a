/** softmax of bands of lines that lie side by side, a line to a lane. A row is one element of each.
 */
#include "cpu/nn/kernels/softmax.h"

enum { ROWS_IN_RUN = 16 }; // summed as they are; the runs' sums are added with compensation

typedef struct {
    T peaks[WK_WIDEST_BAND], runs[WK_WIDEST_BAND], sums[WK_WIDEST_BAND];
} __attribute__((aligned(WK_CACHE_LINE))) band;

typedef void (*band_step)(band *b, const stored *x, stored *y, int64_t i, int64_t count,
                          bool takes_log);

WK_INLINE void raise_peaks(band *b, const stored *x, stored *y, int64_t i, int64_t count,
                           WK_UNUSED bool takes_log) {
    __builtin_prefetch(y + i, 1, 2);
    vstore(b->peaks + i, vmax(vload(b->peaks + i), read_some(x + i, count)));
}

WK_INLINE void add_powers(band *b, const stored *x, stored *y, int64_t i, int64_t count,
                          bool takes_log) {
    vec power = power_of(read_some(x + i, count) - vload(b->peaks + i));
    if (OUTPUT_HOLDS_POWERS && !takes_log) write_some(y + i, power, count);
    vstore(b->runs + i, vload(b->runs + i) + power);
}

WK_INLINE void write_band(band *b, const stored *x, stored *y, int64_t i, int64_t count,
                          bool takes_log) {
    vec factor = vload(b->sums + i);
    vec result = OUTPUT_HOLDS_POWERS && !takes_log
                     ? read_some(y + i, count) * factor
                     : result_of(x, NULL, i, count, vload(b->peaks + i), factor, takes_log);
    write_some(y + i, result, count);
}

WK_INLINE void for_rows(band_step step, const wk_lines_job *job, band *b, int64_t at, int64_t rows,
                        int64_t width) {
    const stored *input = job->input;
    stored *output = job->output;
    bool takes_log = job->takes_log;
    for (int64_t row = 0, inner = job->inner; row < rows; row++, at += inner) {
        int64_t i = 0;
        for (; i + LANES <= width; i += LANES)
            step(b, input + at, output + at, i, LANES, takes_log);
        if (i < width) step(b, input + at, output + at, i, width - i, takes_log);
    }
}

static void softmax_of_band(const wk_lines_job *job, int64_t at, int64_t width) {
    band b;
    for (int64_t i = 0; i < width; i += LANES) {
        vstore(b.peaks + i, splat(-INFINITY));
        vstore(b.runs + i, splat(0));
        vstore(b.sums + i, splat(0));
    }
    for_rows(raise_peaks, job, &b, at, job->length, width);
    for (int64_t row = 0; row < job->length; row += ROWS_IN_RUN) {
        for_rows(add_powers, job, &b, at + row * job->inner,
                 wk_imin(ROWS_IN_RUN, job->length - row), width);
        for (int64_t i = 0; i < width; i += LANES) {
            twofold sum = exact_sum(vload(b.sums + i), vload(b.runs + i));
            vstore(b.sums + i, sum.high);
            vstore(b.runs + i, sum.low);
        }
    }
    for (int64_t i = 0; i < width; i += LANES)
        vstore(b.sums + i, factor_for(vload(b.sums + i), job->takes_log));
    for_rows(write_band, job, &b, at, job->length, width);
}

static void softmax_of_bands(void *argument, int64_t begin, int64_t end) {
    const wk_lines_job *job = argument;
    int64_t bands = wk_divide_up(job->inner, job->band);
    int64_t outer = begin / bands, column = begin % bands * job->band;
    for (int64_t done = begin; done < end; done++) {
        softmax_of_band(job, outer * job->length * job->inner + column,
                        wk_imin(job->band, job->inner - column));
        column += job->band;
        if (column >= job->inner) column = 0, outer++;
    }
}

void WK_REGISTER(wk_cpu_kernels *kernels) {
    kernels->nn->softmax_of_bands[WK_T_DTYPE] = softmax_of_bands;
}
