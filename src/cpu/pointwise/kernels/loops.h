/** The loads and stores of pointwise loops. wk_loop, in cpu/kernels.h, states their contract.
 *
 *  A template defines `<row>_kernel` for the rows of its family, and then includes the generated
 *  header that wraps each in a loop and registers it. */
#pragma once

#include "cpu/kernels.h"
#include "simd/vec.h"

void WK_REGISTER(wk_cpu_kernels *kernels); // the build names it for the template, ISA and dtype

#if WK_T_COMPLEX
#include "simd/complex.h"

/** LANES elements, as a kernel takes them. */
typedef cvec batch;

WK_INLINE batch splat_batch(const T *value) { return zsplat(value[0], value[1]); }
WK_INLINE batch get(const void *elements, int64_t at) {
    return zload((const T *)elements + 2 * at);
}
WK_INLINE void put(void *elements, int64_t at, batch x) { zstore((T *)elements + 2 * at, x); }
#else
typedef vec batch;

#if WK_T_BOOL
WK_INLINE batch splat_batch(const T *value) { return splat(*value != 0); }
#else
WK_INLINE batch splat_batch(const T *value) { return splat(*value); }
#endif

WK_INLINE batch get(const void *elements, int64_t at) {
    return vread((const stored *)elements + at);
}
WK_INLINE void put(void *elements, int64_t at, batch x) { vwrite((stored *)elements + at, x); }
#endif

WK_INLINE void put_real(void *elements, int64_t at, vec x) { vwrite((stored *)elements + at, x); }
WK_INLINE void put_bool(void *elements, int64_t at, mask m) {
    vstore_mask((uint8_t *)elements + at, m);
}
WK_INLINE mask get_bool(const void *elements, int64_t at) {
    return vload_mask((const uint8_t *)elements + at);
}

/** An input that may be repeated. */
typedef struct {
    const void *elements;
    bool is_repeated;
    batch value;
} stream;

WK_INLINE stream stream_of(char *const *operands, int index, unsigned repeated) {
    static const T zeros[2];
    bool is_repeated = repeated >> index & 1;
    return (stream){operands[index], is_repeated,
                    splat_batch(is_repeated ? (const T *)operands[index] : zeros)};
}

// Except for rare dtypes, the compiler moves this branch out of the loop.
WK_INLINE batch fetch(stream input, int64_t at) {
    return input.is_repeated ? input.value : get(input.elements, at);
}

/** The usual loop of two inputs, for a row's own loop to fall back on. */
WK_INLINE bool map_2(batch (*kernel)(batch, batch), char *const *operands, int64_t count,
                     unsigned repeated) {
    void *out = operands[0];
    stream a = stream_of(operands, 1, repeated), b = stream_of(operands, 2, repeated);
    for (int64_t i = 0; i < count; i += LANES) put(out, i, kernel(fetch(a, i), fetch(b, i)));
    return true;
}

#if WK_T_HALF
#include "tensor/task.h"
/** Runs a costly row's float32 loop on widened blocks, which saves compiling a loop of its own. */
static WK_NOINLINE WK_UNUSED bool map_as_float32(const wk_pointwise *row, char *const *operands,
                                                 int64_t count, unsigned repeated) {
    enum { BLOCK = 512 }; // elements; the blocks of all operands fit in the L1 cache
    _Alignas(WK_CACHE_LINE) T blocks[WK_MAX_OPERANDS][BLOCK];
    const wk_loop loop = wk_cpu_best_kernels()->pointwise[row->id][WK_FLOAT32];
    char *widened[WK_MAX_OPERANDS] = {(char *)blocks[0]};
    for (int64_t start = 0; start < count; start += BLOCK) {
        const int64_t length = wk_imin(BLOCK, count - start);
        for (int k = 1; k <= row->tensors + row->scalars; k++) {
            const char *input = operands[k];
            const bool is_repeated = repeated >> k & 1 || k > row->tensors;
            widened[k] = is_repeated ? operands[k] : (char *)blocks[k];
            for (int64_t i = 0; !is_repeated && i < length; i += LANES)
                vstore(blocks[k] + i, get(input, start + i));
        }
        loop(widened, length, repeated);
        void *out = operands[0];
        for (int64_t i = 0; i < length; i += LANES) put(out, start + i, vload(blocks[0] + i));
    }
    return true;
}
#endif

#if WK_T_INT
/** Whether the second input is free of the row's fault, such as a zero divisor. Runs before the
 * kernel, which may then trust its input. */
WK_INLINE bool is_sound(ints (*at_fault)(vec), char *const *operands, int64_t count,
                        unsigned repeated) {
    stream input = stream_of(operands, 2, repeated);
    ints faults = {0};
    for (int64_t i = 0; i < (input.is_repeated ? LANES : count); i += LANES)
        faults |= at_fault(fetch(input, i));
    signed_T any = 0;
    for (int i = 0; i < LANES; i++) any |= faults[i];
    return !any;
}
#endif
