/** The fused kernels of neural networks and their composites, against plain references. */
#include "cpu/backend.h"
#include "support.h"
#include "tensor/backend.h"
#include "tensor/primitives/nn.h"

#include <float.h>
#include <math.h>

typedef struct {
    wk_dtype dtype;
    double epsilon, huge, tiny;
} format;

static const format formats[] = {{WK_FLOAT32, 0x1p-23, 0x1p120, 0x1p-120},
                                 {WK_FLOAT64, 0x1p-52, 0x1p1000, 0x1p-1000},
                                 {WK_FLOAT16, 0x1p-13, 0x1p8, 0x1p-8},
                                 {WK_BFLOAT16, 0x1p-10, 0x1p120, 0x1p-120}};

/** A copy on a back end that is the CPU's without its fused kernels. */
static wk_tensor *unfused(wk_ctx *c, wk_tensor *self) {
    static wk_backend backend;
    backend = wk_cpu_backend;
    for (int i = WK_PRIMITIVE_SOFTMAX; i < WK_PRIMITIVE_COUNT; i++) backend.prepare[i] = NULL;
    wk_tensor *copy = wk_tensor_new(c, &backend, self->dtype, self->ndim, self->sizes, NULL);
    return wk_copy_(c, copy, self);
}

static double *values_of(wk_ctx *c, wk_tensor *self) {
    assert_ok(c);
    return wk_mutable_data(c, wk_clone(c, wk_contiguous(c, wk_to_dtype(c, self, WK_FLOAT64))));
}

/** Multiples of 1/16 from -4 to 4, plus an offset, times a unit. */
static wk_tensor *sample(wk_ctx *c, wk_dtype dtype, const int64_t *sizes, size_t ndim,
                         double offset, double unit) {
    static uint64_t state = 1;
    wk_tensor *x = wk_empty(c, sizes, ndim, WK_DTYPE(WK_FLOAT64));
    double *values = wk_mutable_data(c, x);
    for (int64_t i = 0; values && i < wk_numel(x); i++)
        values[i] = ((double)(next_random(&state) % 129) / 16 - 4 + offset) * unit;
    return wk_to_dtype(c, x, dtype);
}

static void assert_near(double got, long double want, long double tolerance) {
    if (isnan(want) ? !isnan(got) : got != want && !(fabsl(got - want) <= tolerance))
        fail_msg("got %.17g for %.17Lg", got, want);
}

static void check_softmax(wk_ctx *c, wk_tensor *x, const format *f) {
    int64_t length = wk_size(c, x, 1), inner = wk_size(c, x, 2);
    const double *in = values_of(c, x), *plain = values_of(c, wk_softmax(c, x, 1));
    const double *logs = values_of(c, wk_log_softmax(c, x, 1));
    for (int64_t line = 0; line < wk_size(c, x, 0) * inner; line++) {
        int64_t first = line / inner * length * inner + line % inner, end = first + length * inner;
        long double peak = -INFINITY, sum = 0;
        for (int64_t i = first; i < end; i += inner) peak = fmaxl(peak, in[i]);
        for (int64_t i = first; i < end; i += inner) sum += exp((double)(in[i] - peak));
        long double log_sum = logl(sum);
        for (int64_t i = first; i < end; i += inner) {
            long double share = exp((double)(in[i] - peak)) / sum, log = in[i] - peak - log_sum;
            assert_near(plain[i], share,
                        8 * f->epsilon * share + (f->dtype == WK_FLOAT16) * 0x1p-24);
            assert_near(logs[i], log, isinf(log) ? 0 : 8 * f->epsilon * (1 - log));
        }
    }
}

static void softmax_across_every_edge(void **state) {
    wk_ctx *c = *state;
    static const int64_t shapes[][3] = {{3, 1, 1},    {35, 5, 1},   {17, 16, 1},  {17, 127, 1},
                                        {3, 2048, 1}, {2, 2049, 1}, {1, 4097, 1}, {2, 1, 19},
                                        {2, 16, 3},   {1, 33, 70},  {1, 2, 1030}};
    for (const format *f = formats; f < formats + WK_COUNT_OF(formats); f++)
        for (size_t i = 0; i < WK_COUNT_OF(shapes); i++) {
            wk_tensor *x = sample(c, f->dtype, shapes[i], 3, i % 2 ? -1000 : 0, 1);
            wk_tensor *odd = wk_clone(c, x);
            wk_fill_(c, wk_select(c, odd, 1, -1), wk_float(c, -INFINITY));
            wk_fill_(c, wk_narrow(c, wk_view(c, odd, WK_LIST(-1)), 0, 0, 1),
                     wk_float(c, i % 3   ? -INFINITY
                                 : i % 2 ? NAN
                                         : INFINITY));
            check_softmax(c, x, f);
            check_softmax(c, odd, f);
            check_softmax(c, unfused(c, odd), f);
            wk_unwind(c, 0, WK_KEEP_NONE);
        }
}

/** The lines of `x` are multiples of `unit`. The weight and the bias may be NULL. */
static void check_norm(wk_ctx *c, wk_tensor *x, wk_tensor *result, bool centers, double unit,
                       wk_tensor *weight, wk_tensor *bias, double tolerance) {
    int64_t length = wk_size(c, x, -1);
    const double *in = values_of(c, x), *out = values_of(c, result);
    const double *w = weight ? values_of(c, weight) : NULL, *b = bias ? values_of(c, bias) : NULL;
    for (int64_t at = 0; at < wk_numel(x); at += length) {
        long double mean = 0, squares = 0, origin = centers ? in[at] / unit : 0;
        for (int64_t i = 0; centers && i < length; i++) mean += in[at + i] / unit - origin;
        mean /= length;
        for (int64_t i = 0; i < length; i++) {
            long double deviation = in[at + i] / unit - origin - mean;
            squares += deviation * deviation;
        }
        long double spread = sqrtl(squares / length);
        for (int64_t i = 0; i < length; i++) {
            long double want =
                (in[at + i] / unit - origin - mean) / spread * (w ? w[i] : 1) + (b ? b[i] : 0);
            assert_near(out[at + i], want, tolerance * (4 + fabsl(want)));
        }
    }
}

static void norms_at_any_offset_and_scale(void **state) {
    wk_ctx *c = *state;
    static const int64_t shapes[][2] = {{35, 7}, {3, 32}, {17, 63}, {1, 2048}, {2, 2077}};
    for (const format *f = formats; f < formats + WK_COUNT_OF(formats); f++)
        for (size_t i = 0; i < 4 * WK_COUNT_OF(shapes); i++) {
            const int64_t *shape = shapes[i / 4];
            double unit = i % 4 == 2 ? f->huge : i % 4 == 3 ? f->tiny : 1;
            double offset = i % 4 == 1 ? 0x1p-7 / f->epsilon : 0, tolerance = 8 * f->epsilon;
            wk_tensor *x = sample(c, f->dtype, shape, 2, offset, unit), *same = unfused(c, x);
            wk_tensor *w = i % 3 ? sample(c, f->dtype, shape + 1, 1, 0, 0.25) : NULL;
            wk_tensor *b = i % 5 > 1 ? sample(c, f->dtype, shape + 1, 1, 0, 1) : NULL;
            for (int pass = 0; pass < 2; pass++, x = same) {
                check_norm(c, x, wk_rms_norm(c, x, shape + 1, 1, WK_WEIGHT(w), WK_EPS(0)), false,
                           unit, w, NULL, tolerance);
                // The composite rounds the mean to the compute dtype.
                check_norm(c, x,
                           wk_layer_norm(c, x, shape + 1, 1, WK_WEIGHT(w), WK_BIAS(b), WK_EPS(0)),
                           true, unit, w, b, tolerance + pass * offset * f->epsilon);
            }
            wk_tensor *groups = wk_unsqueeze(c, sample(c, f->dtype, shape, 2, 0, unit), 1);
            for (int pass = 0; pass < 2; pass++, groups = unfused(c, groups))
                check_norm(c, groups, wk_group_norm(c, groups, 1, WK_EPS(0)), true, unit, NULL,
                           NULL, tolerance);
            wk_unwind(c, 0, WK_KEEP_NONE);
        }
}

static void equal_elements_normalise_to_zeros(void **state) {
    wk_ctx *c = *state;
    static const double values[] = {0, 0.1, -12345.678, 3e38, 1e-30, 1e-44};
    for (size_t i = 0; i < WK_COUNT_OF(values); i++) {
        wk_tensor *x = wk_full(c, WK_LIST(2, 2999), wk_float(c, values[i]));
        assert_values(c, wk_count_nonzero(c, wk_layer_norm(c, x, WK_LIST(2999))), 0);
    }
}

static void no_result_depends_on_the_threads(void **state) {
    wk_ctx *c = *state;
    wk_tensor *line = wk_sin(c, sample(c, WK_FLOAT32, WK_LIST(1, 100003), 0, 1)), *results[2][3];
    wk_tensor *columns = wk_view(c, wk_narrow(c, line, 1, 0, 100000), WK_LIST(100, 1000));
    for (int i = 0; i < 2; i++) {
        wk_set_threads(c, 1 + 2 * i);
        results[i][0] = wk_softmax(c, line, 1);
        results[i][1] = wk_layer_norm(c, wk_add(c, line, wk_int(c, 9)), WK_LIST(100003));
        results[i][2] = wk_softmax(c, columns, 0);
    }
    for (int i = 0; i < 3; i++) assert_true(wk_equal(c, results[0][i], results[1][i]));
}

static long double softplus(long double x) { return fmaxl(x, 0) + log1pl(expl(-fabsl(x))); }

static void activations_keep_their_tails(void **state) {
    wk_ctx *c = *state;
    for (const format *f = formats; f < formats + WK_COUNT_OF(formats); f++) {
        wk_tensor *x = wk_linspace(c, wk_int(c, -110), wk_int(c, 30), 1001, WK_DTYPE(f->dtype));
        wk_tensor *results[] = {wk_gelu(c, x),
                                wk_gelu(c, x, WK_APPROXIMATE("tanh")),
                                wk_silu(c, x),
                                wk_mish(c, x),
                                wk_softplus(c, x, WK_THRESHOLD(99)),
                                wk_logsigmoid(c, x),
                                wk_elu(c, x),
                                wk_relu(c, x),
                                wk_leaky_relu(c, x, WK_NEGATIVE_SLOPE(0.25)),
                                wk_hardswish(c, x)};
        const double *in = values_of(c, x),
                     *out = values_of(c, wk_stack(c, results, WK_COUNT_OF(results), WK_DIM(1)));
        // The reference is no better than a double where a long double is one.
        double epsilon = f->dtype == WK_FLOAT64 && LDBL_MANT_DIG == 53 ? 0x1p-42 : f->epsilon;
        double floor = f->dtype == WK_FLOAT64   ? 0x1p-1072
                       : f->dtype == WK_FLOAT16 ? 0x1p-24
                       : f->dtype == WK_FLOAT32 ? 0x1p-147
                                                : 0x1p-133;
        for (int i = 0; i < 1001; i++) {
            long double v = in[i], z = sqrtl(8 / acosl(-1)) * (v + 0.044715L * v * v * v);
            long double wants[] = {v * erfcl(-v / sqrtl(2)) / 2,
                                   v / (1 + expl(-z)),
                                   v / (1 + expl(-v)),
                                   v * tanhl(softplus(v)),
                                   softplus(v),
                                   -softplus(-v),
                                   v > 0 ? v : expm1l(v),
                                   fmaxl(v, 0),
                                   v > 0 ? v : v / 4,
                                   v * fminl(fmaxl(v + 3, 0), 6) / 6};
            for (size_t k = 0; k < WK_COUNT_OF(wants); k++)
                assert_near(*out++, wants[k], 5 * epsilon * fabsl(wants[k]) + floor);
        }
    }
}

static void take_further_paths(wk_ctx *c) {
    wk_set_threads(c, 2);
    wk_softmax(c, wk_zeros(c, WK_LIST(1 << 15)), 0);
    wk_tensor *x = sample(c, WK_FLOAT16, WK_LIST(2, 2, 3, 3), 0, 1);
    wk_group_norm(c, wk_contiguous(c, x, WK_MEMORY_FORMAT(WK_CHANNELS_LAST)), 1);
    wk_pad(c, x, WK_LIST(2, -1, 1, 2), WK_MODE("reflect"));
    wk_tensor *classes = wk_ones(c, WK_LIST(2, 3, 3), WK_DTYPE(WK_INT64));
    wk_cross_entropy(c, x, classes, WK_WEIGHT(wk_ones(c, WK_LIST(2))), WK_LABEL_SMOOTHING(0.1));
    wk_embedding(c, classes, wk_ones(c, WK_LIST(2, 3)), WK_MAX_NORM(1));

    wk_tensor *running = wk_zeros(c, WK_LIST(2, 2));
    if (!running) return;
    const float *statistics = wk_data(running);
    bool done = wk_batch_norm(c, x, wk_select(c, running, 0, 0), wk_select(c, running, 0, 1),
                              WK_TRAINING) != NULL;
    assert_int_equal(statistics[3] != 0, done);
    assert_true(done || statistics[0] == 0);
}

static void failed_allocations_change_nothing(void **state) {
    (void)state;
    fail_each_allocation(take_further_paths);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(softmax_across_every_edge),
        CONTEXT_TEST(norms_at_any_offset_and_scale),
        CONTEXT_TEST(equal_elements_normalise_to_zeros),
        CONTEXT_TEST(no_result_depends_on_the_threads),
        CONTEXT_TEST(activations_keep_their_tails),
        CONTEXT_TEST(failed_allocations_change_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
