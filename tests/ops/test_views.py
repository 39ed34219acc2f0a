"""Views and subscripts beside PyTorch: values, strides, shared memory and mistakes."""

import math

import pytest
import wick
from beside_torch import DTYPES, REALS, Named, agree, broadcasting_to, samples, shapes
from hypothesis import assume, given
from hypothesis import strategies as st

DIM = st.sampled_from([0, 1, -1, 0, 1, 2, -2, 3, -5])
DIMS = st.lists(DIM, max_size=4)
SMALL = st.sampled_from([1, 2, 0, 1, 2, 3, 5, -1, -4])
SIZES = st.lists(st.sampled_from([-1, 2, 3, 1, 4, 6, 0]), max_size=4)

METHODS = {
    "view": [SIZES],
    "reshape": [SIZES],
    "expand": [SIZES],
    "flatten": [DIM, DIM],
    "unflatten": [DIM, SIZES],
    "ravel": [],
    "squeeze": [DIM | DIMS],
    "unsqueeze": [DIM],
    "permute": [DIMS],
    "movedim": [DIM, DIM],
    "transpose": [DIM, DIM],
    "t": [],
    "narrow": [DIM, SMALL, SMALL],
    "select": [DIM, SMALL],
    "diagonal": [SMALL, DIM, DIM],
    "unfold": [DIM, SMALL, SMALL],
    "split": [SMALL | st.lists(SMALL, max_size=3), DIM],
    "chunk": [SMALL, DIM],
    "unbind": [DIM],
    "contiguous": [],
    "clone": [],
    "size": [DIM],
}


@pytest.mark.parametrize("name", METHODS)
@given(data=st.data(), x=samples())
def test_method_on_any_arguments(name, data, x):
    arguments = [data.draw(strategy) for strategy in METHODS[name]]
    assume(not (name == "expand" and not x.shape and {-1, 0} <= set(arguments[0])))  # see below
    agree(lambda m, x: getattr(x, name)(*arguments), x)


def test_expand_never_makes_a_negative_size():
    """PyTorch lets the -1 of a new dimension through if a 0-d tensor becomes empty."""
    with pytest.raises(RuntimeError, match="cannot be expanded"):
        wick.tensor(1).expand(-1, 0)


@given(samples(), st.sampled_from(["T", "mT", "real", "imag"]))
def test_property(x, name):
    agree(lambda m, x: getattr(x, name), x)


@given(st.data(), samples(), st.sampled_from(["view", "reshape"]))
def test_regrouping_sizes(data, x, name):
    sizes = [f for size in x.shape for f in {4: [2, 2], 6: [3, 1, 2]}.get(size, [size])]
    cuts = sorted(data.draw(st.lists(st.integers(0, len(sizes)), max_size=4)))
    shape = [math.prod(sizes[a:b]) for a, b in zip([0, *cuts], [*cuts, None])]
    agree(lambda m, x: getattr(x, name)(shape), x)


@given(st.data(), samples())
def test_reordering_dimensions(data, x):
    a, b = (data.draw(st.permutations(range(len(x.shape)))) for _ in range(2))
    agree(lambda m, x: x.permute(a), x)
    agree(lambda m, x: x.movedim(a[:2], b[:2]), x)


@given(samples(), st.sampled_from(DTYPES[1:6]))
def test_view_as_another_dtype(x, dtype):
    if x.dtype != "bool" and min(x.shape, default=2) > 1:  # wick ignores the strides of the rest
        agree(lambda m, x, dtype: x.view(dtype), x, Named(dtype))


BOUND = st.none() | st.integers(-7, 7) | st.sampled_from([2**62, -(2**62)])
SLICE = st.builds(slice, BOUND, BOUND, st.sampled_from([None, None, 2, 3]))
INDEX = st.builds(
    lambda items, at: (*items[:at], ..., *items[at:]) if at < 3 else tuple(items),
    st.lists(SLICE | st.integers(-3, 3) | st.none(), max_size=4),
    st.integers(0, 6),
)


@given(samples(), INDEX)
def test_subscripts(x, index):
    agree(lambda m, x: x[index], x)


def assign(_module, x, index, value):
    x[index] = value


@given(samples(repeats=False), INDEX, st.sampled_from([True, 7, 2.5]))
def test_assigning_a_number(x, index, value):
    agree(lambda m, x: assign(m, x, index, value), x)


@given(st.data(), shapes())
def test_assigning_a_tensor(data, shape):
    x = data.draw(samples(shape=shape, repeats=False))
    value = data.draw(broadcasting_to(shape).flatmap(lambda sizes: samples(REALS[:6], sizes)))
    agree(lambda m, x, value: assign(m, x, ..., value[None]), x, value)
    agree(lambda m, x, value: x.copy_(value), x, value)


@given(samples())
def test_iteration(x):
    agree(lambda m, x: tuple(x), x)
