/** What one block can sort in shared memory: short rows, or a few ranks of a long one. */
#include "cuda/kernels/keys.cuh"

constexpr int CAPACITY = WK_CUDA_SHORT_ROW, DIGITS = WK_CUDA_DIGITS;
static_assert(DIGITS == THREADS);

/** With its position no element ties, so any method is stable. */
struct Entry {
    Key key;
    uint32_t position;

    INLINE bool operator<(Entry other) const {
        return key < other.key || (key == other.key && position < other.position);
    }
    INLINE Entry operator&(Entry mask) const {
        return {Key(key & mask.key), position & mask.position};
    }
    INLINE bool operator==(Entry other) const {
        return key == other.key && position == other.position;
    }
};

struct Entries {
    Key keys[CAPACITY];
    uint32_t positions[CAPACITY];

    INLINE Entry get(int i) const { return {keys[i], positions[i]}; }
    INLINE void set(int i, Entry entry) { keys[i] = entry.key, positions[i] = entry.position; }

    /** A bitonic network on each run of `length`, a power of 2. It begins and ends with a barrier.
     */
    INLINE void sort(int count, int length) {
        __syncthreads();
        for (int run = 2; run <= length; run *= 2)
            for (int gap = run / 2; gap > 0; gap /= 2) {
                for (int pair = threadIdx.x; pair < count / 2; pair += THREADS) {
                    int low = 2 * pair - (pair & (gap - 1));
                    int high = low ^ (gap == run / 2 ? run - 1 : gap);
                    Entry a = get(low), b = get(high);
                    if (b < a) set(low, b), set(high, a);
                }
                __syncthreads();
            }
    }
};

INLINE Entry padding() { return {LAST_KEY, ~0u}; }

INLINE void sort_rows(const wk_cuda_sorting &a) {
    __shared__ Entries entries;
    const int padded = 1 << a.log_padded, count = a.block_rows * padded;
    const int64_t first_row = int64_t(blockIdx.x) * a.block_rows;
    for (int i = threadIdx.x; i < count; i += THREADS) {
        int64_t row = first_row + (i >> a.log_padded);
        uint32_t position = i & (padded - 1);
        bool is_there = row < a.rows && position < a.length;
        entries.set(i, is_there ? Entry{key_of(row_of(a, row)[position], a.descending), position}
                                : padding());
    }
    entries.sort(count, padded);
    for (int i = threadIdx.x; i < count; i += THREADS) {
        int64_t row = first_row + (i >> a.log_padded);
        if (int rank = i & (padded - 1); row < a.rows && rank < a.length)
            deliver(a, row, rank, entries.keys[i], entries.positions[i]);
    }
}

template <class Visit> INLINE void each_entry(const wk_cuda_sorting &a, Visit visit) {
    constexpr int LOADS = 8;
    const Key *row = row_of(a, blockIdx.x);
    const uint32_t length = a.length;
    for (uint32_t first = threadIdx.x; first < length; first += LOADS * THREADS) {
        Key bits[LOADS];
        UNROLL
        for (int i = 0; i < LOADS; i++)
            if (first + i * THREADS < length) bits[i] = row[first + i * THREADS];
        UNROLL
        for (int i = 0; i < LOADS; i++)
            if (first + i * THREADS < length)
                visit(Entry{key_of(bits[i], a.descending), first + i * THREADS});
    }
}

/** The entries whose leading bytes are `prefix`: `count` of them, above `below` others. */
struct Bucket {
    Entry prefix;
    uint32_t below, count;
};

/** Byte by byte, narrows down the buckets of the first and the last rank, until all from the one to
 *  the other fit in shared memory. */
INLINE void select_ranks(const wk_cuda_sorting &a) {
    __shared__ Entries entries;
    __shared__ uint32_t histograms[2][DIGITS], taken;
    __shared__ Bucket chosen[2];
    const int64_t first = max_of(0ll, min_of(first_rank(a, blockIdx.x), a.length - a.count));
    const uint32_t ranks[2] = {uint32_t(first), uint32_t(first + a.count - 1)};
    Bucket ends[2] = {{{}, 0, uint32_t(a.length)}, {{}, 0, uint32_t(a.length)}};
    Entry mask = {};

    for (int shift = T_BITS + 24;
         shift >= 0 && ends[1].below + ends[1].count - ends[0].below > CAPACITY; shift -= 8) {
        auto entry_of = [&](uint32_t digit) {
            return shift < 32 ? Entry{0, digit << shift}
                              : Entry{Key(Key(digit) << (shift - 32)), 0};
        };
        const bool are_one = ends[0].prefix == ends[1].prefix;
        histograms[0][threadIdx.x] = histograms[1][threadIdx.x] = 0;
        __syncthreads();
        each_entry(a, [&](Entry entry) {
            uint8_t digit = shift < 32 ? entry.position >> shift : entry.key >> (shift - 32);
            if ((entry & mask) == ends[0].prefix)
                atomicAdd(&histograms[0][digit], 1u);
            else if ((entry & mask) == ends[1].prefix)
                atomicAdd(&histograms[1][digit], 1u);
        });
        __syncthreads();
        UNROLL
        for (int i = 0; i < 2; i++) {
            uint32_t count = histograms[are_one ? 0 : i][threadIdx.x];
            uint32_t below = ends[i].below + whole_block().scanned(Tally{count}).before.count;
            Entry own = entry_of(threadIdx.x), prefix = ends[i].prefix;
            if (ranks[i] - below < count)
                chosen[i] = {
                    {Key(prefix.key | own.key), prefix.position | own.position}, below, count};
        }
        __syncthreads();
        ends[0] = chosen[0], ends[1] = chosen[1];
        mask = {Key(mask.key | entry_of(0xff).key), mask.position | entry_of(0xff).position};
    }

    const int count = min_of<uint32_t>(CAPACITY, ends[1].below + ends[1].count - ends[0].below);
    const int padded = count > 1 ? 1 << (32 - __clz(count - 1)) : 1;
    for (int i = count + threadIdx.x; i < padded; i += THREADS) entries.set(i, padding());
    if (threadIdx.x == 0) taken = 0;
    __syncthreads();
    each_entry(a, [&](Entry entry) {
        if ((entry & mask) < ends[0].prefix || ends[1].prefix < (entry & mask)) return;
        if (uint32_t at = atomicAdd(&taken, 1u); at < CAPACITY) entries.set(at, entry);
    });
    entries.sort(padded, padded);
    for (int i = threadIdx.x; i < count; i += THREADS)
        deliver(a, blockIdx.x, ends[0].below + i, entries.keys[i], entries.positions[i]);
}

KERNEL(wk_cuda_sorting a) { OPERATION(a); }
