/** Loops over SLEEF's functions. Compiled once for each VECTOR_BITS, with that width's flags. */
#include "sleef_loops.h"

#include <sleef.h>

// The wider two name their instruction set, so that no call goes through SLEEF's dispatcher.
#if VECTOR_BITS == 512
#define TABLE sleef_loops_512
#define ON_FLOATS(name, ulp) Sleef_##name##f16_##ulp##avx512f
#define ON_DOUBLES(name, ulp) Sleef_##name##d8_##ulp##avx512f
#elif VECTOR_BITS == 256
#define TABLE sleef_loops_256
#define ON_FLOATS(name, ulp) Sleef_##name##f8_##ulp##avx2
#define ON_DOUBLES(name, ulp) Sleef_##name##d4_##ulp##avx2
#else
#define TABLE sleef_loops_128
#define ON_FLOATS(name, ulp) Sleef_##name##f4_##ulp
#define ON_DOUBLES(name, ulp) Sleef_##name##d2_##ulp
#endif

typedef float floats __attribute__((vector_size(VECTOR_BITS / 8), may_alias));
typedef double doubles __attribute__((vector_size(VECTOR_BITS / 8), may_alias));

#define LOOP(loop, vector, lanes, function)                         \
    static void loop(void *out, const void *in, size_t count) {     \
        for (size_t i = 0; i < count / (lanes); i++)                \
            ((vector *)out)[i] = function(((const vector *)in)[i]); \
    }
#define LOOPS(name, low, high, ulp)                                     \
    LOOP(name##_floats, floats, VECTOR_BITS / 32, ON_FLOATS(name, ulp)) \
    LOOP(name##_doubles, doubles, VECTOR_BITS / 64, ON_DOUBLES(name, ulp))
FUNCTIONS_IN_SLEEF(LOOPS)

#define ROW(name, low, high, ulp) {name##_floats, name##_doubles},
loop_pair TABLE[] = {FUNCTIONS_IN_SLEEF(ROW)};
