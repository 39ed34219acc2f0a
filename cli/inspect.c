/** wick inspect FILE */
#include "commands.h"
#include "inspect_program.h"
#include "options.h"
#include "result.h"
#include "table.h"
#include "terminal.h"

#include <string.h>

enum { SHOWN_METADATA_BYTES = 200 };

static void fill_row(wk_table_row *row, const void *file, size_t index) {
    row->cells[0] = wk_file_has_names(file) ? wk_file_name(file, index) : "(unnamed)";
    row->cells[1] = wk_file_stored_type(file, index);
    row->cells[2] = wk_shape_cell(row, wk_file_sizes(file, index), NULL, wk_file_ndim(file, index));
    row->cells[3] = wk_number_cell(row, wk_file_stored_bytes(file, index));
}

static void print_totals(const wk_file *file) {
    uint64_t elements = 0, bytes = 0;
    for (size_t i = 0; i < wk_file_count(file); i++) {
        uint64_t count = 1;
        for (size_t d = 0; d < wk_file_ndim(file, i); d++)
            count *= (uint64_t)wk_file_sizes(file, i)[d];
        elements += count;
        bytes += wk_file_stored_bytes(file, i);
    }
    printf("\n%s: ", wk_file_format(file));
    wk_print_totals(wk_file_count(file), elements, bytes);
}

static void print_metadata(const wk_file *file) {
    size_t width = 0;
    const char *key;
    for (size_t i = 0; (key = wk_file_metadata_key(file, i)); i++) wk_widen_to_fit(&width, key);

    if (wk_file_metadata_key(file, 0)) printf("\nmetadata\n");
    for (size_t i = 0; (key = wk_file_metadata_key(file, i)); i++) {
        const char *text = wk_file_metadata(file, key);
        printf("  ");
        wk_print_cell(key, width);
        wk_show(stdout, text, SHOWN_METADATA_BYTES);
        if (strlen(text) > SHOWN_METADATA_BYTES) printf("... (%zu bytes)", strlen(text));
        printf("\n");
    }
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

    static const wk_table_row HEADING = {.cells = {"name", "dtype", "shape", "bytes"}};
    wk_print_table(&HEADING, true, file, wk_file_count(file), fill_row);
    print_totals(file);
    print_metadata(file);
    return WK_EXIT_SUCCESS;
}
