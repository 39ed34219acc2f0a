#include "vulkan/backend.h"

#include "vulkan/primitives.h"
#include "vulkan/transfer.h"

#include <stdlib.h>

static wk_mutex opening = WK_MUTEX_INITIALIZER;
static wk_vk_device *_Atomic devices[WK_MAX_DEVICES];

static void *allocate(wk_ctx *c, const wk_backend *backend, size_t size) {
    wk_vk_address address = wk_vk_reuse((wk_vk_device *)backend, size);
    if (address) return (void *)(uintptr_t)address;
    wk_vk_job job = {.c = c};
    wk_vk_begin(&job, backend);
    address = wk_vk_allocate(&job, size);
    wk_vk_end(&job);
    return (void *)(uintptr_t)address;
}

static void release(const wk_backend *backend, WK_UNUSED const wk_allocator *allocator, void *data,
                    size_t size) {
    wk_vk_release((wk_vk_device *)backend, (uintptr_t)data, size);
}

static bool copy_bytes(wk_ctx *c, const wk_backend *backend, wk_direction direction, void *target,
                       const void *source, size_t size) {
    wk_vk_job job = {.c = c};
    wk_vk_begin(&job, backend);
    if (direction == WK_ON_DEVICE)
        wk_vk_copy_bytes(&job, (uintptr_t)target, (uintptr_t)source, size);
    if (direction == WK_FROM_HOST) wk_vk_upload(&job, (uintptr_t)target, source, size);
    if (direction == WK_TO_HOST) {
        wk_vk_download(&job, target, (uintptr_t)source, size);
        wk_vk_report_faults(&job);
    }
    return wk_vk_end(&job);
}

static bool synchronize(wk_ctx *c, const wk_backend *backend) {
    wk_vk_job job = {.c = c};
    wk_vk_begin(&job, backend);
    wk_vk_report_faults(&job);
    wk_vk_wait(&job);
    return wk_vk_end(&job);
}

static bool empty_cache(wk_ctx *c, const wk_backend *backend) {
    wk_vk_job job = {.c = c};
    wk_vk_begin(&job, backend);
    wk_vk_trim(&job);
    return wk_vk_end(&job);
}

static const wk_backend table = {
    .allocate = allocate,
    .release = release,
    .copy_bytes = copy_bytes,
    .synchronize = synchronize,
    .empty_cache = empty_cache,
    .prepare = {[WK_PRIMITIVE_COPY] = wk_vk_prepare_copy,
                [WK_PRIMITIVE_POINTWISE] = wk_vk_prepare_pointwise,
                [WK_PRIMITIVE_REDUCE] = wk_vk_prepare_reduce,
                [WK_PRIMITIVE_MATMUL] = wk_vk_prepare_matmul,
                [WK_PRIMITIVE_SOFTMAX] = wk_vk_prepare_softmax,
                [WK_PRIMITIVE_NORMALIZE] = wk_vk_prepare_normalize},
    .ramp = wk_vk_ramp,
    .scan = wk_vk_scan,
    .sorting = &(const struct wk_sorting_primitives){wk_vk_sort, wk_vk_search},
    .indexing = &(const struct wk_indexing_primitives){wk_vk_check_indices, wk_vk_gather,
                                                       wk_vk_scatter, wk_vk_compact, NULL},
    .random = &(const struct wk_random_primitives){wk_vk_fill_random, wk_vk_choose},
};

/** A driver's threads may crash if its libraries are torn down while they have work. */
static void finish_work(void) {
    for (int i = 0; !wk_vk_is_forked() && i < WK_MAX_DEVICES; i++) {
        wk_vk_device *device = devices[i];
        if (!device || !wk_mutex_try_lock(&device->lock)) continue;
        wk_vk.QueueWaitIdle(device->queue);
        wk_mutex_unlock(&device->lock);
    }
}

static void create_device(wk_ctx *c, int index) {
    wk_vk_device *device = calloc(1, sizeof *device);
    if (!device) {
        wk_report(c, WK_ENOMEM, "out of memory");
        return;
    }
    const wk_vk_adapter *adapter = wk_vk_adapter_at(index);
    device->backend = table;
    device->backend.device = WK_VULKAN + index;
    device->backend.model = adapter->properties.deviceName;
    VkResult result = wk_vk_open_device(device, adapter);
    if (result) {
        wk_vk_refuse(c, device, result, "it was being opened");
        free(device);
        return;
    }
    devices[index] = device;
    atexit(finish_work);
}

static const wk_backend *open_device(wk_ctx *c, int index) {
    if (!devices[index]) {
        wk_long_work_begin(c);
        wk_mutex_lock(&opening);
        if (!devices[index]) create_device(c, index);
        wk_mutex_unlock(&opening);
        wk_long_work_end(c);
    }
    wk_vk_device *device = devices[index];
    return device ? &device->backend : NULL;
}

const wk_driver wk_vulkan_driver = {wk_vk_count_adapters, open_device};
