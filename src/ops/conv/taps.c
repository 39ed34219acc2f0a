/** Convolution and pooling from other operators. One tap of every window at once is a strided view
 *  of the input, so each tap in turn updates the outputs for which it lies inside the image. */
#include "ops/conv/taps.h"

#include <math.h>
#include <wick/ops.h>

enum {
    TAPS_TO_CARRY = 64,   // after which sums move to their totals, lest they drift
    PASSES_TO_CARRY = 16, // or later, so that carrying costs little beside the taps' own work
};

typedef struct {
    const wk_window *window;
    int64_t index[WK_SPATIAL_AXES];   // which tap it is
    wk_span outputs[WK_SPATIAL_AXES]; // those for which it lies inside the image
} tap;

/** Calls operators, and checks none. */
typedef void (*tap_function)(wk_ctx *c, const tap *t, wk_tensor *const *operands);

static wk_span reached_by(const wk_window_axis *axis, int64_t which, int64_t outputs,
                          int64_t length) {
    return wk_steps_inside(wk_position_of(axis, 0, which), axis->stride, outputs, length);
}

/** From the first tap that any output has inside the image, to the last. */
static wk_span useful_taps(const wk_window_axis *axis, int64_t outputs, int64_t length) {
    return (wk_span){wk_taps_inside(axis, outputs - 1, length).begin,
                     wk_taps_inside(axis, 0, length).end};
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
    const int64_t *out = wk_spatial_sizes(operands[0]), *in = wk_spatial_sizes(operands[1]);
    wk_span useful[WK_SPATIAL_AXES];
    int64_t count = 1;
    for (int a = 0; a < WK_SPATIAL_AXES; a++) {
        useful[a] = useful_taps(&window->axes[a], out[a], in[a]);
        count *= wk_imax(useful[a].end - useful[a].begin, 0);
    }
    const int64_t taps_to_a_pass =
        sums ? wk_tensor_numel(sums) / wk_imax(wk_tensor_numel(operands[0]), 1) : 0;
    const int64_t period = wk_imax(TAPS_TO_CARRY, PASSES_TO_CARRY * taps_to_a_pass);
    const bool carries = sums && wk_category_of(sums->dtype) >= WK_FLOATING && count > period;
    wk_tensor *totals = carries ? wk_zeros_like(c, sums) : NULL;
    const size_t mark = c->scope_count;
    for (int64_t number = 0; number < count && wk_ready(c); number++) {
        tap t = {.window = window};
        bool reaches_any = true;
        for (int64_t a = WK_SPATIAL_AXES - 1, rest = number; a >= 0; a--) {
            const int64_t taps = useful[a].end - useful[a].begin;
            t.index[a] = useful[a].begin + rest % taps;
            rest /= taps;
            t.outputs[a] = reached_by(&window->axes[a], t.index[a], out[a], in[a]);
            reaches_any &= t.outputs[a].begin < t.outputs[a].end;
        }
        if (reaches_any) function(c, &t, operands);
        if (carries && (number + 1) % period == 0) wk_carry(c, totals, sums);
        wk_scope_drop(c, mark);
    }
    if (carries) wk_add_(c, sums, totals);
    return wk_ready(c);
}

static wk_tensor *outputs_of(wk_ctx *c, const tap *t, wk_tensor *out) {
    wk_subscript ranges[1 + WK_SPATIAL_AXES] = {WK_ELLIPSIS};
    for (int a = 0; a < WK_SPATIAL_AXES; a++)
        ranges[1 + a] = WK_RANGE(t->outputs[a].begin, t->outputs[a].end);
    return wk_index(c, out, ranges, WK_COUNT_OF(ranges));
}

static wk_tensor *inputs_of(wk_ctx *c, const tap *t, wk_tensor *input) {
    wk_subscript slices[1 + WK_SPATIAL_AXES] = {WK_ELLIPSIS};
    for (int a = 0; a < WK_SPATIAL_AXES; a++) {
        const wk_window_axis *axis = &t->window->axes[a];
        slices[1 + a] =
            WK_SLICE(wk_position_of(axis, t->outputs[a].begin, t->index[a]),
                     wk_position_of(axis, t->outputs[a].end - 1, t->index[a]) + 1, axis->stride);
    }
    return wk_index(c, input, slices, WK_COUNT_OF(slices));
}

static wk_tensor *weights_of(wk_ctx *c, const tap *t, wk_tensor *weight) {
    return wk_index(c, weight,
                    WK_INDEX(WK_ELLIPSIS, WK_AT(t->index[WK_AXIS_D]), WK_AT(t->index[WK_AXIS_H]),
                             WK_AT(t->index[WK_AXIS_W])));
}

static void add_products(wk_ctx *c, const tap *t, wk_tensor *const *operands) {
    wk_tensor *out = outputs_of(c, t, operands[0]), *input = operands[1], *weight = operands[2];
    const int64_t channels = weight->sizes[1], groups = input->sizes[1] / channels;
    weight = weights_of(c, t, weight);
    weight = wk_reshape(c, weight, WK_LIST(groups, -1, channels));
    input = wk_reshape(c, inputs_of(c, t, input), WK_LIST(input->sizes[0], groups, channels, -1));
    wk_add_(c, out, wk_reshape_as(c, wk_matmul(c, weight, input), out));
}

bool wk_convolve_by_taps(wk_ctx *c, wk_tensor *out, wk_tensor *input, wk_tensor *weight,
                         wk_tensor *bias, const wk_window *window) {
    if (bias)
        wk_copy_(c, out, wk_reshape(c, bias, WK_LIST(-1, 1, 1, 1)));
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
    wk_copy_(c, weights_of(c, t, weight), wk_flatten(c, sums, WK_END_DIM(1)));
}

bool wk_correlate_by_taps(wk_ctx *c, wk_tensor *out, wk_tensor *input, wk_tensor *weight,
                          const wk_window *window) {
    return wk_zero_(c, weight) &&
           for_each_tap(c, window, set_correlations, (wk_tensor *[]){out, input, weight}, NULL);
}

static void keep_max(wk_ctx *c, const tap *t, wk_tensor *const *operands) {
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

bool wk_max_by_taps(wk_ctx *c, wk_tensor *out, wk_tensor *indices, wk_tensor *input,
                    const wk_window *window) {
    const wk_number lowest = lowest_of(out->dtype);
    if (!wk_fill_with(c, out, &lowest)) return false;
    wk_tensor *places = NULL;
    if (indices) {
        wk_fill_(c, indices, wk_int(c, -1));
        places = wk_arange(c, wk_int(c, 0),
                           wk_int(c, wk_product(wk_spatial_sizes(input), WK_SPATIAL_AXES)),
                           WK_DEVICE(wk_backend_of(input)->device));
        places = wk_view(c, places, wk_spatial_sizes(input), WK_SPATIAL_AXES);
    }
    return for_each_tap(c, window, keep_max, (wk_tensor *[]){out, input, indices, places}, NULL);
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
