/** A merge sort of records, and binary search. A row that is too long for a window is sorted in
 *  blocks, which then go through a network of merges. */
#include "vulkan/primitives.h"
#include "vulkan/transfer.h"

enum { LONGEST_BLOCK = 1 << 24 };

/** As in shaders/sort.comp. */
typedef struct {
    uint32_t length, first, run, skip, is_descending, has_firsts, counts_equals, adds;
} step_arguments;

static int64_t record_bytes(wk_dtype dtype) { return wk_item_size(dtype) == 8 ? 12 : 8; }

/** The records in a block: a power of two. */
static int64_t block_length(const wk_vk_job *job, wk_dtype dtype) {
    int64_t length = LONGEST_BLOCK;
    while (length * record_bytes(dtype) > wk_vk_half_window(job)) length /= 2;
    return length;
}

static wk_vk_address past(wk_vk_address address, int64_t count, int64_t size) {
    return address + (uint64_t)(count * size);
}

/** `count` invocations for each of `rows`, which the counter numbers in steps. */
static wk_vk_box grid(int64_t rows, int64_t count, int64_t step) {
    wk_vk_box box = {0};
    wk_vk_add_inner(&box, count, (wk_vk_strides){.of[WK_VK_COUNTER] = step});
    wk_vk_add_inner(&box, rows, (wk_vk_strides){{0}});
    return box;
}

static void bind_rows(wk_vk_box *box, int slot, wk_vk_address address, int64_t row_bytes) {
    box->operands[slot] = (wk_vk_operand){address, row_bytes, {0, row_bytes}};
}

static void run_step(wk_vk_job *job, uint32_t step, wk_dtype dtype, const wk_vk_box *box,
                     step_arguments arguments) {
    bool reads_elements = step == SORT_LEAVES || step == SORT_SEARCH;
    if (!reads_elements) dtype = wk_item_size(dtype) == 8 ? WK_UINT64 : WK_UINT32;
    wk_vk_kernel kernel = {.variant = {"sort", {step, (uint32_t)dtype}},
                           WK_VK_ARGUMENTS(arguments),
                           .cost = SORT_LEAF_LENGTH};
    wk_vk_run(job, &kernel, box);
}

/** Rows of at most a block, whose positions start at `first`. */
static void sort_short_rows(wk_vk_job *job, const wk_vk_rows *rows, wk_vk_address records,
                            int64_t first, bool is_descending) {
    int mark = job->scratch_count, passes = 0;
    while ((int64_t)SORT_LEAF_LENGTH << passes < rows->length) passes++;
    int64_t row_bytes = rows->length * record_bytes(rows->dtype);
    wk_vk_address sides[] = {records, passes ? wk_vk_scratch(job, rows->rows * row_bytes) : 0};
    step_arguments arguments = {
        .length = (uint32_t)rows->length, .first = (uint32_t)first, .is_descending = is_descending};

    wk_vk_box box = grid(rows->rows, rows->length, 1);
    bind_rows(&box, 0, sides[passes % 2], row_bytes);
    bind_rows(&box, 1, rows->address, rows->length * wk_item_size(rows->dtype));
    run_step(job, SORT_LEAVES, rows->dtype, &box, arguments);

    box = grid(rows->rows, wk_divide_up(rows->length, SORT_MERGED_BY_ONE), SORT_MERGED_BY_ONE);
    arguments.first = 0;
    for (arguments.run = SORT_LEAF_LENGTH; passes > 0; passes--, arguments.run *= 2) {
        for (int slot = 0; slot < 3; slot++)
            bind_rows(&box, slot, sides[(passes + (slot == 0)) % 2], row_bytes);
        arguments.skip = arguments.run;
        run_step(job, SORT_MERGE, rows->dtype, &box, arguments);
    }
    wk_vk_drop_scratch(job, mark);
}

/** Leaves the lesser half of two sorted blocks in the first. Only a row's last block is short. */
static void exchange(wk_vk_job *job, const wk_vk_rows *row, wk_vk_address records, int64_t lower,
                     int64_t upper) {
    int mark = job->scratch_count;
    int64_t block = block_length(job, row->dtype), size = record_bytes(row->dtype);
    int64_t lengths[] = {block, wk_imin(block, row->length - upper * block)};
    wk_vk_address blocks[] = {past(records, lower * block, size),
                              past(records, upper * block, size)};
    wk_vk_address halves[2];
    for (int i = 0; i < 2; i++) {
        halves[i] = wk_vk_scratch(job, lengths[i] * size);
        wk_vk_box box = grid(1, wk_divide_up(lengths[i], SORT_MERGED_BY_ONE), SORT_MERGED_BY_ONE);
        bind_rows(&box, 0, halves[i], lengths[i] * size);
        bind_rows(&box, 1, blocks[0], lengths[0] * size);
        bind_rows(&box, 2, blocks[1], lengths[1] * size);
        run_step(job, SORT_MERGE, row->dtype, &box,
                 (step_arguments){.length = (uint32_t)(block + lengths[1]),
                                  .first = (uint32_t)(i * block),
                                  .run = (uint32_t)block});
    }
    for (int i = 0; i < 2; i++)
        wk_vk_copy_bytes(job, blocks[i], halves[i], (size_t)(lengths[i] * size));
    wk_vk_drop_scratch(job, mark);
}

/** The network is the bitonic one whose exchanges all go one way, so any count of blocks will
 *  do. */
static void sort_long_row(wk_vk_job *job, const wk_vk_rows *row, wk_vk_address records,
                          bool is_descending) {
    int64_t block = block_length(job, row->dtype), blocks = wk_divide_up(row->length, block);
    for (int64_t first = 0; first < row->length; first += block) {
        wk_vk_rows part = {past(row->address, first, wk_item_size(row->dtype)), row->dtype, 1,
                           wk_imin(block, row->length - first)};
        sort_short_rows(job, &part, past(records, first, record_bytes(row->dtype)), first,
                        is_descending);
    }
    for (int64_t sorted = 1; sorted < blocks; sorted *= 2)
        for (int64_t apart = sorted; apart > 0; apart /= 2)
            for (int64_t lower = 0; lower < blocks; lower++) {
                int64_t upper = lower ^ (apart == sorted ? 2 * sorted - 1 : apart);
                if (lower < upper && upper < blocks) exchange(job, row, records, lower, upper);
            }
}

wk_vk_address wk_vk_sorted_records(wk_vk_job *job, const wk_vk_rows *rows, bool is_descending) {
    int64_t row_bytes = rows->length * record_bytes(rows->dtype);
    wk_vk_address records = wk_vk_scratch(job, rows->rows * row_bytes);
    if (rows->length <= block_length(job, rows->dtype)) {
        sort_short_rows(job, rows, records, 0, is_descending);
        return records;
    }
    for (int64_t i = 0; i < rows->rows; i++) {
        wk_vk_rows row = *rows;
        row.address = past(rows->address, i * rows->length, wk_item_size(rows->dtype));
        sort_long_row(job, &row, past(records, i, row_bytes), is_descending);
    }
    return records;
}

/** The positions of `wanted` ranks of each row. */
static void emit(wk_vk_job *job, const wk_vk_rows *rows, wk_vk_address positions, int64_t wanted,
                 const wk_ranks *ranks, wk_vk_address firsts) {
    int mark = job->scratch_count;
    wk_vk_address records = wk_vk_sorted_records(job, rows, ranks->descending);
    int64_t block = block_length(job, rows->dtype), size = record_bytes(rows->dtype);
    wk_vk_box box = grid(rows->rows, wanted, 1);
    box.operands[0] = (wk_vk_operand){positions, 8, {8, 8 * wanted}};
    if (firsts) bind_rows(&box, 2, firsts, 8);
    for (int64_t skip = 0; skip < rows->length; skip += block) {
        int64_t length = wk_imin(block, rows->length - skip);
        if (!firsts && (skip + length <= ranks->first || skip >= ranks->first + wanted)) continue;
        box.operands[1] =
            (wk_vk_operand){past(records, skip, size), length * size, {0, rows->length * size}};
        run_step(job, SORT_EMIT, rows->dtype, &box,
                 (step_arguments){.length = (uint32_t)length,
                                  .first = (uint32_t)ranks->first,
                                  .skip = (uint32_t)skip,
                                  .has_firsts = firsts != 0});
    }
    wk_vk_drop_scratch(job, mark);
}

static wk_vk_rows rows_of(const wk_tensor *self) {
    int64_t length = self->ndim ? self->sizes[self->ndim - 1] : 1;
    return (wk_vk_rows){wk_vk_address_of(self), self->dtype, wk_tensor_numel(self) / length,
                        length};
}

bool wk_vk_sort(wk_ctx *c, wk_tensor *values, wk_tensor *positions, const wk_tensor *source,
                const wk_ranks *ranks) {
    wk_vk_rows all = rows_of(source);
    if (all.length > INT32_MAX)
        return wk_fail(c, WK_EUNSUPPORTED, "%s cannot sort more than %d elements in a row",
                       wk_device_name(wk_backend_of(source)->device), INT32_MAX);
    int64_t wanted = wk_tensor_numel(positions) / all.rows, size = wk_item_size(all.dtype);
    wk_vk_address firsts = wk_vk_address_of(ranks->firsts), places = wk_vk_address_of(positions);
    wk_vk_box gathering = grid(all.rows, wanted, 0);
    gathering.operands[0] = (wk_vk_operand){wk_vk_address_of(values), size, {size, size * wanted}};
    gathering.operands[1] = (wk_vk_operand){all.address, size, {0, size * all.length}};
    gathering.operands[2] = (wk_vk_operand){places, 8, {8, 8 * wanted}};

    wk_vk_job job = {.c = c, .storages = {source->storage, wk_vk_storage_of(ranks->firsts)}};
    wk_vk_begin(&job, wk_backend_of(source));
    int64_t at_once = wk_imax(block_length(&job, all.dtype) / all.length, 1);
    for (int64_t row = 0; wk_vk_is_ok(&job) && row < all.rows; row += at_once) {
        wk_vk_rows some = {past(all.address, row * all.length, size), all.dtype,
                           wk_imin(at_once, all.rows - row), all.length};
        emit(&job, &some, past(places, row * wanted, 8), wanted, ranks,
             firsts ? past(firsts, row, 8) : 0);
    }
    wk_vk_gather_box(&job, &gathering, &(wk_axis){.size = all.length, .stride = 1}, all.dtype);
    return wk_vk_end(&job);
}

/** The counts of a row's blocks add up. */
void wk_vk_search_rows(wk_vk_job *job, wk_vk_address counts, const wk_vk_rows *sorted,
                       wk_vk_address values, int64_t share, bool right) {
    int64_t size = wk_item_size(sorted->dtype), block = wk_vk_half_window(job) / size;
    wk_vk_box box = grid(sorted->rows, share, 0);
    box.operands[0] = (wk_vk_operand){counts, 8, {8, 8 * share}};
    box.operands[2] = (wk_vk_operand){values, size, {size, size * share}};
    for (int64_t first = 0; first < sorted->length; first += block) {
        int64_t length = wk_imin(block, sorted->length - first);
        box.operands[1] = (wk_vk_operand){
            past(sorted->address, first, size), length * size, {0, sorted->length * size}};
        run_step(job, SORT_SEARCH, sorted->dtype, &box,
                 (step_arguments){
                     .length = (uint32_t)length, .counts_equals = right, .adds = first > 0});
    }
}

bool wk_vk_search(wk_ctx *c, wk_tensor *counts, const wk_tensor *sorted, const wk_tensor *values,
                  bool right) {
    wk_vk_rows rows = rows_of(sorted);
    wk_vk_address sought = wk_vk_address_of(values);
    int64_t share = wk_tensor_numel(values) / rows.rows;
    wk_vk_job job = {.c = c, .storages = {sorted->storage, values->storage}};
    wk_vk_begin(&job, wk_backend_of(sorted));
    wk_vk_search_rows(&job, wk_vk_address_of(counts), &rows, sought, share, right);
    return wk_vk_end(&job);
}
