/** Checks and helpers that the low-bit operators share. */
#include "quant/quant.h"

wk_tensor *wk_dense_as(wk_ctx *c, wk_tensor *self, wk_dtype dtype) {
    if (!self) return NULL;
    if (!wk_is_on_host(self))
        return wk_fail(c, WK_EUNSUPPORTED, "not implemented on %s",
                       wk_device_name(wk_device_of(self)));
    wk_tensor *dense = wk_dense_in(c, self, dtype);
    return dense == self ? wk_tensor_alias(c, self) : dense;
}

void wk_quant_run(wk_ctx *c, const wk_tensor *read, int64_t count, double nanoseconds,
                  wk_range_function function, void *job) {
    wk_storage *storage = read ? read->storage : NULL;
    wk_cpu_work work = wk_cpu_begin(c, nanoseconds, &storage, read != NULL);
    wk_parallel_for(c->threads, count, 1, nanoseconds, function, job);
    wk_cpu_end(work);
}

bool wk_check_quantized_meta(wk_ctx *c, int64_t bits, int64_t group_size, wk_dtype dtype) {
    if (bits < 2 || bits > WK_MAX_BITS)
        return wk_fail(c, WK_EARGUMENT, "bits must be from 2 to 8, not %" PRId64, bits);
    if (group_size < WK_MIN_GROUP_SIZE)
        return wk_fail(c, WK_EARGUMENT, "group_size must be at least %d, not %" PRId64,
                       WK_MIN_GROUP_SIZE, group_size);
    if (wk_dtype_is_float(dtype)) return true;
    return wk_fail(c, WK_EDTYPE, "weights must be of a floating-point dtype, not %s",
                   wk_is_dtype(dtype) ? wk_dtype_name(dtype) : "an unknown one");
}

bool wk_check_levels(wk_ctx *c, int bits, bool has_levels, bool has_zeros) {
    return !has_levels || (bits <= WK_MAX_LEVEL_BITS && !has_zeros) ||
           wk_fail(c, WK_EFORMAT, "uneven levels are for up to %d bits, without zeros",
                   WK_MAX_LEVEL_BITS);
}
