/** wk_format's contract. The Python tests compare its layout with PyTorch's. */
#include "samples.h"

static void it_fills_a_buffer_as_snprintf_does(void **state) {
    wk_ctx *c = *state;
    const char whole[] = "tensor([[0., 1.],\n        [2., 3.]])";
    wk_tensor *x = counting(c, 2, 2);
    assert_int_equal(wk_format(c, x, NULL, 0), strlen(whole));
    for (size_t capacity = 1; capacity <= sizeof whole; capacity++) {
        char text[sizeof whole + 1];
        memset(text, '#', sizeof text);
        assert_int_equal(wk_format(c, x, text, capacity), strlen(whole));
        assert_memory_equal(text, whole, capacity - 1);
        assert_true(text[capacity - 1] == 0 && text[capacity] == '#');
    }
}

static void the_widest_numbers_are_whole(void **state) {
    wk_ctx *c = *state;
    char text[100];
    wk_format(c, wk_uint(c, UINT64_MAX), text, sizeof text);
    assert_string_equal(text, "tensor(18446744073709551615, dtype=wick.uint64)");
    wk_format(c, wk_int(c, INT64_MIN), text, sizeof text);
    assert_string_equal(text, "tensor(-9223372036854775808)");
    wk_format(c, wk_float(c, -1.7e308), text, sizeof text);
    assert_string_equal(text, "tensor(-1.7000e+308, dtype=wick.float64)");
}

static void a_vast_tensor_has_a_bounded_text(void **state) {
    wk_ctx *c = *state;
    int64_t sizes[12];
    for (int d = 0; d < 12; d++) sizes[d] = 30;
    assert_in_range(wk_format(c, wk_expand(c, wk_int(c, 1), sizes, 12), NULL, 0), 1, 1 << 20);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(it_fills_a_buffer_as_snprintf_does),
        CONTEXT_TEST(the_widest_numbers_are_whole),
        CONTEXT_TEST(a_vast_tensor_has_a_bounded_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
