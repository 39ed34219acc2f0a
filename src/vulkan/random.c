/** The two primitives of docs/random.md. */
#include "vulkan/primitives.h"

enum { BLOCK_BYTES = 16 };

bool wk_vk_fill_random(wk_ctx *c, wk_tensor *target, const wk_law *law, const wk_stream *stream) {
    static const uint8_t laws[] = {
        [WK_UNIFORM] = DRAW_UNIFORM,       [WK_NORMAL] = DRAW_NORMAL,
        [WK_LOG_NORMAL] = DRAW_LOG_NORMAL, [WK_EXPONENTIAL] = DRAW_EXPONENTIAL,
        [WK_CAUCHY] = DRAW_CAUCHY,         [WK_GEOMETRIC] = DRAW_GEOMETRIC,
        [WK_BERNOULLI] = DRAW_BERNOULLI,   [WK_INTEGERS] = DRAW_INTEGERS,
    };
    wk_dtype dtype = target->dtype;
    wk_dtype drawn = law->distribution == WK_INTEGERS ? WK_INT64 : wk_law_dtype(law);
    int64_t count = wk_tensor_numel(target), per_block = law->is_wide ? 2 : 4;
    struct {
        uint64_t seed, offset, count, reals[4], first, reach, rejected;
        uint32_t attempts, has_words, has_chances;
    } arguments = {
        stream->seed,
        stream->offset,
        (uint64_t)count,
        {0},
        law->first,
        law->reach,
        law->rejected,
        WK_ATTEMPTS,
        stream->words != NULL,
        law->chances != NULL,
    };
    const double reals[] = {law->shift, law->scale, law->least, law->greatest};
    for (int i = 0; i < 4; i++) arguments.reals[i] = wk_vk_real_bits(reals[i], law->is_wide);

    wk_vk_strides strides = {{per_block * wk_item_size(dtype), stream->words ? BLOCK_BYTES : 0,
                              law->chances ? BLOCK_BYTES : 0, 0, 1}};
    const wk_tensor *slots[] = {target, stream->words, law->chances};
    wk_vk_job job = {.c = c};
    wk_vk_box box = {0};
    wk_vk_add_inner(&box, wk_divide_up(count, per_block), strides);
    for (int slot = 0; slot < 3; slot++) {
        job.storages[slot] = wk_vk_storage_of(slots[slot]);
        wk_vk_bind(&box, slot, wk_vk_address_of(slots[slot]), strides.of[slot]);
    }
    wk_vk_begin(&job, wk_backend_of(target));
    wk_vk_kernel kernel = {
        .variant = {wk_vk_needs_64bit_shader(&job, drawn) ? "random64" : "random32",
                    {laws[law->distribution], (uint32_t)dtype, law->is_wide}},
        WK_VK_ARGUMENTS(arguments),
        .cost = per_block};
    wk_vk_allow_conversion(&kernel, drawn, dtype);
    wk_vk_run(&job, &kernel, &box);
    return wk_vk_end(&job);
}

/** Slots 0 and 1 have `length` elements to a row, and slot 2 has one. */
static void run_step(wk_vk_job *job, uint32_t step, const wk_vk_rows *source, wk_vk_address target,
                     wk_vk_address each_row, int64_t row_stride) {
    int32_t digits = __builtin_clzll((uint64_t)source->length) - 1; // so the sums fit an int64
    int64_t size = wk_item_size(source->dtype), length = source->length;
    wk_vk_box box = {0};
    wk_vk_add_inner(&box, length, (wk_vk_strides){{8, size}});
    wk_vk_add_inner(&box, source->rows, (wk_vk_strides){{8 * length, size * length, row_stride}});
    wk_vk_bind(&box, 0, target, 8);
    wk_vk_bind(&box, 1, source->address, size);
    wk_vk_bind(&box, 2, each_row, size);
    wk_vk_kernel kernel = {.variant = {"choose", {step, (uint32_t)source->dtype}},
                           WK_VK_ARGUMENTS(digits)};
    wk_vk_run(job, &kernel, &box);
}

bool wk_vk_choose(wk_ctx *c, wk_tensor *draws, wk_tensor *weights, wk_tensor *greatest) {
    int64_t rows = wk_tensor_numel(greatest), length = wk_tensor_numel(weights) / rows;
    wk_vk_rows given = {wk_vk_address_of(weights), weights->dtype, rows, length};
    wk_vk_rows bits = {wk_vk_address_of(draws), WK_INT64, rows, wk_tensor_numel(draws) / rows};
    wk_vk_address peaks = wk_vk_address_of(greatest);

    wk_vk_job job = {.c = c, .storages = {draws->storage, weights->storage, greatest->storage}};
    wk_vk_begin(&job, wk_backend_of(draws));
    wk_vk_rows sums = {wk_vk_scratch(&job, 8 * rows * length), WK_INT64, rows, length};
    wk_vk_address goals = wk_vk_scratch(&job, 8 * rows * bits.length);
    run_step(&job, CHOOSE_QUANTISE, &given, sums.address, peaks, wk_item_size(given.dtype));
    wk_vk_accumulate(&job, &sums);
    run_step(&job, CHOOSE_AIM, &bits, goals, sums.address + 8 * (uint64_t)(length - 1), 8 * length);
    wk_vk_search_rows(&job, bits.address, &sums, goals, bits.length, true);
    return wk_vk_end(&job);
}
