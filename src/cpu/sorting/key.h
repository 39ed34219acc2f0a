/** Keys, for templates of unsigned dtypes. The compiler vectorises the loops that use them. */
#pragma once

#include "cpu/sorting/kernels.h"
#include "simd/ordering.h"

/** A wk_key_rule at the template's width. */
typedef struct {
    T magnitude, limit, flips;
} key_rule;

WK_INLINE key_rule narrow_rule(const wk_key_rule *rule) {
    return (key_rule){(T)rule->magnitude, (T)rule->limit, (T)rule->flips};
}

/** A float's sign and magnitude become two's complement, in which the two zeros are one. */
WK_INLINE T key_of(key_rule rule, T x) {
    T magnitude = x & rule.magnitude;
    T number = x == magnitude ? magnitude : (T)-magnitude;
    return (magnitude > rule.limit ? (T)(rule.limit + 1) : number) ^ rule.flips;
}

WK_INLINE wk_key_range range_of(key_rule rule, const T *values, int64_t count) {
    T min = (T)-1, max = 0;
    for (int64_t i = 0; i < count; i++) {
        T key = key_of(rule, values[i]);
        min = key < min ? key : min;
        max = key > max ? key : max;
    }
    return (wk_key_range){min, max};
}

WK_INLINE T bin_of(key_rule rule, wk_binning binning, T x) {
    return (T)(key_of(rule, x) - (T)binning.min) >> binning.shift;
}
