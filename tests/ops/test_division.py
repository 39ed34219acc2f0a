"""Quotients and remainders, against Python's integers and fractions and C's fmod."""

import math
from fractions import Fraction

import numpy as np
import pytest
import wick
from float_formats import (
    FORMATS,
    assert_identical,
    call,
    edge_pairs,
    magnitudes,
    rounded,
    signed,
)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, on the references

INTEGERS = [f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)]


def truncated(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


DIVISIONS = {
    "trunc": (lambda a, b: wick.div(a, b, rounding_mode="trunc"), truncated),
    "floor": (wick.floor_divide, lambda a, b: a // b),
    "fmod": (wick.fmod, lambda a, b: a - b * truncated(a, b)),
    "remainder": (wick.remainder, lambda a, b: a % b),
}


def wrapped(values, dtype):
    limits = np.iinfo(dtype)
    return [(value - limits.min) % 2**limits.bits + limits.min for value in values]


def tensor_of(values, dtype):
    return wick.from_numpy(np.array(values, dtype))


def beside_powers_of_two(dtype):
    near = [2**n + step for n in range(np.iinfo(dtype).bits) for step in (-1, 0, 1)]
    return sorted(set(wrapped([*near, *(-value for value in near)], dtype)))


def integers(generator, dtype, count):
    """Of every length in bits, the shortest first, so that whole blocks are narrow."""
    limits = np.iinfo(dtype)
    values = generator.integers(limits.min, limits.max, count, dtype, endpoint=True)
    shifts = np.sort(generator.integers(0, limits.bits, count))[::-1].astype(dtype)
    return (values >> shifts).tolist()


def integer_pairs(dtype):
    generator = np.random.default_rng(1)
    edges = range(256) if dtype.endswith("t8") else beside_powers_of_two(dtype)[::3]
    edges = wrapped([*edges, -1, np.iinfo(dtype).min, np.iinfo(dtype).max], dtype)
    pairs = [(a, b) for a in edges for b in edges]
    for a, b in zip(integers(generator, dtype, 4000), integers(generator, dtype, 4000)):
        small = b >> int(generator.integers(0, b.bit_length() + 1)) or 1
        pairs += [(value, small) for value in wrapped([a, a - a % small, a - a % small - 1], dtype)]
    return pairs


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_division_is_exact(dtype):
    a, b = zip(*((a, b) for a, b in integer_pairs(dtype) if b))
    for name, (ours, exact) in DIVISIONS.items():
        got = ours(tensor_of(a, dtype), tensor_of(b, dtype)).tolist()
        assert got == wrapped(map(exact, a, b), dtype), name


@pytest.mark.parametrize("dtype", INTEGERS)
def test_division_by_an_invariant_integer_is_exact(dtype):
    generator, limits = np.random.default_rng(2), np.iinfo(dtype)
    divisors = {*beside_powers_of_two(dtype), *integers(generator, dtype, 40), 7, 10, limits.max}
    for b in sorted(divisors - {0}):
        # Multiples of the divisor and their neighbours, the narrow ones in a block of their own.
        reach = min(limits.max, 2**49 - 1)
        tops = [reach * k // 128 for k in range(1, 129)] + [limits.max, -reach, limits.min, 0]
        near = [top - top % abs(b) + step for top in tops for step in (-1, 0)]
        a = [max(value, 0) for value in near[:256]] + wrapped(near[256:] + tops[-4:], dtype)
        for name, (ours, exact) in DIVISIONS.items():
            got = ours(tensor_of(a, dtype), tensor_of(b, dtype)).tolist()
            assert got == wrapped((exact(value, b) for value in a), dtype), (name, b)


@pytest.mark.parametrize("dtype", ["uint16", "uint32", "uint64"])
def test_wide_unsigned_dtypes_agree_with_numpy(dtype):
    a, b = (np.array(column, dtype) for column in zip(*integer_pairs(dtype)))
    b[b == 0] = 1
    for name in ("floor_divide", "fmod", "remainder", "gcd", "lcm"):
        got = getattr(wick, name)(wick.from_numpy(a), wick.from_numpy(b))
        np.testing.assert_array_equal(np.from_dlpack(got), getattr(np, name)(a, b), strict=True)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_a_zero_divisor_is_refused_and_changes_nothing(dtype):
    a, b = tensor_of([5] * 300, dtype), tensor_of([2] * 299 + [0], dtype)
    for method in (a.floor_divide_, a.fmod_, a.remainder_):
        for divisor in (b, 0):
            with pytest.raises(RuntimeError, match="division by zero"):
                method(divisor)
    assert a.tolist() == [5] * 300


@pytest.mark.parametrize("dtype", INTEGERS)
def test_gcd_and_lcm(dtype):
    a, b = zip(*integer_pairs(dtype))
    for name in ("gcd", "lcm"):
        got = getattr(wick, name)(tensor_of(a, dtype), tensor_of(b, dtype)).tolist()
        assert got == wrapped(map(getattr(math, name), a, b), dtype), name


def float_pairs(dtype, count):
    generator = np.random.default_rng(3)
    bits = FORMATS[dtype][0]
    y = rounded(signed(generator, magnitudes(generator, dtype, count)), dtype)
    factors = signed(generator, 2 ** generator.uniform(-2, bits + 3, count))
    x = [signed(generator, magnitudes(generator, dtype, count)), y * factors, y * factors.round()]
    edge_x, edge_y = edge_pairs(dtype)
    return rounded(np.concatenate([*x, edge_x]), dtype), np.concatenate([y, y, y, edge_y])


@pytest.mark.parametrize("dtype", FORMATS)
@pytest.mark.parametrize("name", ["fmod", "remainder"])
def test_float_remainders_are_exact(name, dtype):
    x, y = float_pairs(dtype, 30_000)
    assert_identical(call(name, dtype, x, y), rounded(getattr(np, name)(x, y), dtype), x, y)


@pytest.mark.parametrize("dtype", FORMATS)
def test_floor_divide_is_the_true_floor_where_that_is_a_float(dtype):
    x, y = float_pairs(dtype, 3000)
    usable = np.isfinite(y) & (np.abs(x / y) < 2.0 ** FORMATS[dtype][0])
    x, y = x[usable], y[usable]
    want = [Fraction(a) // Fraction(b) for a, b in zip(x, y)]
    assert call("floor_divide", dtype, x, y).tolist() == want


def test_rounding_modes():
    a = wick.tensor([7, -7])
    assert wick.true_divide(a, 2).tolist() == wick.div(a, 2).tolist() == [3.5, -3.5]
    assert wick.div(a, 2, rounding_mode="floor").tolist() == [3, -4]
    with pytest.raises(RuntimeError, match="rounding_mode"):
        wick.div(a, 2, rounding_mode="up")
