/** The last steps of a channels-last convolution, while its results are in registers. */
#pragma once

#include "cpu/conv/kernels.h"
#include "simd/partial.h"

/** `offset` is that of the first lane in the output. NaN is kept. */
WK_INLINE vec with_epilogue(const wk_conv_job *job, vec results, int64_t offset, int64_t lanes) {
    if (!job->has_epilogue) return results;
    if (job->residual) results += vload_first((const T *)job->residual + offset, lanes);
    return vclamp(results, splat((T)job->low), splat((T)job->high));
}
