/** Gathers and scatters. A table that is too long for a window takes a pass for each part of it.
 *
 *  A scatter gives all that reaches one element to one invocation, in order. Where there are few
 *  lines to share out, the indices are sorted to find what reaches each. */
#include "vulkan/primitives.h"

enum {
    SHORT_LINE = 32,        // an invocation takes a line this short faster than it can be sorted
    ENOUGH_LINES = 1 << 13, // to keep a GPU busy with an invocation for each
    MAX_ITERATIONS = 49152, // of an invocation's loops; Mesa 22 stops them at 65535
    MAX_ELEMENTS = 1 << 22,
};

typedef struct {
    wk_dtype dtype;
    uint32_t combiner;
    /** As in shaders/lookup.comp. */
    struct {
        uint64_t size, first;
        uint32_t bound, stride, wraps;
    } arguments;
} lookup;

static lookup lookup_along(const wk_axis *axis, wk_dtype dtype) {
    return (lookup){.dtype = dtype,
                    .arguments = {.size = (uint64_t)axis->size, .wraps = axis->wraps}};
}

static wk_vk_kernel kernel_for(wk_vk_job *job, const lookup *task, uint32_t step) {
    bool moves = step != LOOKUP_CHECK && step != LOOKUP_KEYS;
    bool computes = moves && (task->combiner == COMBINE_ADD || task->combiner == COMBINE_MULTIPLY);
    wk_dtype dtype =
        task->combiner == COMBINE_REPLACE ? wk_vk_bits_dtype(task->dtype) : task->dtype;
    return (wk_vk_kernel){
        .variant = {computes && wk_vk_needs_64bit_shader(job, dtype) ? "lookup64" : "lookup32",
                    {step, (uint32_t)(moves ? dtype : WK_UINT32), moves ? task->combiner : 0}},
        WK_VK_ARGUMENTS(task->arguments),
    };
}

/** Binds the next part of the axis, from position `first` on, and returns where that ends. */
static int64_t bind_part(const wk_vk_job *job, lookup *task, const wk_axis *axis, int64_t first,
                         const wk_vk_operand *table, wk_vk_operand *part) {
    int64_t stride = axis->size > 1 ? axis->stride * table->extent : 0;
    int64_t room = wk_vk_half_window(job) * 3 / 4; // the rest is for the other dimensions
    int64_t count = wk_imin(stride ? room / stride + 1 : INT32_MAX, axis->size - first);
    *part = *table;
    part->address += (uint64_t)(first * stride);
    part->extent += (count - 1) * stride;
    task->arguments.first = (uint64_t)first;
    task->arguments.bound = (uint32_t)count;
    task->arguments.stride = (uint32_t)stride;
    return first + count;
}

/** Checks the indices in slot 2, each only once. */
static void check(wk_vk_job *job, const wk_vk_box *box, const wk_axis *axis) {
    wk_vk_box indices = {
        .inner_rank = box->rank, .rank = box->rank, .operands[2] = box->operands[2]};
    for (int d = 0; d < box->rank; d++)
        indices.sizes[d] = box->operands[2].strides[d] ? box->sizes[d] : 1;
    lookup task = lookup_along(axis, WK_INT64);
    wk_vk_kernel kernel = kernel_for(job, &task, LOOKUP_CHECK);
    kernel.fault = &(wk_vk_fault){.axis = *axis};
    wk_vk_run(job, &kernel, &indices);
}

bool wk_vk_check_indices(wk_ctx *c, const wk_plan *plan, const wk_axis *axis, bool *any_negative) {
    *any_negative = axis->wraps;
    wk_vk_box box = wk_vk_box_of(plan);
    box.operands[2] = wk_vk_operand_of(plan, 0);
    wk_vk_job job;
    wk_vk_begin_plan(&job, c, plan);
    check(&job, &box, axis);
    return wk_vk_end(&job);
}

void wk_vk_gather_box(wk_vk_job *job, const wk_vk_box *box, const wk_axis *axis, wk_dtype dtype) {
    if (!axis->size) check(job, box, axis);
    lookup task = lookup_along(axis, dtype);
    wk_vk_kernel kernel = kernel_for(job, &task, LOOKUP_GATHER);
    kernel.fault = &(wk_vk_fault){.axis = *axis};
    kernel.share = wk_vk_elements_per_word(dtype);
    wk_vk_box part = *box;
    for (int64_t first = 0; wk_vk_is_ok(job) && first < axis->size;) {
        first = bind_part(job, &task, axis, first, &box->operands[1], &part.operands[1]);
        wk_vk_run(job, &kernel, &part);
    }
}

static wk_vk_box box_of(const wk_plan *plan, int written, int read) {
    wk_vk_box box = wk_vk_box_of(plan);
    box.operands[0] = wk_vk_operand_of(plan, written);
    box.operands[1] = wk_vk_operand_of(plan, read);
    box.operands[2] = wk_vk_operand_of(plan, WK_INDEX_OPERAND);
    return box;
}

bool wk_vk_gather(wk_ctx *c, const wk_plan *plan, const wk_axis *axis) {
    wk_vk_box box = box_of(plan, WK_LIST_OPERAND, WK_TABLE_OPERAND);
    wk_vk_job job;
    wk_vk_begin_plan(&job, c, plan);
    wk_vk_gather_box(&job, &box, axis, plan->operands[WK_LIST_OPERAND].dtype);
    return wk_vk_end(&job);
}

/** Sorted records for each line that has indices of its own, in the place of those. */
static wk_vk_operand sort_indices(wk_vk_job *job, const lookup *task, const wk_vk_box *box) {
    wk_vk_dims inner = wk_vk_inner_dims(box);
    wk_vk_dims lines = wk_vk_varying_dims(box, &box->operands[2]) & ~inner;
    wk_vk_box keying = {
        .inner_rank = box->rank, .rank = box->rank, .operands[2] = box->operands[2]};
    for (int d = 0; d < box->rank; d++)
        keying.sizes[d] = (inner | lines) >> d & 1 ? box->sizes[d] : 1;
    keying.operands[0] = wk_vk_dense_scratch(job, box, inner | lines, 4);
    wk_vk_kernel kernel = kernel_for(job, task, LOOKUP_KEYS);
    wk_vk_run(job, &kernel, &keying);

    wk_vk_rows keys = {keying.operands[0].address, WK_UINT32, wk_vk_count(box, lines),
                       wk_vk_count(box, inner)};
    wk_vk_operand records = {wk_vk_sorted_records(job, &keys, false), 8 * keys.length, {0}};
    for (int d = box->inner_rank; d < box->rank; d++)
        records.strides[d] = 2 * keying.operands[0].strides[d];
    return records;
}

static void scatter_piece(wk_vk_job *job, const wk_vk_box *piece, void *state) {
    int64_t lines = wk_vk_count(piece, wk_vk_outer_dims(piece));
    int64_t length = wk_vk_count(piece, wk_vk_inner_dims(piece));
    bool sorts = length > SHORT_LINE && lines < ENOUGH_LINES;
    wk_vk_box box = *piece;
    if (sorts) box.operands[2] = sort_indices(job, state, piece);
    wk_vk_kernel kernel =
        kernel_for(job, state, sorts ? LOOKUP_SCATTER_SORTED : LOOKUP_SCATTER_IN_TURN);
    wk_vk_launch(job, &kernel, &box, wk_divide_up(sorts ? lines * length : lines, GROUP_SIZE));
}

static void scatter_stretch(wk_vk_job *job, const wk_vk_box *stretch, void *state) {
    int64_t length = wk_vk_count(stretch, wk_vk_inner_dims(stretch));
    int64_t elements = wk_imin(MAX_ELEMENTS, job->device->window / 8);
    wk_vk_limits limits = {wk_vk_outer_dims(stretch), elements / length, wk_vk_half_window(job), 0};
    wk_vk_cut(job, stretch, &limits, scatter_piece, state);
}

/** The dimensions along which elements can collide become the inner ones. */
static wk_vk_box in_lines(const wk_vk_box *box) {
    wk_vk_box lines = *box;
    lines.inner_rank = lines.rank = 0;
    for (int d = 0; d < box->rank; d++)
        (box->operands[0].strides[d] ? wk_vk_add_outer : wk_vk_add_inner)(
            &lines, box->sizes[d], wk_vk_strides_along(box, d));
    if (!lines.inner_rank) wk_vk_add_inner(&lines, 1, (wk_vk_strides){{0}});
    return lines;
}

bool wk_vk_scatter(wk_ctx *c, const wk_plan *plan, const wk_axis *axis, wk_combiner combiner) {
    static const uint8_t combiners[WK_COMBINER_COUNT] = {
        [WK_REPLACE] = COMBINE_REPLACE,        [WK_ADD] = COMBINE_ADD,
        [WK_MULTIPLY] = COMBINE_MULTIPLY,      [WK_KEEP_LEAST] = COMBINE_LEAST,
        [WK_KEEP_GREATEST] = COMBINE_GREATEST,
    };
    lookup task = lookup_along(axis, plan->operands[WK_LIST_OPERAND].dtype);
    task.combiner = combiners[combiner];
    wk_vk_box box = box_of(plan, WK_TABLE_OPERAND, WK_LIST_OPERAND), lines = in_lines(&box);
    wk_vk_operand table = lines.operands[0];

    wk_vk_job job;
    wk_vk_begin_plan(&job, c, plan);
    check(&job, &box, axis);
    int64_t half = wk_vk_half_window(&job);
    wk_vk_limits limits = {.dims = wk_vk_inner_dims(&lines),
                           .count = wk_imin(MAX_ITERATIONS / (lines.inner_rank + 2), half / 8),
                           .span = half,
                           .ordered = wk_vk_inner_dims(&lines)};
    for (int64_t first = 0; wk_vk_is_ok(&job) && first < axis->size;) {
        first = bind_part(&job, &task, axis, first, &table, &lines.operands[0]);
        wk_vk_cut(&job, &lines, &limits, scatter_stretch, &task);
    }
    return wk_vk_end(&job);
}
