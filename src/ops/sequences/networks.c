/** Recurrent networks: checking their parameters, and joining their layers and directions. */
#include "ops/sequences/recurrent.h"

#include <wick/ops.h>

/** The biases and the projection may be NULL. */
typedef struct {
    wk_tensor *w_ih, *w_hh, *b_ih, *b_hh, *projection;
} cell_params;

static bool check_part(wk_ctx *c, const wk_tensor *part, const char *name, wk_dtype dtype,
                       const int64_t *sizes, size_t ndim) {
    if (!part || (part->dtype == dtype && wk_has_sizes(part, (int)ndim, sizes))) return true;
    return wk_fail(c, part->dtype == dtype ? WK_ESHAPE : WK_EDTYPE,
                   "%s must be %s of shape %s, not %s of shape %s", name, wk_dtype_name(dtype),
                   wk_ints_text(sizes, ndim).chars, wk_dtype_name(part->dtype),
                   wk_shape_text(part).chars);
}

/** The states must be of `leading` sizes and then their features. Returns h and any cells side by
 *  side, in the compute dtype. */
static wk_tensor *join_states(wk_ctx *c, wk_cell_kind kind, wk_tensors states, wk_dtype dtype,
                              const int64_t *leading, size_t count) {
    const size_t wanted = kind == WK_LSTM ? 2 : 1;
    if (states.count != wanted)
        return wk_fail(c, WK_EVALUE, "hx must hold %zu tensors, not %zu", wanted, states.count);
    for (size_t i = 0; i < states.count; i++) {
        int64_t sizes[3] = {leading[0], leading[count - 1]};
        sizes[count] = wk_imax(wk_size_from_end(states.items[i], 1), 1);
        if (!check_part(c, states.items[i], "hx", dtype, sizes, count + 1)) return NULL;
    }
    return wk_widened(c, wanted == 1 ? states.items[0] : wk_cat(c, states.items, 2, WK_DIM(-1)));
}

/** One direction of one layer, for inputs [rows, features]. Returns the result of `recur`. */
static wk_tensor *run_direction(wk_ctx *c, wk_cell_kind kind, wk_tensor *inputs, wk_tensor *initial,
                                cell_params p, int64_t outputs, wk_dtype dtype, wk_ints batch_sizes,
                                bool reverse) {
    if (!wk_ready(c)) return NULL;
    const int64_t units = kind == WK_LSTM ? initial->sizes[1] - outputs : outputs;
    const int64_t gates = wk_scale_stride(units, wk_gate_count(kind));
    if (!p.projection && units != outputs)
        return wk_fail(c, WK_ESHAPE, "%" PRId64 " cells need a projection to %" PRId64 " outputs",
                       units, outputs);
    if (!check_part(c, p.w_ih, "w_ih", dtype, WK_LIST(gates, inputs->sizes[1])) ||
        !check_part(c, p.w_hh, "w_hh", dtype, WK_LIST(gates, outputs)) ||
        !check_part(c, p.b_ih, "b_ih", dtype, &gates, 1) ||
        !check_part(c, p.b_hh, "b_hh", dtype, &gates, 1) ||
        !check_part(c, p.projection, "the projection", dtype, WK_LIST(outputs, units)))
        return NULL;

    // Only a GRU treats the two products differently, and so needs two biases.
    wk_tensor *bias = wk_widened(c, p.b_ih), *second = wk_widened(c, p.b_hh);
    if (kind != WK_GRU && second) {
        bias = bias ? wk_add(c, bias, second) : second;
        second = NULL;
    }
    wk_tensor *of_inputs = wk_linear(c, inputs, wk_widened(c, p.w_ih), WK_BIAS(bias));
    return wk_recur(c, of_inputs, initial, wk_widened(c, p.w_hh), second,
                    wk_widened(c, p.projection), batch_sizes.items, batch_sizes.count, kind,
                    reverse);
}

/** Columns of the states, as a result. It is a copy, so a write to it cannot spoil the gradient. */
static wk_tensor *columns(wk_ctx *c, wk_tensor *states, int64_t first, int64_t end,
                          wk_dtype dtype) {
    return wk_to(c, wk_slice(c, states, -1, first, end, 1), WK_DTYPE(dtype), WK_COPY,
                 WK_MEMORY_FORMAT(WK_CONTIGUOUS_FORMAT));
}

static wk_tensor *run_network(wk_ctx *c, const wk_recurrent_network *n, wk_tensor *data,
                              wk_ints batch_sizes, wk_arg *finals) {
    if (!wk_ready(c) || !wk_check_floating(c, data->dtype) || !wk_check_dropout_rate(c, n->dropout))
        return NULL;
    const int64_t directions = 1 + n->is_bidirectional, given = (int64_t)n->params.count;
    const int64_t usual = n->has_biases ? 4 : 2, batch = batch_sizes.items[0];
    const int64_t count = n->layers > 0 && n->layers <= given ? n->layers * directions : 0;
    const bool projects = n->kind == WK_LSTM && given == count * (usual + 1);
    if (!count || given != count * (usual + projects))
        return wk_fail(c, WK_EVALUE, "%" PRId64 " parameters do not suit %" PRId64 " layers", given,
                       n->layers);
    const wk_dtype dtype = data->dtype;
    wk_tensor *initial = join_states(c, n->kind, n->initial, dtype, WK_LIST(count, batch));
    wk_tensor **lasts = wk_scratch(c, (size_t)count * sizeof(wk_tensor *)), *last_rows[2];
    if (!wk_ready(c)) return NULL;
    const int64_t outputs = n->initial.items[0]->sizes[2], rows = data->sizes[0];
    for (int64_t d = 0; d < directions; d++)
        last_rows[d] = wk_narrow(c, wk_state_rows(c, data, batch_sizes, d), 0, rows, batch);

    data = wk_widened(c, data);
    for (int64_t layer = 0; layer < n->layers; layer++) {
        const size_t mark = c->scope_count;
        if (layer) data = wk_dropout(c, data, WK_P(n->dropout), WK_TRAINING_IF(n->is_training));
        wk_tensor *halves[2];
        for (int64_t d = 0; d < directions; d++) {
            const int64_t i = layer * directions + d;
            wk_tensor *const *own = n->params.items + i * (usual + projects);
            const cell_params params = {own[0], own[1], n->has_biases ? own[2] : NULL,
                                        n->has_biases ? own[3] : NULL,
                                        projects ? own[usual] : NULL};
            wk_tensor *states = run_direction(c, n->kind, data, wk_select(c, initial, 0, i), params,
                                              outputs, dtype, batch_sizes, d);
            lasts[i] = wk_index_select(c, states, 0, last_rows[d]);
            halves[d] = wk_narrow(c, wk_narrow(c, states, 0, batch, rows), 1, 0, outputs);
        }
        data = directions == 1 ? halves[0] : wk_cat(c, halves, 2, WK_DIM(1));
        if (!wk_ready(c)) return NULL;
        void *kept[] = {data, lasts[layer * directions], lasts[(layer + 1) * directions - 1]};
        wk_scope_keep(c, mark, kept, 1 + (size_t)directions);
    }
    wk_tensor *last = wk_stack(c, lasts, (size_t)count);
    finals[0].as.tensor = columns(c, last, 0, outputs, dtype);
    if (n->kind == WK_LSTM) finals[1].as.tensor = columns(c, last, outputs, INT64_MAX, dtype);
    return directions == 1 ? columns(c, data, 0, outputs, dtype) : wk_to_dtype(c, data, dtype);
}

static bool check_ndim(wk_ctx *c, const wk_tensor *input, int ndim) {
    return input->ndim == ndim ||
           wk_fail(c, WK_ESHAPE, "the input needs %d dimensions, not shape %s", ndim,
                   wk_shape_text(input).chars);
}

wk_tensor *wk_op_run_padded(wk_ctx *c, const wk_recurrent_network *network, wk_tensor *input,
                            bool batch_first, wk_arg *finals) {
    if (!check_ndim(c, input, 3)) return NULL;
    const int64_t steps = input->sizes[batch_first], batch = input->sizes[!batch_first];
    if (!steps) return wk_fail(c, WK_ESHAPE, "a sequence needs at least one step");
    const int64_t listed = batch ? steps : 1; // the steps of an empty batch may be countless
    wk_tensor *counts =
        wk_full(c, &listed, 1, wk_int(c, batch), WK_DTYPE(WK_INT64), WK_DEVICE(WK_CPU));
    if (!counts) return NULL;
    const wk_ints batch_sizes = {(const int64_t *)wk_tensor_data(counts), (size_t)listed};
    if (batch_first) input = wk_transpose(c, input, 0, 1);
    wk_tensor *output =
        run_network(c, network, wk_flatten(c, input, WK_END_DIM(1)), batch_sizes, finals);
    output = wk_unflatten(c, output, 0, WK_LIST(steps, batch));
    return batch_first ? wk_transpose(c, output, 0, 1) : output;
}

wk_tensor *wk_op_run_packed(wk_ctx *c, const wk_recurrent_network *network, wk_tensor *data,
                            wk_tensor *batch_sizes, wk_arg *finals) {
    if (!check_ndim(c, data, 2)) return NULL;
    return run_network(c, network, data, wk_read_batch_sizes(c, batch_sizes, data), finals);
}

wk_tensor *wk_op_run_cell(wk_ctx *c, wk_cell_kind kind, wk_tensor *input, wk_tensors initial,
                          wk_tensor *w_ih, wk_tensor *w_hh, wk_tensor *b_ih, wk_tensor *b_hh,
                          wk_tensor **cells) {
    if (!check_ndim(c, input, 2) || !wk_check_floating(c, input->dtype)) return NULL;
    wk_tensor *states = join_states(c, kind, initial, input->dtype, input->sizes, 1);
    if (!states) return NULL;
    const int64_t batch = input->sizes[0], outputs = initial.items[0]->sizes[1];
    states = run_direction(c, kind, wk_widened(c, input), states,
                           (cell_params){w_ih, w_hh, b_ih, b_hh, NULL}, outputs, input->dtype,
                           (wk_ints){&batch, 1}, false);
    states = wk_narrow(c, states, 0, batch, batch);
    if (cells) *cells = columns(c, states, outputs, INT64_MAX, input->dtype);
    return columns(c, states, 0, outputs, input->dtype);
}
