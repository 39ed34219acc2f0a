#include "vulkan/device.h"

#define FLOAT_CONTROLS VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME
#define PORTABILITY_SUBSET "VK_KHR_portability_subset"

enum { WIDEST_BINDING = 1 << 30 }; // so that offsets, and sums of two, fit 32 bits

/** A mode that would bind floats of another width too is left alone. */
static void choose_float_modes(wk_vk_float_modes *modes,
                               const VkPhysicalDeviceFloatControlsPropertiesKHR *its) {
    const VkShaderFloatControlsIndependenceKHR all = VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL_KHR,
                                               none =
                                                   VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE_KHR;
    modes[0] = (wk_vk_float_modes){{
        its->shaderSignedZeroInfNanPreserveFloat32,
        its->shaderDenormPreserveFloat32 && its->denormBehaviorIndependence != none,
        its->shaderRoundingModeRTEFloat32 && its->roundingModeIndependence != none,
    }};
    modes[1] = (wk_vk_float_modes){{
        its->shaderSignedZeroInfNanPreserveFloat64,
        its->shaderDenormPreserveFloat64 && its->denormBehaviorIndependence == all,
        its->shaderRoundingModeRTEFloat64 && its->roundingModeIndependence == all,
    }};
}

static void read_properties(wk_vk_device *device, bool has_float_controls) {
    VkPhysicalDeviceFloatControlsPropertiesKHR floats = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES_KHR};
    VkPhysicalDeviceMaintenance3Properties limits = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES,
        .pNext = has_float_controls ? &floats : NULL};
    VkPhysicalDeviceProperties2 all = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                       .pNext = &limits};
    wk_vk.GetPhysicalDeviceProperties2(device->adapter->handle, &all);
    wk_vk.GetPhysicalDeviceMemoryProperties(device->adapter->handle, &device->memory);

    device->largest_allocation = limits.maxMemoryAllocationSize;
    device->window =
        wk_imin(all.properties.limits.maxStorageBufferRange, WIDEST_BINDING) - 2 * WK_VK_ALIGNMENT;
    choose_float_modes(device->float_modes, &floats);
}

static VkResult create_handle(wk_vk_device *device, bool has_float_controls) {
    const wk_vk_adapter *adapter = device->adapter;
    VkPhysicalDeviceFeatures offered;
    wk_vk.GetPhysicalDeviceFeatures(adapter->handle, &offered);
    bool has_float64 = offered.shaderFloat64 && offered.shaderInt64; // for the bits of one
    device->backend.lacks_float64 = !has_float64;

    const char *extensions[2];
    uint32_t count = 0;
    if (has_float_controls) extensions[count++] = FLOAT_CONTROLS;
    if (wk_vk_has_extension(adapter, PORTABILITY_SUBSET)) extensions[count++] = PORTABILITY_SUBSET;
    VkDeviceQueueCreateInfo queue = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                     .queueFamilyIndex = adapter->queue_family,
                                     .queueCount = 1,
                                     .pQueuePriorities = &(float){0.5f}};
    VkDeviceCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
        .queueCreateInfoCount = 1,
        .pQueueCreateInfos = &queue,
        .enabledExtensionCount = count,
        .ppEnabledExtensionNames = extensions,
        .pEnabledFeatures =
            &(VkPhysicalDeviceFeatures){.shaderFloat64 = has_float64, .shaderInt64 = has_float64},
    };
    return wk_vk.CreateDevice(adapter->handle, &info, NULL, &device->handle);
}

VkResult wk_vk_open_device(wk_vk_device *device, const wk_vk_adapter *adapter) {
    device->adapter = adapter;
    bool has_float_controls = wk_vk_has_extension(adapter, FLOAT_CONTROLS);
    read_properties(device, has_float_controls);
    VkResult result = create_handle(device, has_float_controls);
    if (result) return result;
    wk_vk.GetDeviceQueue(device->handle, adapter->queue_family, 0, &device->queue);

    result = wk_vk_create_layouts(device);
    if (!result) result = wk_vk_create_batches(device);
    if (!result) result = wk_vk_create_fault_records(device);
    if (result) {
        wk_vk_destroy_batches(device);
        wk_vk_destroy_layouts(device);
        wk_vk.DestroyDevice(device->handle, NULL);
        return result;
    }
    wk_mutex_init(&device->lock);
    wk_mutex_init(&device->heap.lock);
    return VK_SUCCESS;
}

bool wk_vk_refuse(wk_ctx *c, const wk_vk_device *device, VkResult result, const char *doing) {
    const char *name = wk_device_name(device->backend.device);
    if (wk_vk_is_out_of_memory(result))
        return wk_fail(c, WK_ENOMEM, "%s ran out of memory while %s", name, doing);
    if (result == VK_ERROR_DEVICE_LOST)
        return wk_fail(c, WK_EDEVICE, "%s was lost while %s", name, doing);
    return wk_fail(c, WK_EDEVICE, "%s failed with VkResult %d while %s", name, result, doing);
}
