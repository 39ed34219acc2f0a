"""Questions about dtypes, answered as PyTorch answers them."""

import itertools

import pytest
import torch
import wick
from beside_torch import DTYPES, Sample, outcome

ALL = [*DTYPES, "uint16", "uint32", "uint64"]


def name_of(dtype):
    return str(dtype).split(".")[1].replace("complex32", "complex64")


def test_promote_types_and_can_cast():
    for pair in itertools.product(DTYPES, repeat=2):
        ours, theirs = ([getattr(m, name) for name in pair] for m in (wick, torch))
        assert name_of(wick.promote_types(*ours)) == name_of(torch.promote_types(*theirs))
        assert wick.can_cast(*ours) is torch.can_cast(*theirs)


@pytest.mark.parametrize("default", ["float32", "float64"])
def test_result_type_is_the_dtype_of_a_product(default):
    kinds = [Sample(dtype, shape, shape) for dtype in DTYPES for shape in [(), (1,)]]
    try:
        for m in (wick, torch):
            m.set_default_dtype(getattr(m, default))
        for pair in itertools.product([*kinds, True, 2, 2.5, 1j], repeat=2):
            (ours, got), (_, want) = (
                outcome(m, lambda m, a, b: m.result_type(a, b), pair) for m in (wick, torch)
            )
            assert name_of(got) == name_of(want).replace("bcomplex", "complex"), pair
            assert wick.mul(*ours).dtype is got
    finally:
        for m in (wick, torch):
            m.set_default_dtype(m.float32)


@pytest.mark.parametrize("dtype", [*ALL, int, float])
@pytest.mark.parametrize("kind", ["finfo", "iinfo"])
def test_limits(kind, dtype):
    def limits(m):
        info = getattr(m, kind)(getattr(m, dtype) if dtype in ALL else dtype)
        of_floats = ["eps", "tiny", "smallest_normal", "resolution"] if kind == "finfo" else []
        return [getattr(info, name) for name in ["bits", "min", "max", "dtype", *of_floats]]

    got, want = (outcome(m, limits, ())[1] for m in (wick, torch))
    assert type(got) is type(want)
    assert isinstance(want, Exception) or got == want


def test_finfo_is_of_the_default_dtype_by_default():
    assert wick.finfo() == wick.finfo(wick.float32) != wick.finfo(wick.float64)
