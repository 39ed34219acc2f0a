/** Kernels for ops/special.toml. */
#include "cpu/pointwise/kernels/loops.h"

/** The loop of pow_number, for an exponent that has a function of its own. */
WK_INLINE bool map_base(batch (*power)(batch), char *const *operands, int64_t count,
                        unsigned repeated) {
    void *out = operands[0];
    stream self = stream_of(operands, 1, repeated);
    for (int64_t i = 0; i < count; i += LANES) put(out, i, power(fetch(self, i)));
    return true;
}

#if WK_T_BOOL
WK_INLINE vec pow_kernel(vec self, vec exponent) {
    return (vec)((self != 0) | (exponent == 0)) & 1;
}

static bool pow_loop(char *const *operands, int64_t count, unsigned repeated) {
    return map_2(pow_kernel, operands, count, repeated);
}

static bool pow_number_loop(char *const *operands, int64_t count, unsigned repeated) {
    return pow_loop(operands, count, repeated);
}
#endif

#if WK_T_INT
#include "vmath/integer_pow.h"

static bool pow_loop(char *const *operands, int64_t count, unsigned repeated) {
    return map_2(vpow, operands, count, repeated);
}

static bool pow_number_loop(char *const *operands, int64_t count, unsigned repeated) {
    void *out = operands[0];
    stream self = stream_of(operands, 1, repeated);
    unsigned_T exponent = *(const unsigned_T *)operands[2];
    for (int64_t i = 0; i < count; i += LANES)
        put(out, i, (vec)power_with_one_exponent((bits)fetch(self, i), exponent));
    return true;
}
#endif

#if WK_T_FLOAT
#include "vmath/atan2.h"
#include "vmath/digamma.h"
#include "vmath/erfinv.h"
#include "vmath/hypot.h"
#include "vmath/lgamma.h"
#include "vmath/logaddexp.h"
#include "vmath/logit.h"
#include "vmath/nextafter.h"
#include "vmath/pow.h"
#include "vmath/sinc.h"
#include "vmath/small_powers.h"
#include "vmath/xlogy.h"

WK_INLINE vec hypot_kernel(vec self, vec other) { return vhypot(self, other); }
WK_INLINE vec logit_kernel(vec self) { return vlogit(self); }
WK_INLINE vec logit_clamped_kernel(vec self, vec eps) { return vlogit_clamped(self, eps); }
WK_INLINE vec sinc_kernel(vec self) { return vsinc(self); }
WK_INLINE vec lgamma_kernel(vec self) { return vlgamma(self); }
WK_INLINE vec digamma_kernel(vec self) { return vdigamma(self); }
WK_INLINE vec nextafter_kernel(vec self, vec other) { return vnextafter(self, other); }
WK_INLINE vec copysign_kernel(vec self, vec other) { return vcopysign(self, other); }
WK_INLINE vec xlogy_kernel(vec self, vec other) { return vxlogy(self, other); }

// The longest functions come in two steps, and their loops take the first step one vector ahead.
// The processor cannot see far enough to overlap two such chains of latency by itself.

#define DEFINE_TWO_STEP_LOOP(loop, last_input, Argument, reduce, finish)        \
    static bool loop(char *const *operands, int64_t count, unsigned repeated) { \
        void *out = operands[0];                                                \
        stream x = stream_of(operands, 1, repeated),                            \
               y = stream_of(operands, last_input, repeated);                   \
        Argument waiting = reduce(fetch(x, 0), fetch(y, 0));                    \
        for (int64_t i = LANES; i < count; i += LANES) {                        \
            Argument next = reduce(fetch(x, i), fetch(y, i));                   \
            put(out, i - LANES, finish(waiting));                               \
            waiting = next;                                                     \
        }                                                                       \
        put(out, count - LANES, finish(waiting));                               \
        return true;                                                            \
    }

WK_INLINE erfinv_argument erfinv_reduce_first(vec x, WK_UNUSED vec again) {
    return erfinv_reduce(x);
}

DEFINE_TWO_STEP_LOOP(atan2_loop, 2, atan2_argument, atan2_reduce, atan2_finish)
DEFINE_TWO_STEP_LOOP(logaddexp_loop, 2, logaddexp_argument, logaddexp_reduce, logaddexp_finish)
DEFINE_TWO_STEP_LOOP(erfinv_loop, 1, erfinv_argument, erfinv_reduce_first, erfinv_finish)

static bool pow_loop(char *const *operands, int64_t count, unsigned repeated) {
    void *out = operands[0];
    stream self = stream_of(operands, 1, repeated), exponent = stream_of(operands, 2, repeated);
    vec base = fetch(self, 0);
    twofold waiting = pow_log(base);
    for (int64_t i = 0; i < count; i += LANES) {
        vec next_base = base;
        twofold next = waiting;
        if (!self.is_repeated && i + LANES < count) {
            next_base = fetch(self, i + LANES);
            next = pow_log(next_base);
        }
        put(out, i, pow_from_log(base, fetch(exponent, i), waiting));
        base = next_base;
        waiting = next;
    }
    return true;
}

static bool pow_number_loop(char *const *operands, int64_t count, unsigned repeated) {
    T exponent = *(const T *)operands[2];
    if (exponent == 2) return map_base(power_2, operands, count, repeated);
    if (exponent == 3) return map_base(power_3, operands, count, repeated);
    if (exponent == 4) return map_base(power_4, operands, count, repeated);
    if (exponent == 1) return map_base(power_1, operands, count, repeated);
    if (exponent == 0.5) return map_base(power_half, operands, count, repeated);
    if (exponent == -0.5) return map_base(power_minus_half, operands, count, repeated);
    if (exponent == -1) return map_base(power_minus_1, operands, count, repeated);
    if (exponent == -2) return map_base(power_minus_2, operands, count, repeated);
    return pow_loop(operands, count, repeated);
}
#endif

#if WK_T_COMPLEX
#include "vmath/complex/logaddexp.h"
#include "vmath/complex/pow.h"
#include "vmath/complex/sinc.h"
#include "vmath/complex/sqrt.h"

WK_INLINE cvec sinc_kernel(cvec self) { return zsinc(self); }

static bool logaddexp_loop(char *const *operands, int64_t count, unsigned repeated) {
    return map_2(zlogaddexp, operands, count, repeated);
}

static bool pow_loop(char *const *operands, int64_t count, unsigned repeated) {
    return map_2(zpow, operands, count, repeated);
}

static bool pow_number_loop(char *const *operands, int64_t count, unsigned repeated) {
    const T *exponent = (const T *)operands[2];
    if (exponent[0] == 0.5 && exponent[1] == 0) return map_base(zsqrt, operands, count, repeated);
    return pow_loop(operands, count, repeated);
}
#endif

#include "cpu/pointwise/kernels/generated/special.h"
