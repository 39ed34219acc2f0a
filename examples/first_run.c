/** A first program on wick's C API. It saves some weights, opens the file, and evaluates
 *  sinh(sin(w)) * 0.5 on them, beside the loop that one would write with libm.
 *
 *      wick-first-run FOLDER
 *
 *  Errors stick to the context, so one check after a run of calls is enough. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <wick/wick.h>

enum { ROWS = 4096, COLUMNS = 768, COUNT = ROWS * COLUMNS, TRIALS = 7 };

static double milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

/** Bell-shaped around zero with a deviation of 0.14, much like a trained embedding. */
static float random_weight(void) {
    float sum = 0;
    for (int i = 0; i < 3; i++) sum += (float)rand() / (float)RAND_MAX - 0.5f;
    return 0.28f * sum;
}

static void save_weights(wk_ctx *c, const char *path) {
    wk_tensor *w = wk_empty(c, WK_LIST(ROWS, COLUMNS), WK_DTYPE(WK_FLOAT32));
    float *values = wk_mutable_data(c, w);
    for (int i = 0; values && i < COUNT; i++) values[i] = random_weight();

    const char *names[] = {"wte.weight"};
    wk_save_named(c, path, names, WK_TENSORS(w), WK_METADATA("made_by", "wick-first-run"));
}

static wk_tensor *with_wick(wk_ctx *c, wk_tensor *w) {
    return wk_mul(c, wk_sinh(c, wk_sin(c, w)), wk_float(c, 0.5));
}

static wk_tensor *with_libm(wk_ctx *c, wk_tensor *w) {
    wk_tensor *result = wk_empty(c, WK_LIST(ROWS, COLUMNS), WK_DTYPE(WK_FLOAT32));
    const float *x = wk_data(w);
    float *y = wk_mutable_data(c, result);
    for (int i = 0; y && i < COUNT; i++) y[i] = sinhf(sinf(x[i])) * 0.5f;
    return result;
}

static double best_time(wk_ctx *c, wk_tensor *(*compute)(wk_ctx *, wk_tensor *), wk_tensor *w) {
    double best = INFINITY;
    size_t mark = wk_mark(c);
    for (int trial = 0; trial < TRIALS; trial++) {
        double start = milliseconds();
        compute(c, w);
        best = fmin(best, milliseconds() - start);
        wk_unwind(c, mark, WK_KEEP_NONE); // drops the result and its temporaries
    }
    return best;
}

/** The largest relative difference, or NaN if there is one. */
static double difference(const wk_tensor *found, const wk_tensor *expected) {
    const float *a = wk_data(found), *b = wk_data(expected);
    double largest = 0;
    for (int64_t i = 0; i < wk_numel(found) && i < wk_numel(expected); i++) {
        double relative = a[i] == b[i] ? 0 : fabs((double)a[i] / b[i] - 1);
        if (relative > largest || isnan(relative)) largest = relative;
    }
    return largest;
}

static void report_wick(wk_ctx *c, wk_tensor *w, int threads, double libm_time) {
    wk_set_threads(c, threads);
    double time = best_time(c, with_wick, w);
    printf("  wick, %3d thread%s  %7.2f ms   %.1f times as fast\n", threads,
           threads == 1 ? " " : "s", time, libm_time / time);
}

static void run(wk_ctx *c, const char *path) {
    save_weights(c, path);
    wk_tensor *w = wk_get(c, wk_open(c, path), "wte.weight"); // mapped, not copied
    double largest = difference(with_wick(c, w), with_libm(c, w));
    if (!(largest < 1e-6)) wk_raise(c, WK_EVALUE, "wick and libm disagree");
    if (wk_status(c)) return;

    printf("sinh(sin(w)) * 0.5 on %d x %d float32 weights from %s\n", ROWS, COLUMNS, path);
    printf("wick %s on %s, best of %d runs\n\n", wk_version(), wk_isa(), TRIALS);
    double libm_time = best_time(c, with_libm, w);
    printf("  libm,   1 thread   %7.2f ms\n", libm_time);
    int threads = wk_threads(c);
    report_wick(c, w, 1, libm_time);
    if (threads > 1) report_wick(c, w, threads, libm_time);
    printf("\nThe results agree: the largest relative difference is %.1e.\n", largest);
}

int main(int count, char **words) {
    char path[4096];
    if (count != 2 ||
        snprintf(path, sizeof path, "%s/weights.safetensors", words[1]) >= (int)sizeof path) {
        fprintf(stderr, "usage: wick-first-run FOLDER\n");
        return 2;
    }

    wk_ctx *c = wk_ctx_new(NULL);
    run(c, path);
    bool failed = wk_status(c) != WK_OK;
    if (failed) fprintf(stderr, "wick-first-run: %s\n", wk_message(c));
    wk_ctx_free(c); // frees every tensor, and unmaps the file
    return failed;
}
