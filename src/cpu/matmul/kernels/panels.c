/** The register tiles of a packed product. Each finishes its results before it stores them. */
#include "base/platform.h"
#include "cpu/matmul/kernels.h"
#include "cpu/matmul/kernels/tile.h"

#include <stdalign.h>

void WK_REGISTER(wk_cpu_kernels *kernels);

enum { FETCHED_K = 64 }; // beyond that, the processor has seen the pattern

/** The lines of the next block of weights, of which each step of k fetches a share. */
typedef struct {
    uintptr_t address, step;
} prefetch;

WK_INLINE void sum_runs(vec sums[TILE_ROWS][TILE_VECTORS], const wk_panel_block *block, int64_t row,
                        prefetch ahead, int rows, int vectors, b_format format) {
    clear_tile(sums, rows, vectors);
    const T *b = block->panel, *a[TILE_ROWS];
    WK_UNROLL
    for (int i = 0; i < rows; i++) a[i] = block->rows[row + i];
    const wk_k_run *run = block->runs, *last = run + block->run_count;
    do {
        int64_t k = run->offset;
        const int64_t end = k + run->length;
        do {
            __builtin_prefetch((const void *)ahead.address, 0, 2);
            ahead.address += ahead.step;
            vec weights[TILE_VECTORS];
            WK_UNROLL
            for (int v = 0; v < vectors; v++, b += LANES) weights[v] = vload(b);
            WK_UNROLL
            for (int i = 0; i < rows; i++) {
                const vec x = splat_factor(a[i] + k, format);
                WK_UNROLL
                for (int v = 0; v < vectors; v++)
                    sums[i][v] = add_product(x, weights[v], sums[i][v], format);
            }
        } while (++k < end);
    } while (++run < last);
}

WK_INLINE void add_rows(vec sums[TILE_ROWS][TILE_VECTORS], const T *addend, int64_t pitch, int rows,
                        int vectors, int64_t last_lanes) {
    WK_UNROLL
    for (int i = 0; i < rows; i++, addend += pitch) {
        WK_UNROLL
        for (int64_t v = 0; v < vectors - 1; v++) sums[i][v] += vload(addend + v * LANES);
        sums[i][vectors - 1] += vload_first(addend + (int64_t)(vectors - 1) * LANES, last_lanes);
    }
}

/** Applies the activation to a dense tile, and copies that to the output. */
static WK_NOINLINE void activate(const wk_panel_block *block, T *tile, T *out, int64_t rows,
                                 int64_t vectors) {
    const int64_t n = block->n, pitch = block->pitch;
    const bool lies_alike = n == pitch && n == vectors * LANES;
    block->activation((char *[]){(char *)(lies_alike ? out : tile), (char *)tile},
                      rows * vectors * LANES, 0);
    for (int64_t i = 0; !lies_alike && i < rows; i++)
        for (int64_t j = 0; j < n; j += LANES, tile += LANES)
            vstore_first(out + i * pitch + j, vload(tile), wk_imin(LANES, n - j));
}

WK_INLINE void fetch_rows(const T *first, int64_t pitch, int rows, int vectors) {
    WK_UNROLL
    for (int i = 0; i < rows; i++, first += pitch) {
        WK_UNROLL
        for (int j = 0; j < vectors * LANES; j += WK_CACHE_LINE / sizeof(T))
            __builtin_prefetch(first + j);
    }
}

/** The tile's results and residuals, and the start of the next tile's rows, arrive while it sums.
 */
WK_INLINE void fetch_for_tile(const wk_panel_block *block, int64_t row, int rows, int vectors) {
    if (block->is_cached) return;
    if (block->is_last && block->residual)
        fetch_rows(block->residual + row * block->pitch, block->pitch, rows, vectors);
    fetch_rows(block->out + row * block->pitch, block->pitch, rows, vectors);
    if (block->run_count > 1 || row + 2 * (int64_t)rows > block->m) return;
    const int64_t length = wk_imin(block->k, FETCHED_K);
    for (int i = 0; i < rows; i++)
        for (int64_t k = 0; k < length; k += WK_CACHE_LINE / sizeof(T))
            __builtin_prefetch(block->rows[row + rows + i] + block->runs->offset + k);
}

WK_INLINE void multiply_fixed(const wk_panel_block *block, int64_t row, prefetch ahead, int rows,
                              int vectors, b_format format) {
    vec sums[TILE_ROWS][TILE_VECTORS];
    fetch_for_tile(block, row, rows, vectors);
    sum_runs(sums, block, row, ahead, rows, vectors, format);
    const int64_t last_lanes = block->n - (int64_t)(vectors - 1) * LANES, pitch = block->pitch;
    T *out = block->out + row * pitch;
    add_rows(sums, block->bias ? block->bias : out, block->bias ? 0 : pitch, rows, vectors,
             last_lanes);
    if (block->is_last && block->residual)
        add_rows(sums, block->residual + row * pitch, pitch, rows, vectors, last_lanes);
    if (block->is_last && block->clamps) {
        const vec low = splat(block->low), high = splat(block->high);
        WK_UNROLL
        for (int i = 0; i < rows; i++) {
            WK_UNROLL
            for (int v = 0; v < vectors; v++) sums[i][v] = vclamp(sums[i][v], low, high);
        }
    }
    alignas(WK_CACHE_LINE) T dense[TILE_ROWS * TILE_COLUMNS];
    const bool activates = block->is_last && block->activation;
    const product_tile target = {.out = activates ? dense : out,
                                 .out_pitch = activates ? (int64_t)vectors * LANES : pitch};
    store_tile(sums, &target, rows, vectors, activates ? LANES : last_lanes);
    if (activates) activate(block, dense, out, rows, vectors);
}

/** The tiles are of even heights, since a low one runs slowly. */
WK_INLINE void multiply_rows(const wk_panel_block *block, int vectors, b_format format) {
    const int64_t tiles = wk_divide_up(block->m, TILE_ROWS),
                  bytes = (int64_t)vectors * WK_VECTOR_BYTES;
    prefetch ahead = {(uintptr_t)block->panel + (uintptr_t)(block->k * bytes),
                      (uintptr_t)wk_imin(wk_divide_up(bytes, tiles), WK_CACHE_LINE)};
    const int64_t height = block->m / tiles, higher = block->m % tiles;
    for (int64_t tile = 0, row = 0; tile < tiles; row += height + (tile++ < higher)) {
        switch (height + (tile < higher)) {
        case 1: multiply_fixed(block, row, ahead, 1, vectors, format); break;
        case 2: multiply_fixed(block, row, ahead, 2, vectors, format); break;
        case 3: multiply_fixed(block, row, ahead, 3, vectors, format); break;
        case 4: multiply_fixed(block, row, ahead, 4, vectors, format); break;
        case 5: multiply_fixed(block, row, ahead, 5, vectors, format); break;
        default: multiply_fixed(block, row, ahead, TILE_ROWS, vectors, format);
        }
        ahead.address += ahead.step * (uintptr_t)block->k;
    }
}

WK_INLINE void multiply_in_format(const wk_panel_block *block, b_format format) {
    const int64_t vectors = wk_divide_up(block->n, LANES);
    if (vectors == TILE_VECTORS)
        multiply_rows(block, TILE_VECTORS, format);
    else if (TILE_VECTORS > 3 && vectors == 3)
        multiply_rows(block, TILE_VECTORS - 1, format);
    else if (TILE_VECTORS > 2 && vectors == 2)
        multiply_rows(block, 2, format);
    else
        multiply_rows(block, 1, format);
}

static void multiply_panel(const wk_panel_block *block) { multiply_in_format(block, B_OF_T); }

static WK_UNUSED void multiply_pairs(const wk_panel_block *block) {
    multiply_in_format(block, B_OF_PAIRS);
}

void WK_REGISTER(wk_cpu_kernels *kernels) {
    kernels->matmul->multiply_panel = multiply_panel;
#if WK_ISA_AVX512
    if (wk_processor_runs("avx512_bf16")) kernels->matmul->multiply_panel_of_pairs = multiply_pairs;
#endif
}
