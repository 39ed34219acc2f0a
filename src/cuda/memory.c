/** The device's memory. It comes from a stream-ordered pool; small blocks that are released wait
 *  here as spares, since even the pool's calls would take much of a small operator's time. */
#include "cuda/primitives.h"

enum { SMALLEST_BLOCK = 512, LARGEST_SPARE = 16 << 20, MAX_SPARE_BYTES = 256 << 20 };

/** There are four sizes for each power of two. Rounds *size up to its own, or returns -1. */
static int bin_of(const wk_cuda_device *device, size_t *size) {
    if (device->is_checked || *size > LARGEST_SPARE) {
        *size += !*size;
        return -1;
    }
    size_t last = (*size < SMALLEST_BLOCK ? SMALLEST_BLOCK : *size) - 1;
    int shift = 61 - __builtin_clzll(last); // leaves three bits
    *size = ((last >> shift) + 1) << shift;
    return 4 * (shift - 7) + (int)(last >> shift) - 3;
}

static void *take_spare(wk_cuda_spares *spares, int bin, size_t size) {
    wk_mutex_lock(&spares->lock);
    void *block = spares->counts[bin] ? spares->blocks[bin][--spares->counts[bin]] : NULL;
    if (block) spares->bytes -= size;
    wk_mutex_unlock(&spares->lock);
    return block;
}

static bool keep_spare(wk_cuda_spares *spares, int bin, size_t size, void *block) {
    wk_mutex_lock(&spares->lock);
    bool fits =
        spares->counts[bin] < WK_CUDA_BLOCKS_IN_BIN && spares->bytes + size <= MAX_SPARE_BYTES;
    if (fits) {
        spares->blocks[bin][spares->counts[bin]++] = block;
        spares->bytes += size;
    }
    wk_mutex_unlock(&spares->lock);
    return fits;
}

/** Errors are ignored: either they persist and the next call reports them, or the process is
 *  ending. */
static void free_block(const wk_cuda_device *device, void *block) {
    if (device->pool) {
        wk_cu.cuMemFreeAsync(wk_cu_address_of(block), WK_CUDA_STREAM);
    } else {
        wk_cu.cuStreamSynchronize(WK_CUDA_STREAM);
        wk_cu.cuMemFree_v2(wk_cu_address_of(block));
    }
}

wk_cu_result wk_cuda_give_back_memory(wk_cuda_device *device) {
    wk_cuda_spares *spares = &device->spares;
    bool has_pushed = wk_cuda_enter(device);
    wk_mutex_lock(&spares->lock);
    for (int bin = 0; bin < WK_CUDA_SIZE_BINS; bin++)
        while (spares->counts[bin]) free_block(device, spares->blocks[bin][--spares->counts[bin]]);
    spares->bytes = 0;
    wk_mutex_unlock(&spares->lock);
    wk_cu_result result = wk_cu.cuStreamSynchronize(WK_CUDA_STREAM);
    if (!result && device->pool) result = wk_cu.cuMemPoolTrimTo(device->pool, 0);
    wk_cuda_leave(has_pushed);
    return result;
}

static wk_cu_result new_block(const wk_cuda_device *device, size_t size, wk_cu_address *address) {
    if (!device->pool) return wk_cu.cuMemAlloc_v2(address, size);
    return wk_cu.cuMemAllocFromPoolAsync(address, size, device->pool, WK_CUDA_STREAM);
}

/** This does not let a binding's other threads run, even while it waits, because its callers may
 *  not have pinned their operands. */
static WK_NOINLINE void *allocate_afresh(wk_ctx *c, wk_cuda_device *device, size_t size) {
    wk_cu_address address = 0;
    size_t free_bytes = 0, total_bytes = 0;
    bool has_pushed = wk_cuda_enter(device), could_fit = size <= device->total_bytes;
    wk_cu_result result =
        could_fit ? new_block(device, size, &address) : WK_CUDA_ERROR_OUT_OF_MEMORY;
    if (could_fit && result == WK_CUDA_ERROR_OUT_OF_MEMORY &&
        !(result = wk_cuda_give_back_memory(device)))
        result = new_block(device, size, &address);
    if (result == WK_CUDA_ERROR_OUT_OF_MEMORY) {
        if (device->pool) wk_cu.cuMemPoolTrimTo(device->pool, 0); // what it took on the way
        wk_cu.cuMemGetInfo_v2(&free_bytes, &total_bytes);
    }
    wk_cuda_leave(has_pushed);

    if (result == WK_CUDA_ERROR_OUT_OF_MEMORY)
        return wk_fail(c, WK_ENOMEM,
                       "%s is out of memory: %zu bytes are needed, and %zu of %zu are free",
                       wk_device_name(device->backend.device), size, free_bytes, total_bytes);
    return wk_cuda_check(c, device, result, "allocating") ? (void *)(uintptr_t)address : NULL;
}

void *wk_cuda_allocate(wk_ctx *c, const wk_backend *backend, size_t size) {
    wk_cuda_device *device = wk_cuda_device_of(backend);
    if (!wk_cuda_check_process(c)) return NULL;
    int bin = bin_of(device, &size);
    void *spare = bin >= 0 ? take_spare(&device->spares, bin, size) : NULL;
    return spare ? spare : allocate_afresh(c, device, size);
}

void wk_cuda_release(const wk_backend *backend, WK_UNUSED const wk_allocator *allocator, void *data,
                     size_t size) {
    wk_cuda_device *device = wk_cuda_device_of(backend);
    int bin = bin_of(device, &size);
    if (wk_cuda_is_forked || (bin >= 0 && keep_spare(&device->spares, bin, size, data))) return;
    bool has_pushed = wk_cuda_enter(device);
    free_block(device, data);
    wk_cuda_leave(has_pushed);
}

bool wk_cuda_empty_cache(wk_ctx *c, const wk_backend *backend) {
    wk_cuda_device *device = wk_cuda_device_of(backend);
    if (!wk_cuda_check_process(c)) return false;
    wk_long_work_begin(c);
    wk_cu_result result = wk_cuda_give_back_memory(device);
    wk_long_work_end(c);
    return wk_cuda_check(c, device, result, "giving memory back");
}

/** The synchronous copies run on the legacy stream, and are done with the host's memory when they
 *  return, whether or not it is page-locked. */
bool wk_cuda_copy_bytes(wk_ctx *c, const wk_backend *backend, wk_direction direction, void *target,
                        const void *source, size_t size) {
    wk_cuda_device *device = wk_cuda_device_of(backend);
    if (!wk_cuda_check_process(c)) return false;
    wk_cu_address to = wk_cu_address_of(target), from = wk_cu_address_of(source);
    if (direction != WK_ON_DEVICE) wk_long_work_begin(c);
    bool has_pushed = wk_cuda_enter(device);
    wk_cu_result result = direction == WK_FROM_HOST ? wk_cu.cuMemcpyHtoD_v2(to, source, size)
                          : direction == WK_TO_HOST
                              ? wk_cu.cuMemcpyDtoH_v2(target, from, size)
                              : wk_cu.cuMemcpyDtoDAsync_v2(to, from, size, WK_CUDA_STREAM);
    wk_cuda_leave(has_pushed);
    if (direction != WK_ON_DEVICE) wk_long_work_end(c);
    return wk_cuda_check(c, device, result, "copying") &&
           (direction != WK_TO_HOST || wk_cuda_check_faults(c, device));
}
