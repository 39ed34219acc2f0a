/** Bad indices and zero divisors. Each launch that may meet one has a record in device memory, and
 *  the records are read at the next synchronisation. */
#pragma once

#include "tensor/primitives/indexing.h"
#include "vulkan/buffer.h"
#include "vulkan/shaders/codes.h"

enum { WK_VK_FAULT_RECORDS = 1024, WK_VK_FAULT_BYTES = 4 * FAULT_WORDS };

typedef struct {
    const char *message; // of an arithmetic fault; NULL for an index outside the axis
    wk_axis axis;
    const char *operator_name;
} wk_vk_fault;

typedef struct {
    wk_vk_buffer records;
    int count;
    wk_vk_fault possible[WK_VK_FAULT_RECORDS];
    uint32_t words[WK_VK_FAULT_RECORDS][FAULT_WORDS]; // a copy of the records

    bool has_met; // one that is yet to be reported
    wk_vk_fault met;
    int64_t index;
} wk_vk_faults;

VkResult wk_vk_create_fault_records(wk_vk_device *device);

/** Reserves a blank record for a launch that may meet this fault, and returns its offset. */
uint64_t wk_vk_expect_fault(wk_vk_job *job, const wk_vk_fault *fault);

/** Sets the error for the first fault since the last report, if there was one. */
void wk_vk_report_faults(wk_vk_job *job);
