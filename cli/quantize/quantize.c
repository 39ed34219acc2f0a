/** wick quantize IN OUT --bits N [OPTION]... */
#include "commands.h"
#include "inputs.h"
#include "progress.h"
#include "quantize/convert.h"
#include "quantize/program.h"
#include "quantize/report.h"

#include <stdlib.h>

/** The lists that wk_save_quantized takes. */
typedef struct {
    const char **names;
    wk_tensor **tensors;
    wk_quantized **weights;
    wk_arg *metadata;
} contents;

static bool check_output(wk_ctx *c, const wk_quantize_request *r, const wk_file *file) {
    bool is_shard = file && wk_is_shard_of(file, r->input, r->output);
    return !(is_shard || wk_is_same_file(r->input, r->output)) ||
           wk_complain(c, WK_EARGUMENT,
                       "the output '%.300s' is %sthe input, whose exact weights would be lost",
                       r->output, is_shard ? "a shard of " : "");
}

/** A matrix is copied, since the pages of a mapped one would stay in memory after its turn. */
static wk_tensor *read_tensor(wk_ctx *c, const void *file, const wk_tensor_plan *plan,
                              size_t index) {
    return (plan->bits ? wk_get_copy : wk_get)(c, file, wk_file_name(file, index));
}

static bool convert(wk_ctx *c, const wk_quantize_request *r, const wk_file *file,
                    wk_tensor_plan *plans, const contents *made) {
    wk_convert_tensors(c, r, plans, wk_file_count(file), (wk_tensor_source){file, read_tensor},
                       made->tensors, made->weights);
    for (size_t i = 0; i < wk_file_count(file); i++) made->names[i] = plans[i].name;
    const char *key;
    for (size_t i = 0; (key = wk_file_metadata_key(file, i)); i++) {
        made->metadata[2 * i] = wk_arg_text(WK_KEY_METADATA_KEY, key);
        made->metadata[2 * i + 1] = wk_arg_text(WK_KEY_METADATA_TEXT, wk_file_metadata(file, key));
    }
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
    if (r.calibration && !(r.statistics = wk_open_input(c, r.calibration))) return WK_EXIT_FAILURE;
    if (r.is_program) {
        if (!check_output(c, &r, NULL)) return WK_EXIT_USAGE;
        return wk_quantize_program_file(c, &r) ? WK_EXIT_SUCCESS : WK_EXIT_FAILURE;
    }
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
        wk_print_quantize_report(plans, wk_file_count(file));
    free(plans);
    free(made.names);
    free(made.tensors);
    free(made.weights);
    free(made.metadata);
    return wk_status(c) ? WK_EXIT_FAILURE : WK_EXIT_SUCCESS;
}
