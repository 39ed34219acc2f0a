/** Expressions in Python's syntax over wick's operators, such as "sinh(sin(w))[1:] * 0.5".
 *
 *  Names are bound through wick/schema.h, so every row of the operator table can be called.
 *  An error is set on the context, with its column at the start of the message. */
#pragma once

#include <wick/wick.h>

enum { WK_EXPRESSION_DEPTH_LIMIT = 200 };

typedef struct wk_expression wk_expression;
typedef struct wk_value wk_value;

/** A tensor, a number or another single thing; or, with kind WK_KIND_LIST, a sequence of values. */
struct wk_value {
    wk_arg arg;
    const wk_value *items;
    size_t count;
    const wk_op *names_from; // the operator whose result names the items have, or NULL
};

/** Checks the syntax and every name, and computes nothing. `variables` names the tensors that
 *  evaluation will be given. On an error, returns NULL and sets `error_offset` to a byte offset. */
wk_expression *wk_expression_parse(wk_ctx *c, const char *text, const char *const *variables,
                                   size_t variable_count, size_t *error_offset);

/** `tensors` has one for each variable. The result's tensors belong to the context, and the rest
 *  of it to the expression. Pointwise operators are fused, and each temporary is dropped as soon
 *  as it has been used. */
bool wk_expression_evaluate(wk_ctx *c, wk_expression *expression, wk_tensor *const *tensors,
                            wk_value *result, size_t *error_offset);

void wk_expression_free(wk_expression *expression);

/** The length of the name that `text` starts with; 0 if there is none. */
size_t wk_name_length(const char *text);

/** Such as "a tensor" or "an int", for messages. */
const char *wk_describe(const wk_value *value);

static inline bool wk_is_tensor(const wk_value *value) { return value->arg.kind == WK_KIND_TENSOR; }
static inline bool wk_is_sequence(const wk_value *value) { return value->arg.kind == WK_KIND_LIST; }

static inline bool wk_is_number(const wk_value *value) {
    return value->arg.kind >= WK_KIND_BOOL && value->arg.kind <= WK_KIND_COMPLEX;
}
