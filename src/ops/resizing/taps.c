#include "ops/resizing/taps.h"

#include "tensor/primitives/conv.h"

#include <math.h>
#include <string.h>
#include <wick/ops.h>

enum {
    WEIGHT_BITS = 15, // in the largest fixed-point weight
    MAX_SHIFT = 22,   // so that a weighted sum of bytes fits an int32
};

/** The distance between neighbouring results, in elements of the input. */
static double step_of(const wk_resizing *axis) {
    if (axis->align_corners)
        return axis->to > 1 ? (double)(axis->from - 1) / (double)(axis->to - 1) : 0;
    return axis->factor > 0 ? 1 / axis->factor : (double)axis->from / (double)axis->to;
}

static void find_nearest(const wk_resizing *axis, int64_t *positions) {
    // Where a result lies on a boundary, PyTorch's rounding to float32 decides its side.
    const bool fits_float = wk_imax(axis->from, axis->to) <= 1 << 23;
    const double step = fits_float ? (float)step_of(axis) : step_of(axis);
    for (int64_t i = 0; i < axis->to; i++) {
        const double place = step * ((double)i + (axis->filter == WK_NEAREST_EXACT ? 0.5 : 0));
        positions[i] = wk_imin((int64_t)(fits_float ? (float)place : place), axis->from - 1);
    }
}

/** How far the filter reaches to each side. */
static int radius_of(wk_filter filter) {
    return filter == WK_LINEAR ? 1 : filter == WK_CUBIC ? 2 : 3;
}

static double sinc(double x) {
    const double angle = x * 3.14159265358979323846;
    return x == 0 ? 1 : sin(angle) / angle;
}

static double weight_at(const wk_resizing *axis, double distance) {
    const double x = fabs(distance);
    if (x >= radius_of(axis->filter)) return 0;
    if (axis->filter == WK_LINEAR) return 1 - x;
    if (axis->filter == WK_LANCZOS) return sinc(x) * sinc(x / 3);
    const double slope = axis->antialias ? -0.5 : -0.75; // of Keys's cubic, at 1
    return x < 1 ? ((slope + 2) * x - (slope + 3)) * x * x + 1
                 : (((x - 5) * x + 8) * x - 4) * slope;
}

/** One result's taps, which lie `stride` apart in the tables. */
typedef struct {
    int64_t *positions;
    double *weights;
    int64_t count, stride;
} column;

/** Taps beyond an end read the element at that end. */
static void interpolate(const wk_resizing *axis, double step, int64_t i, column taps) {
    double place = axis->align_corners ? step * (double)i : step * ((double)i + 0.5) - 0.5;
    if (axis->filter == WK_LINEAR && place < 0) place = 0;
    const int64_t first = (int64_t)floor(place) + 1 - taps.count / 2;
    for (int64_t k = 0; k < taps.count; k++) {
        taps.positions[k * taps.stride] = wk_imin(wk_imax(first + k, 0), axis->from - 1);
        taps.weights[k * taps.stride] = weight_at(axis, (double)(first + k) - place);
    }
}

/** The input positions under an antialiasing filter, which is widened by the factor that the axis
 *  shrinks by. */
static int64_t window_of(const wk_resizing *axis, double step, int64_t i, int64_t *first) {
    const double centre = step * ((double)i + 0.5), reach = radius_of(axis->filter) * fmax(step, 1);
    *first = (int64_t)fmin(fmax(centre - reach + 0.5, 0), (double)(axis->from - 1));
    return (int64_t)fmin(centre + reach + 0.5, (double)axis->from) - *first;
}

/** Taps beyond an end are left out. Spare taps share the last weight, since a weight of 0 would
 *  make NaN of an infinity. */
static void smooth(const wk_resizing *axis, double step, int64_t i, column taps) {
    int64_t first;
    const int64_t last = window_of(axis, step, i, &first) - 1;
    double total = 0;
    for (int64_t k = 0; k < taps.count; k++) {
        const int64_t position = first + wk_imin(k, last);
        double weight =
            weight_at(axis, ((double)position + 0.5 - step * ((double)i + 0.5)) / fmax(step, 1));
        if (k >= last) weight /= (double)(taps.count - last);
        taps.positions[k * taps.stride] = position;
        taps.weights[k * taps.stride] = weight;
        total += weight;
    }
    for (int64_t k = 0; total != 0 && k < taps.count; k++) taps.weights[k * taps.stride] /= total;
}

static int64_t count_taps(const wk_resizing *axis, double step) {
    if (!axis->antialias) return 2 * (int64_t)radius_of(axis->filter);
    int64_t most = 1, first;
    for (int64_t i = 0; i < axis->to; i++) most = wk_imax(most, window_of(axis, step, i, &first));
    return most;
}

static wk_tensor *new_table(wk_ctx *c, int64_t taps, int64_t length, wk_dtype dtype) {
    return wk_empty(c, WK_LIST(taps, length), WK_DTYPE(dtype), WK_DEVICE(WK_CPU));
}

bool wk_find_taps(wk_ctx *c, const wk_resizing *axis, wk_taps *taps) {
    // This comes first for every filter, so that a huge length fails before it is looped over.
    *taps = (wk_taps){new_table(c, 1, axis->to, WK_INT64), NULL};
    if (!taps->positions) return false;
    if (axis->filter <= WK_NEAREST_EXACT) {
        find_nearest(axis, (int64_t *)wk_tensor_data(taps->positions));
        return true;
    }
    const double step = step_of(axis);
    const int64_t count = count_taps(axis, step);
    *taps = (wk_taps){new_table(c, count, axis->to, WK_INT64),
                      new_table(c, count, axis->to, WK_FLOAT64)};
    if (!taps->positions || !taps->weights) return false;
    for (int64_t i = 0; i < axis->to; i++) {
        const column own = {(int64_t *)wk_tensor_data(taps->positions) + i,
                            (double *)wk_tensor_data(taps->weights) + i, count, axis->to};
        (axis->antialias ? smooth : interpolate)(axis, step, i, own);
    }
    return true;
}

wk_tensor *wk_find_window_taps(wk_ctx *c, const wk_tensor *images, int dim, int64_t from,
                               int64_t to, wk_taps *taps) {
    const int64_t count = wk_divide_up(from, to) + (from % to != 0);
    if (count > wk_most_taps_for(images, to)) return NULL;
    *taps = (wk_taps){new_table(c, count, to, WK_INT64), new_table(c, count, to, WK_FLOAT64)};
    wk_tensor *lengths = new_table(c, 1, to, WK_INT64);
    if (!wk_fill_with(c, taps->weights, &wk_one) || !lengths) return NULL;
    int64_t *positions = (int64_t *)wk_tensor_data(taps->positions);
    for (int64_t i = 0; i < to; i++) {
        const wk_span window = wk_adaptive_window(from, to, i);
        ((int64_t *)wk_tensor_data(lengths))[i] = window.end - window.begin;
        for (int64_t k = 0; k < count; k++)
            positions[k * to + i] = window.begin + k < window.end ? window.begin + k : -1;
    }
    const int64_t sizes[] = {to, 1, 1};
    return wk_view(c, lengths, sizes, (size_t)(images->ndim - dim));
}

bool wk_transpose_taps(wk_ctx *c, wk_taps taps, int64_t length, int64_t most, wk_taps *transposed,
                       int64_t *span) {
    const int64_t count = taps.positions->sizes[0], to = taps.positions->sizes[1];
    const wk_tensor *dense = wk_contiguous(c, taps.positions);
    const wk_tensor *wide =
        taps.weights ? wk_contiguous(c, wk_to_dtype(c, taps.weights, WK_FLOAT64)) : NULL;
    const wk_tensor *tally = wk_zero_(c, new_table(c, 1, length, WK_INT64));
    if (!tally) return false;
    const int64_t *positions = (const int64_t *)wk_tensor_data(dense);
    int64_t *counts = (int64_t *)wk_tensor_data(tally), longest = 1;
    for (int64_t i = 0; i < count * to; i++)
        if (positions[i] >= 0) longest = wk_imax(longest, ++counts[positions[i]]);
    if (longest > most) return false;

    *transposed = (wk_taps){new_table(c, longest, length, WK_INT64),
                            new_table(c, longest, length, WK_FLOAT64)};
    if (!wk_ready(c)) return false;
    int64_t *results = (int64_t *)wk_tensor_data(transposed->positions);
    double *weights = (double *)wk_tensor_data(transposed->weights);
    memset(results, -1, (size_t)(longest * length) * sizeof *results);
    memset(weights, 0, (size_t)(longest * length) * sizeof *weights);
    memset(counts, 0, (size_t)length * sizeof *counts);
    *span = 0;
    for (int64_t i = 0; i < to; i++)
        for (int64_t k = i; k < count * to; k += to) {
            if (positions[k] < 0) continue;
            const int64_t place = counts[positions[k]]++ * length + positions[k];
            results[place] = i;
            weights[place] = wide ? ((const double *)wk_tensor_data(wide))[k] : 1;
            *span = wk_imax(*span, i + 1 - results[positions[k]]);
        }
    return true;
}

int wk_fix_weights(const wk_taps *taps) {
    const int64_t *positions = (const int64_t *)wk_tensor_data(taps->positions);
    double *weights = (double *)wk_tensor_data(taps->weights), greatest = 0;
    const int64_t length = taps->weights->sizes[1], count = wk_tensor_numel(taps->weights);
    for (int64_t i = 0; i < count; i++) {
        if (i >= length && positions[i] == positions[i - length]) { // merge them before rounding
            weights[i] += weights[i - length];
            weights[i - length] = 0;
        }
        greatest = fmax(greatest, weights[i]);
    }
    int shift = 0;
    while (shift < MAX_SHIFT && round(ldexp(greatest, shift + 1)) < 1 << WEIGHT_BITS) shift++;
    for (int64_t i = 0; i < count; i++) weights[i] = round(weights[i] * (1 << shift));
    return shift;
}
