/** The Vulkan loader, which is opened at run time, and the devices that it finds. */
#pragma once

#include "tensor/backend.h"
#include "vulkan/api.h"

// clang-format off
#define WK_VK_FUNCTIONS(X)                                                                     \
    X(AllocateCommandBuffers) X(AllocateDescriptorSets) X(AllocateMemory)                      \
    X(BeginCommandBuffer) X(BindBufferMemory) X(CmdBindDescriptorSets) X(CmdBindPipeline)      \
    X(CmdCopyBuffer) X(CmdDispatch) X(CmdFillBuffer) X(CmdPipelineBarrier) X(CmdPushConstants) \
    X(CreateBuffer) X(CreateCommandPool) X(CreateComputePipelines) X(CreateDescriptorPool)     \
    X(CreateDescriptorSetLayout) X(CreateDevice) X(CreateFence) X(CreatePipelineCache)         \
    X(CreatePipelineLayout) X(CreateShaderModule) X(DestroyBuffer) X(DestroyCommandPool)       \
    X(DestroyDescriptorPool) X(DestroyDescriptorSetLayout) X(DestroyDevice) X(DestroyFence)    \
    X(DestroyPipelineCache) X(DestroyPipelineLayout) X(DestroyShaderModule)                    \
    X(EndCommandBuffer) X(EnumerateDeviceExtensionProperties) X(EnumeratePhysicalDevices)      \
    X(FreeMemory) X(GetBufferMemoryRequirements) X(GetDeviceQueue)                             \
    X(GetPhysicalDeviceFeatures) X(GetPhysicalDeviceMemoryProperties)                          \
    X(GetPhysicalDeviceProperties) X(GetPhysicalDeviceProperties2)                             \
    X(GetPhysicalDeviceQueueFamilyProperties) X(GetPipelineCacheData) X(MapMemory)             \
    X(QueueSubmit) X(QueueWaitIdle) X(ResetCommandPool) X(ResetFences)                         \
    X(UpdateDescriptorSets) X(WaitForFences)
// clang-format on

#define WK_VK_MEMBER(name) PFN_vk##name name;
extern struct wk_vk_functions { WK_VK_FUNCTIONS(WK_VK_MEMBER) } wk_vk;

typedef struct {
    VkPhysicalDevice handle;
    uint32_t queue_family; // one that computes
    VkPhysicalDeviceProperties properties;
} wk_vk_adapter;

/** Loads Vulkan if need be. As wk_driver's count. */
int wk_vk_count_adapters(const char **why_none);

/** Discrete GPUs come first, and software drivers, if they were asked for, last. */
const wk_vk_adapter *wk_vk_adapter_at(int index);

bool wk_vk_has_extension(const wk_vk_adapter *adapter, const char *name);

/** Whether this is the child of a process that had loaded Vulkan. Then nothing may call it, nor
 *  take a lock that another thread may have held. */
bool wk_vk_is_forked(void);

#define WK_VK_FORKED "Vulkan cannot be used in the child of a process that has used it"
