/** Kernels for ops/probability.toml. */
#include "cpu/pointwise/float64.h"
#include "cpu/pointwise/kernels/loops.h"
#include "vmath/igamma.h"
#include "vmath/zeta.h"

WK_INLINE vec erfcx_kernel(vec self) { return verfcx(self); }
WK_INLINE vec ndtr_kernel(vec self) { return vndtr(self); }
WK_INLINE vec log_ndtr_kernel(vec self) { return vlog_ndtr(self); }
WK_INLINE vec ndtri_kernel(vec self) { return vndtri(self); }
WK_INLINE vec igamma_kernel(vec self, vec other) { return vigamma(self, other, false); }
WK_INLINE vec igammac_kernel(vec self, vec other) { return vigamma(self, other, true); }
WK_INLINE vec zeta_kernel(vec self, vec other) { return vzeta(self, other); }

WK_INLINE vec entr_kernel(vec self) {
    const vec result = vselect(vis_zero(self), splat(0), -self * called_log(self));
    return vselect(vis_negative(self), splat(-INFINITY), result);
}

WK_INLINE vec xlog1py_kernel(vec self, vec other) {
    return vselect(vis_zero(self) & ~visnan(other), splat(0), self * called_log1p(other));
}

static bool higher_polygamma_loop(char *const *operands, int64_t count, unsigned repeated) {
    const polygamma_order order = polygamma_order_of(*(const T *)operands[2]);
    const stream self = stream_of(operands, 1, repeated);
    for (int64_t i = 0; i < count; i += LANES)
        put(operands[0], i, vpolygamma(order, fetch(self, i)));
    return true;
}

#include "cpu/pointwise/kernels/generated/probability.h"
