/** Scans, softmax and norms: the primitives that measure a line and then rewrite it. */
#include "cuda/primitives.h"

enum {
    MIN_TO_PACK = 1024, // elements; fewer are not worth another kernel
    LOG_COALESCED = 3,  // threads whose packs make a whole line of the cache
    FEWEST_TO_CUT = 2,  // tiles; fewer are quicker than a second launch
    MAX_TO_MERGE = 8,   // chunks, for one thread
};

static wk_cuda_lines lines_of(const void *input, void *result, int64_t outer, int64_t length,
                              int64_t inner) {
    return (wk_cuda_lines){
        .input = input, .result = result, .count = outer * inner, .length = length, .inner = inner};
}

static void choose_packs(wk_cuda_variant *variant, const wk_cuda_lines *a, bool in_runs) {
    const int width = WK_CUDA_PACK_BYTES / (int)wk_item_size(variant->dtype);
    const uintptr_t addresses = (uintptr_t)a->input | (uintptr_t)a->result |
                                (uintptr_t)a->positions | (uintptr_t)a->weight | (uintptr_t)a->bias;
    variant->packed = a->inner == 1 && a->count * a->length >= MIN_TO_PACK &&
                      addresses % WK_CUDA_PACK_BYTES == 0 &&
                      (a->length % width == 0 || (in_runs && a->count == 1));
    variant->width = (uint8_t)(variant->packed ? width : 1);
}

static bool run_lines(wk_cuda_job *job, wk_cuda_variant *variant, wk_cuda_lines *a, bool in_runs) {
    const int items =
        in_runs ? WK_CUDA_SCAN_ITEMS : WK_CUDA_LINE_ITEMS(wk_item_size(variant->dtype));
    choose_packs(variant, a, in_runs);
    int log_spacing = (int)wk_imin(wk_log2_up(a->inner), WK_CUDA_LOG_WARP);
    int64_t log_size = wk_log2_up(wk_divide_up(a->length, items));
    if (!in_runs && a->inner == 1)
        log_size =
            wk_imax(log_size, wk_imin(LOG_COALESCED, wk_log2_up(a->length / variant->width)));
    a->team =
        (wk_cuda_team){log_spacing, (int)wk_imin(log_size, WK_CUDA_LOG_THREADS - log_spacing)};

    const int64_t members = 1 << a->team.log_size,
                  blocks = wk_divide_up(a->count, WK_CUDA_THREADS / members);
    const int64_t tiles = wk_divide_up(a->length, members * items);
    bool cuts = tiles > FEWEST_TO_CUT && blocks < 2 * job->device->processors;
    int64_t chunks = cuts ? wk_imin(wk_divide_up(job->device->resident_blocks, blocks),
                                    members * MAX_TO_MERGE * (1 + log_spacing))
                          : 1;
    a->chunk_length = wk_divide_up(tiles, chunks) * members * items;
    chunks = wk_divide_up(a->length, a->chunk_length);
    if (chunks > 1) {
        a->partials = wk_cuda_scratch(job, a->count * chunks, WK_CUDA_STATE_BYTES);
        a->only_measures = true;
        if (!a->partials || !wk_cuda_launch(job, variant, blocks, chunks, a)) return false;
        a->only_measures = false;
    }
    return wk_cuda_launch(job, variant, blocks, chunks, a);
}

static bool run_scan(wk_cuda_job *job, wk_scan_kind kind, wk_dtype dtype, wk_cuda_lines *a) {
    static const char *const STATES[WK_SCAN_END] = {[WK_SCAN_SUM] = "Sum",
                                                    [WK_SCAN_PRODUCT] = "Product",
                                                    [WK_SCAN_MIN] = "Min",
                                                    [WK_SCAN_MAX] = "Max"};
    wk_cuda_variant variant = {"scan", STATES[kind], .dtype = (uint8_t)dtype};
    return run_lines(job, &variant, a, true);
}

bool wk_cuda_sum_along_rows(wk_cuda_job *job, void *data, wk_dtype dtype, int64_t rows,
                            int64_t length) {
    wk_cuda_lines a = lines_of(data, data, rows, length, 1);
    return run_scan(job, WK_SCAN_SUM, dtype, &a);
}

bool wk_cuda_scan(wk_ctx *c, const wk_scan *task) {
    wk_cuda_job job = wk_cuda_begin(c, task->input->storage);
    wk_cuda_lines a = lines_of(wk_data_of(task->input), wk_data_of(task->result), task->outer,
                               task->length, task->inner);
    a.positions = (int64_t *)wk_data_of(task->positions);
    return wk_cuda_end(&job, run_scan(&job, task->kind, task->input->dtype, &a));
}

static bool execute_softmax(wk_ctx *c, const wk_task *task, char *const *operands,
                            WK_UNUSED char *scratch) {
    const wk_softmax_problem *p = (const wk_softmax_problem *)task->problem;
    wk_cuda_job job = wk_cuda_begin_task(c, task);
    wk_cuda_lines a =
        lines_of(operands[WK_NN_INPUT], operands[WK_NN_RESULT], p->outer, p->length, p->inner);
    wk_cuda_variant variant = {"softmax", .dtype = (uint8_t)p->base.operands[WK_NN_INPUT].dtype,
                               .options = p->takes_log};
    return wk_cuda_end(&job, run_lines(&job, &variant, &a, false));
}

static bool execute_normalize(wk_ctx *c, const wk_task *task, char *const *operands,
                              WK_UNUSED char *scratch) {
    const wk_normalize_problem *p = (const wk_normalize_problem *)task->problem;
    wk_cuda_job job = wk_cuda_begin_task(c, task);
    wk_cuda_lines a =
        lines_of(operands[WK_NN_INPUT], operands[WK_NN_RESULT], p->lines, p->length, 1);
    a.weight = operands[WK_NN_WEIGHT];
    a.bias = operands[WK_NN_BIAS];
    a.eps = p->eps;
    wk_cuda_variant variant = {"normalize", .dtype = (uint8_t)p->base.operands[WK_NN_INPUT].dtype,
                               .options = p->centers};
    return wk_cuda_end(&job, run_lines(&job, &variant, &a, false));
}

bool wk_cuda_prepare_softmax(WK_UNUSED wk_ctx *c, WK_UNUSED const wk_problem *problem,
                             wk_task *task) {
    task->execute = execute_softmax;
    return true;
}

bool wk_cuda_prepare_normalize(WK_UNUSED wk_ctx *c, WK_UNUSED const wk_problem *problem,
                               wk_task *task) {
    task->execute = execute_normalize;
    return true;
}
