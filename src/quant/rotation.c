/** Scaling a matrix's columns and rotating them, which leaves its rows nearly Gaussian. */
#include "quant/rotated.h"

// A column is scaled by these powers of its sums of squares, in the weights and in the inputs. They
// were chosen by the divergence of GPT-2 and SmolLM2-135M, which changes little nearby.
static const double WEIGHT_POWER = -0.375, INPUT_POWER = 0.125;

static const double NS_TO_ROTATE = 0.2; // an element; this decides how many threads are used

/** Relative to their median, and at least `least`. */
static wk_tensor *relative(wk_ctx *c, wk_tensor *sizes, double least) {
    const double median = wk_item_float(c, wk_median(c, sizes));
    const double unit = median > 0 ? median : wk_item_float(c, wk_max(c, sizes));
    if (!(unit > 0)) return wk_ones_like(c, sizes);
    return wk_clamp(c, wk_div(c, sizes, wk_float(c, unit)), WK_MIN(least), WK_MAX(0x1p24));
}

/** Each column's sum of squares, when each row's is 1. The order of the sums is fixed, so that
 *  every instruction set gives the same codes. */
static wk_tensor *column_energies(wk_ctx *c, const wk_tensor *weight) {
    enum { CHAINS = 8 };
    const int64_t rows = weight->sizes[0], columns = weight->sizes[1];
    wk_tensor *result = wk_zeros(c, &columns, 1, WK_DTYPE(WK_FLOAT64));
    if (!result) return NULL;
    double *sums = (double *)wk_tensor_data(result);
    for (int64_t row = 0; row < rows; row++) {
        const float *w = (const float *)wk_tensor_data(weight) + row * columns;
        double chains[CHAINS] = {0}, total = DBL_MIN;
        for (int64_t i = 0; i < columns; i++) chains[i % CHAINS] += (double)w[i] * (double)w[i];
        for (int i = 0; i < CHAINS; i++) total += chains[i];
        const double unit = 1 / total;
        for (int64_t i = 0; i < columns; i++) sums[i] += (double)w[i] * (double)w[i] * unit;
    }
    return wk_to_dtype(c, result, WK_FLOAT32);
}

/** What each column of weights is multiplied by. Rotation spreads errors evenly over the columns.
 *  So a column that meets large inputs is scaled up first, which later scales its errors down.
 *  Small weights hint at large inputs too. An input that was dead in a sample may yet come alive.
 */
static wk_tensor *column_scales(wk_ctx *c, wk_tensor *energies, wk_tensor *gram) {
    wk_tensor *scales = wk_pow(c, relative(c, energies, 0x1p-48), wk_float(c, WEIGHT_POWER));
    if (!gram) return scales;
    energies = relative(c, wk_diagonal(c, gram), 0.01);
    return wk_mul(c, scales, wk_pow(c, energies, wk_float(c, INPUT_POWER)));
}

/** With these, H is orthogonal. Their signs are scrambled, or H would gather a row's mean in one
 *  column. */
static wk_tensor *normalizers(wk_ctx *c, int64_t columns) {
    wk_tensor *result = wk_empty(c, &columns, 1, WK_DTYPE(WK_FLOAT32));
    uint64_t state = 0;
    for (int64_t first = 0, size; result && first < columns; first += size) {
        size = wk_rotated_block_at(first, columns);
        for (int64_t i = first; i < first + size; i++) {
            state = state * 6364136223846793005U + 1442695040888963407U; // Knuth's generator
            ((float *)wk_tensor_data(result))[i] =
                (state >> 63 ? -1.0F : 1.0F) / sqrtf((float)size);
        }
    }
    return result;
}

wk_tensor *wk_choose_factors(wk_ctx *c, const wk_tensor *weight, wk_tensor *gram,
                             wk_tensor **to_rotated) {
    wk_tensor *energies = column_energies(c, weight);
    wk_tensor *scales = column_scales(c, energies, gram), *units = normalizers(c, weight->sizes[1]);
    *to_rotated = wk_mul(c, units, scales);
    // A column of zeros stays so, and its input then disturbs no other.
    return wk_masked_fill_(c, wk_div(c, units, scales), wk_eq(c, energies, wk_int(c, 0)),
                           wk_int(c, 0));
}

typedef struct {
    float *out;
    const float *rows, *factors;
    int64_t columns;
} rotation;

static void rotate_range(void *argument, int64_t begin, int64_t end) {
    const rotation *job = argument;
    for (int64_t at = begin * job->columns; at < end * job->columns; at += job->columns)
        wk_lowbit()->rotate(job->out + at, job->rows + at, job->factors, job->columns);
}

wk_tensor *wk_rotated_columns(wk_ctx *c, wk_tensor *rows, const wk_tensor *factors) {
    rows = wk_contiguous(c, rows);
    wk_tensor *out = wk_empty_like(c, rows);
    if (!wk_ready(c)) return NULL;
    rotation job = {(float *)wk_tensor_data(out), (const float *)wk_tensor_data(rows),
                    (const float *)wk_tensor_data(factors), rows->sizes[1]};
    wk_quant_run(c, rows, rows->sizes[0], NS_TO_ROTATE * (double)wk_tensor_numel(rows),
                 rotate_range, &job);
    return wk_t(c, out);
}
