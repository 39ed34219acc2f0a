/** Padding, and the triangles of matrices. A work item is a row of the result. */
#include "cpu/copy/borders.h"

#include "cpu/primitives.h"

#include <string.h>

typedef struct {
    wk_range_function function;
    int64_t rows;
} border_task;

static bool execute(wk_ctx *c, const wk_task *task, char *const *operands,
                    WK_UNUSED char *scratch) {
    const border_task *t = WK_TASK_STATE(const border_task, task);
    wk_cpu_run_task(c, task, t->rows, 1, t->function, &(wk_border_job){task->problem, operands});
    return true;
}

static bool prepare(wk_task *task, wk_range_function function, int64_t rows, int64_t columns) {
    enum { ROW_COST = 64 };
    const int64_t size = wk_item_size(task->problem->operands[WK_BORDER_RESULT].dtype);
    *WK_TASK_STATE(border_task, task) = (border_task){function, rows};
    task->nanoseconds =
        (double)rows * (ROW_COST + (double)(columns * size) / 6) * WK_NANOSECONDS_FOR_COST_1;
    task->execute = execute;
    return true;
}

bool wk_cpu_prepare_pad(WK_UNUSED wk_ctx *c, const wk_problem *problem, wk_task *task) {
    const wk_pad_problem *p = (const wk_pad_problem *)problem;
    int64_t out[WK_SPATIAL_AXES];
    for (int a = 0; a < WK_SPATIAL_AXES; a++) out[a] = p->before[a] + p->sizes[a] + p->after[a];
    return prepare(task, wk_cpu_best_kernels()->pads[wk_item_size(problem->operands->dtype)],
                   p->outer * out[WK_AXIS_D] * out[WK_AXIS_H], out[WK_AXIS_W] * p->inner);
}

static void keep_triangles(void *context, int64_t begin, int64_t end) {
    const wk_border_job *job = context;
    const wk_triangle_problem *p = (const wk_triangle_problem *)job->problem;
    const int64_t size = wk_item_size(p->base.operands->dtype), bytes = p->columns * size;
    char *target = job->operands[WK_BORDER_RESULT] + begin * bytes;
    const char *source = job->operands[WK_BORDER_INPUT] + begin * bytes;
    for (int64_t i = begin, row = begin % p->rows; i < end; i++, target += bytes, source += bytes) {
        const int64_t left = wk_imin(wk_imax(row + p->diagonal + !p->upper, 0), p->columns) * size;
        const int64_t kept = p->upper ? bytes - left : left, first = p->upper ? left : 0;
        if (kept && target != source) memcpy(target + first, source + first, (size_t)kept);
        if (kept < bytes) memset(target + (p->upper ? 0 : left), 0, (size_t)(bytes - kept));
        if (++row == p->rows) row = 0;
    }
}

bool wk_cpu_prepare_triangle(WK_UNUSED wk_ctx *c, const wk_problem *problem, wk_task *task) {
    const wk_triangle_problem *p = (const wk_triangle_problem *)problem;
    return prepare(task, keep_triangles, p->matrices * p->rows, p->columns);
}
