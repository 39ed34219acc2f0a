#include "io/json.h"

#include "base/utf8.h"
#include "io/decimal.h"

#include <stdio.h>
#include <string.h>

static bool expected(wk_json *json, const char *what) {
    enum { SHOWN_BYTES = 20 };
    size_t left = (size_t)(json->end - json->at);
    wk_text found = wk_quote_bytes(json->at, left < SHOWN_BYTES ? left : SHOWN_BYTES);
    return wk_refuse(json->c, json->input, "its JSON is damaged at byte %td: expected %s, found %s",
                     json->at - json->start, what, left ? found.chars : "the end");
}

wk_json wk_json_start(wk_ctx *c, const wk_input_file *input, char *text, size_t size) {
    wk_json json = {.c = c,
                    .input = input,
                    .start = text,
                    .end = text + size,
                    .at = text,
                    .depth_limit = WK_JSON_DEPTH_LIMIT};
    if (strncmp(text, "\xef\xbb\xbf", 3) == 0) json.at += 3; // a byte-order mark
    return json;
}

char wk_json_peek(wk_json *json) {
    while (*json->at == ' ' || *json->at == '\n' || *json->at == '\r' || *json->at == '\t')
        json->at++;
    return *json->at;
}

static bool accept(wk_json *json, char mark) {
    if (wk_json_peek(json) != mark) return false;
    json->at++;
    return true;
}

bool wk_json_finish(wk_json *json) {
    wk_json_peek(json);
    return wk_ready(json->c) && (json->at == json->end || expected(json, "the end"));
}

// Objects and arrays

bool wk_json_enter(wk_json *json, char bracket) {
    if (!accept(json, bracket)) return expected(json, bracket == '{' ? "an object" : "a list");
    if (++json->depth > json->depth_limit)
        return wk_refuse(json->c, json->input, "its JSON is nested over %d deep",
                         json->depth_limit);
    json->just_entered = true;
    return true;
}

static bool next(wk_json *json, char close) {
    if (!wk_ready(json->c)) return false;
    bool is_first = json->just_entered;
    json->just_entered = false;
    if (accept(json, close)) {
        json->depth--;
        return false;
    }
    return is_first || accept(json, ',') ||
           expected(json, close == '}' ? "',' or '}'" : "',' or ']'");
}

bool wk_json_next_item(wk_json *json) { return next(json, ']'); }

bool wk_json_next_member(wk_json *json, const char **key) {
    return next(json, '}') && wk_json_string(json, key) &&
           (accept(json, ':') || expected(json, "':'"));
}

// Strings

static bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }

static int hex_digit(char byte) {
    if (is_digit(byte)) return byte - '0';
    if (byte >= 'a' && byte <= 'f') return byte - 'a' + 10;
    if (byte >= 'A' && byte <= 'F') return byte - 'A' + 10;
    return -1;
}

enum { UNIT_ESCAPE_SIZE = sizeof "\\u0000" - 1, NO_UNIT = -1 };

/** The UTF-16 unit that `text` starts with an escape for, or NO_UNIT. */
static int32_t escaped_unit(const char *text) {
    if (text[0] != '\\' || text[1] != 'u') return NO_UNIT;
    int32_t unit = 0;
    for (int i = 2; i < UNIT_ESCAPE_SIZE; i++) {
        if (hex_digit(text[i]) < 0) return NO_UNIT;
        unit = unit << 4 | hex_digit(text[i]);
    }
    return unit;
}

static bool read_escape(wk_json *json, uint32_t *code_point) {
    static const char LETTERS[] = "\"\\/bfnrt", MEANINGS[] = "\"\\/\b\f\n\r\t";
    const char *letter = memchr(LETTERS, json->at[1], sizeof LETTERS - 1);
    if (letter) {
        *code_point = (uint32_t)MEANINGS[letter - LETTERS];
        json->at += 2;
        return true;
    }

    int32_t unit = escaped_unit(json->at);
    if (unit == NO_UNIT) return expected(json, "a valid escape");
    if (unit >= 0xd800 && unit < 0xe000) {
        int32_t low = escaped_unit(json->at + UNIT_ESCAPE_SIZE);
        if (unit >= 0xdc00 || low < 0xdc00 || low >= 0xe000)
            return expected(json, "a whole surrogate pair");
        unit = 0x10000 + ((unit - 0xd800) << 10) + (low - 0xdc00);
        json->at += UNIT_ESCAPE_SIZE;
    }
    json->at += UNIT_ESCAPE_SIZE;
    json->replaced_nul |= unit == 0;
    *code_point = unit ? (uint32_t)unit : 0xfffd;
    return true;
}

bool wk_json_string(wk_json *json, const char **text) {
    if (!accept(json, '"')) return expected(json, "a string");
    json->replaced_nul = false;
    // No escape is shorter than what it stands for, so writing never overtakes reading.
    char *decoded = json->at;
    *text = decoded;
    while (*json->at != '"') {
        if (*json->at == '\\') {
            uint32_t code_point = 0;
            if (!read_escape(json, &code_point)) return false;
            decoded += wk_utf8_encode(code_point, decoded);
            continue;
        }
        if ((unsigned char)*json->at < ' ') return expected(json, "the rest of a string");
        if ((unsigned char)*json->at < 0x80) { // ASCII, as nearly all is
            *decoded++ = *json->at++;
            continue;
        }
        size_t length = wk_utf8_length(json->at);
        if (length == 0) return expected(json, "UTF-8");
        while (length--) *decoded++ = *json->at++;
    }
    json->at++;
    *decoded = '\0';
    return true;
}

void wk_json_add_string(wk_ctx *c, wk_buffer *buffer, const char *text) {
    wk_buffer_add_text(c, buffer, "\"");
    while (*text) {
        size_t plain = 0;
        while ((unsigned char)text[plain] >= ' ' && text[plain] != '"' && text[plain] != '\\')
            plain++;
        wk_buffer_add(c, buffer, text, plain);
        text += plain;
        if (!*text) break;

        char escape[UNIT_ESCAPE_SIZE + 1] = {'\\', *text};
        if (*text < ' ') snprintf(escape, sizeof escape, "\\u%04x", (unsigned char)*text);
        wk_buffer_add_text(c, buffer, escape);
        text++;
    }
    wk_buffer_add_text(c, buffer, "\"");
}

// Numbers and the rest

bool wk_json_size(wk_json *json, int64_t *size) {
    if (!is_digit(wk_json_peek(json))) return expected(json, "a size, from 0 up");
    char *digit = json->at;
    for (*size = 0; is_digit(*digit); digit++)
        if (__builtin_mul_overflow(*size, 10, size) ||
            __builtin_add_overflow(*size, *digit - '0', size))
            return expected(json, "a size below 2^63");
    if (*digit == '.' || *digit == 'e' || *digit == 'E') return expected(json, "a whole size");
    if (*json->at == '0' && digit > json->at + 1) return expected(json, "no leading zero");
    json->at = digit;
    return true;
}

static bool skip_digits(wk_json *json) {
    if (!is_digit(*json->at)) return expected(json, "a digit");
    while (is_digit(*json->at)) json->at++;
    return true;
}

static bool skip_one_of(wk_json *json, const char *marks) {
    if (!*json->at || !strchr(marks, *json->at)) return false;
    json->at++;
    return true;
}

static bool skip_number(wk_json *json) {
    skip_one_of(json, "-");
    if (!skip_one_of(json, "0") && !skip_digits(json)) return false;
    if (skip_one_of(json, ".") && !skip_digits(json)) return false;
    if (!skip_one_of(json, "eE")) return true;
    skip_one_of(json, "+-");
    return skip_digits(json);
}

static bool skip_word(wk_json *json, const char *word) {
    if (strncmp(json->at, word, strlen(word)) != 0) return false;
    json->at += strlen(word);
    return true;
}

bool wk_json_scalar(wk_json *json, wk_arg *value) {
    const char first = wk_json_peek(json), *start = json->at;
    if (first == '-' || is_digit(first)) return skip_number(json) && wk_read_decimal(start, value);
    *value = first == 'n' ? (wk_arg){.kind = WK_KIND_NONE} : wk_arg_bool(0, first == 't');
    return skip_word(json, "null") || skip_word(json, "true") || skip_word(json, "false") ||
           expected(json, "a value");
}

bool wk_json_skip(wk_json *json) {
    const char *ignored;
    char first = wk_json_peek(json);
    if (first == '"') return wk_json_string(json, &ignored);
    if (first == '{')
        for (wk_json_enter(json, '{'); wk_json_next_member(json, &ignored);) wk_json_skip(json);
    else if (first == '[')
        for (wk_json_enter(json, '['); wk_json_next_item(json);) wk_json_skip(json);
    else
        wk_json_scalar(json, &(wk_arg){0});
    return wk_ready(json->c);
}
