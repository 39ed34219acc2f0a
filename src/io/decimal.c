#include "io/decimal.h"

#include "base/compiler.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_DIGITS = 770,       // a tie between two doubles has at most 767 significant ones
    MAX_EXPONENT = 1 << 30, // far beyond a double's, and beyond any text's count of digits
};

static size_t count_digits(const char *text) { return strspn(text, "0123456789"); }

static bool read_integer(const char *digits, size_t count, bool is_negative, wk_arg *number) {
    uint64_t size = 0;
    for (size_t i = 0; i < count; i++)
        if (__builtin_mul_overflow(size, 10, &size) ||
            __builtin_add_overflow(size, digits[i] - '0', &size))
            return false;
    *number = is_negative ? wk_arg_int(0, (int64_t)(0 - size)) : wk_arg_uint(0, size);
    return !is_negative || size <= (uint64_t)INT64_MAX + 1;
}

/** strtod is given the digits without their point, which the locale may spell otherwise. */
static double read_real(const char *digits, const char *end, int64_t exponent) {
    char text[MAX_DIGITS + sizeof "0e-9223372036854775808"] = "0";
    size_t count = 1;
    bool is_fraction = false;
    for (const char *at = digits; at < end; at++) {
        is_fraction |= *at == '.';
        if (*at == '.') continue;
        exponent -= is_fraction;
        if (count == 1 && *at == '0') continue;
        if (count < MAX_DIGITS) {
            text[count++] = *at;
            continue;
        }
        exponent++;
        if (*at != '0') text[count - 1] = '1'; // so that it is not taken for a tie
    }
    snprintf(text + count, sizeof text - count, "e%" PRId64, exponent);
    return strtod(text, NULL);
}

size_t wk_read_decimal(const char *text, wk_arg *number) {
    const bool is_negative = *text == '-';
    const char *digits = text + is_negative, *point = digits + count_digits(digits);
    if (point == digits) return 0;
    const char *mantissa_end = *point == '.' ? point + 1 + count_digits(point + 1) : point;
    const char *end = mantissa_end;
    int64_t exponent = 0;
    if (*end == 'e' || *end == 'E') {
        const char *at = end + 1 + (end[1] == '-' || end[1] == '+');
        const bool is_small = end[1] == '-';
        for (size_t left = count_digits(at); left; left--, end = ++at)
            exponent = wk_imin(exponent * 10 + (*at - '0'), MAX_EXPONENT);
        if (is_small) exponent = -exponent;
    }
    if (end != point || !read_integer(digits, (size_t)(point - digits), is_negative, number)) {
        const double size = read_real(digits, mantissa_end, exponent);
        *number = wk_arg_float(0, is_negative ? -size : size);
    }
    return (size_t)(end - text);
}
