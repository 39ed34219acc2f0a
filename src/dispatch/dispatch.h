/** Operator descriptors, and calling through them. */
#pragma once

#include "ops/ops.h"

#include <wick/schema.h>

typedef enum {
    WK_PARAM_TENSOR,
    WK_PARAM_OPERAND, // a tensor; a number is made into one
    WK_PARAM_SCALAR,  // a number; a 0-d tensor is made into one
    WK_PARAM_BOOL,
    WK_PARAM_INT,
    WK_PARAM_FLOAT,
    WK_PARAM_TEXT,
    WK_PARAM_INTS,
    WK_PARAM_FLOATS,
    WK_PARAM_TENSORS,
    WK_PARAM_SUBSCRIPTS,
    WK_PARAM_DTYPE,
    WK_PARAM_DEVICE,
    WK_PARAM_MEMORY_FORMAT,
    WK_PARAM_LAYOUT,
    WK_PARAM_GENERATOR,
    WK_PARAM_QUANTIZED,
} wk_param_type;

/** How a signature spells each type. */
extern const char *const wk_param_type_names[];

typedef struct {
    wk_param_type type;
    bool takes_none;
    wk_arg fallback; // the parameter's key, and its default if it has one
} wk_param;

/** Parameters go required first, then the other positional ones, then those only for keywords. */
struct wk_op {
    const char *name, *signature, *doc;
    /** Gets one argument of the parameter's own kind, or None, for each parameter. */
    void (*run)(wk_ctx *c, const wk_arg *args, wk_arg *results);
    const wk_param *params;
    const char *const *result_names;
    const struct wk_derivative *derivative; // NULL unless the row has formulas
    uint16_t flags;
    uint16_t refuses_grad; // a bit for each parameter that must not require grad
    uint8_t param_count, required_count, positional_count, result_count;
    uint8_t result_kind;       // a wk_kind
    bool takes_loose_items;    // for its last positional parameter, as in x.view(2, 3)
    bool delivers_to_out;      // `out` is its last parameter, and dispatch puts the results there
    bool mixes_devices;        // its tensors may be on different devices
    bool may_alias;            // a result may share memory with its first tensor argument
    bool is_replayable;        // the problems that it poses depend only on its tensors' layout
    bool is_foldable;          // it is not, but equal arguments give equal results
    bool is_fused;             // a large call puts off its pointwise steps, and runs them as one
    bool is_recorded_in_parts; // the operators that it calls are recorded in its place
    uint8_t out_param, inplace_param, requires_grad_param; // 0 if it has no such parameter
    bool has_overload;                                     // the next descriptor has the same name
};

/** Sorted by name. */
extern const wk_op wk_ops[];
extern const size_t wk_op_count;

/** The operators that only the library and programs call. */
extern const wk_op wk_internal_ops[];

/** Every parameter's name with its key. The list ends with zeros. */
typedef struct {
    wk_key key;
    const char *name;
} wk_named_key;
extern const wk_named_key wk_named_keys[];

/** NULL for an unknown key. */
const char *wk_key_name(wk_key key);

/** A keyword that also stands for a parameter of another name. The list ends with zeros. */
typedef struct {
    wk_key word, parameter;
} wk_synonym;
extern const wk_synonym wk_synonyms[];

/** Runs a call whose arguments are bound, one for each parameter. */
void wk_run_bound(wk_ctx *c, const wk_op *op, wk_arg *args, wk_arg *results);

/** Whether a bound call has no `out` and no tensor as a subscript, as `is_replayable` assumes. */
bool wk_is_plain_call(const wk_op *op, const wk_arg *args);

/** The body of an operator's C function. On failure the results are NULL. */
void wk_dispatch(wk_ctx *c, const wk_op *op, const wk_arg *required, const wk_arg *keywords,
                 wk_arg *results);
