/** wick-bench-bandwidth: cheap operators on tensors far larger than the caches, beside memcpy. */
#include "harness.h"

#include <wick/wick.h>

#include <pthread.h>
#include <stdio.h>
#include <string.h>

static const char USAGE[] = "usage: wick-bench-bandwidth [--share SHARE] [--seconds SECONDS]\n"
                            "  --share    exit 1 if an operator has less of the copy's bandwidth\n"
                            "  --seconds  the time for all the calls together (default 4)\n";

enum { ELEMENTS = 16000000 };

typedef struct {
    wk_ctx *c;
    size_t mark;
    wk_tensor *x, *y, *target;
} operands;

typedef struct {
    float *target;
    const float *source;
    size_t count;
} part;

static void *copy_part(void *state) {
    const part *own = state;
    memcpy(own->target, own->source, own->count * sizeof(float));
    return NULL;
}

static void plain_copy(void *state, int64_t calls) {
    operands o = *(operands *)state;
    size_t count = (size_t)wk_threads(o.c);
    part parts[WK_MAX_THREADS];
    pthread_t threads[WK_MAX_THREADS];
    float *target = wk_mutable_data(o.c, o.target);
    for (; target && calls > 0; calls--) {
        size_t started = 0;
        for (size_t i = 0; i < count; i++) {
            size_t begin = ELEMENTS * i / count, end = ELEMENTS * (i + 1) / count;
            parts[i] = (part){target + begin, (const float *)wk_data(o.x) + begin, end - begin};
            if (i + 1 < count && !pthread_create(&threads[started], NULL, copy_part, &parts[i]))
                started++;
            else
                copy_part(&parts[i]);
        }
        while (started) pthread_join(threads[--started], NULL);
    }
}

static void absolute(void *state, int64_t calls) {
    operands o = *(operands *)state;
    while (calls--) {
        wk_abs(o.c, o.x);
        wk_unwind(o.c, o.mark, WK_KEEP_NONE);
    }
}

static void add(void *state, int64_t calls) {
    operands o = *(operands *)state;
    while (calls--) {
        wk_add(o.c, o.x, o.y);
        wk_unwind(o.c, o.mark, WK_KEEP_NONE);
    }
}

static const struct {
    const char *text;
    void (*run)(void *state, int64_t calls);
    int arrays; // read or written
} CALLS[] = {{"`memcpy` on as many threads", plain_copy, 2},
             {"`wk_abs`", absolute, 2},
             {"`wk_add`", add, 3}};

int main(int argc, char **argv) {
    double least_share = 0, seconds = 4;
    option options[] = {{"--share", &least_share}, {"--seconds", &seconds}};
    if (!read_options(argc, argv, options, COUNT_OF(options))) {
        fputs(USAGE, stderr);
        return 2;
    }

    wk_ctx *c = wk_ctx_new(NULL);
    operands o = {.c = c, .x = wk_linspace(c, wk_int(c, -1), wk_int(c, 1), ELEMENTS)};
    o.y = wk_sin(c, o.x);
    o.target = wk_zeros_like(c, o.x);
    o.mark = wk_mark(c);

    contender calls[COUNT_OF(CALLS)];
    for (size_t i = 0; i < COUNT_OF(CALLS); i++)
        calls[i] = (contender){.run = CALLS[i].run, .state = &o};
    if (!wk_status(c)) race(calls, COUNT_OF(CALLS), seconds);
    bool failed = wk_status(c) != WK_OK;
    if (failed) fprintf(stderr, "%s\n", wk_message(c));
    wk_ctx_free(c);
    if (failed) return 1;

    printf("| %-27s |  GB/s | Share |\n|-----------------------------|------:|------:|\n", "Call");
    double of_copy = 0;
    for (size_t i = 0; i < COUNT_OF(CALLS); i++) {
        double rate = CALLS[i].arrays * (double)sizeof(float) * ELEMENTS / calls[i].nanoseconds;
        if (i == 0) of_copy = rate;
        printf("| %-27s | %5.1f | %5.2f |\n", CALLS[i].text, rate, rate / of_copy);
        failed |= rate / of_copy < least_share;
    }
    return failed;
}
