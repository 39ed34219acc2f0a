/** Quantised matrices: laying their parts out in panels, and getting them back. */
#include "quant/quant.h"

#include <string.h>

static const double NS_PER_CODE = 0.4; // an estimate, which decides how many threads are used

/** A copy between the panels and the row-major parts, in either direction. */
typedef struct {
    const wk_quantized *self;
    char *codes, *scales, *zeros; // row-major
    bool fills_panels;            // or else the parts
} transfer;

/** Copies `size` bytes for each of `count` rows, between a panel and a row-major part. The pitches
 *  are the bytes from one row to the next. */
static void move_column(const transfer *job, char *in_panel, int64_t panel_pitch, char *in_part,
                        int64_t pitch, int64_t count, size_t size) {
    for (int64_t row = 0; row < count; row++, in_panel += panel_pitch, in_part += pitch) {
        char *target = job->fills_panels ? in_panel : in_part;
        const char *source = job->fills_panels ? in_part : in_panel;
        if (size == WK_STRIP) // a constant size lets memcpy be inlined
            memcpy(target, source, WK_STRIP);
        else
            memcpy(target, source, size);
    }
}

static void transfer_strip(const transfer *job, char *strip, int64_t first_row, int64_t rows,
                           wk_columns columns) {
    const wk_quantized_meta *meta = &job->self->meta;
    uint8_t codes[WK_MAX_PANEL_ROWS * WK_STRIP] = {0};
    if (!job->fills_panels) wk_lowbit()->unpack_strip(codes, strip, meta->bits);
    move_column(job, (char *)codes, WK_STRIP,
                job->codes + first_row * meta->columns + columns.first, meta->columns, rows,
                (size_t)columns.count);
    if (job->fills_panels) wk_lowbit()->pack_strip(strip, codes, meta->bits);
}

static void transfer_panels(void *argument, int64_t begin, int64_t end) {
    const transfer *job = argument;
    const wk_quantized *self = job->self;
    int64_t groups = self->first.groups, size = wk_scale_size(self);
    for (int64_t number = begin; number < end; number++) {
        int64_t first_row = number * self->panel_rows;
        int64_t rows = wk_imin(self->panel_rows, self->meta.rows - first_row);
        for (int64_t group = 0, at = first_row * groups; group < groups; group++, at++) {
            wk_panel panel = wk_panel_at(self, number, group);
            if (job->fills_panels && rows < self->panel_rows) {
                memset(panel.scales, 0, (size_t)(self->panel_rows * size));
                if (panel.zeros) memset(panel.zeros, 0, (size_t)self->panel_rows);
            }
            move_column(job, panel.scales, size, job->scales + at * size, groups * size, rows,
                        (size_t)size);
            if (panel.zeros)
                move_column(job, (char *)panel.zeros, 1, job->zeros + at, groups, rows, 1);
            for (int64_t strip = 0; strip < panel.strips_per_group; strip++)
                transfer_strip(job, panel.codes + strip * self->strip_bytes, first_row, rows,
                               wk_strip_columns(self, group, strip));
        }
    }
}

static void transfer_all(wk_ctx *c, const wk_quantized *self, const wk_tensor *codes,
                         const wk_tensor *scales, const wk_tensor *zeros, bool fills_panels) {
    if (!self->panels || !self->first.groups) return;
    transfer job = {self, wk_tensor_data(codes), wk_tensor_data(scales),
                    zeros ? wk_tensor_data(zeros) : NULL, fills_panels};
    wk_storage *storages[] = {codes->storage, scales->storage, zeros ? zeros->storage : NULL};
    double nanoseconds = NS_PER_CODE * (double)wk_tensor_numel(codes);
    wk_cpu_work work = wk_cpu_begin(c, nanoseconds, storages, zeros ? 3 : 2);
    wk_parallel_for(c->threads, self->panels, 1, nanoseconds, transfer_panels, &job);
    wk_cpu_end(work);
}

static void destroy(wk_object *object) {
    wk_quantized *self = (wk_quantized *)object;
    if (self->image) wk_storage_unpin(self->image->storage);
    wk_release(self->image);
    wk_free(self->allocator, self, sizeof *self);
}

wk_quantized *wk_quantized_new(wk_ctx *c, const wk_quantized_meta *meta, wk_panel_layout panels,
                               wk_tensor *image) {
    wk_quantized *self =
        wk_ready(c) && wk_scope_reserve(c, 1) ? wk_allocate(c, sizeof *self) : NULL;
    if (!self) return NULL;
    *self = (wk_quantized){
        .allocator = c->allocator,
        .meta = *meta,
        .max_weight = wk_max_weight(meta),
        .panel_rows = panels.rows,
        .panels = wk_divide_up(meta->rows, panels.rows),
        .strip_bytes = 4 * panels.rows * meta->bits,
        .first = {.bits = meta->bits,
                  .groups = wk_group_count(meta),
                  .strips_per_group =
                      wk_divide_up(wk_imin(meta->group_size, meta->columns), WK_STRIP),
                  .has_wide_scales = panels.has_wide_scales},
    };
    wk_object_init(&self->object, destroy);
    wk_scope_push(c, &self->object);

    int64_t groups = self->panels * self->first.groups;
    int64_t code_bytes = groups * self->first.strips_per_group * self->strip_bytes;
    int64_t scale_bytes = groups * panels.rows * wk_scale_size(self);
    int64_t size =
        WK_IMAGE_HEADER_SIZE + code_bytes + scale_bytes + panels.has_zeros * groups * panels.rows;
    if (image && image->sizes[0] != size)
        return wk_fail(c, WK_EFORMAT,
                       "the image has %" PRId64 " bytes, and its header calls for %" PRId64,
                       image->sizes[0], size);
    self->image = wk_retain(image ? image : wk_empty(c, &size, 1, WK_DTYPE(WK_UINT8)));
    if (!self->image) return NULL;
    wk_storage_pin(self->image->storage);
    self->first.codes = wk_tensor_data(self->image) + WK_IMAGE_HEADER_SIZE;
    self->first.scales = self->first.codes + code_bytes;
    self->first.zeros = panels.has_zeros ? (uint8_t *)self->first.scales + scale_bytes : NULL;
    if (!image) wk_write_image_header(self);
    return self;
}

wk_quantized *wk_assemble(wk_ctx *c, const wk_quantized_meta *meta, const wk_tensor *codes,
                          const wk_tensor *scales, const wk_tensor *zeros) {
    if (!wk_ready(c)) return NULL;
    wk_panel_layout panels = {wk_native_panel_rows(), scales->dtype == WK_FLOAT32, zeros != NULL};
    wk_quantized *self = wk_quantized_new(c, meta, panels, NULL);
    if (self) transfer_all(c, self, codes, scales, zeros, true);
    return self;
}

wk_tensor *wk_op_quantized_parts(wk_ctx *c, const wk_quantized *weight, wk_tensor **scales,
                                 wk_tensor **zeros) {
    int64_t rows = weight->meta.rows, groups = weight->first.groups;
    wk_dtype scale_dtype = weight->first.has_wide_scales ? WK_FLOAT32 : WK_BFLOAT16;
    wk_tensor *codes = wk_empty(c, WK_LIST(rows, weight->meta.columns), WK_DTYPE(WK_UINT8));
    *scales = wk_empty(c, WK_LIST(rows, groups), WK_DTYPE(scale_dtype));
    *zeros = weight->first.zeros ? wk_empty(c, WK_LIST(rows, groups), WK_DTYPE(WK_UINT8)) : NULL;
    if (!wk_ready(c)) return NULL;
    transfer_all(c, weight, codes, *scales, *zeros, false);
    return codes;
}

static wk_tensor *checked_part(wk_ctx *c, wk_tensor *part, const char *name, bool is_scales,
                               const wk_quantized_meta *meta, int64_t columns) {
    if (is_scales ? part->dtype != WK_BFLOAT16 && part->dtype != WK_FLOAT32
                  : part->dtype != WK_UINT8)
        return wk_fail(c, WK_EDTYPE, "the %s must be %s, not %s", name,
                       is_scales ? "bfloat16 or float32" : "uint8", wk_dtype_name(part->dtype));
    int64_t sizes[] = {meta->rows, columns};
    if (wk_has_sizes(part, 2, sizes)) return wk_dense_as(c, part, part->dtype);
    return wk_fail(c, WK_ESHAPE, "the %s must have shape %s, not %s", name,
                   wk_ints_text(sizes, 2).chars, wk_shape_text(part).chars);
}

wk_quantized *wk_op_quantized_from_parts(wk_ctx *c, wk_tensor *codes, wk_tensor *scales,
                                         wk_tensor *zeros, int64_t bits, int64_t group_size,
                                         wk_dtype dtype, bool transposed) {
    if (!dtype) dtype = WK_FLOAT32;
    if (!wk_check_quantized_meta(c, bits, group_size, dtype)) return NULL;
    if (codes->ndim != 2)
        return wk_fail(c, WK_ESHAPE, "the codes must be a matrix, not of shape %s",
                       wk_shape_text(codes).chars);
    wk_quantized_meta meta = {codes->sizes[0], codes->sizes[1], group_size,
                              (int)bits,       dtype,           transposed};
    int64_t groups = wk_group_count(&meta);
    codes = checked_part(c, codes, "codes", false, &meta, meta.columns);
    scales = checked_part(c, scales, "scales", true, &meta, groups);
    if (zeros) zeros = checked_part(c, zeros, "zeros", false, &meta, groups);
    if (!wk_ready(c) || !wk_check_codes(c, codes, bits, "code") ||
        (zeros && !wk_check_codes(c, zeros, bits, "zero")) || !wk_check_finite(c, scales, "scale"))
        return NULL;
    return wk_assemble(c, &meta, codes, scales, zeros);
}

int64_t wk_quantized_rows(const wk_quantized *weight) { return weight ? weight->meta.rows : 0; }
int64_t wk_quantized_columns(const wk_quantized *weight) {
    return weight ? weight->meta.columns : 0;
}
int64_t wk_quantized_bits(const wk_quantized *weight) { return weight ? weight->meta.bits : 0; }
int64_t wk_quantized_group_size(const wk_quantized *weight) {
    return weight ? weight->meta.group_size : 0;
}
wk_dtype wk_quantized_dtype(const wk_quantized *weight) {
    return weight ? weight->meta.dtype : WK_NO_DTYPE;
}
bool wk_quantized_is_transposed(const wk_quantized *weight) {
    return weight && weight->meta.is_transposed;
}

int64_t wk_quantized_bytes(const wk_quantized *weight) {
    if (!weight) return 0;
    int64_t groups = weight->meta.rows * weight->first.groups;
    return wk_packed_size(&weight->meta) +
           groups * (wk_scale_size(weight) + (weight->first.zeros != NULL));
}
