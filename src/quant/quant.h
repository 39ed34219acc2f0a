/** Quantised matrices as the library sees them. They live on the CPU. */
#pragma once

#include "cpu/lowbit/kernels.h"
#include "cpu/primitives.h"
#include "ops/ops.h"

#include <float.h>
#include <math.h>
#include <wick/ops.h>
#include <wick/quant.h>

enum { WK_MIN_GROUP_SIZE = 8, WK_FILE_BLOCK = 128 };
enum { WK_IMAGE_HEADER_SIZE = 64 };

typedef struct {
    int64_t rows, columns;
    int64_t group_size; // as it was asked for; a row's last group may be shorter
    int bits;
    wk_dtype dtype;
    bool is_transposed; // from the tensor that it was made from
} wk_quantized_form;

typedef struct {
    int64_t rows;
    bool has_wide_scales, has_zeros;
} wk_panel_form;

/** In the panels of cpu/lowbit/kernels.h. */
struct wk_quantized {
    wk_object object;
    const wk_allocator *allocator;
    wk_quantized_form form;
    float greatest; // of wk_greatest_weight
    int64_t panel_rows, panels, strip_bytes;
    wk_panel first;   // of all the groups
    wk_tensor *image; // retained and pinned: a header, then all the codes, scales and zeros
};

WK_INLINE int64_t wk_group_count(const wk_quantized_form *form) {
    return wk_divide_up(form->columns, form->group_size);
}

/** Weights are computed in float32, and must fit their own dtype too. */
WK_INLINE float wk_greatest_weight(const wk_quantized_form *form) {
    return (float)fmin(wk_dtype_greatest(form->dtype), FLT_MAX);
}

WK_INLINE const struct wk_lowbit_kernels *wk_lowbit(void) { return wk_cpu_best_kernels()->lowbit; }

WK_INLINE int64_t wk_own_panel_rows(void) { return wk_cpu_best_kernels()->vector_bytes / 4; }

WK_INLINE int64_t wk_scale_size(const wk_quantized *self) {
    return self->first.has_wide_scales ? 4 : 2;
}

/** A panel, from one of its groups on. */
WK_INLINE wk_panel wk_panel_at(const wk_quantized *self, int64_t number, int64_t group) {
    wk_panel panel = self->first;
    int64_t before = number * panel.groups + group;
    panel.codes += before * panel.strips_per_group * self->strip_bytes;
    panel.scales += before * self->panel_rows * wk_scale_size(self);
    if (panel.zeros) panel.zeros += before * self->panel_rows;
    panel.groups -= group;
    return panel;
}

/** The columns of a strip of a group. There may be none, in a row's last group. */
typedef struct {
    int64_t first, count;
} wk_columns;

WK_INLINE wk_columns wk_strip_columns(const wk_quantized *self, int64_t group, int64_t strip) {
    int64_t start = group * self->form.group_size, skipped = strip * WK_STRIP;
    int64_t length = wk_imin(self->form.group_size, self->form.columns - start);
    if (skipped >= length) return (wk_columns){0, 0};
    return (wk_columns){start + skipped, wk_imin(WK_STRIP, length - skipped)};
}

/** The bytes of a file's codes. */
WK_INLINE int64_t wk_packed_size(const wk_quantized_form *form) {
    return wk_divide_up(form->rows * form->columns, WK_FILE_BLOCK) * (WK_FILE_BLOCK / 8) *
           form->bits;
}

bool wk_check_form(wk_ctx *c, int64_t bits, int64_t group_size, wk_dtype dtype);

// `name` is what a message calls an element.
bool wk_check_codes(wk_ctx *c, wk_tensor *self, int64_t bits, const char *name);
bool wk_check_finite(wk_ctx *c, wk_tensor *matrix, const char *name);

/** On an image, which must be of the right size, or with NULL on new memory for the caller to fill.
 *  The number of elements is one that memory can hold. */
wk_quantized *wk_quantized_new(wk_ctx *c, const wk_quantized_form *form, wk_panel_form panels,
                               wk_tensor *image);
void wk_write_image_header(const wk_quantized *self);

/** Of dense parts, which are known to be sound. */
wk_quantized *wk_assemble(wk_ctx *c, const wk_quantized_form *form, const wk_tensor *codes,
                          const wk_tensor *scales, const wk_tensor *zeros);

/** Runs a job as long work. `read` is the tensor that it reads beside new ones, or NULL. */
void wk_quant_run(wk_ctx *c, const wk_tensor *read, int64_t count, double nanoseconds,
                  wk_range_function function, void *job);

/** A row-major tensor on the CPU, with sizes that no other thread can change. Passes NULL on. */
wk_tensor *wk_dense_as(wk_ctx *c, wk_tensor *self, wk_dtype dtype);
