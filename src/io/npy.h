/** NumPy's .npy: a magic string, a version, a length, a Python dict of that length, the data. */
#pragma once

#include "io/codec.h"

#define WK_NPY_MAGIC "\x93NUMPY"

enum {
    WK_NPY_MAGIC_SIZE = sizeof WK_NPY_MAGIC - 1,
    WK_NPY_LENGTH_OFFSET = WK_NPY_MAGIC_SIZE + 2,
    WK_NPY_HEADER_LIMIT = 1 << 20,
};

/** NumPy's code for a dtype, such as "f4"; NULL if it has none. */
const char *wk_npy_code(wk_dtype dtype);

bool wk_npy_read_header(wk_ctx *c, wk_file *file);
