/** The derivatives of a recurrent layer and of ctc_loss. */
#include "autograd/derivatives/derivatives.h"
#include "ops/sequences/recurrent.h"

/** The derivatives within each step, for all steps at once. Only the gradients of the states then
 *  need a loop. Those for the gates are [rows, gates, units]. */
typedef struct {
    wk_tensor *to_gates, *to_products; // for the products with the inputs, and with the states
    wk_tensor *kept;                   // the share of the cells, or of a GRU's h, that lasts
    wk_tensor *to_cells, *unprojected; // of an LSTM
} slopes;

/** y (1 - y) x, for the result y of a sigmoid. */
static wk_tensor *through_gate(wk_ctx *c, wk_tensor *y, wk_tensor *x) {
    return wk_mul(c, wk_addcmul(c, y, y, y, WK_VALUE(-1)), x);
}

/** (1 - y^2) x, for the result y of a tanh. */
static wk_tensor *through_tanh(wk_ctx *c, wk_tensor *y, wk_tensor *x) {
    return wk_addcmul(c, x, wk_square(c, y), x, WK_VALUE(-1));
}

static slopes slopes_of(wk_ctx *c, wk_cell_kind kind, wk_tensor *gates, wk_tensor *before,
                        wk_tensor *after, wk_tensor *weight, wk_tensor *bias) {
    slopes s = {0};
    if (wk_gate_count(kind) == 1) {
        s.to_gates = kind == WK_RNN_TANH ? wk_rsub(c, wk_square(c, after), wk_int(c, 1))
                                         : wk_gt(c, after, wk_int(c, 0));
        s.to_gates = s.to_products = wk_unsqueeze(c, s.to_gates, 1);
        return s;
    }
    const int64_t outputs = weight->sizes[1];
    wk_tensor *h = wk_narrow(c, before, 1, 0, outputs);
    const wk_gates g = wk_activate_gates(c, kind, gates, wk_linear(c, h, weight, WK_BIAS(bias)));
    s.kept = g.forget;
    if (kind == WK_GRU) {
        wk_tensor *fresh = through_tanh(c, g.fresh, wk_rsub(c, g.forget, wk_int(c, 1)));
        wk_tensor *reset = through_gate(c, g.input, wk_mul(c, fresh, g.hidden));
        wk_tensor *update = through_gate(c, g.forget, wk_sub(c, h, g.fresh));
        s.to_gates = wk_stack(c, WK_TENSORS(reset, update, fresh), WK_DIM(1));
        s.to_products =
            wk_stack(c, WK_TENSORS(reset, update, wk_mul(c, fresh, g.input)), WK_DIM(1));
        return s;
    }
    wk_tensor *shown = wk_tanh(c, wk_slice(c, after, 1, outputs, INT64_MAX, 1));
    wk_tensor *parts[] = {through_gate(c, g.input, g.fresh),
                          through_gate(c, g.forget, wk_slice(c, before, 1, outputs, INT64_MAX, 1)),
                          through_tanh(c, g.fresh, g.input), through_gate(c, g.output, shown)};
    s.to_gates = s.to_products = wk_stack(c, parts, 4, WK_DIM(1));
    s.to_cells = through_tanh(c, shown, g.output);
    s.unprojected = wk_mul(c, shown, g.output);
    return s;
}

/** Takes the gradient of some rows of states to that of the states before them. Sets `products` to
 *  the gradient of the products with those. */
static wk_tensor *step_back(wk_ctx *c, wk_cell_kind kind, const slopes *s, int64_t row,
                            int64_t count, wk_tensor *grad, wk_tensor *weight,
                            wk_tensor *projection, wk_tensor **products) {
    wk_tensor *factors = wk_narrow(c, s->to_products, 0, row, count), *cells = NULL;
    wk_tensor *by_gate = wk_unsqueeze(c, grad, 1);
    if (kind == WK_LSTM) {
        wk_tensor *h = wk_narrow(c, grad, 1, 0, weight->sizes[1]);
        if (projection) h = wk_mm(c, h, projection);
        cells = wk_addcmul(c, wk_slice(c, grad, 1, weight->sizes[1], INT64_MAX, 1), h,
                           wk_narrow(c, s->to_cells, 0, row, count));
        by_gate = wk_stack(c, WK_TENSORS(cells, cells, cells, h), WK_DIM(1));
    }
    *products = wk_flatten(c, wk_mul(c, by_gate, factors), WK_START_DIM(1));
    wk_tensor *earlier = wk_mm(c, *products, weight);
    if (wk_gate_count(kind) == 1) return earlier;
    wk_tensor *kept = wk_narrow(c, s->kept, 0, row, count);
    return cells ? wk_cat(c, WK_TENSORS(earlier, wk_mul(c, cells, kept)), WK_DIM(1))
                 : wk_addcmul(c, earlier, grad, kept);
}

void wk_recur_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *states, wk_tensor *gates,
                       wk_tensor *weight, wk_tensor *bias, wk_tensor *projection,
                       wk_ints batch_sizes, int64_t cell_kind, bool reverse,
                       wk_step_operand *to_gates, wk_step_operand *to_initial,
                       wk_step_operand *to_weight, wk_step_operand *to_bias,
                       wk_step_operand *to_projection) {
    const wk_cell_kind kind = (wk_cell_kind)cell_kind;
    const int64_t batch = batch_sizes.items[0], rows = gates->sizes[0], outputs = weight->sizes[1];
    const size_t steps = batch_sizes.count;
    wk_tensor *sources = wk_narrow(c, wk_state_rows(c, states, batch_sizes, reverse), 0, 0, rows);
    wk_tensor *before = wk_index_select(c, states, 0, sources);
    const slopes s =
        slopes_of(c, kind, gates, before, wk_narrow(c, states, 0, batch, rows), weight, bias);

    wk_tensor **totals = wk_scratch(c, 2 * steps * sizeof(wk_tensor *));
    wk_tensor *carried = wk_zeros_like(c, wk_narrow(c, grad, 0, 0, batch));
    if (!wk_ready(c)) return;
    wk_tensor **products = totals + steps;
    int64_t done = 0;
    for (size_t i = 0; i < steps; i++) {
        const size_t mark = c->scope_count, t = reverse ? i : steps - 1 - i;
        const int64_t count = batch_sizes.items[t], row = reverse ? done : rows - done - count;
        totals[t] = wk_add(c, wk_narrow(c, grad, 0, batch + row, count),
                           wk_narrow(c, carried, 0, 0, count));
        wk_tensor *earlier =
            step_back(c, kind, &s, row, count, totals[t], weight, projection, &products[t]);
        carried = count == batch
                      ? earlier
                      : wk_cat(c, WK_TENSORS(earlier, wk_slice(c, carried, 0, count, batch, 1)));
        if (!wk_ready(c)) return;
        wk_scope_keep(c, mark, (void *[]){totals[t], products[t], carried}, 3);
        done += count;
    }

    wk_tensor *of_products = wk_cat(c, products, steps), *of_gates = of_products;
    wk_tensor *of_states = kind == WK_GRU || projection ? wk_cat(c, totals, steps) : NULL;
    if (kind == WK_GRU)
        of_gates =
            wk_flatten(c, wk_mul(c, wk_unsqueeze(c, of_states, 1), s.to_gates), WK_START_DIM(1));
    if (wk_wants(to_gates)) wk_give(c, to_gates, of_gates);
    if (wk_wants(to_initial))
        wk_give(c, to_initial, wk_add(c, carried, wk_narrow(c, grad, 0, 0, batch)));
    if (wk_wants(to_weight))
        wk_give(c, to_weight, wk_mm(c, wk_t(c, of_products), wk_narrow(c, before, 1, 0, outputs)));
    if (wk_wants(to_bias)) wk_give(c, to_bias, of_products);
    if (wk_wants(to_projection))
        wk_give(c, to_projection,
                wk_mm(c, wk_t(c, wk_narrow(c, of_states, 1, 0, outputs)), s.unprojected));
}

/** last - i for each i under `count`, along a new last dimension. */
static wk_tensor *counting_down(wk_ctx *c, wk_tensor *last, int64_t count) {
    if (!last) return NULL;
    wk_tensor *places = wk_arange(c, wk_int(c, 0), wk_int(c, count), WK_DEVICE(wk_device_of(last)));
    return wk_sub(c, wk_unsqueeze(c, last, 1), places);
}

/** Reverses each sequence's own steps and states, in [steps, batch, states]. */
static wk_tensor *mirrored(wk_ctx *c, wk_tensor *self, wk_tensor *steps, wk_tensor *states) {
    return wk_gather(c, wk_gather(c, self, 0, wk_expand_as(c, steps, self)), 2,
                     wk_expand_as(c, states, self));
}

wk_tensor *wk_ctc_backward(wk_ctx *c, wk_tensor *grad, wk_tensor *log_probs, wk_tensor *labels,
                           wk_tensor *input_lengths, wk_tensor *last_states, wk_tensor *losses,
                           wk_tensor *alphas, bool zero_infinity) {
    const int64_t length = log_probs->sizes[0], count = labels->sizes[1];
    wk_tensor *zero = wk_int(c, 0);
    wk_tensor *steps = counting_down(c, wk_sub(c, input_lengths, wk_int(c, 1)), length);
    steps = wk_unsqueeze(c, wk_t(c, steps), 2);
    wk_tensor *states = counting_down(c, last_states, count);
    wk_tensor *is_past = wk_lt(c, steps, zero), *is_spare = wk_lt(c, states, zero);
    steps = wk_clamp_min(c, steps, zero), states = wk_clamp_min(c, states, zero);

    // The backward recursion is the forward one on the reversed sequences.
    wk_tensor *each_step = wk_expand(c, labels, WK_LIST(length, -1, -1));
    wk_tensor *emissions = wk_gather(c, log_probs, 2, each_step);
    wk_tensor *sums[] = {alphas, wk_ctc_alphas(c, mirrored(c, emissions, steps, states),
                                               wk_gather(c, labels, 1, states))};
    for (int i = 0; i < 2; i++)
        sums[i] = wk_narrow(c, wk_narrow(c, sums[i], 0, 1, length), 2, WK_CTC_MARGIN, count);
    wk_tensor *logs = wk_add(c, sums[0], mirrored(c, sums[1], steps, states));
    logs = wk_add(c, wk_sub(c, logs, emissions), wk_unsqueeze(c, losses, 1));
    wk_tensor *is_unvisited = wk_logical_or(c, is_spare, wk_isneginf(c, emissions));
    wk_tensor *shares = wk_where(c, is_unvisited, zero, wk_neg(c, wk_exp(c, logs)));
    wk_tensor *result = wk_scatter_add(c, wk_exp(c, log_probs), 2, each_step, shares);

    // With zero_infinity, a target that no path spells has a loss of 0, and no state is visited.
    if (zero_infinity) {
        wk_tensor *visits = wk_sum(c, wk_detach(c, shares), WK_DIM(2), WK_KEEPDIM);
        is_past = wk_logical_or(c, is_past, wk_eq(c, visits, zero));
    }
    return wk_where(c, is_past, zero, wk_mul(c, result, wk_unsqueeze(c, grad, 1)));
}
