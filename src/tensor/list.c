#include "tensor/list.h"

// A view of a few bytes can ask for billions of tensors, whose headers alone would fill memory.
enum { MAX_ITEMS = 1 << 24 };

static size_t list_bytes(size_t capacity) {
    return sizeof(wk_list) + capacity * sizeof(wk_tensor *);
}

static void destroy(wk_object *object) {
    wk_list *list = (wk_list *)object;
    for (size_t i = 0; i < list->count; i++) wk_release(list->items[i]);
    wk_free(list->allocator, list, list_bytes(list->capacity));
}

wk_list *wk_list_new(wk_ctx *c, int64_t capacity) {
    if (capacity > MAX_ITEMS)
        return wk_fail(c, WK_EVALUE, "a list holds at most %d tensors, not %" PRId64, MAX_ITEMS,
                       capacity);
    wk_list *list = wk_scope_reserve(c, 1) ? wk_allocate(c, list_bytes((size_t)capacity)) : NULL;
    if (!list) return NULL;
    wk_object_init(&list->object, destroy);
    list->allocator = c->allocator;
    list->count = 0;
    list->capacity = (size_t)capacity;
    wk_scope_push(c, &list->object);
    return list;
}

bool wk_list_append(wk_list *list, wk_tensor *item) {
    if (item) list->items[list->count++] = wk_retain(item);
    return item != NULL;
}

bool wk_check_tensors(wk_ctx *c, wk_tensor *const *items, size_t count, const char *caller) {
    if (!wk_ready(c)) return false;
    if (count && !items)
        return wk_fail(c, WK_ETYPE, "%s: a list of %zu items is NULL", caller, count);
    for (size_t i = 0; i < count; i++)
        if (!items[i]) return wk_fail(c, WK_ETYPE, "%s: tensor %zu is NULL", caller, i);
    return true;
}

wk_list *wk_list_of(wk_ctx *c, wk_tensor *const *items, size_t count) {
    wk_list *list =
        wk_check_tensors(c, items, count, __func__) ? wk_list_new(c, (int64_t)count) : NULL;
    for (size_t i = 0; list && i < count; i++) wk_list_append(list, items[i]);
    return list;
}

size_t wk_list_count(const wk_list *list) { return list ? list->count : 0; }
wk_tensor *const *wk_list_items(const wk_list *list) { return list ? list->items : NULL; }

wk_tensor *wk_list_at(wk_ctx *c, const wk_list *list, int64_t index) {
    if (!wk_ready(c)) return NULL;
    if (!list) return wk_fail(c, WK_ETYPE, "wk_list_at: the list is NULL");
    int64_t count = (int64_t)list->count;
    if (index < -count || index >= count)
        return wk_fail(c, WK_EINDEX, "index %" PRId64 " is outside a list of %" PRId64 " tensors",
                       index, count);
    return list->items[index < 0 ? index + count : index];
}
