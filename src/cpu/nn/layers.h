/** The jobs of the kernels for tensor/primitives/layers.h. */
#pragma once

#include "cpu/matmul/kernels.h"
#include "cpu/nn/kernels.h"
#include "tensor/primitives/layers.h"

#include <stdatomic.h>

enum {
    WK_CELL_BAND = 24,       // the sequences in a work item
    WK_POINTS_RUN = 256,     // the points in a work item
    WK_RESAMPLED_BAND = 16,  // the planes of short rows in a work item
    WK_RESAMPLED_RUN = 1024, // and the results of each
    WK_PANEL_BYTES = 256,    // no row of a product's tile is longer
};

/** One step of some sequences. An item is a band of them, for one panel's worth of units. */
typedef struct {
    const wk_recur_problem *problem;
    const wk_product_kernels *products;
    const void *panels, *projection_panels, *bias;
    int64_t width; // of a row of states

    bool goes_backwards; // through the panels, so as to start with those still in the cache
    int64_t rows;
    const void *gates, *before;
    void *after;
    void *unprojected; // [rows, units], or NULL with no projection
} wk_cells_job;

typedef struct {
    const wk_problem *problem;
    char *const *operands;
    atomic_int_least64_t fault; // for bags: the position of an index outside the weight, or -1
} wk_layer_job;
