/** Parallel work in many short rounds, each of which needs all of the last one's results. */
#pragma once

#include <stdint.h>

/** Does one of `parts` shares of a round. It may run on any thread, so it cannot use a context. */
typedef void (*wk_round_function)(void *job, int64_t round, int part, int parts);

/** Runs the rounds in turn, each divided among up to `threads` threads. That costs a fraction of a
 *  wk_parallel_for for each round. `nanoseconds` estimates one round on one thread. */
void wk_parallel_rounds(int threads, int64_t rounds, double nanoseconds, wk_round_function function,
                        void *job);
