/** The process-wide thread pool. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/** Does items begin to end - 1 of a job. It may run on any thread, so it cannot use a context. */
typedef void (*wk_range_function)(void *job, int64_t begin, int64_t end);

/** Covers items 0 to count - 1, once each, with calls of `function` on up to `threads` threads,
 *  the caller's among them. Ranges start at multiples of `granule`; nothing else about them may
 *  matter to the result.
 *
 *  `nanoseconds` estimates the whole job on one thread, and decides how many are worth using.
 *  This cannot fail: a caller that finds the pool busy, or cannot start a thread, works alone. */
void wk_parallel_for(int threads, int64_t count, int64_t granule, double nanoseconds,
                     wk_range_function function, void *job);

/** A worker's own scratch memory, which no other core's cache ever holds. NULL on other threads,
 *  and if it is too small or already borrowed. */
void *wk_borrow_worker_scratch(size_t bytes);
void wk_return_worker_scratch(void *scratch);

/** WICK_THREADS if that is a valid count, else the usable processors. */
int wk_pool_default_threads(void);

/** The usable processors, as they were first counted. */
int wk_pool_processors(void);
