/** Strided copies of elements that have the size of the template's dtype, whatever their own dtype.
 */
#include "cpu/pointwise/kernels/loops.h"
#include "simd/copy.h"

// A complex64 moves as a uint64, but is only aligned for its parts.
typedef T item __attribute__((aligned(1)));

enum {
    SHORT_ROW_BYTES = 64, // below this, calling memmove takes longer than the copy
    ROWS_IN_CACHE = 256,  // short rows that stay in the L1 cache while their columns are copied
    PREFETCHED_ROW_BYTES = 8192, // in a longer row, the processor finds the run by itself
};

/** With a constant step, the compiler does this with shuffles. */
WK_INLINE void gather_row(item *target, const item *source, int64_t step, int64_t count) {
    for (int64_t i = 0; i < count; i++) target[i] = source[i * step];
}

WK_INLINE void fill_row(item *target, T value, int64_t count) {
    for (int64_t i = 0; i < count; i++) target[i] = value;
}

static WK_NOINLINE void move_any_row(char *target, int64_t target_stride, const char *source,
                                     int64_t source_stride, int64_t count) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++)
        *(item *)(target + i * target_stride) = *(const item *)(source + i * source_stride);
}

static void move_to_dense_row(item *target, const item *source, int64_t step, int64_t count) {
    switch (step) {
    case -1: gather_row(target, source, -1, count); break;
    case 0: fill_row(target, *source, count); break;
    case 1: copy_bytes(target, source, (size_t)count * sizeof(T)); break;
    case 2: { // complex parts, and stereo
        const int64_t done = copy_evens(target, source, count);
        gather_row(target + done, source + 2 * done, 2, count - done);
        break;
    }
    case 3: gather_row(target, source, 3, count); break; // an image's channels
    case 4: gather_row(target, source, 4, count); break;
    default:
        move_any_row((char *)target, sizeof(T), (const char *)source, step * (int64_t)sizeof(T),
                     count);
    }
}

WK_INLINE char *place(wk_grid grid, int64_t column, int64_t row) {
    return grid.data + column * grid.column_stride + row * grid.row_stride;
}

static void move_by_columns(wk_grid to, wk_grid from, int64_t columns, int64_t rows) {
    for (int64_t done = 0; done < rows; done += ROWS_IN_CACHE) {
        int64_t now = rows - done < ROWS_IN_CACHE ? rows - done : ROWS_IN_CACHE;
        for (int64_t i = 0; i < columns; i++)
            move_any_row(place(to, i, done), to.row_stride, place(from, i, done), from.row_stride,
                         now);
    }
}

/** The processor loses track of rows that follow one another but are each read backwards, so this
 *  fetches the next one, from its lowest address up, while it reverses this one. */
static void reverse_row(item *target, const item *source, const item *next, int64_t count) {
    int64_t done = 0;
#pragma GCC unroll 4
    for (; done + LANES <= count; done += LANES) {
        __builtin_prefetch(next - (count - 1) + done);
        vec forwards, backwards = {0};
        memcpy(&forwards, source - done - (LANES - 1), sizeof forwards);
        for (int i = 0; i < LANES; i++) backwards[i] = forwards[LANES - 1 - i];
        memcpy(target + done, &backwards, sizeof backwards);
    }
    for (; done < count; done++) target[done] = source[-done];
}

static void move_by_rows(wk_grid to, wk_grid from, int64_t columns, int64_t rows) {
    const int64_t size = sizeof(T);
    for (int64_t row = 0; row < rows; row++) {
        char *out = place(to, 0, row);
        const char *in = place(from, 0, row);
        if (to.column_stride == size && from.column_stride == -size && row + 1 < rows &&
            columns * size <= PREFETCHED_ROW_BYTES)
            reverse_row((item *)out, (const item *)in, (const item *)(in + from.row_stride),
                        columns);
        else if (to.column_stride == size)
            move_to_dense_row((item *)out, (const item *)in, from.column_stride / size, columns);
        else
            move_any_row(out, to.column_stride, in, from.column_stride, columns);
    }
}

// Transposing goes by squares, each gathered before any of it is written. That way a cache line is
// used at one time, which matters where rows lie a power of two apart and evict one another.
enum {
    PIECE = 16 / sizeof(T), // elements in the 16 bytes that any processor shuffles quickly
    SQUARE = 16,
};

typedef T piece __attribute__((vector_size(16)));

#if WK_T_BITS == 8
WK_INLINE piece zip_low(piece a, piece b) { return WK_SHUFFLE(piece, a, b, ZIP_LOW_16); }
WK_INLINE piece zip_high(piece a, piece b) { return WK_SHUFFLE(piece, a, b, ZIP_HIGH_16); }
#elif WK_T_BITS == 16
WK_INLINE piece zip_low(piece a, piece b) { return WK_SHUFFLE(piece, a, b, ZIP_LOW_8); }
WK_INLINE piece zip_high(piece a, piece b) { return WK_SHUFFLE(piece, a, b, ZIP_HIGH_8); }
#elif WK_T_BITS == 32
WK_INLINE piece zip_low(piece a, piece b) { return WK_SHUFFLE(piece, a, b, ZIP_LOW_4); }
WK_INLINE piece zip_high(piece a, piece b) { return WK_SHUFFLE(piece, a, b, ZIP_HIGH_4); }
#else
WK_INLINE piece zip_low(piece a, piece b) { return WK_SHUFFLE(piece, a, b, ZIP_LOW_2); }
WK_INLINE piece zip_high(piece a, piece b) { return WK_SHUFFLE(piece, a, b, ZIP_HIGH_2); }
#endif

WK_INLINE void transpose_pieces(piece *lines){
    WK_TRANSPOSE_BY_ZIPS(piece, lines, PIECE, zip_low, zip_high)}

WK_INLINE void transpose_square(char *target, int64_t target_stride, const char *source,
                                int64_t source_stride) {
    piece square[SQUARE][SQUARE / PIECE];
    for (int column = 0; column < SQUARE; column += PIECE) {
        WK_UNROLL
        for (int row = 0; row < SQUARE; row += PIECE) {
            piece lines[PIECE];
            WK_UNROLL
            for (int i = 0; i < PIECE; i++)
                memcpy(&lines[i], source + (column + i) * source_stride + row * sizeof(T),
                       sizeof(piece));
            transpose_pieces(lines);
            WK_UNROLL
            for (int i = 0; i < PIECE; i++) square[row + i][column / PIECE] = lines[i];
        }
    }
    for (int row = 0; row < SQUARE; row++)
        memcpy(target + row * target_stride, square[row], sizeof square[row]);
}

/** The target is dense along its rows, and the source down its columns. */
static void move_transposed(wk_grid to, wk_grid from, int64_t columns, int64_t rows) {
    int64_t whole_columns = columns - columns % SQUARE, whole_rows = rows - rows % SQUARE;
    for (int64_t band = 0; band < whole_rows; band += WK_BAND_ROWS)
        for (int64_t column = 0; column < whole_columns; column += SQUARE)
            for (int64_t row = band; row < band + WK_BAND_ROWS && row < whole_rows; row += SQUARE)
                transpose_square(place(to, column, row), to.row_stride, place(from, column, row),
                                 from.column_stride);

    wk_grid to_rest = to, from_rest = from;
    if (whole_columns < columns) {
        to_rest.data = place(to, whole_columns, 0);
        from_rest.data = place(from, whole_columns, 0);
        move_by_columns(to_rest, from_rest, columns - whole_columns, whole_rows);
    }
    if (whole_rows < rows) {
        to_rest.data = place(to, 0, whole_rows);
        from_rest.data = place(from, 0, whole_rows);
        move_by_rows(to_rest, from_rest, columns, rows - whole_rows);
    }
}

static void move(const wk_grid *target, const wk_grid *source, int64_t columns, int64_t rows) {
    const int64_t size = sizeof(T);
    if (columns == 1 && rows == 1)
        *(item *)target->data = *(const item *)source->data;
    else if (columns >= SQUARE && rows >= SQUARE && target->column_stride == size &&
             source->row_stride == size && source->column_stride > size)
        move_transposed(*target, *source, columns, rows);
    else if (columns * size < SHORT_ROW_BYTES && rows > columns)
        move_by_columns(*target, *source, columns, rows);
    else
        move_by_rows(*target, *source, columns, rows);
}

#if WK_T_UINT64
static void move_pairs(const wk_grid *target, const wk_grid *source, int64_t columns,
                       int64_t rows) {
    const wk_grid to = *target, from = *source;
    for (int64_t row = 0; row < rows; row++)
        for (int64_t i = 0; i < columns; i++)
            memmove(place(to, i, row), place(from, i, row), 2 * sizeof(T));
}
#endif

void WK_REGISTER(wk_cpu_kernels *kernels) {
    kernels->vector_bytes = WK_VECTOR_BYTES;
    kernels->moves[sizeof(T)] = move;
#if WK_T_UINT64
    kernels->moves[2 * sizeof(T)] = move_pairs;
#endif
}
