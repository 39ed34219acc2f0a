/** Finding an ATen overload, and matching its arguments to a row's parameters. */
#include "dispatch/aten.h"

#include "dispatch/bind.h"
#include "dispatch/generated/indices.h"

#include <string.h>
#include <wick/ops.h>

/** Sends an argument to a parameter of another name or, without `argument`, gives a default. */
typedef struct {
    const char *argument;
    int parameter;
    wk_arg value;
} wk_aten_exception;

typedef struct {
    const wk_aten_exception *items;
    size_t count;
} wk_aten_exceptions;

#include "dispatch/generated/aten_overloads.h"

struct wk_aten_overload {
    uint32_t name; // an offset in `names`; a pointer would cost a relocation for each overload
    uint16_t op;
    uint16_t is_internal : 1, exceptions : 15;
};

#define NAME_MEMBER(identifier, name, ...) char identifier[sizeof(name)];
#define NAME_TEXT(identifier, name, ...) name,
#define ENTRY(identifier, name, ...) {offsetof(struct aten_names, identifier), __VA_ARGS__},

static const struct aten_names {
    WK_ATEN_OVERLOADS(NAME_MEMBER)
} names = {WK_ATEN_OVERLOADS(NAME_TEXT)};

/** Sorted by name, and then by the number of results. */
static const wk_aten_overload overloads[] = {WK_ATEN_OVERLOADS(ENTRY)};

static int compare_name(size_t index, const char *name) {
    return strcmp((const char *)&names + overloads[index].name, name);
}

const wk_aten_overload *wk_aten_find(const char *name, size_t used_results) {
    size_t low = 0, high = WK_COUNT_OF(overloads);
    while (low < high) { // to the first entry of the name, which bsearch would not promise
        size_t middle = low + (high - low) / 2;
        if (compare_name(middle, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < WK_COUNT_OF(overloads) && !compare_name(low, name); low++) {
        const wk_op *op = wk_aten_op(&overloads[low]);
        if (op->result_kind == WK_KIND_LIST || op->result_count >= used_results)
            return &overloads[low];
    }
    return NULL;
}

const wk_op *wk_aten_op(const wk_aten_overload *overload) {
    return &(overload->is_internal ? wk_internal_ops : wk_ops)[overload->op];
}

static bool names_a_result(const wk_op *op, const char *argument) {
    for (int i = 0; op->result_names && i < op->result_count; i++)
        if (!strcmp(op->result_names[i], argument)) return true;
    return false;
}

int wk_aten_parameter(const wk_aten_overload *overload, const char *argument) {
    const wk_aten_exceptions exceptions = exception_lists[overload->exceptions];
    for (size_t i = 0; i < exceptions.count; i++) {
        const wk_aten_exception *exception = &exceptions.items[i];
        if (exception->argument && !strcmp(exception->argument, argument))
            return exception->parameter;
    }
    const wk_op *op = wk_aten_op(overload);
    const int parameter = wk_find_param(op, wk_key_find(argument));
    if (parameter >= 0) return parameter;
    if (op->out_param && names_a_result(op, argument)) return op->out_param;
    return strcmp(argument, "pin_memory") ? WK_ATEN_UNKNOWN : WK_ATEN_IGNORED;
}

bool wk_aten_default(const wk_aten_overload *overload, int parameter, wk_arg *value) {
    const wk_aten_exceptions exceptions = exception_lists[overload->exceptions];
    for (size_t i = 0; i < exceptions.count; i++) {
        if (exceptions.items[i].argument || exceptions.items[i].parameter != parameter) continue;
        *value = exceptions.items[i].value;
        value->key = wk_aten_op(overload)->params[parameter].fallback.key;
        return true;
    }
    return false;
}
