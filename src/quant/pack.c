/** Packing values of a few bits: buffers, and tensors. */
#include "quant/quant.h"

#include <stdalign.h>
#include <string.h>

typedef struct {
    uint8_t *target;
    const uint8_t *source;
    size_t count; // of values
    int bits, lanes;
    bool is_signed, unpacks;
} packing;

static const double NS_PER_VALUE = 0.02; // an estimate, which decides how many threads are used

enum { STAGED_STEPS = WK_STAGE_BYTES / WK_PACKING_STEP };

static int64_t smallest_block(int64_t bits) { return bits == 4 ? 2 : bits % 2 ? 8 : 4; }

static bool is_block(int64_t bits, int64_t block) {
    return block >= smallest_block(bits) && block <= 128 && !(block & (block - 1));
}

/** How many of the smallest blocks a block interleaves: 16 or 8 if it holds that many, and
 *  otherwise 1. */
static int lanes_of(int bits, int block) {
    int lanes = block >> __builtin_ctzll((uint64_t)smallest_block(bits));
    return lanes >= 16 ? 16 : lanes == 8 ? 8 : 1;
}

static void run_steps(const packing *job, uint8_t *target, const uint8_t *source, size_t steps) {
    const struct wk_lowbit_kernels *kernels = wk_lowbit();
    if (!job->is_signed) {
        (job->unpacks ? kernels->unpack : kernels->pack)(target, source, steps, job->bits,
                                                         job->lanes);
        return;
    }
    alignas(WK_CACHE_LINE) uint8_t stage[WK_STAGE_BYTES];
    uint8_t offset = (uint8_t)(1 << (job->bits - 1));
    for (size_t done = 0, now; done < steps; done += now) {
        now = steps - done < STAGED_STEPS ? steps - done : STAGED_STEPS;
        size_t values = done * WK_PACKING_STEP, bytes = values / 8 * (size_t)job->bits;
        if (job->unpacks) {
            kernels->unpack(stage, source + bytes, now, job->bits, job->lanes);
            kernels->add_to_bytes(target + values, stage, now, (uint8_t)-offset);
        } else {
            kernels->add_to_bytes(stage, source + values, now, offset);
            kernels->pack(target + bytes, stage, now, job->bits, job->lanes);
        }
    }
}

/** Packs or unpacks a range of steps of WK_PACKING_STEP values. The last step may be short. */
static void run_range(void *argument, int64_t begin, int64_t end) {
    const packing *job = argument;
    size_t packed_step = WK_PACKING_STEP / 8 * (size_t)job->bits;
    size_t in = job->unpacks ? packed_step : WK_PACKING_STEP;
    size_t out = job->unpacks ? WK_PACKING_STEP : packed_step;
    size_t first = (size_t)begin, whole = job->count / WK_PACKING_STEP;
    size_t last = (size_t)end < whole ? (size_t)end : whole;
    run_steps(job, job->target + first * out, job->source + first * in, last - first);
    if ((size_t)end == last) return;

    uint8_t source[WK_PACKING_STEP] = {0}, target[WK_PACKING_STEP];
    size_t rest = job->count % WK_PACKING_STEP;
    memcpy(source, job->source + whole * in, rest * in / WK_PACKING_STEP);
    run_steps(job, target, source, 1);
    memcpy(job->target + whole * out, target, rest * out / WK_PACKING_STEP);
}

static bool run_on_buffers(void *target, const void *source, size_t count, int bits, int block,
                           bool is_signed, bool unpacks) {
    if (bits < 1 || bits > 7 || !is_block(bits, block) || count & (size_t)(block - 1)) return false;
    if (!count) return true;
    if (!target || !source) return false;
    packing job = {target, source, count, bits, lanes_of(bits, block), is_signed, unpacks};
    run_range(&job, 0, wk_divide_up((int64_t)count, WK_PACKING_STEP));
    return true;
}

bool wk_pack_uint8(uint8_t *packed, const uint8_t *values, size_t count, int32_t bits,
                   int32_t block) {
    return run_on_buffers(packed, values, count, bits, block, false, false);
}

bool wk_unpack_uint8(uint8_t *values, const uint8_t *packed, size_t count, int32_t bits,
                     int32_t block) {
    return run_on_buffers(values, packed, count, bits, block, false, true);
}

bool wk_pack_int8(uint8_t *packed, const int8_t *values, size_t count, int32_t bits,
                  int32_t block) {
    return run_on_buffers(packed, values, count, bits, block, true, false);
}

bool wk_unpack_int8(int8_t *values, const uint8_t *packed, size_t count, int32_t bits,
                    int32_t block) {
    return run_on_buffers(values, packed, count, bits, block, true, true);
}

static bool check_packing(wk_ctx *c, const wk_tensor *self, int64_t bits, int64_t block,
                          bool unpacks) {
    if (bits < 1 || bits > 7)
        return wk_fail(c, WK_EARGUMENT, "bits must be from 1 to 7, not %" PRId64, bits);
    if (!is_block(bits, block))
        return wk_fail(c, WK_EARGUMENT,
                       "at %" PRId64 " bits, block must be a power of two from %" PRId64
                       " to 128, not %" PRId64,
                       bits, smallest_block(bits), block);
    if (self->dtype != WK_UINT8 && self->dtype != WK_INT8)
        return wk_fail(c, WK_EDTYPE, "needs uint8 or int8, not %s", wk_dtype_name(self->dtype));
    int64_t unit = unpacks ? block * bits / 8 : block;
    if (self->ndim && self->sizes[self->ndim - 1] % unit == 0) return true;
    return wk_fail(c, WK_ESHAPE,
                   "the last size of shape %s is no whole number of blocks of %" PRId64 " %s",
                   wk_shape_text(self).chars, unit, unpacks ? "bytes" : "values");
}

bool wk_check_codes(wk_ctx *c, wk_tensor *self, int64_t bits, const char *name) {
    if (!wk_tensor_numel(self)) return true;
    bool is_signed = self->dtype == WK_INT8;
    int64_t first = is_signed ? -(1 << (bits - 1)) : 0, last = first + (1 << bits) - 1;
    int64_t min_code = is_signed ? wk_item_int(c, wk_min(c, self)) : 0;
    int64_t max_code = wk_item_int(c, wk_max(c, self));
    if (min_code >= first && max_code <= last) return wk_ready(c);
    return wk_fail(c, WK_EVALUE,
                   "the %s %" PRId64 " is out of the range of %" PRId64 " bits, %" PRId64
                   " to %" PRId64,
                   name, min_code < first ? min_code : max_code, bits, first, last);
}

static wk_tensor *run_on_tensor(wk_ctx *c, wk_tensor *self, int64_t bits, int64_t block,
                                bool unpacks) {
    if (!check_packing(c, self, bits, block, unpacks) ||
        !(self = wk_dense_as(c, self, self->dtype)) ||
        (!unpacks && !wk_check_codes(c, self, bits, "value")))
        return NULL;
    wk_shape shape = wk_shape_of(self);
    int64_t *length = &shape.sizes[shape.ndim - 1], bytes = block * bits / 8;
    if (__builtin_mul_overflow(*length / (unpacks ? bytes : block), unpacks ? block : bytes,
                               length))
        return wk_fail(c, WK_ESHAPE, "the number of values overflows");
    wk_tensor *result = wk_empty(c, shape.sizes, (size_t)shape.ndim, WK_DTYPE(self->dtype));
    if (!result || !wk_tensor_numel(result)) return result;

    int64_t count = wk_tensor_numel(unpacks ? result : self);
    packing job = {(uint8_t *)wk_tensor_data(result),
                   (const uint8_t *)wk_tensor_data(self),
                   (size_t)count,
                   (int)bits,
                   lanes_of((int)bits, (int)block),
                   self->dtype == WK_INT8,
                   unpacks};
    wk_quant_run(c, self, wk_divide_up(count, WK_PACKING_STEP), NS_PER_VALUE * (double)count,
                 run_range, &job);
    return result;
}

wk_tensor *wk_op_pack(wk_ctx *c, wk_tensor *values, int64_t bits, int64_t block) {
    return run_on_tensor(c, values, bits, block, false);
}

wk_tensor *wk_op_unpack(wk_ctx *c, wk_tensor *packed, int64_t bits, int64_t block) {
    return run_on_tensor(c, packed, bits, block, true);
}
