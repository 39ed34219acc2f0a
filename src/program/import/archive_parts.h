/** What the files that read and write a .pt2 archive share. */
#pragma once

#include "io/encoding.h"
#include "io/torch_zip.h"
#include "program/import/archive.h"

// The archive_version of a quantised program. PyTorch refuses every one but "0".
#define WK_PT2_QUANTIZED_PREFIX "wick.quantized."
#define WK_PT2_QUANTIZED_VERSION WK_PT2_QUANTIZED_PREFIX "1"

struct wk_pt2 {
    wk_object object;
    const wk_allocator *allocator;
    wk_input_file input;
    wk_arena arena;
    wk_torch_zip zip;
    const char *model;
    bool is_quantized;
    // The names of members. The weights' are either JSON or what torch.save writes.
    const char *graph, *samples, *weights[2];
};

/** The folders of the state dict and of the constants, indexed by `is_constant`, as `weights` is.
 */
extern const char *const wk_pt2_folders[2];

/** Dtypes as the schema numbers them; WK_NO_DTYPE for those that wick lacks. */
enum { WK_PT2_DTYPE_END = 36, WK_PT2_STRIDED = 7 };
extern const wk_dtype wk_pt2_dtypes[WK_PT2_DTYPE_END];

/** Refuses float8, which a checkpoint's reader widens and a graph would not expect widened. */
bool wk_pt2_check_type(wk_ctx *c, const wk_input_file *named, wk_element_type type);
