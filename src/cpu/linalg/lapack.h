/** Eigenvalue and singular value problems by LAPACK's drivers. */
#pragma once

#include "cpu/linalg/blocks.h"
#include "cpu/linalg/lapack_library.h"

/** A driver, and the elements in each of its work arrays. */
typedef struct {
    wk_lapack_routine routine;
    int work, real_work, integer_work;
} wk_lapack_plan;

/** NULL if there is no LAPACK. */
wk_lapack_routine wk_lapack_driver(const wk_linalg_problem *p);

/** Completes a plan that has its routine. Returns the bytes of the workspace, or -1 if the problem
 *  is too large for LAPACK's integers. */
int64_t wk_plan_lapack(const wk_linalg_problem *p, wk_lapack_plan *plan);

/** Returns `info`. */
int32_t wk_run_lapack(const wk_linalg_job *job, const wk_lapack_plan *plan);

// The same three steps by way of two diagonals. The routine is NULL also if the problem does not
// suit.

wk_lapack_routine wk_condensed_routine(const wk_linalg_problem *p);
int64_t wk_condensed_workspace(const wk_linalg_problem *p);
int32_t wk_run_condensed(const wk_linalg_job *job, wk_lapack_routine routine);

void wk_fill_with_nan(const wk_matrix_batch *m);

// Real numbers, or the parts of complex ones.

WK_INLINE double wk_part_at(wk_dtype dtype, const char *parts, int64_t i) {
    return wk_part_dtype(dtype) == WK_FLOAT32 ? ((const float *)parts)[i]
                                              : ((const double *)parts)[i];
}

WK_INLINE void wk_set_part(wk_dtype dtype, char *parts, int64_t i, double value) {
    if (wk_part_dtype(dtype) == WK_FLOAT32)
        ((float *)parts)[i] = (float)value;
    else
        ((double *)parts)[i] = value;
}
