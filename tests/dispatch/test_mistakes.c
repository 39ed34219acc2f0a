/** A refused call names its cause, changes no argument and leaves the context usable. */
#include "samples.h"

/** Checks a call that may use x, which is counting(c, 2, 3). */
#define assert_refused(call, code, text)          \
    do {                                          \
        uint64_t writes = wk_write_count(x);      \
        assert_null(call);                        \
        assert_error(c, code, text);              \
        assert_shape(x, 2, 3);                    \
        assert_values(c, x, 0, 1, 2, 3, 4, 5);    \
        assert_true(wk_write_count(x) == writes); \
    } while (0)

static void wrong_shapes(void **state) {
    wk_ctx *c = *state;
    wk_tensor *x = counting(c, 2, 3), *y = counting(c, 4), *deep = counting(c, 5, 2, 3);
    assert_refused(wk_add(c, x, y), WK_ESHAPE, "add: shapes [2, 3] and [4] do not broadcast");
    assert_refused(wk_add_(c, x, deep), WK_ESHAPE, "[5, 2, 3] cannot overwrite");
    assert_refused(wk_copy_(c, x, y), WK_ESHAPE, "shape [4] does not broadcast");
    assert_refused(wk_fill_(c, x, y), WK_ESHAPE, "not of shape [4]");
    assert_refused(wk_cat(c, WK_TENSORS(y, deep), WK_OUT(x)), WK_ESHAPE, "tensor 1 has [5, 2, 3]");
    assert_refused(wk_stack(c, WK_TENSORS(x, y)), WK_ESHAPE, "tensor 1 [4]");
    assert_refused(wk_view(c, x, WK_LIST(4, -1)), WK_ESHAPE, "[4, -1] is invalid for 6 elements");
    assert_refused(wk_view(c, wk_t(c, x), WK_LIST(6)), WK_ESHAPE, "use reshape");
    assert_refused(wk_expand(c, x, WK_LIST(2, 4)), WK_ESHAPE, "cannot be expanded to [2, 4]");
    assert_refused(wk_zeros(c, WK_LIST(-1), WK_OUT(x)), WK_ESHAPE, "negative size");
    assert_refused(wk_as_strided(c, x, WK_LIST(7), WK_LIST(1)), WK_EVALUE, "the storage has 24");
}

static void wrong_dtypes(void **state) {
    wk_ctx *c = *state;
    wk_tensor *x = wk_to_dtype(c, counting(c, 2, 3), WK_INT8);
    wk_tensor *flags = tensor_of(c, WK_BOOL, 1), *large = tensor_of(c, WK_UINT64, 1);
    assert_refused(wk_sin_(c, x), WK_EDTYPE, "float32, can't be cast to the output's int8");
    assert_refused(wk_add_(c, x, x, WK_ALPHA(0.5)), WK_EDTYPE, "alpha cannot be a floating");
    assert_refused(wk_add_(c, x, large), WK_EDTYPE, "both int8 and uint64");
    assert_refused(wk_sub_(c, x, flags), WK_EUNSUPPORTED, "bool");
    assert_refused(wk_frac_(c, x), WK_EUNSUPPORTED, "frac_: not implemented for int8");
    assert_refused(wk_imag(c, x), WK_EDTYPE, "not one of int8");
}

static void wrong_dimensions(void **state) {
    wk_ctx *c = *state;
    wk_tensor *x = counting(c, 2, 3);
    assert_refused(wk_transpose(c, x, 0, 2), WK_EINDEX,
                   "dimension 2 is out of range: expected -2 to 1");
    assert_refused(wk_unbind(c, x, WK_DIM(INT64_MIN)), WK_EINDEX, "out of range");
    assert_refused(wk_permute(c, x, WK_LIST(1, -1)), WK_EVALUE, "dimension 1 comes twice");
    assert_refused(wk_select(c, x, 1, 3), WK_EINDEX, "index 3 is outside dimension 1");
    assert_refused(wk_narrow(c, x, 1, 1, INT64_MAX), WK_EVALUE, "from index 1 in dimension 1");
    assert_refused(wk_assign_(c, x, WK_INDEX(WK_ALL, WK_ALL, WK_ALL), x), WK_EINDEX, "too many");
    assert_refused(wk_index(c, x, WK_INDEX(WK_EVERY(0))), WK_EARGUMENT, "step must be positive");
}

static void wrong_values(void **state) {
    wk_ctx *c = *state;
    wk_tensor *x = wk_to_dtype(c, counting(c, 2, 3), WK_INT8);
    wk_tensor *divisor = tensor_of(c, WK_INT8, 2, 2, 0);
    assert_refused(wk_div_(c, x, divisor, WK_ROUNDING_MODE("floor")), WK_EVALUE,
                   "division by zero");
    assert_refused(wk_div_(c, x, x, WK_ROUNDING_MODE("up\n")), WK_EVALUE, "not 'up\\x0a'");
    assert_refused(wk_fill_(c, x, wk_int(c, 128)), WK_EVALUE, "128 cannot be converted to int8");
    assert_refused(wk_arange(c, wk_int(c, 0), wk_int(c, 9), WK_STEP(0), WK_OUT(x)), WK_EVALUE,
                   "nonzero");
}

static void sizes_that_overflow(void **state) {
    wk_ctx *c = *state;
    const int64_t huge = INT64_C(1) << 62;
    wk_tensor *x = counting(c, 2, 3), *row = wk_expand(c, counting(c, 1), WK_LIST(huge));
    assert_refused(wk_empty(c, WK_LIST(huge, 4)), WK_ESHAPE, "overflows");
    assert_refused(wk_neg(c, row, WK_OUT(x)), WK_ESHAPE, "overflows");
    assert_refused(wk_add(c, row, wk_unsqueeze(c, row, 1)), WK_ESHAPE, "overflows");
    assert_refused(wk_cat(c, WK_TENSORS(row, row)), WK_ESHAPE, "overflows");
    assert_refused(wk_unfold(c, row, 0, 8, 1), WK_ESHAPE, "overflows");
    assert_refused(wk_as_strided(c, x, WK_LIST(5), WK_LIST(huge)), WK_ESHAPE, "overflows");
    assert_refused(wk_unbind(c, row), WK_EVALUE, "a list holds at most");
    assert_refused(wk_ones(c, WK_LIST(INT64_C(1) << 40), WK_OUT(x)), WK_ENOMEM, "out of memory");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(wrong_shapes),        CONTEXT_TEST(wrong_dtypes),
        CONTEXT_TEST(wrong_dimensions),    CONTEXT_TEST(wrong_values),
        CONTEXT_TEST(sizes_that_overflow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
