/** What the public functions of low-bit weights share. */
#include "quant/quant.h"

bool wk_quant_begin(wk_ctx *c, const char *name, wk_quant_call *call) {
    if (!wk_ready(c)) return false;
    *call = (wk_quant_call){c->scope_count, c->operator_name};
    if (!c->operator_name) c->operator_name = name;
    return true;
}

void *wk_quant_end(wk_ctx *c, wk_quant_call call, void *result) {
    c->operator_name = call.outer_name;
    return wk_scope_drop_but(c, call.mark, wk_ready(c) ? result : NULL);
}

bool wk_check_given(wk_ctx *c, const void *argument, const char *name) {
    return argument || wk_fail(c, WK_ETYPE, "argument '%s' is NULL", name);
}

bool wk_take_keywords(wk_ctx *c, const wk_arg *keywords, wk_arg *defaults, size_t count) {
    for (; keywords && keywords->key != WK_KEY_END; keywords++) {
        size_t i = 0;
        while (i < count && defaults[i].key != keywords->key) i++;
        if (i == count)
            return wk_fail(c, WK_ETYPE, "unexpected keyword with key %d", keywords->key);
        if (keywords->kind != defaults[i].kind)
            return wk_fail(c, WK_ETYPE, "the keyword with key %d is of the wrong kind",
                           keywords->key);
        defaults[i] = *keywords;
    }
    return true;
}

wk_tensor *wk_dense_as(wk_ctx *c, wk_tensor *self, wk_dtype dtype) {
    if (!self) return NULL;
    if (!wk_is_on_host(self))
        return wk_fail(c, WK_EUNSUPPORTED, "not implemented on %s",
                       wk_device_name(wk_device_of(self)));
    if (self->dtype == dtype && wk_is_row_major(self)) return wk_tensor_alias(c, self);
    return wk_op_to(c, self, WK_NO_DEVICE, dtype, false, true, WK_CONTIGUOUS_FORMAT);
}

void wk_quant_run(wk_ctx *c, const wk_tensor *read, int64_t count, double nanoseconds,
                  wk_range_function function, void *job) {
    wk_storage *storage = read ? read->storage : NULL;
    wk_cpu_work work = wk_cpu_begin(c, nanoseconds, &storage, read != NULL);
    wk_parallel_for(c->threads, count, 1, nanoseconds, function, job);
    wk_cpu_end(work);
}

bool wk_check_form(wk_ctx *c, int64_t bits, int64_t group_size, wk_dtype dtype) {
    if (bits < 2 || bits > WK_MAX_BITS)
        return wk_fail(c, WK_EARGUMENT, "bits must be from 2 to 8, not %" PRId64, bits);
    if (group_size < WK_MIN_GROUP_SIZE)
        return wk_fail(c, WK_EARGUMENT, "group_size must be at least %d, not %" PRId64,
                       WK_MIN_GROUP_SIZE, group_size);
    if (wk_dtype_is_float(dtype)) return true;
    return wk_fail(c, WK_EDTYPE, "weights must be of a floating-point dtype, not %s",
                   wk_is_dtype(dtype) ? wk_dtype_name(dtype) : "an unknown one");
}
