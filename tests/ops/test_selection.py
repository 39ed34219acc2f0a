"""Comparisons, logic, selection, complex and fused arithmetic beside PyTorch and NumPy."""

import itertools
import math
import operator
from dataclasses import replace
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
    Sample,
    agree,
    assert_equal,
    broadcasting_to,
    samples,
    shapes,
)
from hypothesis import given, settings
from hypothesis import strategies as st

COMPLEX = DTYPES[-2:]
EXACT = ["bool", *INTEGERS]
UNSIGNED = ["uint16", "uint32", "uint64"]
ORDERINGS = ["lt", "le", "gt", "ge"]
NUMBERS = st.sampled_from([True, 3, 0, 0.5, -1.25])
EDGES = [0.0, -0.0, 1.5, -2.0, math.inf, -math.inf, math.nan]
LARGE = st.sampled_from([(100_003,), (211, 307), (20_011, 3), (37, 5, 331)])
few = settings(max_examples=settings().max_examples // 3)


@st.composite
def operands(draw, *dtype_lists, shape=shapes()):  # noqa: B008
    """One tensor from each list of dtypes, all broadcasting together."""
    common = draw(shape)
    return [draw(samples(dtypes, draw(broadcasting_to(common)))) for dtypes in dtype_lists]


def call(name, **keywords):
    return lambda m, *arguments: getattr(m, name)(*arguments, **keywords)


def method(name, **keywords):
    return lambda m, x, *arguments: getattr(x, name)(*arguments, **keywords)


BINARY = {
    **dict.fromkeys(["eq", "ne", "logical_and", "logical_or", "logical_xor"], DTYPES),
    **dict.fromkeys(["add", "mul"], DTYPES),
    **dict.fromkeys(["sub", "rsub"], DTYPES[1:]),
    **dict.fromkeys([*ORDERINGS, "maximum", "minimum", "fmax", "fmin", "max", "min"], REALS),
    **dict.fromkeys(["bitwise_and", "bitwise_or", "bitwise_xor"], EXACT),
    **dict.fromkeys(["bitwise_left_shift", "bitwise_right_shift"], INTEGERS),
}


def makes_complex32(*tensors):
    return any(x.dtype in FLOATS[:2] for x in tensors) and any(x.dtype in COMPLEX for x in tensors)


@pytest.mark.parametrize("name", BINARY)
@few
@given(data=st.data())
def test_binary_on_any_dtypes_and_layouts(name, data):
    pairs = operands(BINARY[name], BINARY[name]).filter(lambda pair: not makes_complex32(*pair))
    agree(call(name), *data.draw(pairs))


PREDICATES = ["isnan", "isinf", "isfinite", "isposinf", "isneginf", "isreal", "signbit"]
SIGNS = ["abs", "neg", "positive", "sign", "sgn", "angle", "conj_physical"]
OTHERS = ["logical_not", "bitwise_not", "square", "reciprocal", "nan_to_num"]


@pytest.mark.parametrize("name", PREDICATES + SIGNS + OTHERS)
def test_unary_in_every_dtype(name):
    ulps = 2 if name in ("sgn", "angle", "abs", "reciprocal") else 0
    for dtype in DTYPES:
        x = Sample(dtype, (5, 7), (2, 10))
        if dtype in COMPLEX and name in ("isposinf", "isneginf"):
            with pytest.raises(RuntimeError):  # as in PyTorch, but of its subclass
                getattr(wick, name)(x.make(wick))
        else:  # PyTorch's angle of a complex tensor forgets the order of its dimensions
            agree(call(name), x, ulps=ulps, strides=name != "angle" or dtype not in COMPLEX)


@pytest.mark.parametrize("name", ["isnan", "isinf", "isfinite", "isreal", "nan_to_num", "angle"])
def test_complex_zeros_infinities_and_nan(name):
    values = [complex(*parts) for parts in itertools.product(EDGES, repeat=2)]
    for dtype in COMPLEX:
        got, want = (
            getattr(m.tensor(values, dtype=getattr(m, dtype)), name)() for m in (wick, torch)
        )
        assert_equal(got, want, ulps=2)


@pytest.mark.parametrize("dtype", COMPLEX)
def test_complex_sums_keep_their_parts_apart(dtype):
    """PyTorch multiplies by an alpha of 1 + 0j, which makes NaN of an infinity."""
    z = np.array([complex(*parts) for parts in itertools.product(EDGES, repeat=2)], dtype)
    for combine in (operator.add, operator.sub):
        with np.errstate(invalid="ignore"):
            want = combine(z[:, None], z)
        got = combine(wick.tensor(z)[:, None], wick.tensor(z)).numpy()
        np.testing.assert_array_equal(got.view(z.real.dtype), want.view(z.real.dtype))


OPERATORS = {
    **dict.fromkeys(["eq", "ne", *ORDERINGS], REALS),
    **dict.fromkeys(["add", "sub", "mul", "truediv", "floordiv", "mod"], ("int16", *FLOATS[2:])),
    **dict.fromkeys(["and_", "or_", "xor", "lshift", "rshift"], INTEGERS),
    "pow": ["uint8"],
}


@pytest.mark.parametrize("name", OPERATORS)
def test_python_operators_from_either_side_and_in_place(name):
    forms = [getattr(operator, name), getattr(operator, "i" + name.rstrip("_"), None)]
    for form, dtype in itertools.product(filter(None, forms), OPERATORS[name]):
        x, y = Sample(dtype, (3, 5), (1, 3)), Sample(dtype, (5,), (2,), seed=1)
        for pair in [(x, y), (x, 3), (3, x)]:
            strides = (name, pair[0]) != ("pow", 3)  # PyTorch makes that one row-major
            agree(lambda m, a, b, form=form: form(a, b), *pair, ulps=2, strides=strides)


@pytest.mark.parametrize("name", ["neg", "pos", "abs", "invert", "truth", "index"])
def test_unary_python_operators(name):
    for dtype, shape in itertools.product(["bool", "int8", "float32"], [(), (2,)]):
        agree(lambda m, x: getattr(operator, name)(x), Sample(dtype, shape, shape))


def test_operators_leave_other_types_their_turn():
    x = wick.ones(2)
    assert (x == None, x != "x") == (False, True)  # noqa: E711
    assert {x: 1, wick.ones(2): 2}[x] == 1
    for name in ["lt", "add", "pow", "and_", "iadd", "lshift"]:
        with pytest.raises(TypeError):
            getattr(operator, name)(x, "x")


@few
@given(st.sampled_from(["eq", "ne", *ORDERINGS]), samples(REALS), NUMBERS)
def test_comparing_with_a_number(name, x, number):
    agree(call(name), x, number)


@pytest.mark.parametrize("dtype", [*EXACT, *UNSIGNED])
def test_an_integer_compares_by_its_true_value(dtype):
    ends = [0, 1] if dtype == "bool" else [np.iinfo(dtype).min, np.iinfo(dtype).max]
    x = wick.tensor(ends, dtype=getattr(wick, dtype))
    for number in [-(2**63), -129, -1, 0, 255, 256, 2**31, 2**63 - 1, 2**63, 2**64 - 1]:
        for compare in (getattr(operator, name) for name in ["eq", "ne", *ORDERINGS]):
            assert compare(x, number).tolist() == [compare(end, number) for end in ends]
            assert getattr(wick, compare.__name__)(number, x[1]).item() == compare(number, ends[1])


def test_a_comparison_rounds_its_number_to_the_tensors_dtype():
    for dtype in FLOATS:
        assert (wick.full((40,), 0.1, dtype=getattr(wick, dtype)) == 0.1).tolist() == [True] * 40


@given(st.data(), st.sampled_from(DTYPES), st.sampled_from([0, 0.5, -1]), st.sampled_from([0, 2]))
def test_isclose(data, dtype, rtol, atol):
    dtypes = [dtype] if dtype not in ("bool", "uint8") else ["int32", "int64"]
    agree(call("isclose", rtol=rtol, atol=atol), *data.draw(operands(dtypes, dtypes)))


@pytest.mark.parametrize("equal_nan", [False, True])
def test_isclose_on_infinities_and_nan(equal_nan):
    columns = list(zip(*itertools.product(EDGES, repeat=2)))
    got, want = (m.isclose(*map(m.tensor, columns), 9, 1, equal_nan) for m in (wick, torch))
    assert_equal(got, want)


@pytest.mark.parametrize("dtype", [*INTEGERS, *UNSIGNED])
def test_shifts_by_any_count(dtype):
    info = np.iinfo(dtype)
    counts = [*range(info.bits + 2), info.max, info.min, *([-1] if info.min else [])]
    a, b = np.array(list(itertools.product([info.min, info.max, 1, 77], counts)), dtype).T
    for shift in (operator.lshift, operator.rshift):
        got = shift(wick.tensor(a), wick.tensor(b)).numpy()
        np.testing.assert_array_equal(got, shift(a, b), strict=True)


@pytest.mark.parametrize("dtype", UNSIGNED)
def test_wide_unsigned_integers_act_as_numpys(dtype):
    top = np.iinfo(dtype).max
    a, b, c = np.random.default_rng(1).integers(0, top, (3, 99), dtype, endpoint=True)
    a[:2], b[::5] = (0, top), a[::5]
    x, y, z = map(wick.tensor, (a, b, c))
    names = ["eq", "ne", *ORDERINGS, "and_", "or_", "xor"]
    pairs = [(getattr(operator, name)(x, y), getattr(operator, name)(a, b)) for name in names]
    for name in ["maximum", "minimum", "fmax", "fmin", "logical_and", "logical_xor"]:
        pairs.append((getattr(wick, name)(x, y), getattr(np, name)(a, b)))
    pairs += [(~x, ~a), (x.sign(), np.sign(a)), (x.square(), a * a), (x.signbit(), a < 0)]
    pairs += [(x.clamp(y, z), a.clip(b, c)), (x.where(y < z, z), np.where(b < c, a, c))]
    pairs += [(x.masked_fill(y < z, top), np.where(b < c, top, a)), (x.addcmul(y, z), a + b * c)]
    pairs += [(x.isclose(y, 0, 0), a == b), (x.flip(0), a[::-1]), (x.diag(), np.diag(a))]
    pairs += [(x.view(9, 11).tril(), np.tril(a.reshape(9, 11))), (x.roll(4), np.roll(a, 4))]
    for got, want in pairs:
        np.testing.assert_array_equal(got.numpy(), want, strict=True)


@given(operands(REALS[1:], REALS[1:], REALS[1:]), st.sampled_from(["clamp", "clip"]))
def test_clamp_between_tensors(tensors, name):
    agree(call(name), *tensors)
    agree(lambda m, x, high: m.clamp(x, max=high), *tensors[:2])


@given(samples(REALS[1:], repeats=False), st.none() | NUMBERS, st.none() | NUMBERS)
def test_clamp_between_numbers(x, low, high):
    agree(call("clamp"), x, low, high)


def test_clamp_judges_a_bound_by_the_dtype_of_the_result():
    x = wick.tensor([-128, 127], dtype=wick.int8)
    assert x.clamp(-300, 300).tolist() == [-128, 127]
    assert x.clamp(wick.tensor([1000, 0]), 300).tolist() == [300, 127]
    assert x.clamp(200, 250.5).tolist() == [200, 200]
    assert wick.tensor([True]).clamp(max=2**63).dtype is wick.int64
    with pytest.raises(RuntimeError, match="overflow"):
        x.clamp(min=300)


@pytest.mark.parametrize("name", ["maximum", "minimum", "fmax", "fmin", "clamp_min", "clamp_max"])
def test_of_equal_zeros_the_first_is_chosen(name):
    """PyTorch's choice depends on the element's position."""
    for dtype in FLOATS:
        x = wick.tensor([0.0, -0.0] * 35, dtype=getattr(wick, dtype))
        assert getattr(wick, name)(x, -x).signbit().tolist() == [False, True] * 35


@given(operands(["bool"], DTYPES, DTYPES).filter(lambda xs: not makes_complex32(*xs)))
def test_where(tensors):
    agree(call("where"), *tensors)
    agree(lambda m, mask, x, y: x.where(mask, y), *tensors)


@given(
    operands(["bool"] * 5 + ["int32"], REALS), NUMBERS | st.sampled_from([300, -1, 1e40]), NUMBERS
)
def test_where_with_numbers(tensors, a, b):
    mask, x = tensors
    for pair in [(x, a), (a, x), (b, b)]:
        agree(call("where"), mask, *pair)


@given(
    operands(DTYPES, ["bool"] * 5 + ["int32"]),
    NUMBERS | st.sampled_from([300, 1e40, 1j]) | samples([*INTEGERS, *COMPLEX], ()),
)
def test_masked_fill(tensors, value):
    agree(call("masked_fill"), *tensors, value)


@few
@given(st.data(), samples(repeats=False))
def test_masked_fill_in_place(data, x):
    mask = data.draw(samples(["bool"], data.draw(broadcasting_to(x.shape))))
    agree(method("masked_fill_"), x, mask, 1)


@few
@given(st.data(), st.sampled_from(REALS))
def test_heaviside(data, dtype):
    x, values = data.draw(operands([dtype], [dtype]))
    agree(call("heaviside"), x, values)
    agree(lambda m, x, values: m.heaviside(x.new_zeros(()), values), x, values)


@pytest.mark.parametrize("dtype", FLOATS)
def test_nan_to_num_with_values(dtype):
    for values in itertools.product([None, -7.5], [None, 3], [None, math.inf]):
        made = (m.tensor(EDGES, dtype=getattr(m, dtype)) for m in (wick, torch))
        assert_equal(*(x.nan_to_num(*values) for x in made))


WIDE = [*FLOATS[2:], *COMPLEX]


@given(operands(*[["int16", "int64", *WIDE]] * 3), st.sampled_from([1, -2]))
def test_addcmul(tensors, value):
    agree(call("addcmul", value=value), *tensors)


@few
@given(operands(WIDE, WIDE, FLOATS[2:]), st.sampled_from([1, -0.5]))
def test_addcdiv(tensors, value):
    """With a power of two as the divisor, so that nothing is rounded."""
    agree(lambda m, a, b, c: m.addcdiv(a, b, c.sign() * 4, value=value), *tensors)


@given(st.data(), st.sampled_from([*WIDE, "int32"]), st.sampled_from([0, 1, 0.25, -3]))
def test_lerp(data, dtype, weight):
    tensors = data.draw(operands([dtype], [dtype], [dtype]))
    if all(math.prod(x.shape) for x in tensors):
        agree(call("lerp"), *tensors)
        agree(call("lerp"), *tensors[:2], int(weight) if dtype == "int32" else weight)


@pytest.mark.parametrize("dtype", ["bfloat16", "float32", "complex64"])
def test_lerp_is_exact_at_both_ends(dtype):
    for ends in itertools.product([0.1, -7e-30, 1e9, 3e38, -3e38], repeat=2):
        x, weights = (wick.tensor(data, dtype=getattr(wick, dtype)) for data in (ends, [0, 1]))
        assert wick.lerp(x[0], x[1], weights).tolist() == x.tolist()
        assert wick.lerp(x, -x, 0.5).tolist() == [0, 0]


@given(
    st.data(), st.sampled_from([*FLOATS[2:] * 3, "int32"]), st.sampled_from(["complex", "polar"])
)
def test_making_complex_numbers(data, dtype, name):
    agree(call(name), *data.draw(operands([dtype], [dtype] * 5 + FLOATS[2:])), ulps=2)


@few
@given(samples())
def test_conj_copies_only_complex_tensors(sample):
    x = sample.make(wick)
    assert_equal(x.conj(), sample.make(torch).conj().resolve_conj(), strides=False)
    assert (x.conj() is x) == (sample.dtype not in COMPLEX)


@pytest.mark.parametrize("dtype", COMPLEX)
def test_a_complex_product_overflows_only_where_its_true_value_does(dtype):
    info = np.finfo(dtype)
    root = math.sqrt(info.max)
    sizes = [0, 1e-30, 0.75, -1.25, 0.5 * root, 1.1 * root, -1.2 * root, 1e9 * root, info.max]
    z = wick.tensor(
        [complex(*p) for p in itertools.product(sizes, repeat=2)], dtype=getattr(wick, dtype)
    )
    products, top = (z[:, None] * z).tolist(), Fraction(float(info.max))
    exact = [(Fraction(v.real), Fraction(v.imag)) for v in z.tolist()]
    for (a, b), row in zip(exact, products):
        for (c, d), got in zip(exact, row):
            for part, first, second in [(got.real, a * c, -b * d), (got.imag, a * d, b * c)]:
                slack = Fraction(float(info.eps)) * abs(first + second)
                if math.isinf(part):
                    assert (first + second) * (1 if part > 0 else -1) + 2 * slack > top
                else:
                    bound = Fraction(float(info.eps)) * (abs(first) + abs(second))
                    assert abs(Fraction(part) - first - second) <= bound + Fraction(
                        float(info.tiny)
                    )


@settings(max_examples=settings().max_examples // 8)
@given(
    operands(["bool"], DTYPES, REALS[1:], shape=LARGE).filter(lambda xs: not makes_complex32(*xs))
)
def test_sizes_that_use_threads(tensors):
    mask, x, y = tensors
    before = wick.get_num_threads()
    wick.set_num_threads(3)
    try:
        agree(call("where"), mask, x, y)
        agree(call("eq"), x, y)
        agree(call("clamp"), y, replace(y, seed=11), replace(y, seed=12))
    finally:
        wick.set_num_threads(before)


@few
@given(st.lists(st.integers(0, 3), min_size=4, max_size=4), st.sampled_from([9, 70_000]))
def test_overlap_of_three_inputs_acts_as_if_they_were_copied(starts, count):
    a, b, c, out = (slice(start, start + count) for start in starts)
    want = np.random.default_rng(0).integers(0, 99, count + 3)
    x = wick.tensor(want)
    want[out] = want[a] + want[b] * want[c]
    wick.addcmul(x[a], x[b], x[c], out=x[out])
    np.testing.assert_array_equal(x.numpy(), want)


def test_a_mask_may_overlap_what_it_masks():
    x = wick.tensor([False, True, False, False] * 50)
    x[1:].masked_fill_(x[:-1], True)
    assert x.tolist() == [False, True, True, False] * 50
