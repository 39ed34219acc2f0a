/** The sorting primitives on the CPU: their memory, and how threads share the rows. */
#include "cpu/sorting/sorter.h"
#include "tensor/primitives/sorting.h"

// With less work than this, a thread costs more to wake than it saves.
enum {
    MIN_ELEMENTS_FOR_A_THREAD = 2048,
    MIN_PART_OF_A_ROW = 16384,
};

static uint64_t infinity_bits(wk_dtype dtype) {
    switch (dtype) {
    case WK_FLOAT16: return 0x7c00;
    case WK_BFLOAT16: return 0x7f80;
    case WK_FLOAT32: return 0x7f800000;
    default: return 0x7ff0000000000000;
    }
}

static wk_key_rule key_rule_of(wk_dtype dtype, bool descending) {
    uint64_t sign = (uint64_t)1 << (8 * wk_item_size(dtype) - 1);
    uint64_t flips = (wk_dtypes[dtype].is_signed ? sign : 0) ^ (descending ? UINT64_MAX : 0);
    if (wk_category_of(dtype) == WK_FLOATING)
        return (wk_key_rule){~sign, infinity_bits(dtype), flips};
    return (wk_key_rule){UINT64_MAX, dtype == WK_BOOL ? 0 : UINT64_MAX, flips};
}

static int64_t row_length(const wk_tensor *x) { return x->ndim ? x->sizes[x->ndim - 1] : 1; }

typedef struct {
    wk_sorter sorter;
    wk_items target, source;
    int64_t length, wanted; // in a row of the source, and of the target
    int64_t first;
    const int64_t *firsts;
} sort_job;

static wk_items source_row(const sort_job *job, int64_t row) {
    return (wk_items){job->source.values + row * job->length * job->sorter.item_size, NULL, 0};
}

static wk_items target_row(const sort_job *job, int64_t row) {
    return wk_items_from(job->target, row * job->wanted, job->sorter.item_size);
}

static int64_t first_rank(const sort_job *job, int64_t row) {
    return job->firsts ? job->firsts[row] : job->first;
}

static void select_from_short_rows(const sort_job *job, const wk_sorter *sorter, int64_t begin,
                                   int64_t end) {
    wk_items sorted = wk_small_items(sorter);
    const int64_t length = job->length, wanted = job->wanted;
    for (int64_t rows; begin < end; begin += rows) {
        rows = wk_imin(2 * (int64_t)WK_MAX_UNFILTERED / length, end - begin);
        wk_sort_leaves(sorter, sorted, source_row(job, begin), length, rows);

        // The target's positions first hold the places of the wanted items among the sorted.
        wk_items target = target_row(job, begin);
        int64_t *places = target.positions;
        wk_assume(places != NULL);
        for (int64_t row = 0; row < rows; row++) {
            int64_t start = row * length + first_rank(job, begin + row);
            for (int64_t i = 0; i < wanted; i++) places[row * wanted + i] = start + i;
        }
        sorter->loops->pick(target.values, sorted.values, places, rows * wanted);
        for (int64_t i = 0; i < rows * wanted; i++) places[i] = sorted.positions[places[i]];
    }
}

static void sort_rows(const sort_job *job, const wk_sorter *sorter, int64_t begin, int64_t end) {
    bool is_whole = job->wanted == job->length;
    if (is_whole && job->length <= WK_LEAF)
        wk_sort_leaves(sorter, target_row(job, begin), source_row(job, begin), job->length,
                       end - begin);
    else if (is_whole)
        for (int64_t row = begin; row < end; row++)
            wk_sort_items(sorter, target_row(job, row), source_row(job, row),
                          sorter->scratch->spare, job->length);
    else if (job->length <= WK_MAX_UNFILTERED)
        select_from_short_rows(job, sorter, begin, end);
    else
        for (int64_t row = begin; row < end; row++)
            wk_select_items(sorter, target_row(job, row), source_row(job, row), job->length,
                            first_rank(job, row), job->wanted);
}

static void sort_rows_alone(void *shared, int64_t begin, int64_t end) {
    const sort_job *job = shared;
    wk_sorter alone = wk_acquire_scratch(&job->sorter);
    sort_rows(job, &alone, begin, end);
    wk_release_scratch(&job->sorter, &alone);
}

/** Memory that lasts until the scope is dropped, and starts a cache line. */
static void *allocate(wk_ctx *c, int64_t count, int64_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX) bytes = PTRDIFF_MAX;
    char *block = wk_ready(c) ? wk_scratch(c, bytes + WK_CACHE_LINE) : NULL;
    return block ? block + (-(uintptr_t)block & (WK_CACHE_LINE - 1)) : NULL;
}

static wk_items allocate_row(wk_ctx *c, const sort_job *job) {
    char *values = allocate(c, job->length, job->sorter.item_size);
    return (wk_items){values, allocate(c, job->length, sizeof(int64_t)), 0};
}

static bool allocate_scratch(wk_ctx *c, sort_job *job, bool shares_rows) {
    wk_sort_scratch *scratch = allocate(c, job->sorter.threads, sizeof *scratch);
    bool selects = job->wanted < job->length && job->length > WK_MAX_UNFILTERED;
    for (int i = 0; scratch && i < job->sorter.threads; i++) {
        wk_sort_scratch *own = &scratch[i];
        atomic_init(&own->is_taken, false);
        if (job->length > WK_LEAF) {
            int64_t bins = (int64_t)1 << wk_bin_bits(job->length);
            own->bin_sizes = allocate(c, bins, sizeof *own->bin_sizes);
            own->buckets = allocate(c, bins, sizeof *own->buckets);
        }
        if (shares_rows && i > 0) continue;
        if (selects || job->length > WK_LEAF) own->spare = allocate_row(c, job);
        if (selects) own->sorted = allocate_row(c, job);
    }
    job->sorter.scratch = scratch;
    return wk_ready(c);
}

static bool sort(wk_ctx *c, wk_tensor *values, wk_tensor *positions, const wk_tensor *source,
                 const wk_ranks *ranks) {
    const struct wk_sorting_kernels *kernels = wk_cpu_best_kernels()->sorting;
    int64_t size = wk_item_size(source->dtype), count = wk_tensor_numel(source);
    sort_job job = {
        .sorter = {&kernels->by_size[size], kernels->network,
                   key_rule_of(source->dtype, ranks->descending), size, NULL, 1},
        .target = {wk_tensor_data(values), (int64_t *)wk_tensor_data(positions), 0},
        .source = {wk_tensor_data(source), NULL, 0},
        .length = row_length(source),
        .wanted = row_length(values),
        .first = ranks->first,
        .firsts = ranks->firsts ? (const int64_t *)wk_tensor_data(ranks->firsts) : NULL,
    };

    // Giving each thread whole rows is cheapest, unless there are too few rows to share evenly.
    int64_t rows = count / job.length;
    int64_t for_rows = wk_imin(wk_imin(rows, count / MIN_ELEMENTS_FOR_A_THREAD), c->threads);
    int64_t for_parts = wk_imin(job.length / MIN_PART_OF_A_ROW, c->threads);
    bool shares_rows = for_parts > for_rows || (for_parts > 1 && for_parts == for_rows &&
                                                rows < 4 * for_rows && rows % for_rows);
    job.sorter.threads = (int)wk_imax(shares_rows ? for_parts : for_rows, 1);

    size_t mark = c->scope_count;
    if (!allocate_scratch(c, &job, shares_rows)) return false;
    bool filters = job.wanted < job.length / 8 && job.length > WK_LEAF;
    double nanoseconds = (double)count * (filters ? WK_PASS_NANOSECONDS : WK_SORT_NANOSECONDS);
    wk_storage *storages[] = {values->storage, positions->storage, source->storage};
    wk_cpu_work work = wk_cpu_begin(c, nanoseconds, storages, WK_COUNT_OF(storages));
    if (shares_rows)
        sort_rows(&job, &job.sorter, 0, rows);
    else
        wk_parallel_for(job.sorter.threads, rows, 1, nanoseconds, sort_rows_alone, &job);
    wk_cpu_end(work);
    wk_scope_drop(c, mark);
    return true;
}

typedef struct {
    const wk_sorting_loops *loops;
    wk_key_rule rule;
    int64_t *counts;
    const char *sorted, *values;
    int64_t item_size, length, values_in_row;
    bool right;
} search_job;

static void search_range(void *shared, int64_t begin, int64_t end) {
    const search_job *job = shared;
    for (int64_t row = begin / job->values_in_row, stop; begin < end; row++, begin = stop) {
        stop = wk_imin((row + 1) * job->values_in_row, end);
        job->loops->search(&job->rule, job->counts + begin,
                           job->sorted + row * job->length * job->item_size, job->length,
                           job->values + begin * job->item_size, stop - begin, job->right);
    }
}

static bool search(wk_ctx *c, wk_tensor *counts, const wk_tensor *sorted, const wk_tensor *values,
                   bool right) {
    int64_t size = wk_item_size(sorted->dtype), length = row_length(sorted);
    int64_t count = wk_tensor_numel(values);
    search_job job = {
        .loops = &wk_cpu_best_kernels()->sorting->by_size[size],
        .rule = key_rule_of(sorted->dtype, false),
        .counts = (int64_t *)wk_tensor_data(counts),
        .sorted = wk_tensor_data(sorted),
        .values = wk_tensor_data(values),
        .item_size = size,
        .length = length,
        .values_in_row = count / (wk_tensor_numel(sorted) / length),
        .right = right,
    };
    double nanoseconds = (double)count * wk_bit_length((uint64_t)length);
    wk_storage *storages[] = {counts->storage, sorted->storage, values->storage};
    wk_cpu_work work = wk_cpu_begin(c, nanoseconds, storages, WK_COUNT_OF(storages));
    wk_parallel_for(c->threads, count, WK_GRANULE, nanoseconds, search_range, &job);
    wk_cpu_end(work);
    return true;
}

const struct wk_sorting_primitives wk_cpu_sorting = {.sort = sort, .search = search};
