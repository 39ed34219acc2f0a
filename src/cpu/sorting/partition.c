/** Sorting a long row: a stable radix partition, from the top, until the pieces are leaves.
 *
 *  The range of the keys is cut into many equal bins, and neighbouring bins are joined into buckets
 *  of about one size, so that the uneven keys of floats need no more passes than even ones. A
 *  bucket has either a small share of the elements or one bin's share of the range, which bounds
 *  the depth on any input. */
#include "cpu/sorting/sorter.h"

typedef struct {
    const wk_sorter *sorter;
    wk_items target, source, spare;
    int64_t count;
    wk_binning binning;
    int64_t buckets;
    int64_t starts[WK_MAX_BUCKETS + 1];
} partition;

typedef enum { MEASURE, COUNT, SCATTER } pass;

typedef struct {
    const partition *p;
    pass kind;
} pass_job;

static void pass_over_parts(void *job, int64_t begin, int64_t end) {
    const partition *p = ((pass_job *)job)->p;
    const wk_sorter *s = p->sorter;
    for (int64_t part = begin; part < end; part++) {
        wk_sort_scratch *own = &s->scratch[part];
        int64_t start = wk_part_start(s, p->count, part);
        int64_t count = wk_part_start(s, p->count, part + 1) - start;
        wk_items items = wk_items_from(p->source, start, s->item_size);
        switch (((pass_job *)job)->kind) {
        case MEASURE: own->range = s->loops->range(&s->rule, items.values, count); break;
        case COUNT:
            memset(own->bin_sizes, 0, (size_t)p->binning.bins * sizeof(int64_t));
            s->loops->count(&s->rule, items.values, count, p->binning, own->bin_sizes);
            break;
        case SCATTER:
            s->loops->scatter(&s->rule,
                              (wk_buckets){p->target, p->count, s->scratch->buckets, own->next},
                              items, count, p->binning);
        }
    }
}

static void run_pass(const partition *p, pass kind) {
    int threads = p->sorter->threads;
    wk_parallel_for(threads, threads, 1, (double)p->count * WK_SORT_NANOSECONDS, pass_over_parts,
                    &(pass_job){p, kind});
}

static wk_key_range measure(const partition *p) {
    run_pass(p, MEASURE);
    wk_key_range all = p->sorter->scratch->range;
    for (int part = 1; part < p->sorter->threads; part++) {
        wk_key_range own = p->sorter->scratch[part].range;
        if (own.min < all.min) all.min = own.min;
        if (own.max > all.max) all.max = own.max;
    }
    return all;
}

/** Joins bins while they hold at most `capacity` together, and tells each part where it writes. */
static void form_buckets(partition *p, int64_t capacity) {
    wk_sort_scratch *scratch = p->sorter->scratch;
    const int parts = p->sorter->threads;
    int64_t placed = 0;
    p->buckets = 0;
    for (int64_t bin = 0, end; bin < p->binning.bins; bin = end) {
        int64_t held = 0;
        for (end = bin; end < p->binning.bins; end++) {
            int64_t size = 0;
            for (int part = 0; part < parts; part++) size += scratch[part].bin_sizes[end];
            if (held && size && held + size > capacity) break;
            held += size;
            scratch->buckets[end] = (uint16_t)p->buckets;
        }
        p->starts[p->buckets] = placed;
        for (int part = 0; part < parts; part++) {
            scratch[part].next[p->buckets] = placed;
            for (int64_t i = bin; i < end; i++) placed += scratch[part].bin_sizes[i];
        }
        p->buckets++;
    }
    p->starts[p->buckets] = placed;
}

static void sort_bucket(const partition *p, const wk_sorter *sorter, int64_t bucket) {
    int64_t start = p->starts[bucket], count = p->starts[bucket + 1] - start;
    wk_items items = wk_items_from(p->target, start, sorter->item_size);
    if (count <= WK_LEAF) {
        wk_sort_leaves(sorter, items, items, count, 1);
        return;
    }
    // Each thread keeps to one share of the spare, which stays in its cache.
    int64_t share = (sorter->scratch - p->sorter->scratch) * (p->count / p->sorter->threads);
    wk_items spare = wk_items_from(p->spare, share, sorter->item_size);
    wk_assume(spare.positions != NULL);
    wk_move_items(sorter, spare, items, count);
    wk_sort_items(sorter, items, spare, spare, count);
}

/** Whether a bucket is so large that one thread sorting it would keep the others waiting. */
static bool needs_team(const partition *p, int64_t bucket) {
    int64_t count = p->starts[bucket + 1] - p->starts[bucket];
    return p->sorter->threads > 1 && count > WK_LEAF && count > p->count / p->sorter->threads / 2;
}

static void sort_buckets(void *job, int64_t begin, int64_t end) {
    const partition *p = job;
    wk_sorter alone = wk_acquire_scratch(p->sorter);
    for (int64_t bucket = begin; bucket < end; bucket++)
        if (!needs_team(p, bucket)) sort_bucket(p, &alone, bucket);
    wk_release_scratch(p->sorter, &alone);
}

void wk_sort_items(const wk_sorter *sorter, wk_items target, wk_items source, wk_items spare,
                   int64_t count) {
    wk_assume(target.positions != NULL);
    if (count <= WK_LEAF) {
        wk_sort_leaves(sorter, target, source, count, 1);
        return;
    }
    partition p = {
        .sorter = sorter, .target = target, .source = source, .spare = spare, .count = count};
    wk_key_range range = measure(&p);
    if (range.min == range.max) {
        wk_move_items(sorter, target, source, count);
        return;
    }
    p.binning = wk_binning_of(range, wk_bin_bits(count));
    run_pass(&p, COUNT);

    // Any two neighbouring buckets hold more than the capacity, so there are at most
    // WK_MAX_BUCKETS.
    bool has_bucket_for_each_key = !p.binning.shift && p.binning.bins <= WK_MAX_BUCKETS;
    int64_t capacity = wk_imax(WK_LEAF, count / (WK_MAX_BUCKETS / 2) + 1);
    form_buckets(&p, has_bucket_for_each_key ? 0 : capacity);
    run_pass(&p, SCATTER);
    if (has_bucket_for_each_key) return;

    wk_parallel_for(sorter->threads, p.buckets, 1, (double)count * WK_SORT_NANOSECONDS,
                    sort_buckets, &p);
    for (int64_t bucket = 0; bucket < p.buckets; bucket++)
        if (needs_team(&p, bucket)) sort_bucket(&p, sorter, bucket);
}
