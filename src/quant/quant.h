/** Quantised matrices as the library sees them. They live on the CPU. */
#pragma once

#include "cpu/lowbit/kernels.h"
#include "cpu/primitives.h"
#include "ops/ops.h"

#include <float.h>
#include <math.h>
#include <wick/ops.h>
#include <wick/quant.h>

enum {
    WK_MIN_GROUP_SIZE = 8,
    WK_FILE_BLOCK = 128,       // the block in which a file's codes are packed
    WK_IMAGE_HEADER_SIZE = 64, // bytes, which keeps the panels aligned to cache lines
};

typedef struct {
    int64_t rows, columns;
    int64_t group_size; // as it was asked for; a row's last group may be shorter
    int bits;
    wk_dtype dtype;
    bool is_transposed; // from the tensor that it was made from
} wk_quantized_meta;

typedef struct {
    int64_t rows;
    bool has_wide_scales, has_zeros, is_rotated;
    const int8_t *levels; // one for each code, or NULL
} wk_panel_layout;

/** Some successive groups of a panel. */
typedef struct {
    char *codes;
    char *scales;   // for each group, one for each row: bfloat16, or float32
    uint8_t *zeros; // likewise; NULL if each is 2^(bits-1)
} wk_panel;

/** A matrix as row-major tensors, which docs/quant.md describes. The last three may be NULL. */
typedef struct {
    wk_tensor *codes, *scales, *zeros, *levels, *factors;
} wk_parts;

/** A quantised matrix, laid out in the panels that cpu/lowbit/kernels.h describes. */
struct wk_quantized {
    wk_object object;
    const wk_allocator *allocator;
    wk_quantized_meta meta;
    float max_weight; // from wk_max_weight
    int64_t panel_rows, panels, strip_bytes;
    wk_lowbit_format format;
    wk_tensor *image; // retained and pinned: a header, then the parts that `format` locates
};

WK_INLINE int64_t wk_group_count(const wk_quantized_meta *meta) {
    return wk_divide_up(meta->columns, meta->group_size);
}

/** Weights are computed in float32, and must fit their own dtype too. */
WK_INLINE float wk_max_weight(const wk_quantized_meta *meta) {
    return (float)fmin(wk_dtype_greatest(meta->dtype), FLT_MAX);
}

WK_INLINE const struct wk_lowbit_kernels *wk_lowbit(void) { return wk_cpu_best_kernels()->lowbit; }

WK_INLINE int64_t wk_native_panel_rows(void) { return wk_cpu_best_kernels()->vector_bytes / 4; }

WK_INLINE int64_t wk_scale_size(const wk_quantized *self) {
    return self->format.has_wide_scales ? 4 : 2;
}

/** A panel, from one of its groups on. */
WK_INLINE wk_panel wk_panel_at(const wk_quantized *self, int64_t number, int64_t group) {
    const wk_lowbit_format *f = &self->format;
    const int64_t before = number * f->groups + group, lanes = before * self->panel_rows;
    char *image = wk_tensor_data(self->image);
    return (wk_panel){image + f->codes + before * f->strips_per_group * self->strip_bytes,
                      image + f->scales + lanes * wk_scale_size(self),
                      f->zeros ? (uint8_t *)image + f->zeros + lanes : NULL};
}

/** What each input is multiplied by before it is rotated, or NULL if inputs are not rotated. */
WK_INLINE float *wk_factors_of(const wk_quantized *self) {
    return self->format.factors ? (float *)(wk_tensor_data(self->image) + self->format.factors)
                                : NULL;
}

/** Whether an element is scale * (code - zero), which is all that version 1 of the formats has. */
WK_INLINE bool wk_is_plain(const wk_quantized *self) {
    return !self->format.has_levels && !self->format.factors;
}

/** The columns of a strip of a group. There may be none, in a row's last group. */
typedef struct {
    int64_t first, count;
} wk_columns;

WK_INLINE wk_columns wk_strip_columns(const wk_quantized *self, int64_t group, int64_t strip) {
    int64_t start = group * self->meta.group_size, skipped = strip * WK_STRIP;
    int64_t length = wk_imin(self->meta.group_size, self->meta.columns - start);
    if (skipped >= length) return (wk_columns){0, 0};
    return (wk_columns){start + skipped, wk_imin(WK_STRIP, length - skipped)};
}

/** The bytes of a file's codes. */
WK_INLINE int64_t wk_packed_size(const wk_quantized_meta *meta) {
    return wk_divide_up(meta->rows * meta->columns, WK_FILE_BLOCK) * (WK_FILE_BLOCK / 8) *
           meta->bits;
}

WK_INLINE bool wk_check_given(wk_ctx *c, const void *argument, const char *name) {
    return argument || wk_fail(c, WK_ETYPE, "argument '%s' is NULL", name);
}

bool wk_check_quantized_meta(wk_ctx *c, int64_t bits, int64_t group_size, wk_dtype dtype);

bool wk_check_levels(wk_ctx *c, int bits, bool has_levels, bool has_zeros);

// `name` is what a message calls an element.
bool wk_check_codes(wk_ctx *c, wk_tensor *self, int64_t bits, const char *name);
bool wk_check_finite(wk_ctx *c, wk_tensor *matrix, const char *name);

/** A matrix on an image, whose size is checked, or for NULL on new memory that the caller fills.
 *  The caller has checked that rows * columns does not overflow. */
wk_quantized *wk_quantized_new(wk_ctx *c, const wk_quantized_meta *meta, wk_panel_layout panels,
                               wk_tensor *image);
void wk_write_image_header(const wk_quantized *self);

/** Makes a matrix from dense parts that have been checked. */
wk_quantized *wk_assemble(wk_ctx *c, const wk_quantized_meta *meta, wk_parts parts);

/** The same from any parts. `meta` has been checked. */
wk_quantized *wk_check_and_assemble(wk_ctx *c, const wk_quantized_meta *meta, wk_parts parts);

bool wk_take_apart(wk_ctx *c, const wk_quantized *weight, bool wants_codes, wk_parts *parts);

/** Runs a job on the thread pool, as long work. `read` is the caller's tensor that the job reads,
 *  which is pinned meanwhile, or NULL. */
void wk_quant_run(wk_ctx *c, const wk_tensor *read, int64_t count, double nanoseconds,
                  wk_range_function function, void *job);

/** A row-major tensor on the CPU, with sizes that no other thread can change. Passes NULL on. */
wk_tensor *wk_dense_as(wk_ctx *c, wk_tensor *self, wk_dtype dtype);
