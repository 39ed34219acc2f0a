/** NumPy's .npz: a zip archive of .npy files. Each member is a local header and its data; then
 *  comes a directory with a record for each, and an end record that says where that is. A number
 *  that is too large for its field is all ones there, and is given in 64 bits elsewhere (zip64). */
#pragma once

#include "io/codec.h"

#define WK_ZIP_LOCAL "PK\3\4"
#define WK_ZIP_RECORD "PK\1\2"
#define WK_ZIP_END "PK\5\6"
#define WK_ZIP_END_64 "PK\6\6"
#define WK_ZIP_LOCATOR_64 "PK\6\7"
#define WK_NPY_SUFFIX ".npy"

enum {
    // The fixed parts, in bytes.
    WK_ZIP_LOCAL_SIZE = 30,
    WK_ZIP_RECORD_SIZE = 46,
    WK_ZIP_END_SIZE = 22,
    WK_ZIP_END_64_SIZE = 56,
    WK_ZIP_LOCATOR_64_SIZE = 20,

    WK_ZIP_EXTRA_64 = 1, // the tag of the extra field that holds 64-bit numbers
    WK_ZIP_DIRECTORY_LIMIT = 100 * 1000 * 1000,
};

/** Whether a member is what macOS adds to an archive for each file. */
bool wk_zip_is_macos_fork(const char *name);

bool wk_npz_read_header(wk_ctx *c, wk_file *file);
