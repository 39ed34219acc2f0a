/** Conversions between any two dtypes, chained from the direct ones of cpu/copy/kernels/cast.c. */
#include "cpu/primitives.h"

#include <stdalign.h>

/** The dtype to go through, where there is no direct conversion. */
static wk_dtype stepping_stone(wk_dtype from, wk_dtype to) {
    if (wk_is_half(from)) return WK_FLOAT32;
    if (wk_category_of(from) == WK_COMPLEX) return wk_part_dtype(from);
    return wk_is_half(to) ? WK_FLOAT32 : wk_part_dtype(to);
}

static WK_NOINLINE void cast_in_two_steps(const wk_cpu_kernels *kernels, wk_dtype to, char *target,
                                          wk_dtype from, const char *source, int64_t count) {
    alignas(WK_CACHE_LINE) char between[WK_STAGE_BYTES / 2];
    wk_dtype via = stepping_stone(from, to);
    wk_cast first_step = wk_is_half(to) && kernels->to_odd_float[from] ? kernels->to_odd_float[from]
                                                                       : kernels->casts[from][via];
    const int64_t block = sizeof between / sizeof(double);
    for (int64_t done = 0; done < count; done += block) {
        int64_t now = count - done < block ? count - done : block;
        first_step(between, source + done * wk_item_size(from), now);
        wk_cpu_cast(kernels, to, target + done * wk_item_size(to), via, between, now);
    }
}

void wk_cpu_cast(const wk_cpu_kernels *kernels, wk_dtype to, void *target, wk_dtype from,
                 const void *source, int64_t count) {
    wk_cast direct = kernels->casts[from][to];
    if (direct)
        direct(target, source, count);
    else
        cast_in_two_steps(kernels, to, target, from, source, count);
}
