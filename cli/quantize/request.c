#include "quantize/request.h"

#include "commands.h"
#include "inputs.h"
#include "options.h"
#include "result.h"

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

static bool read_rule(wk_ctx *c, const char *name, wk_quantize_request *r) {
    static const char *const RULES[] = {"rotated", "search", "symmetric", "asymmetric"};
    r->rule = name;
    for (size_t i = 0; i < sizeof RULES / sizeof *RULES; i++)
        if (strcmp(r->rule, RULES[i]) == 0) return true;
    return wk_complain(c, WK_EARGUMENT,
                       "--rule takes rotated, search, symmetric or asymmetric, not '%.300s'",
                       r->rule);
}

static bool read_bits(const char *digits, int64_t *bits) {
    char *end;
    *bits = strtoll(digits, &end, 10);
    return !*end && ((*bits >= 2 && *bits <= 8) || *bits == WK_HALF_BITS);
}

static bool read_table_bits(wk_ctx *c, const char *digits, wk_quantize_request *r) {
    return read_bits(digits, &r->table_bits) ||
           wk_complain(c, WK_EARGUMENT,
                       "--table-bits takes a number from 2 to 8, or 16, not '%.300s'", digits);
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

static bool read_pattern(wk_ctx *c, const char *text, wk_quantize_request *r,
                         wk_pattern_option option) {
    if (r->pattern_count == WK_MAX_PATTERNS)
        return wk_complain(c, WK_EARGUMENT, "there may be at most %d patterns", WK_MAX_PATTERNS);
    wk_pattern *pattern = &r->patterns[r->pattern_count++];
    *pattern = (wk_pattern){option, text, 0};
    return option != WK_BITS_OPTION || split_off_bits(c, pattern);
}

static const struct option OPTIONS[] = {
    {"bits", required_argument, NULL, 'b'},
    {"table-bits", required_argument, NULL, 'e'},
    {"group-size", required_argument, NULL, 'g'},
    {"rule", required_argument, NULL, 'r'},
    {"threads", required_argument, NULL, 'j'},
    {"keep", required_argument, NULL, 'k'},
    {"tensor-bits", required_argument, NULL, 'p'},
    {"transpose", required_argument, NULL, 't'},
    {"no-transpose", required_argument, NULL, 'n'},
    {"calibration", required_argument, NULL, 'c'},
    {0},
};

static void read_option(wk_ctx *c, int option, const wk_command_line *arguments, void *state) {
    wk_quantize_request *r = state;
    char *value = arguments->value;
    switch (option) {
    case 'b': wk_read_count(c, arguments, 2, 8, &r->bits); break;
    case 'e': read_table_bits(c, value, r); break;
    case 'g': wk_read_count(c, arguments, 8, INT32_MAX, &r->group_size); break;
    case 'r': read_rule(c, value, r); break;
    case 'c': r->calibration = value; break;
    case 'j': wk_read_threads(c, arguments); break;
    case 'k': read_pattern(c, value, r, WK_KEEP_OPTION); break;
    case 'p': read_pattern(c, value, r, WK_BITS_OPTION); break;
    case 't': read_pattern(c, value, r, WK_TRANSPOSE_OPTION); break;
    default: read_pattern(c, value, r, WK_NO_TRANSPOSE_OPTION);
    }
}

static bool check_program_options(wk_ctx *c, const wk_quantize_request *r) {
    bool has_half_bits = r->table_bits == WK_HALF_BITS;
    for (const wk_pattern *p = r->patterns; p < r->patterns + r->pattern_count; p++) {
        if (p->option == WK_TRANSPOSE_OPTION || p->option == WK_NO_TRANSPOSE_OPTION)
            return wk_complain(c, WK_EARGUMENT,
                               "%s is not for programs, whose graphs show each matrix's layout",
                               wk_pattern_option_name(p->option));
        has_half_bits |= p->bits == WK_HALF_BITS;
    }
    return !has_half_bits ||
           wk_complain(c, WK_EARGUMENT,
                       "a program's weights take 2 to 8 bits, not 16; --keep leaves one as it is");
}

bool wk_read_quantize_request(wk_ctx *c, char **words, wk_quantize_request *r) {
    *r = (wk_quantize_request){.rule = "rotated", .group_size = 32};
    char *paths[2];
    if (!wk_read_two_files(c, words, OPTIONS, paths, read_option, r)) return false;
    r->input = paths[0];
    r->output = paths[1];
    if (!r->bits) return wk_complain(c, WK_EARGUMENT, "quantize needs --bits, from 2 to 8");
    if (r->calibration && strcmp(r->rule, "rotated") != 0)
        return wk_complain(c, WK_EARGUMENT, "--calibration is only for the rule rotated");
    if (r->calibration && wk_is_same_file(r->calibration, r->output))
        return wk_complain(c, WK_EARGUMENT, "the output '%.300s' is the calibration", r->output);
    r->is_program = wk_has_extension(r->output, ".pt2");
    r->calibrated_table_bits = r->table_bits;
    if (!r->table_bits) {
        r->table_bits = r->bits < 8 || r->is_program ? 8 : WK_HALF_BITS;
        r->calibrated_table_bits = r->bits < 6 ? r->bits + 2 : r->table_bits;
    }
    if (r->is_program) return check_program_options(c, r);
    if (wk_has_extension(r->input, ".pt2"))
        return wk_complain(c, WK_EARGUMENT,
                           "the output '%.300s' must end in .pt2, as the input does", r->output);
    return fnmatch("*.safetensors", r->output, 0) == 0 ||
           wk_complain(c, WK_EARGUMENT,
                       "the output '%.300s' must end in .safetensors, or in .pt2 for a program",
                       r->output);
}
