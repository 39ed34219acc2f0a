"""Gathers, scatters, masks and advanced indexing on small tensors, beside PyTorch."""

import math
from dataclasses import dataclass

import numpy as np
import pytest
import torch
import wick
from beside_torch import DTYPES, Sample, agree, broadcasting_to, outcome, samples, shapes
from hypothesis import assume, given
from hypothesis import strategies as st

# PyTorch rounds a 16-bit float after each term, and has its own way to multiply complex numbers.
SUMMED = [name for name in DTYPES if "float16" not in name]
ORDERED = [name for name in SUMMED if "complex" not in name]


@dataclass(frozen=True)
class Positions(Sample):
    low: int = 0
    high: int = 1

    def make(self, module):
        count = self.offset + 1 + sum(max(n - 1, 0) * s for n, s in zip(self.shape, self.strides))
        values = np.random.default_rng(self.seed).integers(self.low, self.high, count, self.dtype)
        return module.from_numpy(values).clone().as_strided(self.shape, self.strides, self.offset)


@st.composite
def positions(draw, shape, size, wraps=False, dtypes=("int64",)):
    assume(size or not math.prod(shape))
    layout = draw(samples(dtypes, tuple(shape)))
    return Positions(*vars(layout).values(), -size if wraps else 0, max(size, 1))


@st.composite
def tensor_and_dim(draw, dtypes=DTYPES, repeats=False):
    x = draw(samples(dtypes, draw(shapes(least=1)), repeats))
    return x, draw(st.integers(-len(x.shape), len(x.shape) - 1))


def resized(shape, dim, size):
    return tuple(size if d == dim % len(shape) else n for d, n in enumerate(shape))


def element_index(data, x, dim):
    shape = [data.draw(st.sampled_from([n, n, n // 2])) for n in x.shape]
    shape = resized(shape, dim, data.draw(st.integers(1, 7)))
    return data.draw(positions(shape, x.shape[dim], dtypes=("int64", "int32")))


def method(name, **keywords):
    return lambda _, x, *rest: getattr(x, name)(*rest, **keywords)


in_place_or_not = st.sampled_from(["", "_"])


@given(tensor_and_dim(repeats=True), st.data())
def test_gather(pair, data):
    agree(method("gather"), *pair, element_index(data, *pair))


@given(tensor_and_dim(repeats=True), st.data())
def test_take_along_dim(pair, data):
    x, dim = pair
    shape = [data.draw(st.sampled_from([n, 1, 3 if n == 1 else n])) for n in x.shape]
    index = data.draw(positions(resized(shape, dim, 3), x.shape[dim], wraps=True))
    agree(method("take_along_dim"), x, index, dim)
    index = data.draw(positions(shape, math.prod(x.shape)))
    agree(lambda _, x, index: x.contiguous().take_along_dim(index.contiguous()), x, index)


@given(tensor_and_dim(), in_place_or_not, st.data())
def test_scatter(pair, suffix, data):
    x, dim = pair
    index = element_index(data, x, dim)
    src = data.draw(samples([x.dtype], tuple(n + 1 for n in index.shape)))
    agree(method("scatter" + suffix), x, dim, index, src)
    agree(method("scatter" + suffix), x, dim, index, 1)
    if x.dtype in SUMMED:
        agree(method("scatter_add" + suffix), x, dim, index, src)
        agree(method("scatter" + suffix, reduce="multiply"), x, dim, index, 2)


@given(tensor_and_dim(ORDERED), in_place_or_not, st.booleans(), st.data())
def test_scatter_reduce(pair, suffix, include_self, data):
    x, dim = pair
    index = element_index(data, x, dim)
    src = data.draw(samples([x.dtype], index.shape))
    call = method("scatter_reduce" + suffix, include_self=include_self)
    assume(math.prod(index.shape))
    for reduce in ("sum", "prod", "amax", "amin"):
        agree(call, x, dim, index, src, reduce)
    if x.dtype not in ("bool", "uint8", "int8"):  # in these PyTorch's sum overflows
        agree(call, x, dim, index, src, "mean")


@given(tensor_and_dim(), in_place_or_not, st.integers(0, 7), st.data())
def test_slices(pair, suffix, count, data):
    x, dim = pair
    assume(math.prod(x.shape))
    index = data.draw(positions([count], x.shape[dim]))
    source = data.draw(samples([x.dtype], resized(x.shape, dim, count)))
    agree(method("index_select"), x, dim, index)
    agree(method("index_copy" + suffix), x, dim, index, source)
    agree(method("index_fill" + suffix), x, dim, data.draw(positions([2], x.shape[dim], True)), 1)
    if x.dtype in SUMMED:
        alpha = data.draw(st.sampled_from([1, 1 if x.dtype == "bool" else 3]))
        agree(method("index_add" + suffix, alpha=alpha), x, dim, index, source)


@given(samples(repeats=False), shapes(most=2), in_place_or_not, st.data())
def test_take_and_put(x, shape, suffix, data):
    index = data.draw(positions(shape, math.prod(x.shape), wraps=True))
    agree(method("take"), x, index)
    source = data.draw(samples([x.dtype], shape[::-1]))
    accumulate = x.dtype in SUMMED and data.draw(st.booleans())
    agree(
        lambda _, x, i, y: getattr(x, "put" + suffix)(i.contiguous(), y.contiguous(), accumulate),
        x,
        index,
        source,
    )


@given(shapes(), st.data())
def test_masks(shape, data):
    x = data.draw(samples(shape=data.draw(broadcasting_to(shape))))
    mask = data.draw(samples(["bool"], data.draw(broadcasting_to(shape))))
    agree(method("masked_select"), x, mask)
    source = data.draw(samples([x.dtype], data.draw(st.sampled_from([(2, *shape), (2,)]))))
    agree(method("masked_scatter"), x, mask, source)
    target = data.draw(samples([x.dtype], shape, repeats=False))
    agree(lambda _, *args: args[0].clone().masked_scatter_(*args[1:]), target, mask, source)


@given(samples(["bool"]), st.sampled_from(DTYPES))
def test_nonzero(mask, dtype):
    def convert(module, x):
        return x.to(getattr(module, dtype))

    agree(lambda module, x: convert(module, x).nonzero(), mask)
    agree(lambda module, x: module.argwhere(convert(module, x)), mask)
    agree(lambda module, x: convert(module, x).nonzero(as_tuple=True), mask)
    agree(lambda module, x: module.nonzero(x, as_tuple=False), mask)
    agree(lambda module, x: module.where(x), mask)


@given(tensor_and_dim(repeats=True), st.booleans(), st.data())
def test_repeat_interleave(pair, flat, data):
    x, dim = pair
    size = math.prod(x.shape) if flat else x.shape[dim]
    shape = data.draw(st.sampled_from([(size,), (size,), (1,), ()]))
    repeats = data.draw(positions(shape, 4, dtypes=("int64", "int32")))
    for count in (repeats, data.draw(st.integers(0, 3))):
        agree(method("repeat_interleave"), x, count, None if flat else dim, strides=False)
    agree(lambda module, counts: module.repeat_interleave(counts), repeats)


@st.composite
def advanced_indices(draw, shape):
    """Subscripts for the leading dimensions, whose tensors mostly broadcast together."""
    common, parts, dim = draw(shapes(most=2)), [], 0
    while dim < len(shape) and (not parts or draw(st.integers(0, 4))):
        size, kind = shape[dim], draw(st.sampled_from("pppmssinbe"))
        used = draw(st.integers(1, len(shape) - dim)) if kind == "m" else int(kind in "psi")
        if kind == "p":
            sizes = draw(broadcasting_to(common))
            parts.append(draw(positions(sizes, size, True, ("int64", "int32"))))
        elif kind == "m":
            parts.append(draw(samples(["bool"], shape[dim : dim + used])))
        elif kind == "e" and ... not in parts:
            return (*parts, ..., draw(positions(common, shape[-1], True)))
        else:
            others = {"s": slice(draw(st.integers(0, 1)), None), "i": -1, "n": None}
            parts.append(others.get(kind, draw(st.booleans())))
        dim += used
    return tuple(parts)


def indexed_shape(x, index):
    """None if the index is refused."""
    _, result = outcome(torch, method("__getitem__"), (x, index))
    return None if isinstance(result, Exception) else tuple(result.shape)


@given(samples(), st.data())
def test_reading(x, data):
    index = data.draw(advanced_indices(x.shape))
    # PyTorch's order in memory may follow the strides that it makes up for sizes of 1.
    agree(method("__getitem__"), x, index, strides=1 not in (indexed_shape(x, index) or ()))


def written_in_order(module, x, index, value, accumulate=False):
    """PyTorch's order among repeated indices follows their memory, so it does one at a time."""
    if module is wick:
        return x.index_put_(index, value, True) if accumulate else x.__setitem__(index, value)
    numbers = torch.arange(x.numel()).view(x.shape)[index]
    for number, item in zip(numbers.flatten(), value.expand(numbers.shape).flatten()):
        place = torch.unravel_index(number, x.shape)
        x[place] = x[place] + item if accumulate else item
    return x if accumulate else None


@given(samples(repeats=False), st.data())
def test_assigning(x, data):
    index = data.draw(advanced_indices(x.shape))
    shape = indexed_shape(x, index)
    if shape is None:
        agree(method("__setitem__"), x, index, 1)
        return
    assume(math.prod(shape) < 200)
    value = data.draw(samples([x.dtype], data.draw(broadcasting_to(shape))))
    agree(written_in_order, x, index, value)
    agree(method("__setitem__"), x, index, 1)
    if x.dtype in SUMMED and index and all(isinstance(part, Sample) for part in index):
        agree(written_in_order, x, index, value, True)


X = Sample("float32", (3, 4), (4, 1))


@pytest.mark.parametrize(
    "index",
    [
        [0, 2], [], [True, False, True], ([[0], [2]], [1, -1]), (slice(None), (0, 1)), range(2),
        np.array([2, 0], "int16"), np.array(1), np.array([[True] * 4] * 3),
        [np.int64(1), 0], True, False, (True, [1], None), [[0, 1], [1, 2]], [[0, 1]] * 32,
        [3], [-4], [True], ([0, 1], [0, 1, 2]), ([0], [0], [0]), 1.5, "a", {},
    ],
    ids=repr,
)  # fmt: skip
def test_what_python_may_index_with(index):
    agree(lambda _, x: x[index], X)
    agree(lambda _, x: x.__setitem__(index, 7), X)


def test_the_last_index_wins_whatever_the_layout():
    index = wick.tensor([[1, 0], [0, 1]]).T
    values = wick.tensor([[1, 3], [2, 4]]).T
    assert wick.tensor([0, 0]).index_put_((index,), values).tolist() == [3, 4]


def test_a_mean_of_integers_does_not_overflow():
    x = wick.tensor([100], dtype=wick.int8)
    assert x.scatter_reduce(0, wick.tensor([0]), x + 3, "mean").tolist() == [101]


def test_an_augmented_assignment_adds_once_to_each_place():
    x = wick.zeros(4)
    x[wick.tensor([1, 1, 3])] += 1
    assert x.tolist() == [0, 1, 0, 1]


def test_assignment_converts_as_it_does_for_slices():
    x = wick.zeros(3, dtype=wick.int8)
    x[[0, 2]] = wick.tensor([[[1.5, -2.5]]])
    assert x.tolist() == [1, 0, -2]
    with pytest.raises(RuntimeError, match="overflow"):
        x[[0]] = 300


def test_deprecated_indices_warn():
    x = wick.arange(4).view(2, 2)
    with pytest.warns(UserWarning, match="uint8"):
        assert x[wick.tensor([0, 7], dtype=wick.uint8)].tolist() == [[2, 3]]
    with pytest.warns(UserWarning, match="read as a tuple"):
        assert x[[[0, 1], [1, 0]]].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        ("x[[0.5]]", IndexError, "not float32"),
        ("x[np.array([2**64 - 1], 'uint64')]", IndexError, "outside dimension 0"),
        ("x[0, t([1, 9])]", IndexError, "index 9 is outside dimension 1, of size 3"),
        ("x[t([0]), t([-4])]", IndexError, "index -4 is outside dimension 1"),
        ("x[t([5]), :0]", IndexError, "index 5"),
        ("x[:, t([True, False])]", IndexError, r"mask, of shape \[2\], .* dimension 1"),
        ("x[t(0).view([1] * 16)]", RuntimeError, "17"),
        ("x.gather(0, t([[-1]]))", RuntimeError, "no negative index"),
        ("x.gather(0, t([[0.0]]))", RuntimeError, "int64 or int32"),
        ("x.gather(0, t([[0] * 4]))", RuntimeError, "larger than the tensor"),
        ("x.take_along_dim(t([[3]]), 1)", RuntimeError, "index 3"),
        ("x.T.take(t([6]))", IndexError, "outside a tensor of 6 elements"),
        ("x.index_select(0, t([[0]]))", IndexError, "vector"),
        ("x.index_add_(0, t([0]), x)", RuntimeError, r"shape \[1, 3\], not \[2, 3\]"),
        ("x.index_copy_(0, t([0, 1]), x.long())", RuntimeError, "float32, not int64"),
        ("x.long().index_add(0, t([0, 1]), x.long(), alpha=0.5)", RuntimeError, "whole number"),
        ("x.index_put_((t([0]),), x)", RuntimeError, "does not broadcast"),
        ("x.scatter_(0, t([[0]]), 1, reduce='sum')", RuntimeError, "'add' or 'multiply'"),
        ("(x * 1j).scatter_reduce(0, t([[0]]), x * 1j, 'amax')", NotImplementedError, "no order"),
        ("x.masked_scatter_(x >= 0, x[0])", RuntimeError, "chooses 6 .* only 3"),
        ("x[0].expand(2, 3).index_fill_(0, t([0]), 1)", RuntimeError, "share one memory"),
        ("x.nonzero(as_tuple=True, out=x)", TypeError, "out"),
        ("x.repeat_interleave(t([1, -1]), 0)", RuntimeError, "-1"),
        ("x.repeat_interleave(t([1, 2]), 1)", RuntimeError, "2 repeats"),
        ("x.repeat_interleave(2, output_size=3)", RuntimeError, "output_size"),
        ("x.repeat_interleave(2**62)", RuntimeError, "overflow"),
        ("wick.repeat_interleave(t([2**62] * 4))", RuntimeError, "overflow"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(call, error, words):
    x = wick.arange(6.0).view(2, 3)
    with pytest.raises(error, match=words):
        eval(call, {"x": x, "t": wick.tensor, "np": np, "wick": wick})
    assert x.flatten().tolist() == list(range(6))


@pytest.mark.parametrize(
    "call",
    [
        lambda x, same: x.scatter_(0, same(x), same(x)),
        lambda x, same: x.index_add_(0, same(x), same(x)),
        lambda x, same: x.put_(same(x)[1:], same(x)[:-1]),
        lambda x, same: x.index_put_((same(x),), same(x), True),
        lambda x, same: x.masked_scatter_(x > 0, same(x)),
        lambda x, same: wick.gather(same(x), 0, same(x), out=x),
    ],
)
def test_overlapping_arguments_act_as_copies(call):
    x = wick.tensor([1, 2, 3, 4, 0, 2])
    assert call(x.clone(), lambda y: y).tolist() == call(x.clone(), wick.clone).tolist()
