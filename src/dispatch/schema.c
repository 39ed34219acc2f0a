/** Looking things up in the operator table. */
#include "dispatch/dispatch.h"

#include <string.h>

const wk_op *wk_op_find(const char *name) {
    if (!name) return NULL;
    size_t low = 0, high = wk_op_count;
    while (low < high) { // to the first signature of the name, which bsearch would not promise
        size_t middle = low + (high - low) / 2;
        if (strcmp(wk_ops[middle].name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low < wk_op_count && !strcmp(wk_ops[low].name, name) ? &wk_ops[low] : NULL;
}

const wk_op *wk_op_at(size_t index) { return index < wk_op_count ? &wk_ops[index] : NULL; }
const wk_op *wk_op_overload(const wk_op *op) { return op && op->has_overload ? op + 1 : NULL; }
const char *wk_op_name(const wk_op *op) { return op ? op->name : NULL; }
const char *wk_op_signature(const wk_op *op) { return op ? op->signature : NULL; }
const char *wk_op_doc(const wk_op *op) { return op ? op->doc : NULL; }
uint32_t wk_op_flags(const wk_op *op) { return op ? op->flags : 0; }

const char *wk_op_result_name(const wk_op *op, size_t index) {
    return op && op->result_names && index < op->result_count ? op->result_names[index] : NULL;
}

wk_kind wk_op_result_kind(const wk_op *op) { return op ? op->result_kind : WK_KIND_NONE; }

static bool has_parameter(const wk_op *op, size_t index) { return op && index < op->param_count; }

const char *wk_op_parameter_name(const wk_op *op, size_t index) {
    return has_parameter(op, index) ? wk_key_name(op->params[index].fallback.key) : NULL;
}

const char *wk_op_parameter_type(const wk_op *op, size_t index) {
    return has_parameter(op, index) ? wk_param_type_names[op->params[index].type] : NULL;
}

uint32_t wk_op_parameter_flags(const wk_op *op, size_t index) {
    if (!has_parameter(op, index)) return 0;
    return (index < op->required_count ? WK_PARAMETER_REQUIRED : 0) |
           (index >= op->positional_count ? WK_PARAMETER_KEYWORD_ONLY : 0) |
           (op->params[index].takes_none ? WK_PARAMETER_TAKES_NONE : 0);
}

const wk_arg *wk_op_parameter_default(const wk_op *op, size_t index) {
    const bool has_default = has_parameter(op, index) && index >= op->required_count;
    return has_default ? &op->params[index].fallback : NULL;
}

wk_key wk_key_find(const char *name) {
    for (const wk_named_key *known = wk_named_keys; name && known->key; known++)
        if (!strcmp(known->name, name)) return known->key;
    return WK_KEY_END;
}

const char *wk_key_name(wk_key key) {
    const wk_named_key *known = wk_named_keys;
    while (known->key && known->key != key) known++;
    return known->name;
}
