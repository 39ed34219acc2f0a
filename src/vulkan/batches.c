#include "vulkan/device.h"

enum {
    WORTH_SUBMITTING = 1 << 22, // elements; it also keeps a batch short of a driver's watchdog
    STAGES = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT,
    WRITES = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT,
    READS = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT,
};

static VkResult create_sets(const wk_vk_device *device, wk_vk_batch *batch) {
    VkDescriptorPoolSize sizes[] = {
        {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, WK_VK_SLOTS * WK_VK_BATCH_COMMANDS},
        {VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, WK_VK_BATCH_COMMANDS},
    };
    VkDescriptorPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                       .maxSets = WK_VK_BATCH_COMMANDS,
                                       .poolSizeCount = WK_COUNT_OF(sizes),
                                       .pPoolSizes = sizes};
    VkResult result = wk_vk.CreateDescriptorPool(device->handle, &pool, NULL, &batch->descriptors);
    for (int i = 0; !result && i < WK_VK_BATCH_COMMANDS; i++) {
        VkDescriptorSetAllocateInfo set = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                           .descriptorPool = batch->descriptors,
                                           .descriptorSetCount = 1,
                                           .pSetLayouts = &device->pipelines.set_layout};
        result = wk_vk.AllocateDescriptorSets(device->handle, &set, &batch->sets[i]);
        VkDescriptorBufferInfo part = {batch->uniforms.handle,
                                       (VkDeviceSize)i * WK_VK_UNIFORM_BYTES, WK_VK_UNIFORM_BYTES};
        VkWriteDescriptorSet write = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                      .dstSet = batch->sets[i],
                                      .dstBinding = WK_VK_SLOTS,
                                      .descriptorCount = 1,
                                      .descriptorType = VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER,
                                      .pBufferInfo = &part};
        if (!result) wk_vk.UpdateDescriptorSets(device->handle, 1, &write, 0, NULL);
    }
    return result;
}

static VkResult create_batch(const wk_vk_device *device, wk_vk_batch *batch) {
    VkCommandPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                    .flags = VK_COMMAND_POOL_CREATE_TRANSIENT_BIT,
                                    .queueFamilyIndex = device->adapter->queue_family};
    VkResult result = wk_vk.CreateCommandPool(device->handle, &pool, NULL, &batch->pool);
    VkCommandBufferAllocateInfo commands = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                            .commandPool = batch->pool,
                                            .commandBufferCount = 1};
    VkFenceCreateInfo fence = {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    if (!result)
        result = wk_vk.AllocateCommandBuffers(device->handle, &commands, &batch->recording);
    if (!result) result = wk_vk.CreateFence(device->handle, &fence, NULL, &batch->fence);
    if (!result)
        result =
            wk_vk_create_buffer(device, &batch->staging, WK_VK_STAGING_BYTES, WK_VK_FOR_STAGING);
    if (!result)
        result =
            wk_vk_create_buffer(device, &batch->uniforms,
                                WK_VK_BATCH_COMMANDS * WK_VK_UNIFORM_BYTES, WK_VK_FOR_UNIFORMS);
    return result ? result : create_sets(device, batch);
}

VkResult wk_vk_create_batches(wk_vk_device *device) {
    VkResult result = VK_SUCCESS;
    for (int i = 0; !result && i < WK_VK_BATCHES; i++)
        result = create_batch(device, &device->batches.ring[i]);
    return result;
}

void wk_vk_destroy_batches(wk_vk_device *device) {
    for (int i = 0; i < WK_VK_BATCHES; i++) {
        wk_vk_batch *batch = &device->batches.ring[i];
        wk_vk.DestroyDescriptorPool(device->handle, batch->descriptors, NULL);
        wk_vk.DestroyFence(device->handle, batch->fence, NULL);
        wk_vk.DestroyCommandPool(device->handle, batch->pool, NULL);
        wk_vk_destroy_buffer(device, &batch->uniforms);
        wk_vk_destroy_buffer(device, &batch->staging);
    }
}

static wk_vk_batch *current(const wk_vk_job *job) {
    return &job->device->batches.ring[job->device->batches.current];
}

static void barrier(const wk_vk_batch *batch, VkPipelineStageFlags before, VkAccessFlags access) {
    VkMemoryBarrier memory = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, WRITES, access};
    wk_vk.CmdPipelineBarrier(batch->recording, STAGES, before, 0, 1, &memory, 0, NULL, 0, NULL);
}

static void record_command(const wk_vk_batch *batch, int index, VkPipelineLayout layout) {
    const wk_vk_command *command = &batch->commands[index];
    VkCommandBuffer to = batch->recording;
    switch (command->kind) {
    case WK_VK_DISPATCH:
        wk_vk.CmdBindPipeline(to, VK_PIPELINE_BIND_POINT_COMPUTE, command->dispatch.pipeline);
        wk_vk.CmdBindDescriptorSets(to, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1,
                                    &batch->sets[index], 0, NULL);
        wk_vk.CmdPushConstants(to, layout, VK_SHADER_STAGE_COMPUTE_BIT, 0,
                               command->dispatch.argument_bytes, command->dispatch.arguments);
        wk_vk.CmdDispatch(to, command->dispatch.groups[0], command->dispatch.groups[1], 1);
        break;
    case WK_VK_COPY:
        wk_vk.CmdCopyBuffer(to, command->buffers[1], command->buffers[0], 1, &command->region);
        break;
    case WK_VK_FILL: wk_vk.CmdFillBuffer(to, command->buffers[0], 0, VK_WHOLE_SIZE, command->word);
    }
}

static VkResult record(const wk_vk_device *device, const wk_vk_batch *batch) {
    VkCommandBufferBeginInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                     .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
    VkResult result = wk_vk.ResetCommandPool(device->handle, batch->pool, 0);
    if (!result) result = wk_vk.BeginCommandBuffer(batch->recording, &info);
    if (result) return result;
    for (int i = 0; i < batch->count; i++) {
        barrier(batch, STAGES, READS | WRITES);
        record_command(batch, i, device->pipelines.layout);
    }
    barrier(batch, VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT | VK_ACCESS_HOST_WRITE_BIT);
    return wk_vk.EndCommandBuffer(batch->recording);
}

/** The specification has a submission that runs out of memory change nothing. */
static VkResult try_to_submit(wk_vk_job *job) {
    wk_vk_device *device = job->device;
    wk_vk_batch *batch = current(job);
    VkSubmitInfo info = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                         .commandBufferCount = 1,
                         .pCommandBuffers = &batch->recording};
    VkResult result = record(device, batch);
    if (!result) result = wk_vk.ResetFences(device->handle, 1, &batch->fence);
    if (!result) result = wk_vk.QueueSubmit(device->queue, 1, &info, batch->fence);
    if (result) return result;
    batch->state = WK_VK_SUBMITTED;
    device->batches.current = (device->batches.current + 1) % WK_VK_BATCHES;
    return VK_SUCCESS;
}

static bool wait_for_submitted(wk_vk_job *job) {
    wk_vk_batches *batches = &job->device->batches;
    for (int i = 0; wk_vk_is_ok(job) && i < WK_VK_BATCHES; i++)
        wk_vk_wait_for(job, &batches->ring[(batches->current + i) % WK_VK_BATCHES]);
    return wk_vk_is_ok(job);
}

void wk_vk_submit(wk_vk_job *job) {
    if (!wk_vk_is_ok(job) || current(job)->state != WK_VK_FILLING) return;
    VkResult result = try_to_submit(job);
    if (wk_vk_is_out_of_memory(result)) {
        if (!wait_for_submitted(job)) return;
        wk_vk_destroy_idle_blocks(job->device);
        result = try_to_submit(job);
    }
    wk_vk_check(job, result, "submitting work");
}

bool wk_vk_wait_for(wk_vk_job *job, wk_vk_batch *batch) {
    if (!wk_vk_is_ok(job) || batch->state != WK_VK_SUBMITTED) return wk_vk_is_ok(job);
    VkDevice device = job->device->handle;
    VkResult result = wk_vk.WaitForFences(device, 1, &batch->fence, VK_TRUE, 0);
    while (result == VK_TIMEOUT) {
        wk_vk_will_block(job);
        result = wk_vk.WaitForFences(device, 1, &batch->fence, VK_TRUE, UINT64_MAX);
    }
    if (!result) batch->state = WK_VK_IDLE;
    return wk_vk_check(job, result, "waiting for work");
}

bool wk_vk_wait(wk_vk_job *job) {
    wk_vk_submit(job);
    return wait_for_submitted(job);
}

bool wk_vk_is_idle(const wk_vk_device *device) {
    for (int i = 0; i < WK_VK_BATCHES; i++)
        if (device->batches.ring[i].state != WK_VK_IDLE) return false;
    return true;
}

bool wk_vk_is_awaited(const wk_vk_device *device, VkBuffer buffer) {
    const wk_vk_batch *batch = &device->batches.ring[device->batches.current];
    for (int i = 0; batch->state == WK_VK_FILLING && i < batch->count; i++)
        for (int slot = 0; slot < WK_VK_SLOTS; slot++)
            if (batch->commands[i].buffers[slot] == buffer) return true;
    return false;
}

static bool is_full(const wk_vk_batch *batch) {
    return batch->count == WK_VK_BATCH_COMMANDS || batch->work >= WORTH_SUBMITTING;
}

wk_vk_batch *wk_vk_start_command(wk_vk_job *job, size_t staged) {
    if (!wk_vk_is_ok(job)) return NULL;
    if (is_full(current(job)) || current(job)->staged + staged > WK_VK_STAGING_BYTES)
        wk_vk_submit(job);
    wk_vk_batch *batch = current(job);
    if (!wk_vk_wait_for(job, batch)) return NULL;
    if (batch->state == WK_VK_IDLE) {
        batch->state = WK_VK_FILLING;
        batch->count = 0;
        batch->staged = 0;
        batch->work = 0;
    }
    return batch;
}

void wk_vk_finish_command(wk_vk_job *job, const wk_vk_command *command, int64_t work) {
    wk_vk_batch *batch = current(job);
    batch->commands[batch->count++] = *command;
    batch->work += work;
    if (!is_full(batch)) return;
    // The command will run in any case, so its call must not fail for want of memory. The next
    // call tries again, before it adds anything.
    VkResult result = try_to_submit(job);
    if (!wk_vk_is_out_of_memory(result)) wk_vk_check(job, result, "submitting work");
}
