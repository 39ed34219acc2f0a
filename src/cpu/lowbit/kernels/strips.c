/** Moving codes into a panel's strips, and out of them. */
#include "cpu/lowbit/kernels/strips.h"

void WK_REGISTER(wk_cpu_kernels *kernels);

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
}
