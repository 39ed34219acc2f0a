/** The fused kernels of one instruction set, and the jobs that they are given.
 *
 *  A line is worked on in a few passes. A pass goes by blocks, whose results are combined in order,
 *  so it gives the same bits whether one thread takes all of its blocks or several share them. */
#pragma once

#include "base/pool.h"
#include "cpu/kernels.h"

enum { WK_LINE_BLOCK = 2048 }; // elements; few enough to be summed in their own precision

typedef struct {
    double first, second;
} wk_line_totals;

/** Does elements begin to end - 1 of a line, which make one block. */
typedef wk_line_totals (*wk_line_pass)(const void *line, int64_t begin, int64_t end);

/** Dense [outer, length, inner] elements, with the lines along the middle. */
typedef struct {
    const void *input;
    void *output;
    int64_t outer, length, inner;

    bool takes_log; // for softmax

    bool centers; // for normalize
    double eps;
    const void *weight, *bias;

    const void *grad; // for its backward pass, whose ranges count parts
    void *weight_sums;
    int64_t lines_in_part;

    struct {
        const void *values;
        int64_t count;
    } statistics[3]; // for standardize: the means, scales and biases

    int64_t band; // where inner > 1: how many neighbouring lines are taken together

    // Where the threads share each line: room for the totals of its blocks. Else NULL.
    wk_line_totals *blocks;
    int threads;
    double nanoseconds_for_pass;
} wk_lines_job;

enum { WK_WIDEST_BAND = 1024 };

/** Runs a pass over a whole line. Adds up the blocks' totals, or keeps the greatest first one. */
wk_line_totals wk_cpu_pass_by_blocks(const wk_lines_job *job, wk_line_pass pass, const void *line,
                                     bool keeps_greatest);

/** By dtype. Each takes a wk_lines_job. */
struct wk_nn_kernels {
    wk_range_function softmax_of_lines[WK_DTYPE_END]; // for an inner size of 1
    wk_range_function softmax_of_bands[WK_DTYPE_END];
    wk_range_function normalize_lines[WK_DTYPE_END];
    wk_range_function normalize_backward[WK_DTYPE_END];
    wk_range_function standardize_lines[WK_DTYPE_END];

    // These take the jobs of cpu/nn/layers.h.
    wk_range_function advance_cells[WK_DTYPE_END];
    wk_range_function project_cells[WK_DTYPE_END];
    wk_range_function sample_points[WK_DTYPE_END];
    wk_range_function resample_rows[WK_DTYPE_END], resample_bands[WK_DTYPE_END];
    wk_range_function sum_bags[WK_DTYPE_END];
    wk_range_function ctc_alphas[WK_DTYPE_END];
};
