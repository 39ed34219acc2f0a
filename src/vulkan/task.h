/** Preparing and executing a task.
 *
 *  A primitive has one function, its *encoder*, which makes the launches for a problem. Preparing
 *  runs that without the queue: the pipelines are compiled, the scratch is measured, and the
 *  dispatches are recorded. Executing binds the real addresses and replays them. Work that is cut
 *  into more dispatches than a task has room for is encoded again instead, which compiles and
 *  allocates nothing either. */
#pragma once

#include "tensor/task.h"
#include "vulkan/launch.h"

/** It reads no element, and takes its addresses from wk_vk_task_address and wk_vk_scratch. */
typedef void (*wk_vk_encoder)(wk_vk_job *job, const wk_problem *problem);

bool wk_vk_prepare_task(wk_ctx *c, wk_task *task, wk_vk_encoder encode);

/** An operand's relative address, or 0 if it is absent. */
WK_INLINE wk_vk_address wk_vk_task_address(const wk_problem *problem, int operand) {
    return problem->operands[operand].storage ? wk_vk_base(operand) : 0;
}

/** An operand of a pointwise kernel or a copy, at its relative address. */
WK_INLINE wk_vk_operand wk_vk_task_operand(const wk_plan *plan, int operand) {
    wk_vk_operand made = wk_vk_operand_of(plan, operand);
    made.address = wk_vk_base(operand);
    return made;
}
