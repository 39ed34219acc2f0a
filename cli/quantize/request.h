/** The command line of wick quantize. */
#pragma once

#include <wick/wick.h>

enum { WK_MAX_PATTERNS = 64, WK_HALF_BITS = 16 };

typedef enum {
    WK_KEEP_OPTION,
    WK_BITS_OPTION,
    WK_TRANSPOSE_OPTION,
    WK_NO_TRANSPOSE_OPTION,
} wk_pattern_option;

typedef struct {
    wk_pattern_option option;
    const char *text;
    int64_t bits; // of --tensor-bits
} wk_pattern;

typedef struct {
    const char *input, *output, *rule;
    const char *calibration;   // a path, or NULL
    const wk_file *statistics; // that file, once it is open
    int64_t bits, group_size;
    int64_t table_bits, calibrated_table_bits;
    bool is_program; // the files are .pt2 archives
    wk_pattern patterns[WK_MAX_PATTERNS];
    size_t pattern_count;
} wk_quantize_request;

bool wk_read_quantize_request(wk_ctx *c, char **words, wk_quantize_request *request);

/** Such as "--keep". */
const char *wk_pattern_option_name(wk_pattern_option option);
