/** Max pooling over boxes at uneven places. */
#include "cpu/conv/kernels.h"
#include "cpu/primitives.h"

static bool has_dense_channels(const wk_box_problem *p) {
    enum { MIN_CHANNELS = 3 };
    return p->input_strides[1] == 1 && p->input_sizes[1] >= MIN_CHANNELS &&
           !p->base.operands[WK_BOX_STARTS + WK_AXIS_W].storage;
}

static bool execute(wk_ctx *c, const wk_task *task, char *const *operands,
                    WK_UNUSED char *scratch) {
    const wk_box_problem *p = (const wk_box_problem *)task->problem;
    wk_box_job job = {p, operands, has_dense_channels(p)};
    const int64_t planes = p->input_sizes[0] * (job.has_dense_channels ? 1 : p->input_sizes[1]);
    const wk_dtype dtype = p->base.operands[WK_BOX_INPUT].dtype;
    wk_cpu_run_task(c, task, planes * p->counts[WK_AXIS_D] * p->counts[WK_AXIS_H], 1,
                    wk_cpu_best_kernels()->conv->search_boxes[dtype], &job);
    return true;
}

bool wk_cpu_prepare_boxes(WK_UNUSED wk_ctx *c, const wk_problem *problem, wk_task *task) {
    enum { ELEMENT_COST = 4, BOX_COST = 150 };
    const wk_box_problem *p = (const wk_box_problem *)problem;
    const double boxes = (double)wk_product(p->input_sizes, WK_FIRST_SPATIAL_DIM) *
                         (double)wk_product(p->counts, WK_SPATIAL_AXES);
    const double elements = (double)wk_product(p->input_sizes, WK_IMAGE_DIMS);
    task->nanoseconds = (elements * ELEMENT_COST + boxes * BOX_COST) * WK_NANOSECONDS_FOR_COST_1;
    task->execute = execute;
    return true;
}
