/** Into and out of the wide, dense rows that matrix products work on. */
#include "cpu/matmul/kernels.h"
#include "simd/products.h"

void WK_REGISTER(wk_cpu_kernels *kernels);

/** From 1 to LANES elements, and zeros. As bytes, since pairs of bfloat16 pass for float32. */
static WK_NOINLINE vec gather(const stored *source, int64_t stride, int64_t count) {
    stored lanes[LANES] = {0};
    for (int64_t i = 0; i < count; i++) memcpy(lanes + i, source + i * stride, sizeof(stored));
    return vread(lanes);
}

WK_INLINE vec read_some(const stored *source, int64_t stride, int64_t count) {
    if (stride != 1) return gather(source, stride, wk_imin(count, LANES));
    return count >= LANES ? vread(source) : vread_first(source, count);
}

WK_INLINE void write_some(stored *target, int64_t stride, int64_t count, vec x) {
    if (stride == 1 && count >= LANES) {
        vwrite(target, x);
        return;
    }
    stored lanes[LANES];
    vwrite(lanes, x);
    for (int64_t i = 0; i < wk_imin(count, LANES); i++) target[i * stride] = lanes[i];
}

/** The source's columns are dense and `stride` apart. */
WK_INLINE void pack_square(T *target, int64_t pitch, const stored *source, int64_t stride) {
    vec lines[LANES];
    WK_UNROLL
    for (int i = 0; i < LANES; i++) lines[i] = vread(source + i * stride);
    vtranspose_square(lines);
    WK_UNROLL
    for (int i = 0; i < LANES; i++) vstore(target + i * pitch, lines[i]);
}

static void pack_part_of_square(T *target, int64_t pitch, const stored *source, int64_t stride,
                                int64_t rows, int64_t columns) {
    vec lines[LANES];
    for (int i = 0; i < LANES; i++)
        lines[i] = i < columns ? read_some(source + i * stride, 1, rows) : splat(0);
    vtranspose_square(lines);
    for (int64_t i = 0; i < wk_imin(rows, LANES); i++) vstore(target + i * pitch, lines[i]);
}

static void pack_transposed(T *target, int64_t pitch, const stored *source, int64_t stride,
                            int64_t rows, int64_t columns) {
    for (int64_t j = 0; j < columns; j += LANES) {
        const stored *from = source + j * stride;
        int64_t i = 0;
        for (; i + LANES <= rows && j + LANES <= columns; i += LANES)
            pack_square(target + i * pitch + j, pitch, from + i, stride);
        for (; i < rows; i += LANES)
            pack_part_of_square(target + i * pitch + j, pitch, from + i, stride, rows - i,
                                columns - j);
    }
}

static void pack(void *target, int64_t pitch, const wk_matrix *source, int64_t rows,
                 int64_t columns) {
    const stored *from = source->data;
    const int64_t row_stride = source->row_stride, stride = source->column_stride;
    if (row_stride == 1 && stride != 1 && rows > 2 && columns > 2) {
        pack_transposed(target, pitch, from, stride, rows, columns);
        return;
    }
    const int64_t whole = stride == 1 ? columns / LANES * LANES : 0;
    for (int64_t i = 0; i < rows && whole; i++)
        for (int64_t j = 0; j < whole; j += LANES)
            vstore((T *)target + i * pitch + j, vread(from + i * row_stride + j));
    for (int64_t j = whole; j < columns; j += LANES)
        for (int64_t i = 0; i < rows; i++)
            vstore((T *)target + i * pitch + j,
                   read_some(from + i * row_stride + j * stride, stride, columns - j));
}

#if WK_T_BFLOAT16 && WK_ISA_AVX512
static void pack_pairs(void *target, int64_t pitch, const wk_matrix *source, int64_t rows,
                       int64_t columns) {
    for (int64_t i = 0; i < rows; i++) {
        const stored *first = (const stored *)source->data + i * source->row_stride;
        const stored *second = first + source->row_stride / 2;
        for (int64_t j = 0; j < columns; j += LANES)
            vstore((T *)target + i * pitch + j,
                   (vec)((bits)read_some(first + j, 1, columns - j) >> 16 |
                         (bits)read_some(second + j, 1, columns - j)));
    }
}
#endif

#if WK_T_FLOAT
WK_INLINE vec scaled(vec x, double factor) { return x * (T)factor; }
#else
WK_INLINE vec scaled(vec x, WK_UNUSED double factor) { return x; }
#endif

static void finish(const wk_matrix *out, const wk_matrix *sums, const wk_matrix *addend,
                   int64_t rows, int64_t columns, double alpha, double beta) {
    const int64_t out_stride = out->column_stride, addend_stride = addend->column_stride;
    for (int64_t i = 0; i < rows; i++) {
        stored *target = (stored *)out->data + i * out->row_stride;
        const T *sum = (const T *)sums->data + i * sums->row_stride;
        const stored *more = addend->data;
        if (more) more += i * addend->row_stride;
        for (int64_t j = 0; j < columns; j += LANES) {
            int64_t count = columns - j;
            vec x = scaled(count >= LANES ? vload(sum + j) : vload_first(sum + j, count), alpha);
            if (more) x += scaled(read_some(more + j * addend_stride, addend_stride, count), beta);
            write_some(target + j * out_stride, out_stride, count, x);
        }
    }
}

void WK_REGISTER(wk_cpu_kernels *kernels) {
    kernels->matmul->of[WK_T_DTYPE].pack = pack;
    kernels->matmul->of[WK_T_DTYPE].finish = finish;
#if WK_T_BFLOAT16 && WK_ISA_AVX512
    kernels->matmul->pairs.pack = pack_pairs;
#endif
}
