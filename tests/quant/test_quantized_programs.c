/** Quantised programs from C, on each instruction set. */
#include "layer_archive.h"
#include "quant/quant.h"
#include "support.h"

#include "program/rewrite/lowbit_layer.h"

#include <unistd.h>

static char path[] = "/tmp/wick-quantized-XXXXXX";

/** From -1 to 1, and the same on every machine. */
static wk_tensor *noise(wk_ctx *c, int64_t rows, int64_t columns, uint64_t seed) {
    wk_tensor *made = wk_empty(c, WK_LIST(rows, columns));
    float *values = made ? wk_mutable_data(c, made) : NULL;
    for (int64_t i = 0; values && i < rows * columns; i++)
        values[i] = (float)(next_random(&seed) >> 40) / 0x1p23F - 1;
    return made;
}

static wk_program *load_layer(wk_ctx *c, wk_tensor *weight) {
    if (!weight) return NULL;
    const archive_bytes archive = layer_archive(
        wk_data(weight), (size_t)wk_numel(weight) * wk_dtype_size(wk_dtype_of(weight)),
        wk_dtype_of(weight) == WK_UINT8);
    wk_program *program = wk_load_program_from_memory(c, archive.bytes, archive.size);
    free(archive.bytes);
    return program;
}

static wk_program *load_floats(wk_ctx *c) {
    return load_layer(c, noise(c, LAYER_OUTPUTS, LAYER_INPUTS, 1));
}

static wk_tensor *run(wk_ctx *c, const wk_program *program) {
    wk_tensor *ids = wk_empty(c, WK_LIST(LAYER_ROWS), WK_DTYPE(WK_INT64));
    int64_t *rows = ids ? wk_mutable_data(c, ids) : NULL;
    for (int64_t i = 0; rows && i < LAYER_ROWS; i++) rows[i] = 8 * i;
    return wk_list_at(c, wk_run(c, program, WK_TENSORS(ids)), 0);
}

static double error_of(wk_ctx *c, wk_tensor *got, wk_tensor *want) {
    return wk_item_float(c, wk_norm(c, wk_sub(c, got, want))) / wk_item_float(c, wk_norm(c, want));
}

static void a_program_is_quantised_and_runs(void **state) {
    wk_ctx *c = *state;
    const wk_program *exact = load_floats(c);
    wk_quantize_program(c, path, exact, 4, WK_GROUP_SIZE(20), WK_RULE("asymmetric"));
    const wk_program *small = wk_load_program(c, path);
    assert_ok(c);
    assert_true(wk_program_weight_is_quantized(small, 0) &&
                !wk_program_weight_is_quantized(small, 1));
    assert_false(wk_program_weight_is_quantized(exact, 0) ||
                 wk_program_weight_is_quantized(NULL, 0));
    const wk_quantized *table = wk_quantized_from_image(c, wk_get_weight(c, small, "w"));
    assert_true(wk_quantized_bits(table) == 8 && wk_quantized_group_size(table) == 20);
    const double error = error_of(c, run(c, small), run(c, exact));
    assert_true(error > 0 && error < 0.01);
    assert_true(error_of(c, run(c, small), run(c, wk_clone_program(c, small))) == 0);
}

static void wrong_arguments_are_refused(void **state) {
    wk_ctx *c = *state;
    const wk_program *program = load_floats(c);
    wk_program_matrix found;
    assert_true(wk_find_program_matrices(c, program, &found, 1));
    assert_true(found.kind == WK_MATRIX_EMBEDDING && !found.is_transposed && found.first_tied == 0);
    wk_find_program_matrices(c, program, &found, 2);
    assert_error(c, WK_EARGUMENT, "2 items, and the program 1 weights");
    wk_quantize_program(c, path, NULL, 8);
    assert_error(c, WK_ETYPE, "the program is NULL");
    wk_quantize_program(c, NULL, program, 8);
    assert_error(c, WK_ETYPE, "the path is NULL");
    wk_quantize_program(c, path, program, 9);
    assert_error(c, WK_EARGUMENT, "from 2 to 8");
    wk_quantize_program(c, path, program, 8, WK_TRANSPOSED);
    assert_error(c, WK_ETYPE, "no keywords but");
    wk_save_quantized_program(c, path, program, NULL, 1);
    assert_error(c, WK_ETYPE, "the list is NULL");

    wk_quantized *matrix = wk_quantize(c, noise(c, LAYER_INPUTS, LAYER_OUTPUTS, 2), 8);
    wk_save_quantized_program(c, path, program, &matrix, 1);
    assert_error(c, WK_ESHAPE, "made from float32 of [40, 33] (in weight 'w')");
    matrix = wk_quantize(c, wk_get_weight(c, program, "w"), 8, WK_TRANSPOSED);
    wk_save_quantized_program(c, path, program, &matrix, 1);
    assert_error(c, WK_EVALUE, "the other way round");
    load_layer(c, wk_quantized_image(c, matrix));
    assert_error(c, WK_EFORMAT, "the other way round");
}

/** An image with other panels than this machine's is laid out anew. */
static void any_machines_file_runs(void **state) {
    wk_ctx *c = *state;
    const wk_quantized_meta meta = {LAYER_OUTPUTS, LAYER_INPUTS, 32, 8, WK_FLOAT32, false};
    for (int64_t rows = 4; rows <= WK_MAX_PANEL_ROWS; rows *= 2) {
        const wk_quantized *made =
            wk_quantized_new(c, &meta, (wk_panel_layout){.rows = rows}, NULL);
        const wk_panel first = wk_panel_at(made, 0, 0);
        memset(first.codes, 129, (size_t)(first.scales - first.codes));
        for (int64_t i = 0; i < made->panels * made->format.groups * rows; i++)
            ((uint16_t *)first.scales)[i] = 0x4000; // 2
        wk_tensor *result = run(c, load_layer(c, made->image));
        assert_true(error_of(c, result,
                             wk_mul(c, wk_ones_like(c, result),
                                    wk_int(c, (int64_t)4 * LAYER_INPUTS))) < 1e-5);
    }
}

static void every_instruction_set_has_the_same_bits(void **state) {
    wk_ctx *c = *state;
    static const char *const RULES[] = {"search", "symmetric", "asymmetric"};
    uint64_t hash = 0;
    for (int64_t turn = 0; turn < 14; turn++) {
        const int64_t bits = 2 + turn / 2;
        const char *rule = turn % 2 ? "rotated" : RULES[bits % 3];
        const int64_t m = 3 * bits - 1, n = 17 * bits, k = bits % 2 ? 96 * bits : 90 * bits + 1;
        wk_tensor *x = noise(c, m, k, 3),
                  *image = wk_quantized_image(
                      c, wk_quantize(c, noise(c, n, k, 4), bits,
                                     WK_GROUP_SIZE(bits > 5 ? 32 : 24 * bits), WK_RULE(rule)));
        wk_layer layer = {.bias = wk_flatten(c, noise(c, 1, n, 5))};
        wk_lowbit_layer lowbit;
        assert_true(wk_read_lowbit_layer(c, image, &layer, &lowbit));
        wk_tensor *y = wk_run_layer(c, &layer, wk_div(c, x, noise(c, m, k, 6)), noise(c, m, n, 7));
        assert_ok(c);
        for (int64_t i = 0; i < m * n; i++)
            hash = (hash ^ ((const uint32_t *)wk_data(y))[i]) * 0x100000001b3;
    }
    assert_int_equal(hash, 0x1469b6c86e235fe);
}

static void quantize_load_and_run(wk_ctx *c) {
    wk_quantize_program(c, path, load_floats(c), 8);
    const wk_program *small = wk_load_program(c, path);
    for (int i = 0; i < 2; i++) run(c, small);
    wk_program_bytes(c, small);
    run(c, wk_load_program(c, path, WK_INTERPRET));
}

static void every_allocation_may_fail(void **state) {
    (void)state;
    fail_each_allocation(quantize_load_and_run);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(a_program_is_quantised_and_runs),
        CONTEXT_TEST(wrong_arguments_are_refused),
        CONTEXT_TEST(any_machines_file_runs),
        CONTEXT_TEST(every_instruction_set_has_the_same_bits),
        CONTEXT_TEST(every_allocation_may_fail),
    };
    close(mkstemp(path));
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    unlink(path);
    return failures;
}
