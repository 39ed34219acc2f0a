/** wick-bench-math: wick's math functions on one thread and on data in the cache, beside SLEEF's
 *  1-ulp functions of the same vector width and the C library's scalar ones. */
#include "harness.h"
#include "sleef_loops.h"

#include <wick/wick.h>

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static const char USAGE[] =
    "usage: wick-bench-math [--mean RATIO] [--worst RATIO] [--seconds SECONDS]\n"
    "  --mean, --worst  exit 1 if the geometric mean or the least of the speed-ups\n"
    "                   over SLEEF is below this\n"
    "  --seconds        the time for all the functions together (default 10)\n"
    "WICK_ISA chooses the instruction set, and SLEEF's vector width follows it.\n";

enum { ELEMENTS = 8192 };
enum { ROUNDS = 10 }; // over all functions, since a machine can be busy for seconds at a time
enum { WICK, SLEEF, LIBM, LIBRARIES };
static const char *const LIBRARY_NAMES[] = {"wick", "SLEEF", "libm"};
static const char *const PRECISION_NAMES[] = {"float32", "float64"};

// The functions

typedef struct {
    const char *name;
    double low, high; // inputs are uniform between these
    wk_tensor *(*wick)(wk_ctx *, wk_tensor *, const wk_arg *);
    float (*on_float)(float);
    double (*on_double)(double);
} function;

static float rsqrt_of_float(float x) { return 1 / sqrtf(x); }
static double rsqrt_of_double(double x) { return 1 / sqrt(x); }
static float sigmoid_of_float(float x) { return 1 / (1 + expf(-x)); }
static double sigmoid_of_double(double x) { return 1 / (1 + exp(-x)); }

#define ROW(name, low, high, ulp) {#name, low, high, wk_##name, name##f, name},
static const function IN_SLEEF[] = {FUNCTIONS_IN_SLEEF(ROW)};

// SLEEF has no 1-ulp sqrt: its exact one is the same instruction that wick uses.
static const function NOT_IN_SLEEF[] = {
    {"sqrt", 0, 100, wk_sqrt, sqrtf, sqrt},
    {"rsqrt", 0, 100, wk_rsqrt, rsqrt_of_float, rsqrt_of_double},
    {"sigmoid", -10, 10, wk_sigmoid, sigmoid_of_float, sigmoid_of_double},
};

static loop_pair *sleef_loops_for(const char *isa) {
#if defined(__x86_64__)
    if (strcmp(isa, "avx512") == 0) return sleef_loops_512;
    if (strcmp(isa, "avx2") == 0) return sleef_loops_256;
#endif
    (void)isa;
    return sleef_loops_128;
}

// One function in one dtype

typedef union {
    _Alignas(64) float floats[ELEMENTS];
    double doubles[ELEMENTS];
} buffer;

// Every library reads and writes the same memory, so that none is luckier with the cache.
static buffer input, output;

typedef struct {
    const function *function;
    int precision;
    sleef_loop *sleef; // or NULL
    wk_ctx *c;
    wk_tensor *in, *out;
    contender libraries[LIBRARIES];
} trial;

static double element(const buffer *values, int precision, size_t i) {
    return precision == FLOAT32 ? values->floats[i] : values->doubles[i];
}

static void fill_input(const function *f, int precision) {
    uint64_t random = 1;
    for (size_t i = 0; i < ELEMENTS; i++) {
        random = random * 6364136223846793005 + 1; // Knuth's multiplier
        double x = f->low + (f->high - f->low) * ((double)(random >> 11) + 0.5) * 0x1p-53;
        if (precision == FLOAT32)
            input.floats[i] = (float)x;
        else
            input.doubles[i] = x;
    }
}

static wk_tensor *wrap(wk_ctx *c, buffer *values, int precision) {
    wk_dtype dtype = precision == FLOAT32 ? WK_FLOAT32 : WK_FLOAT64;
    return wk_from_blob(c, values, dtype, WK_LIST(ELEMENTS), NULL, 0, NULL, NULL);
}

static void run_wick(void *state, int64_t calls) {
    const trial *t = state;
    while (calls--) t->function->wick(t->c, t->in, (wk_arg[]){WK_OUT(t->out), WK_END});
}

static void run_sleef(void *state, int64_t calls) {
    const trial *t = state;
    while (calls--) t->sleef(&output, &input, ELEMENTS);
}

static void run_libm(void *state, int64_t calls) {
    const trial *t = state;
    function f = *t->function;
    while (calls--) {
        if (t->precision == FLOAT32)
            for (size_t i = 0; i < ELEMENTS; i++) output.floats[i] = f.on_float(input.floats[i]);
        else
            for (size_t i = 0; i < ELEMENTS; i++) output.doubles[i] = f.on_double(input.doubles[i]);
    }
}

/** Whether the peers do the same work as wick. The tolerance is for their errors, which reach
 *  several ulp; wick-accuracy measures wick's. */
static bool results_agree(trial *t) {
    const contender *libraries = t->libraries;
    static buffer ours;
    double tolerance = 8 * (t->precision == FLOAT32 ? FLT_EPSILON : DBL_EPSILON);
    for (int library = WICK; library < LIBRARIES; library++) {
        if (!libraries[library].run) continue;
        memset(&output, 0xff, sizeof output); // NaN
        libraries[library].run(t, 1);
        if (wk_status(t->c)) return false;
        if (library == WICK) ours = output;

        for (size_t i = 0; i < ELEMENTS && library != WICK; i++) {
            double a = element(&ours, t->precision, i), b = element(&output, t->precision, i);
            if (a == b || fabs(a - b) <= tolerance * fabs(b)) continue;
            fprintf(stderr, "%s(%a) in %s is %a in wick and %a in %s\n", t->function->name,
                    element(&input, t->precision, i), PRECISION_NAMES[t->precision], a, b,
                    LIBRARY_NAMES[library]);
            return false;
        }
    }
    return true;
}

// All of them

enum { FUNCTIONS = COUNT_OF(IN_SLEEF) + COUNT_OF(NOT_IN_SLEEF), TRIALS = PRECISIONS * FUNCTIONS };

static void set_up(wk_ctx *c, trial *t, int precision, size_t index) {
    bool in_sleef = index < COUNT_OF(IN_SLEEF);
    *t = (trial){
        .function = in_sleef ? &IN_SLEEF[index] : &NOT_IN_SLEEF[index - COUNT_OF(IN_SLEEF)],
        .precision = precision,
        .sleef = in_sleef ? sleef_loops_for(wk_isa())[index][precision] : NULL,
        .c = c,
        .in = wrap(c, &input, precision),
        .out = wrap(c, &output, precision),
        .libraries = {[WICK] = {.run = run_wick, .state = t},
                      [SLEEF] = {.run = in_sleef ? run_sleef : NULL, .state = t},
                      [LIBM] = {.run = run_libm, .state = t}},
    };
}

/** False if a call fails or the results differ. */
static bool measure(wk_ctx *c, trial *trials, double seconds) {
    for (int i = 0; i < TRIALS; i++) set_up(c, &trials[i], i / FUNCTIONS, i % FUNCTIONS);
    for (int round = 0; round < ROUNDS; round++) {
        for (trial *t = trials; t < trials + TRIALS; t++) {
            fill_input(t->function, t->precision);
            if (round == 0 && !results_agree(t)) return false;
            race(t->libraries, LIBRARIES, seconds / (ROUNDS * TRIALS));
        }
    }
    return wk_status(c) == WK_OK;
}

static double speed_up(const trial *t, int peer) {
    return t->libraries[peer].nanoseconds / t->libraries[WICK].nanoseconds;
}

static void print_table(const trial *trials) {
    printf("Nanoseconds per element, and wick's speed-up: %s, one thread, %d elements.\n\n",
           wk_isa(), ELEMENTS);
    printf("| Function | Dtype   |   wick |  SLEEF |  Ratio |   libm |  Ratio |\n");
    printf("|----------|---------|-------:|-------:|-------:|-------:|-------:|\n");
    for (const trial *t = trials; t < trials + TRIALS; t++) {
        printf("| %-8s | %s | %6.3f |", t->function->name, PRECISION_NAMES[t->precision],
               t->libraries[WICK].nanoseconds / ELEMENTS);
        for (int peer = SLEEF; peer < LIBRARIES; peer++) {
            if (t->libraries[peer].run)
                printf(" %6.3f | %5.1fx |", t->libraries[peer].nanoseconds / ELEMENTS,
                       speed_up(t, peer));
            else
                printf(" %6s | %6s |", "", "");
        }
        printf("\n");
    }
}

/** Sums up the speed-ups over SLEEF, and says whether they are enough. */
static bool print_verdict(const trial *trials, double least_mean, double least_worst) {
    const trial *worst = trials;
    double sum_of_logs = 0;
    int count = 0;
    for (const trial *t = trials; t < trials + TRIALS; t++) {
        if (!t->sleef) continue;
        sum_of_logs += log(speed_up(t, SLEEF));
        count++;
        if (speed_up(t, SLEEF) < speed_up(worst, SLEEF)) worst = t;
    }

    double mean = exp(sum_of_logs / count), lowest = speed_up(worst, SLEEF);
    printf("\nAgainst SLEEF: geometric mean %.2fx over %d cases; worst %.2fx (%s, %s).\n", mean,
           count, lowest, worst->function->name, PRECISION_NAMES[worst->precision]);
    if (mean < least_mean) printf("The mean is below %gx.\n", least_mean);
    if (lowest < least_worst) printf("The worst is below %gx.\n", least_worst);
    return mean >= least_mean && lowest >= least_worst;
}

int main(int argc, char **argv) {
    double least_mean = 0, least_worst = 0, seconds = 10;
    option options[] = {
        {"--mean", &least_mean}, {"--worst", &least_worst}, {"--seconds", &seconds}};
    if (!read_options(argc, argv, options, COUNT_OF(options))) {
        fputs(USAGE, stderr);
        return 2;
    }

    wk_ctx *c = wk_ctx_new(NULL);
    wk_set_threads(c, 1);
    trial trials[TRIALS];
    bool measured = measure(c, trials, seconds);
    if (wk_status(c)) fprintf(stderr, "%s\n", wk_message(c));
    wk_ctx_free(c);
    if (!measured) return 1;

    print_table(trials);
    return print_verdict(trials, least_mean, least_worst) ? 0 : 1;
}
