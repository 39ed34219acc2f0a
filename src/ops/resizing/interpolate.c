/** The arguments of interpolate. */
#include "ops/nn/nn.h"
#include "ops/resizing/resample.h"

#include <string.h>
#include <wick/ops.h>

static const struct {
    const char *name;
    wk_filter filter;
    int axes; // 0 for any number
} modes[] = {
    {"nearest", WK_NEAREST, 0}, {"nearest-exact", WK_NEAREST_EXACT, 0},
    {"area", WK_AREA, 0},       {"linear", WK_LINEAR, 1},
    {"bilinear", WK_LINEAR, 2}, {"trilinear", WK_LINEAR, 3},
    {"bicubic", WK_CUBIC, 2},   {"lanczos", WK_LANCZOS, 2},
};

static bool read_mode(wk_ctx *c, const wk_tensor *self, const char *mode, wk_filter *filter) {
    size_t i = 0;
    while (i < WK_COUNT_OF(modes) && strcmp(mode, modes[i].name) != 0) i++;
    if (i == WK_COUNT_OF(modes))
        return wk_fail(c, WK_EUNSUPPORTED,
                       "the mode must be 'nearest', 'nearest-exact', 'area', 'linear', "
                       "'bilinear', 'trilinear', 'bicubic' or 'lanczos', not %s",
                       wk_quote(mode).chars);
    *filter = modes[i].filter;
    if (modes[i].axes && self->ndim != modes[i].axes + 2)
        return wk_fail(c, WK_EUNSUPPORTED, "mode '%s' needs %d dimensions, not shape %s", mode,
                       modes[i].axes + 2, wk_shape_text(self).chars);
    if (self->ndim < 3 || self->ndim > WK_MAX_RESIZED_AXES + 2)
        return wk_fail(c, WK_EUNSUPPORTED,
                       "needs [batch, channels] and 1 to 3 more dimensions, not shape %s",
                       wk_shape_text(self).chars);
    if (*filter <= WK_NEAREST_EXACT || (modes[i].axes == 2 && self->dtype == WK_UINT8)) return true;
    return wk_check_floating(c, self->dtype);
}

static bool check_options(wk_ctx *c, const wk_resizing *how, int count, bool has_align_corners) {
    if (has_align_corners && how->filter < WK_LINEAR)
        return wk_fail(c, WK_EARGUMENT,
                       "align_corners is not for the modes 'nearest', 'nearest-exact' and 'area'");
    if (how->antialias && (how->filter < WK_LINEAR || count != 2))
        return wk_fail(c, WK_EARGUMENT,
                       "antialias is only for 'bilinear', 'bicubic' and 'lanczos'");
    if (how->filter == WK_LANCZOS && (!how->antialias || how->align_corners))
        return wk_fail(c, WK_EARGUMENT, "'lanczos' needs antialias, and cannot align corners");
    return true;
}

static bool check_count(wk_ctx *c, const char *name, size_t given, int count) {
    if (given == 1 || given == (size_t)count) return true;
    return wk_fail(c, WK_EARGUMENT, "%s has %zu numbers for %d dimensions after the channels", name,
                   given, count);
}

static bool read_sizes(wk_ctx *c, wk_ints size, int count, wk_resizing *axes) {
    if (!check_count(c, "size", size.count, count)) return false;
    for (int a = 0; a < count; a++) axes[a].to = size.items[size.count == 1 ? 0 : a];
    return true;
}

static bool read_factors(wk_ctx *c, wk_floats factors, bool recomputes, int count,
                         wk_resizing *axes) {
    if (!check_count(c, "scale_factor", factors.count, count)) return false;
    for (int a = 0; a < count; a++) {
        const double factor = factors.items[factors.count == 1 ? 0 : a];
        const double length = (double)axes[a].from * factor;
        if (!(length >= 0 && length < 0x1p63))
            return wk_fail(c, WK_EVALUE, "cannot scale a size of %" PRId64 " by %g", axes[a].from,
                           factor);
        axes[a].to = (int64_t)length;
        axes[a].factor = recomputes ? 0 : factor;
    }
    return true;
}

static wk_tensor *average(wk_ctx *c, wk_tensor *self, const int64_t *sizes) {
    if (self->ndim == 3) return wk_adaptive_avg_pool1d(c, self, sizes + 2, 1);
    if (self->ndim == 4) return wk_adaptive_avg_pool2d(c, self, sizes + 2, 2);
    wk_tensor *planes = wk_flatten(c, wk_widened(c, self), WK_START_DIM(1), WK_END_DIM(2));
    planes = wk_adaptive_avg_pool2d(c, planes, sizes + 3, 2);
    planes =
        wk_reshape(c, planes, WK_LIST(sizes[0] * sizes[1], self->sizes[2], sizes[3] * sizes[4]));
    wk_tensor *means = wk_mT(c, wk_adaptive_avg_pool1d(c, wk_mT(c, planes), sizes + 2, 1));
    return wk_to_dtype(c, wk_contiguous(c, wk_reshape(c, means, sizes, 5)), self->dtype);
}

static wk_tensor *resize(wk_ctx *c, wk_tensor *self, const wk_resizing *axes) {
    wk_shape shape = wk_shape_of(self);
    bool has_elements = self->sizes[1] > 0;
    for (int d = 2; d < self->ndim; d++) {
        shape.sizes[d] = axes[d - 2].to;
        has_elements &= self->sizes[d] > 0 && (shape.sizes[d] > 0 || axes->filter == WK_AREA);
    }
    if (!has_elements)
        return wk_fail(c, WK_ESHAPE, "cannot resize shape %s to %s: only the batch may be empty",
                       wk_shape_text(self).chars,
                       wk_ints_text(shape.sizes, (size_t)shape.ndim).chars);
    if (!wk_shape_from(c, &(wk_shape){0}, shape.sizes, (size_t)shape.ndim)) return NULL;
    return axes->filter == WK_AREA ? average(c, self, shape.sizes) : wk_resample(c, self, axes);
}

wk_tensor *wk_resize_images(wk_ctx *c, wk_tensor *self, const wk_ints *size,
                            const wk_floats *factors, const char *mode, const bool *align_corners,
                            bool recomputes, bool antialias) {
    const int count = self->ndim - 2;
    wk_resizing axes[WK_MAX_RESIZED_AXES] = {0};
    wk_resizing how = {.align_corners = align_corners && *align_corners, .antialias = antialias};
    if (!read_mode(c, self, mode, &how.filter) ||
        !check_options(c, &how, count, align_corners != NULL))
        return NULL;
    for (int a = 0; a < count; a++) {
        axes[a] = how;
        axes[a].from = self->sizes[a + 2];
        if (axes[a].from > INT64_C(1) << 52) // positions are doubles
            return wk_fail(c, WK_ESHAPE, "shape %s has a size above 2^52",
                           wk_shape_text(self).chars);
    }
    if (factors && !read_factors(c, *factors, recomputes, count, axes)) return NULL;
    return !size || read_sizes(c, *size, count, axes) ? resize(c, self, axes) : NULL;
}

wk_tensor *wk_op_interpolate(wk_ctx *c, wk_tensor *self, const wk_ints *size,
                             const wk_floats *scale_factor, const char *mode,
                             const bool *align_corners, const bool *recompute_scale_factor,
                             bool antialias) {
    const bool recomputes = recompute_scale_factor && *recompute_scale_factor;
    if (!size == !scale_factor)
        return wk_fail(c, WK_EARGUMENT, "needs either size or scale_factor, and not both");
    if (size && recomputes)
        return wk_fail(c, WK_EARGUMENT, "recompute_scale_factor has no meaning with a size");
    return wk_resize_images(c, self, size, scale_factor, mode, align_corners, recomputes,
                            antialias);
}
