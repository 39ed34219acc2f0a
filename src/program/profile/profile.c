/** Running a program many times, for the least time of each of its steps. */
#include "base/platform.h"
#include "cpu/peak/measure.h"
#include "io/buffer.h"
#include "program/profile/hook.h"
#include "program/program.h"
#include "program/run.h"

#include <math.h>
#include <string.h>
#include <wick/ops.h>
#include <wick/runtime.h>

enum {
    WARM_RUNS = 2, // a full cache of plans takes a layout only when it comes again
    MIN_RUNS = 3,
    MIN_SIZE_CLASS = 14, // bandwidth is measured for 2^14 bytes, 2^15 and so on
    MAX_SIZE_CLASS = 28, // far more than the caches hold
};

typedef struct {
    double gap, duration; // the gap is the one before the step
} timing;

typedef struct {
    wk_profile_step step;
    const char *identity; // the program's own pointer to the node's name
    timing latest, least;
} entry;

struct wk_profile {
    wk_object object;
    const wk_allocator *allocator;
    wk_arena texts;
    wk_buffer entries;
    wk_profile_summary summary;
};

static entry *entries_of(const wk_profile *profile) { return (entry *)profile->entries.data; }

static void destroy(wk_object *object) {
    wk_profile *profile = (wk_profile *)object;
    wk_arena_free(profile->allocator, &profile->texts);
    wk_buffer_free(profile->allocator, &profile->entries);
    wk_free(profile->allocator, profile, sizeof *profile);
}

static wk_profile *new_profile(wk_ctx *c) {
    wk_profile *profile = wk_scope_reserve(c, 1) ? wk_allocate(c, sizeof *profile) : NULL;
    if (!profile) return NULL;
    *profile =
        (wk_profile){.allocator = c->allocator,
                     .summary = {.gap_nanoseconds = INFINITY, .plain_nanoseconds = INFINITY}};
    wk_object_init(&profile->object, destroy);
    wk_scope_push(c, &profile->object);
    return profile;
}

// Collecting. The first timed run decides what the steps are. A later one that takes another path,
// as it may if it draws random numbers, is not counted.

typedef struct {
    wk_ctx *c;
    wk_profile *profile;
    const wk_program *program;
    wk_tensor *const *inputs;
    size_t input_count;
    wk_device device;

    // Of the run in progress.
    size_t step_count;
    double last_end;
    bool has_diverged;
} collector;

static void add_entry(wk_ctx *c, wk_profile *profile, const wk_profile_step *step) {
    if (profile->summary.step_count == WK_MAX_PROFILE_STEPS)
        wk_report(c, WK_EUNSUPPORTED, "cannot profile a run of more than %d steps",
                  WK_MAX_PROFILE_STEPS);
    entry added = {.step = *step, .identity = step->node, .least = {INFINITY, INFINITY}};
    added.step.node = wk_arena_text(c, &profile->texts, step->node);
    added.step.target = wk_arena_text(c, &profile->texts, step->target);
    added.step.kernel = wk_arena_text(c, &profile->texts, step->kernel);
    added.step.shapes = wk_arena_text(c, &profile->texts, step->shapes);
    profile->summary.step_count += wk_buffer_add(c, &profile->entries, &added, sizeof added);
}

static void collect(void *state, const wk_profile_step *step) {
    collector *k = state;
    if (!k->profile->summary.run_count) add_entry(k->c, k->profile, step);
    const size_t index = k->step_count++;
    entry *known = index < k->profile->summary.step_count ? &entries_of(k->profile)[index] : NULL;
    k->has_diverged |=
        !known || known->identity != step->node || strcmp(known->step.shapes, step->shapes) != 0;
    if (known) known->latest = (timing){step->start - k->last_end, step->nanoseconds};
    k->last_end = step->start + step->nanoseconds;
}

static double read_clock(const wk_ctx *c) {
    return (double)(c->profiler ? wk_profiler_clock(c->profiler) : wk_now());
}

/** Of the graph's inputs, which are the weights and then the program's inputs. */
static bool may_write(const wk_definition *d, size_t value) {
    return value < d->graph->input_count &&
           d->graph->effects[value] & (WK_WRITTEN | WK_GIVEN_TO_CUSTOM);
}

static bool writes_to_weights(const wk_definition *d) {
    for (size_t i = 0; i < d->weight_count; i++)
        if (may_write(d, i)) return true;
    return false;
}

/** Returns the time from the end of the last step that was collected, or else from the start. */
static double run_once(collector *k) {
    wk_ctx *c = k->c;
    const wk_definition *d = k->program->definition;
    const size_t mark = c->scope_count;
    const wk_program *program = writes_to_weights(d) ? wk_clone_program(c, k->program) : k->program;
    wk_tensor **inputs = wk_scratch(c, k->input_count * sizeof(wk_tensor *));
    for (size_t i = 0; inputs && i < k->input_count; i++) {
        const bool is_written = k->inputs[i] && may_write(d, d->weight_count + i);
        inputs[i] = is_written ? wk_clone(c, k->inputs[i]) : k->inputs[i];
    }
    k->step_count = 0;
    k->has_diverged = false;
    k->last_end = read_clock(c);
    if (wk_run(c, program, inputs, k->input_count) && k->device != WK_CPU)
        wk_synchronize(c, k->device);
    const double rest = read_clock(c) - k->last_end;
    wk_scope_drop(c, mark);
    return rest;
}

static void time_steps(collector *k) {
    wk_profile_summary *summary = &k->profile->summary;
    wk_set_step_hook(k->c, collect, k);
    const double last_gap = run_once(k);
    wk_set_step_hook(k->c, NULL, NULL);
    if (!wk_ready(k->c) || k->has_diverged || k->step_count != summary->step_count) return;
    summary->run_count++;
    summary->gap_nanoseconds = fmin(summary->gap_nanoseconds, last_gap);
    for (size_t i = 0; i < summary->step_count; i++) {
        entry *e = &entries_of(k->profile)[i];
        e->least = (timing){fmin(e->least.gap, e->latest.gap),
                            fmin(e->least.duration, e->latest.duration)};
    }
}

/** Lays the least times end to end. */
static void lay_out(wk_profile *profile) {
    wk_profile_summary *summary = &profile->summary;
    const double last_gap = summary->gap_nanoseconds;
    double time = 0;
    for (size_t i = 0; i < summary->step_count; i++) {
        entry *e = &entries_of(profile)[i];
        e->step.start = time + e->least.gap;
        e->step.nanoseconds = e->least.duration;
        time = e->step.start + e->step.nanoseconds;
        summary->gap_nanoseconds += e->least.gap;
    }
    summary->nanoseconds = time + last_gap;
}

// Limits

// Of the profile's own time. Reading is measured for up to 15 sizes.
static const double MULTIPLYING_SHARE = 0.05, READING_SHARE = 0.01;

/** The bandwidth for the largest power of two within `bytes`. `known` is by the power. */
static double bandwidth_for(wk_ctx *c, double *known, double bytes, double seconds) {
    int power = MIN_SIZE_CLASS;
    while (power < MAX_SIZE_CLASS && ldexp(2, power) <= bytes) power++;
    if (!known[power])
        known[power] = wk_read_bandwidth(c, (size_t)1 << power, seconds * READING_SHARE);
    return known[power];
}

/** A weight was last read a whole run ago, so it comes from a cache only if all the weights fit
 *  there. Other operands have just been written, and may lie in any cache that holds the step's. */
static void find_limits(wk_ctx *c, wk_profile *profile, double seconds) {
    wk_profile_summary *summary = &profile->summary;
    double bandwidths[MAX_SIZE_CLASS + 1] = {0}, weight_bytes = 0;
    for (size_t i = 0; i < summary->step_count; i++)
        weight_bytes += entries_of(profile)[i].step.weight_bytes;
    summary->peak_gflops = wk_peak_gflops(c, seconds * MULTIPLYING_SHARE);
    summary->weight_bandwidth = bandwidth_for(c, bandwidths, weight_bytes, seconds);
    for (size_t i = 0; i < summary->step_count && wk_ready(c); i++) {
        wk_profile_step *step = &entries_of(profile)[i].step;
        const double peak = summary->peak_gflops / (step->dtype == WK_FLOAT64 ? 2 : 1);
        const double other_bytes = step->bytes - step->weight_bytes;
        step->compute_nanoseconds = step->flops / peak;
        step->memory_nanoseconds = step->weight_bytes / summary->weight_bandwidth +
                                   other_bytes / bandwidth_for(c, bandwidths, other_bytes, seconds);
    }
}

WK_COLD wk_profile *wk_profile_program(wk_ctx *c, const wk_program *program,
                                       wk_tensor *const *inputs, size_t count, double seconds) {
    if (!wk_check_program(c, program, "profile") || !wk_check_operators(c, program->definition))
        return NULL;
    if (!inputs && count)
        return wk_fail(c, WK_ETYPE, "profile: a list of %zu items is NULL", count);
    if (!wk_check_measuring_time(c, seconds)) return NULL;
    const size_t mark = c->scope_count;
    collector k = {.c = c,
                   .profile = new_profile(c),
                   .program = program,
                   .inputs = inputs,
                   .input_count = count};
    if (!k.profile) return NULL;
    wk_profile_summary *summary = &k.profile->summary;
    // With the wrong number of inputs, the first run fails and says so.
    k.device =
        count == program->definition->input_count ? wk_device_of_run(program, inputs) : WK_CPU;

    wk_profiler *users = c->profiler;
    c->profiler = NULL;
    for (int i = 0; i < WARM_RUNS; i++) run_once(&k);
    const double end = read_clock(c) + seconds * 1e9;
    for (int64_t i = 0; wk_ready(c) && (i < MIN_RUNS || read_clock(c) < end); i++) {
        summary->plain_nanoseconds = fmin(summary->plain_nanoseconds, run_once(&k));
        time_steps(&k);
    }
    wk_release(c->profiler); // if a user's operator has set one
    c->profiler = users;

    lay_out(k.profile);
    if (wk_ready(c) && k.device == WK_CPU) find_limits(c, k.profile, seconds);
    return wk_scope_drop_but(c, mark, wk_ready(c) ? k.profile : NULL);
}

const wk_profile_summary *wk_summarize_profile(const wk_profile *profile) {
    return profile ? &profile->summary : NULL;
}

const wk_profile_step *wk_profile_step_at(const wk_profile *profile, size_t index) {
    return profile && index < profile->summary.step_count ? &entries_of(profile)[index].step : NULL;
}
