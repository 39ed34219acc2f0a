#include "expression/numbers.h"

#include <complex.h>
#include <math.h>
#include <string.h>

static const char TOO_LARGE[] = "the result needs over 64 bits; make an operand a float";
static const char BY_ZERO[] = "division by zero";
static const char NEEDS_INTEGERS[] = "the operands must be integers";

wk_int128 wk_integer_value(wk_arg number) {
    return number.kind == WK_KIND_UINT ? (wk_int128)number.as.natural
                                       : (wk_int128)number.as.integer;
}

double wk_real_value(wk_arg number) {
    return wk_is_integer(number) ? (double)wk_integer_value(number) : number.as.real;
}

/** Not x + y * I, which mangles infinities and the sign of zero. */
static double complex complex_value(wk_arg number) {
    if (number.kind != WK_KIND_COMPLEX) return wk_real_value(number);
    double complex value;
    memcpy(&value, number.as.parts, sizeof value);
    return value;
}

// Each of these three returns NULL or the reason for a failure, as do their callers.

const char *wk_give_integer(wk_int128 value, wk_arg *result) {
    if (value < INT64_MIN || value > UINT64_MAX) return TOO_LARGE;
    *result = value < 0 ? wk_arg_int(WK_KEY_POSITIONAL, (int64_t)value)
                        : wk_arg_uint(WK_KEY_POSITIONAL, (uint64_t)value);
    return NULL;
}

static const char *give_real(double value, wk_arg *result) {
    *result = wk_arg_float(WK_KEY_POSITIONAL, value);
    return NULL;
}

static const char *give_complex(double complex value, wk_arg *result) {
    *result = wk_arg_complex(WK_KEY_POSITIONAL, creal(value), cimag(value));
    return NULL;
}

// Complex numbers

static const char *complex_power(double complex base, double complex exponent, wk_arg *result) {
    double count = creal(exponent);
    if (base == 0 && (count < 0 || cimag(exponent) != 0)) return BY_ZERO;
    if (cimag(exponent) != 0 || count != trunc(count) || fabs(count) > 100)
        return give_complex(base == 0 ? 0 : cpow(base, exponent), result);

    // Small whole powers are products, so that 1j ** 2 is exactly -1.
    double complex power = 1;
    for (int bits = (int)fabs(count); bits; bits >>= 1, base *= base)
        if (bits & 1) power *= base;
    return give_complex(count < 0 ? 1 / power : power, result);
}

static const char *on_complex(wk_symbol_id id, double complex a, double complex b, wk_arg *result) {
    switch (id) {
    case WK_POSITIVE: return give_complex(a, result);
    case WK_NEGATIVE: return give_complex(-a, result);
    case WK_PLUS: return give_complex(a + b, result);
    case WK_MINUS: return give_complex(a - b, result);
    case WK_TIMES: return give_complex(a * b, result);
    case WK_DIVIDE: return b == 0 ? BY_ZERO : give_complex(a / b, result);
    case WK_POWER: return complex_power(a, b, result);
    default: return "the operands must not be complex";
    }
}

// Floats

/** Has the sign of `b`. */
static double real_remainder(double a, double b) {
    double rest = fmod(a, b);
    if (rest == 0) return copysign(0, b);
    return (rest < 0) != (b < 0) ? rest + b : rest;
}

/** Not floor(a / b), which disagrees with the remainder where the division rounds up. */
static double real_floor_quotient(double a, double b) {
    double rest = fmod(a, b), quotient = (a - rest) / b;
    if (rest != 0 && (rest < 0) != (b < 0)) quotient -= 1;
    if (quotient == 0) return copysign(0, a / b);
    return quotient - floor(quotient) > 0.5 ? ceil(quotient) : floor(quotient);
}

static const char *real_power(double base, double exponent, wk_arg *result) {
    if (!isfinite(base) || !isfinite(exponent)) return give_real(pow(base, exponent), result);
    if (base == 0 && exponent < 0) return BY_ZERO;
    if (base < 0 && exponent != trunc(exponent)) return complex_power(base, exponent, result);
    double power = pow(base, exponent);
    return isinf(power) ? "the result is too large for a float" : give_real(power, result);
}

static const char *on_reals(wk_symbol_id id, double a, double b, wk_arg *result) {
    switch (id) {
    case WK_POSITIVE: return give_real(a, result);
    case WK_NEGATIVE: return give_real(-a, result);
    case WK_PLUS: return give_real(a + b, result);
    case WK_MINUS: return give_real(a - b, result);
    case WK_TIMES: return give_real(a * b, result);
    case WK_DIVIDE: return b == 0 ? BY_ZERO : give_real(a / b, result);
    case WK_FLOOR_DIVIDE: return b == 0 ? BY_ZERO : give_real(real_floor_quotient(a, b), result);
    case WK_REMAINDER: return b == 0 ? BY_ZERO : give_real(real_remainder(a, b), result);
    case WK_POWER: return real_power(a, b, result);
    default: return NEEDS_INTEGERS;
    }
}

// Integers

/** Rounds once, where converting operands of over 53 bits first would round three times. */
static double true_quotient(wk_int128 a, wk_int128 b) {
    if (a == 0) return 0 / (double)b;
    int shift = 63 + __builtin_clzll((uint64_t)wk_magnitude(a));
    wk_int128 scaled = wk_magnitude(a) << shift, divisor = wk_magnitude(b);
    double size = ldexp((double)(scaled / divisor | (scaled % divisor != 0)), -shift);
    return (a < 0) != (b < 0) ? -size : size;
}

static wk_int128 floor_quotient(wk_int128 a, wk_int128 b) {
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

wk_int128 wk_saturated_product(wk_int128 a, wk_int128 b) {
    enum { SATURATED_BITS = 100 };
    bool saturates = fabs((double)a * (double)b) > ldexp(1, SATURATED_BITS);
    return saturates ? (wk_int128)1 << SATURATED_BITS : a * b;
}

static wk_int128 integer_power(wk_int128 base, wk_int128 exponent) {
    wk_int128 power = 1;
    for (; exponent; exponent >>= 1, base = wk_saturated_product(base, base))
        if (exponent & 1) power = wk_saturated_product(power, base);
    return power;
}

const char *wk_calculate_integers(wk_symbol_id id, wk_int128 a, wk_int128 b, wk_arg *result) {
    bool divides = id == WK_DIVIDE || id == WK_FLOOR_DIVIDE || id == WK_REMAINDER ||
                   id == WK_TRUNCATED_DIVIDE || id == WK_TRUNCATED_REMAINDER;
    if (divides && b == 0) return BY_ZERO;
    if (b < 0 && (id == WK_SHIFT_LEFT || id == WK_SHIFT_RIGHT)) return "the shift is negative";
    switch (id) {
    case WK_POSITIVE: return wk_give_integer(a, result);
    case WK_NEGATIVE: return wk_give_integer(-a, result);
    case WK_BIT_NOT: return wk_give_integer(~a, result);
    case WK_PLUS: return wk_give_integer(a + b, result);
    case WK_MINUS: return wk_give_integer(a - b, result);
    case WK_TIMES: return wk_give_integer(wk_saturated_product(a, b), result);
    case WK_DIVIDE: return give_real(true_quotient(a, b), result);
    case WK_FLOOR_DIVIDE: return wk_give_integer(floor_quotient(a, b), result);
    case WK_REMAINDER: return wk_give_integer(a - b * floor_quotient(a, b), result);
    case WK_TRUNCATED_DIVIDE: return wk_give_integer(a / b, result);
    case WK_TRUNCATED_REMAINDER: return wk_give_integer(a % b, result);
    case WK_OR: return wk_give_integer(a | b, result);
    case WK_XOR: return wk_give_integer(a ^ b, result);
    case WK_AND: return wk_give_integer(a & b, result);
    case WK_SHIFT_LEFT:
        return wk_give_integer(wk_saturated_product(a, integer_power(2, b)), result);
    case WK_SHIFT_RIGHT: return wk_give_integer(a >> (b < 64 ? b : 64), result);
    default:
        if (b < 0) return real_power((double)a, (double)b, result);
        return wk_give_integer(integer_power(a, b), result);
    }
}

// Comparisons

static wk_arg real_part(wk_arg number) {
    if (number.kind != WK_KIND_COMPLEX) return number;
    return wk_arg_float(WK_KEY_POSITIONAL, number.as.parts[0]);
}

/** -1, 0, 1 or NaN. It is exact, even between a float and an integer that no float holds. */
static double order_of(wk_arg left, wk_arg right) {
    double a = wk_real_value(left), b = wk_real_value(right);
    if (a != b) return a < b ? -1 : a > b ? 1 : NAN;
    if (!wk_is_integer(left) && !wk_is_integer(right)) return 0;
    wk_int128 exact_a = wk_is_integer(left) ? wk_integer_value(left) : (wk_int128)a;
    wk_int128 exact_b = wk_is_integer(right) ? wk_integer_value(right) : (wk_int128)b;
    return (exact_a > exact_b) - (exact_a < exact_b);
}

static bool compare(wk_symbol_id id, wk_arg left, wk_arg right) {
    bool is_level = cimag(complex_value(left)) == cimag(complex_value(right));
    double order = is_level ? order_of(real_part(left), real_part(right)) : NAN;
    switch (id) {
    case WK_LESS: return order < 0;
    case WK_LESS_EQUAL: return order <= 0;
    case WK_GREATER: return order > 0;
    case WK_GREATER_EQUAL: return order >= 0;
    case WK_EQUAL: return order == 0;
    default: return order != 0;
    }
}

const char *wk_calculate(const wk_symbol *symbol, wk_arg left, wk_arg right, wk_arg *result) {
    wk_symbol_id id = symbol->id;
    if (symbol->level == WK_UNARY_LEVEL) right = left;
    wk_kind widest = left.kind > right.kind ? left.kind : right.kind;

    if (id == WK_MATRIX_PRODUCT) return "the operands must be tensors";
    if (symbol->level == WK_COMPARISON_LEVEL &&
        (widest != WK_KIND_COMPLEX || id == WK_EQUAL || id == WK_NOT_EQUAL)) {
        *result = wk_arg_bool(WK_KEY_POSITIONAL, compare(id, left, right));
        return NULL;
    }
    if (widest == WK_KIND_COMPLEX)
        return on_complex(id, complex_value(left), complex_value(right), result);
    if (widest == WK_KIND_FLOAT)
        return on_reals(id, wk_real_value(left), wk_real_value(right), result);

    const char *failure =
        wk_calculate_integers(id, wk_integer_value(left), wk_integer_value(right), result);
    if (widest == WK_KIND_BOOL && (id == WK_OR || id == WK_XOR || id == WK_AND))
        result->kind = WK_KIND_BOOL;
    return failure;
}
