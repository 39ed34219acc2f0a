#include "quantize/request.h"

#include "commands.h"
#include "options.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

static const char *const PATTERN_OPTIONS[] = {
    [WK_KEEP_OPTION] = "--keep",
    [WK_BITS_OPTION] = "--tensor-bits",
    [WK_TRANSPOSE_OPTION] = "--transpose",
    [WK_NO_TRANSPOSE_OPTION] = "--no-transpose",
};

const char *wk_pattern_option_name(wk_pattern_option option) { return PATTERN_OPTIONS[option]; }

static bool read_rule(wk_ctx *c, char ***words, wk_quantize_request *r) {
    static const char *const RULES[] = {"search", "symmetric", "asymmetric"};
    if (!(r->rule = wk_take_value(c, words))) return false;
    for (size_t i = 0; i < sizeof RULES / sizeof *RULES; i++)
        if (strcmp(r->rule, RULES[i]) == 0) return true;
    return wk_complain(c, WK_EARGUMENT,
                       "--rule takes search, symmetric or asymmetric, not '%.300s'", r->rule);
}

static bool read_bits(const char *digits, int64_t *bits) {
    char *end;
    *bits = strtoll(digits, &end, 10);
    return !*end && ((*bits >= 2 && *bits <= 8) || *bits == WK_HALF_BITS);
}

static bool read_table_bits(wk_ctx *c, char ***words, wk_quantize_request *r) {
    const char *digits = wk_take_value(c, words);
    return digits &&
           (read_bits(digits, &r->table_bits) ||
            wk_complain(c, WK_EARGUMENT,
                        "--table-bits takes a number from 2 to 8, or 16, not '%.300s'", digits));
}

/** Cuts PATTERN=N short at its last '='. */
static bool split_off_bits(wk_ctx *c, wk_pattern *pattern) {
    char *equals = strrchr(pattern->text, '=');
    if (!equals || !read_bits(equals + 1, &pattern->bits))
        return wk_complain(c, WK_EARGUMENT,
                           "--tensor-bits takes PATTERN=N, with N from 2 to 8 or 16, not '%.300s'",
                           pattern->text);
    *equals = '\0';
    return true;
}

static bool read_pattern(wk_ctx *c, char ***words, wk_quantize_request *r,
                         wk_pattern_option option) {
    if (r->pattern_count == WK_MAX_PATTERNS)
        return wk_complain(c, WK_EARGUMENT, "there may be at most %d patterns", WK_MAX_PATTERNS);
    wk_pattern *pattern = &r->patterns[r->pattern_count++];
    *pattern = (wk_pattern){option, wk_take_value(c, words), 0};
    return pattern->text && (option != WK_BITS_OPTION || split_off_bits(c, pattern));
}

static bool read_option(wk_ctx *c, char ***words, void *state) {
    wk_quantize_request *r = state;
    const char *word = **words;
    if (wk_is_option(word, "--bits")) return wk_take_count(c, words, 2, 8, &r->bits);
    if (wk_is_option(word, "--table-bits")) return read_table_bits(c, words, r);
    if (wk_is_option(word, "--group-size"))
        return wk_take_count(c, words, 8, INT32_MAX, &r->group_size);
    if (wk_is_option(word, "--rule")) return read_rule(c, words, r);
    if (wk_is_option(word, "--threads")) return wk_take_threads(c, words);
    for (size_t option = 0; option < sizeof PATTERN_OPTIONS / sizeof *PATTERN_OPTIONS; option++)
        if (wk_is_option(word, PATTERN_OPTIONS[option]))
            return read_pattern(c, words, r, (wk_pattern_option)option);
    return wk_complain(c, WK_EARGUMENT, "unknown option '%.300s'", word);
}

bool wk_read_quantize_request(wk_ctx *c, char **words, wk_quantize_request *r) {
    *r = (wk_quantize_request){.rule = "search", .group_size = 32};
    char *paths[2];
    if (!wk_read_two_files(c, "quantize", words, paths, read_option, r)) return false;
    r->input = paths[0];
    r->output = paths[1];
    if (!r->bits) return wk_complain(c, WK_EARGUMENT, "quantize needs --bits, from 2 to 8");
    if (!r->table_bits) r->table_bits = r->bits < 8 ? 8 : WK_HALF_BITS;
    return fnmatch("*.safetensors", r->output, 0) == 0 ||
           wk_complain(c, WK_EARGUMENT, "the output '%.300s' must end in .safetensors", r->output);
}
