/** wick-accuracy: the worst error of each math function, measured through the public API. */
#include "measure.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "usage: wick-accuracy [OPTION]... [FUNCTION]...\n"
    "\n"
    "Prints the worst error of each function in ulp, and its input, as a Markdown table.\n"
    "float16 and bfloat16 are tried on every value, the others on hard cases and a sample.\n"
    "\n"
    "  --full       try float32 on every value too, which takes minutes\n"
    "  --samples N  take N float64 samples and 64 N of float32 (default 65536)\n"
    "  --seed N     take another sample (default 0)\n"
    "  --digest     print a hash of the results instead, to compare instruction sets\n"
    "\n"
    "WICK_ISA chooses the instruction set, and WICK_THREADS the number of threads.\n"
    "Exits with 1 if a function is past its limit, and with 2 on any other failure.\n";

typedef struct {
    plan inputs;
    bool wants_digest;
    unsigned chosen; // a set of 1 << index in `functions`; empty means all
} options;

static _Noreturn void refuse(const char *problem, const char *word) {
    fprintf(stderr, "wick-accuracy: %s '%s'; try --help\n", problem, word);
    exit(2);
}

/** The number that follows an option. `word` is NULL if there is none. */
static uint64_t number_after(const char *option, const char *word, uint64_t most) {
    if (!word) refuse("a number must follow", option);
    char *end;
    errno = 0;
    uint64_t number = strtoull(word, &end, 10);
    if (*word < '0' || *word > '9' || *end) refuse("expected a whole number, not", word);
    if (errno || number > most) refuse("too large a number:", word);
    return number;
}

static int function_index(const char *name) {
    for (int i = 0; i < FUNCTION_COUNT; i++)
        if (!strcmp(name, functions[i].name)) return i;
    refuse(*name == '-' ? "unknown option" : "unknown function", name);
}

static options parse(char **words) {
    options o = {.inputs.samples = 65536};
    for (const char *word; (word = *words++);) {
        if (!strcmp(word, "--help") || !strcmp(word, "-h")) {
            fputs(usage, stdout);
            exit(0);
        }
        if (!strcmp(word, "--full"))
            o.inputs.every_float32 = true;
        else if (!strcmp(word, "--digest"))
            o.wants_digest = true;
        else if (!strcmp(word, "--seed"))
            o.inputs.seed = number_after(word, *words++, UINT64_MAX);
        else if (!strcmp(word, "--samples"))
            o.inputs.samples = (int64_t)number_after(word, *words++, (uint64_t)1 << 48);
        else
            o.chosen |= 1u << function_index(word);
    }
    return o;
}

static void print_heading(void) {
    printf("| Function |");
    for (int i = 0; i < FORMAT_COUNT; i++) printf(" %s |", wk_dtype_name(formats[i].dtype));
    printf("\n|---|");
    for (int i = 0; i < FORMAT_COUNT; i++) printf("---|");
    printf("\n");
}

/** Prints a function's row, and its misses to standard error. Returns their count. */
static int report(const function *fn, const options *o, int threads) {
    finding found[FORMAT_COUNT];
    for (int i = 0; i < FORMAT_COUNT; i++)
        found[i] = measure(&(task){fn, formats + i, &o->inputs, o->wants_digest}, threads);

    printf("| %s |", fn->name);
    for (int i = 0; i < FORMAT_COUNT; i++) {
        if (o->wants_digest)
            printf(" %016" PRIx64 " |", found[i].digest);
        else
            printf(" %.3f at `%a` |", ceil(found[i].error * 1000) / 1000, found[i].input);
    }
    printf("\n");
    fflush(stdout);

    int misses = 0;
    for (int i = 0; i < FORMAT_COUNT && !o->wants_digest; i++) {
        double limit = limit_of(fn, formats + i);
        if (found[i].error <= limit) continue;
        fprintf(stderr, "%s(%a) in %s gave %a: %.4g ulp off, where the limit is %g\n", fn->name,
                found[i].input, wk_dtype_name(formats[i].dtype), found[i].result, found[i].error,
                limit);
        misses++;
    }
    return misses;
}

int main(int argc, char **argv) {
    options o = parse(argv + (argc > 0));

    wk_ctx *c = wk_ctx_new(NULL);
    int threads = c && mpfr_buildopt_tls_p() ? wk_threads(c) : 1;
    wk_ctx_free(c);

    // Not on standard output, which should be the same for every instruction set.
    fprintf(stderr, "wick %s on %s\n", wk_version(), wk_isa());
    print_heading();
    int misses = 0;
    for (int i = 0; i < FUNCTION_COUNT; i++)
        if (!o.chosen || o.chosen >> i & 1) misses += report(functions + i, &o, threads);
    return misses > 0;
}
