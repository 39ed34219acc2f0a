/** How a team of threads iterates over its chunk of a line, a tile at a time. */
#pragma once

#include "cuda/kernels/batch.cuh"

/** Each thread holds up to N elements of a tile: a run of them, or else packs that alternate with
 *  the other members'. */
template <int N, bool IN_RUNS> struct Line {
    const wk_cuda_lines &a;
    const Team team;
    const int64_t number, begin, end;
    int64_t start; // of the line, in elements

    INLINE Line(const wk_cuda_lines &a)
        : a(a), team(a.team), number(int64_t(blockIdx.x) * team.slots + team.slot),
          begin(blockIdx.y * a.chunk_length), end(min_of(begin + a.chunk_length, a.length)) {
        start = number * a.length;
        if (!PACKED && a.inner > 1) start = number / a.inner * a.inner * (a.length - 1) + number;
    }

    INLINE bool is_needed() const { return number < a.count; }
    INLINE int tile_length() const { return N * team.size; }
    INLINE bool is_one_tile() const { return a.length <= tile_length(); }

    /** Of this thread's element i, from the start of the tile. */
    INLINE int position(int i) const {
        if constexpr (IN_RUNS) return team.member * N + i;
        return (i / WIDTH * team.size + team.member) * WIDTH + i % WIDTH;
    }

    INLINE int64_t offset(int64_t tile, int i) const {
        return start + (tile + position(i)) * (PACKED ? 1 : a.inner);
    }

    /** Only runs may end within a pack. */
    INLINE int count_in(int64_t tile) const {
        int left = is_needed() ? min_of<int64_t>(end - tile, tile_length()) - position(0) : 0;
        if (left <= 0) return 0;
        return IN_RUNS ? min_of(left, N) : (((left - 1) / WIDTH >> team.log_size) + 1) * WIDTH;
    }

    template <class T, class Stored> INLINE Batch<T, N> read(int64_t tile) const {
        const Stored *input = static_cast<const Stored *>(a.input);
        Batch<T, N> batch;
        batch.count = count_in(tile);
        Unit<Stored, 0> packs[N / WIDTH] = {};
        UNROLL
        for (int i = 0; i < N; i += WIDTH) {
            if (i + WIDTH <= batch.count) {
                packs[i / WIDTH] = load<Unit<Stored, 0>>(input + offset(tile, i));
            } else if constexpr (IN_RUNS) {
                UNROLL
                for (int j = 0; j < WIDTH - 1; j++)
                    if (i + j < batch.count) packs[i / WIDTH].set(j, input[offset(tile, i + j)]);
            }
        }
        UNROLL
        for (int i = 0; i < N; i++) batch.items[i] = convert<T>(packs[i / WIDTH].get(i % WIDTH));
        return batch;
    }

    /** Stores value(i) for each of the thread's elements, in order. */
    template <class Stored, class Value>
    INLINE void write(void *target, int64_t tile, int count, Value value) const {
        Stored *result = static_cast<Stored *>(target);
        UNROLL
        for (int i = 0; i < N; i += WIDTH) {
            if (i >= count) break;
            Unit<Stored, 0> pack;
            UNROLL
            for (int j = 0; j < WIDTH; j++) pack.set(j, convert<Stored>(value(i + j)));
            if (!IN_RUNS || i + WIDTH <= count) {
                store(result + offset(tile, i), pack);
            } else {
                UNROLL
                for (int j = 0; j < WIDTH - 1; j++)
                    if (i + j < count) result[offset(tile, i + j)] = pack.get(j);
            }
        }
    }

    template <class State> INLINE void store_partial(State state) const {
        if (is_needed() && team.member == 0)
            *partial_at<State>(a.partials, number * gridDim.y + blockIdx.y) = state;
    }

    /** Merges the first pass's partial results for the line's first `chunks`. Every thread gets it.
     */
    template <class State> INLINE State merged_partials(int chunks) const {
        State state = State::empty();
        int share = (chunks + team.size - 1) >> team.log_size;
        int stop = is_needed() ? min_of(chunks, (team.member + 1) * share) : 0;
        for (int chunk = team.member * share; chunk < stop; chunk++)
            state.merge(*partial_at<State>(a.partials, number * gridDim.y + chunk));
        return team.scanned(state).total;
    }

    /** Gives every thread the state of the whole line; in a first pass, that of its chunk. */
    template <class State, class T, class Stored> INLINE State measured() const {
        if (gridDim.y > 1 && !a.is_first_pass) return merged_partials<State>(gridDim.y);
        State state = State::empty();
        for (int64_t tile = begin; tile < end; tile += tile_length())
            if (Batch<T, N> batch = read<T, Stored>(tile); batch.count) state.absorb(batch);
        state = team.scanned(state).total;
        if (a.is_first_pass) store_partial(state);
        return state;
    }
};
