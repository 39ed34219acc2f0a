"""Pickling, copying, the buffer protocol and __array__."""

import copy
import functools
import hashlib
import io
import pickle
import random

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


ALIASES = [
    lambda t, _: t.detach(),
    lambda t, _: t.t(),
    lambda t, i: t[i],
    lambda t, i: t[i : i + 2, 1:],
    lambda t, i: t[:, i],
    lambda t, i: t[i, i].expand(3),
    lambda t, i: t[i].view(wick.uint8)[3:9],
    lambda t, i: t[i].view(wick.complex128),
    lambda t, i: t[i, :0],
]


@pytest.mark.parametrize("seed", range(60))
def test_deep_copies_share_elements_as_their_originals_do(seed):
    choose, x = random.Random(seed), wick.arange(64.0).view(8, 8)
    views = [choose.choice(ALIASES)(x, choose.randrange(8)) for _ in range(2 + seed % 20)]
    copies = copy.deepcopy(views)
    for number, (view, twin) in enumerate(zip(views, copies)):
        before = x.tolist()
        twin[:1] = number
        assert x.tolist() == before
        view[:1] = number
        assert [t.tolist() for t in copies] == [t.tolist() for t in views]


def test_deep_copies_of_tied_weights_are_separate_leaves():
    w = wick.ones(2, 3, requires_grad=True)
    w.grad = wick.full((2, 3), 5.0)
    tied = w.detach().t().requires_grad_()
    a, row, b = copy.deepcopy([w, w.grad[0], tied])
    (a.sum() + 2 * b.sum()).backward()
    assert a.data_ptr() == b.data_ptr() and a.is_leaf and b.is_leaf
    assert row.tolist() == [6, 6, 6] and b.grad.tolist() == [[2, 2]] * 3


def test_a_deep_copy_of_a_few_rows_takes_only_those():
    x = wick.ones(1000, 1000)
    copies = copy.deepcopy([x[5], x[900], x[900:902], x[999, ::10]])
    assert [t._storage_bytes for t in copies] == [4000, 8000, 8000, 400]


def test_a_copy_that_has_been_changed_keeps_that_when_it_is_tied():
    x, memo = wick.zeros(3), {}
    first = copy.deepcopy(x[:2], memo).add_(1)
    assert copy.deepcopy(x[1:], memo).tolist() == [1, 0] and first.tolist() == [1, 1]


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


@pytest.mark.parametrize("dtype", [wick.uint8, wick.int64, wick.float32])
def test_pytorch_is_not_given_a_buffer_that_it_would_misread(dtype):
    x = wick.arange(8, dtype=dtype).view(2, 4)
    with pytest.raises(RuntimeError, match="buffer"):
        torch.asarray(x)
    assert torch.frombuffer(memoryview(x), dtype=torch.uint8).numel() == x.nbytes
    assert io.BytesIO().write(x) == x.nbytes and torch.as_tensor(x).tolist() == x.tolist()


def test_matplotlib_takes_columns_as_series():
    from matplotlib.figure import Figure

    axes, x = Figure().subplots(), wick.arange(12.0).view(3, 4)
    assert axes.hist(x.view(12, 1), bins=4)[0].shape == (4,)
    assert len(axes.boxplot(x)["boxes"]) == len(axes.plot(x.requires_grad_())) == 4


# fmt: off
WITH_AN_AXIS = [
    np.all, np.amax, np.amin, np.any, np.argmax, np.argmin, np.argsort, np.cumprod, np.cumsum,
    np.flip, np.linalg.norm, np.max, np.mean, np.median, np.min, np.prod, np.size, np.sort, np.std,
    np.sum, np.unstack, np.var,
]
NUMPY_CALLS = [
    *WITH_AN_AXIS, *(functools.partial(function, axis=0) for function in WITH_AN_AXIS),
    np.imag, np.isreal, np.ndim, np.nonzero, np.ravel, np.real, np.round, np.shape, np.squeeze,
    np.transpose, lambda a: np.ones(2, like=a), lambda a: np.asarray([1], like=a),
    lambda a: np.max(a, 1, keepdims=True), lambda a: np.sum(a, axis=()),
    lambda a: np.sum(a, dtype=np.float64), lambda a: np.sum(a, where=a > 2),
    lambda a: np.clip(a, 1, 3), lambda a: np.clip(a, None, a[0]), lambda a: np.swapaxes(a, 0, 1),
    lambda a: np.moveaxis(a, 0, 1), lambda a: np.repeat(a, 2), lambda a: np.tile(a, 2),
    lambda a: np.take(a, [1], 1), lambda a: np.reshape(a, 6, order="F"), lambda a: np.split(a, 2),
    lambda a: np.concatenate([a, a]), lambda a: np.stack(a, 1),
    lambda a: np.block([[a], [a]]), lambda a: np.where(a > 1, a, 0), lambda a: np.dot(a, a.T),
]
# fmt: on


@pytest.mark.parametrize("call", NUMPY_CALLS)
@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_numpys_functions_give_what_they_give_for_an_array(call, dtype):
    array = np.array([[3, 0, 5], [1, 4, 2]], dtype)
    got, want = np.asarray(call(wick.tensor(array))), np.asarray(call(array))
    np.testing.assert_allclose(got, want, rtol=1e-6, strict=True)


def test_numpys_functions_keep_the_graph_or_refuse():
    x = wick.ones(2, 3, requires_grad=True)
    np.sum(np.mean(x, axis=0)).backward()
    assert x.grad.tolist() == [[0.5] * 3] * 2 and (np.size(x), np.shape(x)) == (6, (2, 3))
    with pytest.raises(RuntimeError, match="detach"):
        np.max(x)


def test_numpys_functions_write_to_no_tensor_but_may_give_views():
    x = wick.ones(2)
    for write in (lambda: np.copyto(x, 0), lambda: np.cumsum([0, 0], 0, None, x)):
        with pytest.raises(ValueError, match="read-only"):
            write()
    np.ravel(x)[0] = 5
    assert x.tolist() == [5, 1] and not hasattr(x, "__array_function__")
