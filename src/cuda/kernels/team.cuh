/** The threads of a block that share one result. Every thread of the block must make each of these
 *  calls, even one that has no elements.
 *
 *  A state has `empty()`, and `merge(later)`, which need not commute. */
#pragma once

#include "cuda/kernels/base.cuh"

/** The state that another lane holds. */
template <class State> INLINE State from_lane(State state, int lane) {
    static_assert(sizeof(State) % 4 == 0);
    uint32_t words[sizeof(State) / 4];
    memcpy(words, &state, sizeof state);
    UNROLL
    for (int i = 0; i < sizeof(State) / 4; i++)
        words[i] = __shfl_sync(ALL_LANES, words[i], lane & (WARP - 1));
    memcpy(&state, words, sizeof state);
    return state;
}

/** Where a partial result waits for another block. */
template <class State> INLINE State *partial_at(char *partials, uint64_t number) {
    static_assert(sizeof(State) <= WK_CUDA_STATE_BYTES);
    return reinterpret_cast<State *>(partials) + number;
}

/** Every thread's state, until the next call. */
template <class State> INLINE const State *publish(State state) {
    __shared__ State states[THREADS];
    __syncthreads();
    states[threadIdx.x] = state;
    __syncthreads();
    return states;
}

template <class State> struct Scanned { State before, total; };

struct Team {
    int log_size, size, spacing, span, member;
    int slot, slots; // this team's number in the block, and how many there are

    INLINE Team(wk_cuda_team shape)
        : log_size(shape.log_size), size(1 << log_size), spacing(1 << shape.log_spacing),
          span(spacing << log_size), member(threadIdx.x >> shape.log_spacing & (size - 1)),
          slot((threadIdx.x & (spacing - 1)) | (threadIdx.x & -span) >> log_size),
          slots(THREADS >> log_size) {}

    INLINE int span_in_warp() const { return min_of(span, WARP); }
    INLINE int step_between_warps() const { return max_of(spacing, WARP); }

    /** The thread of the team's first warp that lies in this one's lane. */
    INLINE int first_in_lane() const { return threadIdx.x & ~(span - step_between_warps()); }

    /** All the members' states in order, for member 0 alone. */
    template <class State> INLINE State merged(State state) const {
        for (int gap = spacing; gap < span_in_warp(); gap *= 2)
            state.merge(from_lane(state, own_lane() + gap));
        if (span <= WARP || size == 1) return state;
        const State *states = publish(state);
        if (member == 0)
            for (int gap = step_between_warps(); gap < span; gap += step_between_warps())
                state.merge(states[threadIdx.x + gap]);
        return state;
    }

    /** For every member, what a commutative function makes of all their numbers. */
    template <class Number, class Join> INLINE Number pooled(Number x, Join join) const {
        for (int gap = spacing; gap < span_in_warp(); gap *= 2)
            x = join(x, from_lane(x, own_lane() ^ gap));
        if (span <= WARP || size == 1) return x;
        const Number *numbers = publish(x) + first_in_lane();
        x = numbers[0];
        for (int gap = step_between_warps(); gap < span; gap += step_between_warps())
            x = join(x, numbers[gap]);
        return x;
    }

    /** For every member, the states of those before it, and of all. */
    template <class State> INLINE Scanned<State> scanned(State state) const {
        const int lane = own_lane(), place = lane & (span_in_warp() - 1);
        Scanned<State> sums = {State::empty(), state};
        if (spacing < span_in_warp()) {
            for (int gap = spacing; gap < span_in_warp(); gap *= 2) {
                State earlier = from_lane(state, lane - gap);
                earlier.merge(state);
                if (place >= gap) state = earlier;
            }
            State previous = from_lane(state, lane - spacing);
            if (place >= spacing) sums.before = previous;
            sums.total = from_lane(state, lane | (span_in_warp() - spacing));
        }
        if (span <= WARP || size == 1) return sums;

        const State *totals = publish(sums.total);
        State earlier = sums.total = State::empty();
        for (int at = first_in_lane(); at < first_in_lane() + span; at += step_between_warps()) {
            if (at == threadIdx.x) earlier = sums.total;
            sums.total.merge(totals[at]);
        }
        earlier.merge(sums.before);
        sums.before = earlier;
        return sums;
    }
};

/** A thread on its own, in place of a team. */
struct Alone {
    template <class Number, class Join> INLINE Number pooled(Number x, Join) const { return x; }
};

struct Add {
    template <class T> INLINE T operator()(T a, T b) const { return a + b; }
    template <class T> INLINE Complex<T> operator()(Complex<T> a, Complex<T> b) const {
        return {a.x + b.x, a.y + b.y};
    }
};

/** Passes over NaN. */
struct KeepGreater {
    template <class T> INLINE T operator()(T a, T b) const { return fmax(a, b); }
};

/** A running count, as a state. */
struct Tally {
    uint32_t count;
    static INLINE Tally empty() { return {0}; }
    INLINE void merge(Tally later) { count += later.count; }
};

INLINE Team whole_block() {
    static_assert(THREADS == 1 << 8);
    return Team({0, 8});
}
