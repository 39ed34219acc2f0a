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
    TILE_ROWS = 32,     // rows of activations that share one unpacking of the weights
    OUTLIER_FACTOR = 4, // an outlier's scale over the geometric mean of its row's
};

// Estimates of the time that steps take, in nanoseconds. They decide how many threads are used.
static const double NS_TO_ROUND_STRIP = 10, NS_TO_MULTIPLY_STRIP = 3;

/** What rounding left over from one strip of activations, itself rounded. */
typedef struct {
    wk_activations rest;
    int64_t group, strip;
} residual;

typedef struct {
    const wk_quantized *weight;
    const float *input, *bias;
    float *output;
    int64_t rows, strips;
    wk_activations *rounded; // by tile, then strip, then row
    residual *residuals;     // `max_residuals` for each row
    int64_t *residual_counts, max_residuals;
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

/** The scale above which a strip counts as an outlier; at most `max_residuals` strips do. The
 *  geometric mean comes from the floats' bits, which are nearly their logarithms. */
static float outlier_threshold(const wk_activations *rounded, int64_t strips, int64_t pitch,
                               int64_t max_residuals) {
    uint64_t logarithms = 0, count = 0;
    for (int64_t i = 0; i < strips; i++) {
        logarithms += wk_bits_of_float(rounded[i * pitch].scale);
        count += rounded[i * pitch].scale != 0;
    }
    if (!count) return 0;
    float threshold = OUTLIER_FACTOR * wk_float_of_bits((uint32_t)(logarithms / count));
    // A few tiny scales can drag the mean below all the others.
    while (count_above(rounded, strips, pitch, threshold) > max_residuals) threshold *= 2;
    return threshold;
}

static void round_row(const linear_job *job, int64_t row) {
    const struct wk_lowbit_kernels *kernels = wk_lowbit();
    const wk_quantized *weight = job->weight;
    const float *x = job->input + row * weight->meta.columns;
    int64_t first_row = row - row % TILE_ROWS, pitch = rows_of_tile(job, first_row);
    int64_t per_group = weight->first.strips_per_group, count = 0;
    wk_activations *rounded = job->rounded + first_row * job->strips + row % TILE_ROWS,
                   *next = rounded;
    for (int64_t group = 0; group < weight->first.groups; group++)
        for (int64_t strip = 0; strip < per_group; strip++, next += pitch) {
            wk_columns columns = wk_strip_columns(weight, group, strip);
            kernels->round_activations(next, x + columns.first, columns.count, NULL);
        }

    float threshold = outlier_threshold(rounded, job->strips, pitch, job->max_residuals),
          rest[WK_STRIP];
    for (int64_t i = 0; i < job->strips; i++) {
        if (!(rounded[i * pitch].scale > threshold)) continue;
        residual *more = &job->residuals[row * job->max_residuals + count++];
        more->group = i / per_group;
        more->strip = i % per_group;
        wk_columns columns = wk_strip_columns(weight, more->group, more->strip);
        kernels->round_activations(&more->rest, x + columns.first, columns.count, rest);
        kernels->round_activations(&more->rest, rest, WK_STRIP, NULL);
    }
    job->residual_counts[row] = count;
}

static void round_rows(void *job, int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; row++) round_row(job, row);
}

static void add_residuals(const linear_job *job, int64_t number, int64_t row, float *sums) {
    const residual *more = &job->residuals[row * job->max_residuals];
    for (int64_t i = 0; i < job->residual_counts[row]; i++) {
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
    int64_t lanes = weight->panel_rows, outputs = weight->meta.rows;
    for (int64_t task = begin; task < end; task++) {
        int64_t first_row = task / weight->panels * TILE_ROWS, number = task % weight->panels;
        int64_t rows = rows_of_tile(job, first_row), first = number * lanes;
        wk_panel panel = wk_panel_at(weight, number, 0);
        memset(sums, 0, (size_t)(rows * lanes) * sizeof *sums);
        wk_lowbit()->multiply(sums, &panel, job->rounded + first_row * job->strips, rows);
        for (int64_t row = 0, count = wk_imin(lanes, outputs - first); row < rows; row++) {
            float *its = sums + row * lanes,
                  *output = job->output + (first_row + row) * outputs + first;
            add_residuals(job, number, first_row + row, its);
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
        .rows = wk_tensor_numel(output) / weight->meta.rows,
        .strips = weight->first.groups * weight->first.strips_per_group,
    };
    job.max_residuals = wk_divide_up(job.strips, 2);
    size_t rows = (size_t)job.rows;
    job.residual_counts =
        wk_scratch(c, rows * (sizeof(int64_t) + (size_t)job.max_residuals * sizeof(residual) +
                              (size_t)job.strips * sizeof(wk_activations)));
    if (!job.residual_counts) return false;
    job.residuals = (residual *)(job.residual_counts + job.rows);
    job.rounded = (wk_activations *)(job.residuals + job.rows * job.max_residuals);

    int64_t tasks = wk_divide_up(job.rows, TILE_ROWS) * weight->panels;
    double strips = (double)job.rows * (double)job.strips,
           nanoseconds = NS_TO_MULTIPLY_STRIP * strips * (double)weight->panels;
    wk_storage *storages[] = {input->storage, bias ? bias->storage : NULL};
    wk_cpu_work work = wk_cpu_begin(c, nanoseconds, storages, bias ? 2 : 1);
    wk_parallel_for(c->threads, job.rows, 1, NS_TO_ROUND_STRIP * strips, round_rows, &job);
    wk_parallel_for(c->threads, tasks, 1, nanoseconds, multiply_panels, &job);
    wk_cpu_end(work);
    return true;
}

static bool check_shapes(wk_ctx *c, const wk_tensor *input, const wk_quantized *weight,
                         const wk_tensor *bias) {
    int64_t sizes[] = {weight->meta.rows, weight->meta.columns};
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
    shape.sizes[shape.ndim - 1] = weight->meta.rows;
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
