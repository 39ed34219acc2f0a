/** The wick command: choosing a subcommand, and reporting how it ended. */
#include "commands.h"
#include "expression/spelling.h"
#include "inputs.h"
#include "signals.h"
#include "terminal.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

static const char HELP[] =
    "Usage: wick run PROGRAM [NAME=FILE[:TENSOR]]... [-o FILE] [OPTION]...\n"
    "       wick eval EXPRESSION [NAME=FILE[:TENSOR]]... [-o FILE] [OPTION]...\n"
    "       wick compare ACTUAL[:TENSOR] EXPECTED[:TENSOR] [--rtol R --atol A] [OPTION]...\n"
    "       wick quantize IN OUT --bits N [OPTION]...\n"
    "       wick inspect FILE\n"
    "       wick info\n"
    "\n"
    "Commands:\n"
    "  run       Run a .pt2 file from torch.export, on these inputs or else on its samples\n"
    "  eval      Evaluate an expression, in Python's syntax, of PyTorch's operators\n"
    "  compare   Check that two files' tensors are close; the status is 1 if some are not\n"
    "  quantize  Save a model or a .pt2 program with its matrices in 2 to 8 bits\n"
    "  inspect   List the tensors in a file, or a program's inputs, outputs, weights and "
    "operators\n"
    "  info      Show the version, instruction set, threads and devices\n"
    "\n"
    "Options of run and eval:\n"
    "  -o, --output FILE  Save the result as .npy, .npz or .safetensors, and do not print it\n"
    "  --device NAME      Work on cpu, cuda or vulkan; cuda:1 is the second of its kind\n"
    "  --threads N        Use at most N threads\n"
    "  --seed N           Seed the random numbers, so that a run can be repeated\n"
    "  --time             Report how long the work took, on standard error\n"
    "\n"
    "Options of run:\n"
    "  --model NAME       Run this one of several models in the file\n"
    "  --calibrate FILE   Save statistics of the layers' inputs, for quantize --calibration\n"
    "  --append           Add them to those that the file has\n"
    "  --bfloat16         Let layers multiply in bfloat16, where the processor does that faster\n"
    "  --profile          List the time by kernel and by layer, on standard error\n"
    "  --all-layers       The same with every layer, in the order of the run\n"
    "  --trace FILE       Save the time of each step as .json, which Perfetto opens\n"
    "\n"
    "Options of compare:\n"
    "  --rtol R --atol A  Allow a difference of A + R * |expected|; the default follows the dtype\n"
    "  --equal-nan        Let NaN match NaN\n"
    "  --any-dtype        Compare tensors whose dtypes differ\n"
    "  --separate-parts   Judge real and imaginary parts each by itself\n"
    "\n"
    "Options of quantize:\n"
    "  --table-bits N     The bits of embeddings and the output layer (8; 16 with --bits 8,\n"
    "                     except in a program; at most two more than --bits if calibrated)\n"
    "  --tensor-bits PATTERN=N\n"
    "                     The bits of the matrices of these names: 2 to 8, or 16; may be repeated\n"
    "  --group-size N     How many weights share a scale (32)\n"
    "  --rule RULE        rotated (the default), search, symmetric or asymmetric\n"
    "  --calibration FILE Lose far less, by these statistics from run or wick-generate\n"
    "  --keep PATTERN     Leave the tensors of these names as they are; may be repeated\n"
    "  --transpose PATTERN, --no-transpose PATTERN\n"
    "                     These matrices are, or are not, [inputs, outputs] as GPT-2's are; for\n"
    "                     those whose shapes and names do not tell. May be repeated\n"
    "  --threads N        Use at most N threads\n"
    "\n"
    "Other options:\n"
    "  -h, --help         Show this text\n"
    "  --version          Show the version\n"
    "  --                 Take none of the words that follow for an option\n"
    "\n"
    "Examples:\n"
    "  wick run model.pt2 input_ids=ids.npy attention_mask=mask.npy -o out.npz\n"
    "  wick eval 'sinh(sin(w)) * 0.5' w=model.safetensors:wte.weight -o out.npy\n"
    "  wick eval '(a - b).abs()[0, :4]' a=out.npy b=expected.npy\n";

static const struct {
    const char *name;
    wk_exit (*run)(wk_command *command, char **words);
} COMMANDS[] = {{"run", wk_run_program},     {"eval", wk_run_eval},
                {"compare", wk_run_compare}, {"quantize", wk_run_quantize},
                {"inspect", wk_run_inspect}, {"info", wk_run_info}};

bool wk_complain(wk_ctx *c, wk_code code, const char *format, ...) {
    char message[1024];
    va_list values;
    va_start(values, format);
    vsnprintf(message, sizeof message, format, values);
    va_end(values);
    wk_raise(c, code, message);
    return false;
}

static bool asks_for_help(char **words) {
    if (strcmp(*words, "help") == 0) return true;
    for (; *words && strcmp(*words, "--") != 0; words++)
        if (strcmp(*words, "--help") == 0 || strcmp(*words, "-h") == 0) return true;
    return false;
}

static wk_exit run(wk_command *command, char **words) {
    if (asks_for_help(words)) {
        fputs(HELP, stdout);
        return WK_EXIT_SUCCESS;
    }
    if (strcmp(*words, "--version") == 0) {
        printf("wick %s\n", wk_version());
        return WK_EXIT_SUCCESS;
    }

    wk_guess guess = {.typed = *words};
    for (size_t i = 0; i < sizeof COMMANDS / sizeof *COMMANDS; i++) {
        if (strcmp(*words, COMMANDS[i].name) == 0) return COMMANDS[i].run(command, words + 1);
        wk_guess_consider(&guess, COMMANDS[i].name);
    }
    wk_complain(command->c, WK_EARGUMENT, "unknown %s '%s'%s",
                **words == '-' ? "option" : "command", *words, wk_guess_hint(&guess).chars);
    return WK_EXIT_USAGE;
}

static void tell(const char *prefix, const char *message) {
    fputs(prefix, stderr);
    wk_show(stderr, message, SIZE_MAX);
    fputc('\n', stderr);
}

static void tell_warning(void *state, const char *message) {
    (void)state;
    tell("wick: warning: ", message);
}

static void tell_error(const wk_command *command, wk_exit status) {
    tell("wick: ", wk_message(command->c));
    if (command->expression)
        wk_show_caret(stderr, command->expression, command->error_offset);
    else if (status == WK_EXIT_USAGE && wk_status(command->c) == WK_EARGUMENT)
        fputs("Try 'wick --help'.\n", stderr);
}

/** A full disk or a closed descriptor may show only now, and must not pass for success. */
static bool finish_output(wk_ctx *c) {
    if (fflush(stdout) == 0 && !ferror(stdout)) return true;
    return wk_complain(c, WK_EIO, "cannot write to standard output: %s", strerror(errno));
}

int main(int count, char **words) {
    if (count < 2) {
        fputs(HELP, stderr);
        return WK_EXIT_USAGE;
    }
    wk_exit failure = strcmp(words[1], "compare") == 0 ? WK_EXIT_TROUBLE : WK_EXIT_FAILURE;
    wk_handle_signals((int)failure);

    wk_command command = {.c = wk_ctx_new(NULL)};
    wk_set_warning_handler(command.c, tell_warning, NULL);
    wk_exit status = command.c ? run(&command, words + 1) : failure;
    if (!wk_check_inputs(command.c)) { // while the result was printed or saved, or before an error
        status = failure;
        command.expression = NULL;
    }
    if (!wk_status(command.c) && !finish_output(command.c)) status = failure;
    if (wk_status(command.c)) tell_error(&command, status);
    wk_close_inputs();
    wk_ctx_free(command.c);
    return (int)status;
}
