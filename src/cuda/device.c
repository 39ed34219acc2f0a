#include "cuda/backend.h"
#include "cuda/primitives.h"

void wk_cuda_refuse_fork(wk_ctx *c) {
    const char *why = NULL;
    wk_cuda_driver.count(&why);
    wk_report(c, WK_EDEVICE, "%s", why);
}

bool wk_cuda_enter(const wk_cuda_device *device) {
    wk_cu_context current = NULL;
    wk_cu.cuCtxGetCurrent(&current);
    if (WK_LIKELY(current == device->context)) return false;
    // CUDA's runtime gives a thread without a context the first device's, so that one can stay.
    if (!current && device->backend.device == WK_CUDA) {
        wk_cu.cuCtxSetCurrent(device->context);
        return false;
    }
    return !wk_cu.cuCtxPushCurrent_v2(device->context);
}

void wk_cuda_leave(bool has_pushed) {
    wk_cu_context popped;
    if (has_pushed) wk_cu.cuCtxPopCurrent_v2(&popped);
}

void wk_cuda_report(wk_ctx *c, const wk_cuda_device *device, wk_cu_result result,
                    const char *doing) {
    const char *name = NULL, *text = NULL;
    wk_cu.cuGetErrorName(result, &name);
    wk_cu.cuGetErrorString(result, &text);
    wk_report(c, result == WK_CUDA_ERROR_OUT_OF_MEMORY ? WK_ENOMEM : WK_EDEVICE,
              "%s failed while %s: %s (%s, %d)", wk_device_name(device->backend.device), doing,
              text ? text : "the driver does not say why", name ? name : "unknown", result);
}

wk_cuda_reporter wk_cuda_reporter_for(wk_cuda_device *device, wk_cuda_fault fault) {
    wk_cuda_reporter reporter = device->reporter;
    reporter.rank = atomic_fetch_add_explicit(&device->launches, 1, memory_order_relaxed)
                    << WK_CUDA_POSITION_BITS;
    reporter.fault = fault;
    return reporter;
}

/** Waits again, since another thread's kernel may be the one that is writing the record. */
static WK_COLD wk_cu_result take_fault(wk_cuda_device *device, wk_cuda_fault *fault) {
    bool has_pushed = wk_cuda_enter(device);
    wk_mutex_lock(&device->fault_lock);
    wk_cu_result result = wk_cu.cuStreamSynchronize(WK_CUDA_STREAM);
    *fault = *device->fault;
    device->fault->is_set = false;
    if (!result && fault->is_set)
        result = wk_cu.cuMemsetD8Async(wk_cu_address_of(device->reporter.lock), 0xff,
                                       sizeof *device->reporter.lock, WK_CUDA_STREAM);
    wk_mutex_unlock(&device->fault_lock);
    wk_cuda_leave(has_pushed);
    return result;
}

bool wk_cuda_check_faults(wk_ctx *c, wk_cuda_device *device) {
    if (WK_LIKELY(!__atomic_load_n(&device->fault->is_set, __ATOMIC_ACQUIRE))) return true;
    wk_cuda_fault fault;
    if (!wk_cuda_check(c, device, take_fault(device, &fault), "reading a fault")) return false;
    if (!fault.is_set) return true; // another thread has reported it

    const char *operator_name = c->operator_name;
    c->operator_name = "an earlier call on the GPU";
    if (fault.text)
        wk_report(c, WK_EVALUE, "%s", fault.text);
    else
        wk_refuse_index(c, &(wk_axis){fault.size, 0, fault.wraps, fault.dim, fault.refusal},
                        fault.index);
    c->operator_name = operator_name;
    return false;
}

static wk_cu_result wait_for_all_streams(const wk_cuda_device *device) {
    bool has_pushed = wk_cuda_enter(device);
    wk_cu_result result = wk_cu.cuCtxSynchronize();
    wk_cuda_leave(has_pushed);
    return result;
}

bool wk_cuda_synchronize(wk_ctx *c, const wk_backend *backend) {
    wk_cuda_device *device = wk_cuda_device_of(backend);
    if (!wk_cuda_check_process(c)) return false;
    wk_long_work_begin(c);
    wk_cu_result result = wait_for_all_streams(device);
    wk_long_work_end(c);
    return wk_cuda_check(c, device, result, "running kernels") && wk_cuda_check_faults(c, device);
}

bool wk_cuda_hand_over(wk_ctx *c, const wk_backend *backend, void *stream) {
    wk_cuda_device *device = wk_cuda_device_of(backend);
    if (!wk_cuda_check_process(c)) return false;
    atomic_store(&device->has_other_streams, true);
    wk_cu_event event;
    bool has_pushed = wk_cuda_enter(device);
    wk_cu_result result = wk_cu.cuEventCreate(&event, WK_CU_EVENT_DISABLE_TIMING);
    if (!result) {
        result = wk_cu.cuEventRecord(event, WK_CUDA_STREAM);
        if (!result) result = wk_cu.cuStreamWaitEvent(stream, event, 0);
        wk_cu.cuEventDestroy_v2(event); // the driver keeps it until it has happened
    }
    wk_cuda_leave(has_pushed);
    return wk_cuda_check(c, device, result, "making another library's stream wait");
}

void wk_cuda_await_borrowers(const wk_backend *backend) {
    const wk_cuda_device *device = wk_cuda_device_of(backend);
    if (!wk_cuda_is_forked && atomic_load(&device->has_other_streams)) wait_for_all_streams(device);
}

void wk_cuda_await_own_work(int index) {
    if (wk_cuda_is_forked) return;
    bool has_pushed = wk_cuda_enter(&wk_cuda_devices[index]);
    wk_cu.cuStreamSynchronize(WK_CUDA_STREAM); // a failure lasts, and the next call reports it
    wk_cuda_leave(has_pushed);
}
