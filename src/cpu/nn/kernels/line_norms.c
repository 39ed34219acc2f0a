/** layer_norm and rms_norm: one pass to measure a line, and one to write it; and their gradients.
 *
 *  A line is first measured from zero and as it is, which suits nearly all. It is measured again if
 *  its squares leave the range of T, scaled by a power of two, and if its mean is so large that the
 *  variance would cancel, from that mean. */
#include "cpu/nn/kernels/lines.h"

#include <math.h>

// Between these, a mean square loses nothing to underflow, even once the mean is taken out of it.
#define MIN_SAFE (WK_T_BITS == 32 ? 0x1p-50 : 0x1p-800)
#define MAX_SAFE (WK_T_BITS == 32 ? 0x1p120 : 0x1p1000)

/** An element's deviation is x scale - center. Normalised, it is deviation factor + shift. */
typedef struct {
    const stored *x;
    stored *y;
    const T *weight, *bias;
    T scale, center, factor, shift;
} line;

WK_INLINE wk_line_totals run_pass(const wk_lines_job *job, wk_line_pass pass, const line *l,
                                  bool keeps_max) {
    if (job->length <= WK_LINE_BLOCK) return pass(l, 0, job->length);
    return wk_cpu_pass_by_blocks(job, pass, l, keeps_max);
}

WK_INLINE vec deviation(vec x, const line *l, bool is_plain) {
    return is_plain ? x : vfma(x, splat(l->scale), splat(-l->center));
}

WK_INLINE void tally(strip *sums, strip *squares, vec d) {
    add_next(sums, d);
    rotate(squares, vfma(d, d, squares->parts[0]));
}

WK_INLINE wk_line_totals measure(const line *l, int64_t i, int64_t end, bool is_plain) {
    strip sums = {0}, squares = {0};
    for (; is_plain && i + STRIP <= end; i += STRIP) {
        WK_UNROLL
        for (int64_t v = 0; v < STRIP_VECTORS; v++)
            tally(&sums, &squares, vread(l->x + i + v * LANES));
    }
    for (; i + LANES <= end; i += LANES)
        tally(&sums, &squares, deviation(vread(l->x + i), l, is_plain));
    if (i < end) {
        vec d = deviation(vread_first(l->x + i, end - i), l, is_plain);
        tally(&sums, &squares, is_plain ? d : vselect(vfirst_lanes(end - i), d, splat(0)));
    }
    return totals_of(folded(sums), folded(squares));
}

static wk_line_totals measure_elements(const void *l, int64_t begin, int64_t end) {
    return measure(l, begin, end, true);
}

static wk_line_totals measure_deviations(const void *l, int64_t begin, int64_t end) {
    return measure(l, begin, end, false);
}

static wk_line_totals find_max_abs(const void *argument, int64_t i, int64_t end) {
    const line *l = argument;
    vec sizes = splat(0);
    for (; i < end; i += LANES) {
        vec size = vabs(vread_first(l->x + i, wk_imin(LANES, end - i)));
        sizes = vselect(vlt(sizes, size), size, sizes); // ignores NaN
    }
    return (wk_line_totals){max_lane(sizes), 0};
}

WK_INLINE vec normalized(const line *l, int64_t i, int64_t count) {
    return vfma(deviation(read_some(l->x + i, count), l, false), splat(l->factor), splat(l->shift));
}

WK_INLINE void write_vector(const line *l, int64_t i, int64_t count) {
    vec y = normalized(l, i, count);
    if (l->weight && l->bias)
        y = vfma(y, load_some(l->weight + i, count), load_some(l->bias + i, count));
    else if (l->weight)
        y *= load_some(l->weight + i, count);
    else if (l->bias)
        y += load_some(l->bias + i, count);
    write_some(l->y + i, y, count);
}

static wk_line_totals write_results(const void *argument, int64_t i, int64_t end) {
    const line l = *(const line *)argument;
    for (; i + LANES <= end; i += LANES) {
        prefetch_ahead(l.x + i, l.y + i);
        write_vector(&l, i, LANES);
    }
    if (i < end) write_vector(&l, i, end - i);
    return (wk_line_totals){0, 0};
}

typedef struct {
    double mean, mean_square; // of the deviations
} moments;

WK_INLINE moments moments_of(const wk_lines_job *job, wk_line_pass pass, const line *l) {
    wk_line_totals totals = run_pass(job, pass, l, false);
    double length = (double)job->length;
    return (moments){job->centers ? totals.first / length : 0, totals.second / length};
}

WK_INLINE bool is_in_range(moments m, double eps) {
    return m.mean_square + eps >= MIN_SAFE && m.mean_square <= MAX_SAFE;
}

WK_INLINE bool cancels(moments m) { return 2 * m.mean * m.mean > m.mean_square; }

static WK_NOINLINE moments measure_with_care(const wk_lines_job *job, line *l, moments m) {
    if (!is_in_range(m, job->eps)) {
        double size = fmax(run_pass(job, find_max_abs, l, true).first, sqrt(fabs(job->eps)));
        l->scale = (T)ldexp(1, -(int)fmin(fmax(logb(size), 1 - EXPONENT_BIAS), EXPONENT_BIAS - 1));
        m = moments_of(job, measure_deviations, l);
    }
    // If all elements are equal, the second step makes the center exactly their value.
    for (int step = 0; step < 2 && cancels(m); step++) {
        l->center = (T)(l->center + m.mean);
        m = moments_of(job, measure_deviations, l);
    }
    return m;
}

/** Returns 1 / sqrt(variance + eps). */
WK_INLINE double prepare(const wk_lines_job *job, line *l, moments m) {
    double eps = job->eps;
    if (WK_UNLIKELY(!is_in_range(m, eps) || cancels(m))) {
        m = measure_with_care(job, l, m);
        eps = eps * l->scale * l->scale;
        // Equal elements must give zeros, even if scaling has made eps underflow.
        if (job->eps > 0 && eps < MIN_SAFE && m.mean_square == 0) {
            l->factor = 1;
            return 1 / sqrt(job->eps);
        }
    }
    double variance = m.mean_square - m.mean * m.mean;
    double factor = 1 / sqrt((variance < 0 ? 0 : variance) + eps);
    l->factor = (T)factor;
    l->shift = (T)(-m.mean * factor);
    return factor * l->scale;
}

static void normalize_lines(void *argument, int64_t begin, int64_t end) {
    const wk_lines_job *job = argument;
    int64_t group = lines_in_group(job);
    for (int64_t first = begin; first < end; first += group) {
        line lines[MAX_IN_GROUP];
        moments measured[MAX_IN_GROUP];
        int64_t count = wk_imin(group, end - first);
        for (int64_t i = 0, at = first * job->length; i < count; i++, at += job->length) {
            lines[i] = (line){(const stored *)job->input + at, (stored *)job->output + at,
                              job->weight, job->bias, .scale = 1};
            measured[i] = moments_of(job, measure_elements, &lines[i]);
        }
        for (int64_t i = 0; i < count; i++) prepare(job, &lines[i], measured[i]);
        for (int64_t i = 0; i < count; i++) run_pass(job, write_results, &lines[i], false);
    }
}

/** With x' the normalised line and g the gradient of that, the input's gradient is
 *  (g - mean(g) - x' mean(g x')) / sqrt(variance + eps). */
typedef struct {
    line of;
    const stored *grad;
    T *weight_sums;
    T mean, along; // the two means
    T inverse_spread;
} backward_line;

WK_INLINE void tally_gradient(const backward_line *b, int64_t i, int64_t count, strip *sums,
                              strip *products) {
    vec x = vselect(vfirst_lanes(count), normalized(&b->of, i, count), splat(0));
    vec grad = read_some(b->grad + i, count);
    if (b->of.weight) {
        vstore_first(b->weight_sums + i, vfma(grad, x, load_some(b->weight_sums + i, count)),
                     count);
        grad *= load_some(b->of.weight + i, count);
    }
    add_next(sums, grad);
    rotate(products, vfma(grad, x, products->parts[0]));
}

static wk_line_totals measure_gradient(const void *argument, int64_t i, int64_t end) {
    const backward_line b = *(const backward_line *)argument;
    strip sums = {0}, products = {0};
    for (; i + LANES <= end; i += LANES) tally_gradient(&b, i, LANES, &sums, &products);
    if (i < end) tally_gradient(&b, i, end - i, &sums, &products);
    return totals_of(folded(sums), folded(products));
}

WK_INLINE void write_gradient_vector(const backward_line *b, int64_t i, int64_t count) {
    vec grad = read_some(b->grad + i, count);
    if (b->of.weight) grad *= load_some(b->of.weight + i, count);
    vec rest = vfma(normalized(&b->of, i, count), splat(-b->along), grad - b->mean);
    write_some(b->of.y + i, rest * b->inverse_spread, count);
}

static wk_line_totals write_gradient(const void *argument, int64_t i, int64_t end) {
    const backward_line b = *(const backward_line *)argument;
    for (; i + LANES <= end; i += LANES) {
        prefetch_ahead(b.of.x + i, b.of.y + i);
        write_gradient_vector(&b, i, LANES);
    }
    if (i < end) write_gradient_vector(&b, i, end - i);
    return (wk_line_totals){0, 0};
}

static void normalize_backward(void *argument, int64_t begin, int64_t end) {
    const wk_lines_job *job = argument;
    const int64_t length = job->length;
    for (int64_t i = begin * job->lines_in_part; i < wk_imin(end * job->lines_in_part, job->outer);
         i++) {
        backward_line b = {.of = {(const stored *)job->input + i * length,
                                  (stored *)job->output + i * length, job->weight, .scale = 1},
                           .grad = (const stored *)job->grad + i * length};
        if (job->weight) b.weight_sums = (T *)job->weight_sums + i / job->lines_in_part * length;
        b.inverse_spread = (T)prepare(job, &b.of, moments_of(job, measure_elements, &b.of));
        const wk_line_totals totals = wk_cpu_pass_by_blocks(job, measure_gradient, &b, false);
        b.mean = job->centers ? (T)(totals.first / (double)length) : 0;
        b.along = (T)(totals.second / (double)length);
        write_gradient(&b, 0, length);
    }
}

/** Normalises lines whose means and scales are given. */
static void standardize_lines(void *argument, int64_t begin, int64_t end) {
    const wk_lines_job *job = argument;
    int64_t next[3];
    for (int i = 0; i < 3; i++) next[i] = begin % job->statistics[i].count;
    for (int64_t at = begin * job->length; at < end * job->length; at += job->length) {
        T values[3];
        for (int i = 0; i < 3; i++) {
            values[i] = ((const T *)job->statistics[i].values)[next[i]];
            if (++next[i] == job->statistics[i].count) next[i] = 0;
        }
        line l = {(const stored *)job->input + at,
                  (stored *)job->output + at,
                  .scale = 1,
                  .center = values[0],
                  .factor = values[1],
                  .shift = values[2]};
        run_pass(job, write_results, &l, false);
    }
}

void WK_REGISTER(wk_cpu_kernels *kernels) {
    kernels->nn->standardize_lines[WK_T_DTYPE] = standardize_lines;
    kernels->nn->normalize_lines[WK_T_DTYPE] = normalize_lines;
    kernels->nn->normalize_backward[WK_T_DTYPE] = normalize_backward;
}
