/** The entries of the back-end table, and the primitives that others are built of. */
#pragma once

#include "cuda/launch.h"
#include "cuda/product.h"
#include "iter/plan.h"
#include "tensor/primitives/indexing.h"
#include "tensor/primitives/nn.h"
#include "tensor/primitives/random.h"
#include "tensor/primitives/reduction.h"
#include "tensor/primitives/sorting.h"

void *wk_cuda_allocate(wk_ctx *c, const wk_backend *backend, size_t size);
void wk_cuda_release(const wk_backend *backend, const wk_allocator *allocator, void *data,
                     size_t size);
bool wk_cuda_copy_bytes(wk_ctx *c, const wk_backend *backend, wk_direction direction, void *target,
                        const void *source, size_t size);
bool wk_cuda_empty_cache(wk_ctx *c, const wk_backend *backend);

/** Waits for the stream, and returns all unused memory to the driver. */
wk_cu_result wk_cuda_give_back_memory(wk_cuda_device *device);

bool wk_cuda_prepare_copy(wk_ctx *c, const wk_problem *problem, wk_task *task);
bool wk_cuda_prepare_pointwise(wk_ctx *c, const wk_problem *problem, wk_task *task);
bool wk_cuda_fill_ramp(wk_ctx *c, const wk_plan *plan, const wk_ramp *ramp);

bool wk_cuda_prepare_reduce(wk_ctx *c, const wk_problem *problem, wk_task *task);
bool wk_cuda_scan(wk_ctx *c, const wk_scan *task);
bool wk_cuda_prepare_softmax(wk_ctx *c, const wk_problem *problem, wk_task *task);
bool wk_cuda_prepare_normalize(wk_ctx *c, const wk_problem *problem, wk_task *task);

bool wk_cuda_sort(wk_ctx *c, wk_tensor *values, wk_tensor *positions, const wk_tensor *source,
                  const wk_ranks *ranks);
bool wk_cuda_search_rows(wk_ctx *c, wk_tensor *counts, const wk_tensor *sorted,
                         const wk_tensor *values, bool right);

bool wk_cuda_check_indices(wk_ctx *c, const wk_plan *plan, const wk_axis *axis, bool *any_negative);
bool wk_cuda_gather(wk_ctx *c, const wk_plan *plan, const wk_axis *axis);
bool wk_cuda_scatter_list(wk_ctx *c, const wk_plan *plan, const wk_axis *axis,
                          wk_combiner combiner);
wk_tensor *wk_cuda_compact(wk_ctx *c, const wk_tensor *mask, const wk_tensor *values);

bool wk_cuda_fill_random(wk_ctx *c, wk_tensor *target, const wk_law *law, const wk_stream *stream);
bool wk_cuda_choose(wk_ctx *c, wk_tensor *draws, wk_tensor *weights, wk_tensor *greatest);

bool wk_cuda_prepare_matmul(wk_ctx *c, const wk_problem *problem, wk_task *task);

/** A pointwise kernel or a copy, with all its arguments but the operands. */
typedef struct {
    wk_cuda_config config;
    bool transposes;
    union {
        wk_cuda_strided_map strided;
        wk_cuda_transpose transpose;
    };
} wk_cuda_map_launch;

/** Chooses a copy's variant and grid, and compiles nothing. */
void wk_cuda_configure_copy(const wk_cuda_device *device, const wk_plan *plan,
                            wk_cuda_map_launch *launch);

/** Launches a compiled copy on these addresses of the plan's operands. */
bool wk_cuda_start_copy(wk_ctx *c, wk_cuda_device *device, const wk_plan *plan,
                        const wk_cuda_map_launch *launch, char *const *operands);

/** Chooses a reduction's packs, teams and grid. The variant's operation and dtypes must be set, and
 *  the arguments' operands and unfinished walks. */
void wk_cuda_configure_reduction(const wk_cuda_device *device, wk_cuda_config *config,
                                 wk_cuda_reduction *arguments);

/** Turns each row into its running sums, in place. */
bool wk_cuda_sum_along_rows(wk_cuda_job *job, void *data, wk_dtype dtype, int64_t rows,
                            int64_t length);

/** Sorts rows of `dtype`; the caller sets the fields of `task` up to `descending`. */
bool wk_cuda_sort_rows(wk_cuda_job *job, wk_cuda_sorting *task, wk_dtype dtype);

/** Sets all of a lookup but its walk, and starts a job on the plan's operands. */
wk_cuda_job wk_cuda_begin_lookup(wk_ctx *c, const wk_plan *plan, const wk_axis *axis,
                                 wk_cuda_lookup *lookup);

/** How many elements of a lookup's innermost dimension can move as one pack; 0 for single ones. */
int wk_cuda_lookup_width(const wk_plan *plan, const wk_cuda_lookup *lookup);

typedef enum { WK_CUBLAS_DONE, WK_CUBLAS_FAILED, WK_CUBLAS_DECLINED } wk_cublas_outcome;

/** The copies that come before a call of cuBLAS: of a factor that it cannot read as it is, into
 *  scratch, and of c into the result. All are indexed by the product's operands. */
typedef struct {
    wk_cu_function copies[WK_MATMUL_OPERANDS]; // NULL where none is needed
    size_t offsets[WK_MATMUL_OPERANDS];        // in scratch
    size_t scratch_bytes;
} wk_cublas_staging;

/** For floats. Loads cuBLAS and compiles the copies, unless cuBLAS is absent or unsuitable. */
wk_cublas_outcome wk_cuda_prepare_cublas(wk_ctx *c, const wk_task *task,
                                         const wk_matrix_product *product,
                                         wk_cublas_staging *staging);

/** cuBLAS may still decline, if it has no kernel for this GPU. `out` then holds its old values or
 *  those of c. */
wk_cublas_outcome wk_cuda_execute_cublas(wk_ctx *c, const wk_task *task,
                                         const wk_matrix_product *product,
                                         const wk_cublas_staging *staging, char *scratch);
