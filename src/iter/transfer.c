#include "iter/transfer.h"

#include "iter/overlap.h"
#include "iter/plan.h"

static bool have_same_layout(const wk_tensor *a, const wk_tensor *b) {
    if (a->dtype != b->dtype || !wk_has_sizes(a, b->ndim, b->sizes)) return false;
    for (int d = 0; d < a->ndim; d++)
        if (a->sizes[d] > 1 && a->strides[d] != b->strides[d]) return false;
    return true;
}

/** The tensors are dense, and have the same dtype and layout. */
static bool move_bytes(wk_ctx *c, wk_tensor *target, wk_tensor *source) {
    const wk_backend *to = wk_backend_of(target), *from = wk_backend_of(source);
    char *to_data = wk_tensor_data(target), *from_data = wk_tensor_data(source);
    size_t size = (size_t)(wk_tensor_numel(source) * wk_item_size(source->dtype));
    if (from->has_host_memory) return to->copy_bytes(c, to, WK_FROM_HOST, to_data, from_data, size);
    if (to->has_host_memory) return from->copy_bytes(c, from, WK_TO_HOST, to_data, from_data, size);

    void *host_buffer = wk_allocate_aligned(c, size);
    if (!host_buffer) return false;
    bool done = from->copy_bytes(c, from, WK_TO_HOST, host_buffer, from_data, size) &&
                to->copy_bytes(c, to, WK_FROM_HOST, to_data, host_buffer, size);
    wk_free_aligned(c->allocator, host_buffer, size);
    return done;
}

bool wk_transfer(wk_ctx *c, wk_tensor *target, wk_tensor *source) {
    if (!wk_tensor_numel(target)) return true;
    wk_dtype dtype = wk_is_on_host(source) ? target->dtype : source->dtype;
    wk_tensor *sent =
        wk_is_dense(source) && source->dtype == dtype ? source : wk_snapshot_as(c, source, dtype);
    if (!sent) return false;

    if (wk_is_on_host(sent) && wk_tensor_numel(sent) == 1) {
        wk_map_problem fill;
        wk_plan_init(&fill.plan, target, &sent, 1);
        return wk_run_map(c, &fill, NULL, WK_NO_DTYPE);
    }
    wk_tensor *received = have_same_layout(target, sent)
                              ? target
                              : wk_tensor_new(c, wk_backend_of(target), dtype, sent->ndim,
                                              sent->sizes, sent->strides);
    if (!received) return false;
    // Another thread may run while a back end waits, and must not move this memory.
    wk_storage_pin(received->storage);
    wk_storage_pin(sent->storage);
    bool moved = move_bytes(c, received, sent);
    wk_storage_unpin(sent->storage);
    wk_storage_unpin(received->storage);
    return moved && (received == target || wk_run_copy(c, target, received));
}
