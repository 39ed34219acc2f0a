/** Sorting rows that fit in the L1 cache.
 *
 *  An element of any width becomes one 32-bit word: its place in the low bits, and above them as
 *  long a prefix of its key as fits, counted from the smallest key. A network sorts the words,
 * which is stable since they hold the places. Elements that share a prefix and came out in the
 * wrong order are sorted again; their keys' range is then 20 bits shorter, or more. */
#include "cpu/pointwise/kernels/loops.h"
#include "cpu/sorting/key.h"

typedef uint32_t word_vector __attribute__((vector_size(WK_VECTOR_BYTES), aligned(4)));
typedef int32_t place_vector __attribute__((vector_size(WK_VECTOR_BYTES)));

enum {
    WORD_LANES = WK_VECTOR_BYTES / sizeof(uint32_t),
    LONGEST_INSERTION = 12,
    BATCH_WORDS = 1024, // of short rows, which go through the network together
};

typedef struct {
    wk_network network;
    key_rule rule;
    wk_leaf_scratch *space;
} leaf_sorter;

/** Rows of `length` elements, whose words start 2^place_bits apart. */
typedef struct {
    int64_t length, rows;
    int place_bits;
} row_batch;

WK_INLINE row_batch batch_of(int64_t length, int64_t rows) {
    return (row_batch){length, rows, wk_bit_length((uint64_t)wk_imax(length, WORD_LANES) - 1)};
}

/** Makes the words, padding each row with the highest word. Returns their count. */
static int64_t make_words(const leaf_sorter *sorter, uint32_t *words, const T *values, row_batch b,
                          wk_binning binning) {
    const key_rule rule = sorter->rule;
    uint32_t *restrict prefixes = sorter->space->prefixes;
    for (int64_t i = 0; i < b.length * b.rows; i++)
        prefixes[i] = (uint32_t)bin_of(rule, binning, values[i]) << b.place_bits;

    place_vector first_places;
    for (int i = 0; i < WORD_LANES; i++) first_places[i] = i;
    int64_t width = b.rows > 1 ? (int64_t)1 << b.place_bits : b.length;
    for (int64_t row = 0; row < b.rows; row++) {
        place_vector places = first_places;
        for (int64_t i = 0; i < width; i += WORD_LANES, places += WORD_LANES) {
            word_vector padding = (word_vector)(((int32_t)b.length - 1 - places) >> 31);
            *(word_vector *)(words + row * width + i) =
                *(word_vector *)(prefixes + row * b.length + i) | (word_vector)places | padding;
        }
    }
    return width * b.rows;
}

/** Puts a row's items in the order of its words. If the source has no positions, an item's place
 * serves as its position. Meanwhile the memory that follows, which is likely to be sorted next, is
 * fetched. */
WK_INLINE void gather_row(T *restrict values, int64_t *restrict positions, const T *from,
                          const int64_t *from_positions, const uint32_t *words, row_batch b) {
    enum { GROUP = WK_CACHE_LINE / sizeof(int64_t) };
    const uint32_t place_mask = (1U << b.place_bits) - 1;
    const int64_t ahead = wk_imax(b.length, BATCH_WORDS);
    int64_t i = 0;
    for (; i + GROUP <= b.length; i += GROUP) {
        for (int j = 0; j < GROUP; j++) values[i + j] = from[words[i + j] & place_mask];
        for (int j = 0; j < GROUP; j++) {
            uint32_t place = words[i + j] & place_mask;
            positions[i + j] = from_positions ? from_positions[place] : place;
        }
        __builtin_prefetch(positions + i + ahead, 1, 2);
        __builtin_prefetch(values + i + ahead, 1, 2);
        if (!from_positions) __builtin_prefetch(from + i + ahead, 0, 2);
    }
    for (; i < b.length; i++) {
        uint32_t place = words[i] & place_mask;
        values[i] = from[place];
        positions[i] = from_positions ? from_positions[place] : place;
    }
}

static WK_NOINLINE void gather(wk_items target, wk_items source, const uint32_t *words,
                               row_batch b) {
    T *values = (T *)target.values;
    const T *from = (const T *)source.values;
    if (source.positions)
        gather_row(values, target.positions, from, source.positions, words, b);
    else
        for (int64_t row = 0, at = 0; row < b.rows; row++, at += b.length)
            gather_row(values + at, target.positions + at, from + at, NULL,
                       words + (row << b.place_bits), b);
}

static void sort_by_insertion(key_rule rule, wk_items items, int64_t count) {
    T *values = (T *)items.values;
    for (int64_t i = 1; i < count; i++) {
        T value = values[i], key = key_of(rule, value);
        int64_t position = items.positions[i], at = i;
        for (; at > 0 && key_of(rule, values[at - 1]) > key; at--) {
            values[at] = values[at - 1];
            items.positions[at] = items.positions[at - 1];
        }
        values[at] = value;
        items.positions[at] = position;
    }
}

static void sort_batch(const leaf_sorter *sorter, wk_items target, wk_items source, row_batch b,
                       int depth);

/** Sorts each run of one prefix in which a key is above the next. */
static void mend(const leaf_sorter *sorter, wk_items items, row_batch b, int depth) {
    const key_rule rule = sorter->rule;
    const T *values = (const T *)items.values;
    uint8_t *restrict descents = sorter->space->levels[depth].descents;
    const int64_t count = b.length * b.rows;
    for (int64_t i = 0; i < count - 1; i++)
        descents[i] = key_of(rule, values[i]) > key_of(rule, values[i + 1]);
    for (int64_t end = b.length; end <= count; end += b.length) descents[end - 1] = 0;

    for (const uint8_t *at = descents; (at = memchr(at, 1, (size_t)(descents + count - at)));) {
        int64_t row = (at - descents) / b.length, begin = (at - descents) % b.length, end = begin;
        const uint32_t *words = sorter->space->levels[depth].words + (row << b.place_bits);
        uint32_t prefix = words[begin] >> b.place_bits;
        while (begin > 0 && words[begin - 1] >> b.place_bits == prefix) begin--;
        while (end < b.length && words[end] >> b.place_bits == prefix) end++;

        wk_items run = wk_items_from(items, row * b.length + begin, sizeof(T));
        if (end - begin <= LONGEST_INSERTION)
            sort_by_insertion(rule, run, end - begin);
        else
            sort_batch(sorter, run, run, batch_of(end - begin, 1), depth + 1);
        at = descents + row * b.length + end;
    }
}

static void sort_batch(const leaf_sorter *sorter, wk_items target, wk_items source, row_batch b,
                       int depth) {
    wk_leaf_scratch *space = sorter->space;
    if (source.values == target.values) {
        source.values = memcpy(space->values, source.values, (size_t)b.length * sizeof(T));
        source.positions =
            memcpy(space->positions, source.positions, (size_t)b.length * sizeof(int64_t));
    }
    const T *values = (const T *)source.values;
    wk_binning binning =
        wk_binning_of(range_of(sorter->rule, values, b.length * b.rows), 32 - b.place_bits);
    uint32_t *words = space->levels[depth].words;
    sorter->network(words, make_words(sorter, words, values, b, binning), 1 << b.place_bits);
    gather(target, source, words, b);
    if (WK_T_BITS > 32 - WK_LEAF_BITS && binning.shift && depth + 1 < WK_LEAF_DEPTH)
        mend(sorter, target, b, depth);
}

static void sort_leaves(wk_network network, const wk_key_rule *rule, wk_items target,
                        wk_items source, int64_t length, int64_t rows, wk_leaf_scratch *space) {
    const leaf_sorter sorter = {network, narrow_rule(rule), space};
    row_batch b = batch_of(length, 1);
    int64_t together = length > WK_NETWORK_BLOCK ? 1 : BATCH_WORDS >> b.place_bits;
    for (int64_t row = 0; row < rows; row += together) {
        b.rows = wk_imin(together, rows - row);
        sort_batch(&sorter, wk_items_from(target, row * length, sizeof(T)),
                   wk_items_from(source, row * length, sizeof(T)), b, 0);
    }
}

void WK_REGISTER(wk_cpu_kernels *kernels) {
    kernels->sorting->by_size[sizeof(T)].sort_leaves = sort_leaves;
}
