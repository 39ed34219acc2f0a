#include "vulkan/device.h"

#include <stdlib.h>
#include <string.h>

enum {
    SHARED_BLOCK_BYTES = 32 << 20,
    MAX_SHARED_SIZE = 8 << 20,
    MAX_IDLE_BYTES = 256 << 20, // beside a new block
    BLOCK_BITS = 12,
};

_Static_assert(sizeof(void *) == sizeof(wk_vk_address), "an address must fit a pointer");

static uint64_t round_up(uint64_t size, uint64_t unit) { return (size + unit - 1) / unit * unit; }
static uint64_t room_for(uint64_t size) { return round_up(size + !size, WK_VK_ALIGNMENT); }

static int block_index(wk_vk_address address) {
    return (int)(address >> WK_VK_OFFSET_BITS) & ((1 << BLOCK_BITS) - 1);
}

const wk_vk_block *wk_vk_block_at(const wk_vk_device *device, wk_vk_address address) {
    return device->heap.blocks[block_index(address)];
}

static bool is_possible(const wk_vk_device *device, uint64_t size) {
    return size < (uint64_t)1 << WK_VK_OFFSET_BITS && room_for(size) <= device->largest_allocation;
}

static bool reserve_gaps(wk_vk_block *block) {
    if (block->gap_capacity >= block->users + 2) return true;
    size_t capacity = 2 * block->users + 2;
    wk_vk_range *gaps = realloc(block->gaps, capacity * sizeof *gaps);
    if (!gaps) return false;
    block->gaps = gaps;
    block->gap_capacity = capacity;
    return true;
}

static void remove_gap(wk_vk_block *block, size_t at) {
    memmove(&block->gaps[at], &block->gaps[at + 1],
            (--block->gap_count - at) * sizeof *block->gaps);
}

/** The first gap that is large enough, or 0. */
static wk_vk_address take_from(wk_vk_device *device, int index, uint64_t room) {
    wk_vk_block *block = device->heap.blocks[index];
    size_t at = 0;
    while (at < block->gap_count && block->gaps[at].end - block->gaps[at].start < room) at++;
    if (at == block->gap_count || !reserve_gaps(block)) return 0;
    uint64_t start = block->gaps[at].start;
    block->gaps[at].start += room;
    if (block->gaps[at].start == block->gaps[at].end) remove_gap(block, at);
    block->users++;
    uint64_t owner = (uint64_t)(device->backend.device - WK_VULKAN) + WK_MAX_DEVICES;
    return (owner << BLOCK_BITS | (uint64_t)index) << WK_VK_OFFSET_BITS | start;
}

static bool suits(const wk_vk_block *block, uint64_t room) {
    if (block->is_shared) return room <= MAX_SHARED_SIZE;
    return !block->users && block->size <= room + room / 2;
}

wk_vk_address wk_vk_reuse(wk_vk_device *device, uint64_t size) {
    if (wk_vk_is_forked() || !is_possible(device, size)) return 0;
    wk_vk_heap *heap = &device->heap;
    uint64_t room = room_for(size);
    wk_vk_address address = 0;
    wk_mutex_lock(&heap->lock);
    for (int i = 0; !address && i < heap->block_end; i++)
        if (heap->blocks[i] && suits(heap->blocks[i], room)) address = take_from(device, i, room);
    wk_mutex_unlock(&heap->lock);
    return address;
}

static void give_back(wk_vk_block *block, wk_vk_range range) {
    wk_vk_range *gaps = block->gaps;
    size_t at = 0;
    for (size_t end = block->gap_count; at < end;) {
        size_t middle = (at + end) / 2;
        if (gaps[middle].start < range.start)
            at = middle + 1;
        else
            end = middle;
    }
    bool joins_before = at > 0 && gaps[at - 1].end == range.start;
    bool joins_after = at < block->gap_count && gaps[at].start == range.end;
    if (joins_before) gaps[at - 1].end = joins_after ? gaps[at].end : range.end;
    if (joins_before && joins_after) remove_gap(block, at);
    if (!joins_before && joins_after) gaps[at].start = range.start;
    if (!joins_before && !joins_after) {
        memmove(&gaps[at + 1], &gaps[at], (block->gap_count++ - at) * sizeof *gaps);
        gaps[at] = range;
    }
}

void wk_vk_release(wk_vk_device *device, wk_vk_address address, uint64_t size) {
    if (wk_vk_is_forked()) return;
    uint64_t start = wk_vk_offset_of(address);
    wk_mutex_lock(&device->heap.lock);
    wk_vk_block *block = device->heap.blocks[block_index(address)];
    give_back(block, (wk_vk_range){start, start + room_for(size)});
    block->users--;
    wk_mutex_unlock(&device->heap.lock);
}

static void destroy_block(const wk_vk_device *device, wk_vk_block *block) {
    wk_vk_destroy_buffer(device, &block->buffer);
    free(block->gaps);
    free(block);
}

void wk_vk_destroy_idle_blocks(wk_vk_device *device) {
    wk_vk_heap *heap = &device->heap;
    for (int i = 0; i < heap->block_end; i++) {
        wk_mutex_lock(&heap->lock);
        wk_vk_block *block = heap->blocks[i];
        bool is_idle = block && !block->users && !wk_vk_is_awaited(device, block->buffer.handle);
        if (is_idle) heap->blocks[i] = NULL;
        wk_mutex_unlock(&heap->lock);
        if (is_idle) destroy_block(device, block);
    }
}

void wk_vk_trim(wk_vk_job *job) {
    if (wk_vk_wait(job)) wk_vk_destroy_idle_blocks(job->device);
}

static uint64_t bytes_in_blocks(wk_vk_heap *heap, bool only_idle) {
    uint64_t total = 0;
    wk_mutex_lock(&heap->lock);
    for (int i = 0; i < heap->block_end; i++)
        if (heap->blocks[i] && !(only_idle && heap->blocks[i]->users))
            total += heap->blocks[i]->size;
    wk_mutex_unlock(&heap->lock);
    return total;
}

/** `room` bytes of a new block, or 0. */
static wk_vk_address from_new_block(wk_vk_device *device, uint64_t size, uint64_t room) {
    wk_vk_heap *heap = &device->heap;
    int index = 0;
    while (index < heap->block_end && heap->blocks[index]) index++;
    wk_vk_block *block = index < WK_VK_MAX_BLOCKS ? calloc(1, sizeof *block) : NULL;
    if (!block) return 0;
    if (!reserve_gaps(block) ||
        wk_vk_create_buffer(device, &block->buffer, size, WK_VK_FOR_TENSORS) != VK_SUCCESS) {
        destroy_block(device, block);
        return 0;
    }
    block->size = size;
    block->is_shared = room <= MAX_SHARED_SIZE;
    block->gaps[block->gap_count++] = (wk_vk_range){0, size};

    wk_mutex_lock(&heap->lock);
    heap->blocks[index] = block;
    if (index == heap->block_end) heap->block_end++;
    wk_vk_address address = take_from(device, index, room);
    wk_mutex_unlock(&heap->lock);
    return address;
}

/** A little more than is asked, so that a tensor that grows slowly finds its last block again. */
static uint64_t generous_size(const wk_vk_device *device, uint64_t room) {
    if (room <= MAX_SHARED_SIZE) return SHARED_BLOCK_BYTES;
    uint64_t size = round_up(room, (uint64_t)1 << (63 - __builtin_clzll(room) - 4));
    return is_possible(device, size) ? size : room;
}

wk_vk_address wk_vk_allocate(wk_vk_job *job, uint64_t size) {
    if (!wk_vk_is_ok(job)) return 0;
    wk_vk_device *device = job->device;
    const char *name = wk_device_name(device->backend.device);
    if (!is_possible(device, size)) {
        wk_report(job->c, WK_ENOMEM,
                  "cannot allocate %" PRIu64 " bytes on %s, which gives at most %" PRIu64
                  " at once",
                  size, name, (uint64_t)device->largest_allocation);
        return 0;
    }
    wk_vk_address address = wk_vk_reuse(device, size);
    if (address) return address;

    wk_vk_will_block(job);
    uint64_t room = room_for(size);
    if (bytes_in_blocks(&device->heap, true) > MAX_IDLE_BYTES) wk_vk_trim(job);
    if (wk_vk_is_ok(job)) address = from_new_block(device, generous_size(device, room), room);
    if (!address) wk_vk_trim(job);
    if (!address && wk_vk_is_ok(job)) address = from_new_block(device, room, room);
    if (!address)
        wk_report(job->c, WK_ENOMEM,
                  "%s is out of memory: cannot allocate %" PRIu64 " bytes beside %" PRIu64, name,
                  size, bytes_in_blocks(&device->heap, false));
    return address;
}
