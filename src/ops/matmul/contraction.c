/** Contracts operands two at a time, each pair by one batched matrix product. */
#include "ops/matmul/contraction.h"

#include "ops/matmul/product.h"

#include <wick/ops.h>

/** The next pair is chosen among at most this many operands, which keeps the search linear. */
enum { MAX_CANDIDATES = 12 };

typedef struct {
    int64_t sizes[WK_LABELS];
    size_t uses[WK_LABELS]; // how often the result and the remaining operands have each label
} label_table;

static int position(const wk_labels *labels, int label) {
    for (int i = 0; i < labels->count; i++)
        if (labels->of[i] == label) return i;
    return -1;
}

static bool has(const wk_labels *labels, int label) { return position(labels, label) >= 0; }

static void append(wk_labels *labels, int label) { labels->of[labels->count++] = (uint8_t)label; }

static wk_labels joined(wk_labels first, const wk_labels *second) {
    for (int i = 0; i < second->count; i++) append(&first, second->of[i]);
    return first;
}

/** Takes the diagonal for each repeated label. With `broadcasts`, drops dimensions of size 1. */
static bool simplify(wk_ctx *c, wk_labelled *operand, bool broadcasts) {
    const wk_tensor *given = operand->tensor;
    wk_tensor *view = wk_tensor_alias(c, operand->tensor);
    if (!view) return false;
    wk_labels kept = {0};
    view->ndim = 0;
    for (int d = 0; d < given->ndim; d++) {
        if (broadcasts && given->sizes[d] == 1) continue;
        int earlier = position(&kept, operand->labels.of[d]);
        if (earlier >= 0) {
            if (given->sizes[d] > 1 && wk_tensor_numel(given))
                view->strides[earlier] += given->strides[d];
            continue;
        }
        wk_insert_dim(view, kept.count, given->sizes[d], given->strides[d]);
        append(&kept, operand->labels.of[d]);
    }
    *operand = (wk_labelled){view, kept};
    return true;
}

/** A view with its dimensions in that order, and one of size 1 for each label that it lacks. */
static wk_tensor *arranged(wk_ctx *c, const wk_labelled *operand, const wk_labels *order) {
    const wk_tensor *given = operand->tensor;
    wk_tensor *view = wk_ready(c) ? wk_tensor_alias(c, operand->tensor) : NULL;
    if (!view) return NULL;
    view->ndim = order->count;
    for (int d = order->count - 1; d >= 0; d--) {
        int own = position(&operand->labels, order->of[d]);
        view->sizes[d] = own < 0 ? 1 : given->sizes[own];
        view->strides[d] = own < 0 ? wk_stride_before(view, d + 1) : given->strides[own];
    }
    return view;
}

/** Sums over the labels that nothing else uses. */
static bool sum_unshared(wk_ctx *c, const label_table *table, wk_labelled *operand) {
    int64_t dims[WK_MAX_DIMS];
    size_t count = 0;
    wk_labels kept = {0};
    for (int d = 0; d < operand->labels.count; d++) {
        int label = operand->labels.of[d];
        if (table->uses[label] > 1)
            append(&kept, label);
        else
            dims[count++] = d;
    }
    if (!count) return true;
    *operand =
        (wk_labelled){wk_sum(c, operand->tensor, wk_arg_ints(WK_KEY_DIM, dims, count)), kept};
    return operand->tensor != NULL;
}

/** Runs sum_unshared on every operand. As in PyTorch that makes integers int64, and the other
 *  operands are then converted too. */
static bool sum_each_alone(wk_ctx *c, const label_table *table, wk_labelled *operands,
                           size_t count) {
    bool has_promoted = false;
    for (size_t i = 0; i < count; i++) {
        wk_dtype before = operands[i].tensor->dtype;
        if (!sum_unshared(c, table, &operands[i])) return false;
        has_promoted |= operands[i].tensor->dtype != before;
    }
    for (size_t i = 0; i < count && has_promoted; i++)
        if (wk_category_of(operands[i].tensor->dtype) < WK_FLOATING)
            operands[i].tensor = wk_as_dtype(c, operands[i].tensor, WK_INT64);
    return wk_ready(c);
}

/** The labels of two operands, grouped by their role in the product. Each group is in the order of
 *  an operand's dimensions. */
typedef struct {
    wk_labels batch, m, n, k; // as in [batch, m, k] @ [batch, k, n]
} label_groups;

static label_groups group_labels(const label_table *table, const wk_labels *left,
                                 const wk_labels *right) {
    label_groups p = {0};
    for (int i = 0; i < left->count; i++) {
        int label = left->of[i];
        append(!has(right, label) ? &p.m : table->uses[label] > 2 ? &p.batch : &p.k, label);
    }
    for (int i = 0; i < right->count; i++)
        if (!has(left, right->of[i])) append(&p.n, right->of[i]);
    return p;
}

static double numel_of(const label_table *table, const wk_labels *labels) {
    double product = 1;
    for (int i = 0; i < labels->count; i++) product *= (double)table->sizes[labels->of[i]];
    return product;
}

/** Moves to the front the two operands whose product frees the most memory. Outer products come
 *  last, since they only make more work. */
static void choose_pair(const label_table *table, wk_labelled *operands, size_t count) {
    size_t first = 0, second = 1;
    double min_growth = __builtin_inf();
    for (size_t j = 1; j < count && j < MAX_CANDIDATES; j++)
        for (size_t i = 0; i < j; i++) {
            const wk_labels *a = &operands[i].labels, *b = &operands[j].labels;
            label_groups p = group_labels(table, a, b);
            double growth =
                numel_of(table, &p.batch) * numel_of(table, &p.m) * numel_of(table, &p.n) -
                numel_of(table, a) - numel_of(table, b);
            if ((!p.k.count && !p.batch.count) || growth >= min_growth) continue;
            min_growth = growth;
            first = i;
            second = j;
        }
    wk_labelled a = operands[first], b = operands[second];
    operands[first] = operands[0];
    operands[second] = operands[1];
    operands[0] = a;
    operands[1] = b;
}

/** Reshapes to [batch..., rows, columns], copying if a group's dimensions cannot be coalesced. */
static wk_tensor *as_matrices(wk_ctx *c, const wk_labelled *operand, const wk_labels *batch,
                              const wk_labels *rows, const wk_labels *columns) {
    wk_labels order = joined(joined(*batch, rows), columns);
    wk_tensor *view = arranged(c, operand, &order);
    if (!view) return NULL;
    int64_t sizes[WK_MAX_DIMS + 2];
    for (int d = 0; d < batch->count; d++) sizes[d] = view->sizes[d];
    sizes[batch->count] = wk_product(view->sizes + batch->count, rows->count);
    sizes[batch->count + 1] = wk_product(view->sizes + batch->count + rows->count, columns->count);
    return wk_reshape(c, view, sizes, (size_t)batch->count + 2);
}

/** Replaces `right` with the product of the two. */
static bool contract_pair(wk_ctx *c, label_table *table, const wk_labelled *left,
                          wk_labelled *right, wk_tensor *dest) {
    label_groups p = group_labels(table, &left->labels, &right->labels);
    if (!wk_check_ndim(c, (size_t)p.batch.count + (size_t)(p.m.count + p.n.count))) return false;
    const wk_labels labels = joined(joined(p.batch, &p.m), &p.n);
    for (int i = 0; i < p.batch.count; i++) table->uses[p.batch.of[i]]--;

    wk_tensor *product;
    if (p.k.count) {
        int64_t sizes[WK_MAX_DIMS];
        for (int d = 0; d < labels.count; d++) sizes[d] = table->sizes[labels.of[d]];
        wk_matmul_args args = {.left = as_matrices(c, left, &p.batch, &p.m, &p.k),
                               .right = as_matrices(c, right, &p.batch, &p.k, &p.n)};
        if (dest)
            args.dest = wk_view(
                c, dest,
                WK_LIST(wk_product(sizes, p.m.count), wk_product(sizes + p.m.count, p.n.count)));
        product = wk_view(c, wk_run_matmul(c, &args), sizes, (size_t)labels.count);
    } else {
        product = wk_mul(c, arranged(c, left, &labels), arranged(c, right, &labels));
    }
    *right = (wk_labelled){product, labels};
    return product != NULL;
}

wk_tensor *wk_contract(wk_ctx *c, wk_labelled *operands, size_t count, const wk_labels *result,
                       wk_tensor *dest) {
    label_table table = {0};
    for (int i = 0; i < result->count; i++) table.uses[result->of[i]]++;
    for (size_t i = 0; i < count; i++) {
        if (!simplify(c, &operands[i], count > 1)) return NULL;
        for (int d = 0; d < operands[i].labels.count; d++) {
            table.uses[operands[i].labels.of[d]]++;
            table.sizes[operands[i].labels.of[d]] = operands[i].tensor->sizes[d];
        }
    }
    if (!sum_each_alone(c, &table, operands, count)) return NULL;

    const size_t mark = c->scope_count;
    for (; count > 1; count--, operands++) {
        if (count > 2) choose_pair(&table, operands, count);
        if (!contract_pair(c, &table, &operands[0], &operands[1], dest)) return NULL;
        void *live[MAX_CANDIDATES]; // later operands are inputs, and not temporaries
        size_t kept = 0;
        for (; kept < MAX_CANDIDATES && kept + 1 < count; kept++)
            live[kept] = operands[kept + 1].tensor;
        wk_scope_keep(c, mark, live, kept);
    }
    return arranged(c, operands, result);
}
