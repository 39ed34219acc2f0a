/** Printing aligned columns of text. */
#pragma once

#include <stdio.h>
#include <wick/wick.h>

enum { WK_MAX_COLUMNS = 9 };

typedef struct {
    const char *cells[WK_MAX_COLUMNS]; // NULL past the last
    char shape[1024], number[24];      // room for cells to point to
    char formatted[512];
    size_t formatted_bytes;
} wk_table_row;

/** Prints `count` rows under a heading. A last column that `ends_in_number` is aligned right. */
void wk_print_table(const wk_table_row *heading, bool ends_in_number, const void *source,
                    size_t count,
                    void (*fill)(wk_table_row *row, const void *source, size_t index));

/** The same on any stream, with a bit in `numbers` for each column that is aligned right. */
void wk_write_table(FILE *stream, const wk_table_row *heading, unsigned numbers, const void *source,
                    size_t count,
                    void (*fill)(wk_table_row *row, const void *source, size_t index));

/** These write to the row's room, and return that. `texts`, unless NULL, stand for the sizes. */
const char *wk_shape_cell(wk_table_row *row, const int64_t *sizes, const char *const *texts,
                          size_t ndim);
const char *wk_number_cell(wk_table_row *row, uint64_t number);

/** Any number of a row's cells may be made by this. What the row has no room for is left out. */
__attribute__((format(printf, 2, 3))) const char *wk_format_cell(wk_table_row *row,
                                                                 const char *format, ...);

void wk_widen_to_fit(size_t *width, const char *text);
void wk_print_cell(const char *text, size_t width);

/** Such as "2 tensors, 1024 elements, 4096 bytes (4.0 KiB)", and a newline. */
void wk_print_totals(size_t tensors, uint64_t elements, uint64_t bytes);
