/** Random numbers: Philox, each transformation against its formula, and sources of bits. */
#include "cpu/random/kernels.h"
#include "support.h"

#include <float.h>
#include <math.h>
#include <pthread.h>
#include <string.h>

enum { COUNT = 5001 }; // several buffers, and a part of one

static const long double PI = 3.14159265358979323846264338327950288L;

static void philox_gives_the_published_answers(void **state) {
    (void)state;
    // Random123's known answers. The first two words of a counter are the block.
    static const struct {
        uint64_t block, offset, seed;
        uint32_t words[4];
    } known[] = {
        {0, 0, 0, {0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}},
        {UINT64_MAX, UINT64_MAX, UINT64_MAX, {0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}},
        {0x85a308d3243f6a88,
         0x0370734413198a2e,
         0x299f31d0a4093822,
         {0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}},
    };
    const struct wk_random_kernels *kernels = wk_cpu_best_kernels()->random;
    uint32_t words[2 * WK_WORD_GRANULE];
    for (size_t i = 0; i < WK_COUNT_OF(known); i++) {
        wk_stream stream = {known[i].seed, known[i].offset, NULL};
        kernels->philox_block(&stream, known[i].block, words);
        assert_memory_equal(words, known[i].words, sizeof known[i].words);
        for (uint64_t lane = 0; lane < WK_COUNT_OF(words) / 4 && lane <= known[i].block; lane++) {
            kernels->philox(&stream, known[i].block - lane, words, WK_COUNT_OF(words));
            assert_memory_equal(words + 4 * lane, known[i].words, sizeof known[i].words);
        }
    }
}

/** A source that plays words back, and fails after the last. */
typedef struct {
    uint32_t words[2 * COUNT + 2];
    size_t used;
    int deletions;
} tape;

static bool play(void *state, uint32_t *words, size_t count) {
    tape *t = state;
    if (count > WK_COUNT_OF(t->words) - t->used) return false;
    memcpy(words, t->words + t->used, count * sizeof *words);
    t->used += count;
    return true;
}

static void count_deletion(void *state) { ((tape *)state)->deletions++; }

static tape recording;

static wk_arg rewound(wk_ctx *c) {
    recording.used = 0;
    return WK_GENERATOR(wk_generator_from_source(c, play, NULL, &recording));
}

static uint64_t word_at(int i, int bits) {
    const uint32_t *words = recording.words + i * bits / 32;
    return bits == 32 ? words[0] : words[0] | (uint64_t)words[1] << 32;
}

/** Words at every distance from the ends of each eighth of their range, and the ends themselves. */
static void record_hard_words(int bits) {
    uint64_t seed = 1;
    for (int i = 0; i <= COUNT; i++) {
        uint64_t choice = next_random(&seed), distance = next_random(&seed) >> (64 - bits);
        distance = distance >> 1 >> choice % (unsigned)bits;
        uint64_t word = (choice >> 8 & 1 ? distance : ~distance);
        if (choice >> 9 & 1) word += choice >> 61 << (bits - 3);
        if (i < 8) word = i & 2 ? UINT64_MAX : 0;
        recording.words[i * bits / 32] = (uint32_t)word;
        if (bits == 64) recording.words[2 * i + 1] = (uint32_t)(word >> 32);
    }
}

/** u, or 1 - u if that is less, which keeps its precision. */
static long double folded(uint64_t word, int bits, bool *is_upper) {
    *is_upper = word >> (bits - 1) & 1;
    return ldexpl((long double)((*is_upper ? ~word : word) & UINT64_MAX >> (64 - bits)) + 0.5L,
                  -bits);
}

static long double exponential_at(int i, int bits) {
    bool is_upper;
    long double u = folded(word_at(i, bits), bits, &is_upper);
    return is_upper ? -log1pl(-u) : -logl(u);
}

static long double cauchy_at(int i, int bits) {
    bool is_upper;
    long double u = folded(word_at(i, bits), bits, &is_upper);
    long double from_middle = 0.5L - u;
    return (is_upper ? 1 : -1) * (u < 0.25L ? 1 / tanl(PI * u) : tanl(PI * from_middle));
}

static long double normal_at(int i, int bits) {
    bool is_upper;
    long double u = folded(word_at(i | 1, bits), bits, &is_upper);
    long double cosine = sinl(2 * PI * (0.25L - u));
    long double sine = (is_upper ? -1 : 1) * sinl(2 * PI * fminl(u, 0.5L - u));
    return sqrtl(2 * exponential_at(i & ~1, bits)) * (i & 1 ? sine : cosine);
}

static const double *values_of(wk_ctx *c, wk_tensor *x) {
    const double *values = wk_data(wk_to_dtype(c, x, WK_FLOAT64));
    assert_ok(c);
    return values;
}

static void assert_near(double got, long double want, double tolerance) {
    if (!(fabsl(got - want) <= tolerance * fabsl(want))) fail_msg("%a is not %La", got, want);
}

static void reals_follow_their_formulas(void **state) {
    wk_ctx *c = *state;
    for (int bits = 32; bits <= 64; bits += 32) {
        wk_dtype dtype = bits == 32 ? WK_FLOAT32 : WK_FLOAT64;
        const int digits = bits == 32 ? FLT_MANT_DIG : DBL_MANT_DIG;
        const double tolerance = 4 * wk_dtype_epsilon(dtype); // as docs/random.md promises
        record_hard_words(bits);
        wk_tensor *x = wk_empty(c, WK_LIST(COUNT), WK_DTYPE(dtype));

        const double *got = values_of(c, wk_uniform_(c, x, rewound(c)));
        for (int i = 0; i < COUNT; i++)
            assert_near(got[i], ldexpl(word_at(i, bits) >> (bits - digits), -digits), 0);
        got = values_of(c, wk_uniform_(c, x, WK_LOW(-3), WK_HIGH(-2.5), rewound(c)));
        for (int i = 0; i < COUNT; i++) assert_true(got[i] >= -3 && got[i] < -2.5);
        got = values_of(c, wk_exponential_(c, x, WK_LAMBD(4), rewound(c)));
        for (int i = 0; i < COUNT; i++) assert_near(got[i], exponential_at(i, bits) / 4, tolerance);
        got = values_of(c, wk_cauchy_(c, x, WK_SIGMA(2), rewound(c)));
        for (int i = 0; i < COUNT; i++) assert_near(got[i], 2 * cauchy_at(i, bits), tolerance);
        got = values_of(c, wk_normal_(c, x, WK_STD(2), rewound(c)));
        for (int i = 0; i < COUNT; i++) assert_near(got[i], 2 * normal_at(i, bits), tolerance);
        got = values_of(c, wk_log_normal_(c, x, WK_MEAN(0), WK_STD(1), rewound(c)));
        for (int i = 0; i < COUNT; i++) {
            long double z = normal_at(i, bits);
            assert_near(got[i], expl(z), tolerance * (1 + fabs((double)z)));
        }
        got = values_of(c, wk_geometric_(c, x, 0.3, rewound(c)));
        for (int i = 0; i < COUNT; i++) {
            long double failures = exponential_at(i, bits) / -log1pl(-0.3);
            assert_in_range(got[i] - 1, failures * (1 - tolerance), failures * (1 + tolerance));
        }
    }
}

static void trials_compare_every_bit(void **state) {
    wk_ctx *c = *state;
    static const double chances[] = {0, 0x1p-30, 0.125, 0.5, 1 - 0x1p-24, 1};
    for (int bits = 32; bits <= 64; bits += 32) {
        record_hard_words(bits);
        wk_arg dtype = WK_DTYPE(bits == 32 ? WK_FLOAT32 : WK_FLOAT64);
        for (size_t k = 0; k < WK_COUNT_OF(chances); k++) {
            wk_tensor *p = wk_full(c, WK_LIST(COUNT), wk_float(c, chances[k]), dtype);
            wk_assign_(c, p, WK_INDEX(WK_AT(0)), wk_float(c, 0.75)); // so that they are not all one
            const double *each = values_of(c, wk_bernoulli(c, p, rewound(c)));
            const double *alike = values_of(c, wk_bernoulli_(c, p, WK_P(chances[k]), rewound(c)));
            for (int i = 1; i < COUNT; i++) {
                bool succeeds = (long double)word_at(i, bits) < ldexpl(chances[k], bits);
                assert_true(each[i] == succeeds && alike[i] == succeeds);
            }
        }
    }
}

static void halves_round_down(void **state) {
    wk_ctx *c = *state;
    record_hard_words(32);
    for (wk_dtype dtype = WK_FLOAT16; dtype <= WK_BFLOAT16; dtype++) {
        wk_tensor *x = wk_empty(c, WK_LIST(COUNT), WK_DTYPE(dtype));
        const double *got = values_of(c, wk_uniform_(c, x, WK_LOW(-1), rewound(c)));
        const double *above = values_of(c, wk_nextafter(c, x, wk_ones_like(c, x)));
        for (int i = 0; i < COUNT; i++) {
            double exact = (double)(word_at(i, 32) >> 8) * 0x1p-23 - 1;
            assert_true(got[i] <= exact && exact < above[i]);
        }
    }
}

static uint64_t plain_integer(const wk_stream *stream, uint64_t index, uint64_t span) {
    __extension__ typedef unsigned __int128 product;
    int bits = span <= 1ULL << 32 && (1ULL << 32) % span < 1 << 24 ? 32 : 64;
    uint64_t position = index * (unsigned)bits / 32;
    for (uint64_t attempt = 0;; attempt++) {
        uint32_t block[4], *words = block + position % 4;
        wk_cpu_best_kernels()->random->philox_block(stream, (attempt << 56) + position / 4, block);
        product scaled =
            (product)(bits == 32 ? words[0] : words[0] | (uint64_t)words[1] << 32) * span;
        product range = (product)1 << bits;
        if (scaled % range >= range % span) return (uint64_t)(scaled >> bits);
    }
}

static void integers_follow_their_definition(void **state) {
    wk_ctx *c = *state;
    static const uint64_t spans[] = {1,          1000,       11000000,   1000000000,
                                     1ULL << 31, 1ULL << 32, 5ULL << 40, (1ULL << 63) + 1};
    static uint64_t got[COUNT];
    wk_stream stream = {77, 0, NULL};
    wk_manual_seed(c, stream.seed);
    for (size_t k = 0; k < WK_COUNT_OF(spans); k++)
        for (wk_dtype dtype = spans[k] < UINT32_MAX ? WK_UINT32 : WK_UINT64; dtype <= WK_UINT64;
             dtype++, stream.offset++) {
            wk_tensor *x = wk_empty(c, WK_LIST(COUNT), WK_DTYPE(dtype));
            wk_read(c, wk_random_(c, x, WK_LOW(5), WK_HIGH(5 + spans[k])), WK_UINT64, got,
                    sizeof got);
            for (unsigned i = 0; i < COUNT; i++)
                assert_int_equal(got[i], 5 + plain_integer(&stream, i, spans[k]));
        }
}

static void choices_follow_the_running_sum_and_skip_zeros(void **state) {
    wk_ctx *c = *state;
    enum { LENGTH = 1000, FIRST = 300, LAST = 766, ROWS = 200 };
    static double weights[LENGTH];
    double total = 0;
    for (int i = FIRST; i <= LAST; i++) total += weights[i] = i % 7;
    record_hard_words(64);
    for (wk_dtype dtype = WK_FLOAT32; dtype <= WK_FLOAT64; dtype++)
        for (int samples = 1; samples < 20; samples += 18) {
            wk_tensor *rows =
                wk_expand(c, make_tensor(c, dtype, weights, LENGTH), WK_LIST(ROWS, -1));
            const double *got =
                values_of(c, wk_multinomial(c, rows, samples, WK_REPLACEMENT, rewound(c)));
            for (int i = 0; i < ROWS * samples; i++) {
                double goal = (double)(word_at(i, 64) >> 11) * 0x1p-53 * total;
                int want = 0;
                double sum = weights[0];
                while (sum <= goal) sum += weights[++want];
                assert_int_equal(got[i], want);
            }
        }
}

static void a_source_is_read_again_for_rejected_words(void **state) {
    wk_ctx *c = *state;
    recording = (tape){.words = {0xffffffff, 0, 1, 0, 0x80000000}};
    assert_values(c, wk_randint(c, 0, 3, WK_LIST(3), rewound(c)), 2, 1, 0);
    assert_int_equal(recording.used, 5);

    recording = (tape){0};
    assert_null(wk_randint(c, 0, 3, WK_LIST(1), rewound(c)));
    assert_error(c, WK_EVALUE, "not random");
}

static void a_source_may_fail_and_has_no_state(void **state) {
    wk_ctx *c = *state;
    wk_tensor *x = tensor_of(c, WK_FLOAT32, 1, 2);
    recording = (tape){.used = WK_COUNT_OF(recording.words) - 1};
    size_t mark = wk_mark(c);
    wk_set_default_generator(c, wk_generator_from_source(c, play, count_deletion, &recording));
    wk_unwind(c, mark, WK_KEEP_NONE);

    assert_null(wk_normal_(c, x));
    assert_error(c, WK_EIO, "source of bits failed");
    assert_values(c, x, 1, 2);
    wk_manual_seed(c, 1);
    assert_error(c, WK_EVALUE, "no seed");
    assert_null(wk_generator_from_source(c, NULL, count_deletion, &recording));
    assert_error(c, WK_ETYPE, "NULL");

    assert_int_equal(recording.deletions, 0);
    wk_set_default_generator(c, NULL);
    assert_int_equal(recording.deletions, 1);
    assert_false(wk_equal(c, wk_rand(c, WK_LIST(2)), x));
}

enum { THREADS = 4, CALLS = 500 };

typedef struct {
    wk_generator *generator;
    uint64_t sum;
} share;

static void *draw_share(void *argument) {
    share *own = argument;
    wk_ctx *c = wk_ctx_new(NULL);
    for (int i = 0; i < CALLS; i++) {
        wk_tensor *x = wk_randint(c, 0, INT64_MAX, WK_LIST(1), WK_GENERATOR(own->generator));
        own->sum += (uint64_t)wk_item_int(c, x);
    }
    wk_ctx_free(c);
    return NULL;
}

static void threads_share_a_generator(void **state) {
    wk_ctx *c = *state;
    wk_generator *generator = wk_generator_new(c, 9);
    pthread_t threads[THREADS];
    share shares[THREADS], alone = {generator, 0};
    for (int i = 0; i < THREADS; i++) {
        shares[i] = alone;
        assert_int_equal(pthread_create(&threads[i], NULL, draw_share, &shares[i]), 0);
    }
    uint64_t sum = 0, seed, offset;
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        sum += shares[i].sum;
    }
    assert_true(wk_generator_get_state(c, generator, &seed, &offset));
    assert_int_equal(offset, THREADS * CALLS);

    wk_generator_set_state(c, generator, seed, 0);
    for (int i = 0; i < THREADS; i++) draw_share(&alone);
    assert_int_equal(sum, alone.sum);
}

static void take_long_paths(wk_ctx *c) {
    wk_manual_seed(c, 3);
    wk_arg own = WK_GENERATOR(wk_generator_new(c, 4));
    wk_tensor *x = wk_rand(c, WK_LIST(20, 600), own), *half = wk_to_dtype(c, x, WK_FLOAT16);
    wk_normal_(c, wk_t(c, wk_to_dtype(c, x, WK_COMPLEX64)));
    wk_normal(c, half, x, WK_OUT(half));
    wk_multinomial(c, x, 2, WK_REPLACEMENT);
    wk_multinomial(c, wk_tril(c, x, WK_DIAGONAL(5)), 3);
    wk_bernoulli_each_(c, x, wk_select(c, x, 0, 1));
    wk_randperm(c, 100, WK_DTYPE(WK_INT8));
    wk_randn(c, WK_LIST(5), rewound(c));
}

static void any_allocation_may_fail(void **state) {
    (void)state;
    fail_each_allocation(take_long_paths);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(philox_gives_the_published_answers),
        CONTEXT_TEST(reals_follow_their_formulas),
        CONTEXT_TEST(trials_compare_every_bit),
        CONTEXT_TEST(halves_round_down),
        CONTEXT_TEST(integers_follow_their_definition),
        CONTEXT_TEST(choices_follow_the_running_sum_and_skip_zeros),
        CONTEXT_TEST(a_source_is_read_again_for_rejected_words),
        CONTEXT_TEST(a_source_may_fail_and_has_no_state),
        CONTEXT_TEST(threads_share_a_generator),
        cmocka_unit_test(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
