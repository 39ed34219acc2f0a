/** The forward recursion of connectionist temporal classification, with a state in each lane. */
#include "cpu/nn/layers.h"
#include "cpu/pointwise/kernels/loops.h"
#include "simd/partial_stores.h"
#include "vmath/exp.h"
#include "vmath/log1p.h"

/** log(e^a + e^b + e^c). */
WK_INLINE vec log_of_sum(vec a, vec b, vec c) {
    const mask first = vlt(a, b);
    const vec high = vselect(first, b, a), low = vselect(first, a, b);
    const mask second = vlt(high, c);
    const vec top = vselect(second, c, high), middle = vselect(second, high, c);
    const vec shift = vselect(visinf(top), splat(0), top);
    return top + vlog1p(vexp(low - shift) + vexp(middle - shift));
}

/** The sequences take each step together, so that none waits for its own last results. */
static void ctc_alphas(void *context, int64_t begin, int64_t end) {
    const wk_layer_job *job = context;
    const wk_ctc_problem *p = (const wk_ctc_problem *)job->problem;
    const int64_t states = p->states, pitch = WK_CTC_MARGIN + states;
    for (int64_t t = 0; t < p->steps; t++) {
        for (int64_t i = begin; i < end; i++) {
            const int64_t row = t * p->batch + i;
            const T *emissions = (const T *)job->operands[WK_CTC_EMISSIONS] + row * states;
            const T *penalties = (const T *)job->operands[WK_CTC_PENALTIES] + i * states;
            T *before = (T *)job->operands[WK_CTC_ALPHAS] + row * pitch + WK_CTC_MARGIN;
            T *after = before + p->batch * pitch;
            for (int64_t s = 0; s < states; s += LANES) {
                const int64_t n = wk_imin(LANES, states - s);
                const vec skips = vload_first(before + s - 2, n) + vload_first(penalties + s, n);
                const vec sums =
                    log_of_sum(vload_first(before + s, n), vload_first(before + s - 1, n), skips);
                vstore_first(after + s, sums + vload_first(emissions + s, n), n);
            }
        }
    }
}

void WK_REGISTER(wk_cpu_kernels *kernels) { kernels->nn->ctc_alphas[WK_T_DTYPE] = ctc_alphas; }
