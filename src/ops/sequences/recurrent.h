/** What recurrent networks share with their derivative, and what their rows call. */
#pragma once

#include "ops/nn/nn.h"
#include "tensor/primitives/layers.h"

typedef struct {
    wk_cell_kind kind;
    wk_tensors initial, params;
    bool has_biases;
    int64_t layers;
    double dropout;
    bool is_training, is_bidirectional;
} wk_recurrent_network;

// `finals` takes the last hidden states, and then an LSTM's cells.
wk_tensor *wk_op_run_padded(wk_ctx *c, const wk_recurrent_network *network, wk_tensor *input,
                            bool batch_first, wk_arg *finals);
wk_tensor *wk_op_run_packed(wk_ctx *c, const wk_recurrent_network *network, wk_tensor *data,
                            wk_tensor *batch_sizes, wk_arg *finals);
wk_tensor *wk_op_run_cell(wk_ctx *c, wk_cell_kind kind, wk_tensor *input, wk_tensors initial,
                          wk_tensor *w_ih, wk_tensor *w_hh, wk_tensor *b_ih, wk_tensor *b_hh,
                          wk_tensor **cells);

/** A copy of a vector of integers, which lasts as long as the scope. Its items are NULL after an
 * error. */
wk_ints wk_read_counts(wk_ctx *c, wk_tensor *counts, const char *name);

/** The same for the sizes of a packed sequence's steps, which must add up to its rows. */
wk_ints wk_read_batch_sizes(wk_ctx *c, wk_tensor *batch_sizes, const wk_tensor *data);

/** Rows of the result of `recur`: the state that each row of gates starts from, and then each
 *  sequence's last. They are on the device of `like`. */
wk_tensor *wk_state_rows(wk_ctx *c, const wk_tensor *like, wk_ints batch_sizes, bool reverse);

/** The gates of an LSTM or a GRU, after their activations. */
typedef struct {
    wk_tensor *input, *forget, *fresh, *output; // a GRU's reset gate is its input gate
    wk_tensor *hidden;                          // what a GRU's reset gate multiplies
} wk_gates;

/** From the products with the inputs and with the hidden states. */
wk_gates wk_activate_gates(wk_ctx *c, wk_cell_kind kind, wk_tensor *of_inputs,
                           wk_tensor *of_states);
