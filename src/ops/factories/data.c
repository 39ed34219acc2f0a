/** Moving numbers and memory between the caller and tensors. */
#include "cpu/backend.h"
#include "ops/ops.h"

#include <string.h>

const wk_number wk_zero = {.kind = WK_KIND_INT, .as.integer = 0};
const wk_number wk_one = {.kind = WK_KIND_INT, .as.integer = 1};

wk_tensor *wk_number_tensor(wk_ctx *c, const wk_number *number) {
    if (!wk_ready(c)) return NULL;
    wk_dtype dtype = wk_number_dtype(number);
    wk_tensor *tensor = wk_tensor_new(c, &wk_cpu_backend, dtype, 0, NULL, NULL);
    if (!tensor) return NULL;
    if (dtype == WK_BOOL)
        *(bool *)tensor->storage->data = number->as.integer;
    else if (dtype == WK_COMPLEX128)
        memcpy(tensor->storage->data, number->as.parts, sizeof number->as.parts);
    else
        memcpy(tensor->storage->data, &number->as, sizeof(int64_t));
    tensor->is_number = true;
    tensor->storage->read_only = true;
    if (WK_UNLIKELY(c->recorder)) wk_adopt_storage(c->recorder, tensor->storage);
    return tensor;
}

static wk_tensor *from_number(wk_ctx *c, wk_number number) { return wk_number_tensor(c, &number); }

wk_tensor *wk_bool(wk_ctx *c, bool value) { return from_number(c, wk_arg_bool(0, value)); }
wk_tensor *wk_int(wk_ctx *c, int64_t value) { return from_number(c, wk_arg_int(0, value)); }
wk_tensor *wk_uint(wk_ctx *c, uint64_t value) { return from_number(c, wk_arg_uint(0, value)); }
wk_tensor *wk_float(wk_ctx *c, double value) { return from_number(c, wk_arg_float(0, value)); }

wk_tensor *wk_complex(wk_ctx *c, double real, double imaginary) {
    return from_number(c, wk_arg_complex(0, real, imaginary));
}

static bool check_memory(wk_ctx *c, const void *data, wk_dtype dtype, const wk_shape *shape) {
    if (!wk_is_dtype(dtype)) return wk_fail(c, WK_ETYPE, "%d is no dtype", dtype);
    if (data || !wk_product(shape->sizes, shape->ndim)) return true;
    return wk_fail(c, WK_ETYPE, "the memory for shape %s is NULL",
                   wk_ints_text(shape->sizes, (size_t)shape->ndim).chars);
}

static bool is_aligned(const void *data, wk_dtype dtype) {
    return (uintptr_t)data % (uintptr_t)wk_item_size(wk_part_dtype(dtype)) == 0;
}

wk_tensor *wk_from_data(wk_ctx *c, const void *data, wk_dtype dtype, const int64_t *sizes,
                        size_t ndim) {
    wk_shape shape;
    if (!wk_ready(c) || !wk_shape_from(c, &shape, sizes, ndim) ||
        !check_memory(c, data, dtype, &shape))
        return NULL;
    wk_tensor *tensor = wk_tensor_new(c, &wk_cpu_backend, dtype, shape.ndim, shape.sizes, NULL);
    if (tensor && data) memcpy(tensor->storage->data, data, tensor->storage->size);
    if (WK_UNLIKELY(c->recorder) && tensor) wk_note_literal(c->recorder, tensor->storage);
    return wk_ready(c) ? tensor : NULL;
}

wk_tensor *wk_from_blob(wk_ctx *c, void *data, wk_dtype dtype, const int64_t *sizes, size_t ndim,
                        const int64_t *strides, uint32_t flags, void (*deleter)(void *state),
                        void *state) {
    wk_shape shape;
    if (!wk_ready(c) || !wk_shape_from(c, &shape, sizes, ndim) ||
        !check_memory(c, data, dtype, &shape))
        return NULL;
    if (flags & ~(uint32_t)WK_READ_ONLY) return wk_fail(c, WK_ETYPE, "unknown flags %#x", flags);
    if (wk_product(shape.sizes, shape.ndim) && !is_aligned(data, dtype))
        return wk_fail(c, WK_EARGUMENT, "the memory is not aligned for %s; pass a copy of it",
                       wk_dtype_name(dtype));

    int64_t own_strides[WK_MAX_DIMS], bytes;
    wk_order order;
    wk_order_of_format(WK_CONTIGUOUS_FORMAT, shape.ndim, &order);
    wk_strides_in_order(&shape, &order, own_strides);
    for (int d = 0; strides && d < shape.ndim; d++) {
        if (strides[d] < 0 && shape.sizes[d] > 1)
            return wk_fail(c, WK_EARGUMENT,
                           "strides %s have a negative one; pass a copy of the data",
                           wk_ints_text(strides, ndim).chars);
        if (strides[d] >= 0) own_strides[d] = strides[d];
    }
    if (!wk_strided_bytes(c, &shape, own_strides, 0, dtype, &bytes)) return NULL;

    wk_tensor *tensor = wk_tensor_borrow(c, &wk_cpu_backend, dtype, data, (size_t)bytes);
    if (!tensor) return NULL;
    wk_tensor_set_shape(tensor, &shape, own_strides);
    tensor->storage->read_only = flags & WK_READ_ONLY;
    tensor->storage->deleter = deleter;
    tensor->storage->deleter_state = state;
    return tensor;
}

static bool read_into(wk_ctx *c, wk_tensor *tensor, wk_dtype dtype, void *target, size_t capacity) {
    wk_shape shape = wk_shape_of(tensor);
    if (!check_memory(c, target, dtype, &shape)) return false;
    uint64_t count = (uint64_t)wk_tensor_numel(tensor);
    if (count > capacity / wk_dtype_size(dtype))
        return wk_fail(c, WK_ESHAPE, "%" PRIu64 " elements of %s do not fit in %zu bytes", count,
                       wk_dtype_name(dtype), capacity);
    if (!count) return true;

    if (is_aligned(target, dtype)) {
        wk_tensor *view =
            wk_from_blob(c, target, dtype, shape.sizes, (size_t)shape.ndim, NULL, 0, NULL, NULL);
        return view && wk_op_copy_(c, view, tensor, false);
    }
    wk_tensor *copy = wk_op_to(c, tensor, WK_CPU, dtype, false, true, WK_CONTIGUOUS_FORMAT);
    if (copy) memcpy(target, wk_tensor_data(copy), copy->storage->size);
    return copy != NULL;
}

bool wk_read(wk_ctx *c, wk_tensor *tensor, wk_dtype dtype, void *target, size_t capacity) {
    if (!wk_check_tensor(c, tensor, __func__)) return false;
    size_t mark = c->scope_count;
    bool done = read_into(c, tensor, dtype, target, capacity);
    wk_scope_drop(c, mark);
    return done;
}

bool wk_item(wk_ctx *c, wk_tensor *tensor, wk_arg *value) {
    if (!wk_check_handle(c, tensor, __func__)) return false;
    if (!value) return wk_fail(c, WK_ETYPE, "wk_item: the place for the value is NULL");
    if (wk_tensor_numel(tensor) != 1)
        return wk_fail(c, WK_EVALUE, "a tensor of shape %s is not one number",
                       wk_shape_text(tensor).chars);
    if (WK_UNLIKELY(c->recorder)) c->recorder->note_read(c->recorder, tensor->storage);
    double element[2];
    const void *source = wk_tensor_data(tensor);
    if (!wk_is_on_host(tensor)) {
        if (!wk_read(c, tensor, tensor->dtype, element, sizeof element)) return false;
        source = element;
    }
    *value = wk_number_load(tensor->dtype, source);
    return true;
}

double wk_item_float(wk_ctx *c, wk_tensor *tensor) {
    wk_number value;
    if (!wk_item(c, tensor, &value) || !wk_check_number_fits(c, &value, WK_FLOAT64)) return 0;
    return wk_number_real(&value);
}

int64_t wk_item_int(wk_ctx *c, wk_tensor *tensor) {
    wk_number value;
    if (!wk_item(c, tensor, &value) || !wk_check_number_fits(c, &value, WK_INT64)) return 0;
    return wk_number_category(&value) <= WK_INTEGRAL ? value.as.integer : (int64_t)value.as.real;
}
