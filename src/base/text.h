/** Short texts for messages, returned by value: wk_fail(c, code, "%s", wk_quote(name).chars). */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct {
    char chars[360];
} wk_text;

/** Text from outside, in quotes and safe to show: control characters and broken UTF-8 are
 *  escaped, and the middle of a long one is left out. */
wk_text wk_quote(const char *text);
wk_text wk_quote_bytes(const char *bytes, size_t length);

/** Such as "[2, 5]". */
wk_text wk_ints_text(const int64_t *items, size_t count);
