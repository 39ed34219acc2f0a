/** Passes over long rows: what partitioning, selection and searching do with each element. */
#include "cpu/pointwise/kernels/loops.h"
#include "cpu/sorting/key.h"

enum {
    CHUNK = 512,   // elements whose keys are worked out together, ahead of a scalar loop
    SEARCHES = 64, // that go in step, so that their loads overlap
};

// Counts within a chunk, in lanes no wider than they must be.
#if WK_T_BITS == 8
typedef uint16_t tally;
#else
typedef T tally;
#endif

static wk_key_range range(const wk_key_rule *rule, const void *values, int64_t count) {
    return range_of(narrow_rule(rule), values, count);
}

static WK_NOINLINE void find_bins(const wk_key_rule *rule, uint16_t *restrict bins, const T *values,
                                  int64_t count, wk_binning binning) {
    const key_rule narrow = narrow_rule(rule);
    const T last = (T)(binning.bins - 1);
    for (int64_t i = 0; i < count; i++) {
        T bin = bin_of(narrow, binning, values[i]);
        bins[i] = (uint16_t)(bin < last ? bin : last);
    }
}

static void count_bins(const wk_key_rule *rule, const void *values, int64_t count,
                       wk_binning binning, int64_t *sizes) {
    uint16_t bins[CHUNK];
    for (int64_t start = 0; start < count; start += CHUNK) {
        int64_t length = wk_imin(CHUNK, count - start);
        find_bins(rule, bins, (const T *)values + start, length, binning);
#pragma GCC unroll 4
        for (int64_t i = 0; i < length; i++) sizes[bins[i]]++;
    }
}

WK_INLINE int64_t position_in(wk_items items, int64_t i) {
    return items.positions ? items.positions[i] : items.origin + i;
}

static void scatter(const wk_key_rule *rule, wk_buckets buckets, wk_items source, int64_t count,
                    wk_binning binning) {
    uint16_t bins[CHUNK];
    const wk_items target = buckets.items;
    T *values = (T *)target.values;
    for (int64_t start = 0; start < count; start += CHUNK) {
        int64_t length = wk_imin(CHUNK, count - start);
        const T *from = (const T *)source.values + start;
        find_bins(rule, bins, from, length, binning);
        for (int64_t i = 0; i < length; i++) {
            int64_t at = wk_imin(buckets.next[buckets.of_bin[bins[i]]]++, buckets.room - 1);
            values[at] = from[i];
            target.positions[at] = position_in(source, start + i);
            // There are too many buckets for the processor's own prefetcher to follow.
            __builtin_prefetch((char *)(values + at) + WK_CACHE_LINE, 1);
            __builtin_prefetch((char *)(target.positions + at) + WK_CACHE_LINE, 1);
        }
    }
}

static void pick(void *target, const void *values, const int64_t *places, int64_t count) {
    for (int64_t i = 0; i < count; i++) ((T *)target)[i] = ((const T *)values)[places[i]];
}

static wk_filtered filter(const wk_key_rule *rule, wk_items target, wk_items source, int64_t count,
                          wk_key_range wanted, int64_t end) {
    const key_rule narrow = narrow_rule(rule);
    const T min = (T)wanted.min, full_width = (T)(wanted.max - wanted.min);
    wk_filtered met = {0};
    uint8_t within[CHUNK];
    for (int64_t start = 0; start < count; start += CHUNK) {
        // Once `end` items are counted, further ties with the highest key cannot be wanted.
        bool has_enough = met.below + met.kept >= end;
        T width = has_enough && full_width ? full_width - 1 : full_width;

        int64_t length = wk_imin(CHUNK, count - start);
        const T *from = (const T *)source.values + start;
        tally below = 0;
        for (int64_t i = 0; i < length; i++) {
            T key = key_of(narrow, from[i]);
            below += key < min;
            within[i] = (T)(key - min) <= width;
        }
        met.below += (int64_t)below;
        if (has_enough && !full_width) continue;

        if (length < CHUNK) memset(within + length, 0, (size_t)(CHUNK - length));
        for (int64_t group = 0; group < length; group += 64)
            for (uint64_t left = pack_flags(within + group); left; left &= left - 1) {
                int64_t i = group + __builtin_ctzll(left);
                ((T *)target.values)[met.kept] = from[i];
                target.positions[met.kept++] = position_in(source, start + i);
            }
    }
    return met;
}

static void search(const wk_key_rule *rule, int64_t *counts, const void *sorted, int64_t length,
                   const void *values, int64_t count, bool right) {
    const key_rule narrow = narrow_rule(rule);
    for (int64_t start = 0; start < count; start += SEARCHES) {
        int64_t together = wk_imin(SEARCHES, count - start), *restrict found = counts + start;
        T keys[SEARCHES], probes[SEARCHES];
        for (int64_t i = 0; i < together; i++) {
            keys[i] = key_of(narrow, ((const T *)values)[start + i]);
            found[i] = 0;
        }
        // Each answer is one of `choices`, from found[i] on.
        for (int64_t choices = length + 1, step; (step = choices / 2); choices -= step) {
            const T *ahead = (const T *)sorted + step - 1;
            for (int64_t i = 0; i < together; i++) probes[i] = ahead[found[i]];
            for (int64_t i = 0; i < together; i++) {
                T key = key_of(narrow, probes[i]);
                found[i] += step & -(int64_t)(right ? key <= keys[i] : key < keys[i]);
            }
        }
    }
}

void WK_REGISTER(wk_cpu_kernels *kernels) {
    wk_sorting_loops *loops = &kernels->sorting->by_size[sizeof(T)];
    loops->range = range;
    loops->count = count_bins;
    loops->scatter = scatter;
    loops->pick = pick;
    loops->filter = filter;
    loops->search = search;
}
