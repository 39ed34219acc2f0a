/** The rule for a call whose tensors are on several devices. As in PyTorch, a 0-d tensor on the CPU
 *  may be read beside those of a GPU, and so may the indices of a subscript. */
#include "dispatch/bind.h"
#include "ops/ops.h"

#include <wick/ops.h>

static bool is_written(const wk_op *op, int param) {
    return (param == 0 && op->flags & WK_OP_IN_PLACE) ||
           op->params[param].fallback.key == WK_KEY_OUT;
}

static const wk_tensor *first_on_a_gpu(const wk_op *op, const wk_arg *args, int *param) {
    for (*param = 0; *param < op->param_count; ++*param) {
        wk_tensors tensors = wk_tensors_in(&args[*param]);
        for (size_t i = 0; i < tensors.count; i++)
            if (!wk_is_on_host(tensors.items[i])) return tensors.items[i];
    }
    return NULL;
}

/** Gives the default device to a factory that was passed neither a device nor a tensor. */
static void apply_default_device(const wk_ctx *c, const wk_op *op, wk_arg *args) {
    wk_arg *device = NULL;
    for (int param = 0; param < op->param_count; param++) {
        if (args[param].kind == WK_KIND_TENSOR) return;
        if (op->params[param].type == WK_PARAM_DEVICE) device = &args[param];
    }
    if (device && device->kind == WK_KIND_NONE)
        *device = wk_arg_of(WK_KEY_DEVICE, WK_KIND_DEVICE, c->default_device);
}

bool wk_resolve_devices(wk_ctx *c, const wk_op *op, wk_arg *args, bool is_outermost) {
    if (is_outermost && c->default_device != WK_CPU) apply_default_device(c, op, args);
    int leader;
    const wk_tensor *first = op->mixes_devices ? NULL : first_on_a_gpu(op, args, &leader);
    for (int param = 0; first && param < op->param_count; param++) {
        wk_tensors tensors = wk_tensors_in(&args[param]);
        for (size_t i = 0; i < tensors.count; i++) {
            wk_tensor *tensor = tensors.items[i];
            if (wk_backend_of(tensor) == wk_backend_of(first)) continue;
            if (tensor->ndim || !wk_is_on_host(tensor) || args[param].kind != WK_KIND_TENSOR ||
                is_written(op, param))
                return wk_fail(
                    c, WK_EVALUE,
                    "expected all tensors to be on the same device, but '%s' has one on "
                    "%s and '%s' on %s",
                    wk_param_name(&op->params[leader]), wk_device_name(wk_device_of(first)),
                    wk_param_name(&op->params[param]), wk_device_name(wk_device_of(tensor)));
            if (tensor->is_number || op->flags & WK_OP_POINTWISE)
                continue; // the kernel takes it by value
            args[param].as.tensor = wk_to(c, tensor, WK_DEVICE(wk_device_of(first)));
            if (!args[param].as.tensor) return false;
        }
    }
    return true;
}
