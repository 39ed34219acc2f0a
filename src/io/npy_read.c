/** Reading a .npy header: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
 *  as NumPy, Python 2, and writers in other languages spell it. */
#include "io/npy.h"

#include <string.h>

typedef struct {
    wk_ctx *c;
    const wk_input_file *input;
    char *at; // a zero follows the header, so looking ahead needs no bound
    const char *end;
} reader;

static bool expected(reader *r, const char *what) {
    enum { SHOWN_BYTES = 20 };
    size_t left = (size_t)(r->end - r->at);
    wk_text found = wk_quote_bytes(r->at, left < SHOWN_BYTES ? left : SHOWN_BYTES);
    return wk_refuse(r->c, r->input, "its header is damaged: expected %s, found %s", what,
                     left ? found.chars : "the end");
}

static void skip_space(reader *r) { r->at += strspn(r->at, " \t\r\n"); }

static bool accept(reader *r, const char *word) {
    skip_space(r);
    if (strncmp(r->at, word, strlen(word)) != 0) return false;
    r->at += strlen(word);
    return true;
}

/** Ends the string in place. None that wick can use has an escape in it. */
static bool read_string(reader *r, const char **text) {
    accept(r, "u"); // Python 2
    char quote = *r->at;
    char *close = quote == '\'' || quote == '"' ? strchr(r->at + 1, quote) : NULL;
    if (!close) return expected(r, "a string");
    *close = '\0';
    *text = r->at + 1;
    r->at = close + 1;
    return true;
}

static const char *describe_foreign_type(char kind) {
    switch (kind) {
    case 'O': return "Python objects, which only unpickling can read";
    case 'S':
    case 'U': return "strings";
    case 'M':
    case 'm': return "dates or durations";
    case 'V': return "void elements, whose type the file does not record";
    default: return NULL;
    }
}

/** What numpy.dtype takes on a 64-bit Linux or macOS, besides codes such as "f4" and names such as
 *  "float32". Each word has a space on either side. */
static const char *const OTHER_SPELLINGS[WK_DTYPE_END] = {
    [WK_BOOL] = " ? bool_ bool8 ",
    [WK_INT8] = " b byte ",
    [WK_INT16] = " h short ",
    [WK_INT32] = " i intc ",
    [WK_INT64] = " l q n p int int_ int0 intp long longlong ",
    [WK_UINT8] = " B ubyte ",
    [WK_UINT16] = " H ushort ",
    [WK_UINT32] = " I uintc ",
    [WK_UINT64] = " L Q N P uint uint0 uintp ulong ulonglong ",
    [WK_FLOAT16] = " e half ",
    [WK_FLOAT32] = " f single ",
    [WK_FLOAT64] = " d double float float_ ",
    [WK_COMPLEX64] = " F csingle singlecomplex ",
    [WK_COMPLEX128] = " D cdouble cfloat complex complex_ ",
};

static bool is_word_of(const char *words, const char *word) {
    size_t length = strlen(word);
    if (length == 0 || strchr(word, ' ')) return false;
    for (const char *at = words; (at = strstr(at, word)); at++)
        if (at[-1] == ' ' && at[length] == ' ') return true;
    return false;
}

/** A letter for the kind, and a size that may have zeros before it. */
static bool is_code(const char *code, const char *text) {
    return text[0] == code[0] && strcmp(text + 1 + strspn(text + 1, "0"), code + 1) == 0;
}

static wk_dtype find_dtype(const char *text) {
    for (wk_dtype dtype = WK_BOOL; dtype < WK_DTYPE_END; dtype++)
        if (wk_npy_code(dtype) && is_code(wk_npy_code(dtype), text)) return dtype;
    for (wk_dtype dtype = WK_BOOL; dtype < WK_DTYPE_END; dtype++)
        if (wk_npy_code(dtype) &&
            (strcmp(text, wk_dtype_name(dtype)) == 0 || is_word_of(OTHER_SPELLINGS[dtype], text)))
            return dtype;
    return WK_NO_DTYPE;
}

/** Passes over a list of fields, after its '['. Their names may hold brackets and escapes. */
static bool skip_fields(reader *r) {
    char quote = '\0';
    for (size_t depth = 1; depth; r->at++) {
        char byte = *r->at;
        if (!byte) return expected(r, "']'");
        if (!quote) {
            depth += byte == '[';
            depth -= byte == ']';
            if (byte == '\'' || byte == '"') quote = byte;
        } else if (byte == quote) {
            quote = '\0';
        } else if (byte == '\\' && r->at[1]) {
            r->at++;
        }
    }
    return true;
}

static bool read_type(reader *r, wk_entry *entry) {
    if (accept(r, "[")) {
        wk_mark_unsupported(entry, "record", "structured records, whose fields can be saved apart");
        return skip_fields(r);
    }
    const char *descr = "";
    if (!read_string(r, &descr)) return false;

    const char *code = *descr && strchr("<>=|", *descr) ? descr + 1 : descr;
    wk_dtype dtype = find_dtype(code);
    entry->type = (wk_element_type){dtype, WK_AS_IN_MEMORY};
    if (*descr == '>') entry->type.encoding = WK_BIG_ENDIAN;
    if (dtype == WK_BOOL) entry->type.encoding = WK_ANY_BYTE_BOOL;
    if (!dtype) wk_mark_unsupported(entry, descr, describe_foreign_type(*code));
    return true;
}

static bool read_order(reader *r, wk_entry *entry) {
    entry->column_major = accept(r, "True");
    return entry->column_major || accept(r, "False") || expected(r, "True or False");
}

static bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }

static bool read_size(reader *r, int64_t *size) {
    if (!is_digit(*r->at)) return expected(r, "a size");
    for (*size = 0; is_digit(*r->at); r->at++)
        if (__builtin_mul_overflow(*size, 10, size) ||
            __builtin_add_overflow(*size, *r->at - '0', size))
            return wk_refuse(r->c, r->input, "a size in its shape is too large");
    accept(r, "L"); // Python 2
    return true;
}

static bool read_shape(reader *r, wk_entry *entry) {
    wk_shape *shape = &entry->shape;
    if (!accept(r, "(")) return expected(r, "a shape in parentheses");
    while (!accept(r, ")")) {
        if (shape->ndim == WK_MAX_DIMS)
            return wk_refuse(r->c, r->input, "its shape has over %d dimensions", WK_MAX_DIMS);
        if (!read_size(r, &shape->sizes[shape->ndim++])) return false;
        if (!accept(r, ",") && *r->at != ')') return expected(r, "',' or ')'");
    }
    return true;
}

static const struct {
    const char *key;
    bool (*read)(reader *r, wk_entry *entry);
} FIELDS[] = {{"descr", read_type}, {"fortran_order", read_order}, {"shape", read_shape}};

static bool read_field(reader *r, wk_entry *entry, bool seen[]) {
    const char *key = "";
    if (!read_string(r, &key)) return false;
    if (!accept(r, ":")) return expected(r, "':'");
    for (size_t i = 0; i < WK_COUNT_OF(FIELDS); i++) {
        if (strcmp(key, FIELDS[i].key) != 0) continue;
        if (seen[i]) return wk_refuse(r->c, r->input, "its header has '%s' twice", key);
        seen[i] = true;
        return FIELDS[i].read(r, entry);
    }
    return wk_refuse(r->c, r->input, "its header has the unknown key %s", wk_quote(key).chars);
}

static bool read_dict(reader *r, wk_entry *entry) {
    bool seen[WK_COUNT_OF(FIELDS)] = {false};
    if (!accept(r, "{")) return expected(r, "'{'");
    while (!accept(r, "}")) {
        if (!read_field(r, entry, seen)) return false;
        if (!accept(r, ",") && *r->at != '}') return expected(r, "',' or '}'");
    }
    skip_space(r);
    if (r->at != r->end) return expected(r, "nothing after '}'");

    for (size_t i = 0; i < WK_COUNT_OF(FIELDS); i++)
        if (!seen[i]) return wk_refuse(r->c, r->input, "its header lacks '%s'", FIELDS[i].key);
    return true;
}

/** Finds where the dict starts and how long it is. */
static bool read_prefix(wk_ctx *c, const wk_input_file *input, const wk_zip_member *member,
                        uint64_t size, uint64_t *start, uint64_t *length) {
    unsigned char prefix[WK_NPY_LENGTH_OFFSET + 4];
    if (size < sizeof prefix) return wk_refuse(c, input, "it is truncated in its header");
    if (!wk_zip_member_read(c, input, member, 0, prefix, sizeof prefix)) return false;

    int major = prefix[WK_NPY_MAGIC_SIZE], minor = prefix[WK_NPY_MAGIC_SIZE + 1];
    if (major < 1 || major > 3 || minor != 0)
        return wk_refuse(c, input, "it is .npy version %d.%d, and wick reads 1.0, 2.0 and 3.0",
                         major, minor);
    size_t length_size = major == 1 ? 2 : 4;
    *start = WK_NPY_LENGTH_OFFSET + length_size;
    *length = wk_little_endian(prefix + WK_NPY_LENGTH_OFFSET, length_size);
    return true;
}

bool wk_npy_read_entry(wk_ctx *c, const wk_input_file *input, uint64_t size, wk_entry *entry) {
    uint64_t start = 0, length = 0;
    if (!read_prefix(c, input, &entry->member, size, &start, &length) ||
        !wk_check_header_size(c, input, length, WK_NPY_HEADER_LIMIT) ||
        !wk_check_within(c, input, size, "header", start, length))
        return false;
    char *text = wk_allocate(c, length + 1);
    if (!text) return false;
    text[length] = '\0';
    bool is_read = wk_zip_member_read(c, input, &entry->member, start, text, length) &&
                   read_dict(&(reader){c, input, text, text + length}, entry);
    wk_free(c->allocator, text, length + 1);
    if (!is_read) return false;

    entry->offset = start + length;
    if (!wk_measure_entry(entry, &entry->size))
        return wk_refuse(c, input, "its shape %s is too large",
                         wk_ints_text(entry->shape.sizes, (size_t)entry->shape.ndim).chars);
    if (!entry->type.dtype) entry->size = size - entry->offset;
    // Bytes may follow the data: numpy.save can append one array to another.
    return wk_check_within(c, input, size, "data", entry->offset, entry->size);
}
