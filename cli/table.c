#include "table.h"

#include "terminal.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

enum { MAX_COLUMN_WIDTH = 80 }; // a longer cell spills over, rather than push every row aside

const char *wk_number_cell(wk_table_row *row, uint64_t number) {
    snprintf(row->number, sizeof row->number, "%" PRIu64, number);
    return row->number;
}

const char *wk_format_cell(wk_table_row *row, const char *format, ...) {
    if (row->formatted_bytes == sizeof row->formatted) return "";
    char *cell = row->formatted + row->formatted_bytes;
    va_list values;
    va_start(values, format);
    vsnprintf(cell, sizeof row->formatted - row->formatted_bytes, format, values);
    va_end(values);
    row->formatted_bytes += strlen(cell) + 1;
    return cell;
}

const char *wk_shape_cell(wk_table_row *row, const int64_t *sizes, const char *const *texts,
                          size_t ndim) {
    enum { MAX_TEXT = 60 };
    _Static_assert(WK_MAX_DIMS * (MAX_TEXT + 2) + 3 <= sizeof row->shape, "every shape fits");
    size_t used = (size_t)snprintf(row->shape, sizeof row->shape, "[");
    for (size_t d = 0; d < ndim; d++)
        used +=
            (size_t)snprintf(row->shape + used, sizeof row->shape - used, "%s%.*s", d ? ", " : "",
                             MAX_TEXT, texts ? texts[d] : wk_number_cell(row, (uint64_t)sizes[d]));
    snprintf(row->shape + used, sizeof row->shape - used, "]");
    return row->shape;
}

void wk_widen_to_fit(size_t *width, const char *text) {
    size_t needed = wk_show(NULL, text, SIZE_MAX);
    if (needed > *width && needed <= MAX_COLUMN_WIDTH) *width = needed;
}

static void write_cell(FILE *stream, const char *text, size_t width) {
    size_t used = wk_show(stream, text, SIZE_MAX);
    fprintf(stream, "%*s  ", used < width ? (int)(width - used) : 0, "");
}

void wk_print_cell(const char *text, size_t width) { write_cell(stdout, text, width); }

static void measure_row(const wk_table_row *row, size_t *widths) {
    for (int column = 0; column < WK_MAX_COLUMNS && row->cells[column]; column++)
        wk_widen_to_fit(&widths[column], row->cells[column]);
}

static void write_row(FILE *stream, const wk_table_row *row, const size_t *widths,
                      unsigned numbers) {
    for (int column = 0; column < WK_MAX_COLUMNS && row->cells[column]; column++) {
        const bool is_last = column + 1 == WK_MAX_COLUMNS || !row->cells[column + 1];
        if (numbers >> column & 1)
            fprintf(stream, "%*s%s", (int)widths[column], row->cells[column], is_last ? "" : "  ");
        else if (is_last)
            wk_show(stream, row->cells[column], SIZE_MAX);
        else
            write_cell(stream, row->cells[column], widths[column]);
    }
    fputc('\n', stream);
}

void wk_write_table(FILE *stream, const wk_table_row *heading, unsigned numbers, const void *source,
                    size_t count,
                    void (*fill)(wk_table_row *row, const void *source, size_t index)) {
    wk_table_row row;
    size_t widths[WK_MAX_COLUMNS] = {0};
    measure_row(heading, widths);
    for (int is_printing = 0; is_printing < 2; is_printing++) {
        if (is_printing) write_row(stream, heading, widths, numbers);
        for (size_t i = 0; i < count; i++) {
            memset(row.cells, 0, sizeof row.cells);
            row.formatted_bytes = 0;
            fill(&row, source, i);
            if (is_printing)
                write_row(stream, &row, widths, numbers);
            else
                measure_row(&row, widths);
        }
    }
}

void wk_print_table(const wk_table_row *heading, bool ends_in_number, const void *source,
                    size_t count,
                    void (*fill)(wk_table_row *row, const void *source, size_t index)) {
    int last = 0;
    while (last + 1 < WK_MAX_COLUMNS && heading->cells[last + 1]) last++;
    wk_write_table(stdout, heading, (unsigned)ends_in_number << last, source, count, fill);
}

static void print_count(uint64_t count, const char *noun) {
    printf("%" PRIu64 " %s%s", count, noun, count == 1 ? "" : "s");
}

void wk_print_totals(size_t tensors, uint64_t elements, uint64_t bytes) {
    print_count(tensors, "tensor");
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
