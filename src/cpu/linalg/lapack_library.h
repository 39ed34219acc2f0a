/** Finding LAPACK at run time. Its integers have 32 bits. */
#pragma once

#include "base/dtype.h"

typedef void (*wk_lapack_routine)(void);

/** A routine such as "gesdd", with the dtype's letter in front. NULL if there is no LAPACK. */
wk_lapack_routine wk_lapack_find(wk_dtype dtype, const char *name);

/** Bracket calls of routines, which then run on their caller's thread alone. The results of
 *  LAPACK's own threads would depend on how many there are. */
int wk_lapack_enter(void);
void wk_lapack_leave(int entered);
