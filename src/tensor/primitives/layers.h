/** Recurrent layers, sampling at points, resizing, bags of embeddings and CTC. Unless it says
 * otherwise, an operand is row-major and not empty, and all are float32 or all float64. */
#pragma once

#include "tensor/task.h"

typedef enum { WK_RNN_TANH, WK_RNN_RELU, WK_GRU, WK_LSTM } wk_cell_kind;

WK_INLINE int wk_gate_count(wk_cell_kind kind) {
    return kind == WK_LSTM ? 4 : kind == WK_GRU ? 3 : 1;
}

/** The gates, [rows, gates * units], are the products with the inputs of each step in turn. The
 *  states have `batch` rows that the caller fills, and then a row for each of those. A row of
 *  states holds h, and then an LSTM's cells. The weight is [gates * units, outputs]. Only a GRU has
 *  a bias, and only an LSTM a projection, [outputs, units]; both may be absent. */
enum { WK_RECUR_STATES, WK_RECUR_GATES, WK_RECUR_WEIGHT, WK_RECUR_BIAS, WK_RECUR_PROJECTION };

/** Step t advances the first batch_sizes[t] sequences, which do not increase in number. */
typedef struct {
    wk_problem base;
    wk_cell_kind kind;
    bool reverse;
    int64_t batch, units, outputs, steps, rows;
    const int64_t *batch_sizes; // lasts as long as the problem; NULL if each is `batch`
} wk_recur_problem;

// In ATen's order.
typedef enum { WK_SAMPLE_LINEAR, WK_SAMPLE_NEAREST, WK_SAMPLE_CUBIC } wk_sample_mode;
typedef enum { WK_BEYOND_ZEROS, WK_BEYOND_BORDER, WK_BEYOND_REFLECTION } wk_sample_padding;

/** The result is [batch, channels, points], and the points are [batch, points, dims]. The images
 *  have any strides that keep one channel within INT32_MAX elements. */
enum { WK_SAMPLE_RESULT, WK_SAMPLE_IMAGES, WK_SAMPLE_POINTS };

typedef struct {
    wk_problem base;
    wk_sample_mode mode;
    wk_sample_padding padding;
    bool align_corners;
    int dims;
    int64_t batch, channels, points, image_stride, channel_stride;
    int64_t sizes[3], strides[3]; // in the order of a point's coordinates
} wk_sample_problem;

#define WK_CUBIC_SLOPE (-0.75) // of the cubic filter, at a distance of 1

/** From [outer, from, inner] to [outer, to, inner]. Each row of the result is a weighted sum of
 *  rows of the input. Their int64 positions and the weights are [taps, to]. A result's positions
 *  never fall, and are valid, except that -1 fills the rest of a list that is shorter. If the rows
 *  are not long, those of one result span at most WK_MAX_RESAMPLED_SPAN elements. For bytes, the
 *  weights are int32 with `shift` bits of fraction, and the results are rounded and clamped. */
enum { WK_RESAMPLE_RESULT, WK_RESAMPLE_INPUT, WK_RESAMPLE_POSITIONS, WK_RESAMPLE_WEIGHTS };
enum { WK_MAX_RESAMPLED_TAPS = 64, WK_LONG_RESAMPLED_ROW = 16, WK_MAX_RESAMPLED_SPAN = 512 };

typedef struct {
    wk_problem base;
    int64_t outer, from, to, inner, taps;
    int shift;
} wk_resample_problem;

/** The result and the weight may be 16-bit floats, and the scales, which may be absent, are of
 *  their compute dtype. Bag i has the int64 indices from bounds[i] to bounds[i + 1] - 1. An index
 *  outside the weight is an error. */
enum { WK_BAGS_RESULT, WK_BAGS_WEIGHT, WK_BAGS_INDICES, WK_BAGS_BOUNDS, WK_BAGS_SCALES };

typedef struct {
    wk_problem base;
    bool averages;
    int64_t bags, indices, rows, columns, row_stride, padding_idx;
} wk_bags_problem;

/** The alphas are [1 + steps, batch, WK_CTC_MARGIN + states]. The caller fills the first step and
 *  the margins. Then alpha[t + 1, s] = emissions[t, s] + the logsumexp of alpha[t, s],
 *  alpha[t, s - 1] and alpha[t, s - 2] + penalties[s]. */
enum { WK_CTC_ALPHAS, WK_CTC_EMISSIONS, WK_CTC_PENALTIES };
enum { WK_CTC_MARGIN = 2 };

typedef struct {
    wk_problem base;
    int64_t steps, batch, states;
} wk_ctc_problem;
