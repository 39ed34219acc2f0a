#include "tensor/storage.h"

#include "base/allocator.h"
#include "tensor/backend.h"

// Leaves room for the headers, so that the whole block stays small enough to come from malloc.
enum { MAX_INLINE_BYTES = WK_MAX_UNCACHED_BYTES - 1024 };

static void release_data(wk_storage *storage) {
    if (storage->origin == WK_DATA_OWNED)
        storage->backend->release(storage->backend, storage->data_allocator, storage->data,
                                  storage->size);
    else if (storage->deleter)
        storage->deleter(storage->deleter_state);
}

static void destroy(wk_object *object) {
    wk_storage *storage = (wk_storage *)object;
    release_data(storage);
    if (WK_UNLIKELY(storage->maker)) wk_release(storage->maker);
    wk_free(storage->allocator, storage, storage->block_size);
}

/** A storage with no data yet, followed in its block by `extra` bytes. */
WK_INLINE wk_storage *new_header(wk_ctx *c, const wk_backend *backend, size_t size, size_t extra) {
    wk_storage *storage = wk_allocate(c, sizeof *storage + extra);
    if (!storage) return NULL;
    wk_object_init(&storage->object, destroy);
    storage->backend = backend;
    storage->allocator = storage->data_allocator = c->allocator;
    storage->size = size;
    storage->block_size = sizeof *storage + extra;
    storage->deleter = NULL;
    atomic_init(&storage->write_count, 0);
    atomic_init(&storage->pins, 0);
    atomic_init(&storage->loans, 0);
    atomic_init(&storage->constant_uses, 0);
    atomic_init(&storage->past_loans, 0);
    storage->maker = NULL;
    storage->serial = 0;
    if (WK_UNLIKELY(c->recorder) && c->recorder->is_in_operator)
        wk_adopt_storage(c->recorder, storage);
    storage->origin = WK_DATA_INLINE;
    storage->read_only = false;
    return storage;
}

wk_storage *wk_storage_new(wk_ctx *c, const wk_backend *backend, size_t size, size_t room) {
    if (backend->has_host_memory && size <= MAX_INLINE_BYTES) {
        wk_storage *storage = new_header(c, backend, size, room + WK_CACHE_LINE + size);
        if (!storage) return NULL;
        char *free_space = (char *)(storage + 1) + room;
        storage->data = free_space + -(uintptr_t)free_space % WK_CACHE_LINE;
        return storage;
    }

    wk_storage *storage = new_header(c, backend, size, room);
    if (!storage) return NULL;
    storage->data = backend->allocate(c, backend, size);
    if (!storage->data) {
        destroy(&storage->object);
        return NULL;
    }
    storage->origin = WK_DATA_OWNED;
    return storage;
}

wk_storage *wk_storage_borrow(wk_ctx *c, const wk_backend *backend, void *data, size_t size,
                              size_t room) {
    wk_storage *storage = new_header(c, backend, size, room);
    if (!storage) return NULL;
    storage->data = data ? data : (char *)storage; // no elements, but offsets need an address
    storage->origin = WK_DATA_BORROWED;
    return storage;
}

bool wk_storage_grow(wk_ctx *c, wk_storage *storage, size_t size) {
    if (size <= storage->size) return true;
    if (storage->origin == WK_DATA_BORROWED)
        return wk_fail(c, WK_EVALUE, "cannot resize borrowed memory from %zu to %zu bytes",
                       storage->size, size);
    if (atomic_load_explicit(&storage->pins, memory_order_acquire))
        return wk_fail(c, WK_EVALUE,
                       "cannot resize memory from %zu to %zu bytes while another library or "
                       "thread is using it",
                       storage->size, size);

    const wk_backend *backend = storage->backend;
    char *data = backend->allocate(c, backend, size);
    if (!data) return false;
    if (storage->size &&
        !backend->copy_bytes(c, backend, WK_ON_DEVICE, data, storage->data, storage->size)) {
        backend->release(backend, c->allocator, data, size);
        return false;
    }
    release_data(storage);
    storage->data = data;
    storage->size = size;
    storage->data_allocator = c->allocator;
    storage->origin = WK_DATA_OWNED;
    return true;
}
