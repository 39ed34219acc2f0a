#include "vulkan/transfer.h"

#include "vulkan/device.h"

#include <string.h>

enum { LONG_COPY_BYTES = 1 << 18, STAGING_ALIGNMENT = 16 };

static size_t next_part(size_t left) {
    return left < WK_VK_STAGING_BYTES ? left : WK_VK_STAGING_BYTES;
}

static void copy_on_host(wk_vk_job *job, void *target, const void *source, size_t size) {
    if (size >= LONG_COPY_BYTES) wk_vk_will_block(job);
    memcpy(target, source, size);
}

static size_t take_staging(wk_vk_batch *batch, size_t size) {
    size_t start = batch->staged;
    batch->staged += size + -size % STAGING_ALIGNMENT;
    return start;
}

static void add_copy(wk_vk_job *job, const wk_vk_buffer *target, const wk_vk_buffer *source,
                     VkBufferCopy region) {
    wk_vk_command copy = {WK_VK_COPY, {target->handle, source->handle}, .region = region};
    wk_vk_finish_command(job, &copy, (int64_t)region.size / 4);
}

void wk_vk_upload(wk_vk_job *job, wk_vk_address target, const void *source, size_t size) {
    if (!wk_vk_is_ok(job)) return;
    const wk_vk_buffer *buffer = &wk_vk_block_at(job->device, target)->buffer;
    uint64_t offset = wk_vk_offset_of(target);
    // Earlier work may still use this memory, and only a large copy is worth waiting for that.
    if (buffer->mapped && (size > WK_VK_STAGING_BYTES || wk_vk_is_idle(job->device))) {
        if (wk_vk_wait(job)) copy_on_host(job, buffer->mapped + offset, source, size);
        return;
    }
    for (size_t done = 0, part; done < size; done += part) {
        part = next_part(size - done);
        wk_vk_batch *batch = wk_vk_start_command(job, part);
        if (!batch) return;
        size_t start = take_staging(batch, part);
        copy_on_host(job, batch->staging.mapped + start, (const char *)source + done, part);
        add_copy(job, buffer, &batch->staging, (VkBufferCopy){start, offset + done, part});
    }
}

typedef struct {
    wk_vk_batch *batch;
    size_t start, size;
    char *target;
} download;

static void collect(wk_vk_job *job, const download *part) {
    if (part->batch && wk_vk_wait_for(job, part->batch))
        copy_on_host(job, part->target, part->batch->staging.mapped + part->start, part->size);
}

void wk_vk_read_buffer(wk_vk_job *job, void *target, const wk_vk_buffer *source, uint64_t offset,
                       size_t size) {
    if (source->mapped) {
        if (wk_vk_wait(job)) copy_on_host(job, target, source->mapped + offset, size);
        return;
    }
    download earlier = {0}; // is collected while the next part is on its way
    for (size_t done = 0; done < size; done += earlier.size) {
        download part = {.size = next_part(size - done), .target = (char *)target + done};
        part.batch = wk_vk_start_command(job, part.size);
        if (!part.batch) return;
        part.start = take_staging(part.batch, part.size);
        add_copy(job, &part.batch->staging, source,
                 (VkBufferCopy){offset + done, part.start, part.size});
        wk_vk_submit(job);
        collect(job, &earlier);
        earlier = part;
    }
    collect(job, &earlier);
}

void wk_vk_download(wk_vk_job *job, void *target, wk_vk_address source, size_t size) {
    if (wk_vk_is_ok(job))
        wk_vk_read_buffer(job, target, &wk_vk_block_at(job->device, source)->buffer,
                          wk_vk_offset_of(source), size);
}

void wk_vk_copy_bytes(wk_vk_job *job, wk_vk_address target, wk_vk_address source, size_t size) {
    if (wk_vk_start_command(job, 0))
        add_copy(job, &wk_vk_block_at(job->device, target)->buffer,
                 &wk_vk_block_at(job->device, source)->buffer,
                 (VkBufferCopy){wk_vk_offset_of(source), wk_vk_offset_of(target), size});
}
