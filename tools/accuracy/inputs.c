#include "inputs.h"

#include <math.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define LN2 0x1.62e42fefa39efp-1
#define HALF_PI 0x1.921fb54442d18p0

enum { HARD_BLOCKS = 3, FLOAT32_SAMPLES_PER_FLOAT64 = 64, LANDMARKS = 22 };

uint64_t scramble(uint64_t x) {
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
}

static uint64_t random_bits(uint64_t *state) { return scramble(*state += 0x9e3779b97f4a7c15); }
static int random_below(uint64_t *state, int end) {
    return (int)(random_bits(state) % (unsigned)end);
}

/** Uniform between -1 and 1, with enough bits to fill the significand of a small number. */
static double random_signed(uint64_t *state) {
    return (double)(int64_t)random_bits(state) * 0x1p-63;
}

static double from_bits(const format *f, uint64_t bits) {
    uint32_t low_bits = (uint32_t)bits;
    float narrow;
    double wide;
    memcpy(&narrow, &low_bits, sizeof narrow);
    memcpy(&wide, &bits, sizeof wide);
    return f->width == 32 ? narrow : wide;
}

/** The number `steps` places above x in the format; below it if `steps` is negative. */
static double neighbour(const format *f, double x, int steps) {
    for (; steps != 0; steps += steps > 0 ? -1 : 1) {
        float towards = steps > 0 ? INFINITY : -INFINITY;
        x = f->width == 32 ? nextafterf((float)x, towards) : nextafter(x, towards);
    }
    return x;
}

/** A positive place where some function has a pole, overflows, underflows or levels off. */
static double landmark(const format *f, int index) {
    int overflow = f->highest + 1, underflow = f->precision - f->lowest;
    bool is_float32 = f->width == 32;
    const double places[] = {
        0,
        0.5,
        1,
        HALF_PI,
        2 * HALF_PI,
        INFINITY,
        NAN,
        ldexp(1, f->lowest),
        ldexp(1, overflow / 2),      // a square overflows
        ldexp(1, -f->precision / 2), // a square vanishes beside 1
        ldexp(1, -f->precision),     // x does
        overflow,                    // exp2 overflows,
        -f->lowest,                  // turns subnormal
        underflow,                   // and reaches zero
        overflow * LN2,              // exp does the same
        -f->lowest * LN2,
        underflow * LN2,
        (overflow + 1) * LN2,          // sinh and cosh
        (f->precision + 1) * LN2,      // expm1 and sigmoid reach their limit
        (f->precision + 2) * LN2 / 2,  // tanh does
        is_float32 ? 10.0542 : 27.226, // erfc underflows
        // Of all numbers, the nearest to a multiple of pi/2.
        is_float32 ? 16367173 * 0x1p72 : 6381956970095103 * 0x1p797,
    };
    _Static_assert(COUNT_OF(places) == LANDMARKS, "");
    return places[index];
}

/** Element i of the hard blocks. */
static double hard_case(const format *f, int index, int i) {
    if (index == 0) return i - BLOCK / 2.0;
    if (index == 1) {
        if (i >= BLOCK - 23) { // the powers of ten that float64 holds
            double power = 1;
            for (; i < BLOCK - 1; i++) power *= 10;
            return power;
        }
        int least = f->lowest + 1 - f->precision, exponents = f->highest + 1 - least;
        return ldexp(i / exponents % 2 ? -1 : 1, least + i % exponents);
    }
    int turn = i / (2 * LANDMARKS), steps = turn % 2 ? -(turn + 1) / 2 : turn / 2;
    double size = neighbour(f, landmark(f, i / 2 % LANDMARKS), steps);
    return i % 2 ? -size : size;
}

enum { PATTERN, NEAR_ONE, NEAR_POLE, NEAR_LANDMARK, ANY_SCALE, FIRST_SPAN };
static const double spans[] = {0.125, 1, 1, 4, 30, 104, 750, 1e5};
enum { KINDS = FIRST_SPAN + COUNT_OF(spans) };

static double sample(const format *f, int kind, uint64_t *state) {
    if (kind == PATTERN) return from_bits(f, random_bits(state));

    double u = random_signed(state), sign = random_bits(state) & 1 ? -1 : 1;
    if (kind >= FIRST_SPAN) return u * spans[kind - FIRST_SPAN];
    if (kind == ANY_SCALE) return ldexp(u, random_below(state, 128) - 64);
    if (kind == NEAR_POLE) {
        int bits = 1 + random_below(state, 40);
        return sign * HALF_PI * (double)(1 + (random_bits(state) >> (64 - bits)));
    }
    double place = kind == NEAR_ONE ? 1 : landmark(f, random_below(state, LANDMARKS));
    return sign * place * (1 + ldexp(u, -random_below(state, f->precision)));
}

int64_t block_count(const plan *p, const format *f) {
    if (f->width == 16) return (1 << 16) / BLOCK;
    if (f->width == 32 && p->every_float32) return HARD_BLOCKS + ((int64_t)1 << 32) / BLOCK;
    int64_t blocks = (p->samples + BLOCK - 1) / BLOCK;
    return HARD_BLOCKS + blocks * (f->width == 32 ? FLOAT32_SAMPLES_PER_FLOAT64 : 1);
}

bool is_hard_block(const format *f, int64_t index) { return f->width > 16 && index < HARD_BLOCKS; }

void fill_block(const plan *p, const format *f, int64_t index, block *inputs) {
    if (f->width == 16) {
        for (int i = 0; i < BLOCK; i++) inputs->halves[i] = (uint16_t)(index * BLOCK + i);
        return;
    }
    if (f->width == 32 && p->every_float32 && index >= HARD_BLOCKS) {
        uint32_t first = (uint32_t)(index - HARD_BLOCKS) * BLOCK;
        for (uint32_t i = 0; i < BLOCK; i++) inputs->float_bits[i] = first + i;
        return;
    }

    uint64_t state = scramble(scramble(p->seed) + (uint64_t)index);
    int kind = 0;
    for (int i = 0; i < BLOCK; i++) {
        // Kernels branch on whole vectors, so half of a block has runs of one kind and half is
        // mixed.
        if (i % 32 == 0 || i >= BLOCK / 2) kind = random_below(&state, KINDS);
        double x = index < HARD_BLOCKS ? hard_case(f, (int)index, i) : sample(f, kind, &state);
        if (f->width == 32)
            inputs->floats[i] = (float)x;
        else
            inputs->doubles[i] = x;
    }
}
