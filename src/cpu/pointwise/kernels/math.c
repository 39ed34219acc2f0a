/** Kernels for ops/math.toml. */
#include "cpu/pointwise/kernels/loops.h"

#if WK_T_FLOAT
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
#endif

#if WK_T_COMPLEX
#include "vmath/complex/asin.h"
#include "vmath/complex/atanh.h"
#include "vmath/complex/exp.h"
#include "vmath/complex/log.h"
#include "vmath/complex/sinh.h"
#include "vmath/complex/sqrt.h"
#include "vmath/complex/tanh.h"

WK_INLINE cvec sin_kernel(cvec self) { return zsin(self); }
WK_INLINE cvec cos_kernel(cvec self) { return zcos(self); }
WK_INLINE cvec tan_kernel(cvec self) { return ztan(self); }
WK_INLINE cvec asin_kernel(cvec self) { return zasin(self); }
WK_INLINE cvec acos_kernel(cvec self) { return zacos(self); }
WK_INLINE cvec atan_kernel(cvec self) { return zatan(self); }
WK_INLINE cvec sinh_kernel(cvec self) { return zsinh(self); }
WK_INLINE cvec cosh_kernel(cvec self) { return zcosh(self); }
WK_INLINE cvec tanh_kernel(cvec self) { return ztanh(self); }
WK_INLINE cvec asinh_kernel(cvec self) { return zasinh(self); }
WK_INLINE cvec acosh_kernel(cvec self) { return zacosh(self); }
WK_INLINE cvec atanh_kernel(cvec self) { return zatanh(self); }
WK_INLINE cvec exp_kernel(cvec self) { return zexp(self); }
WK_INLINE cvec exp2_kernel(cvec self) { return zexp2(self); }
WK_INLINE cvec expm1_kernel(cvec self) { return zexpm1(self); }
WK_INLINE cvec log_kernel(cvec self) { return zlog(self); }
WK_INLINE cvec log2_kernel(cvec self) { return zlog2(self); }
WK_INLINE cvec log10_kernel(cvec self) { return zlog10(self); }
WK_INLINE cvec log1p_kernel(cvec self) { return zlog1p(self); }
WK_INLINE cvec sqrt_kernel(cvec self) { return zsqrt(self); }
WK_INLINE cvec rsqrt_kernel(cvec self) { return zrsqrt(self); }
WK_INLINE cvec sigmoid_kernel(cvec self) { return zsigmoid(self); }
#endif

#include "cpu/pointwise/kernels/generated/math.h"
