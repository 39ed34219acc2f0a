#include "vulkan/loader.h"

#include "base/dynamic_library.h"
#include "base/threads.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct wk_vk_functions wk_vk;

static wk_vk_adapter adapters[WK_MAX_DEVICES];
static int adapter_count;
static const char *why_no_adapter;
static bool is_forked;

static void *open_loader(void) {
    static const char *const names[] = {
#if defined(__APPLE__)
        "libvulkan.1.dylib",
        "/usr/local/lib/libvulkan.1.dylib",
        "/opt/homebrew/lib/libvulkan.1.dylib",
        "libMoltenVK.dylib",
        "/opt/homebrew/lib/libMoltenVK.dylib",
#else
        "libvulkan.so.1",
        "libvulkan.so",
#endif
    };
    const char *chosen = getenv("WICK_VULKAN_LIBRARY");
    if (chosen && *chosen) {
        why_no_adapter = "the library that WICK_VULKAN_LIBRARY names is no Vulkan loader";
        return wk_library_open(chosen);
    }
    why_no_adapter = "no Vulkan loader (libvulkan) is installed";
    void *library = NULL;
    for (size_t i = 0; !library && i < WK_COUNT_OF(names); i++) library = wk_library_open(names[i]);
    return library;
}

/** Of the instance if there is no device. */
static bool offers(PFN_vkEnumerateInstanceExtensionProperties of_instance, VkPhysicalDevice device,
                   const char *name) {
    uint32_t count = 1024;
    VkExtensionProperties *extensions = calloc(count, sizeof *extensions);
    if (!extensions) return false;
    VkResult result =
        device ? wk_vk.EnumerateDeviceExtensionProperties(device, NULL, &count, extensions)
        : of_instance && of_instance(NULL, &count, extensions) >= 0 ? VK_SUCCESS
                                                                    : VK_ERROR_UNKNOWN;
    bool found = false;
    for (uint32_t i = 0; result >= 0 && i < count; i++)
        found |= strcmp(extensions[i].extensionName, name) == 0;
    free(extensions);
    return found;
}

bool wk_vk_has_extension(const wk_vk_adapter *adapter, const char *name) {
    return offers(NULL, adapter->handle, name);
}

/** VK_EXT_layer_settings, which older headers lack, to turn MoltenVK's fast math off. */
static const void *exact_math_settings(void) {
    enum { TYPE_INT32 = 1, LAYER_SETTINGS_CREATE_INFO = 1000496000 };
    static const int32_t never = 0;
    static const struct {
        const char *layer, *name;
        uint32_t type, count;
        const void *values;
    } setting = {"MoltenVK", "MVK_CONFIG_FAST_MATH_ENABLED", TYPE_INT32, 1, &never};
    static const struct {
        uint32_t type;
        const void *next;
        uint32_t count;
        const void *settings;
    } settings = {LAYER_SETTINGS_CREATE_INFO, NULL, 1, &setting};
    return &settings;
}

static VkInstance create_instance(PFN_vkGetInstanceProcAddr find) {
    PFN_vkCreateInstance create = (PFN_vkCreateInstance)find(NULL, "vkCreateInstance");
    PFN_vkEnumerateInstanceExtensionProperties list =
        (PFN_vkEnumerateInstanceExtensionProperties)find(NULL,
                                                         "vkEnumerateInstanceExtensionProperties");
    if (!create || !find(NULL, "vkEnumerateInstanceVersion")) return NULL; // it is Vulkan 1.0
    const char *extensions[2];
    VkInstanceCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
        .pApplicationInfo = &(VkApplicationInfo){.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                                 .pEngineName = "wick",
                                                 .apiVersion = VK_API_VERSION_1_1},
        .ppEnabledExtensionNames = extensions,
    };
    enum { ENUMERATE_PORTABILITY = 1 };
    if (offers(list, NULL, "VK_KHR_portability_enumeration")) {
        extensions[info.enabledExtensionCount++] = "VK_KHR_portability_enumeration";
        info.flags = ENUMERATE_PORTABILITY;
    }
    if (offers(list, NULL, "VK_EXT_layer_settings")) {
        extensions[info.enabledExtensionCount++] = "VK_EXT_layer_settings";
        info.pNext = exact_math_settings();
    }
    VkInstance instance;
    return create(&info, NULL, &instance) == VK_SUCCESS ? instance : NULL;
}

static bool find_functions(PFN_vkGetInstanceProcAddr find, VkInstance instance) {
    bool has_all = true;
#define FIND(name) has_all &= (wk_vk.name = (PFN_vk##name)find(instance, "vk" #name)) != NULL;
    WK_VK_FUNCTIONS(FIND)
    return has_all;
}

static int preference(const wk_vk_adapter *adapter) {
    switch (adapter->properties.deviceType) {
    case VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU: return 3;
    case VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU: return 2;
    case VK_PHYSICAL_DEVICE_TYPE_CPU: return 0;
    default: return 1;
    }
}

static bool allows_software(void) {
    const char *setting = getenv("WICK_VULKAN_SOFTWARE");
    if (setting) return strcmp(setting, "1") == 0;
    // Naming one driver's manifest to the loader asks for that driver, whatever it is.
    const char *named = getenv("VK_DRIVER_FILES");
    if (!named) named = getenv("VK_ICD_FILENAMES");
    const size_t length = named ? strcspn(named, ":") : 0;
    return length > strlen(".json") && !strcmp(named + length - strlen(".json"), ".json");
}

static void consider(VkPhysicalDevice handle) {
    wk_vk_adapter adapter = {.handle = handle};
    wk_vk.GetPhysicalDeviceProperties(handle, &adapter.properties);
    VkQueueFamilyProperties families[32];
    uint32_t count = WK_COUNT_OF(families);
    wk_vk.GetPhysicalDeviceQueueFamilyProperties(handle, &count, families);
    while (adapter.queue_family < count &&
           !(families[adapter.queue_family].queueFlags & VK_QUEUE_COMPUTE_BIT))
        adapter.queue_family++;
    if (adapter.queue_family == count || adapter.properties.apiVersion < VK_API_VERSION_1_1) return;
    // It is far slower than wick's own CPU code, so a program that asks for a GPU must not get it.
    if (adapter.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU && !allows_software()) {
        why_no_adapter = "no driver offers a GPU with Vulkan 1.1; there is only a software driver, "
                         "which WICK_VULKAN_SOFTWARE=1 allows";
        return;
    }

    int at = adapter_count++;
    for (; at > 0 && preference(&adapters[at - 1]) < preference(&adapter); at--)
        adapters[at] = adapters[at - 1];
    adapters[at] = adapter;
}

static void note_fork(void) { is_forked = true; }

static void load(void) {
    wk_on_fork_in_child(note_fork);
    void *library = open_loader();
    PFN_vkGetInstanceProcAddr find =
        library ? (PFN_vkGetInstanceProcAddr)wk_library_symbol(library, "vkGetInstanceProcAddr")
                : NULL;
    if (!find) return;
    why_no_adapter = "no driver offers a device with Vulkan 1.1";
    VkInstance instance = create_instance(find);
    if (!instance || !find_functions(find, instance)) return;

    VkPhysicalDevice handles[WK_MAX_DEVICES];
    uint32_t count = WK_MAX_DEVICES;
    if (wk_vk.EnumeratePhysicalDevices(instance, &count, handles) < 0) return;
    for (uint32_t i = 0; i < count; i++) consider(handles[i]);
}

int wk_vk_count_adapters(const char **why_none) {
    static wk_once_flag once = WK_ONCE_INITIALIZER;
    if (!is_forked) wk_call_once(&once, load);
    *why_none = is_forked ? WK_VK_FORKED : why_no_adapter;
    return is_forked ? 0 : adapter_count;
}

const wk_vk_adapter *wk_vk_adapter_at(int index) { return &adapters[index]; }

bool wk_vk_is_forked(void) { return is_forked; }
