"""The complex functions: each part against mpmath, and special values against NumPy."""

import cmath
import itertools
import math
import random

import mpmath as mp
import numpy as np
import pytest
import wick

DTYPES = ["complex64", "complex128"]
POINTS_OF_EACH_KIND = 60

# name: (the exact function, the bound on each part in ulp)
UNARY = {
    "exp": (mp.exp, 3),
    "log": (mp.log, 3),
    "log2": (lambda z: mp.log(z) / mp.ln2, 4),
    "log10": (lambda z: mp.log(z) / mp.ln10, 4),
    "log1p": (lambda z: mp.log(1 + z), 3),
    "sqrt": (mp.sqrt, 3),
    "rsqrt": (lambda z: 1 / mp.sqrt(z), 4),
    "sin": (mp.sin, 3),
    "cos": (mp.cos, 3),
    "tan": (mp.tan, 4),
    "sinh": (mp.sinh, 3),
    "cosh": (mp.cosh, 3),
    "tanh": (mp.tanh, 4),
    "asin": (mp.asin, 4),
    "acos": (mp.acos, 4),
    "atan": (mp.atan, 3),
    "asinh": (mp.asinh, 4),
    "acosh": (mp.acosh, 4),
    "atanh": (mp.atanh, 3),
    "abs": (abs, 1),
    "angle": (mp.arg, 1),
    "sgn": (mp.sign, 3),
    "reciprocal": (lambda z: 1 / z, 3),
}

# A part of these passes through zero on curves, where the bound is times its condition number.
CANCELLING = {
    "exp2": (lambda z: mp.exp(z * mp.ln2), 3),
    "expm1": (lambda z: mp.exp(z) - 1, 3),
    "sigmoid": (lambda z: 1 / (1 + mp.exp(-z)), 4),
}


def run(name, *arrays):
    return getattr(wick, name)(*map(wick.from_numpy, arrays)).numpy()


def sample_points(dtype, seed=0):
    """Points of each troublesome kind, with no part that is zero."""
    rng, limits = random.Random(seed), np.finfo(dtype)
    digits, lowest, highest = limits.nmant + 1, limits.minexp - limits.nmant, limits.maxexp

    def sized(low, high):
        return rng.choice((-1, 1)) * math.ldexp(rng.uniform(1, 1.999), rng.randrange(low, high))

    def ordinary():
        return rng.uniform(-4, 4)

    def near_one():
        return rng.choice((-1, 1)) + sized(-digits - 2, -2)

    def on_circle():
        return cmath.rect(1, sized(-digits // 2, 2))

    kinds = [
        lambda: complex(ordinary(), ordinary()),
        lambda: complex(sized(-digits, digits), sized(-digits, digits)),
        lambda: complex(sized(lowest, highest), sized(lowest, highest)),
        lambda: complex(sized(highest - 3, highest), sized(highest - 3, highest)),
        lambda: complex(sized(lowest, lowest + 40), sized(lowest, lowest + 40)),
        lambda: complex(ordinary(), sized(lowest, -5)),  # beside an axis, and so the cuts
        lambda: complex(near_one(), sized(-3 * digits, 0)),  # beside the branch points
        lambda: complex(rng.choice((-1, 1)), sized(lowest, 0)),
        lambda: complex(sized(-digits, 0), rng.randint(1, 30) * math.pi / 2),  # zeros and poles
        lambda: complex(rng.uniform(-1.5, 1.5) * highest, sized(lowest, 2)),  # e^x out of range
        on_circle,
        lambda: on_circle() - 1,
    ]
    points = [kind() for kind in kinds for _ in range(POINTS_OF_EACH_KIND)]
    points = np.array([z * 1j if rng.random() < 0.5 else z for z in points], dtype)
    return points[(points.real != 0) & (points.imag != 0)]


def precision_for(*points):
    """mpmath is accurate relative to the modulus, and some of its formulas cancel."""
    exponents = [abs(math.frexp(part)[1]) for z in points for part in (z.real, z.imag)]
    return mp.workprec(200 + 2 * sum(exponents))


def ulps(got, want, size, dtype):
    """The error in units of the spacing of numbers near `size`. Infinity counts as 2^maxexp."""
    limits = np.finfo(dtype)
    top = mp.ldexp(1, limits.maxexp)
    if math.isnan(got):
        return math.inf
    got, want = (max(-top, min(top, value)) for value in (mp.mpf(float(got)), want))
    exponent = min(mp.frexp(size)[1], limits.maxexp) - 1 if size else limits.minexp
    return float(mp.ldexp(abs(got - want), limits.nmant - max(exponent, limits.minexp)))


def sensitivities(function, points):
    """How the result moves for a relative change of each part of each argument."""
    step, centre = mp.ldexp(1, -80), function(*points)
    for i, z in enumerate(points):
        for nudge in (z.real, 1j * z.imag):
            yield (function(*points[:i], z + step * nudge, *points[i + 1 :]) - centre) / step


def assert_accurate(name, function, bound, arrays, *, normwise=False, conditioned=False):
    dtype = arrays[0].dtype
    for got, *points in zip(run(name, *arrays).tolist(), *(a.tolist() for a in arrays)):
        with precision_for(*points):
            exact = [mp.mpc(z) for z in points]
            want = function(*exact)
            if normwise and abs(want) > np.finfo(dtype).max:
                continue
            for part in (mp.re, mp.im):
                measure = abs if normwise else lambda z, part=part: abs(part(z))
                error = ulps(part(got), part(want), measure(want), dtype)
                if conditioned and error > bound:
                    error /= max(
                        1, sum(map(measure, sensitivities(function, exact))) / measure(want)
                    )
                assert error <= bound, f"{name}{tuple(points)} = {got}, not {complex(want)}"


def without_vast_exponentials(name, z):
    """Leaves out the points at which mpmath would need an exponent of over a million."""
    if name in ("sin", "cos", "tan", "sinc"):
        return z[abs(z.imag) < 1e5]
    if name in ("exp", "sinh", "cosh", "tanh", *CANCELLING):
        return z[abs(z.real) < 1e5]
    return z


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", UNARY)
def test_each_part_is_accurate(name, dtype):
    assert_accurate(name, *UNARY[name], [without_vast_exponentials(name, sample_points(dtype))])


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", CANCELLING)
def test_each_part_is_as_accurate_as_its_condition_allows(name, dtype):
    points = without_vast_exponentials(name, sample_points(dtype))
    assert_accurate(name, *CANCELLING[name], [points], conditioned=True)


def sample_pairs(dtype):
    a, b = sample_points(dtype, 1)[:600], sample_points(dtype, 2)[:600]
    return np.concatenate([a, a]), np.concatenate([b, np.random.default_rng(3).permutation(b)])


@pytest.mark.parametrize(("dtype", "bound"), [("complex64", 0.501), ("complex128", 4)])
def test_each_part_of_a_quotient_is_accurate(dtype, bound):
    a, b = sample_pairs(dtype)
    assert_accurate("div", lambda a, b: a / b, bound, [a, b])
    assert_accurate("div", lambda a, b: a / b, bound, [a[:60] * a.dtype.type(0.7), a[:60]])


@pytest.mark.parametrize("dtype", DTYPES)
def test_products_commute_and_a_norm_is_real(dtype):
    a, b = (z[:POINTS_OF_EACH_KIND] for z in sample_pairs(dtype))
    assert_accurate("mul", lambda a, b: a * b, 2, [a, b], normwise=True)
    assert np.array_equal(run("mul", a, b), run("mul", b, a))
    assert not run("mul", a, a.conj()).imag.any()


@pytest.mark.parametrize("dtype", DTYPES)
def test_powers_are_as_accurate_as_their_condition_allows(dtype):
    base, rng = sample_points(dtype), np.random.default_rng(4)
    real = rng.uniform(-4, 4, base.size)
    for exponent in (real, real + 1j * real[::-1], np.round(real**3)):
        arrays = [base, exponent.astype(dtype)]
        assert_accurate("pow", mp.power, 3, arrays, normwise=True, conditioned=True)


@pytest.mark.parametrize("dtype", DTYPES)
def test_small_whole_powers_are_exact(dtype):
    cases = [(2 + 3j, 5, 122 - 597j), (1j, 63, -1j), (1 + 1j, -4, -0.25), (-3, 3, -27), (0, 2, 0)]
    cases += [(0, 0, 1), (0, 2.5, 0), (math.inf, 0, 1), (math.inf, 1, math.inf)]
    cases += [(0, complex(math.inf, math.inf), 0)]
    base, exponent, want = (np.array(column, dtype) for column in zip(*cases))
    assert run("pow", base, exponent).tolist() == want.tolist()


@pytest.mark.parametrize("dtype", DTYPES)
def test_sinc_is_accurate(dtype):
    points = without_vast_exponentials("sinc", sample_points(dtype))
    assert_accurate("sinc", mp.sincpi, 4, [points], normwise=True)
    assert run("sinc", np.array([0, 1, -7, 2**30], dtype)).tolist() == [1, 0, 0, 0]


@pytest.mark.parametrize("dtype", DTYPES)
def test_logaddexp_is_as_accurate_as_its_condition_allows(dtype):
    def logaddexp(a, b):
        smaller, larger = (a, b) if a.real < b.real else (b, a)
        return larger + mp.log(1 + mp.exp(smaller - larger))

    a, b = sample_pairs(dtype)
    kept = (abs(a.real) < 1e5) & (abs(b.real) < 1e5)
    assert_accurate("logaddexp", logaddexp, 3, [a[kept], b[kept]], normwise=True, conditioned=True)


@pytest.mark.parametrize("dtype", DTYPES)
def test_logarithms_of_whole_powers_are_whole(dtype):
    for name, base, exponents in (("log2", 2.0, range(-140, 128)), ("log10", 10.0, range(11))):
        powers = np.array([base**n for n in exponents], dtype)
        assert run(name, powers).tolist() == list(exponents)


def special_values(dtype):
    sizes = [0, 0.5, 1, 2, 5, 1e30, math.inf]
    parts = [*sizes, *(-float(size) for size in sizes), math.nan]
    return np.array([complex(x, y) for x, y in itertools.product(parts, parts)], dtype)


def assert_same_special_values(got, want, z):
    """Annex G leaves a sign open only beside a NaN, or where an infinite angle decides it."""
    for point, ours, theirs in zip(z.tolist(), got.tolist(), want.tolist()):
        signs_are_open = cmath.isnan(point) or cmath.isnan(theirs)
        signs_are_open |= (
            math.isinf(point.real) and math.isinf(point.imag) and 0 in (theirs.real, theirs.imag)
        )
        for a, b in ((ours.real, theirs.real), (ours.imag, theirs.imag)):
            same = math.isclose(abs(a), abs(b), rel_tol=1e-6) or (math.isnan(a) and math.isnan(b))
            same &= signs_are_open or math.copysign(1, a) == math.copysign(1, b)
            assert same, f"at {point}: {ours}, not {theirs}"


CIRCULAR = ["sin", "cos", "tan", "asin", "acos", "atan"]
ANNEX_G = ["exp", "log", "log10", "sqrt", *CIRCULAR, *(name + "h" for name in CIRCULAR)]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", ANNEX_G)
def test_zeros_infinities_and_branch_cuts_follow_annex_g(name, dtype):
    z = special_values(dtype)
    with np.errstate(all="ignore"):
        want = getattr(np, "arc" + name[1:] if name[0] == "a" else name)(z)
    if name == "acosh":  # C17 defines this angle, which older libraries leave as NaN
        want[(z.real == 0) & np.isnan(z.imag)] = complex(math.nan, math.pi / 2)
    assert_same_special_values(run(name, z), want, z)


def shifted(z, amount):
    """z + amount, with the imaginary part as it was, even if that is -0."""
    result = z.copy()
    result.real += amount
    return result


def scaled(z, factor):
    return (z.view(z.real.dtype) * factor).view(z.dtype)


RELATIVES = {
    "exp2": lambda z: np.exp(scaled(z, math.log(2))),
    "expm1": lambda z: shifted(np.exp(z), -1),
    "log2": lambda z: scaled(np.log(z), 1 / math.log(2)),
    "log1p": lambda z: np.log(shifted(z, 1)),
}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", RELATIVES)
def test_special_values_follow_those_of_exp_and_log(name, dtype):
    z = special_values(dtype)
    z = z[(z != 0) & (abs(z.imag) != z.real.dtype.type(1e30))]  # the formulas lose these
    with np.errstate(all="ignore"):
        want = RELATIVES[name](z.astype("complex128")).astype(dtype)
    assert_same_special_values(run(name, z), want, z)


@pytest.mark.parametrize("dtype", DTYPES)
def test_division_by_zero_and_infinity_follows_annex_g(dtype):
    z = special_values(dtype)
    a, b = np.repeat(z, z.size), np.tile(z, z.size)
    quotient = run("div", a, b)
    assert np.isinf(quotient[np.isinf(a) & np.isfinite(b)]).all()
    assert np.isinf(quotient[np.isfinite(a) & (a != 0) & (b == 0)]).all()
    assert (quotient[np.isfinite(a) & np.isinf(b)] == 0).all()
    assert np.isnan(quotient[(np.isinf(a) & np.isinf(b)) | ((a == 0) & (b == 0))]).all()


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", [*UNARY, *CANCELLING, "sinc", "div", "pow", "logaddexp"])
def test_neighbours_do_not_change_a_result(name, dtype):
    z = np.concatenate([sample_points(dtype), special_values(dtype)])
    rng = np.random.default_rng(5)
    arrays = [rng.permutation(z) for _ in range(2 if name in ("div", "pow", "logaddexp") else 1)]
    alone = run(name, *(np.repeat(array, 16) for array in arrays))[::16]
    assert list(map(repr, run(name, *arrays).tolist())) == list(map(repr, alone.tolist()))
