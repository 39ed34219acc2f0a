/** Programs from C. */
#include "program_archive.h"
#include "support.h"

#include <pthread.h>
#include <stdio.h>

// JSON with ' for its quotes, and ` for the quotes of the JSON within its strings.
#define T(name) "{'as_tensor': {'name': '" name "'}}"
#define TS(name) "{'as_tensors': [{'name': '" name "'}]}"
#define N(name) "{'as_sym_int': {'as_name': '" name "'}}"
#define ARG(name, value) "{'name': '" name "', 'arg': " value "}"
#define NODE(target, inputs, outputs) \
    "{'target': '" target "', 'inputs': [" inputs "], 'outputs': [" outputs "]}"
#define UNARY(target, a, y) NODE(target, ARG("self", T(a)), T(y))
#define BINARY(target, a, b, y) NODE(target, ARG("self", T(a)) "," ARG("other", b), T(y))
#define GRAPH(inputs, nodes, outputs)                                                        \
    ARG("", "{'as_graph': {'graph': {'tensor_values': {}, 'inputs': [" inputs "], 'nodes': " \
            "[" nodes "], 'outputs': [" outputs "]}}}")
#define PAIR "{'dtype': 7, 'sizes': [{'as_int': 2}]}"
#define ROWS "{'dtype': 7, 'sizes': [{'as_expr': {'expr_str': 'Symbol(`s0`)'}}, {'as_int': 2}]}"
#define LEAF "{`children_spec`: []}"
#define TUPLE(items) "{`type`: `builtins.tuple`, `children_spec`: [" items "]}"

// clang-format off
/** def forward(x, n):                   # x has two columns, and at most four rows
 *      total += 1
 *      a = map(lambda row: row * w, x)
 *      b = cond(n > 0, lambda a: a + 0, lambda a: -a, a)
 *      return twice(b), x.size(0) */
static const char *const PARTS[] = {
    "{'schema_version': {'major': 8}, 'torch_version': '9.9',"
    " 'range_constraints': {'s0': {'max_val': 4}}, 'guards_code': ['L[`n`] != 7'],"
    " 'graph_module': {'graph': {"
    "  'inputs': [" T("p_w") "," T("b_total") "," T("x") "," N("n") "],"
    "  'outputs': [" T("more") "," T("y") "," N("rows") "],"
    "  'tensor_values': {'p_w': " PAIR ", 'b_total': " PAIR ", 'x': " ROWS ", 'y': " ROWS "},"
    "  'nodes': [",
    BINARY("aten.add.Tensor", "b_total", "{'as_int': 1}", "more") ","
    NODE("higher_order.map_impl",
         GRAPH(T("row") "," T("w"), BINARY("aten.mul.Tensor", "row", T("w"), "z"), T("z")) ","
         ARG("", TS("x")) "," ARG("", TS("p_w")), T("a")) ","
    NODE("_operator.gt", ARG("a", N("n")) "," ARG("b", "{'as_int': 0}"), N("is_positive")) ","
    NODE("higher_order.cond", ARG("", N("is_positive")) ","
         GRAPH(T("a"), BINARY("aten.add.Tensor", "a", "{'as_int': 0}", "z"), T("z")) ","
         GRAPH(T("a"), UNARY("aten.neg.default", "a", "z"), T("z")) "," ARG("", TS("a")), T("b")) ","
    NODE("aten.sym_size.int", ARG("self", T("x")) "," ARG("dim", "{'as_int': 0}"), N("rows")) ","
    NODE("aten.view.default", ARG("self", T("b")) ","
         ARG("size", "{'as_sym_ints': [{'as_name': 'rows'}, {'as_int': 2}]}"), T("c")) ","
    UNARY("mine.twice.default", "c", "y"),
    "]}, 'signature': {"
    "  'input_specs': [{'parameter': {'parameter_name': 'w'}},"
    "    {'buffer': {'buffer_name': 'total', 'persistent': true}}, {'user_input': {}}, {'user_input': {}}],"
    "  'output_specs': [{'buffer_mutation': {'buffer_name': 'total'}}, {'user_output': {}}, {'user_output': {}}]},"
    " 'module_call_graph': [{'fqn': '', 'signature': {'forward_arg_names': ['x', 'n'],"
    "  'in_spec': '[1, " TUPLE(TUPLE(LEAF "," LEAF) "," TUPLE("")) "]',"
    "  'out_spec': '[1, " TUPLE(LEAF "," LEAF) "]'}}]}}",
};
// clang-format on

static archive_bytes archive;

static void make_archive(void) {
    archive_bytes json = {0};
    for (size_t i = 0; i < sizeof PARTS / sizeof *PARTS; i++)
        for (const char *at = PARTS[i]; *at; at++) {
            if (*at == '`') put_bytes(&json, "\\", 1);
            put_bytes(&json, *at == '`' || *at == '\'' ? "\"" : at, 1);
        }
    archive = archive_around(json.bytes, json.size);
    free(json.bytes);
}

static void twice(wk_ctx *c, void *state, const wk_operator_call *call) {
    (void)state;
    call->results[0] = wk_arg_tensor(0, wk_mul(c, call->args[0].as.tensor, wk_int(c, 2)));
}

static wk_program *load(wk_ctx *c) {
    static const wk_operator OPERATORS[] = {{"mine.twice", twice, NULL}, {0}};
    return wk_load_program_from_memory(c, archive.bytes, archive.size, WK_OPERATORS(OPERATORS));
}

static wk_list *run_on_ones(wk_ctx *c, const wk_program *program, int64_t rows, int64_t n) {
    return wk_run(c, program, WK_TENSORS(wk_ones(c, WK_LIST(rows, 2)), wk_int(c, n)));
}

static void runs_by_position_and_by_name(void **state) {
    wk_ctx *c = *state;
    const wk_program *program = load(c);
    const wk_list *results = run_on_ones(c, program, 2, 1);
    assert_values(c, wk_list_at(c, results, 0), 4, 6, 4, 6);
    assert_int_equal(wk_item_int(c, wk_list_at(c, results, 1)), 2);
    const char *names[] = {"n", "x"};
    results = wk_run_named(c, program, names, WK_TENSORS(wk_int(c, 0), wk_ones(c, WK_LIST(1, 2))));
    assert_values(c, wk_list_at(c, results, 0), -4, -6);
    assert_values(c, wk_get_weight(c, program, "total"), 2, 2);
}

static void lists_what_it_holds(void **state) {
    wk_ctx *c = *state;
    const wk_program *program =
        wk_load_program_from_memory(c, archive.bytes, archive.size, WK_ALLOW_MISSING);
    assert_ok(c);
    const wk_value_info *x = wk_program_input(program, 0), *total = wk_program_weight(program, 1);
    assert_true(x->ndim == 2 && x->sizes[0] == -1 && x->sizes[1] == 2 && x->dtype == WK_FLOAT32);
    assert_string_equal(x->size_texts[0], "s0");
    assert_int_equal(wk_program_input(program, 1)->kind, WK_KIND_INT);
    assert_null(wk_program_input(program, 2));
    assert_string_equal(wk_program_output(program, 1)->name, "output1");
    assert_true(total->role == WK_VALUE_BUFFER && total->is_written && !x->is_written);
    assert_true(wk_program_weight(program, 0)->requires_grad);
    assert_string_equal(wk_program_condition(program, 0), "x.size(0) <= 4");
    assert_string_equal(wk_program_condition(program, 1), "n != 7");
    assert_string_equal(wk_program_torch_version(program), "9.9");
    const wk_operator_use *add = wk_program_operator(program, 1);
    assert_string_equal(add->name, "aten.add.Tensor");
    assert_true(add->count == 2 && !add->is_missing && wk_program_operator(program, 8)->is_missing);
    run_on_ones(c, program, 1, 1);
    assert_error(c, WK_EUNSUPPORTED, "'mine.twice.default'");
}

static void a_refused_run_changes_nothing(void **state) {
    wk_ctx *c = *state;
    const wk_program *program = load(c);
    wk_tensor *x = wk_ones(c, WK_LIST(1, 2));
    run_on_ones(c, program, 5, 1);
    assert_error(c, WK_ESHAPE, "'x.size(0) <= 4', but 'x' has shape [5, 2]");
    run_on_ones(c, program, 1, 7);
    assert_error(c, WK_ESHAPE, "'n != 7', but 'n' is 7");
    wk_run(c, program, WK_TENSORS(x));
    assert_error(c, WK_ETYPE, "takes 2: 'x', 'n'");
    wk_run(c, program, WK_TENSORS(x, x));
    assert_error(c, WK_ETYPE, "'n' must be one int64");
    wk_run_named(c, program, (const char *[]){"x"}, WK_TENSORS(x));
    assert_error(c, WK_ETYPE, "'n' is missing");
    wk_run_named(c, program, ((const char *[]){"x", "x"}), WK_TENSORS(x, x));
    assert_error(c, WK_ETYPE, "'x' is given twice");
    wk_run_named(c, program, (const char *[]){"y"}, WK_TENSORS(x));
    assert_error(c, WK_ENAME, "no input named 'y'");
    wk_run(c, NULL, WK_TENSORS(x));
    assert_error(c, WK_ETYPE, "NULL");
    assert_values(c, wk_get_weight(c, program, "total"), 0, 0);
}

static void weights_are_replaced_and_get_gradients(void **state) {
    wk_ctx *c = *state;
    wk_program *program = load(c);
    assert_false(wk_requires_grad(wk_list_at(c, run_on_ones(c, program, 1, 1), 0)));
    wk_tensor *w = wk_set_requires_grad(c, tensor_of(c, WK_FLOAT32, 5, 7), true);
    assert_true(wk_set_weight(c, program, "w", w));
    wk_tensor *y = wk_list_at(c, run_on_ones(c, program, 3, 1), 0);
    assert_values(c, wk_select(c, y, 0, 2), 10, 14);
    wk_backward(c, wk_sum(c, y));
    assert_values(c, wk_grad_of(c, w), 6, 6);
    wk_set_weight(c, program, "w", y);
    assert_error(c, WK_ESHAPE, "'w' has shape [2], not [3, 2]");
    wk_set_weight(c, program, "w", tensor_of(c, WK_FLOAT64, 5, 7));
    assert_error(c, WK_EDTYPE, "float32, not float64");
    wk_get_weight(c, program, "v");
    assert_error(c, WK_ENAME, "no weight named 'v'");
}

enum { THREADS = 4, RUNS = 100 };

/** Returns its argument if every result was right. */
static void *run_a_clone(void *program) {
    wk_ctx *c = wk_ctx_new(NULL);
    const wk_program *own = wk_clone_program(c, program);
    double sum = 0;
    for (int i = 0; i < RUNS; i++) {
        sum += wk_item_float(c, wk_sum(c, wk_list_at(c, run_on_ones(c, own, 1, 1), 0)));
        wk_set_weight(c, program, "w", wk_get_weight(c, own, "w"));
    }
    const double count = wk_item_float(c, wk_mean(c, wk_get_weight(c, own, "total")));
    const bool is_right = sum == 10 * RUNS && count == RUNS;
    wk_ctx_free(c);
    return is_right ? program : NULL;
}

static void threads_have_buffers_of_their_own(void **state) {
    (void)state;
    wk_ctx *c = wk_ctx_new(NULL);
    wk_program *program = load(c);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, run_a_clone, program);
    for (int i = 0; i < THREADS; i++) {
        void *result;
        pthread_join(threads[i], &result);
        assert_ptr_equal(result, program);
    }
    assert_values(c, wk_get_weight(c, program, "total"), 0, 0);
    wk_ctx_free(c);
}

static void a_run_leaves_only_its_results(void **state) {
    wk_ctx *c = *state;
    const wk_program *program = load(c);
    for (int i = 0; i < 2; i++) run_on_ones(c, program, 2, 1); // for the plans and their workspace
    const size_t blocks = live_blocks(), mark = wk_mark(c);
    run_on_ones(c, program, 2, 1);
    wk_unwind(c, mark, WK_KEEP_NONE);
    assert_int_equal(live_blocks(), blocks);
}

static void load_clone_and_train(wk_ctx *c) {
    wk_program *program = wk_clone_program(c, load(c));
    wk_set_weight(c, program, "w", wk_ones(c, WK_LIST(2), WK_REQUIRES_GRAD));
    wk_backward(c, wk_sum(c, wk_list_at(c, run_on_ones(c, program, 2, 1), 0)));
    const char *names[] = {"n", "x"};
    wk_run_named(c, program, names, WK_TENSORS(wk_int(c, 0), wk_ones(c, WK_LIST(1, 2))));
}

static void every_allocation_may_fail(void **state) {
    (void)state;
    fail_each_allocation(load_clone_and_train);
}

/** Writes a word for each step: its operator, after a + if it was replayed. */
static void list_step(void *state, const wk_profile_step *step) {
    char *words = state;
    const size_t used = strlen(words);
    snprintf(words + used, 400 - used, "%s%s ", step->is_replayed ? "+" : "", step->target);
}

static size_t count_of(const char *text, const char *word) {
    size_t count = 0;
    for (; (text = strstr(text, word)); text++) count++;
    return count;
}

static void a_hook_is_told_of_each_step_until_it_is_taken_away(void **state) {
    wk_ctx *c = *state;
    const wk_program *program = load(c);
    char words[400] = "";
    wk_set_grad_enabled(c, false);
    wk_set_step_hook(c, list_step, words);
    for (size_t run = 0; run < 2; run++) {
        words[0] = '\0';
        assert_values(c, wk_list_at(c, run_on_ones(c, program, 3, 0), 0), -4, -6, -4, -6, -4, -6);
        assert_int_equal(count_of(words, "+aten.add.Tensor"), run);
        assert_int_equal(count_of(words, "aten.add.Tensor"), 1);
        assert_int_equal(count_of(words, "aten.mul.Tensor"), 3); // not those of the user's function
        assert_int_equal(count_of(words, "aten.neg.default"), 1);
        assert_int_equal(count_of(words, "mine.twice.default"), 1);
        assert_int_equal(count_of(words, "higher_order"), 0);
    }
    words[0] = '\0';
    assert_non_null(
        wk_profile_program(c, program, WK_TENSORS(wk_ones(c, WK_LIST(3, 2)), wk_int(c, 0)), 0));
    assert_string_equal(words, "");
    assert_values(c, wk_get_weight(c, program, "total"), 2, 2);
    run_on_ones(c, program, 3, 0);
    assert_string_not_equal(words, "");
    words[0] = '\0';
    wk_set_step_hook(c, NULL, NULL);
    run_on_ones(c, program, 3, 0);
    assert_string_equal(words, "");
}

static void a_profile_refuses_what_a_run_does(void **state) {
    wk_ctx *c = *state;
    const wk_program *program = load(c);
    assert_null(wk_profile_program(c, program, WK_TENSORS(wk_int(c, 0)), 0));
    assert_error(c, WK_ETYPE, "1 inputs are given");
    assert_null(wk_profile_program(c, program, WK_TENSORS(NULL, NULL), 0));
    assert_error(c, WK_ETYPE, "is missing");
    assert_null(wk_profile_program(c, program, NULL, 2, 0));
    assert_error(c, WK_ETYPE, "is NULL");
    assert_false(wk_save_profile_trace(c, "trace.json", NULL));
    assert_error(c, WK_ETYPE, "the profile is NULL");
    assert_true(!wk_summarize_profile(NULL) && !wk_profile_step_at(NULL, 0));
    assert_true(wk_read_bandwidth(c, SIZE_MAX, 0) == 0);
    assert_error(c, WK_ENOMEM, "out of memory");
}

static void load_and_profile(wk_ctx *c) {
    wk_set_grad_enabled(c, false);
    wk_profile_program(c, load(c), WK_TENSORS(wk_ones(c, WK_LIST(1, 2)), wk_int(c, 0)), 0);
}

static void every_allocation_of_a_profile_may_fail(void **state) {
    (void)state;
    fail_each_allocation(load_and_profile);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(runs_by_position_and_by_name),
        CONTEXT_TEST(lists_what_it_holds),
        CONTEXT_TEST(a_refused_run_changes_nothing),
        CONTEXT_TEST(weights_are_replaced_and_get_gradients),
        CONTEXT_TEST(threads_have_buffers_of_their_own),
        CONTEXT_TEST(a_run_leaves_only_its_results),
        CONTEXT_TEST(every_allocation_may_fail),
        CONTEXT_TEST(a_hook_is_told_of_each_step_until_it_is_taken_away),
        CONTEXT_TEST(a_profile_refuses_what_a_run_does),
        CONTEXT_TEST(every_allocation_of_a_profile_may_fail),
    };
    make_archive();
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    free(archive.bytes);
    return failures;
}
