/** A batch of matrix products in DTYPE, for any strides and sizes: what cuBLAS does not take.
 *
 *  A block makes one tile of the result, and each thread 4 x 4 of that, in registers. */
#include "cuda/kernels/base.cuh"

using T = DTYPE; // unsigned, for integers
constexpr int TILE = WK_CUDA_PRODUCT_TILE, TILE_K = 16, SIDE = 16, EACH = TILE / SIDE;
constexpr int LOADS = TILE * TILE_K / THREADS;
static_assert(SIDE * SIDE == THREADS);

using Panel = T[TILE_K][TILE + 1];

/** TILE lines of a factor, which are its rows or its columns, read TILE_K steps at a time. */
template <class Stored> struct Lines {
    const char *data;
    uint64_t count, line_bytes, step_bytes;
    Stored loaded[LOADS];

    /** Neighbouring threads take whichever of lines and steps are nearer in memory. */
    INLINE int line(int i) const {
        return step_bytes < line_bytes ? item(i) / TILE_K : item(i) % TILE;
    }
    INLINE int step(int i) const {
        return step_bytes < line_bytes ? item(i) % TILE_K : item(i) / TILE;
    }
    static INLINE uint32_t item(int i) { return threadIdx.x + i * THREADS; }

    INLINE void fetch(uint64_t done, uint64_t k) {
        UNROLL
        for (int i = 0; i < LOADS; i++) {
            bool is_there = line(i) < count && done + step(i) < k;
            loaded[i] =
                is_there ? load<Stored>(data + line(i) * line_bytes + (done + step(i)) * step_bytes)
                         : Stored();
        }
    }

    INLINE void share(Panel &panel) const {
        UNROLL
        for (int i = 0; i < LOADS; i++) panel[step(i)][line(i)] = convert<T>(loaded[i]);
    }
};

template <class Number> INLINE Number multiply_add(Number a, Number b, Number c) {
    if constexpr (is_float<Number>)
        return fma(a, b, c);
    else
        return a * b + c;
}

KERNEL(wk_cuda_product a) {
    __shared__ Panel lefts, rights;
    const uint32_t tiles_n = (a.n + TILE - 1) / TILE, tiles_m = (a.m + TILE - 1) / TILE;
    const uint64_t column = uint64_t(blockIdx.x % tiles_n) * TILE;
    const uint64_t row = uint64_t(blockIdx.x / tiles_n % tiles_m) * TILE;
    const Offsets<4> matrix = locate<4>(a.batch, blockIdx.x / tiles_n / tiles_m);
    Lines<Operand<1>> left = {a.left.data + matrix.of[1] + row * a.left.row_bytes, a.m - row,
                              a.left.row_bytes, a.left.column_bytes};
    Lines<Operand<2>> right = {a.right.data + matrix.of[2] + column * a.right.column_bytes,
                               a.n - column, a.right.column_bytes, a.right.row_bytes};
    const int x = threadIdx.x % SIDE, y = threadIdx.x / SIDE;

    T sums[EACH][EACH] = {};
    left.fetch(0, a.k), right.fetch(0, a.k);
    for (uint64_t done = 0; done < a.k; done += TILE_K) {
        left.share(lefts), right.share(rights);
        __syncthreads();
        left.fetch(done + TILE_K, a.k), right.fetch(done + TILE_K, a.k);
        UNROLL
        for (int step = 0; step < TILE_K; step++) {
            UNROLL
            for (int i = 0; i < EACH * EACH; i++) {
                T &sum = sums[i / EACH][i % EACH];
                sum = multiply_add(lefts[step][y + i / EACH * SIDE],
                                   rights[step][x + i % EACH * SIDE], sum);
            }
        }
        __syncthreads();
    }

    UNROLL
    for (int i = 0; i < EACH * EACH; i++) {
        uint64_t own_row = row + y + i / EACH * SIDE, own_column = column + x + i % EACH * SIDE;
        if (own_row >= a.m || own_column >= a.n) continue;
        T result = sums[i / EACH][i % EACH] * T(a.alpha);
        if (a.c.data) {
            uint64_t offset =
                matrix.of[3] + own_row * a.c.row_bytes + own_column * a.c.column_bytes;
            result =
                multiply_add(T(a.beta), convert<T>(load<Operand<0>>(a.c.data + offset)), result);
        }
        store(a.out + matrix.of[0] + (own_row * a.n + own_column) * sizeof(Operand<0>),
              convert<Operand<0>>(result));
    }
}
