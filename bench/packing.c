/** Packing and unpacking 3-bit values, beside a copy of as many bytes, all looping in a cache. */
#include "harness.h"

#include <stdalign.h>
#include <stdio.h>
#include <string.h>
#include <wick/wick.h>

enum { BITS = 3, MAX_VALUES = 256 << 10 };

// The gap keeps the two from competing for the same sets of the cache.
static struct {
    alignas(4096) uint8_t source[MAX_VALUES];
    uint8_t gap[2048], target[MAX_VALUES];
} memory;

typedef struct {
    size_t count;
    int32_t block;
} job;

static void copy(void *state, int64_t calls) {
    void *(*volatile not_inlined)(void *, const void *, size_t) = memcpy;
    while (calls--) not_inlined(memory.target, memory.source, ((const job *)state)->count);
}

static void pack(void *state, int64_t calls) {
    const job *its = state;
    while (calls--) wk_pack_uint8(memory.target, memory.source, its->count, BITS, its->block);
}

static void unpack(void *state, int64_t calls) {
    const job *its = state;
    while (calls--) wk_unpack_uint8(memory.target, memory.source, its->count, BITS, its->block);
}

int main(int argc, char **argv) {
    double limit = 0;
    if (!read_options(argc, argv, (option[]){{"--limit", &limit}}, 1)) {
        fputs("Usage: wick-bench-packing [--limit COPIES], for blocks of 64 and 128\n", stderr);
        return 2;
    }
    for (size_t i = 0; i < MAX_VALUES; i++) memory.source[i] = (uint8_t)(i * i >> 4 & 7);

    printf("%s; nanoseconds for 128 values, and in brackets the time in copies\n\n", wk_isa());
    puts("| Values | Block | Copy | Pack | Unpack |\n|--:|--:|--:|--:|--:|");
    static const int32_t blocks[] = {8, 64, 128};
    bool is_within_limit = true;
    for (size_t count = 8 << 10; count <= MAX_VALUES; count *= 32)
        for (size_t i = 0; i < COUNT_OF(blocks); i++) {
            job its = {count, blocks[i]};
            contender all[] = {{.run = copy, .state = &its},
                               {.run = pack, .state = &its},
                               {.run = unpack, .state = &its}};
            race(all, COUNT_OF(all), 0.5);
            printf("| %zu | %d | %.2f |", count, blocks[i],
                   all[0].nanoseconds * 128 / (double)count);
            for (size_t k = 1; k < COUNT_OF(all); k++) {
                double copies = all[k].nanoseconds / all[0].nanoseconds;
                printf(" %.2f (%.2f) |", all[k].nanoseconds * 128 / (double)count, copies);
                is_within_limit &= limit == 0 || blocks[i] < 64 || copies <= limit;
            }
            putchar('\n');
        }
    return !is_within_limit;
}
