/** Finding some ranks of a long row. A sorted sample gives two keys that almost surely enclose
 *  them, and one pass keeps what lies between; this repeats while it pays, and the rest is sorted.
 *  The sample decides only the time: if it misleads, the whole row is sorted. */
#include "cpu/sorting/sorter.h"

#include <math.h>

typedef struct {
    const wk_sorter *sorter;
    wk_items items; // the candidates
    int64_t count;
    int64_t first, wanted; // ranks among them
    wk_key_range range;
} selection;

/** Sorts one element from each of `size` equal stretches. Its place in the stretch is pseudorandom,
 * in case the row is periodic. */
static wk_items sorted_sample(const selection *s, int64_t size) {
    wk_items sample = wk_small_items(s->sorter);
    int64_t stretch = s->count / size;
    uint64_t reach = (uint64_t)wk_imin(stretch, UINT32_MAX), state = 0;
    for (int64_t i = 0; i < size; i++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        sample.positions[i] = i * stretch + (int64_t)((state >> 32) * reach >> 32);
    }
    s->sorter->loops->pick(sample.values, s->items.values, sample.positions, size);
    wk_sort_leaves(s->sorter, sample, sample, size, 1);
    return sample;
}

/** Where a rank falls in a sample, moved to one `side` by a margin that chance seldom exceeds. */
static int64_t bound_in_sample(int64_t rank, int64_t count, int64_t size, double side) {
    const double deviations = 3.5, slack = 2; // of a binomial count; in elements
    double share = (double)rank / (double)count, expected = share * (double)size;
    return (int64_t)floor(expected + side * (deviations * sqrt(expected * (1 - share)) + slack));
}

static uint64_t key_at(const wk_sorter *sorter, wk_items items, int64_t i) {
    return sorter->loops->range(&sorter->rule, items.values + i * sorter->item_size, 1).min;
}

/** Chooses two keys around the wanted ranks. False if over half of the items would lie between. */
static bool choose_range(selection *s) {
    int64_t size = wk_imin((int64_t)1 << (wk_bit_length((uint64_t)s->count) * 2 / 3), WK_LEAF);
    int64_t low = bound_in_sample(s->first, s->count, size, -1);
    int64_t high = bound_in_sample(s->first + s->wanted, s->count, size, 1);
    if (wk_imin(high, size) - wk_imax(low, 0) > size / 2) return false;

    wk_items sample = sorted_sample(s, size);
    s->range.min = low < 0 ? 0 : key_at(s->sorter, sample, low);
    s->range.max = high >= size ? UINT64_MAX : key_at(s->sorter, sample, high);
    return true;
}

static void filter_parts(void *job, int64_t begin, int64_t end) {
    const selection *s = job;
    const wk_sorter *sorter = s->sorter;
    for (int64_t part = begin; part < end; part++) {
        int64_t start = wk_part_start(sorter, s->count, part);
        sorter->scratch[part].filtered = sorter->loops->filter(
            &sorter->rule, wk_items_from(sorter->scratch->spare, start, sorter->item_size),
            wk_items_from(s->items, start, sorter->item_size),
            wk_part_start(sorter, s->count, part + 1) - start, s->range, s->first + s->wanted);
    }
}

/** Leaves the candidates within the range in the spare. False if a wanted one is not there. */
static bool narrow(selection *s) {
    const wk_sorter *sorter = s->sorter;
    wk_parallel_for(sorter->threads, sorter->threads, 1, (double)s->count * WK_PASS_NANOSECONDS,
                    filter_parts, s);
    wk_items spare = sorter->scratch->spare;
    wk_filtered all = sorter->scratch->filtered;
    for (int part = 1; part < sorter->threads; part++) {
        wk_filtered own = sorter->scratch[part].filtered;
        wk_move_items(
            sorter, wk_items_from(spare, all.kept, sorter->item_size),
            wk_items_from(spare, wk_part_start(sorter, s->count, part), sorter->item_size),
            own.kept);
        all.below += own.below;
        all.kept += own.kept;
    }
    s->items = spare;
    s->count = all.kept;
    s->first -= all.below;
    return s->first >= 0 && s->first + s->wanted <= s->count;
}

void wk_select_items(const wk_sorter *sorter, wk_items target, wk_items row, int64_t length,
                     int64_t first, int64_t wanted) {
    const selection whole = {sorter, row, length, first, wanted, {0, 0}};
    selection s = whole;
    bool is_sorted = false;
    while (!is_sorted && s.count > WK_MAX_UNFILTERED && choose_range(&s)) {
        int64_t before = s.count;
        if (!narrow(&s)) {
            s = whole;
            break;
        }
        is_sorted = s.range.min == s.range.max;
        if (s.count > before - before / 4) break; // ties keep it from shrinking
    }
    if (!is_sorted) {
        wk_sort_items(sorter, sorter->scratch->sorted, s.items, sorter->scratch->spare, s.count);
        s.items = sorter->scratch->sorted;
    }
    wk_move_items(sorter, target, wk_items_from(s.items, s.first, sorter->item_size), wanted);
}
