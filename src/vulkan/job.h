/** One primitive's turn on a device.
 *
 *  A job holds the device's lock. Before it blocks it lets go of the language's lock, which it
 *  takes back only at its end. So it must read all that it needs of tensors before it begins.
 *
 *  Whatever takes a job does nothing once the context has an error, so only the end is checked. */
#pragma once

#include "vulkan/loader.h"

typedef struct wk_vk_device wk_vk_device;

/** See heap.h. 0 is none. */
typedef uint64_t wk_vk_address;

enum { WK_VK_MAX_STORAGES = 5, WK_VK_MAX_SCRATCH = 24 };

typedef struct {
    wk_ctx *c;
    wk_vk_device *device;
    bool is_locked, is_long;
    wk_storage *storages[WK_VK_MAX_STORAGES]; // pinned; any may be NULL
    int scratch_count;
    struct {
        wk_vk_address address;
        int64_t size;
    } scratch[WK_VK_MAX_SCRATCH];
} wk_vk_job;

/** For a job that has its context and storages, and is otherwise zeros. */
void wk_vk_begin(wk_vk_job *job, const wk_backend *backend);

/** Whether all went well. */
bool wk_vk_end(wk_vk_job *job);

WK_INLINE bool wk_vk_is_going(const wk_vk_job *job) { return job->c->status == WK_OK; }

void wk_vk_will_block(wk_vk_job *job);

/** Whether the queue's call for `doing` something succeeded; otherwise sets the error. Running out
 *  of memory leaves the device as it was. After any other failure it is lost. */
bool wk_vk_check(wk_vk_job *job, VkResult result, const char *doing);

/** Device memory that lasts until it is dropped, or the job ends. */
wk_vk_address wk_vk_scratch(wk_vk_job *job, int64_t size);

/** Drops all since `mark`, a former job->scratch_count. */
void wk_vk_drop_scratch(wk_vk_job *job, int mark);

WK_INLINE wk_vk_address wk_vk_address_of(const wk_tensor *tensor) {
    return tensor ? (uintptr_t)wk_tensor_data(tensor) : 0;
}

WK_INLINE wk_storage *wk_vk_storage_of(const wk_tensor *tensor) {
    return tensor ? tensor->storage : NULL;
}
