/** The methods and properties of a tensor that are no rows of the operator table. */
#pragma once

#include "expression/syntax.h"

/** One use of a builtin. */
typedef struct {
    wk_pass *pass;
    wk_tensor *self;
    const int64_t *dim; // NULL if none was given
} wk_request;

typedef struct {
    const char *name;
    uint32_t form; // WK_OP_METHOD or WK_OP_PROPERTY
    bool takes_dim;
    wk_value (*answer)(const wk_request *request);
} wk_builtin;

/** Ends at a NULL name. */
extern const wk_builtin wk_builtins[];

/** The builtin of that name and one of those forms, or NULL. */
const wk_builtin *wk_builtin_find(const char *name, uint32_t forms);
