#include "iter/promote.h"

#include "tensor/number.h"

enum { WITH_DIMS, WITHOUT_DIMS, NUMBERS, RANKS };

static wk_dtype outranking(wk_dtype strong, wk_dtype weak) {
    if (!strong || !weak) return strong ? strong : weak;
    if (wk_category_of(weak) <= wk_category_of(strong)) return strong;
    // A complex number changes the category of a float tensor, but not its precision.
    return wk_category_of(strong) == WK_FLOATING ? wk_complex_dtype(strong) : weak;
}

wk_dtype wk_common_dtype(wk_ctx *c, wk_tensor *const *tensors, size_t count) {
    wk_dtype by_rank[RANKS] = {WK_NO_DTYPE};
    for (size_t i = 0; i < count; i++) {
        const wk_tensor *next = tensors[i];
        wk_dtype *so_far = &by_rank[next->ndim        ? WITH_DIMS
                                    : next->is_number ? NUMBERS
                                                      : WITHOUT_DIMS];
        wk_dtype dtype =
            next->is_number ? wk_number_default_dtype(c, wk_category_of(next->dtype)) : next->dtype;
        wk_dtype combined = *so_far && *so_far != dtype ? wk_promote_types(*so_far, dtype) : dtype;
        if (!combined) {
            wk_report(c, WK_EDTYPE, "no dtype holds both %s and %s; convert one of them",
                      wk_dtype_name(*so_far), wk_dtype_name(dtype));
            return WK_NO_DTYPE;
        }
        *so_far = combined;
    }
    return outranking(by_rank[WITH_DIMS], outranking(by_rank[WITHOUT_DIMS], by_rank[NUMBERS]));
}

wk_dtype wk_result_type(wk_ctx *c, wk_tensor *a, wk_tensor *b) {
    if (!wk_check_tensor(c, a, __func__) || !wk_check_tensor(c, b, __func__)) return WK_NO_DTYPE;
    return wk_common_dtype(c, (wk_tensor *[]){a, b}, 2);
}
