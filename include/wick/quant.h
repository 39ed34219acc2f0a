/** Low-bit weights: packing bits, quantising matrices, and multiplying by them. docs/quant.md is
 *  the guide, and defines the layouts.
 *
 *      wk_quantized *q = wk_quantize(c, weight, 4, WK_GROUP_SIZE(64));
 *      wk_tensor *y = wk_quantized_linear(c, x, q, WK_BIAS(bias));
 *
 *  A wk_quantized is a matrix whose rows are cut into groups, each with a scale and a zero: an
 *  element is scale * (code - zero), unless the matrix is rotated or has uneven levels. It is a
 *  handle like a tensor. It never changes, and threads may share it. wick/ops/quant.h declares the
 *  operators that make and use one. */
#ifndef WICK_QUANT_H
#define WICK_QUANT_H

#include <wick/io.h>
#include <wick/ops/quant.h>
#include <wick/program.h>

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

/** Whether its codes meet inputs that have been scaled and rotated. Layers and wk_dequantize see to
 *  that themselves. */
WK_API bool wk_quantized_is_rotated(const wk_quantized *weight);

/** What its parts take in a file. */
WK_API int64_t wk_quantized_bytes(const wk_quantized *weight);

/** wk_quantized_linear of one input by each of several matrices, such as attention's queries, keys
 *  and values. The results are the same, and for a few rows they come sooner, since the threads
 *  meet only once. `biases` may be NULL, and so may its items. */
WK_API wk_list *wk_quantized_linear_each(wk_ctx *c, wk_tensor *input, wk_quantized *const *weights,
                                         wk_tensor *const *biases, size_t count);

// Files. A quantised matrix is two to four tensors of a .safetensors file, and an item of
// metadata. In a GGUF file it is one tensor, of a block type that it holds exactly.

/** Whether the file has a quantised matrix of that name. */
WK_API bool wk_file_is_quantized(const wk_file *file, const char *name);

/** Whether that tensor of the file is one of the parts of such a matrix. The matrix's own name is
 *  that of its codes. */
WK_API bool wk_file_is_quantized_part(const wk_file *file, size_t index);

/** The properties that a matrix will have once it is read. */
typedef struct wk_quantized_info {
    int64_t rows, columns, bits, group_size;
    wk_dtype dtype;
    bool is_transposed, is_rotated;
} wk_quantized_info;

/** Reads only the file's header. */
WK_API bool wk_file_describe_quantized(wk_ctx *c, const wk_file *file, const char *name,
                                       wk_quantized_info *info);

/** Reads one into memory of its own. wk_get refuses its name, except in GGUF, where it widens. */
WK_API wk_quantized *wk_get_quantized(wk_ctx *c, const wk_file *file, const char *name);

/** wk_save_named, where each name has either a tensor or a quantised matrix, and NULL in the other
 *  list. Keywords: WK_METADATA. */
WK_API bool wk_save_quantized(wk_ctx *c, const char *path, const char *const *names,
                              wk_tensor *const *tensors, wk_quantized *const *weights, size_t count,
                              const wk_arg *keywords);
#define wk_save_quantized(...) WK_AFTER_6_(wk_save_quantized, __VA_ARGS__, WK_END)

// Programs

/** Writes a .pt2 file of a program whose linear layers have `bits` bits, and whose embeddings and
 *  output layer have 8. Position embeddings stay as they are. Only wick loads that file.
 *  Keywords: WK_GROUP_SIZE (32), WK_RULE ('rotated'), WK_CALIBRATION. */
WK_API bool wk_quantize_program(wk_ctx *c, const char *path, const wk_program *program,
                                int64_t bits, const wk_arg *keywords);
#define wk_quantize_program(...) WK_AFTER_4_(wk_quantize_program, __VA_ARGS__, WK_END)

/** Whether that weight is quantised. wk_get_weight then gives its image, for
 *  wk_quantized_from_image. */
WK_API bool wk_program_weight_is_quantized(const wk_program *program, size_t index);

// The steps of wk_quantize_program, for choosing each weight's bits. Both take a list with an item
// for each of the program's weights, in order.

typedef int32_t wk_matrix_kind;
enum {
    WK_MATRIX_NONE = 0, // no floating-point matrix of 32 x 32, or one that other operators read
    WK_MATRIX_LAYER = 1,
    WK_MATRIX_EMBEDDING = 2,    // which a layer may read too
    WK_MATRIX_OUTPUT_LAYER = 3, // a layer that has the shape of the longest embedding
    WK_MATRIX_POSITIONS = 4,    // an embedding whose indices depend on no input's elements
};

typedef struct wk_program_matrix {
    wk_matrix_kind kind;
    bool is_transposed; // it is [inputs, outputs], and must be quantised with WK_TRANSPOSED
    size_t first_tied;  // the index of the first weight that is the same tensor
} wk_program_matrix;

WK_API bool wk_find_program_matrices(wk_ctx *c, const wk_program *program,
                                     wk_program_matrix *matrices, size_t count);

/** NULL keeps a weight as it is, or as the first weight that is tied to it. Takes no keywords. */
WK_API bool wk_save_quantized_program(wk_ctx *c, const char *path, const wk_program *program,
                                      wk_quantized *const *matrices, size_t count,
                                      const wk_arg *keywords);
#define wk_save_quantized_program(...) WK_AFTER_5_(wk_save_quantized_program, __VA_ARGS__, WK_END)

// Keywords of wk_quantize, wk_quantized_from_parts and wk_quantize_program.

enum {
    WK_KEY_GROUP_SIZE = 0x10100,
    WK_KEY_RULE = 0x10101,
    WK_KEY_TRANSPOSED = 0x10102,
    WK_KEY_GRAM = 0x10103,
    WK_KEY_CALIBRATION = 0x10104,
    WK_KEY_GRAM_ROWS = 0x10105,
};
#define WK_CALIBRATION(path) wk_arg_text(WK_KEY_CALIBRATION, (path))
#define WK_GRAM(tensor) wk_arg_tensor(WK_KEY_GRAM, (tensor))
#define WK_GRAM_ROWS(count) wk_arg_int(WK_KEY_GRAM_ROWS, (count))
#define WK_GROUP_SIZE(value) wk_arg_int(WK_KEY_GROUP_SIZE, (value))
#define WK_RULE(name) wk_arg_text(WK_KEY_RULE, (name))
#define WK_TRANSPOSED wk_arg_bool(WK_KEY_TRANSPOSED, true)
#define WK_TRANSPOSED_IF(value) wk_arg_bool(WK_KEY_TRANSPOSED, (value))

#endif
