/** Gradients, by reverse-mode differentiation. docs/gradients.md is the guide.
 *
 *      wk_tensor *w = wk_randn(c, WK_LIST(3), WK_REQUIRES_GRAD);
 *      wk_backward(c, wk_sum(c, wk_sin(c, w)));
 *      wk_print(c, wk_grad_of(c, w));                                    // cos(w)
 *
 *  An operator is recorded if one of its inputs requires a gradient. Its results keep that record,
 *  and those before it, alive. As with operators, macros make `keywords` optional. */
#ifndef WICK_AUTOGRAD_H
#define WICK_AUTOGRAD_H

#include <wick/keywords.h>

/** Whether this context records operators. It does at first. Returns the former setting, and works
 *  while an error is pending too. */
WK_API bool wk_set_grad_enabled(wk_ctx *c, bool is_enabled);
WK_API bool wk_is_grad_enabled(const wk_ctx *c);

// Tensors. For a NULL one, the functions that take no context give false or NULL.

WK_API bool wk_requires_grad(const wk_tensor *tensor);

/** Makes a floating-point or complex leaf require a gradient, or no longer. Returns the tensor. */
WK_API wk_tensor *wk_set_requires_grad(wk_ctx *c, wk_tensor *tensor, bool requires_grad);

/** Whether it is the result of no recorded operator. */
WK_API bool wk_is_leaf(const wk_tensor *tensor);

/** The step of a backward pass that its gradient goes to, such as "MulBackward0"; NULL for a leaf.
 *  Valid until the tensor is written to or freed. */
WK_API const char *wk_grad_fn_name(const wk_tensor *tensor);

/** What backward passes have added up for it, as a result. NULL, and no error, if nothing. */
WK_API wk_tensor *wk_grad_of(wk_ctx *c, wk_tensor *tensor);

/** Replaces that with one of the tensor's shape, dtype and device, not copied; or with NULL. */
WK_API bool wk_set_grad(wk_ctx *c, wk_tensor *tensor, wk_tensor *grad);

/** Makes a tensor that is no leaf keep its gradient too. */
WK_API bool wk_retain_grad(wk_ctx *c, wk_tensor *tensor);
WK_API bool wk_retains_grad(const wk_tensor *tensor);

/** A tensor on the memory of `data` that takes over from `tensor`: it has the same history, and
 *  the same gradient. This is how a parameter changes its dtype or device. */
WK_API wk_tensor *wk_with_data(wk_ctx *c, wk_tensor *tensor, wk_tensor *data);

/** Is given a tensor's gradient in each backward pass, before anything uses it. Returns another of
 *  the same shape, dtype and device to be used instead, or NULL. It must not write to `grad`. */
typedef wk_tensor *(*wk_grad_hook)(wk_ctx *c, void *state, wk_tensor *grad);

/** Hooks run in the order in which they were added. `deleter`, unless it is NULL, is called on
 *  `state` once no backward pass can reach the hook; not if this call fails. */
WK_API bool wk_add_grad_hook(wk_ctx *c, wk_tensor *tensor, wk_grad_hook hook,
                             void (*deleter)(void *state), void *state);

/** Removes those that were added with this function and state; it is no error if there are none.
 *  Hooks from before a write to the tensor stay with its former value. */
WK_API bool wk_remove_grad_hook(wk_ctx *c, wk_tensor *tensor, wk_grad_hook hook, void *state);

// Backward passes. Each takes these keywords:
//
//   WK_GRAD_OUTPUTS   the gradient of each output; NULL, the default, is 1 for one real number
//   WK_CREATE_GRAPH   the pass is itself recorded, for derivatives of a higher order
//   WK_RETAIN_GRAPH   saved tensors are kept for another pass; by default as WK_CREATE_GRAPH

/** Adds the gradient of the outputs to that of each leaf that they depend on, or with WK_INPUTS to
 *  those of these tensors alone. Threads may add to one leaf at once. */
WK_API bool wk_backward_all(wk_ctx *c, wk_tensor *const *outputs, size_t output_count,
                            const wk_arg *keywords);
#define wk_backward_all(...) WK_AFTER_3_(wk_backward_all, __VA_ARGS__, WK_END)

/** The same for one output. */
WK_API bool wk_backward(wk_ctx *c, wk_tensor *output, const wk_arg *keywords);
#define wk_backward(...) WK_AFTER_2_(wk_backward, __VA_ARGS__, WK_END)

/** Writes the gradient for each input to `grads`, as results, and adds to no tensor's own. An input
 *  that the outputs do not depend on is an error, or with WK_ALLOW_UNUSED gets NULL. */
WK_API bool wk_gradients(wk_ctx *c, wk_tensor *const *outputs, size_t output_count,
                         wk_tensor *const *inputs, size_t input_count, wk_tensor **grads,
                         const wk_arg *keywords);
#define wk_gradients(...) WK_AFTER_6_(wk_gradients, __VA_ARGS__, WK_END)

// Functions with a derivative of your own

/** What such a derivative is given. All is borrowed for the call. */
typedef struct wk_function_call {
    wk_tensors saved;
    wk_tensors grads; // of the results; NULL for one that has none. Not to be written to.
    size_t input_count;
    const bool *wanted;      // for each input, whether its gradient is
    wk_tensor **input_grads; // for it to set. They start as NULL, which stands for none.
} wk_function_call;

typedef struct wk_function {
    const char *name; // copied
    wk_tensors inputs, results;
    wk_tensors saved;   // for the derivative; it is an error if one is written to before then
    wk_tensors changed; // the inputs that were written to, which are among the results as well

    /** May call operators, and fails by wk_raise. It is recorded under WK_CREATE_GRAPH. */
    void (*derivative)(wk_ctx *c, void *state, const wk_function_call *call);

    /** Unless it is NULL, called once on `state` when the derivative can no longer run, which is at
     *  once if nothing is recorded. Not called if wk_record fails. */
    void (*deleter)(void *state);
    void *state;
} wk_function;

/** Records that a function made its results from its inputs, once you have computed them. Returns
 *  the results to use from here on: views of them with that history, but a changed input itself.
 *  Takes no keywords. */
WK_API wk_list *wk_record(wk_ctx *c, const wk_function *function, const wk_arg *keywords);
#define wk_record(...) WK_AFTER_2_(wk_record, __VA_ARGS__, WK_END)

// For a binding's garbage collector, since the state of a hook may lead back to its tensor

typedef struct wk_visitor {
    void (*handle)(void *context, void *handle);
    void (*state)(void *context, void (*deleter)(void *state), void *state);
    void *context;
} wk_visitor;

/** Visits each reference that a tensor, or a handle that was visited, holds on the way to the state
 *  of a hook or a function. It does not recurse. No thread may use that graph meanwhile. */
WK_API void wk_traverse(void *handle, const wk_visitor *visitor);

/** If this is more than the visits that a handle has had, something else keeps it alive. */
WK_API size_t wk_reference_count(const void *handle);

#endif
