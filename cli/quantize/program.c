#include "quantize/program.h"

#include "progress.h"
#include "quantize/convert.h"
#include "quantize/report.h"
#include "terminal.h"

#include <stdlib.h>

/** Tied weights count once. Their plans come first, and those of their other names last. */
typedef struct {
    wk_program_matrix *found; // by weight
    size_t *plan_numbers;     // by weight
    wk_tensor_plan *plans;
    wk_tensor **tensors;     // by plan
    wk_quantized **made;     // by plan
    wk_quantized **matrices; // by weight
} lists;

/** Returns the number of distinct tensors. */
static size_t describe_weights(const wk_program *program, const lists *l) {
    size_t distinct = 0, last = wk_program_weight_count(program);
    const wk_value_info *weight;
    for (size_t i = 0; (weight = wk_program_weight(program, i)); i++) {
        const wk_program_matrix *matrix = &l->found[i];
        if (matrix->first_tied != i) {
            l->plan_numbers[i] = l->plan_numbers[matrix->first_tied];
            wk_tensor_plan *first = &l->plans[l->plan_numbers[i]], *other = &l->plans[--last];
            *other = (wk_tensor_plan){.name = weight->name, .tied = first->tied};
            first->tied = other;
            continue;
        }
        uint64_t bytes = wk_dtype_size(weight->dtype);
        for (size_t d = 0; d < weight->ndim; d++) bytes *= (uint64_t)weight->sizes[d];
        l->plan_numbers[i] = distinct;
        l->plans[distinct++] = (wk_tensor_plan){.name = weight->name,
                                                .sizes = weight->sizes,
                                                .former_bytes = bytes,
                                                .role = wk_role_in_program(weight, matrix->kind),
                                                .is_transposed = matrix->is_transposed};
    }
    return distinct;
}

static wk_tensor *read_weight(wk_ctx *c, const void *program, const wk_tensor_plan *plan,
                              size_t index) {
    (void)index; // which is the plan's
    return wk_get_weight(c, program, plan->name);
}

/** Runs both programs on the samples. The file is written by now, so a failure is only told. */
static void report_divergence(wk_ctx *c, const wk_quantize_request *r, const wk_program *program) {
    const wk_list *exact = wk_run(c, program, WK_ITEMS(wk_program_sample_inputs(c, program)));
    const wk_program *small = wk_load_program(c, r->output);
    const wk_list *rough = wk_run(c, small, WK_ITEMS(wk_program_sample_inputs(c, small)));
    for (size_t i = 0; i < wk_list_count(rough); i++) {
        wk_tensor *wanted = wk_list_items(exact)[i];
        if (!wk_dtype_is_float(wk_dtype_of(wanted))) continue;
        const double error =
            wk_relative_error(c, wk_sub(c, wk_list_items(rough)[i], wanted), wanted);
        if (wk_status(c)) break;
        fputs("for the sample inputs, '", stdout);
        wk_show(stdout, wk_program_output(program, i)->name, SIZE_MAX);
        printf("' differs by %.4f\n", error);
    }
    if (!wk_status(c)) return;
    fputs("the outputs were not compared: ", stdout);
    wk_show(stdout, wk_message(c), SIZE_MAX);
    putchar('\n');
    wk_clear(c);
}

static void quantize(wk_ctx *c, const wk_quantize_request *r, const wk_program *program,
                     const lists *l) {
    const size_t count = wk_program_weight_count(program);
    if (!wk_find_program_matrices(c, program, l->found, count)) return;
    const size_t distinct = describe_weights(program, l);
    if (!wk_choose_bits(c, r, l->plans, distinct)) return;
    wk_convert_tensors(c, r, l->plans, distinct, (wk_tensor_source){program, read_weight},
                       l->tensors, l->made);
    for (size_t i = 0; i < count; i++) l->matrices[i] = l->made[l->plan_numbers[i]];
    wk_save_quantized_program(c, r->output, program, l->matrices, count);
    wk_hide_progress();
    if (wk_status(c)) return;
    wk_print_quantize_report(l->plans, distinct);
    if (r->calibration) report_divergence(c, r, program);
}

bool wk_quantize_program_file(wk_ctx *c, const wk_quantize_request *r) {
    const wk_program *program = wk_load_program(c, r->input, WK_INTERPRET);
    if (!program) return false;
    const size_t room = wk_program_weight_count(program) + 1;
    const lists l = {calloc(room, sizeof *l.found),        calloc(room, sizeof *l.plan_numbers),
                     calloc(room, sizeof *l.plans),        calloc(room, sizeof(wk_tensor *)),
                     calloc(room, sizeof(wk_quantized *)), calloc(room, sizeof(wk_quantized *))};
    if (l.found && l.plan_numbers && l.plans && l.tensors && l.made && l.matrices)
        quantize(c, r, program, &l);
    else
        wk_raise(c, WK_ENOMEM, "out of memory for the list of weights");
    free(l.found);
    free(l.plan_numbers);
    free(l.plans);
    free(l.tensors);
    free(l.made);
    free(l.matrices);
    return !wk_status(c);
}
