#include "request.h"

#include "binding.h"
#include "inputs.h"
#include "options.h"
#include "result.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

// The command line

/** Cuts `word` in two at its '='. */
static bool add_binding(wk_ctx *c, wk_invocation *r, char *word) {
    size_t length = wk_name_length(word);
    if (length == 0 || word[length] != '=' || word[length + 1] == '\0')
        return wk_complain(
            c, WK_EARGUMENT,
            "expected NAME=FILE, found '%.300s'; an expression with spaces needs quotes", word);
    word[length] = '\0';
    for (size_t i = 0; i < r->count; i++)
        if (strcmp(word, r->variables[i]) == 0)
            return wk_complain(c, WK_EARGUMENT, "'%.300s' is bound twice", word);
    r->variables[r->count] = word;
    r->sources[r->count++] = word + length + 1;
    return true;
}

static bool set_output(wk_ctx *c, wk_invocation *r, const char *path) {
    if (r->output) return wk_complain(c, WK_EARGUMENT, "there can be only one output");
    r->output = path;
    return wk_is_output_path(path) ||
           wk_complain(c, WK_EARGUMENT,
                       "the output '%.300s' must end in .npy, .npz or .safetensors", path);
}

/** Asking for the extension keeps `--trace model.pt2` from replacing a model or an input. */
static bool set_trace(wk_ctx *c, wk_invocation *r, const char *path) {
    if (r->trace) return wk_complain(c, WK_EARGUMENT, "there can be only one trace");
    r->trace = path;
    return wk_has_extension(path, ".json") ||
           wk_complain(c, WK_EARGUMENT, "the trace '%.300s' must end in .json", path);
}

static bool set_seed(wk_ctx *c, const char *digits) {
    char *end;
    errno = 0;
    uint64_t seed = strtoull(digits, &end, 10);
    if (!isdigit((unsigned char)digits[0]) || *end || errno)
        return wk_complain(c, WK_EARGUMENT,
                           "--seed takes a number from 0 to 2^64 - 1, not '%.300s'", digits);
    wk_manual_seed(c, seed);
    return true;
}

static bool read_command_line(wk_ctx *c, wk_invocation *r, bool is_for_a_program, char **words) {
    enum { PROGRAM_OPTIONS = 7 }; // the first, which are only for a program
    static const struct option OPTIONS[] = {
        {"model", required_argument, NULL, 'm'},
        {"profile", no_argument, NULL, 'p'},
        {"all-layers", no_argument, NULL, 'a'},
        {"trace", required_argument, NULL, 'T'},
        {"bfloat16", no_argument, NULL, 'b'},
        {"calibrate", required_argument, NULL, 'c'},
        {"append", no_argument, NULL, 'A'},
        {"output", required_argument, NULL, 'o'},
        {"threads", required_argument, NULL, 'j'},
        {"seed", required_argument, NULL, 's'},
        {"device", required_argument, NULL, 'd'},
        {"time", no_argument, NULL, 't'},
        {0},
    };
    wk_command_line arguments =
        wk_start_command_line(words, "+:o:", OPTIONS + (is_for_a_program ? 0 : PROGRAM_OPTIONS));
    arguments.allows_minus = !is_for_a_program; // an expression may be -x
    for (int option; (option = wk_next_argument(c, &arguments));) {
        switch (option) {
        case 'o': set_output(c, r, arguments.value); break;
        case 'j': wk_read_threads(c, &arguments); break;
        case 's': set_seed(c, arguments.value); break;
        case 'd': wk_set_default_device(c, wk_device_find(c, arguments.value)); break;
        case 'm': r->model = arguments.value; break;
        case 'b': r->uses_bfloat16 = true; break;
        case 'c': r->calibration = arguments.value; break;
        case 'A': r->appends = true; break;
        case 'p': r->is_profiled = true; break;
        case 'a': r->is_profiled = r->lists_all_layers = true; break;
        case 'T': set_trace(c, r, arguments.value); break;
        case 't': r->is_timed = true; break;
        default:
            if (r->subject)
                add_binding(c, r, arguments.value);
            else
                r->subject = arguments.value;
            arguments.allows_minus = false;
        }
    }
    if (r->appends && !r->calibration) wk_complain(c, WK_EARGUMENT, "--append needs --calibrate");
    if (!r->subject)
        wk_complain(c, WK_EARGUMENT,
                    is_for_a_program ? "run needs a program" : "eval needs an expression");
    return !wk_status(c);
}

// The bindings

double wk_milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

/** Whether the binding at `index` is the first of its tensor in the output. */
static bool is_first_from_output(const wk_invocation *r, size_t index) {
    if (!wk_is_same_file(r->sources[index], r->output)) return false;
    for (size_t i = 0; i < index && r->names[index]; i++)
        if (r->names[i] && strcmp(r->names[i], r->names[index]) == 0 &&
            wk_is_same_file(r->sources[i], r->output))
            return false;
    return true;
}

/** The output may replace an input, but not with the loss of tensors that were never read. */
static bool check_output(wk_ctx *c, const wk_invocation *r, const wk_file *file, const char *path) {
    if (!r->output) return true;
    bool loses_tensors = wk_is_shard_of(file, path, r->output);
    if (wk_is_same_file(path, r->output)) {
        size_t bound = 0;
        for (size_t i = 0; i < r->count; i++) bound += is_first_from_output(r, i);
        loses_tensors = bound < wk_count_shown(file);
    }
    return !loses_tensors ||
           wk_complain(c, WK_EVALUE,
                       "the output '%.300s' is an input, whose other tensors would be lost",
                       r->output);
}

static wk_tensor *load(wk_ctx *c, const wk_invocation *r, size_t index) {
    size_t mark = wk_mark(c);
    const char *path = r->sources[index];
    wk_file *file = wk_open_input(c, path);
    wk_tensor *tensor = wk_get_named(c, file, path, r->names[index]);
    if (tensor) check_output(c, r, file, path);
    wk_unwind(c, mark, WK_KEEP(tensor)); // closes a file that is not watched
    return tensor;
}

bool wk_load_bindings(wk_ctx *c, const wk_invocation *r) {
    const wk_device device = wk_default_device(c);
    for (size_t i = 0; i < r->count; i++)
        if (!r->tensors[i]) r->names[i] = wk_split_source(r->sources[i]);
    for (size_t i = 0; i < r->count; i++)
        if (!r->tensors[i]) r->tensors[i] = wk_to(c, load(c, r, i), WK_DEVICE(device));
    return wk_synchronize(c, device);
}

wk_exit wk_serve_request(wk_command *command, char **words, bool is_for_a_program,
                         wk_exit (*serve)(wk_command *command, const wk_invocation *request)) {
    size_t capacity = 1;
    while (words[capacity - 1]) capacity++;
    wk_invocation r = {.variables = calloc(capacity, sizeof *r.variables),
                       .sources = calloc(capacity, sizeof *r.sources),
                       .names = calloc(capacity, sizeof *r.names),
                       .tensors = calloc(capacity, sizeof *r.tensors)};

    wk_exit status = WK_EXIT_FAILURE;
    if (!r.variables || !r.sources || !r.names || !r.tensors)
        wk_raise(command->c, WK_ENOMEM, "out of memory for the arguments");
    else if (read_command_line(command->c, &r, is_for_a_program, words))
        status = serve(command, &r);
    else if (wk_status(command->c) != WK_EDEVICE)
        status = WK_EXIT_USAGE;
    free(r.variables);
    free(r.sources);
    free(r.names);
    free(r.tensors);
    return status;
}
