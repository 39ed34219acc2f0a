/** GGUF's tensor types, and the layout of each one's blocks. */
#include "io/gguf_types.h"

#include "base/half.h"

static float half_at(const uint8_t *bytes) {
    return wk_float16_to_float((uint16_t)wk_little_endian(bytes, 2));
}

/** Unpacks `count` fields of `width` bits into the codes, from bit `shift` up. Codes are cleared
 *  when `shift` is 0. The bytes come in runs, a multiple of 8 long: a run gives the lowest field of
 *  each of its bytes, then the next field of each, and so on. */
WK_INLINE void unpack_fields(uint8_t *codes, const uint8_t *bytes, int count, int width, int run,
                             int shift) {
    const uint64_t mask = UINT64_C(0x0101010101010101) * ((1u << width) - 1);
    for (const uint8_t *end = codes + count; codes < end; bytes += run)
        for (int bit = 0; bit < 8; bit += width)
            for (int at = 0; at < run; at += 8, codes += 8) {
                uint64_t fields, word = 0;
                memcpy(&fields, bytes + at, 8);
                if (shift) memcpy(&word, codes, 8);
                word |= (fields >> bit & mask) << shift;
                memcpy(codes, &word, 8);
            }
}

/** Gives 32 codes their fifth bits, which are in order. */
static void add_fifth_bits(uint8_t *codes, const uint8_t *bytes) {
    for (int i = 0; i < 4; i++, codes += 8) {
        // Byte k keeps bit k, and adding 0x7f carries that to the byte's top bit.
        uint64_t word, bits = bytes[i] * UINT64_C(0x0101010101010101) & 0x8040201008040201;
        memcpy(&word, codes, 8);
        word |= (bits + 0x7f7f7f7f7f7f7f7f) >> 3 & 0x1010101010101010;
        memcpy(codes, &word, 8);
    }
}

static void unpack_int8(uint8_t *restrict codes, const uint8_t *restrict bytes, int count) {
    for (int i = 0; i < count; i++) codes[i] = bytes[i] ^ 0x80;
}

// Blocks of 32, with one scale

static void unpack_q4_0(wk_gguf_block *block, const uint8_t *bytes) {
    block->scales[0] = half_at(bytes);
    unpack_fields(block->codes, bytes + 2, 32, 4, 16, 0);
}

static void unpack_q4_1(wk_gguf_block *block, const uint8_t *bytes) {
    block->scales[0] = half_at(bytes);
    block->minimums[0] = half_at(bytes + 2);
    unpack_fields(block->codes, bytes + 4, 32, 4, 16, 0);
}

static void unpack_q5_0(wk_gguf_block *block, const uint8_t *bytes) {
    block->scales[0] = half_at(bytes);
    unpack_fields(block->codes, bytes + 6, 32, 4, 16, 0);
    add_fifth_bits(block->codes, bytes + 2);
}

static void unpack_q5_1(wk_gguf_block *block, const uint8_t *bytes) {
    block->scales[0] = half_at(bytes);
    block->minimums[0] = half_at(bytes + 2);
    unpack_fields(block->codes, bytes + 8, 32, 4, 16, 0);
    add_fifth_bits(block->codes, bytes + 4);
}

static void unpack_q8_0(wk_gguf_block *block, const uint8_t *bytes) {
    block->scales[0] = half_at(bytes);
    unpack_int8(block->codes, bytes + 2, 32);
}

static void unpack_mxfp4(wk_gguf_block *block, const uint8_t *bytes) {
    block->scales[0] = ldexpf(0.5f, bytes[0] - 127); // halved, because the levels are doubled
    unpack_fields(block->codes, bytes + 1, 32, 4, 16, 0);
}

// Blocks of 256. A group's scale is a small integer times the block's, and so is its minimum.

static void unpack_q2_k(wk_gguf_block *block, const uint8_t *bytes) {
    const float scale = half_at(bytes + 80), minimum = -half_at(bytes + 82);
    for (int i = 0; i < 16; i++) {
        block->scales[i] = scale * (float)(bytes[i] & 15);
        block->minimums[i] = minimum * (float)(bytes[i] >> 4);
    }
    unpack_fields(block->codes, bytes + 16, 256, 2, 32, 0);
}

static void unpack_q3_k(wk_gguf_block *block, const uint8_t *bytes) {
    const float scale = half_at(bytes + 108);
    for (int i = 0; i < 16; i++) {
        const int low = bytes[96 + i % 8] >> i / 8 * 4 & 15;
        const int high = bytes[104 + i % 4] >> i / 4 * 2 & 3;
        block->scales[i] = scale * (float)((high << 4 | low) - 32);
    }
    unpack_fields(block->codes, bytes + 32, 256, 2, 32, 0);
    unpack_fields(block->codes, bytes, 256, 1, 32, 2);
}

/** The 16 bytes that start Q4_K and Q5_K. Groups 0 to 3 have six bits of a byte for each number.
 *  Groups 4 to 7 have the two bits that those leave, above half of a later byte. */
static void unpack_k_scales(wk_gguf_block *block, const uint8_t *bytes) {
    const float scale = half_at(bytes), minimum = -half_at(bytes + 2);
    for (int i = 0; i < 4; i++) {
        const int of_scale = bytes[4 + i], of_minimum = bytes[8 + i], halves = bytes[12 + i];
        block->scales[i] = scale * (float)(of_scale & 63);
        block->minimums[i] = minimum * (float)(of_minimum & 63);
        block->scales[4 + i] = scale * (float)(of_scale >> 6 << 4 | (halves & 15));
        block->minimums[4 + i] = minimum * (float)(of_minimum >> 6 << 4 | halves >> 4);
    }
}

static void unpack_q4_k(wk_gguf_block *block, const uint8_t *bytes) {
    unpack_k_scales(block, bytes);
    unpack_fields(block->codes, bytes + 16, 256, 4, 32, 0);
}

static void unpack_q5_k(wk_gguf_block *block, const uint8_t *bytes) {
    unpack_k_scales(block, bytes);
    unpack_fields(block->codes, bytes + 48, 256, 4, 32, 0);
    unpack_fields(block->codes, bytes + 16, 256, 1, 32, 4);
}

static void unpack_q6_k(wk_gguf_block *block, const uint8_t *bytes) {
    const float scale = half_at(bytes + 208);
    for (int i = 0; i < 16; i++) block->scales[i] = scale * (float)(int8_t)bytes[192 + i];
    unpack_fields(block->codes, bytes, 256, 4, 64, 0);
    unpack_fields(block->codes, bytes + 128, 256, 2, 32, 4);
}

static void unpack_iq4_xs(wk_gguf_block *block, const uint8_t *bytes) {
    const float scale = half_at(bytes);
    for (int i = 0; i < 8; i++) {
        const int low = bytes[4 + i / 2] >> i % 2 * 4 & 15;
        const int high = bytes[2 + i / 4] >> i % 4 * 2 & 3;
        block->scales[i] = scale * (float)((high << 4 | low) - 32);
    }
    unpack_fields(block->codes, bytes + 8, 256, 4, 16, 0);
}

// Blocks of 256, with one scale

static void unpack_q8_k(wk_gguf_block *block, const uint8_t *bytes) {
    memcpy(block->scales, bytes, sizeof(float));
    unpack_int8(block->codes, bytes + 4, 256); // sums of the codes follow, for ggml's kernels
}

/** Each byte is a fraction of 256, whose first digits in base 3 are codes. */
static uint8_t *unpack_trits(uint8_t *codes, const uint8_t *bytes, int run, int digits) {
    for (int power = 1; digits--; power *= 3)
        for (int i = 0; i < run; i++) *codes++ = (uint8_t)((uint8_t)(bytes[i] * power) * 3 >> 8);
    return codes;
}

static void unpack_tq1_0(wk_gguf_block *block, const uint8_t *bytes) {
    block->scales[0] = half_at(bytes + 52);
    uint8_t *codes = unpack_trits(block->codes, bytes, 32, 5);
    codes = unpack_trits(codes, bytes + 32, 16, 5);
    unpack_trits(codes, bytes + 48, 4, 4);
}

static void unpack_tq2_0(wk_gguf_block *block, const uint8_t *bytes) {
    block->scales[0] = half_at(bytes + 64);
    unpack_fields(block->codes, bytes, 256, 2, 32, 0);
}

static const int8_t IQ4_LEVELS[16] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                      1,    13,   25,  38,  53,  69,  89,  113};
// The values of the float E2M1, doubled to make them whole.
static const int8_t FP4_LEVELS[16] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

// The name; a block's elements and bytes; a group's elements; bits and zero; the layout.
static const wk_gguf_type TYPES[] = {
    [0] = {"F32", .dtype = WK_FLOAT32},
    [1] = {"F16", .dtype = WK_FLOAT16},
    [2] = {"Q4_0", 32, 18, 32, 4, 8, .unpack = unpack_q4_0},
    [3] = {"Q4_1", 32, 20, 32, 4, 0, unpack_q4_1, .has_minimums = true},
    [6] = {"Q5_0", 32, 22, 32, 5, 16, .unpack = unpack_q5_0},
    [7] = {"Q5_1", 32, 24, 32, 5, 0, unpack_q5_1, .has_minimums = true},
    [8] = {"Q8_0", 32, 34, 32, 8, 128, .unpack = unpack_q8_0},
    [9] = {.name = "Q8_1"}, // ggml and its Python package differ on the size
    [10] = {"Q2_K", 256, 84, 16, 2, 0, unpack_q2_k, .has_minimums = true},
    [11] = {"Q3_K", 256, 110, 16, 3, 4, .unpack = unpack_q3_k},
    [12] = {"Q4_K", 256, 144, 32, 4, 0, unpack_q4_k, .has_minimums = true},
    [13] = {"Q5_K", 256, 176, 32, 5, 0, unpack_q5_k, .has_minimums = true},
    [14] = {"Q6_K", 256, 210, 16, 6, 32, .unpack = unpack_q6_k},
    [15] = {"Q8_K", 256, 292, 256, 8, 128, .unpack = unpack_q8_k},
    [16] = {"IQ2_XXS", 256, .block_bytes = 66},
    [17] = {"IQ2_XS", 256, .block_bytes = 74},
    [18] = {"IQ3_XXS", 256, .block_bytes = 98},
    [19] = {"IQ1_S", 256, .block_bytes = 50},
    [20] = {"IQ4_NL", 32, 18, 32, 4, 0, unpack_q4_0, .levels = IQ4_LEVELS},
    [21] = {"IQ3_S", 256, .block_bytes = 110},
    [22] = {"IQ2_S", 256, .block_bytes = 82},
    [23] = {"IQ4_XS", 256, 136, 32, 4, 0, unpack_iq4_xs, .levels = IQ4_LEVELS},
    [24] = {"I8", .dtype = WK_INT8},
    [25] = {"I16", .dtype = WK_INT16},
    [26] = {"I32", .dtype = WK_INT32},
    [27] = {"I64", .dtype = WK_INT64},
    [28] = {"F64", .dtype = WK_FLOAT64},
    [29] = {"IQ1_M", 256, .block_bytes = 56},
    [30] = {"BF16", .dtype = WK_BFLOAT16},
    [34] = {"TQ1_0", 256, 54, 256, 2, 1, .unpack = unpack_tq1_0},
    [35] = {"TQ2_0", 256, 66, 256, 2, 1, .unpack = unpack_tq2_0},
    [39] = {"MXFP4", 32, 17, 32, 4, 0, unpack_mxfp4, .levels = FP4_LEVELS},
    [40] = {"NVFP4", 64, .block_bytes = 36},
    [41] = {"Q1_0", 128, .block_bytes = 18},
};

const wk_gguf_type *wk_gguf_type_of(uint64_t number) {
    return number < WK_COUNT_OF(TYPES) && TYPES[number].name[0] ? &TYPES[number] : NULL;
}
