/** The least and the greatest, with and without their positions. A NaN beats any number.
 *
 *  All of them find the greatest of keys. Flipping some of an element's bits reverses its order, or
 *  gives an unsigned integer that of a signed one. */
#include "cpu/reduction/kernels/fold.h"

enum { KEYS, POSITIONS };

// Narrower lanes could not count a tile's positions.
#if WK_T_BITS >= 32 && !WK_T_HALF
#define HAS_POSITIONS true
#else
#define HAS_POSITIONS false
#endif

#define TOP_BIT ((unsigned_T)((unsigned_T)1 << (WK_T_BITS - 1)))

static unsigned_T flips_for(const wk_partials *partials, const wk_reduction *task) {
    bool is_min = task->kind == WK_REDUCE_MIN || task->kind == WK_REDUCE_ARGMIN;
    unsigned_T reversal = wk_category_of(WK_T_DTYPE) == WK_FLOATING ? TOP_BIT : (unsigned_T)-1;
    return (is_min ? reversal : 0) ^ (wk_dtypes[partials->dtype].is_signed ? 0 : TOP_BIT);
}

WK_INLINE vec flip(vec x, vec flips) { return (vec)((bits)x ^ (bits)flips); }

WK_INLINE pair key(vec x, ints position, frame against) {
    return (pair){flip(x, against.center), (vec)position};
}

static WK_NOINLINE void fold_keys(const wk_reduce_tile *tile, unsigned_T flips, worksheet *sheet) {
    fold greatest = greatest_of(key);
    greatest.against.center = (vec)splat_bits(flips);
    if (HAS_POSITIONS && tile->is_paired)
        fold_paired_tile(greatest, tile, sheet);
    else
        fold_tile(greatest, tile, sheet);
}

static WK_NOINLINE void keep_greatest(wk_partials *into, const T *rivals) {
    T *keys = into->fields[KEYS];
    for (int64_t i = 0; i < into->outputs; i += LANES) {
        vec rival = vload(rivals + i);
        vstore(keys + i, into->seen ? vgreater(vload(keys + i), rival) : rival);
    }
}

static void absorb_values(wk_partials *into, const wk_reduce_tile *tile, const wk_reduction *task) {
    worksheet sheet;
    fold_keys(tile, flips_for(into, task), &sheet);
    keep_greatest(into, sheet.firsts.at);
}

static void merge_values(wk_partials *into, const wk_partials *from) {
    keep_greatest(into, from->fields[KEYS]);
}

static void finish(wk_partials *done, const wk_reduction *task) {
    T *keys = done->fields[KEYS];
    vec flips = (vec)splat_bits(flips_for(done, task));
    for (int64_t i = 0; i < done->outputs; i += LANES)
        vstore(keys + i, flip(vload(keys + i), flips));
}

#if WK_T_FLOAT && !WK_T_HALF
static void absorb_norm(wk_partials *into, const wk_reduce_tile *tile, const wk_reduction *task) {
    (void)task;
    worksheet sheet;
    fold_tile(greatest_of(magnitude), tile, &sheet);
    keep_greatest(into, sheet.firsts.at);
}
#endif

#if HAS_POSITIONS
WK_INLINE pair choose(mask m, pair a, pair b) {
    return (pair){vselect(m, a.first, b.first), vselect(m, a.second, b.second)};
}

WK_INLINE mask vbeats(vec a, vec b) { return (mask)(~vle(a, b) & veq(b, b)); }

WK_INLINE pair first_greatest(pair a, pair b) {
    mask is_earlier = vlt_ints((ints)b.second, (ints)a.second);
    return choose((mask)(vbeats(b.first, a.first) | (is_earlier & ~vbeats(a.first, b.first))), b,
                  a);
}

WK_INLINE pair greatest_in_order(pair a, pair b) { return choose(vbeats(b.first, a.first), b, a); }

WK_INLINE bool beats(T a, T b) { return !(a <= b) & !is_nan(b); }

/** Tiles follow the order in memory, which need not be that of the positions. */
WK_INLINE bool replaces(T rival, int64_t its_position, T holder, int64_t position) {
    bool wins = beats(rival, holder), loses = beats(holder, rival);
    return wins | (!loses & (its_position < position));
}

static WK_NOINLINE void merge_positions(wk_partials *into, const wk_partials *from) {
    T *restrict keys = into->fields[KEYS];
    int64_t *restrict positions = into->fields[POSITIONS];
    const T *rivals = from->fields[KEYS];
    const int64_t *their_positions = from->fields[POSITIONS];
    for (int64_t i = 0, count = into->outputs; i < count; i++) {
        T rival = rivals[i], holder = keys[i];
        int64_t its_position = their_positions[i], position = positions[i];
        bool wins = replaces(rival, its_position, holder, position);
        keys[i] = wins ? rival : holder;
        positions[i] = wins ? its_position : position;
    }
}

/** Keeps each lane's position beside its key. */
static void follow_positions(wk_partials *into, const wk_reduce_tile *tile, unsigned_T flips) {
    fold best = {
        key,
        first_greatest,
        greatest_in_order,
        .nothing = {splat(LOWEST), (vec)splat_bits(INT32_MAX)},
        .against.center = (vec)splat_bits(flips),
        .has_second = true,
    };
    worksheet sheet;
    fold_tile(best, tile, &sheet);

    alignas(WK_CACHE_LINE) int64_t room[WK_TILE_OUTPUTS];
    int64_t *positions = into->seen ? room : into->fields[POSITIONS];
    int64_t first = tile->first_position, step = tile->position_step;
    const signed_T *found = (const signed_T *)sheet.seconds.at;
    for (int64_t i = 0, count = tile->outputs; i < count; i++)
        positions[i] = first + found[i] * step;
    if (into->seen)
        merge_positions(into, &(wk_partials){.fields = {sheet.firsts.at, room}});
    else
        keep_greatest(into, sheet.firsts.at);
}

WK_INLINE mask matches(const T *row, vec wanted, bool wants_nan) {
    vec x = vload(row);
    return wants_nan ? (mask)~veq(x, x) : veq(x, wanted);
}

/** In those `lanes` of a row of at least a vector. If another thread has changed the row, its last
 *  place will do. */
WK_INLINE int64_t search(const T *row, int64_t count, mask lanes, vec wanted, bool wants_nan) {
    int64_t at = 0;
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

/** Where result i has its first element that equals `wanted`, which becomes that element. */
WK_INLINE int64_t place_of(const wk_reduce_tile *tile, int64_t i, T *wanted) {
    const int shift = tile->is_paired;
    const T *row = (const T *)(tile->data + (shift ? 0 : i * tile->pitch));
    const ints strangers = (vlane_numbers() ^ (signed_T)i) & (signed_T)shift;
    const mask lanes = vlt_ints(strangers, (ints)splat_bits(1));
    const int64_t count = tile->count << shift;
    const int64_t at = is_nan(*wanted) ? search(row, count, lanes, splat(0), true)
                                       : search(row, count, lanes, splat(*wanted), false);
    *wanted = row[at]; // a zero keeps its sign
    return at >> shift;
}

/** In long rows it is quicker to find the key first, and then its place if it is a record. */
static void search_for_positions(wk_partials *into, const wk_reduce_tile *tile, unsigned_T flips) {
    T *keys = into->fields[KEYS];
    int64_t *positions = into->fields[POSITIONS];
    vec flipped = (vec)splat_bits(flips);
    worksheet sheet;
    fold_keys(tile, flips, &sheet);
    for (int64_t i = 0; i < tile->outputs; i++) {
        T rival = sheet.firsts.at[i];
        if (into->seen && !replaces(rival, tile->first_position, keys[i], positions[i])) continue;
        T element = flip(splat(rival), flipped)[0];
        int64_t position = tile->first_position + place_of(tile, i, &element) * tile->position_step;
        if (into->seen && !replaces(rival, position, keys[i], positions[i])) continue;
        keys[i] = flip(splat(element), flipped)[0];
        positions[i] = position;
    }
}

static void absorb_positions(wk_partials *into, const wk_reduce_tile *tile,
                             const wk_reduction *task) {
    if ((tile->along_rows || tile->is_paired) && tile->count >= 16 * LANES)
        search_for_positions(into, tile, flips_for(into, task));
    else
        follow_positions(into, tile, flips_for(into, task));
}
#endif

static void register_for(const wk_reducer *(*reducers)[WK_DTYPE_END], wk_dtype dtype) {
    static const wk_reducer values = {
        absorb_values, merge_values, finish, 1, .cost = 1, .takes_pairs = HAS_POSITIONS};
    reducers[WK_REDUCE_MIN][dtype] = reducers[WK_REDUCE_MAX][dtype] = &values;
#if HAS_POSITIONS
    static const wk_reducer positions = {
        absorb_positions,        merge_positions, finish,          2,
        {WK_NO_DTYPE, WK_INT64}, .cost = 2,       .rereads = true, .takes_pairs = true};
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
