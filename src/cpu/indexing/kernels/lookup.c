/** Gathering and scattering elements that have the size of the template's dtype, whatever their own
 * dtype. */
#include "cpu/indexing/kernels/lookups.h"
#include "simd/copy.h"

/** Copies from `piece` to twice as many bytes, by two moves that may overlap. */
WK_INLINE void copy_ends(char *target, const char *source, size_t size, size_t piece) {
    memcpy(target, source, piece);
    memcpy(target + size - piece, source + size - piece, piece);
}

/** Most rows are so short that calling memcpy would take longer than the copy. */
WK_INLINE void copy_row(char *target, const char *source, size_t size) {
    enum { LONG_ROW_BYTES = 2048 };
    if (size > LONG_ROW_BYTES) {
        copy_bytes(target, source, size);
    } else if (size >= sizeof(vec)) {
        for (size_t at = 0; at < size - sizeof(vec); at += sizeof(vec))
            vstore((T *)(target + at), vload((const T *)(source + at)));
        memcpy(target + size - sizeof(vec), source + size - sizeof(vec), sizeof(vec));
    } else if (size >= 32) {
        copy_ends(target, source, size, 32);
    } else if (size >= 16) {
        copy_ends(target, source, size, 16);
    } else if (size >= 8) {
        copy_ends(target, source, size, 8);
    } else if (size >= 4) {
        copy_ends(target, source, size, 4);
    } else {
        copy_ends(target, source, size, 1);
        target[size / 2] = source[size / 2];
    }
}

WK_INLINE void read_one(char *listed, char *entry) { memcpy(listed, entry, sizeof(T)); }
WK_INLINE void write_one(char *listed, char *entry) { memcpy(entry, listed, sizeof(T)); }

WK_INLINE void read_row(char *listed, char *entries, int64_t count) {
    copy_row(listed, entries, (size_t)count * sizeof(T));
}

WK_INLINE void write_row(char *listed, char *entries, int64_t count) {
    copy_row(entries, listed, (size_t)count * sizeof(T));
}

WK_INLINE void fill_row(char *listed, char *entries, int64_t count) {
    T value;
    memcpy(&value, listed, sizeof value);
    for (int64_t i = 0; i < count; i++) memcpy(entries + i * sizeof(T), &value, sizeof value);
}

static bool gather(const wk_lookup_tile *tile) {
    return pair_all(tile, sizeof(T), true, read_one, read_row);
}

static bool replace(const wk_lookup_tile *tile) {
    bool fills_rows = !tile->list.column_stride && !tile->index.column_stride &&
                      tile->table.column_stride == sizeof(T);
    if (!fills_rows) return pair_all(tile, sizeof(T), true, write_one, write_row);
    wk_lookup_tile as_if_dense = *tile;
    as_if_dense.list.column_stride = sizeof(T);
    return pair_rows(as_if_dense, sizeof(T), write_one, fill_row);
}

#if WK_T_UINT64
WK_INLINE void read_two(char *listed, char *entry) { memcpy(listed, entry, 2 * sizeof(T)); }
WK_INLINE void write_two(char *listed, char *entry) { memcpy(entry, listed, 2 * sizeof(T)); }

WK_INLINE void read_twos(char *listed, char *entries, int64_t count) {
    read_row(listed, entries, 2 * count);
}

WK_INLINE void write_twos(char *listed, char *entries, int64_t count) {
    write_row(listed, entries, 2 * count);
}

static bool gather_twos(const wk_lookup_tile *tile) {
    return pair_all(tile, 2 * sizeof(T), false, read_two, read_twos);
}

static bool replace_twos(const wk_lookup_tile *tile) {
    return pair_all(tile, 2 * sizeof(T), false, write_two, write_twos);
}

static bool are_below(const int64_t *indices, int64_t count, int64_t size) {
    uint64_t signs = 0; // of each index, and of what is left of the axis after it
    for (int64_t i = 0; i < count; i++)
        signs |= (uint64_t)indices[i] | ((uint64_t)size - 1 - (uint64_t)indices[i]);
    return !(signs >> 63);
}
#endif

void WK_REGISTER(wk_cpu_kernels *kernels) {
    kernels->indexing->gather[sizeof(T)] = gather;
    kernels->indexing->replace[sizeof(T)] = replace;
#if WK_T_UINT64
    kernels->indexing->gather[2 * sizeof(T)] = gather_twos;
    kernels->indexing->replace[2 * sizeof(T)] = replace_twos;
    kernels->indexing->are_below = are_below;
#endif
}
