/** One pass of a stable radix sort, by one byte. Each block counts the digits of its tile; after a
 *  scan of those counts, it moves the tile. */
#include "cuda/kernels/keys.cuh"

constexpr int DIGITS = WK_CUDA_DIGITS, ITEMS = WK_CUDA_RADIX_ITEMS(sizeof(Key), HAS_64BIT_INDICES);
constexpr int TILE = ITEMS * THREADS;
static_assert(DIGITS == THREADS);

/** Each warp has a run of the tile, and takes it 32 elements at a time. */
struct Tile {
    const wk_cuda_sorting &a;
    const uint32_t row, number;
    const int64_t first; // within the row
    const int count;
    Key keys[ITEMS]; // past the end, the last key

    INLINE Tile(const wk_cuda_sorting &a)
        : a(a), row(blockIdx.x / a.tiles), number(blockIdx.x % a.tiles),
          first(int64_t(number) * TILE), count(min_of<int64_t>(TILE, a.length - first)) {
        const Key *source =
            static_cast<const Key *>(a.from_keys ? a.from_keys : a.source) + start();
        UNROLL
        for (int i = 0; i < ITEMS; i++) keys[i] = place(i) < count ? source[place(i)] : 0;
        UNROLL
        for (int i = 0; i < ITEMS; i++)
            keys[i] = place(i) >= count ? LAST_KEY
                      : a.from_keys     ? keys[i]
                                        : key_of(keys[i], a.descending);
    }

    INLINE int64_t start() const { return row * a.length + first; }
    INLINE int place(int i) const { return (own_warp() * ITEMS + i) * WARP + own_lane(); }
    INLINE uint32_t digit_of(Key key) const { return uint8_t(key >> a.shift); }

    /** This thread's digit's entry in the table of counts. */
    INLINE Index *entry() const {
        return static_cast<Index *>(a.counts) + (uint64_t(row) * DIGITS + threadIdx.x) * a.tiles +
               number;
    }
};

INLINE void count_digits(const wk_cuda_sorting &a) {
    __shared__ uint32_t counts[DIGITS];
    const Tile tile(a);
    counts[threadIdx.x] = 0;
    __syncthreads();
    UNROLL
    for (int i = 0; i < ITEMS; i++)
        if (tile.place(i) < tile.count) atomicAdd(&counts[tile.digit_of(tile.keys[i])], 1u);
    __syncthreads();
    *tile.entry() = counts[threadIdx.x];
}

INLINE uint32_t lanes_with(uint32_t digit) {
    uint32_t lanes = ALL_LANES;
    UNROLL
    for (int bit = 0; bit < 8; bit++) {
        uint32_t set = __ballot_sync(ALL_LANES, digit >> bit & 1);
        lanes &= digit >> bit & 1 ? set : ~set;
    }
    return lanes;
}

INLINE void move_tile(const wk_cuda_sorting &a) {
    __shared__ uint16_t counts[WARPS][DIGITS];
    __shared__ Index shifts[DIGITS]; // from a place in the sorted tile to one in the row
    __shared__ Key keys[TILE];
    __shared__ Index positions[TILE];
    const Tile tile(a);
    UNROLL
    for (int warp = 0; warp < WARPS; warp++) counts[warp][threadIdx.x] = 0;
    __syncthreads();

    int ranks[ITEMS]; // among the warp's elements with the same digit
    UNROLL
    for (int i = 0; i < ITEMS; i++) {
        uint32_t digit = tile.digit_of(tile.keys[i]), peers = lanes_with(digit);
        ranks[i] = counts[own_warp()][digit] + __popc(peers & lanes_below());
        __syncwarp();
        if (!(peers & lanes_below())) counts[own_warp()][digit] += __popc(peers);
        __syncwarp();
    }
    __syncthreads();

    uint32_t total = 0;
    UNROLL
    for (int warp = 0; warp < WARPS; warp++) total += counts[warp][threadIdx.x];
    uint32_t next = whole_block().scanned(Tally{total}).before.count;
    shifts[threadIdx.x] = (threadIdx.x || tile.number ? tile.entry()[-1] : 0) - next;
    UNROLL
    for (int warp = 0; warp < WARPS; warp++) {
        uint32_t own = counts[warp][threadIdx.x];
        counts[warp][threadIdx.x] = next;
        next += own;
    }
    __syncthreads();

    // The tile is sorted in shared memory first, so that each digit's stores are coalesced.
    const Index *earlier = static_cast<const Index *>(a.from_positions);
    UNROLL
    for (int i = 0; i < ITEMS; i++) {
        if (tile.place(i) >= tile.count) break;
        int at = counts[own_warp()][tile.digit_of(tile.keys[i])] + ranks[i];
        keys[at] = tile.keys[i];
        positions[at] =
            earlier ? earlier[tile.start() + tile.place(i)] : tile.first + tile.place(i);
    }
    __syncthreads();
    for (int at = threadIdx.x; at < tile.count; at += THREADS) {
        Index rank = shifts[tile.digit_of(keys[at])] + at;
        if (rank >= a.length) continue; // another thread has written to the row meanwhile
        if (a.to_keys) {
            static_cast<Key *>(a.to_keys)[tile.row * a.length + rank] = keys[at];
            static_cast<Index *>(a.to_positions)[tile.row * a.length + rank] = positions[at];
        } else {
            deliver(a, tile.row, rank, keys[at], positions[at]);
        }
    }
}

KERNEL(wk_cuda_sorting a) { OPERATION(a); }
