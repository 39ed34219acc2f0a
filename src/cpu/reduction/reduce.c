/** The reduction engine. A work item takes one run of results through one chunk of their elements,
 * tile by tile. Where there are several chunks, a second round merges them. */
#include "cpu/primitives.h"
#include "cpu/reduction/fused_input.h"
#include "cpu/reduction/search.h"
#include "cpu/reduction/tiling.h"

#include <stdalign.h>

typedef struct {
    const wk_reduction *problem;
    const wk_cpu_kernels *kernels;
    const wk_reducer *reducer;
    wk_tiling tiling;
    wk_dtype input_dtype, dtype; // as it lies, and as the reducer reads it
    bool by_chunks; // successive items take the same chunk, since that is the order in memory

    char *const *operands;

    // Where the input is a slot of a fused map.
    const wk_fused_map *map;
    int slot;
    const wk_fused_job *source;

    // Where there are several chunks: for each item, a count of the elements seen and then the
    // fields.
    char *partial_results;
    int64_t field_bytes, item_bytes;
} reduce_job;

/** The next dtype to try, which holds every value; for uint64, every sum and product. */
static wk_dtype wider(wk_dtype dtype) {
    switch (dtype) {
    case WK_BOOL:
    case WK_UINT8:
    case WK_INT8:
    case WK_UINT16:
    case WK_INT16: return WK_INT32;
    case WK_FLOAT16:
    case WK_BFLOAT16: return WK_FLOAT32;
    case WK_FLOAT32: return WK_FLOAT64;
    case WK_COMPLEX64: return WK_COMPLEX128;
    default: return WK_INT64;
    }
}

static void choose_reducer(reduce_job *job) {
    wk_reduce_kind kind = job->problem->kind;
    const wk_reducer *const *reducers = job->kernels->reduction->reducers[kind];
    wk_dtype dtype = job->problem->dtype;
    if (dtype == WK_BOOL && (kind == WK_REDUCE_MIN || kind == WK_REDUCE_MAX))
        dtype = job->input_dtype = WK_UINT8;
    if (dtype == WK_INT32 && kind == WK_REDUCE_SUM)
        dtype = WK_INT64; // see cpu/reduction/kernels/sums.c
    // Tiles are sized by this dtype, and must hold the elements before their conversion too.
    const wk_axes *reduced = &job->problem->reduced;
    const bool has_long_rows = reduced->strides[0] == 1 && reduced->sizes[0] >= WK_LONG_ROW;
    while (!reducers[dtype] || (reducers[dtype]->needs_long_rows && !has_long_rows) ||
           wk_item_size(dtype) < wk_item_size(job->input_dtype))
        dtype = wider(dtype);
    job->dtype = dtype;
    job->reducer = reducers[dtype];
}

static int64_t byte_stride(const reduce_job *job, const wk_cut *cut) {
    return cut->axes->strides[cut->dim] * wk_item_size(job->input_dtype);
}

/** Makes the tile's rows dense and of the reducer's dtype, and has it absorbed. */
static WK_NOINLINE void absorb_staged(const reduce_job *job, wk_partials *into, wk_reduce_tile tile,
                                      int64_t stride) {
    alignas(WK_CACHE_LINE) char gathered[WK_TILE_BYTES], converted[WK_TILE_BYTES];
    int64_t columns = tile.along_rows ? tile.count : tile.outputs;
    int64_t rows = tile.along_rows ? tile.outputs : tile.count;
    int64_t size = wk_item_size(job->input_dtype), wide = wk_item_size(job->dtype);

    // Converting short rows one by one would cost more than gathering them first.
    bool is_solid = rows == 1 || tile.pitch == columns * size;
    if (stride != size || (!is_solid && columns < WK_GRANULE)) {
        wk_grid from = {(char *)tile.data, stride, tile.pitch};
        wk_grid to = {gathered, size, columns * size};
        job->kernels->moves[size](&to, &from, columns, rows);
        tile.data = gathered;
        tile.pitch = to.row_stride;
        is_solid = true;
    }
    if (job->input_dtype != job->dtype) {
        for (int64_t row = 0; row < (is_solid ? 1 : rows); row++)
            wk_cpu_cast(job->kernels, job->dtype, converted + row * columns * wide,
                        job->input_dtype, tile.data + row * tile.pitch,
                        is_solid ? rows * columns : columns);
        tile.data = converted;
        tile.pitch = columns * wide;
    }
    job->reducer->absorb(into, &tile, job->problem);
}

WK_INLINE void absorb(const reduce_job *job, wk_partials *into, const wk_reduce_tile *tile) {
    const wk_tiling *t = &job->tiling;
    if (t->is_staged)
        absorb_staged(job, into, *tile, byte_stride(job, t->along_rows ? &t->reduced : &t->kept));
    else
        job->reducer->absorb(into, tile, job->problem);
}

enum { MAX_ROW_BYTES = WK_TILE_VECTORS * WK_CACHE_LINE }; // of any tile

static WK_NOINLINE void compute_and_absorb(const reduce_job *job, wk_partials *into,
                                           wk_reduce_tile tile, int64_t first) {
    alignas(WK_CACHE_LINE) char rows[MAX_ROW_BYTES];
    const int64_t size = wk_item_size(job->input_dtype), bytes = tile.count * size;
    const int64_t together = tile.pitch == bytes ? tile.outputs : 1;
    for (int64_t i = 0; i < tile.outputs; i += together, first += tile.pitch / size)
        wk_cpu_compute_fused(job->source, job->slot, rows + i * bytes, first,
                             together * tile.count);
    tile.data = rows;
    tile.pitch = bytes;
    absorb(job, into, &tile);
}

static void absorb_runs(const reduce_job *job, wk_partials *into, wk_run kept, int64_t begin,
                        int64_t end) {
    const wk_tiling *t = &job->tiling;
    wk_reduce_tile tile = {
        .outputs = kept.length,
        .pitch = byte_stride(job, t->along_rows ? &t->kept : &t->reduced),
        .along_rows = t->along_rows,
        .is_paired = t->is_paired,
        .position_step = t->reduced.axes->steps[t->reduced.dim],
    };
    into->dtype = job->dtype;
    into->outputs = kept.length;
    into->seen = 0;
    for (int64_t number = begin; number < end; number++) {
        wk_run run = wk_run_at(&t->reduced, number);
        const int64_t first = kept.offset + run.offset;
        tile.count = run.length;
        tile.first_position = run.step;
        if (job->map) {
            compute_and_absorb(job, into, tile, first);
        } else {
            tile.data = job->operands[WK_REDUCE_INPUT] + first * wk_item_size(job->input_dtype);
            absorb(job, into, &tile);
        }
        into->seen += run.length;
    }
}

static void write_results(const reduce_job *job, wk_partials *done, wk_run kept) {
    alignas(WK_CACHE_LINE) char converted[WK_TILE_OUTPUTS * WK_MAX_ITEM_SIZE];
    if (job->reducer->finish) job->reducer->finish(done, job->problem);
    int64_t step = kept.length > 1 ? job->problem->kept.steps[job->tiling.kept.dim] : 1;
    for (int i = 0; i < 2; i++) {
        const wk_dtype want = job->problem->base.operands[i].dtype;
        if (!want) continue;
        wk_dtype have = job->reducer->result_dtypes[i];
        if (!have) have = wk_compute_dtype(job->dtype);
        int64_t size = wk_item_size(want);
        wk_grid from = {done->fields[i], size, 0};
        wk_grid to = {job->operands[i] + kept.step * size, step * size, 0};
        if (have != want) {
            from.data = step == 1 ? to.data : converted;
            wk_cpu_cast(job->kernels, want, from.data, have, done->fields[i], kept.length);
        }
        if (from.data != to.data) job->kernels->moves[size](&to, &from, kept.length, 1);
    }
}

static void reduce_whole(void *argument, int64_t begin, int64_t end) {
    const reduce_job *job = argument;
    // A line apart, or the fields would compete for the same sets of the cache.
    alignas(WK_CACHE_LINE) char room[WK_MAX_FIELDS][WK_TILE_OUTPUTS * 8 + 5 * WK_CACHE_LINE];
    wk_partials partials;
    for (int i = 0; i < WK_MAX_FIELDS; i++) partials.fields[i] = room[i];
    for (int64_t number = begin; number < end; number++) {
        wk_run kept = wk_run_at(&job->tiling.kept, number);
        absorb_runs(job, &partials, kept, 0, job->tiling.reduced.runs);
        write_results(job, &partials, kept);
    }
}

/** Points `partials` at a chunk's fields, and returns where its count of elements is kept. */
static int64_t *partials_of_chunk(const reduce_job *job, int64_t run, int64_t chunk,
                                  wk_partials *partials) {
    char *own = job->partial_results + (run * job->tiling.chunks + chunk) * job->item_bytes;
    for (int i = 0; i < WK_MAX_FIELDS; i++)
        partials->fields[i] =
            i < job->reducer->field_count ? own + WK_CACHE_LINE + i * job->field_bytes : NULL;
    return (int64_t *)own;
}

static void reduce_chunks(void *argument, int64_t begin, int64_t end) {
    const reduce_job *job = argument;
    const wk_tiling *t = &job->tiling;
    int64_t each = t->reduced.runs / t->chunks, spare = t->reduced.runs % t->chunks;
    for (int64_t item = begin; item < end; item++) {
        int64_t run = job->by_chunks ? item % t->kept.runs : item / t->chunks;
        int64_t chunk = job->by_chunks ? item / t->kept.runs : item % t->chunks;
        wk_partials partials;
        int64_t *seen = partials_of_chunk(job, run, chunk, &partials);
        absorb_runs(job, &partials, wk_run_at(&t->kept, run),
                    chunk * each + chunk * spare / t->chunks,
                    (chunk + 1) * each + (chunk + 1) * spare / t->chunks);
        *seen = partials.seen;
    }
}

static void merge_chunks(void *argument, int64_t begin, int64_t end) {
    const reduce_job *job = argument;
    for (int64_t run = begin; run < end; run++) {
        wk_run kept = wk_run_at(&job->tiling.kept, run);
        wk_partials total = {.dtype = job->dtype, .outputs = kept.length}, next = total;
        total.seen = *partials_of_chunk(job, run, 0, &total);
        for (int64_t chunk = 1; chunk < job->tiling.chunks; chunk++) {
            next.seen = *partials_of_chunk(job, run, chunk, &next);
            job->reducer->merge(&total, &next);
            total.seen += next.seen;
        }
        write_results(job, &total, kept);
    }
}

static int64_t outermost_stride(const wk_axes *axes) { return axes->strides[axes->ndim - 1]; }

static double estimate_nanoseconds(const reduce_job *job) {
    const wk_reduction *problem = job->problem;
    double cost = (double)((job->reducer->cost + job->tiling.is_staged) * wk_item_size(job->dtype));
    double for_each_result = (double)problem->reduced.count + 8;
    return (double)problem->kept.count * for_each_result * cost / 4 * WK_NANOSECONDS_FOR_COST_1;
}

static bool execute(wk_ctx *c, const wk_task *task, char *const *operands, char *scratch) {
    reduce_job job = *WK_TASK_STATE(const reduce_job, task);
    job.operands = operands;
    job.partial_results = scratch;
    wk_fused_job source;
    if (job.map) wk_cpu_begin_fused(&source, job.map, operands + WK_REDUCE_OPERANDS);
    job.source = &source;
    const int64_t runs = job.tiling.kept.runs, chunks = job.tiling.chunks;
    const wk_cpu_work work = wk_cpu_begin_task(c, task);
    wk_parallel_for(task->threads, runs * chunks, 1, task->nanoseconds,
                    chunks > 1 ? reduce_chunks : reduce_whole, &job);
    if (chunks > 1)
        wk_parallel_for(task->threads, runs, 1,
                        (double)task->scratch_bytes * WK_NANOSECONDS_FOR_COST_1 / sizeof(float),
                        merge_chunks, &job);
    wk_cpu_end(work);
    return true;
}

static void lay_out_chunks(reduce_job *job, wk_task *task) {
    const wk_reduction *reduction = job->problem;
    if (job->tiling.chunks > 1) {
        const wk_cut *kept = &job->tiling.kept;
        job->by_chunks = outermost_stride(&reduction->reduced) > outermost_stride(&reduction->kept);
        job->field_bytes = wk_divide_up(kept->length * 8, WK_CACHE_LINE) * WK_CACHE_LINE;
        job->item_bytes = WK_CACHE_LINE + job->reducer->field_count * job->field_bytes;
        task->scratch_bytes = (size_t)(kept->runs * job->tiling.chunks * job->item_bytes);
    }
}

bool wk_cpu_prepare_reduce(WK_UNUSED wk_ctx *c, const wk_problem *problem, wk_task *task) {
    const wk_reduction *reduction = (const wk_reduction *)problem;
    if (wk_cpu_prepare_search(reduction, task)) return true;
    reduce_job *job = WK_TASK_STATE(reduce_job, task);
    job->problem = reduction;
    job->map = NULL;
    job->kernels = wk_cpu_best_kernels();
    job->input_dtype = problem->operands[WK_REDUCE_INPUT].dtype;
    choose_reducer(job);
    wk_plan_tiles(&job->tiling, reduction, job->reducer, job->dtype, job->dtype != job->input_dtype,
                  task->threads);
    lay_out_chunks(job, task);
    task->nanoseconds = estimate_nanoseconds(job);
    task->execute = execute;
    return true;
}

static int64_t last_offset(const wk_axes *axes) {
    int64_t offset = 0;
    for (int d = 0; d < axes->ndim; d++) offset += (axes->sizes[d] - 1) * axes->strides[d];
    return offset;
}

bool wk_cpu_fuse_into_reduction(wk_task *task, const wk_fused_map *map, int slot) {
    reduce_job *job = WK_TASK_STATE(reduce_job, task);
    const wk_reduction *p = (const wk_reduction *)task->problem;
    wk_tiling *t = &job->tiling;
    const int64_t count = wk_product(map->sizes, map->ndim);
    if (task->execute != execute || !t->along_rows || p->reduced.strides[t->reduced.dim] != 1 ||
        map->slots[slot].dtype != p->base.operands[WK_REDUCE_INPUT].dtype ||
        count != p->kept.count * p->reduced.count ||
        count <= last_offset(&p->kept) + last_offset(&p->reduced))
        return false;
    const int64_t row_bytes = t->reduced.length * wk_item_size(job->input_dtype);
    if (row_bytes > MAX_ROW_BYTES) return false;
    wk_limit_outputs(t, wk_imax(WK_TILE_BYTES / row_bytes, 1));
    lay_out_chunks(job, task);
    job->map = map;
    job->slot = slot;
    task->nanoseconds += wk_fused_nanoseconds(map);
    return true;
}
