#include "measure.h"

#include "errors.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const task *t;
    _Atomic int64_t *next_block;
    pthread_t thread;
    finding found;
    int64_t worst_block;
} worker;

/** The result's elements, which belong to the context. */
static const block *evaluate(wk_ctx *c, const task *t, block *inputs) {
    wk_tensor *x =
        wk_from_blob(c, inputs, t->f->dtype, WK_LIST(BLOCK), NULL, WK_READ_ONLY, NULL, NULL);
    wk_arg args[] = {wk_arg_tensor(WK_KEY_POSITIONAL, x), WK_END}, results[WK_MAX_RESULTS];
    if (!wk_call(c, wk_op_find(t->fn->name), args, results)) {
        fprintf(stderr, "wick-accuracy: %s\n", wk_message(c));
        _Exit(2); // other threads are still running
    }
    return wk_data(results[0].as.tensor);
}

static uint64_t digest_of(const double got[BLOCK], int64_t index) {
    uint64_t digest = (uint64_t)index;
    for (int i = 0; i < BLOCK; i++) {
        uint64_t bits = UINT64_MAX;
        if (!isnan(got[i])) memcpy(&bits, got + i, sizeof bits);
        digest = scramble(digest ^ bits) + 1;
    }
    return digest;
}

static void note_worst(worker *w, int64_t index, const double x[BLOCK], const double got[BLOCK]) {
    const task *t = w->t;
    double errors[BLOCK];
    if (t->f->width == 64 || is_hard_block(t->f, index))
        precise_errors(t->fn, t->f, x, got, errors);
    else
        quick_errors(t->fn, t->f, x, got, errors);

    int64_t worse = 0; // counting vectorises, and few blocks need the search below
    for (int i = 0; i < BLOCK; i++) worse += errors[i] > w->found.error;
    for (int i = 0; worse && i < BLOCK; i++) {
        if (errors[i] <= w->found.error) continue;
        w->found = (finding){errors[i], x[i], got[i], 0};
        w->worst_block = index;
    }
}

static void *work(void *state) {
    worker *w = state;
    const task *t = w->t;
    wk_ctx *c = wk_ctx_new(NULL);
    wk_set_threads(c, 1);
    size_t mark = wk_mark(c);

    int64_t count = block_count(t->inputs, t->f);
    for (int64_t index; (index = atomic_fetch_add(w->next_block, 1)) < count;) {
        _Alignas(64) block inputs;
        _Alignas(64) double x[BLOCK], got[BLOCK];
        fill_block(t->inputs, t->f, index, &inputs);
        widen(t->f, &inputs, x);
        widen(t->f, evaluate(c, t, &inputs), got);
        wk_unwind(c, mark, WK_KEEP_NONE);

        if (t->wants_digest)
            w->found.digest += digest_of(got, index); // a sum has no order
        else
            note_worst(w, index, x, got);
    }
    wk_ctx_free(c);
    mpfr_free_cache2(MPFR_FREE_LOCAL_CACHE);
    return NULL;
}

finding measure(const task *t, int threads) {
    _Atomic int64_t next_block = 0;
    worker workers[WK_MAX_THREADS];
    if (threads < 1) threads = 1;
    for (int i = 0; i < threads; i++) workers[i] = (worker){t, &next_block, .found.error = -1};

    // The calling thread is worker 0, and does the share of any that cannot be started.
    int started = 1;
    while (started < threads &&
           pthread_create(&workers[started].thread, NULL, work, workers + started) == 0)
        started++;
    work(workers);

    const worker *worst = workers;
    uint64_t digest = workers[0].found.digest;
    for (const worker *w = workers + 1; w < workers + started; w++) {
        pthread_join(w->thread, NULL);
        digest += w->found.digest;
        bool is_tie = w->found.error == worst->found.error;
        if (is_tie ? w->worst_block < worst->worst_block : w->found.error > worst->found.error)
            worst = w;
    }
    finding found = worst->found;
    found.digest = digest;
    return found;
}
