/** Cutting an expression into tokens. */
#pragma once

#include "expression/syntax.h"

typedef enum { WK_TOKEN_END, WK_TOKEN_NAME, WK_TOKEN_LITERAL, WK_TOKEN_MARK } wk_token_kind;

typedef struct {
    wk_token_kind kind;
    size_t offset, length;
    wk_arg literal; // a number or a string
} wk_token;

/** The first token from `offset` on. After an error it is WK_TOKEN_END. */
wk_token wk_scan(wk_pass *pass, size_t offset);
