/** A quantised matrix's memory as one tensor, to hand to another process without a copy. */
#include "quant/quant.h"

#include <string.h>

static const char MAGIC[7] = "wickq\0\0";

enum { VERSION = 2, WORD = 4 }; // a word is a row's share of each vector of codes
enum { HAS_LEVELS = 1, IS_ROTATED = 2 };

/** The start of an image, little-endian. */
typedef struct {
    char magic[sizeof MAGIC];
    uint8_t version;
    int64_t rows, columns, group_size;
    int32_t bits, dtype, panel_rows;
    uint8_t has_wide_scales, has_zeros, is_transposed;

    // Since version 2
    uint8_t flags;
    int8_t levels[WK_MAX_LEVELS];
} header;

_Static_assert(sizeof(header) == WK_IMAGE_HEADER_SIZE, "the panels follow the header");

void wk_write_image_header(const wk_quantized *self) {
    const wk_quantized_meta *meta = &self->meta;
    header *start = memset(wk_tensor_data(self->image), 0, WK_IMAGE_HEADER_SIZE);
    memcpy(start->magic, MAGIC, sizeof MAGIC);
    start->version = wk_is_plain(self) ? 1 : VERSION;
    start->rows = meta->rows;
    start->columns = meta->columns;
    start->group_size = meta->group_size;
    start->bits = meta->bits;
    start->dtype = meta->dtype;
    start->panel_rows = (int32_t)self->panel_rows;
    start->has_wide_scales = self->format.has_wide_scales;
    start->has_zeros = self->format.zeros != 0;
    start->is_transposed = meta->is_transposed;
    start->flags =
        (self->format.has_levels ? HAS_LEVELS : 0) | (self->format.factors ? IS_ROTATED : 0);
    memcpy(start->levels, self->format.levels, sizeof start->levels);
}

wk_tensor *wk_op_quantized_image(wk_ctx *c, const wk_quantized *weight) {
    wk_tensor *image =
        wk_from_blob(c, wk_tensor_data(weight->image), WK_UINT8, weight->image->sizes, 1, NULL,
                     WK_READ_ONLY, wk_release, (void *)weight);
    if (image) wk_retain((void *)weight);
    return image;
}

static bool read_header(wk_ctx *c, const wk_tensor *image, header *start) {
    if (image->ndim != 1 || image->sizes[0] < WK_IMAGE_HEADER_SIZE ||
        memcmp(wk_tensor_data(image), MAGIC, sizeof MAGIC) != 0)
        return wk_fail(c, WK_EFORMAT, "the tensor is no image of a quantised matrix");
    memcpy(start, wk_tensor_data(image), sizeof *start);
    if (start->version < 1 || start->version > VERSION)
        return wk_fail(c, WK_EFORMAT, "the image is of version %d, from a later wick",
                       start->version);
    if (start->version == 1) start->flags = 0;
    int64_t count;
    if (start->rows < 0 || start->columns < 0 || start->panel_rows < 1 ||
        start->panel_rows > WK_MAX_PANEL_ROWS || start->flags > (HAS_LEVELS | IS_ROTATED) ||
        (start->flags & IS_ROTATED && start->columns > image->sizes[0]) ||
        __builtin_mul_overflow(start->rows, start->columns, &count) || count / 4 > image->sizes[0])
        return wk_fail(c, WK_EFORMAT, "the image is damaged or truncated");
    return wk_check_quantized_meta(c, start->bits, start->group_size, start->dtype) &&
           wk_check_levels(c, start->bits, start->flags & HAS_LEVELS, start->has_zeros);
}

/** Copies a row between matrices with different panel heights. Its 32-bit words are the same in
 *  both, in one lane of each vector. */
static void copy_row(const wk_quantized *target, const wk_quantized *source, int64_t row) {
    wk_panel to = wk_panel_at(target, row / target->panel_rows, 0);
    wk_panel from = wk_panel_at(source, row / source->panel_rows, 0);
    const int64_t size = wk_scale_size(target);
    const wk_lowbit_format *f = &target->format;
    int64_t i = row % target->panel_rows, j = row % source->panel_rows;
    for (int64_t n = 0; n < f->groups * f->strips_per_group * f->bits; n++)
        memcpy(to.codes + (n * target->panel_rows + i) * WORD,
               from.codes + (n * source->panel_rows + j) * WORD, WORD);
    for (int64_t n = 0; n < f->groups; n++, i += target->panel_rows, j += source->panel_rows) {
        memcpy(to.scales + i * size, from.scales + j * size, (size_t)size);
        if (to.zeros && from.zeros) to.zeros[i] = from.zeros[j];
    }
}

wk_quantized *wk_op_quantized_from_image(wk_ctx *c, wk_tensor *image) {
    header start;
    if (image->dtype != WK_UINT8)
        return wk_fail(c, WK_EDTYPE, "the image must be uint8, not %s",
                       wk_dtype_name(image->dtype));
    if (!(image = wk_dense_as(c, image, WK_UINT8)) || !read_header(c, image, &start)) return NULL;

    wk_quantized_meta meta = {start.rows, start.columns, start.group_size,
                              start.bits, start.dtype,   start.is_transposed};
    wk_panel_layout panels = {start.panel_rows, start.has_wide_scales, start.has_zeros,
                              start.flags & IS_ROTATED,
                              start.flags & HAS_LEVELS ? start.levels : NULL};
    wk_quantized *given = wk_quantized_new(c, &meta, panels, image);
    panels.rows = wk_native_panel_rows();
    if (!given || (start.panel_rows == panels.rows && (uintptr_t)wk_tensor_data(image) % WORD == 0))
        return given;

    wk_quantized *own = wk_quantized_new(c, &meta, panels, NULL);
    if (!own) return NULL;
    char *memory = wk_tensor_data(own->image);
    memset(memory + WK_IMAGE_HEADER_SIZE, 0, (size_t)(own->image->sizes[0] - WK_IMAGE_HEADER_SIZE));
    for (int64_t row = 0; meta.columns && row < meta.rows; row++) copy_row(own, given, row);
    if (panels.is_rotated)
        memcpy(memory + own->format.factors, wk_tensor_data(image) + given->format.factors,
               (size_t)meta.columns * sizeof(float));
    return own;
}
