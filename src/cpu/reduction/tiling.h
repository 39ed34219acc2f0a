/** Cutting a reduction into tiles, each a run of one kept dimension by a run of one reduced one. */
#pragma once

#include "cpu/reduction/kernels.h"

/** The most bytes in a tile that is copied or read twice. */
enum { WK_TILE_BYTES = 16384 };

/** One of the axes is cut into runs; along the others, a run has one place. */
typedef struct {
    const wk_axes *axes;
    int dim;
    int64_t length;       // of a run, but for the last along the dimension
    int64_t across, runs; // how many there are along it, and in all
} wk_cut;

typedef struct {
    int64_t offset, step; // where it starts, by the axes' strides and steps
    int64_t length;
} wk_run;

typedef struct {
    wk_cut kept, reduced;
    int64_t chunks; // parts of the reduced runs, which start afresh and are merged in order
    bool along_rows, is_paired; // as in a tile
    bool is_staged;             // tiles are gathered or converted into a buffer
} wk_tiling;

/** The order in which one result's elements are combined follows from the problem and the kernels
 *  alone. `threads` affects only how many results share a tile. */
void wk_plan_tiles(wk_tiling *tiling, const wk_reduction *problem, const wk_reducer *reducer,
                   wk_dtype dtype, bool converts, int threads);

/** Puts at most so many results in a tile along rows, which changes none of their bits. */
void wk_limit_outputs(wk_tiling *tiling, int64_t most);

/** Runs are numbered in memory order. */
WK_INLINE wk_run wk_run_at(const wk_cut *cut, int64_t number) {
    const wk_axes *axes = cut->axes;
    wk_run run = {0, 0, cut->length};
    for (int d = 0; d < axes->ndim; d++) {
        int64_t places = d == cut->dim ? cut->across : axes->sizes[d], at = number;
        if (d + 1 < axes->ndim) {
            at = number % places;
            number /= places;
        }
        if (d == cut->dim) {
            at *= cut->length;
            run.length = wk_imin(cut->length, axes->sizes[d] - at);
        }
        run.offset += at * axes->strides[d];
        run.step += at * axes->steps[d];
    }
    return run;
}
