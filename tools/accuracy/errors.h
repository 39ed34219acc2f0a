/** Errors in units in the last place of the true result.
 *
 *  Beyond the largest finite number, results count as the power of two that follows it. An error is
 *  infinite if a NaN is missing or spurious, if a zero has the wrong sign, or if a result that must
 *  be exact is not. */
#pragma once

#include "functions.h"

/** Against the quick reference, for formats up to float32. Zeros and infinities must be exact. */
void quick_errors(const function *fn, const format *f, const double x[BLOCK],
                  const double got[BLOCK], double errors[BLOCK]);

/** Against MPFR. Results at zero and infinity must be correctly rounded, and so must exact ones,
 *  such as log2(8). */
void precise_errors(const function *fn, const format *f, const double x[BLOCK],
                    const double got[BLOCK], double errors[BLOCK]);
