#include "autograd/hooks.h"

#include <string.h>

void wk_destroy_hook(wk_object *object) {
    wk_hook *hook = (wk_hook *)object;
    if (hook->deleter) hook->deleter(hook->state);
    wk_free(hook->allocator, hook, sizeof *hook);
}

static size_t size_of_list(size_t capacity) {
    return sizeof(wk_hooks) + capacity * sizeof(wk_hook_entry);
}

void wk_destroy_hooks(wk_object *object) {
    wk_hooks *list = (wk_hooks *)object;
    for (size_t i = 0; i < list->count; i++) wk_release(list->items[i].hook);
    wk_free(list->allocator, list, size_of_list(list->capacity));
}

static size_t *bucket_of(wk_hooks *list, const void *state) {
    return &list->items[wk_hash_address(state) % list->capacity].first;
}

/** Takes over a reference. */
static void append(wk_hooks *list, wk_hook *hook) {
    size_t *bucket = bucket_of(list, hook->state);
    list->items[list->count].hook = hook;
    list->items[list->count].next = *bucket;
    *bucket = ++list->count;
}

/** Removes one matching hook, and passes its reference to the caller; NULL if there is none. */
static wk_hook *take_out(wk_hooks *list, wk_grad_hook run, const void *state) {
    for (size_t *link = bucket_of(list, state); *link; link = &list->items[*link - 1].next) {
        wk_hook_entry *entry = &list->items[*link - 1];
        wk_hook *hook = entry->hook;
        if (hook->run != run || hook->state != state) continue;
        *link = entry->next;
        entry->hook = NULL;
        list->removed++;
        return hook;
    }
    return NULL;
}

/** A copy of a list without its removed hooks, and with room to double. `former` may be NULL. */
static wk_hooks *copy_of(wk_ctx *c, const wk_hooks *former) {
    const size_t capacity = 2 * (former ? former->count - former->removed : 0) + 2;
    wk_hooks *list = wk_allocate(c, size_of_list(capacity));
    if (!list) return NULL;
    memset(list, 0, size_of_list(capacity));
    wk_object_init(&list->object, wk_destroy_hooks);
    list->allocator = c->allocator;
    list->capacity = capacity;
    for (size_t i = 0; former && i < former->count; i++)
        if (former->items[i].hook) append(list, wk_retain(former->items[i].hook));
    return list;
}

static bool can_change(const wk_hooks *list) {
    return list && wk_references_to(&list->object) == 1 && list->count < list->capacity &&
           2 * list->removed <= list->count + 1;
}

/** Takes the node's lock, once the edge has a list that can be changed; NULL and no lock on
 * failure. Allocators and deleters run outside the lock, so this tries again after each copy. */
static wk_hooks *lock_list(wk_ctx *c, wk_edge edge) {
    wk_hooks **present = &wk_result_at(edge)->hooks;
    for (;;) {
        wk_lock(&edge.node->lock);
        if (can_change(*present)) return *present;
        wk_hooks *former = wk_retain(*present);
        wk_unlock(&edge.node->lock);

        wk_hooks *list = copy_of(c, former);
        wk_lock(&edge.node->lock);
        const bool replaces = list && *present == former;
        if (replaces) *present = list;
        wk_unlock(&edge.node->lock);
        wk_release(replaces ? former : list);
        wk_release(former);
        if (!list) return NULL;
    }
}

bool wk_hooks_add(wk_ctx *c, wk_edge edge, wk_grad_hook run, void (*deleter)(void *state),
                  void *state) {
    wk_hook *added = wk_allocate(c, sizeof *added);
    if (!added) return false;
    *added = (wk_hook){.allocator = c->allocator, .run = run, .state = state};
    wk_object_init(&added->object, wk_destroy_hook);
    wk_hooks *list = lock_list(c, edge);
    if (!list) {
        wk_release(added);
        return false;
    }
    added->deleter = deleter;
    append(list, added);
    wk_unlock(&edge.node->lock);
    return true;
}

bool wk_hooks_remove(wk_ctx *c, wk_edge edge, wk_grad_hook run, void *state) {
    for (wk_hooks *list; (list = lock_list(c, edge));) {
        wk_hook *hook = take_out(list, run, state);
        wk_unlock(&edge.node->lock);
        if (!hook) return true;
        wk_release(hook);
    }
    return false;
}
