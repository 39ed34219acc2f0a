#include "quantize/convert.h"

#include "commands.h"
#include "progress.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/** A 16-bit matrix as it is, and any other in float16 if that has the range. */
static wk_tensor *in_16_bits(wk_ctx *c, wk_tensor *matrix) {
    double greatest = wk_item_float(c, wk_norm(c, matrix, WK_P(INFINITY)));
    if (!(greatest <= wk_dtype_greatest(WK_BFLOAT16)))
        wk_complain(c, WK_EVALUE, "a weight is %s",
                    isnan(greatest) ? "NaN" : "infinite in 16 bits");
    if (wk_dtype_size(wk_dtype_of(matrix)) == 2) return matrix;
    bool fits = greatest <= wk_dtype_greatest(WK_FLOAT16) && greatest > 0x1p-8;
    return wk_to_dtype(c, matrix, fits ? WK_FLOAT16 : WK_BFLOAT16);
}

double wk_relative_error(wk_ctx *c, wk_tensor *errors, wk_tensor *exact) {
    const double lost = wk_item_float(c, wk_norm(c, errors, WK_DTYPE(WK_FLOAT64)));
    return lost == 0 ? 0 : lost / wk_item_float(c, wk_norm(c, exact, WK_DTYPE(WK_FLOAT64)));
}

/** The sum of the squares of a layer's outputs. It takes some rows at a time, to save memory. */
static double output_squares(wk_ctx *c, wk_tensor *layer, wk_tensor *gram) {
    enum { ROWS = 1024 };
    const size_t mark = wk_mark(c);
    double sum = 0;
    for (int64_t first = 0; first < wk_size(c, layer, 0); first += ROWS) {
        wk_tensor *rows = wk_index(c, layer, WK_INDEX(WK_RANGE(first, first + ROWS)));
        rows = wk_to_dtype(c, rows, WK_FLOAT32);
        wk_tensor *terms = wk_mul_(c, wk_mm(c, rows, gram), rows);
        sum += wk_item_float(c, wk_sum(c, terms, WK_DTYPE(WK_FLOAT64)));
        wk_unwind(c, mark, WK_KEEP_NONE);
    }
    return sum;
}

/** Sets one of `tensor` and `weight`. */
static void shrink(wk_ctx *c, const wk_quantize_request *r, wk_tensor *matrix, wk_tensor_plan *plan,
                   wk_tensor **tensor, wk_quantized **weight) {
    wk_tensor *errors,
        *gram = plan->gram_name ? wk_get_gram(c, r->statistics, plan->gram_name) : NULL;
    if (plan->bits == WK_HALF_BITS) {
        *tensor = in_16_bits(c, matrix);
        errors = wk_sub(c, *tensor, matrix);
    } else {
        *weight = wk_quantize(c, matrix, plan->bits, WK_GROUP_SIZE(r->group_size), WK_RULE(r->rule),
                              WK_TRANSPOSED_IF(plan->is_transposed), WK_GRAM(gram),
                              WK_GRAM_ROWS(wk_gram_rows(r->statistics, plan->gram_name)));
        if (plan->is_transposed) matrix = wk_t(c, matrix);
        errors = wk_sub_(c, wk_dequantize(c, *weight), matrix);
    }
    plan->error = wk_relative_error(c, errors, matrix);
    if (gram) {
        gram = wk_to_dtype(c, gram, WK_FLOAT32);
        const double lost = output_squares(c, errors, gram);
        plan->output_error = lost > 0 ? sqrt(lost / output_squares(c, matrix, gram)) : 0;
    }

    const wk_code code = wk_status(c);
    if (code != WK_EVALUE && code != WK_ESHAPE && code != WK_EDTYPE) return;
    char cause[512];
    snprintf(cause, sizeof cause, "%s", wk_message(c));
    wk_clear(c);
    if (strstr(cause, "Gram matrix"))
        wk_complain(c, code, "the calibration '%.300s' does not suit '%.300s': %s", r->calibration,
                    plan->name, cause);
    else
        wk_complain(c, code, "'%.300s': %s; --keep leaves a tensor as it is", plan->name, cause);
}

bool wk_convert_tensors(wk_ctx *c, const wk_quantize_request *r, wk_tensor_plan *plans,
                        size_t count, wk_tensor_source source, wk_tensor **tensors,
                        wk_quantized **weights) {
    double total = 1, done = 0;
    for (size_t i = 0; i < count; i++) total += (double)plans[i].former_bytes;
    for (size_t i = 0; i < count && !wk_status(c); i++) {
        wk_tensor_plan *plan = &plans[i];
        wk_show_progress(done / total, plan->name);
        const size_t mark = wk_mark(c);
        wk_tensor *tensor = source.read(c, source.model, plan, i);
        if (plan->bits)
            shrink(c, r, tensor, plan, &tensors[i], &weights[i]);
        else
            tensors[i] = tensor;
        plan->bytes = (uint64_t)wk_quantized_bytes(weights[i]) +
                      (uint64_t)wk_numel(tensors[i]) * wk_dtype_size(wk_dtype_of(tensors[i]));
        wk_unwind(c, mark, WK_KEEP(tensors[i], weights[i]));
        done += (double)plan->former_bytes;
    }
    wk_show_progress(1, r->output);
    return !wk_status(c);
}
