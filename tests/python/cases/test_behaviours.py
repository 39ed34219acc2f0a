"""Everyday semantics: comparison, promotion, in-place rules, reductions and sampling."""

import itertools
import math
import warnings

import pytest

BITS = {"float16": 11, "bfloat16": 8, "float32": 24, "float64": 53}


# Promotion, in-place operations and out=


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
