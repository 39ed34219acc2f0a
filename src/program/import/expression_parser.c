/** A parser for the part of Python's expressions that describes sizes, by precedence climbing:
 *
 *      Add(Mul(Integer(2), Symbol('s7', integer=True)), Integer(1))     a size, as SymPy writes it
 *      2*s7 + 1                                                         the key of a range
 *      L['mask'].size()[1] == L['ids'].size()[1]                        a guard */
#include "io/decimal.h"
#include "program/import/importer.h"

#include <math.h>
#include <string.h>

enum { MAX_NESTING = 100, MAX_HEIGHT = 500 };

typedef const wk_size_expression *tree; // NULL after an error

typedef struct {
    wk_importer *m;
    const char *text, *at, *role;
    int nesting;
} parser;

// Trees

static tree keep(wk_importer *m, wk_size_expression e) {
    if (e.height > MAX_HEIGHT)
        wk_refuse_program(m, "it has a formula of over %d steps in a row", MAX_HEIGHT);
    return wk_arena_copy(m->c, m->arena, &e, 1, sizeof e);
}

static tree combine(wk_importer *m, wk_expression_kind kind, wk_number_operation operation, tree a,
                    tree b, tree c) {
    wk_size_expression e = {.kind = kind, .operation = operation, .operands = {a, b, c}};
    for (int i = 0; i < WK_MAX_ARITY && e.operands[i]; i++) {
        e.height = (int)wk_imax(e.height, e.operands[i]->height + 1);
        e.has_and |= e.operands[i]->has_and;
    }
    e.has_and |= kind == WK_EXPRESSION_AND;
    return keep(m, e);
}

static tree unary(wk_importer *m, wk_number_operation operation, tree a) {
    return combine(m, WK_EXPRESSION_OPERATION, operation, a, NULL, NULL);
}

tree wk_binary_expression(wk_importer *m, wk_number_operation operation, tree a, tree b) {
    return combine(m, WK_EXPRESSION_OPERATION, operation, a, b, NULL);
}

tree wk_number_expression(wk_importer *m, wk_arg number) {
    return keep(m, (wk_size_expression){.kind = WK_EXPRESSION_NUMBER, .number = number});
}

tree wk_input_expression(wk_importer *m, wk_expression_kind kind, size_t input, int dim) {
    const char *name = m->definition->inputs[input].name;
    return keep(m,
                (wk_size_expression){.kind = kind, .input_name = name, .input = input, .dim = dim});
}

static tree symbol_named(wk_importer *m, const char *start, size_t length) {
    const char *name = wk_arena_format(m->c, m->arena, "%.*s", (int)length, start);
    wk_size_symbol *symbol = name ? wk_find_address(&m->symbols, name) : NULL;
    if (!symbol) {
        symbol = wk_arena_copy(m->c, m->arena, &(wk_size_symbol){name, NULL}, 1, sizeof *symbol);
        wk_set_address(m, &m->symbols, name, symbol);
    }
    return keep(m, (wk_size_expression){.kind = WK_EXPRESSION_SYMBOL, .symbol = symbol});
}

// Tokens

static tree not_understood(parser *p) {
    wk_refuse_program(p->m, "wick does not understand its %s %s, at character %td", p->role,
                      wk_quote(p->text).chars, p->at - p->text + 1);
    return NULL;
}

static bool is_in_name(char letter) {
    return letter == '_' || (unsigned)((letter | ' ') - 'a') < 26 ||
           (unsigned)(letter - '0') < 10 || (unsigned char)letter >= 0x80;
}

static void skip_spaces(parser *p) { p->at += strspn(p->at, " \t\r\n"); }

static bool comes_next(parser *p, const char *token) {
    skip_spaces(p);
    const size_t length = strlen(token);
    return strncmp(p->at, token, length) == 0 &&
           !(is_in_name(token[length - 1]) && is_in_name(p->at[length]));
}

static bool accept(parser *p, const char *token) {
    if (!wk_ready(p->m->c) || !comes_next(p, token)) return false;
    p->at += strlen(token);
    return true;
}

static bool expect(parser *p, const char *token) { return accept(p, token) || not_understood(p); }

typedef struct {
    const char *start;
    size_t length;
} word;

static bool is_word(word w, const char *text) {
    return w.length == strlen(text) && memcmp(w.start, text, w.length) == 0;
}

static word read_name(parser *p, bool takes_dots) {
    skip_spaces(p);
    const char *start = p->at;
    while (is_in_name(*p->at) || (takes_dots && *p->at == '.')) p->at++;
    return (word){start, (size_t)(p->at - start)};
}

/** A string with no escapes in it, without its quotes; or else a name or a whole number. */
static word read_key(parser *p) {
    skip_spaces(p);
    const char *end = *p->at == '\'' || *p->at == '"' ? strchr(p->at + 1, *p->at) : NULL;
    if (!end) return read_name(p, false);
    const word inside = {p->at + 1, (size_t)(end - p->at - 1)};
    p->at = end + 1;
    return inside;
}

// Inputs

/** A guard names a model's own parameters, and so has one key too many for *args and **kwargs. */
static const wk_leaf *find_leaf(const wk_importer *m, wk_text path, size_t first_key_length) {
    const wk_leaf *leaf = wk_find_address(&m->leaf_paths, path.chars);
    if (leaf || first_key_length >= strlen(path.chars)) return leaf;
    path.chars[first_key_length] = '_';
    leaf = wk_find_address(&m->leaf_paths, path.chars);
    return leaf ? leaf : wk_find_address(&m->leaf_paths, path.chars + first_key_length + 1);
}

static tree parse_dimension(parser *p, wk_expression_kind kind, size_t input) {
    const wk_value_info *info = &p->m->definition->inputs[input];
    if (kind == WK_EXPRESSION_OFFSET) return wk_input_expression(p->m, kind, input, 0);
    if (!expect(p, "[")) return NULL;
    wk_arg dim = {0};
    p->at += wk_read_decimal(p->at, &dim);
    if (dim.kind != WK_KIND_INT || dim.as.natural >= info->ndim) return not_understood(p);
    return expect(p, "]") ? wk_input_expression(p->m, kind, input, (int)dim.as.integer) : NULL;
}

/** What follows "L": the keys and attributes that lead to an input, and what is asked of it. */
static tree parse_input(parser *p) {
    wk_text path = {""};
    size_t first_key_length = 0;
    wk_expression_kind kind = WK_EXPRESSION_INPUT;
    while (kind == WK_EXPRESSION_INPUT) {
        const bool is_key = accept(p, "[");
        if (!is_key && !accept(p, ".")) break;
        if (!is_key && accept(p, "size()")) {
            kind = WK_EXPRESSION_SIZE;
        } else if (!is_key && accept(p, "stride()")) {
            kind = WK_EXPRESSION_STRIDE;
        } else if (!is_key && accept(p, "storage_offset()")) {
            kind = WK_EXPRESSION_OFFSET;
        } else {
            const word key = read_key(p);
            if (is_key) expect(p, "]");
            if (!path.chars[0]) first_key_length = key.length;
            path = wk_extend_path(&path, key.start, key.length);
        }
    }
    const wk_leaf *leaf = find_leaf(p->m, path, first_key_length);
    if (!leaf) return not_understood(p);
    const bool is_fixed = leaf->index < 0;
    const wk_kind given = is_fixed ? leaf->fixed.kind : p->m->definition->inputs[leaf->index].kind;
    if (given == WK_KIND_TENSOR && kind != WK_EXPRESSION_INPUT)
        return parse_dimension(p, kind, (size_t)leaf->index);
    if (given < WK_KIND_BOOL || given > WK_KIND_FLOAT || kind != WK_EXPRESSION_INPUT)
        return not_understood(p);
    return is_fixed ? wk_number_expression(p->m, leaf->fixed)
                    : wk_input_expression(p->m, kind, (size_t)leaf->index, 0);
}

// The grammar

static tree parse_conditional(parser *p);
static tree parse_binary(parser *p, int least);

/** After "Symbol(". Its assumptions, such as positive=True, are not checked. */
static tree parse_symbol(parser *p) {
    const word name = read_key(p);
    while (accept(p, ",")) {
        read_name(p, false);
        if (expect(p, "=")) read_name(p, false);
    }
    return expect(p, ")") ? symbol_named(p->m, name.start, name.length) : NULL;
}

/** After the opening parenthesis. A function of two numbers takes any more in turn. */
static tree parse_call(parser *p, word name) {
    if (is_word(name, "Symbol")) return parse_symbol(p);
    const wk_number_operation operation = wk_find_number_operation(name.start, name.length);
    if (!operation) {
        p->at = name.start;
        return not_understood(p);
    }
    tree e = parse_conditional(p);
    if (wk_arity_of(operation) == 1 && operation != WK_PY_IDENTITY) e = unary(p->m, operation, e);
    if (wk_arity_of(operation) == 2 && expect(p, ",")) do
            e = wk_binary_expression(p->m, operation, e, parse_conditional(p));
        while (accept(p, ","));
    if (wk_arity_of(operation) == 3) {
        tree then = expect(p, ",") ? parse_conditional(p) : NULL;
        tree otherwise = expect(p, ",") ? parse_conditional(p) : NULL;
        e = combine(p->m, WK_EXPRESSION_OPERATION, operation, e, then, otherwise);
    }
    return expect(p, ")") ? e : NULL;
}

static tree parse_named(parser *p) {
    const word name = read_name(p, true);
    if (!name.length) return not_understood(p);
    if (is_word(name, "L")) return parse_input(p);
    if (accept(p, "(")) return parse_call(p, name);
    const bool is_true = is_word(name, "True") || is_word(name, "true");
    if (is_true || is_word(name, "False") || is_word(name, "false"))
        return wk_number_expression(p->m, wk_arg_bool(0, is_true));
    if (is_word(name, "inf") || is_word(name, "math.inf"))
        return wk_number_expression(p->m, wk_arg_float(0, INFINITY));
    return symbol_named(p->m, name.start, name.length);
}

static tree parse_unary(parser *p) {
    if (accept(p, "not")) return unary(p->m, WK_PY_NOT, parse_binary(p, WK_PRECEDENCE_NOT));
    if (accept(p, "+")) return parse_binary(p, WK_PRECEDENCE_SIGN);
    if (accept(p, "-")) {
        tree e = parse_binary(p, WK_PRECEDENCE_SIGN);
        const bool is_integer = e && e->kind == WK_EXPRESSION_NUMBER &&
                                e->number.kind == WK_KIND_INT && e->number.as.integer >= 0;
        return is_integer ? wk_number_expression(p->m, wk_arg_int(0, -e->number.as.integer))
                          : unary(p->m, WK_PY_NEGATE, e);
    }
    if (accept(p, "(")) {
        tree e = parse_conditional(p);
        return expect(p, ")") ? e : NULL;
    }
    if (!wk_ready(p->m->c)) return NULL;
    wk_arg number;
    const size_t length = wk_read_decimal(p->at, &number);
    p->at += length;
    return length ? wk_number_expression(p->m, number) : parse_named(p);
}

static const wk_infix *accept_infix(parser *p, int least) {
    for (const wk_infix *infix = wk_infix_operators; infix->spelling; infix++)
        if (comes_next(p, infix->spelling))
            return infix->precedence >= least && accept(p, infix->spelling) ? infix : NULL;
    return NULL;
}

static bool enter(parser *p) {
    if (++p->nesting <= MAX_NESTING) return true;
    return wk_refuse_program(p->m, "it has a %s that is nested over %d deep", p->role, MAX_NESTING);
}

static tree parse_binary(parser *p, int least) {
    wk_importer *m = p->m;
    tree left = enter(p) ? parse_unary(p) : NULL;
    tree compared = NULL; // the last operand, if a comparison has just ended
    for (const wk_infix *infix; (infix = accept_infix(p, least));) {
        const int precedence = infix->precedence;
        const bool chains = compared && precedence == WK_PRECEDENCE_COMPARISON;
        // a < b < c is a < b and b < c. Since b comes twice, chains within it would multiply.
        if (chains && compared->has_and) return not_understood(p);
        tree first = chains ? compared : left;
        tree right = parse_binary(p, precedence + (precedence != WK_PRECEDENCE_POWER));
        compared = precedence == WK_PRECEDENCE_COMPARISON ? right : NULL;
        const wk_expression_kind kind = infix->operation                  ? WK_EXPRESSION_OPERATION
                                        : precedence == WK_PRECEDENCE_AND ? WK_EXPRESSION_AND
                                                                          : WK_EXPRESSION_OR;
        tree e = combine(m, kind, infix->operation, first, right, NULL);
        left = chains ? combine(m, WK_EXPRESSION_AND, WK_PY_NO_OPERATION, left, e, NULL) : e;
    }
    p->nesting--;
    return left;
}

static tree parse_conditional(parser *p) {
    tree then = parse_binary(p, WK_PRECEDENCE_OR);
    if (!accept(p, "if")) return then;
    tree test = parse_binary(p, WK_PRECEDENCE_OR);
    tree otherwise = enter(p) && expect(p, "else") ? parse_conditional(p) : NULL;
    p->nesting--;
    return combine(p->m, WK_EXPRESSION_OPERATION, WK_PY_IF_THEN_ELSE, test, then, otherwise);
}

tree wk_parse_expression(wk_importer *m, const char *text, const char *role) {
    parser p = {m, text, text, role, 0};
    tree e = parse_conditional(&p);
    skip_spaces(&p);
    return *p.at || !wk_ready(m->c) ? not_understood(&p) : e;
}
