#include "autograd/arguments.h"

#include <string.h>

size_t wk_tensors_in(const wk_arg *arg, wk_tensor **found) {
    size_t count = 0;
    switch (arg->kind) {
    case WK_KIND_TENSOR:
        if (found) *found = arg->as.tensor;
        return 1;
    case WK_KIND_TENSORS:
        for (; found && count < arg->as.tensors.count; count++)
            found[count] = arg->as.tensors.items[count];
        return arg->as.tensors.count;
    case WK_KIND_SUBSCRIPTS:
        for (size_t i = 0; i < arg->as.subscripts.count; i++) {
            const wk_subscript *subscript = &arg->as.subscripts.items[i];
            if (subscript->kind != WK_SUBSCRIPT_TENSOR || !subscript->tensor) continue;
            if (found) found[count] = subscript->tensor;
            count++;
        }
        return count;
    default: return 0;
    }
}

/** The bytes that an argument points to, other than tensors. */
static size_t size_of_contents(const wk_arg *arg) {
    switch (arg->kind) {
    case WK_KIND_TEXT: return strlen(arg->as.text) + 1;
    case WK_KIND_INTS: return arg->as.ints.count * sizeof(int64_t);
    case WK_KIND_FLOATS: return arg->as.floats.count * sizeof(double);
    case WK_KIND_SUBSCRIPTS: return arg->as.subscripts.count * sizeof(wk_subscript);
    default: return 0;
    }
}

static size_t in_whole_words(size_t size) {
    return (size + sizeof(int64_t) - 1) / sizeof(int64_t) * sizeof(int64_t);
}

size_t wk_room_for_arguments(const wk_arg *args, int count) {
    size_t size = (size_t)count * sizeof *args;
    for (int i = 0; i < count; i++) size += in_whole_words(size_of_contents(&args[i]));
    return size;
}

void wk_store_arguments(wk_grad_node *node, const wk_arg *args, int count) {
    node->args = memcpy(node->extra, args, (size_t)count * sizeof *args);
    node->arg_count = count;
    char *room = (char *)(node->args + count);
    for (wk_arg *arg = node->args; arg < node->args + count; arg++) {
        const size_t size = size_of_contents(arg);
        if (!size) continue;
        if (arg->kind == WK_KIND_TEXT)
            arg->as.text = memcpy(room, arg->as.text, size);
        else if (arg->kind == WK_KIND_INTS)
            arg->as.ints.items = memcpy(room, arg->as.ints.items, size);
        else if (arg->kind == WK_KIND_FLOATS)
            arg->as.floats.items = memcpy(room, arg->as.floats.items, size);
        else
            arg->as.subscripts.items = memcpy(room, arg->as.subscripts.items, size);
        room += in_whole_words(size);
    }
}

static bool restore_list(wk_ctx *c, wk_tensors *list, const wk_step_operand *inputs) {
    wk_tensor **items = wk_scratch(c, list->count * sizeof(wk_tensor *));
    for (size_t i = 0; items && i < list->count; i++) items[i] = inputs[i].value;
    list->items = items;
    return items != NULL;
}

static bool restore_subscripts(wk_ctx *c, wk_subscripts *list, const wk_step_operand *inputs) {
    wk_subscript *items = wk_scratch(c, list->count * sizeof *items);
    for (size_t i = 0; items && i < list->count; i++) {
        items[i] = list->items[i];
        if (items[i].kind == WK_SUBSCRIPT_TENSOR) items[i].tensor = inputs++->value;
    }
    list->items = items;
    return items != NULL;
}

bool wk_restore_arguments(wk_ctx *c, wk_step *s) {
    wk_step_operand *next = s->inputs;
    for (int i = 0; i < s->node->arg_count; i++) {
        wk_arg *arg = &s->args[i];
        *arg = s->node->args[i];
        const size_t count = wk_tensors_in(arg, NULL);
        s->of[i] = count ? next : NULL;
        if (!count) continue;
        if (arg->kind == WK_KIND_TENSOR)
            arg->as.tensor = next->value;
        else if (arg->kind == WK_KIND_TENSORS ? !restore_list(c, &arg->as.tensors, next)
                                              : !restore_subscripts(c, &arg->as.subscripts, next))
            return false;
        next += count;
    }
    return true;
}
