/** x[1:, 2] and x[x > 0] on a tensor, and picking from a sequence. */
#include "expression/apply.h"

#include <inttypes.h>

/** Leaves `bound` alone for None. */
static bool read_bound(wk_pass *pass, const wk_syntax_node *slice, const wk_value *part,
                       int64_t *bound) {
    if (part->arg.kind == WK_KIND_INT)
        *bound = part->arg.as.integer;
    else if (part->arg.kind == WK_KIND_UINT)
        *bound = INT64_MAX;
    else if (part->arg.kind != WK_KIND_NONE)
        return wk_fail_at(pass, slice->offset, WK_ETYPE, "a slice takes ints, not %s",
                          wk_describe(part));
    return true;
}

static bool holds_only(const wk_value *sequence, wk_kind kind) {
    for (size_t i = 0; i < sequence->count; i++)
        if (sequence->items[i].arg.kind != kind) return false;
    return true;
}

/** A bool, or sequences of ints or of bools that may be nested, as a tensor. */
static wk_tensor *index_tensor(wk_pass *pass, const wk_syntax_node *node, const wk_value *value) {
    wk_ctx *c = pass->c;
    if (value->arg.kind == WK_KIND_BOOL) return wk_bool(c, value->arg.as.integer);
    size_t count = value->count;
    if (holds_only(value, WK_KIND_INT) || holds_only(value, WK_KIND_BOOL)) {
        int64_t *numbers = wk_pass_allocate(pass, count, sizeof *numbers);
        for (size_t i = 0; numbers && i < count; i++) numbers[i] = value->items[i].arg.as.integer;
        wk_tensor *made = wk_from_data(c, numbers, WK_INT64, WK_LIST((int64_t)count));
        return holds_only(value, WK_KIND_INT) ? made : wk_to_dtype(c, made, WK_BOOL);
    }
    if (!holds_only(value, WK_KIND_LIST)) {
        wk_fail_at(pass, node->offset, WK_ETYPE,
                   "a sequence in an index must hold only ints, only bools or only sequences");
        return NULL;
    }
    wk_tensor **rows = wk_pass_allocate(pass, count, sizeof *rows);
    for (size_t i = 0; rows && i < count; i++)
        if (!(rows[i] = index_tensor(pass, node, &value->items[i]))) return NULL;
    return wk_stack(c, rows, count);
}

static bool make_subscript(wk_pass *pass, const wk_syntax_node *node, const wk_value *value,
                           wk_subscript *subscript) {
    if (node->kind == WK_NODE_SLICE) {
        *subscript = WK_ALL;
        return read_bound(pass, node, &value->items[0], &subscript->start) &&
               read_bound(pass, node, &value->items[1], &subscript->stop) &&
               read_bound(pass, node, &value->items[2], &subscript->step);
    }
    if (node->kind == WK_NODE_ELLIPSIS)
        *subscript = WK_ELLIPSIS;
    else if (value->arg.kind == WK_KIND_NONE)
        *subscript = WK_NEW_AXIS;
    else if (value->arg.kind == WK_KIND_INT)
        *subscript = WK_AT(value->arg.as.integer);
    else if (wk_is_tensor(value))
        *subscript = WK_BY(value->arg.as.tensor);
    else if (wk_is_sequence(value) || value->arg.kind == WK_KIND_BOOL)
        *subscript = WK_BY(index_tensor(pass, node, value));
    else if (value->arg.kind == WK_KIND_UINT)
        return wk_fail_at(pass, node->offset, WK_EINDEX, "the index is out of range");
    else
        return wk_fail_at(
            pass, node->offset, WK_ETYPE,
            "an index must be an int, a slice, None, ..., a bool, a sequence or a tensor, not %s",
            wk_describe(value));
    return wk_succeeded_at(pass, node->offset);
}

/** A slice's bound as a place from 0 to `count`. */
static int64_t clamp(int64_t bound, int64_t count) {
    if (bound < 0) return bound < -count ? 0 : bound + count;
    return bound < count ? bound : count;
}

static bool pick(wk_pass *pass, const wk_syntax_node *node, const wk_value *sequence,
                 const wk_subscript *subscript, wk_value *result) {
    int64_t count = (int64_t)sequence->count, start = subscript->start;
    if (node->count == 2 && subscript->kind == WK_SUBSCRIPT_AT) {
        if (start < -count || start >= count)
            return wk_fail_at(pass, node->offset, WK_EINDEX,
                              "index %" PRId64 " is outside a sequence of %" PRId64, start, count);
        *result = sequence->items[start < 0 ? start + count : start];
        return true;
    }
    if (node->count != 2 || subscript->kind != WK_SUBSCRIPT_SLICE || subscript->step != 1)
        return wk_fail_at(pass, node->offset, WK_ETYPE,
                          "a sequence takes one int, or one slice without a step");

    start = clamp(start, count);
    int64_t stop = clamp(subscript->stop, count);
    *result = (wk_value){.arg.kind = WK_KIND_LIST,
                         .items = sequence->items + start,
                         .count = stop > start ? (size_t)(stop - start) : 0};
    return true;
}

bool wk_apply_subscripts(wk_pass *pass, const wk_syntax_node *node, const wk_value *operands,
                         wk_value *result) {
    const wk_value *object = &operands[0];
    if (!wk_is_tensor(object) && !wk_is_sequence(object))
        return wk_fail_at(pass, node->offset, WK_ETYPE, "%s cannot be indexed",
                          wk_describe(object));

    size_t count = 0;
    wk_subscript *subscripts = wk_pass_allocate(pass, node->count - 1, sizeof *subscripts);
    if (!subscripts) return false;
    for (const wk_syntax_node *child = node->first->next; child; child = child->next, count++)
        if (!make_subscript(pass, child, &operands[1 + count], &subscripts[count])) return false;
    if (wk_is_sequence(object)) return pick(pass, node, object, subscripts, result);

    wk_tensor *chosen = wk_index(pass->c, object->arg.as.tensor, subscripts, count);
    result->arg = wk_arg_tensor(WK_KEY_POSITIONAL, chosen);
    return wk_succeeded_at(pass, node->offset);
}
