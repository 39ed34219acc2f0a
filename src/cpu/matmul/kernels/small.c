/** Runs of products so small that finding each one's tiles would take longer than its sums. */
#include "cpu/matmul/kernels.h"
#include "simd/products.h"

void WK_REGISTER(wk_cpu_kernels *kernels);

/** One vector of columns. `k` is a constant. */
WK_INLINE void multiply_columns(const wk_small_products *p, int64_t column, int k) {
    const wk_matrix a = p->a, b = p->b, c = p->c, out = p->out;
    const int64_t m = p->m, lanes = wk_imin(LANES, p->n - column);
    for (int64_t number = 0; number < p->count; number++) {
        const T *left = (const T *)a.data + number * p->a_step;
        const T *right = (const T *)b.data + number * p->b_step + column * b.column_stride;
        vec rows[WK_MAX_SMALL_K];
        WK_UNROLL
        for (int j = 0; j < k; j++, right += b.row_stride) {
            rows[j] = vload_first(right, b.column_stride == 1 ? lanes : 1);
            for (int64_t i = 1; b.column_stride != 1 && i < lanes; i++)
                rows[j] = vselect(vfirst_lanes(i), rows[j], splat(right[i * b.column_stride]));
        }
        T *target = (T *)out.data + number * p->out_step + column;
        for (int64_t i = 0; i < m; i++, left += a.row_stride, target += out.row_stride) {
            vec sums = splat(0);
            WK_UNROLL
            for (int j = 0; j < k; j++)
                sums = vmultiply_add(splat(left[j * a.column_stride]), rows[j], sums);
            if (c.data)
                sums += vload_first(
                    (const T *)c.data + number * p->c_step + i * c.row_stride + column, lanes);
            vstore_first(target, sums, lanes);
        }
    }
}

static void multiply(const wk_small_products *p) {
    for (int64_t column = 0; column < p->n; column += LANES) switch (p->k) {
        case 1: multiply_columns(p, column, 1); break;
        case 2: multiply_columns(p, column, 2); break;
        case 3: multiply_columns(p, column, 3); break;
        case 4: multiply_columns(p, column, 4); break;
        case 5: multiply_columns(p, column, 5); break;
        case 6: multiply_columns(p, column, 6); break;
        case 7: multiply_columns(p, column, 7); break;
        default: multiply_columns(p, column, WK_MAX_SMALL_K);
        }
}

void WK_REGISTER(wk_cpu_kernels *kernels) { kernels->matmul->of[WK_T_DTYPE].small = multiply; }
