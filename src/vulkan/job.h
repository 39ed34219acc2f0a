/** A *job* is one primitive's use of a device.
 *
 *  A job holds the device's lock. Before it blocks, it releases the binding's lock (Python's GIL),
 *  and takes that back only when it ends. So read everything that is needed from tensors before the
 *  job begins.
 *
 *  Every function that takes a job does nothing once the context has an error, so a caller need
 *  check only the result of wk_vk_end. */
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

    // Only for a task; see task.h.
    bool is_task;
    struct wk_vk_recording *recording; // while it is prepared: where its dispatches go
    uint64_t scratch_bytes;            // the most that it has had in use
    char *const *operands;             // while it is executed: what its addresses stand for
    char *task_scratch;
} wk_vk_job;

/** A task's addresses are *relative*, so that it can run on any memory. Each is near a base that
 *  stands for one of its operands, or for its scratch. */
enum { WK_VK_BASE_SHIFT = 48, WK_VK_SCRATCH_BASE = WK_MAX_OPERANDS };

WK_INLINE wk_vk_address wk_vk_base(int operand) {
    return (wk_vk_address)(operand + 1) << WK_VK_BASE_SHIFT;
}

/** The device's address for one of the job's. They differ only in a task. */
wk_vk_address wk_vk_resolve(const wk_vk_job *job, wk_vk_address address);

/** Pins the job's storages and takes the device's lock. The job must have its context set. */
void wk_vk_begin(wk_vk_job *job, const wk_backend *backend);

/** Releases all that the job holds, and returns whether it succeeded. */
bool wk_vk_end(wk_vk_job *job);

WK_INLINE bool wk_vk_is_ok(const wk_vk_job *job) { return job->c->status == WK_OK; }

void wk_vk_will_block(wk_vk_job *job);

/** Whether the queue's call for `doing` something succeeded; otherwise sets the error. Running out
 *  of memory leaves the device as it was. After any other failure it is lost. */
bool wk_vk_check(wk_vk_job *job, VkResult result, const char *doing);

/** Device memory that lasts until it is dropped, or the job ends. A task takes it from its own
 *  scratch, and any other job from the heap. */
wk_vk_address wk_vk_scratch(wk_vk_job *job, int64_t size);

/** Drops the scratch that was taken since job->scratch_count was `mark`. */
void wk_vk_drop_scratch(wk_vk_job *job, int mark);

WK_INLINE wk_vk_address wk_vk_address_of(const wk_tensor *tensor) {
    return tensor ? (uintptr_t)wk_tensor_data(tensor) : 0;
}

WK_INLINE wk_storage *wk_vk_storage_of(const wk_tensor *tensor) {
    return tensor ? tensor->storage : NULL;
}
