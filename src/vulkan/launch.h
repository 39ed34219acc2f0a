/** Running a shader on a box. */
#pragma once

#include "vulkan/box.h"
#include "vulkan/device.h"

typedef struct {
    wk_vk_variant variant;
    const void *arguments; // the push constants
    uint32_t argument_bytes;
    const wk_vk_fault *fault; // the fault that it may report through slot 3, or NULL
    int share;                // for wk_vk_run: elements per invocation, if above 1
    int64_t cost;             // the reads that one element takes, if above 1
    bool finds_own_places;    // it computes its own offsets, so is not specialised by rank

    /** A task's inputs that are scalars on the host have the dtype here that they are read as. Each
     *  is read when the task is executed, into the wk_vk_element of its number in the arguments. */
    wk_dtype by_value[WK_MAX_INPUTS];
} wk_vk_kernel;

/** An element of the host's memory, as a shader's uvec4. */
typedef struct {
    uint64_t parts[2];
} wk_vk_element;

wk_vk_element wk_vk_element_at(const void *data, wk_dtype dtype);

/** A task's dispatches, one after another. There is room for about five. */
typedef struct wk_vk_recording {
    size_t size;
    bool has_overflowed;
    char bytes[WK_TASK_STATE_BYTES - 4 * sizeof(size_t)];
} wk_vk_recording;

void wk_vk_replay(wk_vk_job *job, const wk_vk_recording *recording);

#define WK_VK_ARGUMENTS(value) .arguments = &(value), .argument_bytes = sizeof(value)

/** Launches once, on a box that fits the window. A task that is being prepared only records the
 *  dispatch. */
void wk_vk_launch(wk_vk_job *job, const wk_vk_kernel *kernel, const wk_vk_box *box, int64_t groups);

/** Launches an invocation for each element, or each `share` of them, of a box of any size. */
void wk_vk_run(wk_vk_job *job, const wk_vk_kernel *kernel, const wk_vk_box *box);

/** Makes sure that the kernel has the code for a conversion. Either dtype may be none. */
void wk_vk_allow_conversion(wk_vk_kernel *kernel, wk_dtype from, wk_dtype to);

/** Whether arithmetic in a dtype needs the 64-bit build of a shader. That is an error on a device
 *  without float64. */
bool wk_vk_needs_64bit_shader(wk_vk_job *job, wk_dtype dtype);

/** A number as a shader of that width reads it from a uvec2. */
uint64_t wk_vk_real_bits(double value, bool is_64bit);

WK_INLINE int wk_vk_elements_per_word(wk_dtype dtype) {
    return (int)wk_imax(4 / wk_item_size(dtype), 1);
}

/** The dtype to move elements as, so that those of one size share a pipeline. */
wk_dtype wk_vk_bits_dtype(wk_dtype dtype);

/** Half a window. The inner and the outer dimensions of a box may each span that much. */
WK_INLINE int64_t wk_vk_half_window(const wk_vk_job *job) { return job->device->window / 2; }
