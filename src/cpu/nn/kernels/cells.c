/** One step of a recurrent layer: the products with the hidden states, and then the gates while
 *  those are in the L1 cache. */
#include "cpu/nn/layers.h"
#include "cpu/pointwise/kernels/loops.h"
#include "simd/partial_stores.h"
#include "vmath/sigmoid.h"
#include "vmath/tanh.h"

enum { PITCH = WK_PANEL_BYTES / sizeof(T), MAX_GATES = 4 };

/** The rows and columns of a work item. */
typedef struct {
    int64_t row, rows, column, columns;
} block;

static block block_of(const wk_cells_job *job, int64_t item, int64_t columns) {
    const int64_t bands = wk_divide_up(job->rows, WK_CELL_BAND), run = job->products->tile_columns;
    const int64_t row = item % bands * WK_CELL_BAND, column = item / bands * run;
    return (block){row, wk_imin(WK_CELL_BAND, job->rows - row), column,
                   wk_imin(run, columns - column)};
}

static void multiply(const wk_cells_job *job, const block *b, wk_matrix states, int64_t depth,
                     const T *panel, wk_matrix sums) {
    job->products->tiles(
        &(wk_block_product){.m = b->rows,
                            .n = b->columns,
                            .k = depth,
                            .a = states,
                            .b = {(T *)panel, WK_T_DTYPE, job->products->tile_columns, 1},
                            .sums = sums});
}

/** The gates and the new states are not in the cache, and can arrive during the products. */
WK_INLINE void prefetch_block(const block *b, const T *matrix, int64_t pitch) {
    for (int64_t i = b->row; i < b->row + b->rows; i++)
        for (int64_t j = 0; j < b->columns; j += WK_CACHE_LINE / sizeof(T))
            __builtin_prefetch((const void *)((uintptr_t)matrix +
                                              (uintptr_t)(i * pitch + b->column + j) * sizeof(T)));
}

/** Finishes `count` units of one sequence. `sums` has each gate's products, PITCH apart. */
WK_INLINE void finish_units(const wk_cells_job *job, int64_t row, int64_t unit, int64_t count,
                            const T *sums) {
    const wk_recur_problem *p = job->problem;
    const int64_t units = p->units;
    const T *gates = (const T *)job->gates + row * wk_gate_count(p->kind) * units + unit;
    const T *before = (const T *)job->before + row * job->width + unit;
    T *after = (T *)job->after + row * job->width + unit;
    vec x[MAX_GATES] = {0}, h[MAX_GATES] = {0};
    WK_UNROLL
    for (int64_t g = 0; g < MAX_GATES; g++) {
        if (g >= wk_gate_count(p->kind)) break;
        x[g] = vload_first(gates + g * units, count);
        h[g] = vload_first(sums + g * PITCH, count);
        if (job->bias) h[g] += vload_first((const T *)job->bias + g * units + unit, count);
    }
    vec result = x[0] + h[0];
    if (p->kind == WK_LSTM) {
        const vec kept = vsigmoid(x[1] + h[1]) * vload_first(before + p->outputs, count);
        const vec cells = vfma(vsigmoid(result), vtanh(x[2] + h[2]), kept);
        vstore_first(after + p->outputs, cells, count);
        result = vsigmoid(x[3] + h[3]) * vtanh(cells);
        if (job->unprojected) after = (T *)job->unprojected + row * units + unit;
    } else if (p->kind == WK_GRU) {
        const vec fresh = vtanh(vfma(vsigmoid(result), h[2], x[2]));
        result = vfma(vsigmoid(x[1] + h[1]), vload_first(before, count) - fresh, fresh);
    } else {
        result = p->kind == WK_RNN_TANH ? vtanh(result) : vmax(splat(0), result);
    }
    vstore_first(after, result, count);
}

static void advance_cells(void *context, int64_t begin, int64_t end) {
    const wk_cells_job *job = context;
    const int64_t gates = wk_gate_count(job->problem->kind), depth = job->problem->outputs;
    const int64_t units = job->problem->units;
    alignas(WK_CACHE_LINE) T sums[WK_CELL_BAND][MAX_GATES][PITCH];
    for (int64_t item = begin; item < end; item++) {
        const block b = block_of(job, job->goes_backwards ? begin + end - 1 - item : item, units);
        const wk_matrix states = {(T *)job->before + b.row * job->width, WK_T_DTYPE, job->width, 1};
        for (int64_t turn = 0; turn < gates; turn++) {
            const int64_t g = job->goes_backwards ? gates - 1 - turn : turn;
            const T *panel = (const T *)job->panels +
                             (b.column * gates + g * job->products->tile_columns) * depth;
            prefetch_block(&b, (const T *)job->gates + g * units, gates * units);
            if (g * depth < job->width)
                prefetch_block(&b, (const T *)job->after + g * depth, job->width);
            multiply(job, &b, states, depth, panel,
                     (wk_matrix){sums[0][g], WK_T_DTYPE, sizeof *sums / sizeof(T), 1});
        }
        for (int64_t i = 0; i < b.rows; i++)
            for (int64_t j = 0; j < b.columns; j += LANES)
                finish_units(job, b.row + i, b.column + j, wk_imin(LANES, b.columns - j),
                             (const T *)sums[i] + j);
    }
}

static void project_cells(void *context, int64_t begin, int64_t end) {
    const wk_cells_job *job = context;
    const int64_t units = job->problem->units, width = job->width;
    for (int64_t item = begin; item < end; item++) {
        const block b = block_of(job, item, job->problem->outputs);
        multiply(job, &b, (wk_matrix){(T *)job->unprojected + b.row * units, WK_T_DTYPE, units, 1},
                 units, (const T *)job->projection_panels + b.column * units,
                 (wk_matrix){(T *)job->after + b.row * width + b.column, WK_T_DTYPE, width, 1});
    }
}

void WK_REGISTER(wk_cpu_kernels *kernels) {
    kernels->nn->advance_cells[WK_T_DTYPE] = advance_cells;
    kernels->nn->project_cells[WK_T_DTYPE] = project_cells;
}
