/** Fitting codes to a rotated matrix, a few rows at a time. */
#include "quant/rotated.h"

// No power of two, or the columns would share cache sets.
enum { ROWS_AT_ONCE = 63 * WK_MAX_PANEL_ROWS };

// Estimates for one element, which decide how many threads are used.
static const double NS_TO_SEARCH = 8, NS_TO_ENCODE = 1;

/** For 2, 3 and 4 bits. tools/fit/levels.py finds them. */
static const int8_t LEVELS[][WK_MAX_LEVELS] = {
    {-32, -11, 5, 23},
    {-32, -20, -12, -5, 2, 9, 17, 27},
    {-32, -25, -20, -16, -12, -9, -6, -3, 0, 3, 6, 9, 13, 17, 21, 27},
};

/** Some rows, transposed. A column's weights give way to its errors once it has codes. */
typedef struct {
    const wk_quantized_meta *meta;
    const int8_t *levels;
    wk_tensor *weights, *codes, *scales, *feedback;
} rows_to_fit;

typedef struct {
    wk_fitting all;
    void (*kernel)(const wk_fitting *);
} fitting_job;

static void fit_range(void *argument, int64_t begin, int64_t end) {
    const fitting_job *job = argument;
    wk_fitting part = job->all;
    part.rows = (end - begin) * WK_MAX_PANEL_ROWS;
    part.weights += begin * WK_MAX_PANEL_ROWS;
    part.codes += begin * WK_MAX_PANEL_ROWS;
    part.scales += begin * WK_MAX_PANEL_ROWS;
    job->kernel(&part);
}

/** Feeds the errors of the columns from `unseen` on into `count` from `first` on, and runs a kernel
 *  on those. */
static void fit_columns(wk_ctx *c, const rows_to_fit *r, int64_t unseen, int64_t first,
                        int64_t count, void (*kernel)(const wk_fitting *), double nanoseconds) {
    const int64_t pitch = r->weights->sizes[1], columns = r->meta->columns;
    const size_t mark = c->scope_count;
    if (r->feedback && unseen < first)
        wk_addmm_(
            c, wk_narrow(c, r->weights, 0, first, count),
            wk_narrow(c, wk_narrow(c, r->feedback, 0, first, count), 1, unseen, first - unseen),
            wk_narrow(c, r->weights, 0, unseen, first - unseen), WK_ALPHA(-1));
    wk_scope_drop(c, mark);
    if (!wk_ready(c)) return;
    fitting_job job = {
        {.columns = count,
         .pitch = pitch,
         .weights = (float *)wk_tensor_data(r->weights) + first * pitch,
         .codes = (uint8_t *)wk_tensor_data(r->codes) + first * pitch,
         .scales = (float *)wk_tensor_data(r->scales) + first / r->meta->group_size * pitch,
         .feedback = r->feedback
                         ? (const float *)wk_tensor_data(r->feedback) + first * (columns + 1)
                         : NULL,
         .feedback_pitch = columns,
         .levels = r->levels,
         .bits = r->meta->bits},
        kernel};
    wk_quant_run(c, NULL, pitch / WK_MAX_PANEL_ROWS, nanoseconds * (double)(pitch * count),
                 fit_range, &job);
}

/** Fills in `codes` and `scales` for some rows, whose columns are in the order of the feedback. */
static void fit_rows(wk_ctx *c, rows_to_fit r, wk_tensor *columns, wk_tensor **codes,
                     wk_tensor **scales) {
    const wk_quantized_meta *meta = r.meta;
    const int64_t rows = wk_size(c, columns, 1), pitch = wk_round_up_to(rows, WK_MAX_PANEL_ROWS);
    r.weights = wk_zeros(c, WK_LIST(meta->columns, pitch), WK_DTYPE(WK_FLOAT32));
    r.codes = wk_empty(c, WK_LIST(meta->columns, pitch), WK_DTYPE(WK_UINT8));
    r.scales = wk_empty(c, WK_LIST(wk_group_count(meta), pitch), WK_DTYPE(WK_FLOAT32));
    wk_copy_(c, wk_narrow(c, r.weights, 1, 0, rows), columns);
    for (int64_t first = 0, size; first < meta->columns && wk_ready(c); first += size) {
        size = wk_imin(meta->group_size, meta->columns - first);
        fit_columns(c, &r, 0, first, size, wk_lowbit()->fit_scales, NS_TO_SEARCH);
        for (int64_t done = 0; done < size; done += WK_STRIP)
            fit_columns(c, &r, first, first + done, wk_imin(WK_STRIP, size - done),
                        wk_lowbit()->fit_codes, NS_TO_ENCODE);
    }
    *codes = wk_narrow(c, r.codes, 1, 0, rows);
    *scales = wk_narrow(c, r.scales, 1, 0, rows);
}

wk_quantized *wk_quantize_rotated(wk_ctx *c, const wk_quantized_meta *meta, wk_tensor *weight,
                                  wk_tensor *gram, int64_t gram_rows) {
    rows_to_fit r = {.meta = meta};
    wk_parts parts = {
        .codes = wk_empty(c, weight->sizes, 2, WK_DTYPE(WK_UINT8)),
        .scales = wk_empty(c, WK_LIST(meta->rows, wk_group_count(meta)), WK_DTYPE(WK_BFLOAT16))};
    if (meta->bits <= WK_MAX_LEVEL_BITS) {
        r.levels = LEVELS[meta->bits - 2];
        parts.levels = wk_from_data(c, r.levels, WK_INT8, WK_LIST(1 << meta->bits));
    }
    wk_tensor *to_rotated;
    parts.factors = wk_choose_factors(c, weight, gram, &to_rotated);

    wk_tensor *order = NULL, *places = NULL, *group_places = NULL;
    if (gram && wk_ready(c)) {
        r.feedback = wk_find_feedback(c, gram, gram_rows, parts.factors, meta->group_size, &order);
        places = wk_argsort(c, order);
        wk_tensor *firsts = wk_index(c, places, WK_INDEX(WK_EVERY(meta->group_size)));
        group_places = wk_floor_divide(c, firsts, wk_int(c, meta->group_size));
    }
    const size_t mark = c->scope_count;
    for (int64_t first = 0; first < meta->rows && wk_ready(c); first += ROWS_AT_ONCE) {
        const int64_t rows = wk_imin(ROWS_AT_ONCE, meta->rows - first);
        wk_tensor *columns =
            wk_rotated_columns(c, wk_narrow(c, weight, 0, first, rows), to_rotated);
        if (order) columns = wk_t(c, wk_index_select(c, wk_t(c, columns), 1, order));
        wk_tensor *codes, *scales;
        fit_rows(c, r, columns, &codes, &scales);
        if (order) codes = wk_index_select(c, codes, 0, places);
        if (order) scales = wk_index_select(c, scales, 0, group_places);
        wk_copy_(c, wk_narrow(c, parts.codes, 0, first, rows), wk_t(c, codes));
        wk_copy_(c, wk_narrow(c, parts.scales, 0, first, rows), wk_t(c, scales));
        wk_scope_drop(c, mark);
    }
    return wk_assemble(c, meta, parts);
}
