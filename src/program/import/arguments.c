/** Arguments: constants, and the names of values. */
#include "program/import/archive_parts.h"
#include "program/import/importer.h"

#include <math.h>
#include <string.h>

static const wk_node_arg NONE = {.value = WK_NO_VALUE};

const wk_json_value *wk_read_union(wk_importer *m, const wk_json_value *object) {
    static const wk_json_value EMPTY = {.key = ""};
    object = wk_json_expect(&m->json, object, WK_JSON_OBJECT);
    if (object->count == 1) return object->items;
    wk_refuse_program(m, "its JSON has %" PRIu32 " members in %s, where one belongs", object->count,
                      wk_quote(object->key).chars);
    return &EMPTY;
}

static wk_dtype dtype_numbered(int64_t number) {
    return number >= 0 && number < WK_PT2_DTYPE_END ? wk_pt2_dtypes[number] : WK_NO_DTYPE;
}

wk_dtype wk_dtype_in_meta(const wk_json_value *meta) {
    const wk_json_value *dtype = meta ? wk_json_find(meta, "dtype") : NULL;
    return dtype && dtype->type == WK_JSON_INT ? dtype_numbered(dtype->integer) : WK_NO_DTYPE;
}

// Values

wk_namespace wk_open_namespace(wk_importer *m, const wk_namespace *parent, wk_builder *builder,
                               const wk_json_value *graph) {
    wk_namespace names = {.builder = builder, .is_autocast = parent && parent->is_autocast};
    if (parent && parent->builder == builder) names.grad_mode = parent->grad_mode;
    const wk_json_value *metas = wk_json_get(&m->json, graph, "tensor_values", WK_JSON_OBJECT);
    for (uint32_t i = 0; i < metas->count; i++)
        wk_set_address(m, &names.metas, metas->items[i].key, &metas->items[i]);
    return names;
}

wk_node_arg wk_new_value(wk_importer *m, wk_builder *builder, wk_kind kind,
                         const wk_json_value *meta) {
    const size_t size = sizeof(const wk_json_value *), number = builder->metas.size / size;
    const wk_json_value *sizes = meta ? wk_json_find(meta, "sizes") : NULL;
    const wk_value_type type = {
        (uint8_t)kind, (uint8_t)wk_dtype_in_meta(meta),
        (int8_t)(sizes && sizes->count <= WK_MAX_DIMS ? (int)sizes->count : -1)};
    wk_buffer_add(m->c, &builder->types, &type, sizeof type);
    if (!wk_buffer_add(m->c, &builder->metas, &meta, size)) return NONE;
    return (wk_node_arg){.fixed.kind = kind, .value = (wk_value_id)number};
}

const wk_json_value *wk_meta_of(const wk_builder *builder, const wk_node_arg *arg) {
    if (arg->value == WK_NO_VALUE) return NULL;
    return ((const wk_json_value **)builder->metas.data)[arg->value];
}

void wk_bind_name(wk_importer *m, wk_namespace *names, const char *name, wk_node_arg arg) {
    if (!name) return;
    if (wk_find_address(&names->args, name))
        wk_refuse_program(m, "its graph makes the value %s twice", wk_quote(name).chars);
    wk_set_address(m, &names->args, name, wk_arena_copy(m->c, m->json.arena, &arg, 1, sizeof arg));
}

wk_node_arg wk_declare(wk_importer *m, wk_namespace *names, wk_declaration declaration) {
    if (!declaration.name) return NONE;
    const wk_node_arg value = wk_new_value(m, names->builder, declaration.kind,
                                           wk_find_address(&names->metas, declaration.name));
    wk_bind_name(m, names, declaration.name, value);
    return value;
}

// The forms of an argument

typedef enum {
    PLAIN,    // a constant
    NAMED,    // {"name": ...}
    SYMBOLIC, // {"as_name": ...}, or a constant as another argument
    OPTIONAL, // another argument
} spelling;

typedef struct {
    const char *key;
    spelling spelling;
    wk_kind kind;
    wk_kind list_kind; // unless it is no list
} form;

static const form FORMS[] = {
    {"as_tensor", NAMED, WK_KIND_TENSOR, 0},
    {"as_int", PLAIN, WK_KIND_INT, 0},
    {"as_ints", PLAIN, WK_KIND_INT, WK_KIND_INTS},
    {"as_sym_int", SYMBOLIC, WK_KIND_INT, 0},
    {"as_sym_ints", SYMBOLIC, WK_KIND_INT, WK_KIND_INTS},
    {"as_none", PLAIN, WK_KIND_NONE, 0},
    {"as_tensors", NAMED, WK_KIND_TENSOR, WK_KIND_TENSORS},
    {"as_optional_tensor", OPTIONAL, WK_KIND_TENSOR, 0},
    {"as_optional_tensors", OPTIONAL, WK_KIND_TENSOR, WK_KIND_TENSORS},
    {"as_float", PLAIN, WK_KIND_FLOAT, 0},
    {"as_floats", PLAIN, WK_KIND_FLOAT, WK_KIND_FLOATS},
    {"as_sym_float", SYMBOLIC, WK_KIND_FLOAT, 0},
    {"as_sym_floats", SYMBOLIC, WK_KIND_FLOAT, WK_KIND_FLOATS},
    {"as_bool", PLAIN, WK_KIND_BOOL, 0},
    {"as_bools", PLAIN, WK_KIND_BOOL, WK_KIND_INTS},
    {"as_sym_bool", SYMBOLIC, WK_KIND_BOOL, 0},
    {"as_sym_bools", SYMBOLIC, WK_KIND_BOOL, WK_KIND_INTS},
    {"as_complex", PLAIN, WK_KIND_COMPLEX, 0},
    {"as_string", PLAIN, WK_KIND_TEXT, 0},
    {"as_scalar_type", PLAIN, WK_KIND_DTYPE, 0},
    {"as_device", PLAIN, WK_KIND_DEVICE, 0},
    {"as_memory_format", PLAIN, WK_KIND_MEMORY_FORMAT, 0},
    {"as_layout", PLAIN, WK_KIND_LAYOUT, 0},
};

static const form *find_form(const char *key) {
    for (size_t i = 0; i < WK_COUNT_OF(FORMS); i++)
        if (strcmp(FORMS[i].key, key) == 0) return &FORMS[i];
    return NULL;
}

/** Steps from an optional or symbolic item to the name or the constant in it. */
static spelling unwrap(wk_importer *m, spelling outer, const wk_json_value **item, wk_kind *kind) {
    if (outer == PLAIN || outer == NAMED) return outer;
    *item = wk_read_union(m, *item);
    if (strcmp((*item)->key, "as_none") == 0) *kind = WK_KIND_NONE;
    if (outer == OPTIONAL) return *kind ? NAMED : PLAIN;
    return strcmp((*item)->key, "as_name") == 0 ? SYMBOLIC : PLAIN;
}

/** NULL for a constant. */
static const char *name_in(wk_importer *m, spelling how, const wk_json_value *item) {
    if (how == PLAIN) return NULL;
    return how == NAMED ? wk_json_get(&m->json, item, "name", WK_JSON_STRING)->text
                        : wk_json_expect(&m->json, item, WK_JSON_STRING)->text;
}

static double read_real(wk_importer *m, const wk_json_value *json) {
    if (!json) return 0;
    if (json->type == WK_JSON_INT) return (double)json->integer;
    if (json->type == WK_JSON_UINT) return (double)(uint64_t)json->integer;
    if (json->type == WK_JSON_STRING) {
        if (strcmp(json->text, "NaN") == 0) return NAN;
        if (strcmp(json->text, "Infinity") == 0) return INFINITY;
        if (strcmp(json->text, "-Infinity") == 0) return -INFINITY;
    }
    return wk_json_expect(&m->json, json, WK_JSON_FLOAT)->real;
}

static wk_arg read_enumerated(wk_importer *m, wk_kind kind, const wk_json_value *json) {
    static const wk_memory_format FORMATS[] = {0, WK_CONTIGUOUS_FORMAT, WK_CHANNELS_LAST,
                                               WK_CHANNELS_LAST_3D, WK_PRESERVE_FORMAT};
    const int64_t number = wk_json_expect(&m->json, json, WK_JSON_INT)->integer;
    const int32_t value = kind == WK_KIND_DTYPE    ? dtype_numbered(number)
                          : kind == WK_KIND_LAYOUT ? (number == WK_PT2_STRIDED) * WK_STRIDED
                          : (uint64_t)number < WK_COUNT_OF(FORMATS) ? FORMATS[number]
                                                                    : 0;
    if (!value)
        wk_refuse_program(m, "its graph uses %s that wick lacks (number %" PRId64 " in the file)",
                          kind == WK_KIND_DTYPE    ? "a dtype, such as float8 or complex32,"
                          : kind == WK_KIND_LAYOUT ? "a sparse layout"
                                                   : "a memory format",
                          number);
    return wk_arg_of(0, kind, value);
}

static wk_arg read_constant(wk_importer *m, wk_kind kind, const wk_json_value *json) {
    switch (kind) {
    case WK_KIND_NONE: return NONE.fixed;
    case WK_KIND_BOOL: return wk_arg_bool(0, wk_json_expect(&m->json, json, WK_JSON_BOOL)->integer);
    case WK_KIND_INT:
        if (json->type == WK_JSON_UINT) return wk_arg_uint(0, (uint64_t)json->integer);
        if (json->type == WK_JSON_BOOL) return wk_arg_int(0, json->integer); // an int, to Python
        return wk_arg_int(0, wk_json_expect(&m->json, json, WK_JSON_INT)->integer);
    case WK_KIND_FLOAT: return wk_arg_float(0, read_real(m, json));
    case WK_KIND_COMPLEX:
        json = wk_json_expect(&m->json, json, WK_JSON_OBJECT);
        return wk_arg_complex(0, read_real(m, wk_json_find(json, "real")),
                              read_real(m, wk_json_find(json, "imag")));
    case WK_KIND_TEXT:
        json = wk_json_expect(&m->json, json, WK_JSON_STRING);
        return wk_arg_text(0, wk_arena_text(m->c, m->arena, json->text));
    case WK_KIND_DEVICE: return wk_arg_of(0, kind, WK_CPU); // it stands for the program's
    default: return read_enumerated(m, kind, json);
    }
}

static wk_node_arg read_item(wk_importer *m, const wk_namespace *names, const form *f,
                             const wk_json_value *item) {
    wk_kind kind = f->kind;
    const spelling how = unwrap(m, f->spelling, &item, &kind);
    const char *name = name_in(m, how, item);
    if (!name) return wk_fixed_arg(read_constant(m, kind, item));
    const wk_node_arg *known = wk_find_address(&names->args, name);
    if (known) return *known;
    wk_refuse_program(m, "its graph uses the value %s before it is made", wk_quote(name).chars);
    return NONE;
}

wk_node_arg wk_read_argument(wk_importer *m, const wk_namespace *names, const wk_json_value *json) {
    json = wk_read_union(m, json);
    const form *f = find_form(json->key);
    if (!f) {
        wk_refuse_program(m, "its graph has an argument of a kind that wick does not read, %s",
                          wk_quote(json->key).chars);
        return NONE;
    }
    if (!f->list_kind) return read_item(m, names, f, json);
    json = wk_json_expect(&m->json, json, WK_JSON_LIST);
    wk_node_arg list = {{.kind = f->list_kind}, WK_NO_VALUE, json->count, NULL};
    list.items = wk_arena_allocate(m->c, m->json.arena, json->count, sizeof list);
    if (!list.items) return NONE;
    for (uint32_t i = 0; i < json->count; i++)
        list.items[i] = read_item(m, names, f, &json->items[i]);
    return list;
}

void wk_fold_list(wk_importer *m, wk_node_arg *list) {
    const bool is_real = list->fixed.kind == WK_KIND_FLOATS;
    if (!list->items || (!is_real && list->fixed.kind != WK_KIND_INTS)) return;
    for (uint32_t i = 0; i < list->item_count; i++) {
        const wk_kind kind = list->items[i].fixed.kind;
        const bool fits =
            is_real ? kind == WK_KIND_FLOAT : kind == WK_KIND_INT || kind == WK_KIND_BOOL;
        if (list->items[i].value != WK_NO_VALUE || !fits) return;
    }
    int64_t *numbers = wk_arena_allocate(m->c, m->arena, list->item_count, sizeof *numbers);
    if (!numbers) return;
    for (uint32_t i = 0; i < list->item_count; i++)
        numbers[i] = list->items[i].fixed.as.integer; // or the bits of a float
    list->fixed.as.ints = (wk_ints){numbers, list->item_count};
    list->items = NULL;
}

/** Counts them, and stores them unless `found` is NULL. */
static uint32_t gather_declarations(wk_importer *m, const wk_json_value *list,
                                    wk_declaration *found) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < list->count; i++) {
        const wk_json_value *json = wk_read_union(m, &list->items[i]);
        const form *f = find_form(json->key);
        const bool is_list = f && f->list_kind;
        if (is_list) json = wk_json_expect(&m->json, json, WK_JSON_LIST);
        for (uint32_t j = 0; j < (is_list ? json->count : 1); j++, count++) {
            if (!found || !f) continue; // such as a custom object, which only a missing node reads
            const wk_json_value *item = is_list ? &json->items[j] : json;
            found[count].kind = f->kind;
            const spelling how = unwrap(m, f->spelling, &item, &found[count].kind);
            found[count].name = name_in(m, how, item);
        }
    }
    return count;
}

wk_declaration *wk_read_declarations(wk_importer *m, const wk_json_value *list, uint32_t *count) {
    *count = gather_declarations(m, list, NULL);
    wk_declaration *found = wk_arena_allocate(m->c, m->json.arena, *count, sizeof *found);
    *count = found ? gather_declarations(m, list, found) : 0;
    return found;
}
