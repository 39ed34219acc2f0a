/** wick-bench-overhead: what a call through the C API costs when there is next to no work in it. */
#include "harness.h"

#include <wick/wick.h>

#include <math.h>
#include <stdio.h>

static const char USAGE[] = "usage: wick-bench-overhead [--limit NANOSECONDS] [--seconds SECONDS]\n"
                            "  --limit    exit 1 if the one-element add takes longer\n"
                            "  --seconds  the time for all the calls together (default 2)\n";

typedef struct {
    wk_ctx *c;
    size_t mark;
    wk_tensor *x, *y, *out, *total; // one float32 each
    wk_tensor *matrix;              // 4 by 4
} operands;

// A call that makes a result is timed together with the wk_unwind that frees it.

static void add(void *state, int64_t calls) {
    operands o = *(operands *)state;
    while (calls--) {
        wk_add(o.c, o.x, o.y);
        wk_unwind(o.c, o.mark, WK_KEEP_NONE);
    }
}

static void add_out(void *state, int64_t calls) {
    operands o = *(operands *)state;
    while (calls--) wk_add(o.c, o.x, o.y, WK_OUT(o.out));
}

static void add_in_place(void *state, int64_t calls) {
    operands o = *(operands *)state;
    while (calls--) wk_add_(o.c, o.total, o.y);
}

static void sine(void *state, int64_t calls) {
    operands o = *(operands *)state;
    while (calls--) {
        wk_sin(o.c, o.x);
        wk_unwind(o.c, o.mark, WK_KEEP_NONE);
    }
}

static void view(void *state, int64_t calls) {
    operands o = *(operands *)state;
    while (calls--) {
        wk_view(o.c, o.matrix, WK_LIST(16));
        wk_unwind(o.c, o.mark, WK_KEEP_NONE);
    }
}

static const struct {
    const char *text;
    void (*run)(void *state, int64_t calls);
} CALLS[] = {
    {"`wk_add(c, x, y)` and `wk_unwind`", add}, // the one that --limit applies to
    {"`wk_add(c, x, y, WK_OUT(z))`", add_out},
    {"`wk_add_(c, x, y)`", add_in_place},
    {"`wk_sin(c, x)` and `wk_unwind`", sine},
    {"`wk_view(c, m, WK_LIST(16))` and `wk_unwind`", view},
};

static wk_tensor *one_element(wk_ctx *c, float value) {
    return wk_from_data(c, &value, WK_FLOAT32, WK_LIST(1));
}

int main(int argc, char **argv) {
    double limit = INFINITY, seconds = 2;
    option options[] = {{"--limit", &limit}, {"--seconds", &seconds}};
    if (!read_options(argc, argv, options, COUNT_OF(options))) {
        fputs(USAGE, stderr);
        return 2;
    }

    wk_ctx *c = wk_ctx_new(NULL);
    operands o = {.c = c,
                  .x = one_element(c, 1),
                  .y = one_element(c, 2),
                  .out = one_element(c, 0),
                  .total = one_element(c, 0),
                  .matrix = wk_from_data(c, (float[16]){0}, WK_FLOAT32, WK_LIST(4, 4))};
    o.mark = wk_mark(c);

    contender calls[COUNT_OF(CALLS)];
    for (size_t i = 0; i < COUNT_OF(CALLS); i++)
        calls[i] = (contender){.run = CALLS[i].run, .state = &o};
    race(calls, COUNT_OF(CALLS), seconds);

    // After an error every call returns at once, which would look fast.
    if (wk_item_float(c, o.out) != 3) wk_raise(c, WK_EVALUE, "1 + 2 did not give 3");
    bool failed = wk_status(c) != WK_OK;
    if (failed) fprintf(stderr, "%s\n", wk_message(c));
    wk_ctx_free(c);
    if (failed) return 1;

    printf("| %-44s | Nanoseconds |\n", "Call");
    printf("|----------------------------------------------|------------:|\n");
    for (size_t i = 0; i < COUNT_OF(CALLS); i++)
        printf("| %-44s | %11.1f |\n", CALLS[i].text, calls[i].nanoseconds);

    if (calls[0].nanoseconds > limit) printf("\nThe add takes more than %g ns.\n", limit);
    return calls[0].nanoseconds > limit;
}
