#include "vulkan/device.h"
#include "vulkan/transfer.h"

VkResult wk_vk_create_fault_records(wk_vk_device *device) {
    return wk_vk_create_buffer(device, &device->faults.records, sizeof device->faults.words,
                               WK_VK_FOR_TENSORS);
}

/** Frees all the records. See report_fault in shaders/common/memory.glsl. */
static void read_records(wk_vk_job *job) {
    wk_vk_faults *faults = &job->device->faults;
    if (!wk_vk_is_ok(job) || !faults->count) return;
    wk_vk_read_buffer(job, faults->words, &faults->records, 0,
                      (size_t)faults->count * WK_VK_FAULT_BYTES);
    if (!wk_vk_is_ok(job)) return; // they are still there for the next try
    for (int i = 0; !faults->has_met && i < faults->count; i++) {
        if (faults->words[i][0] == UINT32_MAX) continue;
        uint64_t index = 0;
        for (int byte = 0; byte < FAULT_WORDS; byte++)
            index |= (uint64_t)(faults->words[i][byte] & 0xff) << 8 * byte;
        faults->has_met = true;
        faults->met = faults->possible[i];
        faults->index = (int64_t)index;
    }
    faults->count = 0;
}

uint64_t wk_vk_expect_fault(wk_vk_job *job, const wk_vk_fault *fault) {
    wk_vk_faults *faults = &job->device->faults;
    if (faults->count == WK_VK_FAULT_RECORDS) read_records(job);
    if (!faults->count && wk_vk_start_command(job, 0))
        wk_vk_finish_command(
            job, &(wk_vk_command){WK_VK_FILL, {faults->records.handle}, .word = UINT32_MAX}, 0);
    if (!wk_vk_is_ok(job)) return 0;
    faults->possible[faults->count] = *fault;
    faults->possible[faults->count].operator_name = job->c->operator_name;
    return (uint64_t)faults->count++ * WK_VK_FAULT_BYTES;
}

void wk_vk_report_faults(wk_vk_job *job) {
    read_records(job);
    wk_vk_faults *faults = &job->device->faults;
    if (!wk_vk_is_ok(job) || !faults->has_met) return;
    faults->has_met = false;

    const char *own_name = job->c->operator_name;
    job->c->operator_name = faults->met.operator_name;
    if (faults->met.message)
        wk_report(job->c, WK_EVALUE, "%s", faults->met.message);
    else
        wk_refuse_index(job->c, &faults->met.axis, faults->index);
    job->c->operator_name = own_name;
}
