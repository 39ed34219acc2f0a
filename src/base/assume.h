/** Invariants that the compiler and the static analyser cannot see for themselves. */
#pragma once

#include "base/compiler.h"

#include <stdbool.h>

/** UndefinedBehaviorSanitizer checks it. */
WK_INLINE void wk_assume(bool condition) {
    if (!condition) __builtin_unreachable();
}
