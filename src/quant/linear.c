/** Multiplying activations by a quantised matrix, in integers.
 *
 *  Each strip of 32 activations is rounded to 8 bits with a scale of its own. Language models have
 *  a few activations hundreds of times the rest, which would wipe out their neighbours; so where a
 *  strip's scale stands out in its row, what the rounding left over is rounded and multiplied too.
 */
#include "base/half.h"
#include "quant/quant.h"

#include <stdalign.h>
#include <string.h>

enum {
    TILE_ROWS = 32,     // of activations, for which a strip of weights is unpacked once
    OUTLIER_FACTOR = 4, // over the geometric mean of a row's scales
};

typedef struct {
    wk_activations rest;
    int64_t group, strip;
} leftover;

typedef struct {
    const wk_quantized *weight;
    const float *input, *bias;
    float *output;
    int64_t rows, strips;
    wk_activations *rounded; // by tile, then strip, then row
    leftover *leftovers;     // `room` for each row
    int64_t *leftover_counts, room;
} linear_job;

static int64_t rows_of_tile(const linear_job *job, int64_t first_row) {
    return wk_imin(TILE_ROWS, job->rows - first_row);
}

static int64_t count_above(const wk_activations *rounded, int64_t strips, int64_t pitch,
                           float threshold) {
    int64_t count = 0;
    for (int64_t i = 0; i < strips; i++) count += rounded[i * pitch].scale > threshold;
    return count;
}

/** At most `room` scales are above it. The bits of a float are nearly its logarithm. */
static float outlier_threshold(const wk_activations *rounded, int64_t strips, int64_t pitch,
                               int64_t room) {
    uint64_t logarithms = 0, count = 0;
    for (int64_t i = 0; i < strips; i++) {
        logarithms += wk_bits_of_float(rounded[i * pitch].scale);
        count += rounded[i * pitch].scale != 0;
    }
    if (!count) return 0;
    float threshold = OUTLIER_FACTOR * wk_float_of_bits((uint32_t)(logarithms / count));
    // A few tiny scales can drag the mean below all the others.
    while (count_above(rounded, strips, pitch, threshold) > room) threshold *= 2;
    return threshold;
}

static void round_row(const linear_job *job, int64_t row) {
    const struct wk_lowbit_kernels *kernels = wk_lowbit();
    const wk_quantized *weight = job->weight;
    const float *x = job->input + row * weight->form.columns;
    int64_t first_row = row - row % TILE_ROWS, pitch = rows_of_tile(job, first_row);
    int64_t per_group = weight->first.strips_per_group, count = 0;
    wk_activations *rounded = job->rounded + first_row * job->strips + row % TILE_ROWS,
                   *next = rounded;
    for (int64_t group = 0; group < weight->first.groups; group++)
        for (int64_t strip = 0; strip < per_group; strip++, next += pitch) {
            wk_columns columns = wk_strip_columns(weight, group, strip);
            kernels->round_activations(next, x + columns.first, columns.count, NULL);
        }

    float threshold = outlier_threshold(rounded, job->strips, pitch, job->room), rest[WK_STRIP];
    for (int64_t i = 0; i < job->strips; i++) {
        if (!(rounded[i * pitch].scale > threshold)) continue;
        leftover *more = &job->leftovers[row * job->room + count++];
        more->group = i / per_group;
        more->strip = i % per_group;
        wk_columns columns = wk_strip_columns(weight, more->group, more->strip);
        kernels->round_activations(&more->rest, x + columns.first, columns.count, rest);
        kernels->round_activations(&more->rest, rest, WK_STRIP, NULL);
    }
    job->leftover_counts[row] = count;
}

static void round_rows(void *job, int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; row++) round_row(job, row);
}

static void add_leftovers(const linear_job *job, int64_t number, int64_t row, float *sums) {
    const leftover *more = &job->leftovers[row * job->room];
    for (int64_t i = 0; i < job->leftover_counts[row]; i++) {
        wk_panel strip = wk_panel_at(job->weight, number, more[i].group);
        strip.codes += more[i].strip * job->weight->strip_bytes;
        strip.groups = strip.strips_per_group = 1;
        wk_lowbit()->multiply(sums, &strip, &more[i].rest, 1);
    }
}

/** A task is one tile of rows by one panel. */
static void multiply_panels(void *argument, int64_t begin, int64_t end) {
    const linear_job *job = argument;
    const wk_quantized *weight = job->weight;
    alignas(WK_CACHE_LINE) float sums[TILE_ROWS * WK_MAX_PANEL_ROWS];
    int64_t lanes = weight->panel_rows, outputs = weight->form.rows;
    for (int64_t task = begin; task < end; task++) {
        int64_t first_row = task / weight->panels * TILE_ROWS, number = task % weight->panels;
        int64_t rows = rows_of_tile(job, first_row), first = number * lanes;
        wk_panel panel = wk_panel_at(weight, number, 0);
        memset(sums, 0, (size_t)(rows * lanes) * sizeof *sums);
        wk_lowbit()->multiply(sums, &panel, job->rounded + first_row * job->strips, rows);
        for (int64_t row = 0, count = wk_imin(lanes, outputs - first); row < rows; row++) {
            float *its = sums + row * lanes,
                  *output = job->output + (first_row + row) * outputs + first;
            add_leftovers(job, number, first_row + row, its);
            for (int64_t i = 0; i < count; i++)
                output[i] = job->bias ? its[i] + job->bias[first + i] : its[i];
        }
    }
}

static bool multiply(wk_ctx *c, const wk_quantized *weight, const wk_tensor *input,
                     const wk_tensor *bias, wk_tensor *output) {
    linear_job job = {
        .weight = weight,
        .input = (const float *)wk_tensor_data(input),
        .bias = bias ? (const float *)wk_tensor_data(bias) : NULL,
        .output = (float *)wk_tensor_data(output),
        .rows = wk_tensor_numel(output) / weight->form.rows,
        .strips = weight->first.groups * weight->first.strips_per_group,
    };
    job.room = wk_divide_up(job.strips, 2);
    size_t rows = (size_t)job.rows;
    job.leftover_counts =
        wk_scratch(c, rows * (sizeof(int64_t) + (size_t)job.room * sizeof(leftover) +
                              (size_t)job.strips * sizeof(wk_activations)));
    if (!job.leftover_counts) return false;
    job.leftovers = (leftover *)(job.leftover_counts + job.rows);
    job.rounded = (wk_activations *)(job.leftovers + job.rows * job.room);

    int64_t tasks = wk_divide_up(job.rows, TILE_ROWS) * weight->panels;
    double strips = (double)job.rows * (double)job.strips,
           nanoseconds = 3 * strips * (double)weight->panels;
    wk_storage *storages[] = {input->storage, bias ? bias->storage : NULL};
    wk_cpu_work work = wk_cpu_begin(c, nanoseconds, storages, bias ? 2 : 1);
    wk_parallel_for(c->threads, job.rows, 1, 10 * strips, round_rows, &job);
    wk_parallel_for(c->threads, tasks, 1, nanoseconds, multiply_panels, &job);
    wk_cpu_end(work);
    return true;
}

static bool check_shapes(wk_ctx *c, const wk_tensor *input, const wk_quantized *weight,
                         const wk_tensor *bias) {
    int64_t sizes[] = {weight->form.rows, weight->form.columns};
    if (!input->ndim || input->sizes[input->ndim - 1] != sizes[1])
        return wk_fail(c, WK_ESHAPE,
                       "the input, of shape %s, must end in the last size of the weight's %s",
                       wk_shape_text(input).chars, wk_ints_text(sizes, 2).chars);
    if (bias && !wk_has_sizes(bias, 1, sizes))
        return wk_fail(c, WK_ESHAPE, "the bias must have shape %s, not %s",
                       wk_ints_text(sizes, 1).chars, wk_shape_text(bias).chars);
    const wk_tensor *wrong = !wk_dtype_is_float(input->dtype)          ? input
                             : bias && !wk_dtype_is_float(bias->dtype) ? bias
                                                                       : NULL;
    return !wrong || wk_fail(c, WK_EDTYPE, "the %s must be of a floating-point dtype, not %s",
                             wrong == input ? "input" : "bias", wk_dtype_name(wrong->dtype));
}

wk_tensor *wk_op_quantized_linear(wk_ctx *c, wk_tensor *input, const wk_quantized *weight,
                                  wk_tensor *bias) {
    if (!check_shapes(c, input, weight, bias)) return NULL;
    wk_dtype dtype = input->dtype;
    wk_shape shape = wk_shape_of(input);
    shape.sizes[shape.ndim - 1] = weight->form.rows;
    if (bias) bias = wk_tensor_alias(c, bias); // keeps its shape while other threads run
    input = wk_dense_as(c, input, WK_FLOAT32);
    bias = wk_dense_as(c, bias, WK_FLOAT32);
    if (!wk_ready(c)) return NULL;
    wk_tensor *output = wk_new_with(c, (wk_ints){shape.sizes, (size_t)shape.ndim},
                                    &(wk_options){.device = WK_CPU}, WK_FLOAT32);
    if (!output || (wk_tensor_numel(output) && !multiply(c, weight, input, bias, output)))
        return NULL;
    return dtype == WK_FLOAT32 ? output : wk_to_dtype(c, output, dtype);
}
