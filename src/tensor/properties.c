/** The public accessors of a tensor. */
#include "tensor/backend.h"
#include "tensor/shape.h"

wk_dtype wk_dtype_of(const wk_tensor *tensor) { return tensor ? tensor->dtype : WK_NO_DTYPE; }
size_t wk_ndim(const wk_tensor *tensor) { return tensor ? (size_t)tensor->ndim : 0; }
int64_t wk_numel(const wk_tensor *tensor) { return tensor ? wk_tensor_numel(tensor) : 0; }
const int64_t *wk_sizes(const wk_tensor *tensor) { return tensor ? tensor->sizes : NULL; }
const int64_t *wk_strides(const wk_tensor *tensor) { return tensor ? tensor->strides : NULL; }
bool wk_is_read_only(const wk_tensor *tensor) { return tensor && tensor->storage->read_only; }

/** For what may differ between tensors of one layout, which a captured function could act on. */
static bool reveals(const wk_tensor *tensor) {
    wk_note_unrecorded_use();
    return tensor != NULL;
}

int64_t wk_storage_offset(const wk_tensor *tensor) { return reveals(tensor) ? tensor->offset : 0; }
size_t wk_storage_bytes(const wk_tensor *tensor) {
    return reveals(tensor) ? tensor->storage->size : 0;
}
wk_tensor *wk_base(const wk_tensor *tensor) { return reveals(tensor) ? tensor->base : NULL; }
const void *wk_data(const wk_tensor *tensor) {
    return reveals(tensor) ? wk_tensor_data(tensor) : NULL;
}

wk_device wk_device_of(const wk_tensor *tensor) {
    return tensor ? wk_backend_of(tensor)->device : WK_NO_DEVICE;
}

uint64_t wk_write_count(const wk_tensor *tensor) {
    return reveals(tensor)
               ? atomic_load_explicit(&tensor->storage->write_count, memory_order_relaxed)
               : 0;
}

void *wk_mutable_data(wk_ctx *c, wk_tensor *tensor) {
    if (!wk_check_tensor(c, tensor, __func__) || !wk_check_writable(c, tensor)) return NULL;
    wk_storage_note_write(c, tensor->storage);
    return wk_tensor_data(tensor);
}

static bool find_dim(wk_ctx *c, const wk_tensor *tensor, int64_t *dim, const char *caller) {
    if (!wk_check_handle(c, tensor, caller)) return false;
    if (tensor->ndim) return wk_wrap_dim(c, tensor->ndim, dim);
    return wk_fail(c, WK_EINDEX, "a 0-d tensor has no dimension %" PRId64, *dim);
}

int64_t wk_size(wk_ctx *c, const wk_tensor *tensor, int64_t dim) {
    return find_dim(c, tensor, &dim, __func__) ? tensor->sizes[dim] : 0;
}

int64_t wk_stride(wk_ctx *c, const wk_tensor *tensor, int64_t dim) {
    return find_dim(c, tensor, &dim, __func__) ? tensor->strides[dim] : 0;
}
