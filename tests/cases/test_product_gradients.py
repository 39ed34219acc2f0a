"""The gradients of products are right wherever they are in range. Expected values are exact."""

import math
from fractions import Fraction

import numpy as np
import pytest


def cumprod_gradient(factors, seeds):
    """Each element's gradient, and the sum of its terms' sizes."""
    x = [Fraction(float(v)) for v in factors]
    for i in range(len(x)):
        others, terms = math.prod(x[:i]), []
        for j in range(i, len(x)):
            others *= x[j] if j > i else 1
            terms.append(others * Fraction(float(seeds[j])))
        yield sum(terms), sum(map(abs, terms))


def check(found, factors, seeds):
    limits = np.finfo(factors.dtype)
    greatest, least, eps = (Fraction(float(v)) for v in (limits.max, limits.tiny, limits.eps))
    for value, (want, size) in zip(found.tolist(), cumprod_gradient(factors, seeds)):
        if size < greatest:
            assert math.isfinite(value), (factors, seeds)
            assert abs(Fraction(value) - want) <= 2 * len(factors) * eps * size + least
        elif abs(want) > 2 * greatest and abs(want) > size / 100:
            assert value == (math.inf if want > 0 else -math.inf)


def draw(random, count, dtype, zeros):
    top = np.finfo(dtype).maxexp - 2
    values = random.uniform(1, 2, count) * 2.0 ** random.integers(-top, top, count)
    return (values * random.choice([-1, 1], count) * (random.random(count) > zeros)).astype(dtype)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("again", [False, True])
def test_factors_of_any_size(T, dtype, again):
    random = np.random.default_rng(0)
    for count in (2, 3, 5, 11):
        factors = draw(random, 60 * count, dtype, 0.1).reshape(60, count)
        seeds = draw(random, 60 * count, dtype, 0.4).reshape(60, count)
        seeds[::2] = np.sign(seeds[::2])
        x = T.tensor(factors, requires_grad=True)
        (running,) = T.autograd.grad(x.cumprod(1), x, T.tensor(seeds), create_graph=again)
        (whole,) = T.autograd.grad(x.t().prod(0), x, T.tensor(seeds[:, -1]), create_graph=again)
        for i in range(len(factors)):
            check(running[i], factors[i], seeds[i])
            check(whole[i], factors[i], [0] * (count - 1) + [seeds[i, -1]])


def test_a_long_product_that_leaves_the_range_and_returns(T):
    x = T.tensor([1.25] * 2000 + [0.8] * 2000, requires_grad=True)
    total = float((Fraction(1.25) * Fraction(x[-1].item())) ** 2000)
    for y in (x.prod(), x.cumprod(0)[-1]):
        (grad,) = T.autograd.grad(y, x)
        assert (grad * x).tolist() == pytest.approx([total] * 4000, rel=1e-4)


@pytest.mark.parametrize("garbage", [math.nan, math.inf])
def test_later_factors_reach_no_gradient(T, garbage):
    x = T.tensor([2, 3, garbage, 4], requires_grad=True)
    for again in (False, True):
        (grad,) = T.autograd.grad(x.cumprod(0)[:2].sum(), x, create_graph=again)
        assert grad.tolist() == [4, 2, 0, 0]
    assert T.autograd.grad(grad.sum(), x)[0].tolist() == [1, 1, 0, 0]


def test_complex_factors_of_any_size(T):
    x = T.tensor([1e30j, 1e30, 1e-30j, 1e-30], dtype=T.complex64, requires_grad=True)
    for y in (x.prod(), x.cumprod(0)[-1]):
        (grad,) = T.autograd.grad(y.real, x)
        assert grad.tolist() == pytest.approx([-1e-30j, -1e-30, -1e30j, -1e30], rel=1e-6, abs=0)


def test_a_scattered_product_may_overflow_where_its_gradient_does_not(T):
    T.ones(1, dtype=T.float64).sin()  # a device without float64 skips this
    x = T.tensor([1e30, 1e30], requires_grad=True)
    T.ones(1).scatter_reduce(0, T.tensor([0, 0]), x, "prod").backward()
    assert x.grad.tolist() == x.tolist()
