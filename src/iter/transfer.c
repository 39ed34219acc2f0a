#include "iter/transfer.h"

#include "iter/overlap.h"
#include "iter/plan.h"

static bool lie_alike(const wk_tensor *a, const wk_tensor *b) {
    if (a->dtype != b->dtype || !wk_has_sizes(a, b->ndim, b->sizes)) return false;
    for (int d = 0; d < a->ndim; d++)
        if (a->sizes[d] > 1 && a->strides[d] != b->strides[d]) return false;
    return true;
}

/** The tensors are dense and lie alike. */
static bool move_bytes(wk_ctx *c, wk_tensor *target, wk_tensor *source) {
    const wk_backend *to = wk_backend_of(target), *from = wk_backend_of(source);
    char *end = wk_tensor_data(target), *start = wk_tensor_data(source);
    size_t size = (size_t)(wk_tensor_numel(source) * wk_item_size(source->dtype));
    if (from->has_host_memory) return to->copy_bytes(c, to, WK_FROM_HOST, end, start, size);
    if (to->has_host_memory) return from->copy_bytes(c, from, WK_TO_HOST, end, start, size);

    void *halfway = wk_allocate_aligned(c, size);
    if (!halfway) return false;
    bool done = from->copy_bytes(c, from, WK_TO_HOST, halfway, start, size) &&
                to->copy_bytes(c, to, WK_FROM_HOST, end, halfway, size);
    wk_free_aligned(c->allocator, halfway, size);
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
    wk_tensor *landing = lie_alike(target, sent)
                             ? target
                             : wk_tensor_new(c, wk_backend_of(target), dtype, sent->ndim,
                                             sent->sizes, sent->strides);
    if (!landing) return false;
    // Another thread may run while a back end waits, and must not move this memory.
    wk_storage_pin(landing->storage);
    wk_storage_pin(sent->storage);
    bool moved = move_bytes(c, landing, sent);
    wk_storage_unpin(sent->storage);
    wk_storage_unpin(landing->storage);
    return moved && (landing == target || wk_run_copy(c, target, landing));
}
