/** Joining a pointwise step to the reduction that alone reads its result. */
#include "cpu/reduction/fused_input.h"
#include "program/plan/plan.h"
#include "tensor/primitives/reduction.h"

#include <string.h>

/** The map's only stored slot, if that is in this place and in the order of the map; else -1. */
static int slot_stored_at(const wk_plan_step *step, wk_place place) {
    const wk_fused_map *map = step->fused;
    int found = -1;
    for (int s = 0; s < map->slot_count; s++) {
        if (!map->slots[s].is_stored) continue;
        if (found >= 0 || map->slots[s].is_loaded || step->places[s].buffer != place.buffer ||
            step->places[s].offset != place.offset)
            return -1;
        found = s;
        int64_t stride = wk_item_size(map->slots[s].dtype);
        for (int d = 0; d < map->ndim; stride *= map->sizes[d++])
            if (map->slots[s].strides[d] != stride) return -1;
    }
    return found;
}

bool wk_is_read_only_by_reduction(const wk_recording *trace, uint32_t step) {
    if (step + 1 >= wk_trace_step_count(trace)) return false;
    const wk_trace_step *next = wk_trace_steps(trace) + step + 1;
    if (next->problem->primitive != WK_PRIMITIVE_REDUCE) return false;
    const int32_t input = next->places[WK_REDUCE_INPUT].buffer;
    const wk_trace_buffer *buffer = &wk_trace_buffers(trace)[input];
    return input == next[-1].places[0].buffer && !buffer->is_returned &&
           buffer->last_step == step + 1;
}

bool wk_join_to_reduction(wk_ctx *c, wk_arena *arena, wk_plan_step *map, wk_plan_step *reduction) {
    for (int s = 0; s < map->place_count; s++)
        for (int i = WK_REDUCE_FIRST; i <= WK_REDUCE_SECOND; i++)
            if (map->places[s].buffer >= 0 && map->places[s].buffer == reduction->places[i].buffer)
                return false;
    const int count = WK_REDUCE_OPERANDS + map->place_count;
    const int slot = slot_stored_at(map, reduction->places[WK_REDUCE_INPUT]);
    wk_place *places = slot < 0 || count > WK_MAX_FUSED_SLOTS
                           ? NULL
                           : wk_arena_allocate(c, arena, (size_t)count, sizeof *places);
    if (!places || !wk_cpu_fuse_into_reduction((wk_task *)reduction->task, map->fused, slot))
        return false;
    memcpy(places, reduction->places, WK_REDUCE_OPERANDS * sizeof *places);
    memcpy(places + WK_REDUCE_OPERANDS, map->places, (size_t)map->place_count * sizeof *places);
    places[WK_REDUCE_INPUT].buffer = places[WK_REDUCE_OPERANDS + slot].buffer = -1;
    map->task = reduction->task;
    map->places = places;
    map->place_count = count;
    return true;
}
