/** The memory that a tensor and its views share. */
#pragma once

#include "base/context.h"

typedef struct wk_backend wk_backend;

typedef enum {
    WK_DATA_INLINE,   // in the storage's own block
    WK_DATA_OWNED,    // from the back end
    WK_DATA_BORROWED, // someone else's, given back through the deleter
} wk_data_origin;

typedef struct {
    wk_object object;
    const wk_backend *backend;
    const wk_allocator *allocator, *data_allocator; // they differ if another context grew it
    char *data;
    size_t size;       // of the data, in bytes
    size_t block_size; // of the allocation that starts with this struct
    void (*deleter)(void *state);
    void *deleter_state;
    wk_object *maker;              // see wk_recorder; NULL for most
    _Atomic uint64_t write_count;  // so that autograd can tell when a saved tensor has changed
    atomic_int pins;               // while any are held, the data must not move
    atomic_uint loans, past_loans; // now and ever, to other libraries, whose writes are not counted
    atomic_uint constant_uses;     // by optimised programs
    uint32_t serial; // tells it from an earlier one at its address; 0 unless made during a trace
    uint8_t origin;
    bool read_only;
} wk_storage;

/** A storage with one reference, not in the scope. `room` bytes follow it in the same block, for
 *  its first tensor, and so does its data if that is small: a small result is one allocation. */
wk_storage *wk_storage_new(wk_ctx *c, const wk_backend *backend, size_t size, size_t room);

/** The same on borrowed memory, with no deleter yet. */
wk_storage *wk_storage_borrow(wk_ctx *c, const wk_backend *backend, void *data, size_t size,
                              size_t room);

/** Makes the data at least `size` bytes long, keeping its contents; views follow it. Refused for
 *  borrowed or pinned memory. */
bool wk_storage_grow(wk_ctx *c, wk_storage *storage, size_t size);

/** Keeps the storage alive and its data in place until wk_storage_unpin, on any thread. */
WK_INLINE void wk_storage_pin(wk_storage *storage) {
    wk_object_retain(&storage->object);
    atomic_fetch_add_explicit(&storage->pins, 1, memory_order_relaxed);
}

WK_INLINE void wk_storage_unpin(wk_storage *storage) {
    atomic_fetch_sub_explicit(&storage->pins, 1, memory_order_release);
    wk_object_release(&storage->object);
}

enum { WK_MAX_DESTINATIONS = 4 };

/** The storages of a call's `out`. A composite may fill one in several steps, and the call still
 *  counts as one write to it. */
typedef struct wk_destinations {
    size_t count;
    struct {
        const wk_storage *storage;
        bool is_written;
    } items[WK_MAX_DESTINATIONS];
} wk_destinations;

WK_INLINE void wk_storage_note_write(wk_ctx *c, wk_storage *storage) {
    for (size_t i = 0; WK_UNLIKELY(c->destinations) && i < c->destinations->count; i++) {
        if (c->destinations->items[i].storage != storage) continue;
        if (c->destinations->items[i].is_written) return;
        c->destinations->items[i].is_written = true;
        break;
    }
    atomic_fetch_add_explicit(&storage->write_count, 1, memory_order_relaxed);
}
