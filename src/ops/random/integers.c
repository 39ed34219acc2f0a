/** Uniformly distributed integers, and permutations. */
#include "ops/random/random.h"

#include <wick/ops.h>

/** An element is drawn from one 32-bit word if fewer than this many of the word's values must be
 *  rejected (1 in 256), and otherwise from two. */
enum { TOLERABLE_REJECTIONS = 1 << 24 };

static wk_law integer_law(wk_int128 first, wk_int128 last) {
    wk_law law = {
        .distribution = WK_INTEGERS, .first = (uint64_t)first, .reach = (uint64_t)(last - first)};
    uint64_t span = law.reach + 1; // 0 for 2^64
    if (law.reach <= UINT32_MAX) law.rejected = (UINT64_C(1) << 32) % span;
    law.is_wide = law.reach > UINT32_MAX || law.rejected >= TOLERABLE_REJECTIONS;
    if (law.is_wide) law.rejected = span ? -span % span : 0;
    return law;
}

wk_tensor *wk_random_keys(wk_ctx *c, wk_tensor *self, wk_generator *generator) {
    wk_law law = integer_law(0, UINT64_MAX);
    return self ? wk_draw(c, self, &law, generator) : NULL;
}

wk_int128 wk_last_whole_number(wk_dtype dtype) {
    if (dtype == WK_BOOL) return 1;
    if (wk_dtype_is_float(dtype)) return (int64_t)(2 / wk_dtype_epsilon(dtype));
    return UINT64_MAX >> (64 - 8 * wk_item_size(dtype) + wk_dtypes[dtype].is_signed);
}

static wk_text integer_text(wk_int128 x) {
    wk_number number = x < 0 ? wk_arg_int(0, (int64_t)x) : wk_arg_uint(0, (uint64_t)x);
    return wk_number_text(&number);
}

/** Floats are drawn as int64, so they reach no further than that. */
static bool check_bound(wk_ctx *c, const char *name, wk_int128 bound, wk_dtype dtype) {
    wk_int128 most = dtype == WK_FLOAT16        ? (int64_t)wk_dtype_greatest(dtype)
                     : wk_dtype_is_float(dtype) ? INT64_MAX
                                                : wk_last_whole_number(dtype);
    wk_int128 least = dtype == WK_FLOAT16 ? -most : wk_dtypes[dtype].is_signed ? -most - 1 : 0;
    return (bound >= least && bound <= most) ||
           wk_fail(c, WK_EVALUE, "%s is %s, which is out of bounds for %s", name,
                   integer_text(bound).chars, wk_dtype_name(dtype));
}

wk_int128 wk_held_below(wk_int128 x, wk_dtype dtype) {
    wk_int128 step = 1;
    for (wk_int128 reach = wk_last_whole_number(dtype); x > reach || x < -reach; reach *= 2)
        step *= 2;
    return x & -step;
}

/** Moves the bounds inward to numbers of the dtype, so that rounding takes no draw past them. */
static bool fit_to_float(wk_ctx *c, wk_dtype dtype, wk_int128 *first, wk_int128 *last) {
    wk_int128 whole = wk_last_whole_number(dtype);
    if (*first >= -whole && *last <= whole) return true;
    wk_int128 low = -wk_held_below(-*first, dtype), high = wk_held_below(*last, dtype);
    if (low > high)
        return wk_fail(c, WK_EVALUE, "%s holds no integer from %s to %s", wk_dtype_name(dtype),
                       integer_text(*first).chars, integer_text(*last).chars);
    wk_warn(c, "%s holds every integer only up to %s in size; draws beyond that are rounded",
            wk_dtype_name(dtype), integer_text(whole).chars);
    *first = low;
    *last = high;
    return true;
}

/** From `from` up to but not including `to`. Passes a NULL tensor on. */
static wk_tensor *draw_integers(wk_ctx *c, wk_tensor *self, wk_int128 from, wk_int128 to,
                                wk_generator *generator) {
    if (!self || !wk_check_real(c, self->dtype)) return NULL;
    if (from >= to)
        return wk_fail(c, WK_EVALUE, "the lower bound, %s, must be less than the upper, %s",
                       integer_text(from).chars, integer_text(to).chars);
    wk_int128 last = to - 1;
    if (!check_bound(c, "the lower bound", from, self->dtype) ||
        !check_bound(c, "the upper bound less one", last, self->dtype) ||
        (wk_dtype_is_float(self->dtype) && !fit_to_float(c, self->dtype, &from, &last)))
        return NULL;
    wk_law law = integer_law(from, last);
    return wk_draw(c, self, &law, generator);
}

static bool read_bound(wk_ctx *c, const char *name, const wk_number *number, wk_int128 *bound) {
    *bound = number->kind == WK_KIND_UINT ? (wk_int128)number->as.natural : number->as.integer;
    return wk_number_category(number) == WK_INTEGRAL ||
           wk_fail(c, WK_ETYPE, "argument '%s' must be an integer, not %s", name,
                   wk_number_text(number).chars);
}

wk_tensor *wk_op_random_(wk_ctx *c, wk_tensor *self, const wk_number *from, const wk_number *to,
                         wk_generator *generator) {
    if (!wk_check_real(c, self->dtype)) return NULL;
    wk_int128 low, high = wk_last_whole_number(self->dtype) + 1;
    if (!read_bound(c, "from", from, &low) || (to && !read_bound(c, "to", to, &high))) return NULL;
    return draw_integers(c, self, low, high, generator);
}

wk_tensor *wk_op_randint(wk_ctx *c, int64_t low, int64_t high, wk_ints size,
                         wk_generator *generator, const wk_options *options, wk_tensor *out) {
    wk_tensor *result = wk_begin_result(c, size, options, WK_INT64, out);
    return wk_finish_result(c, draw_integers(c, result, low, high, generator), out);
}

wk_tensor *wk_op_randint_like(wk_ctx *c, wk_tensor *self, int64_t low, int64_t high,
                              wk_generator *generator, const wk_options *options,
                              wk_memory_format memory_format) {
    return draw_integers(c, wk_op_empty_like(c, self, options, memory_format), low, high,
                         generator);
}

wk_tensor *wk_op_randperm(wk_ctx *c, int64_t n, wk_generator *generator, const wk_options *options,
                          wk_tensor *out) {
    wk_ints size = {&n, 1};
    wk_tensor *result = wk_begin_result(c, size, options, WK_INT64, out);
    if (!result || !wk_check_real(c, result->dtype)) return NULL;
    if (n - 1 > wk_last_whole_number(result->dtype))
        return wk_fail(c, WK_EVALUE, "%s does not hold every integer below %" PRId64,
                       wk_dtype_name(result->dtype), n);

    bool is_plain = result != out && result->dtype == WK_INT64;
    wk_options as_keys = wk_options_like(result, WK_INT64);
    wk_tensor *keys = is_plain ? result : wk_new_with(c, size, &as_keys, WK_INT64);
    wk_tensor *order = wk_argsort(c, wk_random_keys(c, keys, generator), WK_STABLE);
    return wk_finish_result(c, is_plain ? order : wk_copy_(c, result, order), out);
}
