/** Padding in one pass, for elements of the size of the template's dtype. An item is a row of the
 *  result. */
#include "cpu/copy/borders.h"
#include "cpu/pointwise/kernels/loops.h"

typedef T item __attribute__((aligned(1))); // as a complex64 may be

/** Where a position of the result comes from; -1 for the constant. */
WK_INLINE int64_t source_of(const wk_pad_problem *p, int axis, int64_t position) {
    const int64_t size = p->sizes[axis], at = position - p->before[axis];
    if ((uint64_t)at < (uint64_t)size) return at;
    switch (p->mode) {
    case WK_PAD_REFLECT: return at < 0 ? -at : 2 * (size - 1) - at;
    case WK_PAD_REPLICATE: return at < 0 ? 0 : size - 1;
    case WK_PAD_CIRCULAR: return at < 0 ? at + size : at - size;
    default: return -1;
    }
}

/** Most rows are too short to be worth a call of memcpy. */
WK_INLINE void copy_run(item *target, const item *source, int64_t count) {
    if (count < LANES) {
        for (int64_t i = 0; i < count; i++) target[i] = source[i];
        return;
    }
    for (int64_t i = 0; i < count - LANES; i += LANES) memcpy(target + i, source + i, sizeof(vec));
    memcpy(target + count - LANES, source + count - LANES, sizeof(vec));
}

WK_INLINE void fill_run(item *target, T value, int64_t count) {
    const vec values = splat(value);
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES) memcpy(target + i, &values, sizeof values);
    for (; i < count; i++) target[i] = value;
}

/** The sources of a margin's `count` pixels start at `source`, and are `step` elements apart. */
WK_INLINE void copy_margin(item *target, const item *source, int64_t step, int64_t count,
                           int64_t inner) {
    for (int64_t i = 0; i < count; i++)
        if (inner == 1)
            target[i] = source[i * step];
        else
            copy_run(target + i * inner, source + i * step, inner);
}

static void pad_rows(void *context, int64_t begin, int64_t end) {
    const wk_border_job *job = context;
    const wk_pad_problem p = *(const wk_pad_problem *)job->problem; // which no store can change
    int64_t out[WK_SPATIAL_AXES];
    for (int a = 0; a < WK_SPATIAL_AXES; a++) out[a] = p.before[a] + p.sizes[a] + p.after[a];
    const int64_t inner = p.inner, before = p.before[WK_AXIS_W], after = p.after[WK_AXIS_W];
    const int64_t length = p.sizes[WK_AXIS_W] * inner, pitch = out[WK_AXIS_W] * inner;
    const int64_t left = source_of(&p, WK_AXIS_W, 0) * inner;
    const int64_t right = source_of(&p, WK_AXIS_W, after ? out[WK_AXIS_W] - after : before) * inner;
    const int64_t step = inner * ((p.mode == WK_PAD_CIRCULAR) - (p.mode == WK_PAD_REFLECT));
    T value;
    memcpy(&value, p.value, sizeof value);

    int64_t y = begin % out[WK_AXIS_H], z = begin / out[WK_AXIS_H] % out[WK_AXIS_D];
    int64_t outer = begin / out[WK_AXIS_H] / out[WK_AXIS_D];
    item *target = (item *)job->operands[WK_BORDER_RESULT] + begin * pitch;
    for (int64_t number = begin; number < end; number++, target += pitch) {
        const int64_t plane = source_of(&p, WK_AXIS_D, z), row = source_of(&p, WK_AXIS_H, y);
        if (plane < 0 || row < 0) {
            fill_run(target, value, pitch);
        } else {
            const item *source =
                (const item *)job->operands[WK_BORDER_INPUT] +
                ((outer * p.sizes[WK_AXIS_D] + plane) * p.sizes[WK_AXIS_H] + row) * length;
            copy_run(target + before * inner, source, length);
            if (p.mode == WK_PAD_CONSTANT) {
                fill_run(target, value, before * inner);
                fill_run(target + before * inner + length, value, after * inner);
            } else {
                copy_margin(target, source + left, step, before, inner);
                copy_margin(target + before * inner + length, source + right, step, after, inner);
            }
        }
        if (++y < out[WK_AXIS_H]) continue;
        y = 0;
        if (++z < out[WK_AXIS_D]) continue;
        z = 0;
        outer++;
    }
}

void WK_REGISTER(wk_cpu_kernels *kernels) { kernels->pads[sizeof(T)] = pad_rows; }
