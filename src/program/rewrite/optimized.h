/** A program's graph, rewritten for its weights as they are now, for runs that record no gradient.
 *  Clones with the same weights share it. */
#pragma once

#include "io/buffer.h"
#include "program/plan/segment.h"
#include "program/program.h"

/** A weight that the graph holds as a constant, as it was then. */
typedef struct {
    wk_tensor *tensor; // an alias; NULL for a weight that stays an input
    uint64_t version;
    bool awaits_return; // it stays an input only because another library has its memory
} wk_frozen_weight;

typedef struct wk_optimized {
    wk_object object;
    const wk_allocator *allocator;
    wk_arena arena;
    wk_graph *graph; // it has the same inputs and outputs as the definition's
    wk_frozen_weight *weights;
    wk_buffer constants; // of tensors, retained, whose storages are pinned
    wk_buffer objects;   // of anything else that it retains
    bool uses_bfloat16;  // for its layers' factors
    wk_segment *segments;
    wk_workspace_cache workspace;
} wk_optimized;

/** The one for these weights, in the scope. It is made now if need be. */
const wk_optimized *wk_optimize(wk_ctx *c, const wk_program *shared, const wk_list *weights);

/** Keeps a tensor for as long as the graph. Passes NULL on. */
wk_tensor *wk_keep_constant(wk_ctx *c, wk_optimized *optimized, wk_tensor *tensor);

/** The same for another counted object, or NULL. */
void wk_keep_object(wk_ctx *c, wk_optimized *optimized, void *object);

/** Lets a weight that has been packed leave resident memory, if it lies unchanged in a file. */
void wk_evict_weight(const wk_tensor *weight);
