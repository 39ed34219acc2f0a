#include "inspect_program.h"

#include "table.h"
#include "terminal.h"

static void fill_value(wk_table_row *row, const wk_value_info *value) {
    static const char *const ROLES[][2] = {
        [WK_VALUE_INPUT] = {NULL, "written"},
        [WK_VALUE_PARAMETER] = {"parameter", "parameter, written"},
        [WK_VALUE_BUFFER] = {"buffer", "buffer, written"},
        [WK_VALUE_NON_PERSISTENT_BUFFER] = {"buffer", "buffer, written"},
        [WK_VALUE_CONSTANT] = {"constant", "constant, written"},
    };
    row->cells[0] = value->name;
    row->cells[1] = wk_dtype_name(value->dtype);
    row->cells[2] = value->kind == WK_KIND_TENSOR
                        ? wk_shape_cell(row, value->sizes, value->size_texts, value->ndim)
                        : "a number";
    row->cells[3] = ROLES[value->role][value->is_written];
}

static void fill_input(wk_table_row *row, const void *program, size_t index) {
    fill_value(row, wk_program_input(program, index));
}

static void fill_output(wk_table_row *row, const void *program, size_t index) {
    fill_value(row, wk_program_output(program, index));
}

typedef struct {
    wk_ctx *c;
    const wk_program *program;
} weight_source;

/** NULL unless the weight is quantised. */
static const wk_quantized *matrix_of(wk_ctx *c, const wk_program *program, size_t index) {
    if (!wk_program_weight_is_quantized(program, index)) return NULL;
    return wk_quantized_from_image(
        c, wk_get_weight(c, program, wk_program_weight(program, index)->name));
}

static void fill_weight(wk_table_row *row, const void *source, size_t index) {
    const weight_source *from = source;
    fill_value(row, wk_program_weight(from->program, index));
    const wk_quantized *matrix = matrix_of(from->c, from->program, index);
    if (!matrix) return;
    const int64_t sizes[] = {wk_quantized_rows(matrix), wk_quantized_columns(matrix)};
    const bool flips = wk_quantized_is_transposed(matrix);
    row->cells[2] = wk_shape_cell(row, (int64_t[]){sizes[flips], sizes[!flips]}, NULL, 2);
    snprintf(row->number, sizeof row->number, "%d bits", (int)wk_quantized_bits(matrix));
    row->cells[1] = row->number;
    row->cells[3] = "quantised";
}

static void fill_condition(wk_table_row *row, const void *program, size_t index) {
    row->cells[0] = wk_program_condition(program, index);
}

static void fill_operator(wk_table_row *row, const void *program, size_t index) {
    row->cells[0] = wk_program_operator(program, index)->name;
    row->cells[1] = wk_number_cell(row, wk_program_operator(program, index)->count);
}

static void print_section(const wk_table_row *heading, bool ends_in_number, const void *source,
                          size_t count, void (*fill)(wk_table_row *, const void *, size_t)) {
    if (!count) return;
    wk_print_table(heading, ends_in_number, source, count, fill);
    printf("\n");
}

static void print_totals(wk_ctx *c, const wk_program *program) {
    uint64_t elements = 0, bytes = 0;
    const wk_value_info *weight;
    for (size_t i = 0; (weight = wk_program_weight(program, i)); i++) {
        const uint64_t count = (uint64_t)wk_numel(wk_get_weight(c, program, weight->name));
        const wk_quantized *matrix = matrix_of(c, program, i);
        elements +=
            matrix ? (uint64_t)(wk_quantized_rows(matrix) * wk_quantized_columns(matrix)) : count;
        bytes += count * wk_dtype_size(weight->dtype);
    }
    printf("a program from PyTorch ");
    wk_show(stdout, wk_program_torch_version(program), SIZE_MAX);
    printf(": ");
    wk_print_totals(wk_program_weight_count(program), elements, bytes);
}

static void print_missing(const wk_program *program) {
    bool lacks_any = false;
    const wk_operator_use *use;
    for (size_t i = 0; (use = wk_program_operator(program, i)); i++) {
        if (!use->is_missing) continue;
        fputs(lacks_any ? "  " : "wick lacks these operators:\n  ", stdout);
        wk_show(stdout, use->name, SIZE_MAX);
        printf("\n");
        lacks_any = true;
    }
    if (!lacks_any) puts("wick has all of its operators");
}

bool wk_inspect_program(wk_ctx *c, const char *path, const char *model) {
    const wk_program *program = wk_load_program(c, path, WK_MODEL(model), WK_ALLOW_MISSING);
    if (!program) return false;
    size_t conditions = 0, operators = 0;
    while (wk_program_condition(program, conditions)) conditions++;
    while (wk_program_operator(program, operators)) operators++;

    // The longest part comes first, so that the rest stays on the screen.
    print_section(&(wk_table_row){.cells = {"weight", "dtype", "shape", "kind"}}, false,
                  &(weight_source){c, program}, wk_program_weight_count(program), fill_weight);
    print_section(&(wk_table_row){.cells = {"operator", "calls"}}, true, program, operators,
                  fill_operator);
    print_section(&(wk_table_row){.cells = {"input", "dtype", "shape"}}, false, program,
                  wk_program_input_count(program), fill_input);
    print_section(&(wk_table_row){.cells = {"the inputs must have"}}, false, program, conditions,
                  fill_condition);
    print_section(&(wk_table_row){.cells = {"output", "dtype", "shape"}}, false, program,
                  wk_program_output_count(program), fill_output);
    print_totals(c, program);
    print_missing(program);
    return !wk_status(c);
}
