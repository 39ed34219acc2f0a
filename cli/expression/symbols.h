/** Python's unary and binary operators, called symbols here to tell them from wick's. */
#pragma once

#include <stddef.h>

typedef enum {
    WK_LESS,
    WK_LESS_EQUAL,
    WK_GREATER,
    WK_GREATER_EQUAL,
    WK_EQUAL,
    WK_NOT_EQUAL,
    WK_OR,
    WK_XOR,
    WK_AND,
    WK_SHIFT_LEFT,
    WK_SHIFT_RIGHT,
    WK_PLUS,
    WK_MINUS,
    WK_TIMES,
    WK_DIVIDE,
    WK_FLOOR_DIVIDE,
    WK_REMAINDER,
    WK_MATRIX_PRODUCT,
    WK_POSITIVE,
    WK_NEGATIVE,
    WK_BIT_NOT,
    WK_POWER,

    // No symbol spells these two, which round towards zero.
    WK_TRUNCATED_DIVIDE,
    WK_TRUNCATED_REMAINDER,
} wk_symbol_id;

/** From the loosest to the tightest. */
typedef enum {
    WK_COMPARISON_LEVEL,
    WK_OR_LEVEL,
    WK_XOR_LEVEL,
    WK_AND_LEVEL,
    WK_SHIFT_LEVEL,
    WK_SUM_LEVEL,
    WK_PRODUCT_LEVEL,
    WK_UNARY_LEVEL,
    WK_POWER_LEVEL,
} wk_level;

typedef struct {
    wk_symbol_id id;
    wk_level level;
    const char *spelling;
    const char *function; // PyTorch's name for it
    const char *mirrored; // for a comparison: the function that takes the operands exchanged
} wk_symbol;

/** The symbol of a level that is spelled with these `length` characters, or NULL. */
const wk_symbol *wk_symbol_find(wk_level level, const char *spelling, size_t length);
