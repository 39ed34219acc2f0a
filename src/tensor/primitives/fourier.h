/** Discrete Fourier transforms of every line along one dimension. */
#pragma once

#include "tensor/backend.h"

/** A real line of n elements has a Hermitian transform, which its first n / 2 + 1 elements stand
 *  for. In an input, the imaginary parts that such a line cannot have are ignored. */
typedef enum { WK_FOURIER_COMPLEX, WK_FOURIER_FROM_REAL, WK_FOURIER_TO_REAL } wk_fourier_kind;

typedef struct {
    char *data;
    wk_storage *storage;
    int64_t strides[WK_MAX_DIMS]; // in real numbers, so twice a complex tensor's
} wk_fourier_operand;

/** output[k] = scale * the sum of window[j] input[j] exp(-2 pi i j k / n), with +2 pi for the
 *  inverse. It is never empty. A complex transform may have its input as its output. */
typedef struct wk_fourier_problem {
    wk_fourier_kind kind;
    bool is_inverse;
    wk_dtype dtype; // of a real number: float32 or float64
    double scale;
    int ndim, dim;
    int64_t sizes[WK_MAX_DIMS]; // with n at `dim`
    wk_fourier_operand input, output;
    wk_fourier_operand window; // dense, and only for a real input; `data` is NULL for none
} wk_fourier_problem;
