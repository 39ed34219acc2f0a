/** Loading a program from an archive. */
#include "program/import/importer.h"
#include "program/import/matrices.h"

#include <stdlib.h>
#include <string.h>
#include <wick/ops.h>

enum { SCHEMA_MAJOR = 8 }; // minor versions only add fields that have defaults

typedef struct {
    wk_device device;
    const char *model;
    const wk_operator *customs;
    bool copies, allows_missing, interprets, uses_bfloat16;
} load_options;

static bool read_options(wk_ctx *c, const wk_arg *keywords, load_options *options) {
    *options = (load_options){.device = WK_CPU};
    for (const wk_arg *k = keywords; k && k->key && wk_ready(c); k++) {
        if (k->key == WK_KEY_DEVICE)
            options->device = wk_device_keyword(c, k, "load_program");
        else if (k->key == WK_KEY_MODEL && k->kind == WK_KIND_TEXT)
            options->model = k->as.text;
        else if (k->key == WK_KEY_OPERATORS && k->kind == WK_KIND_INT)
            options->customs = (const wk_operator *)(intptr_t)k->as.integer;
        else if (k->key == WK_KEY_COPY && k->kind == WK_KIND_BOOL)
            options->copies = k->as.integer;
        else if (k->key == WK_KEY_INTERPRET && k->kind == WK_KIND_BOOL)
            options->interprets = k->as.integer;
        else if (k->key == WK_KEY_BFLOAT16_PRODUCTS && k->kind == WK_KIND_BOOL)
            options->uses_bfloat16 = k->as.integer;
        else if (k->key == WK_KEY_ALLOW_MISSING && k->kind == WK_KIND_BOOL)
            options->allows_missing = k->as.integer;
        else
            wk_report(c, WK_ETYPE, "load_program: unexpected keyword with key %d", k->key);
    }
    for (const wk_operator *custom = options->customs; custom && custom->name; custom++)
        if (!custom->function)
            wk_report(c, WK_ETYPE, "load_program: the function of operator %s is NULL",
                      wk_quote(custom->name).chars);
    return wk_ready(c);
}

static void check_schema(wk_importer *m, const wk_json_value *program) {
    const char *release =
        wk_json_get_optional(&m->json, program, "torch_version", WK_JSON_STRING)->text;
    m->definition->torch_version = wk_arena_text(m->c, m->arena, release);
    const wk_json_value *version = wk_json_get(&m->json, program, "schema_version", WK_JSON_OBJECT);
    const int64_t major = wk_json_get(&m->json, version, "major", WK_JSON_INT)->integer;
    if (major != SCHEMA_MAJOR)
        wk_refuse_program(m,
                          "PyTorch %s wrote it in version %" PRId64
                          " of the schema, and wick reads "
                          "version %d, which PyTorch has written since 2.6",
                          wk_quote(release).chars, major, SCHEMA_MAJOR);
}

static int compare_uses(const void *a, const void *b) {
    return strcmp(((const wk_operator_use *)a)->name, ((const wk_operator_use *)b)->name);
}

static void list_operators(wk_importer *m) {
    wk_definition *d = m->definition;
    if (!(d->operators = wk_arena_copy(m->c, m->arena, m->uses.data, m->uses.size, 1))) return;
    d->operator_count = m->uses.size / sizeof *d->operators;
    qsort(d->operators, d->operator_count, sizeof *d->operators, compare_uses);
    for (size_t i = 0; i < d->operator_count; i++) d->lacks_operators |= d->operators[i].is_missing;
}

static wk_list *read_weights(wk_importer *m, wk_pt2_weight *stored) {
    wk_definition *d = m->definition;
    if (!wk_ready(m->c) || !wk_pt2_read_weights(m->c, d->archive, stored, d->weight_count))
        return NULL;
    const bool is_quantized = wk_pt2_is_quantized(d->archive);
    wk_list *weights = wk_list_new(m->c, (int64_t)d->weight_count);
    for (size_t i = 0; weights && i < d->weight_count; i++) {
        wk_value_info *info = &d->weights[i];
        wk_tensor *tensor = stored[i].tensor;
        const bool fits = tensor->dtype == info->dtype && (size_t)tensor->ndim == info->ndim &&
                          memcmp(tensor->sizes, info->sizes, info->ndim * sizeof *info->sizes) == 0;
        if (!fits && !(is_quantized && wk_is_image_for(info, tensor)))
            wk_refuse_program(m, "its weight %s is %s of shape %s, and its graph expects %s of %s",
                              wk_quote(info->name).chars, wk_dtype_name(tensor->dtype),
                              wk_shape_text(tensor).chars, wk_dtype_name(info->dtype),
                              wk_ints_text(info->sizes, info->ndim).chars);
        info->requires_grad = stored[i].requires_grad;
        wk_list_append(weights, tensor);
    }
    if (is_quantized && wk_ready(m->c)) wk_adopt_images(m->c, d, weights);
    return weights;
}

static wk_program *load(wk_ctx *c, wk_pt2 *archive, const load_options *options) {
    wk_definition *d = archive ? wk_definition_new(c) : NULL;
    if (!d) return NULL;
    d->archive = wk_retain(archive);
    d->is_interpreted = options->interprets;
    d->uses_bfloat16 = options->uses_bfloat16;
    wk_arena temporaries = {0};
    wk_importer m = {.c = c,
                     .definition = d,
                     .arena = &d->arena,
                     .json = {c, wk_pt2_input(archive), &temporaries},
                     .customs = options->customs};
    size_t size = 0;
    char *text = wk_pt2_graph_text(c, archive, &size);
    const wk_json_value *json = wk_json_parse(&m.json, text, size, "metadata");
    check_schema(&m, json);
    wk_pt2_weight *stored =
        wk_read_graph_module(&m, wk_json_get(&m.json, json, "graph_module", WK_JSON_OBJECT));
    list_operators(&m);
    if (wk_ready(c) && !options->allows_missing) wk_check_operators(c, d);
    if (wk_ready(c)) wk_read_conditions(&m, json);
    d->default_dtype =
        m.shows_float64_default && !m.shows_float32_default ? WK_FLOAT64 : WK_FLOAT32;
    wk_list *weights = read_weights(&m, stored);
    wk_buffer_free(c->allocator, &m.uses);
    wk_arena_free(c->allocator, &temporaries);

    wk_program *program = wk_program_new(c, d, weights, WK_CPU);
    if (options->device == WK_CPU) return program;
    return wk_clone_program(c, program, WK_DEVICE(options->device));
}

wk_program *(wk_load_program)(wk_ctx *c, const char *path, const wk_arg *keywords) {
    load_options options;
    if (!wk_ready(c) || !read_options(c, keywords, &options)) return NULL;
    if (!path) return wk_fail(c, WK_ETYPE, "load_program: the path is NULL");
    const size_t mark = c->scope_count;
    wk_pt2 *archive = wk_pt2_open(c, path, options.model, options.copies);
    return wk_scope_drop_but(c, mark, load(c, archive, &options));
}

wk_program *(wk_load_program_from_memory)(wk_ctx *c, const void *data, size_t size,
                                          const wk_arg *keywords) {
    load_options options;
    if (!wk_ready(c) || !read_options(c, keywords, &options)) return NULL;
    if (!data) return wk_fail(c, WK_ETYPE, "load_program: the data is NULL");
    const size_t mark = c->scope_count;
    wk_pt2 *archive = wk_pt2_open_memory(c, data, size, options.model);
    return wk_scope_drop_but(c, mark, load(c, archive, &options));
}
