/** Reporting a bad index or divisor. The host finds it in its own memory after a wait. */
#pragma once

#include "cuda/kernels/base.cuh"

/** The fault of the earliest launch and position is kept. A thread stops waiting for the
 *  lock as soon as an earlier fault is known, so few ever wait. */
__device__ __noinline__ void report(const wk_cuda_reporter &reporter, uint64_t position,
                                    int64_t index) {
    uint64_t rank = reporter.rank | min_of(position, (1ull << WK_CUDA_POSITION_BITS) - 2);
    wk_cuda_fault_lock *lock = reporter.lock;
    const volatile uint64_t *first = &lock->first;
    if (*first <= rank || atomicMin(&lock->first, rank) <= rank) return;
    while (*first == rank) {
        if (!atomicExch(&lock->is_free, 0u)) continue;
        __threadfence();
        if (*first == rank) {
            volatile wk_cuda_fault *record = reporter.record;
            record->text = reporter.fault.text;
            record->index = index;
            record->size = reporter.fault.size;
            record->dim = reporter.fault.dim;
            record->wraps = reporter.fault.wraps;
            record->refusal = reporter.fault.refusal;
            __threadfence_system();
            record->is_set = 1;
        }
        __threadfence_system();
        atomicExch(&lock->is_free, ~0u);
        return;
    }
}
