/** wick eval EXPRESSION [NAME=FILE[:TENSOR]]... [-o FILE] [OPTION]... */
#include "inputs.h"
#include "request.h"
#include "result.h"

#include <stdio.h>

static bool evaluate(wk_command *command, const wk_invocation *r, wk_expression *expression) {
    wk_ctx *c = command->c;
    if (!wk_load_bindings(c, r)) return false;

    wk_value value;
    double start = wk_milliseconds();
    if (!wk_expression_evaluate(c, expression, r->tensors, &value, &command->error_offset)) {
        command->expression = r->subject;
        return false;
    }
    if (!wk_synchronize(c, wk_default_device(c)) || !wk_check_inputs(c)) return false;
    if (r->is_timed) fprintf(stderr, "evaluated in %.3f ms\n", wk_milliseconds() - start);
    return r->output ? wk_save_result(c, &value, r->output) : wk_print_result(c, &value);
}

static wk_exit serve(wk_command *command, const wk_invocation *r) {
    wk_expression *expression =
        wk_expression_parse(command->c, r->subject, r->variables, r->count, &command->error_offset);
    if (!expression) {
        command->expression = r->subject;
        return WK_EXIT_USAGE;
    }
    bool succeeded = evaluate(command, r, expression);
    wk_expression_free(expression);
    return succeeded ? WK_EXIT_SUCCESS : WK_EXIT_FAILURE;
}

wk_exit wk_run_eval(wk_command *command, char **words) {
    return wk_serve_request(command, words, false, serve);
}
