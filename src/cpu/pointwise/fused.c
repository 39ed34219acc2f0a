#include "cpu/pointwise/fused.h"

#include "cpu/primitives.h"

#include <stdalign.h>
#include <string.h>

// A buffer is large enough to hide the cost of calling a kernel, and all fit the L1 cache.
enum { BUFFER_BYTES = 2048, LONG_ROW = 128 };

// More than this is seldom in any cache, and is fetched ahead. For less, that only costs time.
enum { CACHED_BYTES = 16 << 20, BLOCKS_AHEAD = 2 };

/** Part of a row, or several whole rows. */
typedef struct {
    int64_t index[WK_MAX_FUSED_DIMS], columns, rows;
    char *const *addresses;
} block;

/** What a buffer was last loaded with, so that a broadcast row is gathered only once. */
typedef struct {
    const char *source;
    int64_t columns, rows;
} contents;

static wk_grid grid_in_memory(const wk_fused_job *job, int slot, const block *b) {
    const int64_t *strides = job->map->slots[slot].strides;
    wk_grid grid = {b->addresses[slot], strides[0], strides[1]};
    for (int d = 0; d < job->map->ndim; d++) grid.data += b->index[d] * strides[d];
    return grid;
}

static void load(const wk_fused_job *job, char *buffer, const wk_grid *source, int64_t size,
                 const block *b, int64_t padded) {
    const wk_move move = job->kernels->moves[size];
    const int64_t count = b->columns * b->rows;
    move(&(wk_grid){buffer, size, size * b->columns}, source, b->columns, b->rows);
    // A real element fills the last vector, as it brings no slow case of its own.
    if (padded > count)
        move(&(wk_grid){buffer + count * size, size, 0}, &(wk_grid){buffer, 0, 0}, padded - count,
             1);
}

/** The memory of the next block. Each instruction fetches a share of it, or the processor would
 *  wait for memory in the first instructions and leave it idle in the others. */
typedef struct {
    uintptr_t starts[WK_MAX_FUSED_BUFFERS];
    int count;
    uintptr_t bytes;
} look_ahead;

static void run_instructions(const wk_fused_job *job, char *const *places, int64_t count,
                             const look_ahead *ahead) {
    uintptr_t fetched = 0;
    const wk_fused_map *map = job->map;
    for (int i = 0; i < map->instruction_count; i++) {
        const wk_fused_instruction *step = &map->instructions[i];
        for (const uintptr_t end = fetched + job->share; fetched < end && fetched < ahead->bytes;
             fetched += WK_CACHE_LINE)
            for (int j = 0; j < ahead->count; j++)
                __builtin_prefetch((const void *)(ahead->starts[j] + fetched), 0, 2);
        char *operands[WK_MAX_OPERANDS];
        for (int j = 0; j < WK_MAX_OPERANDS; j++) operands[j] = places[step->slots[j]];
        if (job->loops[i]) {
            job->loops[i](operands, count, job->repeated[i]);
            continue;
        }
        const wk_dtype to = map->slots[step->slots[0]].dtype,
                       from = map->slots[step->slots[1]].dtype;
        if (to == from)
            memmove(operands[0], operands[1], (size_t)(count * wk_item_size(to)));
        else
            wk_cpu_cast(job->kernels, to, operands[0], from, operands[1], count);
    }
}

static void run_block(const wk_fused_job *job, const block *b, char (*buffers)[BUFFER_BYTES],
                      char **places, contents *held) {
    const int64_t count = b->columns * b->rows, padded = (count + job->lanes - 1) & -job->lanes;
    bool stores_buffers = false;
    look_ahead ahead;
    ahead.count = 0;
    ahead.bytes = job->share ? (uintptr_t)(count * job->widest) : 0;
    for (int i = 0; i < job->moving_count; i++) {
        const int s = job->moving[i];
        const wk_fused_slot *slot = &job->map->slots[s];
        const int64_t size = wk_item_size(slot->dtype);
        const wk_grid grid = grid_in_memory(job, s, b);
        if (job->is_repeated[s]) {
            places[s] = grid.data;
            continue;
        }
        const bool is_direct = padded == count && grid.column_stride == size &&
                               (b->rows == 1 || grid.row_stride == size * b->columns);
        places[s] = is_direct ? grid.data : buffers[slot->buffer];
        if (is_direct && size == job->widest && ahead.count < WK_MAX_FUSED_BUFFERS)
            ahead.starts[ahead.count++] = (uintptr_t)grid.data + BLOCKS_AHEAD * ahead.bytes;
        const contents wanted = {grid.data, b->columns, b->rows};
        if (!is_direct && slot->is_loaded &&
            !(slot->keeps_buffer && memcmp(&held[i], &wanted, sizeof wanted) == 0)) {
            load(job, places[s], &grid, size, b, padded);
            held[i] = wanted;
        }
        stores_buffers |= !is_direct && slot->is_stored;
    }
    run_instructions(job, places, padded, &ahead);
    for (int i = 0; stores_buffers && i < job->moving_count; i++) {
        const int s = job->moving[i];
        const wk_fused_slot *slot = &job->map->slots[s];
        if (!slot->is_stored || places[s] != buffers[slot->buffer]) continue;
        const int64_t size = wk_item_size(slot->dtype);
        const wk_grid target = grid_in_memory(job, s, b),
                      source = {places[s], size, size * b->columns};
        job->kernels->moves[size](&target, &source, b->columns, b->rows);
    }
}

static void run_at(const wk_fused_job *job, char *const *addresses, int64_t begin, int64_t end) {
    const wk_fused_map *map = job->map;
    alignas(WK_CACHE_LINE) char buffers[WK_MAX_FUSED_BUFFERS][BUFFER_BYTES];
    char *places[WK_MAX_FUSED_SLOTS];
    for (int s = 0; s < map->slot_count; s++)
        places[s] =
            map->slots[s].is_scalar ? (char *)job->scalars[s] : buffers[map->slots[s].buffer];
    contents held[WK_MAX_FUSED_SLOTS];
    for (int i = 0; i < job->moving_count; i++) held[i] = (contents){0};
    block b = {.addresses = addresses};
    for (int64_t d = 0, rest = begin; rest; rest /= map->sizes[d++])
        b.index[d] = rest % map->sizes[d];

    const int64_t width = map->sizes[0];
    while (begin < end) {
        const int64_t most = wk_imin(end - begin, job->block);
        b.columns = wk_imin(width - b.index[0], most);
        b.rows = 1;
        if (b.columns == width && width < LONG_ROW && map->ndim > 1)
            b.rows = wk_imin(most / width, map->sizes[1] - b.index[1]);
        if (b.rows == 1 && b.columns > job->lanes) b.columns &= -job->lanes;
        run_block(job, &b, buffers, places, held);
        begin += b.columns * b.rows;
        int d = b.rows > 1;
        b.index[d] += d ? b.rows : b.columns;
        for (; d + 1 < map->ndim && b.index[d] == map->sizes[d]; b.index[++d]++) b.index[d] = 0;
    }
}

/** A value that is broadcast along long rows goes to its kernels as a scalar does, if all can take
 *  one. */
static void find_repeated_slots(wk_fused_job *job, const wk_fused_map *map) {
    for (int s = 0; s < map->slot_count; s++) {
        const wk_fused_slot *slot = &map->slots[s];
        job->is_repeated[s] = slot->is_loaded && !slot->strides[0] && map->sizes[0] >= LONG_ROW;
    }
    for (int i = 0; i < map->instruction_count; i++) {
        const wk_fused_instruction *step = &map->instructions[i];
        job->is_repeated[step->slots[0]] = false;
        if (!step->kernel || step->operand_count == 2 || step->kernel->has_condition)
            job->is_repeated[step->slots[1]] = false;
    }
    for (int s = 0; s < map->slot_count; s++) job->is_repeated[s] |= map->slots[s].is_scalar;
}

void wk_cpu_begin_fused(wk_fused_job *job, const wk_fused_map *map, char *const *addresses) {
    job->map = map;
    job->addresses = addresses;
    job->kernels = wk_cpu_best_kernels();
    job->moving_count = 0;
    find_repeated_slots(job, map);
    int64_t moved = 0, widest = 1, narrowest = WK_MAX_ITEM_SIZE;
    for (int s = 0; s < map->slot_count; s++) {
        const wk_fused_slot *slot = &map->slots[s];
        if (slot->is_scalar) {
            wk_cpu_cast(job->kernels, slot->scalar_dtype, job->scalars[s], slot->dtype,
                        addresses[s], 1);
            continue;
        }
        if (slot->is_loaded || slot->is_stored) job->moving[job->moving_count++] = (uint8_t)s;
        if ((slot->is_loaded || slot->is_stored) && slot->strides[map->ndim - 1])
            moved += slot->strides[0];
        widest = wk_imax(widest, wk_item_size(slot->dtype));
    }
    for (int i = 0; i < map->instruction_count; i++) {
        const wk_fused_instruction *step = &map->instructions[i];
        job->loops[i] =
            step->kernel ? job->kernels->pointwise[step->kernel->id][step->dtype] : NULL;
        job->repeated[i] = 0;
        for (int j = 1; j < step->operand_count; j++)
            job->repeated[i] |= (uint8_t)(job->is_repeated[step->slots[j]] << j);
        if (step->kernel) narrowest = wk_imin(narrowest, wk_item_size(wk_part_dtype(step->dtype)));
    }
    job->block = BUFFER_BYTES >> __builtin_ctzll((uint64_t)widest);
    job->lanes = job->kernels->vector_bytes >> __builtin_ctzll((uint64_t)narrowest);
    const int64_t count = wk_product(map->sizes, map->ndim);
    job->widest = widest;
    job->share = count * moved > CACHED_BYTES
                     ? (uintptr_t)wk_divide_up(BUFFER_BYTES, map->instruction_count)
                     : 0;
}

double wk_fused_nanoseconds(const wk_fused_map *map) {
    int64_t cost = 0;
    for (int i = 0; i < map->instruction_count; i++)
        cost += map->instructions[i].kernel ? map->instructions[i].kernel->cost : 1;
    return (double)wk_product(map->sizes, map->ndim) * (double)cost * WK_NANOSECONDS_FOR_COST_1;
}

void wk_cpu_compute_fused(const wk_fused_job *job, int slot, void *target, int64_t first,
                          int64_t count) {
    char *addresses[WK_MAX_FUSED_SLOTS];
    memcpy(addresses, job->addresses, (size_t)job->map->slot_count * sizeof *addresses);
    addresses[slot] =
        (char *)((uintptr_t)target - (uintptr_t)(first * job->map->slots[slot].strides[0]));
    run_at(job, addresses, first, first + count);
}

static void run_range(void *context, int64_t begin, int64_t end) {
    const wk_fused_job *job = context;
    run_at(job, job->addresses, begin, end);
}

void wk_cpu_run_fused(const wk_fused_map *map, char *const *addresses, int threads) {
    wk_fused_job job;
    wk_cpu_begin_fused(&job, map, addresses);
    wk_parallel_for(threads, wk_product(map->sizes, map->ndim), job.block,
                    wk_fused_nanoseconds(map), run_range, &job);
}
