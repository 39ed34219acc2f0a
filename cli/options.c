#include "options.h"

#include "commands.h"
#include "expression/expression.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

wk_command_line wk_start_command_line(char **words, const char *short_options,
                                      const struct option *long_options) {
    wk_command_line arguments = {
        .words = words - 1, .short_options = short_options, .long_options = long_options};
    while (arguments.words[arguments.count]) arguments.count++;
    return arguments;
}

/** getopt_long would also take an abbreviation, which a new option could make ambiguous, and would
 *  read -ones(3) or a mistyped -output=x.npy as -o with a value. */
static bool is_spelled_out(const wk_command_line *arguments, const char *word) {
    if (word[1] != '-') // +2 skips the "+:"
        return word[1] && word[1] != ':' && !word[2] &&
               strchr(arguments->short_options + 2, word[1]);
    const size_t length = strcspn(word + 2, "=");
    for (const struct option *known = arguments->long_options; known->name; known++)
        if (strlen(known->name) == length && strncmp(known->name, word + 2, length) == 0)
            return true;
    return false;
}

static bool is_operand(const wk_command_line *arguments, const char *word) {
    if (arguments->options_have_ended || word[0] != '-') return true;
    const bool has_long_name = word[1] == '-' && wk_name_length(word + 2) > 0;
    return arguments->allows_minus && !has_long_name && !is_spelled_out(arguments, word);
}

int wk_next_argument(wk_ctx *c, wk_command_line *arguments) {
    char *word = arguments->words[optind];
    if (word && !arguments->options_have_ended && strcmp(word, "--") == 0) {
        arguments->options_have_ended = true;
        word = arguments->words[++optind];
    }
    if (!word || wk_status(c)) return WK_NO_MORE_ARGUMENTS;
    if (is_operand(arguments, word)) {
        arguments->value = arguments->words[optind++];
        return WK_OPERAND;
    }

    int index = -1, option = '?';
    if (is_spelled_out(arguments, word))
        option = getopt_long(arguments->count, arguments->words, arguments->short_options,
                             arguments->long_options, &index);
    if (option == ':') wk_complain(c, WK_EARGUMENT, "%s needs a value", word);
    if (option == '?') wk_complain(c, WK_EARGUMENT, "unknown option '%.300s'", word);
    arguments->name = index < 0 ? NULL : arguments->long_options[index].name;
    arguments->value = optarg;
    return wk_status(c) ? WK_NO_MORE_ARGUMENTS : option;
}

bool wk_read_count(wk_ctx *c, const wk_command_line *arguments, int64_t min, int64_t max,
                   int64_t *count) {
    char *end;
    *count = strtoll(arguments->value, &end, 10);
    if (!*end && *count >= min && *count <= max) return true;
    return wk_complain(c, WK_EARGUMENT,
                       "--%s takes a number from %" PRId64 " to %" PRId64 ", not '%.300s'",
                       arguments->name, min, max, arguments->value);
}

void wk_read_threads(wk_ctx *c, const wk_command_line *arguments) {
    int64_t threads;
    if (wk_read_count(c, arguments, 1, WK_MAX_THREADS, &threads)) wk_set_threads(c, threads);
}

bool wk_read_two_files(wk_ctx *c, char **words, const struct option *options, char **files,
                       void (*read_option)(wk_ctx *c, int option, const wk_command_line *arguments,
                                           void *state),
                       void *state) {
    wk_command_line arguments = wk_start_command_line(words, "+:", options);
    size_t count = 0;
    for (int option; (option = wk_next_argument(c, &arguments));) {
        if (option != WK_OPERAND)
            read_option(c, option, &arguments, state);
        else if (count++ < 2)
            files[count - 1] = arguments.value;
    }
    if (count != 2) wk_complain(c, WK_EARGUMENT, "%s takes two files", arguments.words[0]);
    return count == 2 && !wk_status(c);
}
