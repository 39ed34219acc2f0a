/** einsum, tensordot and inner: three ways to label dimensions. */
#include "ops/matmul/contraction.h"
#include "ops/matmul/product.h"

#include <string.h>
#include <wick/ops.h>

enum { LETTERS = WK_LABELS - WK_MAX_DIMS }; // capitals first, as an implicit result sorts them

/** One operand's subscripts, or the result's. */
typedef struct {
    wk_labels letters;
    int ellipsis; // how many letters come before it; -1 if there is none
} term;

static int letter_of(int label) { return label < 26 ? 'A' + label : 'a' + label - 26; }

/** Reads up to a comma, an arrow or the end. */
static bool read_term(wk_ctx *c, const char *equation, const char **at, term *t) {
    *t = (term){.ellipsis = -1};
    for (const char *p = *at;; p++) {
        if (!*p || *p == ',' || !strncmp(p, "->", 2)) {
            *at = p;
            return true;
        }
        bool is_capital = *p >= 'A' && *p <= 'Z';
        if (is_capital || (*p >= 'a' && *p <= 'z')) {
            if (!wk_check_ndim(c, (size_t)t->letters.count + 1)) return false;
            t->letters.of[t->letters.count++] = (uint8_t)(is_capital ? *p - 'A' : *p - 'a' + 26);
        } else if (!strncmp(p, "...", 3) && t->ellipsis < 0) {
            t->ellipsis = t->letters.count;
            p += 2;
        } else if (*p != ' ') {
            return wk_fail(c, WK_ESHAPE,
                           "character %td of the equation is neither a letter nor part of its "
                           "term's one ellipsis",
                           p - equation);
        }
    }
}

/** The term's labels, with its ellipsis expanded to `ellipsis_ndim` dimensions. Ellipses align at
 * their ends. */
static wk_labels expand_ellipsis(const term *t, int ellipsis_ndim) {
    wk_labels labels = {0};
    for (int i = 0; i <= t->letters.count; i++) {
        for (int d = ellipsis_ndim; i == t->ellipsis && d > 0; d--)
            labels.of[labels.count++] = (uint8_t)(WK_LABELS - d);
        if (i < t->letters.count) labels.of[labels.count++] = t->letters.of[i];
    }
    return labels;
}

/** What is known of the labels from the operands read so far. */
typedef struct {
    int64_t sizes[WK_LABELS];
    size_t occurrences[WK_LABELS];
    int ellipsis_ndim; // the most dimensions that any ellipsis covers
} label_counts;

static bool label_operand(wk_ctx *c, label_counts *seen, const term *t, size_t index,
                          wk_labelled *operand) {
    const wk_tensor *self = operand->tensor;
    const int ellipsis_ndim = self->ndim - t->letters.count;
    if (ellipsis_ndim < 0 || (ellipsis_ndim && t->ellipsis < 0))
        return wk_fail(c, WK_ESHAPE, "operand %zu has %d subscripts for its shape %s", index,
                       t->letters.count, wk_shape_text(self).chars);
    if (ellipsis_ndim > seen->ellipsis_ndim) seen->ellipsis_ndim = ellipsis_ndim;
    operand->labels = expand_ellipsis(t, ellipsis_ndim);
    for (int d = 0; d < self->ndim; d++) {
        const int label = operand->labels.of[d];
        const int64_t size = self->sizes[d];
        for (int earlier = 0; earlier < d; earlier++)
            if (operand->labels.of[earlier] == label && self->sizes[earlier] != size)
                return wk_fail(c, WK_ESHAPE,
                               "subscript %c is repeated for unequal sizes in operand %zu, of "
                               "shape %s",
                               letter_of(label), index, wk_shape_text(self).chars);
        if (!seen->occurrences[label]++) seen->sizes[label] = size;
        if (!wk_broadcast_size(&seen->sizes[label], size))
            return wk_fail(c, WK_ESHAPE,
                           "dimension %d of operand %zu, of shape %s, does not broadcast with the "
                           "earlier size %" PRId64,
                           d, index, wk_shape_text(self).chars, seen->sizes[label]);
    }
    return true;
}

/** `at` is the arrow. With none, the result has the ellipsis and the letters that occur once. */
static bool label_result(wk_ctx *c, const label_counts *seen, const char *equation, const char *at,
                         wk_labels *result) {
    term t = {.ellipsis = 0};
    if (*at) {
        at += 2;
        if (!read_term(c, equation, &at, &t)) return false;
        if (*at) return wk_fail(c, WK_ESHAPE, "the equation has more than one result");
    } else {
        for (int label = 0; label < LETTERS; label++) {
            if (seen->occurrences[label] != 1) continue;
            if (!wk_check_ndim(c, (size_t)t.letters.count + 1)) return false;
            t.letters.of[t.letters.count++] = (uint8_t)label;
        }
    }
    for (int i = 0; i < t.letters.count; i++) {
        int label = t.letters.of[i];
        if (!seen->occurrences[label] || memchr(t.letters.of, label, (size_t)i))
            return wk_fail(c, WK_ESHAPE, "the result's subscript %c %s", letter_of(label),
                           seen->occurrences[label] ? "is repeated" : "is in no operand");
    }
    const int ellipsis_ndim = t.ellipsis < 0 ? 0 : seen->ellipsis_ndim;
    if (!wk_check_ndim(c, (size_t)t.letters.count + (size_t)ellipsis_ndim)) return false;
    *result = expand_ellipsis(&t, ellipsis_ndim);
    return true;
}

wk_tensor *wk_op_einsum(wk_ctx *c, const char *equation, wk_tensors operands) {
    if (!operands.count) return wk_fail(c, WK_EVALUE, "there must be at least one operand");
    wk_labelled *labelled = wk_scratch(c, operands.count * sizeof *labelled);
    if (!labelled) return NULL;
    label_counts seen = {0};
    const char *at = equation;
    for (size_t i = 0; i < operands.count; i++) {
        term t;
        if (!read_term(c, equation, &at, &t)) return NULL;
        const bool is_last = i + 1 == operands.count;
        if (is_last == (*at == ','))
            return wk_fail(c, WK_ESHAPE, "the equation has %s terms than the %zu operands",
                           is_last ? "more" : "fewer", operands.count);
        at += !is_last;
        labelled[i].tensor = operands.items[i];
        if (!label_operand(c, &seen, &t, i, &labelled[i])) return NULL;
    }
    wk_labels result;
    if (!label_result(c, &seen, equation, at, &result)) return NULL;
    return wk_contract(c, labelled, operands.count, &result, NULL);
}

wk_tensor *wk_op_tensordot(wk_ctx *c, wk_tensor *self, wk_tensor *other, wk_ints dims_self,
                           wk_ints dims_other, wk_tensor *dest) {
    if (dims_self.count != dims_other.count)
        return wk_fail(c, WK_ESHAPE, "%zu dimensions cannot be paired with %zu", dims_self.count,
                       dims_other.count);
    if (dims_self.count && (!self->ndim || !other->ndim))
        return wk_fail(c, WK_EINDEX, "a 0-d tensor has no dimension to sum over");
    int dims[2][WK_MAX_DIMS];
    uint32_t summed[2];
    if (!wk_check_one_dtype(c, self, other) ||
        !wk_wrap_dims(c, self->ndim, dims_self, dims[0], &summed[0]) ||
        !wk_wrap_dims(c, other->ndim, dims_other, dims[1], &summed[1]) ||
        !wk_check_ndim(c, (size_t)self->ndim + (size_t)other->ndim - 2 * dims_self.count))
        return NULL;

    wk_labelled operands[] = {{self, {.count = self->ndim}}, {other, {.count = other->ndim}}};
    wk_labels result = {0};
    int64_t sizes[WK_MAX_DIMS];
    for (int i = 0; i < 2; i++)
        for (int d = 0; d < operands[i].labels.count; d++) {
            operands[i].labels.of[d] = (uint8_t)(i * WK_MAX_DIMS + d);
            if (summed[i] >> d & 1) continue;
            sizes[result.count] = operands[i].tensor->sizes[d];
            result.of[result.count++] = operands[i].labels.of[d];
        }
    for (size_t i = 0; i < dims_self.count; i++) {
        int64_t size = self->sizes[dims[0][i]];
        if (!wk_broadcast_size(&size, other->sizes[dims[1][i]]))
            return wk_fail(
                c, WK_ESHAPE,
                "dimension %d of shape %s cannot be paired with dimension %d of shape %s",
                dims[0][i], wk_shape_text(self).chars, dims[1][i], wk_shape_text(other).chars);
        operands[1].labels.of[dims[1][i]] = (uint8_t)dims[0][i];
    }
    if (!wk_is_row_major_dest(dest, self->dtype, result.count, sizes)) dest = NULL;
    return wk_contiguous(c,
                         wk_as_dtype(c, wk_contract(c, operands, 2, &result, dest), self->dtype));
}

wk_tensor *wk_op_inner(wk_ctx *c, wk_tensor *self, wk_tensor *other, wk_tensor *dest) {
    if (!self->ndim || !other->ndim) return wk_mul(c, self, other);
    if (self->sizes[self->ndim - 1] != other->sizes[other->ndim - 1])
        return wk_fail(c, WK_ESHAPE, "shapes %s and %s differ in their last dimension",
                       wk_shape_text(self).chars, wk_shape_text(other).chars);
    if (self->ndim == 1 && other->ndim == 1 && self->dtype != WK_BOOL)
        return wk_matmul(c, self, other, WK_OUT(dest));
    const int64_t last = -1;
    return wk_op_tensordot(c, self, other, (wk_ints){&last, 1}, (wk_ints){&last, 1}, dest);
}
