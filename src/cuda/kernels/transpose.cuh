/** A copy through tiles in shared memory, so that both its loads and its stores are coalesced. */
#include "cuda/kernels/base.cuh"

constexpr int SIDE = WK_CUDA_TRANSPOSE_TILE, STEP = THREADS / SIDE;

KERNEL(wk_cuda_transpose a) {
    __shared__ Operand<0> square[SIDE][SIDE + 1]; // a column lies in all the banks
    const Offsets<4> corner = locate<4>(a.squares, blockIdx.x);
    const int columns = min_of<uint64_t>(SIDE, a.columns - corner.of[2]);
    const int rows = min_of<uint64_t>(SIDE, a.rows - corner.of[3]);
    const int along = threadIdx.x % SIDE, first = threadIdx.x / SIDE;

    const char *source = a.source + corner.of[1] + along * sizeof(Operand<1>);
    Operand<1> loaded[SIDE / STEP];
    UNROLL
    for (int i = 0; i < SIDE / STEP; i++)
        if (int column = first + i * STEP; along < rows && column < columns)
            loaded[i] = load<Operand<1>>(source + column * a.source_column_bytes);
    UNROLL
    for (int i = 0; i < SIDE / STEP; i++)
        if (int column = first + i * STEP; along < rows && column < columns)
            square[column][along] = convert<Operand<0>>(loaded[i]);
    __syncthreads();

    char *target = a.target + corner.of[0] + along * sizeof(Operand<0>);
    UNROLL
    for (int i = 0; i < SIDE / STEP; i++)
        if (int row = first + i * STEP; along < columns && row < rows)
            store(target + row * a.target_row_bytes, square[along][row]);
}
