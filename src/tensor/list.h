/** Lists of results. */
#pragma once

#include "tensor/tensor.h"

struct wk_list {
    wk_object object;
    const wk_allocator *allocator;
    size_t count, capacity;
    wk_tensor *items[];
};

/** An empty list in the scope, with room for `capacity` tensors. */
wk_list *wk_list_new(wk_ctx *c, int64_t capacity);

/** Fails unless a public function can go on with these tensors. */
bool wk_check_tensors(wk_ctx *c, wk_tensor *const *items, size_t count, const char *caller);

/** Appends a result, or returns false if that is NULL. */
bool wk_list_append(wk_list *list, wk_tensor *item);
