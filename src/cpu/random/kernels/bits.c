/** Philox 4x32-10, of Salmon, Moraes, Dror and Shaw (2011), and integers from its words. */
#include "cpu/random/kernels.h"
#include "simd/words.h"

enum {
    ROUNDS = 10,
    // Independent vectors of blocks, to hide the multiplier's latency.
    CHAINS = WORD_LANES == 1 ? 2 : 4,
};

static const uint32_t MULTIPLIERS[] = {0xd2511f53, 0xcd9e8d57};
static const uint32_t KEY_STEPS[] = {0x9e3779b9, 0xbb67ae85};

WK_INLINE words round_key(const wk_stream *stream, int round, int half) {
    return splat_word((uint32_t)(stream->seed >> 32 * half) + (uint32_t)round * KEY_STEPS[half]);
}

WK_INLINE void set_counter(words *x, uint64_t offset, words block_low, uint32_t block_high) {
    x[0] = block_low;
    x[1] = splat_word(block_high);
    x[2] = splat_word((uint32_t)offset);
    x[3] = splat_word((uint32_t)(offset >> 32));
}

/** The last two words have their lanes swapped, before and after: each product crosses over. */
WK_INLINE void mix(words *x, words first_key, words second_key) {
    word_product first = vmul_words(x[0], splat_word(MULTIPLIERS[0]));
    word_product second = vmul_words(x[2], splat_word(MULTIPLIERS[1]));
    x[0] = second.high ^ (x[1] ^ first_key);
    x[1] = second.low;
    x[2] = first.high ^ (x[3] ^ second_key);
    x[3] = first.low;
}

static void philox(const wk_stream *stream, uint64_t block, uint32_t *target, int count) {
    words keys[ROUNDS][2];
    for (int round = 0; round < ROUNDS; round++)
        for (int half = 0; half < 2; half++) keys[round][half] = round_key(stream, round, half);
    const uint64_t offset = stream->offset;
    words next = splat_word((uint32_t)block) + word_ramp();

    for (int done = 0; done < count; done += 4 * WORD_LANES * CHAINS) {
        words x[CHAINS][4];
        WK_UNROLL
        for (int i = 0; i < CHAINS; i++, next += splat_word(WORD_LANES))
            set_counter(x[i], offset, next, (uint32_t)(block >> 32));
        WK_UNROLL
        for (int round = 0; round < ROUNDS; round++) {
            WK_UNROLL
            for (int i = 0; i < CHAINS; i++) mix(x[i], keys[round][0], keys[round][1]);
        }
        WK_UNROLL
        for (int64_t i = 0; i < CHAINS; i++) vstore_fours(target + done + 4 * i * WORD_LANES, x[i]);
    }
}

static void philox_block(const wk_stream *stream, uint64_t block, uint32_t *target) {
    words x[4];
    set_counter(x, stream->offset, splat_word((uint32_t)block), (uint32_t)(block >> 32));
    for (int round = 0; round < ROUNDS; round++)
        mix(x, round_key(stream, round, 0), round_key(stream, round, 1));
    for (int i = 0; i < 4; i++) target[i] = (uint32_t)x[i][0];
}

/** wk_integer_of for one word, as the compiler can vectorise it. One of the outputs is NULL. */
WK_INLINE bool integers(const wk_law *law, const uint32_t *restrict source,
                        uint32_t *restrict narrow, uint64_t *restrict broad, int count) {
    const uint64_t first = law->first;
    const uint32_t span = (uint32_t)(law->reach + 1);
    uint32_t min_remainder = UINT32_MAX;
    for (int i = 0; i < count; i++) {
        uint32_t remainder = source[i] * span;
        uint32_t quotient = (uint32_t)((uint64_t)source[i] * span >> 32) | (span ? 0 : source[i]);
        min_remainder = remainder < min_remainder ? remainder : min_remainder;
        if (narrow) narrow[i] = (uint32_t)first + quotient;
        if (broad) broad[i] = first + quotient;
    }
    return min_remainder >= law->rejected;
}

static bool integers_32(const wk_law *law, const uint32_t *source, uint32_t *values, int count) {
    return integers(law, source, values, NULL, count);
}

static bool integers_64(const wk_law *law, const uint32_t *source, uint64_t *values, int count) {
    return integers(law, source, NULL, values, count);
}

void WK_REGISTER(wk_cpu_kernels *kernels) {
    kernels->random->philox = philox;
    kernels->random->philox_block = philox_block;
    kernels->random->integers_32 = integers_32;
    kernels->random->integers_64 = integers_64;
}
