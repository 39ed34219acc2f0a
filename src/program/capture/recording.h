/** Tracing code that nothing is known about. Whatever a plan could not repeat makes the trace
 *  incomplete. */
#pragma once

#include "program/plan/plan.h"

/** A tensor that a function used without being given it, and what it was like then. */
typedef struct {
    wk_tensor *tensor; // retained
    wk_shape shape;
    int64_t offset, strides[WK_MAX_DIMS];
    bool requires_grad, is_replaced;
} wk_outside_tensor;

/** A plan whose inputs are the function's and then the outside tensors. So those are read in each
 *  replay, and it does not matter who has written to them. */
typedef struct {
    wk_object object;
    const wk_allocator *allocator;
    wk_replay_plan *plan; // retained
    wk_buffer outside;    // of wk_outside_tensor
    size_t input_count;

    /** A trace cannot tell an input from the same tensor reached from outside. So the plan holds
     *  only for that very tensor, until an earlier trace has shown that the function does not reach
     *  it. This has such an input's stamp, and otherwise 0. */
    uint32_t doubtful[];
} wk_function_plan;

WK_INLINE wk_outside_tensor *wk_outside_tensors(const wk_buffer *outside, size_t *count) {
    *count = outside->size / sizeof(wk_outside_tensor);
    return (wk_outside_tensor *)outside->data;
}

/** Whether all of the outside tensors are laid out as they were. */
bool wk_are_unchanged(const wk_buffer *outside);

/** A trace of a user's function, on a context that has no recorder. */
typedef struct {
    wk_recording trace;
    wk_ctx *former_watcher;
} wk_user_trace;

/** It must be ended, and its trace freed, even if this fails. */
bool wk_begin_user_trace(wk_ctx *c, wk_user_trace *user, const wk_arg *inputs, size_t count);
void wk_end_user_trace(wk_ctx *c, wk_user_trace *user);

typedef struct {
    wk_user_trace user;
    const wk_arg *inputs;
    size_t input_count;
    wk_buffer outside;
    wk_buffer views; // retained tensors: those that it has made of inputs and outside tensors
} wk_function_trace;

/** Its user trace must be ended, and it must be freed, even if this fails. */
bool wk_begin_function_trace(wk_ctx *c, wk_function_trace *t, const wk_arg *inputs, size_t count);
void wk_free_function_trace(wk_ctx *c, wk_function_trace *t);

/** A plan in the scope; NULL if the trace cannot be replayed. The function's temporaries must have
 *  been dropped. `former` is a plan for the same layout and outside tensors, or NULL. */
wk_function_plan *wk_plan_function(wk_ctx *c, wk_function_trace *t, const wk_list *results,
                                   const wk_function_plan *former);
