/** x[1:, 2] on a tensor, and picking from a sequence. */
#include "expression/apply.h"

#include <inttypes.h>

/** Leaves `bound` alone for None. */
static bool read_bound(wk_pass *pass, const wk_node *slice, const wk_value *part, int64_t *bound) {
    if (part->arg.kind == WK_KIND_INT)
        *bound = part->arg.as.integer;
    else if (part->arg.kind == WK_KIND_UINT)
        *bound = INT64_MAX;
    else if (part->arg.kind != WK_KIND_NONE)
        return wk_fail_at(pass, slice->offset, WK_ETYPE, "a slice takes ints, not %s",
                          wk_describe(part));
    return true;
}

static bool make_subscript(wk_pass *pass, const wk_node *node, const wk_value *value,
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
    else if (value->arg.kind == WK_KIND_UINT)
        return wk_fail_at(pass, node->offset, WK_EINDEX, "the index is out of range");
    else
        return wk_fail_at(pass, node->offset, WK_ETYPE,
                          "an index must be an int, a slice, None or ..., not %s",
                          wk_describe(value));
    return true;
}

/** A slice's bound as a place from 0 to `count`. */
static int64_t clamp(int64_t bound, int64_t count) {
    if (bound < 0) return bound < -count ? 0 : bound + count;
    return bound < count ? bound : count;
}

static bool pick(wk_pass *pass, const wk_node *node, const wk_value *sequence,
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

bool wk_apply_subscripts(wk_pass *pass, const wk_node *node, const wk_value *operands,
                         wk_value *result) {
    const wk_value *object = &operands[0];
    if (!wk_is_tensor(object) && !wk_is_sequence(object))
        return wk_fail_at(pass, node->offset, WK_ETYPE, "%s cannot be indexed",
                          wk_describe(object));

    size_t count = 0;
    wk_subscript *subscripts = wk_pass_allocate(pass, node->count - 1, sizeof *subscripts);
    if (!subscripts) return false;
    for (const wk_node *child = node->first->next; child; child = child->next, count++)
        if (!make_subscript(pass, child, &operands[1 + count], &subscripts[count])) return false;
    if (wk_is_sequence(object)) return pick(pass, node, object, subscripts, result);

    wk_tensor *view = wk_index(pass->c, object->arg.as.tensor, subscripts, count);
    result->arg = wk_arg_tensor(WK_KEY_POSITIONAL, view);
    return wk_succeeded_at(pass, node->offset);
}
