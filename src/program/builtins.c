#include "program/builtins.h"

#include "program/arithmetic.h"
#include "tensor/number.h"

#include <string.h>
#include <wick/ops.h>

static bool give_int(wk_ctx *c, int64_t value, wk_arg *result) {
    *result = wk_arg_int(0, value);
    return wk_ready(c);
}

static bool check_int(wk_ctx *c, const wk_arg *arg) {
    return arg->kind == WK_KIND_INT || wk_fail(c, WK_ETYPE, "an argument must be an integer");
}

static bool size(wk_ctx *c, const wk_arg *args, wk_arg *result) {
    return check_int(c, &args[1]) &&
           give_int(c, wk_size(c, args[0].as.tensor, args[1].as.integer), result);
}

static bool stride(wk_ctx *c, const wk_arg *args, wk_arg *result) {
    return check_int(c, &args[1]) &&
           give_int(c, wk_stride(c, args[0].as.tensor, args[1].as.integer), result);
}

static bool numel(wk_ctx *c, const wk_arg *args, wk_arg *result) {
    return give_int(c, wk_numel(args[0].as.tensor), result);
}

static bool storage_offset(wk_ctx *c, const wk_arg *args, wk_arg *result) {
    return give_int(c, wk_storage_offset(args[0].as.tensor), result);
}

static bool is_contiguous(WK_UNUSED wk_ctx *c, const wk_arg *args, wk_arg *result) {
    const bool is_given = args[1].kind == WK_KIND_MEMORY_FORMAT;
    const wk_memory_format format =
        is_given ? (wk_memory_format)args[1].as.integer : WK_CONTIGUOUS_FORMAT;
    *result = wk_arg_bool(0, wk_is_contiguous(args[0].as.tensor, format));
    return true;
}

static bool item(wk_ctx *c, const wk_arg *args, wk_arg *result) {
    return wk_item(c, args[0].as.tensor, result);
}

static bool is_nonzero(wk_ctx *c, const wk_arg *args, wk_arg *result) {
    return wk_item(c, wk_to_dtype(c, args[0].as.tensor, WK_BOOL), result);
}

static bool assert_true(wk_ctx *c, const wk_arg *args, WK_UNUSED wk_arg *result) {
    wk_arg truth = args[0];
    if (truth.kind == WK_KIND_TENSOR && !is_nonzero(c, args, &truth)) return false;
    if (wk_is_true(&truth)) return true;
    if (args[1].kind != WK_KIND_TEXT) return wk_fail(c, WK_EVALUE, "an assertion failed");
    return wk_fail(c, WK_EVALUE, "an assertion failed: %s", wk_quote(args[1].as.text).chars);
}

/** Strides and the device are not checked, since they may rightly differ here. */
static bool assert_metadata(wk_ctx *c, const wk_arg *args, WK_UNUSED wk_arg *result) {
    const wk_tensor *tensor = args[0].as.tensor;
    const wk_ints sizes = args[1].as.ints;
    bool has_shape = args[1].kind != WK_KIND_INTS || sizes.count == (size_t)tensor->ndim;
    for (size_t d = 0; has_shape && args[1].kind == WK_KIND_INTS && d < sizes.count; d++)
        has_shape = sizes.items[d] == tensor->sizes[d];
    if (!has_shape)
        return wk_fail(c, WK_ESHAPE, "a tensor has shape %s, and was exported with %s",
                       wk_shape_text(tensor).chars, wk_ints_text(sizes.items, sizes.count).chars);
    if (args[2].kind != WK_KIND_DTYPE || args[2].as.integer == tensor->dtype) return true;
    return wk_fail(c, WK_EDTYPE, "a tensor has dtype %s, and was exported with %s",
                   wk_dtype_name(tensor->dtype), wk_dtype_name((wk_dtype)args[2].as.integer));
}

static bool check_range(wk_ctx *c, const wk_arg *args, int64_t least) {
    if (!check_int(c, args)) return false;
    const int64_t value = args[0].as.integer;
    const int64_t min = args[1].kind == WK_KIND_INT ? args[1].as.integer : least;
    const int64_t max = args[2].kind == WK_KIND_INT ? args[2].as.integer : INT64_MAX;
    if (value >= min && value <= max) return true;
    return wk_fail(c, WK_EVALUE, "%" PRId64 " is outside the range from %" PRId64 " to %" PRId64,
                   value, min, max);
}

static bool constrain_range(wk_ctx *c, const wk_arg *args, WK_UNUSED wk_arg *result) {
    return check_range(c, args, INT64_MIN);
}

static bool constrain_size(wk_ctx *c, const wk_arg *args, WK_UNUSED wk_arg *result) {
    return check_range(c, args, 0);
}

static const wk_graph_builtin BUILTINS[] = {
    {"aten.sym_size.int", {"self", "dim"}, size, .takes_tensor = true},
    {"aten.sym_stride.int", {"self", "dim"}, stride, .takes_tensor = true, .reads_strides = true},
    {"aten.sym_numel.default", {"self"}, numel, .takes_tensor = true},
    {"aten.sym_storage_offset.default",
     {"self"},
     storage_offset,
     .takes_tensor = true,
     .reads_memory = true,
     .reads_strides = true},
    {"aten.sym_is_contiguous.default",
     {"self", "memory_format"},
     is_contiguous,
     .takes_tensor = true,
     .reads_strides = true},
    {"aten.item.default", {"self"}, item, .takes_tensor = true, .reads_memory = true},
    {"aten._local_scalar_dense.default",
     {"self"},
     item,
     .takes_tensor = true,
     .reads_memory = true},
    {"aten.is_nonzero.default", {"self"}, is_nonzero, .takes_tensor = true, .reads_memory = true},
    {"aten._assert_scalar.default", {"self", "assert_msg"}, assert_true, .takes_tensor = false},
    {"aten._assert_async.default",
     {"self"},
     assert_true,
     .takes_tensor = true,
     .reads_memory = true},
    {"aten._assert_async.msg",
     {"self", "assert_msg"},
     assert_true,
     .takes_tensor = true,
     .reads_memory = true},
    {"aten._assert_tensor_metadata.default",
     {"a", "size", "dtype"},
     assert_metadata,
     .takes_tensor = true},
    {"aten.sym_constrain_range.default",
     {"size", "min", "max"},
     constrain_range,
     .takes_tensor = false},
    {"aten.sym_constrain_range_for_size.default",
     {"size", "min", "max"},
     constrain_size,
     .takes_tensor = false},
};

const wk_graph_builtin *wk_find_builtin(const char *name) {
    for (size_t i = 0; i < WK_COUNT_OF(BUILTINS); i++)
        if (strcmp(BUILTINS[i].name, name) == 0) return &BUILTINS[i];
    return NULL;
}

static bool restore_layout(wk_ctx *c, const wk_arg *args, wk_arg *result) {
    *result = args[0];
    if (args[1].kind != WK_KIND_INTS || args[1].as.ints.count != wk_ndim(args[0].as.tensor))
        return true;
    const wk_ints order = args[1].as.ints;
    wk_tensor *ordered = wk_permute(c, args[0].as.tensor, order.items, order.count);
    if (!ordered || wk_is_contiguous(ordered, WK_CONTIGUOUS_FORMAT)) return ordered != NULL;
    int64_t inverse[WK_MAX_DIMS];
    for (size_t d = 0; d < order.count; d++) inverse[order.items[d]] = (int64_t)d;
    result->as.tensor = wk_permute(c, wk_contiguous(c, ordered), inverse, order.count);
    return wk_ready(c);
}

const wk_graph_builtin wk_restore_layout = {
    "restore_layout", {"self", "order"}, restore_layout, .takes_tensor = true};
