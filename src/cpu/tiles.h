/** Walking a range of a plan's elements in tiles: part of a row, or several whole rows. A row is
 *  the plan's innermost dimension. */
#pragma once

#include "base/assume.h"
#include "cpu/primitives.h"
#include "simd/streaming.h"

typedef struct {
    int64_t columns, rows;
} wk_tile;

typedef struct {
    const wk_plan *plan;
    int ndim, operand_count; // the plan's
    int64_t left;            // elements in the range from here on
    int64_t index[WK_MAX_DIMS];
    char *data[WK_MAX_OPERANDS];
} wk_cursor;

WK_INLINE void wk_cursor_step(wk_cursor *at, int dim, int64_t steps) {
    wk_assume(dim < at->ndim);
    at->index[dim] += steps;
    for (int i = 0; i < at->operand_count; i++)
        at->data[i] += steps * at->plan->operands[i].strides[dim];
}

WK_INLINE void wk_cursor_init(wk_cursor *at, const wk_plan *plan, int64_t begin, int64_t end) {
    wk_assume(plan->ndim > 0 && plan->operand_count > 0);
    at->plan = plan;
    at->ndim = plan->ndim;
    at->operand_count = plan->operand_count;
    at->left = end - begin;
    for (int i = 0; i < plan->operand_count; i++) at->data[i] = plan->operands[i].data;
    for (int d = 0; d < plan->ndim; d++) {
        at->index[d] = 0;
        if (!begin) continue;
        wk_cursor_step(at, d, begin % plan->sizes[d]);
        begin /= plan->sizes[d];
    }
}

/** The rest of the current row, up to `most` elements. */
WK_INLINE wk_tile wk_cursor_row(const wk_cursor *at, int64_t most) {
    return (wk_tile){wk_imin(at->plan->sizes[0] - at->index[0], wk_imin(at->left, most)), 1};
}

/** The same, or several whole rows where they fit. */
WK_INLINE wk_tile wk_cursor_rows(const wk_cursor *at, int64_t most) {
    const wk_plan *plan = at->plan;
    wk_tile tile = wk_cursor_row(at, most);
    if (at->ndim > 1 && tile.columns == plan->sizes[0])
        tile.rows = wk_imin(wk_imin(at->left, most) / tile.columns, plan->sizes[1] - at->index[1]);
    return tile;
}

/** Moves past a tile. False at the end of the range. */
WK_INLINE bool wk_cursor_advance(wk_cursor *at, wk_tile tile) {
    at->left -= tile.columns * tile.rows;
    if (!at->left) return false;

    int dim = tile.rows > 1;
    int64_t steps = dim ? tile.rows : tile.columns;
    for (; dim < at->ndim - 1 && at->index[dim] + steps == at->plan->sizes[dim]; dim++, steps = 1)
        wk_cursor_step(at, dim, -at->index[dim]);
    wk_cursor_step(at, dim, steps);
    return true;
}

WK_INLINE wk_grid wk_cursor_grid(const wk_cursor *at, int operand) {
    const int64_t *strides = at->plan->operands[operand].strides;
    return (wk_grid){at->data[operand], strides[0], strides[1]};
}

WK_INLINE wk_grid wk_dense_grid(char *data, wk_dtype dtype, wk_tile tile) {
    return (wk_grid){data, wk_item_size(dtype), wk_item_size(dtype) * tile.columns};
}

WK_INLINE bool wk_is_dense_in(const wk_operand *operand, wk_tile tile) {
    int64_t size = wk_item_size(operand->dtype);
    return (tile.columns == 1 || operand->strides[0] == size) &&
           (tile.rows == 1 || operand->strides[1] == size * tile.columns);
}

/** Reads an operand's part of a tile into dense elements of `dtype`. At most WK_STAGE_BYTES of
 *  the operand's own dtype. */
void wk_tile_read(const wk_cpu_kernels *kernels, const wk_cursor *at, int operand, wk_tile tile,
                  wk_dtype dtype, char *target);

/** Writes dense elements of `dtype` to the output's part of a tile, under the same limit. */
void wk_tile_write(const wk_cpu_kernels *kernels, const wk_cursor *at, wk_tile tile, wk_dtype dtype,
                   char *source);

/** What gathering the plan's operands, and converting those not of `dtype`, adds to a cost. */
WK_INLINE double wk_staging_cost(const wk_plan *plan, wk_dtype dtype) {
    int cost = 0;
    for (int i = 0; i < plan->operand_count; i++) {
        const wk_operand *operand = &plan->operands[i];
        if (!operand->strides[0]) continue;
        if (operand->strides[0] != wk_item_size(operand->dtype)) cost += 6;
        if (operand->dtype != dtype) cost++;
    }
    return cost;
}

WK_INLINE bool wk_is_in_place(const wk_plan *plan) {
    for (int i = 1; i < plan->operand_count; i++)
        if (plan->operands[i].data == plan->operands[0].data) return true;
    return false;
}

/** Whether the output is dense along rows, is not being read anyway, and is too large to be in a
 *  cache still when it is next needed. */
WK_INLINE bool wk_should_stream(const wk_plan *plan) {
    const wk_operand *output = &plan->operands[0];
    int64_t size = wk_item_size(output->dtype);
    return WK_CAN_STREAM && plan->count >= (16 << 20) >> __builtin_ctzll(size) &&
           output->strides[0] == size && !wk_is_in_place(plan);
}

/** Whether an input lies transposed to the output, so that going along rows would use one element
 *  of each of its cache lines. If so `banded` is the plan with that input's dense dimension second,
 *  to be taken WK_BAND_ROWS rows at a time. Both dimensions must have a few elements. */
bool wk_arrange_bands(const wk_plan *plan, wk_plan *banded);

/** If the two innermost dimensions have few elements, puts a longer one second, as long as all that
 *  lies within that one stays in the cache. */
bool wk_arrange_longer_tiles(const wk_plan *plan, wk_plan *arranged);
