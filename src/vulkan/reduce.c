#include "vulkan/fold.h"
#include "vulkan/primitives.h"

static const struct {
    uint8_t way, options;
} FOLDS[WK_REDUCE_END] = {
    [WK_REDUCE_SUM] = {FOLD_SUM, 0},
    [WK_REDUCE_PRODUCT] = {FOLD_PRODUCT, 0},
    [WK_REDUCE_MIN] = {FOLD_EXTREME, FOLD_SEEKS_LEAST},
    [WK_REDUCE_MAX] = {FOLD_EXTREME, 0},
    [WK_REDUCE_ARGMIN] = {FOLD_EXTREME, FOLD_SEEKS_LEAST},
    [WK_REDUCE_ARGMAX] = {FOLD_EXTREME, 0},
    [WK_REDUCE_MEAN] = {FOLD_SUM, FOLD_DIVIDES},
    [WK_REDUCE_NANSUM] = {FOLD_SUM, FOLD_SKIPS_NAN},
    [WK_REDUCE_NANMEAN] = {FOLD_SUM, FOLD_SKIPS_NAN | FOLD_DIVIDES},
    [WK_REDUCE_VAR] = {FOLD_MOMENTS, FOLD_CENTERS | FOLD_DIVIDES},
    [WK_REDUCE_STD] = {FOLD_MOMENTS, FOLD_CENTERS | FOLD_DIVIDES | FOLD_TAKES_ROOT},
    [WK_REDUCE_NORM_1] = {FOLD_SUM, FOLD_TAKES_SIZES},
    [WK_REDUCE_NORM_2] = {FOLD_MOMENTS, FOLD_TAKES_ROOT},
    [WK_REDUCE_NORM_INF] = {FOLD_EXTREME, FOLD_TAKES_SIZES},
    [WK_REDUCE_LOGSUMEXP] = {FOLD_EXPONENTIALS, 0},
};

static wk_vk_fold fold_of(const wk_reduction *problem) {
    wk_vk_fold fold = {
        .way = FOLDS[problem->kind].way,
        .options = FOLDS[problem->kind].options,
        .input = problem->base.operands[WK_REDUCE_INPUT].dtype,
        .folded = problem->base.operands[WK_REDUCE_INPUT].dtype,
        .results = {problem->base.operands[0].dtype, problem->base.operands[1].dtype},
        .divisor = problem->divisor,
    };
    wk_category category = wk_category_of(problem->dtype);
    if (fold.way == FOLD_EXTREME) return fold;
    if (category < WK_FLOATING) {
        fold.way = fold.way == FOLD_SUM ? FOLD_INTEGER_SUM : FOLD_INTEGER_PRODUCT;
        return fold;
    }
    if (category == WK_COMPLEX) fold.way = FOLD_COMPLEX_PRODUCT;
    fold.folded = wk_compute_dtype(wk_promote_types(problem->dtype, fold.results[0]));
    return fold;
}

static void encode_reduce(wk_vk_job *job, const wk_problem *base) {
    const wk_reduction *problem = (const wk_reduction *)base;
    static const int by_slot[] = {WK_REDUCE_FIRST, WK_REDUCE_INPUT, WK_REDUCE_SECOND};
    int64_t sizes[WK_REDUCE_OPERANDS];
    wk_vk_box box = {0};
    for (int slot = 0; slot < WK_REDUCE_OPERANDS; slot++) {
        const wk_dtype dtype = base->operands[by_slot[slot]].dtype;
        sizes[slot] = dtype ? wk_item_size(dtype) : 0;
        wk_vk_bind(&box, slot, wk_vk_task_address(base, by_slot[slot]), sizes[slot]);
    }
    const wk_axes *reduced = &problem->reduced, *kept = &problem->kept;
    for (int d = 0; d < reduced->ndim; d++)
        wk_vk_add_inner(
            &box, reduced->sizes[d],
            (wk_vk_strides){{0, reduced->strides[d] * sizes[1], 0, 0, reduced->steps[d]}});
    for (int d = 0; d < kept->ndim; d++)
        wk_vk_add_outer(&box, kept->sizes[d],
                        (wk_vk_strides){{kept->steps[d] * sizes[0], kept->strides[d] * sizes[1],
                                         kept->steps[d] * sizes[2]}});
    wk_vk_fold fold = fold_of(problem);
    wk_vk_fold_lines(job, &fold, &box);
}

bool wk_vk_prepare_reduce(wk_ctx *c, WK_UNUSED const wk_problem *problem, wk_task *task) {
    return wk_vk_prepare_task(c, task, encode_reduce);
}
