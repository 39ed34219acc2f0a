/** Loads the input as a program's JSON, and runs the program on ones. An input that is no JSON
 *  object is taken as a formula, and put in a small program as its guard, a size and a range. One
 *  that starts as an image does is the weight of a quantised program. */
#include "../support/layer_archive.h"
#include "small_context.h"

static void put_text(archive_bytes *to, const char *text) { put_bytes(to, text, strlen(text)); }

static archive_bytes graph_around(const uint8_t *formula, size_t size) {
    static const char *const TEMPLATE =
        "{'schema_version': {'major': 8}, 'range_constraints': {'R': {'min_val': 3}}, "
        "'guards_code': ['G'], 'graph_module': {'graph': {'nodes': [], 'outputs': [], 'inputs': "
        "[{'as_tensor': {'name': 'x'}}], 'tensor_values': {'x': {'dtype': 7, 'sizes': [{'as_expr': "
        "{'expr_str': 's0'}}, {'as_expr': {'expr_str': 'S'}}]}}}, 'signature': {'input_specs': "
        "[{'user_input': {}}], 'output_specs': []}, 'module_call_graph': [{'fqn': '', 'signature': "
        "{'forward_arg_names': ['x'], 'in_spec': '[1, {`type`: `t`, `children_spec`: [{`type`: "
        "`t`, `children_spec`: [{`children_spec`: []}]}, {`type`: `t`, `children_spec`: []}]}]', "
        "'out_spec': '[1, {`type`: `t`, `children_spec`: []}]'}}]}}";
    archive_bytes json = {0};
    for (const char *at = TEMPLATE; *at; at++) {
        if (*at == (char)formula[0] && strchr("GRS", *at)) // the first letter chooses the place
            put_bytes(&json, formula + 1, size - 1);
        else if (strchr("GRS", *at))
            put_text(&json, *at == 'G' ? "True" : "s1");
        else
            put_text(&json, *at == '`' ? "\\\"" : *at == '\'' ? "\"" : (char[]){*at, 0});
    }
    return json;
}

static void run_on_ones(wk_ctx *c, const wk_program *program) {
    enum { MAX_INPUTS = 8, FREE_SIZE = 4 };
    wk_tensor *inputs[MAX_INPUTS];
    size_t count = 0;
    for (const wk_value_info *input;
         count < MAX_INPUTS && (input = wk_program_input(program, count));) {
        int64_t sizes[WK_MAX_DIMS];
        for (size_t d = 0; d < input->ndim; d++)
            sizes[d] = input->sizes[d] < 0 ? FREE_SIZE : input->sizes[d];
        inputs[count++] = wk_ones(c, sizes, input->ndim, WK_DTYPE(input->dtype));
    }
    // A loop that never ends is a valid program.
    for (size_t i = 0; wk_program_operator(program, i); i++)
        if (strstr(wk_program_operator(program, i)->name, "while_loop")) return;
    wk_run(c, wk_clone_program(c, program), inputs, count);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    const bool is_image = size && bytes[0] == 'w';
    const archive_bytes graph =
        size && bytes[0] != '{' && !is_image ? graph_around(bytes, size) : (archive_bytes){0};
    const archive_bytes archive = is_image      ? layer_archive(bytes, size, true)
                                  : graph.bytes ? archive_around(graph.bytes, graph.size)
                                                : archive_around(bytes, size);
    wk_ctx *c = new_small_context();
    const wk_program *program =
        wk_load_program_from_memory(c, archive.bytes, archive.size, WK_ALLOW_MISSING);
    if (!program && !*wk_message(c)) abort();
    if (program) run_on_ones(c, program);
    wk_ctx_free(c);
    free(archive.bytes);
    free(graph.bytes);
    return 0;
}
