/** Fusion for functions that you write. docs/capture.md is the guide.
 *
 *      static wk_list *wave(wk_ctx *c, void *state, wk_tensor *const *inputs, size_t count) {
 *          return wk_list_of(c, WK_TENSORS(wk_sinh(c, wk_sin(c, inputs[0]))));
 *      }
 *
 *      wk_captured *fused = wk_capture(c, wave, NULL);
 *      wk_list *results = wk_run_captured(c, fused, WK_TENSORS(x)); */
#ifndef WICK_CAPTURE_H
#define WICK_CAPTURE_H

#include <wick/types.h>

/** A handle to a function and its plans. Any number of threads may run one at once. */
typedef struct wk_captured wk_captured;

/** Returns a list that belongs to `c`, or NULL with an error set. It runs on the caller's thread,
 *  and must use no other context or thread for its tensors. */
typedef wk_list *(*wk_capturable)(wk_ctx *c, void *state, wk_tensor *const *inputs, size_t count);

/** Calls nothing yet. `state` must stay valid for as long as the handle is run. */
WK_API wk_captured *wk_capture(wk_ctx *c, wk_capturable function, void *state);

/** Gives the bits that calling the function would. For a new layout of the inputs it calls the
 *  function and records its operators. Later runs replay those, fused, without calling it.
 *
 *  So its control flow, the numbers that it uses and the choice of tensors that it takes from
 *  `state` are fixed, and its side effects are not repeated. Those tensors' elements are read anew
 *  in each run. A function that does what a replay could not, such as reading a value or writing to
 *  an input, is called every time. */
WK_API wk_list *wk_run_captured(wk_ctx *c, wk_captured *captured, wk_tensor *const *inputs,
                                size_t count);

/** Whether the context is recording, or putting off, a function's operators. */
WK_API bool wk_is_capturing(const wk_ctx *c);

/** For a function that is being recorded: it is to be called in every run with this layout. */
WK_API void wk_prevent_replay(wk_ctx *c);

/** Calls a function once, and fuses its pointwise operators. They are put off until something else
 *  needs their results, or it returns. A temporary that has been dropped by then is never written.
 *  Results and errors are otherwise those of a plain call. Returns whether no error is pending.
 *
 *  Until it returns, its results must not be given to another thread or context, and what its
 *  operators read must not be changed by one, nor through a pointer that was taken beforehand.
 *  After WK_ENOMEM the elements of the tensors that it made are unspecified. */
WK_API bool wk_run_deferred(wk_ctx *c, void (*function)(wk_ctx *c, void *state), void *state);

#endif
