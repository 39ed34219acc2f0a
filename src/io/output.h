/** A file that takes the place of another all at once, or not at all. */
#pragma once

#include "base/context.h"

typedef struct wk_output_file wk_output_file;

/** Starts a temporary file beside the one that `path` leads to. The result lasts until the scope
 *  is dropped, and must be given to wk_output_finish before that. With a NULL path the bytes
 *  are kept in memory instead. */
wk_output_file *wk_output_start(wk_ctx *c, const char *path);

/** Other threads may run meanwhile, so `bytes` must be private or pinned. */
bool wk_output_write(wk_ctx *c, wk_output_file *output, const void *bytes, size_t size);

/** The bytes written so far. */
uint64_t wk_output_size(const wk_output_file *output);

/** Those bytes as a uint8 tensor in the scope, or NULL if there is a path. */
wk_tensor *wk_output_bytes(const wk_output_file *output);

/** Makes later writes update the CRC-32 at `checksum`. NULL stops that. */
void wk_output_checksum_into(wk_output_file *output, uint32_t *checksum);

/** Overwrites a few bytes, which must all have come from one call of wk_output_write. */
bool wk_output_overwrite(wk_ctx *c, wk_output_file *output, uint64_t offset, const void *bytes,
                         size_t size);

/** Puts the new file in place, or deletes it if an error is pending or arises. */
bool wk_output_finish(wk_ctx *c, wk_output_file *output);

/** Deletes the new file, in place of wk_output_finish. Passes NULL on. */
void wk_output_discard(wk_output_file *output);
