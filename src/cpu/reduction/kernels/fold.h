/** The loops that reduce a tile to a pair of numbers for each of its results. They add in trees, to
 * keep rounding errors small. The reducers then combine tiles in float64. */
#pragma once

#include "base/assume.h"
#include "cpu/reduction/kernels.h"
#include "simd/max.h"
#include "simd/partial.h"

#include <stdalign.h>

void WK_REGISTER(wk_cpu_kernels *kernels);

/** A fold that needs one number leaves `second` zero, and the compiler drops it. */
typedef struct {
    vec first, second;
} pair;

/** A fold's term may multiply a result's elements by `scale`, and subtract `center`. */
typedef struct {
    vec center, scale;
} shift_and_scale;

typedef struct {
    pair (*term)(vec x, ints position, shift_and_scale origin);
    pair (*join)(pair a, pair b);
    pair (*join_in_order)(pair earlier, pair later); // the same, where knowing that saves work
    pair nothing;
    shift_and_scale origin; // for all results, unless has_own_scales
    bool has_own_scales;    // the scratch holds a center and a scale for each result
    bool has_second;        // it uses both numbers of a pair
    bool reads_whole_lines; // for a fold that waits for memory; not with has_own_scales
    bool reads_floats;      // the tile is of float32, whatever T is
} fold;

WK_INLINE int64_t item_size(fold f) { return f.reads_floats ? sizeof(float) : sizeof(stored); }

/** One number for each result, with room for a whole last vector. */
typedef struct {
    alignas(WK_CACHE_LINE) T at[WK_TILE_OUTPUTS + 4 * LANES];
} numbers;

/** Each result's center and scale, which a fold reads, and its pair, which a fold writes. */
typedef struct {
    numbers centers, scales, firsts, seconds;
} fold_scratch;

enum {
    BRANCHES = 8, // of each node of a tree of sums
    TWO_LEVELS = BRANCHES * BRANCHES,
    MAX_UNROLL = 4, // even vectors of 16 bytes then cover a cache line
};

/** Vectors that lie `pitch` bytes apart, and of which `width` lanes may be read. */
typedef struct {
    const char *data;
    int64_t pitch, width;
    ints first_positions;
    int64_t position_step;
    shift_and_scale origin;
} vectors;

WK_INLINE pair term_at(fold f, vectors in, int64_t i) {
    const void *source = in.data + i * in.pitch;
    vec x = f.reads_floats      ? vread_floats(source, in.width)
            : in.width == LANES ? vread(source)
                                : vread_first(source, in.width);
    bits positions = (bits)in.first_positions + (unsigned_T)(i * in.position_step);
    return f.term(x, (ints)positions, in.origin);
}

WK_INLINE pair four_terms(fold f, vectors in, int64_t i) {
    return f.join_in_order(f.join_in_order(term_at(f, in, i), term_at(f, in, i + 1)),
                           f.join_in_order(term_at(f, in, i + 2), term_at(f, in, i + 3)));
}

WK_INLINE pair eight_terms(fold f, vectors in, int64_t i) {
    return f.join_in_order(four_terms(f, in, i), four_terms(f, in, i + 4));
}

WK_INLINE vectors neighbour(fold f, vectors in, int64_t distance) {
    in.data += distance * LANES * item_size(f);
    return in;
}

/** Joins the terms from `done` on, which fill no tree, to the total of the others. */
WK_INLINE pair join_rest(fold f, pair total, vectors in, int64_t done, int64_t count) {
    if (f.join_in_order != f.join) { // join_in_order is cheaper, but cannot start from f.nothing
        if (!done && count) total = term_at(f, in, done++);
        for (; done < count; done++) total = f.join_in_order(total, term_at(f, in, done));
        return total;
    }
    pair rest = f.nothing;
    for (; done < count; done++) rest = f.join(rest, term_at(f, in, done));
    return f.join(total, rest);
}

/** Folds `unroll` neighbouring columns of vectors, each in the order that it would have alone. */
WK_INLINE void fold_vectors(fold f, vectors in, int64_t count, pair *totals, int unroll) {
    pair branches[MAX_UNROLL];
    const int64_t whole = count & -BRANCHES;
    WK_UNROLL
    for (int j = 0; j < unroll; j++) totals[j] = f.nothing;
    for (int64_t i = 0; i < whole;) {
        WK_UNROLL
        for (int j = 0; j < unroll; j++) branches[j] = f.nothing;
        for (int64_t end = wk_imin(i + TWO_LEVELS, whole); i < end; i += BRANCHES) {
            WK_UNROLL
            for (int j = 0; j < unroll; j++)
                branches[j] = f.join(branches[j], eight_terms(f, neighbour(f, in, j), i));
        }
        WK_UNROLL
        for (int j = 0; j < unroll; j++) totals[j] = f.join(totals[j], branches[j]);
    }
    WK_UNROLL
    for (int j = 0; j < unroll; j++)
        totals[j] = join_rest(f, totals[j], neighbour(f, in, j), whole, count);
}

WK_INLINE void write_pair(fold f, fold_scratch *scratch, int64_t at, pair result) {
    vstore(scratch->firsts.at + at, result.first);
    if (f.has_second) vstore(scratch->seconds.at + at, result.second);
}

WK_INLINE void fold_columns(fold f, wk_reduce_tile tile, fold_scratch *scratch, int64_t at,
                            int64_t width, int unroll) {
    vectors in = {tile.data + at * item_size(f), tile.pitch, width, (ints){0}, 1, f.origin};
    if (f.has_own_scales)
        in.origin = (shift_and_scale){vload_first(scratch->centers.at + at, width),
                                      vload_first(scratch->scales.at + at, width)};
    pair totals[MAX_UNROLL];
    fold_vectors(f, in, tile.count, totals, unroll);
    WK_UNROLL
    for (int64_t j = 0; j < unroll; j++) write_pair(f, scratch, at + j * LANES, totals[j]);
}

WK_INLINE pair fold_row(fold f, wk_reduce_tile tile, const fold_scratch *scratch, int64_t row) {
    vectors in = {tile.data + row * tile.pitch,
                  LANES * item_size(f),
                  LANES,
                  vlane_numbers(),
                  LANES,
                  f.origin};
    if (f.has_own_scales)
        in.origin =
            (shift_and_scale){splat(scratch->centers.at[row]), splat(scratch->scales.at[row])};
    int64_t whole = (int64_t)((uint64_t)tile.count / LANES), rest = tile.count - whole * LANES;
    pair total;
    fold_vectors(f, in, whole, &total, 1);
    if (!rest) return total;

    in.width = rest;
    pair joined = f.join(total, term_at(f, in, whole));
    mask is_there = vfirst_lanes(rest);
    return (pair){vselect(is_there, joined.first, total.first),
                  vselect(is_there, joined.second, total.second)};
}

#if WK_VECTOR_BYTES * 8 / WK_T_BITS > 16 // too many lanes for simd/shuffles.h to list
WK_INLINE vec alternate_lanes(vec a, vec b, int first) {
    T both[2 * LANES], chosen[LANES];
    vstore(both, a);
    vstore(both + LANES, b);
    for (int i = 0; i < LANES; i++) chosen[i] = both[2 * i + first];
    return vload(chosen);
}

WK_INLINE vec vevens(vec a, vec b) { return alternate_lanes(a, b, 0); }
WK_INLINE vec vodds(vec a, vec b) { return alternate_lanes(a, b, 1); }
#endif

/** Folds across the lanes of up to LANES rows at once: each round joins neighbouring lanes, which
 *  halves the vectors. That costs about one join for a row, where a row alone needs log2 LANES. */
WK_INLINE pair fold_lanes(fold f, vec *firsts, vec *seconds, int64_t rows) {
    for (int lanes = LANES; lanes > 1; lanes /= 2, rows = (rows + 1) / 2)
        for (int64_t i = 0; i < rows; i += 2) {
            int64_t next = wk_imin(i + 1, rows - 1);
            pair evens = {.first = vevens(firsts[i], firsts[next])};
            pair odds = {.first = vodds(firsts[i], firsts[next])};
            if (f.has_second) {
                evens.second = vevens(seconds[i], seconds[next]);
                odds.second = vodds(seconds[i], seconds[next]);
            }
            pair joined = f.join(evens, odds);
            firsts[i >> 1] = joined.first;
            if (f.has_second) seconds[i >> 1] = joined.second;
        }
    return (pair){firsts[0], f.has_second ? seconds[0] : (vec){0}};
}

/** Positions count from 0 in the tile. */
WK_INLINE void fold_tile(fold f, const wk_reduce_tile *given, fold_scratch *scratch) {
    const wk_reduce_tile tile = *given;
    wk_assume(tile.outputs > 0);
    int64_t at = 0;
    if (!tile.along_rows) {
        enum { BAND = MAX_UNROLL * LANES };
        if (f.reads_whole_lines && LANES * item_size(f) < WK_CACHE_LINE)
            for (; at + BAND <= tile.outputs; at += BAND)
                fold_columns(f, tile, scratch, at, LANES, MAX_UNROLL);
        for (; at + LANES <= tile.outputs; at += LANES)
            fold_columns(f, tile, scratch, at, LANES, 1);
        if (at < tile.outputs)
            fold_columns(f, tile, scratch, at, (tile.outputs - at) & (LANES - 1), 1);
        return;
    }
    for (; at < tile.outputs; at += LANES) {
        vec firsts[LANES], seconds[LANES];
        int64_t rows = wk_imin(LANES, tile.outputs - at), row = 0;
        do {
            pair lanes = fold_row(f, tile, scratch, at + row);
            firsts[row] = lanes.first;
            if (f.has_second) seconds[row] = lanes.second;
        } while (++row < rows);
        write_pair(f, scratch, at, fold_lanes(f, firsts, seconds, rows));
    }
}

/** Folds two interleaved results as one long row, and then parts the lanes. It keeps no `second`.
 */
WK_INLINE void fold_paired_tile(fold f, const wk_reduce_tile *tile, fold_scratch *scratch) {
    const wk_reduce_tile row = {.data = tile->data, .count = 2 * tile->count};
    const vec lanes = fold_row(f, row, NULL, 0).first;
    vec apart[] = {vevens(lanes, f.nothing.first), vodds(lanes, f.nothing.first)};
    write_pair(f, scratch, 0, fold_lanes(f, apart, NULL, 2));
}

// Folds that several templates use.

WK_INLINE pair identity(vec x, ints position, shift_and_scale origin) {
    (void)position;
    (void)origin;
    return (pair){.first = x};
}

WK_INLINE pair add_pairs(pair a, pair b) { return (pair){a.first + b.first, a.second + b.second}; }

/** A fold that adds its terms. */
WK_INLINE fold sum_of(pair (*term)(vec, ints, shift_and_scale), bool has_own_scales,
                      bool has_second) {
    return (fold){term, add_pairs, add_pairs, .has_own_scales = has_own_scales,
                  .has_second = has_second};
}

#if WK_T_INEXACT
WK_INLINE pair scaled(vec x, ints position, shift_and_scale origin) {
    return identity(x * origin.scale, position, origin);
}

WK_INLINE pair magnitude(vec x, ints position, shift_and_scale origin) {
    return identity(vabs(x), position, origin);
}

/** Totals are doubles. For float64 elements they are compensated: the rounding errors are summed
 * too. */
enum { HAS_ERRORS = WK_T_BITS == 64 };

WK_INLINE void add_to(double *totals, double *errors, int64_t i, double more) {
    double before = totals[i], total = before + more;
    totals[i] = total;
    if (!HAS_ERRORS) return;
    double added = total - before;
    errors[i] += (before - (total - added)) + (more - added);
}

WK_INLINE double corrected(const double *totals, const double *errors, int64_t i) {
    // The error is NaN beside a total that is not finite.
    return HAS_ERRORS && !__builtin_isnan(errors[i]) ? totals[i] + errors[i] : totals[i];
}
#endif

WK_INLINE pair max_pair(pair a, pair b) { return (pair){.first = vmax_nan(a.first, b.first)}; }

/** A fold that keeps the maximum term, or NaN. */
WK_INLINE fold max_of(pair (*term)(vec, ints, shift_and_scale)) {
    return (fold){term, max_pair, max_pair, .nothing.first = splat(LOWEST)};
}
