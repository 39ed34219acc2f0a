/** Convolution and pooling from other operators. One tap of every window at once is a strided view
 *  of the input, so each tap in turn updates the outputs for which it lies inside the image. */
#include "ops/windows/windows.h"

#include <math.h>
#include <wick/ops.h>

enum {
    TAPS_TO_CARRY = 64,   // after which sums move to their totals, lest they drift
    PASSES_TO_CARRY = 16, // but not before taps have added so many terms to the average sum
};

typedef struct {
    const wk_window *window;
    int64_t y, x;          // which tap
    wk_span rows, columns; // of the outputs that it reaches
} tap;

/** Calls operators, and checks none. */
typedef void (*tap_function)(wk_ctx *c, const tap *t, wk_tensor *const *operands);

static wk_span reached_by(const wk_sweep *sweep, int64_t which, int64_t outputs, int64_t length) {
    return wk_steps_inside(wk_position_of(sweep, 0, which), sweep->stride, outputs, length);
}

/** From the first tap that any output has inside the image, to the last. */
static wk_span useful_taps(const wk_sweep *sweep, int64_t outputs, int64_t length) {
    return (wk_span){wk_taps_inside(sweep, outputs - 1, length).begin,
                     wk_taps_inside(sweep, 0, length).end};
}

void wk_carry(wk_ctx *c, wk_tensor *total, wk_tensor *part) {
    wk_tensor *sum = wk_add(c, total, part);
    wk_tensor *lost = wk_sub(c, part, wk_sub(c, sum, total));
    wk_copy_(c, part, wk_where(c, wk_isfinite(c, sum), lost, wk_int(c, 0)));
    wk_copy_(c, total, sum);
}

/** The operands start with the output and the input. `sums` is the one that the function adds to,
 *  or NULL. */
static bool for_each_tap(wk_ctx *c, const wk_window *window, tap_function function,
                         wk_tensor *const *operands, wk_tensor *sums) {
    const int64_t *out = operands[0]->sizes, *in = operands[1]->sizes;
    const wk_span down = useful_taps(&window->down, out[2], in[2]);
    const wk_span across = useful_taps(&window->across, out[3], in[3]);
    const int64_t taps_to_a_pass =
        sums ? wk_tensor_numel(sums) / wk_imax(wk_tensor_numel(operands[0]), 1) : 0;
    const int64_t period = wk_imax(TAPS_TO_CARRY, PASSES_TO_CARRY * taps_to_a_pass);
    const bool carries = sums && wk_category_of(sums->dtype) >= WK_FLOATING &&
                         (down.end - down.begin) * (across.end - across.begin) > period;
    wk_tensor *totals = carries ? wk_zeros_like(c, sums) : NULL;
    const size_t mark = c->scope_count;
    int64_t done = 0;
    for (int64_t y = down.begin; y < down.end; y++)
        for (int64_t x = across.begin; x < across.end; x++) {
            if (!wk_ready(c)) return false;
            tap t = {window, y, x, reached_by(&window->down, y, out[2], in[2]),
                     reached_by(&window->across, x, out[3], in[3])};
            if (t.rows.begin < t.rows.end && t.columns.begin < t.columns.end)
                function(c, &t, operands);
            if (carries && ++done % period == 0) wk_carry(c, totals, sums);
            wk_scope_drop(c, mark);
        }
    if (carries) wk_add_(c, sums, totals);
    return wk_ready(c);
}

static wk_tensor *outputs_of(wk_ctx *c, const tap *t, wk_tensor *out) {
    return wk_index(c, out,
                    WK_INDEX(WK_ELLIPSIS, WK_RANGE(t->rows.begin, t->rows.end),
                             WK_RANGE(t->columns.begin, t->columns.end)));
}

static wk_subscript positions(const wk_sweep *sweep, wk_span outputs, int64_t which) {
    return WK_SLICE(wk_position_of(sweep, outputs.begin, which),
                    wk_position_of(sweep, outputs.end - 1, which) + 1, sweep->stride);
}

static wk_tensor *inputs_of(wk_ctx *c, const tap *t, wk_tensor *input) {
    return wk_index(c, input,
                    WK_INDEX(WK_ELLIPSIS, positions(&t->window->down, t->rows, t->y),
                             positions(&t->window->across, t->columns, t->x)));
}

static void add_products(wk_ctx *c, const tap *t, wk_tensor *const *operands) {
    wk_tensor *out = outputs_of(c, t, operands[0]), *input = operands[1], *weight = operands[2];
    const int64_t channels = weight->sizes[1], groups = input->sizes[1] / channels;
    weight = wk_index(c, weight, WK_INDEX(WK_ELLIPSIS, WK_AT(t->y), WK_AT(t->x)));
    weight = wk_reshape(c, weight, WK_LIST(groups, -1, channels));
    input = wk_reshape(c, inputs_of(c, t, input), WK_LIST(input->sizes[0], groups, channels, -1));
    wk_add_(c, out, wk_reshape_as(c, wk_matmul(c, weight, input), out));
}

bool wk_convolve_by_taps(wk_ctx *c, wk_tensor *out, wk_tensor *input, wk_tensor *weight,
                         wk_tensor *bias, const wk_window *window) {
    if (bias)
        wk_copy_(c, out, wk_reshape(c, bias, WK_LIST(-1, 1, 1)));
    else
        wk_zero_(c, out);
    return for_each_tap(c, window, add_products, (wk_tensor *[]){out, input, weight}, out);
}

/** [groups, channels of one, pixels of all images]. Passes NULL on. */
static wk_tensor *by_group(wk_ctx *c, wk_tensor *images, int64_t groups) {
    if (!images) return NULL;
    return wk_reshape(c, wk_transpose(c, images, 0, 1),
                      WK_LIST(groups, images->sizes[1] / groups, -1));
}

static void set_correlations(wk_ctx *c, const tap *t, wk_tensor *const *operands) {
    wk_tensor *weight = operands[2];
    const int64_t groups = operands[1]->sizes[1] / weight->sizes[1];
    wk_tensor *sums = wk_matmul(c, by_group(c, outputs_of(c, t, operands[0]), groups),
                                wk_mT(c, by_group(c, inputs_of(c, t, operands[1]), groups)));
    wk_assign_(c, weight, WK_INDEX(WK_ELLIPSIS, WK_AT(t->y), WK_AT(t->x)),
               wk_flatten(c, sums, WK_END_DIM(1)));
}

bool wk_correlate_by_taps(wk_ctx *c, wk_tensor *out, wk_tensor *input, wk_tensor *weight,
                          const wk_window *window) {
    return wk_zero_(c, weight) &&
           for_each_tap(c, window, set_correlations, (wk_tensor *[]){out, input, weight}, NULL);
}

static void keep_greater(wk_ctx *c, const tap *t, wk_tensor *const *operands) {
    wk_tensor *best = outputs_of(c, t, operands[0]), *x = inputs_of(c, t, operands[1]);
    if (operands[2]) {
        wk_tensor *indices = outputs_of(c, t, operands[2]);
        wk_tensor *wins = wk_logical_or(c, wk_gt(c, x, best), wk_isnan(c, x));
        wins = wk_logical_or(c, wins, wk_lt(c, indices, wk_int(c, 0)));
        wk_copy_(c, indices, wk_where(c, wins, inputs_of(c, t, operands[3]), indices));
    }
    wk_maximum(c, best, x, WK_OUT(best));
}

static wk_number lowest_of(wk_dtype dtype) {
    if (wk_category_of(dtype) == WK_FLOATING) return wk_arg_float(0, -INFINITY);
    if (!wk_dtypes[dtype].is_signed) return wk_zero;
    return wk_arg_int(0, INT64_MIN >> (64 - 8 * wk_item_size(dtype)));
}

bool wk_greatest_by_taps(wk_ctx *c, wk_tensor *out, wk_tensor *indices, wk_tensor *input,
                         const wk_window *window) {
    const wk_number lowest = lowest_of(out->dtype);
    if (!wk_fill_with(c, out, &lowest)) return false;
    wk_tensor *places = NULL;
    if (indices) {
        wk_fill_(c, indices, wk_int(c, -1));
        places = wk_arange(c, wk_int(c, 0), wk_int(c, input->sizes[2] * input->sizes[3]),
                           WK_DEVICE(wk_backend_of(input)->device));
        places = wk_view(c, places, input->sizes + 2, 2);
    }
    return for_each_tap(c, window, keep_greater, (wk_tensor *[]){out, input, indices, places},
                        NULL);
}

static void add_inputs(wk_ctx *c, const tap *t, wk_tensor *const *operands) {
    wk_add_(c, outputs_of(c, t, operands[0]), inputs_of(c, t, operands[1]));
}

bool wk_sum_by_taps(wk_ctx *c, wk_tensor *out, wk_tensor *input, const wk_window *window) {
    wk_zero_(c, out);
    return for_each_tap(c, window, add_inputs, (wk_tensor *[]){out, input}, out);
}

static void add_outputs(wk_ctx *c, const tap *t, wk_tensor *const *operands) {
    wk_add_(c, inputs_of(c, t, operands[1]), outputs_of(c, t, operands[0]));
}

bool wk_spread_by_taps(wk_ctx *c, wk_tensor *out, wk_tensor *input, const wk_window *window) {
    return for_each_tap(c, window, add_outputs, (wk_tensor *[]){out, input}, input);
}
