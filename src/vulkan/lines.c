/** Softmax and norms: one launch, unless the lines are too long for a team. */
#include "vulkan/fold.h"
#include "vulkan/primitives.h"
#include "vulkan/team.h"

#include <math.h>

enum { JOB_ID = 4, HAS_STATES_ID };

typedef struct {
    wk_vk_fold fold;
    uint32_t job;
    bool has_states;
    struct {
        wk_vk_team team;
        uint64_t eps_mantissa;
        int32_t eps_unit;
        uint32_t has_weight, has_bias;
    } arguments;
} line_work;

static void launch(wk_vk_job *job, const wk_vk_box *box, void *state) {
    line_work *work = state;
    wk_vk_kernel kernel =
        wk_vk_fold_kernel(job, &work->fold, (const char *[]){"lines32", "lines64"});
    kernel.variant.constants[JOB_ID] = work->job;
    kernel.variant.constants[HAS_STATES_ID] = work->has_states;
    kernel.arguments = &work->arguments;
    kernel.argument_bytes = sizeof work->arguments;
    if (work->has_states) work->arguments.team = wk_vk_team_of(box);
    wk_vk_launch(job, &kernel, box, wk_vk_groups_for(&work->arguments.team, box));
}

static void run_in_two_steps(wk_vk_job *job, line_work *work, wk_vk_box *box) {
    wk_vk_box folding = *box;
    folding.operands[0] = wk_vk_dense_scratch(job, box, wk_vk_outer_dims(box), STATE_BYTES);
    folding.operands[2] = folding.operands[3] = (wk_vk_operand){0};
    wk_vk_fold_lines(job, &work->fold, &folding);

    wk_dtype dtype = work->fold.folded;
    if (work->arguments.has_bias)
        box->operands[2] =
            wk_vk_interleave(job, box, &box->operands[2], (wk_dtype[]){dtype, dtype}, dtype);
    box->operands[3] = folding.operands[0];
    work->has_states = true;
    wk_vk_limits limits = {wk_vk_all_dims(box), INT64_MAX, job->device->window, 0};
    wk_vk_cut(job, box, &limits, launch, work);
}

/** For [outer, length, inner] elements. Each operand has the slot of its number. */
static void run(wk_vk_job *job, line_work *work, const wk_problem *problem, const int64_t *sizes) {
    wk_vk_box box = {0};
    wk_vk_strides along = {{0}};
    for (int slot = 0; slot < problem->operand_count; slot++) {
        if (!problem->operands[slot].storage) continue;
        wk_vk_bind(&box, slot, wk_vk_task_address(problem, slot),
                   wk_item_size(problem->operands[slot].dtype));
        along.of[slot] = box.operands[slot].extent * sizes[2];
    }
    int64_t size = box.operands[0].extent, block = along.of[0] * sizes[1];
    wk_vk_add_inner(&box, sizes[1], along);
    if (sizes[2] > 1) wk_vk_add_outer(&box, sizes[2], (wk_vk_strides){{size, size}});
    wk_vk_add_outer(&box, sizes[0], (wk_vk_strides){{block, block}});
    work->fold.input = problem->operands[WK_NN_INPUT].dtype;
    work->fold.folded = wk_compute_dtype(work->fold.input);

    wk_vk_limits limits = {wk_vk_inner_dims(&box), INT32_MAX, wk_vk_half_window(job), 0};
    if (wk_vk_fits(&box, &limits)) work->arguments.team = wk_vk_team_of(&box);
    limits.dims = wk_vk_outer_dims(&box);
    if (work->arguments.team.chunks == 1)
        wk_vk_cut(job, &box, &limits, launch, work);
    else
        run_in_two_steps(job, work, &box);
}

static void encode_softmax(wk_vk_job *job, const wk_problem *problem) {
    const wk_softmax_problem *p = (const wk_softmax_problem *)problem;
    line_work work = {.fold.way = FOLD_EXPONENTIALS,
                      .job = p->takes_log ? LINES_LOG_SOFTMAX : LINES_SOFTMAX};
    run(job, &work, problem, (int64_t[]){p->outer, p->length, p->inner});
}

static void encode_normalize(wk_vk_job *job, const wk_problem *problem) {
    const wk_normalize_problem *p = (const wk_normalize_problem *)problem;
    enum { BELOW_EVERY_UNIT = -2048 };
    int exponent = 0;
    if (isfinite(p->eps)) frexp(p->eps, &exponent);
    int unit = p->eps == 0 ? BELOW_EVERY_UNIT : exponent / 2;
    line_work work = {
        .fold = {.way = FOLD_MOMENTS, .options = p->centers ? FOLD_CENTERS : 0},
        .job = LINES_NORMALIZE,
        .arguments = {.eps_mantissa =
                          wk_vk_real_bits(ldexp(p->eps, -2 * unit),
                                          problem->operands[WK_NN_INPUT].dtype == WK_FLOAT64),
                      .eps_unit = unit,
                      .has_weight = problem->operands[WK_NN_WEIGHT].storage != NULL,
                      .has_bias = problem->operands[WK_NN_BIAS].storage != NULL},
    };
    run(job, &work, problem, (int64_t[]){p->lines, p->length, 1});
}

bool wk_vk_prepare_softmax(wk_ctx *c, WK_UNUSED const wk_problem *problem, wk_task *task) {
    return wk_vk_prepare_task(c, task, encode_softmax);
}

bool wk_vk_prepare_normalize(wk_ctx *c, WK_UNUSED const wk_problem *problem, wk_task *task) {
    return wk_vk_prepare_task(c, task, encode_normalize);
}
