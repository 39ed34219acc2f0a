/** Functions of matrices and vectors that are made of products, and so run on every device. */
#include "ops/linalg/problem.h"

#include "ops/nn/nn.h"
#include "ops/reductions/reduce.h"

#include <math.h>

wk_tensor *wk_op_matrix_power(wk_ctx *c, wk_tensor *self, int64_t n) {
    if (!wk_check_square_shape(c, self)) return NULL;
    if (n == 0 || n == 1) {
        wk_tensor *copy = wk_clone(c, self); // which keeps the zeroth power in the graph
        return n ? copy
                 : wk_copy_(c, copy, wk_identity_like(c, self, wk_rows_of(self), wk_rows_of(self)));
    }
    wk_tensor *square = n < 0 ? wk_inv(c, self) : self, *power = NULL;
    const size_t mark = c->scope_count;
    for (uint64_t bits = n < 0 ? -(uint64_t)n : (uint64_t)n; bits; bits >>= 1) {
        if (bits & 1) power = power ? wk_matmul(c, power, square) : square;
        if (bits > 1) square = wk_matmul(c, square, square);
        wk_scope_keep(c, mark, WK_KEEP(power, square));
    }
    return power;
}

/** The Taylor series for a norm of at most 1, as a polynomial in the fourth power (Paterson and
 *  Stockmeyer, 1973). The terms that are left out are below the dtype's rounding error. */
static wk_tensor *exponential_series(wk_ctx *c, wk_tensor *x, int64_t n, bool is_double) {
    enum { STEP = 4, FLOAT_TERMS = 12, DOUBLE_TERMS = 20 };
    wk_tensor *powers[STEP + 1] = {wk_identity_like(c, x, n, n), x};
    for (int i = 2; i <= STEP; i++) powers[i] = wk_matmul(c, powers[i / 2], powers[i - i / 2]);
    double coefficients[DOUBLE_TERMS] = {1};
    for (int i = 1; i < DOUBLE_TERMS; i++) coefficients[i] = coefficients[i - 1] / i;
    int i = (is_double ? DOUBLE_TERMS : FLOAT_TERMS) - 1;
    wk_tensor *sum = wk_mul(c, powers[STEP - 1], wk_float(c, coefficients[i]));
    while (i--) {
        if (i % STEP == STEP - 1) sum = wk_matmul(c, sum, powers[STEP]);
        sum = wk_add_(c, sum, powers[i % STEP], WK_ALPHA(coefficients[i]));
    }
    return sum;
}

/** Each matrix is halved until it is small, and its exponential is squared as often. */
wk_tensor *wk_op_matrix_exp(wk_ctx *c, wk_tensor *self) {
    if (!wk_check_square_shape(c, self) || !wk_check_inexact(c, self->dtype)) return NULL;
    if (wk_rows_of(self) == 1 || !wk_tensor_numel(self)) return wk_exp(c, self);
    wk_tensor *x = wk_widened(c, self);
    wk_tensor *norms = wk_matrix_norm(c, wk_detach(c, x), wk_int(c, 1), WK_KEEPDIM);
    wk_tensor *halvings = wk_ceil(c, wk_log2(c, wk_clamp_min(c, norms, wk_int(c, 1))));
    halvings = wk_nan_to_num(c, halvings, WK_POSINF(0));
    x = wk_mul(c, x, wk_exp2(c, wk_neg(c, halvings)));
    x = exponential_series(c, x, wk_rows_of(self), wk_part_dtype(self->dtype) == WK_FLOAT64);
    const int64_t most = (int64_t)wk_item_float(c, wk_max(c, halvings));
    const size_t mark = c->scope_count;
    for (int64_t i = 0; i < most; i++) {
        wk_tensor *square = wk_matmul(c, x, x);
        x = self->ndim == 2 ? square : wk_where(c, wk_gt(c, halvings, wk_int(c, i)), square, x);
        wk_scope_keep(c, mark, WK_KEEP(x));
    }
    return wk_to_dtype(c, x, self->dtype);
}

/** The cheapest way to multiply a run of the matrices. */
typedef struct {
    double cost;
    size_t split; // the last factor of the left part
} chain_order;

static wk_tensor *chain_product(wk_ctx *c, wk_tensors factors, const chain_order *orders,
                                size_t first, size_t last) {
    if (first == last) return factors.items[first];
    const size_t split = orders[first * factors.count + last].split, mark = c->scope_count;
    wk_tensor *left = chain_product(c, factors, orders, first, split);
    wk_tensor *product = wk_matmul(c, left, chain_product(c, factors, orders, split + 1, last));
    return wk_scope_drop_but(c, mark, product);
}

wk_tensor *wk_op_multi_dot(wk_ctx *c, wk_tensors tensors) {
    const size_t count = tensors.count;
    wk_tensor *const *factors = tensors.items;
    if (count < 2) return wk_fail(c, WK_EVALUE, "needs at least 2 tensors, not %zu", count);
    for (size_t i = 0; i < count; i++) {
        if (factors[i]->ndim != 2 && (factors[i]->ndim != 1 || (i && i < count - 1)))
            return wk_fail(c, WK_ESHAPE, "tensor %zu must be a matrix, not of shape %s", i,
                           wk_shape_text(factors[i]).chars);
        if (i && wk_columns_in(factors[i - 1]) != factors[i]->sizes[0])
            return wk_fail(c, WK_ESHAPE,
                           "tensors %zu and %zu, of shapes %s and %s, cannot be multiplied", i - 1,
                           i, wk_shape_text(factors[i - 1]).chars, wk_shape_text(factors[i]).chars);
    }
    chain_order *orders = wk_scratch(c, count * count * sizeof *orders);
    for (size_t last = 0; orders && last < count; last++) {
        const int64_t columns = last && factors[last]->ndim == 1 ? 1 : wk_columns_in(factors[last]);
        orders[last * count + last].cost = 0;
        for (size_t first = last; first--;) {
            chain_order best = {INFINITY, first};
            const double results = (double)wk_rows_of(factors[first]) * (double)columns;
            for (size_t split = first; split < last; split++) {
                const double cost = orders[first * count + split].cost +
                                    orders[(split + 1) * count + last].cost +
                                    results * (double)wk_columns_in(factors[split]);
                if (cost < best.cost) best = (chain_order){cost, split};
            }
            orders[first * count + last] = best;
        }
    }
    return orders ? chain_product(c, tensors, orders, 0, count - 1) : NULL;
}

wk_tensor *wk_op_chain_matmul(wk_ctx *c, wk_tensors matrices) {
    return matrices.count == 1 ? wk_clone(c, matrices.items[0]) : wk_op_multi_dot(c, matrices);
}

wk_tensor *wk_op_vecdot(wk_ctx *c, wk_tensor *x, wk_tensor *y, int64_t dim) {
    if (!wk_check_inexact(c, x->dtype)) return NULL;
    if (x->dtype != y->dtype)
        return wk_fail(c, WK_EDTYPE, "the dtypes must match, but are %s and %s",
                       wk_dtype_name(x->dtype), wk_dtype_name(y->dtype));
    wk_tensor *products = wk_mul(c, wk_conj(c, wk_widened(c, x)), y);
    return wk_to_dtype(c, wk_sum(c, products, WK_DIM(dim)), x->dtype);
}

wk_tensor *wk_op_linalg_vander(wk_ctx *c, wk_tensor *x, const int64_t *N) {
    const int64_t count = N ? *N : wk_columns_in(x);
    if (count < 0) return wk_fail(c, WK_EVALUE, "N cannot be negative, as %" PRId64 " is", count);
    wk_tensor *place = wk_arange(c, wk_int(c, 0), wk_int(c, count), WK_DEVICE(wk_device_of(x)));
    wk_tensor *column = wk_unsqueeze(c, wk_atleast_1d(c, x), -1);
    return wk_cumprod(c, wk_where(c, wk_eq(c, place, wk_int(c, 0)), wk_int(c, 1), column), -1);
}
