/** wick inspect FILE */
#include "binding.h"
#include "commands.h"
#include "inspect_program.h"
#include "options.h"
#include "result.h"
#include "table.h"
#include "terminal.h"

#include <stdlib.h>
#include <string.h>

enum { SHOWN_METADATA_BYTES = 200 };

/** A tensor, or a quantised matrix with all its parts. */
typedef struct {
    size_t index;
    uint64_t bytes;
    int bits; // 0 unless it is a quantised matrix
    bool is_rotated;
    int64_t sizes[2]; // a matrix's, the way round that it was before it was quantised
} line;

typedef struct {
    const wk_file *file;
    line *lines;
    size_t count;
} listing;

/** False unless the file has a matrix of that name with a sound description. Any other is shown as
 *  its parts and its item of metadata, which helps to find the damage. */
static bool describe(wk_ctx *c, const wk_file *file, const char *name, wk_quantized_info *info) {
    if (wk_file_find(file, name) < 0 || !wk_file_is_quantized(file, name)) return false;
    if (wk_file_describe_quantized(c, file, name, info)) return true;
    wk_clear(c);
    return false;
}

/** The index of the matrix that a tensor named NAME:PART belongs to, or -1. */
static int64_t owner_of(const wk_file *file, size_t index) {
    if (!wk_is_hidden(file, index)) return -1;
    const char *name = wk_file_name(file, index);
    char *owner = strndup(name, (size_t)(strrchr(name, ':') - name));
    const int64_t found = wk_file_find(file, owner);
    free(owner);
    return found;
}

/** `lines` has room for each of the file's tensors. */
static listing list_tensors(wk_ctx *c, const wk_file *file, line *lines) {
    const size_t count = wk_file_count(file);
    for (size_t i = 0; i < count; i++) {
        lines[i] = (line){.index = i, .bytes = wk_file_stored_bytes(file, i)};
        wk_quantized_info info;
        if (!describe(c, file, wk_file_name(file, i), &info)) continue;
        lines[i].bits = (int)info.bits;
        lines[i].is_rotated = info.is_rotated;
        lines[i].sizes[info.is_transposed] = info.rows;
        lines[i].sizes[!info.is_transposed] = info.columns;
    }
    for (size_t i = 0; i < count; i++) {
        const int64_t owner = owner_of(file, i);
        if (owner < 0 || !lines[owner].bits) continue;
        lines[owner].bytes += lines[i].bytes;
        lines[i].index = SIZE_MAX;
    }
    listing all = {file, lines, 0};
    for (size_t i = 0; i < count; i++)
        if (lines[i].index != SIZE_MAX) lines[all.count++] = lines[i];
    return all;
}

static const int64_t *sizes_of(const wk_file *file, const line *each, size_t *ndim) {
    *ndim = each->bits ? 2 : wk_file_ndim(file, each->index);
    return each->bits ? each->sizes : wk_file_sizes(file, each->index);
}

static void fill_row(wk_table_row *row, const void *source, size_t number) {
    const listing *all = source;
    const wk_file *file = all->file;
    const line *each = &all->lines[number];
    size_t ndim;
    const int64_t *sizes = sizes_of(file, each, &ndim);
    const char *type = wk_file_stored_type(file, each->index);
    if (each->bits) // wick's own codes are stored as uint8, which says nothing about the matrix
        type =
            wk_file_dtype(file, each->index) == WK_UINT8
                ? wk_format_cell(row, "%d bits%s", each->bits, each->is_rotated ? " (rotated)" : "")
                : wk_format_cell(row, "%d bits (%s)", each->bits, type);
    row->cells[0] = wk_file_has_names(file) ? wk_file_name(file, each->index) : "(unnamed)";
    row->cells[1] = type;
    row->cells[2] = wk_shape_cell(row, sizes, NULL, ndim);
    row->cells[3] = wk_number_cell(row, each->bytes);
}

static void print_totals(const listing *all) {
    uint64_t elements = 0, bytes = 0;
    for (size_t i = 0; i < all->count; i++) {
        size_t ndim;
        const int64_t *sizes = sizes_of(all->file, &all->lines[i], &ndim);
        uint64_t count = 1;
        for (size_t d = 0; d < ndim; d++) count *= (uint64_t)sizes[d];
        elements += count;
        bytes += all->lines[i].bytes;
    }
    printf("\n%s: ", wk_file_format(all->file));
    wk_print_totals(all->count, elements, bytes);
}

/** Whether an item of metadata describes a matrix that has its own line. */
static bool is_listed(wk_ctx *c, const wk_file *file, const char *key) {
    const size_t prefix = strlen(WK_QUANTIZED_KEY_PREFIX);
    return strncmp(key, WK_QUANTIZED_KEY_PREFIX, prefix) == 0 &&
           describe(c, file, key + prefix, &(wk_quantized_info){0});
}

static void print_metadata(wk_ctx *c, const wk_file *file) {
    size_t width = 0, shown = 0;
    const char *key;
    for (size_t i = 0; (key = wk_file_metadata_key(file, i)); i++)
        if (!is_listed(c, file, key)) wk_widen_to_fit(&width, key);

    for (size_t i = 0; (key = wk_file_metadata_key(file, i)); i++) {
        if (is_listed(c, file, key)) continue;
        const char *text = wk_file_metadata(file, key);
        fputs(shown++ ? "  " : "\nmetadata\n  ", stdout);
        wk_print_cell(key, width);
        wk_show(stdout, text, SHOWN_METADATA_BYTES);
        if (strlen(text) > SHOWN_METADATA_BYTES) printf("... (%zu bytes)", strlen(text));
        printf("\n");
    }
}

static bool print_file(wk_ctx *c, const wk_file *file) {
    line *lines = calloc(wk_file_count(file) + 1, sizeof *lines);
    if (!lines) return wk_complain(c, WK_ENOMEM, "out of memory for the list of tensors");
    const listing all = list_tensors(c, file, lines);
    static const wk_table_row HEADING = {.cells = {"name", "dtype", "shape", "bytes"}};
    wk_print_table(&HEADING, true, &all, all.count, fill_row);
    print_totals(&all);
    print_metadata(c, file);
    free(lines);
    return true;
}

static const char *read_path(wk_ctx *c, char **words, const char **model) {
    static const struct option OPTIONS[] = {{"model", required_argument, NULL, 'm'}, {0}};
    wk_command_line arguments = wk_start_command_line(words, "+:", OPTIONS);
    const char *path = NULL;
    size_t count = 0;
    for (int option; (option = wk_next_argument(c, &arguments)); count += option == WK_OPERAND)
        *(option == WK_OPERAND ? &path : model) = arguments.value;
    if (count != 1) wk_complain(c, WK_EARGUMENT, "inspect takes one file");
    return wk_status(c) ? NULL : path;
}

wk_exit wk_run_inspect(wk_command *command, char **words) {
    const char *model = NULL, *path = read_path(command->c, words, &model);
    if (!path) return WK_EXIT_USAGE;
    if (model || wk_has_extension(path, ".pt2"))
        return wk_inspect_program(command->c, path, model) ? WK_EXIT_SUCCESS : WK_EXIT_FAILURE;
    wk_file *file = wk_open(command->c, path);
    if (!file && wk_status(command->c) == WK_EFORMAT) { // it may be a program of another name
        wk_ctx *trial = wk_ctx_new(NULL);
        if (wk_inspect_program(trial, path, NULL)) wk_clear(command->c);
        wk_ctx_free(trial);
    }
    if (!file) return wk_status(command->c) ? WK_EXIT_FAILURE : WK_EXIT_SUCCESS;
    return print_file(command->c, file) ? WK_EXIT_SUCCESS : WK_EXIT_FAILURE;
}
