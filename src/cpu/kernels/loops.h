/** The loops that kernels are inlined into; see wk_loop for their contract.
 *
 *  A template defines `<row>_kernel` for the rows of its family, and then includes the generated
 *  header that wraps each in one of these loops and registers it. */
#pragma once

#include "cpu/kernels.h"
#include "simd/vec.h"

void WK_REGISTER(wk_cpu_kernels *kernels); // the build names it for the template, ISA and dtype

/** One input of a loop. */
typedef struct {
    const stored *elements;
    bool is_repeated;
    vec value;
} stream;

WK_INLINE stream stream_of(char *const *operands, int index, unsigned repeated) {
    bool is_repeated = repeated >> index & 1;
    T value = is_repeated ? *(const T *)operands[index] : 0;
    return (stream){(const stored *)operands[index], is_repeated, splat(value)};
}

// The compiler moves this branch out of the loop, making a version for each case.
WK_INLINE vec fetch(stream input, int64_t at) {
    return input.is_repeated ? input.value : vread(input.elements + at);
}

WK_INLINE bool map_1(vec (*kernel)(vec), char *const *operands, int64_t count, unsigned repeated) {
    (void)repeated;
    stored *out = (stored *)operands[0];
    const stored *in = (const stored *)operands[1];
    for (int64_t i = 0; i < count; i += LANES) vwrite(out + i, kernel(vread(in + i)));
    return true;
}

WK_INLINE bool map_2(vec (*kernel)(vec, vec), char *const *operands, int64_t count,
                     unsigned repeated) {
    stored *out = (stored *)operands[0];
    stream a = stream_of(operands, 1, repeated), b = stream_of(operands, 2, repeated);
    for (int64_t i = 0; i < count; i += LANES) vwrite(out + i, kernel(fetch(a, i), fetch(b, i)));
    return true;
}

WK_INLINE bool map_3(vec (*kernel)(vec, vec, vec), char *const *operands, int64_t count,
                     unsigned repeated) {
    stored *out = (stored *)operands[0];
    stream a = stream_of(operands, 1, repeated), b = stream_of(operands, 2, repeated),
           c = stream_of(operands, 3, repeated);
    for (int64_t i = 0; i < count; i += LANES)
        vwrite(out + i, kernel(fetch(a, i), fetch(b, i), fetch(c, i)));
    return true;
}

#if WK_T_INT
/** Whether no lane of the second input is at fault. Runs before the kernel, which may then trust
 *  its input. */
WK_INLINE bool is_sound(ints (*at_fault)(vec), char *const *operands, int64_t count,
                        unsigned repeated) {
    stream input = stream_of(operands, 2, repeated);
    ints faults = {0};
    for (int64_t i = 0; i < (input.is_repeated ? LANES : count); i += LANES)
        faults |= at_fault(fetch(input, i));
    return !memcmp(&faults, &(ints){0}, sizeof faults);
}
#endif
