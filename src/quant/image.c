/** A quantised matrix's memory as one tensor, to hand to another process without a copy. */
#include "quant/quant.h"

#include <string.h>

static const char MAGIC[8] = "wickq\0\0\1"; // the last byte is the version

enum { WORD = 4 }; // a row's share of each vector of codes

/** The start of an image, little-endian. Zeros follow, and then the panels. */
typedef struct {
    char magic[sizeof MAGIC];
    int64_t rows, columns, group_size;
    int32_t bits, dtype, panel_rows;
    uint8_t has_wide_scales, has_zeros, is_transposed;
} header;

void wk_write_image_header(const wk_quantized *self) {
    const wk_quantized_meta *meta = &self->meta;
    header *start = memset(wk_tensor_data(self->image), 0, WK_IMAGE_HEADER_SIZE);
    memcpy(start->magic, MAGIC, sizeof MAGIC);
    start->rows = meta->rows;
    start->columns = meta->columns;
    start->group_size = meta->group_size;
    start->bits = meta->bits;
    start->dtype = meta->dtype;
    start->panel_rows = (int32_t)self->panel_rows;
    start->has_wide_scales = self->first.has_wide_scales;
    start->has_zeros = self->first.zeros != NULL;
    start->is_transposed = meta->is_transposed;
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
        memcmp(wk_tensor_data(image), MAGIC, sizeof MAGIC - 1) != 0)
        return wk_fail(c, WK_EFORMAT, "the tensor is no image of a quantised matrix");
    memcpy(start, wk_tensor_data(image), sizeof *start);
    if (start->magic[sizeof MAGIC - 1] != MAGIC[sizeof MAGIC - 1])
        return wk_fail(c, WK_EFORMAT, "the image is of version %d, from a later wick",
                       (unsigned char)start->magic[sizeof MAGIC - 1]);
    int64_t count;
    if (start->rows < 0 || start->columns < 0 || start->panel_rows < 1 ||
        start->panel_rows > WK_MAX_PANEL_ROWS ||
        __builtin_mul_overflow(start->rows, start->columns, &count) || count / 4 > image->sizes[0])
        return wk_fail(c, WK_EFORMAT, "the image is damaged or truncated");
    return wk_check_quantized_meta(c, start->bits, start->group_size, start->dtype);
}

/** Copies a row between matrices with different panel heights. Its 32-bit words are the same in
 *  both, in one lane of each vector. */
static void copy_row(const wk_quantized *target, const wk_quantized *source, int64_t row) {
    wk_panel to = wk_panel_at(target, row / target->panel_rows, 0);
    wk_panel from = wk_panel_at(source, row / source->panel_rows, 0);
    const int64_t size = wk_scale_size(target);
    int64_t i = row % target->panel_rows, j = row % source->panel_rows;
    for (int64_t n = 0; n < to.groups * to.strips_per_group * to.bits; n++)
        memcpy(to.codes + (n * target->panel_rows + i) * WORD,
               from.codes + (n * source->panel_rows + j) * WORD, WORD);
    for (int64_t n = 0; n < to.groups; n++, i += target->panel_rows, j += source->panel_rows) {
        memcpy(to.scales + i * size, from.scales + j * size, (size_t)size);
        if (to.zeros) to.zeros[i] = from.zeros[j];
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
    wk_panel_layout panels = {start.panel_rows, start.has_wide_scales, start.has_zeros};
    wk_quantized *given = wk_quantized_new(c, &meta, panels, image);
    panels.rows = wk_native_panel_rows();
    if (!given || (start.panel_rows == panels.rows && (uintptr_t)given->first.codes % WORD == 0))
        return given;

    wk_quantized *own = wk_quantized_new(c, &meta, panels, NULL);
    if (!own) return NULL;
    memset(own->first.codes, 0, (size_t)(own->image->sizes[0] - WK_IMAGE_HEADER_SIZE));
    for (int64_t row = 0; meta.columns && row < meta.rows; row++) copy_row(own, given, row);
    return own;
}
