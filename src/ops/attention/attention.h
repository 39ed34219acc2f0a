/** Attention from other operators, a slice at a time: some heads, and some of their queries. */
#pragma once

#include "ops/ops.h"
#include "tensor/primitives/conv.h"

enum { WK_MAX_SCORES = 1 << 22 }; // that a slice usually holds

/** The dimensions before the last two count the heads. They are aligned to the output's from the
 * end, and each size divides the output's: that many consecutive heads of the output then share
 * one. */
typedef struct {
    wk_tensor *query, *key, *value; // of one floating-point dtype
    wk_tensor *mask;                // or NULL
    double scale;
    bool is_causal;
} wk_attention;

typedef struct {
    double p;
    int64_t seed;
} wk_attention_dropout;

/** The tensors are as wk_by_head gives them, and in the output's dtype but for the mask. */
typedef struct {
    wk_tensor *query; // times the scale, and with every head
    wk_tensor *key, *value, *mask;
    int output_ndim;
    int64_t heads, groups; // the output's heads, and how many groups of them share keys or values
    wk_shape rows;         // the dimensions of the heads, and then the queries
    int64_t steps[WK_MAX_DIMS]; // a slice's extent in each
    int64_t keys, count;        // `count` is that of the slices
    bool is_causal;
    double dropout_p;
    wk_generator *generator; // NULL if there is no dropout
} wk_attention_slices;

typedef struct {
    int ndim;
    wk_span rows[WK_MAX_DIMS];
    int64_t keys; // the first so many, since its queries see no others
} wk_attention_slice;

/** A slice has up to `most_scores`, or about as many as one head's keys have elements if that is
 *  more. The mask may be bool, and `dropout` NULL. */
wk_attention_slices wk_slice_attention(wk_ctx *c, const wk_tensor *out, const wk_attention *a,
                                       const wk_attention_dropout *dropout, int64_t most_scores);

/** Dropout draws for the slices in turn, so take them in order. */
wk_attention_slice wk_slice_at(const wk_attention_slices *all, int64_t index);

/** An operand or a result with one dimension for each group of heads and one for the heads in it,
 *  so that sharing is plain broadcasting. It is a view, unless the keys and the values are shared
 *  in two different ways. Passes NULL on. */
wk_tensor *wk_by_head(wk_ctx *c, const wk_attention_slices *all, wk_tensor *self);

/** A slice's part of such a tensor, whose rows are for queries or for keys. They pass NULL on. */
wk_tensor *wk_query_rows(wk_ctx *c, const wk_attention_slice *slice, wk_tensor *self);
wk_tensor *wk_key_rows(wk_ctx *c, const wk_attention_slice *slice, wk_tensor *self);

/** Masks a slice's scores in place. A hidden key's becomes minus infinity, whatever it was. */
wk_tensor *wk_mask_scores(wk_ctx *c, const wk_attention_slices *all,
                          const wk_attention_slice *slice, wk_tensor *scores);

/** Whether every score of a row is minus infinity, as a column. */
wk_tensor *wk_sees_no_key(wk_ctx *c, wk_tensor *scores);

/** Softmax, but zeros for such a row. */
wk_tensor *wk_attention_weights(wk_ctx *c, wk_tensor *scores);

/** What dropout multiplies the next slice's weights by. */
wk_tensor *wk_dropout_factors(wk_ctx *c, const wk_attention_slices *all, wk_tensor *weights);

/** The composite, for dropout and for back ends that have no kernel. `out` is float32 or float64.
 *  Only the queries' and keys' features may be empty. */
bool wk_attend_by_slices(wk_ctx *c, wk_tensor *out, const wk_attention *a,
                         const wk_attention_dropout *dropout, int64_t most_scores);

/** Zeros in place of the elements that are not finite. */
wk_tensor *wk_finite_part(wk_ctx *c, wk_tensor *self);
