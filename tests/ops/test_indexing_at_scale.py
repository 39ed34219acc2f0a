"""Indexing at sizes that reach the threads, the vector loops and the edges of blocks."""

import contextlib
import threading

import numpy as np
import pytest
import torch
import wick
from beside_torch import assert_equal

WIDTHS = ["uint8", "int16", "float32", "float64", "complex128"]


@pytest.fixture(params=[1, 3])
def threads(request):
    before = wick.get_num_threads()
    wick.set_num_threads(request.param)
    yield
    wick.set_num_threads(before)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def ours(*arrays):
    return [wick.from_numpy(array).clone() for array in arrays]


def assert_same(got, want):
    np.testing.assert_array_equal(got.numpy(), want, strict=True)


@pytest.mark.usefixtures("threads")
@pytest.mark.parametrize("dtype", WIDTHS)
@pytest.mark.parametrize("count", [2047, 2048, 4097, 300_001])
def test_masked_select(rng, dtype, count):
    x = rng.integers(0, 250, count).astype(dtype)
    for density in (0, 0.001, 0.03, 0.5, 1, np.linspace(1, 0, count) ** 8):
        mask = rng.random(count) < density
        assert_same(wick.masked_select(*ours(x, mask)), x[mask])


@pytest.mark.usefixtures("threads")
@pytest.mark.parametrize("shape", [(200_003,), (49, 4099), (70_001, 3), (7, 1, 107, 3, 103)])
def test_nonzero(rng, shape):
    for density in (0.002, 0.3, 1):
        mask = rng.random(shape) < density
        assert_same(wick.from_numpy(mask).nonzero(), np.argwhere(mask))


@pytest.mark.usefixtures("threads")
@pytest.mark.parametrize("dtype", WIDTHS)
@pytest.mark.parametrize("columns", [1, 3, 40, 600])
def test_rows(rng, dtype, columns):
    x = rng.integers(0, 250, (500, columns)).astype(dtype)
    index = rng.integers(-500, 500, 100_000 // columns)
    values = rng.integers(0, 250, (len(index), columns)).astype(dtype)
    table, positions, rows = ours(x, index, values)
    assert_same(table[positions], x[index])
    table[positions], x[index] = rows, values
    assert_same(table, x)


# Each is divided among threads in another way, or cannot be.
SCATTERS = [
    ((50,), 0, (60_000,), (60_000,)),
    ((200, 9), 1, (200, 300), (200, 300)),
    ((9, 301), 0, (200, 301), (200, 301)),
    ((50, 70), 0, (3000, 1), (3000, 70)),
    ((2, 50_001), 0, (5, 1), (5, 50_001)),
    ((2, 9, 40), 1, (1, 2000, 1), (2, 2000, 40)),
]


@pytest.mark.usefixtures("threads")
@pytest.mark.parametrize(("shape", "dim", "index_shape", "src_shape"), SCATTERS)
def test_a_sum_is_taken_in_row_major_order(rng, shape, dim, index_shape, src_shape):
    x, src = (rng.standard_normal(sizes, "float32") for sizes in (shape, src_shape))
    index = rng.integers(0, shape[dim], index_shape)
    table, positions, terms = ours(x, index, src)
    places = list(np.indices(src_shape))
    places[dim] = np.broadcast_to(index, src_shape)
    np.add.at(x, tuple(place.ravel() for place in places), src.ravel())
    assert_same(table.scatter_add_(dim, positions.expand(src_shape), terms), x)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("rows", [7, 20_000])  # the whole tensor is widened, or only what is used
def test_16_bit_floats_round_once(dtype, rows):
    generator = torch.Generator().manual_seed(0)
    x, src = (torch.randn(n, 3, 5, generator=generator).to(dtype) for n in (rows, 90))
    index = torch.randint(4, (90, 3, 5), generator=generator) * (rows // 4)
    for call in (
        lambda x, i, y: x.scatter_add_(0, i, y),
        lambda x, i, y: x.scatter_add_(0, i[:1].expand(90, 3, 5), y),
        lambda x, i, y: x.permute(1, 0, 2).index_add_(1, i[:, 0, 0], y.permute(1, 0, 2), alpha=3),
        lambda x, i, y: x.index_put_((i[:, 0, 0] - rows, i[:, 1, 0] % 3), y[:, 0], True),
        lambda x, i, y: x.scatter_reduce_(0, i, y, "mean", include_self=False),
        lambda x, i, y: x.scatter_reduce_(0, i, y, "amax"),
    ):
        got = call(*(wick.from_dlpack(part.clone()) for part in (x, index, src)))
        assert_equal(got, call(x.float(), index, src.float()).to(dtype))


@pytest.mark.usefixtures("threads")
@pytest.mark.parametrize(
    "call",
    [
        lambda x, i: x[i],
        lambda x, i: x.view(-1, 1)[i, i * 0],
        lambda x, i: wick.index_select(x, 0, i, out=x),
        lambda x, i: x.index_add(0, i, x + 1),
        lambda x, i: x.index_add_(0, i, x + 1),
        lambda x, i: x.index_fill_(0, i, 1),
        lambda x, i: x.__setitem__(i, 1),
    ],
)
def test_the_first_bad_index_is_named_and_nothing_is_written(call):
    x, index = wick.zeros(200_000), wick.arange(200_000)
    index[90_000], index[100_001], index[-1] = 777_777, 2**62, -(2**63)
    with pytest.raises(IndexError, match="index 777777 "):
        call(x, index)
    assert not x.numpy().any()


@pytest.mark.parametrize("dtype", [wick.float32, wick.float16])
@pytest.mark.parametrize(("size", "count"), [(10, 100_000), (100_000, 10)])
def test_a_bad_index_changes_nothing_on_any_path(dtype, size, count):
    x, index = wick.zeros(size, dtype=dtype), wick.zeros(count, dtype=wick.int64)
    index[-1] = size
    with pytest.raises(RuntimeError, match=f"index {size} "):
        x.scatter_(0, index, 1, reduce="add")
    assert not x.numpy().any()


def test_work_follows_the_job_and_not_the_tensor():
    """Anything in proportion to these tensors could not be allocated."""
    huge = wick.arange(3.0).view(3, 1).expand(3, 2**50)
    index = wick.tensor([2**50 - 1, -1])
    assert huge[:, index].tolist() == [[0, 0], [1, 1], [2, 2]]
    assert huge.take(index).tolist() == [0, 2]
    assert huge.gather(1, index.abs().view(2, 1)).tolist() == [[0], [1]]
    assert wick.ones(2).masked_scatter(index != 0, huge).tolist() == [0, 0]


@pytest.mark.slow
def test_positions_past_32_bits():
    x = wick.from_numpy(np.zeros(2**32 + 5, "uint8"))  # untouched pages take no memory
    index = wick.tensor([2**31, 2**32 + 4])
    x[index] += 1
    x.index_add_(0, index, x[index])
    assert x[index].tolist() == [2, 2]
    assert x.view(wick.bool).nonzero().flatten().tolist() == index.tolist()


def test_arguments_that_another_thread_changes_reach_nothing_outside():
    memory = np.zeros(300_000)
    x = wick.from_numpy(memory)[100_000:200_000]
    index, mask = np.zeros(100_000, "int64"), np.zeros(100_000, "bool")
    positions, truths, ones = wick.from_numpy(index), wick.from_numpy(mask), wick.ones(100_000)
    done = threading.Event()

    def meddle():
        while not done.is_set():
            for value in (150_000, 0, -150_000, 0):
                index[-1000:] = mask[:] = value

    meddler = threading.Thread(target=meddle)
    meddler.start()
    try:
        for _ in range(100):
            assert ones.masked_select(truths).numpy().all()
            with contextlib.suppress(IndexError, RuntimeError):
                x[positions] = 1
    finally:
        done.set()
        meddler.join()
    assert not memory[:100_000].any()
    assert not memory[200_000:].any()
