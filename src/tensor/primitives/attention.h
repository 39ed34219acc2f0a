/** Attention in one pass. A back end may leave it NULL: it has a composite. */
#pragma once

#include "tensor/tensor.h"

/** Every tensor has elements, in any strides. The dimensions before the last two count the heads.
 *  They are aligned to the output's from the end, and each size divides the output's: as many
 *  consecutive heads of that then share one. */
typedef struct {
    wk_tensor *query, *key, *value; // of one floating-point dtype
    wk_tensor *mask; // or NULL; of the output's dtype, added to scores; -inf hides a key
    double scale;
    bool is_causal;
} wk_attention;

struct wk_attention_primitives {
    /** `out` has dense rows, and is float64 if the query is and otherwise float32. A hidden
     *  key's score counts for nothing, whatever it is, but its value may be multiplied by 0. So
     * this sets *has_nan if a result is NaN, and otherwise leaves it. */
    bool (*attend)(wk_ctx *c, wk_tensor *out, const wk_attention *attention, bool *has_nan);
};
