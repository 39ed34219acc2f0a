"""Everyday semantics: comparison, promotion, in-place rules, reductions and sampling."""

import itertools
import math
import operator
import warnings

import pytest

NAN = math.nan
BITS = {"float16": 11, "bfloat16": 8, "float32": 24, "float64": 53}


def rounded(x, name):
    """x rounded to the significand width of the named dtype (normal range only)."""
    fraction, exponent = math.frexp(x)
    return math.ldexp(round(math.ldexp(fraction, BITS[name])), exponent - BITS[name])


# Comparing


def test_isclose_on_complex_uses_the_modulus(T):
    """Complex closeness measures distance in the plane, not each part separately."""
    for dtype in (T.complex64, T.complex128):
        a = T.tensor([3 + 4j, 4 + 4j, 100 + 1j, complex(NAN, 0)], dtype=dtype)
        b = T.tensor([0, 0, 100, complex(0, NAN)], dtype=dtype)
        assert T.isclose(a, b, rtol=0, atol=5).tolist() == [True, False, True, False]
        got = T.isclose(a, b, rtol=0.02, atol=0, equal_nan=True)
        assert got.tolist() == [False, False, True, True]


def test_isclose_on_bool_and_small_integers(T):
    """Bool and 8-bit inputs compare by true distance, with rtol scaling the second argument."""
    a, b = T.tensor([True, True, False]), T.tensor([True, False, True])
    assert T.isclose(a, b).tolist() == [True, False, False]
    assert T.isclose(a, b, rtol=0, atol=1).tolist() == [True] * 3
    a, b = T.tensor([0, 255, 3, 5], dtype=T.uint8), T.tensor([255, 0, 5, 3], dtype=T.uint8)
    assert T.isclose(a, b, rtol=0, atol=2).tolist() == [False, False, True, True]
    a, b = T.tensor([50, 100], dtype=T.int8), T.tensor([100, 50], dtype=T.int8)
    assert T.isclose(a, b, rtol=0.5, atol=0).tolist() == [True, False]


# Promotion, in-place operations and out=


def test_scalar_to_a_tensor_power_promotes(T):
    """A scalar base lifts the result only when it is of a higher kind than the exponent."""
    for base, given, result in (
        (2.5, T.int32, T.float32),
        (3, T.int32, T.int32),
        (2.5, T.float16, T.float16),
        (3, T.float64, T.float64),
        (2j, T.float32, T.complex64),
    ):
        got = base ** T.tensor([0, 1, 3], dtype=given)
        assert got.dtype == result
        assert got.tolist() == pytest.approx([1, base, base**3], rel=1e-6)


def test_integers_to_negative_powers(T):
    """A negative tensor exponent truncates toward zero; a negative scalar one is refused."""
    for dtype in (T.int8, T.int32, T.int64):
        base = T.tensor([1, -1, -1, 2, -5], dtype=dtype)
        assert (base ** T.tensor([-4, -3, -2, -1, -3], dtype=dtype)).tolist() == [1, -1, 1, 0, 0]
        with pytest.raises(RuntimeError):
            base**-1


def test_in_place_result_must_fit_the_dtype(T):
    """An in-place op whose result is of a higher kind raises and changes nothing."""
    x = T.tensor([4, 9], dtype=T.int32)
    for attempt in (lambda: x.pow_(0.5), lambda: x.add_(1.5), lambda: x.div_(2), x.sin_):
        with pytest.raises(RuntimeError, match="can't be cast"):
            attempt()
    assert x.tolist() == [4, 9] and x.dtype == T.int32
    with pytest.raises(RuntimeError, match="can't be cast"):
        T.ones(2).mul_(1j)


def test_out_is_resized(T):
    """An empty out= is resized silently, a wrongly sized one with a warning."""
    x = T.zeros((2, 3))
    out = T.empty(0)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert T.cosh(x, out=out) is out
    assert out.tolist() == [[1.0] * 3] * 2
    out = T.ones(4)
    with pytest.warns(UserWarning):
        T.sinh(x, out=out)
    assert out.tolist() == [[0.0] * 3] * 2


def test_augmented_assignment_stays_in_place(T):
    """Operators such as //= and /= return the same tensor and write through to its base."""
    for op in (
        operator.ifloordiv,
        operator.itruediv,
        operator.imod,
        operator.ipow,
        operator.iadd,
        operator.isub,
        operator.imul,
    ):
        base = T.tensor([7.0, -7.0, 5.0])
        view = base[:2]
        assert op(view, 2) is view
        assert base.tolist() == [op(7.0, 2), op(-7.0, 2), 5.0], op


# Arithmetic


def test_unary_function_method_in_place_and_out_agree(T):
    """Every spelling of sin, sinh, cosh, asin, exp and erf gives the right values."""
    values = [k / 32 for k in range(-32, 33)]
    for op, name in itertools.product(("sin", "sinh", "cosh", "asin", "exp", "erf"), BITS):
        x = T.tensor(values, dtype=getattr(T, name))
        want = pytest.approx(
            [getattr(math, op)(v) for v in values], rel=2.0 ** (2 - BITS[name]), abs=0
        )
        for got in (
            getattr(T, op)(x),
            getattr(x, op)(),
            getattr(x.clone(), op + "_")(),
            getattr(T, op)(x, out=T.empty_like(x)),
        ):
            assert got.dtype == x.dtype and got.tolist() == want, (op, name)


def test_integer_division(T):
    """div on integers is true division unless a mode is given; addcdiv refuses integers."""
    a, b = T.tensor([7, -7]), T.tensor([2, 2])
    assert T.div(a, b).dtype == T.float32 and T.div(a, b).tolist() == [3.5, -3.5]
    assert T.div(a, b, rounding_mode="trunc").tolist() == [3, -3]
    assert T.div(a, b, rounding_mode="floor").tolist() == (a // b).tolist() == [3, -4]
    with pytest.raises(RuntimeError):
        T.addcdiv(a, a, b)
    with pytest.raises(RuntimeError):
        a // T.tensor([1, 0])


def test_bfloat16_div_and_addcdiv_round_once(T):
    """bfloat16 div and addcdiv give the exact answer rounded once, also for large values."""
    tops = [float(8 * (131 + k)) for k in range(67)]
    bottoms = [float(3 + 2 * (k % 9)) for k in range(67)]
    a, b = T.tensor(tops, dtype=T.bfloat16), T.tensor(bottoms, dtype=T.bfloat16)
    assert (a / b).tolist() == [rounded(p / q, "bfloat16") for p, q in zip(tops, bottoms)]
    got = T.addcdiv(T.full_like(a, -50.0), a, b, value=0.5).tolist()
    assert got == [rounded(0.5 * p / q - 50, "bfloat16") for p, q in zip(tops, bottoms)]


def test_half_fmod_and_remainder(T):
    """In 16-bit floats fmod follows the dividend's sign and remainder the divisor's."""
    pairs = list(itertools.product((5.5, -5.5, 49152.0, -49152.0), (1.75, -1.75, 0.4375))) * 6
    for dtype in (T.float16, T.bfloat16):
        a, b = (T.tensor(list(column), dtype=dtype) for column in zip(*pairs))
        assert T.fmod(a, b).tolist() == [math.fmod(p, q) for p, q in pairs]
        assert T.remainder(a, b).tolist() == [p % q for p, q in pairs]
        assert all(map(math.isnan, T.fmod(a, 0).tolist() + T.remainder(a, 0).tolist()))


# The Python surface


def test_is_tensor(T):
    """is_tensor agrees with an isinstance check against Tensor."""
    for thing, want in (
        (T.ones(2), True),
        (T.tensor(1), True),
        (T.empty(0), True),
        ([1.0], False),
        (1.0, False),
        (None, False),
        (T.Tensor, False),
    ):
        assert T.is_tensor(thing) is isinstance(thing, T.Tensor) is want
