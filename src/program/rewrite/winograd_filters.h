/** The filters of a layer that may run by Winograd's method. The best packing depends on the
 *  image's size, so each is made when a run first needs it. */
#pragma once

#include "tensor/primitives/packed_product.h"

typedef struct wk_winograd_filters wk_winograd_filters;

/** An object in the scope, or NULL if the window or the weights do not suit the method. `weight` is
 *  [outputs, channels, taps...]. `bias` is dense, or NULL. */
wk_winograd_filters *wk_new_winograd_filters(wk_ctx *c, const wk_window *window, wk_tensor *weight,
                                             wk_tensor *bias);

/** As the operand WK_PACKED_FILTERS. */
wk_tensor *wk_unpacked_filters(const wk_winograd_filters *filters);

/** As the operand WK_PACKED_WEIGHTS of a problem with that `tile`. It lasts as long as `filters`.
 */
wk_tensor *wk_packed_filters(wk_ctx *c, wk_winograd_filters *filters, int tile);
