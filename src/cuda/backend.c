/** Finding the devices, and opening one. */
#include "cuda/backend.h"

#include "cuda/primitives.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

_Static_assert((int)WK_CUDA_DIMS == WK_MAX_DIMS && (int)WK_CUDA_OPERANDS == WK_MAX_OPERANDS,
               "kernels take what a plan holds");

wk_cuda_device wk_cuda_devices[WK_MAX_DEVICES];
int wk_cuda_version;
bool wk_cuda_is_forked;

static int device_count;
static char why_no_device[400];

static const struct wk_sorting_primitives sorting = {wk_cuda_sort, wk_cuda_search_rows};
static const struct wk_indexing_primitives indexing = {wk_cuda_check_indices, wk_cuda_gather,
                                                       wk_cuda_scatter_list, wk_cuda_compact, NULL};
static const struct wk_random_primitives randomness = {wk_cuda_fill_random, wk_cuda_choose};

static const wk_backend primitives = {
    .allocate = wk_cuda_allocate,
    .release = wk_cuda_release,
    .copy_bytes = wk_cuda_copy_bytes,
    .synchronize = wk_cuda_synchronize,
    .empty_cache = wk_cuda_empty_cache,
    .prepare = {[WK_PRIMITIVE_COPY] = wk_cuda_prepare_copy,
                [WK_PRIMITIVE_POINTWISE] = wk_cuda_prepare_pointwise,
                [WK_PRIMITIVE_REDUCE] = wk_cuda_prepare_reduce,
                [WK_PRIMITIVE_MATMUL] = wk_cuda_prepare_matmul,
                [WK_PRIMITIVE_SOFTMAX] = wk_cuda_prepare_softmax,
                [WK_PRIMITIVE_NORMALIZE] = wk_cuda_prepare_normalize},
    .ramp = wk_cuda_fill_ramp,
    .scan = wk_cuda_scan,
    .sorting = &sorting,
    .indexing = &indexing,
    .random = &randomness,
};

static void note_fork(void) { wk_cuda_is_forked = true; }

/** NVRTC must not be of a later major version than the driver. */
static void find_devices(void) {
    char *why = why_no_device;
    const size_t room = sizeof why_no_device;
    if (!wk_load_cuda_driver()) {
        snprintf(why, room, "NVIDIA's driver (libcuda.so.1, release 525 or later) was not found");
        return;
    }
    int version = 0, count = 0;
    wk_cu_result result = wk_cu.cuInit(0);
    if (!result) wk_on_fork_in_child(note_fork);
    if (!result) result = wk_cu.cuDriverGetVersion(&version);
    if (!result) result = wk_cu.cuDeviceGetCount(&count);
    if (result == WK_CUDA_ERROR_STUB_LIBRARY) {
        snprintf(why, room, "libcuda.so.1 is the toolkit's stub, not NVIDIA's driver");
    } else if (result == WK_CUDA_ERROR_NO_DEVICE || (!result && !count)) {
        snprintf(why, room, "NVIDIA's driver sees no GPU");
    } else if (result == WK_CUDA_ERROR_NOT_INITIALIZED) {
        snprintf(
            why, room,
            "NVIDIA's driver did not start; it cannot after a fork, if the parent had started it");
    } else if (result) {
        const char *text = NULL;
        wk_cu.cuGetErrorString(result, &text);
        snprintf(why, room, "NVIDIA's driver did not start: %s (%d)", text ? text : "error",
                 result);
    } else if (version / 1000 < WK_OLDEST_CUDA) {
        snprintf(why, room,
                 "NVIDIA's driver is for CUDA %d, and wick needs %d (release 525) or later",
                 version / 1000, WK_OLDEST_CUDA);
    } else {
        int newest = (int)wk_imin(version / 1000, WK_NEWEST_CUDA);
        for (int major = newest; major >= WK_OLDEST_CUDA && !wk_cuda_version; major--)
            if (wk_load_nvrtc(major)) wk_cuda_version = major;
        if (wk_cuda_version) device_count = (int)wk_imin(count, WK_MAX_DEVICES);
        snprintf(
            why, room,
            "NVRTC (libnvrtc.so.%d) was not found; install the CUDA toolkit or the wheel %s, or "
            "name its folder in WICK_CUDA_PATH",
            newest, newest >= 13 ? "nvidia-cuda-nvrtc" : "nvidia-cuda-nvrtc-cu12");
    }
}

static int count(const char **why_none) {
    static wk_once_flag once = WK_ONCE_INITIALIZER;
    if (wk_cuda_is_forked) {
        *why_none =
            "CUDA does not survive a fork, and this process's parent had started it; use the "
            "'spawn' start method, or fork first";
        return 0;
    }
    wk_call_once(&once, find_devices);
    *why_none = why_no_device;
    return device_count;
}

static int attribute_of(wk_cu_device handle, wk_cu_attribute attribute) {
    int value = 0;
    return wk_cu.cuDeviceGetAttribute(&value, attribute, handle) ? 0 : value;
}

static wk_cu_result describe(wk_cuda_device *device, wk_cu_device handle) {
    const char *debug = getenv("WICK_CUDA_DEBUG");
    device->is_checked = debug && strstr(debug, "memory");
    device->forces_64bit_indices = debug && strstr(debug, "wide");
    device->architecture =
        10 * attribute_of(handle, WK_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
        attribute_of(handle, WK_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    device->multiprocessors = attribute_of(handle, WK_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    int threads = attribute_of(handle, WK_CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
    device->resident_blocks =
        (int)wk_imin(device->multiprocessors * (threads / WK_CUDA_THREADS), WK_CUDA_TICKETS);
    wk_cu_result result = wk_cu.cuDeviceGetName(device->model, sizeof device->model, handle);
    return result ? result : wk_cu.cuDeviceTotalMem_v2(&device->total_bytes, handle);
}

/** A pool of wick's own, so that the default one's settings stay as other libraries made them. */
static void make_pool(wk_cuda_device *device, wk_cu_device handle, int index) {
    wk_cu_pool_properties properties = {.allocation_type = WK_CU_MEM_ALLOCATION_TYPE_PINNED,
                                        .location_type = WK_CU_MEM_LOCATION_TYPE_DEVICE,
                                        .location_id = index};
    uint64_t kept = UINT64_MAX; // otherwise the pool frees its memory at every wait
    wk_cu_pool pool;
    if (device->pool || device->is_checked ||
        !attribute_of(handle, WK_CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED) ||
        wk_cu.cuMemPoolCreate(&pool, &properties))
        return;
    wk_cu.cuMemPoolSetAttribute(pool, WK_CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &kept);
    device->pool = pool;
}

static wk_cu_result make_filled(void **data, size_t size, unsigned char byte) {
    wk_cu_address address = wk_cu_address_of(*data);
    wk_cu_result result = address ? 0 : wk_cu.cuMemAlloc_v2(&address, size);
    if (result) return result;
    *data = (void *)(uintptr_t)address;
    return wk_cu.cuMemsetD8Async(address, byte, size, WK_CUDA_STREAM);
}

static wk_cu_result make_fault_record(wk_cuda_device *device) {
    wk_cu_address address;
    void *record = device->fault;
    wk_cu_result result =
        record ? 0
               : wk_cu.cuMemHostAlloc(&record, sizeof *device->fault, WK_CU_MEMHOSTALLOC_DEVICEMAP);
    if (result) return result;
    device->fault = memset(record, 0, sizeof *device->fault);
    if ((result = wk_cu.cuMemHostGetDevicePointer_v2(&address, record, 0))) return result;
    device->reporter.record = (wk_cuda_fault *)(uintptr_t)address;
    return make_filled((void **)&device->reporter.lock, sizeof *device->reporter.lock, 0xff);
}

/** Each step that succeeds is kept, so that after a failure the next call resumes there. */
static wk_cu_result start(wk_cuda_device *device, int index) {
    wk_cu_device handle;
    wk_cu_context context = device->context;
    wk_cu_result result = wk_cu.cuDeviceGet(&handle, index);
    if (!result) result = describe(device, handle);
    if (!result && !context) result = wk_cu.cuDevicePrimaryCtxRetain(&context, handle);
    if (result) return result;
    device->context = context;

    bool has_pushed = wk_cuda_enter(device);
    make_pool(device, handle, index);
    result = make_fault_record(device);
    if (!result)
        result =
            make_filled((void **)&device->tickets, WK_CUDA_TICKETS * sizeof *device->tickets, 0);
    wk_cuda_leave(has_pushed);
    return result;
}

static const wk_backend *open_device(wk_ctx *c, int index) {
    static wk_mutex lock = WK_MUTEX_INITIALIZER;
    static atomic_bool is_open[WK_MAX_DEVICES];
    wk_cuda_device *device = &wk_cuda_devices[index];
    if (atomic_load_explicit(&is_open[index], memory_order_acquire)) return &device->backend;

    wk_long_work_begin(c);
    wk_mutex_lock(&lock);
    if (!device->backend.device) {
        device->backend = primitives;
        device->backend.device = WK_CUDA + index;
        device->backend.model = device->model;
        wk_mutex_init(&device->spares.lock);
        wk_mutex_init(&device->fault_lock);
        wk_mutex_init(&device->cublas_lock);
    }
    wk_cu_result result = atomic_load(&is_open[index]) ? 0 : start(device, index);
    atomic_store(&is_open[index], !result);
    wk_mutex_unlock(&lock);
    wk_long_work_end(c);
    return wk_cuda_check(c, device, result, "starting") ? &device->backend : NULL;
}

const wk_driver wk_cuda_driver = {count, open_device};
