/** Picking the elements that a block of bits chooses, by their width alone. */
#include "cpu/indexing/kernels.h"
#include "cpu/pointwise/kernels/loops.h"
#include "simd/compress.h"

#if WK_ISA_PORTABLE
enum { CAN_SHUFFLE = false };
#else
enum { CAN_SHUFFLE = true };
#endif

WK_INLINE unsigned lanes_at(uint64_t word, int first) {
    return (unsigned)(word >> first) & ((1U << COMPRESS_LANES) - 1);
}

static void compress(char *target, const char *source, const uint64_t *words) {
    for (int w = 0; w < WK_BLOCK_WORDS; w++, source += WK_WORD_BITS * sizeof(T)) {
        uint64_t word = words[w];
        WK_UNROLL
        for (int first = 0; first < WK_WORD_BITS; first += COMPRESS_LANES) {
            unsigned chosen = lanes_at(word, first);
            vcopy_chosen(target, source + first * sizeof(T), chosen);
            target += __builtin_popcount(chosen) * sizeof(T);
        }
    }
}

WK_INLINE void pick_by_width(char *target, const char *source, const uint32_t *places,
                             int64_t count, size_t width) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++)
        memcpy(target + i * width, source + places[i] * width, width);
}

static void pick(char *target, const char *source, const uint32_t *places, int64_t count) {
    pick_by_width(target, source, places, count, sizeof(T));
}

#if WK_T_UINT8
static int64_t pack(uint64_t *words, const uint8_t *truths) {
    int64_t count = 0;
#pragma GCC unroll 4
    for (int64_t w = 0; w < WK_BLOCK_WORDS; w++) {
        uint64_t word = vnonzero_64(truths + w * WK_WORD_BITS);
        words[w] = word;
        count += __builtin_popcountll(word);
    }
    return count;
}
#endif

#if WK_T_UINT32
/** So that few branches depend on the mask, this first lists the words that have any bit, and then
 *  takes a few bits of each at a time whether it has that many or not. */
static void list_sparse_bits(uint32_t *places, const uint64_t *words) {
    enum { AT_ONCE = 3 };
    uint8_t busy[WK_BLOCK_WORDS];
    size_t busy_count = 0;
    WK_UNROLL
    for (int w = 0; w < WK_BLOCK_WORDS; w++) {
        busy[busy_count] = (uint8_t)w;
        busy_count += words[w] != 0;
    }
    for (size_t n = 0; n < busy_count; n++) {
        uint64_t word = words[busy[n]];
        uint32_t first = (uint32_t)busy[n] * WK_WORD_BITS, *next = places;
        places += __builtin_popcountll(word);
        do {
            WK_UNROLL
            for (int i = 0; i < AT_ONCE; i++, word &= word - 1)
                *next++ = first + (uint32_t)__builtin_ctzll(word | UINT64_C(1) << 63);
        } while (word);
    }
}

static void list_bits(uint32_t *places, const uint64_t *words, int64_t count) {
    if (!CAN_SHUFFLE || count * COMPRESS_LANES * 2 < WK_BLOCK_BITS) {
        list_sparse_bits(places, words);
        return;
    }
    bits numbers;
    for (int i = 0; i < LANES; i++) numbers[i] = (T)i;
    for (int w = 0; w < WK_BLOCK_WORDS; w++) {
        uint64_t word = words[w];
        WK_UNROLL
        for (int first = 0; first < WK_WORD_BITS; first += LANES, numbers += LANES) {
            unsigned chosen = lanes_at(word, first);
            vstore(places, vcompress(numbers, chosen));
            places += __builtin_popcount(chosen);
        }
    }
}
#endif

#if WK_T_UINT64
static void pick_twos(char *target, const char *source, const uint32_t *places, int64_t count) {
    pick_by_width(target, source, places, count, 2 * sizeof(T));
}

// Positions are divided as doubles, which vectors can do. A mask in memory has fewer than 2^50
// elements, and so that is exact. Adding WHOLE rounds a double, and leaves it in the low bits.
#define WHOLE 0x1.8p52

WK_INLINE int64_t bits_of(double x) {
    int64_t word;
    memcpy(&word, &x, sizeof word);
    return word;
}

WK_INLINE int64_t to_integer(double whole) { return bits_of(whole + WHOLE) - bits_of(WHOLE); }

WK_INLINE double to_double(int64_t integer) {
    int64_t word = integer + bits_of(WHOLE);
    double x;
    memcpy(&x, &word, sizeof x);
    return x - WHOLE;
}

WK_INLINE void divide(int64_t position, double size, int64_t *quotient, int64_t *remainder) {
    double x = to_double(position), rounded = ((x + 0.5) * (1 / size) - 0.5 + WHOLE) - WHOLE;
    *quotient = to_integer(rounded);
    *remainder = to_integer(x - rounded * size);
}

static void unravel(int64_t *coordinates, int64_t row_stride, const wk_shape *shape, int64_t first,
                    const uint32_t *places, int64_t count) {
    for (int64_t i = 0; i < count; i++) coordinates[i] = first + places[i];
    for (int d = shape->ndim - 1; d > 0; d--) {
        int64_t *row = coordinates + d * row_stride;
        double size = (double)shape->sizes[d];
        for (int64_t i = 0; i < count; i++) divide(coordinates[i], size, &coordinates[i], &row[i]);
    }
}
#endif

void WK_REGISTER(wk_cpu_kernels *kernels) {
    struct wk_indexing_kernels *own = kernels->indexing;
    own->compress[sizeof(T)] = CAN_SHUFFLE ? compress : NULL;
    own->pick[sizeof(T)] = pick;
#if WK_T_UINT8
    own->pack = pack;
#elif WK_T_UINT32
    own->list_bits = list_bits;
#elif WK_T_UINT64
    own->pick[2 * sizeof(T)] = pick_twos;
    own->unravel = unravel;
#endif
}
