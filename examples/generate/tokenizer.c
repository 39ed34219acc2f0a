/** Special tokens are picked out of a text, patterns cut the rest into words, and bpe.c does those.
 */
#include "tokenizer.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PATTERNS = 8, MAX_IDS = 1 << 24 };

#define GPT2_WORDS \
    "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+"
#define SPACES "\\t-\\r\\x{85}\\p{Z}"

typedef struct {
    const char *text;
    size_t length;
    int64_t id;
} special;

struct tokenizer {
    json_t *root;
    bpe codec;
    pcre2_code *patterns[MAX_PATTERNS]; // each cuts up what those before it left
    pcre2_match_data *match;
    int pattern_count;
    bool is_byte_level;
    special *specials;
    size_t special_count;
    const char **spellings; // by id
    size_t id_count;
    int64_t first_id; // of every text, or -1
};

/** A copy with \s and \S spelled out, since PCRE2's own count U+180E as a space. */
static char *spell_spaces(wk_ctx *c, const char *pattern) {
    char *spelled = allocate(c, strlen(pattern) + 1, sizeof SPACES), *end = spelled;
    bool is_in_class = false;
    for (const char *at = pattern; spelled && *at; at++) {
        if (*at != '\\' || !at[1]) {
            is_in_class = *at == '[' || (is_in_class && *at != ']');
            *end++ = *at;
        } else if (*++at == 's') {
            end = stpcpy(end, is_in_class ? SPACES : "[" SPACES "]");
        } else if (*at == 'S' && !is_in_class) {
            end = stpcpy(end, "[^" SPACES "]");
        } else {
            *end++ = '\\';
            *end++ = *at;
        }
    }
    return spelled;
}

static bool add_pattern(wk_ctx *c, tokenizer *self, const char *pattern) {
    int code;
    PCRE2_SIZE offset;
    if (self->pattern_count == MAX_PATTERNS)
        return fail(c, "tokenizer.json: more than %d patterns", MAX_PATTERNS);
    char *spelled = spell_spaces(c, pattern);
    if (!spelled) return false;
    pcre2_code *compiled =
        pcre2_compile((PCRE2_SPTR)spelled, PCRE2_ZERO_TERMINATED,
                      PCRE2_UTF | PCRE2_UCP | PCRE2_NEVER_BACKSLASH_C, &code, &offset, NULL);
    free(spelled);
    self->patterns[self->pattern_count++] = compiled;
    return compiled || fail(c, "tokenizer.json: cannot compile the pattern %s", pattern);
}

static bool add_step(wk_ctx *c, tokenizer *self, const json_t *step) {
    const char *pattern =
        json_string_value(json_object_get(json_object_get(step, "pattern"), "Regex"));
    if (!self->is_byte_level && says(step, "type", "Digits"))
        return add_pattern(c, self, has(step, "individual_digits") ? "\\p{N}" : "\\p{N}+");
    if (!self->is_byte_level && pattern && says(step, "behavior", "Isolated") &&
        !has(step, "invert"))
        return add_pattern(c, self, pattern);
    if (self->is_byte_level || !says(step, "type", "ByteLevel") || has(step, "add_prefix_space"))
        return fail(c, "tokenizer.json: the pre_tokenizer must be ByteLevel with no prefix space, "
                       "after any Digits and Split");
    self->is_byte_level = true;
    return json_is_false(json_object_get(step, "use_regex")) || add_pattern(c, self, GPT2_WORDS);
}

static bool load_patterns(wk_ctx *c, tokenizer *self) {
    const json_t *whole = json_object_get(self->root, "pre_tokenizer");
    const json_t *steps = json_object_get(whole, "pretokenizers");
    for (size_t i = 0; i < (steps ? json_array_size(steps) : 1); i++)
        if (!add_step(c, self, steps ? json_array_get(steps, i) : whole)) return false;
    if (!self->is_byte_level || has(self->root, "normalizer"))
        return fail(c,
                    "tokenizer.json: only byte-level tokenizers with no normalizer are supported");
    return (self->match = pcre2_match_data_create(1, NULL)) || fail(c, "out of memory");
}

static bool load_specials(wk_ctx *c, tokenizer *self) {
    const json_t *added = json_object_get(self->root, "added_tokens");
    if (!(self->specials = allocate(c, json_array_size(added), sizeof(special)))) return false;
    for (size_t i = 0; i < json_array_size(added); i++) {
        const json_t *token = json_array_get(added, i), *id = json_object_get(token, "id");
        const char *text = json_string_value(json_object_get(token, "content"));
        if (!text || !*text || !json_is_integer(id) || json_integer_value(id) < 0 ||
            has(token, "lstrip") || has(token, "rstrip") || has(token, "single_word"))
            return fail(c, "tokenizer.json: added token %zu is not a plain text with an id", i);
        self->specials[self->special_count++] =
            (special){text, strlen(text), json_integer_value(id)};
    }
    return true;
}

static bool load_spellings(wk_ctx *c, tokenizer *self) {
    const char *spelling;
    json_t *ids = json_object_get(json_object_get(self->root, "model"), "vocab"), *value;
    json_object_foreach(ids, spelling, value) {
        json_int_t id = json_is_integer(value) ? json_integer_value(value) : -1;
        if (id < 0 || id >= MAX_IDS)
            return fail(c, "tokenizer.json: ids must be whole numbers from 0 to %d", MAX_IDS - 1);
        if ((size_t)id >= self->id_count) self->id_count = (size_t)id + 1;
    }
    if (!(self->spellings = allocate(c, self->id_count, sizeof(char *)))) return false;
    json_object_foreach(ids, spelling, value) self->spellings[json_integer_value(value)] = spelling;
    return true;
}

/** A template among the post-processors may put a token first, as Llama 3's does. */
static int64_t find_first_id(wk_ctx *c, const tokenizer *self, const json_t *processor) {
    const json_t *steps = json_object_get(processor, "processors");
    for (size_t i = 0; i < json_array_size(steps); i++)
        if (has(json_array_get(steps, i), "single")) processor = json_array_get(steps, i);
    const json_t *parts = json_object_get(processor, "single"), *first = json_array_get(parts, 0);
    const char *text =
        json_string_value(json_object_get(json_object_get(first, "SpecialToken"), "id"));
    int64_t id = text ? special_token(self, text) : -1;
    if (json_array_size(parts) > (id < 0 ? 1U : 2U) || has(processor, "sep"))
        fail(c, "tokenizer.json: the post_processor may only put one added token first");
    return id;
}

tokenizer *load_tokenizer(wk_ctx *c, const char *folder) {
    tokenizer *self = allocate(c, 1, sizeof *self);
    if (self && (self->root = read_json(c, folder, "tokenizer.json")) && load_patterns(c, self) &&
        load_spellings(c, self) &&
        load_bpe(c, &self->codec, json_object_get(self->root, "model")) && load_specials(c, self))
        self->first_id = find_first_id(c, self, json_object_get(self->root, "post_processor"));
    return self;
}

void free_tokenizer(tokenizer *self) {
    if (!self) return;
    for (int i = 0; i < self->pattern_count; i++) pcre2_code_free(self->patterns[i]);
    pcre2_match_data_free(self->match);
    free_bpe(&self->codec);
    free(self->specials);
    free(self->spellings);
    json_decref(self->root);
    free(self);
}

/** Each match is a piece, and so is what lies between two. */
static void cut(wk_ctx *c, const tokenizer *self, int level, const char *text, size_t length,
                tokens *found) {
    if (level == self->pattern_count) {
        encode_word(c, &self->codec, text, length, found);
        return;
    }
    for (size_t done = 0; done < length && !wk_status(c);) {
        // The first search checks all of the text.
        int outcome =
            pcre2_match(self->patterns[level], (PCRE2_SPTR)text, length, done,
                        PCRE2_NOTEMPTY | (done ? PCRE2_NO_UTF_CHECK : 0), self->match, NULL);
        const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(self->match);
        size_t start = outcome < 0 ? length : bounds[0], end = outcome < 0 ? length : bounds[1];
        if (outcome < PCRE2_ERROR_NOMATCH) {
            PCRE2_UCHAR cause[120];
            pcre2_get_error_message(outcome, cause, sizeof cause);
            fail(c, "cannot cut the text into words: %s", (const char *)cause);
        }
        if (start > done) cut(c, self, level + 1, text + done, start - done, found);
        if (end > start) cut(c, self, level + 1, text + start, end - start, found);
        done = end;
    }
}

static const special *longest_special_at(const tokenizer *self, const char *text, size_t length) {
    const special *best = NULL;
    for (const special *next = self->specials; next < self->specials + self->special_count; next++)
        if (*text == *next->text && next->length <= length &&
            (!best || next->length > best->length) && memcmp(text, next->text, next->length) == 0)
            best = next;
    return best;
}

tokens encode(wk_ctx *c, const tokenizer *self, const char *text, size_t length) {
    tokens found = {allocate(c, length + 1, sizeof(int64_t)), 0};
    if (!found.ids) return found;
    if (self->first_id >= 0) found.ids[found.count++] = self->first_id;
    size_t done = 0;
    for (size_t at = 0; at < length;) {
        const special *token = longest_special_at(self, text + at, length - at);
        if (token) {
            cut(c, self, 0, text + done, at - done, &found);
            found.ids[found.count++] = token->id;
            done = at + token->length;
        }
        at = token ? done : at + 1;
    }
    cut(c, self, 0, text + done, length - done, &found);
    return found;
}

void decode(const tokenizer *self, int64_t id, void (*put)(char)) {
    for (size_t i = 0; i < self->special_count; i++) {
        if (self->specials[i].id != id) continue;
        for (const char *at = self->specials[i].text; *at; at++) put(*at);
        return;
    }
    const char *spelling = (size_t)id < self->id_count ? self->spellings[id] : NULL;
    while (spelling && *spelling) put(next_byte(&self->codec, &spelling));
}

int64_t special_token(const tokenizer *self, const char *text) {
    const special *token = longest_special_at(self, text, strlen(text));
    return token && token->length == strlen(text) ? token->id : -1;
}
