#include "vulkan/box.h"

static void set_dim(wk_vk_box *box, int dim, int64_t size, wk_vk_strides strides) {
    box->sizes[dim] = size;
    for (int i = 0; i < WK_VK_OPERANDS; i++) box->operands[i].strides[dim] = strides.of[i];
}

wk_vk_strides wk_vk_strides_along(const wk_vk_box *box, int dim) {
    wk_vk_strides strides;
    for (int i = 0; i < WK_VK_OPERANDS; i++) strides.of[i] = box->operands[i].strides[dim];
    return strides;
}

void wk_vk_add_inner(wk_vk_box *box, int64_t size, wk_vk_strides strides) {
    for (int d = box->rank++; d > box->inner_rank; d--)
        set_dim(box, d, box->sizes[d - 1], wk_vk_strides_along(box, d - 1));
    set_dim(box, box->inner_rank++, size, strides);
}

void wk_vk_add_outer(wk_vk_box *box, int64_t size, wk_vk_strides strides) {
    set_dim(box, box->rank++, size, strides);
}

wk_vk_box wk_vk_without_inner(const wk_vk_box *box) {
    wk_vk_box outer = *box;
    outer.inner_rank = outer.rank = 0;
    for (int d = box->inner_rank; d < box->rank; d++)
        wk_vk_add_outer(&outer, box->sizes[d], wk_vk_strides_along(box, d));
    return outer;
}

wk_vk_box wk_vk_box_of(const wk_plan *plan) {
    wk_vk_box box = {.inner_rank = plan->ndim, .rank = plan->ndim};
    for (int d = 0; d < plan->ndim; d++) box.sizes[d] = plan->sizes[d];
    return box;
}

wk_vk_operand wk_vk_operand_of(const wk_plan *plan, int operand) {
    const wk_operand *its = &plan->operands[operand];
    wk_vk_operand made = {.address = (uintptr_t)its->data, .extent = wk_item_size(its->dtype)};
    for (int d = 0; d < plan->ndim; d++) made.strides[d] = its->strides[d];
    return made;
}

wk_vk_dims wk_vk_varying_dims(const wk_vk_box *box, const wk_vk_operand *operand) {
    wk_vk_dims dims = 0;
    for (int d = 0; d < box->rank; d++) dims |= (wk_vk_dims)(operand->strides[d] != 0) << d;
    return dims;
}

int64_t wk_vk_count(const wk_vk_box *box, wk_vk_dims dims) {
    int64_t count = 1;
    for (int d = 0; d < box->rank; d++)
        if (dims >> d & 1) count *= box->sizes[d];
    return count;
}

static int64_t reach(const wk_vk_box *box, const wk_vk_operand *operand, wk_vk_dims dims, int d) {
    return dims >> d & 1 ? (box->sizes[d] - 1) * imaxabs(operand->strides[d]) : 0;
}

int64_t wk_vk_span(const wk_vk_box *box, const wk_vk_operand *operand, wk_vk_dims dims) {
    int64_t span = operand->extent;
    for (int d = 0; d < box->rank; d++) span += reach(box, operand, dims, d);
    return span;
}

int64_t wk_vk_bytes_before(const wk_vk_box *box, const wk_vk_operand *operand) {
    int64_t bytes = 0;
    for (int d = 0; d < box->rank; d++)
        if (operand->strides[d] < 0) bytes += reach(box, operand, wk_vk_all_dims(box), d);
    return bytes;
}

wk_vk_operand wk_vk_dense_scratch(wk_vk_job *job, const wk_vk_box *box, wk_vk_dims dims,
                                  int64_t extent) {
    wk_vk_operand made = {.extent = extent};
    int64_t size = extent;
    for (int d = 0; d < box->rank; d++) {
        if (!(dims >> d & 1)) continue;
        made.strides[d] = size;
        if (__builtin_mul_overflow(size, box->sizes[d], &size)) {
            wk_vk_scratch(job, INT64_MAX); // which is refused
            return (wk_vk_operand){0};
        }
    }
    made.address = wk_vk_scratch(job, size);
    return made;
}

/** The outermost of `dims` that has more than one element, or -1. */
static int outermost(const wk_vk_box *box, wk_vk_dims dims) {
    int d = box->rank - 1;
    while (d >= 0 && !(dims >> d & 1 && box->sizes[d] > 1)) d--;
    return d;
}

/** Returns -1 if the box fits, or if no cut would help. */
static int dim_to_cut(const wk_vk_box *box, const wk_vk_limits *limits) {
    for (int i = 0; i < WK_VK_OPERANDS; i++) {
        const wk_vk_operand *operand = &box->operands[i];
        if (wk_vk_span(box, operand, limits->dims) <= limits->span) continue;
        int widest = 0;
        for (int d = 1; d < box->rank; d++)
            if (reach(box, operand, limits->dims, d) > reach(box, operand, limits->dims, widest))
                widest = d;
        if (!reach(box, operand, limits->dims, widest)) continue;
        return limits->ordered >> widest & 1 ? outermost(box, limits->ordered) : widest;
    }
    return wk_vk_count(box, limits->dims) > limits->count ? outermost(box, limits->dims) : -1;
}

bool wk_vk_fits(const wk_vk_box *box, const wk_vk_limits *limits) {
    return dim_to_cut(box, limits) < 0;
}

void wk_vk_cut(wk_vk_job *job, const wk_vk_box *box, const wk_vk_limits *limits,
               wk_vk_visitor visit, void *state) {
    enum { GRAIN = 64 }; // keeps long cuts on the edges of words and tiles
    if (!wk_vk_is_ok(job)) return;
    int d = dim_to_cut(box, limits), mark = job->scratch_count;
    if (d < 0) {
        visit(job, box, state);
        wk_vk_drop_scratch(job, mark);
        return;
    }
    wk_vk_box half = *box;
    int64_t first = box->sizes[d] / 2;
    if (first > GRAIN) first -= first % GRAIN;
    half.sizes[d] = first;
    wk_vk_cut(job, &half, limits, visit, state);
    half.sizes[d] = box->sizes[d] - first;
    for (int i = 0; i < WK_VK_OPERANDS; i++)
        half.operands[i].address += (uint64_t)(first * half.operands[i].strides[d]);
    wk_vk_cut(job, &half, limits, visit, state);
}
