#include "profile.h"

#include "commands.h"
#include "table.h"

#include <stdlib.h>
#include <string.h>

enum { SLOWEST_LAYERS = 20 };

/** Steps that share a row. Their numbers are added up in `sum`, which has the first one's texts. */
typedef struct {
    wk_profile_step sum;
    size_t count, position;
} group;

// Grouping

static int compare_kernels(const void *a, const void *b) {
    const wk_profile_step *x = &((const group *)a)->sum, *y = &((const group *)b)->sum;
    const int order = strcmp(x->kernel, y->kernel);
    return order ? order : x->is_replayed - y->is_replayed;
}

/** The steps of a layer in a loop's body share a row. */
static int compare_layers(const void *a, const void *b) {
    const wk_profile_step *x = &((const group *)a)->sum, *y = &((const group *)b)->sum;
    int order = strcmp(x->node, y->node);
    if (!order) order = strcmp(x->shapes, y->shapes);
    return order ? order : compare_kernels(a, b);
}

static int compare_positions(const void *a, const void *b) {
    const group *x = a, *y = b;
    return (x->position > y->position) - (x->position < y->position);
}

static int compare_times(const void *a, const void *b) {
    const double x = ((const group *)a)->sum.nanoseconds, y = ((const group *)b)->sum.nanoseconds;
    return x == y ? compare_positions(a, b) : x < y ? 1 : -1;
}

static void merge(group *into, const group *other) {
    into->count++;
    if (other->position < into->position) into->position = other->position;
    into->sum.nanoseconds += other->sum.nanoseconds;
    into->sum.flops += other->sum.flops;
    into->sum.bytes += other->sum.bytes;
    into->sum.compute_nanoseconds += other->sum.compute_nanoseconds;
    into->sum.memory_nanoseconds += other->sum.memory_nanoseconds;
}

/** Merges the steps that compare equal, and returns the number of groups. */
static size_t group_steps(group *groups, const wk_profile *profile,
                          int (*compare)(const void *, const void *)) {
    const size_t steps = wk_summarize_profile(profile)->step_count;
    for (size_t i = 0; i < steps; i++) groups[i] = (group){*wk_profile_step_at(profile, i), 1, i};
    qsort(groups, steps, sizeof *groups, compare);
    size_t count = 0;
    for (size_t i = 0; i < steps; i++) {
        if (count && compare(&groups[count - 1], &groups[i]) == 0)
            merge(&groups[count - 1], &groups[i]);
        else
            groups[count++] = groups[i];
    }
    return count;
}

// Printing

typedef struct {
    const group *groups;
    const wk_profile_summary *summary;
    double unit; // in nanoseconds
} listing;

enum { NUMBER_COLUMNS = 6 };

static void fill_numbers(wk_table_row *row, const listing *list, const group *g) {
    const wk_profile_step *sum = &g->sum;
    const double time = sum->nanoseconds;
    for (int i = 0; i < NUMBER_COLUMNS; i++) row->cells[i] = "";
    row->cells[0] = wk_format_cell(row, "%.3f", time / list->unit);
    row->cells[5] = wk_format_cell(row, "%zu", g->count);
    if (time <= 0) return;
    row->cells[1] = wk_format_cell(row, "%.1f%%", 100 * time / list->summary->nanoseconds);
    if (sum->flops > 0) row->cells[2] = wk_format_cell(row, "%.1f", sum->flops / time);
    if (sum->bytes > 0) row->cells[3] = wk_format_cell(row, "%.1f", sum->bytes / time);
    if (sum->compute_nanoseconds > sum->memory_nanoseconds)
        row->cells[4] = wk_format_cell(row, "%.0f%% FMA", 100 * sum->compute_nanoseconds / time);
    else if (sum->memory_nanoseconds > 0)
        row->cells[4] = wk_format_cell(row, "%.0f%% mem", 100 * sum->memory_nanoseconds / time);
}

static const char *kernel_cell(wk_table_row *row, const wk_profile_step *step) {
    return wk_format_cell(row, "%s%s", step->kernel, step->is_replayed ? "" : " (interpreted)");
}

static void fill_kernel(wk_table_row *row, const void *source, size_t index) {
    const listing *list = source;
    fill_numbers(row, list, &list->groups[index]);
    row->cells[NUMBER_COLUMNS] = kernel_cell(row, &list->groups[index].sum);
}

static void fill_layer(wk_table_row *row, const void *source, size_t index) {
    const listing *list = source;
    const wk_profile_step *step = &list->groups[index].sum;
    fill_numbers(row, list, &list->groups[index]);
    row->cells[NUMBER_COLUMNS] = step->node;
    row->cells[NUMBER_COLUMNS + 1] = kernel_cell(row, step);
    row->cells[NUMBER_COLUMNS + 2] = step->shapes;
}

static void print_summary(wk_ctx *c, const listing *list, const char *unit) {
    const wk_profile_summary *s = list->summary;
    fprintf(stderr, "fastest of %zu runs: %.3f %s\n", s->run_count,
            s->plain_nanoseconds / list->unit, unit);
    fprintf(stderr, "%zu steps, each at its fastest: %.3f %s, with %.3f %s (%.1f%%) between them\n",
            s->step_count, s->nanoseconds / list->unit, unit, s->gap_nanoseconds / list->unit, unit,
            s->nanoseconds > 0 ? 100 * s->gap_nanoseconds / s->nanoseconds : 0);
    if (s->peak_gflops > 0)
        fprintf(stderr,
                "limits of %s on %d thread%s: %.0f GFLOP/s, and %.0f GB/s for the weights\n",
                wk_isa(), wk_threads(c), wk_threads(c) == 1 ? "" : "s", s->peak_gflops,
                s->weight_bandwidth);
}

bool wk_print_profile(wk_ctx *c, const wk_profile *profile, bool lists_all) {
    const wk_profile_summary *summary = wk_summarize_profile(profile);
    group *groups = calloc(summary->step_count + 1, sizeof *groups);
    if (!groups) return wk_complain(c, WK_ENOMEM, "out of memory for the profile");
    const bool is_short = summary->nanoseconds < 1e6;
    const listing list = {groups, summary, is_short ? 1e3 : 1e6};
    const char *unit = is_short ? "us" : "ms";
    print_summary(c, &list, unit);

    const unsigned numbers = (1U << NUMBER_COLUMNS) - 1;
    wk_table_row heading = {
        .cells = {unit, "share", "GFLOP/s", "GB/s", "of limit", "steps", "kernel"}};
    size_t count = group_steps(groups, profile, compare_kernels);
    qsort(groups, count, sizeof *groups, compare_times);
    fputc('\n', stderr);
    wk_write_table(stderr, &heading, numbers, &list, count, fill_kernel);

    heading.cells[NUMBER_COLUMNS] = "layer";
    heading.cells[NUMBER_COLUMNS + 1] = "kernel";
    heading.cells[NUMBER_COLUMNS + 2] = "shapes";
    count = group_steps(groups, profile, compare_layers);
    qsort(groups, count, sizeof *groups, lists_all ? compare_positions : compare_times);
    const size_t shown = lists_all || count < SLOWEST_LAYERS ? count : SLOWEST_LAYERS;
    fputc('\n', stderr);
    wk_write_table(stderr, &heading, numbers, &list, shown, fill_layer);
    if (shown < count) fprintf(stderr, "and %zu more, which --all-layers lists\n", count - shown);
    free(groups);
    return true;
}
