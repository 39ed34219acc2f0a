/** Recursive descent over Python's grammar for expressions. Every function that returns a node
 *  returns NULL after an error, and every function that takes one accepts NULL. */
#include "expression/lexer.h"
#include "expression/names.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    wk_pass *pass;
    wk_token token; // the next one
    int depth;
} parser;

static wk_syntax_node *parse_expression(parser *p);
static wk_syntax_node *parse_unary(parser *p);

// Tokens

static const char *text_of(const parser *p, wk_token token) {
    return p->pass->expression->text + token.offset;
}

static bool spells(const parser *p, wk_token token, const char *text) {
    return token.length == strlen(text) && memcmp(text_of(p, token), text, token.length) == 0;
}

static bool at(const parser *p, const char *text) { return spells(p, p->token, text); }

static wk_token look_ahead(const parser *p) {
    return wk_scan(p->pass, p->token.offset + p->token.length);
}

static void advance(parser *p) { p->token = look_ahead(p); }

static bool accept(parser *p, const char *mark) {
    if (!at(p, mark)) return false;
    advance(p);
    return true;
}

static wk_syntax_node *fail(parser *p, size_t offset, const char *reason) {
    wk_fail_at(p->pass, offset, WK_EARGUMENT, "%s", reason);
    return NULL;
}

static wk_syntax_node *expected(parser *p, const char *what) {
    enum { SHOWN_CHARS = 40 };
    wk_token found = p->token;
    if (at(p, "and") || at(p, "or") || at(p, "not"))
        return fail(p, found.offset, "write &, | and ~ in place of 'and', 'or' and 'not'");
    if (found.kind == WK_TOKEN_END || found.literal.kind == WK_KIND_TEXT)
        wk_fail_at(p->pass, found.offset, WK_EARGUMENT, "expected %s, found %s", what,
                   found.kind == WK_TOKEN_END ? "the end" : "a string");
    else
        wk_fail_at(p->pass, found.offset, WK_EARGUMENT, "expected %s, found '%.*s'", what,
                   found.length < SHOWN_CHARS ? (int)found.length : SHOWN_CHARS, text_of(p, found));
    return NULL;
}

static const char *take_name(parser *p) {
    const char *name = wk_pass_copy(p->pass, text_of(p, p->token), p->token.length);
    advance(p);
    return name;
}

// Nodes

static wk_syntax_node *new_node(parser *p, wk_node_kind kind) {
    wk_syntax_node *node = wk_pass_allocate(p->pass, 1, sizeof *node);
    if (node)
        *node = (wk_syntax_node){.kind = kind, .offset = p->token.offset, .key = WK_KEY_POSITIONAL};
    return node;
}

static wk_syntax_node *too_deep(parser *p, size_t offset) {
    wk_fail_at(p->pass, offset, WK_EARGUMENT, "the expression is nested over %d deep",
               WK_EXPRESSION_DEPTH_LIMIT);
    return NULL;
}

/** Returns `parent`. Bounds the height as well: a + b + c grows deep without nested parsing. */
static wk_syntax_node *with_child(parser *p, wk_syntax_node *parent, wk_syntax_node *child) {
    if (!parent || !child) return NULL;
    if (child->height >= WK_EXPRESSION_DEPTH_LIMIT) return too_deep(p, parent->offset);
    if (parent->height <= child->height) parent->height = child->height + 1;
    *(parent->last ? &parent->last->next : &parent->first) = child;
    parent->last = child;
    parent->count++;
    return parent;
}

// Lists in brackets

typedef wk_syntax_node *item_parser(parser *p, const wk_syntax_node *parent);

/** Adds items to `parent` up to the closing `bracket`. A comma may follow the last. */
static wk_syntax_node *parse_items(parser *p, wk_syntax_node *parent, item_parser *parse_item,
                                   char bracket) {
    const char *close = bracket == ')' ? ")" : "]";
    while (parent && !accept(p, close)) {
        parent = with_child(p, parent, parse_item(p, parent));
        if (parent && !accept(p, ",") && !at(p, close))
            return expected(p, bracket == ')' ? "',' or ')'" : "',' or ']'");
    }
    return parent;
}

static wk_syntax_node *parse_element(parser *p, const wk_syntax_node *sequence) {
    (void)sequence;
    return parse_expression(p);
}

static wk_syntax_node *parse_argument(parser *p, const wk_syntax_node *call) {
    size_t offset = p->token.offset;
    if (p->token.kind != WK_TOKEN_NAME || !spells(p, look_ahead(p), "=")) {
        wk_syntax_node *argument = parse_expression(p);
        if (argument && call->last && call->last->key != WK_KEY_POSITIONAL)
            return fail(p, offset, "a positional argument cannot follow a keyword");
        return argument;
    }

    const char *name = take_name(p);
    wk_key key = name ? wk_bind_keyword(p->pass, call, name, offset) : WK_KEY_END;
    if (key == WK_KEY_END) return NULL;
    for (const wk_syntax_node *earlier = call->first; earlier; earlier = earlier->next)
        if (earlier->key == key) return fail(p, offset, "this keyword is given twice");
    advance(p);
    wk_syntax_node *argument = parse_expression(p);
    if (argument) argument->key = key;
    return argument;
}

/** A zeroed constant is None. */
static wk_syntax_node *parse_slice_part(parser *p) {
    bool is_left_out = at(p, ":") || at(p, ",") || at(p, "]");
    return is_left_out ? new_node(p, WK_NODE_CONSTANT) : parse_expression(p);
}

static wk_syntax_node *parse_subscript(parser *p, const wk_syntax_node *parent) {
    (void)parent;
    if (at(p, "...")) {
        wk_syntax_node *ellipsis = new_node(p, WK_NODE_ELLIPSIS);
        advance(p);
        return ellipsis;
    }
    wk_syntax_node *start = at(p, ":") ? new_node(p, WK_NODE_CONSTANT) : parse_expression(p);
    if (!start || !at(p, ":")) return start;

    wk_syntax_node *slice = with_child(p, new_node(p, WK_NODE_SLICE), start);
    advance(p);
    slice = with_child(p, slice, parse_slice_part(p));
    return with_child(p, slice,
                      accept(p, ":") ? parse_slice_part(p) : new_node(p, WK_NODE_CONSTANT));
}

// From the tightest binding to the loosest

/** Makes a tuple of `first` and what follows it, if a comma does. */
static wk_syntax_node *parse_tuple(parser *p, wk_syntax_node *first) {
    if (!first || !at(p, ",")) return first;
    wk_syntax_node *tuple = with_child(p, new_node(p, WK_NODE_SEQUENCE), first);
    while (tuple && accept(p, ",") && !at(p, ")") && p->token.kind != WK_TOKEN_END)
        tuple = with_child(p, tuple, parse_expression(p));
    return tuple;
}

static wk_syntax_node *parse_parentheses(parser *p) {
    wk_syntax_node *inner =
        at(p, ")") ? new_node(p, WK_NODE_SEQUENCE) : parse_tuple(p, parse_expression(p));
    return !inner || accept(p, ")") ? inner : expected(p, "')'");
}

static wk_syntax_node *parse_list(parser *p) {
    wk_syntax_node *list = new_node(p, WK_NODE_SEQUENCE);
    advance(p);
    return parse_items(p, list, parse_element, ']');
}

/** A bound name hides a module of the same name. */
static bool is_at_module(const parser *p) {
    static const char *const MODULES[] = {"wick",    "torch",  "nn",      "functional",
                                          "F",       "linalg", "testing", "fft",
                                          "special", "signal", "windows"};
    for (size_t i = 0; i < p->pass->variable_count; i++)
        if (at(p, p->pass->variables[i])) return false;
    for (size_t i = 0; i < sizeof MODULES / sizeof *MODULES; i++)
        if (at(p, MODULES[i])) return spells(p, look_ahead(p), ".");
    return false;
}

static wk_syntax_node *parse_name(parser *p) {
    bool is_in_linalg = false;
    while (is_at_module(p)) { // so that a line can be pasted from Python
        is_in_linalg = at(p, "linalg");
        advance(p);
        advance(p);
    }
    if (p->token.kind != WK_TOKEN_NAME || at(p, "not")) return expected(p, "a name");

    wk_syntax_node *node = new_node(p, WK_NODE_FUNCTION);
    if (!node || !(node->name = take_name(p))) return NULL;
    if (!at(p, "(")) return wk_bind_value(p->pass, node) ? node : NULL;
    if (!wk_bind_operator(p->pass, node) || (is_in_linalg && !wk_bind_linalg(p->pass, node)))
        return NULL;
    advance(p);
    return parse_items(p, node, parse_argument, ')');
}

static wk_syntax_node *parse_atom(parser *p) {
    if (p->token.kind == WK_TOKEN_NAME) return parse_name(p);
    if (accept(p, "(")) return parse_parentheses(p);
    if (at(p, "[")) return parse_list(p);
    if (p->token.kind != WK_TOKEN_LITERAL) return expected(p, "a value");

    wk_syntax_node *node = new_node(p, WK_NODE_CONSTANT);
    if (node) node->constant = p->token.literal;
    advance(p);
    return node;
}

static wk_syntax_node *parse_member(parser *p, wk_syntax_node *object) {
    if (p->token.kind != WK_TOKEN_NAME) return expected(p, "a name after '.'");
    wk_syntax_node *node = with_child(p, new_node(p, WK_NODE_ATTRIBUTE), object);
    if (!node || !(node->name = take_name(p))) return NULL;
    if (accept(p, "(")) node->kind = WK_NODE_METHOD;
    if (!wk_bind_operator(p->pass, node)) return NULL;
    return node->kind == WK_NODE_METHOD ? parse_items(p, node, parse_argument, ')') : node;
}

static wk_syntax_node *parse_subscripts(parser *p, wk_syntax_node *object) {
    wk_syntax_node *node = with_child(p, new_node(p, WK_NODE_SUBSCRIPT), object);
    advance(p);
    return at(p, "]") ? expected(p, "an index") : parse_items(p, node, parse_subscript, ']');
}

static wk_syntax_node *parse_postfix(parser *p) {
    wk_syntax_node *node = parse_atom(p);
    while (node && (at(p, ".") || at(p, "[")))
        node = accept(p, ".") ? parse_member(p, node) : parse_subscripts(p, node);
    return node;
}

static const wk_symbol *symbol_at(const parser *p, wk_level level) {
    return wk_symbol_find(level, text_of(p, p->token), p->token.length);
}

static wk_syntax_node *take_symbol(parser *p, wk_level level) {
    wk_syntax_node *node = new_node(p, WK_NODE_SYMBOL);
    if (node) node->symbol = symbol_at(p, level);
    advance(p);
    return node;
}

/** -a ** -b is -(a ** (-b)). */
static wk_syntax_node *parse_power(parser *p) {
    wk_syntax_node *base = parse_postfix(p);
    if (!base || !symbol_at(p, WK_POWER_LEVEL)) return base;
    wk_syntax_node *power = with_child(p, take_symbol(p, WK_POWER_LEVEL), base);
    return with_child(p, power, parse_unary(p));
}

/** All nesting passes through here. */
static wk_syntax_node *parse_unary(parser *p) {
    if (p->depth > WK_EXPRESSION_DEPTH_LIMIT) return too_deep(p, p->token.offset);
    p->depth++;
    wk_syntax_node *node;
    if (symbol_at(p, WK_UNARY_LEVEL)) {
        node = take_symbol(p, WK_UNARY_LEVEL);
        node = with_child(p, node, parse_unary(p));
    } else {
        node = parse_power(p);
    }
    p->depth--;
    return node;
}

static wk_syntax_node *parse_binary(parser *p, wk_level level) {
    if (level == WK_UNARY_LEVEL) return parse_unary(p);
    wk_syntax_node *left = parse_binary(p, level + 1);
    while (left && symbol_at(p, level)) {
        left = with_child(p, take_symbol(p, level), left);
        left = with_child(p, left, parse_binary(p, level + 1));
        if (level == WK_COMPARISON_LEVEL && symbol_at(p, level))
            return fail(p, p->token.offset, "comparisons do not chain: write (a < b) & (b < c)");
    }
    return left;
}

static wk_syntax_node *parse_expression(parser *p) { return parse_binary(p, WK_COMPARISON_LEVEL); }

static wk_syntax_node *parse_whole(wk_pass *pass) {
    parser p = {.pass = pass, .token = wk_scan(pass, 0)};
    wk_syntax_node *root = parse_tuple(&p, parse_expression(&p));
    return root && p.token.kind != WK_TOKEN_END ? expected(&p, "an operator") : root;
}

wk_expression *wk_expression_parse(wk_ctx *c, const char *text, const char *const *variables,
                                   size_t variable_count, size_t *error_offset) {
    *error_offset = 0;
    if (wk_status(c)) return NULL;
    wk_expression *expression = calloc(1, sizeof *expression);
    if (!expression) {
        wk_raise(c, WK_ENOMEM, "out of memory for the expression");
        return NULL;
    }

    wk_pass pass = {c, expression, error_offset, variables, variable_count, NULL};
    expression->text = wk_pass_copy(&pass, text, strlen(text));
    if (expression->text) expression->root = parse_whole(&pass);
    if (wk_status(c) == WK_OK) return expression;
    wk_expression_free(expression);
    return NULL;
}
