/** wick quantize IN OUT --bits N [OPTION]... */
#include "commands.h"
#include "inputs.h"
#include "progress.h"
#include "quantize/plan.h"
#include "quantize/report.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/** The lists that wk_save_quantized takes. */
typedef struct {
    const char **names;
    wk_tensor **tensors;
    wk_quantized **weights;
    wk_arg *metadata;
} contents;

static bool check_output(wk_ctx *c, const wk_quantize_request *r, const wk_file *file) {
    bool is_shard = wk_is_shard_of(file, r->input, r->output);
    return !(is_shard || wk_is_same_file(r->input, r->output)) ||
           wk_complain(c, WK_EARGUMENT,
                       "the output '%.300s' is %sthe input, whose exact weights would be lost",
                       r->output, is_shard ? "a shard of " : "");
}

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

/** Sets one of `tensor` and `weight`. */
static void shrink(wk_ctx *c, const wk_quantize_request *r, wk_tensor *matrix, wk_tensor_plan *plan,
                   wk_tensor **tensor, wk_quantized **weight) {
    wk_tensor *values;
    if (plan->bits == WK_HALF_BITS) {
        values = *tensor = in_16_bits(c, matrix);
    } else {
        *weight = wk_quantize(c, matrix, plan->bits, WK_GROUP_SIZE(r->group_size), WK_RULE(r->rule),
                              WK_TRANSPOSED_IF(plan->is_transposed));
        values = wk_dequantize(c, *weight);
        if (plan->is_transposed) values = wk_t(c, values);
    }
    double lost = wk_item_float(c, wk_norm(c, wk_sub(c, values, matrix), WK_DTYPE(WK_FLOAT64)));
    plan->error = lost > 0 ? lost / wk_item_float(c, wk_norm(c, matrix, WK_DTYPE(WK_FLOAT64))) : 0;

    if (wk_status(c) == WK_EVALUE) {
        char cause[512];
        snprintf(cause, sizeof cause, "%s", wk_message(c));
        wk_clear(c);
        wk_complain(c, WK_EVALUE, "'%.300s': %s; --keep leaves a tensor as it is", plan->name,
                    cause);
    }
}

static void convert_tensor(wk_ctx *c, const wk_quantize_request *r, const wk_file *file,
                           size_t index, wk_tensor_plan *plan, const contents *made) {
    size_t mark = wk_mark(c);
    wk_tensor *source = wk_get(c, file, wk_file_name(file, index)),
              **tensor = &made->tensors[index];
    wk_quantized **weight = &made->weights[index];
    if (plan->bits)
        shrink(c, r, source, plan, tensor, weight);
    else
        *tensor = source;
    made->names[index] = plan->name;
    plan->bytes = (uint64_t)wk_quantized_bytes(*weight) +
                  (uint64_t)wk_numel(*tensor) * wk_dtype_size(wk_dtype_of(*tensor));
    wk_unwind(c, mark, WK_KEEP(*tensor, *weight));
}

static bool convert(wk_ctx *c, const wk_quantize_request *r, const wk_file *file,
                    wk_tensor_plan *plans, const contents *made) {
    double total = 1, done = 0;
    for (size_t i = 0; i < wk_file_count(file); i++) total += (double)wk_file_stored_bytes(file, i);
    for (size_t i = 0; i < wk_file_count(file) && !wk_status(c); i++) {
        wk_show_progress(done / total, plans[i].name);
        convert_tensor(c, r, file, i, &plans[i], made);
        done += (double)wk_file_stored_bytes(file, i);
    }
    const char *key;
    for (size_t i = 0; (key = wk_file_metadata_key(file, i)); i++) {
        made->metadata[2 * i] = wk_arg_text(WK_KEY_METADATA_KEY, key);
        made->metadata[2 * i + 1] = wk_arg_text(WK_KEY_METADATA_TEXT, wk_file_metadata(file, key));
    }
    wk_show_progress(1, r->output);
    if (wk_check_inputs(c))
        (wk_save_quantized)(c, r->output, made->names, made->tensors, made->weights,
                            wk_file_count(file), made->metadata);
    wk_hide_progress();
    return !wk_status(c);
}

wk_exit wk_run_quantize(wk_command *command, char **words) {
    wk_ctx *c = command->c;
    wk_quantize_request r;
    if (!wk_read_quantize_request(c, words, &r)) return WK_EXIT_USAGE;
    wk_file *file = wk_open_input(c, r.input);
    if (!file) return WK_EXIT_FAILURE;
    if (!check_output(c, &r, file)) return WK_EXIT_USAGE;

    size_t count = wk_file_count(file) + 1, notes = 0;
    while (wk_file_metadata_key(file, notes)) notes++;
    wk_tensor_plan *plans = calloc(count, sizeof *plans);
    contents made = {calloc(count, sizeof(char *)), calloc(count, sizeof(wk_tensor *)),
                     calloc(count, sizeof(wk_quantized *)), calloc(2 * notes + 1, sizeof(wk_arg))};
    if (!plans || !made.names || !made.tensors || !made.weights || !made.metadata)
        wk_raise(c, WK_ENOMEM, "out of memory for the list of tensors");
    else if (wk_plan_tensors(c, &r, file, plans) && convert(c, &r, file, plans, &made))
        wk_print_quantize_report(file, plans);
    free(plans);
    free(made.names);
    free(made.tensors);
    free(made.weights);
    free(made.metadata);
    return wk_status(c) ? WK_EXIT_FAILURE : WK_EXIT_SUCCESS;
}
