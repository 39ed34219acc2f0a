#include "base/text.h"

#include "base/utf8.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

// Escaping takes up to four characters for a byte, and both ends must fit in a wk_text.
enum { QUOTED_END_CHARS = 160 };

/** The length of the printable UTF-8 character at the start of `bytes`, or 0 if there is none. */
static size_t printable_length(const char *bytes, size_t available) {
    uint32_t code;
    size_t length = wk_utf8_decode(bytes, available, &code);
    bool is_control = code < 0x20 || (code >= 0x7f && code < 0xa0);
    bool reorders_text = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return is_control || reorders_text ? 0 : length;
}

/** Appends escaped bytes from *next on, while they fit in `room` characters. */
static size_t append_escaped(char *text, size_t room, const char **next, const char *end) {
    size_t used = 0;
    while (*next < end) {
        size_t length = printable_length(*next, (size_t)(end - *next));
        if (used + (length ? length : 4) > room) break;
        if (length) memcpy(text + used, *next, length);
        used +=
            length ? length : (size_t)snprintf(text + used, 5, "\\x%02x", (unsigned char)**next);
        *next += length ? length : 1;
    }
    return used;
}

wk_text wk_quote_bytes(const char *bytes, size_t length) {
    wk_text text = {"'"};
    const char *next = bytes, *end = bytes + length;
    size_t used = 1 + append_escaped(text.chars + 1, QUOTED_END_CHARS, &next, end);

    if (end - next > QUOTED_END_CHARS / 4) {
        memcpy(text.chars + used, "...", 3);
        used += 3;
        next = end - QUOTED_END_CHARS / 4;
        while (next < end && (*next & 0xc0) == 0x80) next++;
    }
    used += append_escaped(text.chars + used, QUOTED_END_CHARS, &next, end);
    memcpy(text.chars + used, "'", 2);
    return text;
}

wk_text wk_quote(const char *text) {
    return text ? wk_quote_bytes(text, strlen(text)) : (wk_text){"NULL"};
}

wk_text wk_ints_text(const int64_t *items, size_t count) {
    wk_text text = {"["};
    size_t used = 1;
    for (size_t i = 0; i < count; i++) {
        size_t room = sizeof text.chars - used;
        if (room < sizeof ", -9223372036854775808, ...]") {
            used += (size_t)snprintf(text.chars + used, room, ", ...");
            break;
        }
        used += (size_t)snprintf(text.chars + used, room, "%s%" PRId64, i ? ", " : "", items[i]);
    }
    memcpy(text.chars + used, "]", 2);
    return text;
}
