/** A checksum is the remainder of the bytes, read as a polynomial, by POLYNOMIAL. Bits run
 *  backwards: the highest bit of a word is the coefficient of x^0. */
#include "io/crc32.h"

#include "base/platform.h"
#include "base/pool.h"
#include "base/threads.h"
#include "simd/carryless.h"

#include <stdatomic.h>
#include <string.h>

#if WK_HAS_ZLIB
#include <zlib.h>
#endif

static const uint32_t POLYNOMIAL = 0xedb88320, ONE = 0x80000000;

static uint32_t times_x(uint32_t a) { return a >> 1 ^ (a & 1 ? POLYNOMIAL : 0); }

static uint32_t multiply(uint32_t a, uint32_t b) {
    uint32_t product = 0;
    for (; a; a <<= 1, b = times_x(b))
        if (a & ONE) product ^= b;
    return product;
}

/** The factor by which `count` more bytes multiply the checksum of those before them: x^(8 count).
 */
static uint32_t shift_by_bytes(size_t count) {
    uint32_t power = ONE;
    for (uint32_t base = ONE >> 8; count; count >>= 1, base = multiply(base, base))
        if (count & 1) power = multiply(power, base);
    return power;
}

#if WK_HAS_ZLIB

static uint32_t sum_by_table(uint32_t checksum, const unsigned char *bytes, size_t size) {
    return size ? (uint32_t)crc32_z(checksum, bytes, size) : checksum;
}

#else

enum { WORD_BYTES = 8 };

/** The remainder of each byte with 0 to 7 bytes of zeros after it. */
static uint32_t remainders[WORD_BYTES][256];

static void fill_remainders(void) {
    for (size_t zeros = 0; zeros < WORD_BYTES; zeros++) {
        uint32_t shift = shift_by_bytes(zeros + 1);
        for (uint32_t byte = 0; byte < 256; byte++) remainders[zeros][byte] = multiply(byte, shift);
    }
}

static uint32_t sum_by_table(uint32_t checksum, const unsigned char *bytes, size_t size) {
    static wk_once_flag once = WK_ONCE_INITIALIZER;
    wk_call_once(&once, fill_remainders);
    uint32_t sum = ~checksum;
    for (; size >= WORD_BYTES; size -= WORD_BYTES, bytes += WORD_BYTES) {
        uint64_t word;
        memcpy(&word, bytes, sizeof word);
        word ^= sum;
        sum = 0;
        for (int zeros = WORD_BYTES; zeros--; word >>= 8) sum ^= remainders[zeros][word & 0xff];
    }
    for (; size; size--) sum = sum >> 8 ^ remainders[0][(sum ^ *bytes++) & 0xff];
    return ~sum;
}

#endif

#if defined(WK_CARRYLESS_ISA)

enum { LANES = 8, BLOCK_BYTES = LANES * sizeof(polynomials), MIN_FOLDED_BYTES = 4 * BLOCK_BYTES };

static bool can_fold;
static polynomials block_shifts; // for the two halves of a lane

/** The factors are 32 bits short, and doubled, because of where a product lands in its lane. */
static void prepare_folding(void) {
    can_fold = wk_processor_runs(WK_CARRYLESS_ISA);
    block_shifts = (polynomials){(int64_t)shift_by_bytes(BLOCK_BYTES + 4) << 1,
                                 (int64_t)shift_by_bytes(BLOCK_BYTES - 4) << 1};
}

/** Folds each block into the next by carry-less multiplication, which keeps the remainder, until
 *  one block is left. */
WK_CARRYLESS_TARGET static uint32_t sum_by_folding(uint32_t checksum, const unsigned char *bytes,
                                                   size_t blocks) {
    polynomials lanes[LANES], shifts = block_shifts;
    memcpy(lanes, bytes, sizeof lanes);
    lanes[0] ^= (polynomials){(uint32_t)~checksum, 0};
    for (size_t block = 1; block < blocks; block++) {
#pragma GCC unroll 8
        for (size_t i = 0; i < LANES; i++) {
            polynomials next;
            memcpy(&next, bytes + block * BLOCK_BYTES + i * sizeof next, sizeof next);
            lanes[i] = carryless_dot(lanes[i], shifts) ^ next;
        }
    }
    return sum_by_table(UINT32_MAX, (const unsigned char *)lanes, sizeof lanes);
}

uint32_t wk_crc32(uint32_t checksum, const void *bytes, size_t size) {
    static wk_once_flag once = WK_ONCE_INITIALIZER;
    wk_call_once(&once, prepare_folding);
    if (!can_fold || size < MIN_FOLDED_BYTES) return sum_by_table(checksum, bytes, size);
    size_t rest = size % BLOCK_BYTES;
    checksum = sum_by_folding(checksum, bytes, size / BLOCK_BYTES);
    return sum_by_table(checksum, (const unsigned char *)bytes + size - rest, rest);
}

#else

uint32_t wk_crc32(uint32_t checksum, const void *bytes, size_t size) {
    return sum_by_table(checksum, bytes, size);
}

#endif

enum { GRANULE_BYTES = 1 << 20, BYTES_PER_NANOSECOND = 10 };

typedef struct {
    const unsigned char *bytes;
    size_t size;
    _Atomic uint32_t checksum;
} parallel_sum;

static void add_range(void *state, int64_t begin, int64_t end) {
    parallel_sum *job = state;
    uint32_t own = wk_crc32(0, job->bytes + begin, (size_t)(end - begin));
    atomic_fetch_xor(&job->checksum, multiply(own, shift_by_bytes(job->size - (size_t)end)));
}

uint32_t wk_crc32_parallel(int threads, const void *bytes, size_t size) {
    parallel_sum job = {bytes, size, 0};
    wk_parallel_for(threads, (int64_t)size, GRANULE_BYTES, (double)size / BYTES_PER_NANOSECOND,
                    add_range, &job);
    return job.checksum;
}
