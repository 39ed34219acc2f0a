#include "iter/promote.h"

#include "tensor/number.h"

/** The groups of inputs, from the highest priority in promotion to the lowest. */
enum { WITH_DIMS, WITHOUT_DIMS, NUMBERS, PRIORITIES };

/** The dtype of the lower priority counts only if its category is higher. Either may be absent. */
static wk_dtype combine_priorities(wk_dtype high, wk_dtype low) {
    if (!high || !low) return high ? high : low;
    if (wk_category_of(low) <= wk_category_of(high)) return high;
    // A complex number changes the category of a float tensor, but not its precision.
    return wk_category_of(high) == WK_FLOATING ? wk_complex_dtype(high) : low;
}

wk_dtype wk_common_dtype(wk_ctx *c, wk_tensor *const *tensors, size_t count) {
    wk_dtype by_priority[PRIORITIES] = {WK_NO_DTYPE};
    for (size_t i = 0; i < count; i++) {
        const wk_tensor *next = tensors[i];
        wk_dtype *so_far = &by_priority[next->ndim        ? WITH_DIMS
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
    return combine_priorities(by_priority[WITH_DIMS],
                              combine_priorities(by_priority[WITHOUT_DIMS], by_priority[NUMBERS]));
}

wk_dtype wk_result_type(wk_ctx *c, wk_tensor *a, wk_tensor *b) {
    if (!wk_check_handle(c, a, __func__) || !wk_check_handle(c, b, __func__)) return WK_NO_DTYPE;
    return wk_common_dtype(c, (wk_tensor *[]){a, b}, 2);
}
