/** The heavy primitives take two steps, so that a program can do the first of them only once.
 *
 *  A *problem* describes a call: its shapes, strides, dtypes and options. Preparing it gives a
 *  *task*: the method, its blocking, the scratch memory that it needs, and any constants in the
 *  kernel's own layout. A task may be executed any number of times, by several threads at once. */
#pragma once

#include "tensor/pointwise.h"
#include "tensor/tensor.h"

#include <stdalign.h>

/** Each has a struct in tensor/primitives/ or iter/plan.h that starts with a wk_problem. */
typedef enum {
    WK_PRIMITIVE_COPY,
    WK_PRIMITIVE_POINTWISE,
    WK_PRIMITIVE_REDUCE,
    WK_PRIMITIVE_MATMUL,

    // A back end may lack these. The operator is then composed of others.
    WK_PRIMITIVE_SOFTMAX,
    WK_PRIMITIVE_NORMALIZE,
    WK_PRIMITIVE_NORMALIZE_BACKWARD,
    WK_PRIMITIVE_STANDARDIZE,
    WK_PRIMITIVE_CONVOLVE,
    WK_PRIMITIVE_POOL,
    WK_PRIMITIVE_BOXES,
    WK_PRIMITIVE_PAD,
    WK_PRIMITIVE_TRIANGLE,
    WK_PRIMITIVE_ATTENTION,
    WK_PRIMITIVE_PACKED_PRODUCT,
    WK_PRIMITIVE_LOWBIT_PRODUCT,
    WK_PRIMITIVE_CHAIN, // only in plans; see cpu/conv/chain.h
    WK_PRIMITIVE_RECUR,
    WK_PRIMITIVE_SAMPLE_GRID,
    WK_PRIMITIVE_RESAMPLE,
    WK_PRIMITIVE_SUM_BAGS,
    WK_PRIMITIVE_CTC,

    WK_PRIMITIVE_COUNT
} wk_primitive;

enum {
    WK_MAX_OPERANDS = 1 + WK_MAX_INPUTS,
    WK_TASK_STATE_BYTES = 2560,

    // From here on, work is worth letting a binding's other threads run; see wk_long_work_begin.
    WK_LONG_WORK_NANOSECONDS = 10000,
};

/** Where an operand starts. One that is absent is all zeros. */
typedef struct {
    wk_storage *storage;
    char *data;
    wk_dtype dtype;
} wk_memory;

typedef struct wk_problem {
    wk_primitive primitive;
    const wk_backend *backend;
    unsigned constants; // a bit for each operand whose elements stay as they are while a task lasts
    int operand_count;
    wk_memory operands[WK_MAX_OPERANDS];
} wk_problem;

typedef struct wk_task wk_task;

/** It points to its problem and into itself, so neither may move. */
struct wk_task {
    const wk_problem *problem;

    /** Allocates nothing, and may take only the context's errors and hooks for granted.
     *
     *  `operands` has an address for each of the problem's. They may be other memory than was
     *  prepared, with the same alignment up to 16 bytes and the same overlaps. The caller keeps
     * them from moving. `scratch` is the device's memory, aligned to a cache line and not
     * initialised. */
    bool (*execute)(wk_ctx *c, const wk_task *task, char *const *operands, char *scratch);
    size_t scratch_bytes;

    double nanoseconds; // of one thread's work on the host, roughly
    int threads;        // the context's, when it was prepared
    wk_tensor *packed;  // its packed constants, in the scope that prepared it; or NULL

    alignas(max_align_t) char state[WK_TASK_STATE_BYTES]; // the back end's own
};

/** A task's state, as a type that must fit there. */
#define WK_TASK_STATE(type, task) \
    ((type *)(task)->state + 0 * sizeof(char[sizeof(type) <= WK_TASK_STATE_BYTES ? 1 : -1]))

/** Sets a task's `execute`, and whichever other fields it needs. It reads the elements of no
 *  operand but the constants, and allocates only to pack those. */
typedef bool (*wk_preparer)(wk_ctx *c, const wk_problem *problem, wk_task *task);

/** Passes NULL on, as an absent operand. */
WK_INLINE wk_memory wk_operand_memory(const wk_tensor *self) {
    return self ? (wk_memory){self->storage, wk_tensor_data(self), self->dtype} : (wk_memory){0};
}

/** Starts a problem on the first tensor's device. Any other may be NULL. */
WK_INLINE void wk_problem_init(wk_problem *problem, wk_primitive primitive,
                               const wk_tensor *const *tensors, int count) {
    problem->primitive = primitive;
    problem->backend = wk_backend_of(tensors[0]);
    problem->constants = 0;
    problem->operand_count = count;
    for (int i = 0; i < count; i++) problem->operands[i] = wk_operand_memory(tensors[i]);
}

bool wk_prepare(wk_ctx *c, const wk_problem *problem, wk_task *task);

/** An eager call: prepares a task on the stack, and executes it on the problem's own operands. */
bool wk_run_problem(wk_ctx *c, const wk_problem *problem);
