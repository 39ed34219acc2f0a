/** A .pt2 archive, in any of the containers that PyTorch has used: one model's graph as text, its
 *  weights and its sample inputs. Any number of threads may read one. */
#pragma once

#include "io/input.h"

#include <wick/args.h>

/** A handle. Its tensors keep their memory alive without it. */
typedef struct wk_pt2 wk_pt2;

/** `model` names one of the archive's models; NULL means its only one, or that named "model". A
 *  large file is mapped copy-on-write unless `copies`, and a small one is always read. */
wk_pt2 *wk_pt2_open(wk_ctx *c, const char *path, const char *model, bool copies);
wk_pt2 *wk_pt2_open_memory(wk_ctx *c, const void *data, size_t size, const char *model);

/** For messages. */
const wk_input_file *wk_pt2_input(const wk_pt2 *archive);

/** Whether its version lets a weight be stored as the image of a quantised matrix. */
bool wk_pt2_is_quantized(const wk_pt2 *archive);

/** Fails if the archive is mapped and its file has been rewritten in place. */
bool wk_pt2_check_unchanged(wk_ctx *c, const wk_pt2 *archive);

/** The program's JSON, with a zero after it, in scratch memory that the caller may change. */
char *wk_pt2_graph_text(wk_ctx *c, const wk_pt2 *archive, size_t *size);

typedef struct {
    const char *name;
    bool is_constant; // it is kept apart from the state dict, as non-persistent buffers are too
    bool is_parameter, requires_grad;
    bool is_image; // of a quantised matrix, when it is written
    wk_tensor *tensor;
} wk_pt2_weight;

/** Sets `tensor` and `requires_grad` for each name, once for an archive. The tensors are writable
 *  leaves on the CPU that do not require grad, and belong to the context. Those that shared a
 *  storage do so again, and the same view of one storage is the same tensor. */
bool wk_pt2_read_weights(wk_ctx *c, wk_pt2 *archive, wk_pt2_weight *weights, size_t count);

/** The leaves of the sample (args, kwargs) in order, in scratch memory: writable tensors, numbers,
 *  texts and None. Fails, saying so, if the archive has no samples. */
const wk_arg *wk_pt2_sample_leaves(wk_ctx *c, const wk_pt2 *archive, size_t *count);

/** Writes the archive's model with these weights, in today's container. With a NULL path the
 *  result is a uint8 tensor of the bytes; otherwise it is NULL, and the context tells of failure.
 */
wk_tensor *wk_pt2_write(wk_ctx *c, const wk_pt2 *archive, const wk_pt2_weight *weights,
                        size_t count, const char *path);
