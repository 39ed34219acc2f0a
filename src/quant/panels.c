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
    int64_t groups = self->format.groups, size = wk_scale_size(self);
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
            for (int64_t strip = 0; job->codes && strip < self->format.strips_per_group; strip++)
                transfer_strip(job, panel.codes + strip * self->strip_bytes, first_row, rows,
                               wk_strip_columns(self, group, strip));
        }
    }
}

static void transfer_all(wk_ctx *c, const wk_quantized *self, const wk_parts *parts,
                         bool fills_panels) {
    if (!self->panels || !self->format.groups) return;
    const wk_tensor *codes = parts->codes, *scales = parts->scales, *zeros = parts->zeros;
    transfer job = {self, codes ? wk_tensor_data(codes) : NULL, wk_tensor_data(scales),
                    zeros ? wk_tensor_data(zeros) : NULL, fills_panels};
    wk_storage *storages[] = {scales->storage, (codes ? codes : scales)->storage,
                              zeros ? zeros->storage : NULL};
    double nanoseconds = NS_PER_CODE * (double)wk_tensor_numel(codes ? codes : scales);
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
        .format = {.bits = meta->bits,
                   .groups = wk_group_count(meta),
                   .group_size = meta->group_size,
                   .strips_per_group =
                       wk_divide_up(wk_imin(meta->group_size, meta->columns), WK_STRIP),
                   .codes = WK_IMAGE_HEADER_SIZE,
                   .has_wide_scales = panels.has_wide_scales,
                   .has_levels = panels.levels != NULL},
    };
    wk_object_init(&self->object, destroy);
    wk_scope_push(c, &self->object);

    wk_lowbit_format *f = &self->format;
    if (panels.levels) memcpy(f->levels, panels.levels, (size_t)1 << meta->bits);
    const int64_t groups = self->panels * f->groups;
    f->scales = f->codes + groups * f->strips_per_group * self->strip_bytes;
    int64_t size = f->scales + groups * panels.rows * wk_scale_size(self);
    if (panels.has_zeros) {
        f->zeros = size;
        size += groups * panels.rows;
    }
    if (panels.is_rotated) {
        f->factors = size;
        size += meta->columns * (int64_t)sizeof(float);
    }
    if (image && image->sizes[0] != size)
        return wk_fail(c, WK_EFORMAT,
                       "the image has %" PRId64 " bytes, and its header calls for %" PRId64,
                       image->sizes[0], size);
    self->image =
        wk_retain(image ? image : wk_empty(c, &size, 1, WK_DTYPE(WK_UINT8), WK_DEVICE(WK_CPU)));
    if (!self->image) return NULL;
    wk_storage_pin(self->image->storage);
    if (!image) wk_write_image_header(self);
    return self;
}

wk_quantized *wk_assemble(wk_ctx *c, const wk_quantized_meta *meta, wk_parts parts) {
    if (!wk_ready(c)) return NULL;
    wk_panel_layout panels = {wk_native_panel_rows(), parts.scales->dtype == WK_FLOAT32,
                              parts.zeros != NULL, parts.factors != NULL,
                              parts.levels ? (const int8_t *)wk_tensor_data(parts.levels) : NULL};
    wk_quantized *self = wk_quantized_new(c, meta, panels, NULL);
    if (!self) return NULL;
    if (parts.factors && meta->columns)
        memcpy(wk_factors_of(self), wk_tensor_data(parts.factors),
               (size_t)meta->columns * sizeof(float));
    transfer_all(c, self, &parts, true);
    return self;
}

bool wk_take_apart(wk_ctx *c, const wk_quantized *weight, bool wants_codes, wk_parts *parts) {
    const wk_lowbit_format *f = &weight->format;
    const int64_t rows = weight->meta.rows, columns = weight->meta.columns;
    *parts = (wk_parts){0};
    if (wants_codes)
        parts->codes = wk_empty(c, WK_LIST(rows, columns), WK_DTYPE(WK_UINT8), WK_DEVICE(WK_CPU));
    parts->scales =
        wk_empty(c, WK_LIST(rows, f->groups),
                 WK_DTYPE(f->has_wide_scales ? WK_FLOAT32 : WK_BFLOAT16), WK_DEVICE(WK_CPU));
    if (f->zeros)
        parts->zeros = wk_empty(c, WK_LIST(rows, f->groups), WK_DTYPE(WK_UINT8), WK_DEVICE(WK_CPU));
    if (f->has_levels) parts->levels = wk_from_data(c, f->levels, WK_INT8, WK_LIST(1 << f->bits));
    if (f->factors)
        parts->factors = wk_from_data(c, wk_factors_of(weight), WK_FLOAT32, WK_LIST(columns));
    if (wk_ready(c)) transfer_all(c, weight, parts, false);
    return wk_ready(c);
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

bool wk_quantized_is_rotated(const wk_quantized *weight) {
    return weight && weight->format.factors;
}

int64_t wk_quantized_bytes(const wk_quantized *weight) {
    if (!weight) return 0;
    const wk_lowbit_format *f = &weight->format;
    return wk_packed_size(&weight->meta) +
           weight->meta.rows * f->groups * (wk_scale_size(weight) + (f->zeros != 0)) +
           (f->has_levels << f->bits) +
           (f->factors ? weight->meta.columns * (int64_t)sizeof(float) : 0);
}
