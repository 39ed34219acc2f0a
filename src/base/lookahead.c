#include "base/lookahead.h"

#include "base/compiler.h"

#include <string.h>

enum {
    MAX_FETCHED_BYTES = 512 << 10, // of a stream, so that it stays in the L2 cache
    STEP_BYTES = 1024,
};

static _Thread_local wk_lookahead *record;

void wk_use_lookahead(wk_lookahead *own) { record = own; }

void wk_note_stream(const void *start, size_t bytes) {
    for (int i = 0; record && i < WK_STREAMS; i++) {
        wk_address_range *stream = &record->reading[i];
        if (!stream->start) stream->start = stream->end = (uintptr_t)start;
        if (stream->end != (uintptr_t)start) continue;
        stream->end += bytes;
        return;
    }
}

static uint32_t find_job(wk_lookahead *own, uintptr_t key) {
    const uint32_t expected = own->jobs[own->latest].successor;
    if (own->keys[expected] == key) return expected;
    for (uint32_t i = 0; i < WK_REMEMBERED_JOBS; i++)
        if (own->keys[i] == key) return i;
    const uint32_t added = own->added++ % WK_REMEMBERED_JOBS;
    own->keys[added] = key;
    own->jobs[added].successor = added;
    return added;
}

void wk_guess_next_streams(wk_lookahead *own) {
    if (!own->reading[0].start) return;
    const uint32_t job = find_job(own, own->reading[0].start);
    memcpy(own->jobs[job].streams, own->reading, sizeof own->reading);
    memset(own->reading, 0, sizeof own->reading);
    own->jobs[own->latest].successor = job;
    own->latest = job;

    const uint32_t next = own->jobs[job].successor;
    for (int i = 0; i < WK_STREAMS; i++) {
        wk_address_range stream = next == job ? (wk_address_range){0} : own->jobs[next].streams[i];
        if (stream.end - stream.start > MAX_FETCHED_BYTES)
            stream.end = stream.start + MAX_FETCHED_BYTES;
        own->fetching[i] = stream;
    }
}

void wk_fetch_ahead(wk_lookahead *own) {
    for (wk_address_range *stream = own->fetching; stream < own->fetching + WK_STREAMS; stream++) {
        if (stream->start >= stream->end) continue;
        for (int i = 0; i < STEP_BYTES; i += WK_CACHE_LINE, stream->start += WK_CACHE_LINE)
            __builtin_prefetch((const void *)stream->start, 0, 2);
        return;
    }
}
