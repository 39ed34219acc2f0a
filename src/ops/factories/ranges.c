/** arange, linspace and logspace. */
#include "ops/ops.h"

#include <math.h>
#include <wick/ops.h>

static bool fill_ramp(wk_ctx *c, wk_tensor *target, const wk_ramp *ramp) {
    wk_plan plan;
    // A ramp reads no tensor, so a trace can keep its result as a constant, unless a later
    // step writes to it.
    wk_recorder *recorder = c->recorder;
    c->recorder = NULL;
    const bool is_done =
        !wk_plan_init(&plan, target, NULL, 0) || wk_backend_of(target)->ramp(c, &plan, ramp);
    c->recorder = recorder;
    if (recorder && is_done) recorder->note_read(recorder, target->storage);
    return is_done && wk_ready(c);
}

static bool is_int64(const wk_number *number) { return number->kind <= WK_KIND_INT; }

static bool is_integer(const wk_number *number) { return number->kind <= WK_KIND_UINT; }

static __int128 integer_of(const wk_number *number) {
    return is_int64(number) ? (__int128)number->as.integer : (__int128)number->as.natural;
}

/** The length of an integer range, which doubles would get wrong beyond 2^53. The distance and the
 *  step have the same sign. */
static __int128 count_integers(__int128 distance, __int128 step) {
    return distance / step + (distance % step != 0);
}

static bool count_range(wk_ctx *c, const wk_number *start, const wk_number *end,
                        const wk_number *step, bool integers, int64_t *count) {
    double from = wk_number_real(start), to = wk_number_real(end), by = wk_number_real(step);
    __int128 distance = integers ? integer_of(end) - integer_of(start) : 0;
    int direction = integers ? (distance > 0) - (distance < 0) : (to > from) - (to < from);
    const char *fault = NULL;
    if (start->kind == WK_KIND_COMPLEX || end->kind == WK_KIND_COMPLEX ||
        step->kind == WK_KIND_COMPLEX)
        fault = "complex numbers have no order";
    else if (!(by > 0 || by < 0))
        fault = "the step must be a nonzero number";
    else if (!isfinite(from) || !isfinite(to))
        fault = "the bounds must be finite";
    else if (direction * by < 0)
        fault = "the step leads away from the end";

    if (!fault) {
        __int128 exact = integers ? count_integers(distance, integer_of(step)) : 0;
        double rounded = ceil(isinf(to - from) ? to / by - from / by : (to - from) / by);
        if (integers ? exact <= INT64_MAX : rounded < 0x1p63) {
            *count = integers ? (int64_t)exact : (int64_t)rounded;
            return true;
        }
        fault = "the number of elements overflows";
    }
    return wk_fail(c, WK_EVALUE, "cannot go from %s to %s by %s: %s", wk_number_text(start).chars,
                   wk_number_text(end).chars, wk_number_text(step).chars, fault);
}

wk_tensor *wk_op_arange(wk_ctx *c, const wk_number *start, const wk_number *end,
                        const wk_number *step, const wk_options *options, wk_tensor *dest) {
    if (options->dtype == WK_BOOL || wk_dtype_is_complex(options->dtype))
        return wk_fail(c, WK_EUNSUPPORTED, "not implemented for %s", wk_dtype_name(options->dtype));
    bool integers = options->dtype == WK_UINT64
                        ? is_integer(start) && is_integer(end) && is_integer(step)
                        : is_int64(start) && is_int64(end) && is_int64(step);
    int64_t count = 0;
    if (!count_range(c, start, end, step, integers, &count)) return NULL;

    wk_ramp ramp = {.is_integer = integers, .turn = count};
    if (integers) {
        ramp.integer.first = start->as.natural;
        ramp.integer.step = step->as.natural;
    } else {
        ramp.real.first = wk_number_real(start);
        ramp.real.step = wk_number_real(step);
        if (count > 1 && isinf((double)(count - 1) * ramp.real.step)) { // count from both ends
            ramp.turn = count / 2;
            ramp.real.last = fma((double)(count - 1), ramp.real.step, ramp.real.first);
        }
    }
    wk_tensor *result = wk_new_result_with(c, dest, (wk_ints){&count, 1}, options,
                                           integers ? WK_INT64 : c->default_dtype);
    return result && fill_ramp(c, result, &ramp) ? result : NULL;
}

static bool fill_evenly(wk_ctx *c, wk_tensor *target, double first, double last) {
    if (!target) return false;
    int64_t count = target->sizes[0];
    double gaps = (double)(count - 1), step = count > 1 ? (last - first) / gaps : 0;
    // The distance between two finite bounds can overflow. With only two points the step is unused.
    if (isinf(step) && isfinite(first) && isfinite(last))
        step = count > 2 ? last / gaps - first / gaps : 0;
    return fill_ramp(c, target,
                     &(wk_ramp){.turn = count > 1 ? count / 2 : 1, .real = {first, step, last}});
}

static double imaginary_part(const wk_number *number) {
    return number->kind == WK_KIND_COMPLEX ? number->as.parts[1] : 0;
}

/** Writes an end point exactly. The ramp works in doubles, which round large integers and give NaN
 *  for 0 times an infinite step. */
static bool set_end(wk_ctx *c, wk_tensor *target, int64_t index, const wk_number *value) {
    wk_tensor *element = wk_op_select(c, target, 0, index), *number = wk_number_tensor(c, value);
    return number && wk_run_copy(c, element, number);
}

/** The dtype of a result between these bounds; WK_NO_DTYPE and an error if there is none. */
static wk_dtype spaced_dtype(wk_ctx *c, const wk_number *start, const wk_number *end,
                             wk_dtype asked) {
    bool is_complex = start->kind == WK_KIND_COMPLEX || end->kind == WK_KIND_COMPLEX;
    if (is_complex && asked && !wk_dtype_is_complex(asked))
        wk_report(c, WK_EDTYPE, "complex bounds need a complex dtype, not %s",
                  wk_dtype_name(asked));
    if (asked == WK_BOOL) wk_report(c, WK_EUNSUPPORTED, "not implemented for bool");
    if (!wk_ready(c)) return WK_NO_DTYPE;
    return asked ? asked : wk_number_default_dtype(c, is_complex ? WK_COMPLEX : WK_FLOATING);
}

wk_tensor *wk_op_linspace(wk_ctx *c, const wk_number *start, const wk_number *end, int64_t steps,
                          const wk_options *options, wk_tensor *dest) {
    if (steps < 0)
        return wk_fail(c, WK_EVALUE, "the number of steps cannot be negative: %" PRId64, steps);
    wk_dtype usual = spaced_dtype(c, start, end, options->dtype);
    if (!usual) return NULL;
    wk_tensor *result = wk_new_result_with(c, dest, (wk_ints){&steps, 1}, options, usual);
    if (!result ||
        !fill_evenly(c, wk_op_real(c, result), wk_number_real(start), wk_number_real(end)))
        return NULL;
    if (wk_dtype_is_complex(result->dtype) &&
        !fill_evenly(c, wk_op_imag(c, result), imaginary_part(start), imaginary_part(end)))
        return NULL;
    if (steps > 0 && !set_end(c, result, 0, start)) return NULL;
    return steps < 2 || set_end(c, result, -1, end) ? result : NULL;
}

wk_tensor *wk_op_logspace(wk_ctx *c, const wk_number *start, const wk_number *end, int64_t steps,
                          double base, const wk_options *options) {
    wk_dtype dtype = spaced_dtype(c, start, end, options->dtype);
    if (!dtype) return NULL;
    const wk_backend *backend = wk_backend_for(c, options->device);
    if (!backend) return NULL;
    wk_options wide = *options; // an error in the exponent is magnified in the power
    wide.dtype = wk_widest_float(backend);
    if (wk_dtype_is_complex(dtype)) wide.dtype = wk_complex_dtype(wide.dtype);
    wk_tensor *powers = wk_op_linspace(c, start, end, steps, &wide, NULL);
    return wk_to_dtype(c, wk_pow(c, wk_float(c, base), powers, WK_OUT(powers)), dtype);
}
