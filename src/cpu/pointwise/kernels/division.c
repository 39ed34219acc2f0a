/** Kernels for ops/division.toml. */
#include "cpu/pointwise/kernels/loops.h"

#if WK_T_INT
#include "vmath/gcd.h"
#include "vmath/quotient.h"

WK_INLINE vec gcd_kernel(vec self, vec other) { return vgcd(self, other); }
WK_INLINE vec lcm_kernel(vec self, vec other) { return vlcm(self, other); }

/** One of the quotients and remainders of vmath/quotient.h. */
typedef vec (*division)(vec x, const divisor *d, division_method method);

/** Elements `begin` to `end` of a loop's operands. */
typedef struct {
    void *out;
    stream self, other;
    int64_t begin, end;
} span;

/** `invariant` is the divisor of every element, or NULL. */
WK_INLINE void divide_span(division result, division_method method, span part,
                           const divisor *invariant) {
    for (int64_t i = part.begin; i < part.end; i += LANES) {
        divisor d = invariant ? *invariant : divisor_of(fetch(part.other, i));
        put(part.out, i, result(fetch(part.self, i), &d, method));
    }
}

#if WK_T_BITS == 64
// Most 64-bit integers are narrow enough for doubles. A block shares the cost of finding out.
enum { BLOCK = 256 };

/** Bits that all lie below NARROW_BITS if the block's part of that input is narrow. */
WK_INLINE bits magnitude_bits(stream input, span block) {
    const uint64_t half_range = (T)-1 > 0 ? 0 : 1ULL << (NARROW_BITS - 1);
    if (input.is_repeated) return (bits)input.value + half_range;
    bits all = {0};
    for (int64_t i = block.begin; i < block.end; i += LANES)
        all |= (bits)fetch(input, i) + half_range;
    return all;
}

WK_INLINE bool is_narrow(span block) {
    return !(
        union_of_lanes(magnitude_bits(block.self, block) | magnitude_bits(block.other, block)) >>
        NARROW_BITS);
}

WK_INLINE void divide_all(division result, span all, const divisor *invariant) {
    for (span block = all; block.begin < all.end; block.begin += BLOCK) {
        block.end = all.end - block.begin > BLOCK ? block.begin + BLOCK : all.end;
        if (is_narrow(block)) {
            divide_span(result, invariant ? by_inverse : by_floats, block, invariant);
        } else {
            divide_span(result, invariant ? by_multiplier : by_instruction, block, invariant);
        }
    }
}
#else
WK_INLINE void divide_all(division result, span all, const divisor *invariant) {
    divide_span(result, invariant ? by_multiplier : by_floats, all, invariant);
}
#endif

WK_INLINE ints zero_lanes(vec other) { return (ints)(other == 0); }

WK_INLINE bool division_loop(division result, char *const *operands, int64_t count,
                             unsigned repeated) {
    if (!is_sound(zero_lanes, operands, count, repeated)) return false;
    span all = {operands[0], stream_of(operands, 1, repeated), stream_of(operands, 2, repeated), 0,
                count};
    if (!all.self.is_repeated && all.other.is_repeated && magnitude_of(all.other.value)[0] > 1) {
        divisor invariant = invariant_divisor_of(all.other.value);
        if (invariant.signs[0]) {
            divide_all(result, all, &invariant);
        } else {
            invariant.signs = splat_bits(0); // as a constant, it drops out of the loop
            divide_all(result, all, &invariant);
        }
    } else {
        divide_all(result, all, NULL);
    }
    return true;
}

static bool div_trunc_loop(char *const *operands, int64_t count, unsigned repeated) {
    return division_loop(truncated_quotient, operands, count, repeated);
}

static bool floor_divide_loop(char *const *operands, int64_t count, unsigned repeated) {
    return division_loop(floored_quotient, operands, count, repeated);
}

static bool fmod_loop(char *const *operands, int64_t count, unsigned repeated) {
    return division_loop(truncated_remainder, operands, count, repeated);
}

static bool remainder_loop(char *const *operands, int64_t count, unsigned repeated) {
    return division_loop(floored_remainder, operands, count, repeated);
}
#endif

#if WK_T_FLOAT
#include "vmath/fmod.h"

WK_INLINE vec div_kernel(vec self, vec other) { return self / other; }
WK_INLINE vec div_trunc_kernel(vec self, vec other) { return vtrunc(self / other); }

WK_INLINE vec floor_divide_kernel(vec self, vec other) {
    vec quotient = vfloor(self / other), zero = splat(0);
    // The division may have rounded up to a whole number; then the remainder has the wrong sign.
    vec rest = vselect(veq(quotient, zero), self, vfma(-quotient, other, self));
    mask one_too_many =
        vlt(vxor(rest, vsign_bit(other)), zero) & vle(vabs(quotient), splat(FMOD_QUOTIENT_LIMIT));
    quotient = vselect(one_too_many, quotient - 1, quotient);
    // As in Python, an infinity has no whole quotient; over zero it stays an infinity.
    return vselect(visinf(self) & ~veq(other, zero), splat(__builtin_nanf("")), quotient);
}

static bool div_trunc_loop(char *const *operands, int64_t count, unsigned repeated) {
    return map_2(div_trunc_kernel, operands, count, repeated);
}

static bool floor_divide_loop(char *const *operands, int64_t count, unsigned repeated) {
    return map_2(floor_divide_kernel, operands, count, repeated);
}

static bool fmod_loop(char *const *operands, int64_t count, unsigned repeated) {
    return map_2(vfmod, operands, count, repeated);
}

static bool remainder_loop(char *const *operands, int64_t count, unsigned repeated) {
    return map_2(vremainder, operands, count, repeated);
}
#endif

#if WK_T_COMPLEX
#include "vmath/complex/div.h"

WK_INLINE cvec div_kernel(cvec self, cvec other) { return zdiv(self, other); }
#endif

#include "cpu/pointwise/kernels/generated/division.h"
