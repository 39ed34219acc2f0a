#include "cpu/reduction/tiling.h"

enum {
    SHORTEST_ROW = 5, // shorter ones are transposed, which the moves do with shuffles
    SMALL_TILE = 256, // elements; with fewer, finding a tile costs more than reducing it
    MIN_ROWS = 16,    // of a tile, where the processor's prefetchers can still follow them all
    CACHED_ROWS = 32, // the same where the caches hold the tensor
    CACHED_BYTES = 16 << 20,
    MAX_ROWS = 256,
    MAX_WORK_ITEMS = 256, // to keep that many threads busy
    TASK_ELEMENTS = 1 << 15,
    CHUNK_ELEMENTS = 96, // for each result, so that merging chunks is little of the work
};

static int64_t size_of(const wk_cut *cut) { return cut->axes->sizes[cut->dim]; }

/** Going along a dimension of stride 0 reads nothing new, so it counts as the outermost. */
static uint64_t distance_of(const wk_cut *cut) {
    return (uint64_t)cut->axes->strides[cut->dim] - 1;
}

static void cut_longest_dim(wk_cut *cut) {
    for (int d = 1; d < cut->axes->ndim && size_of(cut) < SMALL_TILE; d++)
        if (cut->axes->sizes[d] > size_of(cut)) cut->dim = d;
}

/** The innermost dimension of each kind, unless those are too short to fill a tile. */
static void choose_dims(wk_tiling *t) {
    bool kept_is_inner = distance_of(&t->kept) < distance_of(&t->reduced);
    wk_cut *inner = kept_is_inner ? &t->kept : &t->reduced;
    wk_cut *outer = kept_is_inner ? &t->reduced : &t->kept;
    if (size_of(inner) * size_of(outer) < SMALL_TILE) cut_longest_dim(outer);
    if (size_of(inner) * size_of(outer) < SMALL_TILE) cut_longest_dim(inner);

    kept_is_inner = distance_of(&t->kept) < distance_of(&t->reduced);
    int64_t kept = size_of(&t->kept), reduced = size_of(&t->reduced);
    bool is_short = kept < SHORTEST_ROW || reduced < SHORTEST_ROW;
    t->along_rows = is_short ? reduced >= kept : !kept_is_inner;
}

/** Whether two results' elements take turns for some vectors on end, as a complex tensor's do. */
static bool are_pairs(const wk_reduction *problem, int64_t lanes) {
    return problem->kept.sizes[0] == 2 && problem->kept.strides[0] == 1 &&
           problem->reduced.strides[0] == 2 && problem->reduced.sizes[0] >= 4 * lanes;
}

/** Into runs of about equal length, which is a multiple of `unit` and at most `most` rounded up. */
static void cut_runs(wk_cut *cut, int64_t most, int64_t unit) {
    int64_t size = size_of(cut);
    cut->length = size;
    cut->across = 1;
    if (size > most) {
        cut->length = wk_divide_up(wk_divide_up(size, wk_divide_up(size, most)), unit) * unit;
        cut->across = wk_divide_up(size, cut->length);
    }
    cut->runs = cut->across;
    for (int d = 0; d < cut->axes->ndim; d++)
        if (d != cut->dim) cut->runs *= cut->axes->sizes[d];
}

/** Down the columns, each tile ends with a pass over all its results, so more rows are cheaper. But
 *  rows that are a large power of two apart compete for the same sets of the L1 cache. */
static int64_t least_rows_of_columns(const wk_tiling *t, int64_t item_size) {
    int64_t pitch = t->reduced.axes->strides[t->reduced.dim] * item_size;
    bool is_cached = t->kept.axes->count * t->reduced.axes->count <= CACHED_BYTES / item_size;
    return !t->is_staged && is_cached && pitch % 1024 ? CACHED_ROWS : MIN_ROWS;
}

static void size_tiles(wk_tiling *t, int64_t item_size, int64_t lanes, bool must_fit) {
    const int64_t room = WK_TILE_BYTES >> __builtin_ctzll((uint64_t)item_size);
    if (t->is_paired) {
        cut_runs(&t->kept, 2, 1);
        cut_runs(&t->reduced, WK_TILE_VECTORS * lanes / 2, 4 * lanes);
    } else if (t->along_rows) {
        // Gathering reads whole cache lines, so it takes several rows' parts of each at once.
        bool shares_lines = t->is_staged && distance_of(&t->kept) < distance_of(&t->reduced);
        int64_t longest = WK_TILE_VECTORS * lanes;
        if (must_fit) longest = wk_imin(longest, shares_lines ? room / 4 : room);
        cut_runs(&t->reduced, longest, 8 * lanes);
        if (size_of(&t->kept) == 1) {
            cut_runs(&t->kept, 1, 1);
            return;
        }
        int64_t rows = wk_imax(room / t->reduced.length, must_fit ? 1 : MIN_ROWS);
        int64_t unit = rows >= lanes ? lanes : 1;
        cut_runs(&t->kept, wk_imin(rows, WK_TILE_OUTPUTS) / unit * unit, unit);
    } else {
        int64_t widest = WK_TILE_OUTPUTS;
        while (t->is_staged && widest * wk_imin(size_of(&t->reduced), MIN_ROWS) > room) widest /= 2;
        cut_runs(&t->kept, widest, wk_imin(widest, WK_CACHE_LINE));
        int64_t rows = wk_imax(room / t->kept.length / 8 * 8, least_rows_of_columns(t, item_size));
        cut_runs(&t->reduced, wk_imin(rows, MAX_ROWS), 8);
    }
}

static int64_t count_chunks(const wk_tiling *t, int64_t elements) {
    int64_t tasks = wk_imin(elements / TASK_ELEMENTS, MAX_WORK_ITEMS);
    int64_t most = wk_imin(t->reduced.runs, t->reduced.axes->count / CHUNK_ELEMENTS);
    int64_t chunks = wk_imin(tasks / t->kept.runs, most);
    // A power of two divides evenly among the usual counts of threads.
    return chunks < 2 ? 1 : INT64_C(1) << (63 - __builtin_clzll((uint64_t)chunks));
}

void wk_plan_tiles(wk_tiling *t, const wk_reduction *problem, const wk_reducer *reducer,
                   wk_dtype dtype, bool converts, int threads) {
    int shift = __builtin_ctzll((uint64_t)wk_item_size(dtype));
    int64_t lanes = wk_cpu_best_kernels()->vector_bytes >> (shift + wk_is_half(dtype));
    t->kept = (wk_cut){.axes = &problem->kept};
    t->reduced = (wk_cut){.axes = &problem->reduced};
    t->is_paired = reducer->takes_pairs && !converts && are_pairs(problem, lanes);
    t->along_rows = false;
    if (!t->is_paired) choose_dims(t);
    const wk_cut *row = t->along_rows ? &t->reduced : &t->kept;
    t->is_staged = converts || (size_of(row) > 1 && row->axes->strides[row->dim] != 1);

    size_tiles(t, wk_item_size(dtype), lanes, t->is_staged || reducer->rereads);

    int64_t elements = problem->kept.count * problem->reduced.count;
    t->chunks = 1;
    if (elements < TASK_ELEMENTS) return;
    t->chunks = count_chunks(t, elements);
    int64_t parts = threads / (t->chunks * t->kept.runs);
    int64_t unit = t->along_rows ? 1 : WK_CACHE_LINE;
    if (parts > 1 && t->kept.length >= 2 * unit)
        cut_runs(&t->kept, wk_imax(wk_divide_up(t->kept.length, parts), unit), unit);
}

void wk_limit_outputs(wk_tiling *t, int64_t most) {
    if (t->kept.length > most) cut_runs(&t->kept, most, 1);
}
