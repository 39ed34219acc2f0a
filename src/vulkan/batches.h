/** Commands are gathered in batches, which go to the queue when they are full or are waited for. A
 *  barrier precedes each command, so they take effect in order.
 *
 *  The driver sees a batch only when it is submitted. If it has no memory then, the batch stays as
 *  it is and goes with a later call, so no work is lost. */
#pragma once

#include "vulkan/buffer.h"
#include "vulkan/pipelines.h"

enum {
    WK_VK_BATCHES = 3, // one is filled while the others run
    WK_VK_BATCH_COMMANDS = 64,
    WK_VK_UNIFORM_BYTES = 768, // for one command
    WK_VK_STAGING_BYTES = 4 << 20,
};

typedef struct {
    enum { WK_VK_DISPATCH, WK_VK_COPY, WK_VK_FILL } kind;
    VkBuffer buffers[WK_VK_SLOTS]; // all that it uses; for a copy, the target and the source
    union {
        struct {
            VkPipeline pipeline;
            uint32_t groups[2], argument_bytes;
            char arguments[WK_VK_ARGUMENT_BYTES];
        } dispatch;
        VkBufferCopy region;
        uint32_t word; // to fill the whole buffer with
    };
} wk_vk_command;

typedef struct {
    enum { WK_VK_IDLE, WK_VK_FILLING, WK_VK_SUBMITTED } state;
    wk_vk_command commands[WK_VK_BATCH_COMMANDS];
    VkCommandPool pool;
    VkCommandBuffer recording;
    VkFence fence;
    VkDescriptorPool descriptors;
    VkDescriptorSet sets[WK_VK_BATCH_COMMANDS]; // each with its part of `uniforms`
    wk_vk_buffer uniforms, staging;
    int count;     // of commands
    size_t staged; // bytes
    int64_t work;
} wk_vk_batch;

typedef struct {
    wk_vk_batch ring[WK_VK_BATCHES];
    int current;
} wk_vk_batches;

VkResult wk_vk_create_batches(wk_vk_device *device);
void wk_vk_destroy_batches(wk_vk_device *device);

/** The batch that has room for one command, and that many bytes for staging; or NULL. */
wk_vk_batch *wk_vk_start_command(wk_vk_job *job, size_t staged);

/** Adds a command to that batch. `work` is roughly the elements that it touches. */
void wk_vk_finish_command(wk_vk_job *job, const wk_vk_command *command, int64_t work);

/** Submits the batch that is being filled. */
void wk_vk_submit(wk_vk_job *job);

/** Waits for one batch that has been submitted. */
bool wk_vk_wait_for(wk_vk_job *job, wk_vk_batch *batch);

/** Submits, and waits for everything. */
bool wk_vk_wait(wk_vk_job *job);

bool wk_vk_is_idle(const wk_vk_device *device);

/** Whether a command that is yet to be submitted uses the buffer. */
bool wk_vk_is_awaited(const wk_vk_device *device, VkBuffer buffer);
