#include "formats.h"

#include <math.h>
#include <string.h>

// 16-bit results are rounded from float32, which may carry a near tie to the wrong side.
const format formats[FORMAT_COUNT] = {
    {WK_FLOAT16, 16, 11, -14, 15, 0.501},
    {WK_BFLOAT16, 16, 8, -126, 127, 0.501},
    {WK_FLOAT32, 32, 24, -126, 127, 1},
    {WK_FLOAT64, 64, 53, -1022, 1023, 1},
};

static double widen_half(const format *f, uint16_t bits) {
    int hidden_bit = 1 << (f->precision - 1);
    int fraction = bits % hidden_bit, exponent = (bits & 0x7fff) / hidden_bit - f->highest;

    double size;
    if (exponent > f->highest)
        size = fraction ? NAN : INFINITY;
    else if (exponent < f->lowest)
        size = ldexp(fraction, f->lowest + 1 - f->precision);
    else
        size = ldexp(hidden_bit + fraction, exponent + 1 - f->precision);
    return bits >> 15 ? -size : size;
}

void widen(const format *f, const block *elements, double values[BLOCK]) {
    if (f->width == 16)
        for (int i = 0; i < BLOCK; i++) values[i] = widen_half(f, elements->halves[i]);
    else if (f->width == 32)
        for (int i = 0; i < BLOCK; i++) values[i] = elements->floats[i];
    else
        memcpy(values, elements->doubles, sizeof elements->doubles);
}
