/** wick run PROGRAM [NAME=FILE[:TENSOR]]... [-o FILE] [OPTION]... */
#include "calibrate.h"
#include "inputs.h"
#include "profile.h"
#include "request.h"
#include "result.h"
#include "terminal.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const wk_value_info *input_named(const wk_program *program, const char *name) {
    const wk_value_info *input;
    for (size_t i = 0; (input = wk_program_input(program, i)); i++)
        if (strcmp(input->name, name) == 0) break;
    return input;
}

/** An input that is a number may be written out, as in n=4. NULL for any other text. */
static wk_tensor *read_number(wk_ctx *c, const wk_value_info *input, const char *text) {
    if (!input || input->kind == WK_KIND_TENSOR) return NULL;
    if (strcmp(text, "True") == 0 || strcmp(text, "False") == 0) return wk_bool(c, *text == 'T');
    char *end;
    const int64_t integer = strtoll(text, &end, 10);
    if (!*end && integer != INT64_MAX && integer != INT64_MIN) return wk_int(c, integer);
    const double real = strtod(text, &end);
    return *end ? NULL : wk_float(c, real);
}

static bool uses_samples(const wk_program *program, const wk_invocation *r) {
    return !r->count && wk_program_input_count(program);
}

/** With no bindings, runs on the samples. Its inputs are left as they are, since files' tensors are
 *  read-only and a later run needs them. Sets how long the run itself took. */
static wk_list *run_once(wk_ctx *c, const wk_program *program, const wk_invocation *r,
                         double *milliseconds) {
    const wk_list *samples = uses_samples(program, r) ? wk_program_sample_inputs(c, program) : NULL;
    wk_tensor **inputs = calloc(r->count + 1, sizeof(wk_tensor *));
    if (!inputs) wk_raise(c, WK_ENOMEM, "out of memory for the inputs");
    for (size_t i = 0; inputs && i < r->count; i++) {
        const wk_value_info *input = input_named(program, r->variables[i]);
        inputs[i] = input && input->is_written ? wk_clone(c, r->tensors[i]) : r->tensors[i];
    }
    wk_synchronize(c, wk_program_device(program));
    const double start = wk_milliseconds();
    wk_list *results = samples ? wk_run(c, program, WK_ITEMS(samples))
                               : wk_run_named(c, program, r->variables, inputs, r->count);
    wk_synchronize(c, wk_program_device(program));
    *milliseconds = wk_milliseconds() - start;
    free(inputs);
    return results;
}

/** Each run starts from the program's first state, on a clone, since its buffers may fill up. */
static void time_later_runs(wk_ctx *c, const wk_program *unused, const wk_invocation *r) {
    enum { MILLISECONDS = 500, MAX_RUNS = 1000 };
    const size_t mark = wk_mark(c);
    const double start = wk_milliseconds();
    double best = INFINITY, latest;
    int runs = 0;
    while (runs < MAX_RUNS && wk_milliseconds() - start < MILLISECONDS &&
           run_once(c, wk_clone_program(c, unused), r, &latest)) {
        best = fmin(best, latest);
        runs++;
        wk_unwind(c, mark, WK_KEEP_NONE);
    }
    if (!wk_status(c)) fprintf(stderr, "best of %d more runs: %.3f ms\n", runs, best);
}

/** The samples or the bindings, in the program's order, for the caller to free. The program has run
 *  on these, so that each of its inputs has one. Those that it writes to are copied. */
static wk_tensor **ordered_inputs(wk_ctx *c, const wk_program *program, const wk_invocation *r) {
    const size_t count = wk_program_input_count(program);
    const wk_list *samples = uses_samples(program, r) ? wk_program_sample_inputs(c, program) : NULL;
    wk_tensor **inputs = calloc(count + 1, sizeof(wk_tensor *));
    if (!inputs) wk_raise(c, WK_ENOMEM, "out of memory for the inputs");
    for (size_t i = 0; inputs && i < count; i++) {
        const wk_value_info *input = wk_program_input(program, i);
        if (samples) inputs[i] = wk_list_items(samples)[i];
        for (size_t j = 0; j < r->count; j++)
            if (strcmp(input->name, r->variables[j]) == 0)
                inputs[i] = input->is_written ? wk_clone(c, r->tensors[j]) : r->tensors[j];
    }
    return inputs;
}

static void profile_later_runs(wk_ctx *c, const wk_program *unused, const wk_invocation *r) {
    const double seconds = 1;
    wk_tensor **inputs = ordered_inputs(c, unused, r);
    const wk_profile *profile =
        wk_profile_program(c, unused, inputs, wk_program_input_count(unused), seconds);
    free(inputs);
    if (profile && r->is_profiled) wk_print_profile(c, profile, r->lists_all_layers);
    if (r->trace) wk_save_profile_trace(c, r->trace, profile);
}

static void calibrate(wk_ctx *c, const wk_program *unused, const wk_invocation *r) {
    wk_tensor **inputs = ordered_inputs(c, unused, r);
    wk_calibrate_to_file(c, wk_clone_program(c, unused), inputs, r->calibration, r->appends);
    free(inputs);
}

static bool print_outputs(wk_ctx *c, const wk_program *program, const wk_list *results) {
    for (size_t i = 0; i < wk_list_count(results) && !wk_status(c); i++) {
        if (wk_list_count(results) > 1) {
            wk_show(stdout, wk_program_output(program, i)->name, SIZE_MAX);
            puts(":");
        }
        wk_print(c, wk_list_items(results)[i]);
    }
    return !wk_status(c);
}

static bool save_outputs(wk_ctx *c, const wk_program *program, const wk_list *results,
                         const char *path) {
    if (wk_has_extension(path, ".npy")) return wk_save(c, path, wk_list_at(c, results, 0));
    const char **names = calloc(wk_list_count(results) + 1, sizeof *names);
    if (!names) return wk_complain(c, WK_ENOMEM, "out of memory for the outputs' names");
    for (size_t i = 0; i < wk_list_count(results); i++)
        names[i] = wk_program_output(program, i)->name;
    const bool is_saved = wk_save_named(c, path, names, WK_ITEMS(results));
    free(names);
    return is_saved;
}

/** An input may end in .json, as the index of a sharded model does. */
static bool check_trace(wk_ctx *c, const wk_invocation *r) {
    if (!r->trace) return true;
    bool is_read = wk_is_same_file(r->subject, r->trace);
    for (size_t i = 0; i < r->count; i++) is_read |= wk_is_same_file(r->sources[i], r->trace);
    return !is_read ||
           wk_complain(c, WK_EVALUE, "the trace '%.300s' is the program or an input", r->trace);
}

/** Two names for a file show only once it exists, so this is asked again after saving. */
static bool spares_calibration(wk_ctx *c, const wk_invocation *r) {
    const char *paths[] = {r->output, r->trace};
    for (size_t i = 0; r->calibration && i < 2; i++)
        if (paths[i] &&
            (strcmp(r->calibration, paths[i]) == 0 || wk_is_same_file(r->calibration, paths[i])))
            return wk_complain(c, WK_EVALUE, "the output '%.300s' is the calibration", paths[i]);
    return !wk_status(c);
}

static bool check_output(wk_ctx *c, const wk_program *program, const wk_invocation *r) {
    if (r->calibration && !wk_save_calibration(c, r->calibration, NULL, NULL, NULL, 0))
        return false;
    if (!spares_calibration(c, r)) return false;
    if (!r->output) return true;
    if (wk_is_same_file(r->subject, r->output))
        return wk_complain(c, WK_EVALUE, "the output '%.300s' is the program itself", r->output);
    const size_t count = wk_program_output_count(program);
    return count == 1 || !wk_has_extension(r->output, ".npy") ||
           wk_complain(c, WK_EVALUE,
                       "the program has %zu outputs, and .npy holds one; use .npz or .safetensors",
                       count);
}

static wk_exit serve(wk_command *command, const wk_invocation *r) {
    wk_ctx *c = command->c;
    const double start = wk_milliseconds();
    const wk_program *program =
        wk_load_program(c, r->subject, WK_MODEL(r->model), WK_DEVICE(wk_default_device(c)),
                        wk_arg_bool(WK_KEY_BFLOAT16_PRODUCTS, r->uses_bfloat16));
    const double loading = wk_milliseconds() - start;
    if (!program || !check_output(c, program, r)) return WK_EXIT_FAILURE;
    const bool is_profiled = r->is_profiled || r->trace;
    const wk_program *unused =
        r->is_timed || is_profiled || r->calibration ? wk_clone_program(c, program) : NULL;
    for (size_t i = 0; i < r->count; i++)
        r->tensors[i] = read_number(c, input_named(program, r->variables[i]), r->sources[i]);

    double first;
    const wk_list *results =
        wk_load_bindings(c, r) && check_trace(c, r) ? run_once(c, program, r, &first) : NULL;
    if (!results || !wk_check_inputs(c)) return WK_EXIT_FAILURE;
    if (r->is_timed) {
        fprintf(stderr, "loading: %.3f ms\nfirst run: %.3f ms\n", loading, first);
        time_later_runs(c, unused, r);
    }
    if (r->calibration) calibrate(c, unused, r);
    if (!spares_calibration(c, r)) return WK_EXIT_FAILURE;
    if (is_profiled) profile_later_runs(c, unused, r);
    if (r->calibration && !r->output) return wk_status(c) ? WK_EXIT_FAILURE : WK_EXIT_SUCCESS;
    const bool is_done = r->output ? save_outputs(c, program, results, r->output)
                                   : print_outputs(c, program, results);
    return is_done ? WK_EXIT_SUCCESS : WK_EXIT_FAILURE;
}

wk_exit wk_run_program(wk_command *command, char **words) {
    return wk_serve_request(command, words, true, serve);
}
