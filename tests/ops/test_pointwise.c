/** An element's result depends on its inputs alone, for every pointwise row and dtype. */
#include "table_calls.h"

enum { COUNT = 1200, MAX_INPUTS = 4 };

/** One operator on one dtype, with dense 1-d inputs and the result that they give. */
typedef struct {
    wk_ctx *c;
    const wk_op *op;
    wk_arg keyword;
    int arity;
    int numbers; // the last parameters, which are each one number for all elements
    wk_tensor *inputs[MAX_INPUTS], *expected;
} trial;

static wk_tensor *apply(const trial *t, wk_tensor *const *inputs, wk_tensor *out) {
    wk_arg args[MAX_INPUTS + 4], results[WK_MAX_RESULTS], *next = args;
    for (int i = 0; i < t->arity; i++) *next++ = wk_arg_tensor(WK_KEY_POSITIONAL, inputs[i]);
    for (int i = 0; i < t->numbers; i++) *next++ = wk_arg_int(WK_KEY_POSITIONAL, 3);
    if (out) *next++ = WK_OUT(out);
    *next++ = t->keyword;
    *next = WK_END;
    return wk_call(t->c, t->op, args, results) ? results[0].as.tensor : NULL;
}

static void expect(const trial *t, wk_tensor *found, wk_tensor *expected) {
    int64_t at = first_difference(t->c, found, expected);
    if (at >= 0)
        fail_msg("%s on %s differs at %d of %d", wk_op_name(t->op),
                 wk_dtype_name(wk_dtype_of(t->inputs[0])), (int)at, (int)wk_numel(found));
}

/** False if the row has no kernel for the dtype. */
static bool prepare(trial *t, wk_dtype dtype, int64_t count, uint64_t *seed) {
    parameter parameters[MAX_ARGUMENTS];
    t->arity = parameters_of(t->op, parameters);
    assert_in_range(t->arity, 1, MAX_INPUTS);
    if (t->arity < 1) return false; // clang-tidy cannot see that a failed assertion ends the test
    t->numbers = !strcmp(parameters[t->arity - 1].name, "value");
    t->numbers +=
        !strcmp(wk_op_name(t->op), "threshold") + !strcmp(parameters[t->arity - 1].name, "n");
    t->arity -= t->numbers;
    for (int i = 0; i < t->arity; i++)
        t->inputs[i] = random_tensor(t->c, is_mask(&parameters[i]) ? WK_BOOL : dtype, count, seed);
    if (t->arity > 1 && dtype != WK_BOOL && !is_mask(&parameters[1])) {
        uint8_t *bytes =
            wk_mutable_data(t->c, t->inputs[1]); // it may be a divisor, so is never zero
        for (int64_t j = 0; j < count; j++) bytes[(size_t)j * wk_dtype_size(dtype)] |= 1;
    }
    t->expected = apply(t, t->inputs, NULL);
    if (wk_status(t->c) == WK_EUNSUPPORTED || wk_status(t->c) == WK_EDTYPE) wk_clear(t->c);
    assert_ok(t->c);
    return t->expected != NULL;
}

static void try_dtypes(trial t, int64_t count, void (*check)(const trial *)) {
    uint64_t seed = 3;
    int tried = 0;
    FOR_EACH_DTYPE(dtype) {
        if (prepare(&t, dtype, count, &seed)) {
            check(&t);
            tried++;
        }
        wk_unwind(t.c, 0, WK_KEEP_NONE);
    }
    if (!tried) fail_msg("%s works on no dtype", wk_op_signature(t.op));
}

static void for_each_row(wk_ctx *c, int64_t count, void (*check)(const trial *)) {
    // Keywords that choose another kernel.
    const struct {
        const char *parameter; // NULL for every operator
        wk_arg keyword;
    } variants[] = {{NULL, WK_END},
                    {"alpha", WK_ALPHA(3)},
                    {"rounding_mode", WK_ROUNDING_MODE("floor")},
                    {"rounding_mode", WK_ROUNDING_MODE("trunc")},
                    {"decimals", WK_DECIMALS(2)},
                    {"decimals", WK_DECIMALS(-1)}};
    const wk_op *op;
    for (size_t i = 0; (op = wk_op_at(i)); i++) {
        if ((wk_op_flags(op) & (WK_OP_POINTWISE | WK_OP_IN_PLACE)) != WK_OP_POINTWISE) continue;
        for (size_t v = 0; v < sizeof variants / sizeof *variants; v++)
            if (!variants[v].parameter || has_optional(op, variants[v].parameter))
                try_dtypes((trial){.c = c, .op = op, .keyword = variants[v].keyword}, count, check);
    }
}

typedef struct {
    int64_t sizes[3], strides[3], offset;
} layout;

static wk_tensor *laid_out(wk_ctx *c, wk_tensor *x, const layout *how) {
    return wk_as_strided(c, x, how->sizes, 3, how->strides, 3, WK_STORAGE_OFFSET(how->offset));
}

static void check_layout(const trial *t, const layout *how) {
    wk_tensor *views[MAX_INPUTS];
    for (int i = 0; i < t->arity; i++) views[i] = laid_out(t->c, t->inputs[i], how);
    expect(t, apply(t, views, NULL), laid_out(t->c, t->expected, how));
}

static void check_tails(const trial *t) {
    for (int64_t length = 0; length <= 67; length += length < 18 ? 1 : 7)
        check_layout(t, &(layout){{1, 1, length}, {1, 1, 1}, length + 1});
}

static const layout layouts[] = {
    {{1, 1, 599}, {1, 1, 2}, 1},   // every other
    {{1, 3, 333}, {1, 400, 1}, 0}, // long rows with gaps
    {{1, 290, 3}, {1, 4, 1}, 2},   // many short rows
    {{2, 7, 64}, {600, 70, 1}, 0}, // rows of whole vectors
    {{5, 7, 11}, {1, 160, 13}, 3}, // permuted
};

static void check_strides(const trial *t) {
    for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++) check_layout(t, &layouts[i]);
    check_layout(t, &(layout){{3, 5, 200}, {0, 1, 0}, 0});
}

static void check_broadcasting(const trial *t) {
    static const int64_t shapes[][2] = {{3, 250}, {70, 5}};
    for (int which = 0; which < 6 * t->arity; which++) {
        const int64_t *shape = shapes[which % 2];
        int kind = which / 2 % 3; // a column, a row, one element
        wk_tensor *repeated[MAX_INPUTS], *copied[MAX_INPUTS];
        for (int i = 0; i < t->arity; i++) {
            bool repeats = i == which / 6;
            repeated[i] =
                wk_as_strided(t->c, t->inputs[i], shape, 2,
                              WK_LIST(repeats ? kind == 0 : shape[1], !repeats || kind == 1));
            copied[i] = wk_contiguous(t->c, repeated[i]);
        }
        expect(t, apply(t, repeated, NULL), apply(t, copied, NULL));
    }
}

static void check_out(const trial *t) {
    if (!takes_out(t->op)) return;
    wk_ctx *c = t->c;
    expect(t, apply(t, t->inputs, wk_new_empty(c, t->expected, WK_LIST(0))), t->expected);
    wk_tensor *wide = wk_empty(c, WK_LIST(COUNT), WK_DTYPE(WK_COMPLEX128));
    wk_tensor *widened = apply(t, t->inputs, wide);
    if (!strcmp(wk_op_name(t->op), "float_power") && wk_dtype_of(t->expected) == WK_FLOAT64)
        assert_error(c, WK_EDTYPE, "so must the output"); // as in PyTorch
    else
        expect(t, widened, wk_to_dtype(c, t->expected, WK_COMPLEX128));

    for (size_t k = 0; k < sizeof layouts / sizeof *layouts; k++) {
        wk_tensor *dense[MAX_INPUTS], *found = wk_ones_like(c, t->expected);
        wk_tensor *expected = wk_clone(c, found);
        for (int i = 0; i < t->arity; i++)
            dense[i] = wk_contiguous(c, laid_out(c, t->inputs[i], &layouts[k]));
        apply(t, dense, laid_out(c, found, &layouts[k]));
        wk_copy_(c, laid_out(c, expected, &layouts[k]), laid_out(c, t->expected, &layouts[k]));
        expect(t, found, expected); // the gaps included
    }
}

static void check_in_place(const trial *t) {
    char name[64];
    snprintf(name, sizeof name, "%s_", wk_op_name(t->op));
    trial in_place = *t;
    in_place.op = wk_op_find(name);
    if (!in_place.op || wk_dtype_of(t->expected) != wk_dtype_of(t->inputs[0])) return;
    assert_ptr_equal(apply(&in_place, t->inputs, NULL), t->inputs[0]);
    expect(t, t->inputs[0], t->expected);
}

static void check_threads(const trial *t) {
    const layout shapes[] = {{{1, 29, 1199}, {1, 0, 1}, 1}, {{31, 230, 5}, {1, 5, 1}, 0}};
    for (int k = 0; k < 2; k++) {
        wk_tensor *views[MAX_INPUTS];
        for (int i = 0; i < t->arity; i++) views[i] = laid_out(t->c, t->inputs[i], &shapes[k]);
        wk_set_threads(t->c, 3 + 2 * k);
        expect(t, apply(t, views, NULL), laid_out(t->c, t->expected, &shapes[k]));
    }
    wk_set_threads(t->c, 1);
}

static void position_and_length_do_not_matter(void **state) {
    for_each_row(*state, 140, check_tails);
}
static void strides_do_not_matter(void **state) { for_each_row(*state, COUNT, check_strides); }
static void broadcasting_is_as_copying(void **state) {
    for_each_row(*state, COUNT, check_broadcasting);
}
static void out_gets_the_same_and_keeps_its_gaps(void **state) {
    for_each_row(*state, COUNT, check_out);
}
static void in_place_gives_the_same(void **state) { for_each_row(*state, 203, check_in_place); }
static void threads_do_not_matter(void **state) { for_each_row(*state, COUNT, check_threads); }

static void mixed_dtypes_are_converted_first(void **state) {
    wk_ctx *c = *state;
    uint64_t seed = 4;
    FOR_EACH_DTYPE(left) FOR_EACH_DTYPE(right) {
        wk_tensor *a = wk_view(c, random_tensor(c, left, 4500, &seed), WK_LIST(3, 1500));
        wk_tensor *b = wk_view(c, random_tensor(c, right, 3, &seed), WK_LIST(3, 1));
        wk_dtype common = wk_dtype_of(wk_mul(c, a, b));
        if (common)
            assert_same(c, wk_mul(c, a, b),
                        wk_mul(c, wk_to_dtype(c, a, common), wk_to_dtype(c, b, common)));
        else
            assert_true(left == WK_UINT64 || right == WK_UINT64 || wk_dtype_is_complex(left) ||
                        wk_dtype_is_complex(right));
        wk_clear(c);
        wk_unwind(c, 0, WK_KEEP_NONE);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(position_and_length_do_not_matter),
        CONTEXT_TEST(strides_do_not_matter),
        CONTEXT_TEST(broadcasting_is_as_copying),
        CONTEXT_TEST(out_gets_the_same_and_keeps_its_gaps),
        CONTEXT_TEST(in_place_gives_the_same),
        CONTEXT_TEST(threads_do_not_matter),
        CONTEXT_TEST(mixed_dtypes_are_converted_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
