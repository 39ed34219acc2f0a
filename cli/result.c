#include "result.h"

#include "commands.h"
#include "terminal.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

// Printing

/** Rounded to the fewest digits that read back the same, in the notation Python chooses. */
static void print_real(double value, int fewest_decimals) {
    if (!isfinite(value)) {
        fputs(isnan(value) ? "nan" : value < 0 ? "-inf" : "inf", stdout);
        return;
    }
    char text[32];
    int decimals = -1;
    do snprintf(text, sizeof text, "%.*e", ++decimals, value);
    while (strtod(text, NULL) != value);

    int exponent = atoi(strchr(text, 'e') + 1);
    decimals -= exponent;
    if (exponent < -4 || exponent >= 16)
        fputs(text, stdout);
    else
        printf("%.*f", decimals > fewest_decimals ? decimals : fewest_decimals, value);
}

static void print_complex(double real, double imaginary) {
    bool shows_real = real != 0 || signbit(real);
    if (shows_real) {
        printf("(");
        print_real(real, 0);
        if (isnan(imaginary) || !signbit(imaginary)) printf("+");
    }
    print_real(imaginary, 0);
    fputs(shows_real ? "j)" : "j", stdout);
}

static const char *memory_format_name(int64_t format) {
    switch (format) {
    case WK_CONTIGUOUS_FORMAT: return "contiguous_format";
    case WK_PRESERVE_FORMAT: return "preserve_format";
    case WK_CHANNELS_LAST: return "channels_last";
    default: return "channels_last_3d";
    }
}

static void print_plain(const wk_value *value) {
    wk_arg arg = value->arg;
    switch (arg.kind) {
    case WK_KIND_BOOL: fputs(arg.as.integer ? "True" : "False", stdout); break;
    case WK_KIND_INT: printf("%" PRId64, arg.as.integer); break;
    case WK_KIND_UINT: printf("%" PRIu64, arg.as.natural); break;
    case WK_KIND_FLOAT: print_real(arg.as.real, 1); break;
    case WK_KIND_COMPLEX: print_complex(arg.as.parts[0], arg.as.parts[1]); break;
    case WK_KIND_TEXT: wk_show(stdout, arg.as.text, SIZE_MAX); break;
    case WK_KIND_DTYPE: fputs(wk_dtype_name((wk_dtype)arg.as.integer), stdout); break;
    case WK_KIND_DEVICE: fputs(wk_device_name((wk_device)arg.as.integer), stdout); break;
    case WK_KIND_MEMORY_FORMAT: fputs(memory_format_name(arg.as.integer), stdout); break;
    case WK_KIND_LAYOUT: fputs("strided", stdout); break;
    case WK_KIND_LIST:
        printf("(");
        for (size_t i = 0; i < value->count; i++) {
            if (i > 0) printf(", ");
            print_plain(&value->items[i]);
        }
        fputs(value->count == 1 ? ",)" : ")", stdout);
        break;
    default: fputs("None", stdout);
    }
}

static bool has_tensor(const wk_value *value) {
    for (size_t i = 0; i < value->count; i++)
        if (has_tensor(&value->items[i])) return true;
    return wk_is_tensor(value);
}

bool wk_print_result(wk_ctx *c, const wk_value *value) {
    if (wk_is_tensor(value)) return wk_print(c, value->arg.as.tensor);
    if (!has_tensor(value)) {
        print_plain(value);
        printf("\n");
        return true;
    }
    for (size_t i = 0; i < value->count; i++) {
        if (value->names_from) printf("%s:\n", wk_op_result_name(value->names_from, i));
        if (!wk_print_result(c, &value->items[i])) return false;
    }
    return true;
}

// Saving

bool wk_has_extension(const char *path, const char *extension) {
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, extension) == 0;
}

bool wk_is_output_path(const char *path) {
    return wk_has_extension(path, ".npy") || wk_has_extension(path, ".npz") ||
           wk_has_extension(path, ".safetensors");
}

static wk_tensor *as_tensor(wk_ctx *c, const wk_value *value) {
    wk_arg arg = value->arg;
    switch (arg.kind) {
    case WK_KIND_TENSOR: return arg.as.tensor;
    case WK_KIND_BOOL: return wk_bool(c, arg.as.integer);
    case WK_KIND_INT: return wk_int(c, arg.as.integer);
    case WK_KIND_UINT: return wk_uint(c, arg.as.natural);
    case WK_KIND_FLOAT: return wk_float(c, arg.as.real);
    case WK_KIND_COMPLEX: return wk_complex(c, arg.as.parts[0], arg.as.parts[1]);
    default:
        wk_complain(c, WK_ETYPE, "cannot save %s as a tensor", wk_describe(value));
        return NULL;
    }
}

typedef char item_name[64];

static void name_item(item_name name, const wk_value *sequence, size_t index) {
    const char *field = wk_op_result_name(sequence->names_from, index);
    if (field)
        snprintf(name, sizeof(item_name), "result.%s", field);
    else
        snprintf(name, sizeof(item_name), "result.%zu", index);
}

static bool save_sequence(wk_ctx *c, const wk_value *sequence, const char *path) {
    size_t count = sequence->count;
    item_name *texts = calloc(count + 1, sizeof *texts);
    const char **names = calloc(count + 1, sizeof *names);
    wk_tensor **tensors = calloc(count + 1, sizeof *tensors);
    bool has_room = texts && names && tensors;
    if (!has_room) wk_raise(c, WK_ENOMEM, "out of memory for the results' names");

    for (size_t i = 0; has_room && i < count; i++) {
        name_item(texts[i], sequence, i);
        names[i] = texts[i];
        tensors[i] = as_tensor(c, &sequence->items[i]);
    }
    bool saved = wk_save_named(c, path, names, tensors, count);
    free(texts);
    free(names);
    free(tensors);
    return saved;
}

bool wk_save_result(wk_ctx *c, const wk_value *value, const char *path) {
    bool holds_one = wk_has_extension(path, ".npy");
    if (wk_is_sequence(value) && holds_one)
        return wk_complain(c, WK_EVALUE,
                           "the result is a sequence of %zu, and .npy holds one tensor; pick one, "
                           "as in (...)[0], or use .safetensors",
                           value->count);
    if (wk_is_sequence(value)) return save_sequence(c, value, path);

    wk_tensor *tensor = as_tensor(c, value);
    const char *name = "result";
    return holds_one ? wk_save(c, path, tensor) : wk_save_named(c, path, &name, &tensor, 1);
}
