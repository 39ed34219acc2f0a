/** A file format. To add one, write its codec, list it in save.c and teach sniff.c its start. */
#pragma once

#include "io/file.h"
#include "io/output.h"

typedef struct {
    const char *name; // "" in a format without names
    wk_tensor *tensor;
    size_t index; // in the caller's list
} wk_named_tensor;

/** Makes tensors only when their turn comes, so that they need not all be in memory at once. `make`
 *  gives NULL for one that was given whole, and else one of the shape and dtype of its stand-in. */
typedef struct wk_late_tensors {
    wk_tensor *(*make)(wk_ctx *c, const struct wk_late_tensors *self, size_t index);
} wk_late_tensors;

/** What is to be saved. Names are distinct and keys too, and all texts are UTF-8. */
typedef struct {
    wk_text quoted_path;
    wk_named_tensor *tensors;
    size_t count;
    wk_metadata_item *metadata;
    size_t metadata_count;
    const wk_late_tensors *late; // or NULL
} wk_contents;

struct wk_codec {
    const char *name; // also the extension of one that is written
    bool has_names;

    /** Fills in the file's entries and metadata. */
    bool (*read_header)(wk_ctx *c, wk_file *file);

    /** Writes all that comes before the data, or fails if the format cannot hold the contents.
     *  Leaves the tensors in the order in which their data must follow. */
    bool (*make_header)(wk_ctx *c, wk_contents *contents, wk_buffer *header);

    /** NULL where the tensors' elements simply follow one another. */
    void (*write_data)(wk_ctx *c, wk_output_file *output, const wk_contents *contents);
};

extern const wk_codec wk_npy_codec, wk_npz_codec, wk_safetensors_codec, wk_shards_codec,
    wk_checkpoint_codec, wk_gguf_codec;

/** The codec that a file's first bytes call for; otherwise an error that says what the file is,
 *  or else that it is not `expected`. Any zip archive gives wk_npz_codec. */
const wk_codec *wk_sniff(wk_ctx *c, const wk_input_file *input, const char *expected);

/** Sets an error with "cannot save 'path': " before the reason, and returns false. */
WK_COLD WK_PRINTF(4, 5) bool wk_refuse_to_save(wk_ctx *c, const wk_contents *contents, wk_code code,
                                               const char *reason, ...);

/** wk_save_named as .safetensors, whatever the path's extension. `late` may be NULL. */
bool wk_save_safetensors(wk_ctx *c, const char *path, const char *const *names,
                         wk_tensor *const *tensors, size_t count, const wk_arg *keywords,
                         const wk_late_tensors *late);

/** Whether wk_save_named would take the path for that format. */
bool wk_is_safetensors_path(const char *path);
