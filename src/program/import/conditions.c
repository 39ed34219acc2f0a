/** What a program demands of its inputs' free sizes. Each symbol is defined by the first input that
 *  has it. Its other appearances, its range and the guards then become conditions on the inputs. */
#include "program/import/importer.h"

#include <string.h>

/** The text of a size, or NULL if it is a plain integer. */
static const char *formula_of(wk_importer *m, const wk_json_value *size) {
    size = wk_read_union(m, size);
    if (strcmp(size->key, "as_int") == 0) return NULL;
    return wk_json_get(&m->json, size, "expr_str", WK_JSON_STRING)->text;
}

static const char *text_of(wk_importer *m, const wk_size_expression *e, bool names_symbols) {
    wk_buffer text = {0};
    if (e) wk_print_expression(m->c, &text, e, names_symbols);
    wk_buffer_add(m->c, &text, "", 1);
    const char *kept = wk_arena_text(m->c, m->arena, text.data);
    wk_buffer_free(m->c->allocator, &text);
    return kept;
}

/** Nothing depends on an output's formula, so one that is not understood is only shown as "?". */
static const char *describe_formula(wk_importer *m, const char *formula, bool is_needed) {
    if (!wk_ready(m->c)) return NULL;
    const wk_size_expression *e = wk_parse_expression(m, formula, "size");
    if (e || is_needed || wk_status(m->c) != WK_EFORMAT) return text_of(m, e, true);
    wk_clear(m->c);
    return "?";
}

void wk_read_sizes(wk_importer *m, const wk_json_value *meta, wk_value_info *info) {
    const wk_json_value *list = meta ? wk_json_get(&m->json, meta, "sizes", WK_JSON_LIST) : NULL;
    const size_t ndim = list ? list->count : 0;
    if (ndim > WK_MAX_DIMS)
        wk_refuse_program(m, "%s has over %d dimensions", wk_quote(info->name).chars, WK_MAX_DIMS);
    int64_t *sizes = wk_arena_allocate(m->c, m->arena, ndim, sizeof *sizes);
    const char **texts = wk_arena_allocate(m->c, m->arena, ndim, sizeof *texts);
    for (size_t d = 0; d < ndim && wk_ready(m->c); d++) {
        const char *formula = formula_of(m, &list->items[d]);
        sizes[d] =
            formula ? -1 : wk_json_get(&m->json, &list->items[d], "as_int", WK_JSON_INT)->integer;
        if (!formula && sizes[d] < 0)
            wk_refuse_program(m, "%s has a negative size", wk_quote(info->name).chars);
        texts[d] = formula ? describe_formula(m, formula, info->role != WK_VALUE_OUTPUT)
                           : wk_arena_format(m->c, m->arena, "%" PRId64, sizes[d]);
    }
    info->ndim = ndim;
    info->sizes = sizes;
    info->size_texts = texts;
}

/** A free size of an input, or an input that is a number, and the formula that it must equal. */
typedef struct {
    const wk_size_expression *actual, *formula;
    bool is_definition;
} equation;

static void add_equation(wk_importer *m, wk_buffer *equations, const wk_json_value *size,
                         const wk_size_expression *actual) {
    const char *formula = formula_of(m, size);
    const equation e = {
        actual,
        formula
            ? wk_parse_expression(m, formula, "size")
            : wk_number_expression(
                  m, wk_arg_int(0, wk_json_get(&m->json, size, "as_int", WK_JSON_INT)->integer)),
        false};
    wk_buffer_add(m->c, equations, &e, sizeof e);
}

static void gather_equations(wk_importer *m, const wk_json_value *graph, wk_buffer *equations) {
    const wk_json_value *integers =
        wk_json_get_optional(&m->json, graph, "sym_int_values", WK_JSON_OBJECT);
    wk_name_map formulas = {0};
    for (uint32_t i = 0; i < integers->count; i++)
        wk_set_address(m, &formulas, integers->items[i].key, &integers->items[i]);
    for (size_t i = 0; i < m->definition->input_count && wk_ready(m->c); i++) {
        const wk_value_info *input = &m->definition->inputs[i];
        const wk_input_source *source = &m->input_sources[i];
        const wk_json_value *formula = wk_find_address(&formulas, source->name);
        if (input->kind == WK_KIND_INT && formula)
            add_equation(m, equations, formula, wk_input_expression(m, WK_EXPRESSION_INPUT, i, 0));
        for (size_t d = 0; d < input->ndim; d++)
            if (input->sizes[d] < 0)
                add_equation(m, equations, &wk_json_find(source->meta, "sizes")->items[d],
                             wk_input_expression(m, WK_EXPRESSION_SIZE, i, (int)d));
    }
}

/** The formula's value when its only symbol has that one; false if it is no integer. */
static bool evaluate_at(wk_importer *m, const wk_size_expression *formula, wk_size_symbol *symbol,
                        int64_t at, int64_t *value) {
    wk_arg result = {0};
    symbol->definition = wk_number_expression(m, wk_arg_int(0, at));
    const bool is_known =
        symbol->definition && wk_is_constant(formula) && wk_evaluate(m->c, formula, NULL, &result);
    symbol->definition = NULL;
    *value = result.as.integer;
    return is_known && result.kind == WK_KIND_INT;
}

/** Defines the symbol of a derived size, which is a*s + b. The equation itself is still checked. */
static void solve(wk_importer *m, const equation *e, wk_size_symbol *symbol) {
    int64_t b, a;
    if (!evaluate_at(m, e->formula, symbol, 0, &b) || !evaluate_at(m, e->formula, symbol, 1, &a) ||
        __builtin_sub_overflow(a, b, &a) || a <= 0)
        return;
    const wk_size_expression *solution = e->actual;
    if (b)
        solution = wk_binary_expression(m, WK_PY_SUBTRACT, solution,
                                        wk_number_expression(m, wk_arg_int(0, b)));
    if (a > 1)
        solution = wk_binary_expression(m, WK_PY_FLOOR_DIVIDE, solution,
                                        wk_number_expression(m, wk_arg_int(0, a)));
    symbol->definition = solution;
}

static void add_condition(wk_importer *m, wk_buffer *conditions, const wk_size_expression *test) {
    const wk_size_symbol *symbol = test ? wk_find_undefined_symbol(test) : NULL;
    if (symbol)
        wk_refuse_program(m, "it has a condition on the size %s, which no input determines",
                          wk_quote(symbol->name).chars);
    if (!wk_ready(m->c)) return;
    const wk_condition condition = {test, text_of(m, test, false)};
    wk_buffer_add(m->c, conditions, &condition, sizeof condition);
}

static void add_size_conditions(wk_importer *m, const wk_json_value *graph, wk_buffer *conditions) {
    wk_buffer found = {0};
    gather_equations(m, graph, &found);
    equation *equations = (equation *)found.data;
    const size_t count = wk_ready(m->c) ? found.size / sizeof *equations : 0;
    for (size_t i = 0; i < count; i++) {
        const wk_size_expression *formula = equations[i].formula;
        equations[i].is_definition =
            formula->kind == WK_EXPRESSION_SYMBOL && !formula->symbol->definition;
        if (equations[i].is_definition) formula->symbol->definition = equations[i].actual;
    }
    for (size_t i = 0; i < count; i++) {
        wk_size_symbol *symbol = wk_find_undefined_symbol(equations[i].formula);
        if (symbol) solve(m, &equations[i], symbol);
    }
    for (size_t i = 0; i < count; i++)
        if (!equations[i].is_definition)
            add_condition(
                m, conditions,
                wk_binary_expression(m, WK_PY_EQUAL, equations[i].actual, equations[i].formula));
    wk_buffer_free(m->c->allocator, &found);
}

static void add_range(wk_importer *m, const wk_json_value *range, wk_buffer *conditions) {
    // An export takes free sizes to be at least 2, and its graph serves for 0 and 1 all the same.
    enum { ASSUMED_MINIMUM = 2 };
    const wk_json_value *min = wk_json_find(range, "min_val"),
                        *max = wk_json_find(range, "max_val");
    if (min && wk_json_expect(&m->json, min, WK_JSON_INT)->integer <= ASSUMED_MINIMUM) min = NULL;
    if (max && max->type == WK_JSON_UINT) max = NULL; // PyTorch 2.6 may add to INT64_MAX
    if (max && wk_json_expect(&m->json, max, WK_JSON_INT)->integer == INT64_MAX) max = NULL;
    const wk_size_expression *size =
        min || max ? wk_parse_expression(m, range->key, "range") : NULL;
    if (!size || wk_find_undefined_symbol(size)) return; // nodes check those that depend on values
    if (min)
        add_condition(m, conditions,
                      wk_binary_expression(m, WK_PY_GREATER_EQUAL, size,
                                           wk_number_expression(m, wk_arg_int(0, min->integer))));
    if (max)
        add_condition(m, conditions,
                      wk_binary_expression(m, WK_PY_LESS_EQUAL, size,
                                           wk_number_expression(m, wk_arg_int(0, max->integer))));
}

/** A guard often repeats a range or a shared size. */
static void list_texts(wk_importer *m) {
    wk_definition *d = m->definition;
    wk_name_map seen = {0};
    d->condition_texts = wk_arena_allocate(m->c, m->arena, d->condition_count, sizeof(char *));
    for (size_t i = 0; i < d->condition_count && wk_ready(m->c); i++) {
        const char *text = d->conditions[i].text;
        if (wk_name_map_find(&seen, text) < 0) d->condition_texts[d->condition_text_count++] = text;
        wk_name_map_set(m->c, m->json.arena, &seen, text, 0);
    }
}

void wk_read_conditions(wk_importer *m, const wk_json_value *program) {
    const wk_json_value *module = wk_json_get(&m->json, program, "graph_module", WK_JSON_OBJECT);
    wk_buffer conditions = {0};
    add_size_conditions(m, wk_json_get(&m->json, module, "graph", WK_JSON_OBJECT), &conditions);
    const wk_json_value *ranges =
        wk_json_get(&m->json, program, "range_constraints", WK_JSON_OBJECT);
    for (uint32_t i = 0; i < ranges->count && wk_ready(m->c); i++)
        add_range(m, wk_json_expect(&m->json, &ranges->items[i], WK_JSON_OBJECT), &conditions);
    const wk_json_value *guards =
        wk_json_get_optional(&m->json, program, "guards_code", WK_JSON_LIST);
    for (uint32_t i = 0; i < guards->count && wk_ready(m->c); i++) {
        const char *guard = wk_json_expect(&m->json, &guards->items[i], WK_JSON_STRING)->text;
        add_condition(m, &conditions, wk_parse_expression(m, guard, "guard"));
    }
    m->definition->condition_count = conditions.size / sizeof(wk_condition);
    m->definition->conditions = wk_arena_copy(m->c, m->arena, conditions.data, conditions.size, 1);
    wk_buffer_free(m->c->allocator, &conditions);
    list_texts(m);
}
