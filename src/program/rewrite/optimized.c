/** Keeping a rewritten graph for as long as the weights that it was made from are unchanged. */
#include "program/rewrite/optimized.h"

#include "base/file_io.h"
#include "program/rewrite/rewriter.h"

#include <wick/ops.h>

static wk_tensor **constants_of(const wk_optimized *optimized, size_t *count) {
    *count = optimized->constants.size / sizeof(wk_tensor *);
    return (wk_tensor **)optimized->constants.data;
}

static void destroy(wk_object *object) {
    wk_optimized *optimized = (wk_optimized *)object;
    for (wk_segment *segment = optimized->segments; segment; segment = segment->next)
        wk_destroy_segment(segment);
    size_t count;
    wk_tensor **constants = constants_of(optimized, &count);
    for (size_t i = 0; i < count; i++) {
        atomic_fetch_sub(&constants[i]->storage->constant_uses, 1);
        wk_storage_unpin(constants[i]->storage);
        wk_release(constants[i]);
    }
    for (size_t i = 0; i < optimized->objects.size / sizeof(void *); i++)
        wk_release(((void **)optimized->objects.data)[i]);
    wk_release(atomic_load(&optimized->workspace.spare));
    wk_buffer_free(optimized->allocator, &optimized->objects);
    wk_buffer_free(optimized->allocator, &optimized->constants);
    wk_arena_free(optimized->allocator, &optimized->arena);
    wk_free(optimized->allocator, optimized, sizeof *optimized);
}

wk_tensor *wk_keep_constant(wk_ctx *c, wk_optimized *optimized, wk_tensor *tensor) {
    if (!tensor || !wk_buffer_add(c, &optimized->constants, &tensor, sizeof(wk_tensor *)))
        return NULL;
    wk_storage_pin(tensor->storage);
    atomic_fetch_add(&tensor->storage->constant_uses, 1);
    return wk_retain(tensor);
}

void wk_keep_object(wk_ctx *c, wk_optimized *optimized, void *object) {
    if (object && wk_buffer_add(c, &optimized->objects, &object, sizeof object)) wk_retain(object);
}

/** It changes whenever the elements may have. */
static uint64_t version_of(const wk_storage *storage) {
    return atomic_load_explicit(&storage->write_count, memory_order_relaxed) +
           atomic_load_explicit(&storage->past_loans, memory_order_relaxed);
}

void wk_evict_weight(const wk_tensor *weight) {
    const wk_storage *storage = weight->storage;
    if (storage->deleter == wk_release_mapping &&
        !((const wk_mapping *)storage->deleter_state)->is_allocated && !version_of(storage))
        wk_evict_mapped(storage->data, storage->size);
}

/** Whether every write to it is counted. */
static bool is_watched(const wk_storage *storage) {
    return !atomic_load_explicit(&storage->loans, memory_order_relaxed) &&
           (storage->origin != WK_DATA_BORROWED || storage->deleter == wk_release_mapping);
}

static bool is_unchanged(const wk_frozen_weight *frozen, const wk_tensor *weight) {
    const wk_tensor *then = frozen->tensor;
    if (then->storage != weight->storage || frozen->version != version_of(weight->storage) ||
        then->offset != weight->offset || then->ndim != weight->ndim)
        return false;
    for (int d = 0; d < then->ndim; d++)
        if (then->strides[d] != weight->strides[d] || then->sizes[d] != weight->sizes[d])
            return false;
    return true;
}

static bool is_current(const wk_optimized *optimized, const wk_list *weights) {
    for (size_t i = 0; i < weights->count; i++) {
        const wk_frozen_weight *frozen = &optimized->weights[i];
        if (frozen->tensor ? !is_unchanged(frozen, weights->items[i])
                           : frozen->awaits_return && is_watched(weights->items[i]->storage))
            return false;
    }
    return true;
}

static bool is_among(const wk_storage *storage, const wk_buffer *storages) {
    for (size_t i = 0; i < storages->size / sizeof(wk_storage *); i++)
        if (((const wk_storage **)storages->data)[i] == storage) return true;
    return false;
}

/** A weight stays an input if a run may write to its storage, or if writes could go unseen. */
static void freeze_weights(wk_ctx *c, wk_optimized *optimized, const wk_definition *d,
                           const wk_list *weights) {
    optimized->weights =
        wk_arena_allocate(c, &optimized->arena, weights->count, sizeof *optimized->weights);
    wk_buffer written = {0};
    for (size_t i = 0; i < weights->count; i++)
        if (d->graph->effects[i] & (WK_WRITTEN | WK_GIVEN_TO_CUSTOM))
            wk_buffer_add(c, &written, &weights->items[i]->storage, sizeof(wk_storage *));
    for (size_t i = 0; i < weights->count && wk_ready(c); i++) {
        wk_tensor *weight = weights->items[i];
        wk_frozen_weight *frozen = &optimized->weights[i];
        if (is_among(weight->storage, &written)) continue;
        frozen->version = version_of(weight->storage);
        frozen->awaits_return = !is_watched(weight->storage);
        if (!frozen->awaits_return)
            frozen->tensor = wk_keep_constant(c, optimized, wk_detach(c, weight));
    }
    wk_buffer_free(c->allocator, &written);
}

static wk_optimized *make(wk_ctx *c, const wk_definition *d, const wk_list *weights) {
    wk_optimized *optimized = wk_scope_reserve(c, 1) ? wk_allocate(c, sizeof *optimized) : NULL;
    if (!optimized) return NULL;
    *optimized = (wk_optimized){.allocator = c->allocator, .uses_bfloat16 = d->uses_bfloat16};
    wk_object_init(&optimized->object, destroy);
    wk_scope_push(c, &optimized->object);
    const size_t mark = c->scope_count;
    freeze_weights(c, optimized, d, weights);
    if (wk_ready(c)) optimized->graph = wk_rewrite(c, optimized, d);
    wk_scope_drop(c, mark);
    return wk_ready(c) ? optimized : NULL;
}

/** Puts a reference to another in a place that the mutex guards. */
static void replace(wk_mutex *mutex, wk_optimized **place, wk_optimized *optimized) {
    wk_mutex_lock(mutex);
    wk_optimized *former = *place;
    *place = wk_retain(optimized);
    wk_mutex_unlock(mutex);
    wk_release(former);
}

/** What the place holds, in the scope, if that is current. If not, it is dropped at once, so that
 *  two sets of packed weights are not held. */
static wk_optimized *take_if_current(wk_ctx *c, wk_mutex *mutex, wk_optimized **place,
                                     const wk_list *weights) {
    wk_mutex_lock(mutex);
    wk_optimized *optimized = wk_retain(*place);
    wk_mutex_unlock(mutex);
    if (!optimized) return NULL;
    if (is_current(optimized, weights)) {
        wk_scope_push(c, &optimized->object);
        return optimized;
    }
    replace(mutex, place, NULL);
    wk_release(optimized);
    return NULL;
}

const wk_optimized *wk_optimize(wk_ctx *c, const wk_program *shared, const wk_list *weights) {
    wk_program *program = (wk_program *)shared;
    wk_definition *d = program->definition;
    if (!wk_scope_reserve(c, 1)) return NULL;
    wk_optimized *optimized = take_if_current(c, &program->mutex, &program->optimized, weights);
    if (optimized) return optimized;
    // No lock is held while it is made, since operators may wait for a binding's own lock.
    optimized = take_if_current(c, &d->mutex, &d->latest_optimized, weights);
    if (!optimized && (optimized = make(c, d, weights)))
        replace(&d->mutex, &d->latest_optimized, optimized);
    if (optimized) replace(&program->mutex, &program->optimized, optimized);
    return optimized;
}
