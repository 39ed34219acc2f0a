#include "expression/lexer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool is_letter(char byte) {
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') || byte == '_';
}

static bool is_one_of(char byte, const char *set) { return byte && strchr(set, byte); }

/** The value of a digit, or -1 if it is none in that base. */
static int digit_value(char byte, int base) {
    int value = byte >= '0' && byte <= '9'   ? byte - '0'
                : byte >= 'a' && byte <= 'f' ? byte - 'a' + 10
                : byte >= 'A' && byte <= 'F' ? byte - 'A' + 10
                                             : base;
    return value < base ? value : -1;
}

static bool is_digit(char byte) { return digit_value(byte, 10) >= 0; }

size_t wk_name_length(const char *text) {
    size_t length = 0;
    while (is_letter(text[length]) || (length > 0 && is_digit(text[length]))) length++;
    return length;
}

/** Skips digits, and single underscores between them. */
static const char *skip_digits(const char *at, int base) {
    while (digit_value(*at, base) >= 0) at += at[1] == '_' && digit_value(at[2], base) >= 0 ? 2 : 1;
    return at;
}

static bool read_integer(const char *at, const char *end, int base, uint64_t *value) {
    for (*value = 0; at < end; at++)
        if (*at != '_' && (__builtin_mul_overflow(*value, base, value) ||
                           __builtin_add_overflow(*value, digit_value(*at, base), value)))
            return false;
    return true;
}

/** strtod wants the locale's decimal point, so it is given none: 1.25e3 becomes 125e1. */
static double read_real(wk_pass *pass, const char *at, const char *end) {
    enum { EXPONENT_CHARS = 24 };
    const uint64_t beyond_any_double = 1ull << 40;
    char *plain = wk_pass_allocate(pass, (size_t)(end - at) + EXPONENT_CHARS, 1), *next = plain;
    if (!plain) return 0;

    long long exponent = 0;
    for (bool in_fraction = false; at < end && !is_one_of(*at, "eE"); at++) {
        in_fraction |= *at == '.';
        if (!is_digit(*at)) continue;
        *next++ = *at;
        exponent -= in_fraction;
    }
    if (at < end) {
        uint64_t size;
        if (!read_integer(at + 1 + is_one_of(at[1], "+-"), end, 10, &size) ||
            size > beyond_any_double)
            size = beyond_any_double;
        exponent += at[1] == '-' ? -(long long)size : (long long)size;
    }
    snprintf(next, EXPONENT_CHARS, "e%lld", exponent);
    return strtod(plain, NULL);
}

static int base_of(const char *number) {
    if (number[0] != '0') return 10;
    if (is_one_of(number[1], "xX")) return 16;
    if (is_one_of(number[1], "oO")) return 8;
    return is_one_of(number[1], "bB") ? 2 : 10;
}

static const char *skip_fraction_and_exponent(const char *at) {
    if (*at == '.') at = skip_digits(at + 1, 10);
    if (!is_one_of(*at, "eE")) return at;
    const char *digits = at + 1 + is_one_of(at[1], "+-");
    return is_digit(*digits) ? skip_digits(digits, 10) : at;
}

static void scan_number(wk_pass *pass, const char *start, wk_token *token) {
    int base = base_of(start);
    const char *digits = base == 10 ? start : start + 2 + (start[2] == '_');
    const char *whole_end = skip_digits(digits, base);
    const char *end = base == 10 ? skip_fraction_and_exponent(whole_end) : whole_end;
    bool is_imaginary = base == 10 && is_one_of(*end, "jJ");
    token->length = (size_t)(end - start) + is_imaginary;

    uint64_t integer;
    if (end == digits || is_letter(start[token->length]) || is_digit(start[token->length]))
        wk_fail_at(pass, token->offset, WK_EARGUMENT, "this is not a valid number");
    else if (is_imaginary)
        token->literal = wk_arg_complex(WK_KEY_POSITIONAL, 0, read_real(pass, start, end));
    else if (end != whole_end)
        token->literal = wk_arg_float(WK_KEY_POSITIONAL, read_real(pass, start, end));
    else if (!read_integer(digits, end, base, &integer))
        wk_fail_at(pass, token->offset, WK_EARGUMENT,
                   "this integer needs over 64 bits; write it as a float");
    else if (base == 10 && start[0] == '0' && integer != 0)
        wk_fail_at(pass, token->offset, WK_EARGUMENT, "an integer cannot start with 0");
    else
        token->literal = wk_arg_uint(WK_KEY_POSITIONAL, integer);
}

static void scan_string(wk_pass *pass, const char *start, wk_token *token) {
    size_t length = strcspn(start + 1, *start == '"' ? "\"\\" : "'\\");
    token->length = length + 2;
    if (start[1 + length] == '\\')
        wk_fail_at(pass, token->offset + 1 + length, WK_EARGUMENT, "strings take no escapes");
    else if (start[1 + length] != *start)
        wk_fail_at(pass, token->offset, WK_EARGUMENT, "this string is never closed");
    else
        token->literal = wk_arg_text(WK_KEY_POSITIONAL, wk_pass_copy(pass, start + 1, length));
}

static void scan_mark(wk_pass *pass, const char *start, wk_token *token) {
    static const char *const LONG_MARKS[] = {"...", "**", "//", "<<", ">>", "<=", ">=", "==", "!="};
    for (size_t i = 0; i < sizeof LONG_MARKS / sizeof *LONG_MARKS; i++) {
        token->length = strlen(LONG_MARKS[i]);
        if (strncmp(start, LONG_MARKS[i], token->length) == 0) return;
    }
    token->length = 1;
    if (is_one_of(*start, "()[],.:=+-*/%@&|^~<>")) return;
    if (*start >= ' ' && *start <= '~')
        wk_fail_at(pass, token->offset, WK_EARGUMENT, "unexpected '%c'", *start);
    else
        wk_fail_at(pass, token->offset, WK_EARGUMENT,
                   "unexpected character: only printable ASCII may stand outside a string");
}

wk_token wk_scan(wk_pass *pass, size_t offset) {
    const char *text = pass->expression->text;
    offset += strspn(text + offset, " \t\r\n\f");
    const char *start = text + offset;

    wk_token token = {.kind = WK_TOKEN_END, .offset = offset};
    if (is_letter(*start)) {
        token.kind = WK_TOKEN_NAME;
        token.length = wk_name_length(start);
    } else if (is_digit(*start) || (*start == '.' && is_digit(start[1]))) {
        token.kind = WK_TOKEN_LITERAL;
        scan_number(pass, start, &token);
    } else if (is_one_of(*start, "'\"")) {
        token.kind = WK_TOKEN_LITERAL;
        scan_string(pass, start, &token);
    } else if (*start) {
        token.kind = WK_TOKEN_MARK;
        scan_mark(pass, start, &token);
    }
    return wk_status(pass->c) ? (wk_token){.kind = WK_TOKEN_END, .offset = offset} : token;
}
