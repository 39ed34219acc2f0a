/** Getting data into and out of tensors, and asking what they are. Operators are in wick/ops.h. */
#ifndef WICK_TENSOR_H
#define WICK_TENSOR_H

#include <wick/args.h>
#include <wick/types.h>

// Numbers. These 0-d tensors promote as Python's numbers do: an int32 tensor times wk_float(c, 2)
// is float32, where a 0-d float64 tensor would make it float64. They are read-only.

WK_API wk_tensor *wk_bool(wk_ctx *c, bool value);
WK_API wk_tensor *wk_int(wk_ctx *c, int64_t value);
WK_API wk_tensor *wk_uint(wk_ctx *c, uint64_t value);
WK_API wk_tensor *wk_float(wk_ctx *c, double value);
WK_API wk_tensor *wk_complex(wk_ctx *c, double real, double imaginary);

/** The dtype of a + b. WK_NO_DTYPE and an error if there is none. */
WK_API wk_dtype wk_result_type(wk_ctx *c, wk_tensor *a, wk_tensor *b);

// Data in

/** A new CPU tensor with a copy of `data`, which holds its elements in row-major order.
 *
 *      wk_from_data(c, (float[]){1, 2, 3, 4, 5, 6}, WK_FLOAT32, WK_LIST(2, 3)); */
WK_API wk_tensor *wk_from_data(wk_ctx *c, const void *data, wk_dtype dtype, const int64_t *sizes,
                               size_t ndim);

enum { WK_READ_ONLY = 1 };

/** A CPU tensor on your memory, with no copy.
 *
 *  `data` is aligned for the dtype (for a complex one, for its parts). `strides` counts elements
 *  and has none below 0; NULL means row-major. `flags` is 0 or WK_READ_ONLY, with which no
 *  operator writes to the memory. `deleter`, unless NULL, is called once with `state`, on the
 *  thread that drops the last view. If this call fails it is not called. */
WK_API wk_tensor *wk_from_blob(wk_ctx *c, void *data, wk_dtype dtype, const int64_t *sizes,
                               size_t ndim, const int64_t *strides, uint32_t flags,
                               void (*deleter)(void *state), void *state);

// Data out

/** Copies the elements to `target` in row-major order, converted to `dtype`. It is an error if
 *  they take more than `capacity` bytes. */
WK_API bool wk_read(wk_ctx *c, wk_tensor *tensor, wk_dtype dtype, void *target, size_t capacity);

/** The only element of a tensor, exactly: of kind BOOL, INT, UINT, FLOAT or COMPLEX. */
WK_API bool wk_item(wk_ctx *c, wk_tensor *tensor, wk_arg *value);

/** The same, converted; a fraction is truncated. 0 and an error if the value does not fit. */
WK_API double wk_item_float(wk_ctx *c, wk_tensor *tensor);
WK_API int64_t wk_item_int(wk_ctx *c, wk_tensor *tensor);

/** The first element's address on the tensor's device; NULL for NULL. It stays valid while the
 *  tensor lives and its memory is not grown by out=. */
WK_API const void *wk_data(const wk_tensor *tensor);

/** The same, for writing. NULL and an error if the tensor is read-only. */
WK_API void *wk_mutable_data(wk_ctx *c, wk_tensor *tensor);

/** Writes the tensor as PyTorch prints it, with "..." in place of the middle of one that has over
 *  1000 elements. Like snprintf, returns the full length and writes at most `capacity` bytes,
 *  ending in a zero. */
WK_API size_t wk_format(wk_ctx *c, wk_tensor *tensor, char *text, size_t capacity);

/** Writes that text and a newline to standard output. */
WK_API bool wk_print(wk_ctx *c, wk_tensor *tensor);

// Properties. For a NULL tensor they are 0, false, NULL, WK_NO_DTYPE or WK_NO_DEVICE.

WK_API wk_dtype wk_dtype_of(const wk_tensor *tensor);
WK_API wk_device wk_device_of(const wk_tensor *tensor);
WK_API size_t wk_ndim(const wk_tensor *tensor);
WK_API int64_t wk_numel(const wk_tensor *tensor);

/** wk_ndim values each, valid while the tensor lives. Strides count elements. */
WK_API const int64_t *wk_sizes(const wk_tensor *tensor);
WK_API const int64_t *wk_strides(const wk_tensor *tensor);

/** One of them; a negative `dim` counts from the end. 0 and an error if it is out of range. */
WK_API int64_t wk_size(wk_ctx *c, const wk_tensor *tensor, int64_t dim);
WK_API int64_t wk_stride(wk_ctx *c, const wk_tensor *tensor, int64_t dim);

/** Elements between the start of the memory and the tensor's first element. */
WK_API int64_t wk_storage_offset(const wk_tensor *tensor);

/** The size of the memory that the tensor and its views share. */
WK_API size_t wk_storage_bytes(const wk_tensor *tensor);

/** Whether the elements lie without gaps in that order, such as WK_CONTIGUOUS_FORMAT. */
WK_API bool wk_is_contiguous(const wk_tensor *tensor, wk_memory_format format);
WK_API bool wk_is_read_only(const wk_tensor *tensor);

/** The tensor that this is a view of, borrowed from it; NULL if it is no view. */
WK_API wk_tensor *wk_base(const wk_tensor *tensor);

/** Counts the writes through wick to the tensor's memory, by way of any view. */
WK_API uint64_t wk_write_count(const wk_tensor *tensor);

// Lists of results. Their tensors are borrowed from the list; WK_KEEP or wk_retain keeps one.

/** A list of these tensors: wk_list_of(c, WK_TENSORS(x, y)). */
WK_API wk_list *wk_list_of(wk_ctx *c, wk_tensor *const *items, size_t count);

WK_API size_t wk_list_count(const wk_list *list);
WK_API wk_tensor *const *wk_list_items(const wk_list *list);

/** A negative index counts from the end. NULL and an error if it is out of range. */
WK_API wk_tensor *wk_list_at(wk_ctx *c, const wk_list *list, int64_t index);

/** Passes a list on to an operator that takes one: wk_cat(c, WK_ITEMS(parts)). Evaluates its
 *  argument twice. */
#define WK_ITEMS(list) wk_list_items(list), wk_list_count(list)

#endif
