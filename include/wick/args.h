/** Keyword arguments and subscripts.
 *
 *  The last parameter of every operator is a list of keywords that ends at key 0; NULL means the
 *  defaults. A macro of the operator's name writes the list, so that these are the same call:
 *
 *      wk_add(c, x, y, WK_ALPHA(2));
 *      wk_arg keywords[] = {WK_ALPHA(2), WK_END};
 *      (wk_add)(c, x, y, keywords);
 *
 *  wick/keywords.h has a macro for each keyword. */
#ifndef WICK_ARGS_H
#define WICK_ARGS_H

#include <wick/types.h>

/** A source of random numbers; see wick/generator.h. */
typedef struct wk_generator wk_generator;

/** A matrix of low-bit weights; see wick/quant.h. */
typedef struct wk_quantized wk_quantized;

// Subscripts: x[1:, 2] is wk_index(c, x, WK_INDEX(WK_FROM(1), WK_AT(2))).

enum {
    WK_SUBSCRIPT_AT = 1,
    WK_SUBSCRIPT_SLICE = 2,
    WK_SUBSCRIPT_NEW_AXIS = 3,
    WK_SUBSCRIPT_ELLIPSIS = 4,
    WK_SUBSCRIPT_TENSOR = 5,
};

typedef struct wk_subscript {
    int64_t kind;
    int64_t start, stop, step; // WK_SUBSCRIPT_AT reads start alone
    wk_tensor *tensor;         // for WK_SUBSCRIPT_TENSOR: positions, or a bool mask
} wk_subscript;

static inline wk_subscript wk_subscript_of(int64_t kind, int64_t start, int64_t stop,
                                           int64_t step) {
    wk_subscript made = {kind, start, stop, step, NULL};
    return made;
}

static inline wk_subscript wk_subscript_by(wk_tensor *tensor) {
    wk_subscript made = {WK_SUBSCRIPT_TENSOR, 0, 0, 0, tensor};
    return made;
}

#define WK_INDEX(...) WK_COUNTED_(wk_subscript, __VA_ARGS__)
#define WK_AT(index) wk_subscript_of(WK_SUBSCRIPT_AT, (index), 0, 0)
#define WK_SLICE(start, stop, step) wk_subscript_of(WK_SUBSCRIPT_SLICE, (start), (stop), (step))
#define WK_RANGE(start, stop) WK_SLICE(start, stop, 1)              // start:stop
#define WK_FROM(start) WK_SLICE(start, INT64_MAX, 1)                // start:
#define WK_UPTO(stop) WK_SLICE(0, stop, 1)                          // :stop
#define WK_EVERY(step) WK_SLICE(0, INT64_MAX, step)                 // ::step
#define WK_ALL WK_EVERY(1)                                          // :
#define WK_NEW_AXIS wk_subscript_of(WK_SUBSCRIPT_NEW_AXIS, 0, 0, 0) // None
#define WK_ELLIPSIS wk_subscript_of(WK_SUBSCRIPT_ELLIPSIS, 0, 0, 0) // ...
#define WK_BY(tensor) wk_subscript_by(tensor)                       // x[tensor]

// Tagged values

/** Which member of a wk_arg holds its value. */
typedef int32_t wk_kind;
enum {
    WK_KIND_NONE = 0,           // Python's None
    WK_KIND_BOOL = 1,           // as.integer, 0 or 1
    WK_KIND_INT = 2,            // as.integer
    WK_KIND_UINT = 3,           // as.natural
    WK_KIND_FLOAT = 4,          // as.real
    WK_KIND_COMPLEX = 5,        // as.parts
    WK_KIND_TEXT = 6,           // as.text
    WK_KIND_TENSOR = 7,         // as.tensor
    WK_KIND_INTS = 8,           // as.ints
    WK_KIND_TENSORS = 9,        // as.tensors
    WK_KIND_SUBSCRIPTS = 10,    // as.subscripts
    WK_KIND_DTYPE = 11,         // as.integer
    WK_KIND_DEVICE = 12,        // as.integer
    WK_KIND_MEMORY_FORMAT = 13, // as.integer
    WK_KIND_LAYOUT = 14,        // as.integer
    WK_KIND_LIST = 15,          // as.list
    WK_KIND_GENERATOR = 16,     // as.generator
    WK_KIND_FLOATS = 17,        // as.floats
    WK_KIND_QUANTIZED = 18,     // wk_quantized_in(&arg)
};

typedef struct wk_ints {
    const int64_t *items;
    size_t count;
} wk_ints;

typedef struct wk_floats {
    const double *items;
    size_t count;
} wk_floats;

typedef struct wk_tensors {
    wk_tensor *const *items;
    size_t count;
} wk_tensors;

typedef struct wk_subscripts {
    const wk_subscript *items;
    size_t count;
} wk_subscripts;

/** A WK_KEY_ constant of wick/keywords.h, or one of these two. */
typedef int32_t wk_key;
enum { WK_KEY_END = 0, WK_KEY_POSITIONAL = -1 };

/** One argument. What it points to is borrowed for the call. */
typedef struct wk_arg {
    wk_key key;
    wk_kind kind;
    union {
        double parts[2]; // real, imaginary
        int64_t integer;
        uint64_t natural;
        double real;
        const char *text;
        wk_tensor *tensor;
        wk_list *list;
        wk_generator *generator;
        wk_ints ints;
        wk_floats floats;
        wk_tensors tensors;
        wk_subscripts subscripts;
    } as;
} wk_arg;

/** An argument of any kind that is held in as.integer, or of none. */
static inline wk_arg wk_arg_of(wk_key key, wk_kind kind, int64_t value) {
    wk_arg made = {key, kind, {{0, 0}}};
    made.as.integer = value;
    return made;
}

static inline wk_arg wk_arg_bool(wk_key key, bool value) {
    return wk_arg_of(key, WK_KIND_BOOL, value);
}

static inline wk_arg wk_arg_int(wk_key key, int64_t value) {
    return wk_arg_of(key, WK_KIND_INT, value);
}

static inline wk_arg wk_arg_uint(wk_key key, uint64_t value) {
    wk_arg made = wk_arg_of(key, value > INT64_MAX ? WK_KIND_UINT : WK_KIND_INT, 0);
    made.as.natural = value;
    return made;
}

static inline wk_arg wk_arg_float(wk_key key, double value) {
    wk_arg made = {key, WK_KIND_FLOAT, {{0, 0}}};
    made.as.real = value;
    return made;
}

static inline wk_arg wk_arg_complex(wk_key key, double real, double imaginary) {
    wk_arg made = {key, WK_KIND_COMPLEX, {{real, imaginary}}};
    return made;
}

static inline wk_arg wk_arg_text(wk_key key, const char *text) {
    wk_arg made = wk_arg_of(key, WK_KIND_TEXT, 0);
    made.as.text = text;
    return made;
}

static inline wk_arg wk_arg_tensor(wk_key key, wk_tensor *tensor) {
    wk_arg made = wk_arg_of(key, WK_KIND_TENSOR, 0);
    made.as.tensor = tensor;
    return made;
}

static inline wk_arg wk_arg_generator(wk_key key, wk_generator *generator) {
    wk_arg made = wk_arg_of(key, WK_KIND_GENERATOR, 0);
    made.as.generator = generator;
    return made;
}

static inline wk_arg wk_arg_quantized(wk_key key, const wk_quantized *weight) {
    return wk_arg_of(key, WK_KIND_QUANTIZED, (int64_t)(intptr_t)weight);
}

static inline wk_quantized *wk_quantized_in(const wk_arg *arg) {
    return (wk_quantized *)(intptr_t)arg->as.integer;
}

static inline wk_arg wk_arg_ints(wk_key key, const int64_t *items, size_t count) {
    wk_arg made = wk_arg_of(key, WK_KIND_INTS, 0);
    made.as.ints.items = items;
    made.as.ints.count = count;
    return made;
}

static inline wk_arg wk_arg_floats(wk_key key, const double *items, size_t count) {
    wk_arg made = wk_arg_of(key, WK_KIND_FLOATS, 0);
    made.as.floats.items = items;
    made.as.floats.count = count;
    return made;
}

static inline wk_arg wk_arg_tensors(wk_key key, wk_tensor *const *items, size_t count) {
    wk_arg made = wk_arg_of(key, WK_KIND_TENSORS, 0);
    made.as.tensors.items = items;
    made.as.tensors.count = count;
    return made;
}

static inline wk_arg wk_arg_subscripts(wk_key key, const wk_subscript *items, size_t count) {
    wk_arg made = wk_arg_of(key, WK_KIND_SUBSCRIPTS, 0);
    made.as.subscripts.items = items;
    made.as.subscripts.count = count;
    return made;
}

#define WK_END wk_arg_of(WK_KEY_END, WK_KIND_NONE, 0)

/** A number of the kind that its type suggests, or a tensor of one element. C11's `true` and
 *  `false` are integers. */
#ifdef __cplusplus
extern "C++" {
template <class Number> inline wk_arg wk_arg_number(wk_key key, Number value) {
    if (std::is_same<Number, bool>::value) return wk_arg_bool(key, value != 0);
    if (std::is_floating_point<Number>::value) return wk_arg_float(key, static_cast<double>(value));
    if (std::is_unsigned<Number>::value) return wk_arg_uint(key, static_cast<uint64_t>(value));
    return wk_arg_int(key, static_cast<int64_t>(value));
}
inline wk_arg wk_arg_number(wk_key key, wk_tensor *value) { return wk_arg_tensor(key, value); }
}
#else
// clang-format off
#define wk_arg_number(key, value)                                                     \
    _Generic((value), bool: wk_arg_bool,                                              \
             float: wk_arg_float, double: wk_arg_float, long double: wk_arg_float,    \
             unsigned long: wk_arg_uint, unsigned long long: wk_arg_uint,             \
             wk_tensor *: wk_arg_tensor, default: wk_arg_int)((key), (value))
// clang-format on
#endif

// Define WK_EXPLICIT_KEYWORDS before the first include, and each call takes the list itself, as its
// prototype does: wk_sin(c, x, NULL). That is for tools that write calls from prototypes, as cgo
// does.
#ifdef WK_EXPLICIT_KEYWORDS
#define WK_KEYWORDS_(list, end) list
#else
#define WK_KEYWORDS_(...) WK_ARRAY_(wk_arg, __VA_ARGS__)
#endif

// Calls `function` with its first N arguments as they are, and the rest as a keyword list.
#define WK_AFTER_1_(function, a, ...) (function)(a, WK_KEYWORDS_(__VA_ARGS__))
#define WK_AFTER_2_(function, a, b, ...) (function)(a, b, WK_KEYWORDS_(__VA_ARGS__))
#define WK_AFTER_3_(function, a, b, c, ...) (function)(a, b, c, WK_KEYWORDS_(__VA_ARGS__))
#define WK_AFTER_4_(function, a, b, c, d, ...) (function)(a, b, c, d, WK_KEYWORDS_(__VA_ARGS__))
#define WK_AFTER_5_(function, a, b, c, d, e, ...) \
    (function)(a, b, c, d, e, WK_KEYWORDS_(__VA_ARGS__))
#define WK_AFTER_6_(function, a, b, c, d, e, f, ...) \
    (function)(a, b, c, d, e, f, WK_KEYWORDS_(__VA_ARGS__))
#define WK_AFTER_7_(function, a, b, c, d, e, f, g, ...) \
    (function)(a, b, c, d, e, f, g, WK_KEYWORDS_(__VA_ARGS__))

#endif
