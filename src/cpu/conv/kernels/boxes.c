/** The maximum of each of some boxes at uneven places. A work item is one image's row of boxes, for
 *  one channel or, if channels are dense, for all. */
#include "cpu/conv/kernels.h"
#include "simd/max.h"
#include "simd/products.h"

void WK_REGISTER(wk_cpu_kernels *kernels);

enum { MIN_VECTOR_WIDTH = 6 }; // of a box whose rows are worth finding the best lane for

typedef struct {
    wk_span along[WK_SPATIAL_AXES];
} box;

/** The starts are clamped, since another thread may have written to them. */
WK_INLINE wk_span span_of(const wk_box_job *job, int axis, int64_t plane, int64_t number) {
    const wk_box_problem *p = job->problem;
    const int64_t length = p->input_sizes[WK_FIRST_SPATIAL_DIM + axis], count = p->counts[axis];
    const int64_t *starts = (const int64_t *)job->operands[WK_BOX_STARTS + axis];
    if (!starts) return wk_adaptive_window(length, count, number);
    const int64_t start =
        wk_imin(wk_imax(starts[plane * count + number], 0), length - p->taps[axis]);
    return (wk_span){start, start + p->taps[axis]};
}

WK_INLINE int64_t place_of(const wk_box_problem *p, int64_t z, int64_t y, int64_t x) {
    const int64_t *sizes = p->input_sizes + WK_FIRST_SPATIAL_DIM;
    return (z * sizes[WK_AXIS_H] + y) * sizes[WK_AXIS_W] + x;
}

WK_INLINE const T *pixel_at(const wk_box_problem *p, const T *plane, int64_t z, int64_t y,
                            int64_t x) {
    const int64_t *strides = p->input_strides + WK_FIRST_SPATIAL_DIM;
    return plane + z * strides[WK_AXIS_D] + y * strides[WK_AXIS_H] + x * strides[WK_AXIS_W];
}

static int64_t search_elements(const wk_box_problem *p, const T *plane, const box *b) {
    const int64_t step = p->input_strides[WK_IMAGE_DIMS - 1];
    const wk_span *along = b->along, row = along[WK_AXIS_W];
    int64_t found = place_of(p, along[WK_AXIS_D].begin, along[WK_AXIS_H].begin, row.begin);
    T best = LOWEST;
    for (int64_t z = along[WK_AXIS_D].begin; z < along[WK_AXIS_D].end; z++)
        for (int64_t y = along[WK_AXIS_H].begin; y < along[WK_AXIS_H].end; y++) {
            const T *pixels = pixel_at(p, plane, z, y, 0);
            for (int64_t x = row.begin, first = place_of(p, z, y, 0); x < row.end; x++) {
                const T value = pixels[x * step];
                const int64_t wins = -(int64_t)((value > best) | is_nan(value));
                found ^= (found ^ (first + x)) & wins;
                best = is_nan(value) || value > best ? value : best;
            }
        }
    return found;
}

/** Each lane follows either a column of the box, or a channel. Returns the places, and sets the
 *  values. */
WK_INLINE ints search_lanes(const wk_box_problem *p, const T *plane, const box *b, int64_t channels,
                            vec *best) {
    const wk_span *along = b->along, row = along[WK_AXIS_W];
    const bits offsets = channels ? (bits){0} : (bits)vlane_numbers();
    bits found = splat_bits(
        (unsigned_T)place_of(p, along[WK_AXIS_D].begin, along[WK_AXIS_H].begin, row.begin));
    *best = splat(LOWEST);
    for (int64_t z = along[WK_AXIS_D].begin; z < along[WK_AXIS_D].end; z++)
        for (int64_t y = along[WK_AXIS_H].begin; y < along[WK_AXIS_H].end; y++)
            for (int64_t x = row.begin; x < row.end; x += channels ? 1 : LANES) {
                const int64_t lanes = channels ? channels : wk_imin(LANES, row.end - x);
                const vec values = vload_first(pixel_at(p, plane, z, y, x), lanes);
                const mask wins = (vgt(values, *best) | visnan(values)) & vfirst_lanes(lanes);
                *best = vselect(wins, values, *best);
                found = (bits)vselect(wins, (vec)(offsets + (unsigned_T)place_of(p, z, y, x)),
                                      (vec)found);
            }
    return (ints)found;
}

static int64_t search_rows(const wk_box_problem *p, const T *plane, const box *b) {
    vec best;
    vec places = (vec)search_lanes(p, plane, b, 0, &best);
    for (int lanes = LANES; lanes > 1; lanes /= 2) {
        const vec even = vevens(best, best), odd = vodds(best, best);
        const vec at_even = vevens(places, places), at_odd = vodds(places, places);
        const mask is_earlier = vlt_ints((ints)at_odd, (ints)at_even);
        const mask wins = vgt(odd, even) | (veq(odd, even) & is_earlier) |
                          (visnan(odd) & (mask) ~(visnan(even) & is_earlier));
        best = vselect(wins, odd, even);
        places = vselect(wins, at_odd, at_even);
    }
    return ((ints)places)[0];
}

static void search_boxes(void *context, int64_t begin, int64_t end) {
    const wk_box_job *job = context;
    const wk_box_problem *p = job->problem;
    const int64_t channels = p->input_sizes[1], *counts = p->counts;
    const int64_t rows = counts[WK_AXIS_D] * counts[WK_AXIS_H], width = counts[WK_AXIS_W];
    const int64_t together = job->has_dense_channels ? channels : 1;
    for (int64_t item = begin; item < end; item++) {
        const int64_t plane = item / rows * together, row = item % rows;
        const T *first = (const T *)job->operands[WK_BOX_INPUT] +
                         plane / channels * p->input_strides[0] +
                         plane % channels * p->input_strides[1];
        int64_t *places = (int64_t *)job->operands[WK_BOX_PLACES] + (plane * rows + row) * width;
        box b = {{span_of(job, WK_AXIS_D, plane, row / counts[WK_AXIS_H]),
                  span_of(job, WK_AXIS_H, plane, row % counts[WK_AXIS_H])}};
        for (int64_t x = 0; x < width; x++) {
            const wk_span span = b.along[WK_AXIS_W] = span_of(job, WK_AXIS_W, plane, x);
            for (int64_t j = 0; job->has_dense_channels && j < channels; j += LANES) {
                vec best;
                const int64_t lanes = wk_imin(LANES, channels - j);
                const ints found = search_lanes(p, first + j, &b, lanes, &best);
                for (int64_t i = 0; i < lanes; i++) places[(j + i) * rows * width + x] = found[i];
            }
            if (job->has_dense_channels) continue;
            const bool has_long_rows = p->input_strides[WK_IMAGE_DIMS - 1] == 1 &&
                                       span.end - span.begin >= MIN_VECTOR_WIDTH;
            places[x] = has_long_rows ? search_rows(p, first, &b) : search_elements(p, first, &b);
        }
    }
}

void WK_REGISTER(wk_cpu_kernels *kernels) {
    kernels->conv->search_boxes[WK_T_DTYPE] = search_boxes;
}
