/** Conversions between every two dtypes, against a reference that works on exact binary numbers. */
#include "samples.h"

#include <math.h>

/** (-1)^negative digits 2^exponent, unless `special` is an infinity or NaN. */
typedef struct {
    bool negative;
    uint64_t digits;
    int exponent;
    double special;
} exact;

typedef struct {
    int fraction_bits, exponent_bits;
} format;

static format format_of(wk_dtype dtype) {
    return dtype == WK_FLOAT16    ? (format){10, 5}
           : dtype == WK_BFLOAT16 ? (format){7, 8}
           : dtype == WK_FLOAT32  ? (format){23, 8}
                                  : (format){52, 11};
}

static int lowest_exponent(format f) { return 2 - (1 << (f.exponent_bits - 1)) - f.fraction_bits; }

static wk_dtype part_of(wk_dtype dtype) {
    return dtype == WK_COMPLEX64 ? WK_FLOAT32 : dtype == WK_COMPLEX128 ? WK_FLOAT64 : dtype;
}

static exact decode(wk_dtype dtype, const uint8_t *element) {
    uint64_t word = 0;
    memcpy(&word, element, wk_dtype_size(dtype));
    int width = 8 * (int)wk_dtype_size(dtype);
    bool negative = wk_dtype_is_signed(dtype) && word >> (width - 1);
    if (!wk_dtype_is_float(dtype))
        return (exact){negative, negative ? -word & UINT64_MAX >> (64 - width) : word, 0, 0};

    format f = format_of(dtype);
    uint64_t unit = UINT64_C(1) << f.fraction_bits, fraction = word & (unit - 1);
    int top = (1 << f.exponent_bits) - 1, field = (int)(word >> f.fraction_bits) & top;
    if (field == top) return (exact){negative, 1, 0, fraction ? NAN : INFINITY};
    return (exact){negative, fraction + (field ? unit : 0),
                   lowest_exponent(f) + (field ? field - 1 : 0), 0};
}

static uint64_t shifted_to_even(uint64_t digits, int shift) {
    if (shift <= 0) return digits << -shift;
    if (shift > 63) return 0;
    uint64_t kept = digits >> shift, rest = digits - (kept << shift),
             half = UINT64_C(1) << (shift - 1);
    return kept + (rest > half || (rest == half && kept & 1));
}

static uint64_t encode_float(exact x, format f) {
    uint64_t infinity = ((UINT64_C(1) << f.exponent_bits) - 1) << f.fraction_bits, size = 0;
    if (x.digits) {
        int spacing = x.exponent + 63 - __builtin_clzll(x.digits) - f.fraction_bits;
        if (spacing < lowest_exponent(f)) spacing = lowest_exponent(f);
        size = ((uint64_t)(spacing - lowest_exponent(f)) << f.fraction_bits) +
               shifted_to_even(x.digits, spacing - x.exponent);
    }
    if (x.special != 0 || size > infinity) size = infinity + !!isnan(x.special);
    return size | (uint64_t)x.negative << (f.fraction_bits + f.exponent_bits);
}

/** A float goes by way of int32 or int64, and acts as that type's lowest value if out of range. */
static uint64_t encode_integer(exact x, bool from_float, wk_dtype to) {
    int range_bits = to == WK_INT32 || wk_dtype_size(to) < 4 ? 31 : 63;
    int allowed_bits = to == WK_UINT64 && !x.negative ? 64 : range_bits;
    double size = ldexp((double)x.digits, x.exponent);
    if (from_float && (x.special != 0 || size >= ldexp(1, allowed_bits)))
        return UINT64_C(1) << range_bits;
    uint64_t whole = from_float ? (uint64_t)size : x.digits;
    return x.negative ? -whole : whole;
}

static void convert(wk_dtype from, const uint8_t *source, wk_dtype to, uint8_t *target) {
    exact parts[2] = {decode(part_of(from), source), {0}};
    if (wk_dtype_is_complex(from))
        parts[1] = decode(part_of(from), source + wk_dtype_size(from) / 2);
    size_t size = wk_dtype_size(part_of(to));
    for (size_t i = 0; i * size < wk_dtype_size(to); i++) {
        uint64_t word = to == WK_BOOL ? parts[0].digits || parts[1].digits
                        : wk_dtype_is_float(part_of(to))
                            ? encode_float(parts[i], format_of(part_of(to)))
                            : encode_integer(parts[0], wk_dtype_is_float(part_of(from)), to);
        memcpy(target + i * size, &word, size);
    }
}

static void check_cast(wk_ctx *c, wk_tensor *x, wk_dtype to) {
    size_t mark = wk_mark(c);
    wk_dtype from = wk_dtype_of(x);
    wk_tensor *expected = wk_empty_like(c, x, WK_DTYPE(to), WK_MEMORY_FORMAT(WK_CONTIGUOUS_FORMAT));
    const uint8_t *source = wk_data(wk_contiguous(c, x));
    uint8_t *target = wk_mutable_data(c, expected);
    for (size_t i = 0, count = (size_t)wk_numel(x); i < count; i++)
        convert(from, source + i * wk_dtype_size(from), to, target + i * wk_dtype_size(to));

    wk_tensor *found = wk_copy_(c, wk_empty_like(c, expected), x);
    int64_t at = first_difference(c, found, expected);
    if (at >= 0)
        fail_msg("%s to %s differs at %d", wk_dtype_name(from), wk_dtype_name(to), (int)at);
    wk_unwind(c, mark, WK_KEEP_NONE);
}

/** Random bits, and the numbers on and beside powers of two and the ties of narrower formats. */
static wk_tensor *hard_cases(wk_ctx *c, wk_dtype dtype, uint64_t *seed) {
    static const int tie_bits[] = {0, 1, 8, 11, 24, 53};
    static uint64_t integers[64 * 6 * 6];
    static double reals[300 * 6 * 6];
    for (int i = 0; i < 300 * 6 * 6; i++) {
        int nudge = i % 3 - 1, sign = i / 3 % 2 ? -1 : 1, tie = tie_bits[i / 6 % 6], power = i / 36;
        reals[i] = sign * ldexp(1 + ldexp(1, -tie) + nudge * 0x1p-51, power - 160);
        if (power >= 64) continue;
        uint64_t base = UINT64_C(1) << power;
        integers[i] = (base + (base >> tie) + (uint64_t)nudge) * (uint64_t)sign;
    }
    wk_tensor *parts[] = {
        random_tensor(c, dtype, 301, seed),
        tensor_of(c, dtype, 0, -0.0, NAN, INFINITY, -INFINITY, 65519.99, 65520, 0x1.fffffefp127),
        wk_to_dtype(c, wk_from_data(c, integers, WK_INT64, WK_LIST(64 * 36)), dtype),
        wk_to_dtype(c, wk_from_data(c, reals, WK_FLOAT64, WK_LIST(300 * 36)), dtype)};
    return wk_cat(c, parts, wk_dtype_is_float(part_of(dtype)) ? 4 : 3);
}

static void every_pair_of_dtypes_rounds_once(void **state) {
    uint64_t seed = 1;
    FOR_EACH_DTYPE(from) {
        wk_tensor *x = hard_cases(*state, from, &seed);
        FOR_EACH_DTYPE(to) check_cast(*state, x, to);
    }
}

static void tails_strides_and_fills_convert_alike(void **state) {
    wk_ctx *c = *state;
    uint64_t seed = 2;
    FOR_EACH_DTYPE(from) {
        wk_tensor *x = random_tensor(c, from, 1500, &seed);
        FOR_EACH_DTYPE(to) {
            for (int i = 1; i < 18; i++) check_cast(c, wk_narrow(c, x, 0, 20 * i, i), to);
            check_cast(c, wk_t(c, wk_view(c, x, WK_LIST(5, 300))), to);
            check_cast(c, wk_t(c, wk_view(c, x, WK_LIST(750, 2))), to);
            check_cast(c, wk_expand(c, wk_select(c, x, 0, to), WK_LIST(70)), to);
        }
        wk_unwind(c, 0, WK_KEEP_NONE);
    }
}

static wk_tensor *every_value(wk_ctx *c, wk_dtype half) {
    wk_tensor *patterns = wk_arange(c, wk_int(c, 0), wk_int(c, 65536), WK_DTYPE(WK_UINT16));
    return wk_view_dtype(c, patterns, half);
}

static void every_16_bit_float_converts(void **state) {
    for (wk_dtype half = WK_FLOAT16; half <= WK_BFLOAT16; half++) {
        wk_tensor *x = every_value(*state, half);
        FOR_EACH_DTYPE(to) check_cast(*state, x, to);
    }
}

static void every_tie_between_16_bit_floats_goes_to_even(void **state) {
    wk_ctx *c = *state;
    for (wk_dtype half = WK_FLOAT16; half <= WK_BFLOAT16; half++) {
        wk_tensor *x = wk_to_dtype(c, every_value(c, half), WK_FLOAT64);
        wk_tensor *sums = wk_add(c, wk_narrow(c, x, 0, 0, 65535), wk_narrow(c, x, 0, 1, 65535));
        for (int nudge = -1; nudge <= 1; nudge++) {
            wk_tensor *near = wk_mul(c, sums, wk_float(c, 0.5 + nudge * 0x1p-24));
            check_cast(c, wk_to_dtype(c, near, WK_FLOAT32), half);
            check_cast(c, wk_mul(c, sums, wk_float(c, 0.5 + nudge * 0x1p-50)), half);
        }
    }
}

static void any_nonzero_byte_is_true(void **state) {
    wk_ctx *c = *state;
    wk_tensor *x = wk_view_dtype(c, tensor_of(c, WK_UINT8, 0, 1, 2, 255), WK_BOOL);
    FOR_EACH_DTYPE(to) assert_values(c, wk_to_dtype(c, x, to), 0, 1, 1, 1);
    assert_values(c, wk_mul(c, x, tensor_of(c, WK_BOOL, 1)), 0, 1, 1, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(every_pair_of_dtypes_rounds_once),
        CONTEXT_TEST(tails_strides_and_fills_convert_alike),
        CONTEXT_TEST(every_16_bit_float_converts),
        CONTEXT_TEST(every_tie_between_16_bit_floats_goes_to_even),
        CONTEXT_TEST(any_nonzero_byte_is_true),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
