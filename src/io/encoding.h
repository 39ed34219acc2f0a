/** How elements lie in a file, and their conversion to what a tensor holds. */
#pragma once

#include "base/context.h"
#include "base/dtype.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "files are mapped as little-endian");

typedef enum {
    WK_AS_IN_MEMORY,
    WK_BIG_ENDIAN,
    WK_ANY_BYTE_BOOL, // kernels rely on 0 and 1, which a file cannot promise
    // The rest widen to bfloat16, which holds each of their values exactly.
    WK_FLOAT8_E4M3FN,
    WK_FLOAT8_E4M3FNUZ,
    WK_FLOAT8_E5M2,
    WK_FLOAT8_E5M2FNUZ,
    WK_FLOAT8_E8M0FNU,
} wk_encoding;

typedef struct {
    wk_dtype dtype; // once decoded
    wk_encoding encoding;
} wk_element_type;

/** PyTorch's name for the type in the file, and its size there. */
const char *wk_stored_name(wk_element_type type);
int64_t wk_stored_size(wk_element_type type);

/** Decodes in place: `data` starts with `count` stored elements and has room for decoded ones.
 *  Other threads may run meanwhile, so it must be private. */
void wk_decode(wk_ctx *c, wk_element_type type, void *data, size_t count);
