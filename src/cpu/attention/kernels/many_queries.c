/** Attention with a query in each lane. Scores and results are held transposed, so keys and values
 *  are the left factors of their products and are read as they lie, and the softmax needs no step
 *  across lanes. */
#include "cpu/attention/kernels.h"
#include "cpu/attention/kernels/weights.h"
#include "cpu/matmul/kernels/block_product.h"

void WK_REGISTER(wk_cpu_kernels *kernels);

enum {
    QUERIES = BLOCK_COLUMNS,
    KEYS = 16 * TILE_ROWS,
    DIAGONAL_KEYS = QUERIES / 4, // a causal block's last keys go in steps, each for fewer queries
};

/** Each row has a column for each query. */
typedef struct {
    T peaks[QUERIES], totals[QUERIES];
    T scores[KEYS * QUERIES], mask[KEYS * QUERIES];
    T rest[]; // the queries' features, the sums of values, and widened keys or values
} workspace;

typedef struct {
    int64_t first_query, first_key, keys;
    int64_t begin, end; // the columns whose queries see any of these keys
} block;

WK_INLINE int64_t widened_pitch(const wk_attention_job *job) {
    return wk_round_up_to(wk_imax(job->features, job->value_features), LINE);
}

static size_t prepare(wk_attention_job *job, const wk_head *head) {
    int64_t rest = (job->features + job->value_features) * QUERIES;
    if (head->key.dtype != WK_T_DTYPE) rest += KEYS * widened_pitch(job);
    return sizeof(workspace) + (size_t)rest * sizeof(T);
}

/** A block's rows of the keys or the values, in T. */
static wk_matrix rows_of(const wk_attention_job *job, wk_matrix all, const block *b,
                         int64_t features, T *room) {
    wk_matrix rows = wk_matrix_from(all, b->first_key, 0);
    if (rows.dtype == WK_T_DTYPE) return rows;
    job->stored_products->pack(room, widened_pitch(job), &rows, b->keys, features);
    return matrix_of(room, widened_pitch(job), 1);
}

static void add_mask(const wk_attention_job *job, workspace *w, wk_matrix all, const block *b) {
    const wk_matrix part = wk_matrix_transposed(wk_matrix_from(all, b->first_query, b->first_key));
    const bool is_same_for_all = !part.column_stride;
    if (!is_same_for_all) job->products->pack(w->mask, QUERIES, &part, b->keys, b->end);
    for (int64_t k = 0; k < b->keys; k++) {
        const T first = ((const T *)part.data)[k * part.row_stride];
        if (is_same_for_all && first == 0) continue;
        for (int64_t at = k * QUERIES; at < k * QUERIES + b->end; at += LANES)
            vstore(w->scores + at, masked(vload(w->scores + at),
                                          is_same_for_all ? splat(first) : vload(w->mask + at)));
    }
}

static void hide_later_keys(T *scores, const block *b) {
    for (int64_t k = 0; k < b->keys; k++) {
        const int64_t earlier = wk_imin(b->first_key + k - b->first_query, b->end);
        for (int64_t j = b->begin; j < earlier; j += LANES) {
            T *at = scores + k * QUERIES + j;
            vstore(at,
                   vselect(vfirst_lanes(wk_imin(earlier - j, LANES)), splat(UNSEEN), vload(at)));
        }
    }
}

/** Turns one vector of queries' scores into weights, and restates their sums for the new peaks. */
static void weigh(workspace *w, int64_t column, const block *b, T *sums, int64_t value_features) {
    T *scores = w->scores + column;
    const int64_t keys = b->keys;
    const vec old_peak = vload(w->peaks + column);
    vec peak = old_peak, other_peak = old_peak; // two chains, for the latency
    for (int64_t k = 0; k < keys; k += 2) {
        peak = vmax(peak, vload(scores + k * QUERIES));
        other_peak = vmax(other_peak, vload(scores + wk_imin(k + 1, keys - 1) * QUERIES));
    }
    peak = vmax(peak, other_peak);

    vec total = splat(0);
    for (int64_t k = 0; k < keys; k++) {
        vec weight = weight_of(vload(scores + k * QUERIES), peak);
        vstore(scores + k * QUERIES, weight);
        total += weight;
    }
    const vec decay = weight_of(old_peak, peak);
    vstore(w->peaks + column, peak);
    vstore(w->totals + column, vload(w->totals + column) * decay + total);
    if (!b->first_key || !vany(vlt(old_peak, peak))) return;
    for (T *at = sums + column; at < sums + value_features * QUERIES; at += QUERIES)
        vstore(at, vload(at) * decay);
}

/** Returns whether one may be NaN. */
static bool store_results(wk_matrix out, const T *sums, const T *totals, int64_t queries,
                          int64_t features) {
    vec checksum = splat(0);
    for (int64_t j = 0; j < queries; j += LANES)
        for (int64_t f = 0; f < features; f += LANES) {
            const int64_t count = wk_imin(LANES, features - f);
            const vec share = divided_by(splat(1), vload(totals + j));
            vec lines[LANES];
            WK_UNROLL
            for (int i = 0; i < LANES; i++)
                lines[i] = vload(sums + (f + wk_imin(i, count - 1)) * QUERIES + j) * share;
            vec sum = lines[0];
            WK_UNROLL
            for (int i = 1; i < LANES; i++) sum += lines[i];
            checksum += sum;
            vtranspose_square(lines);
            WK_UNROLL
            for (int i = 0; i < LANES; i++)
                if (j + i < queries)
                    vstore_first((T *)out.data + (j + i) * out.row_stride + f, lines[i], count);
        }
    return vany(visnan(checksum));
}

static bool attend(const wk_attention_job *job, const wk_head *head, int64_t first_query,
                   void *scratch) {
    workspace *w = scratch;
    const int64_t features = job->features, value_features = job->value_features;
    T *queries = w->rest, *sums = queries + features * QUERIES;
    T *room = sums + value_features * QUERIES;
    block b = {.first_query = first_query, .end = wk_imin(QUERIES, job->queries - first_query)};

    const wk_matrix given = wk_matrix_transposed(wk_matrix_from(head->query, first_query, 0));
    job->stored_products->pack(queries, QUERIES, &given, features, b.end);
    const T scale = (T)job->scale;
    for (int64_t j = 0; j < b.end; j += LANES) {
        for (T *at = queries + j; at < sums; at += QUERIES) vstore(at, vload(at) * scale);
        vstore(w->peaks + j, splat(NO_PEAK));
        vstore(w->totals + j, splat(0));
    }

    const int64_t seen = job->is_causal ? wk_imin(job->keys, first_query + b.end) : job->keys;
    const int64_t seen_by_all = job->is_causal ? wk_imin(seen, first_query) : seen;
    for (; b.first_key < seen; b.first_key += b.keys) {
        const bool is_diagonal = b.first_key >= seen_by_all;
        b.keys = is_diagonal ? wk_imin(DIAGONAL_KEYS, seen - b.first_key)
                             : wk_imin(KEYS, seen_by_all - b.first_key);
        b.begin = is_diagonal ? b.first_key - first_query : 0;
        const int64_t columns = wk_round_up_to(b.end - b.begin, LANES);
        const wk_matrix scores = matrix_of(w->scores + b.begin, QUERIES, 1);

        const wk_matrix keys = rows_of(job, head->key, &b, features, room);
        multiply_block(job->products,
                       block_product(scores, false, keys, matrix_of(queries + b.begin, QUERIES, 1),
                                     b.keys, columns, features),
                       (wk_runs){0});
        if (head->mask.data) add_mask(job, w, head->mask, &b);
        if (is_diagonal) hide_later_keys(w->scores, &b);
        for (int64_t j = b.begin; j < b.end; j += LANES) weigh(w, j, &b, sums, value_features);
        const wk_matrix values = rows_of(job, head->value, &b, value_features, room);
        multiply_block(job->products,
                       block_product(matrix_of(sums + b.begin, QUERIES, 1), b.first_key > 0,
                                     wk_matrix_transposed(values), scores, value_features, columns,
                                     b.keys),
                       (wk_runs){0});
    }
    return store_results(wk_matrix_from(head->out, first_query, 0), sums, w->totals, b.end,
                         value_features);
}

void WK_REGISTER(wk_cpu_kernels *kernels) {
    kernels->attention->many[WK_T_DTYPE] =
        (wk_attention_method){.queries = QUERIES, .prepare = prepare, .attend = attend};
}
