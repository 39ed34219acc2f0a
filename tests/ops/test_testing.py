"""wick.testing's comparisons, and the command that applies them to files."""

import math
import subprocess

import numpy as np
import pytest
import torch
import wick
from beside_torch import DTYPES, Sample, realise, samples
from hypothesis import given
from hypothesis import strategies as st
from wick.testing import assert_close, assert_not_close

CHECKS = ["equal_nan", "check_dtype", "check_stride"]
TOLERANCES = [{}, {"rtol": 0, "atol": 0}, {"rtol": 0.5, "atol": 0}, {"rtol": 0, "atol": 9}]


def passes(check, *values, **options):
    try:
        check(*values, **options)
    except AssertionError:
        return False
    return True


def is_close(*values, **options):
    verdict = passes(assert_close, *values, **options)
    assert passes(assert_not_close, *values, **options) != verdict
    return verdict


def message(*values, **options):
    with pytest.raises(AssertionError) as caught:
        assert_close(*values, **options)
    return str(caught.value)


@given(
    x=samples([name for name in DTYPES if name != "uint8"]),  # where PyTorch's difference wraps
    dtype=st.sampled_from([None, None, "float32", "float64", "int64"]),
    seed=st.integers(0, 9),
    checks=st.fixed_dictionaries({name: st.booleans() for name in CHECKS}),
    tolerances=st.sampled_from(TOLERANCES),
)
def test_the_verdict_is_pytorchs(x, dtype, seed, checks, tolerances):
    pair = [x, Sample(dtype or x.dtype, x.shape, x.strides, x.offset, seed if seed < 3 else x.seed)]
    want = passes(torch.testing.assert_close, *realise(torch, pair), **checks, **tolerances)
    assert is_close(*realise(wick, pair), **checks, **tolerances) == want


def test_the_message_counts_and_locates():
    actual, expected = wick.tensor([[1, 300], [2.5, 4]]), wick.tensor([[1.0, 200], [1, 4]])
    assert message(actual, expected) == (
        "2 / 4 elements (50%) are not within rtol 1.3e-06 and atol 1e-05; "
        "the greatest absolute difference is 100, at (0, 1): 300, expected 200; "
        "the greatest relative difference is 1.5, at (1, 0): 2.5, expected 1"
    )
    assert "difference is nan, at (1,): nan, expected 2" in message(
        wick.tensor([9, math.nan]), wick.tensor([1.0, 2])
    )
    assert message(actual, expected[0]) == "the shapes differ: [2, 2], expected [2]"
    assert message(actual, expected.int()) == "the dtypes differ: float32, expected int32"


def test_integers_are_compared_exactly_and_never_wrap():
    top = 2**63 - 1
    assert "absolute difference is 1," in message(wick.tensor(top), wick.tensor(top - 1))
    assert not is_close(top + 2, top + 1) and is_close(top, top + 1, rtol=0, atol=1)
    with pytest.raises(TypeError, match="65 bits"):
        assert_close(2**64, 2**64)
    low, high = wick.tensor([0], dtype=wick.uint8), wick.tensor([255], dtype=wick.uint8)
    assert not is_close(low, high, rtol=0, atol=254) and is_close(low, high, rtol=0, atol=255)
    for unsigned, signed, verdict in [
        (top, top, True),
        (top - 1, top, False),
        (2**64 - 1, -1, False),
    ]:
        pair = wick.tensor(unsigned, dtype=wick.uint64), wick.tensor(signed)
        assert is_close(*pair, check_dtype=False) == verdict


def test_tolerances_are_exact_between_uint64_and_a_signed_dtype():
    pair = wick.tensor(2**62 + 2, dtype=wick.uint64), wick.tensor(2**62)
    for actual, expected in (pair, pair[::-1]):
        assert is_close(actual, expected, rtol=0, atol=2, check_dtype=False)
        assert not is_close(actual, expected, rtol=0, atol=1, check_dtype=False)
        assert not is_close(actual, expected, rtol=2**-62, atol=0, check_dtype=False)
        assert "absolute difference is 2," in message(actual, expected, check_dtype=False)
    opposed = wick.tensor(3, dtype=wick.uint64), wick.tensor(-4, dtype=wick.int8)
    assert "absolute difference is 7," in message(*opposed, check_dtype=False)


def test_a_difference_that_is_nan_has_no_sign():
    assert "relative difference is nan," in message(1.0, float("inf"))


def test_complex_parts_may_be_judged_separately():
    actual, expected = wick.tensor([1e6 + 1.5j]), wick.tensor([1e6 + 1j])
    assert is_close(actual, expected) and not is_close(actual, expected, separate_parts=True)
    assert "relative difference is 0.5," in message(actual, expected, separate_parts=True)
    assert not is_close(0.75 + 0.75j, 0j, rtol=0, atol=1)
    assert is_close(0.75 + 0.75j, 0j, rtol=0, atol=1, separate_parts=True)


def test_containers_are_compared_item_by_item():
    expected = {"a": [wick.ones(2), (1.5, True, None)], "b": np.arange(3)}
    assert is_close({"b": np.arange(3), "a": (wick.ones(2), [1.5 + 1e-9, True, None])}, expected)
    assert message(expected | {"a": [wick.ones(2), (2.5, False, None)]}, expected).startswith(
        "at ['a'][1][0]: 1 / 1 elements"
    )
    assert message([1, 2], [1]) == "the lengths differ: 2, expected 1"
    assert "['b'] are missing, and ['c'] unexpected" in message({"c": 1}, {"b": 1})
    assert not is_close(1, 1.0) and is_close(1, 1.0, check_dtype=False)
    assert is_close([], ()) and not is_close(None, 1)


@pytest.mark.parametrize("check", [assert_close, assert_not_close])
def test_misuse_is_no_verdict(check):
    for values in [("a", "a"), (wick.ones(()), 1.0), (wick.ones(1), np.ones(1)), ([1], 1)]:
        with pytest.raises(TypeError, match="cannot compare"):
            check(*values)
    for options in [{"rtol": 1}, {"atol": 1}, {"rtol": -1, "atol": 0}]:
        with pytest.raises(ValueError, match="rtol and atol"):
            check([], [], **options)


def compare(*words):
    done = subprocess.run(["wick", "compare", *words], capture_output=True, text=True, check=False)
    return done.returncode, done.stdout + done.stderr


def test_the_command_compares_files_tensor_by_tensor(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x, nan = wick.arange(4.0), wick.tensor([math.nan])
    wick.save({"same": x, "off": x + 0.5, "nan": nan, "\x1b": x}, "a.safetensors")
    wick.save({"off": x, "same": x, "nan": nan, "extra": x.half()}, "b.safetensors")
    wick.save(x, "x.npy")

    status, text = compare("a.safetensors", "b.safetensors")
    assert status == 1 and text.endswith("1 of 5 tensors are close\n")
    assert "off: 4 / 4 elements" in text and "nan: 1 / 1" in text and "same" not in text
    assert "\\x1b: only in a.safetensors\n" in text and "extra: only in b.safetensors\n" in text

    close = (0, "1 of 1 tensor is close\n")
    assert compare("a.safetensors", "a.safetensors", "--equal-nan")[0] == 0
    assert compare("a.safetensors:same", "x.npy") == close
    assert compare("--rtol=0", "--atol", "0.5", "a.safetensors:off", "x.npy") == close
    assert compare("b.safetensors:extra", "x.npy")[0] == 1
    assert compare("b.safetensors:extra", "x.npy", "--any-dtype") == close

    for cause, words in [
        ("choose one", ["a.safetensors", "x.npy"]),
        ("gone.npy", ["x.npy", "gone.npy"]),
        ("two files", ["x.npy"]),
        ("both --rtol and --atol", ["x.npy", "x.npy", "--rtol", "1"]),
        ("--atol takes a number", ["x.npy", "x.npy", "--atol=-1"]),
    ]:
        status, text = compare(*words)
        assert status == 2 and cause in text
