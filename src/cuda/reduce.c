/** Reductions: how their elements are shared among threads and blocks. */
#include "cuda/primitives.h"

enum {
    MIN_TO_PACK = 4096,     // elements; fewer are not worth another kernel
    MAX_PACKED_RESULTS = 4, // each takes a thread's registers
    FEWEST_TO_SHARE = 4,    // rounds of loads; one block does fewer faster than several can merge
    MAX_TO_MERGE = 16,      // partial results, for one thread of the last block
};

/** Whether neighbouring results, and not one result's elements, are neighbours in memory. */
static bool runs_across(const wk_cuda_reduction *a) {
    uint64_t kept = a->kept.dims[0].strides[WK_CUDA_INPUT],
             reduced = a->reduced.dims[0].strides[WK_CUDA_INPUT];
    return kept && (kept < reduced || !reduced);
}

static bool has_packs(const wk_cuda_walk *inner, const wk_cuda_walk *other, int operand,
                      const void *data, wk_dtype dtype, int width) {
    return wk_cuda_walk_has_packs(inner, operand, data, dtype, width) &&
           wk_cuda_walk_is_aligned(other, operand, 0, wk_cuda_pack_alignment(dtype, width));
}

static void choose_packs(wk_cuda_variant *v, wk_cuda_reduction *a, bool across) {
    wk_cuda_walk *inner = across ? &a->kept : &a->reduced, *other = across ? &a->reduced : &a->kept;
    const wk_dtype input = v->operands[WK_CUDA_INPUT];
    int width = WK_CUDA_PACK_BYTES / (int)wk_item_size(input);
    if (across) width = (int)wk_imin(width, MAX_PACKED_RESULTS);
    const uint64_t size = inner->dims[0].size;
    const bool may_have_tail = !across && inner->ndim == 1 && size > (uint64_t)width;
    if (width == 1 || (double)inner->count * (double)other->count < MIN_TO_PACK ||
        (size % (uint64_t)width && !may_have_tail) ||
        !has_packs(inner, other, WK_CUDA_INPUT, a->input, input, width))
        return;
    if (a->factor && (across ? inner->dims[0].strides[WK_CUDA_FACTOR] != 0
                             : !has_packs(inner, other, WK_CUDA_FACTOR, a->factor,
                                          v->operands[WK_CUDA_FACTOR], width)))
        return;

    v->width = (uint8_t)width;
    v->packed = 1U << WK_CUDA_INPUT | (a->factor && !across ? 1U << WK_CUDA_FACTOR : 0);
    if (across) v->options |= WK_CUDA_PACKS_RESULTS;
    for (int i = 0; i < WK_CUDA_OPERANDS; i++) a->lane_strides[i] = inner->dims[0].strides[i];
    a->tail = wk_cuda_walk_by_packs(inner, width);
}

/** Enough threads to fill the device, but no more than that, since they must then be merged. */
static wk_cuda_team choose_team(const wk_cuda_device *device, const wk_cuda_reduction *a,
                                bool across, int loads) {
    const int64_t results = (int64_t)a->kept.count, elements = (int64_t)a->reduced.count;
    const int useful = wk_log2_up(wk_divide_up(elements, loads));
    const int filling =
        wk_log2_up(wk_divide_up(2 * (int64_t)device->resident_blocks * WK_CUDA_THREADS, results));
    int log_spacing = across ? (int)wk_imin(wk_log2_up(results), WK_CUDA_LOG_WARP) : 0;
    int wanted = across ? filling : (int)wk_imax(filling, WK_CUDA_LOG_WARP); // a warp coalesces
    return (wk_cuda_team){log_spacing,
                          (int)wk_imin(wk_imin(useful, wanted), WK_CUDA_LOG_THREADS - log_spacing)};
}

void wk_cuda_configure_reduction(const wk_cuda_device *device, wk_cuda_config *config,
                                 wk_cuda_reduction *arguments) {
    wk_cuda_variant *variant = &config->variant;
    wk_cuda_reduction *a = arguments;
    const bool across = runs_across(a);
    variant->file = "reduce";
    variant->width = 1;
    choose_packs(variant, a, across);
    variant->has_64bit_indices = wk_cuda_walk_finish(device, &a->kept);
    variant->has_64bit_indices |= wk_cuda_walk_finish(device, &a->reduced);

    const int loads = WK_CUDA_LOADS(across ? 1 : variant->width);
    a->team = choose_team(device, a, across, loads);
    const int64_t members = 1 << a->team.log_size;
    const int64_t blocks = wk_divide_up((int64_t)a->kept.count, WK_CUDA_THREADS / members);
    const int64_t rounds = wk_divide_up((int64_t)a->reduced.count, members * loads);
    int64_t rows = rounds <= FEWEST_TO_SHARE ? 1 : wk_divide_up(device->resident_blocks, blocks);
    rows = wk_imin(rows, wk_imin(rounds, members * MAX_TO_MERGE * (across ? 2 : 1)));
    config->blocks = blocks;
    config->rows = rows;
    if (rows > 1) {
        int64_t results = (int64_t)a->kept.count * (across ? variant->width : 1);
        config->scratch_bytes = (size_t)(rows * results) * WK_CUDA_STATE_BYTES;
        a->tickets = device->tickets;
    }
}

static const char *const STATES[WK_REDUCE_END] = {
    [WK_REDUCE_SUM] = "Sum",
    [WK_REDUCE_PRODUCT] = "Product",
    [WK_REDUCE_MIN] = "Min",
    [WK_REDUCE_MAX] = "Max",
    [WK_REDUCE_ARGMIN] = "ArgMin",
    [WK_REDUCE_ARGMAX] = "ArgMax",
    [WK_REDUCE_MEAN] = "Mean",
    [WK_REDUCE_NANSUM] = "NanSum",
    [WK_REDUCE_NANMEAN] = "NanMean",
    [WK_REDUCE_VAR] = "Var",
    [WK_REDUCE_STD] = "Std",
    [WK_REDUCE_NORM_1] = "Norm1",
    [WK_REDUCE_NORM_2] = "Norm2",
    [WK_REDUCE_NORM_INF] = "NormInf",
    [WK_REDUCE_LOGSUMEXP] = "LogSumExp",
};

/** The dtype to accumulate in: at least 32 bits, and no narrower than the input. */
static wk_dtype dtype_in_registers(const wk_reduction *problem) {
    if (wk_category_of(problem->dtype) == WK_FLOATING)
        return wk_item_size(problem->base.operands[WK_REDUCE_INPUT].dtype) == 8
                   ? WK_FLOAT64
                   : wk_compute_dtype(problem->dtype);
    return wk_item_size(problem->dtype) < 4 ? WK_INT32 : problem->dtype;
}

typedef struct {
    wk_cuda_config config;
    wk_cuda_reduction arguments;
} reduce_task;

static bool execute_reduce(wk_ctx *c, const wk_task *task, char *const *operands, char *scratch) {
    const reduce_task *prepared = WK_TASK_STATE(const reduce_task, task);
    wk_cuda_reduction a = prepared->arguments;
    a.input = operands[WK_REDUCE_INPUT];
    a.results[0] = operands[WK_REDUCE_FIRST];
    a.results[1] = operands[WK_REDUCE_SECOND];
    a.partials = scratch;
    return wk_cuda_start(c, wk_cuda_device_of_task(task), &prepared->config, &a);
}

bool wk_cuda_prepare_reduce(wk_ctx *c, const wk_problem *problem, wk_task *task) {
    const wk_reduction *p = (const wk_reduction *)problem;
    const wk_memory *operands = problem->operands;
    const wk_dtype input = operands[WK_REDUCE_INPUT].dtype;
    const bool finds_position = p->kind == WK_REDUCE_ARGMIN || p->kind == WK_REDUCE_ARGMAX;
    wk_dtype result = operands[WK_REDUCE_FIRST].dtype;
    if (!result) result = finds_position ? input : operands[WK_REDUCE_SECOND].dtype;

    reduce_task *prepared = WK_TASK_STATE(reduce_task, task);
    prepared->config = (wk_cuda_config){
        .variant = {.operation = STATES[p->kind],
                    .dtype = (uint8_t)dtype_in_registers(p),
                    .operands = {(uint8_t)input, (uint8_t)input, (uint8_t)result}}};
    wk_cuda_reduction *a = &prepared->arguments;
    *a = (wk_cuda_reduction){.input = operands[WK_REDUCE_INPUT].data, .divisor = p->divisor};
    const int64_t size = wk_item_size(input);
    const wk_axes *kept = &p->kept, *reduced = &p->reduced;
    wk_cuda_walk_start(&a->kept);
    wk_cuda_walk_start(&a->reduced);
    for (int d = 0; d < kept->ndim; d++)
        wk_cuda_walk_add(&a->kept, kept->sizes[d],
                         (wk_cuda_strides){{kept->strides[d] * size, 0, kept->steps[d]}});
    for (int d = 0; d < reduced->ndim; d++)
        wk_cuda_walk_add(&a->reduced, reduced->sizes[d],
                         (wk_cuda_strides){{reduced->strides[d] * size, reduced->steps[d]}});
    wk_cuda_configure_reduction(wk_cuda_device_of_task(task), &prepared->config, a);
    return wk_cuda_finish_task(c, task, &prepared->config, execute_reduce);
}
