/** One GPU, its context, and the driver's errors. */
#pragma once

#include "tensor/backend.h"

#include "base/threads.h"
#include "cuda/kernels/arguments.h"
#include "cuda/libraries.h"

/** The legacy default stream. It is PyTorch's default too, so the two need no events between them.
 *  With only one stream, memory can be reused as soon as it is released. */
#define WK_CUDA_STREAM NULL

enum { WK_CUDA_TICKETS = 4096, WK_CUDA_KERNEL_BUCKETS = 1024 };
enum { WK_CUDA_SIZE_BINS = 64, WK_CUDA_BLOCKS_IN_BIN = 32 };

typedef struct {
    wk_mutex lock;
    size_t bytes;
    uint8_t counts[WK_CUDA_SIZE_BINS];
    void *blocks[WK_CUDA_SIZE_BINS][WK_CUDA_BLOCKS_IN_BIN];
} wk_cuda_spares;

typedef struct {
    wk_backend backend;
    char model[256];
    int architecture; // such as 90
    int multiprocessors, resident_blocks;
    bool is_checked, forces_64bit_indices; // WICK_CUDA_DEBUG
    atomic_bool has_other_streams;         // a tensor has been exported to another stream
    size_t total_bytes;

    wk_cu_context context;
    wk_cu_pool pool; // NULL where the device has none
    wk_cuda_spares spares;
    _Atomic(struct wk_cuda_kernel *) kernels[WK_CUDA_KERNEL_BUCKETS];
    unsigned int *tickets; // counters by which a reduction finds its last block

    wk_mutex fault_lock;
    wk_cuda_fault *fault;      // as the host sees it
    wk_cuda_reporter reporter; // the part that is the same for every launch
    _Atomic uint64_t launches; // counts those that can report a fault

    wk_mutex cublas_lock;
    wk_cublas_handle cublas;
} wk_cuda_device;

extern wk_cuda_device wk_cuda_devices[WK_MAX_DEVICES];

WK_INLINE wk_cuda_device *wk_cuda_device_of(const wk_backend *backend) {
    return (wk_cuda_device *)backend;
}

WK_INLINE wk_cu_address wk_cu_address_of(const void *data) { return (uintptr_t)data; }

/** The major version of the NVRTC that is loaded. */
extern int wk_cuda_version;

/** Set in the child of a process that had loaded the driver. Nothing may be called or locked
 *  then. */
extern bool wk_cuda_is_forked;

WK_COLD void wk_cuda_refuse_fork(wk_ctx *c);

WK_INLINE bool wk_cuda_check_process(wk_ctx *c) {
    if (WK_UNLIKELY(wk_cuda_is_forked)) wk_cuda_refuse_fork(c);
    return !wk_cuda_is_forked;
}

/** Makes the device's context current, and returns what wk_cuda_leave needs to restore the thread's
 *  own. If that fails, so will the calls between the two. */
bool wk_cuda_enter(const wk_cuda_device *device);
void wk_cuda_leave(bool has_pushed);

/** Sets the error for a failure while `doing` something, such as "starting a kernel". */
WK_COLD void wk_cuda_report(wk_ctx *c, const wk_cuda_device *device, wk_cu_result result,
                            const char *doing);

WK_INLINE bool wk_cuda_check(wk_ctx *c, const wk_cuda_device *device, wk_cu_result result,
                             const char *doing) {
    if (WK_UNLIKELY(result)) wk_cuda_report(c, device, result, doing);
    return !result;
}

/** Call it after a wait. If a kernel has reported a fault, it sets the error and clears the
 *  fault. */
bool wk_cuda_check_faults(wk_ctx *c, wk_cuda_device *device);

/** Returns the kernel argument with which a launch reports this fault. */
wk_cuda_reporter wk_cuda_reporter_for(wk_cuda_device *device, wk_cuda_fault fault);

bool wk_cuda_synchronize(wk_ctx *c, const wk_backend *backend);
