/** Low-bit weights: packing bits, quantising matrices, and multiplying by them. docs/quant.md is
 *  the guide, and defines the layouts.
 *
 *      wk_quantized *q = wk_quantize(c, weight, 4, WK_GROUP_SIZE(64));
 *      wk_tensor *y = wk_quantized_linear(c, x, q, WK_BIAS(bias));
 *
 *  A wk_quantized is a matrix whose rows are cut into groups, each with a scale and a zero: an
 *  element is scale * (code - zero). It is a handle like a tensor. It never changes, and threads
 *  may share it. wick/ops/quant.h declares the operators that make and use one. */
#ifndef WICK_QUANT_H
#define WICK_QUANT_H

#include <wick/io.h>
#include <wick/ops/quant.h>

// Packing values of 1 to 7 bits, byte for byte as torchao does.
//
// `block` is 8, 16, 32, 64 or 128 values; or 4 for an even number of bits, or 2 for 4 bits. `count`
// is that of the values, and they take count * bits / 8 bytes. The two buffers must not overlap.
// These return false, and write nothing, unless the count is a whole number of such blocks.

/** Only the low `bits` bits of each value are kept. */
WK_API bool wk_pack_uint8(uint8_t *packed, const uint8_t *values, size_t count, int32_t bits,
                          int32_t block);
WK_API bool wk_unpack_uint8(uint8_t *values, const uint8_t *packed, size_t count, int32_t bits,
                            int32_t block);

/** The same for values from -2^(bits-1) to 2^(bits-1) - 1, which are stored from 0 up. */
WK_API bool wk_pack_int8(uint8_t *packed, const int8_t *values, size_t count, int32_t bits,
                         int32_t block);
WK_API bool wk_unpack_int8(int8_t *values, const uint8_t *packed, size_t count, int32_t bits,
                           int32_t block);

// Properties of a quantised matrix. For NULL they are 0, false or WK_NO_DTYPE.

WK_API int64_t wk_quantized_rows(const wk_quantized *weight);
WK_API int64_t wk_quantized_columns(const wk_quantized *weight);
WK_API int64_t wk_quantized_bits(const wk_quantized *weight);
WK_API int64_t wk_quantized_group_size(const wk_quantized *weight);
WK_API wk_dtype wk_quantized_dtype(const wk_quantized *weight);

/** Whether it is the transpose of the tensor that it was made from. Files and images keep this. It
 *  changes no other function: the rows are always the outputs. */
WK_API bool wk_quantized_is_transposed(const wk_quantized *weight);

/** What its codes, scales and zeros take in a file. */
WK_API int64_t wk_quantized_bytes(const wk_quantized *weight);

// Files. A quantised matrix is two or three tensors of a .safetensors file, and an item of
// metadata.

/** Whether the file has a quantised matrix of that name. */
WK_API bool wk_file_is_quantized(const wk_file *file, const char *name);

/** Whether that tensor of the file is one of the parts of such a matrix. The matrix's own name is
 *  that of its codes. */
WK_API bool wk_file_is_quantized_part(const wk_file *file, size_t index);

/** Reads one into memory of its own. wk_get refuses its name. */
WK_API wk_quantized *wk_get_quantized(wk_ctx *c, const wk_file *file, const char *name);

/** wk_save_named, where each name has either a tensor or a quantised matrix, and NULL in the other
 *  list. Keywords: WK_METADATA. */
WK_API bool wk_save_quantized(wk_ctx *c, const char *path, const char *const *names,
                              wk_tensor *const *tensors, wk_quantized *const *weights, size_t count,
                              const wk_arg *keywords);
#define wk_save_quantized(...) WK_AFTER_6_(wk_save_quantized, __VA_ARGS__, WK_END)

// Keywords of wk_quantize and wk_quantized_from_parts.

enum { WK_KEY_GROUP_SIZE = 0x10100, WK_KEY_RULE = 0x10101, WK_KEY_TRANSPOSED = 0x10102 };
#define WK_GROUP_SIZE(value) wk_arg_int(WK_KEY_GROUP_SIZE, (value))
#define WK_RULE(name) wk_arg_text(WK_KEY_RULE, (name))
#define WK_TRANSPOSED wk_arg_bool(WK_KEY_TRANSPOSED, true)
#define WK_TRANSPOSED_IF(value) wk_arg_bool(WK_KEY_TRANSPOSED, (value))

#endif
