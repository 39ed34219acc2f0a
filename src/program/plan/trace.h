/** A trace: the problems that one run of a graph posed, with each operand as a place in a buffer.
 *  Composites have come apart in it, and views have become strides. */
#pragma once

#include "base/arena.h"
#include "io/buffer.h"
#include "tensor/task.h"

/** A storage that the run used. */
typedef struct {
    const wk_storage *address; // with `serial`, its identity; it may have been freed
    uint32_t serial;
    int32_t next;  // with the same hash
    int32_t input; // the first of the graph's inputs that lies in it, or -1
    size_t bytes;
    const char *origin;   // what places in it count from: an input's first element, or its start
    wk_storage *constant; // retained while it depends on no input; otherwise NULL
    bool is_made;         // by the run
    bool is_read, is_written, is_returned;
    uint32_t last_step; // that uses it
} wk_trace_buffer;

typedef struct {
    int32_t buffer; // -1 for an absent operand
    int64_t offset; // in bytes
} wk_place;

typedef struct {
    wk_problem *problem; // a copy, whose operands' addresses are stale
    wk_place places[WK_MAX_OPERANDS];
    unsigned written; // a bit for each operand
    const char *node_name;
} wk_trace_step;

enum { WK_TRACE_HASHES = 256 };

typedef struct {
    wk_recorder recorder;
    wk_ctx *c;
    wk_arena arena;
    wk_buffer buffers, steps;
    int32_t heads[WK_TRACE_HASHES];
} wk_recording;

/** Starts tracing the context's work. The trace must be freed even if this fails. */
bool wk_begin_trace(wk_ctx *c, wk_recording *trace, const wk_arg *inputs, size_t count);
void wk_free_trace(wk_ctx *c, wk_recording *trace);

/** Forgets the steps and buffers, and goes on tracing. */
void wk_clear_trace(wk_ctx *c, wk_recording *trace);

/** Makes a tensor's storage the input of that number, unless it is an input already. */
bool wk_trace_input(wk_ctx *c, wk_recording *trace, const wk_tensor *tensor, size_t index);

/** Adds a step and its buffers, without marking those as read or written. NULL on failure. */
const wk_trace_step *wk_add_step(wk_ctx *c, wk_recording *trace, const wk_problem *problem);

/** NULL if the trace has not met it. Valid until a buffer is added. */
const wk_trace_buffer *wk_find_buffer(wk_recording *trace, const wk_storage *storage);

/** Drops a buffer's `constant`. */
void wk_make_variable(wk_trace_buffer *buffer);

/** The place of a result, whose buffer is marked as returned. */
wk_place wk_trace_result(wk_ctx *c, wk_recording *trace, const wk_tensor *result);

/** The bytes of a problem's whole struct; 0 for a primitive that cannot be replayed. */
size_t wk_problem_size(wk_primitive primitive);

WK_INLINE wk_trace_buffer *wk_trace_buffers(const wk_recording *trace) {
    return (wk_trace_buffer *)trace->buffers.data;
}
WK_INLINE uint32_t wk_trace_buffer_count(const wk_recording *trace) {
    return (uint32_t)(trace->buffers.size / sizeof(wk_trace_buffer));
}
WK_INLINE wk_trace_step *wk_trace_steps(const wk_recording *trace) {
    return (wk_trace_step *)trace->steps.data;
}
WK_INLINE uint32_t wk_trace_step_count(const wk_recording *trace) {
    return (uint32_t)(trace->steps.size / sizeof(wk_trace_step));
}
