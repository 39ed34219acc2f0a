/** The back end of each device. */
#include "base/cleanup.h"
#include "cpu/backend.h"
#include "cuda/backend.h"
#include "ops/ops.h"
#include "vulkan/backend.h"

atomic_bool wk_uses_gpu;

static const wk_driver *driver_of(wk_device gpu) {
    return gpu < WK_VULKAN ? &wk_cuda_driver : &wk_vulkan_driver;
}

const wk_backend *wk_backend_for(wk_ctx *c, wk_device device) {
    if (device == WK_CPU || device == WK_NO_DEVICE) return &wk_cpu_backend;
    const char *name = wk_device_name(device), *why_none = NULL;
    if (!name) return wk_fail(c, WK_ETYPE, "%d is no device", device);
    int index = device % WK_MAX_DEVICES, count = driver_of(device)->count(&why_none);
    if (!count) return wk_fail(c, WK_EDEVICE, "cannot use %s: %s", name, why_none);
    if (index >= count)
        return wk_fail(c, WK_EDEVICE, "cannot use %s: the last of its kind here is %s", name,
                       wk_device_name(device - index + count - 1));
    if (!atomic_load_explicit(&wk_uses_gpu, memory_order_relaxed)) atomic_store(&wk_uses_gpu, true);
    return driver_of(device)->open(c, index);
}

const wk_backend *wk_backend_among(wk_tensor *const *tensors, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!wk_is_on_host(tensors[i])) return wk_backend_of(tensors[i]);
    return &wk_cpu_backend;
}

int32_t wk_device_count(wk_device kind) {
    const char *why_none;
    if (kind == WK_CPU) return 1;
    return wk_device_name(kind) ? driver_of(kind)->count(&why_none) : 0;
}

static const wk_backend *named_backend(wk_ctx *c, wk_device device) {
    if (!wk_ready(c)) return NULL;
    if (device == WK_NO_DEVICE) return wk_fail(c, WK_ETYPE, "%d is no device", device);
    return wk_backend_for(c, device);
}

const char *wk_device_model(wk_ctx *c, wk_device device) {
    const wk_backend *backend = named_backend(c, device);
    return backend ? backend->model : NULL;
}

bool wk_synchronize(wk_ctx *c, wk_device device) {
    const wk_backend *backend = named_backend(c, device);
    return backend && backend->synchronize(c, backend);
}

bool wk_empty_device_cache(wk_ctx *c, wk_device device) {
    wk_saved_error saved;
    wk_begin_cleanup(c, &saved);
    const wk_backend *backend = named_backend(c, device);
    if (backend) backend->empty_cache(c, backend);
    return wk_end_cleanup(c, &saved);
}

void wk_set_default_device(wk_ctx *c, wk_device device) {
    if (named_backend(c, device)) c->default_device = device;
}

wk_device wk_default_device(const wk_ctx *c) { return c ? c->default_device : WK_NO_DEVICE; }
