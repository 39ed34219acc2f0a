/** A quantised matrix's parts as users and files give them. */
#include "quant/quant.h"

wk_tensor *wk_op_quantized_parts(wk_ctx *c, const wk_quantized *weight, wk_tensor **scales,
                                 wk_tensor **zeros) {
    if (!wk_is_plain(weight))
        return wk_fail(c, WK_EVALUE,
                       "the matrix %s, so its elements are not scale * (code - zero); those of the "
                       "rule 'search' are",
                       weight->format.factors ? "is rotated" : "has uneven levels");
    wk_parts parts;
    if (!wk_take_apart(c, weight, true, &parts)) return NULL;
    *scales = parts.scales;
    *zeros = parts.zeros;
    return parts.codes;
}

/** `other` is a second dtype that will do, or none. An absent part passes. */
static wk_tensor *checked_part(wk_ctx *c, wk_tensor *part, const char *name, wk_dtype dtype,
                               wk_dtype other, const int64_t *sizes, size_t ndim) {
    if (!part) return NULL;
    if (part->dtype != dtype && part->dtype != other)
        return wk_fail(c, WK_EDTYPE, "the %s must be %s%s%s, not %s", name, wk_dtype_name(dtype),
                       other ? " or " : "", other ? wk_dtype_name(other) : "",
                       wk_dtype_name(part->dtype));
    if (wk_has_sizes(part, (int)ndim, sizes)) return wk_dense_as(c, part, part->dtype);
    return wk_fail(c, WK_ESHAPE, "the %s must have shape %s, not %s", name,
                   wk_ints_text(sizes, ndim).chars, wk_shape_text(part).chars);
}

wk_quantized *wk_check_and_assemble(wk_ctx *c, const wk_quantized_meta *meta, wk_parts parts) {
    const int64_t rows = meta->rows, columns = meta->columns, groups = wk_group_count(meta);
    if (!wk_check_levels(c, meta->bits, parts.levels != NULL, parts.zeros != NULL)) return NULL;
    parts.codes = checked_part(c, parts.codes, "codes", WK_UINT8, 0, WK_LIST(rows, columns));
    parts.scales =
        checked_part(c, parts.scales, "scales", WK_BFLOAT16, WK_FLOAT32, WK_LIST(rows, groups));
    parts.zeros = checked_part(c, parts.zeros, "zeros", WK_UINT8, 0, WK_LIST(rows, groups));
    parts.levels = checked_part(c, parts.levels, "levels", WK_INT8, 0, WK_LIST(1 << meta->bits));
    parts.factors = checked_part(c, parts.factors, "factors", WK_FLOAT32, 0, WK_LIST(columns));
    if (!wk_ready(c) || !wk_check_codes(c, parts.codes, meta->bits, "code") ||
        (parts.zeros && !wk_check_codes(c, parts.zeros, meta->bits, "zero")) ||
        !wk_check_finite(c, parts.scales, "scale") ||
        (parts.factors && !wk_check_finite(c, wk_unsqueeze(c, parts.factors, 0), "factor")))
        return NULL;
    return wk_assemble(c, meta, parts);
}

wk_quantized *wk_op_quantized_from_parts(wk_ctx *c, wk_tensor *codes, wk_tensor *scales,
                                         wk_tensor *zeros, int64_t bits, int64_t group_size,
                                         wk_dtype dtype, bool transposed) {
    if (!dtype) dtype = WK_FLOAT32;
    if (!wk_check_quantized_meta(c, bits, group_size, dtype)) return NULL;
    if (codes->ndim != 2)
        return wk_fail(c, WK_ESHAPE, "the codes must be a matrix, not of shape %s",
                       wk_shape_text(codes).chars);
    const wk_quantized_meta meta = {codes->sizes[0], codes->sizes[1], group_size,
                                    (int)bits,       dtype,           transposed};
    return wk_check_and_assemble(c, &meta,
                                 (wk_parts){.codes = codes, .scales = scales, .zeros = zeros});
}
