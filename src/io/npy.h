/** NumPy's .npy: a magic string, a version, a length, a Python dict of that length, the data. */
#pragma once

#include "io/codec.h"

#define WK_NPY_MAGIC "\x93NUMPY"

enum {
    WK_NPY_MAGIC_SIZE = sizeof WK_NPY_MAGIC - 1,
    WK_NPY_LENGTH_OFFSET = WK_NPY_MAGIC_SIZE + 2,
    WK_NPY_HEADER_LIMIT = 1 << 20,
    WK_NPY_ALIGNMENT = 64, // of the data
};

/** NumPy's code for a dtype, such as "f4"; NULL if it has none. */
const char *wk_npy_code(wk_dtype dtype);

/** Fills in an entry from its member, which starts with the magic string and has `size` bytes. */
bool wk_npy_read_entry(wk_ctx *c, const wk_input_file *input, uint64_t size, wk_entry *entry);

bool wk_npy_check_dtype(wk_ctx *c, const wk_contents *contents, const wk_tensor *tensor);

/** Writes all that comes before the data into an empty buffer. */
bool wk_npy_add_header(wk_ctx *c, wk_buffer *header, const wk_tensor *tensor);
