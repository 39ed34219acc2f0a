/** Rows of a quantised matrix as numbers: all of them, or those that indices name. */
#include "base/half.h"
#include "quant/quant.h"

#include <math.h>
#include <string.h>

// Estimates for one element, which decide how many threads are used. A lookup is slower because it
// may unpack a whole panel's strips for one row.
static const double NS_TO_LOOK_UP = 2, NS_TO_DECODE = 0.5;

typedef struct {
    const wk_quantized *weight;
    const int64_t *indices; // NULL for every row, and then the job counts panels
    float *rows;
} rows_job;

static void decode(const wk_quantized *weight, const wk_panel *panel, int64_t lane,
                   const uint8_t *restrict codes, int64_t count, float *restrict values) {
    const wk_lowbit_format *f = &weight->format;
    float scale = f->has_wide_scales
                      ? ((const float *)panel->scales)[lane]
                      : wk_bfloat16_to_float(((const uint16_t *)panel->scales)[lane]);
    int zero = panel->zeros ? panel->zeros[lane] : 1 << (f->bits - 1);
    if (f->has_levels)
        for (int64_t i = 0; i < count; i++) values[i] = scale * (float)f->levels[codes[i]];
    else
        for (int64_t i = 0; i < count; i++) values[i] = scale * (float)(codes[i] - zero);
}

/** Undoes the rotation. The outer codes may lie past the greatest weight, and so out of range. */
static void restore(const wk_quantized *weight, float *restrict row) {
    const int64_t columns = weight->meta.columns;
    const float *factors = wk_factors_of(weight), limit = weight->max_weight;
    if (factors) wk_lowbit()->rotate(row, row, NULL, columns);
    for (int64_t i = 0; factors && i < columns; i++) row[i] *= factors[i];
    for (int64_t i = 0; i < columns; i++) {
        const float value = row[i] < -limit ? -limit : row[i];
        row[i] = value > limit ? limit : value;
    }
}

/** Whole bytes need no unpacking, so one row's can be read without the rest of the strip. */
static void read_lane(uint8_t *codes, const char *strip, int64_t lane, int64_t lanes) {
    for (int64_t i = 0; i < WK_STRIP; i += WK_QUAD)
        memcpy(codes + i, strip + i * lanes + lane * WK_QUAD, WK_QUAD);
}

/** Decodes rows that all lie in one panel. */
static void decode_rows(const wk_quantized *weight, int64_t first, int64_t count, float *rows) {
    int64_t number = first / weight->panel_rows, first_lane = first % weight->panel_rows;
    for (int64_t group = 0; group < weight->format.groups; group++) {
        wk_panel panel = wk_panel_at(weight, number, group);
        for (int64_t strip = 0; strip < weight->format.strips_per_group; strip++) {
            uint8_t codes[WK_MAX_PANEL_ROWS][WK_STRIP];
            const char *packed = panel.codes + strip * weight->strip_bytes;
            if (count == 1 && weight->format.bits == WK_MAX_BITS)
                read_lane(codes[first_lane], packed, first_lane, weight->panel_rows);
            else
                wk_lowbit()->unpack_strip(codes[0], packed, weight->format.bits);
            wk_columns columns = wk_strip_columns(weight, group, strip);
            for (int64_t i = 0; i < count; i++)
                decode(weight, &panel, first_lane + i, codes[first_lane + i], columns.count,
                       rows + i * weight->meta.columns + columns.first);
        }
    }
    for (int64_t i = 0; i < count; i++) restore(weight, rows + i * weight->meta.columns);
}

static void decode_range(void *argument, int64_t begin, int64_t end) {
    const rows_job *job = argument;
    const wk_quantized *weight = job->weight;
    for (int64_t i = begin; i < end; i++) {
        int64_t row = job->indices ? i : i * weight->panel_rows;
        float *target = job->rows + row * weight->meta.columns;
        if (job->indices)
            decode_rows(weight, job->indices[i], 1, target);
        else
            decode_rows(weight, row, wk_imin(weight->panel_rows, weight->meta.rows - row), target);
    }
}

/** `indices` is NULL, or a new tensor of rows that the matrix has. */
static wk_tensor *read_rows(wk_ctx *c, const wk_quantized *weight, const wk_tensor *indices) {
    int64_t sizes[WK_MAX_DIMS + 1] = {weight->meta.rows};
    int ndim = indices ? indices->ndim : 1;
    for (int d = 0; indices && d < ndim; d++) sizes[d] = indices->sizes[d];
    sizes[ndim] = weight->meta.columns;
    wk_tensor *rows = wk_empty(c, sizes, (size_t)ndim + 1, WK_DTYPE(WK_FLOAT32));
    if (rows && wk_tensor_numel(rows)) {
        rows_job job = {weight, indices ? (const int64_t *)wk_tensor_data(indices) : NULL,
                        (float *)wk_tensor_data(rows)};
        wk_quant_run(c, NULL, indices ? wk_tensor_numel(indices) : weight->panels,
                     (indices ? NS_TO_LOOK_UP : NS_TO_DECODE) * (double)wk_tensor_numel(rows),
                     decode_range, &job);
    }
    return wk_to_dtype(c, rows, weight->meta.dtype);
}

wk_tensor *wk_op_dequantize(wk_ctx *c, const wk_quantized *weight) {
    return read_rows(c, weight, NULL);
}

wk_tensor *wk_op_quantized_embedding(wk_ctx *c, wk_tensor *indices, const wk_quantized *weight) {
    if (indices->dtype != WK_INT64 && indices->dtype != WK_INT32)
        return wk_fail(c, WK_EDTYPE, "indices must be int64 or int32, not %s",
                       wk_dtype_name(indices->dtype));
    indices = wk_clone(c, wk_dense_as(c, indices, WK_INT64)); // which no other thread can change
    if (!indices) return NULL;
    const int64_t *rows = (const int64_t *)wk_tensor_data(indices);
    for (int64_t i = 0, count = wk_tensor_numel(indices); i < count; i++)
        if (rows[i] < 0 || rows[i] >= weight->meta.rows)
            return wk_fail(c, WK_EINDEX, "index %" PRId64 " is out of range for %" PRId64 " rows",
                           rows[i], weight->meta.rows);
    return read_rows(c, weight, indices);
}
