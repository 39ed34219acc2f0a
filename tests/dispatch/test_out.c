/** out=: a result is computed in it where it fits, and copied to it otherwise. */
#include "support.h"

#include "counting_allocator.h"
#include "tensor/tensor.h"

/** Every result has at least this many bytes, and a tensor's header has far fewer. */
enum { SIDE = 64, MIN_RESULT_BYTES = SIDE * SIDE * 4 };

/** Calls an operator on `x`, of shape [2, SIDE, SIDE]. `out` may be NULL. */
typedef wk_tensor *(*sample_call)(wk_ctx *c, wk_tensor *x, wk_tensor *out);

static wk_tensor *matmul(wk_ctx *c, wk_tensor *x, wk_tensor *out) {
    return wk_matmul(c, x, x, WK_OUT(out));
}

static wk_tensor *baddbmm(wk_ctx *c, wk_tensor *x, wk_tensor *out) {
    return wk_baddbmm(c, x, x, x, WK_BETA(2), WK_OUT(out));
}

static wk_tensor *sum(wk_ctx *c, wk_tensor *x, wk_tensor *out) {
    return wk_sum(c, x, WK_DIM(0), WK_DTYPE(WK_FLOAT32), WK_OUT(out));
}

static wk_tensor *amax(wk_ctx *c, wk_tensor *x, wk_tensor *out) {
    return wk_amax(c, x, WK_DIM(0), WK_KEEPDIM, WK_OUT(out));
}

static wk_tensor *cumsum(wk_ctx *c, wk_tensor *x, wk_tensor *out) {
    return wk_cumsum(c, x, 1, WK_OUT(out));
}

static wk_tensor *softmax(wk_ctx *c, wk_tensor *x, wk_tensor *out) {
    return wk_softmax(c, x, 1, WK_DTYPE(WK_FLOAT32), WK_OUT(out));
}

static wk_tensor *conv2d(wk_ctx *c, wk_tensor *x, wk_tensor *out) {
    return wk_conv2d(c, x, wk_ones(c, WK_LIST(2, 2, 3, 3)), WK_PADDING(1), WK_OUT(out));
}

static wk_tensor *cat(wk_ctx *c, wk_tensor *x, wk_tensor *out) {
    return wk_cat(c, WK_TENSORS(wk_select(c, x, 0, 1), wk_select(c, x, 0, 0)), WK_OUT(out));
}

static wk_tensor *dstack(wk_ctx *c, wk_tensor *x, wk_tensor *out) {
    return wk_dstack(c, WK_TENSORS(wk_select(c, x, 0, 1), wk_select(c, x, 0, 0)), WK_OUT(out));
}

static wk_tensor *index_select(wk_ctx *c, wk_tensor *x, wk_tensor *out) {
    return wk_index_select(c, x, 0, tensor_of(c, WK_INT64, 1, 0), WK_OUT(out));
}

static wk_tensor *scatter_add(wk_ctx *c, wk_tensor *x, wk_tensor *out) {
    return wk_scatter_add(c, x, 1, wk_argsort(c, x), x, WK_OUT(out));
}

static wk_tensor *index_add(wk_ctx *c, wk_tensor *x, wk_tensor *out) {
    return wk_index_add(c, x, 0, tensor_of(c, WK_INT64, 1, 1), x, WK_OUT(out));
}

static wk_tensor *msort(wk_ctx *c, wk_tensor *x, wk_tensor *out) {
    return wk_msort(c, x, WK_OUT(out));
}

static wk_tensor *diff(wk_ctx *c, wk_tensor *x, wk_tensor *out) {
    return wk_diff(c, x, WK_DIM(0), WK_OUT(out));
}

static wk_tensor *kron(wk_ctx *c, wk_tensor *x, wk_tensor *out) {
    return wk_kron(c, wk_select(c, x, 0, 0), wk_ones(c, WK_LIST(2, 1)), WK_OUT(out));
}

static wk_tensor *inner(wk_ctx *c, wk_tensor *x, wk_tensor *out) {
    return wk_inner(c, x, wk_select(c, x, 0, 0), WK_OUT(out));
}

static const sample_call calls[] = {matmul, baddbmm, sum,    amax,         cumsum,      softmax,
                                    conv2d, cat,     dstack, index_select, scatter_add, index_add,
                                    msort,  diff,    kron,   inner};

static wk_tensor *new_input(wk_ctx *c) {
    return wk_randint(c, -3, 4, WK_LIST(2, SIDE, SIDE), WK_DTYPE(WK_FLOAT32));
}

/** A view of `memory` from an offset on, in the shape of `like`. */
static wk_tensor *laid_over(wk_ctx *c, wk_tensor *memory, int64_t offset, wk_tensor *like) {
    return wk_view_as(c, wk_narrow(c, wk_flatten(c, memory), 0, offset, wk_tensor_numel(like)),
                      like);
}

static void a_fitting_out_saves_allocating_the_result(void **state) {
    (void)state;
    memory_use use = {0};
    const wk_allocator allocator = counting_allocator(&use);
    wk_ctx *c = wk_ctx_new(&allocator);
    for (size_t i = 0; i < WK_COUNT_OF(calls); i++) {
        wk_tensor *x = new_input(c), *expected = calls[i](c, x, NULL);
        assert_ok(c);
        const int64_t count = wk_tensor_numel(expected);
        wk_tensor *memory = wk_full(c, WK_LIST(count + 2), wk_float(c, 99));
        wk_tensor *out = laid_over(c, memory, 1, expected);
        assert_ok(c);
        const uint64_t writes = out->storage->write_count;

        const size_t start = use.total_bytes;
        calls[i](c, x, NULL);
        const size_t without_out = use.total_bytes - start;
        assert_ptr_equal(calls[i](c, x, out), out);
        const size_t with_out = use.total_bytes - start - without_out;

        assert_true(with_out + (size_t)count * sizeof(float) < without_out + MIN_RESULT_BYTES / 4);
        assert_true(out->storage->write_count > writes);
        assert_true(wk_equal(c, out, expected));
        assert_values(c, wk_take(c, memory, tensor_of(c, WK_INT64, 0, -1)), 99, 99);
        wk_unwind(c, 0, WK_KEEP_NONE);
    }
    wk_ctx_free(c);
}

/** Calls an operator with two results. `outs` is its out= argument. */
typedef wk_tensor *(*pair_call)(wk_ctx *c, wk_tensor *x, wk_tensor **second, wk_arg outs);

static wk_tensor *max_dim(wk_ctx *c, wk_tensor *x, wk_tensor **second, wk_arg outs) {
    return wk_max_dim(c, x, 0, second, outs);
}

static wk_tensor *aminmax(wk_ctx *c, wk_tensor *x, wk_tensor **second, wk_arg outs) {
    return wk_aminmax(c, x, second, WK_DIM(0), outs);
}

static wk_tensor *cummax(wk_ctx *c, wk_tensor *x, wk_tensor **second, wk_arg outs) {
    return wk_cummax(c, x, 1, second, outs);
}

static wk_tensor *sort(wk_ctx *c, wk_tensor *x, wk_tensor **second, wk_arg outs) {
    return wk_sort(c, x, second, outs);
}

static wk_tensor *topk(wk_ctx *c, wk_tensor *x, wk_tensor **second, wk_arg outs) {
    return wk_topk(c, x, SIDE / 2, second, WK_DIM(1), outs);
}

static wk_tensor *kthvalue(wk_ctx *c, wk_tensor *x, wk_tensor **second, wk_arg outs) {
    return wk_kthvalue(c, x, 2, second, WK_DIM(0), outs);
}

static wk_tensor *median(wk_ctx *c, wk_tensor *x, wk_tensor **second, wk_arg outs) {
    return wk_median_dim(c, x, 0, second, outs);
}

static void two_fitting_outs_save_allocating_both_results(void **state) {
    (void)state;
    const pair_call pairs[] = {max_dim, aminmax, cummax, sort, topk, kthvalue, median};
    memory_use use = {0};
    const wk_allocator allocator = counting_allocator(&use);
    wk_ctx *c = wk_ctx_new(&allocator);
    for (size_t i = 0; i < WK_COUNT_OF(pairs); i++) {
        wk_tensor *x = new_input(c), *second, *unused;
        wk_tensor *first = pairs[i](c, x, &second, WK_OUT(NULL));
        wk_tensor *outs[] = {wk_zeros_like(c, first), wk_zeros_like(c, second)};
        assert_ok(c);

        const size_t start = use.total_bytes;
        pairs[i](c, x, &unused, WK_OUT(NULL));
        const size_t without_out = use.total_bytes - start;
        pairs[i](c, x, &unused, WK_OUTS(outs[0], outs[1]));
        const size_t with_out = use.total_bytes - start - without_out;

        const size_t saved = outs[0]->storage->size + outs[1]->storage->size;
        assert_true(with_out + saved < without_out + MIN_RESULT_BYTES / 4);
        assert_true(wk_equal(c, outs[0], first) && wk_equal(c, outs[1], second));
        wk_unwind(c, 0, WK_KEEP_NONE);
    }
    wk_ctx_free(c);
}

static void any_other_out_gets_the_same_result(void **state) {
    wk_ctx *c = *state;
    for (size_t i = 0; i < WK_COUNT_OF(calls); i++) {
        wk_tensor *x = new_input(c), *expected = calls[i](c, x, NULL);
        wk_tensor *pairs = wk_stack(c, WK_TENSORS(expected, expected), WK_DIM(-1));
        wk_tensor *outs[] = {
            wk_select(c, wk_zero_(c, pairs), -1, 1),
            wk_mT(c, wk_contiguous(c, wk_mT(c, wk_zeros_like(c, expected)))),
            wk_zeros_like(c, expected, WK_DTYPE(WK_FLOAT64)),
            wk_empty(c, WK_LIST(0)),
            wk_unsqueeze(c, wk_zeros_like(c, expected), 0), // resized, with nothing to move
            laid_over(c, x, 0, expected),                   // last, because it overwrites x
        };
        for (size_t j = 0; j < WK_COUNT_OF(outs); j++) {
            assert_ptr_equal(calls[i](c, x, outs[j]), outs[j]);
            assert_true(wk_equal(c, outs[j], expected));
        }
    }
}

static void a_refused_call_leaves_out_as_it_was(void **state) {
    wk_ctx *c = *state;
    wk_tensor *x = tensor_of(c, WK_UINT8, 1, 2, 3), *out = tensor_of(c, WK_UINT8, 7, 8, 9);
    const uint64_t writes = out->storage->write_count;
    wk_index_select(c, x, 0, tensor_of(c, WK_INT64, 0, 1, 3), WK_OUT(out));
    assert_error(c, WK_EINDEX, "3");
    wk_scatter(c, x, 0, tensor_of(c, WK_INT64, 0, 1, 3), x, WK_OUT(out));
    assert_error(c, WK_EVALUE, "3");
    wk_index_add(c, x, 0, tensor_of(c, WK_INT64, 0, 1, 3), x, WK_OUT(out));
    assert_error(c, WK_EINDEX, "3");
    wk_index_copy(c, x, 0, tensor_of(c, WK_INT64, 0, 1), x, WK_OUT(out));
    assert_error(c, WK_EINDEX, "source");
    wk_full(c, WK_LIST(3), wk_int(c, 1000), WK_OUT(out));
    assert_error(c, WK_EVALUE, "uint8");
    wk_cat(c, WK_TENSORS(tensor_of(c, WK_FLOAT32, 1, 2, 3)), WK_OUT(out));
    assert_error(c, WK_EDTYPE, "can't be cast");
    wk_cat(c, WK_TENSORS(x), WK_OUT(wk_expand(c, wk_narrow(c, out, 0, 0, 1), WK_LIST(3))));
    assert_error(c, WK_EVALUE, "share one memory location");
    out->storage->read_only = true;
    wk_cat(c, WK_TENSORS(x), WK_OUT(out));
    assert_error(c, WK_EVALUE, "read-only");
    assert_values(c, out, 7, 8, 9);
    assert_int_equal(out->storage->write_count, writes);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(a_fitting_out_saves_allocating_the_result),
        CONTEXT_TEST(two_fitting_outs_save_allocating_both_results),
        CONTEXT_TEST(any_other_out_gets_the_same_result),
        CONTEXT_TEST(a_refused_call_leaves_out_as_it_was),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
