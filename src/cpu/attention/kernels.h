/** The methods of attention. Each goes through the keys in blocks, and keeps for every query the
 *  greatest score so far, the sum of exp(score - that), and the values weighted likewise (Milakov
 *  and Gimelshein, 2018; Dao and others, 2022). */
#pragma once

#include "cpu/matmul/gemm.h"

/** The matrices of one head. The mask may have no data. */
typedef struct {
    wk_matrix query, key, value, mask, out;
} wk_head;

/** What all heads have in common. */
typedef struct {
    const wk_product_kernels *products, *stored_products; // of the output's dtype, and the query's
    int64_t queries, keys, features, value_features;
    double scale;
    bool is_causal;
    wk_gemm_plan scoring, weighting; // for a method that wants them

    // A method may cut each head's keys into parts, which threads can share.
    int64_t parts, part_keys;
    size_t part_bytes; // of what one leaves to be merged; a multiple of WK_CACHE_LINE
} wk_attention_job;

typedef struct {
    int64_t queries; // that `attend` takes at once

    /** Completes the job for heads with these strides. Returns the bytes of scratch memory. */
    size_t (*prepare)(wk_attention_job *job, const wk_head *head);

    /** Returns whether a result may be NaN. */
    bool (*attend)(const wk_attention_job *job, const wk_head *head, int64_t first_query,
                   void *scratch);

    /** In its place, for a job of several parts. `merge` takes all of a head's, side by side. */
    void (*attend_part)(const wk_attention_job *job, const wk_head *head, int64_t part, void *left,
                        void *scratch);
    bool (*merge)(const wk_attention_job *job, const wk_head *head, char *parts);
} wk_attention_method;

/** By the output's dtype. `few` is the faster one if it can take all of a head's queries at once.
 */
struct wk_attention_kernels {
    wk_attention_method few[WK_DTYPE_END], many[WK_DTYPE_END];
};
