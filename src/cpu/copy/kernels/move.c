/** Strided copies of elements that have the size of the template's dtype, whatever their own dtype.
 */
#include "cpu/pointwise/kernels/loops.h"
#include "simd/copy.h"

#if WK_T_BITS >= 32
#include "simd/products.h"
#endif

// A complex64 moves as a uint64, but is only aligned for its parts.
typedef T item __attribute__((aligned(1)));

enum {
    SHORT_ROW_BYTES = 64,
    LONG_ROW_BYTES = 512, // below this, calling memmove takes longer than the copy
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
        else {
            const bool spreads = to.column_stride == 2 * size && from.column_stride == size;
            const int64_t done = spreads ? copy_to_evens(out, in, columns) : 0;
            move_any_row(out + 2 * done * size, to.column_stride, in + done * size,
                         from.column_stride, columns - done);
        }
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

WK_INLINE void transpose_pieces(piece *lines) {
    WK_TRANSPOSE_BY_ZIPS(piece, lines, PIECE, zip_low, zip_high)
}

// Wide elements are transposed in whole vectors.
#if WK_T_BITS >= 32 && WK_VECTOR_BYTES > 16
typedef vec line;
WK_INLINE void transpose_lines(line *lines) { vtranspose_square(lines); }
#else
typedef piece line;
WK_INLINE void transpose_lines(line *lines) { transpose_pieces(lines); }
#endif

enum { LINE = sizeof(line) / sizeof(T) };

WK_INLINE void transpose_square(char *target, int64_t target_stride, const char *source,
                                int64_t source_stride) {
    line square[SQUARE][SQUARE / LINE];
    for (int column = 0; column < SQUARE; column += LINE) {
        WK_UNROLL
        for (int row = 0; row < SQUARE; row += LINE) {
            line lines[LINE];
            WK_UNROLL
            for (int i = 0; i < LINE; i++)
                memcpy(&lines[i], source + (column + i) * source_stride + row * sizeof(T),
                       sizeof(line));
            transpose_lines(lines);
            WK_UNROLL
            for (int i = 0; i < LINE; i++) square[row + i][column / LINE] = lines[i];
        }
    }
    for (int row = 0; row < SQUARE; row++)
        for (int i = 0; i < SQUARE / LINE; i++)
            memcpy(target + row * target_stride + i * sizeof(line), &square[row][i], sizeof(line));
}

/** The target is dense along its rows, and the source down its columns. The last square in each
 *  direction may overlap the one before. */
static void move_transposed(wk_grid to, wk_grid from, int64_t columns, int64_t rows) {
    for (int64_t y = 0; y < rows; y += SQUARE)
        for (int64_t x = 0; x < columns; x += SQUARE) {
            const int64_t row = wk_imin(y, rows - SQUARE), column = wk_imin(x, columns - SQUARE);
            transpose_square(place(to, column, row), to.row_stride, place(from, column, row),
                             from.column_stride);
        }
}

/** The same where a side is too short for a square. */
static void move_transposed_pieces(wk_grid to, wk_grid from, int64_t columns, int64_t rows) {
    for (int64_t y = 0; y < rows; y += PIECE)
        for (int64_t x = 0; x < columns; x += PIECE) {
            const int64_t row = wk_imin(y, rows - PIECE), column = wk_imin(x, columns - PIECE);
            piece lines[PIECE];
            WK_UNROLL
            for (int i = 0; i < PIECE; i++)
                memcpy(&lines[i], place(from, column + i, row), sizeof(piece));
            transpose_pieces(lines);
            WK_UNROLL
            for (int i = 0; i < PIECE; i++)
                memcpy(place(to, column, row + i), &lines[i], sizeof(piece));
        }
}

/** With a constant count of columns, the compiler does this with shuffles. */
WK_INLINE void interleave(item *restrict target, const item *restrict source, int64_t step,
                          int columns, int64_t rows) {
    for (int64_t row = 0; row < rows; row++)
        for (int i = 0; i < columns; i++) target[row * columns + i] = source[i * step + row];
}

/** Each dense row is from `bytes` to twice as many long, and goes as two moves that may overlap. */
WK_INLINE void move_row_ends(wk_grid to, wk_grid from, int64_t length, int64_t rows, size_t bytes) {
    for (int64_t row = 0; row < rows;
         row++, to.data += to.row_stride, from.data += from.row_stride) {
        char first[SHORT_ROW_BYTES / 2], last[SHORT_ROW_BYTES / 2];
        memcpy(first, from.data, bytes);
        memcpy(last, from.data + length - bytes, bytes);
        memcpy(to.data, first, bytes);
        memcpy(to.data + length - bytes, last, bytes);
    }
}

static void move_short_rows(wk_grid to, wk_grid from, int64_t length, int64_t rows) {
    if (length >= 32)
        move_row_ends(to, from, length, rows, 32);
    else if (length >= 16 || sizeof(T) == 8)
        move_row_ends(to, from, length, rows, 16);
    else if (length >= 8 || sizeof(T) == 4)
        move_row_ends(to, from, length, rows, 8);
    else if (length >= 4 || sizeof(T) == 2)
        move_row_ends(to, from, length, rows, 4);
    else
        move_row_ends(to, from, length, rows, 2);
}

/** Dense or repeated rows of a few vectors, of which the last may overlap the one before. */
static void move_vectors(wk_grid to, wk_grid from, int64_t columns, int64_t rows) {
    const int64_t last = (columns - LANES) * (int64_t)sizeof(T);
    for (; rows--; to.data += to.row_stride, from.data += from.row_stride) {
        vec x = (vec){0} + *(const item *)from.data;
        for (int64_t at = 0; at < last + WK_VECTOR_BYTES; at += WK_VECTOR_BYTES) {
            if (from.column_stride) memcpy(&x, from.data + wk_imin(at, last), sizeof x);
            memcpy(to.data + wk_imin(at, last), &x, sizeof x);
        }
    }
}

static void move(const wk_grid *target, const wk_grid *source, int64_t columns, int64_t rows) {
    const int64_t size = sizeof(T), side = wk_imin(columns, rows);
    const bool is_dense = target->column_stride == size;
    const bool transposes = is_dense && source->row_stride == size && source->column_stride > size;
    const bool repeats = is_dense && source->row_stride == size && !source->column_stride;
    const bool interleaves =
        (transposes || repeats) && target->row_stride == columns * size && rows >= LANES;
    const int64_t step = source->column_stride / size;
    if (columns == 1 && rows == 1)
        *(item *)target->data = *(const item *)source->data;
    else if (transposes && side >= SQUARE)
        move_transposed(*target, *source, columns, rows);
    else if (interleaves && columns == 2)
        interleave((item *)target->data, (const item *)source->data, step, 2, rows);
    else if (interleaves && columns == 3)
        interleave((item *)target->data, (const item *)source->data, step, 3, rows);
    else if (PIECE < SQUARE && transposes && side >= PIECE)
        move_transposed_pieces(*target, *source, columns, rows);
    else if (is_dense && (!source->column_stride || source->column_stride == size) &&
             columns >= LANES && columns * size < LONG_ROW_BYTES)
        move_vectors(*target, *source, columns, rows);
    else if (columns * size >= SHORT_ROW_BYTES || rows <= columns)
        move_by_rows(*target, *source, columns, rows);
    else if (is_dense && source->column_stride == size && columns > 1)
        move_short_rows(*target, *source, columns * size, rows);
    else
        move_by_columns(*target, *source, columns, rows);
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
