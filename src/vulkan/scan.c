/** Scans. Each chunk of a line is folded, those states are scanned in the same way, and each chunk
 *  is walked again from the state before it. */
#include "vulkan/fold.h"
#include "vulkan/primitives.h"

enum { CHUNK = 32, MAX_STEPS = 1024, ENOUGH_LINES = 1 << 14 };

/** The dimensions of every box here. */
enum { ACROSS, ALONG, OUTER };
enum { LINE_DIMS = 1 << ACROSS | 1 << OUTER };

/** Slot 3 has a state for each line, which a scan may start from, and leave its last one in. */
typedef struct {
    wk_vk_fold fold;
    bool reads_state, writes_state;
} line_scan;

static wk_vk_box in_chunks(const wk_vk_box *lines, int64_t chunk) {
    wk_vk_box box = *lines;
    box.sizes[ALONG] = wk_divide_up(lines->sizes[ALONG], chunk);
    for (int i = 0; i < WK_VK_OPERANDS; i++) {
        wk_vk_operand *operand = &box.operands[i];
        operand->extent += (wk_imin(chunk, lines->sizes[ALONG]) - 1) * operand->strides[ALONG];
        operand->strides[ALONG] *= chunk;
    }
    return box;
}

static void walk(wk_vk_job *job, line_scan scan, const wk_vk_box *lines, int64_t chunk,
                 const wk_vk_operand *states, bool writes_line) {
    struct {
        uint32_t strides[WK_VK_SLOTS];
        uint64_t end;
        uint32_t chunk, reads_state, writes_line, writes_state;
    } arguments = {
        .end = lines->operands[WK_VK_COUNTER].address + (uint64_t)lines->sizes[ALONG],
        .chunk = (uint32_t)chunk,
        .reads_state = scan.reads_state,
        .writes_line = writes_line,
        .writes_state = scan.writes_state,
    };
    for (int slot = 0; slot < WK_VK_SLOTS; slot++)
        arguments.strides[slot] = (uint32_t)lines->operands[slot].strides[ALONG];
    wk_vk_kernel kernel = wk_vk_fold_kernel(job, &scan.fold, (const char *[]){"scan32", "scan64"});
    kernel.arguments = &arguments;
    kernel.argument_bytes = sizeof arguments;
    kernel.cost = chunk;
    wk_vk_box box = in_chunks(lines, chunk);
    box.operands[3] = *states;
    wk_vk_run(job, &kernel, &box);
}

/** For lines that each span at most half a window. */
static void scan_whole(wk_vk_job *job, line_scan scan, const wk_vk_box *lines) {
    if (!wk_vk_is_ok(job)) return;
    bool are_many = lines->sizes[ACROSS] > 1 && wk_vk_count(lines, LINE_DIMS) >= ENOUGH_LINES;
    if (lines->sizes[ALONG] <= (are_many ? MAX_STEPS : CHUNK)) {
        walk(job, scan, lines, lines->sizes[ALONG], &lines->operands[3], true);
        return;
    }
    wk_vk_box totals = in_chunks(lines, CHUNK);
    wk_vk_operand states = wk_vk_dense_scratch(job, &totals, wk_vk_all_dims(&totals), STATE_BYTES);
    totals.operands[0] = states;
    totals.operands[1] = totals.operands[2] = (wk_vk_operand){0};
    totals.operands[WK_VK_COUNTER] = (wk_vk_operand){.strides[ALONG] = 1};
    line_scan of_totals = scan;
    of_totals.fold.input = WK_NO_DTYPE;

    walk(job, (line_scan){.fold = scan.fold, .writes_state = true}, lines, CHUNK, &states, false);
    scan_whole(job, of_totals, &totals);
    walk(job, (line_scan){.fold = scan.fold, .reads_state = true}, lines, CHUNK, &states, true);
}

static void scan_part(wk_vk_job *job, const wk_vk_box *part, void *state) {
    line_scan *scan = state;
    scan_whole(job, *scan, part);
    scan->reads_state = true;
}

static void scan_some_lines(wk_vk_job *job, const wk_vk_box *lines, void *state) {
    line_scan scan = {.fold = *(const wk_vk_fold *)state};
    wk_vk_limits limits = {.dims = 1 << ALONG, .count = INT64_MAX, .span = wk_vk_half_window(job)};
    wk_vk_box box = *lines;
    scan.writes_state = !wk_vk_fits(&box, &limits);
    if (scan.writes_state) box.operands[3] = wk_vk_dense_scratch(job, &box, LINE_DIMS, STATE_BYTES);
    wk_vk_cut(job, &box, &limits, scan_part, &scan);
}

/** Slot 0 is the result, 1 the input, and 2 the positions if there are any. */
static void scan_lines(wk_vk_job *job, const wk_vk_fold *fold, const wk_vk_address *addresses,
                       int64_t outer, int64_t length, int64_t inner) {
    int64_t size = wk_item_size(fold->input), sizes[] = {size, size, addresses[2] ? 8 : 0};
    int64_t counts[] = {[ACROSS] = inner, [ALONG] = length, [OUTER] = outer};
    wk_vk_box box = {0};
    for (int slot = 0; slot < 3; slot++) wk_vk_bind(&box, slot, addresses[slot], sizes[slot]);
    for (int64_t d = 0, step = 1; d < 3; step *= counts[d++])
        wk_vk_add_inner(
            &box, counts[d],
            (wk_vk_strides){{step * size, step * size, step * sizes[2], 0, d == ALONG}});
    int64_t half = wk_vk_half_window(job);
    wk_vk_limits limits = {.dims = LINE_DIMS, .count = half / STATE_BYTES, .span = half};
    wk_vk_cut(job, &box, &limits, scan_some_lines, (void *)fold);
}

void wk_vk_accumulate(wk_vk_job *job, const wk_vk_rows *rows) {
    wk_vk_fold fold = {.way = FOLD_INTEGER_SUM, .input = WK_INT64, .folded = WK_INT64};
    scan_lines(job, &fold, (wk_vk_address[]){rows->address, rows->address, 0}, rows->rows,
               rows->length, 1);
}

static uint32_t way_of(wk_scan_kind kind, wk_category category) {
    if (kind == WK_SCAN_MIN || kind == WK_SCAN_MAX) return FOLD_EXTREME;
    if (category == WK_INTEGRAL)
        return kind == WK_SCAN_SUM ? FOLD_INTEGER_SUM : FOLD_INTEGER_PRODUCT;
    if (kind == WK_SCAN_SUM) return FOLD_SUM;
    return category == WK_COMPLEX ? FOLD_COMPLEX_PRODUCT : FOLD_PRODUCT;
}

bool wk_vk_scan(wk_ctx *c, const wk_scan *scan) {
    wk_dtype dtype = scan->input->dtype;
    wk_vk_fold fold = {.way = way_of(scan->kind, wk_category_of(dtype))};
    if (fold.way == FOLD_EXTREME)
        fold.options = FOLD_PREFERS_LAST | (scan->kind == WK_SCAN_MIN ? FOLD_SEEKS_LEAST : 0);
    fold.input = fold.folded = fold.way == FOLD_SUM ? wk_part_dtype(dtype) : dtype;
    int64_t parts = fold.input == dtype ? 1 : 2;

    wk_vk_address addresses[] = {wk_vk_address_of(scan->result), wk_vk_address_of(scan->input),
                                 wk_vk_address_of(scan->positions)};
    wk_vk_job job = {.c = c, .storages = {scan->input->storage}};
    wk_vk_begin(&job, wk_backend_of(scan->input));
    scan_lines(&job, &fold, addresses, scan->outer, scan->length, scan->inner * parts);
    return wk_vk_end(&job);
}
