/** Kernels for ops/math.toml. */
#include "cpu/kernels/loops.h"

#include "vmath/acosh.h"
#include "vmath/asin.h"
#include "vmath/asinh.h"
#include "vmath/atan.h"
#include "vmath/atanh.h"
#include "vmath/erf.h"
#include "vmath/erfc.h"
#include "vmath/exp.h"
#include "vmath/expm1.h"
#include "vmath/log.h"
#include "vmath/log1p.h"
#include "vmath/rsqrt.h"
#include "vmath/sigmoid.h"
#include "vmath/sin.h"
#include "vmath/sinh.h"
#include "vmath/tan.h"
#include "vmath/tanh.h"

WK_INLINE vec sin_kernel(vec self) { return vsin(self); }
WK_INLINE vec cos_kernel(vec self) { return vcos(self); }
WK_INLINE vec tan_kernel(vec self) { return vtan(self); }
WK_INLINE vec asin_kernel(vec self) { return vasin(self); }
WK_INLINE vec acos_kernel(vec self) { return vacos(self); }
WK_INLINE vec atan_kernel(vec self) { return vatan(self); }
WK_INLINE vec sinh_kernel(vec self) { return vsinh(self); }
WK_INLINE vec cosh_kernel(vec self) { return vcosh(self); }
WK_INLINE vec tanh_kernel(vec self) { return vtanh(self); }
WK_INLINE vec asinh_kernel(vec self) { return vasinh(self); }
WK_INLINE vec acosh_kernel(vec self) { return vacosh(self); }
WK_INLINE vec atanh_kernel(vec self) { return vatanh(self); }
WK_INLINE vec exp_kernel(vec self) { return vexp(self); }
WK_INLINE vec exp2_kernel(vec self) { return vexp2(self); }
WK_INLINE vec expm1_kernel(vec self) { return vexpm1(self); }
WK_INLINE vec log_kernel(vec self) { return vlog(self); }
WK_INLINE vec log2_kernel(vec self) { return vlog2(self); }
WK_INLINE vec log10_kernel(vec self) { return vlog10(self); }
WK_INLINE vec log1p_kernel(vec self) { return vlog1p(self); }
WK_INLINE vec sqrt_kernel(vec self) { return vsqrt(self); }
WK_INLINE vec rsqrt_kernel(vec self) { return vrsqrt(self); }
WK_INLINE vec sigmoid_kernel(vec self) { return vsigmoid(self); }
WK_INLINE vec erf_kernel(vec self) { return verf(self); }
WK_INLINE vec erfc_kernel(vec self) { return verfc(self); }

#include "cpu/kernels/generated/math.h"
