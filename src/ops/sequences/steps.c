/** The steps of one direction of a recurrent layer: by the fused kernel, or as a composite. */
#include "ops/sequences/recurrent.h"

#include <wick/ops.h>

enum { MIN_ROWS_FOR_KERNEL = 4 }; // with fewer, packing the weight takes longer than using it

wk_tensor *wk_state_rows(wk_ctx *c, const wk_tensor *like, wk_ints batch_sizes, bool reverse) {
    if (!like) return NULL;
    const int64_t batch = batch_sizes.items[0];
    int64_t rows = 0;
    for (size_t t = 0; t < batch_sizes.count; t++) rows += batch_sizes.items[t];
    wk_tensor *result = wk_empty(c, WK_LIST(rows + batch), WK_DTYPE(WK_INT64), WK_DEVICE(WK_CPU));
    if (!result) return NULL;
    int64_t *before = (int64_t *)wk_tensor_data(result), *latest = before + rows, done = 0;
    for (int64_t i = 0; i < batch; i++) latest[i] = i;
    for (size_t t = 0; t < batch_sizes.count; t++) {
        const int64_t count = batch_sizes.items[reverse ? batch_sizes.count - 1 - t : t];
        const int64_t row = reverse ? rows - done - count : done;
        for (int64_t i = 0; i < count; i++) {
            before[row + i] = latest[i];
            latest[i] = batch + row + i;
        }
        done += count;
    }
    return wk_dense_on(c, result, wk_device_of(like), WK_INT64);
}

wk_gates wk_activate_gates(wk_ctx *c, wk_cell_kind kind, wk_tensor *of_inputs,
                           wk_tensor *of_states) {
    wk_tensor *sums = wk_add(c, of_inputs, of_states), *opened = wk_sigmoid(c, sums);
    if (!opened) return (wk_gates){0};
    const int64_t n = sums->sizes[1] / wk_gate_count(kind);
    wk_gates gates = {.input = wk_narrow(c, opened, 1, 0, n),
                      .forget = wk_narrow(c, opened, 1, n, n)};
    if (kind == WK_LSTM) {
        gates.fresh = wk_tanh(c, wk_narrow(c, sums, 1, 2 * n, n));
        gates.output = wk_narrow(c, opened, 1, 3 * n, n);
    } else {
        gates.hidden = wk_narrow(c, of_states, 1, 2 * n, n);
        gates.fresh = wk_tanh(
            c, wk_addcmul(c, wk_narrow(c, of_inputs, 1, 2 * n, n), gates.input, gates.hidden));
    }
    return gates;
}

static wk_tensor *next_states(wk_ctx *c, wk_cell_kind kind, wk_tensor *of_inputs, wk_tensor *states,
                              wk_tensor *weight, wk_tensor *bias, wk_tensor *projection) {
    const int64_t outputs = weight->sizes[1];
    wk_tensor *h = wk_narrow(c, states, 1, 0, outputs);
    wk_tensor *of_states = wk_linear(c, h, weight, WK_BIAS(bias));
    if (kind == WK_RNN_TANH) return wk_tanh_(c, wk_add_(c, of_states, of_inputs));
    if (kind == WK_RNN_RELU) return wk_relu_(c, wk_add_(c, of_states, of_inputs));
    const wk_gates gates = wk_activate_gates(c, kind, of_inputs, of_states);
    if (kind == WK_GRU) return wk_lerp(c, gates.fresh, h, gates.forget);
    wk_tensor *kept = wk_mul(c, gates.forget, wk_slice(c, states, 1, outputs, INT64_MAX, 1));
    wk_tensor *cells = wk_addcmul_(c, kept, gates.input, gates.fresh);
    h = wk_mul_(c, wk_tanh(c, cells), gates.output);
    return wk_cat(c, WK_TENSORS(projection ? wk_linear(c, h, projection) : h, cells), WK_DIM(1));
}

wk_tensor *wk_op_recur(wk_ctx *c, wk_tensor *gates, wk_tensor *initial, wk_tensor *weight,
                       wk_tensor *bias, wk_tensor *projection, wk_ints batch_sizes, int64_t kind,
                       bool reverse) {
    const int64_t batch = initial->sizes[0], rows = gates->sizes[0];
    const int64_t steps = (int64_t)batch_sizes.count;
    wk_tensor *states = wk_new_empty(c, initial, WK_LIST(batch + rows, initial->sizes[1]));
    if (!wk_copy_(c, wk_narrow(c, states, 0, 0, batch), initial)) return NULL;

    if (wk_has_primitive(gates, WK_PRIMITIVE_RECUR) && rows >= MIN_ROWS_FOR_KERNEL) {
        const wk_dtype dtype = states->dtype;
        const wk_tensor *operands[] = {states, wk_dense_in(c, gates, dtype),
                                       wk_dense_in(c, weight, dtype), wk_dense_in(c, bias, dtype),
                                       wk_dense_in(c, projection, dtype)};
        wk_recur_problem problem = {
            .kind = (wk_cell_kind)kind,
            .reverse = reverse,
            .batch = batch,
            .units = weight->sizes[0] / wk_gate_count((wk_cell_kind)kind),
            .outputs = weight->sizes[1],
            .steps = steps,
            .rows = rows,
            .batch_sizes = batch_sizes.items[steps - 1] == batch ? NULL : batch_sizes.items};
        wk_problem_init(&problem.base, WK_PRIMITIVE_RECUR, operands, WK_COUNT_OF(operands));
        return wk_ready(c) && wk_run_problem(c, &problem.base) ? states : NULL;
    }

    wk_tensor *latest = wk_clone(c, initial);
    const size_t mark = c->scope_count;
    for (int64_t t = 0, done = 0; t < steps && wk_ready(c); t++) {
        const int64_t count = batch_sizes.items[reverse ? steps - 1 - t : t];
        const int64_t row = reverse ? rows - done - count : done;
        wk_tensor *active = wk_narrow(c, latest, 0, 0, count);
        wk_copy_(c, active,
                 next_states(c, (wk_cell_kind)kind, wk_narrow(c, gates, 0, row, count), active,
                             weight, bias, projection));
        wk_copy_(c, wk_narrow(c, states, 0, batch + row, count), active);
        wk_scope_drop(c, mark);
        done += count;
    }
    return states;
}
