/** Products with weights that were packed once. The weights lie in the order in which they are
 *  read, and the input is read where it lies, through a pointer for each row. A work item is one
 *  panel for one block of rows. The order of a sum depends on k alone. */
#include "cpu/matmul/packed_product.h"

#include "cpu/backend.h"
#include "cpu/conv/packed_winograd.h"
#include "cpu/matmul/gemm.h"
#include "cpu/primitives.h"

#include <string.h>

enum {
    MAX_K = 576,      // a block of a panel and the next one both stay in the L2 cache
    MAX_ROWS = 264,   // share one reading of weights that come from memory
    CACHED_ROWS = 48, // are enough where all the weights stay in the L2 cache
    CACHED_BYTES = 320 << 10,
    SMALL_BYTES = 64 << 10,
    EVEN_ITEMS = 6, // for each thread, beyond which one more hardly matters
    THREAD_NANOSECONDS = 2000,
    PACKED_K = 256, // are transposed at a time
};

typedef struct {
    int64_t k, n, groups; // each group has n columns
    int64_t tile_columns, lanes, group_panels;
} panel_layout;

static panel_layout layout_for(int64_t k, int64_t n, int64_t groups) {
    const wk_cpu_kernels *kernels = wk_cpu_best_kernels();
    const int64_t tile_columns = kernels->matmul->of[WK_FLOAT32].tile_columns;
    const int64_t lanes = kernels->vector_bytes / (int64_t)sizeof(float);
    return (panel_layout){k, n, groups, tile_columns, lanes, wk_divide_up(n, tile_columns)};
}

typedef struct {
    int64_t group, first_column, columns;
    int64_t start, pitch; // among the packed weights
} panel_place;

WK_INLINE panel_place place_of(const panel_layout *l, int64_t panel) {
    const int64_t group = l->groups > 1 ? panel / l->group_panels : 0;
    const int64_t before = (panel - group * l->group_panels) * l->tile_columns;
    const int64_t columns = wk_imin(l->tile_columns, l->n - before), spare = l->lanes - 1;
    return (panel_place){group, group * l->n + before, columns,
                         (group * ((l->n + spare) & ~spare) + before) * (l->k + 1),
                         (columns + spare) & ~spare};
}

// Packing

typedef struct {
    panel_layout layout;
    wk_matrix weight; // k by n
    const float *bias;
    float *target;
} packing;

static void pack_range(void *context, int64_t begin, int64_t end) {
    const packing *p = context;
    const panel_layout *l = &p->layout;
    const wk_panel_packer pack = wk_cpu_best_kernels()->matmul->of[WK_FLOAT32].pack;
    for (int64_t panel = begin; panel < end; panel++) {
        const panel_place at = place_of(l, panel);
        float *target = memset(p->target + at.start, 0, (size_t)at.pitch * sizeof(float));
        if (p->bias) memcpy(target, p->bias + at.first_column, (size_t)at.columns * sizeof(float));
        for (int64_t k = 0; k < l->k; k += PACKED_K) {
            const wk_matrix source = wk_matrix_from(p->weight, k, at.first_column);
            pack(target + (k + 1) * at.pitch, at.pitch, &source, wk_imin(PACKED_K, l->k - k),
                 at.columns);
        }
    }
}

wk_tensor *wk_cpu_pack_panels(wk_ctx *c, const wk_tensor *weight, const wk_tensor *bias,
                              int64_t groups) {
    const panel_layout l = layout_for(weight->sizes[1], weight->sizes[0] / groups, groups);
    const int64_t count = groups * (l.k + 1) * wk_round_up_to(l.n, l.lanes);
    wk_tensor *packed = wk_tensor_new(c, &wk_cpu_backend, WK_FLOAT32, 1, &count, NULL);
    if (!packed) return NULL;
    packing job = {l,
                   {wk_tensor_data(weight), WK_FLOAT32, weight->strides[1], weight->strides[0]},
                   bias ? (const float *)wk_tensor_data(bias) : NULL,
                   (float *)wk_tensor_data(packed)};
    wk_storage *storages[] = {weight->storage, (bias ? bias : weight)->storage};
    const double nanoseconds = (double)count; // mostly to fault the pages in
    const wk_cpu_work work = wk_cpu_begin(c, nanoseconds, storages, WK_COUNT_OF(storages));
    wk_parallel_for(c->threads, groups * l.group_panels, 1, nanoseconds, pack_range, &job);
    wk_cpu_end(work);
    return packed;
}

// Multiplying

typedef struct {
    const wk_packed_product_problem *problem;
    panel_layout layout;
    int64_t m, row_block, k_block, panels, items;
    int64_t run_length; // a row of taps is one run if its pixels are adjacent
    bool is_small;      // its input and its results are likely to be in the cache
    int threads;
    void (*multiply)(const wk_panel_block *block);
    wk_loop activation;
} product_task;

typedef struct {
    const product_task *task;
    char *const *operands;
} execution;

static void find_rows(const wk_packed_product_problem *p, const float *input, int64_t first,
                      int64_t count, const float **rows) {
    int64_t at[WK_PIXEL_DIMS] = {0}, steps[WK_PIXEL_DIMS], offset = 0;
    for (int d = WK_PIXEL_DIMS - 1; d >= 0; d--) {
        steps[d] = p->input_strides[d] * (d ? p->window.axes[d - 1].stride : 1);
        if (!first) continue;
        at[d] = first % p->out_sizes[d];
        first /= p->out_sizes[d];
        offset += at[d] * steps[d];
    }
    for (int64_t i = 0; i < count; i++) {
        rows[i] = input + offset;
        int d = WK_PIXEL_DIMS - 1;
        for (; d && at[d] + 1 == p->out_sizes[d]; at[d--] = 0) offset -= at[d] * steps[d];
        at[d]++;
        offset += steps[d];
    }
}

/** Returns their count. */
static int64_t find_runs(const product_task *t, int64_t k, int64_t end, wk_k_run *runs) {
    const wk_packed_product_problem *p = t->problem;
    if (t->run_length == t->layout.k) {
        *runs = (wk_k_run){k, end - k};
        return 1;
    }
    int64_t count = 0;
    for (; k < end; k += runs[count++].length) {
        const int64_t done = k % t->run_length;
        int64_t tap = (k - done) / p->channels, offset = done;
        for (int a = WK_SPATIAL_AXES - 1; a >= 0 && tap; tap /= p->window.axes[a--].taps)
            offset +=
                tap % p->window.axes[a].taps * p->window.axes[a].dilation * p->input_strides[1 + a];
        runs[count] = (wk_k_run){offset, wk_imin(t->run_length - done, end - k)};
    }
    return count;
}

/** What stays the same from one panel or block of rows to the next. */
typedef struct {
    const product_task *task;
    char *const *operands;
    wk_panel_block block;
    const float *rows[MAX_ROWS];
    wk_k_run runs[MAX_K];
} worker;

WK_INLINE void start_worker(worker *w, const product_task *t, char *const *operands) {
    const wk_activation *activation = &t->problem->activation;
    w->task = t;
    w->operands = operands;
    w->block = (wk_panel_block){.rows = w->rows,
                                .runs = w->runs,
                                .pitch = t->layout.groups * t->layout.n,
                                .is_cached = t->is_small,
                                .clamps = activation->clamps,
                                .low = (float)activation->low,
                                .high = (float)activation->high,
                                .activation = t->activation};
}

/** For the worker's rows, which start at `row`. `out` is where that row of the results starts. */
WK_INLINE void multiply_by_panel(worker *w, const panel_place *at, int64_t row, float *out) {
    const product_task *t = w->task;
    const int64_t all_k = t->layout.k;
    wk_panel_block *block = &w->block;
    const float *bias = (const float *)w->operands[WK_PACKED_WEIGHTS] + at->start;
    const float *residual = (const float *)w->operands[WK_PACKED_RESIDUAL];
    block->n = at->columns;
    block->out = out + at->first_column;
    block->residual = residual ? residual + row * block->pitch + at->first_column : NULL;
    for (int64_t k = 0; k < all_k; k += t->k_block) {
        block->k = wk_imin(t->k_block, all_k - k);
        if (!block->run_count || t->k_block < all_k)
            block->run_count = find_runs(t, k, k + block->k, w->runs);
        block->panel = bias + (k + 1) * at->pitch;
        block->bias = k ? NULL : bias;
        block->is_last = k + block->k == all_k;
        t->multiply(block);
    }
}

static void run_items(void *context, int64_t begin, int64_t end) {
    const execution *run = context;
    const product_task *t = run->task;
    const panel_layout *l = &t->layout;
    const float *input = (const float *)run->operands[WK_PACKED_INPUT];
    worker w;
    start_worker(&w, t, run->operands);
    int64_t row = begin ? begin / t->panels * t->row_block : 0,
            panel = begin ? begin % t->panels : 0;
    for (int64_t item = begin; item < end; item++) {
        w.block.m = wk_imin(t->row_block, t->m - row);
        const panel_place at = place_of(l, panel);
        if (item == begin || at.first_column == at.group * l->n)
            find_rows(t->problem, input + at.group * t->problem->channels, row, w.block.m, w.rows);
        multiply_by_panel(&w, &at, row,
                          (float *)run->operands[WK_PACKED_OUT] + row * w.block.pitch);
        if (++panel < t->panels) continue;
        panel = 0;
        row += t->row_block;
    }
}

void wk_cpu_multiply_rows(const wk_task *task, char *const *operands, int64_t first, int64_t count,
                          const float *input, float *out) {
    const product_task *t = WK_TASK_STATE(const product_task, task);
    worker w;
    start_worker(&w, t, operands);
    w.block.is_cached = out != NULL;
    if (!out) out = (float *)operands[WK_PACKED_OUT] + first * t->layout.n;
    for (int64_t done = 0; done < count; done += w.block.m) {
        w.block.m = count - done < 2 * CACHED_ROWS ? count - done : CACHED_ROWS;
        if (!input)
            find_rows(t->problem, (const float *)operands[WK_PACKED_INPUT], first + done, w.block.m,
                      w.rows);
        for (int64_t i = 0; input && i < w.block.m; i++)
            w.rows[i] = input + (done + i) * t->layout.k;
        for (int64_t panel = 0; panel < t->panels; panel++) {
            const panel_place at = place_of(&t->layout, panel);
            multiply_by_panel(&w, &at, first + done, out + done * t->layout.n);
        }
    }
}

static bool execute(wk_ctx *c, const wk_task *task, char *const *operands,
                    WK_UNUSED char *scratch) {
    execution run = {WK_TASK_STATE(const product_task, task), operands};
    if (run.task->threads == 1 && task->nanoseconds < WK_LONG_WORK_NANOSECONDS) {
        run_items(&run, 0, run.task->items);
        return true;
    }
    const wk_cpu_work work = wk_cpu_begin_task(c, task);
    wk_parallel_for(run.task->threads, run.task->items, 1, task->nanoseconds, run_items, &run);
    wk_cpu_end(work);
    return true;
}

static void share_out(product_task *t, int64_t tile_rows) {
    const panel_layout *l = &t->layout;
    const bool is_cached = l->groups * l->k * l->n * (int64_t)sizeof(float) <= CACHED_BYTES;
    int64_t blocks = wk_divide_up(t->m, is_cached ? CACHED_ROWS : MAX_ROWS);
    while (blocks * t->panels < (int64_t)EVEN_ITEMS * t->threads &&
           blocks * t->panels % t->threads && blocks * tile_rows < t->m)
        blocks++;
    t->row_block = wk_divide_up(t->m, blocks);
    if (blocks > 2) t->row_block = wk_round_up_to(t->row_block, tile_rows);
    t->items = wk_divide_up(t->m, t->row_block) * t->panels;
}

bool wk_cpu_prepare_packed_product(WK_UNUSED wk_ctx *c, const wk_problem *problem, wk_task *task) {
    const wk_packed_product_problem *p = (const wk_packed_product_problem *)problem;
    if (p->tile) return wk_cpu_prepare_winograd(p, task);
    const wk_cpu_kernels *kernels = wk_cpu_best_kernels();
    const wk_window_axis *width = &p->window.axes[WK_AXIS_W];
    const bool are_adjacent = width->dilation * p->input_strides[1 + WK_AXIS_W] == p->channels;
    product_task *t = WK_TASK_STATE(product_task, task);
    *t = (product_task){
        .problem = p,
        .layout = layout_for(wk_tap_count(&p->window) * p->channels, p->outputs, p->groups),
        .m = wk_product(p->out_sizes, WK_PIXEL_DIMS),
        .run_length = p->channels * (are_adjacent ? width->taps : 1),
        .multiply = p->has_pairs ? kernels->matmul->multiply_panel_of_pairs
                                 : kernels->matmul->multiply_panel,
        .activation = wk_cpu_activation_loop(&p->activation)};
    const panel_layout *l = &t->layout;
    t->k_block = wk_divide_up(l->k, wk_divide_up(l->k, MAX_K));
    t->panels = l->groups * l->group_panels;
    t->is_small = t->m * l->groups * (p->channels + l->n) * (int64_t)sizeof(float) <= SMALL_BYTES;

    // Reading the weights takes as long as 8 rows do.
    const double vectors = (double)(l->groups * wk_divide_up(l->n, l->lanes)) * (double)(l->k + 8);
    task->nanoseconds = WK_NANOSECONDS_FOR_A_VECTOR_PRODUCT * vectors * (double)(t->m + 8);
    t->threads =
        (int)wk_imax(1, wk_imin(task->threads, (int64_t)(task->nanoseconds / THREAD_NANOSECONDS)));
    share_out(t, kernels->matmul->of[WK_FLOAT32].tile_rows);
    task->execute = execute;
    return true;
}
