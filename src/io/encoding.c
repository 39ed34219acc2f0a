#include "io/encoding.h"

#include "base/half.h"

// Decoding this many elements takes more time than the long-work hooks do.
enum { LONG_DECODING = 1 << 16 };

static const char *const FLOAT8_NAMES[] = {
    [WK_FLOAT8_E4M3FN] = "float8_e4m3fn",   [WK_FLOAT8_E4M3FNUZ] = "float8_e4m3fnuz",
    [WK_FLOAT8_E5M2] = "float8_e5m2",       [WK_FLOAT8_E5M2FNUZ] = "float8_e5m2fnuz",
    [WK_FLOAT8_E8M0FNU] = "float8_e8m0fnu",
};

static bool is_float8(wk_element_type type) { return type.encoding >= WK_FLOAT8_E4M3FN; }

const char *wk_stored_name(wk_element_type type) {
    return is_float8(type) ? FLOAT8_NAMES[type.encoding] : wk_dtype_name(type.dtype);
}

int64_t wk_stored_size(wk_element_type type) {
    return is_float8(type) ? 1 : wk_item_size(type.dtype);
}

static float finite_float8(int byte, int fraction_bits, int bias) {
    int one = 1 << fraction_bits, fraction = byte & (one - 1);
    int exponent = (byte & 0x7f) >> fraction_bits;
    float size = exponent ? ldexpf((float)(one + fraction), exponent - bias - fraction_bits)
                          : ldexpf((float)fraction, 1 - bias - fraction_bits);
    return byte & 0x80 ? -size : size;
}

static float float8_value(wk_encoding encoding, int byte) {
    switch (encoding) {
    case WK_FLOAT8_E4M3FN: return (byte & 0x7f) == 0x7f ? NAN : finite_float8(byte, 3, 7);
    case WK_FLOAT8_E4M3FNUZ: return byte == 0x80 ? NAN : finite_float8(byte, 3, 8);
    case WK_FLOAT8_E5M2FNUZ: return byte == 0x80 ? NAN : finite_float8(byte, 2, 16);
    case WK_FLOAT8_E5M2: return wk_float16_to_float((uint16_t)(byte << 8));
    default: return byte == 0xff ? NAN : ldexpf(1, byte - 127);
    }
}

static void widen_float8(wk_encoding encoding, void *data, size_t count) {
    uint16_t widened[256];
    for (int byte = 0; byte < 256; byte++)
        widened[byte] = wk_float_to_bfloat16(float8_value(encoding, byte));

    // From the end, so that no byte is overwritten before it is read.
    const unsigned char *narrow = data;
    uint16_t *wide = data;
    while (count--) wide[count] = widened[narrow[count]];
}

static void swap_bytes(wk_dtype dtype, void *data, size_t count) {
    int64_t part_size = wk_item_size(wk_part_dtype(dtype));
    size_t parts = wk_category_of(dtype) == WK_COMPLEX ? 2 * count : count;
    if (part_size == 2)
        for (uint16_t *part = data; parts--; part++) *part = __builtin_bswap16(*part);
    else if (part_size == 4)
        for (uint32_t *part = data; parts--; part++) *part = __builtin_bswap32(*part);
    else if (part_size == 8)
        for (uint64_t *part = data; parts--; part++) *part = __builtin_bswap64(*part);
}

static void normalise_bools(unsigned char *bytes, size_t count) {
    for (size_t i = 0; i < count; i++) bytes[i] = bytes[i] != 0;
}

void wk_decode(wk_ctx *c, wk_element_type type, void *data, size_t count) {
    const bool is_long = type.encoding != WK_AS_IN_MEMORY && count >= LONG_DECODING;
    if (is_long) wk_long_work_begin(c);
    switch (type.encoding) {
    case WK_AS_IN_MEMORY: break;
    case WK_BIG_ENDIAN: swap_bytes(type.dtype, data, count); break;
    case WK_ANY_BYTE_BOOL: normalise_bools(data, count); break;
    default: widen_float8(type.encoding, data, count);
    }
    if (is_long) wk_long_work_end(c);
}
