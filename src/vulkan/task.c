#include "vulkan/task.h"

typedef struct {
    wk_vk_encoder encode;
    wk_vk_recording recording;
} task_state;

static bool execute(wk_ctx *c, const wk_task *task, char *const *operands, char *scratch) {
    const task_state *state = WK_TASK_STATE(const task_state, task);
    wk_vk_job job = {.c = c, .is_task = true, .operands = operands};
    job.task_scratch = scratch;
    wk_vk_begin(&job, task->problem->backend);
    if (state->recording.has_overflowed)
        state->encode(&job, task->problem);
    else
        wk_vk_replay(&job, &state->recording);
    return wk_vk_end(&job);
}

bool wk_vk_prepare_task(wk_ctx *c, wk_task *task, wk_vk_encoder encode) {
    task_state *state = WK_TASK_STATE(task_state, task);
    state->encode = encode;
    state->recording.size = 0;
    state->recording.has_overflowed = false;
    wk_vk_job job = {.c = c, .is_task = true, .recording = &state->recording};
    wk_vk_begin(&job, task->problem->backend);
    encode(&job, task->problem);
    task->execute = execute;
    task->scratch_bytes = job.scratch_bytes;
    return wk_vk_end(&job);
}
