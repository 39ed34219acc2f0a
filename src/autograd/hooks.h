/** The hooks on a node's result. A list that a pass is running is shared, and is copied before it
 * is changed. Adding or removing a hook takes constant time on average. */
#pragma once

#include "autograd/graph.h"

typedef struct {
    wk_object object;
    const wk_allocator *allocator;
    wk_grad_hook run;
    void (*deleter)(void *state);
    void *state;
} wk_hook;

/** An entry also holds the links of a hash table that is keyed by `state`. A link is an index plus
 *  1, or 0 for none. */
typedef struct {
    wk_hook *hook; // retained; NULL once it is removed
    size_t next;   // in this hook's bucket
    size_t first;  // in the bucket that has this entry's index
} wk_hook_entry;

struct wk_hooks {
    wk_object object;
    const wk_allocator *allocator;
    size_t capacity, count, removed;
    wk_hook_entry items[]; // in the order in which they were added
};

void wk_destroy_hook(wk_object *object);
void wk_destroy_hooks(wk_object *object);

bool wk_hooks_add(wk_ctx *c, wk_edge edge, wk_grad_hook run, void (*deleter)(void *state),
                  void *state);
bool wk_hooks_remove(wk_ctx *c, wk_edge edge, wk_grad_hook run, void *state);
