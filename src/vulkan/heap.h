/** The memory of tensors. Small ones share blocks, and a large one has its own.
 *
 *  Work runs in order, so what is released may be given out again at once. Only destroying a block
 *  has to wait for the device. An address is made of the device, the block and the offset. */
#pragma once

#include "base/threads.h"
#include "vulkan/buffer.h"

enum {
    WK_VK_ALIGNMENT = 256,   // the most that a device may ask of a binding's offset
    WK_VK_MAX_BLOCKS = 4000, // of the 4096 allocations that every device allows
    WK_VK_OFFSET_BITS = 44,
};

typedef struct {
    uint64_t start, end;
} wk_vk_range;

typedef struct {
    wk_vk_buffer buffer;
    uint64_t size;
    bool is_shared;
    size_t users;
    wk_vk_range
        *gaps; // in order; there is room for one more than the users, so release never fails
    size_t gap_count, gap_capacity;
} wk_vk_block;

typedef struct {
    wk_mutex lock; // never held while waiting, so `release` does not block
    int block_end; // past the last that has ever been used
    wk_vk_block *blocks[WK_VK_MAX_BLOCKS];
} wk_vk_heap;

/** Allocates from the existing blocks. If none has room it returns 0, and sets no error. */
wk_vk_address wk_vk_reuse(wk_vk_device *device, uint64_t size);

wk_vk_address wk_vk_allocate(wk_vk_job *job, uint64_t size);
void wk_vk_release(wk_vk_device *device, wk_vk_address address, uint64_t size);

/** Gives the blocks that no tensor or command uses back to the driver. No batch may be running. */
void wk_vk_destroy_idle_blocks(wk_vk_device *device);

/** Waits for all work, and then destroys the idle blocks. */
void wk_vk_trim(wk_vk_job *job);

const wk_vk_block *wk_vk_block_at(const wk_vk_device *device, wk_vk_address address);

WK_INLINE uint64_t wk_vk_offset_of(wk_vk_address address) {
    return address & (((uint64_t)1 << WK_VK_OFFSET_BITS) - 1);
}
