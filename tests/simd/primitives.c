/** The primitives of simd/vec.h against libm. Compiled for each instruction set and both widths. */
#include "support.h"

#include "simd/vec.h"

#include <tgmath.h>

enum { ROUNDS = 40000 / LANES };

static uint64_t seed = 12;

/** Any bits, a special value, a small multiple of 1/4, or a full significand near 1. */
static T random_element(void) {
    static const T specials[] = {0, 0.5, 1, INFINITY, NAN, ROUNDER, ROUNDER / 2 - (T)0.5, 0x1p-140};
    uint64_t choice = next_random(&seed), word = next_random(&seed);
    T x, sign = choice & 4 ? -1 : 1;
    memcpy(&x, &word, sizeof x);
    switch (choice & 3) {
    case 0: return choice & 8 ? x : ((vec)splat_bits(word & 0xffff))[0]; // a subnormal
    case 1: return sign * specials[word % 8];
    case 2: return sign * (T)(word % 64) / 4;
    default: return sign * ldexp((T)word, (int)(choice >> 8 & 63) - 96);
    }
}

static vec random_vec(void) {
    vec x = {0};
    for (int i = 0; i < LANES; i++) x[i] = random_element();
    return x;
}

static void expect(const char *name, T input, T found, T wanted) {
    if (isnan(wanted) ? isnan(found) : found == wanted && !signbit(found) == !signbit(wanted))
        return;
    fail_msg("%s at %a gives %a, not %a", name, (double)input, (double)found, (double)wanted);
}

static void rounding_and_roots(void **state) {
    (void)state;
    for (int turn = 0; turn < ROUNDS; turn++) {
        vec x = random_vec(), down = vfloor(x), up = vceil(x), cut = vtrunc(x), near = vround(x),
            root = vsqrt(x);
        for (int i = 0; i < LANES; i++) {
            expect("vfloor", x[i], down[i], floor(x[i]));
            expect("vceil", x[i], up[i], ceil(x[i]));
            expect("vtrunc", x[i], cut[i], trunc(x[i]));
            expect("vround", x[i], near[i], nearbyint(x[i]));
            expect("vsqrt", x[i], root[i], sqrt(x[i]));
        }
    }
}

static void check_fma(vec a, vec b, vec c) {
    vec found = vfma(a, b, c);
    for (int i = 0; i < LANES; i++) expect("vfma", a[i], found[i], fma(a[i], b[i], c[i]));
}

static void fma_rounds_once(void **state) {
    (void)state;
    const T epsilon = ldexp((T)1, -FRACTION_BITS);
    for (int turn = 0; turn < ROUNDS; turn++) {
        vec a = random_vec(), b = random_vec();
        check_fma(a, b, random_vec());
        check_fma(a, b, -(a * b)); // leaves the product's error
        // A product a hair from half an ulp of the sum: two roundings would see a tie.
        T hair = epsilon * (T)(1 + turn % 7), odd = 1 + epsilon * (T)(turn % 4);
        check_fma(vcopysign(splat(1 + hair), a), splat((1 - hair) * epsilon / 2), splat(odd));
    }
}

static void comparisons_and_selection(void **state) {
    (void)state;
    for (int turn = 0; turn < ROUNDS; turn++) {
        vec a = random_vec(), b = random_vec(), lesser = vselect(vlt(a, b), a, b);
        vec low = vmin(splat(2), a), high = vmax(splat(2), a);
        int bit = turn % 2 ? 1 : WK_T_BITS - 1;
        for (int i = 0; i < LANES; i++) {
            assert_int_equal(vlanes(vle(a, b)) >> i & 1, a[i] <= b[i]);
            assert_int_equal(vlanes(veq(a, b)) >> i & 1, a[i] == b[i]);
            assert_int_equal(vlanes(vlt_ints((ints)a, (ints)b)) >> i & 1,
                             ((ints)a)[i] < ((ints)b)[i]);
            assert_int_equal(vlanes(vhas_bit((bits)a, bit)) >> i & 1, ((bits)a)[i] >> bit & 1);
            expect("vselect", a[i], lesser[i], a[i] < b[i] ? a[i] : b[i]);
            expect("vmin", a[i], low[i], a[i] > 2 ? 2 : a[i]);
            expect("vmax", a[i], high[i], a[i] < 2 ? 2 : a[i]);
        }
        assert_int_equal(vany(visnan(a)), vlanes(visnan(a)) != 0);
    }
}

static void exponents_come_apart_and_together(void **state) {
    (void)state;
    for (int turn = 0; turn < ROUNDS; turn++) {
        vec x = vabs(random_vec()), mantissa = vmantissa(x), exponent = vexponent(x);
        int k = (int)(next_random(&seed) % (3 * EXPONENT_BIAS)) - 3 * EXPONENT_BIAS / 2;
        vec scaled = vscale(mantissa, splat((T)k));
        for (int i = 0; i < LANES; i++) {
            if (!isfinite(x[i]) || x[i] == 0) continue;
            expect("vexponent", x[i], exponent[i], (T)ilogb(x[i]));
            expect("vmantissa", x[i], mantissa[i], ldexp(x[i], -ilogb(x[i])));
            expect("vscale", x[i], scaled[i], ldexp(mantissa[i], k));
        }
    }
}

static void lookups_wrap_their_index(void **state) {
    (void)state;
    T table[64];
    for (int i = 0; i < 64; i++) table[i] = (T)1 / (T)(i + 3);
    for (int turn = 0; turn < 200; turn++) {
        bits index = (bits)random_vec();
        vec found[] = {vlookup(table, 4, index), vlookup(table, 8, index),
                       vlookup(table, 16, index), vlookup(table, 32, index),
                       vlookup(table, 64, index)};
        for (int k = 0; k < 5; k++)
            for (int i = 0; i < LANES; i++)
                expect("vlookup", (T)(4 << k), found[k][i], table[index[i] % (4U << k)]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(rounding_and_roots),        CONTEXT_TEST(fma_rounds_once),
        CONTEXT_TEST(comparisons_and_selection), CONTEXT_TEST(exponents_come_apart_and_together),
        CONTEXT_TEST(lookups_wrap_their_index),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
