"""The functions that are computed in float64, against mpmath. Run as a script, with a number of
samples, it prints their table in docs/accuracy.md."""

import sys

import mpmath as mp
import numpy as np
import pytest
import scipy.special
import torch
import wick
from wick import special


def spread(rng, count, low, high, top, signed):
    """Half are uniform up to `high`, and half are logarithmic from `low` to `top`."""
    logs = rng.uniform(np.log(low), np.log(top), count // 2)
    x = rng.permutation(np.concatenate([rng.uniform(0, high, count // 2), np.exp(logs)]))
    return x * rng.choice([-1, 1], len(x)) if signed else x


def one(high, top, signed=False, low=1e-8):
    return lambda rng, count: [spread(rng, count, low, high, top, signed)]


def pair(first, second):
    return lambda rng, count: first(rng, count) + second(rng, count)


def gamma_inputs(rng, count):
    a, x = pair(one(70, 1e4, low=1e-6), one(3, 100))(rng, count)
    near = np.abs(a + 3 * np.sqrt(a) * rng.standard_normal(count))
    return [a, np.where((rng.random(count) < 0.7) & (a > 0.1), near, x)]


def gamma_tail(a, x, is_upper):
    with mp.workdps(60):
        lower = x**a * mp.exp(-x) / mp.gamma(a + 1) * mp.hyp1f1(1, a + 1, x, maxterms=10**6)
        if not is_upper or lower < 1 - mp.mpf(10) ** -30:
            return 1 - lower if is_upper else lower
        return mp.gammainc(a, x, regularized=True)


def hurwitz(s, q):
    with mp.workdps(30 + int(s * max(0, mp.log10(q)))):  # mpmath's error is absolute
        return mp.zeta(s, q)


def ndtri(p):
    return mp.findroot(lambda x: mp.log(mp.ncdf(x) / p), scipy.special.ndtri(float(p)))


def wave(function, n):
    """Beside a zero, the error is in ulp of the amplitude."""
    return lambda x: (function(n, x), mp.sqrt(2 / (mp.pi * abs(x))) if abs(x) > 0.5 else 0)


# The exact function, its inputs, and a bound on the error in float64.
CASES = {
    "i0": (lambda x: mp.besseli(0, x), one(20, 710, True), 6),
    "i1": (lambda x: mp.besseli(1, x), one(20, 710, True), 6),
    "i0e": (lambda x: mp.besseli(0, x) * mp.exp(-abs(x)), one(20, 1e20, True), 6),
    "i1e": (lambda x: mp.besseli(1, x) * mp.exp(-abs(x)), one(20, 1e20, True), 6),
    "modified_bessel_k0": (lambda x: mp.besselk(0, x), one(4, 700), 6),
    "modified_bessel_k1": (lambda x: mp.besselk(1, x), one(4, 700), 6),
    "bessel_j0": (wave(mp.besselj, 0), one(12, 1e15, True), 6),
    "bessel_j1": (wave(mp.besselj, 1), one(12, 1e15, True), 8),
    "bessel_y0": (wave(mp.bessely, 0), one(12, 1e15), 8),
    "bessel_y1": (wave(mp.bessely, 1), one(12, 1e15), 8),
    "erfcx": (lambda x: mp.erfc(x) * mp.exp(x * x), one(26, 1e6, True), 6),
    "ndtr": (mp.ncdf, one(8, 37, True), 8),
    "log_ndtr": (
        lambda x: mp.log(mp.ncdf(x)) if x < 0 else mp.log1p(-mp.ncdf(-x)),
        one(8, 1e6, True),
        8,
    ),
    "ndtri": (ndtri, one(1, 1, low=1e-37), 8),
    "entr": (lambda x: -x * mp.log(x), one(2, 1e20), 2),
    "xlog1py": (lambda x, y: x * mp.log1p(y), pair(one(2, 1e9, True), one(2, 1e9)), 2),
    "zeta": (
        lambda s, q: hurwitz(s, q) if s > 1 else mp.nan,
        pair(one(12, 40, low=1), one(10, 1e3, low=0.01)),
        24,
    ),
    "polygamma 1": (lambda x: mp.psi(1, x), one(10, 1e6), 6),
    "polygamma 6": (lambda x: -720 * hurwitz(7, x), one(10, 1e4, low=1e-3), 8),
    "gammainc": (lambda a, x: gamma_tail(a, x, False), gamma_inputs, 32),
    "gammaincc": (lambda a, x: gamma_tail(a, x, True), gamma_inputs, 32),
}


def worst_error(name, dtype, count):
    exact, sample, _ = CASES[name]
    function, *order = name.split()
    inputs = [x.astype(dtype) for x in sample(np.random.default_rng(1), count)]
    got = getattr(special, function)(*map(int, order), *map(wick.from_numpy, inputs)).tolist()
    limits, errors = np.finfo(dtype), []
    with mp.workdps(30):
        for ours, *args in zip(got, *(x.tolist() for x in inputs)):
            want = exact(*map(mp.mpf, args))
            want, size = want if isinstance(want, tuple) else (want, 0)
            if not abs(want) < float(limits.max):
                assert not np.isfinite(ours), args
                continue
            size = max(abs(want), size * (dtype == np.float64))
            error = float(abs(ours - want) / float(np.spacing(dtype(float(size)))))
            if name.startswith("gammainc") and dtype == np.float64:
                error /= 1 + float(abs(mp.log(size)))  # it is the exponential of that
            errors.append(error)
    return np.max(errors)


@pytest.mark.parametrize("name", CASES)
def test_errors(name):
    assert worst_error(name, np.float32, 100) <= 0.51
    assert worst_error(name, np.float64, 100) <= CASES[name][2]


EDGES = np.array([-np.inf, -2.5, -2, -1, -0.5, 0, 0.5, 1, 2, 700, 1e300, np.inf, np.nan])
IN_SCIPY = {"modified_bessel_k0": "k0", "modified_bessel_k1": "k1"}


@pytest.mark.parametrize(
    "name", [name for name in CASES if " " not in name and name[:7] != "bessel_"]
)
def test_edges_against_scipy(name):
    is_binary = name in ("xlog1py", "zeta", "gammainc", "gammaincc")
    edges = EDGES[np.abs(EDGES) < 1e3] if name in ("zeta", "i0", "i1") else EDGES
    inputs = np.meshgrid(edges, edges) if is_binary else [edges]
    got = getattr(special, name)(*map(wick.from_numpy, inputs)).numpy()
    with np.errstate(all="ignore"):
        want = getattr(scipy.special, IN_SCIPY.get(name, name))(*inputs)
    if name == "zeta":  # its terms overflow, with either sign
        got, want = (x[inputs[0] < 700] for x in (got, want))
    np.testing.assert_allclose(got, want, rtol=1e-12, atol=1e-300)


def test_limits_that_pytorch_lacks():
    assert wick.tensor([0, -1, -8]).polygamma(1).tolist() == [np.inf] * 3
    x = wick.tensor([0, float("inf")])
    assert special.i0(x).tolist() == [1, np.inf] and special.i1(-x).tolist() == [0, -np.inf]
    assert special.bessel_j0(x).tolist() == [1, 0] and special.bessel_j1(x).tolist() == [0, 0]
    assert special.bessel_y0(x).tolist() == special.bessel_y1(x).tolist() == [-np.inf, 0]


@pytest.mark.parametrize(
    "n, x", [(100, 1e4), (200, 80.0), (600, 220.0), (3, -1e9 - 0.25), (2, -3.25)]
)
def test_polygamma_of_high_orders_and_far_below_zero(n, x):
    with mp.workdps(30):
        x = mp.mpf(x)
        want = mp.fac(n) * (-1) ** (n + 1) * hurwitz(n + 1, x if x > 0 else 1 - x)
        if x < 0:
            want = (-1) ** n * want - mp.pi * mp.diff(lambda t: mp.cot(mp.pi * t), x % 1, n)
    got = wick.tensor(float(x), dtype=wick.float64).polygamma(n).item()
    assert got == pytest.approx(float(want), rel=1e-12, abs=0)


def test_slopes_in_the_tails():
    x = wick.tensor([1e3, 1e8], dtype=wick.float64, requires_grad=True)
    (slope,) = wick.autograd.grad(special.erfcx(x).sum(), x)
    assert slope.tolist() == pytest.approx(
        [-(1 - 1.5 / v**2) / np.pi**0.5 / v**2 for v in (1e3, 1e8)], rel=1e-10, abs=0
    )
    (slope,) = wick.autograd.grad(special.log_ndtr(-x).sum(), x)
    assert slope.tolist() == pytest.approx([-1e3 - 1e-3, -1e8], rel=1e-10)


def test_special_has_pytorchs_renamed_operators():
    lacking = {name for name in torch.special.__all__ if not hasattr(special, name)}
    assert all(
        name.startswith(("airy", "scaled", "spherical")) or "polynomial" in name for name in lacking
    )
    x = wick.tensor([0.3, 2.0])
    assert special.expit(x).equal(x.sigmoid()) and special.psi(x).equal(x.digamma())
    assert not hasattr(wick, "expit") and not hasattr(special, "erf_")


if __name__ == "__main__":
    for name in CASES:
        errors = (worst_error(name, dtype, int(sys.argv[1])) for dtype in (np.float32, np.float64))
        print("| {} | {:.2f} | {:.1f} |".format(name, *errors), flush=True)
