"""Data to and from Python's lists, NumPy and DLPack."""

import ctypes
import weakref

import numpy as np
import pytest
import torch
import wick
from beside_torch import DTYPES, Named, agree, assert_equal, samples
from hypothesis import given
from hypothesis import strategies as st

NUMPY_DTYPES = [name for name in DTYPES if name != "bfloat16"] + ["uint16", "uint32", "uint64"]
IMPORTS = [wick.from_numpy, wick.from_dlpack, wick.as_tensor]
NUMBER = st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats() | st.complex_numbers()


@given(NUMBER | st.lists(NUMBER, max_size=4) | st.lists(st.tuples(NUMBER, NUMBER), max_size=3))
def test_tensor_infers_its_dtype(data):
    agree(lambda m: m.tensor(data))


@given(samples(), st.sampled_from(DTYPES[-4:]))
def test_lists_both_ways(x, dtype):
    agree(lambda m, x: x.tolist(), x)
    agree(lambda m, x, dtype: m.tensor(x.tolist(), dtype=dtype), x, Named(dtype))


@pytest.mark.parametrize(
    "data",
    [
        range(3),
        np.float32(2),
        [np.float32(2), 1],
        [np.int8(1), 300],
        [np.ones(2), np.ones(2)],
        [np.float64(1), 0.1],
        [[], []],
    ],
    ids=repr,
)
def test_tensor_of_other_things(data):
    agree(lambda m: m.tensor(data))


def test_numpy_scalars_and_0d_tensors_serve_as_numbers():
    agree(lambda m: m.ones(np.int64(2), 3)[np.int8(1), m.tensor(1) :] * np.float32(2))
    agree(lambda m: np.float64(2) * m.ones(2))
    agree(lambda m: m.zeros((2, m.tensor(3))))
    agree(lambda m: m.zeros((m.tensor(2), 3)))
    agree(lambda m: m.ones(6).view([m.tensor(2), m.tensor(3)]))


@given(samples())
def test_pytorch_shares_memory_both_ways(x):
    theirs, ours = x.make(torch), x.make(wick)
    for got, want in [(wick.from_dlpack(theirs), theirs), (ours, torch.from_dlpack(ours))]:
        assert_equal(got, want)
        assert got.data_ptr() == want.data_ptr() or not want.numel()


@pytest.mark.parametrize("adopt", IMPORTS)
@pytest.mark.parametrize("dtype", NUMPY_DTYPES)
def test_numpy_shares_memory_both_ways(adopt, dtype):
    array = np.arange(24).astype(dtype).reshape(4, 6).T[1::2]
    x = adopt(array)
    assert x.dtype is getattr(wick, dtype) and x.tolist() == array.tolist()
    for back in (x.numpy(), np.asarray(x), np.from_dlpack(x)):
        assert back.__array_interface__ == array.__array_interface__


def test_copies_are_copies():
    array = np.ones(2)
    x = wick.from_numpy(array)
    copies = [
        wick.tensor(array),
        wick.tensor(x),
        wick.from_dlpack(x, copy=True),
        np.array(x),
        np.from_dlpack(x, copy=True),
    ]
    array[:] = 0
    assert [copy.tolist() for copy in copies] == [[1, 1]] * 5


@pytest.mark.parametrize("adopt", IMPORTS)
def test_an_array_lives_as_long_as_any_view(adopt):
    array = np.arange(5.0)
    watch, view = weakref.ref(array), adopt(array)[3:].numpy()
    del array
    assert watch() is not None and view.tolist() == [3, 4]
    del view
    assert watch() is None


@pytest.mark.parametrize("adopt", IMPORTS)
def test_read_only_stays_so(adopt):
    x = adopt(np.frombuffer(bytes(16)))
    with pytest.raises(RuntimeError, match="read-only"):
        x[1:].add_(1)
    assert x.is_read_only and not x.numpy().flags.writeable
    with pytest.raises(BufferError):
        x.__dlpack__()


@pytest.mark.parametrize(
    "array",
    [
        np.arange(4.0)[::-1],
        np.arange(4, dtype=">i4"),
        np.frombuffer(bytes(range(17)), "i4", offset=1),
        np.ones(3, "i4, i1")["f0"],
    ],
    ids=["reversed", "swapped", "misaligned", "field"],
)
def test_an_awkward_array_is_copied_or_refused(array):
    assert wick.tensor(array).tolist() == wick.as_tensor(array).tolist() == array.tolist()
    with pytest.raises(ValueError):
        wick.from_numpy(array)


def test_a_capsule_is_used_once_and_pins_memory_until_dropped():
    x = wick.ones(2)
    capsule = x.__dlpack__()
    with pytest.raises(RuntimeError, match="another library"):
        wick.zeros(9, out=x[:0])
    assert wick.from_dlpack(capsule).tolist() == [1, 1]
    with pytest.raises(RuntimeError, match="used up"):
        wick.from_dlpack(capsule)
    x.__dlpack__(max_version=(1, 0))
    assert wick.zeros(9, out=x[:0]).shape == (9,)


def test_a_tensor_that_requires_grad_is_not_exported():
    x = wick.ones(2, requires_grad=True)
    for export in (wick.Tensor.__dlpack__, memoryview):
        with pytest.raises(BufferError, match="detach"):
            export(x)


def test_tensor_of_a_foreign_array_and_of_a_memoryview():
    class Series:
        def __array__(self, dtype=None, copy=None):
            return np.array([1.5, 2.5])

    assert wick.tensor(Series()).tolist() == [1.5, 2.5]
    assert wick.tensor(memoryview(np.eye(2))).tolist() == [[1, 0], [0, 1]]
    assert wick.tensor(memoryview(np.ones((0, 2)))).shape == (0, 2)


@pytest.mark.parametrize("dtype", NUMPY_DTYPES)
def test_asarray_reads_a_typed_buffer_as_what_it_holds(dtype):
    array = np.arange(12).astype(dtype).reshape(3, 4).T
    np.testing.assert_array_equal(wick.asarray(memoryview(array)).numpy(), array, strict=True)


class Producer:
    """Notes what it is asked, and may claim another device or answer as it likes."""

    def __init__(self, array, place=(1, 0), **answer):
        self.array, self.place, self.answer, self.asked = array, place, answer, []

    def __dlpack_device__(self):
        return self.place

    def __dlpack__(self, **options):
        self.asked.append(options)
        return self.array.__dlpack__(**options | self.answer)


def flags_of(capsule):
    pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )(capsule, b"dltensor_versioned")
    return ctypes.c_uint64.from_address(pointer + 24).value  # after the version and two pointers


@pytest.mark.parametrize("copy", [None, False, True, np.True_, np.False_])
def test_an_exported_copy_says_that_it_is_one(copy):
    x = wick.zeros(2)
    capsule = x.__dlpack__(max_version=(1, 0), copy=copy)
    assert flags_of(capsule) == (2 if copy else 0)
    assert (wick.from_dlpack(capsule).data_ptr() != x.data_ptr()) == bool(copy)


def test_the_producer_makes_the_copy_or_else_wick_does():
    array = np.ones(2)
    willing, unwilling = Producer(array), Producer(array, copy=None)
    copies = [wick.from_dlpack(p, copy=True) for p in (willing, unwilling, array.__dlpack__())]
    array[:] = 0
    assert willing.asked == [{"max_version": (1, 0), "copy": True}]
    assert [x.tolist() for x in copies] == [[1, 1]] * 3
    with pytest.raises(RuntimeError, match="borrowed"):  # so it was not copied twice
        wick.zeros(9, out=copies[0][:0])


def test_a_layout_that_no_tensor_has_is_copied_unless_that_is_forbidden():
    array = np.arange(4.0)[::-1]
    for copy in (None, True):
        assert wick.from_dlpack(array, copy=copy).tolist() == [3, 2, 1, 0]
    for source in (array, Producer(np.ones(2), copy=True)):
        with pytest.raises(BufferError, match="copy is False"):
            wick.from_dlpack(source, copy=False)


def test_an_array_on_a_device_that_wick_lacks_is_asked_for_on_the_cpu():
    producer = Producer(np.ones(2), place=(8, 0))
    assert wick.from_dlpack(producer, device="cpu").tolist() == [1, 1]
    assert producer.asked == [{"max_version": (1, 0), "dl_device": (1, 0)}]


@pytest.mark.parametrize(
    "kinds",
    [
        ["float32"],
        ["float64"],
        ["float16", "int8"],
        ["int64", "float32"],
        ["uint8", "int16"],
        ["complex64", "float64"],
    ],
)
def test_lists_of_numpy_scalars(kinds):
    rows = [[getattr(np, kind)(row + i) for i, kind in enumerate(kinds * 3)] for row in range(4)]
    for data in rows, [*rows[1], 2], [*rows[1], 2.5]:
        torch.testing.assert_close(torch.from_dlpack(wick.tensor(data)), torch.tensor(data))
