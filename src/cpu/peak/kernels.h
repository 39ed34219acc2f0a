/** The plainest loops that reach a processor's limits. */
#pragma once

#include "cpu/kernels.h"

enum { WK_READ_GRANULE = 4096 };

struct wk_peak_kernels {
    /** Takes `steps` steps of independent multiply-adds, and returns their float32 operations. */
    double (*multiply_add)(int64_t steps);

    /** Reads a multiple of WK_READ_GRANULE bytes. */
    void (*read)(const char *data, size_t size);
};

/** Set once wk_cpu_best_kernels has been called. */
extern struct wk_peak_kernels wk_cpu_peak_kernels;
