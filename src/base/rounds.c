/** The pool does not promise that a job's threads run at the same time, so they cannot meet at a
 *  barrier. Instead each claims its part of a round, and takes any other part that is left. */
#include "base/rounds.h"

#include "base/platform.h"
#include "base/pool.h"

#include <sched.h>
#include <stdalign.h>
#include <stdatomic.h>

enum {
    MAX_PARTS = 16,
    MIN_SHARE = 400, // nanoseconds; handing over a round's results takes about half as long
    PATIENT_SPINS =
        256, // before a thread looks whether the part that it waits for has been claimed
    SPINS_TO_YIELD = 4096,
};

/** Each counter has its own lines, so that waiting for one does not slow down a claim. */
typedef struct {
    alignas(2 * WK_CACHE_LINE) _Atomic int64_t claimed; // rounds
    alignas(2 * WK_CACHE_LINE) _Atomic int64_t finished;
} progress;

typedef struct {
    wk_round_function function;
    void *job;
    int64_t rounds;
    int parts;
    progress of[MAX_PARTS];
} rounds_job;

static bool try_part(rounds_job *r, int part, int64_t round) {
    progress *p = &r->of[part];
    int64_t expected = round;
    if (atomic_load_explicit(&p->claimed, memory_order_relaxed) != round ||
        !atomic_compare_exchange_strong_explicit(&p->claimed, &expected, round + 1,
                                                 memory_order_relaxed, memory_order_relaxed))
        return false;
    r->function(r->job, round, part, r->parts);
    atomic_store_explicit(&p->finished, round + 1, memory_order_release);
    return true;
}

static void run_parts(void *context, int64_t begin, int64_t end) {
    rounds_job *r = context;
    const int parts = r->parts;
    const int64_t rounds = r->rounds;
    unsigned deserted = 0; // a bit for each other part that this thread took in the last round
    for (int64_t round = 0; round < rounds; round++) {
        for (int part = (int)begin; part < end; part++) try_part(r, part, round);
        for (int part = 0; part < parts; part++)
            if (deserted >> part & 1 && !try_part(r, part, round)) deserted &= ~(1U << part);
        for (int part = 0; part < parts; part++)
            for (unsigned spins = 1;
                 atomic_load_explicit(&r->of[part].finished, memory_order_acquire) <= round;
                 spins++) {
                if (spins % PATIENT_SPINS == 0 && try_part(r, part, round)) deserted |= 1U << part;
                if (spins % SPINS_TO_YIELD == 0) sched_yield();
                if (spins > PATIENT_SPINS) wk_spin_pause();
            }
    }
}

void wk_parallel_rounds(int threads, int64_t rounds, double nanoseconds, wk_round_function function,
                        void *job) {
    threads = (int)wk_imin(wk_imin(threads, MAX_PARTS), wk_pool_processors());
    if (nanoseconds < (double)threads * MIN_SHARE) threads = (int)(nanoseconds / MIN_SHARE);
    if (threads < 2) {
        for (int64_t round = 0; round < rounds; round++) function(job, round, 0, 1);
        return;
    }
    rounds_job r = {.function = function, .job = job, .rounds = rounds, .parts = threads};
    wk_parallel_for(threads, threads, 1, nanoseconds * (double)rounds, run_parts, &r);
}
