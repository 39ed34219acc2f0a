/** Running a program: checking its inputs, and passing them to its graph. */
#include "program/run.h"

#include "program/interpreter.h"
#include "program/rewrite/optimized.h"
#include "tensor/number.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <wick/autograd.h>
#include <wick/ops.h>
#include <wick/runtime.h>

WK_PRINTF(2, 3) static void append(wk_text *text, const char *format, ...) {
    const size_t used = strlen(text->chars);
    va_list args;
    va_start(args, format);
    vsnprintf(text->chars + used, sizeof text->chars - used, format, args);
    va_end(args);
}

static WK_COLD bool refuse_shape(wk_ctx *c, const wk_value_info *input, const wk_tensor *given) {
    wk_text wanted = {""};
    for (size_t d = 0; d < input->ndim; d++)
        append(&wanted, "%s%s", d ? ", " : "", input->size_texts[d]);
    return wk_fail(c, WK_ESHAPE, "input %s must have shape [%s], not %s",
                   wk_quote(input->name).chars, wanted.chars, wk_shape_text(given).chars);
}

static bool take_tensor(wk_ctx *c, const wk_value_info *input, wk_device device, wk_tensor *given,
                        wk_arg *arg) {
    if (given->dtype != input->dtype)
        return wk_fail(c, WK_EDTYPE, "input %s must have dtype %s, not %s",
                       wk_quote(input->name).chars, wk_dtype_name(input->dtype),
                       wk_dtype_name(given->dtype));
    if ((size_t)given->ndim != input->ndim) return refuse_shape(c, input, given);
    for (size_t d = 0; d < input->ndim; d++)
        if (input->sizes[d] >= 0 && input->sizes[d] != given->sizes[d])
            return refuse_shape(c, input, given);
    if (wk_device_of(given) != device)
        return wk_fail(c, WK_EVALUE, "input %s is on %s, and the program is on %s",
                       wk_quote(input->name).chars, wk_device_name(wk_device_of(given)),
                       wk_device_name(device));
    // A number would promote otherwise than the tensor that the program was exported with.
    *arg = wk_arg_tensor(0, given->is_number ? wk_clone(c, given) : given);
    return wk_ready(c);
}

static bool take_number(wk_ctx *c, const wk_value_info *input, wk_tensor *given, wk_arg *arg) {
    if (!given->ndim && !wk_item(c, given, arg)) return false;
    if (!given->ndim && input->kind == WK_KIND_FLOAT && arg->kind == WK_KIND_INT)
        *arg = wk_arg_float(0, wk_number_real(arg));
    if (!given->ndim && arg->kind == input->kind) return true;
    return wk_fail(c, WK_ETYPE, "input %s must be one %s, not %s of shape %s",
                   wk_quote(input->name).chars, wk_dtype_name(input->dtype),
                   wk_dtype_name(given->dtype), wk_shape_text(given).chars);
}

static WK_COLD bool refuse_condition(wk_ctx *c, const wk_definition *d,
                                     const wk_condition *condition, const wk_arg *inputs) {
    wk_text facts = {""};
    for (size_t i = 0; i < d->input_count; i++) {
        if (!strstr(condition->text, d->inputs[i].name)) continue;
        const bool is_tensor = inputs[i].kind == WK_KIND_TENSOR;
        append(&facts, "%s %s %s %s", facts.chars[0] ? "," : ", but",
               wk_quote(d->inputs[i].name).chars, is_tensor ? "has shape" : "is",
               (is_tensor ? wk_shape_text(inputs[i].as.tensor) : wk_number_text(&inputs[i])).chars);
    }
    return wk_fail(c, WK_ESHAPE, "the program was exported for inputs with %s%s",
                   wk_quote(condition->text).chars, facts.chars);
}

wk_device wk_device_of_run(const wk_program *program, wk_tensor *const *given) {
    const wk_definition *d = program->definition;
    for (size_t i = 0; !d->weight_count && program->device == WK_CPU && i < d->input_count; i++)
        if (d->inputs[i].kind == WK_KIND_TENSOR && given[i]) return wk_device_of(given[i]);
    return program->device;
}

static bool take_inputs(wk_ctx *c, const wk_definition *d, wk_device device,
                        wk_tensor *const *given, wk_arg *inputs) {
    for (size_t i = 0; i < d->input_count; i++) {
        const wk_value_info *input = &d->inputs[i];
        if (!given[i])
            return wk_fail(c, WK_ETYPE, "input %s is missing", wk_quote(input->name).chars);
        if (input->kind == WK_KIND_TENSOR ? !take_tensor(c, input, device, given[i], &inputs[i])
                                          : !take_number(c, input, given[i], &inputs[i]))
            return false;
    }
    for (size_t i = 0; i < d->condition_count; i++) {
        wk_arg holds;
        if (!wk_evaluate(c, d->conditions[i].test, inputs, &holds)) return false;
        if (!wk_is_true(&holds)) return refuse_condition(c, d, &d->conditions[i], inputs);
    }
    return true;
}

static bool records_gradients(const wk_ctx *c, const wk_definition *d, const wk_arg *args) {
    if (!c->is_grad_enabled && !d->enables_grad) return false;
    for (size_t i = 0; i < d->graph->input_count; i++)
        if (args[i].kind == WK_KIND_TENSOR && wk_requires_grad(args[i].as.tensor)) return true;
    return d->calls_custom;
}

/** Whether the run writes to an input that lies in a weight, which a rewrite may have packed. */
static bool writes_to_constants(const wk_definition *d, const wk_arg *inputs) {
    for (size_t i = 0; i < d->input_count; i++)
        if (d->inputs[i].is_written && inputs[i].kind == WK_KIND_TENSOR &&
            atomic_load(&inputs[i].as.tensor->storage->constant_uses))
            return true;
    return false;
}

/** The user's defaults are set aside for the length of the run. */
static bool run_graph(wk_ctx *c, const wk_program *program, const wk_list *weights,
                      wk_device device, const wk_arg *args, wk_arg *outputs) {
    const wk_definition *d = program->definition;
    const wk_device users_device = c->default_device;
    const wk_dtype users_dtype = c->default_dtype;
    if (device != users_device) wk_set_default_device(c, device);
    c->default_dtype = d->default_dtype;
    if (d->is_interpreted || c->observer || device != WK_CPU || records_gradients(c, d, args)) {
        wk_interpret(c, d->graph, args, outputs);
    } else {
        const bool was_enabled = wk_set_grad_enabled(c, false);
        const wk_optimized *optimized = wk_optimize(c, program, weights);
        const bool fits = optimized && !writes_to_constants(d, args + d->weight_count);
        wk_interpret(c, fits ? optimized->graph : d->graph, args, outputs);
        wk_set_grad_enabled(c, was_enabled);
    }
    c->default_device = users_device;
    c->default_dtype = users_dtype;
    return wk_ready(c);
}

static wk_list *run(wk_ctx *c, const wk_program *program, wk_tensor *const *given) {
    const wk_definition *d = program->definition;
    if (!wk_check_operators(c, d) || !wk_pt2_check_unchanged(c, d->archive)) return NULL;
    wk_note_unrecorded_work(c); // a captured function would not see its weights replaced
    const wk_list *weights = wk_current_weights(c, program);
    const size_t count = d->weight_count + d->input_count + d->output_count;
    wk_arg *args = weights ? wk_scratch(c, count * sizeof *args) : NULL;
    wk_list *results = args ? wk_list_new(c, (int64_t)d->output_count) : NULL;
    if (!results) return NULL;
    for (size_t i = 0; i < d->weight_count; i++) args[i] = wk_arg_tensor(0, weights->items[i]);
    wk_arg *inputs = args + d->weight_count, *outputs = inputs + d->input_count;
    const wk_device device = wk_device_of_run(program, given);
    if (!take_inputs(c, d, device, given, inputs) ||
        !run_graph(c, program, weights, device, args, outputs))
        return NULL;
    for (size_t i = 0; i < d->output_count; i++) {
        const bool is_tensor = outputs[i].kind == WK_KIND_TENSOR;
        if (!wk_list_append(results,
                            is_tensor ? outputs[i].as.tensor : wk_number_tensor(c, &outputs[i])))
            return NULL;
    }
    return results;
}

static wk_text input_names(const wk_definition *d) {
    wk_text names = {""};
    for (size_t i = 0; i < d->input_count; i++)
        append(&names, "%s%s", i ? ", " : ": ", wk_quote(d->inputs[i].name).chars);
    return names;
}

static bool check_call(wk_ctx *c, const wk_program *program, const void *inputs, size_t count,
                       const wk_arg *keywords) {
    if (!wk_check_program(c, program, "run") || !wk_check_no_keywords(c, keywords, "run"))
        return false;
    return inputs || !count || wk_fail(c, WK_ETYPE, "run: a list of %zu items is NULL", count);
}

wk_list *(wk_run)(wk_ctx *c, const wk_program *program, wk_tensor *const *inputs, size_t count,
                  const wk_arg *keywords) {
    if (!check_call(c, program, inputs, count, keywords)) return NULL;
    const wk_definition *d = program->definition;
    if (count != d->input_count)
        return wk_fail(c, WK_ETYPE, "%zu inputs are given, and the program takes %zu%s", count,
                       d->input_count, input_names(d).chars);
    const size_t mark = c->scope_count;
    return wk_scope_drop_but(c, mark, run(c, program, inputs));
}

static wk_tensor **put_in_order(wk_ctx *c, const wk_definition *d, const char *const *names,
                                wk_tensor *const *inputs, size_t count) {
    wk_tensor **ordered = wk_scratch(c, d->input_count * sizeof(wk_tensor *));
    if (!ordered) return NULL;
    for (size_t i = 0; i < d->input_count; i++) ordered[i] = NULL;
    for (size_t i = 0; i < count; i++) {
        if (!names[i]) return wk_fail(c, WK_ETYPE, "run: name %zu is NULL", i);
        const int64_t index = wk_name_map_find(&d->input_indices, names[i]);
        if (index < 0)
            return wk_fail(c, WK_ENAME, "the program has no input named %s; it takes %zu%s",
                           wk_quote(names[i]).chars, d->input_count, input_names(d).chars);
        if (ordered[index])
            return wk_fail(c, WK_ETYPE, "input %s is given twice", wk_quote(names[i]).chars);
        ordered[index] = inputs[i];
    }
    return ordered;
}

wk_list *(wk_run_named)(wk_ctx *c, const wk_program *program, const char *const *names,
                        wk_tensor *const *inputs, size_t count, const wk_arg *keywords) {
    if (!check_call(c, program, names ? inputs : NULL, count, keywords)) return NULL;
    const size_t mark = c->scope_count;
    wk_tensor **ordered = put_in_order(c, program->definition, names, inputs, count);
    return wk_scope_drop_but(c, mark, ordered ? run(c, program, ordered) : NULL);
}
