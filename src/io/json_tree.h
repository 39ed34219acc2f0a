/** JSON as a tree, for documents whose parts refer to one another.
 *
 *  A value of the wrong type is an error in the context, and then reads as an empty one. So a run
 *  of these calls needs one check at its end, and no loop over a value's items goes wrong. */
#pragma once

#include "base/arena.h"
#include "io/json.h"

enum { WK_JSON_TREE_DEPTH_LIMIT = 320, WK_JSON_TREE_VALUE_LIMIT = 50 * 1000 * 1000 };

typedef enum {
    WK_JSON_NULL,
    WK_JSON_BOOL,
    WK_JSON_INT,
    WK_JSON_UINT, // above INT64_MAX
    WK_JSON_FLOAT,
    WK_JSON_STRING,
    WK_JSON_LIST,
    WK_JSON_OBJECT,
} wk_json_type;

typedef struct wk_json_value {
    const char *key; // in its object, or that of the list that it is in
    wk_json_type type;
    uint32_t count; // of a list's items or an object's members
    union {
        int64_t integer; // for a bool and a UINT too
        double real;
        const char *text;
        const struct wk_json_value *items;
    };
} wk_json_value;

typedef struct {
    wk_ctx *c;
    const wk_input_file *input; // for messages
    wk_arena *arena;
} wk_json_reader;

/** Never NULL. Strings are decoded within `text`, which has a zero after its `size` bytes. Members
 *  whose key is `skipped`, unless that is NULL, are left out to save memory. */
const wk_json_value *wk_json_parse(const wk_json_reader *reader, char *text, size_t size,
                                   const char *skipped);

/** The value, if it has that type. */
const wk_json_value *wk_json_expect(const wk_json_reader *reader, const wk_json_value *value,
                                    wk_json_type type);

/** An object's member, or NULL if it is absent or null. Takes time in proportion to their count. */
const wk_json_value *wk_json_find(const wk_json_value *object, const char *key);

/** A member that must be there and have that type. */
const wk_json_value *wk_json_get(const wk_json_reader *reader, const wk_json_value *object,
                                 const char *key, wk_json_type type);

/** The same, but an absent or null member reads as an empty one. */
const wk_json_value *wk_json_get_optional(const wk_json_reader *reader, const wk_json_value *object,
                                          const char *key, wk_json_type type);
