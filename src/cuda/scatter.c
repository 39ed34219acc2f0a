/** Scatters, with the result of taking the elements one at a time in the plan's order.
 *
 *  Elements can *collide*, that is go to the same place, only along the dimensions in which the
 *  table has a stride of 0. The other dimensions make *groups* if the index changes along them, and
 *  otherwise *rows*, whose elements share an index. */
#include "cuda/primitives.h"

_Static_assert((int)WK_CUDA_REPLACE == WK_REPLACE && (int)WK_CUDA_ADD == WK_ADD &&
                   (int)WK_CUDA_MULTIPLY == WK_MULTIPLY &&
                   (int)WK_CUDA_KEEP_LEAST == WK_KEEP_LEAST &&
                   (int)WK_CUDA_KEEP_GREATEST == WK_KEEP_GREATEST,
               "kernels take the combiner as it is");

enum {
    FEW_COLLISIONS = 16,  // one thread handles so many faster than a second launch
    CLAIMS_FOR_SLOT = 32, // so many claims are cleared faster than one index is sorted
};

enum { COLLIDING = 1, GROUPS = 2, ROWS = 4, ALL = COLLIDING | GROUPS | ROWS };

typedef struct {
    wk_cuda_job job;
    const wk_plan *plan;
    wk_cuda_variant variant;
    wk_cuda_scatter arguments;
    int64_t collisions, groups, axis_size;
    bool list_varies; // along the dimensions in which elements collide
} scatter;

static int role_of(const wk_plan *plan, int dim) {
    if (!plan->operands[WK_TABLE_OPERAND].strides[dim]) return COLLIDING;
    return plan->operands[WK_INDEX_OPERAND].strides[dim] ? GROUPS : ROWS;
}

/** Over the dimensions of some roles. Those of `unlisted` do not move through the list. */
static bool make_walk(const scatter *s, wk_cuda_walk *walk, int roles, int unlisted) {
    const wk_plan *plan = s->plan;
    int64_t collision = 1, group = s->collisions, step = 1;
    wk_cuda_walk_start(walk);
    for (int d = 0; d < plan->ndim; d++) {
        const int role = role_of(plan, d);
        wk_cuda_strides strides = {.of[WK_CUDA_SLOT] = role == COLLIDING ? collision
                                                       : role == GROUPS  ? group
                                                                         : 0,
                                   .of[WK_CUDA_STEP] = step};
        for (int i = 0; i < WK_LOOKUP_OPERANDS; i++) strides.of[i] = plan->operands[i].strides[d];
        if (role & unlisted) strides.of[WK_CUDA_LIST] = 0;
        if (role & roles) wk_cuda_walk_add(walk, plan->sizes[d], strides);
        if (role != ROWS) *(role == COLLIDING ? &collision : &group) *= plan->sizes[d];
        step *= plan->sizes[d];
    }
    if (s->variant.packed && roles & ROWS) wk_cuda_walk_by_packs(walk, s->variant.width);
    return wk_cuda_walk_finish(s->job.device, walk);
}

/** A step that writes the table. */
static bool write_by(scatter *s, const char *step, int roles, int unlisted) {
    wk_cuda_walk *walk = &s->arguments.lookup.walk;
    make_walk(s, walk, roles, unlisted);
    s->variant.operation = step;
    return wk_cuda_launch(&s->job, &s->variant, wk_cuda_blocks_for((int64_t)walk->count), 1,
                          &s->arguments);
}

/** A step that only reads the indices, and so serves every dtype. */
static bool prepare_by(scatter *s, const char *step) {
    wk_cuda_variant variant = {"scatter", step, WK_UINT8,
                               .has_64bit_indices = s->variant.has_64bit_indices,
                               .operands = {s->variant.operands[0]}};
    make_walk(s, &s->arguments.lookup.walk, COLLIDING | GROUPS, 0);
    return wk_cuda_launch(&s->job, &variant, wk_cuda_blocks_for(s->collisions * s->groups), 1,
                          &s->arguments);
}

static bool by_claims(scatter *s) {
    const int64_t count = s->groups * s->axis_size, size = s->variant.has_64bit_indices ? 8 : 4;
    s->arguments.places = wk_cuda_scratch(&s->job, count, size);
    return s->arguments.places &&
           wk_cuda_zero(&s->job, s->arguments.places, (size_t)(count * size)) &&
           prepare_by(s, "claim") && write_by(s, "if_claimed", ALL, 0);
}

static bool by_sorting(scatter *s) {
    const wk_dtype dtype = s->axis_size <= UINT16_MAX   ? WK_UINT16
                           : s->axis_size <= UINT32_MAX ? WK_UINT32
                                                        : WK_UINT64;
    const int64_t slots = s->collisions * s->groups;
    wk_cuda_sorting task = {.rows = s->groups, .length = s->collisions, .count = s->collisions};
    task.source = s->arguments.places = wk_cuda_scratch(&s->job, slots, wk_item_size(dtype));
    task.values = wk_cuda_scratch(&s->job, slots, wk_item_size(dtype));
    s->arguments.order = task.positions = wk_cuda_scratch(&s->job, slots, sizeof *task.positions);
    s->variant.operands[0] = (uint8_t)dtype;
    if (!task.positions || !prepare_by(s, "list_places") ||
        !wk_cuda_sort_rows(&s->job, &task, dtype))
        return false;
    s->arguments.places = task.values;
    return write_by(s, "by_runs", ALL, COLLIDING);
}

static bool choose_method(scatter *s, wk_dtype dtype, wk_combiner combiner) {
    const bool has_atomics =
        wk_category_of(dtype) == WK_INTEGRAL && wk_item_size(dtype) >= 4 && combiner != WK_MULTIPLY;
    const bool is_orderless = combiner == WK_REPLACE ? !s->list_varies : has_atomics;
    const int width = is_orderless && combiner != WK_REPLACE
                          ? 0
                          : wk_cuda_lookup_width(s->plan, &s->arguments.lookup);
    s->variant.packed = width > 0;
    s->variant.width = (uint8_t)width;
    s->variant.has_64bit_indices = make_walk(s, &s->arguments.lookup.walk, ALL, 0);
    make_walk(s, &s->arguments.colliding, COLLIDING, 0);
    if (is_orderless) return write_by(s, "at_once", ALL, 0);

    const int64_t lines = (int64_t)s->arguments.lookup.walk.count / s->collisions;
    const bool lines_fill_device =
        lines >= (int64_t)s->job.device->resident_blocks * WK_CUDA_THREADS / 2;
    if (s->collisions <= FEW_COLLISIONS || lines_fill_device || !s->axis_size)
        return write_by(s, "in_turn", GROUPS | ROWS, 0);
    return combiner == WK_REPLACE && s->axis_size / CLAIMS_FOR_SLOT <= s->collisions
               ? by_claims(s)
               : by_sorting(s);
}

bool wk_cuda_scatter_list(wk_ctx *c, const wk_plan *plan, const wk_axis *axis,
                          wk_combiner combiner) {
    const wk_dtype dtype = plan->operands[WK_TABLE_OPERAND].dtype;
    scatter s = {.plan = plan, .collisions = 1, .groups = 1, .axis_size = axis->size};
    s.job = wk_cuda_begin_lookup(c, plan, axis, &s.arguments.lookup);
    s.variant = (wk_cuda_variant){
        "scatter", .dtype = (uint8_t)(combiner == WK_REPLACE ? wk_cuda_bits_dtype(dtype) : dtype),
        .options = (uint8_t)combiner, .operands = {WK_UINT32}};
    for (int d = 0; d < plan->ndim; d++) {
        const int role = role_of(plan, d);
        if (role != ROWS) *(role == COLLIDING ? &s.collisions : &s.groups) *= plan->sizes[d];
        s.list_varies |= role == COLLIDING && plan->operands[WK_LIST_OPERAND].strides[d];
    }
    return wk_cuda_end(&s.job, choose_method(&s, dtype, combiner));
}
