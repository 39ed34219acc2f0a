/** A Vulkan driver that passes lavapipe off as the least that the specification allows: a discrete
 *  GPU with the minimum limits and no optional feature. It lies below the validation layers, so
 *  they enforce those limits. Variables, which are read at each call, make it worse still:
 *
 *  DISGUISE_BINDING   the bytes that a storage binding may span, in place of 128 MiB
 *  DISGUISE_MEMORY    the bytes that may be allocated in all
 *  DISGUISE_FAIL      a function, such as vkQueueSubmit, that returns DISGUISE_RESULT
 *  DISGUISE_SUBMIT    the most bytes that may be allocated, for a submission to succeed
 *  DISGUISE_DRIVER    the library to stand in front of, in place of libvulkan_lvp.so */
#define VK_NO_PROTOTYPES
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vulkan_core.h>

#define EXPORT __attribute__((visibility("default")))

enum { MAX_ALLOCATIONS = 4096, CACHE_BYTES = 256 };

// clang-format off
#define DISGUISED(X)                                                                            \
    X(AllocateMemory) X(CreateComputePipelines) X(CreateDevice) X(CreateFence)                  \
    X(CreatePipelineCache) X(EnumerateDeviceExtensionProperties) X(FreeMemory)                  \
    X(GetDeviceProcAddr) X(GetPhysicalDeviceFeatures) X(GetPhysicalDeviceFeatures2)             \
    X(GetPhysicalDeviceProperties) X(GetPhysicalDeviceProperties2) X(GetPipelineCacheData)      \
    X(QueueSubmit) X(WaitForFences) X(BeginCommandBuffer) X(EndCommandBuffer) X(ResetFences)    \
    X(ResetCommandPool)
// clang-format on

#define MEMBER(name) PFN_vk##name name;
static struct { DISGUISED(MEMBER) } real;

/** How many pipeline caches began with data, for a test to read. */
EXPORT int warm_caches;

static struct {
    VkDeviceMemory memory;
    VkDeviceSize size;
} allocations[MAX_ALLOCATIONS];

static long long setting(const char *name, long long usual) {
    const char *text = getenv(name);
    return text ? strtoll(text, NULL, 0) : usual;
}

static VkResult failure_of(const char *function) {
    const char *chosen = getenv("DISGUISE_FAIL");
    if (!chosen || strcmp(chosen, function) != 0) return VK_SUCCESS;
    return (VkResult)setting("DISGUISE_RESULT", VK_ERROR_DEVICE_LOST);
}

static void disguise_properties(VkPhysicalDeviceProperties *properties) {
    properties->apiVersion = VK_API_VERSION_1_1;
    properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
    snprintf(properties->deviceName, sizeof properties->deviceName, "the least GPU");
    VkPhysicalDeviceLimits *limits = &properties->limits;
    limits->maxStorageBufferRange = (uint32_t)setting("DISGUISE_BINDING", 1 << 27);
    limits->maxUniformBufferRange = limits->maxComputeSharedMemorySize = 16384;
    limits->maxPushConstantsSize = limits->maxComputeWorkGroupInvocations = 128;
    limits->maxPerStageDescriptorStorageBuffers = limits->maxBoundDescriptorSets = 4;
    limits->maxMemoryAllocationCount = MAX_ALLOCATIONS;
    limits->minStorageBufferOffsetAlignment = limits->minUniformBufferOffsetAlignment = 256;
    for (int i = 0; i < 3; i++) {
        limits->maxComputeWorkGroupCount[i] = 65535;
        limits->maxComputeWorkGroupSize[i] = i < 2 ? 128 : 64;
    }
}

static void GetPhysicalDeviceProperties(VkPhysicalDevice device, VkPhysicalDeviceProperties *out) {
    real.GetPhysicalDeviceProperties(device, out);
    disguise_properties(out);
}

static void GetPhysicalDeviceProperties2(VkPhysicalDevice device,
                                         VkPhysicalDeviceProperties2 *out) {
    real.GetPhysicalDeviceProperties2(device, out);
    disguise_properties(&out->properties);
    for (VkBaseOutStructure *next = out->pNext; next; next = next->pNext)
        if (next->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES)
            ((VkPhysicalDeviceMaintenance3Properties *)next)->maxMemoryAllocationSize = 1 << 30;
}

static void GetPhysicalDeviceFeatures(VkPhysicalDevice device, VkPhysicalDeviceFeatures *out) {
    (void)device;
    *out = (VkPhysicalDeviceFeatures){.robustBufferAccess = VK_TRUE};
}

static void GetPhysicalDeviceFeatures2(VkPhysicalDevice device, VkPhysicalDeviceFeatures2 *out) {
    real.GetPhysicalDeviceFeatures2(device, out);
    GetPhysicalDeviceFeatures(device, &out->features);
}

static VkResult EnumerateDeviceExtensionProperties(VkPhysicalDevice device, const char *layer,
                                                   uint32_t *count, VkExtensionProperties *out) {
    (void)device, (void)layer, (void)out;
    *count = 0;
    return VK_SUCCESS;
}

static VkResult CreateDevice(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                             const VkAllocationCallbacks *allocator, VkDevice *out) {
    VkResult result = failure_of("vkCreateDevice");
    return result ? result : real.CreateDevice(physical, info, allocator, out);
}

static VkResult CreateFence(VkDevice device, const VkFenceCreateInfo *info,
                            const VkAllocationCallbacks *allocator, VkFence *out) {
    VkResult result = failure_of("vkCreateFence");
    return result ? result : real.CreateFence(device, info, allocator, out);
}

static bool exceeds(const char *limit, VkDeviceSize more) {
    for (int i = 0; i < MAX_ALLOCATIONS; i++) more += allocations[i].size;
    return more > (VkDeviceSize)setting(limit, INT64_MAX);
}

static VkResult AllocateMemory(VkDevice device, const VkMemoryAllocateInfo *info,
                               const VkAllocationCallbacks *allocator, VkDeviceMemory *out) {
    int vacant = -1;
    for (int i = 0; i < MAX_ALLOCATIONS; i++)
        if (!allocations[i].size) vacant = i;
    if (vacant < 0) return VK_ERROR_TOO_MANY_OBJECTS;
    if (exceeds("DISGUISE_MEMORY", info->allocationSize)) return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    VkResult result = real.AllocateMemory(device, info, allocator, out);
    if (result) return result;
    allocations[vacant].memory = *out;
    allocations[vacant].size = info->allocationSize;
    return VK_SUCCESS;
}

static void FreeMemory(VkDevice device, VkDeviceMemory memory,
                       const VkAllocationCallbacks *allocator) {
    for (int i = 0; i < MAX_ALLOCATIONS; i++)
        if (allocations[i].memory == memory) allocations[i].size = 0;
    real.FreeMemory(device, memory, allocator);
}

static VkResult CreateComputePipelines(VkDevice device, VkPipelineCache cache, uint32_t count,
                                       const VkComputePipelineCreateInfo *infos,
                                       const VkAllocationCallbacks *allocator, VkPipeline *out) {
    VkResult result = failure_of("vkCreateComputePipelines");
    if (result) memset(out, 0, count * sizeof *out);
    return result ? result
                  : real.CreateComputePipelines(device, cache, count, infos, allocator, out);
}

static VkResult CreatePipelineCache(VkDevice device, const VkPipelineCacheCreateInfo *info,
                                    const VkAllocationCallbacks *allocator, VkPipelineCache *out) {
    warm_caches += info->initialDataSize == CACHE_BYTES;
    return real.CreatePipelineCache(device, info, allocator, out);
}

/** lavapipe gives only a header, which is not worth keeping. */
static VkResult GetPipelineCacheData(VkDevice device, VkPipelineCache cache, size_t *size,
                                     void *data) {
    if (data) memset(data, 0, *size);
    VkResult result = real.GetPipelineCacheData(device, cache, size, data);
    *size = CACHE_BYTES;
    return result;
}

static VkResult BeginCommandBuffer(VkCommandBuffer commands, const VkCommandBufferBeginInfo *info) {
    VkResult result = failure_of("vkBeginCommandBuffer");
    return result ? result : real.BeginCommandBuffer(commands, info);
}

static VkResult EndCommandBuffer(VkCommandBuffer commands) {
    VkResult result = failure_of("vkEndCommandBuffer");
    return result ? result : real.EndCommandBuffer(commands);
}

static VkResult ResetCommandPool(VkDevice device, VkCommandPool pool,
                                 VkCommandPoolResetFlags flags) {
    VkResult result = failure_of("vkResetCommandPool");
    return result ? result : real.ResetCommandPool(device, pool, flags);
}

static VkResult ResetFences(VkDevice device, uint32_t count, const VkFence *fences) {
    VkResult result = failure_of("vkResetFences");
    return result ? result : real.ResetFences(device, count, fences);
}

static VkResult QueueSubmit(VkQueue queue, uint32_t count, const VkSubmitInfo *infos,
                            VkFence fence) {
    if (exceeds("DISGUISE_SUBMIT", 0)) return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    VkResult result = failure_of("vkQueueSubmit");
    return result ? result : real.QueueSubmit(queue, count, infos, fence);
}

static VkResult WaitForFences(VkDevice device, uint32_t count, const VkFence *fences, VkBool32 all,
                              uint64_t timeout) {
    VkResult result = failure_of("vkWaitForFences");
    return result ? result : real.WaitForFences(device, count, fences, all, timeout);
}

static PFN_vkVoidFunction GetDeviceProcAddr(VkDevice device, const char *name);

static PFN_vkVoidFunction in_place_of(PFN_vkVoidFunction function, const char *wanted) {
#define REPLACE(name)                                  \
    if (function && strcmp(wanted, "vk" #name) == 0) { \
        real.name = (PFN_vk##name)function;            \
        return (PFN_vkVoidFunction)(name);             \
    }
    DISGUISED(REPLACE)
    return function;
}

static PFN_vkVoidFunction GetDeviceProcAddr(VkDevice device, const char *name) {
    return in_place_of(real.GetDeviceProcAddr(device, name), name);
}

static void *of_driver(const char *name) {
    const char *path = getenv("DISGUISE_DRIVER");
    void *driver = dlopen(path ? path : "libvulkan_lvp.so", RTLD_NOW | RTLD_LOCAL);
    return driver ? dlsym(driver, name) : NULL;
}

EXPORT PFN_vkVoidFunction vk_icdGetInstanceProcAddr(VkInstance instance, const char *name) {
    PFN_vkGetInstanceProcAddr find = (PFN_vkGetInstanceProcAddr)of_driver(__func__);
    return find ? in_place_of(find(instance, name), name) : NULL;
}

EXPORT VkResult vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t *version) {
    VkResult (*negotiate)(uint32_t *) = (VkResult(*)(uint32_t *))of_driver(__func__);
    if (*version > 5) *version = 5; // later ones find these two functions through the first
    return negotiate ? negotiate(version) : VK_ERROR_INCOMPATIBLE_DRIVER;
}
