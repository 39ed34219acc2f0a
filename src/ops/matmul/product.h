/** The batched matrix product that all the other products call. */
#pragma once

#include "ops/ops.h"
#include "tensor/primitives/matmul.h"

/** alpha * (left @ right) + beta * addend. The factors have at least two dimensions, of which those
 * before the last two broadcast; the addend must broadcast to the result. */
typedef struct {
    wk_tensor *left, *right;
    wk_tensor *addend;             // or NULL
    const wk_number *alpha, *beta; // NULL for 1
    wk_dtype out_dtype;            // WK_NO_DTYPE for that of the factors
    bool in_place;                 // the result replaces the addend, whose shape it must have
    wk_tensor *dest;               // for wk_new_result, or NULL
} wk_matmul_args;

/** Returns a row-major result, or the addend if in place. The inner sizes must already agree.
 *  Does nothing while an error is pending, so the factors may be unchecked results. */
wk_tensor *wk_run_matmul(wk_ctx *c, const wk_matmul_args *args);

/** Fills in the problem for the back end. The primitive must take these dtypes. */
void wk_pose_matmul(wk_matmul_problem *problem, const wk_tensor *out, const wk_matmul_args *args);

/** Fails unless two operands have one dtype. */
bool wk_check_one_dtype(wk_ctx *c, const wk_tensor *a, const wk_tensor *b);

/** Fails unless `addend` broadcasts to a result's shape, or has it if it is to be overwritten. */
bool wk_check_addend(wk_ctx *c, const wk_tensor *addend, const wk_shape *shape, bool in_place);

/** Fails unless alpha or beta can scale a result of that dtype. */
bool wk_check_scale(wk_ctx *c, const wk_number *scale, wk_dtype dtype);

/** Whether a number equals `value`. NULL stands for 1. */
bool wk_number_is(const wk_number *number, double value);

/** Overwrites a new `product` with alpha * product + beta * addend, using pointwise operators. The
 *  addend is not read if beta is 0. */
wk_tensor *wk_scale_and_add(wk_ctx *c, wk_tensor *product, const wk_matmul_args *args);

/** `self`, or a converted copy whose broadcast dimensions stay broadcast. Passes NULL on. */
wk_tensor *wk_as_dtype(wk_ctx *c, wk_tensor *self, wk_dtype dtype);

/** left @ right, for complex factors that are not empty, as a new row-major tensor. */
wk_tensor *wk_complex_product(wk_ctx *c, wk_tensor *left, wk_tensor *right);
