/** The driver's memory. Each allocation lies between guard pages and ends within 16 bytes of the
 *  second; it and the bytes around it start as rubbish, and the latter must stay so. */
#include "emulator.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <sys/mman.h>

struct CUmemPoolHandle_st {
    CUcontext context;
};

namespace {

constexpr size_t PAGE = 4096, ALIGNMENT = 16, MAX_RUBBISH = 64 << 20; // the rest is never touched
constexpr char RUBBISH = char(0xfe);                                  // huge as any dtype

struct Allocation {
    CUcontext context;
    size_t size, mapped; // the latter without the guards
    char *start;
    bool is_pooled, is_freed;
};

auto &allocations = *new std::map<char *, Allocation>; // tensors may be released during exit

char *pointer_to(CUdeviceptr address) { return reinterpret_cast<char *>(address); }
size_t rounded_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

CUresult allocate(CUcontext context, CUdeviceptr *address, size_t size, bool is_pooled) {
    if (!size) return CUDA_ERROR_INVALID_VALUE;
    if (size > total_bytes() - context->bytes_in_use) return CUDA_ERROR_OUT_OF_MEMORY;
    size_t mapped = rounded_up(size, PAGE);
    void *pages = mmap(nullptr, mapped + 2 * PAGE, PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED) return CUDA_ERROR_OUT_OF_MEMORY;
    char *start = static_cast<char *>(pages) + PAGE,
         *data = start + mapped - rounded_up(size, ALIGNMENT);
    if (mprotect(start, mapped, PROT_READ | PROT_WRITE)) return CUDA_ERROR_OUT_OF_MEMORY;
    memset(start, RUBBISH, std::min(mapped, MAX_RUBBISH));
    memset(data + size, RUBBISH, start + mapped - (data + size));
    allocations[data] = {context, size, mapped, start, is_pooled, false};
    context->bytes_in_use += size;
    *address = reinterpret_cast<CUdeviceptr>(data);
    return CUDA_SUCCESS;
}

void unmap(char *data) {
    Allocation block = allocations.at(data);
    auto is_rubbish = [](char byte) { return byte == RUBBISH; };
    if (!std::all_of(block.start, data, is_rubbish) ||
        !std::all_of(data + block.size, block.start + block.mapped, is_rubbish))
        lose_device(CUDA_ERROR_ILLEGAL_ADDRESS, "something wrote just outside an allocation");
    munmap(block.start - PAGE, block.mapped + 2 * PAGE);
    block.context->bytes_in_use -= block.size;
    allocations.erase(data);
}

/** wick drops the results of these calls, so a mistake in one must be made to last. */
bool may_free(const Call &call, char *data, bool is_pooled) {
    auto found = allocations.find(data);
    if (call.error == CUDA_ERROR_INVALID_CONTEXT ||
        (!call.error &&
         (found == allocations.end() || found->second.is_freed ||
          found->second.context != call.context || found->second.is_pooled != is_pooled)))
        lose_device(CUDA_ERROR_INVALID_VALUE,
                    "memory was freed twice, or by the wrong call or context");
    return !Call().error && (found->second.is_freed = true);
}

CUresult check_range(const Call &call, CUdeviceptr address, size_t size) {
    if (call.error) return call.error;
    return is_device_memory(call.context, pointer_to(address), size) ? CUDA_SUCCESS
                                                                     : CUDA_ERROR_INVALID_VALUE;
}

} // namespace

bool is_device_memory(CUcontext context, const void *data, size_t size) {
    char *first = const_cast<char *>(static_cast<const char *>(data));
    auto after = allocations.upper_bound(first);
    if (after == allocations.begin()) return false;
    const auto &[start, block] = *--after;
    return block.context == context && !block.is_freed && first + size <= start + block.size;
}

CUresult cuMemGetInfo(size_t *free_bytes, size_t *total) {
    Call call;
    if (!call.error) *free_bytes = (*total = total_bytes()) - call.context->bytes_in_use;
    return call.error;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t size) {
    Call call;
    return call.error ? call.error : allocate(call.context, address, size, false);
}

/** It does not wait for the work that uses the memory, which the real one only may. */
CUresult cuMemFree(CUdeviceptr address) {
    Call call;
    if (may_free(call, pointer_to(address), false)) unmap(pointer_to(address));
    return Call().error;
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties) {
    Call call;
    if (call.error) return call.error;
    CUmemPoolProps plain;
    memset(&plain, 0, sizeof plain);
    plain.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
    plain.location = {CU_MEM_LOCATION_TYPE_DEVICE, call.context->index};
    if (!call.context->has_pools || memcmp(properties, &plain, sizeof plain) != 0)
        lose_device(CUDA_ERROR_INVALID_VALUE, "a pool was asked for wrongly");
    *pool = new CUmemPoolHandle_st{call.context};
    return Call().error;
}

CUresult cuMemPoolSetAttribute(CUmemoryPool, CUmemPool_attribute attribute, void *value) {
    return attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD && value ? Call().error
                                                                   : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemPoolTrimTo(CUmemoryPool, size_t) { return Call().error; }

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t size, CUmemoryPool pool,
                                 CUstream stream) {
    Call call;
    if (call.error) return call.error;
    return pool->context != call.context || stream ? CUDA_ERROR_INVALID_VALUE
                                                   : allocate(call.context, address, size, true);
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream) {
    Call call;
    if (may_free(call, pointer_to(address), true)) enqueue([=] { unmap(pointer_to(address)); });
    return Call().error;
}

CUresult cuMemHostAlloc(void **block, size_t size, unsigned flags) {
    *block = memset(malloc(size), RUBBISH, size);
    return flags & CU_MEMHOSTALLOC_DEVICEMAP ? Call().error : CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *address, void *block, unsigned flags) {
    *address = reinterpret_cast<CUdeviceptr>(block);
    return flags ? CUDA_ERROR_INVALID_VALUE : Call().error;
}

CUresult cuMemcpyHtoD(CUdeviceptr target, const void *source, size_t size) {
    Call call;
    CUresult error = check_range(call, target, size);
    if (!error && !(error = finish_work())) memcpy(pointer_to(target), source, size);
    return error;
}

CUresult cuMemcpyDtoH(void *target, CUdeviceptr source, size_t size) {
    Call call;
    CUresult error = check_range(call, source, size);
    if (!error && !(error = finish_work())) memcpy(target, pointer_to(source), size);
    return error;
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr target, CUdeviceptr source, size_t size, CUstream) {
    Call call;
    CUresult error = check_range(call, target, size);
    if (!error && !(error = check_range(call, source, size)))
        enqueue([=] { memcpy(pointer_to(target), pointer_to(source), size); });
    return error;
}

CUresult cuMemsetD8Async(CUdeviceptr target, unsigned char byte, size_t size, CUstream) {
    Call call;
    CUresult error = check_range(call, target, size);
    if (!error) enqueue([=] { memset(pointer_to(target), byte, size); });
    return error;
}
