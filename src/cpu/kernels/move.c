/** Strided copies of elements as wide as the template's dtype, whatever they hold. */
#include "cpu/kernels/loops.h"

// A complex64 moves as a uint64, but is only aligned for its parts.
typedef T item __attribute__((aligned(1)));

// Below this many bytes, calling memmove takes longer than the copy.
enum { SHORT_ROW_BYTES = 64 };

WK_INLINE void move_row(item *target, int64_t target_step, const item *source, int64_t source_step,
                        int64_t count) {
    for (int64_t i = 0; i < count; i++) target[i * target_step] = source[i * source_step];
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

static void move(const wk_grid *target, const wk_grid *source, int64_t columns, int64_t rows) {
    const wk_grid to = *target, from = *source;
    const int64_t size = sizeof(T);
    if (columns * size < SHORT_ROW_BYTES && rows > columns) { // down the columns: they are longer
        for (int64_t done = 0; done < rows; done += 256) {
            int64_t now = rows - done < 256 ? rows - done : 256;
            for (int64_t i = 0; i < columns; i++)
                move_any_row(to.data + done * to.row_stride + i * to.column_stride, to.row_stride,
                             from.data + done * from.row_stride + i * from.column_stride,
                             from.row_stride, now);
        }
        return;
    }

    for (int64_t row = 0; row < rows; row++) {
        char *out = to.data + row * to.row_stride;
        const char *in = from.data + row * from.row_stride;
        if (columns == 1)
            *(item *)out = *(const item *)in;
        else if (to.column_stride == size && from.column_stride == size)
            memmove(out, in, (size_t)(columns * size));
        else if (to.column_stride == size && from.column_stride == 0)
            fill_row((item *)out, *(const item *)in, columns);
        else if (to.column_stride == size && from.column_stride == 2 * size) // vectorises
            move_row((item *)out, 1, (const item *)in, 2, columns);
        else
            move_any_row(out, to.column_stride, in, from.column_stride, columns);
    }
}

#if WK_T_UINT64
static void move_pairs(const wk_grid *target, const wk_grid *source, int64_t columns,
                       int64_t rows) {
    const wk_grid to = *target, from = *source;
    for (int64_t row = 0; row < rows; row++)
        for (int64_t i = 0; i < columns; i++)
            memmove(to.data + row * to.row_stride + i * to.column_stride,
                    from.data + row * from.row_stride + i * from.column_stride, 2 * sizeof(T));
}
#endif

void WK_REGISTER(wk_cpu_kernels *kernels) {
    kernels->vector_bytes = WK_VECTOR_BYTES;
    kernels->moves[sizeof(T)] = move;
#if WK_T_UINT64
    kernels->moves[2 * sizeof(T)] = move_pairs;
#endif
}
