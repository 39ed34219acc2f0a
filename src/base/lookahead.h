/** Prefetching by an idle worker. Generating text reads the same matrices in the same order for
 *  each token, and memory would otherwise rest between the products. So a worker learns which
 *  weights follow which, and fetches its share of the next while it waits. A stale guess costs
 *  only time, since a prefetch cannot fault. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { WK_STREAMS = 6, WK_REMEMBERED_JOBS = 512 };

typedef struct {
    uintptr_t start, end;
} wk_address_range;

/** A worker's own. It starts as zeros. */
typedef struct {
    wk_address_range reading[WK_STREAMS], fetching[WK_STREAMS];
    uintptr_t keys[WK_REMEMBERED_JOBS]; // where each job's first stream started
    struct {
        wk_address_range streams[WK_STREAMS];
        uint32_t successor;
    } jobs[WK_REMEMBERED_JOBS];
    uint32_t latest, added;
} wk_lookahead;

/** Gives the calling thread its record. */
void wk_use_lookahead(wk_lookahead *own);

/** Says that this thread's share of a job reads that memory once. The first WK_STREAMS separate
 *  pieces count. Does nothing on a thread without a record. */
void wk_note_stream(const void *start, size_t bytes);

/** After a job, learns from its streams and guesses the next job's. */
void wk_guess_next_streams(wk_lookahead *own);

/** Prefetches a little. The caller pauses in between, since processors drop prefetches that come
 *  faster than memory answers. */
void wk_fetch_ahead(wk_lookahead *own);
