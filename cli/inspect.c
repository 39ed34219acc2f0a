/** wick inspect FILE */
#include "commands.h"
#include "options.h"
#include "terminal.h"

#include <inttypes.h>
#include <string.h>

enum { NAME, DTYPE, SHAPE, BYTES, COLUMN_COUNT };

enum {
    MAX_COLUMN_WIDTH = 80, // a longer cell spills over, rather than push every row aside
    SHOWN_METADATA_BYTES = 200,
    MAX_NUMBER_LENGTH = 20,
};

typedef struct {
    const char *cells[COLUMN_COUNT];
    char shape[WK_MAX_DIMS * (MAX_NUMBER_LENGTH + 2) + 3], bytes[MAX_NUMBER_LENGTH + 1];
} row;

static const row HEADING = {.cells = {"name", "dtype", "shape", "bytes"}};

static void fill_row(row *r, const wk_file *file, size_t index) {
    size_t used = (size_t)snprintf(r->shape, sizeof r->shape, "[");
    for (size_t d = 0; d < wk_file_ndim(file, index); d++)
        used += (size_t)snprintf(r->shape + used, sizeof r->shape - used, "%s%" PRId64,
                                 d ? ", " : "", wk_file_sizes(file, index)[d]);
    snprintf(r->shape + used, sizeof r->shape - used, "]");
    snprintf(r->bytes, sizeof r->bytes, "%" PRIu64, wk_file_stored_bytes(file, index));

    r->cells[NAME] = wk_file_has_names(file) ? wk_file_name(file, index) : "(unnamed)";
    r->cells[DTYPE] = wk_file_stored_type(file, index);
    r->cells[SHAPE] = r->shape;
    r->cells[BYTES] = r->bytes;
}

static void widen_to_fit(size_t *width, const char *text) {
    size_t needed = wk_show(NULL, text, SIZE_MAX);
    if (needed > *width && needed <= MAX_COLUMN_WIDTH) *width = needed;
}

static void print_cell(const char *text, size_t width) {
    size_t used = wk_show(stdout, text, SIZE_MAX);
    printf("%*s  ", used < width ? (int)(width - used) : 0, "");
}

static void print_row(const row *r, const size_t *widths) {
    for (int column = 0; column < BYTES; column++) print_cell(r->cells[column], widths[column]);
    printf("%*s\n", (int)widths[BYTES], r->cells[BYTES]);
}

static void print_table(const wk_file *file) {
    row r;
    size_t widths[COLUMN_COUNT] = {0};
    for (int column = 0; column < COLUMN_COUNT; column++)
        widen_to_fit(&widths[column], HEADING.cells[column]);
    for (size_t i = 0; i < wk_file_count(file); i++) {
        fill_row(&r, file, i);
        for (int column = 0; column < COLUMN_COUNT; column++)
            widen_to_fit(&widths[column], r.cells[column]);
    }

    print_row(&HEADING, widths);
    for (size_t i = 0; i < wk_file_count(file); i++) {
        fill_row(&r, file, i);
        print_row(&r, widths);
    }
}

static void print_count(uint64_t count, const char *noun) {
    printf("%" PRIu64 " %s%s", count, noun, count == 1 ? "" : "s");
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
    print_count(wk_file_count(file), "tensor");
    printf(", ");
    print_count(elements, "element");
    printf(", ");
    print_count(bytes, "byte");

    const char *prefix = "KMGTPE";
    double scaled = (double)bytes / 1024;
    for (; scaled >= 1024; prefix++) scaled /= 1024;
    if (scaled >= 1) printf(" (%.1f %ciB)", scaled, *prefix);
    printf("\n");
}

static void print_metadata(const wk_file *file) {
    size_t width = 0;
    const char *key;
    for (size_t i = 0; (key = wk_file_metadata_key(file, i)); i++) widen_to_fit(&width, key);

    if (wk_file_metadata_key(file, 0)) printf("\nmetadata\n");
    for (size_t i = 0; (key = wk_file_metadata_key(file, i)); i++) {
        const char *text = wk_file_metadata(file, key);
        printf("  ");
        print_cell(key, width);
        wk_show(stdout, text, SHOWN_METADATA_BYTES);
        if (strlen(text) > SHOWN_METADATA_BYTES) printf("... (%zu bytes)", strlen(text));
        printf("\n");
    }
}

static const char *read_path(wk_ctx *c, char **words) {
    static const struct option NO_OPTIONS[] = {{0}};
    wk_command_line arguments = wk_start_command_line(words, "+:", NO_OPTIONS);
    size_t count = 0;
    while (wk_next_argument(c, &arguments)) count++;
    if (count != 1) wk_complain(c, WK_EARGUMENT, "inspect takes one file");
    return wk_status(c) ? NULL : arguments.value;
}

wk_exit wk_run_inspect(wk_command *command, char **words) {
    const char *path = read_path(command->c, words);
    if (!path) return WK_EXIT_USAGE;
    wk_file *file = wk_open(command->c, path);
    if (!file) return WK_EXIT_FAILURE;

    print_table(file);
    print_totals(file);
    print_metadata(file);
    return WK_EXIT_SUCCESS;
}
