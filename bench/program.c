/** wick-bench-program: the time of wk_run, on a .pt2 file's sample inputs. */
#include "harness.h"

#include <wick/wick.h>

#include <stdio.h>

static const char USAGE[] =
    "usage: wick-bench-program PROGRAM [--seconds SECONDS]\n"
    "  --seconds  the time for all the runs together (default 1)\n"
    "Prints the least time of a run, in milliseconds. WICK_THREADS limits the threads.\n";

typedef struct {
    wk_ctx *c;
    const wk_program *program;
    const wk_list *inputs;
} model;

static void run(void *state, int64_t calls) {
    const model m = *(model *)state;
    const size_t mark = wk_mark(m.c);
    while (calls--) {
        wk_run(m.c, m.program, WK_ITEMS(m.inputs));
        wk_unwind(m.c, mark, WK_KEEP_NONE);
    }
}

int main(int argc, char **argv) {
    double seconds = 1;
    option options[] = {{"--seconds", &seconds}};
    if (argc < 2 || !read_options(argc - 1, argv + 1, options, COUNT_OF(options))) {
        fputs(USAGE, stderr);
        return 2;
    }

    model m = {.c = wk_ctx_new(NULL)};
    m.program = wk_load_program(m.c, argv[1]);
    m.inputs = wk_program_sample_inputs(m.c, m.program);
    run(&m, 1); // packs the weights and makes the plans
    contender timed = {.run = run, .state = &m};
    if (!wk_status(m.c)) race(&timed, 1, seconds);
    const bool failed = wk_status(m.c) != WK_OK;
    if (failed)
        fprintf(stderr, "%s\n", wk_message(m.c));
    else
        printf("%.6g\n", timed.nanoseconds / 1e6);
    wk_ctx_free(m.c);
    return failed;
}
