/** Python's arithmetic on bools, integers and floats, which graphs and guards do on sizes. An
 *  integer that outgrows 64 bits is an error. */
#pragma once

#include "base/context.h"

#include <wick/args.h>

typedef enum {
    WK_PY_NO_OPERATION,
    // Of one number
    WK_PY_NEGATE,
    WK_PY_IDENTITY,
    WK_PY_NOT,
    WK_PY_ABSOLUTE,
    WK_PY_TRUNCATE,
    WK_PY_FLOOR,
    WK_PY_CEILING,
    WK_PY_ROUND,
    WK_PY_TO_FLOAT,
    WK_PY_SQUARE_ROOT,
    WK_PY_LOG2,
    // Of two
    WK_PY_ADD,
    WK_PY_SUBTRACT,
    WK_PY_MULTIPLY,
    WK_PY_DIVIDE,
    WK_PY_FLOOR_DIVIDE,
    WK_PY_CEIL_DIVIDE,
    WK_PY_MODULO,
    WK_PY_POWER,
    WK_PY_MAXIMUM,
    WK_PY_MINIMUM,
    WK_PY_SHIFT_LEFT,
    WK_PY_SHIFT_RIGHT,
    WK_PY_AND,
    WK_PY_OR,
    WK_PY_XOR,
    WK_PY_EQUAL,
    WK_PY_NOT_EQUAL,
    WK_PY_LESS,
    WK_PY_LESS_EQUAL,
    WK_PY_GREATER,
    WK_PY_GREATER_EQUAL,
    // Of three
    WK_PY_IF_THEN_ELSE,
} wk_number_operation;

enum { WK_MAX_ARITY = 3 };

WK_INLINE uint32_t wk_arity_of(wk_number_operation operation) {
    return operation < WK_PY_ADD ? 1 : operation < WK_PY_IF_THEN_ELSE ? 2 : 3;
}

WK_INLINE bool wk_is_true(const wk_arg *number) {
    return number->kind == WK_KIND_FLOAT ? number->as.real != 0 : number->as.integer != 0;
}

/** By the name of a function in Python, PyTorch or SymPy, such as "_operator.add" or "Add". */
wk_number_operation wk_find_number_operation(const char *name, size_t length);

/** The first of those names. */
wk_text wk_number_operation_name(wk_number_operation operation);

bool wk_size_arithmetic(wk_ctx *c, wk_number_operation operation, const wk_arg *args,
                        wk_arg *result);
