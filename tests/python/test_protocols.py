"""Pickling, copying, the buffer protocol and __array__."""

import copy
import hashlib
import io
import pickle

import numpy as np
import pytest
import torch
import wick
from beside_torch import DTYPES, assert_equal, samples
from hypothesis import given
from hypothesis import strategies as st

IN_NUMPY = [name for name in DTYPES if name != "bfloat16"]


@given(samples(), st.integers(0, pickle.HIGHEST_PROTOCOL))
def test_pickling_gives_a_writable_row_major_copy(sample, protocol):
    x = sample.make(wick)
    loaded = pickle.loads(pickle.dumps(x, protocol))
    assert_equal(loaded, sample.make(torch).contiguous())
    loaded.zero_()
    assert_equal(x, sample.make(torch))


def test_before_protocol_5_an_unpickled_tensor_owns_its_memory():
    out = pickle.loads(pickle.dumps(wick.ones(2), 4))
    with pytest.warns(UserWarning, match="resized"):
        assert wick.neg(wick.ones(99), out=out).tolist() == [-1] * 99


def test_pickling_out_of_band_copies_nothing():
    x, buffers = wick.arange(1000), []
    text = pickle.dumps(x, 5, buffer_callback=buffers.append)
    assert len(text) < 200
    assert pickle.loads(text, buffers=buffers).data_ptr() == x.data_ptr()
    misaligned = memoryview(bytearray(b"." + bytes(buffers[0])))[1:]
    assert pickle.loads(text, buffers=[misaligned]).tolist() == x.tolist()
    with pytest.raises(RuntimeError):
        pickle.loads(text, buffers=[bytearray(16)])


@given(samples(repeats=False))
def test_copy_shares_memory_and_deepcopy_does_not(sample):
    x = sample.make(wick)
    shallow, (deep, again) = copy.copy(x), copy.deepcopy([x, x])
    assert shallow is not x and deep is again
    x.zero_()
    assert_equal(shallow, sample.make(torch).zero_())
    assert_equal(deep, sample.make(torch), strides=False)


@given(samples(IN_NUMPY))
def test_a_buffer_describes_the_tensor(sample):
    x, want = sample.make(wick), sample.make(torch).numpy()
    for array in (np.asarray(memoryview(x)), np.asarray(x), x.__array__()):
        np.testing.assert_array_equal(array, want, strict=True)
        assert not want.size or array.ctypes.data == x.data_ptr()
    assert memoryview(x).tobytes() == want.tobytes()


def test_files_and_hashes_take_a_contiguous_tensor():
    x = wick.zeros(2, 3, dtype=wick.uint8)
    assert io.BytesIO(b"abcdef").readinto(x) == 6
    assert hashlib.sha256(x).digest() == hashlib.sha256(b"abcdef").digest()
    with pytest.raises(BufferError, match="not contiguous"):
        hashlib.sha256(x.t())
    with pytest.raises(BufferError, match="bfloat16"):
        memoryview(x.bfloat16())


def test_a_read_only_tensor_lends_a_read_only_buffer():
    x = wick.from_numpy(np.frombuffer(b"abc", np.uint8))
    assert memoryview(x).readonly
    with pytest.raises(TypeError):
        io.BytesIO(b"xyz").readinto(x)
    assert x.tolist() == [97, 98, 99]


def test_a_buffer_keeps_its_memory_in_place():
    x = wick.arange(4)
    view = memoryview(x)
    with pytest.raises(RuntimeError):
        wick.neg(wick.arange(1000), out=x)
    del x
    assert view.tolist() == [0, 1, 2, 3]


def test_array_copies_when_asked_or_converting():
    x = wick.ones(2)
    assert not np.shares_memory(x.__array__(copy=True), x.numpy())
    assert x.__array__("int8").dtype == np.int8
    with pytest.raises(ValueError, match="needs a copy"):
        x.__array__("int8", copy=False)
    with pytest.raises(TypeError, match="bfloat16"):
        np.asarray(x.bfloat16())


def test_a_numpy_scalar_on_the_left_gives_a_tensor():
    for got in (np.float64(2) * wick.ones(2), np.int32(3) - wick.ones(2)):
        assert_equal(got, torch.full((2,), 2.0))


def test_operators_take_a_numpy_array_on_either_side():
    x, array = wick.tensor([1.0, 5.0]), np.array([2.0, 1.0])[::-1]
    assert (x == array).tolist() == (array == x).tolist() == [True, False]
    assert_equal([x - array, array - x], list(torch.tensor([[0, 3], [0, -3]]).double()))
    view = x[:]
    view *= array
    assert x.tolist() == [1, 10]
