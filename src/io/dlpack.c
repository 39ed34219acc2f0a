/** DLPack, both ways. The structures are laid out as its specification fixes them. */
#include "cuda/backend.h"
#include "ops/ops.h"

#include <wick/dlpack.h>

enum { MAJOR_VERSION = 1, MINOR_VERSION = 0 };
enum { DEVICE_CPU = 1, DEVICE_CUDA = 2, DEVICE_CUDA_HOST = 3, DEVICE_CUDA_MANAGED = 13 };
enum {
    CODE_INT = 0,
    CODE_UINT = 1,
    CODE_FLOAT = 2,
    CODE_BFLOAT = 4,
    CODE_COMPLEX = 5,
    CODE_BOOL = 6
};
enum { FLAG_READ_ONLY = 1, FLAG_IS_COPIED = 2 };

typedef struct {
    void *data;
    int32_t device_type, device_id;
    int32_t ndim;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *shape, *strides;
    uint64_t byte_offset;
} description;

typedef struct DLManagedTensor {
    description tensor;
    void *manager;
    void (*deleter)(struct DLManagedTensor *self);
} unversioned;

typedef struct DLManagedTensorVersioned {
    uint32_t major, minor;
    void *manager;
    void (*deleter)(struct DLManagedTensorVersioned *self);
    uint64_t flags;
    description tensor;
} versioned;

static uint8_t code_of(wk_dtype dtype) {
    switch (wk_category_of(dtype)) {
    case WK_BOOLEAN: return CODE_BOOL;
    case WK_INTEGRAL: return wk_dtypes[dtype].is_signed ? CODE_INT : CODE_UINT;
    case WK_FLOATING: return dtype == WK_BFLOAT16 ? CODE_BFLOAT : CODE_FLOAT;
    default: return CODE_COMPLEX;
    }
}

static bool is_cuda(const wk_backend *backend) {
    return backend->device >= WK_CUDA && backend->device < WK_CUDA + WK_MAX_DEVICES;
}

// Export

typedef struct {
    union {
        versioned with_version;
        unversioned without_version;
    };
    const wk_allocator *allocator;
    wk_storage *storage;
    int64_t sizes[WK_MAX_DIMS], strides[WK_MAX_DIMS]; // copies, since out= may reshape the tensor
} loan;

static void end_export(loan *shared) {
    if (is_cuda(shared->storage->backend)) wk_cuda_await_borrowers(shared->storage->backend);
    atomic_fetch_sub(&shared->storage->loans, 1);
    wk_storage_unpin(shared->storage);
    wk_free(shared->allocator, shared, sizeof *shared);
}

static void end_versioned_export(versioned *managed) { end_export(managed->manager); }
static void end_unversioned_export(unversioned *managed) { end_export(managed->manager); }

static loan *begin_export(wk_ctx *c, wk_tensor *tensor, description *described) {
    const bool is_on_cuda = is_cuda(wk_backend_of(tensor));
    if (!wk_is_on_host(tensor) && !is_on_cuda)
        return wk_fail(c, WK_EEXCHANGE, "a tensor on %s cannot be exported; copy it to the CPU",
                       wk_device_name(wk_device_of(tensor)));
    loan *shared = wk_allocate(c, sizeof *shared);
    if (!shared) return NULL;
    shared->allocator = c->allocator;
    shared->storage = tensor->storage;
    wk_storage_pin(tensor->storage);
    atomic_fetch_add(&tensor->storage->loans, 1);
    atomic_fetch_add(&tensor->storage->past_loans, 1);
    for (int d = 0; d < tensor->ndim; d++) {
        shared->sizes[d] = tensor->sizes[d];
        shared->strides[d] = tensor->strides[d];
    }
    *described = (description){.data = wk_tensor_data(tensor),
                               .device_type = is_on_cuda ? DEVICE_CUDA : DEVICE_CPU,
                               .device_id = is_on_cuda ? wk_device_of(tensor) - WK_CUDA : 0,
                               .ndim = tensor->ndim,
                               .code = code_of(tensor->dtype),
                               .bits = (uint8_t)(8 * wk_item_size(tensor->dtype)),
                               .lanes = 1,
                               .shape = shared->sizes,
                               .strides = shared->strides};
    return shared;
}

versioned *wk_to_dlpack(wk_ctx *c, wk_tensor *tensor) {
    description described;
    loan *shared =
        wk_check_tensor(c, tensor, __func__) ? begin_export(c, tensor, &described) : NULL;
    if (!shared) return NULL;
    uint64_t flags = tensor->storage->read_only ? FLAG_READ_ONLY : 0;
    shared->with_version =
        (versioned){MAJOR_VERSION, MINOR_VERSION, shared, end_versioned_export, flags, described};
    return &shared->with_version;
}

unversioned *wk_to_dlpack_unversioned(wk_ctx *c, wk_tensor *tensor) {
    if (!wk_check_tensor(c, tensor, __func__)) return NULL;
    if (tensor->storage->read_only)
        return wk_fail(c, WK_EEXCHANGE,
                       "DLPack before 1.0 cannot mark a tensor read-only; export a clone of it");
    description described;
    loan *shared = begin_export(c, tensor, &described);
    if (!shared) return NULL;
    shared->without_version = (unversioned){described, shared, end_unversioned_export};
    return &shared->without_version;
}

void wk_dlpack_mark_copied(versioned *managed) {
    if (managed) managed->flags |= FLAG_IS_COPIED;
}

bool wk_make_stream_wait(wk_ctx *c, wk_tensor *tensor, void *stream) {
    if (!wk_check_tensor(c, tensor, __func__)) return false;
    if (!is_cuda(wk_backend_of(tensor)))
        return wk_fail(c, WK_EEXCHANGE, "a tensor on %s has no stream",
                       wk_device_name(wk_device_of(tensor)));
    return wk_cuda_hand_over(c, wk_backend_of(tensor), stream);
}

// Import

bool wk_dlpack_is_copied(const versioned *managed) {
    return managed && managed->major == MAJOR_VERSION && managed->flags & FLAG_IS_COPIED;
}

void wk_dlpack_delete(versioned *managed) {
    if (managed && managed->deleter) managed->deleter(managed);
}

void wk_dlpack_delete_unversioned(unversioned *managed) {
    if (managed && managed->deleter) managed->deleter(managed);
}

static bool lies_on_cuda(const description *tensor) {
    return tensor->device_type == DEVICE_CUDA || tensor->device_type == DEVICE_CUDA_MANAGED;
}

/** The owner may reuse the memory at once, on any stream. */
static void finish_using(const description *tensor) {
    if (lies_on_cuda(tensor)) wk_cuda_await_own_work(tensor->device_id);
}

static void end_versioned_import(void *managed) {
    finish_using(&((versioned *)managed)->tensor);
    wk_dlpack_delete(managed);
}

static void end_unversioned_import(void *managed) {
    finish_using(&((unversioned *)managed)->tensor);
    wk_dlpack_delete_unversioned(managed);
}

static const wk_backend *backend_of(wk_ctx *c, const description *tensor) {
    if (tensor->device_type == DEVICE_CPU || tensor->device_type == DEVICE_CUDA_HOST)
        return wk_backend_for(c, WK_CPU);
    if (!lies_on_cuda(tensor))
        return wk_fail(c, WK_EEXCHANGE,
                       "the DLPack tensor is on a device of type %d, not the CPU or CUDA",
                       tensor->device_type);
    if (tensor->device_id < 0 || tensor->device_id >= WK_MAX_DEVICES)
        return wk_fail(c, WK_EEXCHANGE,
                       "the DLPack tensor is on CUDA device %d, and wick uses 0 to %d",
                       tensor->device_id, WK_MAX_DEVICES - 1);
    return wk_backend_for(c, WK_CUDA + tensor->device_id);
}

static wk_dtype dtype_of(const description *tensor) {
    for (wk_dtype dtype = WK_BOOL; tensor->lanes == 1 && dtype < WK_DTYPE_END; dtype++)
        if (code_of(dtype) == tensor->code && 8 * wk_item_size(dtype) == tensor->bits) return dtype;
    return WK_NO_DTYPE;
}

static wk_tensor *borrow(wk_ctx *c, const description *tensor, uint32_t flags,
                         void (*deleter)(void *), void *managed) {
    const wk_backend *backend = backend_of(c, tensor);
    if (!backend) return NULL;
    wk_dtype dtype = dtype_of(tensor);
    if (!dtype)
        return wk_fail(c, WK_EEXCHANGE, "no dtype has DLPack's type code %d, %d bits and %d lanes",
                       tensor->code, tensor->bits, tensor->lanes);
    if (tensor->ndim < 0)
        return wk_fail(c, WK_EEXCHANGE, "the DLPack tensor has %d dimensions", tensor->ndim);
    void *data = tensor->data ? (char *)tensor->data + tensor->byte_offset : NULL;
    wk_tensor *borrowed = wk_from_blob(c, data, dtype, tensor->shape, (size_t)tensor->ndim,
                                       tensor->strides, flags, deleter, managed);
    if (borrowed) borrowed->storage->backend = backend;
    return borrowed;
}

wk_tensor *wk_from_dlpack(wk_ctx *c, versioned *managed) {
    if (!wk_ready(c)) return NULL;
    if (!managed) return wk_fail(c, WK_ETYPE, "wk_from_dlpack: the tensor is NULL");
    if (managed->major != MAJOR_VERSION)
        return wk_fail(c, WK_EEXCHANGE,
                       "DLPack %" PRIu32 ".%" PRIu32 " is unknown; wick reads %d.x", managed->major,
                       managed->minor, MAJOR_VERSION);
    return borrow(c, &managed->tensor, managed->flags & FLAG_READ_ONLY ? WK_READ_ONLY : 0,
                  end_versioned_import, managed);
}

wk_tensor *wk_from_dlpack_unversioned(wk_ctx *c, unversioned *managed) {
    if (!wk_ready(c)) return NULL;
    if (!managed) return wk_fail(c, WK_ETYPE, "wk_from_dlpack_unversioned: the tensor is NULL");
    return borrow(c, &managed->tensor, 0, end_unversioned_import, managed);
}
