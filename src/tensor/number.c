#include "tensor/number.h"

#include "base/half.h"

#include <stdio.h>

wk_dtype wk_number_dtype(const wk_number *number) {
    switch (number->kind) {
    case WK_KIND_BOOL: return WK_BOOL;
    case WK_KIND_INT: return WK_INT64;
    case WK_KIND_UINT: return WK_UINT64;
    case WK_KIND_FLOAT: return WK_FLOAT64;
    default: return WK_COMPLEX128;
    }
}

wk_dtype wk_number_default_dtype(const wk_ctx *c, wk_category category) {
    switch (category) {
    case WK_BOOLEAN: return WK_BOOL;
    case WK_INTEGRAL: return WK_INT64;
    case WK_FLOATING: return c->default_dtype;
    default: return wk_complex_dtype(c->default_dtype);
    }
}

double wk_number_real(const wk_number *number) {
    switch (number->kind) {
    case WK_KIND_BOOL:
    case WK_KIND_INT: return (double)number->as.integer;
    case WK_KIND_UINT: return (double)number->as.natural;
    default: return number->as.real;
    }
}

wk_number wk_number_load(wk_dtype dtype, const void *element) {
    const float *floats = element;
    const double *doubles = element;
    switch (dtype) {
    case WK_BOOL: return wk_arg_bool(0, *(const uint8_t *)element);
    case WK_UINT8: return wk_arg_int(0, *(const uint8_t *)element);
    case WK_UINT16: return wk_arg_int(0, *(const uint16_t *)element);
    case WK_UINT32: return wk_arg_int(0, *(const uint32_t *)element);
    case WK_UINT64: return wk_arg_uint(0, *(const uint64_t *)element);
    case WK_INT8: return wk_arg_int(0, *(const int8_t *)element);
    case WK_INT16: return wk_arg_int(0, *(const int16_t *)element);
    case WK_INT32: return wk_arg_int(0, *(const int32_t *)element);
    case WK_INT64: return wk_arg_int(0, *(const int64_t *)element);
    case WK_FLOAT16: return wk_arg_float(0, wk_float16_to_float(*(const uint16_t *)element));
    case WK_BFLOAT16: return wk_arg_float(0, wk_bfloat16_to_float(*(const uint16_t *)element));
    case WK_FLOAT32: return wk_arg_float(0, floats[0]);
    case WK_FLOAT64: return wk_arg_float(0, doubles[0]);
    case WK_COMPLEX64: return wk_arg_complex(0, floats[0], floats[1]);
    default: return wk_arg_complex(0, doubles[0], doubles[1]);
    }
}

static int value_bits(wk_dtype dtype) {
    return 8 * (int)wk_item_size(dtype) - wk_dtypes[dtype].is_signed;
}
static uint64_t highest_integer(wk_dtype dtype) { return UINT64_MAX >> (64 - value_bits(dtype)); }

int wk_side_of_range(const wk_number *integer, wk_dtype dtype) {
    if (integer->kind == WK_KIND_UINT || integer->as.integer >= 0)
        return integer->as.natural > highest_integer(dtype);
    return wk_dtypes[dtype].is_signed && ~integer->as.natural <= highest_integer(dtype) ? 0 : -1;
}

static bool fits_integer(const wk_number *number, wk_dtype dtype) {
    bool is_signed = wk_dtypes[dtype].is_signed;
    if (number->kind == WK_KIND_FLOAT || number->kind == WK_KIND_COMPLEX) {
        double limit = ldexp(1, value_bits(dtype)), whole = trunc(number->as.real);
        return whole < limit && whole >= (is_signed ? -limit : 0);
    }
    int side = wk_side_of_range(number, dtype);
    return side == 0 || (side < 0 && !is_signed && -number->as.natural <= highest_integer(dtype));
}

/** False only for a finite value that would round to an infinity in that dtype. */
static bool fits_float(double value, wk_dtype dtype) {
    double first_overflow = dtype == WK_FLOAT16    ? 0x1.ffep15
                            : dtype == WK_BFLOAT16 ? 0x1.ffp127
                            : dtype == WK_FLOAT32  ? 0x1.ffffffp127
                                                   : INFINITY;
    return !isfinite(value) || fabs(value) < first_overflow;
}

static bool fits(const wk_number *number, wk_dtype dtype) {
    double imaginary = number->kind == WK_KIND_COMPLEX ? number->as.parts[1] : 0;
    switch (wk_category_of(dtype)) {
    case WK_BOOLEAN: return true;
    case WK_INTEGRAL: return imaginary == 0 && fits_integer(number, dtype);
    case WK_FLOATING: return imaginary == 0 && fits_float(wk_number_real(number), dtype);
    default:
        return fits_float(wk_number_real(number), wk_part_dtype(dtype)) &&
               fits_float(imaginary, wk_part_dtype(dtype));
    }
}

bool wk_check_number_fits(wk_ctx *c, const wk_number *number, wk_dtype dtype) {
    if (fits(number, dtype)) return true;
    return wk_fail(c, WK_EVALUE, "%s cannot be converted to %s without overflow",
                   wk_number_text(number).chars, wk_dtype_name(dtype));
}

wk_text wk_number_text(const wk_number *number) {
    wk_text text;
    if (number->kind == WK_KIND_UINT)
        snprintf(text.chars, sizeof text.chars, "%" PRIu64, number->as.natural);
    else if (number->kind == WK_KIND_FLOAT)
        snprintf(text.chars, sizeof text.chars, "%.15g", number->as.real);
    else if (number->kind == WK_KIND_COMPLEX)
        snprintf(text.chars, sizeof text.chars, "%g%+gj", number->as.parts[0], number->as.parts[1]);
    else
        snprintf(text.chars, sizeof text.chars, "%" PRId64, number->as.integer);
    return text;
}
