#include "base/utf8.h"

static const uint32_t LOWEST_OF_LENGTH[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};

size_t wk_utf8_decode(const char *text, size_t available, uint32_t *code_point) {
    const unsigned char *bytes = (const unsigned char *)text;
    uint32_t code = *code_point = bytes[0];
    if (code < 0x80) return 1;
    size_t length = code < 0xe0 ? 2 : code < 0xf0 ? 3 : 4;
    if (code < 0xc0 || code >= 0xf8 || length > available) return 0;

    code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80) return 0;
        code = code << 6 | (bytes[i] & 0x3f);
    }
    *code_point = code;
    bool is_surrogate = code >= 0xd800 && code < 0xe000;
    return is_surrogate || code < LOWEST_OF_LENGTH[length] || code > 0x10ffff ? 0 : length;
}

size_t wk_utf8_length(const char *text) {
    uint32_t code_point;
    return wk_utf8_decode(text, SIZE_MAX, &code_point); // the final zero continues no character
}

bool wk_is_utf8(const char *text) {
    for (size_t length; *text; text += length)
        if (!(length = wk_utf8_length(text))) return false;
    return true;
}

size_t wk_utf8_encode(uint32_t code_point, char *target) {
    static const unsigned char LEADS[] = {[1] = 0, [2] = 0xc0, [3] = 0xe0, [4] = 0xf0};
    size_t length = 1;
    while (length < 4 && code_point >= LOWEST_OF_LENGTH[length + 1]) length++;
    for (size_t i = length - 1; i > 0; i--, code_point >>= 6)
        target[i] = (char)(0x80 | (code_point & 0x3f));
    target[0] = (char)(LEADS[length] | code_point);
    return length;
}
