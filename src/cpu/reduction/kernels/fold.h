/** The loops that fold a tile into a pair of numbers for each of its results. They add in trees,
 *  so that rounding errors stay near the least possible, and reducers carry on in wider numbers. */
#pragma once

#include "base/assume.h"
#include "cpu/reduction/kernels.h"
#include "simd/greatest.h"
#include "simd/partial.h"

#include <stdalign.h>

void WK_REGISTER(wk_cpu_kernels *kernels);

/** A fold that needs one number leaves `second` zero, and the compiler drops it. */
typedef struct {
    vec first, second;
} pair;

/** What a result's elements are measured against. */
typedef struct {
    vec center, scale;
} frame;

typedef struct {
    pair (*term)(vec x, ints position, frame against);
    pair (*join)(pair a, pair b);
    pair (*join_in_order)(pair earlier, pair later); // the same, where knowing that saves work
    pair nothing;
    frame against; // for all results, unless the worksheet has a frame for each
    bool has_frames, has_second;
    bool is_light;     // it has no frames, and so little work that it should read whole cache lines
    bool reads_floats; // the tile is of float32, whatever T is
} fold;

WK_INLINE int64_t item_size(fold f) { return f.reads_floats ? sizeof(float) : sizeof(stored); }

/** One number for each result, with room for a whole last vector. */
typedef struct {
    alignas(WK_CACHE_LINE) T at[WK_TILE_OUTPUTS + 4 * LANES];
} numbers;

/** The frames that go in, and the pairs that come out. */
typedef struct {
    numbers centers, scales, firsts, seconds;
} worksheet;

enum { BRANCHES = 8, TWO_LEVELS = BRANCHES * BRANCHES, MAX_ABREAST = 4 };

/** Vectors that lie `pitch` bytes apart, and of which `width` lanes may be read. */
typedef struct {
    const char *data;
    int64_t pitch, width;
    ints first_positions;
    int64_t position_step;
    frame against;
} vectors;

WK_INLINE pair term_at(fold f, vectors in, int64_t i) {
    const void *source = in.data + i * in.pitch;
    vec x = f.reads_floats      ? vread_floats(source, in.width)
            : in.width == LANES ? vread(source)
                                : vread_first(source, in.width);
    bits positions = (bits)in.first_positions + (unsigned_T)(i * in.position_step);
    return f.term(x, (ints)positions, in.against);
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
    if (f.join_in_order != f.join) { // that one is much cheaper, but cannot start from nothing
        if (!done && count) total = term_at(f, in, done++);
        for (; done < count; done++) total = f.join_in_order(total, term_at(f, in, done));
        return total;
    }
    pair rest = f.nothing;
    for (; done < count; done++) rest = f.join(rest, term_at(f, in, done));
    return f.join(total, rest);
}

/** Folds `abreast` neighbouring columns of vectors, each in the order that it would have alone. */
WK_INLINE void fold_vectors(fold f, vectors in, int64_t count, pair *totals, int abreast) {
    pair branches[MAX_ABREAST];
    const int64_t whole = count & -BRANCHES;
    WK_UNROLL
    for (int j = 0; j < abreast; j++) totals[j] = f.nothing;
    for (int64_t i = 0; i < whole;) {
        WK_UNROLL
        for (int j = 0; j < abreast; j++) branches[j] = f.nothing;
        for (int64_t end = wk_imin(i + TWO_LEVELS, whole); i < end; i += BRANCHES) {
            WK_UNROLL
            for (int j = 0; j < abreast; j++)
                branches[j] = f.join(branches[j], eight_terms(f, neighbour(f, in, j), i));
        }
        WK_UNROLL
        for (int j = 0; j < abreast; j++) totals[j] = f.join(totals[j], branches[j]);
    }
    WK_UNROLL
    for (int j = 0; j < abreast; j++)
        totals[j] = join_rest(f, totals[j], neighbour(f, in, j), whole, count);
}

WK_INLINE void write_pair(fold f, worksheet *sheet, int64_t at, pair result) {
    vstore(sheet->firsts.at + at, result.first);
    if (f.has_second) vstore(sheet->seconds.at + at, result.second);
}

WK_INLINE void fold_columns(fold f, wk_reduce_tile tile, worksheet *sheet, int64_t at,
                            int64_t width, int abreast) {
    vectors in = {tile.data + at * item_size(f), tile.pitch, width, (ints){0}, 1, f.against};
    if (f.has_frames)
        in.against = (frame){vload_first(sheet->centers.at + at, width),
                             vload_first(sheet->scales.at + at, width)};
    pair totals[MAX_ABREAST];
    fold_vectors(f, in, tile.count, totals, abreast);
    WK_UNROLL
    for (int64_t j = 0; j < abreast; j++) write_pair(f, sheet, at + j * LANES, totals[j]);
}

WK_INLINE pair fold_row(fold f, wk_reduce_tile tile, const worksheet *sheet, int64_t row) {
    vectors in = {tile.data + row * tile.pitch,
                  LANES * item_size(f),
                  LANES,
                  vlane_numbers(),
                  LANES,
                  f.against};
    if (f.has_frames)
        in.against = (frame){splat(sheet->centers.at[row]), splat(sheet->scales.at[row])};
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
WK_INLINE void fold_tile(fold f, const wk_reduce_tile *given, worksheet *sheet) {
    const wk_reduce_tile tile = *given;
    wk_assume(tile.outputs > 0);
    int64_t at = 0;
    if (!tile.along_rows) {
        enum { BAND = MAX_ABREAST * LANES };
        if (f.is_light && LANES * item_size(f) < WK_CACHE_LINE)
            for (; at + BAND <= tile.outputs; at += BAND)
                fold_columns(f, tile, sheet, at, LANES, MAX_ABREAST);
        for (; at + LANES <= tile.outputs; at += LANES) fold_columns(f, tile, sheet, at, LANES, 1);
        if (at < tile.outputs)
            fold_columns(f, tile, sheet, at, (tile.outputs - at) & (LANES - 1), 1);
        return;
    }
    for (; at < tile.outputs; at += LANES) {
        vec firsts[LANES], seconds[LANES];
        int64_t rows = wk_imin(LANES, tile.outputs - at), row = 0;
        do {
            pair lanes = fold_row(f, tile, sheet, at + row);
            firsts[row] = lanes.first;
            if (f.has_second) seconds[row] = lanes.second;
        } while (++row < rows);
        write_pair(f, sheet, at, fold_lanes(f, firsts, seconds, rows));
    }
}

/** As one long row, in whose lanes the two results take turns. It keeps no `second`. */
WK_INLINE void fold_paired_tile(fold f, const wk_reduce_tile *tile, worksheet *sheet) {
    const wk_reduce_tile row = {.data = tile->data, .count = 2 * tile->count};
    const vec lanes = fold_row(f, row, sheet, 0).first;
    vec apart[] = {vevens(lanes, f.nothing.first), vodds(lanes, f.nothing.first)};
    write_pair(f, sheet, 0, fold_lanes(f, apart, NULL, 2));
}

// Folds that several templates use.

WK_INLINE pair as_it_is(vec x, ints position, frame against) {
    (void)position;
    (void)against;
    return (pair){.first = x};
}

WK_INLINE pair add_pairs(pair a, pair b) { return (pair){a.first + b.first, a.second + b.second}; }

/** A fold that adds its terms. */
WK_INLINE fold sum_of(pair (*term)(vec, ints, frame), bool has_frames, bool has_second) {
    return (fold){term, add_pairs, add_pairs, .has_frames = has_frames, .has_second = has_second};
}

#if WK_T_INEXACT
WK_INLINE pair scaled(vec x, ints position, frame against) {
    return as_it_is(x * against.scale, position, against);
}

WK_INLINE pair magnitude(vec x, ints position, frame against) {
    return as_it_is(vabs(x), position, against);
}

/** Totals are doubles. Where the elements are too, each has its rounding errors summed beside it.
 */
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

WK_INLINE pair greater_pair(pair a, pair b) { return (pair){.first = vgreater(a.first, b.first)}; }

/** A fold that keeps the greatest term, or NaN. */
WK_INLINE fold greatest_of(pair (*term)(vec, ints, frame)) {
    return (fold){term, greater_pair, greater_pair, .nothing.first = splat(LOWEST)};
}
