#include "gpu/disk_cache.h"
#include "gpu/embedded.h"
#include "vulkan/delta_coding.h"
#include "vulkan/device.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern const wk_embedded_file wk_vk_shaders[];

typedef struct wk_vk_pipeline {
    struct wk_vk_pipeline *next;
    wk_vk_variant variant;
    VkPipeline handle;
} pipeline;

/** A shader that has been unpacked. */
typedef struct wk_vk_module {
    struct wk_vk_module *next;
    const char *name;
    uint32_t *words;
    size_t count; // of words
} module;

VkResult wk_vk_create_layouts(wk_vk_device *device) {
    wk_vk_pipelines *all = &device->pipelines;
    VkDescriptorSetLayoutBinding bindings[WK_VK_SLOTS + 1];
    for (uint32_t i = 0; i <= WK_VK_SLOTS; i++)
        bindings[i] = (VkDescriptorSetLayoutBinding){
            i,
            i < WK_VK_SLOTS ? VK_DESCRIPTOR_TYPE_STORAGE_BUFFER : VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER,
            1, VK_SHADER_STAGE_COMPUTE_BIT, NULL};
    VkDescriptorSetLayoutCreateInfo set = {.sType =
                                               VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                           .bindingCount = WK_COUNT_OF(bindings),
                                           .pBindings = bindings};
    VkResult result = wk_vk.CreateDescriptorSetLayout(device->handle, &set, NULL, &all->set_layout);
    VkPushConstantRange arguments = {VK_SHADER_STAGE_COMPUTE_BIT, 0, WK_VK_ARGUMENT_BYTES};
    VkPipelineLayoutCreateInfo layout = {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                         .setLayoutCount = 1,
                                         .pSetLayouts = &all->set_layout,
                                         .pushConstantRangeCount = 1,
                                         .pPushConstantRanges = &arguments};
    return result ? result
                  : wk_vk.CreatePipelineLayout(device->handle, &layout, NULL, &all->layout);
}

void wk_vk_destroy_layouts(wk_vk_device *device) {
    wk_vk.DestroyPipelineLayout(device->handle, device->pipelines.layout, NULL);
    wk_vk.DestroyDescriptorSetLayout(device->handle, device->pipelines.set_layout, NULL);
}

static const module *module_named(wk_vk_pipelines *all, const char *name) {
    for (const module *known = all->modules; known; known = known->next)
        if (strcmp(known->name, name) == 0) return known;
    const wk_embedded_file *file = wk_vk_shaders;
    while (file->name && strcmp(file->name, name) != 0) file++;
    module *made = file->name ? malloc(sizeof *made) : NULL;
    if (!made) return NULL;
    *made = (module){.next = all->modules, .name = file->name};
    unsigned char *coded = wk_read_embedded(file);
    if (coded) made->words = wk_vk_decode_module(coded, file->size, &made->count);
    free(coded);
    if (made->words) return all->modules = made;
    free(made);
    return NULL;
}

/** Each pipeline has a cache and a file of its own, so that no process overwrites another's
 *  work. */
typedef struct {
    char key[128];
    VkPipelineCache handle;
    size_t loaded; // bytes
} pipeline_cache;

static void open_cache(const wk_vk_device *device, pipeline_cache *cache,
                       const wk_vk_variant *variant, const VkShaderModuleCreateInfo *code) {
    const VkPhysicalDeviceProperties *its = &device->adapter->properties;
    uint64_t hash = wk_hash_bytes(0, code->pCode, code->codeSize);
    snprintf(cache->key, sizeof cache->key, "vulkan %x %x %x %" PRIx64 " %s %" PRIx64,
             its->vendorID, its->deviceID, its->driverVersion,
             wk_hash_bytes(0, its->pipelineCacheUUID, VK_UUID_SIZE), variant->shader,
             wk_hash_bytes(hash, variant->constants, sizeof variant->constants));
    void *data = wk_disk_cache_load(cache->key, &cache->loaded);
    if (!data) cache->loaded = 0;
    VkPipelineCacheCreateInfo info = {.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                      .initialDataSize = cache->loaded,
                                      .pInitialData = data};
    if (wk_vk.CreatePipelineCache(device->handle, &info, NULL, &cache->handle) != VK_SUCCESS)
        cache->handle = VK_NULL_HANDLE;
    free(data);
}

static void close_cache(const wk_vk_device *device, const pipeline_cache *cache) {
    enum { EMPTY_CACHE_BYTES = 64 }; // a header, and perhaps a count
    if (!cache->handle) return;
    size_t size = 0;
    bool has_grown = !wk_vk.GetPipelineCacheData(device->handle, cache->handle, &size, NULL) &&
                     size > EMPTY_CACHE_BYTES && size > cache->loaded;
    void *data = has_grown ? malloc(size) : NULL;
    if (data && !wk_vk.GetPipelineCacheData(device->handle, cache->handle, &size, data))
        wk_disk_cache_store(cache->key, data, size);
    free(data);
    wk_vk.DestroyPipelineCache(device->handle, cache->handle, NULL);
}

static VkResult compile(const wk_vk_device *device, pipeline *made,
                        const VkShaderModuleCreateInfo *code) {
    VkSpecializationMapEntry entries[WK_VK_CONSTANTS];
    for (uint32_t i = 0; i < WK_VK_CONSTANTS; i++)
        entries[i] = (VkSpecializationMapEntry){i, 4 * i, 4};
    VkSpecializationInfo constants = {WK_VK_CONSTANTS, entries, sizeof made->variant.constants,
                                      made->variant.constants};
    VkComputePipelineCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                  .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                  .pName = "main",
                  .pSpecializationInfo = &constants},
        .layout = device->pipelines.layout,
    };
    VkResult result = wk_vk.CreateShaderModule(device->handle, code, NULL, &info.stage.module);
    if (result) return result;
    pipeline_cache cache;
    open_cache(device, &cache, &made->variant, code);
    result =
        wk_vk.CreateComputePipelines(device->handle, cache.handle, 1, &info, NULL, &made->handle);
    close_cache(device, &cache);
    wk_vk.DestroyShaderModule(device->handle, info.stage.module, NULL);
    return result;
}

static VkResult create(wk_vk_device *device, pipeline *made) {
    const module *whole = module_named(&device->pipelines, made->variant.shader);
    size_t count = whole ? whole->count : 0;
    uint32_t *words =
        whole ? wk_vk_specialise(whole->words, &count, made->variant.constants, device->float_modes)
              : NULL;
    if (!words) return VK_ERROR_OUT_OF_HOST_MEMORY;
    VkShaderModuleCreateInfo code = {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                     .codeSize = 4 * count,
                                     .pCode = words};
    VkResult result = compile(device, made, &code);
    free(words);
    return result;
}

VkPipeline wk_vk_pipeline_for(wk_vk_job *job, const wk_vk_variant *variant) {
    if (!wk_vk_is_ok(job)) return VK_NULL_HANDLE;
    uint64_t hash = wk_hash_bytes(0, variant->constants, sizeof variant->constants);
    pipeline **bucket = &job->device->pipelines.buckets[hash % WK_VK_BUCKETS];
    for (const pipeline *known = *bucket; known; known = known->next)
        if (memcmp(known->variant.constants, variant->constants, sizeof variant->constants) == 0 &&
            strcmp(known->variant.shader, variant->shader) == 0)
            return known->handle;

    wk_vk_will_block(job);
    pipeline *made = malloc(sizeof *made);
    if (made) *made = (pipeline){.next = *bucket, .variant = *variant};
    VkResult result = made ? create(job->device, made) : VK_ERROR_OUT_OF_HOST_MEMORY;
    if (!result) return (*bucket = made)->handle;
    free(made);
    char doing[64];
    snprintf(doing, sizeof doing, "compiling the shader %s", variant->shader);
    wk_vk_refuse(job->c, job->device, result, doing);
    return VK_NULL_HANDLE;
}
