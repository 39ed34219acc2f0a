"""Running one call on wick and on PyTorch, and comparing all that can be seen of it."""

import math
import warnings
from dataclasses import dataclass

import numpy as np
import torch
import wick
from hypothesis import strategies as st
from operator_table import functions

INTEGERS = ["uint8", "int8", "int16", "int32", "int64"]
FLOATS = ["float16", "bfloat16", "float32", "float64"]
REALS = ["bool", *INTEGERS, *FLOATS]
DTYPES = [*REALS, "complex64", "complex128"]  # those that PyTorch computes in


def pointwise_names(arity):
    """Functions of that many tensors that also have an out= and an in-place form."""
    return [
        name
        for name, parameters in functions().items()
        if [p.is_input for p in parameters if not p.is_keyword_only] == [True] * arity
        and not any(p.type == "Generator" for p in parameters)
        and any(p.name == "out" for p in parameters)
        and hasattr(wick.Tensor, name + "_")
    ]


@dataclass(frozen=True)
class Named:
    """A constant that both libraries have, such as a dtype."""

    name: str


@dataclass(frozen=True)
class Sample:
    """A tensor that either library can make, on memory of its own."""

    dtype: str
    shape: tuple
    strides: tuple
    offset: int = 0
    seed: int = 0

    def make(self, module):
        count = self.offset + 1 + sum(max(n - 1, 0) * s for n, s in zip(self.shape, self.strides))
        generator = np.random.default_rng(self.seed)
        # Eighths below 8 and above 0: every float holds them, and none is a zero divisor.
        values = generator.integers(1, 64, count) * generator.choice([-1, 1], count)
        if self.dtype == "bool":
            values = values > 0
        elif self.dtype not in INTEGERS:
            values = values / 8 + (1j * values[::-1] if "complex" in self.dtype else 0)
        memory = torch.from_numpy(values).to(getattr(torch, self.dtype))
        return module.from_dlpack(memory).clone().as_strided(self.shape, self.strides, self.offset)


def shapes(least=0, most=4):
    return st.lists(
        st.sampled_from([2, 3, 1, 4, 2, 3, 1, 6, 0]), min_size=least, max_size=most
    ).map(tuple)


@st.composite
def samples(draw, dtypes=DTYPES, shape=None, repeats=True):
    """Any order of dimensions in memory, with gaps, an offset and perhaps strides of 0."""
    shape = draw(shapes()) if shape is None else shape
    strides, reach = [0] * len(shape), 1
    for dim in draw(st.permutations(range(len(shape))[::-1])):
        strides[dim] = reach * draw(st.sampled_from([1, 1, 1, 1, 2, 0 if repeats else 1]))
        reach = max(reach, strides[dim] * shape[dim])
    dtype, offset = draw(st.sampled_from(dtypes)), draw(st.sampled_from([0, 0, 1, 4]))
    return Sample(dtype, shape, tuple(strides), offset, draw(st.integers(0, 9)))


def broadcasting_to(shape):
    sizes = st.tuples(*(st.sampled_from([size, size, 1]) for size in shape))
    return st.builds(lambda all_sizes, cut: all_sizes[cut:], sizes, st.sampled_from([0, 0, 1, 9]))


def realise(module, value):
    if isinstance(value, (list, tuple)):
        return type(value)(realise(module, item) for item in value)
    if isinstance(value, Named):
        return getattr(module, value.name)
    return value.make(module) if isinstance(value, Sample) else value


def outcome(module, function, arguments):
    """The arguments after the call, and its result or exception."""
    made = realise(module, arguments)
    try:
        with warnings.catch_warnings(action="ignore"):
            return made, function(module, *made)
    except (RuntimeError, TypeError, ValueError, IndexError, ArithmeticError) as error:
        return made, error


def telling_strides(tensor):
    return [s for n, s in zip(tensor.shape, tensor.stride()) if n > 1 and tensor.numel()]


def assert_equal(got, want, ulps=0, strides=True):
    if isinstance(want, (list, tuple)):
        assert len(got) == len(want)
        for pair in zip(got, want):
            assert_equal(*pair, ulps, strides)
    elif isinstance(want, torch.Tensor):
        is_rounded = want.is_floating_point() or want.is_complex()
        tolerance = ulps * torch.finfo(want.dtype).eps if is_rounded else 0
        torch.testing.assert_close(
            torch.from_dlpack(got), want, rtol=tolerance, atol=0, equal_nan=True
        )
        assert not strides or telling_strides(got) == telling_strides(want)
    elif isinstance(want, (bool, int, float, complex, str)):
        assert repr(got) == repr(want)


def assert_same_class(got, want):
    assert isinstance(got, Exception), f"wick accepts what PyTorch refuses: {want!r}"
    assert type(got) is type(want), f"wick raises {got!r}, and PyTorch {want!r}"


def converts_an_expanded_operand(arguments, result):
    """PyTorch then takes the result's strides from its converted copy; wick's ignore dtypes."""
    given = [x for x in arguments if isinstance(x, Sample)]
    return len(given) > 1 and any(
        0 in x.strides and getattr(torch, x.dtype) != getattr(result, "dtype", None) for x in given
    )


def is_new_from_row_major(arguments, result):
    """wick's result is then row-major. PyTorch's order may follow the strides of sizes of 1."""
    given = [x for x in arguments if isinstance(x, torch.Tensor)]
    is_new = isinstance(result, torch.Tensor) and result._base is None
    return is_new and len({x.shape for x in given}) > 1 and all(x.is_contiguous() for x in given)


def agree(function, *arguments, ulps=0, strides=True):
    """function(module, *arguments) gives the same results, writes the same to its arguments and
    shares the same memory with them in both libraries, or else raises the same class."""
    ours, got = outcome(wick, function, arguments)
    theirs, want = outcome(torch, function, arguments)
    if isinstance(want, Exception):
        assert_same_class(got, want)
        return
    if isinstance(got, Exception):
        raise got
    if is_new_from_row_major(theirs, want):
        want = want.contiguous()
    strides = strides and not converts_an_expanded_operand(arguments, want)
    assert_equal([got, ours], [want, theirs], ulps, strides)
    assert [got is x for x in ours] == [want is x for x in theirs]

    # What is written to a result shows in an argument only if it is a view.
    for result in (got, want):
        for part in result if isinstance(result, tuple) else [result]:
            if hasattr(part, "shape") and math.prod(part.shape):
                part[(0,) * part.ndim] = 99
    assert_equal(ours, theirs, ulps, strides)
