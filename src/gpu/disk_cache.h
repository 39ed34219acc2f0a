/** Compiled kernels, kept between processes in $WICK_CACHE_DIR, or else in wick/ under
 *  $XDG_CACHE_HOME or ~/.cache. An empty WICK_CACHE_DIR turns that off. Nothing here is an error:
 *  an entry that is damaged or cannot be written is only compiled again. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/** Updates a running hash with more bytes. The first call passes 0. */
uint64_t wk_hash_bytes(uint64_t hash, const void *bytes, size_t size);

/** The entry stored under a key, for the caller to free(); NULL if it is missing or damaged. The
 *  key must name everything that the contents depend on; a long source text goes in as its hash. */
void *wk_disk_cache_load(const char *key, size_t *size);

/** Other processes see the old entry or the new one, whole. */
void wk_disk_cache_store(const char *key, const void *contents, size_t size);
