"""A tensor prints as PyTorch's does."""

import math

import torch
import wick
from beside_torch import FLOATS, samples
from hypothesis import given
from hypothesis import strategies as st


def assert_prints_alike(theirs):
    assert repr(wick.from_dlpack(theirs)) == repr(theirs).replace("torch.", "wick.")


SHAPES = st.lists(st.sampled_from([1, 2, 7, 13, 30]), max_size=3) | st.sampled_from(
    [[1001], [0], [2, 0]]
)


@given(SHAPES.flatmap(lambda shape: samples(shape=tuple(shape))))
def test_any_shape_and_dtype(x):
    assert_prints_alike(x.make(torch))


VALUES = st.floats(-1e5, 1e5) | st.floats() | st.sampled_from([0.0, 1.0, 1e-4, 1e3, 1e8, math.nan])


@given(st.lists(VALUES, max_size=20) | VALUES, st.sampled_from(FLOATS))
def test_any_floats(values, dtype):
    assert_prints_alike(torch.tensor(values, dtype=torch.float64).to(getattr(torch, dtype)))


@given(st.lists(st.builds(complex, VALUES, VALUES), max_size=8))
def test_any_complex_numbers(values):
    assert_prints_alike(torch.tensor(values, dtype=torch.complex128))


def test_format_takes_a_0d_tensor_as_its_number():
    assert f"{wick.tensor(2.5):.2f} {wick.tensor([1])}" == "2.50 tensor([1])"


def test_a_history_is_shown_as_pytorch_shows_it():
    for count in (0, 1, 9, 11):
        ours, theirs = (T.ones(count, requires_grad=True) for T in (wick, torch))
        assert (repr(ours), repr(ours * ours)) == (repr(theirs), repr(theirs * theirs))
