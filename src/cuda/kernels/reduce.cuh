/** The reduction OPERATION. With a factor it sums products, which is how a matrix meets a vector.
 *
 *  A team takes one result, or one pack of neighbouring results. Where those are too few to fill
 *  the device, the grid's rows share their elements, and the block that ends last merges what all
 *  have left, always in the same order. */
#include "cuda/kernels/reducers.cuh"

using State = OPERATION;
using Input = Operand<WK_CUDA_INPUT>;
using Factor = Operand<WK_CUDA_FACTOR>;
using Result = Operand<WK_CUDA_RESULT>;
using Home = Offsets<WK_CUDA_C + 1>;

constexpr bool HAS_FACTOR = OPTIONS & WK_CUDA_HAS_FACTOR;
constexpr int RESULTS = OPTIONS & WK_CUDA_PACKS_RESULTS ? WIDTH : 1, ALONG = WIDTH / RESULTS;
constexpr int LOADS = WK_CUDA_LOADS(ALONG);

template <class Value> INLINE Value term(Input x, Factor factor) {
    if constexpr (!HAS_FACTOR)
        return convert<Value>(x);
    else if constexpr (T_INT)
        return Unsigned<sizeof(Value)>(x) * Unsigned<sizeof(Value)>(factor);
    else
        return convert<Value>(x) * convert<Value>(factor);
}

/** Takes in `count` packs, a team's width apart. */
INLINE void absorb_packs(const wk_cuda_reduction &a, const Home &home, Index first, int step,
                         int count, State (&states)[RESULTS]) {
    using Inputs = Unit<Input, WK_CUDA_INPUT>;
    using Factors = Unit<Factor, WK_CUDA_FACTOR>;
    Offsets<2> places[LOADS] = {};
    if (a.reduced.ndim == 1) {
        UNROLL
        for (int i = 0; i < LOADS; i++)
            places[i] = {{(first + i * step) * Index(a.reduced.dims[0].strides[0]),
                          (first + i * step) * Index(a.reduced.dims[0].strides[1])}};
    } else {
        UNROLL
        for (int i = 0; i < LOADS; i++)
            if (i < count) places[i] = locate<2>(a.reduced, first + i * step);
    }

    Inputs inputs[LOADS] = {};
    Factors factors[LOADS] = {};
    UNROLL
    for (int i = 0; i < LOADS; i++) {
        if (i >= count) break;
        inputs[i] = load<Inputs>(a.input + home.of[0] + places[i].of[0]);
        if constexpr (HAS_FACTOR)
            factors[i] = load<Factors>(a.factor + home.of[1] + places[i].of[1]);
    }

    UNROLL
    for (int result = 0; result < RESULTS; result++) {
        Batch<T, LOADS * ALONG> batch;
        batch.count = count * ALONG;
        UNROLL
        for (int i = 0; i < LOADS * ALONG; i++) {
            int pack = i / ALONG, lane = i % ALONG;
            batch.items[i] = term<T>(inputs[pack].get(result + lane), factors[pack].get(lane));
            batch.positions[i] = places[pack].of[1] + lane * Index(a.lane_strides[1]);
        }
        states[result].absorb(batch);
    }
}

INLINE void absorb_tail(const wk_cuda_reduction &a, const Home &home, State &state) {
    Batch<T, ALONG> batch = {};
    batch.count = a.tail;
    UNROLL
    for (int i = 0; i < ALONG - 1; i++) {
        if (i >= batch.count) break;
        Index element = a.reduced.count * ALONG + i, position = element * a.lane_strides[1];
        Factor factor = HAS_FACTOR ? load<Factor>(a.factor + home.of[1] + position) : Factor();
        batch.items[i] =
            term<T>(load<Input>(a.input + home.of[0] + element * sizeof(Input)), factor);
        batch.positions[i] = position;
    }
    state.absorb(batch);
}

/** Loads what another block of this launch has stored, bypassing this multiprocessor's cache. */
INLINE State load_fresh(const State *source) {
    using Word = Unsigned<(alignof(State) < 8 ? 4 : 8)>;
    Word words[sizeof(State) / sizeof(Word)];
    UNROLL
    for (int i = 0; i < sizeof(State) / sizeof(Word); i++)
        words[i] = __ldcg(reinterpret_cast<const Word *>(source) + i);
    return bit_cast<State>(words);
}

/** Whether all the other rows of the grid have left their partial results. */
INLINE bool ends_last(unsigned int *ticket) {
    __shared__ bool is_last;
    __threadfence();
    __syncthreads();
    if (threadIdx.x == 0) is_last = atomicInc(ticket, gridDim.y - 1) == gridDim.y - 1; // back to 0
    __syncthreads();
    __threadfence();
    return is_last;
}

template <class First, class Second>
INLINE void write(const wk_cuda_reduction &a, const Home &home, int lane,
                  Results<First, Second> all) {
    if constexpr (HAS_FACTOR && T_FLOAT) {
        all.first *= a.alpha;
        Index offset = home.of[WK_CUDA_C] + lane * a.lane_strides[WK_CUDA_C];
        if (a.c) all.first += a.beta * convert<double>(load<Result>(a.c + offset));
    }
    using Other = Nth<is_same<Second, int64_t>, Result, int64_t>;
    Index at = home.of[WK_CUDA_RESULT] + lane * a.lane_strides[WK_CUDA_RESULT];
    if (a.results[0]) static_cast<Result *>(a.results[0])[at] = convert<Result>(all.first);
    if (a.results[1]) static_cast<Other *>(a.results[1])[at] = convert<Other>(all.second);
}

KERNEL(wk_cuda_reduction a) {
    const Team team(a.team);
    const Index unit = Index(blockIdx.x) * team.slots + team.slot;
    const bool is_needed = unit < Index(a.kept.count), leads = is_needed && team.member == 0;
    const Home home = locate<WK_CUDA_C + 1>(a.kept, is_needed ? unit : 0);
    State states[RESULTS];
    UNROLL
    for (int i = 0; i < RESULTS; i++) states[i] = State::empty();

    const Index end = is_needed ? a.reduced.count : 0, reach = LOADS * team.size;
    Index first = blockIdx.y * reach + team.member;
    for (; first + (reach - team.size) < end; first += gridDim.y * reach)
        absorb_packs(a, home, first, team.size, LOADS, states);
    if (first < end)
        absorb_packs(a, home, first, team.size, ((end - first - 1) >> team.log_size) + 1, states);
    if constexpr (ALONG > 1)
        if (a.tail && leads && blockIdx.y == 0) absorb_tail(a, home, states[0]);
    UNROLL
    for (int i = 0; i < RESULTS; i++) states[i] = team.merged(states[i]);

    if (gridDim.y > 1) {
        auto partial_of = [&](uint32_t row, int i) {
            return partial_at<State>(a.partials, (row * a.kept.count + unit) * RESULTS + i);
        };
        UNROLL
        for (int i = 0; i < RESULTS; i++) {
            if (leads) *partial_of(blockIdx.y, i) = states[i];
            states[i] = State::empty();
        }
        if (!ends_last(a.tickets + blockIdx.x)) return;
        for (uint32_t row = team.member; is_needed && row < gridDim.y; row += team.size) {
            UNROLL
            for (int i = 0; i < RESULTS; i++) states[i].merge(load_fresh(partial_of(row, i)));
        }
        UNROLL
        for (int i = 0; i < RESULTS; i++) states[i] = team.merged(states[i]);
    }
    UNROLL
    for (int i = 0; i < RESULTS; i++)
        if (leads) write(a, home, i, states[i].finish(a));
}
