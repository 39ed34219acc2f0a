/** Choosing scales and codes. */
#include "base/half.h"
#include "quant/rotated.h"

#include <float.h>
#include <math.h>
#include <string.h>

static const double NS_PER_WEIGHT = 4; // an estimate, which decides how many threads are used

typedef enum { SEARCH, SYMMETRIC, ASYMMETRIC, ROTATED, RULE_COUNT } rule;

static const char *const RULE_NAMES[] = {"search", "symmetric", "asymmetric", "rotated"};

typedef struct {
    wk_quantized_meta meta;
    rule rule;
    const float *weights;
    uint8_t *codes, *zeros;
    char *scales;
} quantize_job;

typedef struct {
    float scale, zero;
} grid;

/** torchao's two rules, in its float32 arithmetic. */
static grid span_range(const float *weights, int64_t count, int bits, rule how) {
    float low = 0, high = 0, last = (float)((1 << bits) - 1), middle = (float)(1 << (bits - 1));
    for (int64_t i = 0; i < count; i++) {
        low = weights[i] < low ? weights[i] : low;
        high = weights[i] > high ? weights[i] : high;
    }
    if (how == SYMMETRIC) return (grid){fmaxf(fmaxf(-low, high) / (last / 2), FLT_MIN), middle};
    float scale =
        fmaxf(isinf(high - low) ? high / last - low / last : (high - low) / last, FLT_MIN);
    return (grid){scale, fminf(-nearbyintf(low / scale), last)};
}

static void quantize_rows(void *argument, int64_t begin, int64_t end) {
    const quantize_job *job = argument;
    const struct wk_lowbit_kernels *kernels = wk_lowbit();
    wk_quantized_meta meta = job->meta;
    float max_weight = wk_max_weight(&meta);
    int64_t groups = wk_group_count(&meta);
    for (int64_t row = begin; row < end; row++)
        for (int64_t group = 0, at = row * groups; group < groups; group++, at++) {
            int64_t column = group * meta.group_size, start = row * meta.columns + column;
            int64_t count = wk_imin(meta.group_size, meta.columns - column);
            const float *weights = job->weights + start;
            grid chosen = {0, (float)(1 << (meta.bits - 1))};
            if (job->rule == SEARCH) {
                chosen.scale = kernels->search_scale(weights, count, meta.bits, max_weight);
                ((uint16_t *)job->scales)[at] = wk_float_to_bfloat16(chosen.scale);
            } else {
                chosen = span_range(weights, count, meta.bits, job->rule);
                ((float *)job->scales)[at] = chosen.scale;
                if (job->zeros) job->zeros[at] = (uint8_t)chosen.zero;
            }
            kernels->encode(job->codes + start, weights, count,
                            chosen.scale != 0 ? 1 / chosen.scale : 0, chosen.zero,
                            (float)((1 << meta.bits) - 1));
        }
}

bool wk_check_finite(wk_ctx *c, wk_tensor *matrix, const char *name) {
    if (!matrix || !wk_tensor_numel(matrix) ||
        isfinite(wk_item_float(c, wk_norm(c, matrix, WK_P(INFINITY)))))
        return wk_ready(c);
    int64_t at = wk_item_int(c, wk_argmin(c, wk_isfinite(c, matrix))), columns = matrix->sizes[1];
    double value =
        wk_item_float(c, wk_index(c, matrix, WK_INDEX(WK_AT(at / columns), WK_AT(at % columns))));
    return wk_fail(c, WK_EVALUE, "the %s at [%" PRId64 ", %" PRId64 "] is %s", name, at / columns,
                   at % columns, isnan(value) ? "NaN" : "infinite in float32");
}

static bool find_rule(wk_ctx *c, const char *name, rule *found) {
    for (*found = SEARCH; *found < RULE_COUNT; ++*found)
        if (strcmp(name, RULE_NAMES[*found]) == 0) return true;
    return wk_fail(c, WK_EARGUMENT,
                   "rule must be 'rotated', 'search', 'symmetric' or 'asymmetric', not %s",
                   wk_quote(name).chars);
}

static wk_tensor *checked_gram(wk_ctx *c, wk_tensor *gram, int64_t inputs) {
    const int64_t sizes[] = {inputs, inputs};
    if (!wk_dtype_is_float(gram->dtype))
        return wk_fail(c, WK_EDTYPE, "the Gram matrix must be of a floating-point dtype, not %s",
                       wk_dtype_name(gram->dtype));
    if (!wk_has_sizes(gram, 2, sizes))
        return wk_fail(c, WK_ESHAPE, "the Gram matrix must have shape %s, not %s",
                       wk_ints_text(sizes, 2).chars, wk_shape_text(gram).chars);
    gram = wk_dense_as(c, gram, WK_FLOAT32);
    return wk_check_finite(c, gram, "element of the Gram matrix") ? gram : NULL;
}

/** Rotation needs some of float32's range on either side of the weights. */
static bool can_be_rotated(wk_ctx *c, wk_tensor *weight) {
    if (!wk_tensor_numel(weight)) return false;
    const double largest = wk_item_float(c, wk_norm(c, weight, WK_P(INFINITY)));
    return largest >= 0x1p-100 && largest <= 0x1p100;
}

wk_quantized *wk_op_quantize(wk_ctx *c, wk_tensor *weight, int64_t bits, int64_t group_size,
                             const char *rule_name, bool is_transposed, wk_tensor *gram,
                             int64_t gram_rows) {
    quantize_job job;
    if (!wk_check_quantized_meta(c, bits, group_size, weight->dtype) ||
        !find_rule(c, rule_name, &job.rule))
        return NULL;
    if (gram && job.rule != ROTATED)
        return wk_fail(c, WK_EARGUMENT, "only the rule 'rotated' takes a Gram matrix");
    if (gram_rows < 0)
        return wk_fail(c, WK_EARGUMENT, "gram_rows must be at least 0, not %" PRId64, gram_rows);
    if (weight->ndim != 2)
        return wk_fail(c, WK_ESHAPE, "needs a matrix, not shape %s", wk_shape_text(weight).chars);
    job.meta = (wk_quantized_meta){weight->sizes[is_transposed],
                                   weight->sizes[!is_transposed],
                                   group_size,
                                   (int)bits,
                                   weight->dtype,
                                   is_transposed};
    weight = wk_dense_as(c, is_transposed ? wk_t(c, weight) : weight, WK_FLOAT32);
    // Check in the caller's orientation, so that a message gives the caller's coordinates.
    if (!weight || !wk_check_finite(c, is_transposed ? wk_t(c, weight) : weight, "weight"))
        return NULL;

    if (gram && !(gram = checked_gram(c, gram, job.meta.columns))) return NULL;
    if (job.rule == ROTATED && can_be_rotated(c, weight))
        return wk_quantize_rotated(c, &job.meta, weight, gram, gram_rows);
    if (job.rule == ROTATED) job.rule = SEARCH;

    int64_t sizes[] = {job.meta.rows, wk_group_count(&job.meta)};
    wk_tensor *codes = wk_empty(c, weight->sizes, 2, WK_DTYPE(WK_UINT8));
    wk_tensor *scales =
        wk_empty(c, sizes, 2, WK_DTYPE(job.rule == SEARCH ? WK_BFLOAT16 : WK_FLOAT32));
    wk_tensor *zeros = job.rule == ASYMMETRIC ? wk_empty(c, sizes, 2, WK_DTYPE(WK_UINT8)) : NULL;
    if (!wk_ready(c)) return NULL;
    job.weights = (const float *)wk_tensor_data(weight);
    job.codes = (uint8_t *)wk_tensor_data(codes);
    job.scales = wk_tensor_data(scales);
    job.zeros = zeros ? (uint8_t *)wk_tensor_data(zeros) : NULL;
    if (job.meta.columns)
        wk_quant_run(c, weight, job.meta.rows, NS_PER_WEIGHT * (double)wk_tensor_numel(weight),
                     quantize_rows, &job);
    return wk_assemble(c, &job.meta, (wk_parts){.codes = codes, .scales = scales, .zeros = zeros});
}
