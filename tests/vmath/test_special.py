"""Powers and special functions: the error bounds that src/vmath states, and special values."""

import math

import mpmath
import numpy as np
import pytest
import scipy.special
import wick
from float_formats import (
    FORMATS,
    assert_identical,
    call,
    edge_pairs,
    edge_values,
    magnitudes,
    rounded,
    signed,
    tensor_of,
    ulp_errors,
    values_of,
)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, on the references

INTEGERS = [f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)]


def sinc(x):
    nearest = np.round(x)
    return np.where(x == 0, 1, np.sin(np.pi * (x - nearest)) / np.pi / x * (1 - nearest % 2 * 2))


def logit(x):
    return np.where(x < 0.25, np.log(x / (1 - x)), 2 * np.arctanh(2 * x - 1))


def digamma(x):
    reflected = scipy.special.digamma(1 - x) - np.pi / np.tan(np.pi * (x - np.round(x)))
    return np.where(x < 0, np.where(x % 1 == 0, np.nan, reflected), scipy.special.digamma(x))


def lgamma(x):
    return np.where(abs(x) < 2.0**-60, -np.log(abs(x)), scipy.special.gammaln(x))


def logaddexp(x, y):
    return max(x, y) + mpmath.log1p(mpmath.exp(max(-abs(x - y), -9999)))


# A reference in float64, one in any precision, and the bounds in ulps for float32 and float64.
FUNCTIONS = {
    "pow": (np.power, mpmath.power, 1, 1),
    "atan2": (np.arctan2, mpmath.atan2, 1, 1),
    "hypot": (np.hypot, mpmath.hypot, 1, 1),
    "logaddexp": (np.logaddexp, logaddexp, 3, 3),
    "xlogy": (scipy.special.xlogy, lambda x, y: x * mpmath.log(y), 1, 1),
    "logit": (logit, lambda x: mpmath.log(x / (1 - x)), 2, 2),
    "sinc": (sinc, mpmath.sincpi, 3, 3),
    "erfinv": (scipy.special.erfinv, mpmath.erfinv, 0.6, 0.6),
    "lgamma": (lgamma, lambda x: mpmath.loggamma(x).real, 1, 1),
    "digamma": (digamma, mpmath.digamma, 3, 3),
}
BINARY = ["pow", "atan2", "hypot", "logaddexp", "xlogy"]


def samples(name, dtype, count, seed=0):
    """Inputs from the whole range, from everyday sizes, and from where the function is hard."""
    generator = np.random.default_rng(seed)
    bits, lowest, highest = FORMATS[dtype]

    def uniform(low, high):
        return generator.uniform(low, high, count)

    def anywhere():
        return signed(generator, magnitudes(generator, dtype, count))

    tiny = signed(generator, 2 ** uniform(-bits, -1))
    if name == "pow":
        x = rounded(np.concatenate([abs(anywhere()), uniform(0.8, 2), 1 + tiny]), dtype)
        y = generator.uniform(lowest - bits - 1, highest + 2, len(x)) / np.log2(x)
        parts = [(x, y), (uniform(0, 9), uniform(-4, 4)), (uniform(-3, 0), uniform(-30, 30) // 1)]
    elif name in BINARY:
        x = anywhere()
        parts = [(x, anywhere()), (x, x * uniform(-2, 2)), (uniform(-9, 9), uniform(-9, 9))]
        parts += [(tiny, uniform(-30, 0))]
    elif name in ("logit", "erfinv"):
        parts = [(x,) for x in (anywhere(), uniform(-1, 1), uniform(0, 1), 0.5 + tiny, 1 - tiny)]
    else:
        near = uniform(-6, 4) // 1 + tiny
        spans = (uniform(0, 2.5), uniform(-9, 9), uniform(-200, 200), 1.4616321 + tiny)
        parts = [(x,) for x in (anywhere(), near, *spans)]
    return [rounded(np.concatenate(column), dtype) for column in zip(*parts)]


def reference(name, dtype, inputs):
    """The exact results as a float64 and what that lacks, in its ulps."""
    quick, precise, *_ = FUNCTIONS[name]
    high = quick(*inputs)
    low = np.zeros_like(high)
    if dtype == "float64":
        with mpmath.workprec(150):
            for i in np.flatnonzero(np.isfinite([high, *inputs]).all(0) & np.all(inputs, 0)):
                exact = precise(*(mpmath.mpf(x[i]) for x in inputs))
                high[i] = float(exact)
                low[i] = float((exact - high[i]) / math.ulp(high[i]))
    return high, low


def least_size(name, inputs):
    """Where terms cancel, the error is in the ulps of the largest and not of the result."""
    x = inputs[0]
    if name == "logaddexp":
        return np.log1p(np.exp(-abs(x - inputs[1])))
    if name == "lgamma":
        return np.where(x < 0, np.clip(lgamma(1 - x), 1, 32), 0)
    if name == "digamma":
        terms = [np.ones_like(x), digamma(1 - x), abs(digamma(x) - digamma(1 - x))]
        return np.where(x < 0, np.max(terms, 0), 0)
    return 0


def errors_of(name, dtype, inputs):
    high, low = reference(name, dtype, inputs)
    return ulp_errors(call(name, dtype, *inputs), high, dtype, low, least_size(name, inputs))


@pytest.mark.parametrize("dtype", FORMATS)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_error_is_within_its_bound(name, dtype):
    inputs = samples(name, dtype, 300 if dtype == "float64" else 30_000)
    errors = errors_of(name, dtype, inputs)
    bound = dict(zip(("float32", "float64"), FUNCTIONS[name][2:])).get(dtype, 0.501)
    assert errors.max() <= bound, [x[errors.argmax()].hex() for x in inputs]


def assert_special_values(got, want, dtype, *inputs):
    special = (want == 0) | (abs(want) == 1) | ~np.isfinite(want)
    assert_identical(got[special], want[special], *(x[special] for x in inputs))
    assert ulp_errors(got, want, dtype).max() <= 4


@pytest.mark.parametrize("dtype", FORMATS)
@pytest.mark.parametrize("name", ["pow", "atan2", "hypot", "logaddexp", "xlogy"])
def test_special_pairs(name, dtype):
    x, y = edge_pairs(dtype)
    want = FUNCTIONS[name][0](x, y) + (0.0 if name == "logaddexp" else -0.0)
    assert_special_values(call(name, dtype, x, y), want, dtype, x, y)


@pytest.mark.parametrize("dtype", FORMATS)
def test_special_values(dtype):
    inf, nan = math.inf, math.nan
    x = np.array([0, -0.0, 1, -1, 2, -2, inf, -inf, nan])
    for name, want in {
        "logit": [-inf, -inf, inf, nan, nan, nan, nan, nan, nan],
        "sinc": [1, 1, 0, 0, 0, 0, nan, nan, nan],
        "erfinv": [0, -0.0, inf, -inf, nan, nan, nan, nan, nan],
        "lgamma": [inf, inf, 0, inf, 0, inf, inf, inf, nan],
        "digamma": [-inf, inf, -np.euler_gamma, nan, 1 - np.euler_gamma, nan, inf, nan, nan],
    }.items():
        assert_special_values(call(name, dtype, x), np.array(want), dtype, x)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_result_does_not_depend_on_its_neighbours(name, dtype):
    inputs = samples(name, dtype, 1000)
    order = np.random.default_rng(1).permutation(len(inputs[0]))
    shuffled = [x[order] for x in inputs]
    assert_identical(call(name, dtype, *shuffled), call(name, dtype, *inputs)[order], *shuffled)


@pytest.mark.parametrize("dtype", FORMATS)
@pytest.mark.parametrize("exponent", [0, 1, 2, 3, 4, 5, 0.5, -0.5, 1.5, -1, -2])
def test_a_number_as_the_exponent(exponent, dtype):
    x = edge_values(dtype)
    want = np.power(x, np.full_like(x, exponent))
    assert_special_values(values_of(wick.pow(tensor_of(x, dtype), exponent)), want, dtype, x)

    x = abs(samples("sinc", dtype, 100 if dtype == "float64" else 10_000)[0])
    high, low = reference("pow", dtype, [x, np.full_like(x, exponent)])
    powers = wick.pow(tensor_of(x, dtype), exponent)
    errors = ulp_errors(values_of(powers), high, dtype, low)
    assert errors.max() <= (1 if dtype in ("float32", "float64") else 0.501)
    for i in range(0, len(x), len(x) // 50):
        alone = wick.pow(tensor_of(x[i], dtype), exponent)
        assert_identical(values_of(alone), values_of(powers[i]))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_powers_that_are_floats_are_exact(dtype):
    pairs = [(x, y) for x in range(-99, 100) for y in range(54) if abs(x**y) < 2**24]
    x, y = zip(*pairs)
    assert call("pow", dtype, x, y).tolist() == [x**y for x, y in pairs]
    y = np.arange(-149.0, 128)
    assert_identical(values_of(wick.pow(2, tensor_of(y, dtype))), 2**y)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_powers_wrap(dtype):
    generator, limits = np.random.default_rng(2), np.iinfo(dtype)
    x, y = generator.integers(limits.min, limits.max, (2, 2000), dtype, endpoint=True)
    x[::3] = generator.integers(-3, 4, len(x[::3])).astype(dtype)
    y[:1000] %= 70

    def power(base, n):
        value = pow(base, n, 2**limits.bits) if n >= 0 else base ** (n % 2) * (abs(base) == 1)
        return (value - limits.min) % 2**limits.bits + limits.min

    got = wick.pow(wick.from_numpy(x), wick.from_numpy(y))
    assert got.tolist() == list(map(power, x.tolist(), y.tolist()))
    for n in (0, 1, 2, 3, 39, limits.max):
        assert wick.pow(wick.from_numpy(x), n).tolist() == [power(base, n) for base in x.tolist()]
    for n in (-1, 2**limits.bits):
        with pytest.raises((RuntimeError, OverflowError)):
            wick.pow(wick.from_numpy(x), n)


def test_float_power_computes_in_float64():
    x = wick.tensor([3, 10], dtype=wick.int8)
    assert wick.float_power(x, 22).tolist() == [3.0**22, 1e22]
    assert wick.float_power(2, x).dtype == wick.float_power(x, x).dtype == wick.float64
    with pytest.raises(RuntimeError, match="float64"):
        wick.ones(2).float_power_(2)


@pytest.mark.parametrize("dtype", FORMATS)
def test_logit_clamps_both_ends_alike(dtype):
    x = tensor_of([-1, 0, 0.25, 1, 2, math.nan], dtype)
    end = math.log(2.0**60)
    want = np.array([-end, -end, -math.log(3), end, end, math.nan])
    assert ulp_errors(values_of(wick.logit(x, 2.0**-60)), want, dtype).max() <= 1


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("name", ["nextafter", "copysign"])
def test_exact_functions_agree_with_numpy(name, dtype):
    x, y = edge_pairs(dtype)
    # Of two zeros C gives the second, and NumPy's float16 does not.
    want = np.where(x == y, y, getattr(np, name)(x.astype(dtype), y.astype(dtype)))
    assert_identical(call(name, dtype, x, y), want, x, y)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_nextafter_visits_every_16_bit_float(dtype):
    patterns = wick.arange(2**15, dtype=wick.int16).view(getattr(wick, dtype))
    ladder = values_of(patterns)[~np.isnan(values_of(patterns))]
    for sign in (1, -1):
        lower, upper = sign * ladder[:-1], sign * ladder[1:]
        assert_identical(call("nextafter", dtype, lower, sign * math.inf), upper)
        assert_identical(call("nextafter", dtype, upper, -sign * math.inf), lower)


@pytest.mark.parametrize("value", [5.9, 5.9375, 6, 1e300, math.inf, -6, -math.inf, math.nan])
def test_erf_far_out_is_the_same_among_any_neighbours(value):
    alike = wick.full((64,), value, dtype=wick.float64)
    mixed = alike.clone()
    mixed[1::2] = 0.5
    for x in (alike, mixed):
        assert repr(x.erf()[0].item()) == repr(math.erf(value))
