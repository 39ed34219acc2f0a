/** Reading images at points. The taps of a vector of points are found once for all channels. */
#include "cpu/nn/layers.h"
#include "cpu/pointwise/kernels/loops.h"
#include "simd/products.h"

enum { MAX_AXIS_TAPS = 4, MAX_TAPS = 16 };

/** A tap in the padding of zeros has the sign bit set in the offset of some pixel. */
typedef struct {
    int count;
    ints offsets[MAX_TAPS];
    vec weights[MAX_TAPS];
} taps;

/** Brings a position inside the image, unless the padding is zeros. */
WK_INLINE vec folded(const wk_sample_problem *p, vec x, T size) {
    if (p->padding == WK_BEYOND_ZEROS) return x;
    if (p->padding == WK_BEYOND_REFLECTION && size > 1) {
        const T edge = p->align_corners ? 0 : (T)-0.5, period = 2 * (size - p->align_corners);
        x = vabs(x - edge);
        x -= vfloor(x / period) * period;
        x = vselect(vlt(period - x, x), period - x, x) + edge;
    }
    return vclamp(x, splat(0), splat(size - 1));
}

WK_INLINE vec cubic_near(vec t) {
    return ((T)(WK_CUBIC_SLOPE + 2) * t - (T)(WK_CUBIC_SLOPE + 3)) * t * t + 1;
}

/** At a distance of 1 + t. */
WK_INLINE vec cubic_far(vec t) { return (T)WK_CUBIC_SLOPE * t * (1 - t) * (1 - t); }

/** Replaces each tap with one for each of this axis's. */
WK_INLINE void add_axis(const wk_sample_problem *p, int axis, vec coordinate, taps *all) {
    const T size = (T)p->sizes[axis];
    vec x = p->align_corners ? (coordinate + 1) * ((size - 1) / 2)
                             : (coordinate + 1) * (size / 2) - (T)0.5;
    if (p->mode != WK_SAMPLE_CUBIC) x = folded(p, x, size);
    if (p->padding != WK_BEYOND_REFLECTION) x = vclamp(x, splat(-3), splat(size + 2));
    vec first = p->mode == WK_SAMPLE_NEAREST ? vround(x) : vfloor(x);
    const vec t = x - first;
    vec weights[MAX_AXIS_TAPS] = {1 - t, t};
    int count = 2;
    if (p->mode == WK_SAMPLE_NEAREST) {
        count = 1, weights[0] = splat(1);
    } else if (p->mode == WK_SAMPLE_CUBIC) {
        count = 4, first -= 1;
        weights[0] = cubic_far(t), weights[1] = cubic_near(t);
        weights[2] = cubic_near(1 - t), weights[3] = cubic_far(1 - t);
    }
    for (int k = count - 1; k >= 0; k--) {
        vec place = first + (T)k;
        if (p->mode == WK_SAMPLE_CUBIC) place = folded(p, place, size);
        const mask is_inside = vge(place, splat(0)) & vlt(place, splat(size));
        const ints offsets = __builtin_convertvector(vselect(is_inside, place, splat(0)), ints) *
                             (signed_T)p->strides[axis];
        const ints outside = (ints)vselect(is_inside, splat(0), (vec)splat_bits(SIGN_BIT));
        for (int i = 0; i < all->count; i++) {
            all->offsets[k * all->count + i] = (all->offsets[i] + offsets) | outside;
            all->weights[k * all->count + i] = all->weights[i] * weights[k];
        }
    }
    all->count *= count;
}

static const T zeros[LANES];

/** For dense channels: a tap is one load for LANES of them, and the results are transposed. */
WK_INLINE void read_channels(const taps *all, const T *image, T *result, int64_t pitch,
                             int64_t points) {
    vec sums[LANES];
    WK_UNROLL
    for (int i = 0; i < LANES; i++) sums[i] = splat(0);
    for (int k = 0; k < all->count; k++) {
        const signed_T *offsets = (const signed_T *)&all->offsets[k];
        const T *weights = (const T *)&all->weights[k];
        WK_UNROLL
        for (int i = 0; i < LANES; i++)
            sums[i] = vmultiply_add(splat(weights[i]),
                                    vload(offsets[i] < 0 ? zeros : image + offsets[i]), sums[i]);
    }
    vtranspose_square(sums);
    WK_UNROLL
    for (int i = 0; i < LANES; i++) vstore_first(result + i * pitch, sums[i], points);
}

/** For any strides. The pixels gather in memory, which is faster than inserting each in a lane. */
WK_INLINE vec read_channel(const taps *all, const T *image) {
    T values[MAX_TAPS][LANES];
    for (int k = 0; k < all->count; k++) {
        const volatile signed_T *offsets = (const volatile signed_T *)&all->offsets[k];
        volatile T *target = values[k]; // or gcc would insert them after all
        WK_UNROLL
        for (int i = 0; i < LANES; i++) target[i] = image[offsets[i] & INT32_MAX];
    }
    vec sums = splat(0);
    for (int k = 0; k < all->count; k++) {
        const mask is_outside = vlt_ints(all->offsets[k], (ints){0});
        sums =
            vmultiply_add(all->weights[k], vselect(is_outside, splat(0), vload(values[k])), sums);
    }
    return sums;
}

WK_INLINE vec coordinates(const T *points, int dims, int axis, int64_t count) {
    if (dims == 2 && count == LANES) {
        const vec low = vload(points), high = vload(points + LANES);
        return axis ? vodds(low, high) : vevens(low, high);
    }
    T values[LANES] = {0};
    for (int64_t i = 0; i < count; i++) values[i] = points[i * dims + axis];
    return vload(values);
}

static void sample_vector(const wk_layer_job *job, int64_t image, int64_t first) {
    const wk_sample_problem *p = (const wk_sample_problem *)job->problem;
    const int64_t count = wk_imin(LANES, p->points - first);
    const T *points = (const T *)job->operands[WK_SAMPLE_POINTS];
    points += (image * p->points + first) * p->dims;
    taps all;
    all.count = 1, all.offsets[0] = (ints){0}, all.weights[0] = splat(1);
    for (int axis = 0; axis < p->dims; axis++)
        add_axis(p, axis, coordinates(points, p->dims, axis, count), &all);

    const T *source = (const T *)job->operands[WK_SAMPLE_IMAGES] + image * p->image_stride;
    T *result = (T *)job->operands[WK_SAMPLE_RESULT] + image * p->channels * p->points + first;
    if (p->channel_stride == 1 && p->channels >= LANES) {
        for (int64_t next = 0; next < p->channels; next += LANES) {
            const int64_t i = wk_imin(next, p->channels - LANES); // the last ones may overlap
            read_channels(&all, source + i, result + i * p->points, p->points, count);
        }
        return;
    }
    for (int64_t i = 0; i < p->channels; i++)
        vstore_first(result + i * p->points, read_channel(&all, source + i * p->channel_stride),
                     count);
}

static void sample_points(void *context, int64_t begin, int64_t end) {
    const wk_layer_job *job = context;
    const int64_t points = ((const wk_sample_problem *)job->problem)->points;
    const int64_t runs = wk_divide_up(points, WK_POINTS_RUN);
    for (int64_t item = begin; item < end; item++) {
        const int64_t first = item % runs * WK_POINTS_RUN;
        for (int64_t i = first; i < wk_imin(first + WK_POINTS_RUN, points); i += LANES)
            sample_vector(job, item / runs, i);
    }
}

void WK_REGISTER(wk_cpu_kernels *kernels) {
    kernels->nn->sample_points[WK_T_DTYPE] = sample_points;
}
