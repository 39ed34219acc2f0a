#include "io/json_tree.h"

#include <math.h>
#include <string.h>

static const wk_json_value EMPTY = {.key = "", .text = ""};

typedef struct {
    wk_json json;
    wk_arena *arena;
    const char *skipped;
    wk_buffer pending; // the values read so far of each list and object that is open
    size_t value_count;
} parser;

static wk_json_value parse_value(parser *p, const char *key);

static void parse_item(parser *p, const char *key) {
    if (++p->value_count > WK_JSON_TREE_VALUE_LIMIT)
        wk_refuse(p->json.c, p->json.input, "its JSON has over %d values",
                  WK_JSON_TREE_VALUE_LIMIT);
    const wk_json_value item = parse_value(p, key);
    wk_buffer_add(p->json.c, &p->pending, &item, sizeof item);
}

static wk_json_value parse_container(parser *p, const char *key, char bracket) {
    const size_t start = p->pending.size;
    const char *member;
    wk_json_enter(&p->json, bracket);
    while (bracket == '[' && wk_json_next_item(&p->json)) parse_item(p, key);
    while (bracket == '{' && wk_json_next_member(&p->json, &member))
        if (p->skipped && strcmp(member, p->skipped) == 0)
            wk_json_skip(&p->json);
        else
            parse_item(p, member);

    wk_json_value value = {key,
                           bracket == '[' ? WK_JSON_LIST : WK_JSON_OBJECT,
                           (uint32_t)((p->pending.size - start) / sizeof value),
                           {0}};
    if (value.count)
        value.items =
            wk_arena_copy(p->json.c, p->arena, p->pending.data + start, value.count, sizeof value);
    p->pending.size = start;
    return value;
}

/** Python writes these as bare words, and PyTorch 2.6 leaves them so. */
static bool parse_non_finite(wk_json *json, wk_arg *value) {
    static const struct {
        const char *word;
        double real;
    } WORDS[] = {{"NaN", NAN}, {"Infinity", INFINITY}, {"-Infinity", -INFINITY}};
    for (size_t i = 0; i < WK_COUNT_OF(WORDS); i++) {
        const size_t length = strlen(WORDS[i].word);
        if (*json->at != *WORDS[i].word || strncmp(json->at, WORDS[i].word, length) != 0) continue;
        json->at += length;
        *value = wk_arg_float(0, WORDS[i].real);
        return true;
    }
    return false;
}

static wk_json_value parse_value(parser *p, const char *key) {
    const char first = wk_json_peek(&p->json);
    if (first == '[' || first == '{') return parse_container(p, key, first);
    wk_json_value value = {.key = key, .type = WK_JSON_STRING};
    if (first == '"') {
        wk_json_string(&p->json, &value.text);
        return value;
    }
    wk_arg scalar = {0};
    if (!parse_non_finite(&p->json, &scalar)) wk_json_scalar(&p->json, &scalar);
    static const wk_json_type TYPES[] = {[WK_KIND_NONE] = WK_JSON_NULL,
                                         [WK_KIND_BOOL] = WK_JSON_BOOL,
                                         [WK_KIND_INT] = WK_JSON_INT,
                                         [WK_KIND_UINT] = WK_JSON_UINT,
                                         [WK_KIND_FLOAT] = WK_JSON_FLOAT};
    value.type = TYPES[scalar.kind];
    value.integer = scalar.as.integer; // or the bits of a float
    return value;
}

const wk_json_value *wk_json_parse(const wk_json_reader *reader, char *text, size_t size,
                                   const char *skipped) {
    if (!wk_ready(reader->c)) return &EMPTY;
    parser p = {.json = wk_json_start(reader->c, reader->input, text, size),
                .arena = reader->arena,
                .skipped = skipped};
    p.json.depth_limit = WK_JSON_TREE_DEPTH_LIMIT;
    const wk_json_value root = parse_value(&p, "the document");
    wk_json_finish(&p.json);
    wk_buffer_free(reader->c->allocator, &p.pending);
    const wk_json_value *kept = wk_arena_copy(reader->c, reader->arena, &root, 1, sizeof root);
    return kept ? kept : &EMPTY;
}

static const wk_json_value *empty_of(wk_json_type type) {
    static const wk_json_value ZERO = {.key = ""};
    return type == WK_JSON_STRING ? &EMPTY : &ZERO;
}

const wk_json_value *wk_json_expect(const wk_json_reader *reader, const wk_json_value *value,
                                    wk_json_type type) {
    static const char *const NAMES[] = {
        "null",     "true or false", "an integer", "an integer above 2^63",
        "a number", "a string",      "a list",     "an object"};
    if (value->type == type) return value;
    wk_refuse(reader->c, reader->input, "its JSON has %s for %s, where %s belongs",
              NAMES[value->type], wk_quote(value->key).chars, NAMES[type]);
    return empty_of(type);
}

const wk_json_value *wk_json_find(const wk_json_value *object, const char *key) {
    for (uint32_t i = 0; object->type == WK_JSON_OBJECT && i < object->count; i++)
        if (strcmp(object->items[i].key, key) == 0)
            return object->items[i].type == WK_JSON_NULL ? NULL : &object->items[i];
    return NULL;
}

const wk_json_value *wk_json_get(const wk_json_reader *reader, const wk_json_value *object,
                                 const char *key, wk_json_type type) {
    const wk_json_value *member = wk_json_find(wk_json_expect(reader, object, WK_JSON_OBJECT), key);
    if (member) return wk_json_expect(reader, member, type);
    wk_refuse(reader->c, reader->input, "its JSON lacks '%s' in %s", key,
              wk_quote(object->key).chars);
    return empty_of(type);
}

const wk_json_value *wk_json_get_optional(const wk_json_reader *reader, const wk_json_value *object,
                                          const char *key, wk_json_type type) {
    const wk_json_value *member = wk_json_find(object, key);
    return member ? wk_json_expect(reader, member, type) : empty_of(type);
}
