/** Tensors in files: .npy, .npz, .safetensors, GGUF, the checkpoints of torch.save and the index of
 *  a sharded model. docs/files.md has the details and the limits.
 *
 *      wk_file *file = wk_open(c, "model.safetensors");
 *      for (size_t i = 0; i < wk_file_count(file); i++) puts(wk_file_name(file, i));
 *      wk_save(c, "out.npy", wk_sin(c, wk_get(c, file, "wte.weight")));
 *
 *  As with operators, a macro of the function's name makes `keywords` optional. */
#ifndef WICK_IO_H
#define WICK_IO_H

#include <wick/args.h>
#include <wick/keywords.h>
#include <wick/types.h>

/** An open file of tensors. Any number of threads may read one. */
typedef struct wk_file wk_file;

// Reading

/** Checks a file's header and maps the file read-only. Its content decides the format, whatever
 *  its name. The handle holds a file descriptor, and one for each shard, until it is dropped.
 *  Takes no keywords. */
WK_API wk_file *wk_open(wk_ctx *c, const char *path, const wk_arg *keywords);
#define wk_open(...) WK_AFTER_2_(wk_open, __VA_ARGS__, WK_END)

/** The same for a file's bytes, which must outlive the handle. Its tensors are always copies. */
WK_API wk_file *wk_open_memory(wk_ctx *c, const void *data, size_t size, const wk_arg *keywords);
#define wk_open_memory(...) WK_AFTER_3_(wk_open_memory, __VA_ARGS__, WK_END)

/** The read-only tensor of that name; a NULL name means the file's only tensor.
 *
 *  It lies in the mapping where it can, and may outlive the handle. While it lives the file must
 *  not be rewritten in place: that changes the tensor, or kills the process. Deleting the file or
 *  replacing it, as wk_save does, is safe. A member of a zip is read once here, for its checksum.
 *
 *  Two kinds of entry are listed and yet are errors here: one whose elements no tensor can hold,
 *  such as strings (WK_EFORMAT), and a quantised matrix (WK_EDTYPE), which wk_get_quantized reads.
 *  GGUF's block types widen to float32, whether or not they are quantised matrices. */
WK_API wk_tensor *wk_get(wk_ctx *c, const wk_file *file, const char *name);

/** The same as a writable tensor with memory of its own. It is read without the mapping, so a
 *  file that is cut short or rewritten meanwhile is an error and no worse. */
WK_API wk_tensor *wk_get_copy(wk_ctx *c, const wk_file *file, const char *name);

/** Gives `take` each tensor in turn, with its index, until it returns false. Tensors that shared a
 *  storage in a checkpoint do so again. Each is dropped after its call, unless it is claimed.
 *  Keywords: WK_COPY for tensors like wk_get_copy's rather than wk_get's, and WK_DEVICE. */
WK_API bool wk_get_each(wk_ctx *c, const wk_file *file,
                        bool (*take)(wk_ctx *c, void *state, size_t index, wk_tensor *tensor),
                        void *state, const wk_arg *keywords);
#define wk_get_each(...) WK_AFTER_4_(wk_get_each, __VA_ARGS__, WK_END)

/** Whether the file, or a shard, was cut short or rewritten in place since it was opened. If not,
 *  what was computed from its mapped tensors can be trusted. Safe in a signal handler. */
WK_API bool wk_file_has_changed(const wk_file *file);

// What a file holds. None of these reads tensor data. For a NULL file or an index past the last
// they give 0, false, NULL or WK_NO_DTYPE. Pointers are valid while the handle lives.

/** "npy", "npz", "safetensors", "gguf", "checkpoint" or "shards". */
WK_API const char *wk_file_format(const wk_file *file);

/** The names of the files that an index, or the first part of a split GGUF model, has opened. They
 *  lie in its own folder. */
WK_API const char *wk_file_shard_name(const wk_file *file, size_t index);

/** False for a file that holds one tensor and no name for it. That tensor is listed as "". */
WK_API bool wk_file_has_names(const wk_file *file);

/** Tensors are numbered in the order of the file's header. Names are UTF-8. In a checkpoint they
 *  are the keys and positions that lead to each tensor, as in "optimizer.state.0.exp_avg". */
WK_API size_t wk_file_count(const wk_file *file);
WK_API const char *wk_file_name(const wk_file *file, size_t index);

/** The index of that name, or -1, which is no error. */
WK_API int64_t wk_file_find(const wk_file *file, const char *name);

/** The dtype and shape that wk_get gives. The dtype is WK_NO_DTYPE for elements that no tensor can
 *  hold. Under a quantised matrix's name they are those of its packed codes, except in GGUF. */
WK_API wk_dtype wk_file_dtype(const wk_file *file, size_t index);
WK_API size_t wk_file_ndim(const wk_file *file, size_t index);
WK_API const int64_t *wk_file_sizes(const wk_file *file, size_t index);

/** PyTorch's name for the type of the elements in the file, and the bytes that they take. The
 *  name is the dtype's, except for types such as "float8_e5m2", which are read as bfloat16.
 *  GGUF's block types, and types that wick does not read, have the file's own name, such as "Q4_K",
 *  "F4" or "<U3". */
WK_API const char *wk_file_stored_type(const wk_file *file, size_t index);
WK_API uint64_t wk_file_stored_bytes(const wk_file *file, size_t index);

/** The keys of the file's metadata, sorted, and the text under one of them or NULL. GGUF's
 *  numbers, booleans and arrays are given as JSON. */
WK_API const char *wk_file_metadata_key(const wk_file *file, size_t index);
WK_API const char *wk_file_metadata(const wk_file *file, const char *key);

/** Starts the keys that describe quantised matrices. wk_save_quantized writes those itself, so
 * leave them out when copying metadata. */
#define WK_QUANTIZED_KEY_PREFIX "wick.quantized:"

// Writing. The path's extension chooses the format. Tensors may have any strides. The new file
// takes the old one's place only once it is whole and on the disk, so a failure changes nothing.

/** Saves one tensor, as .npy or a checkpoint: .pt, .pth, .ckpt or .bin. Takes no keywords. */
WK_API bool wk_save(wk_ctx *c, const char *path, wk_tensor *tensor, const wk_arg *keywords);
#define wk_save(...) WK_AFTER_3_(wk_save, __VA_ARGS__, WK_END)

/** Saves `count` tensors under distinct UTF-8 names, as .safetensors, .npz or a checkpoint.
 *  Keywords: WK_METADATA, which only .safetensors can hold.
 *
 *      const char *names[] = {"weight", "bias"};
 *      wk_save_named(c, "a.safetensors", names, WK_TENSORS(w, b), WK_METADATA("format", "pt")); */
WK_API bool wk_save_named(wk_ctx *c, const char *path, const char *const *names,
                          wk_tensor *const *tensors, size_t count, const wk_arg *keywords);
#define wk_save_named(...) WK_AFTER_5_(wk_save_named, __VA_ARGS__, WK_END)

/** For the handler of a signal that ends the program: removes the temporary files of the saves in
 *  progress, which then fail. Where a temporary file needs no name, as on most of Linux's local
 *  file systems, nothing is ever left and this does nothing. */
WK_API void wk_abandon_saves(void);

// Nested state: all that a checkpoint holds

typedef int32_t wk_state_type;
enum {
    // These have a `value`.
    WK_STATE_VALUE = 1,  // None, a bool, a number or a dtype
    WK_STATE_TENSOR = 2, // the tensor to save; when read, its index in the file, as an integer
    // These have `count` bytes. When read, a zero follows them.
    WK_STATE_TEXT = 3,
    WK_STATE_BYTES = 4,
    WK_STATE_BYTEARRAY = 5,
    WK_STATE_LONG = 6,   // an integer beyond int64_t, in little-endian two's complement
    WK_STATE_DEVICE = 7, // its name, such as "cuda:0"
    // These have `count` items.
    WK_STATE_TUPLE = 8,
    WK_STATE_SIZE = 9,
    WK_STATE_LIST = 10,
    WK_STATE_SET = 11,
    WK_STATE_FROZENSET = 12, // cannot be saved
    // In these, keys and values alternate among the items.
    WK_STATE_DICT = 13,
    WK_STATE_ORDERED_DICT = 14,
    WK_STATE_COUNTER = 15,
};

/** A node of a tree. Several containers may hold the same node, but none holds itself. */
typedef struct wk_state {
    wk_state_type type;
    bool requires_grad; // for a tensor. One that is read does not until you say so.
    wk_arg value;
    size_t count;
    const char *bytes;
    const struct wk_state *const *items;
    const struct wk_state *attributes; // an OrderedDict's, such as _metadata: a dict or NULL
} wk_state;

/** A checkpoint's tree, valid while the handle lives. NULL for any other format. */
WK_API const wk_state *wk_file_state(const wk_file *file);

/** Saves a checkpoint that torch.load(weights_only=True) reads, whatever the path's extension.
 *  Tensors that share memory will do so again. Takes no keywords. */
WK_API bool wk_save_state(wk_ctx *c, const char *path, const wk_state *state,
                          const wk_arg *keywords);
#define wk_save_state(...) WK_AFTER_3_(wk_save_state, __VA_ARGS__, WK_END)

/** The bytes of that file, as a uint8 tensor. */
WK_API wk_tensor *wk_state_bytes(wk_ctx *c, const wk_state *state);

/** The keys of files start far above those of operators. */
enum { WK_KEY_METADATA_KEY = 0x10000, WK_KEY_METADATA_TEXT = 0x10001 };

/** One item of metadata, as two keywords in a row. Repeat it for more. */
#define WK_METADATA(key, text) \
    wk_arg_text(WK_KEY_METADATA_KEY, (key)), wk_arg_text(WK_KEY_METADATA_TEXT, (text))

#endif
