/** What torch.save writes: a pickle and the storages that it refers to, in a zip archive or, before
 *  PyTorch 1.6, one after another. */
#pragma once

#include "io/codec.h"
#include "io/pickle.h"

/** Whether a file's first bytes are those of the format from before PyTorch 1.6. */
bool wk_is_legacy_checkpoint(const unsigned char *start, size_t size);

/** Reads all but the tensors' data into the arena. Their views refer to `input`. */
const wk_state *wk_read_checkpoint(wk_ctx *c, wk_arena *arena, const wk_input_file *input);

/** Writes the zip format. With a NULL path, returns a uint8 tensor of the bytes. */
wk_tensor *wk_write_checkpoint(wk_ctx *c, const wk_contents *contents, const char *path,
                               const wk_state *root);
