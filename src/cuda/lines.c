/** Scans, softmax and norms: the primitives that reduce a line and then write a result for each of
 *  its elements. */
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

static void choose_packs(wk_cuda_variant *variant, const wk_cuda_lines *a, bool is_scan) {
    const int width = WK_CUDA_PACK_BYTES / (int)wk_item_size(variant->dtype);
    const uintptr_t addresses = (uintptr_t)a->input | (uintptr_t)a->result |
                                (uintptr_t)a->positions | (uintptr_t)a->weight | (uintptr_t)a->bias;
    variant->packed = a->inner == 1 && a->count * a->length >= MIN_TO_PACK &&
                      addresses % WK_CUDA_PACK_BYTES == 0 &&
                      (a->length % width == 0 || (is_scan && a->count == 1));
    variant->width = (uint8_t)(variant->packed ? width : 1);
}

/** Chooses the packs, the teams and the grid, which has a row for each chunk of a line. */
static void configure_lines(const wk_cuda_device *device, wk_cuda_config *config, wk_cuda_lines *a,
                            bool is_scan) {
    wk_cuda_variant *variant = &config->variant;
    const int items =
        is_scan ? WK_CUDA_SCAN_ITEMS : WK_CUDA_LINE_ITEMS(wk_item_size(variant->dtype));
    choose_packs(variant, a, is_scan);
    int log_spacing = (int)wk_imin(wk_log2_up(a->inner), WK_CUDA_LOG_WARP);
    int64_t log_size = wk_log2_up(wk_divide_up(a->length, items));
    if (!is_scan && a->inner == 1)
        log_size =
            wk_imax(log_size, wk_imin(LOG_COALESCED, wk_log2_up(a->length / variant->width)));
    a->team =
        (wk_cuda_team){log_spacing, (int)wk_imin(log_size, WK_CUDA_LOG_THREADS - log_spacing)};

    const int64_t members = 1 << a->team.log_size,
                  blocks = wk_divide_up(a->count, WK_CUDA_THREADS / members);
    const int64_t tiles = wk_divide_up(a->length, members * items);
    bool cuts = tiles > FEWEST_TO_CUT && blocks < 2 * device->multiprocessors;
    int64_t chunks = cuts ? wk_imin(wk_divide_up(device->resident_blocks, blocks),
                                    members * MAX_TO_MERGE * (1 + log_spacing))
                          : 1;
    a->chunk_length = wk_divide_up(tiles, chunks) * members * items;
    config->blocks = blocks;
    config->rows = wk_divide_up(a->length, a->chunk_length);
    if (config->rows > 1)
        config->scratch_bytes = (size_t)(a->count * config->rows) * WK_CUDA_STATE_BYTES;
}

/** Lines that are cut into chunks take two launches: the first reduces each chunk to a partial. */
static bool start_lines(wk_ctx *c, wk_cuda_device *device, const wk_cuda_config *config,
                        wk_cuda_lines *a) {
    a->is_first_pass = true;
    if (config->rows > 1 && !wk_cuda_start(c, device, config, a)) return false;
    a->is_first_pass = false;
    return wk_cuda_start(c, device, config, a);
}

static bool run_scan(wk_cuda_job *job, wk_scan_kind kind, wk_dtype dtype, wk_cuda_lines *a) {
    static const char *const STATES[WK_SCAN_END] = {[WK_SCAN_SUM] = "Sum",
                                                    [WK_SCAN_PRODUCT] = "Product",
                                                    [WK_SCAN_MIN] = "Min",
                                                    [WK_SCAN_MAX] = "Max"};
    wk_cuda_config config = {.variant = {"scan", STATES[kind], .dtype = (uint8_t)dtype}};
    configure_lines(job->device, &config, a, true);
    if (config.scratch_bytes &&
        !(a->partials = wk_cuda_scratch(job, (int64_t)config.scratch_bytes, 1)))
        return false;
    return wk_cuda_compile(job, &config) && start_lines(job->c, job->device, &config, a);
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

typedef struct {
    wk_cuda_config config;
    wk_cuda_lines arguments;
} lines_task;

static bool execute_lines(wk_ctx *c, const wk_task *task, char *const *operands, char *scratch) {
    const lines_task *prepared = WK_TASK_STATE(const lines_task, task);
    wk_cuda_lines a = prepared->arguments;
    a.input = operands[WK_NN_INPUT];
    a.result = operands[WK_NN_RESULT];
    if (a.weight) a.weight = operands[WK_NN_WEIGHT];
    if (a.bias) a.bias = operands[WK_NN_BIAS];
    a.partials = scratch;
    return start_lines(c, wk_cuda_device_of_task(task), &prepared->config, &a);
}

static bool prepare_lines(wk_ctx *c, wk_task *task, const char *file, bool option,
                          const wk_cuda_lines *arguments) {
    const wk_dtype dtype = task->problem->operands[WK_NN_INPUT].dtype;
    lines_task *prepared = WK_TASK_STATE(lines_task, task);
    *prepared =
        (lines_task){{.variant = {file, .dtype = (uint8_t)dtype, .options = option}}, *arguments};
    configure_lines(wk_cuda_device_of_task(task), &prepared->config, &prepared->arguments, false);
    return wk_cuda_finish_task(c, task, &prepared->config, execute_lines);
}

bool wk_cuda_prepare_softmax(wk_ctx *c, const wk_problem *problem, wk_task *task) {
    const wk_softmax_problem *p = (const wk_softmax_problem *)problem;
    const wk_memory *operands = problem->operands;
    const wk_cuda_lines a = lines_of(operands[WK_NN_INPUT].data, operands[WK_NN_RESULT].data,
                                     p->outer, p->length, p->inner);
    return prepare_lines(c, task, "softmax", p->takes_log, &a);
}

bool wk_cuda_prepare_normalize(wk_ctx *c, const wk_problem *problem, wk_task *task) {
    const wk_normalize_problem *p = (const wk_normalize_problem *)problem;
    const wk_memory *operands = problem->operands;
    wk_cuda_lines a =
        lines_of(operands[WK_NN_INPUT].data, operands[WK_NN_RESULT].data, p->lines, p->length, 1);
    a.weight = operands[WK_NN_WEIGHT].data;
    a.bias = operands[WK_NN_BIAS].data;
    a.eps = p->eps;
    return prepare_lines(c, task, "normalize", p->centers, &a);
}
