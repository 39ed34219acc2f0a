/** The distribution OPERATION, computed in DTYPE, into Operand<0>. Each thread takes one counter of
 *  the stream that docs/random.md defines. */
#include "cuda/kernels/prelude.cuh"

constexpr int DIGITS = WORD_BITS == 64 ? 53 : 24, COUNT = 128 / WORD_BITS;
static_assert(COUNT == WIDTH);

#define POWER_OF_2(n) from_bits(word((n) + (WORD_BITS == 64 ? 1023 : 127)) << (DIGITS - 1))

FUNCTION real real_of(word w) { return real(Nth<WORD_BITS == 64, int32_t, int64_t>(w)); }
FUNCTION bool less(real a, real b) { return a < b; }
FUNCTION bool has_bit(word w, int n) { return w >> n & 1; }
FUNCTION real pick(bool condition, real if_so, real if_not) { return condition ? if_so : if_not; }
FUNCTION real within(real x, real least, real most) { return min_of(max_of(x, least), most); }
FUNCTION real log_of(real x, real rest) { return log(x) + rest / x; }

#include "tensor/primitives/random_transforms.h"

using Target = Operand<0>;
using Words = Pack<word, COUNT>;

/** Philox 4x32-10, of Salmon, Moraes, Dror and Shaw (2011). */
INLINE Words philox(const wk_cuda_draw &a, uint64_t block) {
    Words x = {
        {uint32_t(block), uint32_t(block >> 32), uint32_t(a.offset), uint32_t(a.offset >> 32)}};
    UNROLL
    for (uint32_t round = 0; round < 10; round++) {
        uint64_t first = uint64_t(x.words[0]) * 0xd2511f53u,
                 second = uint64_t(x.words[2]) * 0xcd9e8d57u;
        x = {{uint32_t(second >> 32) ^ x.words[1] ^ (uint32_t(a.seed) + round * 0x9e3779b9u),
              uint32_t(second),
              uint32_t(first >> 32) ^ x.words[3] ^ (uint32_t(a.seed >> 32) + round * 0xbb67ae85u),
              uint32_t(first)}};
    }
    return x;
}

struct Draws {
    const wk_cuda_draw &a;
    const uint64_t block;
    const real shift, scale, least, greatest;
    Words words;

    INLINE Draws(const wk_cuda_draw &a, uint64_t block)
        : a(a), block(block), shift(bit_cast<real>(a.shift)), scale(bit_cast<real>(a.scale)),
          least(bit_cast<real>(a.least)), greatest(bit_cast<real>(a.greatest)) {
        if (!a.words) {
            words = philox(a, block);
            return;
        }
        UNROLL
        for (int i = 0; i < 4; i++)
            words.words[i] = block * 4 + i < a.word_count ? a.words[block * 4 + i] : 0;
    }

    INLINE real uniform(int i) const {
        real x = draw_uniform(words.get(i), shift, scale, greatest);
        if constexpr (is_same<Target, float16> && WORD_BITS == 32) return down_to_float16(x);
        if constexpr (is_same<Target, bfloat16> && WORD_BITS == 32) return down_to_bfloat16(x);
        return x;
    }

    INLINE real exponential(int i) const {
        return draw_exponential(words.get(i), scale, least, greatest);
    }
    INLINE real cauchy(int i) const { return draw_cauchy(words.get(i), shift, scale, greatest); }
    INLINE real geometric(int i) const { return draw_geometric(words.get(i), scale, greatest); }

    INLINE real normal(int i) {
        if (i % 2 == 0) normals = draw_normals(words.get(i), words.get(i + 1), shift, scale);
        return i % 2 ? normals.y : normals.x;
    }

    INLINE real log_normal(int i) { return to_log_normal(normal(i), least, greatest); }

    INLINE real bernoulli(int i) const {
        uint64_t element = block * COUNT + i;
        bool has_own = a.chances && element < a.count;
        return draw_bernoulli(words.get(i),
                              has_own ? static_cast<const real *>(a.chances)[element] : scale);
    }

    /** As wk_integer_of, with further attempts after a rejection. */
    INLINE int64_t integers(int i) const {
        word w = words.get(i);
        for (uint64_t attempt = 1; word(w * a.reach + w) < a.rejected && attempt < a.attempts;
             attempt++)
            w = philox(a, attempt << 56 | block).get(i);
        if constexpr (WORD_BITS == 32) return a.first + (w * (a.reach + 1) >> 32);
        return a.first + (a.reach + 1 ? __umul64hi(w, a.reach + 1) : w);
    }

    pair normals; // made for an even element, and kept for the next
};

KERNEL(wk_cuda_draw a) {
    const uint64_t block = thread_number(), first = block * COUNT;
    if (first >= a.count) return;
    Draws draws(a, block);
    Pack<Target, COUNT> values;
    UNROLL
    for (int i = 0; i < COUNT; i++) values.set(i, convert<Target>(draws.OPERATION(i)));

    Target *target = static_cast<Target *>(a.target) + first;
    if (PACKED && first + COUNT <= a.count) return store(target, values);
    UNROLL
    for (int i = 0; i < COUNT; i++)
        if (first + i < a.count) target[i] = values.get(i);
}
