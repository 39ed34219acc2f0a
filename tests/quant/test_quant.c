/** Low-bit weights, on each instruction set. */
#include "samples.h"

#include <math.h>
#include <stdio.h>
#include <unistd.h>

/** The bytes of a smallest block from the top bit down, each as a value's letter and its bit. */
static const char *layout_of(int bits, int lanes) {
    switch (bits) {
    case 1: return lanes == 8 ? "b0d0f0h0a0c0e0g0" : "a0b0c0d0e0f0g0h0";
    case 2: return "a1a0b1b0c1c0d1d0";
    case 3:
        return "g1g0a2a1a0b2b1b0"
               "h1h0c2c1c0d2d1d0"
               "g2h2e2e1e0f2f1f0";
    case 4: return lanes == 1 ? "a3a2a1a0b3b2b1b0" : "b3b2b1b0a3a2a1a0";
    case 5:
        return lanes == 8 ? "c2c1c0a4a3a2a1a0d2d1d0b4b3b2b1b0g2g1g0e4e3e2e1e0h2h1h0f4f3f2f1f0h4h3g4"
                            "g3d4d3c4c3"
                          : "b2b1b0a4a3a2a1a0d2d1d0c4c3c2c1c0f2f1f0e4e3e2e1e0h2h1h0g4g3g2g1g0h4h3f4"
                            "f3d4d3b4b3";
    case 6:
        return "d1d0a5a4a3a2a1a0"
               "d3d2b5b4b3b2b1b0"
               "d5d4c5c4c3c2c1c0";
    default:
        return "h0a6a5a4a3a2a1a0h1b6b5b4b3b2b1b0h2c6c5c4c3c2c1c0h3d6d5d4d3d2d1d0"
               "h4e6e5e4e3e2e1e0h5f6f5f4f3f2f1f0h6g6g5g4g3g2g1g0";
    }
}

static void plain_pack(uint8_t *packed, const uint8_t *values, int count, int bits, int block) {
    int slots = (int)strlen(layout_of(bits, 16)) / 2 / bits, bytes = slots * bits / 8;
    int lanes = block >= 16 * slots ? 16 : block == 8 * slots ? 8 : 1;
    for (int at = 0; at < count * bits / 8; at++) {
        const uint8_t *run = values + at / (bytes * lanes) * slots * lanes + at % lanes;
        const char *places = layout_of(bits, lanes) + at / lanes % bytes * 16;
        packed[at] = 0;
        for (int i = 0; i < 16; i += 2)
            packed[at] = (uint8_t)(packed[at] << 1 |
                                   (run[(places[i] - 'a') * lanes] >> (places[i + 1] - '0') & 1));
    }
}

static void check_packing(int bits, int block, int count) {
    size_t size = (size_t)count, bytes = size * (size_t)bits / 8;
    uint8_t *values = calloc(size, 1), *back = malloc(size), *want = malloc(bytes),
            *packed = malloc(bytes);
    uint64_t seed = size;
    for (int i = 0; i < count; i++) values[i] = (uint8_t)next_random(&seed); // so, out of range
    plain_pack(want, values, count, bits, block);
    assert_true(wk_pack_uint8(packed, values, size, bits, block));
    assert_memory_equal(packed, want, bytes);
    assert_true(wk_unpack_uint8(back, packed, size, bits, block));
    for (int i = 0; i < count; i++) assert_int_equal(back[i], values[i] % (1 << bits));

    assert_true(wk_unpack_int8((int8_t *)values, packed, size, bits, block));
    for (int i = 0; i < count; i++)
        assert_int_equal((int8_t)values[i] + (1 << (bits - 1)), back[i]);
    assert_true(wk_pack_int8(packed, (int8_t *)values, size, bits, block));
    assert_memory_equal(packed, want, bytes);
    free(values), free(back), free(want), free(packed);
}

static void packing_follows_the_layouts(void **state) {
    (void)state;
    for (int bits = 1; bits <= 7; bits++)
        for (int block = 2; block <= 128; block *= 2)
            if (bits * block % 8 == 0) {
                check_packing(bits, block, block);
                check_packing(bits, block, 512);
                check_packing(bits, block, 4608 + block);
            }
}

static void buffers_of_no_whole_blocks_are_refused(void **state) {
    (void)state;
    uint8_t values[128] = {0}, packed[128] = {7};
    assert_false(wk_pack_uint8(packed, values, 72, 3, 64) ||
                 wk_pack_uint8(packed, values, 96, 3, 24));
    assert_false(wk_pack_uint8(packed, values, 8, 8, 8) || wk_pack_uint8(packed, values, 8, 3, 0));
    assert_false(wk_pack_uint8(packed, NULL, 8, 3, 8));
    assert_int_equal(packed[0], 7);
}

/** With 127 in every strip and whole numbers elsewhere, rounding the activations loses nothing. */
static void check_exact_product(wk_ctx *c, int bits, int64_t rows, bool has_zeros,
                                bool is_extreme) {
    enum { OUTPUTS = 37, INPUTS = 150, GROUPS = 3 };
    uint64_t seed = (uint64_t)bits;
    wk_tensor *last = wk_int(c, (1 << bits) - 1);
    wk_tensor *codes = wk_bitwise_and(c, random_tensor(c, WK_UINT8, OUTPUTS * INPUTS, &seed), last);
    wk_tensor *zeros = wk_bitwise_and(c, random_tensor(c, WK_UINT8, OUTPUTS * GROUPS, &seed), last);
    wk_tensor *x = wk_to_dtype(c, random_tensor(c, WK_INT8, rows * INPUTS, &seed), WK_FLOAT32);
    x = wk_view(c, wk_clamp_min(c, x, wk_int(c, -127)), WK_LIST(rows, INPUTS));
    wk_assign_(c, x, WK_INDEX(WK_ALL, WK_EVERY(is_extreme ? 1 : 32)), wk_int(c, -127));
    if (is_extreme) wk_fill_(c, codes, last);
    wk_tensor *scales =
        wk_sub(c, wk_remainder(c, counting(c, OUTPUTS, GROUPS), wk_int(c, 5)), wk_int(c, 2));

    codes = wk_view(c, codes, WK_LIST(OUTPUTS, INPUTS));
    zeros = has_zeros ? wk_view_as(c, zeros, scales) : NULL;
    scales = wk_to_dtype(c, scales, has_zeros ? WK_FLOAT32 : WK_BFLOAT16);
    wk_quantized *weight =
        wk_quantized_from_parts(c, codes, scales, zeros, bits, WK_GROUP_SIZE(64));
    assert_same(c, wk_quantized_parts(c, weight, NULL, NULL), codes);
    wk_tensor *terms = wk_mul(c, wk_unsqueeze(c, x, 1), wk_dequantize(c, weight));
    assert_true(wk_equal(c, wk_quantized_linear(c, x, weight), wk_sum(c, terms, WK_DIM(2))));
    wk_unwind(c, 0, WK_KEEP_NONE);
}

static void products_of_whole_numbers_are_exact(void **state) {
    for (int bits = 2; bits <= 8; bits++)
        for (int kind = 0; kind < 8; kind++)
            check_exact_product(*state, bits, kind & 1 ? 34 : 1, kind & 2, kind & 4);
}

static void quantising_has_the_known_error(void **state) {
    wk_ctx *c = *state;
    wk_manual_seed(c, 1);
    wk_tensor *weight = wk_randn(c, WK_LIST(100, 500));
    wk_tensor *error = wk_sub(c, wk_dequantize(c, wk_quantize(c, weight, 3)), weight);
    assert_true(fabs(wk_item_float(c, wk_div(c, wk_norm(c, error), wk_norm(c, weight))) - 0.162) <
                0.002);
}

/** A row alone and rows together take different loops, which must agree to the bit. */
static void rotated_products_match_their_matrices(void **state) {
    wk_ctx *c = *state;
    wk_manual_seed(c, 2);
    wk_tensor *weight = wk_randn(c, WK_LIST(45, 215)), *x = wk_randn(c, WK_LIST(70, 215));
    wk_mul_(c, wk_select(c, x, 1, 3), wk_int(c, 300));
    wk_tensor *gram = wk_mm(c, wk_t(c, x), x);
    for (int bits = 2; bits <= 8; bits++) {
        wk_quantized *q = wk_quantize(c, weight, bits, WK_RULE("rotated"), WK_GRAM(gram));
        wk_tensor *got = wk_quantized_linear(c, x, q), *want = wk_linear(c, x, wk_dequantize(c, q));
        wk_tensor *lost = wk_norm(c, wk_sub(c, got, want));
        assert_true(wk_item_float(c, wk_div(c, lost, wk_norm(c, want))) < 0.002);
        assert_same(c, wk_quantized_linear(c, wk_select(c, x, 0, 66), q), wk_select(c, got, 0, 66));
        lost = wk_norm(c, wk_sub(c, want, wk_linear(c, x, weight)));
        assert_true(wk_item_float(c, wk_div(c, lost, wk_norm(c, want))) < 0.4 / (1 << bits));
    }
}

static void several_layers_give_what_each_does(void **state) {
    wk_ctx *c = *state;
    wk_manual_seed(c, 3);
    const int64_t outputs[] = {700, 33, 1, 260, 64}, row_counts[] = {1, 8, 9, 0};
    wk_quantized *weights[5];
    wk_tensor *biases[5] = {wk_randn(c, WK_LIST(700)), NULL, wk_randn(c, WK_LIST(1))};
    for (int i = 0; i < 5; i++)
        weights[i] = wk_quantize(c, wk_randn(c, WK_LIST(outputs[i], 400)), 3 + i,
                                 WK_RULE(i % 2 ? "asymmetric" : "rotated"));
    for (int kind = 0; kind < 8; kind++) {
        wk_tensor *x = wk_randn(c, WK_LIST(row_counts[kind / 2], 400));
        if (kind % 2) x = wk_to_dtype(c, x, WK_BFLOAT16);
        for (size_t count = 0; count <= 5; count++) {
            wk_list *all = wk_quantized_linear_each(c, x, weights, biases, count);
            assert_non_null(all);
            assert_int_equal(wk_list_count(all), count);
            for (size_t i = 0; i < count; i++)
                assert_same(c, wk_list_items(all)[i],
                            wk_quantized_linear(c, x, weights[i], WK_BIAS(biases[i])));
        }
    }
    assert_null(wk_quantized_linear_each(c, wk_ones(c, WK_LIST(399)), weights, NULL, 2));
    assert_error(c, WK_ESHAPE, "must end in");
    assert_null(wk_quantized_linear_each(c, wk_ones(c, WK_LIST(400)), weights + 1, biases, 2));
    assert_error(c, WK_ESHAPE, "the bias must have shape [33]");
    weights[1] = NULL;
    assert_null(wk_quantized_linear_each(c, wk_ones(c, WK_LIST(400)), weights, NULL, 2));
    assert_error(c, WK_ETYPE, "'weight' is NULL");
}

static void mistakes_are_refused(void **state) {
    wk_ctx *c = *state;
    wk_tensor *x = counting(c, 2, 8);
    assert_null(wk_quantize(c, x, 3, WK_KEEPDIM));
    assert_error(c, WK_ETYPE, "quantize: unexpected keyword");
    assert_null(wk_quantized_linear(c, x, NULL));
    assert_error(c, WK_ETYPE, "'weight' is NULL");
    assert_null(wk_quantized_linear(c, x, wk_quantize(c, x, 3), WK_BIAS(x)));
    assert_error(c, WK_ESHAPE, "the bias must have shape [2]");
    assert_null(wk_get_quantized(c, NULL, "w"));
    assert_error(c, WK_ETYPE, "'file' is NULL");
    assert_int_equal(wk_quantized_bytes(NULL), 0);
}

static char path[64];

static void use_every_function(wk_ctx *c) {
    wk_tensor *x = counting(c, 3, 40), *indices = wk_zeros(c, WK_LIST(128), WK_DTYPE(WK_INT32));
    wk_quantized *weights[] = {
        wk_quantize(c, wk_to_dtype(c, x, WK_FLOAT16), 3, WK_RULE("asymmetric")), NULL};
    wk_quantize(c, x, 3, WK_TRANSPOSED);
    const char *names[] = {"w", "x"};
    wk_tensor *tensors[] = {NULL, x};
    wk_save_quantized(c, path, names, tensors, weights, 2);
    wk_quantized *read = wk_get_quantized(c, wk_open(c, path), "w");
    wk_quantized_linear(c, wk_quantized_embedding(c, indices, read), read, WK_BIAS(counting(c, 3)));
    wk_unpack(c, wk_pack(c, wk_to_dtype(c, indices, WK_INT8), 3, 64), 3, 64);
}

static void calibrate_and_rotate(wk_ctx *c) {
    wk_tensor *x = counting(c, 3, 40), *gram = wk_mm(c, wk_t(c, x), x);
    const char *names[] = {"w", "v"};
    unlink(path);
    wk_tensor *grams[] = {gram, gram};
    const int64_t rows[] = {3, 3};
    wk_save_calibration(c, path, names, grams, rows, 2);
    wk_save_calibration(c, path, NULL, NULL, NULL, 0);
    gram = wk_get_gram(c, wk_open(c, path), "v");
    wk_quantized *weight = wk_quantize(c, x, 3, WK_RULE("rotated"), WK_GRAM(gram));
    wk_save_quantized(c, path, names, (wk_tensor *[]){NULL}, &weight, 1);
    wk_quantized *both[] = {weight, wk_get_quantized(c, wk_open(c, path), "w")};
    wk_quantized_linear_each(c, x, both, NULL, 2);
}

static void codes_do_not_pass_for_their_matrix(void **state) {
    wk_ctx *c = *state;
    wk_quantized *weights[] = {wk_quantize(c, counting(c, 8, 3), 4, WK_TRANSPOSED)};
    const char *names[] = {"w"};
    wk_tensor *tensors[] = {NULL};
    wk_save_quantized(c, path, names, tensors, weights, 1);
    wk_file *file = wk_open(c, path);
    unlink(path);
    assert_null(wk_get(c, file, "w"));
    assert_error(c, WK_EDTYPE, "is a quantised matrix, which wk_get_quantized reads");
    assert_null(wk_get_copy(c, file, "w"));
    assert_error(c, WK_EDTYPE, "is a quantised matrix");
    wk_quantized *read = wk_get_quantized(c, file, "w");
    assert_true(wk_quantized_is_transposed(read));
    assert_int_equal(wk_quantized_rows(read), 3);
}

static void any_allocation_may_fail(void **state) {
    (void)state;
    fail_each_allocation(use_every_function);
    fail_each_allocation(calibrate_and_rotate);
    unlink(path);
}

int main(void) {
    snprintf(path, sizeof path, "quant-%d.safetensors", (int)getpid());
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(packing_follows_the_layouts),
        CONTEXT_TEST(buffers_of_no_whole_blocks_are_refused),
        CONTEXT_TEST(products_of_whole_numbers_are_exact),
        CONTEXT_TEST(quantising_has_the_known_error),
        CONTEXT_TEST(rotated_products_match_their_matrices),
        CONTEXT_TEST(several_layers_give_what_each_does),
        CONTEXT_TEST(mistakes_are_refused),
        CONTEXT_TEST(codes_do_not_pass_for_their_matrix),
        CONTEXT_TEST(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
