#include "terminal.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef struct {
    uint32_t first, last;
} range;

static bool is_within(uint32_t code_point, const range *ranges) {
    for (; ranges->last; ranges++)
        if (code_point >= ranges->first && code_point <= ranges->last) return true;
    return false;
}

// Controls, marks that reorder or break lines, and what is no character at all.
static const range UNSAFE[] = {{0, 0x1f},        {0x7f, 0x9f},           {0x61c, 0x61c},
                               {0x200e, 0x200f}, {0x2028, 0x202e},       {0x2066, 0x2069},
                               {0xd800, 0xdfff}, {0x110000, UINT32_MAX}, {0, 0}};

// The main blocks of East Asian scripts and of emoji. wcwidth would need a locale.
static const range DOUBLE_WIDTH[] = {{0x2e80, 0xa4cf},   {0xac00, 0xd7a3},   {0xff01, 0xff60},
                                     {0x1f300, 0x1faff}, {0x20000, 0x3ffff}, {0, 0}};

static bool is_continuation(char byte) { return (byte & 0xc0) == 0x80; }

/** Sets `length` to the bytes of the first character. A broken one reads as one byte of U+0000. */
static uint32_t decode(const char *text, size_t *length) {
    static const uint32_t LOWEST[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    unsigned char lead = (unsigned char)*text;
    *length = 1;
    if (lead < 0xc0 || lead >= 0xf8) return lead < 0x80 ? lead : 0;

    size_t size = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    uint32_t code_point = lead & (0x7fu >> size);
    for (size_t i = 1; i < size; i++) {
        if (!is_continuation(text[i])) return 0;
        code_point = code_point << 6 | (text[i] & 0x3f);
    }
    if (code_point < LOWEST[size]) return 0;
    *length = size;
    return code_point;
}

size_t wk_show(FILE *stream, const char *text, size_t limit) {
    size_t columns = 0, length;
    for (size_t at = 0; at < limit && text[at]; at += length) {
        uint32_t code_point = decode(text + at, &length);
        if (is_within(code_point, UNSAFE)) {
            columns += length * strlen("\\x00");
            for (size_t i = 0; stream && i < length; i++)
                fprintf(stream, "\\x%02x", (unsigned char)text[at + i]);
        } else {
            columns += is_within(code_point, DOUBLE_WIDTH) ? 2 : 1;
            if (stream) fwrite(text + at, 1, length, stream);
        }
    }
    return columns;
}

void wk_show_caret(FILE *stream, const char *text, size_t offset) {
    enum { BYTES_BEFORE = 60, BYTES_AFTER = 30 };
    size_t start = offset > BYTES_BEFORE ? offset - BYTES_BEFORE : 0;
    for (size_t i = start; i < offset; i++)
        if (text[i] == '\n') start = i + 1;
    while (start < offset && is_continuation(text[start])) start++;
    size_t rest = strcspn(text + offset, "\r\n");

    const char *margin = start == 0 || text[start - 1] == '\n' ? "  " : "  ...";
    fputs(margin, stream);
    size_t columns = strlen(margin) + wk_show(stream, text + start, offset - start);
    wk_show(stream, text + offset, rest < BYTES_AFTER ? rest : BYTES_AFTER);
    fprintf(stream, "%s\n%*s^\n", rest > BYTES_AFTER ? "..." : "", (int)columns, "");
}
