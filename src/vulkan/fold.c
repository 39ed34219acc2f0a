#include "vulkan/fold.h"

#include "vulkan/team.h"

enum { FIRST_ID = 4, SECOND_ID };

wk_vk_kernel wk_vk_fold_kernel(wk_vk_job *job, const wk_vk_fold *fold, const char *const *shaders) {
    bool is_64bit = fold->way >= FOLD_SUM && wk_vk_needs_64bit_shader(job, fold->folded);
    wk_vk_kernel kernel = {
        .variant = {shaders[is_64bit],
                    {fold->way, fold->options, (uint32_t)fold->input, (uint32_t)fold->folded}}};
    wk_vk_allow_conversion(&kernel, fold->input, fold->folded);
    return kernel;
}

static void launch(wk_vk_job *job, const wk_vk_fold *fold, const wk_vk_box *box, wk_vk_team team) {
    bool is_64bit = wk_part_dtype(fold->folded) == WK_FLOAT64;
    double rest = is_64bit ? 0 : fold->divisor - (float)fold->divisor;
    struct {
        wk_vk_team team;
        uint64_t divisor[2];
    } arguments = {team,
                   {wk_vk_real_bits(fold->divisor, is_64bit), wk_vk_real_bits(rest, is_64bit)}};

    wk_vk_kernel kernel = wk_vk_fold_kernel(job, fold, (const char *[]){"reduce32", "reduce64"});
    kernel.arguments = &arguments;
    kernel.argument_bytes = sizeof arguments;
    kernel.variant.constants[FIRST_ID] = (uint32_t)fold->results[0];
    kernel.variant.constants[SECOND_ID] = (uint32_t)fold->results[1];
    wk_dtype own = fold->way <= FOLD_INTEGER_PRODUCT ? WK_INT64 : wk_part_dtype(fold->folded);
    wk_vk_allow_conversion(&kernel, own, fold->results[0]);
    wk_vk_launch(job, &kernel, box, wk_vk_groups_for(&team, box));
}

static wk_vk_fold to_states(wk_vk_fold fold) {
    fold.results[0] = fold.results[1] = WK_NO_DTYPE;
    return fold;
}

static wk_vk_fold from_states(wk_vk_fold fold) {
    fold.input = WK_NO_DTYPE;
    return fold;
}

static wk_vk_box writing_to(const wk_vk_box *box, const wk_vk_operand *states) {
    wk_vk_box changed = *box;
    changed.operands[0] = *states;
    changed.operands[2] = (wk_vk_operand){0};
    return changed;
}

/** A box that writes the same results, but reads `count` states for each line. */
static wk_vk_box reading_from(const wk_vk_box *box, const wk_vk_operand *states, int64_t count) {
    wk_vk_box changed = *box;
    changed.operands[1] = *states;
    changed.operands[1].extent = STATE_BYTES;
    changed = wk_vk_without_inner(&changed);
    wk_vk_add_inner(&changed, count, (wk_vk_strides){{0, STATE_BYTES}});
    return changed;
}

/** Folds a box that fits the window. */
static void fold_whole(wk_vk_job *job, const wk_vk_fold *fold, const wk_vk_box *box) {
    if (!wk_vk_is_ok(job)) return;
    wk_vk_team team = wk_vk_team_of(box);
    if (team.chunks == 1) {
        launch(job, fold, box, team);
        return;
    }
    wk_vk_operand states =
        wk_vk_dense_scratch(job, box, wk_vk_outer_dims(box), (int64_t)team.chunks * STATE_BYTES);
    wk_vk_fold first = to_states(*fold), rest = from_states(*fold);
    wk_vk_box chunks = writing_to(box, &states), merging = reading_from(box, &states, team.chunks);
    launch(job, &first, &chunks, team);
    fold_whole(job, &rest, &merging);
}

/** Lines that do not fit the window are folded in parts. Each has two states: the total so far, and
 *  a part's. */
typedef struct {
    wk_vk_fold fold;
    wk_vk_operand totals;
    bool has_started;
} running_fold;

static void fold_part(wk_vk_job *job, const wk_vk_box *part, void *state) {
    running_fold *running = state;
    wk_vk_operand target = running->totals;
    target.extent = STATE_BYTES;
    wk_vk_box box = writing_to(part, &target), merging = reading_from(&box, &target, 2);
    if (running->has_started) box.operands[0].address += STATE_BYTES;
    fold_whole(job, &running->fold, &box);

    wk_vk_fold merge = from_states(running->fold);
    if (running->has_started) fold_whole(job, &merge, &merging);
    running->has_started = true;
}

static void fold_some_lines(wk_vk_job *job, const wk_vk_box *box, void *state) {
    const wk_vk_fold *fold = state;
    // The count keeps the states of the chunks within a window too.
    int64_t half = wk_vk_half_window(job), lines = wk_vk_count(box, wk_vk_outer_dims(box));
    wk_vk_limits limits = {.dims = wk_vk_inner_dims(box), .count = half / lines, .span = half};
    if (wk_vk_fits(box, &limits)) {
        fold_whole(job, fold, box);
        return;
    }
    running_fold running = {
        .fold = to_states(*fold),
        .totals = wk_vk_dense_scratch(job, box, wk_vk_outer_dims(box), 2 * STATE_BYTES)};
    wk_vk_cut(job, box, &limits, fold_part, &running);
    wk_vk_fold last = from_states(*fold);
    wk_vk_box finishing = reading_from(box, &running.totals, 1);
    fold_whole(job, &last, &finishing);
}

void wk_vk_fold_lines(wk_vk_job *job, const wk_vk_fold *fold, const wk_vk_box *box) {
    int64_t half = wk_vk_half_window(job);
    wk_vk_limits limits = {
        .dims = wk_vk_outer_dims(box), .count = half / STATE_BYTES, .span = half};
    wk_vk_cut(job, box, &limits, fold_some_lines, (void *)fold);
}
