#include "cpu/pointwise/float64.h"

#include "cpu/primitives.h"

bool wk_map_as_float64(const wk_pointwise *row, wk_dtype dtype, char *const *operands,
                       int64_t count, unsigned repeated) {
    enum { BLOCK = 256 }; // elements; the blocks of all operands fit in the L1 cache
    _Alignas(WK_CACHE_LINE) double blocks[WK_MAX_OPERANDS][BLOCK];
    const wk_cpu_kernels *kernels = wk_cpu_best_kernels();
    const int64_t size = wk_item_size(dtype);
    char *widened[WK_MAX_OPERANDS] = {(char *)blocks[0]};
    for (int64_t start = 0; start < count; start += BLOCK) {
        const int64_t length = wk_imin(BLOCK, count - start);
        for (int k = 1; k <= row->tensors + row->scalars; k++) {
            widened[k] = (char *)blocks[k];
            if (repeated >> k & 1 || k > row->tensors)
                blocks[k][0] = *(const float *)operands[k];
            else
                wk_cpu_cast(kernels, WK_FLOAT64, blocks[k], dtype, operands[k] + start * size,
                            length);
        }
        kernels->pointwise[row->id][WK_FLOAT64](widened, length, repeated);
        wk_cpu_cast(kernels, dtype, operands[0] + start * size, WK_FLOAT64, blocks[0], length);
    }
    return true;
}
