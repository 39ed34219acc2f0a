#include "io/gguf_values.h"

#include "base/half.h"
#include "base/utf8.h"
#include "io/json.h"

#include <float.h>
#include <stdio.h>
#include <stdlib.h>

enum { HEADER_LIMIT = 100000000, NAME_LIMIT = 65535, WINDOW_BYTES = 32 << 10 };

enum { U8, I8, U16, I16, U32, I32, F32, BOOLEAN, STRING, ARRAY, U64, I64, F64, TYPE_COUNT };

// A string starts with its length, and an array with the type of its items.
static const uint8_t FIRST_BYTES[TYPE_COUNT] = {
    [U8] = 1,      [I8] = 1,     [U16] = 2,   [I16] = 2, [U32] = 4, [I32] = 4, [F32] = 4,
    [BOOLEAN] = 1, [STRING] = 8, [ARRAY] = 4, [U64] = 8, [I64] = 8, [F64] = 8};

/** The next `size` bytes, which are valid until the next call. */
static const char *take(wk_gguf_reader *reader, uint64_t size) {
    wk_ctx *c = reader->c;
    const wk_input_file *input = &reader->file->input;
    const uint64_t at = reader->at, left = input->size - at;
    if (size > left)
        wk_refuse(c, input,
                  "it is truncated or damaged: its GGUF header needs %" PRIu64
                  " bytes at offset %" PRIu64 ", and %" PRIu64 " are there",
                  size, at, left);
    if (!wk_ready(c) || !wk_check_header_size(c, input, at + size, HEADER_LIMIT)) return NULL;

    if (at + size > reader->window_start + reader->window.size) {
        const size_t count = (size_t)wk_imin((int64_t)left, wk_imax((int64_t)size, WINDOW_BYTES));
        reader->window_start = at;
        reader->window.size = 0;
        char *room = wk_buffer_extend(c, &reader->window, count);
        if (!room || !wk_input_read(c, input, at, room, count)) return NULL;
    }
    reader->at += size;
    return reader->window.data + (at - reader->window_start);
}

uint64_t wk_gguf_number(wk_gguf_reader *reader, size_t size) {
    const char *bytes = take(reader, size);
    return bytes ? wk_little_endian((const unsigned char *)bytes, size) : 0;
}

const char *wk_gguf_name(wk_gguf_reader *reader) {
    wk_ctx *c = reader->c;
    const uint64_t size = wk_gguf_number(reader, 8);
    if (size > NAME_LIMIT)
        wk_refuse(c, &reader->file->input,
                  "a name in its header claims %" PRIu64 " bytes, and the limit is %d", size,
                  NAME_LIMIT);
    const char *bytes = take(reader, size);
    char *name = wk_arena_allocate(c, &reader->file->arena, size + 1, 1);
    if (!bytes || !name) return NULL;
    if (strlen(memcpy(name, bytes, size)) == size && wk_is_utf8(name)) return name;
    wk_refuse(c, &reader->file->input, "the name %s has a NUL character or is not UTF-8",
              wk_quote_bytes(name, size).chars);
    return NULL;
}

static void add(wk_gguf_reader *reader, const char *text) {
    wk_buffer_add_text(reader->c, &reader->text, text);
}

/** Broken UTF-8 becomes U+FFFD. So does a NUL, except in JSON, which has an escape for it. */
static void add_string(wk_gguf_reader *reader, uint64_t size, bool is_json) {
    const char *bytes = take(reader, size);
    if (!bytes) return;
    if (is_json) add(reader, "\"");
    size_t added = 0;
    for (size_t at = 0; at < size;) {
        uint32_t point = 0;
        const size_t length = wk_utf8_decode(bytes + at, size - at, &point);
        const bool needs_escape =
            length && is_json && (point < ' ' || point == '"' || point == '\\');
        if (length && point && !needs_escape) {
            at += length;
            continue;
        }
        char other[sizeof "\\u0000"] = "\xef\xbf\xbd";
        if (needs_escape)
            snprintf(other, sizeof other, point < ' ' ? "\\u%04x" : "\\%c", (uint8_t)point);
        wk_buffer_add(reader->c, &reader->text, bytes + added, at - added);
        add(reader, other);
        added = ++at;
    }
    wk_buffer_add(reader->c, &reader->text, bytes + added, size - added);
    if (is_json) add(reader, "\"");
}

/** With enough digits to read back the same. JSON has no infinity or NaN, so those are Python's. */
static void add_real(wk_gguf_reader *reader, double value, bool is_float) {
    if (!isfinite(value)) {
        add(reader, isnan(value) ? "NaN" : value < 0 ? "-Infinity" : "Infinity");
        return;
    }
    char text[40];
    for (int digits = is_float ? FLT_DIG : DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if ((is_float ? strtof(text, NULL) : strtod(text, NULL)) == value) break;
    }
    // The locale may have spelt the point otherwise.
    const size_t whole = strspn(text, "-0123456789");
    const char *rest = text + whole + strcspn(text + whole, "0123456789e");
    wk_buffer_add(reader->c, &reader->text, text, whole);
    if (*rest != 'e') add(reader, *rest ? "." : ".0");
    add(reader, rest);
}

static void add_scalar(wk_gguf_reader *reader, uint64_t type, uint64_t bits) {
    const uint64_t sign = UINT64_C(1) << (8 * FIRST_BYTES[type] - 1);
    double real;
    memcpy(&real, &bits, sizeof real);
    if (type == F32 || type == F64) {
        add_real(reader, type == F32 ? wk_float_of_bits((uint32_t)bits) : real, type == F32);
    } else if (type == BOOLEAN) {
        add(reader, bits ? "true" : "false");
    } else {
        const bool is_negative =
            (type == I8 || type == I16 || type == I32 || type == I64) && bits & sign;
        if (is_negative) add(reader, "-");
        wk_buffer_add_decimal(reader->c, &reader->text, is_negative ? 2 * sign - bits : bits);
    }
}

static bool check_type(wk_gguf_reader *reader, const char *key, uint64_t type) {
    return type < TYPE_COUNT || wk_refuse(reader->c, &reader->file->input,
                                          "its metadata under %s has the unknown type %" PRIu64,
                                          wk_quote(key).chars, type);
}

static void add_value(wk_gguf_reader *reader, const char *key, uint64_t type, int depth) {
    const uint64_t first = wk_gguf_number(reader, FIRST_BYTES[type]);
    if (type == STRING) {
        add_string(reader, first, depth > 0);
    } else if (type != ARRAY) {
        add_scalar(reader, type, first);
    } else if (depth == WK_JSON_DEPTH_LIMIT) {
        wk_refuse(reader->c, &reader->file->input, "its metadata under %s is nested over %d deep",
                  wk_quote(key).chars, WK_JSON_DEPTH_LIMIT);
    } else if (check_type(reader, key, first)) {
        const uint64_t count = wk_gguf_number(reader, 8),
                       left = reader->file->input.size - reader->at;
        if (count > left / FIRST_BYTES[first]) // or it would take the whole file to find that out
            wk_refuse(reader->c, &reader->file->input,
                      "it is truncated or damaged: its metadata under %s claims %" PRIu64 " items",
                      wk_quote(key).chars, count);
        add(reader, "[");
        for (uint64_t i = 0; i < count && wk_ready(reader->c); i++) {
            if (i) add(reader, ", ");
            add_value(reader, key, first, depth + 1);
        }
        add(reader, "]");
    }
}

const char *wk_gguf_value(wk_gguf_reader *reader, const char *key) {
    const uint64_t type = wk_gguf_number(reader, 4);
    reader->text.size = 0;
    if (check_type(reader, key, type)) add_value(reader, key, type, 0);
    wk_buffer_add(reader->c, &reader->text, "", 1);
    return wk_arena_text(reader->c, &reader->file->arena, reader->text.data);
}
