/** wick-bench-products: gemm beside the peak of multiply-adds, and gemv beside plain reading. */
#include "harness.h"

#include <wick/wick.h>

#include <math.h>
#include <stdio.h>

static const char USAGE[] = "usage: wick-bench-products [--share SHARE] [--seconds SECONDS]\n"
                            "  --share    exit 1 if a product has less of its limit\n"
                            "  --seconds  the time for each of the two tables (default 4)\n";

enum {
    MATRIX_BYTES = 256 << 20, // far more than the caches hold
    MATRIX_COLUMNS = 8192,
    ROUNDS = 4, // of the race, between which the limit is measured
};

static const double LIMIT_SECONDS = 0.1; // in each round

typedef struct {
    wk_ctx *c;
    wk_tensor *left, *right;
} product;

static void run_product(void *state, int64_t calls) {
    product p = *(product *)state;
    size_t mark = wk_mark(p.c);
    while (calls--) {
        wk_matmul(p.c, p.left, p.right);
        wk_unwind(p.c, mark, WK_KEEP_NONE);
    }
}

static const struct {
    wk_dtype dtype;
    int64_t rows, depth, columns;
} GEMMS[] = {{WK_FLOAT32, 256, 256, 256},    {WK_FLOAT32, 1024, 1024, 1024},
             {WK_FLOAT32, 128, 768, 3072},   {WK_FLOAT32, 8, 768, 3072},
             {WK_FLOAT64, 1024, 1024, 1024}, {WK_FLOAT16, 1024, 1024, 1024},
             {WK_BFLOAT16, 1024, 1024, 1024}};

/** Each table returns the least share in it. */
static double gemm_table(wk_ctx *c, double seconds) {
    product products[COUNT_OF(GEMMS)];
    contender all[COUNT_OF(GEMMS)];
    for (size_t i = 0; i < COUNT_OF(GEMMS); i++) {
        wk_arg dtype = WK_DTYPE(GEMMS[i].dtype);
        wk_tensor *weight = wk_randn(c, WK_LIST(GEMMS[i].columns, GEMMS[i].depth), dtype);
        products[i] = (product){c, wk_randn(c, WK_LIST(GEMMS[i].rows, GEMMS[i].depth), dtype),
                                wk_t(c, weight)};
        all[i] = (contender){.run = run_product, .state = &products[i]};
    }
    if (wk_status(c)) return 0;
    double peak_rate = 0, least = 1;
    for (int round = 0; round < ROUNDS; round++) {
        race(all, COUNT_OF(all), seconds / ROUNDS);
        peak_rate = fmax(peak_rate, wk_peak_gflops(c, LIMIT_SECONDS));
    }

    printf("| `a @ w.T` | Rows | Depth | Columns | GFLOP/s | Share |\n"
           "|-----------|-----:|------:|--------:|--------:|------:|\n"
           "| FMA peak  |      |       |         | %7.1f |  1.00 |\n",
           peak_rate);
    for (size_t i = 0; i < COUNT_OF(GEMMS); i++) {
        long long m = GEMMS[i].rows, k = GEMMS[i].depth, n = GEMMS[i].columns;
        double rate = 2 * (double)(m * n * k) / all[i].nanoseconds;
        double share = rate / peak_rate * (GEMMS[i].dtype == WK_FLOAT64 ? 2 : 1); // half the lanes
        printf("| %-9s | %4lld | %5lld | %7lld | %7.1f | %5.2f |\n", wk_dtype_name(GEMMS[i].dtype),
               m, k, n, rate, share);
        if (share < least) least = share;
    }
    return least;
}

static const wk_dtype GEMV_DTYPES[] = {WK_FLOAT16, WK_BFLOAT16, WK_FLOAT32, WK_FLOAT64};

/** All read the same bytes, which are an ordinary number in each dtype. */
static double gemv_table(wk_ctx *c, double seconds) {
    wk_tensor *bytes = wk_full(c, WK_LIST(MATRIX_BYTES), wk_int(c, 0x3c), WK_DTYPE(WK_UINT8));
    product products[2 * COUNT_OF(GEMV_DTYPES)];
    contender all[COUNT_OF(products)];
    for (size_t i = 0; i < COUNT_OF(products); i++) {
        wk_dtype dtype = GEMV_DTYPES[i / 2];
        wk_tensor *matrix = wk_view(c, wk_view_dtype(c, bytes, dtype), WK_LIST(-1, MATRIX_COLUMNS));
        if (i % 2) matrix = wk_t(c, matrix);
        products[i] =
            (product){c, matrix, wk_randn(c, WK_LIST(wk_size(c, matrix, 1)), WK_DTYPE(dtype))};
        all[i] = (contender){.run = run_product, .state = &products[i]};
    }
    if (wk_status(c)) return 0;
    double reading_rate = 0, least = 1;
    for (int round = 0; round < ROUNDS; round++) {
        race(all, COUNT_OF(all), seconds / ROUNDS);
        reading_rate = fmax(reading_rate, wk_read_bandwidth(c, MATRIX_BYTES, LIMIT_SECONDS));
    }

    printf("| `a @ x`  | Matrix       |  GB/s | Share |\n"
           "|----------|--------------|------:|------:|\n"
           "| Reading  |              | %5.1f |  1.00 |\n",
           reading_rate);
    for (size_t i = 0; i < COUNT_OF(products); i++) {
        double rate = MATRIX_BYTES / all[i].nanoseconds, share = rate / reading_rate;
        printf("| %-8s | %-12s | %5.1f | %5.2f |\n", wk_dtype_name(GEMV_DTYPES[i / 2]),
               i % 2 ? "column-major" : "row-major", rate, share);
        if (share < least) least = share;
    }
    return least;
}

int main(int argc, char **argv) {
    double least_share = 0, seconds = 4;
    option options[] = {{"--share", &least_share}, {"--seconds", &seconds}};
    if (!read_options(argc, argv, options, COUNT_OF(options))) {
        fputs(USAGE, stderr);
        return 2;
    }

    wk_ctx *c = wk_ctx_new(NULL);
    bool failed = gemm_table(c, seconds) < least_share;
    putchar('\n');
    failed |= gemv_table(c, seconds) < least_share;
    if (wk_status(c)) fprintf(stderr, "%s\n", wk_message(c));
    failed |= wk_status(c) != WK_OK;
    wk_ctx_free(c);
    return failed;
}
