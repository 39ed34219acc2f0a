/** The loops of one instruction set. The templates in cpu/<family>/kernels/ fill this table. */
#pragma once

#include "base/dtype.h"
#include "tensor/pointwise.h"

/** Applies a kernel to `count` dense elements, which make whole vectors. operands[0] is the
 *  output. If bit i of `repeated` is set, operands[i] is one value of the compute dtype; only
 *  kernels of several inputs allow that, never for a condition, and always for a Scalar. False if
 *  the kernel met its row's fault. */
typedef bool (*wk_loop)(char *const *operands, int64_t count, unsigned repeated);

/** Converts `count` dense elements. */
typedef void (*wk_cast)(void *target, const void *source, int64_t count);

/** Rows of elements in memory, with strides in bytes. */
typedef struct {
    char *data;
    int64_t column_stride, row_stride;
} wk_grid;

/** How many rows are taken together where an operand lies transposed. */
enum { WK_BAND_ROWS = 16 };

/** Copies elements of one size between two grids. */
typedef void (*wk_move)(const wk_grid *target, const wk_grid *source, int64_t columns,
                        int64_t rows);

typedef struct {
    const char *isa;
    int vector_bytes;
    wk_loop (*pointwise)[WK_DTYPE_END];        // [a row's id][dtype]
    wk_cast casts[WK_DTYPE_END][WK_DTYPE_END]; // [from][to]; cpu/copy/cast.c chains those not here
    wk_cast to_odd_float[WK_DTYPE_END];        // the first step to a 16-bit float
    wk_move moves[WK_MAX_ITEM_SIZE + 1];       // by the size of an element
    void (*pads[sizeof(uint64_t) + 1])(void *job, int64_t first_row, int64_t end); // likewise

    // Each is declared in cpu/<family>/kernels.h, so that a change rebuilds that family alone.
    struct wk_reduction_kernels *reduction;
    struct wk_sorting_kernels *sorting;
    struct wk_indexing_kernels *indexing;
    struct wk_random_kernels *random;
    struct wk_lowbit_kernels *lowbit;
    struct wk_matmul_kernels *matmul;
    struct wk_nn_kernels *nn;
    struct wk_conv_kernels *conv;
    struct wk_attention_kernels *attention;
    struct wk_linalg_kernels *linalg;
    struct wk_fourier_kernels *fourier;
} wk_cpu_kernels;

typedef struct {
    const char *name;
    void (*register_kernels)(wk_cpu_kernels *kernels);
} wk_cpu_isa;

/** What the build compiled, best first, ending with "portable" and then a NULL name. */
extern const wk_cpu_isa wk_cpu_isas[];

/** The table for this processor. */
const wk_cpu_kernels *wk_cpu_best_kernels(void);
