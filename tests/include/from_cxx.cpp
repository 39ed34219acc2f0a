/** The header's macros compile as C++ and mean the same. */
extern "C" { // not needed, but a common habit
#include <wick/wick.h>
}

#include <cstdio>
#include <vector>

static bool lists_take_any_type_of_number(wk_ctx *c) {
    std::vector<float> v(3);
    int twice = 2;
    auto next = [count = 0]() mutable { return ++count; };
    wk_tensor *x = wk_ones(c, WK_LIST(next(), next(), v.size(), 4u)); // each once, and in order
    x = wk_interpolate(c, x, WK_SCALE_FACTOR(twice, v.size()));
    x = wk_sum(c, x, WK_DIM(v.size() - 3, -3));
    return next() == 3 && wk_size(c, x, 0) == 6 && wk_size(c, x, 1) == 12 &&
           wk_item_float(c, wk_max(c, x)) == 2;
}

int main() {
    wk_ctx *c = wk_ctx_new(nullptr);
    size_t mark = wk_mark(c);
    int rows = 2;
    wk_tensor *x = wk_ones(c, WK_LIST(rows, 3), WK_DTYPE(WK_FLOAT64)), *exponent;
    x = wk_add(c, x, wk_add(c, x, x, WK_ALPHA(0.5)), WK_ALPHA(2));
    wk_add_(c, x, x, WK_ALPHA(wk_int(c, 2)));
    wk_list *parts = wk_split(c, wk_cat(c, WK_TENSORS(x, x)), 2, WK_DIM(1));
    wk_tensor *y =
        wk_index(c, wk_cat(c, WK_ITEMS(parts), WK_DIM(-1)), WK_INDEX(WK_FROM(3), WK_AT(2)));
    wk_frexp(c, y, &exponent, WK_OUTS(y, wk_empty(c, WK_LIST(0))));
    wk_unwind(c, mark, WK_KEEP(y, exponent));

    bool right =
        wk_item_float(c, (wk_neg)(c, y, nullptr)) == -0.75 && wk_item_int(c, exponent) == 4;
    right &= lists_take_any_type_of_number(c);
    std::puts(wk_message(c));
    wk_ctx_free(c);
    return !right;
}
