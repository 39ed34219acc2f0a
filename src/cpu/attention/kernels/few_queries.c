/** Attention for too few queries to fill a vector, as when text is generated: a key in each lane.
 *  Keys and values are read once, as they lie, mostly by the matrix products for a few rows. */
#include "cpu/attention/kernels.h"
#include "cpu/attention/kernels/weights.h"
#include "cpu/matmul/kernels/block_product.h"
#include "cpu/matmul/kernels/dots.h"

#include <stdalign.h>

void WK_REGISTER(wk_cpu_kernels *kernels);

enum { QUERIES = LANES / 2, KEYS = 256, MAX_SHORT_FEATURES = 256 };

// Few heads could not keep the threads evenly busy, so long ones are cut into an even number of
// parts. That depends on the keys alone, and so results do not on the threads or on other heads.
enum { MIN_KEYS_TO_CUT = 128, MAX_PARTS = 32 };

typedef struct {
    T scores[QUERIES * KEYS], mask[KEYS];
    T rest[]; // rows of features, a summary, and the products' scratch memory
} workspace;

/** What one query has seen so far. The peak is in every lane; the total is the sum of its lanes. */
typedef struct {
    vec peak, total;
} tally;

/** Some keys come down to a tally and a row of sums for each query. */
typedef struct {
    tally *tallies;
    T *sums;
} summary;

WK_INLINE summary summary_in(const wk_attention_job *job, void *memory) {
    return (summary){memory, (T *)((tally *)memory + job->queries)};
}

WK_INLINE int64_t pitch_of(int64_t count) { return wk_round_up_to(count, LINE); }

/** The scores of a block of keys. */
static wk_gemm scoring(const wk_attention_job *job, wk_matrix key, int64_t keys, const T *queries,
                       T *scores) {
    return (wk_gemm){.m = job->queries,
                     .n = keys,
                     .k = job->features,
                     .a = matrix_of(queries, pitch_of(job->features), 1),
                     .b = wk_matrix_transposed(key),
                     .out = matrix_of(scores, KEYS, 1),
                     .alpha = 1};
}

/** Such keys are too short for the dot products of a matrix product, which pay for each result. */
WK_INLINE bool has_short_keys(const wk_attention_job *job, const wk_head *head) {
    return head->key.column_stride == 1 && job->features % LANES == 0 &&
           job->features <= MAX_SHORT_FEATURES;
}

WK_INLINE void prefetch_rows(wk_matrix all, int64_t first, int64_t count, int64_t features) {
    const int64_t size = wk_item_size(all.dtype), pitch = all.row_stride * size;
    const bool are_adjacent = all.row_stride == features;
    const int64_t runs = are_adjacent ? 1 : count,
                  bytes = (are_adjacent ? count : 1) * features * size;
    for (int64_t run = 0; run < runs; run++)
#pragma GCC unroll 4
        for (int64_t at = 0; at < bytes; at += WK_CACHE_LINE)
            __builtin_prefetch((const char *)all.data + (first + run) * pitch + at);
}

/** One vector of scores at a time. Meanwhile it fetches those keys' values, and later keys. */
static void score_short_keys(const wk_attention_job *job, const wk_head *head, int64_t first,
                             int64_t count, const T *queries, T *scores) {
    enum { AHEAD = 32 };
    alignas(WK_CACHE_LINE) T widened[LANES * MAX_SHORT_FEATURES];
    const int64_t features = job->features;
    for (int64_t done = 0; done < count; done += LANES) {
        const int64_t key = first + done, keys = wk_imin(LANES, count - done);
        wk_matrix rows = wk_matrix_from(head->key, key, 0);
        prefetch_rows(head->key, key + AHEAD, wk_imin(LANES, job->keys - key - AHEAD), features);
        if (rows.dtype != WK_T_DTYPE || keys < LANES) {
            if (keys < LANES) memset(widened, 0, (size_t)(LANES * features) * sizeof(T));
            job->stored_products->pack(widened, features, &rows, keys, features);
            rows = matrix_of(widened, features, 1);
        }
        for (int64_t i = 0; i < job->queries; i++) {
            vec sums[LANES] = {0};
            for (int64_t f = 0; f < features; f += LANES) {
                const vec query = vload(queries + i * pitch_of(features) + f);
                const T *row = (const T *)rows.data + f;
                WK_UNROLL
                for (int j = 0; j < LANES; j++, row += rows.row_stride)
                    sums[j] = vmultiply_add(query, vload(row), sums[j]);
            }
            add_up_lanes(scores + i * KEYS + done, sums, LANES);
        }
        if (head->value.column_stride == 1)
            prefetch_rows(head->value, key, keys, job->value_features);
    }
}

/** Adds a block of values to the sums. */
static wk_gemm weighting(const wk_attention_job *job, wk_matrix value, int64_t keys,
                         const T *weights, T *sums) {
    const wk_matrix out = matrix_of(sums, pitch_of(job->value_features), 1);
    return (wk_gemm){.m = job->queries,
                     .n = job->value_features,
                     .k = keys,
                     .a = matrix_of(weights, KEYS, 1),
                     .b = value,
                     .c = out,
                     .out = out,
                     .alpha = 1,
                     .beta = 1};
}

static size_t prepare(wk_attention_job *job, const wk_head *head) {
    T anywhere = 0; // a plan needs to know which matrices have data, but not where
    const int64_t keys = wk_imin(KEYS, job->keys);
    const wk_gemm first = scoring(job, head->key, keys, &anywhere, &anywhere);
    const wk_gemm second = weighting(job, head->value, keys, &anywhere, &anywhere);
    job->scoring = has_short_keys(job, head) ? (wk_gemm_plan){0} : wk_plan_gemm(&first);
    job->weighting = wk_plan_gemm(&second);
    job->part_keys = job->is_causal ? wk_imin(job->keys, job->queries) : job->keys;
    if (job->part_keys >= MIN_KEYS_TO_CUT) {
        const int64_t parts = wk_imin(2 * wk_divide_up(job->keys, 2 * KEYS), MAX_PARTS);
        job->part_keys = wk_round_up_to(wk_divide_up(job->keys, parts), LINE);
        job->parts = wk_divide_up(job->keys, job->part_keys);
    }
    const int64_t tallies = wk_round_up_to(job->queries * (int64_t)sizeof(tally), WK_CACHE_LINE);
    job->part_bytes =
        (size_t)tallies + (size_t)(job->queries * pitch_of(job->value_features)) * sizeof(T);
    return sizeof(workspace) + (size_t)(job->queries * pitch_of(job->features)) * sizeof(T) +
           job->part_bytes +
           (size_t)wk_imax((int64_t)job->scoring.scratch_bytes,
                           (int64_t)job->weighting.scratch_bytes);
}

static void scale_row(T *row, int64_t count, vec factor) {
    for (int64_t j = 0; j < count; j += LANES) vstore(row + j, vload(row + j) * factor);
}

/** Turns the first `seen` of a query's scores into weights, and the others into zeros. Returns the
 *  factor that restates its sums for the new peak. */
static vec weigh(tally *t, T *scores, const T *addends, int64_t seen, int64_t keys) {
    vec peak = t->peak;
    for (int64_t j = 0; j < keys; j += LANES) {
        vec score = addends ? masked(vload(scores + j), vload(addends + j)) : vload(scores + j);
        score = vselect(vfirst_lanes(wk_imax(wk_imin(seen - j, LANES), 0)), score, splat(UNSEEN));
        vstore(scores + j, score);
        peak = vmax(peak, score);
    }
    for (int lanes = LANES; lanes > 1; lanes /= 2)
        peak = vmax(vevens(peak, peak), vodds(peak, peak));

    const vec decay = weight_of(t->peak, peak);
    vec total = splat(0);
    for (int64_t j = 0; j < keys; j += LANES) {
        vec weight = weight_of(vload(scores + j), peak);
        vstore(scores + j, weight);
        total += weight;
    }
    *t = (tally){peak, t->total * decay + total};
    return decay;
}

/** Returns whether one is NaN. */
static bool store_result(T *out, const T *sums, vec total, int64_t features) {
    for (int lanes = LANES; lanes > 1; lanes /= 2)
        total = vevens(total, total) + vodds(total, total);
    bool has_nan = false;
    for (int64_t j = 0; j < features; j += LANES) {
        const vec results = divided_by(vload(sums + j), total);
        vstore_first(out + j, results, wk_imin(LANES, features - j));
        has_nan |= vany(visnan(results));
    }
    return has_nan;
}

WK_INLINE char *own_summary(const wk_attention_job *job, workspace *w) {
    return (char *)(w->rest + job->queries * pitch_of(job->features));
}

static void attend_part(const wk_attention_job *job, const wk_head *head, int64_t part, void *left,
                        void *scratch) {
    workspace *w = scratch;
    const int64_t count = job->queries;
    const int64_t query_pitch = pitch_of(job->features), sum_pitch = pitch_of(job->value_features);
    const summary s = summary_in(job, left);
    T *queries = w->rest;
    void *room = own_summary(job, w) + job->part_bytes;
    job->stored_products->pack(queries, query_pitch, &head->query, count, job->features);
    memset(s.sums, 0, (size_t)(count * sum_pitch) * sizeof(T));
    for (int64_t i = 0; i < count; i++) {
        scale_row(queries + i * query_pitch, job->features, splat((T)job->scale));
        s.tallies[i] = (tally){splat(NO_PEAK), splat(0)};
    }

    const int64_t end = wk_imin(job->keys, (part + 1) * job->part_keys);
    for (int64_t first = part * job->part_keys; first < end; first += KEYS) {
        const int64_t keys = wk_imin(KEYS, end - first);
        if (has_short_keys(job, head)) {
            score_short_keys(job, head, first, keys, queries, w->scores);
        } else {
            const wk_gemm scores =
                scoring(job, wk_matrix_from(head->key, first, 0), keys, queries, w->scores);
            wk_run_gemm(&job->scoring, &scores, room);
        }
        for (int64_t i = 0; i < count; i++) {
            const wk_matrix row = wk_matrix_from(head->mask, i, first);
            if (row.data) job->products->pack(w->mask, KEYS, &row, 1, keys);
            vec decay = weigh(&s.tallies[i], w->scores + i * KEYS, row.data ? w->mask : NULL,
                              job->is_causal ? wk_imin(i + 1, keys) : keys, keys);
            scale_row(s.sums + i * sum_pitch, job->value_features, decay);
        }
        const wk_gemm product =
            weighting(job, wk_matrix_from(head->value, first, 0), keys, w->scores, s.sums);
        wk_run_gemm(&job->weighting, &product, room);
    }
}

/** The first part takes in the others. */
static bool merge(const wk_attention_job *job, const wk_head *head, char *parts) {
    const summary all = summary_in(job, parts);
    const int64_t pitch = pitch_of(job->value_features);
    bool has_nan = false;
    for (int64_t i = 0; i < job->queries; i++) {
        tally t = all.tallies[i];
        T *sums = all.sums + i * pitch;
        for (int64_t part = 1; part < job->parts; part++) {
            const summary more = summary_in(job, parts + (size_t)part * job->part_bytes);
            const vec peak = vmax(t.peak, more.tallies[i].peak);
            const vec decay = weight_of(t.peak, peak),
                      weight = weight_of(more.tallies[i].peak, peak);
            t = (tally){peak, t.total * decay + more.tallies[i].total * weight};
            for (int64_t j = 0; j < job->value_features; j += LANES)
                vstore(sums + j,
                       vload(sums + j) * decay + vload(more.sums + i * pitch + j) * weight);
        }
        has_nan |= store_result((T *)head->out.data + i * head->out.row_stride, sums, t.total,
                                job->value_features);
    }
    return has_nan;
}

static bool attend(const wk_attention_job *job, const wk_head *head, WK_UNUSED int64_t first_query,
                   void *scratch) {
    attend_part(job, head, 0, own_summary(job, scratch), scratch);
    return merge(job, head, own_summary(job, scratch));
}

void WK_REGISTER(wk_cpu_kernels *kernels) {
    kernels->attention->few[WK_T_DTYPE] =
        (wk_attention_method){QUERIES, prepare, attend, attend_part, merge};
}
