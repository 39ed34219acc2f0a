/** What the two methods of a Fourier transform share. */
#pragma once

#include "base/assume.h"
#include "cpu/fourier/tables.h"
#include "cpu/stages.h"

typedef struct {
    const wk_fourier_kernels *kernels;
    int64_t lanes, real_bytes;
    wk_fourier_pass pass;
    int64_t core; // the length that the butterflies see: the pass's, or that of its convolution

    // A long line is a matrix. Its columns are transformed, and then those of the transpose.
    wk_fourier_pass columns, rows;

    // The lines are `runs` runs of `run_length` each, at one stride from each other.
    wk_fourier_lines input, output;
    int64_t runs, run_length;
    int outer_dims;
    struct {
        int64_t size, input_stride, output_stride;
    } outer[WK_MAX_DIMS];
} wk_fourier_job;

/** The lines of a run, from one of them on. */
WK_INLINE void wk_find_lines(const wk_fourier_job *job, int64_t run, int64_t first,
                             wk_fourier_lines *input, wk_fourier_lines *output) {
    *input = job->input;
    *output = job->output;
    input->data += first * input->line_stride * job->real_bytes;
    output->data += first * output->line_stride * job->real_bytes;
    for (int d = job->outer_dims; d--; run /= job->outer[d].size) {
        const int64_t steps = run % job->outer[d].size * job->real_bytes;
        input->data += steps * job->outer[d].input_stride;
        output->data += steps * job->outer[d].output_stride;
    }
}

/** For each complex element of the job's core, on one thread. */
WK_INLINE double wk_fourier_nanoseconds(const wk_fourier_job *job) {
    return 12.0 / (double)job->lanes;
}

WK_INLINE size_t wk_lane_scratch(const wk_fourier_job *job, const wk_fourier_pass *pass) {
    wk_assume(pass->radices);
    const bool needs_spare = pass->chirp || pass->kind != WK_FOURIER_COMPLEX;
    return (size_t)((needs_spare ? 4 : 2) * wk_fourier_buffer(pass) * job->lanes * job->real_bytes);
}

// long_lines.c

/** Sets the job's `columns` and `rows`. */
void wk_plan_long_lines(wk_ctx *c, wk_fourier_job *job, wk_held_tables *held);

/** The bytes that one line's intermediate results need. */
size_t wk_long_line_bytes(const wk_fourier_job *job);

/** Who does a line's steps: the calling thread, or if there is a `team`, all of its threads. */
typedef struct {
    const wk_schedule *team;
    char *scratch; // for the kernel `lanes`, or the team's workspaces
} wk_line_workers;

void wk_transform_long_line(const wk_fourier_job *job, int64_t line, char *buffers,
                            wk_line_workers workers);
