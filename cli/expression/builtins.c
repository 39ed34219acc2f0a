#include "expression/builtins.h"

#include <string.h>

static wk_value plain(wk_kind kind, int64_t value) {
    return (wk_value){.arg = wk_arg_of(WK_KEY_POSITIONAL, kind, value)};
}

static wk_value one_per_dimension(const wk_request *request, const int64_t *numbers) {
    size_t ndim = wk_ndim(request->self);
    wk_value *items = wk_pass_allocate(request->pass, ndim, sizeof *items);
    for (size_t d = 0; items && d < ndim; d++) items[d] = plain(WK_KIND_INT, numbers[d]);
    return (wk_value){.arg.kind = WK_KIND_LIST, .items = items, .count = ndim};
}

static wk_value size(const wk_request *request) {
    if (!request->dim) return one_per_dimension(request, wk_sizes(request->self));
    return plain(WK_KIND_INT, wk_size(request->pass->c, request->self, *request->dim));
}

static wk_value stride(const wk_request *request) {
    if (!request->dim) return one_per_dimension(request, wk_strides(request->self));
    return plain(WK_KIND_INT, wk_stride(request->pass->c, request->self, *request->dim));
}

static wk_value ndim(const wk_request *request) {
    return plain(WK_KIND_INT, (int64_t)wk_ndim(request->self));
}

static wk_value numel(const wk_request *request) {
    return plain(WK_KIND_INT, wk_numel(request->self));
}

static wk_value dtype(const wk_request *request) {
    return plain(WK_KIND_DTYPE, wk_dtype_of(request->self));
}

static wk_value device(const wk_request *request) {
    return plain(WK_KIND_DEVICE, wk_device_of(request->self));
}

static wk_value item(const wk_request *request) {
    wk_value value = {0};
    wk_item(request->pass->c, request->self, &value.arg);
    return value;
}

const wk_builtin wk_builtins[] = {
    {"shape", WK_OP_PROPERTY, .answer = size},
    {"ndim", WK_OP_PROPERTY, .answer = ndim},
    {"dtype", WK_OP_PROPERTY, .answer = dtype},
    {"device", WK_OP_PROPERTY, .answer = device},
    {"size", WK_OP_METHOD, .answer = size, .takes_dim = true},
    {"stride", WK_OP_METHOD, .answer = stride, .takes_dim = true},
    {"dim", WK_OP_METHOD, .answer = ndim},
    {"numel", WK_OP_METHOD, .answer = numel},
    {"item", WK_OP_METHOD, .answer = item},
    {0},
};

const wk_builtin *wk_builtin_find(const char *name, uint32_t forms) {
    for (const wk_builtin *builtin = wk_builtins; builtin->name; builtin++)
        if ((builtin->form & forms) && strcmp(name, builtin->name) == 0) return builtin;
    return NULL;
}
