/** Choosing an instruction set, once for the process. */
#include "base/platform.h"
#include "base/threads.h"
#include "cpu/attention/kernels.h"
#include "cpu/conv/kernels.h"
#include "cpu/fourier/kernels.h"
#include "cpu/indexing/kernels.h"
#include "cpu/kernels.h"
#include "cpu/linalg/kernels.h"
#include "cpu/lowbit/kernels.h"
#include "cpu/matmul/kernels.h"
#include "cpu/nn/kernels.h"
#include "cpu/random/kernels.h"
#include "cpu/reduction/kernels.h"
#include "cpu/sorting/kernels.h"
#include "tensor/generated/kernels.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <wick/runtime.h>

static wk_loop loops[WK_KERNEL_COUNT][WK_DTYPE_END];
static struct wk_reduction_kernels reduction_kernels;
static struct wk_sorting_kernels sorting_kernels;
static struct wk_indexing_kernels indexing_kernels;
static struct wk_random_kernels random_kernels;
static struct wk_lowbit_kernels lowbit_kernels;
static struct wk_matmul_kernels matmul_kernels;
static struct wk_nn_kernels nn_kernels;
static struct wk_conv_kernels conv_kernels;
static struct wk_attention_kernels attention_kernels;
static struct wk_linalg_kernels linalg_kernels;
static struct wk_fourier_kernels fourier_kernels;
static wk_cpu_kernels kernels = {
    .pointwise = loops,
    .reduction = &reduction_kernels,
    .sorting = &sorting_kernels,
    .indexing = &indexing_kernels,
    .random = &random_kernels,
    .lowbit = &lowbit_kernels,
    .matmul = &matmul_kernels,
    .nn = &nn_kernels,
    .conv = &conv_kernels,
    .attention = &attention_kernels,
    .linalg = &linalg_kernels,
    .fourier = &fourier_kernels,
};
static atomic_bool chosen;

static const wk_cpu_isa *usable_isa(size_t index) {
    for (const wk_cpu_isa *isa = wk_cpu_isas; isa->name; isa++)
        if (wk_processor_runs(isa->name) && index-- == 0) return isa;
    return NULL;
}

static void choose(void) {
    const char *asked = getenv("WICK_ISA");
    const wk_cpu_isa *choice = usable_isa(0);
    for (const wk_cpu_isa *isa = choice; asked && isa->name; isa++)
        if (!strcmp(isa->name, asked) && wk_processor_runs(asked)) choice = isa;
    kernels.isa = choice->name;
    choice->register_kernels(&kernels);
    atomic_store_explicit(&chosen, true, memory_order_release);
}

const wk_cpu_kernels *wk_cpu_best_kernels(void) {
    static wk_once_flag once = WK_ONCE_INITIALIZER;
    if (!atomic_load_explicit(&chosen, memory_order_acquire)) wk_call_once(&once, choose);
    return &kernels;
}

const char *wk_isa(void) { return wk_cpu_best_kernels()->isa; }

const char *wk_isa_at(size_t index) {
    const wk_cpu_isa *isa = usable_isa(index);
    return isa ? isa->name : NULL;
}
