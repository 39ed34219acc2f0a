/** How the error of one column of weights is best made up for by the columns after it. */
#include "quant/rotated.h"

// The inputs were only a sample, so every direction is given this share of their mean square.
static const double DAMPING = 0.1;

/** The columns with the largest inputs go first, while many others can make up for their errors.
 *  Each group stays together, and a short one stays last. */
static wk_tensor *order_columns(wk_ctx *c, wk_tensor *sizes, int64_t group_size) {
    const int64_t columns = sizes->sizes[0], size = wk_imin(group_size, columns);
    const int64_t whole = columns / size * size;
    wk_tensor *numbers = wk_arange(c, wk_int(c, 0), wk_int(c, columns));
    wk_tensor *groups = wk_reshape(c, wk_narrow(c, sizes, 0, 0, whole), WK_LIST(-1, size));
    wk_tensor *within =
        wk_add(c, wk_argsort(c, groups, WK_DIM(1), WK_DESCENDING),
               wk_unsqueeze(c, wk_arange(c, wk_int(c, 0), wk_int(c, whole), WK_STEP(size)), 1));
    wk_tensor *among = wk_argsort(c, wk_sum(c, groups, WK_DIM(1)), WK_DESCENDING);
    return wk_cat(c, WK_TENSORS(wk_flatten(c, wk_index_select(c, within, 0, among)),
                                wk_narrow(c, numbers, 0, whole, columns - whole)));
}

wk_tensor *wk_find_feedback(wk_ctx *c, wk_tensor *gram, int64_t gram_rows, const wk_tensor *factors,
                            int64_t group_size, wk_tensor **order) {
    const size_t mark = c->scope_count;
    gram = wk_div(c, gram, wk_clamp(c, wk_max(c, wk_diagonal(c, gram)), WK_MIN(FLT_MIN)));
    // Correlations in a small sample are mostly chance, and so are shrunk.
    const double doubt = gram_rows ? (double)factors->sizes[0] / (double)gram_rows : 0;
    wk_mul_(c, wk_diagonal(c, gram), wk_float(c, 1 + doubt));
    gram = wk_scope_drop_but(c, mark, wk_rotated_columns(c, gram, factors));
    gram = wk_scope_drop_but(c, mark, wk_rotated_columns(c, gram, factors));
    wk_tensor *sizes = wk_diagonal(c, gram);
    if (!sizes) return NULL;

    wk_div_(c, gram, wk_clamp(c, wk_mean(c, sizes), WK_MIN(FLT_MIN)));
    wk_add_(c, sizes, wk_float(c, DAMPING));
    *order = order_columns(c, sizes, group_size);

    // Reversing a matrix makes its lower factor an upper one.
    wk_tensor *reversed = wk_flip(c, *order, WK_LIST(0)), *info;
    gram = wk_index_select(c, wk_index_select(c, wk_t(c, gram), 0, reversed), 1, reversed);
    wk_scope_keep(c, mark, (void *[]){gram, *order}, 2);
    wk_tensor *factor = wk_cholesky_ex(c, gram, &info);
    if (wk_item_int(c, info))
        return wk_fail(c, WK_EVALUE, "the Gram matrix is not positive semi-definite");
    wk_scope_keep(c, mark, (void *[]){factor, *order}, 2);
    wk_tensor *identity =
        wk_eye(c, wk_size(c, factor, 0), wk_size(c, factor, 0), WK_DTYPE(WK_FLOAT32));
    wk_tensor *inverse = wk_solve_triangular(c, wk_t(c, factor), identity, true);
    wk_scope_keep(c, mark, (void *[]){inverse, *order}, 2);
    wk_tensor *feedback = wk_contiguous(c, wk_flip(c, inverse, WK_LIST(0, 1)));
    wk_scope_keep(c, mark, (void *[]){feedback, *order}, 2);
    return feedback;
}
