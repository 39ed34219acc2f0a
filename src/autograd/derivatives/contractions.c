/** The derivatives of einsum and its kin. Each is an einsum of the gradient and the other operands.
 */
#include "autograd/derivatives/derivatives.h"

#include <stdio.h>

/** A letter for each dimension. */
typedef struct {
    char letters[WK_MAX_DIMS + 1];
} term;

static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

static void append(term *t, char letter) { t->letters[strlen(t->letters)] = letter; }

/** From a gradient with a dimension for each distinct letter: one that repeats is a diagonal. */
static wk_tensor *on_diagonals(wk_ctx *c, wk_tensor *grad, const wk_tensor_meta *meta,
                               const term *own, const term *distinct) {
    wk_tensor *blank = wk_blank(c, meta, grad);
    if (!blank) return NULL;
    int64_t sizes[WK_MAX_DIMS], strides[WK_MAX_DIMS] = {0};
    for (int d = 0; d < meta->ndim; d++) {
        const ptrdiff_t at = strchr(distinct->letters, own->letters[d]) - distinct->letters;
        sizes[at] = meta->sizes[d];
        strides[at] += blank->strides[d];
    }
    const size_t ndim = strlen(distinct->letters);
    wk_tensor *view = wk_as_strided(c, blank, sizes, ndim, strides, ndim);
    if (!view) return NULL;
    const wk_tensor_meta diagonal = wk_meta_of(view);
    return wk_filled(c, blank, view, wk_fitted(c, grad, &diagonal));
}

/** `factors` and `terms` are the gradient and the other operands. Overwrites `factors`. */
static wk_tensor *contract(wk_ctx *c, const wk_tensor_meta *meta, const term *own,
                           wk_tensor **factors, const term *terms, size_t count) {
    const size_t capacity = (count + 2) * sizeof(term);
    char *equation = wk_scratch(c, capacity);
    if (!equation) return NULL;
    size_t used = 0;
    for (size_t i = 0; i < count; i++) {
        used += (size_t)snprintf(equation + used, capacity - used, "%s%s", i ? "," : "",
                                 terms[i].letters);
        if (i) factors[i] = wk_conjugated(c, wk_type_as(c, factors[i], factors[0]));
    }
    term distinct = {0}, shared = {0}; // a letter that no other has was summed over
    for (const char *letter = own->letters; *letter; letter++) {
        if (strchr(distinct.letters, *letter)) continue;
        append(&distinct, *letter);
        if (strchr(equation, *letter)) append(&shared, *letter);
    }
    snprintf(equation + used, capacity - used, "->%s", shared.letters);
    wk_tensor *grad = wk_einsum(c, equation, factors, count);
    for (int d = 0; distinct.letters[d]; d++)
        if (!strchr(shared.letters, distinct.letters[d])) grad = wk_unsqueeze(c, grad, d);
    return distinct.letters[wk_imax(meta->ndim - 1, 0)] || !meta->ndim
               ? grad
               : on_diagonals(c, grad, meta, own, &distinct);
}

wk_tensor *wk_tensordot_backward(wk_ctx *c, wk_tensor *grad, const wk_tensor_meta *own,
                                 wk_tensor *other, wk_ints own_dims, wk_ints other_dims,
                                 bool is_second) {
    term mine = {0}, terms[2] = {0}, *result = &terms[0], *theirs = &terms[1];
    memcpy(mine.letters, alphabet, (size_t)own->ndim);
    memcpy(theirs->letters, alphabet + WK_MAX_DIMS, (size_t)other->ndim);
    for (size_t i = 0; i < own_dims.count; i++)
        theirs->letters[wk_wrapped(other_dims.items[i], (size_t)other->ndim)] =
            mine.letters[wk_wrapped(own_dims.items[i], (size_t)own->ndim)];
    const term *in_order[] = {is_second ? theirs : &mine, is_second ? &mine : theirs};
    for (int i = 0; i < 2; i++)
        for (const char *letter = in_order[i]->letters; *letter; letter++)
            if (!strchr(in_order[1 - i]->letters, *letter)) append(result, *letter);
    return contract(c, own, &mine, (wk_tensor *[]){grad, other}, terms, 2);
}

wk_tensor *wk_inner_backward(wk_ctx *c, wk_tensor *grad, const wk_tensor_meta *own,
                             wk_tensor *other, bool is_second) {
    if (!own->ndim || !other->ndim) return wk_mul(c, grad, wk_conjugated(c, other));
    const wk_ints last = {WK_LIST(-1)};
    return wk_tensordot_backward(c, grad, own, other, last, last, is_second);
}

static bool is_letter(char character) { return character && strchr(alphabet, character); }

/** Reads a term of a valid equation, and moves past it. An ellipsis takes spare letters, from the
 *  last back, as many as the dimensions that it covers. False if there are too few. */
static bool read_term(const char **at, int ndim, const char *spare, term *t) {
    const char *end = *at + strcspn(*at, ",-");
    int covered = ndim;
    for (const char *p = *at; p < end; p++) covered -= is_letter(*p);
    if ((size_t)covered > strlen(spare)) return false;
    *t = (term){0};
    for (; *at < end; ++*at) {
        if (is_letter(**at)) append(t, **at);
        while (**at == '.' && covered) append(t, spare[--covered]);
    }
    return true;
}

/** The result's term goes first, and then the operands'. */
static bool read_equation(const char *equation, wk_tensors operands, int result_ndim, term *terms) {
    char spare[sizeof alphabet] = "", implied[sizeof alphabet + 1] = ".";
    for (const char *letter = alphabet; *letter; letter++) {
        const char *first = strchr(equation, *letter);
        char *list = !first ? spare : first == strrchr(equation, *letter) ? implied : NULL;
        if (list) list[strlen(list)] = *letter;
    }
    const char *at = equation;
    for (size_t i = 0; i < operands.count; i++, at += *at == ',')
        if (!read_term(&at, operands.items[i]->ndim, spare, &terms[i + 1])) return false;
    at = *at ? at + strlen("->") : implied;
    return read_term(&at, result_ndim, spare, &terms[0]);
}

void wk_einsum_backward(wk_ctx *c, wk_tensor *grad, const char *equation, wk_tensors operands,
                        wk_step_operands to_operands) {
    const size_t count = operands.count;
    wk_tensor **factors =
        wk_scratch(c, count * sizeof(wk_tensor *) + (2 * count + 1) * sizeof(term));
    if (!factors) return;
    term *all = (term *)(factors + count), *terms = all + count + 1;
    if (!read_equation(equation, operands, grad->ndim, all))
        wk_report(c, WK_EUNSUPPORTED,
                  "backward: einsum has a derivative only for up to %zu subscripts, counting each "
                  "dimension of an ellipsis",
                  strlen(alphabet));
    const size_t mark = c->scope_count;
    for (size_t own = 1; own <= count && wk_ready(c); own++) {
        wk_step_operand *input = &to_operands.items[own - 1];
        if (!input->is_wanted) continue;
        for (size_t i = 0; i < count; i++) {
            const size_t source = i + (i >= own);
            terms[i] = all[source];
            factors[i] = source ? operands.items[source - 1] : grad;
        }
        wk_give(c, input, contract(c, input->meta, &all[own], factors, terms, count));
        wk_scope_drop(c, mark);
    }
}
