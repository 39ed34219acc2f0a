#include "cpu/tiles.h"

#include <stdalign.h>

void wk_tile_read(const wk_cpu_kernels *kernels, const wk_cursor *at, int operand, wk_tile tile,
                  wk_dtype dtype, char *target) {
    alignas(WK_CACHE_LINE) char spare[WK_STAGE_BYTES];
    const wk_operand *input = &at->plan->operands[operand];
    wk_grid source = wk_cursor_grid(at, operand);

    if (input->dtype == dtype || !wk_is_dense_in(input, tile)) {
        wk_grid gathered =
            wk_dense_grid(input->dtype == dtype ? target : spare, input->dtype, tile);
        kernels->moves[wk_item_size(input->dtype)](&gathered, &source, tile.columns, tile.rows);
        source.data = gathered.data;
    }
    if (input->dtype != dtype)
        wk_cpu_cast(kernels, dtype, target, input->dtype, source.data, tile.columns * tile.rows);
}

void wk_tile_write(const wk_cpu_kernels *kernels, const wk_cursor *at, wk_tile tile, wk_dtype dtype,
                   char *source) {
    alignas(WK_CACHE_LINE) char spare[WK_STAGE_BYTES];
    const wk_operand *output = &at->plan->operands[0];
    wk_grid target = wk_cursor_grid(at, 0);

    if (output->dtype != dtype) {
        bool dense = wk_is_dense_in(output, tile);
        wk_cpu_cast(kernels, output->dtype, dense ? target.data : spare, dtype, source,
                    tile.columns * tile.rows);
        if (dense) return;
        source = spare;
    }
    wk_grid ready = wk_dense_grid(source, output->dtype, tile);
    kernels->moves[wk_item_size(output->dtype)](&target, &ready, tile.columns, tile.rows);
}

enum { MIN_SIDE = 4 }; // that a move transposes in registers

/** The dimension along which a transposed input is dense; 0 if there is none. */
static int transposed_dim(const wk_plan *plan) {
    for (int i = 1; i < plan->operand_count; i++) {
        const wk_operand *input = &plan->operands[i];
        int64_t size = wk_item_size(input->dtype);
        for (int d = 1; d < plan->ndim && input->strides[0] > size; d++)
            if (input->strides[d] == size && plan->sizes[d] >= MIN_SIDE) return d;
    }
    return 0;
}

static void swap(int64_t *values, int a, int b) {
    int64_t first = values[a];
    values[a] = values[b];
    values[b] = first;
}

bool wk_arrange_bands(const wk_plan *plan, wk_plan *banded) {
    int dim = plan->sizes[0] >= MIN_SIDE ? transposed_dim(plan) : 0;
    if (!dim) return false;
    *banded = *plan;
    swap(banded->sizes, 1, dim);
    for (int i = 0; i < plan->operand_count; i++) swap(banded->operands[i].strides, 1, dim);
    return true;
}

bool wk_arrange_longer_tiles(const wk_plan *plan, wk_plan *arranged) {
    enum { SMALL_TILE = 16 };
    if (plan->ndim < 3 || plan->sizes[0] * plan->sizes[1] > SMALL_TILE) return false;
    int dim = 2;
    while (dim < plan->ndim && plan->sizes[dim] < SMALL_TILE) dim++;
    if (dim == plan->ndim || wk_product(plan->sizes, dim + 1) > WK_STAGE_BYTES) return false;
    *arranged = *plan;
    swap(arranged->sizes, 1, dim);
    for (int i = 0; i < plan->operand_count; i++) swap(arranged->operands[i].strides, 1, dim);
    return true;
}
