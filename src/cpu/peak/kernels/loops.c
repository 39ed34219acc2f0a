#include "cpu/peak/kernels.h"
#include "simd/products.h"

void WK_REGISTER(wk_cpu_kernels *kernels);

// The loops are unrolled and inlined even in a tier that is compiled for size.
enum {
    CHAINS = VECTOR_REGISTERS * 3 / 4, // enough to fill every unit for the whole of its latency
    STREAMS = 4,                       // one core reads a few faster than one
};

__attribute__((flatten)) static double multiply_add(int64_t steps) {
    volatile vec opaque = {0}; // keeps the compiler from seeing through the loop
    vec sums[CHAINS], factor = opaque;
#pragma GCC unroll 24
    for (int i = 0; i < CHAINS; i++) sums[i] = opaque;
    for (int64_t step = 0; step < steps; step++) {
#pragma GCC unroll 24
        for (int i = 0; i < CHAINS; i++) sums[i] = vmultiply_add(sums[i], factor, sums[i]);
    }
#pragma GCC unroll 24
    for (int i = 0; i < CHAINS; i++) opaque = sums[i];
    return 2.0 * CHAINS * LANES * (double)steps;
}

__attribute__((flatten)) static void read_all(const char *data, size_t size) {
    const size_t length = size / STREAMS;
    bits seen[STREAMS] = {0};
    for (size_t at = 0; at < length; at += sizeof(vec)) {
#pragma GCC unroll 24
        for (size_t s = 0; s < STREAMS; s++)
            seen[s] |= (bits)vload((const T *)(data + s * length + at));
    }
    WK_UNUSED volatile bits opaque;
#pragma GCC unroll 24
    for (size_t s = 0; s < STREAMS; s++) opaque = seen[s];
}

void WK_REGISTER(WK_UNUSED wk_cpu_kernels *kernels) {
    wk_cpu_peak_kernels = (struct wk_peak_kernels){multiply_add, read_all};
}
