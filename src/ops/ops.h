/** What the operators' functions share.
 *
 *  Each row of ops/ that is more than a kernel has a function wk_op_<row>. Dispatch has checked
 *  its arguments for NULL and kind, names the operator in any message, and drops temporaries.
 *
 *  A row with out = "direct" also gets `dest`: the caller's `out` if it is writable and overlaps no
 *  input, or else NULL. The function passes it to wk_new_result, or as `out` to the operator whose
 *  result it returns. It may also ignore it: dispatch copies a result that lies elsewhere.
 *  A row with two results gets `dests`: two such tensors that do not overlap, or two NULLs. */
#pragma once

#include "base/assume.h"
#include "iter/plan.h"
#include "tensor/generated/kernels.h"
#include "tensor/number.h"
#include "tensor/primitives/fourier.h"

/** The most parameters that a row has, `out` included. */
enum { WK_MAX_PARAMS = 12 };

__extension__ typedef __int128 wk_int128;

/** What a signature calls `Options options`. WK_NO_DTYPE and WK_NO_DEVICE where none is given. */
typedef struct {
    wk_dtype dtype;
    wk_device device;
    bool requires_grad;
} wk_options;

#include "ops/generated/functions.h"

// Functions that rows name in their `call` field.

wk_tensor *wk_op_compare(wk_ctx *c, const wk_pointwise *kernel, wk_tensor *self, wk_tensor *other,
                         wk_tensor *out);
wk_tensor *wk_op_triangle(wk_ctx *c, wk_tensor *self, int64_t diagonal, bool upper, wk_tensor *out);
wk_tensor *wk_op_triangle_indices(wk_ctx *c, int64_t rows, int64_t columns, int64_t offset,
                                  bool upper, const wk_options *options);
wk_tensor *wk_op_at_least(wk_ctx *c, wk_tensor *self, int ndim);
wk_list *wk_op_each_at_least(wk_ctx *c, wk_tensors tensors, int ndim);

typedef enum { WK_VERTICAL, WK_HORIZONTAL, WK_DEPTH } wk_image_axis;
wk_list *wk_op_split_axis(wk_ctx *c, wk_tensor *self, wk_image_axis axis, int64_t sections);
wk_list *wk_op_split_axis_at(wk_ctx *c, wk_tensor *self, wk_image_axis axis, wk_ints indices);

// `dims` counts the spatial axes.
wk_tensor *wk_op_convolve(wk_ctx *c, int dims, wk_tensor *input, wk_tensor *weight, wk_tensor *bias,
                          wk_ints stride, wk_ints padding, wk_ints dilation, int64_t groups,
                          wk_tensor *dest);
wk_tensor *wk_op_convolve_by_padding_name(wk_ctx *c, int dims, wk_tensor *input, wk_tensor *weight,
                                          wk_tensor *bias, wk_ints stride, const char *padding,
                                          wk_ints dilation, int64_t groups, wk_tensor *dest);
wk_tensor *wk_op_convolve_transposed(wk_ctx *c, int dims, wk_tensor *input, wk_tensor *weight,
                                     wk_tensor *bias, wk_ints stride, wk_ints padding,
                                     wk_ints output_padding, int64_t groups, wk_ints dilation);
wk_tensor *wk_op_max_pool(wk_ctx *c, int dims, wk_tensor *self, wk_ints kernel_size,
                          const wk_ints *stride, wk_ints padding, wk_ints dilation, bool ceil_mode,
                          wk_tensor **indices);
wk_arg wk_op_max_pool_by_flag(wk_ctx *c, int dims, wk_tensor *self, wk_ints kernel_size,
                              const wk_ints *stride, wk_ints padding, wk_ints dilation,
                              bool ceil_mode, bool return_indices);
wk_tensor *wk_op_avg_pool(wk_ctx *c, int dims, wk_tensor *self, wk_ints kernel_size,
                          const wk_ints *stride, wk_ints padding, bool ceil_mode,
                          bool count_include_pad, const int64_t *divisor_override);
wk_tensor *wk_op_adaptive_avg_pool(wk_ctx *c, int dims, wk_tensor *self, wk_ints output_size);

wk_tensor *wk_op_transform_dim(wk_ctx *c, wk_tensor *self, const int64_t *n, int64_t dim,
                               const char *norm, wk_fourier_kind kind, bool is_inverse);
wk_tensor *wk_op_transform_dims(wk_ctx *c, wk_tensor *self, const wk_ints *s, const wk_ints *dim,
                                const char *norm, wk_fourier_kind kind, bool is_inverse);
wk_tensor *wk_op_shift_halves(wk_ctx *c, wk_tensor *self, const wk_ints *dim, bool is_inverse);

/** Gives `self` the shape, strides and offset of a view of it. Passes a NULL view on. */
wk_tensor *wk_op_become(wk_ctx *c, wk_tensor *self, const wk_tensor *view);

/** From here on, fusing a few pointwise steps saves more time than planning them takes. */
enum { WK_MIN_FUSED_ELEMENTS = 40000 };

WK_INLINE bool wk_is_worth_fusing(const wk_tensor *self) {
    return wk_is_on_host(self) && wk_tensor_numel(self) >= WK_MIN_FUSED_ELEMENTS;
}

extern const wk_number wk_zero, wk_one;

WK_INLINE wk_ints wk_sizes_of(const wk_tensor *self) {
    return (wk_ints){self->sizes, (size_t)self->ndim};
}

/** The back end of a device, opened if need be, or an error; the CPU's for WK_NO_DEVICE. */
const wk_backend *wk_backend_for(wk_ctx *c, wk_device device);

/** Set before the first tensor is made on a GPU. Until then no call can mix devices. */
extern atomic_bool wk_uses_gpu;

/** The back end of the first of these that is on a GPU, or else the CPU's. */
const wk_backend *wk_backend_among(wk_tensor *const *tensors, size_t count);

/** A tensor that promotes as a Python number does, like those of wk_int and wk_float. */
wk_tensor *wk_number_tensor(wk_ctx *c, const wk_number *number);

/** The value of a tensor from wk_number_tensor. */
WK_INLINE wk_number wk_number_of(const wk_tensor *number) {
    return wk_number_load(number->dtype, wk_tensor_data(number));
}

/** Fails unless the dtype allows `requires_grad=True`. */
bool wk_check_differentiable(wk_ctx *c, wk_dtype dtype);

/** A result to be filled, as from wk_tensor_new. It lies in the memory of `dest`, which may be
 * NULL, if that has the same device, dtype and layout. Either way the caller may reshape it. All
 * checks of the arguments must come first, so that a refused call leaves `dest` as it was. */
wk_tensor *wk_new_result(wk_ctx *c, wk_tensor *dest, const wk_backend *backend, wk_dtype dtype,
                         const wk_shape *shape, const int64_t *strides);

extern wk_tensor *const wk_no_dests[2];

/** The `dests` to pass to wk_new_result for two row-major results: wk_no_dests if either of two
 *  does not fit. Delivery to that one may yet be refused, and then the other must be unchanged. */
wk_tensor *const *wk_usable_dests(wk_tensor *const *dests, const wk_backend *backend,
                                  wk_dtype first, wk_dtype second, const wk_shape *shape);

/** Whether `dest`, which may be NULL, is row-major with that dtype and exactly those sizes. */
bool wk_is_row_major_dest(const wk_tensor *dest, wk_dtype dtype, int ndim, const int64_t *sizes);

/** wk_new_result in a memory format, and as a factory's options ask. */
wk_tensor *wk_new_result_in_format(wk_ctx *c, wk_tensor *dest, const wk_backend *backend,
                                   wk_dtype dtype, const wk_shape *shape, wk_memory_format format);
wk_tensor *wk_new_result_with(wk_ctx *c, wk_tensor *dest, wk_ints size, const wk_options *options,
                              wk_dtype usual_dtype);

/** New tensors, not yet filled: as a factory's options ask, with `usual_dtype` if they name none;
 *  in a memory format; and of another's shape, for which the format may be WK_PRESERVE_FORMAT. */
wk_tensor *wk_new_with(wk_ctx *c, wk_ints size, const wk_options *options, wk_dtype usual_dtype);
wk_tensor *wk_new_in_format(wk_ctx *c, const wk_shape *shape, const wk_backend *backend,
                            wk_dtype dtype, wk_memory_format format);
wk_tensor *wk_new_like(wk_ctx *c, const wk_tensor *self, const wk_backend *backend, wk_dtype dtype,
                       wk_memory_format format);

/** Whether the strides of 4 or 5 dimensions are in channels-last order, as PyTorch judges it. With
 *  sizes of 1, the tensor may be row-major too. */
bool wk_looks_channels_last(const wk_tensor *self);

/** `self` if it is row-major and has that device and dtype, or else such a copy. Passes NULL on. */
wk_tensor *wk_dense_on(wk_ctx *c, wk_tensor *self, wk_device device, wk_dtype dtype);

/** The same on the tensor's own device. */
WK_INLINE wk_tensor *wk_dense_in(wk_ctx *c, wk_tensor *self, wk_dtype dtype) {
    return wk_dense_on(c, self, WK_NO_DEVICE, dtype);
}

/** fill_ with a number. Passes a NULL tensor on. */
wk_tensor *wk_fill_with(wk_ctx *c, wk_tensor *self, const wk_number *value);

/** |a - b| for integers of one dtype, in the widest float, from a difference that cannot overflow.
 */
wk_tensor *wk_integer_distance(wk_ctx *c, wk_tensor *a, wk_tensor *b);

/** The dtype that a kernel computes in for these inputs; WK_NO_DTYPE and an error if it has none.
 */
wk_dtype wk_kernel_dtype(wk_ctx *c, const wk_pointwise *kernel, wk_tensor *const *inputs);

/** A whole pointwise operation: into `out`, which may be an input, or into a new tensor if that is
 *  NULL. Does nothing while an error is pending, so the inputs may be unchecked results. */
wk_tensor *wk_apply(wk_ctx *c, const wk_pointwise *kernel, wk_tensor *const *inputs,
                    wk_tensor *out);

/** Fails unless `out` can take a result of that dtype and shape, resized if need be. */
bool wk_check_out(wk_ctx *c, const wk_tensor *out, wk_dtype dtype, const wk_shape *shape);

/** Resizes `out` if its shape is another, with a warning unless it was empty. */
bool wk_resize_out(wk_ctx *c, wk_tensor *out, const wk_shape *shape, const int64_t *strides);

/** Copies new results to the tensors that a caller gave as out=, unless they are there already. */
bool wk_deliver(wk_ctx *c, wk_tensor *const *results, wk_tensor *const *outs, size_t count);

// Changes to a new view. Strides and offsets can overflow only where no element is ever reached
// by them, in a dimension of one position or a tensor of none, so there any value will do.

WK_INLINE int64_t wk_scale_stride(int64_t stride, int64_t factor) {
    int64_t product;
    return __builtin_mul_overflow(stride, factor, &product) ? stride : product;
}

WK_INLINE void wk_advance(wk_tensor *view, int64_t stride, int64_t steps) {
    int64_t offset;
    if (!__builtin_add_overflow(view->offset, wk_scale_stride(stride, steps), &offset))
        view->offset = offset;
}

/** PyTorch's stride for a dimension of size 1 that is put in front of `dim`. */
WK_INLINE int64_t wk_stride_before(const wk_tensor *self, int dim) {
    return dim < self->ndim ? wk_scale_stride(self->strides[dim], self->sizes[dim]) : 1;
}
