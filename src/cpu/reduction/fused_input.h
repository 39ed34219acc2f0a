/** Reducing the result of a fused map, tile by tile, without storing it. The bits are those of the
 *  two steps one after the other. */
#pragma once

#include "cpu/pointwise/fused.h"

/** Changes a prepared reduction to take its input from the map's `slot`. That is the only one that
 *  the map stores, and is the whole of the input. False if the tiles do not suit. */
bool wk_cpu_fuse_into_reduction(wk_task *task, const wk_fused_map *map, int slot);

// The task then takes its own operands, and after them the addresses of the map's slots.
