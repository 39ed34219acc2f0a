#include "tensor/backend.h"

WK_INLINE bool prepare(wk_ctx *c, const wk_problem *problem, wk_task *task) {
    task->problem = problem;
    task->scratch_bytes = 0;
    task->nanoseconds = 0;
    task->threads = c->threads;
    task->packed = NULL;
    return problem->backend->prepare[problem->primitive](c, problem, task);
}

bool wk_prepare(wk_ctx *c, const wk_problem *problem, wk_task *task) {
    return prepare(c, problem, task);
}

static void pin(const wk_problem *problem) {
    for (int i = 0; i < problem->operand_count; i++)
        if (problem->operands[i].storage) wk_storage_pin(problem->operands[i].storage);
}

static void unpin(const wk_problem *problem) {
    for (int i = 0; i < problem->operand_count; i++)
        if (problem->operands[i].storage) wk_storage_unpin(problem->operands[i].storage);
}

WK_INLINE bool execute(wk_ctx *c, const wk_task *task) {
    const wk_problem *problem = task->problem;
    char *operands[WK_MAX_OPERANDS];
    for (int i = 0; i < problem->operand_count; i++) operands[i] = problem->operands[i].data;
    if (!task->scratch_bytes) return task->execute(c, task, operands, NULL);

    const wk_backend *backend = problem->backend;
    char *scratch = backend->allocate(c, backend, task->scratch_bytes);
    if (!scratch) return false;
    const bool is_done = task->execute(c, task, operands, scratch);
    backend->release(backend, c->allocator, scratch, task->scratch_bytes);
    return is_done;
}

/** While other threads run, one of them could resize an operand through out=. So the operands are
 *  pinned for long work on the host, and throughout on a GPU, where either step may wait. */
WK_INLINE bool run(wk_ctx *c, const wk_problem *problem) {
    wk_task task;
    const bool is_on_host = problem->backend->has_host_memory;
    if (is_on_host) {
        if (!prepare(c, problem, &task)) return false;
        if (task.nanoseconds < WK_LONG_WORK_NANOSECONDS) return execute(c, &task);
    }
    pin(problem);
    const bool is_done = (is_on_host || wk_prepare(c, problem, &task)) && execute(c, &task);
    unpin(problem);
    return is_done;
}

bool wk_run_problem(wk_ctx *c, const wk_problem *problem) {
    wk_recorder *recorder = c->recorder;
    if (WK_UNLIKELY(recorder) && recorder->hold && recorder->hold(c, recorder, problem))
        return wk_ready(c);
    if (!run(c, problem)) return false;
    if (WK_LIKELY(!recorder) || !recorder->record) return true;
    recorder->record(c, recorder, problem);
    return wk_ready(c);
}
