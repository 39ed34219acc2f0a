/** Convolution and pooling against plain loops: each kernel, and the composites. The elements are
 *  small whole numbers, so every sum is exact. */
#include "support.h"

#include "tensor/backend.h"
#include "tensor/tensor.h"

#include <math.h>

typedef struct {
    int64_t batch, inputs, outputs, height, width, taps, stride, padding, dilation, groups;
} layer;

typedef struct {
    wk_dtype dtype;
    wk_memory_format format;
    bool has_kernels;
} variant;

static const variant variants[] = {
    {WK_FLOAT32, WK_CONTIGUOUS_FORMAT, true}, {WK_FLOAT32, WK_CHANNELS_LAST, true},
    {WK_FLOAT64, WK_CONTIGUOUS_FORMAT, true}, {WK_FLOAT64, WK_CHANNELS_LAST, true},
    {WK_FLOAT32, WK_CHANNELS_LAST, false},    {WK_INT64, WK_CONTIGUOUS_FORMAT, true},
};

static wk_tensor *whole_numbers(wk_ctx *c, const int64_t *sizes, size_t ndim) {
    static uint64_t state = 1;
    wk_tensor *x = wk_empty(c, sizes, ndim, WK_DTYPE(WK_FLOAT64));
    double *data = wk_mutable_data(c, x);
    for (int64_t i = 0; data && i < wk_numel(x); i++)
        data[i] = (double)(next_random(&state) % 9) - 4;
    return x;
}

static double *elements(wk_tensor *x) { return (double *)wk_tensor_data(x); }

/** A copy, on a back end that lacks the kernels if the variant says so. */
static wk_tensor *as_variant(wk_ctx *c, wk_tensor *x, variant v) {
    static wk_backend plain;
    plain = *wk_backend_of(x);
    plain.prepare[WK_PRIMITIVE_CONVOLVE] = plain.prepare[WK_PRIMITIVE_POOL] = NULL;
    x = wk_clone(c, wk_to_dtype(c, x, v.dtype), WK_MEMORY_FORMAT(v.format));
    if (!v.has_kernels) x->storage->backend = &plain;
    return x;
}

static void assert_same(wk_ctx *c, wk_tensor *got, wk_tensor *want) {
    got = wk_to_dtype(c, got, WK_FLOAT64);
    assert_ok(c);
    check_shape(got, want->sizes, 4, __FILE__, __LINE__);
    assert_true(wk_allclose(c, got, want, WK_RTOL(0), WK_ATOL(0), WK_EQUAL_NAN));
}

static wk_tensor *new_result(wk_ctx *c, const layer *l) {
    const int64_t lost = (l->taps - 1) * l->dilation + 1 - 2 * l->padding;
    return wk_zeros(c,
                    WK_LIST(l->batch, l->outputs, (l->height - lost) / l->stride + 1,
                            (l->width - lost) / l->stride + 1),
                    WK_DTYPE(WK_FLOAT64));
}

/** Where in its plane a tap of output element i reads, or -1 in the padding. */
static int64_t place_of(const layer *l, const wk_tensor *out, int64_t i, int64_t tap) {
    int64_t y =
        i / out->sizes[3] % out->sizes[2] * l->stride + tap / l->taps * l->dilation - l->padding;
    int64_t x = i % out->sizes[3] * l->stride + tap % l->taps * l->dilation - l->padding;
    return y >= 0 && y < l->height && x >= 0 && x < l->width ? y * l->width + x : -1;
}

static wk_tensor *plain_convolution(wk_ctx *c, const layer *l, const double *x,
                                    const double *weight, const double *bias) {
    wk_tensor *out = new_result(c, l);
    const int64_t area = l->taps * l->taps, inputs = l->inputs / l->groups,
                  plane = l->height * l->width;
    for (int64_t i = 0; i < wk_numel(out); i++) {
        const int64_t image = i / out->strides[0], channel = i / out->strides[1] % l->outputs;
        const int64_t first = image * l->inputs + channel / (l->outputs / l->groups) * inputs;
        double sum = bias[channel];
        for (int64_t tap = 0; tap < area; tap++) {
            int64_t place = place_of(l, out, i, tap);
            for (int64_t k = 0; place >= 0 && k < inputs; k++)
                sum += x[(first + k) * plane + place] * weight[(channel * inputs + k) * area + tap];
        }
        elements(out)[i] = sum;
    }
    return out;
}

static void convolution_by_every_method(void **state) {
    static const layer layers[] = {
        {1, 3, 7, 9, 70, 7, 2, 3, 1, 1},   {1, 45, 140, 14, 14, 3, 2, 1, 1, 1},
        {3, 17, 17, 5, 9, 1, 1, 0, 1, 1},  {1, 2, 5, 15, 20, 15, 1, 1, 1, 1},
        {2, 6, 12, 11, 50, 3, 3, 4, 2, 3}, {2, 19, 19, 6, 35, 3, 1, 1, 1, 19},
        {1, 3, 6, 9, 67, 3, 2, 2, 2, 3},   {1, 5, 5, 9, 60, 2, 3, 3, 1, 5},
        {1, 70, 67, 5, 7, 3, 1, 1, 1, 1},  {2, 17, 16, 9, 41, 3, 1, 2, 1, 1},
    };
    wk_ctx *c = *state;
    for (const layer *l = layers; l < layers + WK_COUNT_OF(layers); l++) {
        wk_tensor *x = whole_numbers(c, WK_LIST(l->batch, l->inputs, l->height, l->width));
        wk_tensor *weight =
            whole_numbers(c, WK_LIST(l->outputs, l->inputs / l->groups, l->taps, l->taps));
        wk_tensor *bias = whole_numbers(c, WK_LIST(l->outputs));
        wk_tensor *want = plain_convolution(c, l, elements(x), elements(weight), elements(bias));
        for (const variant *v = variants; v < variants + WK_COUNT_OF(variants); v++)
            assert_same(c,
                        wk_conv2d(c, as_variant(c, x, *v), wk_to_dtype(c, weight, v->dtype),
                                  WK_BIAS(wk_to_dtype(c, bias, v->dtype)), WK_STRIDE(l->stride),
                                  WK_PADDING(l->padding), WK_DILATION(l->dilation),
                                  WK_GROUPS(l->groups)),
                        want);
    }
}

static void an_infinity_stays_one(void **state) {
    wk_ctx *c = *state;
    wk_tensor *x = wk_ones(c, WK_LIST(1, 16, 8, 8));
    wk_assign_(c, x, WK_INDEX(WK_AT(0), WK_AT(3), WK_AT(3), WK_AT(4)), wk_float(c, INFINITY));
    wk_tensor *out = wk_conv2d(c, x, wk_ones(c, WK_LIST(16, 16, 3, 3)));
    assert_values(c, wk_sum(c, wk_isposinf(c, out)), 16 * 9);
    assert_values(c, wk_sum(c, wk_eq(c, out, wk_int(c, 144))), 16 * 27);
}

typedef struct {
    wk_tensor *greatest, *indices, *sums;
} pooled;

static pooled plain_pooling(wk_ctx *c, const layer *l, const double *x) {
    pooled p = {new_result(c, l), new_result(c, l), new_result(c, l)};
    for (int64_t i = 0; i < wk_numel(p.sums); i++) {
        const double *plane = x + i / p.sums->strides[1] * l->height * l->width;
        int64_t best = -1;
        for (int64_t tap = 0; tap < l->taps * l->taps; tap++) {
            int64_t place = place_of(l, p.sums, i, tap);
            if (place < 0) continue;
            if (best < 0 || plane[place] > plane[best] || isnan(plane[place])) best = place;
            elements(p.sums)[i] += plane[place];
        }
        elements(p.greatest)[i] = best < 0 ? -INFINITY : plane[best];
        elements(p.indices)[i] = (double)best;
    }
    return p;
}

static void pooling_in_every_layout(void **state) {
    static const layer layers[] = {
        {1, 5, 5, 40, 70, 3, 1, 1, 1, 1},
        {2, 19, 19, 7, 37, 3, 2, 1, 1, 1},
        {1, 3, 3, 9, 61, 4, 3, 2, 1, 1},
        {3, 17, 17, 6, 33, 2, 2, 0, 3, 1},
    };
    wk_ctx *c = *state;
    for (const layer *l = layers; l < layers + WK_COUNT_OF(layers); l++)
        for (const variant *v = variants; v < variants + WK_COUNT_OF(variants); v++) {
            wk_tensor *x = whole_numbers(c, WK_LIST(l->batch, l->inputs, l->height, l->width));
            for (int64_t i = 0; v->dtype != WK_INT64 && i < wk_numel(x); i += 11)
                elements(x)[i] = i % 3 ? -INFINITY : NAN;
            const pooled want = plain_pooling(c, l, elements(x));
            x = as_variant(c, x, *v);
            const wk_arg keywords[] = {WK_STRIDE(l->stride), WK_PADDING(l->padding),
                                       WK_DILATION(l->dilation), WK_END};
            wk_tensor *indices = NULL;
            assert_same(c, (wk_max_pool2d)(c, x, WK_LIST(l->taps), keywords), want.greatest);
            assert_same(c, (wk_max_pool2d_with_indices)(c, x, WK_LIST(l->taps), &indices, keywords),
                        want.greatest);
            assert_same(c, indices, want.indices);
            if (l->dilation == 1)
                assert_same(c,
                            wk_avg_pool2d(c, x, WK_LIST(l->taps), keywords[0], keywords[1],
                                          WK_DIVISOR_OVERRIDE(1)),
                            want.sums);
        }
}

static void slide_in_every_way(wk_ctx *c) {
    wk_tensor *x = wk_full(c, WK_LIST(1, 16, 5, 6), wk_float(c, INFINITY), WK_DTYPE(WK_FLOAT16));
    wk_tensor *weight = wk_ones(c, WK_LIST(16, 16, 3, 3), WK_DTYPE(WK_FLOAT16)), *indices;
    wk_conv2d(c, x, weight, WK_PADDING(1));
    wk_conv2d(c, wk_contiguous(c, x, WK_MEMORY_FORMAT(WK_CHANNELS_LAST)),
              wk_narrow(c, weight, 1, 0, 1), WK_GROUPS(16));
    wk_avg_pool2d(c, x, WK_LIST(2), WK_CEIL_MODE);
    wk_adaptive_avg_pool2d(c, x, WK_LIST(2, 4));
    wk_max_pool2d_with_indices(c, x, WK_LIST(2), &indices);
    x = wk_full(c, WK_LIST(1, 1, 3), wk_float(c, NAN), WK_REQUIRES_GRAD);
    wk_backward(c, wk_sum(c, wk_square(c, wk_conv1d(c, x, x, WK_PADDING(1)))));
    x = wk_ones(c, WK_LIST(2, 5), WK_DTYPE(WK_INT32));
    wk_max_pool1d_with_indices(c, x, WK_LIST(2), &indices);
    wk_conv1d(c, x, wk_new_ones(c, x, WK_LIST(3, 2, 2)));
}

static void slide_over_volumes_and_back(wk_ctx *c) {
    wk_tensor *x = wk_ones(c, WK_LIST(1, 2, 2, 3, 4), WK_REQUIRES_GRAD);
    wk_tensor *weight = wk_ones(c, WK_LIST(2, 2, 2, 1, 2), WK_REQUIRES_GRAD);
    wk_tensor *y = wk_conv_transpose3d(c, x, weight, WK_STRIDE(1, 1, 2));
    y = wk_max_pool3d(c, wk_conv3d(c, y, weight, WK_PADDING(1)), WK_LIST(2));
    y = wk_avg_pool3d(c, y, WK_LIST(2), WK_STRIDE(1), WK_PADDING(1));
    wk_backward(c, wk_sum(c, wk_adaptive_avg_pool3d(c, y, WK_LIST(2))));
    x = wk_ones(c, WK_LIST(1, 1, 9));
    weight = wk_ones(c, WK_LIST(1, 1, 2));
    wk_conv_transpose1d(c, x, weight, WK_PADDING(3));
    wk_conv1d(c, x, weight, WK_OUT(wk_empty(c, WK_LIST(1, 1, 8))));
}

static void any_allocation_may_fail(void **state) {
    (void)state;
    fail_each_allocation(slide_in_every_way);
    fail_each_allocation(slide_over_volumes_and_back);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(convolution_by_every_method),
        CONTEXT_TEST(an_infinity_stays_one),
        CONTEXT_TEST(pooling_in_every_layout),
        CONTEXT_TEST(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
