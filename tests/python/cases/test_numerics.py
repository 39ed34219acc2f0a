"""Numerical corner cases. Expected values come from exact or 300-bit arithmetic."""

import itertools
import math
import os
from fractions import Fraction

import mpmath
import pytest

mp = mpmath.mp.clone()
mp.prec = 300

INF = math.inf
N = 67  # covers whole SIMD blocks of any width and leaves a ragged end

# dtype name: (significand bits, exponent of the smallest normal, of the largest)
FORMATS = {
    "float16": (11, -14, 15),
    "bfloat16": (8, -126, 127),
    "float32": (24, -126, 127),
    "float64": (53, -1022, 1023),
}


def real(x):
    return mp.mpf(x.numerator) / x.denominator if isinstance(x, Fraction) else mp.mpf(x)


def spacing(x, name):
    bits, low, _ = FORMATS[name]
    exponent = max(mp.frexp(x)[1] - 1, low) if x else low
    return mp.ldexp(1, exponent - bits + 1)


def nearest(x, name):
    """x rounded once to the named format, as a Python float."""
    x = real(x)
    if not mp.isfinite(x):
        return float(x)
    step = spacing(x, name)
    x = mp.nint(x / step) * step
    if abs(x) >= mp.ldexp(1, FORMATS[name][2] + 1):
        return INF if x > 0 else -INF
    return float(x)


def flat(x):
    return [v for item in x for v in flat(item)] if isinstance(x, list) else [x]


def check(got, want, name, ulps=2, note=""):
    """Every number in got is within ulps of want; with ulps=0 it is want rounded once."""
    want = real(want)
    best = nearest(want, name)
    values = set(flat(got))
    assert values
    for value in values:
        ok = value == best
        if not ok and math.isfinite(best) and math.isfinite(value):
            ok = abs(value - want) <= ulps * spacing(want, name)
        assert ok, f"{note} {name}: got {value!r}, right {best!r}"


def run_of(T, value, name):
    return T.tensor([value] * N, dtype=getattr(T, name))


def check_unary(T, op, name, inputs, ulps=2):
    for value in inputs:
        x = run_of(T, value, name)
        want = getattr(mp, op)(x[0].item())
        check(getattr(T, op)(x).tolist(), want, name, ulps, f"{op}({value})")


# Position in the tensor


def test_pointwise_result_does_not_depend_on_position(T):
    """An element gives the same bits alone as it does inside a long tensor."""
    x = T.tensor([0.037 * i - 4.1 for i in range(256)], dtype=T.float32)
    for op in ("sigmoid", "sinh", "cosh", "exp", "tanh", "sin", "erf"):
        together = getattr(T, op)(x).tolist()
        alone = [getattr(T, op)(x[i]).item() for i in range(256)]
        assert [(op, a, b) for a, b in zip(together, alone) if a != b] == []


# Real functions at the ends of their range


def test_sinh_is_finite_up_to_its_own_overflow(T):
    """sinh stays finite in the band where exp has overflowed but half of it has not."""
    check_unary(T, "sinh", "float32", [88.0, 89.25, -89.25, 89.5])
    check_unary(T, "sinh", "float64", [709.5, 710.25, -710.25, 710.5])


def test_trig_of_huge_arguments(T):
    """sin, cos and tan keep full accuracy however large the angle."""
    for op in ("sin", "cos", "tan"):
        check_unary(T, op, "float32", [2.0**23 + 1, 7e8, -3e10, 5e21, 3.3e38])
        check_unary(T, op, "float64", [4e15, 1e22, -7e150, 6381956970095103 * 2.0**797])


def test_float64_functions_have_float64_accuracy_and_range(T):
    """Double-precision exp, sin, cos and erf do not inherit single-precision limits."""
    check_unary(T, "exp", "float64", [0.3, 95.0, 709.78, 709.79, -300.0, -740.0])
    for op in ("sin", "cos", "erf"):
        check_unary(T, op, "float64", [1e-4, 0.7, 1.5707, -2.9])


def test_expm1_and_exp_at_both_ends(T):
    """expm1 settles at -1 and exp fades through the subnormals; both overflow to inf."""
    for op in ("expm1", "exp"):
        check_unary(T, op, "float32", [-300.0, -100.0, -88.5, 1e-9, 88.72, 88.73, 300.0])


# Division, remainders and powers


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_most_negative_integer_divided_by_minus_one_does_not_crash(T):
    """The one overflowing integer quotient wraps or raises; it never kills the process."""
    for mode, bits in itertools.product(("floor", "trunc"), (32, 64)):
        low = -(2 ** (bits - 1))
        a, b = run_of(T, low, f"int{bits}"), run_of(T, -1, f"int{bits}")
        child = os.fork()
        if child == 0:
            code = 1
            try:
                code = int(T.div(a, b, rounding_mode=mode).tolist() != [low] * N)
            except (RuntimeError, OverflowError):
                code = 0
            finally:
                os._exit(code)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 0, (mode, bits)


# Ranges


def test_int64_arange_matches_python_range(T):
    """Integer arange has exactly the length and values of range, also above 2**53."""
    step = 2**55 + 3
    for args in (
        (0, 90 * step, step),
        (0, 90 * step + 1, step),
        (2**60 + 1, 2**60 + 40, 1),
        (2**60 + 40, 2**60, -3),
    ):
        assert T.arange(*args, dtype=T.int64).tolist() == list(range(*args)), args


def test_linspace_is_exact_on_a_representable_grid(T):
    """linspace returns its end points exactly, and every point when all are representable."""
    got = T.linspace(0, 3 * 5999, 6000, dtype=T.float32).tolist()
    assert got == list(range(0, 18000, 3))
    for name in FORMATS:
        got = T.linspace(-0.3, 0.7, N, dtype=getattr(T, name)).tolist()
        assert (got[0], got[-1]) == (nearest(-0.3, name), nearest(0.7, name))


# Overlap and output layout


def test_in_place_add_of_own_transpose(T):
    """Adding a matrix's transpose to it in place reads the values from before the write."""
    for columns in (4, 3):
        x = T.arange(3 * columns).reshape(3, columns)[:, :3]
        x += x.t()
        assert x.tolist() == [[(columns + 1) * (i + j) for j in range(3)] for i in range(3)]


def test_writing_to_an_expanded_tensor_raises(T):
    """An output whose elements share one address is refused and left untouched."""
    base = T.tensor([0.5])
    for write in (lambda y: y.sin_(), lambda y: y.add_(1), lambda y: T.exp(T.ones(4), out=y)):
        with pytest.raises(RuntimeError):
            write(base.expand(4))
    assert base.tolist() == [0.5]
