/** Functions for ops/testing.toml. */
#include "ops/ops.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <wick/ops.h>

typedef struct {
    const double *rtol, *atol;
    bool equal_nan, check_device, check_dtype, check_stride, separate_parts;
} criteria;

typedef struct {
    double rtol, atol;
} tolerances;

/** How two tensors differ; empty if they are close. */
typedef struct {
    char chars[WK_MESSAGE_BYTES];
} verdict;

/** PyTorch's default tolerances for a dtype. */
static tolerances usual_tolerances(wk_dtype dtype) {
    switch (wk_part_dtype(dtype)) {
    case WK_FLOAT16: return (tolerances){1e-3, 1e-5};
    case WK_BFLOAT16: return (tolerances){1.6e-2, 1e-5};
    case WK_FLOAT32: return (tolerances){1.3e-6, 1e-5};
    case WK_FLOAT64: return (tolerances){1e-7, 1e-7};
    default: return (tolerances){0, 0};
    }
}

static bool choose_tolerances(wk_ctx *c, const criteria *asked, wk_dtype a, wk_dtype b,
                              tolerances *chosen) {
    if (!asked->rtol != !asked->atol)
        return wk_fail(c, WK_EARGUMENT, "give both rtol and atol, or neither; %s is missing",
                       asked->rtol ? "atol" : "rtol");
    tolerances first = usual_tolerances(a), second = usual_tolerances(b);
    *chosen = asked->rtol
                  ? (tolerances){*asked->rtol, *asked->atol}
                  : (tolerances){fmax(first.rtol, second.rtol), fmax(first.atol, second.atol)};
    if (chosen->rtol >= 0 && chosen->atol >= 0) return true;
    return wk_fail(c, WK_EARGUMENT, "rtol and atol must be 0 or more, not %g and %g", chosen->rtol,
                   chosen->atol);
}

static bool differ_in_kind(const wk_tensor *a, const wk_tensor *b, const criteria *asked,
                           verdict *found) {
    wk_text first = wk_ints_text(a->strides, (size_t)a->ndim);
    wk_text second = wk_ints_text(b->strides, (size_t)b->ndim);
    const char *form = "the %s differ: %s, expected %s";
    size_t room = sizeof found->chars;
    if (!wk_has_sizes(a, b->ndim, b->sizes))
        snprintf(found->chars, room, form, "shapes", wk_shape_text(a).chars,
                 wk_shape_text(b).chars);
    else if (asked->check_device && wk_backend_of(a) != wk_backend_of(b))
        snprintf(found->chars, room, form, "devices", wk_device_name(wk_device_of(a)),
                 wk_device_name(wk_device_of(b)));
    else if (asked->check_dtype && a->dtype != b->dtype)
        snprintf(found->chars, room, form, "dtypes", wk_dtype_name(a->dtype),
                 wk_dtype_name(b->dtype));
    else if (asked->check_stride && strcmp(first.chars, second.chars) != 0)
        snprintf(found->chars, room, form, "strides", first.chars, second.chars);
    return found->chars[0];
}

/** A dtype that holds the values of both dtypes, or comes nearest to that. */
static wk_dtype dtype_for_both(wk_dtype a, wk_dtype b) {
    wk_dtype common = wk_promote_types(a, b);
    bool mixes_integers = (wk_category_of(a) == WK_INTEGRAL) != (wk_category_of(b) == WK_INTEGRAL);
    if (!common) return WK_FLOAT64;
    return mixes_integers && wk_category_of(common) >= WK_FLOATING
               ? wk_promote_types(common, WK_FLOAT64)
               : common;
}

/** In float64, and rounded only after the subtraction wherever digits cancel. */
static wk_tensor *integer_distance(wk_ctx *c, wk_tensor *a, wk_tensor *b) {
    wk_dtype common = wk_promote_types(a->dtype, b->dtype), exact = common ? common : WK_UINT64;
    wk_tensor *distance =
        wk_integer_distance(c, wk_to_dtype(c, a, exact), wk_to_dtype(c, b, exact));
    if (common) return distance;
    // uint64 beside a signed integer, which has wrapped if it is negative.
    wk_tensor *x = wk_to_dtype(c, a, WK_FLOAT64), *y = wk_to_dtype(c, b, WK_FLOAT64);
    wk_tensor *has_wrapped = wk_lt(c, wk_minimum(c, x, y), wk_int(c, 0));
    return wk_where(c, has_wrapped, wk_abs(c, wk_sub(c, x, y)), distance);
}

static wk_tensor *find_close(wk_ctx *c, wk_tensor *a, wk_tensor *b, const criteria *asked,
                             tolerances allowed) {
    wk_dtype dtype = dtype_for_both(a->dtype, b->dtype);
    wk_tensor *x = wk_to_dtype(c, a, dtype), *y = wk_to_dtype(c, b, dtype);
    wk_arg options[] = {WK_RTOL(allowed.rtol), WK_ATOL(allowed.atol),
                        WK_EQUAL_NAN_IF(asked->equal_nan), WK_END};
    if (asked->separate_parts && wk_category_of(dtype) == WK_COMPLEX)
        return wk_logical_and(c, (wk_isclose)(c, wk_real(c, x), wk_real(c, y), options),
                              (wk_isclose)(c, wk_imag(c, x), wk_imag(c, y), options));
    if (wk_promote_types(a->dtype, b->dtype)) return (wk_isclose)(c, x, y, options);
    wk_tensor *relative = wk_mul_(c, wk_abs(c, y), wk_float(c, allowed.rtol));
    wk_tensor *limit = wk_add_(c, relative, wk_float(c, allowed.atol));
    return wk_logical_not_(c, wk_gt(c, integer_distance(c, a, b), limit));
}

/** The coordinates of an element, written as a Python tuple. */
static wk_text index_text(const wk_tensor *self, int64_t position) {
    int64_t index[WK_MAX_DIMS];
    for (int d = self->ndim - 1; d >= 0; position /= self->sizes[d--])
        index[d] = position % self->sizes[d];
    wk_text list = wk_ints_text(index, (size_t)self->ndim), text;
    snprintf(text.chars, sizeof text.chars, "(%.*s%s)", (int)strlen(list.chars) - 2, list.chars + 1,
             self->ndim == 1 ? "," : "");
    return text;
}

/** An element as text, with enough digits to tell any two values of its dtype apart. */
static wk_text element_text(wk_ctx *c, wk_tensor *self, int64_t position) {
    wk_number value = wk_zero;
    wk_item(c, wk_select(c, wk_flatten(c, self), 0, position), &value);
    int digits = wk_part_dtype(self->dtype) == WK_FLOAT64 ? 17 : wk_is_half(self->dtype) ? 5 : 9;
    wk_text text = wk_number_text(&value);
    if (value.kind == WK_KIND_FLOAT)
        snprintf(text.chars, sizeof text.chars, "%.*g", digits, value.as.real);
    if (value.kind == WK_KIND_COMPLEX)
        snprintf(text.chars, sizeof text.chars, "%.*g%+.*gj", digits, value.as.parts[0], digits,
                 value.as.parts[1]);
    return text;
}

static void add_greatest(wk_ctx *c, const char *kind, wk_tensor *differences, wk_tensor *close,
                         wk_tensor *a, wk_tensor *b, verdict *found) {
    wk_tensor *place = NULL,
              *mismatches = wk_flatten(c, wk_masked_fill(c, differences, close, wk_int(c, -1)));
    wk_number greatest, position;
    if (!wk_item(c, wk_max_dim(c, mismatches, 0, &place), &greatest) ||
        !wk_item(c, place, &position))
        return;
    size_t used = strlen(found->chars);
    int64_t at = position.as.integer;
    // fabs, or a NaN may show a sign.
    snprintf(found->chars + used, sizeof found->chars - used,
             "; the greatest %s difference is %g, at %.150s: %.60s, expected %.60s", kind,
             fabs(greatest.as.real), index_text(a, at).chars, element_text(c, a, at).chars,
             element_text(c, b, at).chars);
}

static void describe(wk_ctx *c, wk_tensor *a, wk_tensor *b, wk_tensor *close, bool by_parts,
                     verdict *found) {
    wk_dtype dtype = dtype_for_both(a->dtype, b->dtype), wide = wk_promote_types(dtype, WK_FLOAT64);
    wk_tensor *expected = wk_to_dtype(c, b, wide), *absolute, *relative;
    bool are_integers =
        wk_category_of(a->dtype) == WK_INTEGRAL && wk_category_of(b->dtype) == WK_INTEGRAL;
    wk_tensor *gap =
        are_integers ? integer_distance(c, a, b) : wk_sub(c, wk_to_dtype(c, a, wide), expected);
    if (by_parts && wide == WK_COMPLEX128) {
        wk_tensor *real = wk_abs(c, wk_real(c, gap)), *imaginary = wk_abs(c, wk_imag(c, gap));
        absolute = wk_maximum(c, real, imaginary);
        relative = wk_fmax(c, wk_div(c, real, wk_abs(c, wk_real(c, expected))),
                           wk_div(c, imaginary, wk_abs(c, wk_imag(c, expected))));
    } else {
        absolute = wk_abs(c, gap);
        relative = wk_div(c, absolute, wk_abs(c, expected));
    }
    add_greatest(c, "absolute", absolute, close, a, b, found);
    add_greatest(c, "relative", relative, close, a, b, found);
}

/** Compares two tensors. Returns false on an error; a mismatch is not an error. */
static bool judge(wk_ctx *c, wk_tensor *a, wk_tensor *b, const criteria *asked, tolerances *allowed,
                  verdict *found) {
    found->chars[0] = '\0';
    if (!choose_tolerances(c, asked, a->dtype, b->dtype, allowed)) return false;
    if (differ_in_kind(a, b, asked, found)) return true;

    // Differences are measured in float64, so a device that lacks it leaves them to the CPU.
    wk_device device = wk_backend_of(a)->lacks_float64 ? WK_CPU : wk_device_of(a);
    a = wk_to(c, a, WK_DEVICE(device));
    b = wk_to(c, b, WK_DEVICE(device));
    if (!wk_ready(c)) return false;
    wk_tensor *close = find_close(c, a, b, asked, *allowed);
    wk_number matches;
    if (!wk_item(c, wk_count_nonzero(c, close), &matches)) return false;
    int64_t count = wk_tensor_numel(a), mismatches = count - matches.as.integer;
    if (!mismatches) return true;
    snprintf(found->chars, sizeof found->chars,
             "%" PRId64 " / %" PRId64 " elements (%.3g%%) are not within rtol %g and atol %g",
             mismatches, count, 100.0 * (double)mismatches / (double)count, allowed->rtol,
             allowed->atol);
    describe(c, a, b, close, asked->separate_parts, found);
    return wk_ready(c);
}

static bool expect(wk_ctx *c, bool closeness, wk_tensor *a, wk_tensor *b, const criteria *asked,
                   const char *msg) {
    verdict found;
    tolerances allowed;
    if (!judge(c, a, b, asked, &allowed, &found)) return false;
    if (closeness == !found.chars[0]) return true;
    if (!closeness)
        snprintf(found.chars, sizeof found.chars, "every element is within rtol %g and atol %g",
                 allowed.rtol, allowed.atol);
    c->operator_name = NULL; // the message is about the tensors, and dispatch restores the name
    wk_raise(c, WK_EMISMATCH, msg ? msg : found.chars);
    return false;
}

bool wk_op_assert_close(wk_ctx *c, wk_tensor *actual, wk_tensor *expected, const double *rtol,
                        const double *atol, bool equal_nan, bool check_device, bool check_dtype,
                        bool check_stride, bool separate_parts, const char *msg) {
    criteria asked = {rtol,        atol,         equal_nan,     check_device,
                      check_dtype, check_stride, separate_parts};
    return expect(c, true, actual, expected, &asked, msg);
}

bool wk_op_assert_not_close(wk_ctx *c, wk_tensor *actual, wk_tensor *expected, const double *rtol,
                            const double *atol, bool equal_nan, bool check_device, bool check_dtype,
                            bool check_stride, bool separate_parts, const char *msg) {
    criteria asked = {rtol,        atol,         equal_nan,     check_device,
                      check_dtype, check_stride, separate_parts};
    return expect(c, false, actual, expected, &asked, msg);
}
