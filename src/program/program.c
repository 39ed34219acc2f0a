/** A program's lifetime, and what it tells of itself. */
#include "program/program.h"

#include <stdio.h>
#include <string.h>
#include <wick/quant.h>
#include <wick/runtime.h>

static void destroy_definition(wk_object *object) {
    wk_definition *definition = (wk_definition *)object;
    wk_release(definition->latest_optimized);
    wk_mutex_destroy(&definition->mutex);
    wk_release(definition->archive);
    wk_arena_free(definition->allocator, &definition->arena);
    wk_free(definition->allocator, definition, sizeof *definition);
}

wk_definition *wk_definition_new(wk_ctx *c) {
    wk_definition *definition =
        wk_ready(c) && wk_scope_reserve(c, 1) ? wk_allocate(c, sizeof *definition) : NULL;
    if (!definition) return NULL;
    *definition = (wk_definition){.allocator = c->allocator};
    wk_object_init(&definition->object, destroy_definition);
    wk_mutex_init(&definition->mutex);
    wk_scope_push(c, &definition->object);
    return definition;
}

static void destroy_program(wk_object *object) {
    wk_program *program = (wk_program *)object;
    wk_release(program->optimized);
    wk_release(program->weights);
    wk_release(program->definition);
    wk_mutex_destroy(&program->mutex);
    wk_free(program->allocator, program, sizeof *program);
}

wk_program *wk_program_new(wk_ctx *c, wk_definition *definition, wk_list *weights,
                           wk_device device) {
    wk_program *program =
        wk_ready(c) && wk_scope_reserve(c, 1) ? wk_allocate(c, sizeof *program) : NULL;
    if (!program) return NULL;
    *program = (wk_program){.allocator = c->allocator,
                            .definition = wk_retain(definition),
                            .device = device,
                            .weights = wk_retain(weights)};
    wk_object_init(&program->object, destroy_program);
    wk_mutex_init(&program->mutex);
    wk_scope_push(c, &program->object);
    return program;
}

bool wk_check_program(wk_ctx *c, const wk_program *program, const char *caller) {
    return wk_ready(c) && (program || wk_fail(c, WK_ETYPE, "%s: the program is NULL", caller));
}

bool wk_check_no_keywords(wk_ctx *c, const wk_arg *keywords, const char *caller) {
    return !keywords || !keywords->key || wk_fail(c, WK_ETYPE, "%s: takes no keywords", caller);
}

wk_device wk_device_keyword(wk_ctx *c, const wk_arg *keyword, const char *caller) {
    const char *name = keyword->kind == WK_KIND_TEXT ? keyword->as.text
                       : keyword->kind == WK_KIND_DEVICE
                           ? wk_device_name((wk_device)keyword->as.integer)
                           : NULL;
    if (name) return wk_device_find(c, name);
    wk_report(c, WK_ETYPE, "%s: argument 'device' must be a device", caller);
    return WK_NO_DEVICE;
}

bool wk_check_operators(wk_ctx *c, const wk_definition *definition) {
    if (!definition->lacks_operators) return true;
    char names[WK_MESSAGE_BYTES - 208] = "", rest[64] = "";
    size_t used = 0, left_out = 0;
    bool lacks_aten = false;
    for (size_t i = 0; i < definition->operator_count; i++) {
        if (!definition->operators[i].is_missing) continue;
        lacks_aten |= strncmp(definition->operators[i].name, "aten.", strlen("aten.")) == 0;
        const wk_text name = wk_quote(definition->operators[i].name);
        if (used + strlen(name.chars) + sizeof ", " > sizeof names)
            left_out++;
        else
            used += (size_t)snprintf(names + used, sizeof names - used, "%s%s", used ? ", " : "",
                                     name.chars);
    }
    if (left_out)
        snprintf(rest, sizeof rest, " and %zu more, which `wick inspect` lists", left_out);
    return wk_fail(c, WK_EUNSUPPORTED,
                   "the program needs operators that wick lacks: %s%s. You can register a "
                   "function for each%s",
                   names, rest, lacks_aten ? ", or try run_decompositions() before saving" : "");
}

// Listing

static const wk_definition *definition_of(const wk_program *program) {
    static const wk_definition EMPTY;
    return program ? program->definition : &EMPTY;
}

size_t wk_program_input_count(const wk_program *program) {
    return definition_of(program)->input_count;
}

size_t wk_program_output_count(const wk_program *program) {
    return definition_of(program)->output_count;
}

size_t wk_program_weight_count(const wk_program *program) {
    return definition_of(program)->weight_count;
}

const wk_value_info *wk_program_input(const wk_program *program, size_t index) {
    const wk_definition *d = definition_of(program);
    return index < d->input_count ? &d->inputs[index] : NULL;
}

const wk_value_info *wk_program_output(const wk_program *program, size_t index) {
    const wk_definition *d = definition_of(program);
    return index < d->output_count ? &d->outputs[index] : NULL;
}

const wk_value_info *wk_program_weight(const wk_program *program, size_t index) {
    const wk_definition *d = definition_of(program);
    return index < d->weight_count ? &d->weights[index] : NULL;
}

bool wk_program_weight_is_quantized(const wk_program *program, size_t index) {
    const wk_definition *d = definition_of(program);
    return d->is_quantized && index < d->weight_count && d->is_quantized[index];
}

const char *wk_program_condition(const wk_program *program, size_t index) {
    const wk_definition *d = definition_of(program);
    return index < d->condition_text_count ? d->condition_texts[index] : NULL;
}

const wk_operator_use *wk_program_operator(const wk_program *program, size_t index) {
    const wk_definition *d = definition_of(program);
    return index < d->operator_count ? &d->operators[index] : NULL;
}

const char *wk_program_torch_version(const wk_program *program) {
    return definition_of(program)->torch_version;
}

wk_device wk_program_device(const wk_program *program) {
    return program ? program->device : WK_NO_DEVICE;
}

const wk_pytree_node *wk_program_argument_tree(const wk_program *program) {
    return definition_of(program)->argument_tree;
}

const wk_pytree_node *wk_program_result_tree(const wk_program *program) {
    return definition_of(program)->result_tree;
}
