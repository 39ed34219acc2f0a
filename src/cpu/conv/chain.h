/** Successive layers as one task. A few rows at a time go through them all, so that what lies
 *  between the layers stays in the cache. The results have the bits of the layers one by one. */
#pragma once

#include "tensor/task.h"

enum { WK_MAX_LINKS = 8 };

/** The links are prepared tasks. Operand 1 of each is the whole of operand 0 of the one before, and
 *  is in no memory. The task takes WK_MAX_OPERANDS addresses for each link. */
typedef struct {
    wk_problem base; // which has no operands
    int count;
    const wk_task *links[WK_MAX_LINKS];
} wk_chain_problem;

/** How many of these tasks, each of which alone reads the one before, are worth chaining. */
int wk_cpu_chain_length(const wk_task *const *tasks, int count);

bool wk_cpu_prepare_chain(wk_ctx *c, const wk_problem *problem, wk_task *task);
