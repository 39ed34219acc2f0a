/** The kernels of Fourier transforms, and the tables that they read.
 *
 *  Kernels compute only forward transforms: the inverse conjugates its input and its output. A real
 *  line of even length is transformed as a complex one of half that length, and then untangled. */
#pragma once

#include "cpu/kernels.h"
#include "tensor/primitives/fourier.h"

enum {
    WK_MAX_RADIX = 61,    // for a larger prime, Bluestein's convolution is quicker
    WK_MAX_RADICES = 32,  // of one length
    WK_TWIDDLE_LINES = 16 // a multiple of every tier's lanes
};

/** With w(n) = exp(-2 pi i / n), and all arrays complex but the places: */
typedef enum {
    /** `roots` has w(n)^j for j < n. Element j of a line goes to places[j] before the stages. */
    WK_TABLE_RADICES,
    /** `roots` has w(n)^j for j <= n / 4. */
    WK_TABLE_UNTANGLING,
    /** For a line as a matrix of `other` rows, w(n)^(row column) is a product of two factors.
     *  `roots` has that of column % WK_TWIDDLE_LINES: by row, the real parts and then the imaginary
     *  ones. `more` has that of the rest, by column / WK_TWIDDLE_LINES and then by row. */
    WK_TABLE_TWIDDLES,
    /** `roots` has the chirp w(2 n)^(j j) for j < n. `more` has the transform of its conjugate,
     *  wrapped round `other` elements, and divided by that number. */
    WK_TABLE_CHIRP,
} wk_table_kind;

typedef struct {
    wk_table_kind kind;
    wk_dtype dtype;
    int64_t n, other;
    void *roots, *more;
    int32_t *places;
    int stages;
    uint8_t radices[WK_MAX_RADICES]; // in the order that they run
} wk_fourier_table;

/** Lines in memory. Strides are in real numbers. */
typedef struct {
    char *data;
    int64_t step, line_stride;
} wk_fourier_lines;

/** One transform, for any number of lines. */
typedef struct {
    wk_fourier_kind kind;
    int64_t n;
    int64_t length; // of the complex transform inside it: n, or half of an even n for real lines
    bool conjugates_input, conjugates_output;
    double scale;
    const void *window;
    const wk_fourier_table *radices;                       // of `length`, or of the convolution
    const wk_fourier_table *untangling, *chirp, *twiddles; // NULL where they are not needed
} wk_fourier_pass;

WK_INLINE int64_t wk_fourier_inputs(const wk_fourier_pass *p) {
    return p->kind == WK_FOURIER_TO_REAL ? p->n / 2 + 1 : p->n;
}

WK_INLINE int64_t wk_fourier_outputs(const wk_fourier_pass *p) {
    return p->kind == WK_FOURIER_FROM_REAL ? p->n / 2 + 1 : p->n;
}

/** `lanes` needs two buffers of this many complex vectors. */
WK_INLINE int64_t wk_fourier_buffer(const wk_fourier_pass *p) { return p->radices->n + 1; }

/** Work on elements begin to end - 1 of one long line. Only `read` and `write` take a step. */
typedef struct {
    const wk_fourier_pass *pass;
    wk_fourier_lines target, source;
    const void *factors; // for `multiply`
} wk_line_step;
typedef void (*wk_line_kernel)(const wk_line_step *step, int64_t begin, int64_t end);

typedef struct {
    /** Transforms lines begin to end - 1, one to a lane. `begin` is a multiple of the lanes. */
    void (*lanes)(const wk_fourier_pass *pass, const wk_fourier_lines *target,
                  const wk_fourier_lines *source, int64_t begin, int64_t end, void *scratch);

    wk_line_kernel read;     // from the input, with its window, to dense complex numbers
    wk_line_kernel write;    // from those to the output
    wk_line_kernel untangle; // elements k and length - k, for k up to length / 2
    wk_line_kernel multiply; // by complex factors, with the pass's conjugates and scale
} wk_fourier_kernels;

struct wk_fourier_kernels {
    wk_fourier_kernels of[WK_DTYPE_END];
};
