/** Pipelines, which are made when they are first needed, and kept. All have one layout. */
#pragma once

#include "vulkan/job.h"
#include "vulkan/shaders/codes.h"

enum {
    WK_VK_SLOTS = 4,            // storage buffers: the most that every device has
    WK_VK_ARGUMENT_BYTES = 128, // push constants: likewise
    WK_VK_CONSTANTS = CONVERTS_ID + 1,
    WK_VK_BUCKETS = 1024,
};

/** A shader of cmake/vulkan.cmake, with its specialisation constants. */
typedef struct {
    const char *shader;
    uint32_t constants[WK_VK_CONSTANTS];
} wk_vk_variant;

typedef struct {
    VkDescriptorSetLayout set_layout;
    VkPipelineLayout layout;
    struct wk_vk_pipeline *buckets[WK_VK_BUCKETS];
    struct wk_vk_module *modules;
} wk_vk_pipelines;

VkResult wk_vk_create_layouts(wk_vk_device *device);
void wk_vk_destroy_layouts(wk_vk_device *device);

/** VK_NULL_HANDLE on failure. */
VkPipeline wk_vk_pipeline_for(wk_vk_job *job, const wk_vk_variant *variant);
