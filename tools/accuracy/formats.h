/** The four floating-point dtypes, and blocks of their elements. */
#pragma once

#include <wick/wick.h>

enum { BLOCK = 4096, FORMAT_COUNT = 4 };

typedef struct {
    wk_dtype dtype;
    int width;           // bits in an element
    int precision;       // bits in the significand, the hidden one included
    int lowest, highest; // exponents of normal numbers
    double limit;        // the error allowed, in ulp
} format;

extern const format formats[FORMAT_COUNT];

typedef union {
    uint16_t halves[BLOCK];
    float floats[BLOCK];
    uint32_t float_bits[BLOCK];
    double doubles[BLOCK];
} block;

/** Converts exactly, and without the library, whose conversions are under test too. */
void widen(const format *f, const block *elements, double values[BLOCK]);
