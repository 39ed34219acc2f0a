"""Pointwise operators beside PyTorch: values, promotion, strides, out= and mistakes."""

import itertools
import math
import operator
import re
from fractions import Fraction

import numpy as np
import pytest
import torch
import wick
from beside_torch import (
    DTYPES,
    FLOATS,
    INTEGERS,
    REALS,
    Named,
    Sample,
    agree,
    assert_equal,
    broadcasting_to,
    outcome,
    pointwise_names,
    samples,
    shapes,
)
from hypothesis import assume, given, settings
from hypothesis import strategies as st

UNARY, BINARY = pointwise_names(1), pointwise_names(2)
NUMBERS = [True, 3, -2, 0.5, -1.25]
EDGES = [0.0, -0.0, 0.5, -0.5, 1.0, -1.0, 1.5, 2.5, -3.0, math.inf, -math.inf, math.nan]
# PyTorch's are many ulps out near their zeros. test_special.py holds them to exact values.
UNARY = [name for name in UNARY if name not in ("digamma", "sinc")]
INCOMPLETE_GAMMAS = ("igamma", "igammac")  # in float32 PyTorch's are over 100 ulps out

WICK_TAKES_MORE = 'not yet implemented|"(hypot|logaddexp|nextafter)_cpu" not implemented'


def pytorch_takes(name, *operands):
    return not isinstance(
        outcome(torch, lambda m, *xs: getattr(m, name)(*xs), operands)[1], Exception
    )


def test_the_table_is_found():
    assert {"sin", "round", "frac"} <= set(UNARY) and {"add", "div"} <= set(BINARY)


@pytest.mark.parametrize("name", UNARY)
def test_unary_in_every_dtype_and_form(name):
    for dtype in REALS[1:]:
        x = Sample(dtype, (3, 7), (2, 6))
        agree(lambda m, x: getattr(m, name)(x), x, ulps=3)
        agree(lambda m, x: getattr(x, name + "_")(), x, ulps=3)


ON_FLOATS = [name for name in UNARY if pytorch_takes(name, torch.ones(1))]
ON_FLOATS += [name for name in BINARY if pytorch_takes(name, torch.ones(1), torch.ones(1))]


@pytest.mark.parametrize("name", ON_FLOATS)
def test_zeros_infinities_and_nan(name):
    columns = list(zip(*itertools.product(EDGES, repeat=1 if name in UNARY else 2)))
    for dtype in FLOATS:
        got, want = (
            getattr(m, name)(*(m.tensor(x, dtype=getattr(m, dtype)) for x in columns))
            for m in (wick, torch)
        )
        if name == "i0":  # PyTorch gives NaN, and not the limit
            want[torch.tensor(columns[0]).isinf()] = math.inf
        elif name in INCOMPLETE_GAMMAS:  # PyTorch also overlooks a NaN beside 0 or infinity
            wide = torch.tensor(columns, dtype=torch.float64)
            want = getattr(torch, name)(*wide).masked_fill(wide.isnan().any(0), math.nan).to(want)
        is_iterated = name in INCOMPLETE_GAMMAS and dtype == "float64"  # both sum a long series
        assert_equal(got, want, ulps=16 if is_iterated else 3)
        zeros = want == 0
        if name in ("clamp_min", "clamp_max"):  # between equal zeros PyTorch goes by position
            first, second = (torch.tensor(x, dtype=want.dtype) for x in columns)
            want = torch.where(first == second, first, want)
        elif name == "remainder":  # a zero has the divisor's sign, as in Python
            want = want.copysign(torch.tensor(columns[1], dtype=want.dtype))
        assert torch.from_dlpack(got)[zeros].signbit().equal(want[zeros].signbit())


@pytest.mark.parametrize("name", ["add", "sub", "mul", "div"])
def test_promotion_of_every_pair(name):
    kinds = [Sample(dtype, shape, shape) for dtype in REALS for shape in [(), (1,)]] + NUMBERS
    for a, b in itertools.product(kinds, repeat=2):
        agree(lambda m, a, b: getattr(m, name)(a, b).new_zeros(1), a, b)


@st.composite
def operand_pairs(draw, dtypes=REALS):
    shape = draw(shapes())
    a, b = (draw(samples(dtypes, draw(broadcasting_to(shape)))) for _ in range(2))
    return a, draw(st.sampled_from([b, b, b, *NUMBERS[1::2]]))


@settings(max_examples=4 * settings().max_examples)
@given(st.sampled_from([n for n in BINARY if n not in INCOMPLETE_GAMMAS]), operand_pairs(REALS[1:]))
def test_binary_on_any_layouts(name, pair):
    refusal = str(outcome(torch, lambda m, *xs: getattr(m, name)(*xs), pair)[1])
    assume(not re.search(WICK_TAKES_MORE, refusal))
    assume(isinstance(pair[1], Sample) or pytorch_takes(name, torch.ones(1, dtype=torch.int8), 1))
    # PyTorch rounds the power of two to the exponent's dtype.
    assume(name != "ldexp" or pair[0].dtype == getattr(pair[1], "dtype", None))
    agree(lambda m, a, b: getattr(m, name)(a, b), *pair, ulps=1)


@given(st.sampled_from(UNARY), samples(FLOATS))
def test_unary_on_any_layout(name, x):
    agree(lambda m, x: getattr(m, name)(x), x, ulps=3)


@given(operand_pairs(INTEGERS + FLOATS[2:]), st.sampled_from([2, -3, 0.5, True, 300, 1e40]))
def test_alpha(pair, alpha):
    if math.prod(pair[0].shape) and math.prod(getattr(pair[1], "shape", ())):
        agree(lambda m, a, b: m.add(a, b, alpha=alpha), *pair)


@given(operand_pairs(INTEGERS + FLOATS[2:]), st.sampled_from(["floor", "trunc", "up"]))
def test_rounded_division(pair, mode):
    agree(lambda m, a, b: m.div(a, b, rounding_mode=mode), *pair)


@given(st.floats(), st.floats())
def test_floor_division_is_the_exact_floor(a, b):
    x, y = (wick.tensor([v], dtype=wick.float64) for v in (a, b))
    got = wick.div(x, y, rounding_mode="floor").item()
    if b and math.isfinite(a) and math.isfinite(b) and abs(a / b) < 2**53:
        assert got == Fraction(a) // Fraction(b)
    elif not (b and math.isfinite(a) and math.isfinite(b)):
        assert_equal(got, torch.from_dlpack(x).div(b, rounding_mode="floor").item())


@pytest.mark.parametrize("mode", ["floor", "trunc"])
@pytest.mark.parametrize("bits", [8, 16, 32, 64])
def test_integer_division_at_its_limits(bits, mode):
    low, dtype = -(2 ** (bits - 1)), getattr(wick, f"int{bits}")
    pairs = list(itertools.product([low, low + 1, -7, -1, 1, 2, -low - 1], repeat=2))
    a, b = (wick.tensor(column, dtype=dtype) for column in zip(*pairs))
    exact = [getattr(math, mode)(Fraction(p, q)) for p, q in pairs]
    assert a.div(b, rounding_mode=mode).tolist() == [low if q == -low else q for q in exact]

    divisors = wick.ones(300_000, dtype=dtype)
    divisors[-1] = 0
    with pytest.raises(RuntimeError, match="division by zero"):
        wick.div(1, divisors, rounding_mode=mode)


@given(samples(FLOATS[2:]), st.integers(-2, 3))
def test_round_to_decimals(x, decimals):
    agree(lambda m, x: m.round(x * 37, decimals=decimals), x)


@given(samples(FLOATS))
def test_frexp(x):
    agree(lambda m, x: m.frexp(x), x)


@given(st.data(), st.sampled_from(["iadd", "isub", "imul", "itruediv"]))
def test_augmented_assignment(data, name):
    a = data.draw(samples(REALS[1:], repeats=False))
    b = data.draw(broadcasting_to(a.shape).flatmap(lambda shape: samples(REALS[1:], shape)))
    agree(lambda m, a, b: getattr(operator, name)(a, b), a, b, ulps=1)


@given(st.data(), operand_pairs(), st.booleans())
def test_out_of_any_layout_and_dtype(data, pair, is_empty):
    shape = np.broadcast_shapes(*(getattr(x, "shape", ()) for x in pair))
    out = data.draw(samples(DTYPES, (0,) if is_empty else shape, repeats=False))
    agree(lambda m, a, b, out: m.mul(a, b, out=out), *pair, out, ulps=1)


@settings(max_examples=settings().max_examples // 4)
@given(
    st.data(),
    st.sampled_from([(150_001,), (301, 499), (20_011, 3), (37, 5, 401)]),
    st.integers(1, 5),
)
def test_sizes_that_use_threads(data, shape, threads):
    a = data.draw(samples(REALS, shape))
    b = data.draw(broadcasting_to(shape).flatmap(lambda shape: samples(REALS, shape)))
    before = wick.get_num_threads()
    wick.set_num_threads(threads)
    try:
        agree(lambda m, a, b: a * b, a, b)
        agree(lambda m, a, dtype: a.to(dtype, copy=True), a, Named(FLOATS[threads % 4]))
    finally:
        wick.set_num_threads(before)


@given(st.data(), st.sampled_from([9, 70_000]))
def test_overlap_acts_as_if_inputs_were_copied(data, count):
    parts = st.builds(
        lambda a, step: slice(a, a + count * step, step), st.integers(0, 3), st.integers(1, 2)
    )
    a, b, out = (data.draw(parts) for _ in range(3))
    want = np.arange(2 * count + 3)
    x = wick.tensor(want)
    want[out] = want[a] * want[b]
    wick.mul(x[a], x[b], out=x[out])
    np.testing.assert_array_equal(x.numpy(), want)


@pytest.mark.parametrize("dtype", ["uint16", "uint32", "uint64"])
def test_wide_unsigned_integers_act_as_numpys(dtype):
    top = np.iinfo(dtype).max
    a, b = np.random.default_rng(0).integers(1, top, (2, 99), dtype, endpoint=True)
    a[:2], b[::2] = (0, top), b[::2] % 99 + 1
    x, y = wick.tensor(a), wick.tensor(b)
    pairs = [(x + y, a + b), (x - y, a - b), (x * y, a * b), (-x, -a), (abs(x), a), (x.floor(), a)]
    pairs += [(x + int(top), a + top), (x.div(y, rounding_mode="floor"), a // b)]
    pairs += [(x.double(), a.astype("float64")), (x.sqrt(), np.sqrt(a.astype("float32")))]
    for got, want in pairs:
        np.testing.assert_array_equal(got.numpy(), want, strict=True)


def test_integers_promote_as_numpys_or_not_at_all():
    for a, b in itertools.product([*INTEGERS, "uint16", "uint32", "uint64"], repeat=2):
        x, y = (wick.ones(1, dtype=getattr(wick, name)) for name in (a, b))
        if np.promote_types(a, b).kind == "f":
            with pytest.raises(RuntimeError, match="no dtype holds"):
                x + y
        else:
            assert (x + y).numpy().dtype == np.promote_types(a, b)


def test_a_number_is_not_rounded_to_16_bits_first():
    x = wick.tensor([2.0**-10, -2048.0], dtype=wick.float16)
    assert (x * 2.0**20)[0].item() == 1024
    assert (x + 2049)[1].item() == 1


def test_result_strides_do_not_depend_on_dtypes():
    other = wick.ones(2, 2, 2, dtype=wick.int16).permute(1, 2, 0)
    for dtype in (wick.int16, wick.int8):
        expanded = wick.ones(4, dtype=dtype).as_strided((2, 2, 2), (1, 0, 2))
        assert (expanded + other).stride() == (2, 1, 4)


@pytest.mark.parametrize("dtype", ["int8", "float16", "float32", "complex128"])
@pytest.mark.parametrize("width", [128, 129, 191, 1000])
def test_the_end_of_a_row_is_updated_once_in_place(dtype, width):
    x = (wick.arange(300 * width).view(300, width) % 7).to(getattr(wick, dtype))
    for other in (x[1].clone(), x[:, 1:2].clone(), x):
        want = x + other
        assert wick.equal(x.add_(other), want)
