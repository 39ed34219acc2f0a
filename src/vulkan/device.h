/** An open device. It lasts as long as the process. */
#pragma once

#include "vulkan/batches.h"
#include "vulkan/faults.h"
#include "vulkan/heap.h"
#include "vulkan/pipelines.h"
#include "vulkan/spirv.h"

struct wk_vk_device {
    wk_backend backend;
    const wk_vk_adapter *adapter;
    VkDevice handle;
    VkQueue queue;
    VkPhysicalDeviceMemoryProperties memory;
    VkDeviceSize largest_allocation;
    int64_t window;                   // the bytes that an operand of one launch may span
    wk_vk_float_modes float_modes[2]; // for 32 and 64 bits

    wk_vk_heap heap; // has a lock of its own

    wk_mutex lock; // a job holds it, for all that follows
    VkResult loss; // the failure after which no work can be trusted, or VK_SUCCESS
    wk_vk_batches batches;
    wk_vk_pipelines pipelines;
    wk_vk_faults faults;
};

WK_INLINE bool wk_vk_is_discrete(const wk_vk_device *device) {
    return device->adapter->properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
}

WK_INLINE bool wk_vk_is_out_of_memory(VkResult result) {
    return result == VK_ERROR_OUT_OF_HOST_MEMORY || result == VK_ERROR_OUT_OF_DEVICE_MEMORY ||
           result == VK_ERROR_TOO_MANY_OBJECTS;
}

/** Sets up a device that is all zeros but for its back end. On failure it is left unusable. */
VkResult wk_vk_open_device(wk_vk_device *device, const wk_vk_adapter *adapter);

/** Sets the error for a call that failed while `doing` something, and returns false. */
bool wk_vk_refuse(wk_ctx *c, const wk_vk_device *device, VkResult result, const char *doing);
