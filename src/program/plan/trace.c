#include "program/plan/trace.h"

#include "iter/plan.h"
#include "tensor/primitives/attention.h"
#include "tensor/primitives/borders.h"
#include "tensor/primitives/lowbit_product.h"
#include "tensor/primitives/matmul.h"
#include "tensor/primitives/nn.h"
#include "tensor/primitives/packed_product.h"
#include "tensor/primitives/reduction.h"

#include <string.h>

enum {
    MAX_CONSTANT_BYTES = 256 << 10, // a larger result of constants is made anew in each run
    MAX_STEPS = 20000,              // a composite may loop, and each step costs a plan 4 KB
};

size_t wk_problem_size(wk_primitive primitive) {
    static const size_t SIZES[WK_PRIMITIVE_COUNT] = {
        [WK_PRIMITIVE_COPY] = sizeof(wk_map_problem),
        [WK_PRIMITIVE_POINTWISE] = sizeof(wk_map_problem),
        [WK_PRIMITIVE_REDUCE] = sizeof(wk_reduction),
        [WK_PRIMITIVE_MATMUL] = sizeof(wk_matmul_problem),
        [WK_PRIMITIVE_SOFTMAX] = sizeof(wk_softmax_problem),
        [WK_PRIMITIVE_NORMALIZE] = sizeof(wk_normalize_problem),
        [WK_PRIMITIVE_STANDARDIZE] = sizeof(wk_standardize_problem),
        [WK_PRIMITIVE_CONVOLVE] = sizeof(wk_conv_problem),
        [WK_PRIMITIVE_POOL] = sizeof(wk_conv_problem),
        [WK_PRIMITIVE_PAD] = sizeof(wk_pad_problem),
        [WK_PRIMITIVE_ATTENTION] = sizeof(wk_attention_problem),
        [WK_PRIMITIVE_PACKED_PRODUCT] = sizeof(wk_packed_product_problem),
        [WK_PRIMITIVE_LOWBIT_PRODUCT] = sizeof(wk_lowbit_product_problem),
    };
    return SIZES[primitive];
}

static unsigned written_operands(wk_primitive primitive) {
    if (primitive == WK_PRIMITIVE_REDUCE) return 1U << WK_REDUCE_FIRST | 1U << WK_REDUCE_SECOND;
    return primitive == WK_PRIMITIVE_POOL ? 1U << WK_CONV_OUT | 1U << WK_CONV_INDICES : 1;
}

static int32_t *head_for(wk_recording *trace, const wk_storage *storage) {
    return &trace->heads[((uintptr_t)storage * 0x9e3779b97f4a7c15 >> 32) % WK_TRACE_HASHES];
}

static int32_t find_buffer(wk_recording *trace, const wk_storage *storage) {
    const wk_trace_buffer *buffers = wk_trace_buffers(trace);
    int32_t i = *head_for(trace, storage);
    while (i >= 0 && buffers[i].address != storage) i = buffers[i].next;
    return i >= 0 && buffers[i].serial == storage->serial ? i : -1; // the newest comes first
}

const wk_trace_buffer *wk_find_buffer(wk_recording *trace, const wk_storage *storage) {
    const int32_t index = find_buffer(trace, storage);
    return index < 0 ? NULL : &wk_trace_buffers(trace)[index];
}

/** A storage that is new to the trace holds a constant, until a step writes to it. -1 on failure.
 */
static int32_t buffer_of(wk_ctx *c, wk_recording *trace, wk_storage *storage) {
    const int32_t known = find_buffer(trace, storage),
                  index = (int32_t)wk_trace_buffer_count(trace);
    wk_trace_buffer *buffer =
        known < 0 ? wk_buffer_extend(c, &trace->buffers, sizeof *buffer) : NULL;
    if (!buffer) return known;
    int32_t *head = head_for(trace, storage);
    *buffer = (wk_trace_buffer){.address = storage,
                                .serial = storage->serial,
                                .next = *head,
                                .input = -1,
                                .bytes = storage->size,
                                .origin = storage->data,
                                .constant = wk_retain(storage),
                                .is_made = wk_is_adopted(&trace->recorder, storage)};
    return *head = index;
}

void wk_make_variable(wk_trace_buffer *buffer) {
    wk_release(buffer->constant);
    buffer->constant = NULL;
}

static wk_place place_of(wk_ctx *c, wk_recording *trace, wk_storage *storage, const char *data) {
    const int32_t buffer = storage ? buffer_of(c, trace, storage) : -1;
    if (buffer < 0) return (wk_place){-1, 0};
    return (wk_place){
        buffer, (int64_t)((uintptr_t)data - (uintptr_t)wk_trace_buffers(trace)[buffer].origin)};
}

/** A plan keeps only the last contents of a constant, and none of a variable. So it cannot replay a
 *  write to a constant that has been read, nor to an input, which it must leave as it is. */
static void note_accesses(wk_recording *trace, const wk_trace_step *step) {
    wk_trace_buffer *buffers = wk_trace_buffers(trace);
    const int count = step->problem->operand_count;
    bool is_variable = false;
    for (int i = 0; i < count; i++) {
        if (step->places[i].buffer < 0) continue;
        const wk_trace_buffer *buffer = &buffers[step->places[i].buffer];
        is_variable |=
            !buffer->constant || (step->written >> i & 1 && buffer->bytes > MAX_CONSTANT_BYTES);
    }
    for (int i = 0; i < count; i++) {
        if (step->places[i].buffer < 0 || step->written >> i & 1) continue;
        wk_trace_buffer *buffer = &buffers[step->places[i].buffer];
        // A step that updates its own result reads only what earlier steps have written.
        buffer->is_read |= step->places[i].buffer != step->places[0].buffer || !buffer->is_written;
    }
    for (int i = 0; i < count; i++) {
        if (step->places[i].buffer < 0 || !(step->written >> i & 1)) continue;
        wk_trace_buffer *buffer = &buffers[step->places[i].buffer];
        trace->recorder.is_incomplete |=
            buffer->input >= 0 || !buffer->is_made || (buffer->constant && buffer->is_read);
        buffer->is_written = true;
        if (is_variable) wk_make_variable(buffer);
    }
}

const wk_trace_step *wk_add_step(wk_ctx *c, wk_recording *trace, const wk_problem *problem) {
    wk_trace_step step = {
        .problem = wk_arena_copy(c, &trace->arena, problem, 1, wk_problem_size(problem->primitive)),
        .written = written_operands(problem->primitive),
        .node_name = trace->recorder.node_name};
    for (int i = 0; i < problem->operand_count; i++)
        step.places[i] =
            place_of(c, trace, problem->operands[i].storage, problem->operands[i].data);
    if (!wk_buffer_add(c, &trace->steps, &step, sizeof step)) return NULL;
    return &wk_trace_steps(trace)[wk_trace_step_count(trace) - 1];
}

static void record(wk_ctx *c, wk_recorder *recorder, const wk_problem *problem) {
    wk_recording *trace = (wk_recording *)recorder;
    const size_t size = wk_problem_size(problem->primitive);
    recorder->is_incomplete |= !size || !problem->backend->has_host_memory ||
                               wk_trace_step_count(trace) >= MAX_STEPS ||
                               (problem->primitive == WK_PRIMITIVE_ATTENTION &&
                                *((const wk_attention_problem *)problem)->has_nan);
    if (recorder->is_incomplete) return;
    const wk_trace_step *step = wk_add_step(c, trace, problem);
    if (step) note_accesses(trace, step);
}

/** No step stands for what the host did, so the buffer must be a constant, and stay as it is. */
static void note_read(wk_recorder *recorder, const wk_storage *storage) {
    wk_recording *trace = (wk_recording *)recorder;
    const int32_t index =
        recorder->is_incomplete ? -1 : buffer_of(trace->c, trace, (wk_storage *)storage);
    if (index < 0) {
        recorder->is_incomplete = true;
        return;
    }
    wk_trace_buffer *buffer = &wk_trace_buffers(trace)[index];
    recorder->is_incomplete |= !buffer->constant;
    buffer->is_read = true;
}

bool wk_trace_input(wk_ctx *c, wk_recording *trace, const wk_tensor *tensor, size_t index) {
    const int32_t found = buffer_of(c, trace, tensor->storage);
    if (found < 0) return false;
    wk_trace_buffer *buffer = &wk_trace_buffers(trace)[found];
    if (buffer->input >= 0) return true;
    buffer->input = (int32_t)index;
    buffer->origin = wk_tensor_data(tensor);
    wk_make_variable(buffer);
    return true;
}

bool wk_begin_trace(wk_ctx *c, wk_recording *trace, const wk_arg *inputs, size_t count) {
    *trace = (wk_recording){
        .recorder = {.record = record, .note_read = note_read, .is_in_operator = true}, .c = c};
    memset(trace->heads, -1, sizeof trace->heads);
    for (size_t i = 0; i < count; i++)
        if (inputs[i].kind == WK_KIND_TENSOR && !wk_trace_input(c, trace, inputs[i].as.tensor, i))
            return false;
    c->recorder = &trace->recorder;
    return true;
}

wk_place wk_trace_result(wk_ctx *c, wk_recording *trace, const wk_tensor *result) {
    const wk_place place = place_of(c, trace, result->storage, wk_tensor_data(result));
    if (place.buffer >= 0) wk_trace_buffers(trace)[place.buffer].is_returned = true;
    return place;
}

void wk_clear_trace(wk_ctx *c, wk_recording *trace) {
    for (uint32_t i = 0; i < wk_trace_buffer_count(trace); i++)
        wk_make_variable(&wk_trace_buffers(trace)[i]);
    wk_buffer_free(c->allocator, &trace->buffers);
    wk_buffer_free(c->allocator, &trace->steps);
    wk_arena_free(c->allocator, &trace->arena);
    memset(trace->heads, -1, sizeof trace->heads);
}

void wk_free_trace(wk_ctx *c, wk_recording *trace) {
    wk_clear_trace(c, trace);
    wk_release(trace->recorder.maker);
}
