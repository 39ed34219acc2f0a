/** What every pointwise operator does around its kernel. */
#include "iter/overlap.h"
#include "iter/promote.h"
#include "ops/ops.h"

wk_dtype wk_kernel_dtype(wk_ctx *c, const wk_pointwise *kernel, wk_tensor *const *inputs) {
    if (kernel->promotion == WK_PROMOTE_TO_BOOL) return WK_BOOL;
    wk_dtype dtype =
        wk_common_dtype(c, inputs + kernel->has_condition, kernel->tensors - kernel->has_condition);
    if (!dtype) return WK_NO_DTYPE;
    if (kernel->promotion == WK_PROMOTE_TO_FLOAT && wk_category_of(dtype) < WK_FLOATING)
        dtype = c->default_dtype;
    if (WK_LIKELY(kernel->dtypes >> dtype & 1)) return dtype;
    wk_report(c, WK_EUNSUPPORTED, "not implemented for %s", wk_dtype_name(dtype));
    return WK_NO_DTYPE;
}

/** Numbers on the host go to a GPU by value, in the dtype that the kernel reads. */
static WK_NOINLINE bool convert_host_inputs(wk_ctx *c, const wk_pointwise *kernel, wk_dtype dtype,
                                            wk_tensor *const *inputs, wk_tensor **converted) {
    for (int i = 0; i < kernel->tensors + kernel->scalars; i++) {
        wk_dtype wanted = i == 0 && kernel->has_condition ? WK_BOOL : wk_compute_dtype(dtype);
        bool converts = wk_is_on_host(inputs[i]) && inputs[i]->dtype != wanted;
        converted[i] = converts ? wk_snapshot_as(c, inputs[i], wanted) : inputs[i];
        if (!converted[i]) return false;
    }
    return true;
}

WK_INLINE bool run_kernel(wk_ctx *c, const wk_pointwise *kernel, wk_dtype dtype, wk_tensor *output,
                          wk_tensor *const *inputs) {
    wk_tensor *converted[WK_MAX_INPUTS];
    if (!wk_is_on_host(output)) {
        if (kernel->is_cpu_only)
            return wk_fail(c, WK_EUNSUPPORTED, "not implemented on %s; move the tensors to the CPU",
                           wk_device_name(wk_backend_of(output)->device));
        if (!convert_host_inputs(c, kernel, dtype, inputs, converted)) return false;
        inputs = converted;
    }
    wk_map_problem map;
    return !wk_plan_init(&map.plan, output, inputs, kernel->tensors + kernel->scalars) ||
           wk_run_map(c, &map, kernel, dtype);
}

WK_INLINE wk_tensor *apply_to_new(wk_ctx *c, const wk_pointwise *kernel, wk_dtype dtype,
                                  const wk_shape *shape, wk_tensor *const *inputs) {
    int64_t strides[WK_MAX_DIMS];
    wk_tensor *result = wk_tensor_new(
        c, wk_backend_among(inputs, kernel->tensors), wk_kernel_result_dtype(kernel, dtype),
        shape->ndim, shape->sizes, wk_result_strides(shape, inputs, kernel->tensors, strides));
    return result && run_kernel(c, kernel, dtype, result, inputs) ? result : NULL;
}

/** Everything that can fail comes before `out` changes. */
static bool apply_to_out(wk_ctx *c, const wk_pointwise *kernel, wk_dtype dtype,
                         const wk_shape *shape, wk_tensor *const *inputs, wk_tensor *out) {
    bool resizes = !wk_has_sizes(out, shape->ndim, shape->sizes);
    for (int i = 0; resizes && i < kernel->tensors; i++)
        if (inputs[i] == out)
            return wk_fail(
                c, WK_ESHAPE, "a result of shape %s cannot overwrite an input of shape %s",
                wk_ints_text(shape->sizes, (size_t)shape->ndim).chars, wk_shape_text(out).chars);
    if (!wk_check_out(c, out, wk_kernel_result_dtype(kernel, dtype), shape)) return false;

    if (kernel->integer_fault && wk_category_of(dtype) == WK_INTEGRAL) { // it may stop halfway
        wk_tensor *result = apply_to_new(c, kernel, dtype, shape, inputs);
        return result && wk_deliver(c, &result, &out, 1);
    }

    wk_tensor *safe[WK_MAX_INPUTS];
    for (int i = 0; i < kernel->tensors + kernel->scalars; i++) {
        bool overlaps =
            resizes ? wk_storage_overlaps(out, inputs[i]) : wk_needs_snapshot(out, inputs[i]);
        safe[i] = overlaps ? wk_snapshot(c, inputs[i]) : inputs[i];
        if (!safe[i]) return false;
    }
    int64_t strides[WK_MAX_DIMS];
    if (resizes &&
        !wk_resize_out(c, out, shape, wk_result_strides(shape, inputs, kernel->tensors, strides)))
        return false;
    wk_storage_note_write(c, out->storage);
    return run_kernel(c, kernel, dtype, out, safe);
}

/** As in x * 2, where a float x on the host decides the dtype and the shape. */
WK_INLINE bool ends_in_real_number(const wk_pointwise *kernel, wk_tensor *const *inputs) {
    return kernel->tensors == 2 && inputs[1]->is_number &&
           wk_category_of(inputs[1]->dtype) <= WK_FLOATING &&
           wk_category_of(inputs[0]->dtype) == WK_FLOATING && wk_is_on_host(inputs[0]) &&
           wk_is_on_host(inputs[1]);
}

/** Whether there is nothing to promote, broadcast or reorder, as in most small calls. */
WK_INLINE bool are_uniform(const wk_pointwise *kernel, wk_tensor *const *inputs) {
    const wk_tensor *first = inputs[0];
    if (kernel->scalars || kernel->has_condition || kernel->is_cpu_only ||
        !(kernel->dtypes >> first->dtype & 1))
        return false;
    for (int i = 0; i < kernel->tensors - ends_in_real_number(kernel, inputs); i++)
        if (inputs[i]->dtype != first->dtype || inputs[i]->is_number ||
            wk_backend_of(inputs[i]) != wk_backend_of(first) ||
            !wk_has_sizes(inputs[i], first->ndim, first->sizes) || !wk_is_row_major(inputs[i]))
            return false;
    return true;
}

WK_INLINE wk_tensor *apply_to_uniform(wk_ctx *c, const wk_pointwise *kernel,
                                      wk_tensor *const *inputs) {
    const wk_tensor *first = inputs[0];
    wk_tensor *result =
        wk_tensor_new(c, wk_backend_of(first), wk_kernel_result_dtype(kernel, first->dtype),
                      first->ndim, first->sizes, NULL);
    wk_map_problem map;
    if (!result || !wk_plan_init_contiguous(&map.plan, result, inputs, kernel->tensors))
        return result;
    if (ends_in_real_number(kernel, inputs)) map.plan.operands[2].strides[0] = 0;
    return wk_run_map(c, &map, kernel, first->dtype) ? result : NULL;
}

wk_tensor *wk_apply(wk_ctx *c, const wk_pointwise *kernel, wk_tensor *const *inputs,
                    wk_tensor *out) {
    if (!wk_ready(c)) return NULL;
    if (!out && are_uniform(kernel, inputs)) return apply_to_uniform(c, kernel, inputs);

    wk_shape shape;
    wk_dtype dtype = wk_kernel_dtype(c, kernel, inputs);
    if (!dtype || !wk_broadcast_shape(c, inputs, kernel->tensors, &shape)) return NULL;
    for (int i = kernel->tensors; i < kernel->tensors + kernel->scalars; i++) {
        wk_number scalar = wk_number_of(inputs[i]);
        if (!wk_check_number_fits(c, &scalar, wk_compute_dtype(dtype))) return NULL;
    }
    if (!out) return apply_to_new(c, kernel, dtype, &shape, inputs);
    return apply_to_out(c, kernel, dtype, &shape, inputs, out) ? out : NULL;
}
