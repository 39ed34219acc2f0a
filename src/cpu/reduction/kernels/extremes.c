/** Min and max, with and without their positions. A NaN beats any number.
 *
 *  All of them find the maximum of keys. Flipping some of an element's bits reverses its order, or
 *  gives an unsigned integer that of a signed one. */
#include "cpu/reduction/kernels/fold.h"

enum { KEYS, POSITIONS };

// Narrower lanes could not count a tile's positions, so they can only search for them.
#if WK_T_BITS >= 32 && !WK_T_HALF
#define HAS_POSITIONS true
#else
#define HAS_POSITIONS false
#endif

#define TOP_BIT ((unsigned_T)((unsigned_T)1 << (WK_T_BITS - 1)))

static unsigned_T flips_for(const wk_partials *partials, const wk_reduction *problem) {
    bool is_min = problem->kind == WK_REDUCE_MIN || problem->kind == WK_REDUCE_ARGMIN;
    unsigned_T reversal = wk_category_of(WK_T_DTYPE) == WK_FLOATING ? TOP_BIT : (unsigned_T)-1;
    return (is_min ? reversal : 0) ^ (wk_dtypes[partials->dtype].is_signed ? 0 : TOP_BIT);
}

WK_INLINE vec flip(vec x, vec flips) { return (vec)((bits)x ^ (bits)flips); }

WK_INLINE pair key(vec x, ints position, shift_and_scale origin) {
    return (pair){flip(x, origin.center), (vec)position};
}

static WK_NOINLINE void fold_keys(const wk_reduce_tile *tile, unsigned_T flips,
                                  fold_scratch *scratch) {
    fold maximum = max_of(key);
    maximum.origin.center = (vec)splat_bits(flips);
    if (HAS_POSITIONS && tile->is_paired)
        fold_paired_tile(maximum, tile, scratch);
    else
        fold_tile(maximum, tile, scratch);
}

static WK_NOINLINE void keep_max(wk_partials *into, const T *candidates) {
    T *keys = into->fields[KEYS];
    for (int64_t i = 0; i < into->outputs; i += LANES) {
        vec candidate = vload(candidates + i);
        vstore(keys + i, into->seen ? vmax_nan(vload(keys + i), candidate) : candidate);
    }
}

static void absorb_values(wk_partials *into, const wk_reduce_tile *tile,
                          const wk_reduction *problem) {
    fold_scratch scratch;
    fold_keys(tile, flips_for(into, problem), &scratch);
    keep_max(into, scratch.firsts.at);
}

static void merge_values(wk_partials *into, const wk_partials *from) {
    keep_max(into, from->fields[KEYS]);
}

static void finish(wk_partials *done, const wk_reduction *problem) {
    T *keys = done->fields[KEYS];
    vec flips = (vec)splat_bits(flips_for(done, problem));
    for (int64_t i = 0; i < done->outputs; i += LANES)
        vstore(keys + i, flip(vload(keys + i), flips));
}

#if WK_T_FLOAT && !WK_T_HALF
static void absorb_norm(wk_partials *into, const wk_reduce_tile *tile,
                        const wk_reduction *problem) {
    (void)problem;
    fold_scratch scratch;
    fold_tile(max_of(magnitude), tile, &scratch);
    keep_max(into, scratch.firsts.at);
}
#endif

#if !WK_T_HALF
WK_INLINE bool beats(T a, T b) { return !(a <= b) & !is_nan(b); }

/** Tiles follow the order in memory, which need not be that of the positions. */
WK_INLINE bool replaces(T candidate, int64_t its_position, T current, int64_t position) {
    bool wins = beats(candidate, current), loses = beats(current, candidate);
    return wins | (!loses & (its_position < position));
}

static WK_NOINLINE void merge_positions(wk_partials *into, const wk_partials *from) {
    T *restrict keys = into->fields[KEYS];
    int64_t *restrict positions = into->fields[POSITIONS];
    const T *candidates = from->fields[KEYS];
    const int64_t *their_positions = from->fields[POSITIONS];
    for (int64_t i = 0, count = into->outputs; i < count; i++) {
        T candidate = candidates[i], current = keys[i];
        int64_t its_position = their_positions[i], position = positions[i];
        bool wins = replaces(candidate, its_position, current, position);
        keys[i] = wins ? candidate : current;
        positions[i] = wins ? its_position : position;
    }
}

#if HAS_POSITIONS
WK_INLINE pair choose(mask m, pair a, pair b) {
    return (pair){vselect(m, a.first, b.first), vselect(m, a.second, b.second)};
}

WK_INLINE mask vbeats(vec a, vec b) { return (mask)(~vle(a, b) & veq(b, b)); }

WK_INLINE pair first_max(pair a, pair b) {
    mask is_earlier = vlt_ints((ints)b.second, (ints)a.second);
    return choose((mask)(vbeats(b.first, a.first) | (is_earlier & ~vbeats(a.first, b.first))), b,
                  a);
}

WK_INLINE pair max_in_order(pair a, pair b) { return choose(vbeats(b.first, a.first), b, a); }

/** Keeps each lane's position beside its key. */
static void follow_positions(wk_partials *into, const wk_reduce_tile *tile, unsigned_T flips) {
    fold best = {
        key,
        first_max,
        max_in_order,
        .nothing = {splat(LOWEST), (vec)splat_bits(INT32_MAX)},
        .origin.center = (vec)splat_bits(flips),
        .has_second = true,
    };
    fold_scratch scratch;
    fold_tile(best, tile, &scratch);

    alignas(WK_CACHE_LINE) int64_t room[WK_TILE_OUTPUTS];
    int64_t *positions = into->seen ? room : into->fields[POSITIONS];
    int64_t first = tile->first_position, step = tile->position_step;
    const signed_T *found = (const signed_T *)scratch.seconds.at;
    for (int64_t i = 0, count = tile->outputs; i < count; i++)
        positions[i] = first + found[i] * step;
    if (into->seen)
        merge_positions(into, &(wk_partials){.fields = {scratch.firsts.at, room}});
    else
        keep_max(into, scratch.firsts.at);
}
#endif

WK_INLINE mask matches(const T *row, vec wanted, bool wants_nan) {
    vec x = vload(row);
    return wants_nan ? (mask)~veq(x, x) : veq(x, wanted);
}

/** The first place of `wanted` in those `lanes` of a row. If
 * another thread has removed that value, it returns the last place. */
WK_INLINE int64_t search(const T *row, int64_t count, mask lanes, vec wanted, bool wants_nan) {
    int64_t at = 0;
    if (!HAS_POSITIONS && count < LANES) {
        while (at < count - 1 && row[at] != wanted[0]) at++;
        return at;
    }
    for (; at + 4 * LANES <= count; at += 4 * LANES) {
        mask any = matches(row + at, wanted, wants_nan);
        for (int i = 1; i < 4; i++) any |= matches(row + at + i * LANES, wanted, wants_nan);
        if (vfirst_lane(any & lanes) < LANES) break;
    }
    for (;; at += LANES) {
        at = wk_imin(at, count - LANES);
        int lane = vfirst_lane(matches(row + at, wanted, wants_nan) & lanes);
        if (lane < LANES || at == count - LANES) return at + wk_imin(lane, LANES - 1);
    }
}

/** The place of result i's first element that equals `wanted`. It copies that element to `wanted`.
 */
WK_INLINE int64_t place_of(const wk_reduce_tile *tile, int64_t i, T *wanted) {
    const int shift = tile->is_paired;
    const T *row = (const T *)(tile->data + (shift ? 0 : i * tile->pitch));
    const ints of_other_result = (vlane_numbers() ^ (signed_T)i) & (signed_T)shift;
    const mask lanes = vlt_ints(of_other_result, (ints)splat_bits(1));
    const int64_t count = tile->count << shift;
    const int64_t at = is_nan(*wanted) ? search(row, count, lanes, splat(0), true)
                                       : search(row, count, lanes, splat(*wanted), false);
    *wanted = row[at]; // a zero keeps its sign
    return at >> shift;
}

/** In long rows it is quicker to find the maximum alone, and to search for its place only if it
 * beats the best so far. */
static void search_for_positions(wk_partials *into, const wk_reduce_tile *tile, unsigned_T flips) {
    T *keys = into->fields[KEYS];
    int64_t *positions = into->fields[POSITIONS];
    vec flipped = (vec)splat_bits(flips);
    fold_scratch scratch;
    fold_keys(tile, flips, &scratch);
    for (int64_t i = 0; i < tile->outputs; i++) {
        T candidate = scratch.firsts.at[i];
        if (into->seen && !replaces(candidate, tile->first_position, keys[i], positions[i]))
            continue;
        T element = flip(splat(candidate), flipped)[0];
        int64_t position = tile->first_position + place_of(tile, i, &element) * tile->position_step;
        if (into->seen && !replaces(candidate, position, keys[i], positions[i])) continue;
        keys[i] = flip(splat(element), flipped)[0];
        positions[i] = position;
    }
}

enum { MIN_VECTORS_TO_SEARCH = 16 }; // in a shorter row, the second pass costs more than it saves

static void absorb_positions(wk_partials *into, const wk_reduce_tile *tile,
                             const wk_reduction *problem) {
#if HAS_POSITIONS
    if (!(tile->along_rows || tile->is_paired) || tile->count < MIN_VECTORS_TO_SEARCH * LANES) {
        follow_positions(into, tile, flips_for(into, problem));
        return;
    }
#endif
    search_for_positions(into, tile, flips_for(into, problem));
}
#endif

static void register_for(const wk_reducer *(*reducers)[WK_DTYPE_END], wk_dtype dtype) {
    static const wk_reducer values = {
        absorb_values, merge_values, finish, 1, .cost = 1, .takes_pairs = HAS_POSITIONS};
    reducers[WK_REDUCE_MIN][dtype] = reducers[WK_REDUCE_MAX][dtype] = &values;
#if !WK_T_HALF
    static const wk_reducer positions = {absorb_positions,
                                         merge_positions,
                                         finish,
                                         2,
                                         {WK_NO_DTYPE, WK_INT64},
                                         .cost = 2,
                                         .rereads = true,
                                         .takes_pairs = HAS_POSITIONS,
                                         .needs_long_rows = !HAS_POSITIONS};
    reducers[WK_REDUCE_ARGMIN][dtype] = reducers[WK_REDUCE_ARGMAX][dtype] = &positions;
#endif
#if WK_T_FLOAT && !WK_T_HALF
    static const wk_reducer norm = {absorb_norm, merge_values, NULL, 1, .cost = 1};
    reducers[WK_REDUCE_NORM_INF][dtype] = &norm;
#endif
}

void WK_REGISTER(wk_cpu_kernels *kernels) {
    register_for(kernels->reduction->reducers, WK_T_DTYPE);
#if WK_T_INT
    register_for(kernels->reduction->reducers, WK_T_DTYPE - WK_INT8 + WK_UINT8);
#endif
}
