/** Fusing successive pointwise steps. They must run over the same elements, and whatever one of
 *  them writes, the others must read or write at the very same positions or not at all. */
#include "iter/plan.h"
#include "program/plan/plan.h"

#include <string.h>

typedef struct {
    wk_fused_map map;
    wk_fused_slot slots[WK_MAX_FUSED_SLOTS];
    wk_fused_instruction instructions[WK_MAX_FUSED_INSTRUCTIONS];
    wk_place places[WK_MAX_FUSED_SLOTS];
    bool is_written[WK_MAX_FUSED_SLOTS];
    uint8_t last_uses[WK_MAX_FUSED_SLOTS];
} group;

static const wk_map_problem *map_of(const wk_trace_step *step) {
    const wk_primitive primitive = step->problem->primitive;
    return primitive <= WK_PRIMITIVE_POINTWISE ? (const wk_map_problem *)step->problem : NULL;
}

bool wk_has_fusable_kernel(const wk_map_problem *map) {
    return !map->kernel || !(wk_is_half(map->dtype) || (map->kernel->integer_fault &&
                                                        wk_category_of(map->dtype) < WK_FLOATING));
}

/** The engine for single kernels is better at transposing. */
bool wk_can_be_fused(const wk_trace_step *step) {
    const wk_map_problem *map = map_of(step);
    if (!map || !wk_has_fusable_kernel(map) || map->plan.count < 2) return false;
    for (int i = 0; i < map->plan.operand_count; i++) {
        const wk_operand *operand = &map->plan.operands[i];
        if (operand->strides[0] && operand->strides[0] != wk_item_size(operand->dtype))
            return false;
    }
    return true;
}

// Shapes. Each step has merged what dimensions it could, so a group's are those of all its steps,
// cut wherever any of them is.

static bool refine(wk_fused_map *shape, const wk_plan *plan) {
    int64_t sizes[WK_MAX_FUSED_DIMS], ours = shape->sizes[0], theirs = plan->sizes[0];
    int ndim = 0;
    for (int a = 0, b = 0; a < shape->ndim && b < plan->ndim;) {
        const int64_t size = wk_imin(ours, theirs);
        if (ndim == WK_MAX_FUSED_DIMS || size < 1 || ours % size || theirs % size) return false;
        sizes[ndim++] = size;
        if ((ours /= size) == 1 && ++a < shape->ndim) ours = shape->sizes[a];
        if ((theirs /= size) == 1 && ++b < plan->ndim) theirs = plan->sizes[b];
    }
    shape->ndim = ndim;
    memcpy(shape->sizes, sizes, sizeof sizes);
    return true;
}

static wk_fused_slot slot_for(const wk_fused_map *shape, const wk_plan *plan, int operand) {
    wk_fused_slot slot = {.dtype = plan->operands[operand].dtype};
    int64_t inner = 1;
    for (int d = 0, own = 0; d < shape->ndim; d++) {
        slot.strides[d] = plan->operands[operand].strides[own] * inner;
        if ((inner *= shape->sizes[d]) < plan->sizes[own]) continue;
        inner = 1;
        own++;
    }
    return slot;
}

// Slots

static bool is_same_array(const group *g, int index, const wk_fused_slot *slot, wk_place place) {
    const wk_fused_slot *known = &g->slots[index];
    return g->places[index].offset == place.offset && known->dtype == slot->dtype &&
           known->is_scalar == slot->is_scalar && known->scalar_dtype == slot->scalar_dtype &&
           memcmp(known->strides, slot->strides, sizeof slot->strides) == 0;
}

typedef struct {
    int64_t begin, end;
} byte_range;

static byte_range range_of(const group *g, const wk_fused_slot *slot, wk_place place) {
    byte_range range = {place.offset, place.offset + wk_item_size(slot->dtype)};
    for (int d = 0; d < g->map.ndim; d++)
        *(slot->strides[d] < 0 ? &range.begin : &range.end) +=
            (g->map.sizes[d] - 1) * slot->strides[d];
    return range;
}

static bool overlaps(const group *g, int index, const wk_fused_slot *slot, wk_place place) {
    const byte_range a = range_of(g, &g->slots[index], g->places[index]);
    const byte_range b = range_of(g, slot, place);
    return a.begin < b.end && b.begin < a.end;
}

/** -1 if the access conflicts with another, or there is no room. A temporary has no buffer. */
static int find_slot(group *g, wk_fused_slot slot, wk_place place, bool writes) {
    int found = -1;
    for (int s = 0; place.buffer >= 0 && s < g->map.slot_count; s++) {
        if (g->places[s].buffer != place.buffer) continue;
        if (is_same_array(g, s, &slot, place))
            found = s;
        else if ((writes || g->is_written[s]) && overlaps(g, s, &slot, place))
            return -1;
    }
    if (found < 0) {
        if (g->map.slot_count == WK_MAX_FUSED_SLOTS) return -1;
        found = g->map.slot_count++;
        slot.is_loaded = !writes;
        g->slots[found] = slot;
        g->places[found] = place;
        g->is_written[found] = false;
    }
    g->is_written[found] |= writes;
    return found;
}

static bool add_instruction(group *g, const wk_pointwise *kernel, wk_dtype dtype, const int *slots,
                            int count) {
    if (g->map.instruction_count == WK_MAX_FUSED_INSTRUCTIONS) return false;
    wk_fused_instruction instruction = {kernel, dtype, (uint8_t)count, {0}};
    for (int i = 0; i < count && i < WK_MAX_OPERANDS; i++) {
        if (slots[i] < 0) return false;
        instruction.slots[i] = (uint8_t)slots[i];
        g->last_uses[slots[i]] = (uint8_t)g->map.instruction_count;
    }
    g->instructions[g->map.instruction_count++] = instruction;
    return true;
}

static int new_temporary(group *g, wk_dtype dtype) {
    return find_slot(g, (wk_fused_slot){.dtype = dtype}, (wk_place){-1, 0}, true);
}

/** The slot that holds an input in the dtype that its kernel takes, or -1. */
static int read_input(group *g, const wk_trace_step *step, int operand) {
    static const int64_t NO_STRIDES[WK_MAX_FUSED_DIMS];
    const wk_map_problem *map = map_of(step);
    wk_fused_slot slot = slot_for(&g->map, &map->plan, operand);
    const bool is_condition = operand == 1 && map->kernel && map->kernel->has_condition;
    const wk_dtype wanted = !map->kernel ? slot.dtype : is_condition ? WK_BOOL : map->dtype;
    slot.is_scalar = map->kernel && !is_condition && map->plan.operand_count > 2 &&
                     memcmp(slot.strides, NO_STRIDES, sizeof NO_STRIDES) == 0;
    if (slot.is_scalar) slot.scalar_dtype = wanted;
    const int source = find_slot(g, slot, step->places[operand], false);
    if (slot.is_scalar || slot.dtype == wanted) return source;
    const int cast[] = {new_temporary(g, wanted), source};
    return add_instruction(g, NULL, wanted, cast, 2) ? cast[0] : -1;
}

static bool add_step(group *g, const wk_trace_step *step) {
    const wk_map_problem *map = map_of(step);
    const int count = map->plan.operand_count;
    int slots[WK_MAX_OPERANDS];
    for (int i = 1; i < count; i++) slots[i] = read_input(g, step, i);
    const wk_fused_slot out = slot_for(&g->map, &map->plan, 0);
    const wk_dtype made = map->kernel ? wk_kernel_result_dtype(map->kernel, map->dtype) : out.dtype;
    const int target = find_slot(g, out, step->places[0], true);
    slots[0] = made == out.dtype ? target : new_temporary(g, made);
    return add_instruction(g, map->kernel, map->dtype, slots, count) &&
           (made == out.dtype || add_instruction(g, NULL, made, (int[]){target, slots[0]}, 2));
}

/** Decides what is stored, and gives each slot a buffer. False if there are too few. */
static bool assign_buffers(group *g, const wk_recording *trace, uint32_t last_step) {
    int free_from[WK_MAX_FUSED_BUFFERS] = {0}; // the first instruction that may write to each
    int first_uses[WK_MAX_FUSED_SLOTS] = {0};
    for (int i = g->map.instruction_count - 1; i >= 0; i--)
        first_uses[g->instructions[i].slots[0]] = i;
    for (int s = 0; s < g->map.slot_count; s++) {
        wk_fused_slot *slot = &g->slots[s];
        if (slot->is_scalar) continue;
        if (g->is_written[s] && g->places[s].buffer >= 0) {
            const wk_trace_buffer *buffer = &wk_trace_buffers(trace)[g->places[s].buffer];
            slot->is_stored = buffer->is_returned || buffer->last_step > last_step;
        }
        slot->keeps_buffer =
            slot->is_loaded && !g->is_written[s] && g->map.ndim > 1 && !slot->strides[1];
        const int first = slot->is_loaded ? 0 : first_uses[s];
        while (slot->buffer < WK_MAX_FUSED_BUFFERS && free_from[slot->buffer] > first)
            slot->buffer++;
        if (slot->buffer == WK_MAX_FUSED_BUFFERS) return false;
        free_from[slot->buffer] =
            slot->is_stored || slot->keeps_buffer ? WK_MAX_FUSED_INSTRUCTIONS : g->last_uses[s] + 1;
    }
    return true;
}

/** Tries to fuse `count` steps. Returns `count`, or else a smaller count that may do. */
static uint32_t try_to_fuse(group *g, const wk_recording *trace, uint32_t first, uint32_t count) {
    const wk_trace_step *steps = wk_trace_steps(trace) + first;
    g->map = (wk_fused_map){.ndim = 1, .sizes = {map_of(steps)->plan.count}};
    for (uint32_t i = 0; i < count; i++)
        if (!refine(&g->map, &map_of(&steps[i])->plan)) return i;
    for (uint32_t i = 0; i < count; i++)
        if (!add_step(g, &steps[i])) return i;
    return assign_buffers(g, trace, first + count - 1) ? count : count - 1;
}

uint32_t wk_fuse_steps(wk_ctx *c, wk_arena *arena, const wk_recording *trace, uint32_t first,
                       wk_plan_step *fused) {
    const wk_trace_step *steps = wk_trace_steps(trace) + first;
    uint32_t count = 0;
    while (first + count < wk_trace_step_count(trace) && count < WK_MAX_FUSED_INSTRUCTIONS &&
           wk_can_be_fused(&steps[count]) &&
           map_of(&steps[count])->plan.count == map_of(steps)->plan.count)
        count++;
    group g;
    const uint32_t fewest = wk_is_read_only_by_reduction(trace, first) ? 1 : 2;
    for (uint32_t tried = 0; count >= fewest && count != tried;)
        count = try_to_fuse(&g, trace, first, tried = count);
    if (count < fewest) return 0;

    const size_t slot_count = (size_t)g.map.slot_count;
    for (size_t s = 0; s < slot_count; s++)
        if (!g.slots[s].is_loaded && !g.slots[s].is_stored) g.places[s].buffer = -1;
    g.map.slots = wk_arena_copy(c, arena, g.slots, slot_count, sizeof *g.slots);
    g.map.instructions = wk_arena_copy(c, arena, g.instructions, (size_t)g.map.instruction_count,
                                       sizeof *g.instructions);
    fused->place_count = g.map.slot_count;
    fused->places = wk_arena_copy(c, arena, g.places, slot_count, sizeof *g.places);
    fused->fused = wk_arena_copy(c, arena, &g.map, 1, sizeof g.map);
    return fused->fused ? count : 0;
}
