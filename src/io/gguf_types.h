/** GGUF's tensor types, and the decoding of those that store their elements in blocks. */
#pragma once

#include "io/file.h"

enum { WK_GGUF_MAX_BLOCK = 256, WK_GGUF_MIN_GROUP = 16 };

/** A block, unpacked. Its elements are scale * level + minimum, where a code's level is
 *  levels[code] if the type has such a table, and otherwise code - zero. */
typedef struct {
    uint8_t codes[WK_GGUF_MAX_BLOCK];
    float scales[WK_GGUF_MAX_BLOCK / WK_GGUF_MIN_GROUP];
    float minimums[WK_GGUF_MAX_BLOCK / WK_GGUF_MIN_GROUP];
} wk_gguf_block;

struct wk_gguf_type {
    char name[8];
    uint16_t block_size, block_bytes; // 0 if they are not known
    uint16_t group_size;              // the elements that share a scale
    uint8_t bits, zero;
    void (*unpack)(wk_gguf_block *block, const uint8_t *bytes); // NULL unless wick reads its blocks
    const int8_t *levels;
    bool has_minimums;
    wk_dtype dtype; // of a type without blocks
};

/** NULL for a number that no type has. */
const wk_gguf_type *wk_gguf_type_of(uint64_t number);

// These read an entry that has blocks, through the descriptor.

/** A float32 tensor. */
wk_tensor *wk_gguf_widen(wk_ctx *c, const wk_entry *entry);

/** The uint8 codes of a matrix, and its float32 scales. Minimums are left out. */
wk_tensor *wk_gguf_codes(wk_ctx *c, const wk_entry *entry, wk_tensor **scales);
