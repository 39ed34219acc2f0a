/** Zip's CRC-32. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/** Updates a running checksum with more bytes. The first call passes 0. */
uint32_t wk_crc32(uint32_t checksum, const void *bytes, size_t size);

/** wk_crc32(0, bytes, size), computed on up to `threads` threads. */
uint32_t wk_crc32_parallel(int threads, const void *bytes, size_t size);
