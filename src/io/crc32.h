/** Zip's CRC-32. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/** Carries a checksum on over more bytes. Start from 0. */
uint32_t wk_crc32(uint32_t checksum, const void *bytes, size_t size);

/** wk_crc32 from 0, on up to `threads` threads. */
uint32_t wk_crc32_parallel(int threads, const void *bytes, size_t size);
