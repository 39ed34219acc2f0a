/** Running an operator so that a backward pass can go through it. */
#pragma once

#include "autograd/history.h"

enum { WK_MAX_RECORDED_RESULTS = 4 };

/** What dispatch tells autograd about a call. Autograd knows nothing of descriptors. */
typedef struct {
    const wk_derivative *derivative;
    void (*run)(wk_ctx *c, const wk_arg *args, wk_arg *results);
    const wk_arg *args;
    int arg_count, result_count;
    bool writes_self;
} wk_recorded_call;

/** A bit for each argument that is, or lists, a tensor that requires a gradient. */
WK_INLINE uint32_t wk_requiring_arguments(const wk_arg *args, int count) {
    uint32_t found = 0;
    for (int i = 0; i < count; i++) {
        bool needs = args[i].kind == WK_KIND_TENSOR && wk_root_of(args[i].as.tensor)->requires_grad;
        for (size_t j = 0; args[i].kind == WK_KIND_TENSORS && j < args[i].as.tensors.count; j++)
            needs |= wk_root_of(args[i].as.tensors.items[j])->requires_grad;
        found |= (uint32_t)needs << i;
    }
    return found;
}

/** For a call in which the `wanted` arguments need gradients, while c->records is false. Leaves
 *  temporaries in the scope. If it is in place and fails, nothing has changed. */
void wk_record_call(wk_ctx *c, const wk_recorded_call *call, uint32_t wanted, wk_arg *results);
