#include "vulkan/device.h"

static void refuse_lost(wk_vk_job *job) {
    const wk_vk_device *device = job->device;
    wk_report(job->c, WK_EDEVICE, "%s is lost (VkResult %d), and so are the tensors on it",
              wk_device_name(device->backend.device), device->loss);
}

void wk_vk_begin(wk_vk_job *job, const wk_backend *backend) {
    job->device = (wk_vk_device *)backend;
    for (int i = 0; i < WK_VK_MAX_STORAGES; i++)
        if (job->storages[i]) wk_storage_pin(job->storages[i]);
    if (wk_vk_is_forked()) {
        wk_report(job->c, WK_EDEVICE, WK_VK_FORKED);
        return;
    }
    if (!wk_mutex_try_lock(&job->device->lock)) {
        wk_vk_will_block(job);
        wk_mutex_lock(&job->device->lock);
    }
    job->is_locked = true;
    if (job->device->loss) refuse_lost(job);
}

bool wk_vk_end(wk_vk_job *job) {
    wk_vk_drop_scratch(job, 0);
    if (job->is_locked) wk_mutex_unlock(&job->device->lock);
    if (job->is_long) wk_long_work_end(job->c);
    for (int i = 0; i < WK_VK_MAX_STORAGES; i++)
        if (job->storages[i]) wk_storage_unpin(job->storages[i]);
    return wk_vk_is_ok(job);
}

void wk_vk_will_block(wk_vk_job *job) {
    if (!job->is_long) wk_long_work_begin(job->c);
    job->is_long = true;
}

bool wk_vk_check(wk_vk_job *job, VkResult result, const char *doing) {
    if (result == VK_SUCCESS) return true;
    if (wk_vk_is_out_of_memory(result)) return wk_vk_refuse(job->c, job->device, result, doing);
    job->device->loss = result;
    refuse_lost(job);
    return false;
}

wk_vk_address wk_vk_resolve(const wk_vk_job *job, wk_vk_address address) {
    if (!job->is_task) return address;
    // The nearest base, since a negative stride leads below it.
    const int operand = (int)((address + wk_vk_base(0) / 2) >> WK_VK_BASE_SHIFT) - 1;
    const char *start = operand == WK_VK_SCRATCH_BASE ? job->task_scratch : job->operands[operand];
    return (uintptr_t)start + (address - wk_vk_base(operand));
}

/** A task's scratch is a stack. */
static wk_vk_address push_scratch(wk_vk_job *job, uint64_t size) {
    if (!wk_vk_is_ok(job)) return 0;
    if (size > job->device->largest_allocation)
        return wk_vk_allocate(job, size); // which refuses it
    const wk_vk_address base = wk_vk_base(WK_VK_SCRATCH_BASE);
    const int last = job->scratch_count - 1;
    uint64_t start =
        last < 0 ? 0 : job->scratch[last].address - base + (uint64_t)job->scratch[last].size;
    start += -start % WK_VK_ALIGNMENT;
    if (start + size > job->scratch_bytes) job->scratch_bytes = start + size;
    return base + start;
}

wk_vk_address wk_vk_scratch(wk_vk_job *job, int64_t size) {
    if (job->scratch_count == WK_VK_MAX_SCRATCH)
        wk_report(job->c, WK_ENOMEM, "needs too many temporary buffers");
    wk_vk_address address = (job->is_task ? push_scratch : wk_vk_allocate)(job, (uint64_t)size);
    if (!address) return 0;
    job->scratch[job->scratch_count].address = address;
    job->scratch[job->scratch_count++].size = size;
    return address;
}

void wk_vk_drop_scratch(wk_vk_job *job, int mark) {
    while (job->scratch_count > mark) {
        int last = --job->scratch_count;
        if (!job->is_task)
            wk_vk_release(job->device, job->scratch[last].address,
                          (uint64_t)job->scratch[last].size);
    }
}
