/** Packing and unpacking buffers. Each layout is the same few shifts and masks, on registers that
 *  hold one slot or one plane of many blocks; the layouts differ in how those are gathered. */
#include "cpu/lowbit/kernels.h"
#include "simd/pieces.h"

#if WK_ISA_AVX512
#include "simd/three_bits_avx512.h"
#elif WK_ISA_AVX2
#include "simd/three_bits_avx2.h"
#endif

typedef pieces byte_lanes;
#include "cpu/lowbit/layout.h"

void WK_REGISTER(wk_cpu_kernels *kernels);

enum { BLOCKS = sizeof(pieces) }; // of the smallest kind, in one turn of a loop

/** Sorts `count` registers' worth of memory, in which runs of `lanes` bytes take turns. */
WK_INLINE void gather(pieces *x, const uint8_t *source, int count, int lanes) {
    pieces raw[SLOTS];
    if (lanes == 1) {
        uint8_t sorted[SLOTS][BLOCKS];
        for (int block = 0; block < BLOCKS; block++) {
            WK_UNROLL
            for (int i = 0; i < count; i++) sorted[i][block] = source[block * count + i];
        }
        memcpy(x, sorted, count * sizeof *x);
        return;
    }
    load_pieces(lanes == 16 ? x : raw, source, count);
    if (lanes == 16) return;
    WK_UNROLL
    for (int i = 0; i < count; i++)
        x[i] = join_halves(raw[i / 2], i % 2, raw[(count + i) / 2], (count + i) % 2);
}

WK_INLINE void scatter(uint8_t *target, const pieces *x, int count, int lanes) {
    pieces raw[SLOTS];
    if (lanes == 1) {
        uint8_t sorted[SLOTS][BLOCKS];
        memcpy(sorted, x, count * sizeof *x);
        for (int block = 0; block < BLOCKS; block++) {
            WK_UNROLL
            for (int i = 0; i < count; i++) target[block * count + i] = sorted[i][block];
        }
        return;
    }
    WK_UNROLL
    for (int i = 0; i < 2 * count; i += 2)
        raw[i / 2] = join_halves(x[i % count], i / count, x[(i + 1) % count], (i + 1) / count);
    store_pieces(target, lanes == 16 ? x : raw, count);
}

WK_INLINE void pack(uint8_t *restrict packed, const uint8_t *restrict values, size_t steps,
                    int width, int lanes) {
    for (size_t i = 0; i < steps * (WK_PACKING_STEP / SLOTS); i += BLOCKS) {
        pieces slots[SLOTS], planes[SLOTS];
        gather(slots, values + i * SLOTS, SLOTS, lanes);
        pack_slots(planes, slots, width, lanes);
        scatter(packed + i * width, planes, width, lanes);
    }
}

WK_INLINE void unpack(uint8_t *restrict values, const uint8_t *restrict packed, size_t steps,
                      int width, int lanes) {
    for (size_t i = 0; i < steps * (WK_PACKING_STEP / SLOTS); i += BLOCKS) {
        pieces slots[SLOTS], planes[SLOTS];
        gather(planes, packed + i * width, width, lanes);
        unpack_slots(slots, planes, width, lanes);
        scatter(values + i * SLOTS, slots, SLOTS, lanes);
    }
}

/** Makes `width` a constant in `loop`. */
WK_INLINE void for_width(void (*loop)(uint8_t *, const uint8_t *, size_t, int, int),
                         uint8_t *target, const uint8_t *source, size_t steps, int width,
                         int lanes) {
    switch (width) {
    case 1: loop(target, source, steps, 1, lanes); break;
    case 2: loop(target, source, steps, 2, lanes); break;
    case 3: loop(target, source, steps, 3, lanes); break;
    case 4: loop(target, source, steps, 4, lanes); break;
    case 5: loop(target, source, steps, 5, lanes); break;
    case 6: loop(target, source, steps, 6, lanes); break;
    default: loop(target, source, steps, 7, lanes);
    }
}

/** Chooses the loop for a width and a number of lanes. `unpacks` is a constant. */
WK_INLINE void run(bool unpacks, uint8_t *target, const uint8_t *source, size_t steps, int width,
                   int lanes) {
#if WK_ISA_AVX512 || WK_ISA_AVX2
    if (width == 3 && lanes == 8) {
        (unpacks ? vunpack_blocks_of_64 : vpack_blocks_of_64)(target, source,
                                                              steps * (WK_PACKING_STEP / 64));
        return;
    }
    if (width == 3 && lanes == 16) {
        (unpacks ? vunpack_blocks_of_128 : vpack_blocks_of_128)(target, source,
                                                                steps * (WK_PACKING_STEP / 128));
        return;
    }
#endif
    if (lanes == 16) for_width(unpacks ? unpack : pack, target, source, steps, width, 16);
    if (lanes == 8) for_width(unpacks ? unpack : pack, target, source, steps, width, 8);
    if (lanes == 1) for_width(unpacks ? unpack : pack, target, source, steps, width, 1);
}

static void pack_any(uint8_t *packed, const uint8_t *values, size_t steps, int width, int lanes) {
    run(false, packed, values, steps, width, lanes);
}

static void unpack_any(uint8_t *values, const uint8_t *packed, size_t steps, int width, int lanes) {
    run(true, values, packed, steps, width, lanes);
}

static void add_to_bytes(uint8_t *target, const uint8_t *source, size_t steps, uint8_t offset) {
    for (size_t i = 0; i < steps * WK_PACKING_STEP; i += LANES)
        vstore(target + i, vload(source + i) + offset);
}

void WK_REGISTER(wk_cpu_kernels *kernels) {
    kernels->lowbit->pack = pack_any;
    kernels->lowbit->unpack = unpack_any;
    kernels->lowbit->add_to_bytes = add_to_bytes;
}
