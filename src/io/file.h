/** An open file: what its header says, in the same terms for every format. */
#pragma once

#include "io/buffer.h"
#include "io/encoding.h"
#include "io/payload.h"
#include "io/zip_member.h"
#include "tensor/tensor.h"

#include <stdatomic.h>
#include <wick/io.h>

typedef struct wk_codec wk_codec;
typedef struct wk_gguf_type wk_gguf_type;

/** One tensor. Its bytes lie within the file. */
typedef struct {
    const char *name;
    wk_element_type type; // with WK_NO_DTYPE if it is unsupported
    struct {
        const char *description; // for a message, such as "strings"
        char code[24];           // the file's own, or its start
    } unsupported;
    wk_shape shape;
    bool column_major;
    const wk_saved_view *view;  // in a checkpoint, where it says where the data is
    const wk_gguf_type *blocks; // in GGUF, if its elements are in blocks, which widen to float32
    const wk_input_file *input; // a shard's, or the file's own
    wk_zip_member member;
    uint64_t offset, size;   // in the member's bytes
    atomic_bool is_verified; // its mapped bytes have matched the member's checksum
} wk_entry;

/** A key and its value. */
typedef struct {
    const char *key, *text;
} wk_metadata_item;

typedef struct {
    const char *name;
    wk_file *file; // retained
} wk_shard;

struct wk_file {
    wk_object object;
    const wk_allocator *allocator;
    const wk_codec *codec;
    const char *path; // while it is being opened; NULL for bytes in memory
    bool is_shard;
    wk_input_file input;
    wk_buffer header;   // names and metadata point into it
    wk_buffer entries;  // of wk_entry, in the header's order
    wk_buffer by_name;  // of pointers to those, sorted
    wk_buffer metadata; // of wk_metadata_item, sorted by key
    wk_buffer shards;   // of wk_shard, for an index or the first part of a split GGUF model
    wk_arena arena;     // a checkpoint's names and state, or GGUF's names and metadata
    const wk_state *state;
};

WK_INLINE wk_entry *wk_entries(const wk_file *file) { return (wk_entry *)file->entries.data; }
WK_INLINE size_t wk_entry_count(const wk_file *file) {
    return file->entries.size / sizeof(wk_entry);
}

WK_INLINE wk_shard *wk_shards(const wk_file *file) { return (wk_shard *)file->shards.data; }
WK_INLINE size_t wk_shard_count(const wk_file *file) {
    return file->shards.size / sizeof(wk_shard);
}

/** Opens a shard that an index names. The caller owns the reference, which is not in the scope. */
wk_file *wk_open_shard(wk_ctx *c, const char *path);

/** The shard of that name in the file's own folder, which is opened if it is new. The name must
 *  last as long as the file. */
const wk_file *wk_shard_named(wk_ctx *c, wk_file *index, const char *name);

/** Adds `data_start` to the entries' offsets. Fails if entries overlap or pass the end of the file,
 *  or leave bytes unused without `allows_gaps`. Offsets and sizes must be below 2^63. */
bool wk_place_entries(wk_ctx *c, wk_file *file, uint64_t data_start, bool allows_gaps);

/** The bytes that an entry's type and shape take in a file; 0 if the type is unsupported. False if
 * no tensor can be so large. */
bool wk_measure_entry(const wk_entry *entry, uint64_t *size);

/** Gives an entry a type that no tensor has. Such an entry is listed, and only reading it fails.
 *  `description` may be NULL. */
void wk_mark_unsupported(wk_entry *entry, const char *code, const char *description);

/** Like wk_get_copy, but a quantised matrix's name gives its packed codes instead of an error. */
wk_tensor *wk_get_stored(wk_ctx *c, const wk_file *file, const char *name);

/** The item of metadata for the quantised matrix named by the first `length` bytes of `name`, or
 * NULL. */
const wk_metadata_item *wk_quantized_metadata(const wk_file *file, const char *name, size_t length);

/** Makes names and keys quick to find, and refuses any that comes twice. */
bool wk_index_file(wk_ctx *c, wk_file *file);

/** Sorts metadata by key. Returns a key that comes twice, or NULL. */
const char *wk_sort_metadata(wk_metadata_item *metadata, size_t count);
