/** Reading a subcommand's options and operands, which may come in any order, with getopt_long. */
#pragma once

#include <getopt.h>
#include <wick/wick.h>

/** What wk_next_argument returns besides an option's `val`, which should be a letter. */
enum { WK_NO_MORE_ARGUMENTS = 0, WK_OPERAND = 1 };

typedef struct {
    int count;
    char **words; // from the subcommand's name on, as getopt_long expects
    const char *short_options;
    const struct option *long_options;
    bool options_have_ended; // "--" has been seen

    /** Set this while an operand such as -x or -2 may come. Then only --NAME and the exact short
     *  options are read as options. */
    bool allows_minus;

    const char *name; // of the last long option, without its dashes
    char *value;      // of the last option, or the last operand
} wk_command_line;

/** `words` is what follows the subcommand's name in argv. `short_options` is in getopt's notation
 *  and starts with "+:". getopt_long has global state, so a process calls this only once. */
wk_command_line wk_start_command_line(char **words, const char *short_options,
                                      const struct option *long_options);

/** Moves to the next option or operand. Gives WK_NO_MORE_ARGUMENTS after any error too. */
int wk_next_argument(wk_ctx *c, wk_command_line *arguments);

/** The last option's value as a whole number between two bounds. */
bool wk_read_count(wk_ctx *c, const wk_command_line *arguments, int64_t min, int64_t max,
                   int64_t *count);

/** Applies the value of --threads to the context. */
void wk_read_threads(wk_ctx *c, const wk_command_line *arguments);

/** Reads all the arguments of a command that takes two files. Each option goes to `read_option`. */
bool wk_read_two_files(wk_ctx *c, char **words, const struct option *options, char **files,
                       void (*read_option)(wk_ctx *c, int option, const wk_command_line *arguments,
                                           void *state),
                       void *state);
