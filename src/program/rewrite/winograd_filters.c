#include "program/rewrite/winograd_filters.h"

#include "cpu/conv/packed_winograd.h"
#include "cpu/matmul/packed_product.h"

#include <wick/ops.h>

enum {
    TAPS = 9,
    MIN_CHANNELS = 16, // a vector of them
    MAX_K = 4096,      // products in one running sum
    MASKED_SHARE = 16, // a layer counts as masked if one of so many filters is
    METHODS = 3,
};

struct wk_winograd_filters {
    wk_object object;
    const wk_allocator *allocator;
    wk_tensor *unpacked, *bias;         // retained
    wk_tensor *_Atomic packed[METHODS]; // retained; by half the side of a tile
};

static void destroy(wk_object *object) {
    wk_winograd_filters *filters = (wk_winograd_filters *)object;
    wk_release(filters->unpacked);
    wk_release(filters->bias);
    for (int i = 0; i < METHODS; i++) wk_release(atomic_load(&filters->packed[i]));
    wk_free(filters->allocator, filters, sizeof *filters);
}

/** Whether many filters have zeros among other taps, as causal ones do. The pixels under those must
 *  not change even the last bit of a result. */
static bool is_masked(wk_ctx *c, wk_tensor *filters) {
    const int64_t count = wk_tensor_numel(filters) / TAPS;
    const int64_t zeros = count * TAPS - wk_item_int(c, wk_count_nonzero(c, filters));
    if (zeros * MASKED_SHARE < count) return false;
    wk_tensor *is_zero = wk_eq(c, filters, wk_int(c, 0));
    wk_tensor *is_mixed = wk_ne(c, wk_any(c, is_zero, WK_DIM(2)), wk_all(c, is_zero, WK_DIM(2)));
    return wk_item_int(c, wk_count_nonzero(c, is_mixed)) * MASKED_SHARE >= count;
}

wk_winograd_filters *wk_new_winograd_filters(wk_ctx *c, const wk_window *window, wk_tensor *weight,
                                             wk_tensor *bias) {
    const int64_t outputs = weight->sizes[0], channels = weight->sizes[1];
    const int64_t planes = window->axes[WK_AXIS_D].taps;
    if (!wk_has_three_adjacent_taps(&window->axes[WK_AXIS_H]) ||
        !wk_has_three_adjacent_taps(&window->axes[WK_AXIS_W]) || channels < MIN_CHANNELS ||
        planes * channels > MAX_K)
        return NULL;
    weight = wk_reshape(c, weight, WK_LIST(outputs, channels, planes, TAPS));
    weight = wk_contiguous(c, wk_permute(c, weight, WK_LIST(0, 2, 3, 1)));
    if (!weight || is_masked(c, weight) || !wk_ready(c) || !wk_scope_reserve(c, 1)) return NULL;
    wk_winograd_filters *filters = wk_allocate(c, sizeof *filters);
    if (!filters) return NULL;
    *filters = (wk_winograd_filters){
        .allocator = c->allocator, .unpacked = wk_retain(weight), .bias = wk_retain(bias)};
    wk_object_init(&filters->object, destroy);
    wk_scope_push(c, &filters->object);
    return filters;
}

wk_tensor *wk_unpacked_filters(const wk_winograd_filters *filters) { return filters->unpacked; }

static wk_tensor *pack(wk_ctx *c, const wk_winograd_filters *filters, int tile) {
    if (tile) return wk_cpu_pack_winograd(c, filters->unpacked, filters->bias, tile);
    const wk_tensor *matrix = wk_flatten(c, filters->unpacked, WK_START_DIM(1));
    return matrix ? wk_cpu_pack_panels(c, matrix, filters->bias, 1) : NULL;
}

wk_tensor *wk_packed_filters(wk_ctx *c, wk_winograd_filters *filters, int tile) {
    wk_tensor *known = atomic_load(&filters->packed[tile / 2]);
    if (known) return known;
    wk_recorder *recorder = c->recorder; // packing is no part of a run
    c->recorder = NULL;
    wk_tensor *made = pack(c, filters, tile);
    c->recorder = recorder;
    if (!made) return NULL;
    // Another thread may have been quicker.
    if (!atomic_compare_exchange_strong(&filters->packed[tile / 2], &known, made)) return known;
    return wk_retain(made);
}
