/** Tensors in files: .npy, .npz, .safetensors and the index of a sharded model. docs/files.md has
 *  the details and the limits.
 *
 *      wk_file *file = wk_open(c, "model.safetensors");
 *      for (size_t i = 0; i < wk_file_count(file); i++) puts(wk_file_name(file, i));
 *      wk_save(c, "out.npy", wk_sin(c, wk_get(c, file, "wte.weight")));
 *
 *  As with operators, a macro of the function's name makes `keywords` optional. */
#ifndef WICK_IO_H
#define WICK_IO_H

#include <wick/args.h>
#include <wick/types.h>

/** An open file of tensors. Any number of threads may read one. */
typedef struct wk_file wk_file;

// Reading

/** Checks a file's header and maps the file read-only. Its content decides the format, whatever
 *  its name. The handle holds a file descriptor, and one for each shard, until it is dropped.
 *  Takes no keywords. */
WK_API wk_file *wk_open(wk_ctx *c, const char *path, const wk_arg *keywords);
#define wk_open(...) WK_AFTER_2_(wk_open, __VA_ARGS__, WK_END)

/** The read-only tensor of that name; a NULL name means the file's only tensor.
 *
 *  It lies in the mapping where it can, and may outlive the handle. While it lives the file must
 *  not be rewritten in place: that changes the tensor, or kills the process. Deleting the file or
 *  replacing it, as wk_save does, is safe. A member of a .npz is read once here, for its checksum.
 *
 *  Two kinds of entry are listed and yet are errors here: one whose elements no tensor can hold,
 *  such as strings (WK_EFORMAT), and a quantised matrix (WK_EDTYPE), which wk_get_quantized reads.
 */
WK_API wk_tensor *wk_get(wk_ctx *c, const wk_file *file, const char *name);

/** The same as a writable tensor with memory of its own. It is read without the mapping, so a
 *  file that is cut short or rewritten meanwhile is an error and no worse. */
WK_API wk_tensor *wk_get_copy(wk_ctx *c, const wk_file *file, const char *name);

/** Whether the file, or a shard, was cut short or rewritten in place since it was opened. If not,
 *  what was computed from its mapped tensors can be trusted. Safe in a signal handler. */
WK_API bool wk_file_has_changed(const wk_file *file);

// What a file holds. None of these reads tensor data. For a NULL file or an index past the last
// they give 0, false, NULL or WK_NO_DTYPE. Pointers are valid while the handle lives.

/** "npy", "npz", "safetensors" or "shards". */
WK_API const char *wk_file_format(const wk_file *file);

/** The names of the files that an index has opened, which lie in its own folder. */
WK_API const char *wk_file_shard_name(const wk_file *file, size_t index);

/** False for a format that holds one tensor and no name for it. That tensor is listed as "". */
WK_API bool wk_file_has_names(const wk_file *file);

/** Tensors are numbered in the order of the file's header. Names are UTF-8. */
WK_API size_t wk_file_count(const wk_file *file);
WK_API const char *wk_file_name(const wk_file *file, size_t index);

/** The index of that name, or -1, which is no error. */
WK_API int64_t wk_file_find(const wk_file *file, const char *name);

/** The dtype and shape that wk_get gives. The dtype is WK_NO_DTYPE for elements that no tensor can
 *  hold. Under a quantised matrix's name they are those of its packed codes. */
WK_API wk_dtype wk_file_dtype(const wk_file *file, size_t index);
WK_API size_t wk_file_ndim(const wk_file *file, size_t index);
WK_API const int64_t *wk_file_sizes(const wk_file *file, size_t index);

/** PyTorch's name for the type of the elements in the file, and the bytes that they take. The
 *  name is the dtype's, except for types such as "float8_e5m2", which are read as bfloat16.
 *  A type that wick does not read has the file's own name for it, such as "F4" or "<U3". */
WK_API const char *wk_file_stored_type(const wk_file *file, size_t index);
WK_API uint64_t wk_file_stored_bytes(const wk_file *file, size_t index);

/** The keys of the file's metadata, sorted, and the text under one of them or NULL. */
WK_API const char *wk_file_metadata_key(const wk_file *file, size_t index);
WK_API const char *wk_file_metadata(const wk_file *file, const char *key);

/** Starts the keys that describe quantised matrices. wk_save_quantized writes those itself, so
 * leave them out when copying metadata. */
#define WK_QUANTIZED_KEY_PREFIX "wick.quantized:"

// Writing. The path's extension chooses the format. Tensors may have any strides. The new file
// takes the old one's place only once it is whole and on the disk, so a failure changes nothing.

/** Saves one tensor, as .npy. Takes no keywords. */
WK_API bool wk_save(wk_ctx *c, const char *path, wk_tensor *tensor, const wk_arg *keywords);
#define wk_save(...) WK_AFTER_3_(wk_save, __VA_ARGS__, WK_END)

/** Saves `count` tensors under distinct UTF-8 names, as .safetensors or .npz.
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

/** The keys of files start far above those of operators. */
enum { WK_KEY_METADATA_KEY = 0x10000, WK_KEY_METADATA_TEXT = 0x10001 };

/** One item of metadata, as two keywords in a row. Repeat it for more. */
#define WK_METADATA(key, text) \
    wk_arg_text(WK_KEY_METADATA_KEY, (key)), wk_arg_text(WK_KEY_METADATA_TEXT, (text))

#endif
