/** A plan: what a graph does for inputs of one layout, as a flat list of prepared tasks. Every
 *  temporary has its place in one workspace. Any number of threads may replay a plan at once. */
#pragma once

#include "cpu/pointwise/fused.h"
#include "iter/plan.h"
#include "program/plan/trace.h"

/** A task, or several pointwise ones that are fused. With both, the task reduces their result. */
typedef struct {
    const wk_task *task;
    const wk_fused_map *fused;
    int place_count;
    wk_place *places;      // for each operand or slot
    const char *node_name; // of the first node that it stands for, or NULL
} wk_plan_step;

/** Where a buffer lies in a replay. */
typedef enum {
    WK_NOWHERE,      // fusion has done away with it
    WK_IN_WORKSPACE, // at `position`
    WK_IN_INPUT,     // the one that `position` numbers
    WK_IN_CONSTANT,
    WK_IN_RESULT, // new memory, which starts as a copy of `constant` if there is one
} wk_home;

typedef struct {
    wk_home home;
    size_t position, bytes;
    wk_storage *constant; // retained
} wk_plan_buffer;

/** A number, or a view of a buffer. */
typedef struct {
    wk_arg number; // of the kind TENSOR for a view
    wk_place place;
    wk_dtype dtype;
    int ndim;
    const int64_t *sizes, *strides;
} wk_plan_result;

typedef struct {
    wk_object object;
    const wk_allocator *allocator;
    wk_arena arena;
    uint32_t step_count, buffer_count, result_count;
    wk_plan_step *steps;
    wk_plan_buffer *buffers;
    wk_plan_result *results;
    size_t workspace_bytes, scratch_offset; // the tasks' scratch memory comes last
    double nanoseconds;
    int threads;
    bool has_met_nan; // in attention, which must then look at the values; see wk_attention_problem
} wk_replay_plan;

/** A plan in the scope, from a complete trace of the run that gave these results (build.c). */
wk_replay_plan *wk_build_plan(wk_ctx *c, wk_recording *trace, const wk_arg *results,
                              uint32_t count);

/** Not if it can fail, or takes 16-bit floats, which have rules of their own for rounding. */
bool wk_has_fusable_kernel(const wk_map_problem *map);

bool wk_can_be_fused(const wk_trace_step *step);

/** Splits steps over a few planes, if those after them read single planes (split.c). */
void wk_split_planes(wk_ctx *c, wk_recording *trace);

/** Fuses the pointwise steps from `first` on, if two or more can be, or one and a reduction.
 *  Returns how many (fuse.c). */
uint32_t wk_fuse_steps(wk_ctx *c, wk_arena *arena, const wk_recording *trace, uint32_t first,
                       wk_plan_step *fused);

/** Whether the next step is a reduction, and the last to read this one's result (reductions.c). */
bool wk_is_read_only_by_reduction(const wk_recording *trace, uint32_t step);

/** Makes a fused step do that reduction too, if it can. */
bool wk_join_to_reduction(wk_ctx *c, wk_arena *arena, wk_plan_step *map, wk_plan_step *reduction);

/** A prepared task in the arena, or NULL (build.c). */
const wk_task *wk_new_task(wk_ctx *c, wk_arena *arena, const wk_problem *problem);

/** Makes one step of layers that are faster a few rows at a time (chains.c). */
void wk_chain_steps(wk_ctx *c, wk_replay_plan *plan, const wk_recording *trace);

/** Gives the temporaries their positions, and returns the bytes that they span (workspace.c). */
size_t wk_lay_out_workspace(wk_ctx *c, wk_replay_plan *plan);

/** Memory that one replay at a time borrows, so that it need not allocate. It starts as {0}. */
typedef struct {
    wk_storage *_Atomic spare;
} wk_workspace_cache;

/** Sets results that belong to the context. It writes to no input, so after a failure the graph can
 *  be interpreted instead. It may fail without an error, to ask for that (replay.c). */
bool wk_replay(wk_ctx *c, const wk_replay_plan *plan, wk_workspace_cache *cache,
               const wk_arg *inputs, wk_arg *results);
