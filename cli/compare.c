/** wick compare ACTUAL EXPECTED [--rtol R --atol A] [--equal-nan] [--any-dtype] [--separate-parts]
 */
#include "binding.h"
#include "commands.h"
#include "inputs.h"
#include "options.h"
#include "terminal.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { ACTUAL, EXPECTED };
enum { RTOL, ATOL, EQUAL_NAN, CHECK_DTYPE, SEPARATE_PARTS, KEYWORD_COUNT };

typedef struct {
    char *sources[2];
    wk_arg keywords[KEYWORD_COUNT + 1];
    size_t compared, differing;
} comparison;

static const struct option OPTIONS[] = {
    {"rtol", required_argument, NULL, 'r'},     {"atol", required_argument, NULL, 'a'},
    {"equal-nan", no_argument, NULL, 'n'},      {"any-dtype", no_argument, NULL, 'd'},
    {"separate-parts", no_argument, NULL, 's'}, {0},
};

static void read_tolerance(wk_ctx *c, const wk_command_line *arguments, wk_arg *keyword) {
    const char *digits = arguments->value;
    char *end;
    *keyword = wk_arg_float(keyword->key, strtod(digits, &end));
    if (!*digits || *end || !isfinite(keyword->as.real) || keyword->as.real < 0)
        wk_complain(c, WK_EARGUMENT, "--%s takes a number of at least 0, not '%.300s'",
                    arguments->name, digits);
}

static void read_option(wk_ctx *c, int option, const wk_command_line *arguments, void *state) {
    wk_arg *keywords = state;
    switch (option) {
    case 'r': read_tolerance(c, arguments, &keywords[RTOL]); break;
    case 'a': read_tolerance(c, arguments, &keywords[ATOL]); break;
    case 'n': keywords[EQUAL_NAN] = WK_EQUAL_NAN; break;
    case 'd': keywords[CHECK_DTYPE] = WK_CHECK_DTYPE_IF(false); break;
    default: keywords[SEPARATE_PARTS] = WK_SEPARATE_PARTS;
    }
}

static bool read_command_line(wk_ctx *c, char **words, comparison *job) {
    if (!wk_read_two_files(c, words, OPTIONS, job->sources, read_option, job->keywords))
        return false;
    return job->keywords[RTOL].kind == job->keywords[ATOL].kind ||
           wk_complain(c, WK_EARGUMENT, "give both --rtol and --atol, or neither");
}

static void report(comparison *job, const char *name, const char *text, const char *path) {
    job->differing++;
    if (name) {
        wk_show(stdout, name, SIZE_MAX);
        fputs(": ", stdout);
    }
    fputs(text, stdout);
    if (path) wk_show(stdout, path, SIZE_MAX);
    fputc('\n', stdout);
}

static void compare_tensors(wk_ctx *c, comparison *job, const char *name, wk_tensor *actual,
                            wk_tensor *expected) {
    (wk_assert_close)(c, actual, expected, job->keywords);
    if (wk_status(c) != WK_EMISMATCH) return;
    report(job, name, wk_message(c), NULL);
    wk_clear(c);
}

static void compare_by_name(wk_ctx *c, comparison *job, wk_file *const *files) {
    size_t mark = wk_mark(c);
    for (int side = ACTUAL; side <= EXPECTED; side++)
        for (size_t i = 0; i < wk_file_count(files[side]) && !wk_status(c); i++) {
            const char *name = wk_file_name(files[side], i);
            if (wk_is_hidden(files[side], i)) continue;
            bool is_in_both = wk_file_find(files[!side], name) >= 0;
            if (is_in_both && side == EXPECTED) continue;
            job->compared++;
            if (is_in_both) {
                wk_tensor *actual = wk_get_named(c, files[ACTUAL], job->sources[ACTUAL], name);
                compare_tensors(c, job, name, actual,
                                wk_get_named(c, files[EXPECTED], job->sources[EXPECTED], name));
                wk_unwind(c, mark, WK_KEEP_NONE);
            } else {
                report(job, name, "only in ", job->sources[side]);
            }
        }
}

wk_exit wk_run_compare(wk_command *command, char **words) {
    wk_ctx *c = command->c;
    comparison job = {.keywords = {{.key = WK_KEY_RTOL},
                                   {.key = WK_KEY_ATOL},
                                   WK_EQUAL_NAN_IF(false),
                                   WK_CHECK_DTYPE,
                                   WK_SEPARATE_PARTS_IF(false)}};
    if (!read_command_line(c, words, &job)) return WK_EXIT_USAGE;

    const char *names[2];
    wk_file *files[2];
    bool by_name = true;
    for (int side = ACTUAL; side <= EXPECTED; side++) {
        names[side] = wk_split_source(job.sources[side]);
        files[side] = wk_open_input(c, job.sources[side]);
        by_name &= !names[side] && wk_file_has_names(files[side]);
    }
    if (by_name) {
        compare_by_name(c, &job, files);
    } else {
        for (int side = ACTUAL; side <= EXPECTED; side++)
            if (!names[side] && wk_count_shown(files[side]) > 1) names[side] = names[!side];
        wk_tensor *actual = wk_get_named(c, files[ACTUAL], job.sources[ACTUAL], names[ACTUAL]);
        job.compared = 1;
        compare_tensors(c, &job, NULL, actual,
                        wk_get_named(c, files[EXPECTED], job.sources[EXPECTED], names[EXPECTED]));
    }
    if (wk_status(c) || !wk_check_inputs(c)) return WK_EXIT_TROUBLE;

    printf("%zu of %zu tensor%s close\n", job.compared - job.differing, job.compared,
           job.compared == 1 ? " is" : "s are");
    return job.differing ? WK_EXIT_DIFFERENT : WK_EXIT_SUCCESS;
}
