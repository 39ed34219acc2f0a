/** The operator table, for bindings: look an operator up by PyTorch's name and call it with
 *  arguments as Python would pass them. */
#ifndef WICK_SCHEMA_H
#define WICK_SCHEMA_H

#include <wick/args.h>
#include <wick/types.h>

/** One signature of an operator. Valid for the life of the process. */
typedef struct wk_op wk_op;

enum { WK_MAX_RESULTS = 4 };

/** The first signature of a name such as "add", "add_" or "__getitem__"; NULL if it is unknown. */
WK_API const wk_op *wk_op_find(const char *name);

/** Every signature in turn, sorted by name; NULL past the last. Indices differ between releases. */
WK_API const wk_op *wk_op_at(size_t index);

/** The next signature of the same name, or NULL. */
WK_API const wk_op *wk_op_overload(const wk_op *op);

// For a NULL operator these give NULL or 0.

WK_API const char *wk_op_name(const wk_op *op);

/** Such as "add(Tensor self, Operand other, *, Scalar alpha=1, Tensor? out=None) -> Tensor".
 *  docs/reference/README.md explains the types. */
WK_API const char *wk_op_signature(const wk_op *op);
WK_API const char *wk_op_doc(const wk_op *op);

// Parameters, in the order of the signature. Past the last, these give NULL or 0.

WK_API const char *wk_op_parameter_name(const wk_op *op, size_t index);

/** The type as the signature spells it, without a "?": "Tensor", "Operand", "int[]" and so on. */
WK_API const char *wk_op_parameter_type(const wk_op *op, size_t index);

enum {
    WK_PARAMETER_REQUIRED = 1,     // it has no default
    WK_PARAMETER_KEYWORD_ONLY = 2, // it follows the "*"
    WK_PARAMETER_TAKES_NONE = 4,   // its type ends with "?"
};
WK_API uint32_t wk_op_parameter_flags(const wk_op *op, size_t index);

/** The default, with the parameter's key; NULL for a required parameter. */
WK_API const wk_arg *wk_op_parameter_default(const wk_op *op, size_t index);

/** The kind of the first result. WK_KIND_TENSOR also stands for "Tensor | Tensor[]". */
WK_API wk_kind wk_op_result_kind(const wk_op *op);

/** The name of a result, for an operator that has several; NULL past the last. */
WK_API const char *wk_op_result_name(const wk_op *op, size_t index);

enum {
    WK_OP_FUNCTION = 1,    // Python spells it wick.name(x, ...)
    WK_OP_METHOD = 2,      // x.name(...)
    WK_OP_PROPERTY = 4,    // x.name
    WK_OP_IN_PLACE = 8,    // writes to its first argument
    WK_OP_POINTWISE = 16,  // each element of the result depends on one element of each input
    WK_OP_LINALG = 32,     // wick.linalg.name(x, ...)
    WK_OP_FUNCTIONAL = 64, // wick.nn.functional.name(x, ...)
    WK_OP_FFT = 128,       // wick.fft.name(x, ...)
    WK_OP_SPECIAL = 256,   // wick.special.name(x, ...)
    WK_OP_WINDOWS = 512,   // wick.signal.windows.name(...)
};
WK_API uint32_t wk_op_flags(const wk_op *op);

/** The key of a parameter's name, or WK_KEY_END if no operator has one of that name. Only the
 *  keys in wick/keywords.h are the same in every release. */
WK_API wk_key wk_key_find(const char *name);

/** Calls the first signature, from `op` on, that takes these arguments.
 *
 *  `args` ends with WK_END. Those with key WK_KEY_POSITIONAL come first. A number may stand for
 *  an Operand, and separate integers for a last list of sizes, as in x.view(2, 3).
 *
 *  Writes up to WK_MAX_RESULTS results, of kind TENSOR, LIST, BOOL or QUANTIZED, and returns their
 * count: 0 on an error. They belong to the context, as those of the operator's C function do. */
WK_API size_t wk_call(wk_ctx *c, const wk_op *op, const wk_arg *args, wk_arg *results);

#endif
