/** Gradients from C: the calls, their mistakes, depth, threads, and allocations that fail. */
#include "counting_allocator.h"
#include "table_calls.h"

#include <pthread.h>

static wk_tensor *leaf_of(wk_ctx *c, double a, double b) {
    return wk_set_requires_grad(c, tensor_of(c, WK_FLOAT64, a, b), true);
}

static void passes_add_to_a_leaf(void **state) {
    wk_ctx *c = *state;
    wk_tensor *x = leaf_of(c, 1, 2), *y = wk_mul(c, x, x);
    assert_true(wk_is_leaf(x) && !wk_is_leaf(y) && wk_requires_grad(y));
    assert_string_equal(wk_grad_fn_name(y), "MulBackward0");
    assert_null(wk_grad_of(c, x));
    assert_true(wk_backward(c, wk_sum(c, y), WK_RETAIN_GRAPH));
    assert_true(wk_backward(c, y, WK_GRAD_OUTPUTS(tensor_of(c, WK_FLOAT32, 10, 100))));
    assert_values(c, wk_grad_of(c, x), 22, 404);
    wk_backward(c, wk_sum(c, y));
    assert_error(c, WK_EVALUE, "freed what mul saved");
    wk_set_grad(c, x, NULL);
    assert_null(wk_grad_of(c, x));

    assert_true(wk_set_grad_enabled(c, false));
    assert_false(wk_requires_grad(wk_sin(c, x)) || wk_requires_grad(wk_select(c, x, 0, 0)));
    assert_false(wk_set_grad_enabled(c, true));
}

static void gradients_can_be_differentiated(void **state) {
    wk_ctx *c = *state;
    wk_tensor *x = leaf_of(c, 1, 2), *unused = leaf_of(c, 0, 0), *grads[2];
    wk_tensor *y = wk_sum(c, wk_pow(c, x, wk_int(c, 3)));
    wk_gradients(c, &y, 1, WK_TENSORS(x, unused), grads, WK_CREATE_GRAPH);
    assert_error(c, WK_EVALUE, "input 1 appears to not have been used");
    assert_null(grads[0]);
    wk_gradients(c, &y, 1, WK_TENSORS(x, unused), grads, WK_CREATE_GRAPH, WK_ALLOW_UNUSED);
    assert_null(grads[1]);
    wk_backward_all(c, WK_TENSORS(wk_sum(c, grads[0]), y), WK_INPUTS(x));
    assert_values(c, wk_grad_of(c, x), 6 + 3, 12 + 12);
}

static void mistakes_are_named(void **state) {
    wk_ctx *c = *state;
    wk_tensor *x = leaf_of(c, 1, 2), *y = wk_exp(c, x), *sum = wk_sum(c, y), *grad;
    wk_backward(c, NULL);
    assert_error(c, WK_ETYPE, "output 0 is NULL");
    wk_backward_all(c, WK_EMPTY_LIST);
    assert_error(c, WK_EVALUE, "at least one output");
    wk_backward(c, sum, WK_GRAD_OUTPUTS(sum, sum));
    assert_error(c, WK_EVALUE, "2 gradients for 1 outputs");
    wk_backward(c, sum, WK_ALLOW_UNUSED);
    assert_error(c, WK_ETYPE, "unexpected keyword");
    wk_gradients(c, &sum, 1, &x, 1, NULL);
    assert_error(c, WK_ETYPE, "NULL");
    wk_set_requires_grad(c, wk_float(c, 1), true);
    assert_error(c, WK_EVALUE, "a number");
    wk_set_grad(c, x, wk_view(c, x, WK_LIST(2)));
    assert_error(c, WK_EVALUE, "a view of a tensor cannot be its gradient");
    wk_record(c, &(wk_function){.name = "f"});
    assert_error(c, WK_ETYPE, "NULL");
    wk_zero_(c, wk_select(c, y, 0, 0));
    wk_gradients(c, &sum, 1, &x, 1, &grad);
    assert_error(c, WK_EVALUE, "a result of exp, of shape [2]");
    assert_true(wk_is_grad_enabled(c));
    assert_false(wk_requires_grad(NULL) || wk_is_leaf(NULL) || wk_retains_grad(NULL) ||
                 wk_grad_fn_name(NULL) || wk_is_grad_enabled(NULL));
}

static void a_refused_write_leaves_the_history(void **state) {
    wk_ctx *c = *state;
    wk_tensor *x = leaf_of(c, 1, 2), *y = wk_mul(c, x, wk_int(c, 3));
    wk_mul_(c, wk_narrow(c, y, 0, 0, 1), x);
    assert_error(c, WK_ESHAPE, "mul_");
    assert_string_equal(wk_grad_fn_name(y), "MulBackward0");
    wk_backward(c, wk_sum(c, y));
    assert_values(c, wk_grad_of(c, x), 3, 3);
}

static int deletions;

static void count_deletion(void *state) { deletions += state == &deletions; }

static void cube_backward(wk_ctx *c, void *state, const wk_function_call *call) {
    (void)state;
    wk_tensor *slope = wk_mul(c, wk_square(c, call->saved.items[0]), wk_int(c, 3));
    if (call->wanted[0]) call->input_grads[0] = wk_mul(c, call->grads.items[0], slope);
}

static wk_tensor *cube(wk_ctx *c, wk_tensor *x) {
    wk_tensor *y = wk_pow(c, wk_detach(c, x), wk_int(c, 3));
    const wk_function f = {"Cube", {&x, 1},       {&y, 1},        {&x, 1},
                           {0},    cube_backward, count_deletion, &deletions};
    return wk_list_at(c, wk_record(c, &f), 0);
}

static wk_tensor *doubling_hook(wk_ctx *c, void *state, wk_tensor *grad) {
    (void)state;
    return wk_add(c, grad, grad);
}

static void a_removed_hook_is_deleted_and_the_others_stay(void **state) {
    wk_ctx *c = *state;
    deletions = 0;
    wk_tensor *x = leaf_of(c, 1, 2);
    wk_add_grad_hook(c, x, doubling_hook, count_deletion, &deletions);
    wk_add_grad_hook(c, x, doubling_hook, NULL, NULL);
    assert_true(wk_remove_grad_hook(c, x, doubling_hook, &deletions));
    assert_int_equal(deletions, 1);
    assert_true(wk_remove_grad_hook(c, x, doubling_hook, &deletions));
    assert_true(wk_remove_grad_hook(c, wk_detach(c, x), doubling_hook, NULL));
    wk_backward(c, wk_sum(c, x));
    assert_values(c, wk_grad_of(c, x), 2, 2);
}

static void functions_and_hooks_of_your_own(void **state) {
    wk_ctx *c = *state;
    deletions = 0;
    wk_tensor *x = leaf_of(c, 1, 2), *y = cube(c, x), *slope;
    assert_string_equal(wk_grad_fn_name(y), "Cube");
    wk_add_grad_hook(c, y, doubling_hook, count_deletion, &deletions);
    wk_gradients(c, WK_TENSORS(wk_sum(c, y)), &x, 1, &slope, WK_CREATE_GRAPH);
    assert_values(c, slope, 6, 24);
    wk_backward(c, wk_sum(c, slope));
    assert_values(c, wk_grad_of(c, x), 12, 24);
    assert_false(wk_requires_grad(cube(c, wk_detach(c, x))));
    assert_int_equal(deletions, 1);
    wk_unwind(c, 0, WK_KEEP_NONE);
    assert_int_equal(deletions, 3);
}

enum { DEPTH = 20000, SMALL_STACK = 256 << 10, THREADS = 4, ROUNDS = 100 };

static void *walk_and_free_deep_graphs(void *context) {
    wk_ctx *c = context;
    wk_tensor *x = leaf_of(c, 0, 0), *y = wk_clone(c, x), *view = wk_ones(c, WK_LIST(2));
    const size_t mark = wk_mark(c);
    for (int i = 0; i < DEPTH; i++) {
        y = i % 2 ? wk_add(c, y, x) : wk_assign_(c, y, WK_INDEX(WK_ALL), wk_add(c, y, x));
        view = wk_view_dtype(c, view, i % 2 ? WK_FLOAT32 : WK_INT32);
        wk_unwind(c, mark, WK_KEEP(y, view));
    }
    wk_backward(c, wk_sum(c, y));
    wk_tensor *grad = wk_grad_of(c, x);
    wk_unwind(c, 0, WK_KEEP(grad));
    return grad;
}

static void graphs_of_any_depth_need_little_stack(void **state) {
    pthread_attr_t small;
    pthread_t thread;
    void *grad;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, SMALL_STACK);
    assert_int_equal(pthread_create(&thread, &small, walk_and_free_deep_graphs, *state), 0);
    pthread_join(thread, &grad);
    pthread_attr_destroy(&small);
    assert_values(*state, grad, DEPTH + 1, DEPTH + 1);
}

/** The views are behind their base, so the threads race to give each its history too. */
static void *add_through_views(void *views) {
    wk_ctx *c = wk_ctx_new(NULL);
    for (int i = 0; i < ROUNDS; i++) {
        wk_backward(c, wk_sum(c, ((wk_tensor **)views)[i]), WK_RETAIN_GRAPH);
        wk_unwind(c, 0, WK_KEEP_NONE);
    }
    const bool has_failed = wk_status(c) != WK_OK;
    wk_ctx_free(c);
    return has_failed ? views : NULL;
}

static void threads_share_a_graph_and_a_leaf(void **state) {
    (void)state;
    wk_ctx *c = wk_ctx_new(NULL);
    wk_tensor *x = leaf_of(c, 1, 2), *base = wk_ones_like(c, x), *views[ROUNDS];
    for (int i = 0; i < ROUNDS; i++) views[i] = wk_select(c, base, 0, i % 2);
    wk_mul_(c, base, wk_square(c, x));
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, add_through_views, views), 0);
    for (int i = 0; i < THREADS; i++) {
        void *failure;
        pthread_join(threads[i], &failure);
        assert_null(failure);
    }
    assert_values(c, wk_grad_of(c, x), THREADS * ROUNDS, 2 * THREADS * ROUNDS);
    wk_ctx_free(c);
}

static size_t bytes_requested;

static void *allocate_and_tally(void *state, size_t size, size_t alignment) {
    bytes_requested += size;
    return allocate_and_count(state, size, alignment);
}

/** The bytes that are ever allocated stand for the work. */
static size_t cost_of(void (*work)(wk_ctx *c, int64_t count), int64_t count) {
    memory_use use = {0};
    const wk_allocator allocator = {allocate_and_tally, release_and_count, &use};
    wk_ctx *c = wk_ctx_new(&allocator);
    bytes_requested = 0;
    work(c, count);
    assert_ok(c);
    wk_ctx_free(c);
    return bytes_requested;
}

static bool grows_linearly(void (*work)(wk_ctx *c, int64_t count)) {
    return cost_of(work, 400) < 6 * cost_of(work, 100);
}

enum { WIDTH = 256, WAYS_TO_A_ROW = 13 };
static int way_to_a_row, derivative_order;

static wk_tensor *row_of(wk_ctx *c, wk_tensor *x, wk_tensor *repeated, int64_t i) {
    wk_tensor *index = wk_full(c, WK_LIST(1), wk_int(c, i));
    switch (way_to_a_row) {
    case 0: return wk_index(c, x, WK_INDEX(WK_AT(i)));
    case 1: return wk_select(c, x, 0, i);
    case 2: return wk_narrow(c, x, 0, i, 1);
    case 3: return wk_select(c, wk_t(c, x), 1, i);
    case 4: return wk_narrow(c, wk_flatten(c, x), 0, i * WIDTH, WIDTH);
    case 5: return wk_select(c, repeated, 0, i);
    case 6: return wk_index(c, x, WK_INDEX(WK_BY(index)));
    case 7: return wk_index_select(c, x, 0, index);
    case 8: return wk_gather(c, x, 0, wk_view(c, index, WK_LIST(1, 1)));
    case 9: return wk_take(c, x, index);
    case 10: return wk_embedding(c, index, x);
    case 11: return wk_sin_(c, wk_select(c, x, 0, i));
    default: {
        wk_tensor *row = wk_add(c, wk_select(c, x, 0, i ? i - 1 : 0), wk_int(c, 1));
        return wk_assign_(c, x, WK_INDEX(WK_AT(i)), row) ? row : NULL;
    }
    }
}

static void differentiate_row_by_row(wk_ctx *c, int64_t count) {
    wk_tensor *leaf = wk_ones(c, WK_LIST(count, WIDTH), WK_REQUIRES_GRAD), *x = wk_clone(c, leaf);
    wk_tensor *repeated = wk_expand_as(c, wk_select(c, leaf, 0, 0), x), *y = wk_int(c, 0);
    for (int64_t i = 0; i < count; i++)
        y = wk_add(c, y, wk_sum(c, wk_exp(c, wk_neg(c, row_of(c, x, repeated, i)))));
    if (derivative_order == 2) {
        wk_gradients(c, WK_TENSORS(y), &leaf, 1, &x, WK_CREATE_GRAPH);
        y = wk_sum(c, x);
    }
    wk_backward(c, y);
}

static void a_pass_through_each_row_of_a_tensor_is_linear(void **state) {
    (void)state;
    for (derivative_order = 1; derivative_order <= 2; derivative_order++)
        for (way_to_a_row = 0; way_to_a_row < WAYS_TO_A_ROW; way_to_a_row++)
            if (!grows_linearly(differentiate_row_by_row))
                fail_msg("way %d, derivative %d", way_to_a_row, derivative_order);
}

static void add_and_remove_hooks(wk_ctx *c, int64_t count) {
    static char states[1000];
    wk_tensor *x = leaf_of(c, 1, 2);
    for (int64_t i = 0; i < count; i++) wk_add_grad_hook(c, x, doubling_hook, NULL, &states[i]);
    for (int64_t i = 1; i < count; i++) wk_remove_grad_hook(c, x, doubling_hook, &states[i]);
    wk_backward(c, wk_sum(c, x));
    assert_values(c, wk_grad_of(c, x), 2, 2);
}

static void many_hooks_take_linear_work(void **state) {
    (void)state;
    assert_true(grows_linearly(add_and_remove_hooks));
}

static void count_state(void *count, void (*deleter)(void *), void *state) {
    *(int *)count += deleter == count_deletion && state == &deletions;
}

static void follow_if_unshared(void *count, void *handle) {
    if (wk_reference_count(handle) == 1)
        wk_traverse(handle, &(wk_visitor){follow_if_unshared, count_state, count});
}

static int states_owned_by(wk_tensor *tensor) {
    int count = 0;
    follow_if_unshared(&count, tensor);
    return count;
}

static void a_collector_finds_the_states_that_a_tensor_holds(void **state) {
    wk_ctx *c = *state;
    wk_tensor *x = leaf_of(c, 1, 2), *y = wk_sin(c, cube(c, x));
    wk_add_grad_hook(c, x, doubling_hook, count_deletion, &deletions);
    wk_unwind(c, 0, WK_KEEP(x, y));
    assert_int_equal(states_owned_by(y), 1);
    wk_unwind(c, 0, WK_KEEP(y));
    assert_int_equal(states_owned_by(y), 2);
    wk_traverse(NULL, NULL);
    assert_int_equal(wk_reference_count(NULL), 0);
}

static recipe current;
static bool creates_graph, gave_a_list;

/** The first result of the current operator, on inputs that require gradients. */
static wk_tensor *recorded_sample(wk_ctx *c) {
    recipe r = current;
    r.weight = wk_ones(c, WK_EMPTY_LIST, WK_REQUIRES_GRAD);
    void *result = call_sample(c, &r);
    return gave_a_list ? wk_list_at(c, result, 0) : result;
}

static void differentiate_current(wk_ctx *c) {
    wk_tensor *y = recorded_sample(c);
    wk_backward(c, y, WK_GRAD_OUTPUTS(wk_ones_like(c, y)), WK_CREATE_GRAPH_IF(creates_graph));
}

static void any_allocation_may_fail_in_any_operator(void **state) {
    wk_ctx *c = *state;
    const wk_op *op;
    size_t tried = 0;
    for (size_t i = 0; (op = wk_op_at(i)); i++) {
        if (!strncmp(wk_op_name(op), "unique", strlen("unique"))) continue;
        if (!strcmp(wk_op_name(op), "geqrf") ||
            !strncmp(wk_op_name(op), "resize_", strlen("resize_")))
            continue;                      // these refuse a gradient
        const char *name = wk_op_name(op); // these have no derivative in their first argument
        if (!strncmp(name, "igamma", 6) || !strncmp(name, "gammainc", 8) || !strcmp(name, "zeta"))
            continue;
        current = find_recipe(c, op, false);
        if (!current.op) continue;
        gave_a_list = wk_op_result_kind(op) == WK_KIND_LIST;
        if (wk_requires_grad(recorded_sample(c))) {
            creates_graph = tried++ % 2 == 0;
            fail_each_allocation(differentiate_current);
        }
        if (wk_status(c)) fail_msg("%s: %s", wk_op_signature(op), wk_message(c));
        wk_unwind(c, 0, WK_KEEP_NONE);
    }
    assert_true(tried > 400);
}

static void use_the_whole_graph(wk_ctx *c) {
    wk_tensor *x = wk_ones(c, WK_LIST(2, 8, 3, 3), WK_REQUIRES_GRAD), *y = cube(c, x), *grad;
    wk_tensor *stale = wk_unfold(c, y, 1, 2, 1);
    wk_retain_grad(c, y);
    wk_add_grad_hook(c, y, doubling_hook, NULL, NULL);
    wk_remove_grad_hook(c, y, doubling_hook, c);
    wk_exp_(c, wk_select(c, y, 0, 1));
    stale = wk_add(c, stale, wk_sum(c, wk_select(c, wk_permute(c, y, WK_LIST(1, 0, 2, 3)), 0, 1)));
    y = wk_conv2d(c, y, x, WK_STRIDE(2), WK_PADDING(2));
    y = wk_scaled_dot_product_attention(c, y, y, y, WK_IS_CAUSAL, WK_DROPOUT_P(0.5));
    y = wk_batch_norm(c, y, NULL, NULL, WK_TRAINING);
    wk_tensor *outputs[] = {wk_sum(c, y), wk_sum(c, stale)};
    wk_gradients(c, outputs, 2, &x, 1, &grad, WK_RETAIN_GRAPH);
    wk_set_grad(c, x, grad);
    wk_backward_all(c, outputs, 2, WK_CREATE_GRAPH);
    x = wk_with_data(c, x, wk_zeros(c, WK_LIST(1)));
    wk_set_grad(c, x, NULL);
    wk_backward(c, x, WK_INPUTS(x));
}

static void any_allocation_may_fail_around_the_operators(void **state) {
    (void)state;
    fail_each_allocation(use_the_whole_graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(passes_add_to_a_leaf),
        CONTEXT_TEST(gradients_can_be_differentiated),
        CONTEXT_TEST(mistakes_are_named),
        CONTEXT_TEST(a_refused_write_leaves_the_history),
        CONTEXT_TEST(a_removed_hook_is_deleted_and_the_others_stay),
        CONTEXT_TEST(functions_and_hooks_of_your_own),
        CONTEXT_TEST(graphs_of_any_depth_need_little_stack),
        CONTEXT_TEST(threads_share_a_graph_and_a_leaf),
        CONTEXT_TEST(a_pass_through_each_row_of_a_tensor_is_linear),
        CONTEXT_TEST(many_hooks_take_linear_work),
        CONTEXT_TEST(a_collector_finds_the_states_that_a_tensor_holds),
        CONTEXT_TEST(any_allocation_may_fail_in_any_operator),
        CONTEXT_TEST(any_allocation_may_fail_around_the_operators),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
