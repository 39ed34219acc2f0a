/** Panels of quantised weights: see cpu/lowbit/kernels.h. A lane is a row of the weights, so no sum
 *  crosses lanes. */
#include "base/platform.h"
#include "cpu/lowbit/kernels/strips.h"

void WK_REGISTER(wk_cpu_kernels *kernels);

enum { PREFETCH_BYTES = 2048 }; // ahead: the processor's own prefetcher leaves memory half idle

typedef ints (*dot_function)(const byte_lanes *codes, const int8_t *x, int width);

/** The correction for zero points is exact, and nothing is fused, so every instruction set has the
 * same bits.
 */
WK_INLINE vec product(dot_function dot, const byte_lanes *slots, int width, vec scales, vec zeros,
                      const wk_activations *x) {
    vec sums = __builtin_convertvector(dot(slots, x->values, width), vec);
    return (sums - zeros * x->sum) * (scales * x->scale);
}

/** With one row, the sums stay in a register. */
WK_INLINE void multiply_rows(dot_function dot, float *sums, wk_panel panel, const wk_activations *x,
                             int64_t rows, int width) {
    const int bytes = width * (int)sizeof(vec);
    vec first = vload(sums), zeros = splat((float)(1 << (width - 1)));
    for (int64_t group = 0; group < panel.groups; group++) {
        vec scales = scales_of(&panel, group);
        if (panel.zeros) zeros = zeros_of(&panel, group);
        for (int64_t strip = 0; strip < panel.strips_per_group;
             strip++, x += rows, panel.codes += bytes) {
            WK_UNROLL
            for (int line = 0; line < bytes; line += WK_CACHE_LINE)
                __builtin_prefetch(panel.codes + PREFETCH_BYTES + line);
            byte_lanes slots[SLOTS];
            read_strip(slots, panel.codes, width);
            first += product(dot, slots, width, scales, zeros, x);
            for (int64_t row = 1; row < rows; row++)
                vstore(sums + row * LANES, vload(sums + row * LANES) +
                                               product(dot, slots, width, scales, zeros, x + row));
        }
    }
    vstore(sums, first);
}

WK_INLINE void multiply_any(dot_function dot, float *sums, const wk_panel *panel,
                            const wk_activations *x, int64_t rows) {
    switch (panel->bits) {
    case 2: multiply_rows(dot, sums, *panel, x, rows, 2); break;
    case 3: multiply_rows(dot, sums, *panel, x, rows, 3); break;
    case 4: multiply_rows(dot, sums, *panel, x, rows, 4); break;
    case 5: multiply_rows(dot, sums, *panel, x, rows, 5); break;
    case 6: multiply_rows(dot, sums, *panel, x, rows, 6); break;
    case 7: multiply_rows(dot, sums, *panel, x, rows, 7); break;
    default: multiply_rows(dot, sums, *panel, x, rows, 8);
    }
}

/** Whether a panel is of the commonest kind, which gets a loop without branches. */
WK_INLINE bool is_plain(const wk_panel *panel) {
    return panel->strips_per_group == 1 && !panel->zeros && !panel->has_wide_scales;
}

WK_INLINE void multiply_by(dot_function dot, float *sums, const wk_panel *panel,
                           const wk_activations *x, int64_t rows) {
    const wk_panel plain = {panel->codes, panel->scales, .groups = panel->groups,
                            .strips_per_group = 1, .bits = panel->bits};
    if (rows > 1)
        multiply_any(dot, sums, panel, x, rows);
    else if (is_plain(panel))
        multiply_any(dot, sums, &plain, x, 1);
    else
        multiply_any(dot, sums, panel, x, 1);
}

static void multiply(float *sums, const wk_panel *panel, const wk_activations *x, int64_t rows) {
    multiply_by(vdot_bytes, sums, panel, x, rows);
}

#if defined(WK_DOT_PRODUCT_ISA)
WK_USES_DOT_PRODUCT static void multiply_with_dot_product(float *sums, const wk_panel *panel,
                                                          const wk_activations *x, int64_t rows) {
    multiply_by(vdot_bytes_at_once, sums, panel, x, rows);
}
#endif

// A row's codes are eight words of four, and word s of each row makes slot s.

static void pack_strip(char *strip, const uint8_t *codes, int width) {
    uint32_t words[LANES][SLOTS], sorted[SLOTS][LANES];
    memcpy(words, codes, sizeof words);
    for (int row = 0; row < LANES; row++)
        for (int s = 0; s < SLOTS; s++) sorted[s][row] = words[row][s];
    byte_lanes slots[SLOTS], planes[SLOTS] = {{0}};
    memcpy(slots, sorted, sizeof slots);
    pack_slots(planes, slots, width, ANY_LANES);
    memcpy(strip, planes, (size_t)width * sizeof *planes);
}

static void unpack_strip(uint8_t *codes, const char *strip, int width) {
    byte_lanes slots[SLOTS], planes[SLOTS];
    memcpy(planes, strip, (size_t)width * sizeof *planes);
    unpack_slots(slots, planes, width, ANY_LANES);
    uint32_t sorted[SLOTS][LANES], words[LANES][SLOTS];
    memcpy(sorted, slots, sizeof sorted);
    for (int row = 0; row < LANES; row++)
        for (int s = 0; s < SLOTS; s++) words[row][s] = sorted[s][row];
    memcpy(codes, words, sizeof words);
}

void WK_REGISTER(wk_cpu_kernels *kernels) {
    kernels->lowbit->pack_strip = pack_strip;
    kernels->lowbit->unpack_strip = unpack_strip;
    kernels->lowbit->multiply = multiply;
#if defined(WK_DOT_PRODUCT_ISA)
    if (wk_processor_runs(WK_DOT_PRODUCT_ISA))
        kernels->lowbit->multiply = multiply_with_dot_product;
#endif
}
