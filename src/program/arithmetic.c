#include "program/arithmetic.h"

#include "tensor/number.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static const char *const NAMES[] = {
    [WK_PY_NEGATE] = "_operator.neg",
    [WK_PY_IDENTITY] = "_operator.pos Integer Identity",
    [WK_PY_NOT] = "torch.sym_not Not",
    [WK_PY_ABSOLUTE] = "abs Abs _operator.abs",
    [WK_PY_TRUNCATE] = "int math.trunc torch.sym_int TruncToInt cast_symbool_to_symint_guardless",
    [WK_PY_FLOOR] = "math.floor floor FloorToInt",
    [WK_PY_CEILING] = "math.ceil ceiling CeilToInt",
    [WK_PY_ROUND] = "round builtins.round RoundToInt",
    [WK_PY_TO_FLOAT] = "float torch.sym_float ToFloat Float",
    [WK_PY_SQUARE_ROOT] = "math.sqrt torch.sym_sqrt torch._sym_sqrt OpaqueUnaryFn_sqrt",
    [WK_PY_LOG2] = "math.log2 torch._sym_log2 OpaqueUnaryFn_log2",
    [WK_PY_ADD] = "_operator.add Add",
    [WK_PY_SUBTRACT] = "_operator.sub",
    [WK_PY_MULTIPLY] = "_operator.mul Mul",
    [WK_PY_DIVIDE] = "_operator.truediv IntTrueDiv FloatTrueDiv Rational",
    [WK_PY_FLOOR_DIVIDE] = "_operator.floordiv FloorDiv CleanDiv",
    [WK_PY_CEIL_DIVIDE] = "CeilDiv",
    [WK_PY_MODULO] = "_operator.mod Mod PythonMod",
    [WK_PY_POWER] = "_operator.pow math.pow Pow PowByNatural FloatPow",
    [WK_PY_MAXIMUM] = "max torch.sym_max Max",
    [WK_PY_MINIMUM] = "min torch.sym_min Min",
    [WK_PY_SHIFT_LEFT] = "_operator.lshift LShift",
    [WK_PY_SHIFT_RIGHT] = "_operator.rshift RShift",
    [WK_PY_AND] = "_operator.and_ And BitwiseFn_bitwise_and",
    [WK_PY_OR] = "_operator.or_ Or BitwiseFn_bitwise_or",
    [WK_PY_XOR] = "_operator.xor BitwiseFn_bitwise_xor",
    [WK_PY_EQUAL] = "_operator.eq Eq Equality",
    [WK_PY_NOT_EQUAL] = "_operator.ne Ne Unequality",
    [WK_PY_LESS] = "_operator.lt StrictLessThan",
    [WK_PY_LESS_EQUAL] = "_operator.le LessThan",
    [WK_PY_GREATER] = "_operator.gt StrictGreaterThan",
    [WK_PY_GREATER_EQUAL] = "_operator.ge GreaterThan",
    [WK_PY_IF_THEN_ELSE] = "torch.sym_ite Where",
};

wk_number_operation wk_find_number_operation(const char *name, size_t length) {
    for (size_t operation = WK_PY_NO_OPERATION + 1; operation < WK_COUNT_OF(NAMES); operation++)
        for (const char *word = NAMES[operation]; *word; word += strspn(word, " ")) {
            const size_t size = strcspn(word, " ");
            if (size == length && memcmp(word, name, size) == 0)
                return (wk_number_operation)operation;
            word += size;
        }
    return WK_PY_NO_OPERATION;
}

wk_text wk_number_operation_name(wk_number_operation operation) {
    wk_text name;
    snprintf(name.chars, sizeof name.chars, "%.*s", (int)strcspn(NAMES[operation], " "),
             NAMES[operation]);
    return name;
}

static bool overflow(wk_ctx *c) { return wk_fail(c, WK_EVALUE, "a size overflows 64 bits"); }

static bool divides(wk_number_operation operation) {
    return operation >= WK_PY_DIVIDE && operation <= WK_PY_MODULO;
}

static bool to_integer(wk_ctx *c, double whole, wk_arg *result) {
    if (!(whole >= -0x1p63 && whole < 0x1p63))
        return wk_fail(c, WK_EVALUE, "cannot convert %g to an integer", whole);
    *result = wk_arg_int(0, (int64_t)whole);
    return true;
}

/** The remainder that has the divisor's sign. */
static double real_modulo(double a, double b) {
    const double rest = fmod(a, b);
    return rest == 0 ? copysign(0, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}

static double real_floor_divide(double a, double b) { return rint((a - real_modulo(a, b)) / b); }

static bool calculate_real(wk_ctx *c, wk_number_operation operation, double a, double b,
                           wk_arg *result) {
    double x;
    switch (operation) {
    case WK_PY_TRUNCATE: return to_integer(c, trunc(a), result);
    case WK_PY_FLOOR: return to_integer(c, floor(a), result);
    case WK_PY_CEILING: return to_integer(c, ceil(a), result);
    case WK_PY_ROUND: return to_integer(c, rint(a), result);
    case WK_PY_NEGATE: x = -a; break;
    case WK_PY_IDENTITY:
    case WK_PY_TO_FLOAT: x = a; break;
    case WK_PY_ABSOLUTE: x = fabs(a); break;
    case WK_PY_SQUARE_ROOT:
    case WK_PY_LOG2:
        if (a < 0) return wk_fail(c, WK_EVALUE, "%g has no real root or logarithm", a);
        x = operation == WK_PY_LOG2 ? log2(a) : sqrt(a);
        break;
    case WK_PY_ADD: x = a + b; break;
    case WK_PY_SUBTRACT: x = a - b; break;
    case WK_PY_MULTIPLY: x = a * b; break;
    case WK_PY_DIVIDE: x = a / b; break;
    case WK_PY_FLOOR_DIVIDE: x = real_floor_divide(a, b); break;
    case WK_PY_CEIL_DIVIDE: x = -real_floor_divide(-a, b); break;
    case WK_PY_MODULO: x = real_modulo(a, b); break;
    case WK_PY_POWER: x = pow(a, b); break;
    case WK_PY_MAXIMUM: x = b > a ? b : a; break;
    case WK_PY_MINIMUM: x = b < a ? b : a; break;
    default: return wk_fail(c, WK_ETYPE, "a bitwise operator needs integers, not floats");
    }
    *result = wk_arg_float(0, x);
    return true;
}

static bool integer_power(int64_t base, int64_t exponent, int64_t *power) {
    for (*power = 1; exponent; exponent /= 2) {
        if (exponent % 2 && __builtin_mul_overflow(*power, base, power)) return false;
        if (exponent > 1 && __builtin_mul_overflow(base, base, &base)) return false;
    }
    return true;
}

/** Returns false on overflow. A divisor is not 0, and an exponent or a shift is not negative. */
static bool calculate_integer(wk_number_operation operation, int64_t a, int64_t b, int64_t *x) {
    const int64_t rest = divides(operation) && b != -1 ? a % b : 0;
    const bool rounds_up = rest && (rest < 0) != (b < 0); // C's quotient, which is negative
    switch (operation) {
    case WK_PY_NEGATE: return !__builtin_sub_overflow(0, a, x);
    case WK_PY_ABSOLUTE: return !__builtin_mul_overflow(a, a < 0 ? -1 : 1, x);
    case WK_PY_ADD: return !__builtin_add_overflow(a, b, x);
    case WK_PY_SUBTRACT: return !__builtin_sub_overflow(a, b, x);
    case WK_PY_MULTIPLY: return !__builtin_mul_overflow(a, b, x);
    case WK_PY_POWER: return integer_power(a, b, x);
    case WK_PY_SHIFT_LEFT:
        if (b > 63) return !(*x = a);
        return !__builtin_mul_overflow(a, (uint64_t)1 << b, x);
    case WK_PY_FLOOR_DIVIDE:
    case WK_PY_CEIL_DIVIDE:
        if (b == -1) return !__builtin_sub_overflow(0, a, x);
        *x = a / b - rounds_up + (operation == WK_PY_CEIL_DIVIDE && rest);
        break;
    case WK_PY_MODULO: *x = rounds_up ? rest + b : rest; break;
    case WK_PY_MAXIMUM: *x = wk_imax(a, b); break;
    case WK_PY_MINIMUM: *x = wk_imin(a, b); break;
    case WK_PY_SHIFT_RIGHT: *x = a >> wk_imin(b, 63); break;
    case WK_PY_AND: *x = a & b; break;
    case WK_PY_OR: *x = a | b; break;
    case WK_PY_XOR: *x = a ^ b; break;
    default: *x = a; // it is whole already
    }
    return true;
}

static bool compare(wk_number_operation operation, bool is_less, bool is_equal, bool is_greater) {
    switch (operation) {
    case WK_PY_EQUAL: return is_equal;
    case WK_PY_NOT_EQUAL: return !is_equal;
    case WK_PY_LESS: return is_less;
    case WK_PY_LESS_EQUAL: return is_less || is_equal;
    case WK_PY_GREATER: return is_greater;
    default: return is_greater || is_equal;
    }
}

static bool has_real_result(wk_number_operation operation, int64_t second) {
    return (operation >= WK_PY_TO_FLOAT && operation <= WK_PY_LOG2) || operation == WK_PY_DIVIDE ||
           (operation == WK_PY_POWER && second < 0);
}

bool wk_size_arithmetic(wk_ctx *c, wk_number_operation operation, const wk_arg *args,
                        wk_arg *result) {
    const uint32_t arity = wk_arity_of(operation);
    bool has_float = false, are_bools = true;
    for (uint32_t i = 0; i < arity; i++) {
        if (args[i].kind == WK_KIND_UINT) return overflow(c);
        if (args[i].kind < WK_KIND_BOOL || args[i].kind > WK_KIND_FLOAT)
            return wk_fail(c, WK_ETYPE, "%s takes only real numbers",
                           wk_number_operation_name(operation).chars);
        has_float |= args[i].kind == WK_KIND_FLOAT;
        are_bools &= args[i].kind == WK_KIND_BOOL;
    }
    const wk_arg *last = &args[arity - 1];
    const int64_t a = args->as.integer, b = last->as.integer;
    const double x = wk_number_real(args), y = wk_number_real(last);
    if (divides(operation) && y == 0) return wk_fail(c, WK_EVALUE, "a size is divided by zero");

    if (operation == WK_PY_IF_THEN_ELSE) {
        *result = args[wk_is_true(args) ? 1 : 2];
    } else if (operation == WK_PY_NOT) {
        *result = wk_arg_bool(0, !wk_is_true(args));
    } else if (operation >= WK_PY_EQUAL) {
        *result = wk_arg_bool(0, has_float ? compare(operation, (x < y), x == y, (x > y))
                                           : compare(operation, (a < b), a == b, (a > b)));
    } else if (has_float || has_real_result(operation, b)) {
        return calculate_real(c, operation, x, y, result);
    } else {
        if ((operation == WK_PY_SHIFT_LEFT || operation == WK_PY_SHIFT_RIGHT) && b < 0)
            return wk_fail(c, WK_EVALUE, "a shift is negative: %" PRId64, b);
        *result = wk_arg_of(0, are_bools && operation >= WK_PY_AND ? WK_KIND_BOOL : WK_KIND_INT, 0);
        return calculate_integer(operation, a, b, &result->as.integer) || overflow(c);
    }
    return true;
}
