/** layer_norm of DTYPE, or without OPTIONS rms_norm. A line of one tile is read only once. */
#include "cuda/kernels/lines.cuh"
#include "cuda/kernels/moments.cuh"

using T = Computed<DTYPE>;
using Measure = Spread<T, OPTIONS != 0>;
constexpr int ITEMS = WK_CUDA_LINE_ITEMS(sizeof(T));

/** 1 / sqrt(variance + eps), in the measure's units, where eps itself may be out of range. */
INLINE T inverse_spread(const Measure &measure, double eps) {
    double variance = measure.sound_squares() / measure.count;
    if (measure.leaps == 0) return rsqrt(variance + eps);
    double root = sqrt(variance), floor = sqrt(fabs(eps)) * measure.scale();
    double spread = eps < 0 ? sqrt(root - floor) * sqrt(root + floor) : hypot(root, floor);
    // Only a constant line has so small a spread, and it must become zeros, not NaN.
    return spread > 0 && spread < 1 / double(Measure::LEAP) ? Measure::LEAP : 1 / spread;
}

struct Rule {
    T scale, mean, rest_of_mean, inverse;

    INLINE Rule(const Measure &measure, double eps)
        : scale(measure.scale()), mean(measure.mean), rest_of_mean(measure.mean - double(mean)),
          inverse(inverse_spread(measure, eps)) {}

    INLINE void apply(const Line<ITEMS, false> &line, int64_t tile,
                      const Batch<T, ITEMS> &batch) const {
        const T *weight = static_cast<const T *>(line.a.weight);
        const T *bias = static_cast<const T *>(line.a.bias);
        Unit<T, 0> weights = {}, biases = {};
        line.write<DTYPE>(line.a.result, tile, batch.count, [&](int i) {
            if (i % WIDTH == 0 && weight)
                weights = load<Unit<T, 0>>(weight + tile + line.position(i));
            if (i % WIDTH == 0 && bias) biases = load<Unit<T, 0>>(bias + tile + line.position(i));
            T x = (fma(batch.items[i], scale, -mean) - rest_of_mean) * inverse;
            T factor = weight ? weights.get(i % WIDTH) : 1;
            return bias ? fma(x, factor, biases.get(i % WIDTH)) : x * factor;
        });
    }
};

KERNEL(wk_cuda_lines a) {
    const Line<ITEMS, false> line(a);
    if (line.is_one_tile()) {
        const Batch<T, ITEMS> batch = line.read<T, DTYPE>(0);
        return Rule(Measure::of(batch, line.team, a.length), a.eps).apply(line, 0, batch);
    }
    const Rule rule(line.measured<Measure, T, DTYPE>(), a.eps);
    if (a.is_first_pass) return;
    for (int64_t tile = line.begin; tile < line.end; tile += line.tile_length())
        rule.apply(line, tile, line.read<T, DTYPE>(tile));
}
