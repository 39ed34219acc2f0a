/** The subcommands. Each takes the words after its name, which end at NULL. */
#pragma once

#include <wick/wick.h>

/** The exit status. The cause of a failure is left as the context's error. */
typedef enum {
    WK_EXIT_SUCCESS = 0,
    WK_EXIT_FAILURE = 1,
    WK_EXIT_USAGE = 2,

    // compare ends as cmp and diff do.
    WK_EXIT_DIFFERENT = 1,
    WK_EXIT_TROUBLE = 2,
} wk_exit;

typedef struct {
    wk_ctx *c;
    const char *expression; // set with `error_offset` when the error lies in one
    size_t error_offset;
} wk_command;

wk_exit wk_run_compare(wk_command *command, char **words);
wk_exit wk_run_quantize(wk_command *command, char **words);
wk_exit wk_run_info(wk_command *command, char **words);
wk_exit wk_run_inspect(wk_command *command, char **words);
wk_exit wk_run_program(wk_command *command, char **words);
wk_exit wk_run_eval(wk_command *command, char **words);

/** wk_raise with a format. Returns false. The text is escaped when it is shown. */
__attribute__((format(printf, 3, 4))) bool wk_complain(wk_ctx *c, wk_code code, const char *format,
                                                       ...);
