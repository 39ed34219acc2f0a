#include "vulkan/launch.h"

#include "base/half.h"
#include "gpu/divisor.h"

#include <string.h>

enum {
    MAX_GROUPS_ACROSS = 1 << 15,
    MAX_ELEMENTS = 1 << 23,     // of wk_vk_run's launches; a fault's record can number twice that
    WORTH_A_PIPELINE = 1 << 16, // elements
    HIGHEST_KNOWN_RANK = 3,
};

/** As in shaders/common/box.glsl. */
typedef struct {
    uint32_t size, multiplier, shift, step, strides[WK_VK_SLOTS];
} dimension;

typedef struct {
    uint32_t offsets[WK_VK_SLOTS];
    uint64_t origin;
    uint32_t inner_rank, rank, inner_count, outer_count, padding[2];
    dimension dims[BOX_DIMS];
} uniforms;

_Static_assert(sizeof(uniforms) <= WK_VK_UNIFORM_BYTES, "a box must fit its part of the buffer");

/** The bytes of memory that a slot's operand spans, some of which may lie before its address. */
typedef struct {
    wk_vk_address address;
    uint64_t span; // 0 for a slot that is not used
    uint32_t before;
} slot_range;

/** All that a launch needs but the operands' real addresses and values. */
typedef struct {
    size_t size; // of this, without the dimensions that it does not use
    VkPipeline pipeline;
    uint32_t groups[2], argument_bytes;
    char arguments[WK_VK_ARGUMENT_BYTES];
    wk_dtype by_value[WK_MAX_INPUTS];
    bool may_fault;
    wk_vk_fault fault;
    int64_t work;
    slot_range slots[WK_VK_SLOTS];
    uniforms layout;
} dispatch;

wk_vk_element wk_vk_element_at(const void *data, wk_dtype dtype) {
    wk_vk_element element = {{0, 0}};
    size_t size = (size_t)wk_item_size(wk_part_dtype(dtype));
    memcpy(&element.parts[0], data, size);
    if (wk_category_of(dtype) == WK_COMPLEX)
        memcpy(&element.parts[1], (const char *)data + size, size);
    if (dtype == WK_BOOL) element.parts[0] = element.parts[0] != 0;
    if (wk_category_of(dtype) == WK_INTEGRAL && wk_dtypes[dtype].is_signed) {
        uint64_t sign = (uint64_t)1 << (8 * size - 1);
        element.parts[0] = (element.parts[0] ^ sign) - sign;
    }
    return element;
}

static dimension dimension_of(const wk_vk_box *box, int d) {
    const wk_gpu_divisor divisor = wk_gpu_divisor_of(box->sizes[d]);
    dimension made = {
        .size = (uint32_t)box->sizes[d],
        .multiplier = divisor.multiplier,
        .shift = divisor.shift,
        .step = (uint32_t)box->operands[WK_VK_COUNTER].strides[d],
    };
    for (int slot = 0; slot < WK_VK_SLOTS; slot++)
        made.strides[slot] = (uint32_t)box->operands[slot].strides[d];
    return made;
}

static void describe(uniforms *layout, const wk_vk_box *box) {
    layout->origin = box->operands[WK_VK_COUNTER].address;
    layout->inner_rank = (uint32_t)box->inner_rank;
    layout->rank = (uint32_t)box->rank;
    layout->inner_count = (uint32_t)wk_vk_count(box, wk_vk_inner_dims(box));
    layout->outer_count = (uint32_t)wk_vk_count(box, wk_vk_outer_dims(box));
    for (int d = 0; d < box->rank; d++) layout->dims[d] = dimension_of(box, d);
    if (box->rank == box->inner_rank) layout->dims[layout->rank++] = (dimension){.size = 1};
}

/** A binding starts at an aligned offset and ends with a whole word. The shader is told the
 *  rest. */
static VkDescriptorBufferInfo binding_of(VkBuffer buffer, uint64_t offset, uint64_t span,
                                         uint64_t buffer_size, uint32_t *rest) {
    *rest = offset % WK_VK_ALIGNMENT;
    uint64_t start = offset - *rest, end = (offset + span + 3) / 4 * 4;
    return (VkDescriptorBufferInfo){buffer, start, (end < buffer_size ? end : buffer_size) - start};
}

/** A slot that is not used gets a fault's record too: every binding must be valid. */
static void bind(const wk_vk_job *job, VkDescriptorSet set, const slot_range *slots,
                 uint64_t record, uint32_t *offsets, VkBuffer *buffers) {
    const wk_vk_device *device = job->device;
    VkDescriptorBufferInfo bindings[WK_VK_SLOTS];
    VkWriteDescriptorSet writes[WK_VK_SLOTS];
    for (uint32_t slot = 0; slot < WK_VK_SLOTS; slot++) {
        const slot_range *range = &slots[slot];
        if (range->span) {
            const wk_vk_address address = wk_vk_resolve(job, range->address);
            const wk_vk_block *block = wk_vk_block_at(device, address);
            uint64_t start = wk_vk_offset_of(address) - range->before;
            bindings[slot] =
                binding_of(block->buffer.handle, start, range->span, block->size, &offsets[slot]);
            offsets[slot] += range->before;
        } else {
            bindings[slot] = binding_of(device->faults.records.handle, record, WK_VK_FAULT_BYTES,
                                        sizeof device->faults.words, &offsets[slot]);
        }
        buffers[slot] = bindings[slot].buffer;
        writes[slot] = (VkWriteDescriptorSet){.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                              .dstSet = set,
                                              .dstBinding = slot,
                                              .descriptorCount = 1,
                                              .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                              .pBufferInfo = &bindings[slot]};
    }
    wk_vk.UpdateDescriptorSets(device->handle, WK_VK_SLOTS, writes, 0, NULL);
}

static void add_to_batch(wk_vk_job *job, dispatch *d) {
    uint64_t record = d->may_fault ? wk_vk_expect_fault(job, &d->fault) : 0;
    wk_vk_batch *batch = wk_vk_start_command(job, 0);
    if (!batch) return;
    wk_vk_command command = {
        .kind = WK_VK_DISPATCH,
        .dispatch = {.pipeline = d->pipeline,
                     .groups = {d->groups[0], d->groups[1]},
                     .argument_bytes = d->argument_bytes},
    };
    memcpy(command.dispatch.arguments, d->arguments, d->argument_bytes);
    for (size_t i = 0; i < WK_MAX_INPUTS; i++) {
        if (!d->by_value[i]) continue;
        const wk_vk_element value = wk_vk_element_at(job->operands[1 + i], d->by_value[i]);
        memcpy(command.dispatch.arguments + i * sizeof value, &value, sizeof value);
    }
    bind(job, batch->sets[batch->count], d->slots, record, d->layout.offsets, command.buffers);
    memcpy(batch->uniforms.mapped + batch->count * WK_VK_UNIFORM_BYTES, &d->layout,
           d->size - offsetof(dispatch, layout));
    wk_vk_finish_command(job, &command, d->work);
}

static void add_to_recording(wk_vk_recording *recording, const dispatch *d) {
    recording->has_overflowed |= d->size > sizeof recording->bytes - recording->size;
    if (recording->has_overflowed) return;
    memcpy(recording->bytes + recording->size, d, d->size);
    recording->size += d->size;
}

void wk_vk_replay(wk_vk_job *job, const wk_vk_recording *recording) {
    dispatch d;
    for (size_t at = 0; at < recording->size && wk_vk_is_ok(job); at += d.size) {
        size_t size;
        memcpy(&size, recording->bytes + at, sizeof size);
        memcpy(&d, recording->bytes + at, size);
        add_to_batch(job, &d);
    }
}

void wk_vk_launch(wk_vk_job *job, const wk_vk_kernel *kernel, const wk_vk_box *box,
                  int64_t groups) {
    int64_t count = wk_vk_count(box, wk_vk_all_dims(box));
    wk_vk_variant variant = kernel->variant;
    if (count >= WORTH_A_PIPELINE && box->inner_rank <= HIGHEST_KNOWN_RANK &&
        !kernel->finds_own_places)
        variant.constants[KNOWN_RANK_ID] = (uint32_t)box->inner_rank;
    VkPipeline pipeline = wk_vk_pipeline_for(job, &variant);
    if (!pipeline) return;

    int64_t rows = wk_divide_up(groups, MAX_GROUPS_ACROSS);
    dispatch d = {.pipeline = pipeline,
                  .groups = {(uint32_t)wk_divide_up(groups, rows), (uint32_t)rows},
                  .argument_bytes = kernel->argument_bytes,
                  .may_fault = kernel->fault != NULL,
                  .work = count * wk_imax(kernel->cost, 1)};
    if (kernel->fault) d.fault = *kernel->fault;
    memcpy(d.arguments, kernel->arguments, kernel->argument_bytes);
    memcpy(d.by_value, kernel->by_value, sizeof d.by_value);
    for (int slot = 0; slot < WK_VK_SLOTS; slot++) {
        const wk_vk_operand *operand = &box->operands[slot];
        if (operand->extent)
            d.slots[slot] = (slot_range){operand->address,
                                         (uint64_t)wk_vk_span(box, operand, wk_vk_all_dims(box)),
                                         (uint32_t)wk_vk_bytes_before(box, operand)};
    }
    describe(&d.layout, box);
    d.size = offsetof(dispatch, layout.dims) + d.layout.rank * sizeof(dimension);
    if (job->recording)
        add_to_recording(job->recording, &d);
    else
        add_to_batch(job, &d);
}

static void run_piece(wk_vk_job *job, const wk_vk_box *piece, void *state) {
    const wk_vk_kernel *kernel = state;
    int64_t count = wk_vk_count(piece, wk_vk_all_dims(piece));
    wk_vk_launch(job, kernel, piece, wk_divide_up(count, GROUP_SIZE * wk_imax(kernel->share, 1)));
}

void wk_vk_run(wk_vk_job *job, const wk_vk_kernel *kernel, const wk_vk_box *box) {
    wk_vk_limits limits = {
        .dims = wk_vk_all_dims(box), .count = MAX_ELEMENTS, .span = job->device->window};
    wk_vk_cut(job, box, &limits, run_piece, (void *)kernel);
}

void wk_vk_allow_conversion(wk_vk_kernel *kernel, wk_dtype from, wk_dtype to) {
    bool is_built_in = from == to || (wk_is_half(from) && to == WK_FLOAT32) ||
                       (from == WK_FLOAT32 && wk_is_half(to));
    if (from && to && !is_built_in) kernel->variant.constants[CONVERTS_ID] = true;
}

bool wk_vk_needs_64bit_shader(wk_vk_job *job, wk_dtype dtype) {
    const wk_backend *backend = &job->device->backend;
    bool is_64bit = wk_part_dtype(dtype) == WK_FLOAT64;
    if (is_64bit && backend->lacks_float64)
        wk_report(job->c, WK_EUNSUPPORTED, "%s (%s) cannot compute in %s: it has no float64",
                  wk_device_name(backend->device), backend->model, wk_dtype_name(dtype));
    return is_64bit;
}

uint64_t wk_vk_real_bits(double value, bool is_64bit) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return is_64bit ? bits : wk_bits_of_float((float)value);
}

wk_dtype wk_vk_bits_dtype(wk_dtype dtype) {
    static const wk_dtype by_size[WK_MAX_ITEM_SIZE + 1] = {
        [1] = WK_UINT8, [2] = WK_UINT16, [4] = WK_UINT32, [8] = WK_UINT64, [16] = WK_COMPLEX128};
    return by_size[wk_item_size(dtype)];
}
