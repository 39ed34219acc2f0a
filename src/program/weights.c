/** Reading, replacing and copying a program's weights. */
#include "program/program.h"

#include <stdlib.h>
#include <string.h>
#include <wick/autograd.h>
#include <wick/ops.h>
#include <wick/runtime.h>

wk_list *wk_current_weights(wk_ctx *c, const wk_program *program) {
    if (!wk_scope_reserve(c, 1)) return NULL;
    wk_mutex *mutex = (wk_mutex *)&program->mutex;
    wk_mutex_lock(mutex);
    wk_list *weights = wk_retain(program->weights);
    wk_mutex_unlock(mutex);
    wk_scope_push(c, &weights->object);
    return weights;
}

/** -1 and an error if there is none. */
static int64_t find_weight(wk_ctx *c, const wk_program *program, const char *name,
                           const char *caller) {
    if (!wk_check_program(c, program, caller)) return -1;
    const int64_t index = name ? wk_name_map_find(&program->definition->weight_indices, name) : -1;
    if (!name) wk_report(c, WK_ETYPE, "%s: the name is NULL", caller);
    if (name && index < 0)
        wk_report(c, WK_ENAME, "the program has no weight named %s", wk_quote(name).chars);
    return index;
}

wk_tensor *wk_get_weight(wk_ctx *c, const wk_program *program, const char *name) {
    const int64_t index = find_weight(c, program, name, "get_weight");
    if (index < 0) return NULL;
    const size_t mark = c->scope_count;
    const wk_list *weights = wk_current_weights(c, program);
    return wk_scope_drop_but(c, mark, weights ? wk_tensor_same(c, weights->items[index]) : NULL);
}

static bool check_replacement(wk_ctx *c, const wk_program *program, const wk_value_info *weight,
                              const wk_tensor *tensor) {
    const wk_text name = wk_quote(weight->name);
    if ((size_t)tensor->ndim != weight->ndim ||
        memcmp(tensor->sizes, weight->sizes, weight->ndim * sizeof(int64_t)) != 0)
        return wk_fail(c, WK_ESHAPE, "weight %s has shape %s, not %s", name.chars,
                       wk_ints_text(weight->sizes, weight->ndim).chars,
                       wk_shape_text(tensor).chars);
    if (tensor->dtype != weight->dtype)
        return wk_fail(c, WK_EDTYPE, "weight %s has dtype %s, not %s", name.chars,
                       wk_dtype_name(weight->dtype), wk_dtype_name(tensor->dtype));
    if (wk_device_of(tensor) != program->device)
        return wk_fail(c, WK_EVALUE, "weight %s is on %s, not %s", name.chars,
                       wk_device_name(program->device), wk_device_name(wk_device_of(tensor)));
    return true;
}

bool wk_set_weight(wk_ctx *c, wk_program *program, const char *name, wk_tensor *tensor) {
    const int64_t index = find_weight(c, program, name, "set_weight");
    if (index < 0 || !wk_check_tensor(c, tensor, "set_weight") ||
        !check_replacement(c, program, &program->definition->weights[index], tensor))
        return false;
    const size_t mark = c->scope_count;
    wk_list *changed = wk_list_new(c, (int64_t)program->definition->weight_count);
    if (!changed) return false;
    wk_mutex_lock(&program->mutex);
    wk_list *former = program->weights;
    for (size_t i = 0; i < former->count; i++)
        wk_list_append(changed,
                       former->items[i] == former->items[index] ? tensor : former->items[i]);
    program->weights = wk_retain(changed);
    wk_mutex_unlock(&program->mutex);
    wk_release(former); // outside the lock, since a deleter may do anything
    wk_scope_drop(c, mark);
    return true;
}

// Cloning

/** Orders weights by storage and then by tensor, so that those that share either are neighbours. */
static int compare_weights(const void *a, const void *b) {
    const wk_tensor *x = **(wk_tensor * *const *)a, *y = **(wk_tensor * *const *)b;
    const bool share = x->storage == y->storage;
    const uintptr_t p = share ? (uintptr_t)x : (uintptr_t)x->storage;
    const uintptr_t q = share ? (uintptr_t)y : (uintptr_t)y->storage;
    return (p > q) - (p < q);
}

/** A user's operator is taken not to write to parameters, which may be large. */
static bool needs_own_copy(const wk_definition *definition, size_t index) {
    const unsigned effects = definition->graph->effects[index];
    return effects & WK_WRITTEN ||
           (effects & WK_GIVEN_TO_CUSTOM && definition->weights[index].role != WK_VALUE_PARAMETER);
}

/** Replaces weights on one storage by the same views of a copy of it. */
static void copy_storage(wk_ctx *c, wk_tensor **const *group, size_t count, wk_device device) {
    const size_t mark = c->scope_count;
    wk_tensor *bytes = wk_tensor_on(c, (*group[0])->storage, WK_UINT8);
    if (!bytes) return;
    wk_tensor_set_shape(bytes, &(wk_shape){1, {(int64_t)bytes->storage->size}}, NULL);
    bytes = wk_to(c, bytes, WK_DEVICE(device), WK_COPY);
    const wk_tensor *last = NULL;
    wk_tensor *copy = NULL;
    for (size_t i = 0; i < count && wk_ready(c); i++) {
        wk_tensor *old = *group[i];
        if (old != last) {
            if (!(copy = wk_tensor_on(c, bytes->storage, old->dtype))) break;
            copy->ndim = old->ndim;
            copy->offset = old->offset;
            memcpy(copy->sizes, old->sizes, sizeof old->sizes);
            memcpy(copy->strides, old->strides, sizeof old->strides);
            if (wk_requires_grad(old)) wk_set_requires_grad(c, copy, true);
        }
        last = old;
        *group[i] = wk_retain(copy);
        wk_release(old); // which the source's list keeps alive
    }
    wk_scope_drop(c, mark);
}

static wk_list *clone_weights(wk_ctx *c, const wk_program *program, wk_device device) {
    const wk_list *source = wk_current_weights(c, program);
    wk_list *weights = source ? wk_list_new(c, (int64_t)source->count) : NULL;
    wk_tensor ***sorted = weights ? wk_scratch(c, source->count * sizeof *sorted) : NULL;
    if (!sorted) return NULL;
    for (size_t i = 0; i < source->count; i++) {
        wk_list_append(weights, source->items[i]);
        sorted[i] = &weights->items[i];
    }
    qsort(sorted, source->count, sizeof *sorted, compare_weights);
    for (size_t first = 0, end = 0; first < source->count && wk_ready(c); first = end) {
        bool is_copied = device != program->device;
        for (; end < source->count && (*sorted[end])->storage == (*sorted[first])->storage; end++)
            is_copied |=
                needs_own_copy(program->definition, (size_t)(sorted[end] - weights->items));
        if (is_copied) copy_storage(c, sorted + first, end - first, device);
    }
    return weights;
}

wk_program *(wk_clone_program)(wk_ctx *c, const wk_program *program, const wk_arg *keywords) {
    if (!wk_check_program(c, program, "clone_program")) return NULL;
    wk_device device = program->device;
    for (const wk_arg *keyword = keywords; keyword && keyword->key; keyword++) {
        if (keyword->key != WK_KEY_DEVICE)
            return wk_fail(c, WK_ETYPE, "clone_program: takes no keyword but device");
        device = wk_device_keyword(c, keyword, "clone_program");
    }
    if (!wk_ready(c) || !wk_pt2_check_unchanged(c, program->definition->archive)) return NULL;
    if (device != WK_CPU && program->definition->is_quantized)
        return wk_fail(c, WK_EUNSUPPORTED, "a quantised program runs only on the CPU, not on %s",
                       wk_device_name(device));
    const size_t mark = c->scope_count;
    wk_list *weights = clone_weights(c, program, device);
    return wk_scope_drop_but(c, mark, wk_program_new(c, program->definition, weights, device));
}
