#include "options.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

const char HELP[] =
    "Usage: wick-generate FOLDER [TEXT] [OPTION]...\n"
    "Continues a text with the GPT-2 or Llama model in a Hugging Face folder.\n"
    "\n"
    "  --weights FILE   Use these weights, from `wick quantize`, in place of model.safetensors\n"
    "  --file FILE      Read the text from a file\n"
    "  --chat           Put the text as a user's turn, for a model that knows <|im_start|>\n"
    "  --tokens N       Write at most N tokens (64)\n"
    "  --temperature T  0 always takes the likeliest token (0.8)\n"
    "  --top-k K        Draw from the K likeliest tokens (40)\n"
    "  --top-p P        and of those, from the fewest that have this probability (0.95)\n"
    "  --seed N         Seed the draws, so that a run can be repeated\n"
    "  --threads N      Use at most N threads\n"
    "  --cache-bits N   Keep keys and values in 32 bits, or in 16, which is faster in long texts\n"
    "\n"
    "Instead of continuing the text:\n"
    "  --perplexity     Measure how well the model predicts it\n"
    "  --divergence     Measure how far --weights move the model's predictions for it\n"
    "  --ids            Print its token ids\n"
    "  --calibrate FILE Save statistics for `wick quantize --calibration`, from up to --tokens\n"
    "                   tokens (32768). With no text, the model writes its own\n";

static const struct option OPTIONS[] = {
    {"weights", required_argument, NULL, 'w'},
    {"file", required_argument, NULL, 'f'},
    {"chat", no_argument, NULL, 'c'},
    {"tokens", required_argument, NULL, 'n'},
    {"temperature", required_argument, NULL, 't'},
    {"top-k", required_argument, NULL, 'k'},
    {"top-p", required_argument, NULL, 'p'},
    {"seed", required_argument, NULL, 's'},
    {"threads", required_argument, NULL, 'j'},
    {"perplexity", no_argument, NULL, 'x'},
    {"divergence", no_argument, NULL, 'd'},
    {"calibrate", required_argument, NULL, 'C'},
    {"cache-bits", required_argument, NULL, 'b'},
    {"ids", no_argument, NULL, 'i'},
    {"help", no_argument, NULL, 'h'},
    {0},
};

static double read_real(wk_ctx *c, const char *name, double least, double most) {
    char *end;
    double value = strtod(optarg, &end);
    if (*optarg && !*end && value >= least && value <= most) return value;
    fail(c, "--%s takes a number from %.16g to %.16g, not '%s'", name, least, most, optarg);
    return least;
}

static int64_t read_whole(wk_ctx *c, const char *name, double least, double most) {
    double value = read_real(c, name, least, most);
    if (value != (double)(int64_t)value)
        fail(c, "--%s takes a whole number, not '%s'", name, optarg);
    return (int64_t)value;
}

static wk_dtype read_cache_dtype(wk_ctx *c) {
    if (strcmp(optarg, "16") == 0) return WK_FLOAT16;
    if (strcmp(optarg, "32") != 0) fail(c, "--cache-bits takes 16 or 32, not '%s'", optarg);
    return WK_FLOAT32;
}

bool read_options(wk_ctx *c, int count, char **words, options *asked) {
    *asked = (options){.cache_dtype = WK_FLOAT32, .top_k = 40, .temperature = 0.8, .top_p = 0.95};
    opterr = 0;
    bool is_seeded = false;
    for (int letter, index = 0;
         (letter = getopt_long_only(count, words, "", OPTIONS, &index)) != -1;) {
        const char *name = OPTIONS[index].name;
        switch (letter) {
        case 'w': asked->weights = optarg; break;
        case 'f': asked->text_file = optarg; break;
        case 'c': asked->is_chat = true; break;
        case 'n': asked->token_count = read_whole(c, name, 1, 1e9); break;
        case 't': asked->temperature = read_real(c, name, 0, 100); break;
        case 'k': asked->top_k = read_whole(c, name, 1, 1e9); break;
        case 'p': asked->top_p = read_real(c, name, 0, 1); break;
        case 's':
            wk_manual_seed(c, (uint64_t)read_whole(c, name, 0, 0x1p53));
            is_seeded = true;
            break;
        case 'j': wk_set_threads(c, read_whole(c, name, 1, WK_MAX_THREADS)); break;
        case 'x': asked->wants_perplexity = true; break;
        case 'd': asked->wants_divergence = true; break;
        case 'C': asked->calibration = optarg; break;
        case 'b': asked->cache_dtype = read_cache_dtype(c); break;
        case 'i': asked->wants_ids = true; break;
        case 'h': asked->wants_help = true; return true;
        default:
            return fail(c,
                        "'%s' is unknown or lacks its value; try --help, or put -- before a text",
                        words[optind - 1]);
        }
    }
    if ((asked->calibration != NULL) + asked->wants_divergence +
            (asked->wants_perplexity || asked->wants_ids) >
        1)
        return fail(c, "--calibrate and --divergence go with no other task");
    if (asked->wants_divergence && !asked->weights) return fail(c, "--divergence needs --weights");
    if (asked->is_chat && asked->calibration && !asked->text_file && count - optind < 2)
        return fail(c, "--chat needs a text");
    if (!asked->token_count) asked->token_count = asked->calibration ? 32768 : 64;
    if (asked->calibration && !is_seeded) wk_manual_seed(c, 0); // so that a model can be made again
    const int operands = count - optind;
    if (operands != (asked->text_file ? 1 : 2) && !(asked->calibration && operands == 1))
        return fail(c, "needs a folder, and a text or --file; try --help");
    asked->folder = words[optind];
    asked->text = words[optind + 1];
    return !wk_status(c);
}
