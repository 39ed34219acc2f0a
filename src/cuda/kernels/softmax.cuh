/** softmax of DTYPE, or with OPTIONS its logarithm. A line of one tile is read only once. */
#include "cuda/kernels/lines.cuh"
#include "cuda/kernels/moments.cuh"

using T = Computed<DTYPE>;
constexpr bool TAKES_LOG = OPTIONS;
constexpr int ITEMS = WK_CUDA_LINE_ITEMS(sizeof(T));

INLINE void finish_one_tile(const wk_cuda_lines &a, const Line<ITEMS, false> &line) {
    Batch<T, ITEMS> batch = line.read<T, DTYPE>(0);
    T peak = -infinity<T>();
    batch.each([&](T x, int) { peak = fmax(peak, x); });
    peak = line.team.pooled(peak, KeepGreater());
    batch.each([&](T x, int i) { batch.items[i] = TAKES_LOG ? x - peak : exp(x - peak); });
    T sum = line.team.pooled(batch.sum<T>([](T x) { return TAKES_LOG ? exp(x) : x; }), Add());
    T last = TAKES_LOG ? log(sum) : 1 / sum;
    line.write<DTYPE>(a.result, 0, batch.count, [&](int i) {
        return TAKES_LOG ? batch.items[i] - last : batch.items[i] * last;
    });
}

KERNEL(wk_cuda_lines a) {
    const Line<ITEMS, false> line(a);
    if (line.is_one_tile()) return finish_one_tile(a, line);

    const auto powers = line.measured<Exponentials<T>, T, DTYPE>();
    if (a.is_first_pass) return;
    T sum = T(powers.sum) + (powers.peak - powers.peak); // NaN, if the peak is infinite
    T last = TAKES_LOG ? log(sum) : 1 / sum;
    for (int64_t tile = line.begin; tile < line.end; tile += line.tile_length()) {
        const Batch<T, ITEMS> batch = line.read<T, DTYPE>(tile);
        line.write<DTYPE>(a.result, tile, batch.count, [&](int i) {
            T gap = batch.items[i] - powers.peak;
            return TAKES_LOG ? gap - last : exp(gap) * last;
        });
    }
}
