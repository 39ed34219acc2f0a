/** The steps of the scatters in cuda/scatter.c. OPTIONS is the combiner, and Operand<0> a place. */
#include "cuda/kernels/lookup.cuh"

using Place = Operand<0>;
using Spot = Offsets<WK_CUDA_STEP + 1>;

template <class T> INLINE T combined(T there, T x) {
    constexpr bool ADDS = OPTIONS == WK_CUDA_ADD, MULTIPLIES = OPTIONS == WK_CUDA_MULTIPLY;
    if constexpr (T_BOOL) {
        bool a = convert<bool>(there), b = convert<bool>(x);
        return {ADDS || OPTIONS == WK_CUDA_KEEP_GREATEST ? a || b : a && b};
    } else if constexpr (T_COMPLEX) {
        if (ADDS) return {there.x + x.x, there.y + x.y};
        return {there.x * x.x - there.y * x.y, there.x * x.y + there.y * x.x};
    } else if constexpr (ADDS || MULTIPLIES) {
        using Wrapping = Nth<T_INT, T, uint64_t>;
        return ADDS ? Wrapping(there) + Wrapping(x) : Wrapping(there) * Wrapping(x);
    } else {
        return x != x || (OPTIONS == WK_CUDA_KEEP_LEAST ? x < there : x > there) ? x : there;
    }
}

template <class Elements> INLINE Elements combined_elements(Elements there, Elements x) {
    if constexpr (OPTIONS != WK_CUDA_REPLACE) {
        Elements result;
        UNROLL
        for (int i = 0; i < WIDTH; i++) result.set(i, combined(there.get(i), x.get(i)));
        return result;
    }
    return x;
}

INLINE Element *entry_at(const wk_cuda_lookup &a, const Spot &spot, int64_t position) {
    return reinterpret_cast<Element *>(a.table + spot.of[WK_CUDA_TABLE] + position * a.axis_bytes);
}

INLINE Element listed_at(const wk_cuda_lookup &a, const Spot &spot, Index further = 0) {
    return load<Element>(a.list + spot.of[WK_CUDA_LIST] + further);
}

/** False for a bad index, which is then reported. */
INLINE bool find_position(const wk_cuda_lookup &a, const Spot &spot, int64_t &position) {
    position = load<int64_t>(a.indices + spot.of[WK_CUDA_INDEX]);
    return settle(a, position, spot.of[WK_CUDA_STEP]);
}

/** The walk leaves out the dimensions along which elements collide, and each thread goes down them.
 */
INLINE void in_turn(const wk_cuda_scatter &a, const Spot &start) {
    for (Index turn = 0; turn < Index(a.colliding.count); turn++) {
        Spot spot = locate<WK_CUDA_STEP + 1>(a.colliding, turn);
        UNROLL
        for (int i = 0; i <= WK_CUDA_STEP; i++) spot.of[i] += start.of[i];
        Element x = listed_at(a.lookup, spot);
        if (int64_t position; find_position(a.lookup, spot, position)) {
            Element *entry = entry_at(a.lookup, spot, position);
            *entry = combined_elements(*entry, x);
        }
    }
}

/** Where the order cannot matter: all that collide are the same, or they are integers. */
template <class T = DTYPE> INLINE void at_once(const wk_cuda_scatter &a, const Spot &spot) {
    Unit<T, 0> x = listed_at(a.lookup, spot);
    int64_t position;
    if (!find_position(a.lookup, spot, position)) return;
    Element *entry = entry_at(a.lookup, spot, position);
    if constexpr (OPTIONS == WK_CUDA_REPLACE)
        *entry = x;
    else if constexpr (OPTIONS == WK_CUDA_ADD)
        atomicAdd(reinterpret_cast<Unsigned<sizeof(T)> *>(entry), Unsigned<sizeof(T)>(x.get(0)));
    else if constexpr (OPTIONS == WK_CUDA_KEEP_LEAST)
        atomicMin(reinterpret_cast<T *>(entry), x.get(0));
    else
        atomicMax(reinterpret_cast<T *>(entry), x.get(0));
}

INLINE Index *claim_on(const wk_cuda_scatter &a, const Spot &spot, int64_t position) {
    Index group = spot.of[WK_CUDA_SLOT] / Index(a.colliding.count);
    return static_cast<Index *>(a.places) + group * a.lookup.reporter.fault.size + position;
}

/** Of the slots that go to one position, the last has the highest number. */
INLINE void claim(const wk_cuda_scatter &a, const Spot &spot) {
    if (int64_t position; find_position(a.lookup, spot, position))
        atomicMax(claim_on(a, spot, position), spot.of[WK_CUDA_SLOT]);
}

INLINE void if_claimed(const wk_cuda_scatter &a, const Spot &spot) {
    Element x = listed_at(a.lookup, spot);
    int64_t position = load<int64_t>(a.lookup.indices + spot.of[WK_CUDA_INDEX]);
    if (settle(a.lookup, position) && *claim_on(a, spot, position) == spot.of[WK_CUDA_SLOT])
        *entry_at(a.lookup, spot, position) = x;
}

/** A bad index gets the place after the last. */
INLINE void list_places(const wk_cuda_scatter &a, const Spot &spot) {
    int64_t position;
    if (!find_position(a.lookup, spot, position)) position = a.lookup.reporter.fault.size;
    static_cast<Place *>(a.places)[spot.of[WK_CUDA_SLOT]] = position;
}

/** The places are sorted within each group, and the first thread of a run combines all of it. The
 *  walk does not move the list along the dimensions in which elements collide. */
INLINE void by_runs(const wk_cuda_scatter &a, const Spot &spot) {
    constexpr int LOADS = 8;
    const Place *places = static_cast<const Place *>(a.places);
    const Index length = a.colliding.count, first = spot.of[WK_CUDA_SLOT], rank = first % length;
    const Index end = first - rank + length;
    const Place place = places[first];
    if (place >= uint64_t(a.lookup.reporter.fault.size)) return;
    auto arriving = [&](Index turn) {
        return listed_at(a.lookup, spot, locate<1>(a.colliding, turn).of[WK_CUDA_LIST]);
    };
    Element *entry = entry_at(a.lookup, spot, place);
    if constexpr (OPTIONS == WK_CUDA_REPLACE) {
        if (first + 1 == end || places[first + 1] != place) *entry = arriving(a.order[first]);
        return;
    }

    if (rank && places[first - 1] == place) return;
    Element total = *entry;
    Index slot = first;
    for (; slot + LOADS <= end && places[slot + LOADS - 1] == place; slot += LOADS) {
        Index orders[LOADS];
        Element terms[LOADS];
        UNROLL
        for (int i = 0; i < LOADS; i++) orders[i] = a.order[slot + i];
        UNROLL
        for (int i = 0; i < LOADS; i++) terms[i] = arriving(orders[i]);
        UNROLL
        for (int i = 0; i < LOADS; i++) total = combined_elements(total, terms[i]);
    }
    for (; slot < end && places[slot] == place; slot++)
        total = combined_elements(total, arriving(a.order[slot]));
    *entry = total;
}

KERNEL(wk_cuda_scatter a) {
    if (uint64_t number = thread_number(); number < a.lookup.walk.count)
        OPERATION(a, locate<WK_CUDA_STEP + 1>(a.lookup.walk, number));
}
