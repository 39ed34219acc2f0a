/** Programs: PyTorch's models, as torch.export.save writes them. docs/programs.md is the guide.
 *
 *      wk_program *model = wk_load_program(c, "model.pt2");
 *      wk_list *results = wk_run(c, model, WK_TENSORS(ids, mask));
 *
 *  As with operators, a macro of the function's name makes `keywords` optional. */
#ifndef WICK_PROGRAM_H
#define WICK_PROGRAM_H

#include <wick/keywords.h>
#include <wick/profile.h>

/** A handle to a graph and its weights. Any number of threads may run one at once, unless it
 *  writes to its buffers: then give each thread a wk_clone_program. */
typedef struct wk_program wk_program;

// Loading and saving

/** Reads a .pt2 file. Nothing in the file is executed, and every operator that wick lacks is named
 *  in one WK_EUNSUPPORTED.
 *
 *  A large file's weights are mapped, copy-on-write. While they live, the file may be deleted or
 *  replaced, but not rewritten in place: runs then fail. WK_COPY reads them into memory instead.
 *
 *  Keywords: WK_DEVICE, WK_COPY, WK_MODEL, WK_OPERATORS, WK_ALLOW_MISSING, WK_INTERPRET,
 *  WK_BFLOAT16_PRODUCTS. */
WK_API wk_program *wk_load_program(wk_ctx *c, const char *path, const wk_arg *keywords);
#define wk_load_program(...) WK_AFTER_2_(wk_load_program, __VA_ARGS__, WK_END)

/** The same from a file's bytes, which are copied. */
WK_API wk_program *wk_load_program_from_memory(wk_ctx *c, const void *data, size_t size,
                                               const wk_arg *keywords);
#define wk_load_program_from_memory(...) \
    WK_AFTER_3_(wk_load_program_from_memory, __VA_ARGS__, WK_END)

/** A program that shares this one's graph and weights, except that it has its own copy of those
 *  that a run writes to. With WK_DEVICE it runs on that device, where its weights are copied. */
WK_API wk_program *wk_clone_program(wk_ctx *c, const wk_program *program, const wk_arg *keywords);
#define wk_clone_program(...) WK_AFTER_2_(wk_clone_program, __VA_ARGS__, WK_END)

/** Writes a .pt2 file with the weights as they are now. Takes no keywords. */
WK_API bool wk_save_program(wk_ctx *c, const char *path, const wk_program *program,
                            const wk_arg *keywords);
#define wk_save_program(...) WK_AFTER_3_(wk_save_program, __VA_ARGS__, WK_END)

/** The bytes of that file, as a uint8 tensor. */
WK_API wk_tensor *wk_program_bytes(wk_ctx *c, const wk_program *program);

// Running

/** Takes a tensor for each input, in order, and returns one for each output. A number is a 0-d
 *  tensor, such as wk_int makes. The run is recorded if an input or a weight requires grad.
 *  Takes no keywords. */
WK_API wk_list *wk_run(wk_ctx *c, const wk_program *program, wk_tensor *const *inputs, size_t count,
                       const wk_arg *keywords);
#define wk_run(...) WK_AFTER_4_(wk_run, __VA_ARGS__, WK_END)

/** The same with the inputs in any order.
 *
 *      const char *names[] = {"attention_mask", "input_ids"};
 *      wk_run_named(c, model, names, WK_TENSORS(mask, ids)); */
WK_API wk_list *wk_run_named(wk_ctx *c, const wk_program *program, const char *const *names,
                             wk_tensor *const *inputs, size_t count, const wk_arg *keywords);
#define wk_run_named(...) WK_AFTER_5_(wk_run_named, __VA_ARGS__, WK_END)

/** The inputs that the model was exported with, on the program's device. An error if the file has
 *  none. */
WK_API wk_list *wk_program_sample_inputs(wk_ctx *c, const wk_program *program);

// What a program holds. The functions that take an index give NULL past the last, and for a NULL
// program. Pointers are valid while the program lives. Later releases may lengthen the structs.

typedef int32_t wk_value_role;
enum {
    WK_VALUE_INPUT = 1,
    WK_VALUE_OUTPUT = 2,
    WK_VALUE_PARAMETER = 3,
    WK_VALUE_BUFFER = 4,
    WK_VALUE_NON_PERSISTENT_BUFFER = 5, // one that is not in the state dict
    WK_VALUE_CONSTANT = 6,
};

/** An input, an output or a weight. */
typedef struct wk_value_info {
    const char *name;
    wk_value_role role;
    wk_kind kind; // WK_KIND_TENSOR, or WK_KIND_INT, FLOAT or BOOL for a number
    wk_dtype dtype;
    bool is_written;    // a run may write to it
    bool requires_grad; // a weight did when it was saved. None does here until you say so.
    size_t ndim;
    const int64_t *sizes;          // -1 for a free size
    const char *const *size_texts; // such as "3", "s7" or "2*s7 + 1"
} wk_value_info;

WK_API size_t wk_program_input_count(const wk_program *program);
WK_API size_t wk_program_output_count(const wk_program *program);
WK_API size_t wk_program_weight_count(const wk_program *program);
WK_API const wk_value_info *wk_program_input(const wk_program *program, size_t index);
WK_API const wk_value_info *wk_program_output(const wk_program *program, size_t index);
WK_API const wk_value_info *wk_program_weight(const wk_program *program, size_t index);

/** The conditions on the inputs' free sizes, each as a line of text. */
WK_API const char *wk_program_condition(const wk_program *program, size_t index);

typedef struct wk_operator_use {
    const char *name; // such as "aten.add.Tensor"
    size_t count;     // of the nodes that call it
    bool is_missing;
} wk_operator_use;

/** The operators that the file calls, sorted by name. */
WK_API const wk_operator_use *wk_program_operator(const wk_program *program, size_t index);

/** The release of PyTorch that wrote the file, or "". */
WK_API const char *wk_program_torch_version(const wk_program *program);
WK_API wk_device wk_program_device(const wk_program *program);

// Weights

/** The weight itself: what is written to it takes effect, and it can be made to require grad. */
WK_API wk_tensor *wk_get_weight(wk_ctx *c, const wk_program *program, const char *name);

/** Puts a tensor of the same shape, dtype and device, not copied, in place of a weight and of those
 *  tied to it. Runs that have begun keep the old one. */
WK_API bool wk_set_weight(wk_ctx *c, wk_program *program, const char *name, wk_tensor *tensor);

// Operators of your own

/** All is borrowed for the call. Arguments that were left at their defaults are absent. */
typedef struct wk_operator_call {
    size_t count, positional_count; // the arguments after the positional ones were keywords
    const wk_arg *args;
    const char *const *names;
    size_t result_count;
    wk_arg *results; // for the function to set, to tensors or numbers. A list counts as its items.
} wk_operator_call;

typedef struct wk_operator {
    const char *name; // "library.operator.overload", or without the overload for any
    /** May call operators, and fails by wk_raise. Threads that share a program call it at once. */
    void (*function)(wk_ctx *c, void *state, const wk_operator_call *call);
    void *state; // must outlive the program and its clones
} wk_operator;

enum {
    WK_KEY_MODEL = 0x10010,
    WK_KEY_OPERATORS = 0x10011,
    WK_KEY_ALLOW_MISSING = 0x10012,
    WK_KEY_INTERPRET = 0x10013,
    WK_KEY_BFLOAT16_PRODUCTS = 0x10014,
};

/** Chooses one of several models in an archive. */
#define WK_MODEL(name) wk_arg_text(WK_KEY_MODEL, (name))

/** An array of wk_operator that ends with a NULL name. They take precedence over wick's own. */
#define WK_OPERATORS(array) wk_arg_int(WK_KEY_OPERATORS, (int64_t)(intptr_t)(array))

/** Loads a program although operators are missing, to look at it. Running it is an error. */
#define WK_ALLOW_MISSING wk_arg_bool(WK_KEY_ALLOW_MISSING, true)

/** Runs the file's operators one by one, with no rewrites, packed weights or plans. */
#define WK_INTERPRET wk_arg_bool(WK_KEY_INTERPRET, true)

/** Lets float32 layers round their weights and inputs to bfloat16, where the processor multiplies
 *  those faster. The sums and everything else stay in float32. */
#define WK_BFLOAT16_PRODUCTS wk_arg_bool(WK_KEY_BFLOAT16_PRODUCTS, true)

// For bindings: how Python nests the inputs and the outputs

/** A container or a leaf. A tree is an array of these, with each container before its children. */
typedef struct wk_pytree_node {
    const char *type; // such as "builtins.tuple"; NULL for a leaf
    size_t child_count;
    wk_arg key;    // in its container: a name, a dict's key, or None
    int64_t index; // of a leaf's input or output, or -1 if it was fixed by the export
    wk_arg fixed;  // the value of such a leaf
} wk_pytree_node;

/** A tuple of the positional arguments' tuple and the keywords' dict. */
WK_API const wk_pytree_node *wk_program_argument_tree(const wk_program *program);
WK_API const wk_pytree_node *wk_program_result_tree(const wk_program *program);

#endif
