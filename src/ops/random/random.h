/** What the random operators share. Each checks all that it can before it draws, so that a refused
 *  call leaves the generator as it was. That is why their rows take `out` as a plain parameter. */
#pragma once

#include "ops/ops.h"
#include "tensor/primitives/random.h"

/** Advances a generator, or the default one for NULL, and gives the bits for `count` elements. */
bool wk_next_stream(wk_ctx *c, wk_generator *generator, const wk_law *law, int64_t count,
                    const wk_backend *backend, wk_stream *stream);

/** Fills a tensor of any strides, or both parts of a complex one, and returns it. */
wk_tensor *wk_draw(wk_ctx *c, wk_tensor *self, const wk_law *law, wk_generator *generator);

/** A tensor for a factory to fill: `out` itself if it has that size and dtype already. Otherwise a
 *  new one, which wk_finish_result is sure to be able to copy to `out`. */
wk_tensor *wk_begin_result(wk_ctx *c, wk_ints size, const wk_options *options, wk_dtype usual_dtype,
                           wk_tensor *out);

/** Passes a NULL result on. */
wk_tensor *wk_finish_result(wk_ctx *c, wk_tensor *result, wk_tensor *out);

/** Makes every bit of an int64 tensor random. Passes NULL on. */
wk_tensor *wk_random_keys(wk_ctx *c, wk_tensor *self, wk_generator *generator);

/** These fail for a complex dtype, and for any but a floating-point one. */
bool wk_check_real(wk_ctx *c, wk_dtype dtype);
bool wk_check_floating(wk_ctx *c, wk_dtype dtype);

/** The least and greatest of a real tensor that has elements; NaN if any is. */
bool wk_read_extremes(wk_ctx *c, wk_tensor *self, double *least, double *greatest);

/** The largest n for which a real dtype holds every integer from 0 to n. */
wk_int128 wk_last_whole_number(wk_dtype dtype);

/** The largest integer that is at most x and that a floating-point dtype holds exactly. */
wk_int128 wk_held_below(wk_int128 x, wk_dtype dtype);

WK_INLINE wk_options wk_options_like(const wk_tensor *self, wk_dtype dtype) {
    return (wk_options){dtype, wk_device_of(self), false};
}
