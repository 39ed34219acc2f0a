/** The composites that mix neighbouring channels: channel_shuffle and local_response_norm. */
#include "ops/nn/nn.h"

#include <wick/ops.h>

static bool check_channels(wk_ctx *c, const wk_tensor *self) {
    return self->ndim > 2 ||
           wk_fail(c, WK_ESHAPE, "needs [batch, channels, ...] in 3 or more dimensions, not %s",
                   wk_shape_text(self).chars);
}

wk_tensor *wk_op_channel_shuffle(wk_ctx *c, wk_tensor *self, int64_t groups) {
    if (!check_channels(c, self)) return NULL;
    if (groups < 1 || self->sizes[1] % groups)
        return wk_fail(c, WK_ESHAPE, "cannot divide %" PRId64 " channels into %" PRId64 " groups",
                       self->sizes[1], groups);
    const int64_t members = self->sizes[1] / groups;
    const int dim = wk_format_to_keep(self) == WK_CONTIGUOUS_FORMAT ? 1 : self->ndim - 1;
    wk_tensor *parts = wk_unflatten(c, wk_movedim(c, self, WK_LIST(1), WK_LIST(dim)), dim,
                                    WK_LIST(groups, members));
    parts =
        wk_clone(c, wk_transpose(c, parts, dim, dim + 1), WK_MEMORY_FORMAT(WK_CONTIGUOUS_FORMAT));
    return wk_movedim(c, wk_flatten(c, parts, WK_START_DIM(dim), WK_END_DIM(dim + 1)), WK_LIST(dim),
                      WK_LIST(1));
}

wk_tensor *wk_op_local_response_norm(wk_ctx *c, wk_tensor *self, int64_t size, double alpha,
                                     double beta, double k) {
    if (!check_channels(c, self)) return NULL;
    if (size < 1) return wk_fail(c, WK_EVALUE, "size must be positive, not %" PRId64, size);
    if (!wk_tensor_numel(self)) return wk_clone(c, self);
    wk_tensor *wide = wk_widened(c, self);
    wk_tensor *squares = wk_unsqueeze(c, wk_flatten(c, wk_square(c, wide), WK_START_DIM(2)), 1);
    wk_tensor *means =
        wk_avg_pool2d(c, squares, WK_LIST(size, 1), WK_STRIDE(1), WK_PADDING(size / 2, 0));
    means = wk_reshape_as(c, wk_narrow(c, means, 2, 0, self->sizes[1]), self);
    wk_tensor *bases = wk_add(c, wk_mul(c, means, wk_float(c, alpha)), wk_float(c, k));
    wk_tensor *result = wk_div(c, wide, wk_pow(c, bases, wk_float(c, beta)));
    return wide == self ? result : wk_to_dtype(c, result, self->dtype);
}
