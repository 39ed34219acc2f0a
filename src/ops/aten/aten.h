/** What the rows of ops/aten.toml name in their `call` field. */
#pragma once

#include "ops/generated/internal.h"
#include "ops/ops.h"

#include <wick/ops.h>

/** The name of a reduction that ATen numbers. A loss refuses the name of an unknown number. */
WK_INLINE const char *wk_reduction_name(int64_t number) {
    return number == 0 ? "none" : number == 1 ? "mean" : number == 2 ? "sum" : "unknown";
}

/** The same for cdist's compute_mode. */
WK_INLINE const char *wk_compute_mode_name(int64_t number) {
    return number == 0   ? "use_mm_for_euclid_dist_if_necessary"
           : number == 1 ? "use_mm_for_euclid_dist"
           : number == 2 ? "donot_use_mm_for_euclid_dist"
                         : "unknown";
}

/** Row-major copies of views, recorded. Both pass NULL on. */
wk_tensor *wk_op_copy_of_view(wk_ctx *c, wk_tensor *view);
wk_list *wk_op_copies_of_views(wk_ctx *c, const wk_list *views);

/** The last `count` dimensions, of at most WK_MAX_DIMS, counted from the end. */
WK_INLINE wk_ints wk_last_dims(size_t count) {
    static const int64_t dims[WK_MAX_DIMS] = {-1, -2,  -3,  -4,  -5,  -6,  -7,  -8,
                                              -9, -10, -11, -12, -13, -14, -15, -16};
    return (wk_ints){dims, count};
}
