"""Matrix products: exact on small integers across every block edge, and beside PyTorch."""

import itertools

import numpy as np
import pytest
import torch
import wick
from beside_torch import DTYPES, FLOATS, Sample, agree, broadcasting_to, samples, shapes
from hypothesis import given
from hypothesis import strategies as st

NUMBERS = [name for name in DTYPES if name != "bool"]
LAYOUTS = ["rows", "columns", "padded rows", "padded columns", "strided"]


def laid_out(values, dtype, layout):
    """A matrix in that layout, whose gaps hold what would spoil any sum."""
    if "columns" in layout:
        return laid_out(values.T, dtype, layout.replace("columns", "rows")).T
    rows, columns = values.shape
    step, pad = (2 if layout == "strided" else 1), (3 if "padded" in layout else 0)
    memory = np.full((rows, columns * step + pad), np.nan if "float" in dtype else 77, np.float32)
    memory[:, pad::step] = values
    return wick.from_numpy(memory).to(getattr(wick, dtype))[:, pad::step]


def check_exact(rng, dtype, m, n, k, left, right):
    """Sums of small integers are exact in float32, so the result is rounded once at most."""
    a, b, bias = (rng.integers(-3, 4, s).astype(np.float32) for s in ((m, k), (k, n), (1, n)))
    x, y, z = laid_out(a, dtype, left), laid_out(b, dtype, right), laid_out(bias, dtype, "rows")
    product = a @ b
    for got, want in (
        (x @ y, product),
        (wick.addmm(z, x, y), product + bias),
        (wick.addmm(z, x, y, beta=3, alpha=-2), 3 * bias - 2 * product),
    ):
        rounded = torch.from_numpy(want).to(getattr(torch, dtype))
        assert torch.equal(torch.from_dlpack(got), rounded), (m, n, k, left, right)


@pytest.fixture
def restore_threads():
    before = wick.get_num_threads()
    yield
    wick.set_num_threads(before)


@pytest.mark.parametrize("dtype", [*FLOATS, "int32", "int64"])
def test_the_edges_of_tiles(dtype):
    rng = np.random.default_rng(0)
    sides = [*range(1, 9), 12, 13, 15, 16, 17, 24, 25, 31, 32, 33, 47, 48, 49, 63, 64, 65, 97, 130]
    depths = [1, 2, 3, 7, 8, 9, 12, 15, 16, 17, 24, 33, 48, 100, 191, 192, 290]
    for m, n in itertools.product(sides, sides):
        check_exact(rng, dtype, m, n, rng.choice(depths), *rng.choice(LAYOUTS, 2))


@pytest.mark.parametrize("dtype", [*FLOATS, "int32", "int64"])
def test_the_edges_of_a_single_row(dtype):
    rng = np.random.default_rng(2)
    for k in [*range(12, 140), 1023, 1024, 2048, 2049, 4096, 4160, 8262]:
        check_exact(rng, dtype, 1, 1, k, "rows", "columns")
    for n, k in itertools.product([32, 48, 64, 80, 127, 208], [8, 15, 16, 257, 2001]):
        check_exact(rng, dtype, 1, n, k, "strided", "padded rows")


@pytest.mark.parametrize("dtype", [*FLOATS, "int32"])
@pytest.mark.parametrize(
    "m, n, k",
    [
        *[(50, 257, 384), (49, 530, 385), (481, 70, 386), (30, 1600, 20), (100, 100, 770)],
        *[(1, 8300, 30), (16, 1100, 390), (3, 70, 4097), (1, 300, 2050), (2, 130, 4200)],
        *[(1, 1, 32769), (2, 5, 50000), (30, 30, 4097), (30, 40, 6200), (1100, 3, 50)],
    ],
)
def test_the_edges_of_blocks_and_slabs(dtype, m, n, k):
    rng = np.random.default_rng(1)
    for left, right in itertools.product(LAYOUTS[:2], LAYOUTS[:2]):
        check_exact(rng, dtype, m, n, k, left, right)


@pytest.mark.parametrize("dtype", FLOATS)
def test_threads_change_no_bit(dtype, restore_threads):
    wick.manual_seed(0)
    for batch, m, n, k in (
        *[(1, 200, 333, 500), (1, 1, 1000, 2500), (1, 1000, 1, 700), (1, 9, 777, 400)],
        *[
            (1, 700, 5, 300),
            (3, 70, 90, 110),
            (40, 20, 33, 64),
            (1, 1, 1, 200001),
            (2, 4, 3, 70000),
        ],
    ):
        a, b = (wick.randn(batch, *s).to(getattr(wick, dtype)) for s in ((m, k), (k, n)))
        for x, y in itertools.product(*([t, t.mT.contiguous().mT] for t in (a, b))):
            results = []
            for threads in (1, 2, 3, 7):
                wick.set_num_threads(threads)
                results.append(x @ y)
            assert all(wick.equal(result, results[0]) for result in results), (batch, m, n, k)


@pytest.mark.parametrize("m, n", [(1, 1), (1, 70), (30, 30)])
@pytest.mark.parametrize("dense", [True, False])
def test_long_sums_do_not_drift(m, n, dense):
    k = 10_000_000 // (m * n) + 300_000
    a, b = wick.full((1, k), 0.1).expand(m, k), wick.ones(k, 1).expand(k, n)
    if not dense:
        a, b = wick.full((), 0.1).expand(m, k), wick.ones(1, n).expand(k, n)
    np.testing.assert_allclose((a @ b).numpy(), k * float(np.float32(0.1)), rtol=1e-5)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("m, n, k", [(1, 70, 38), (3, 70, 70), (40, 70, 38), (70, 1, 37)])
def test_nan_and_infinity_reach_their_own_results_alone(dtype, m, n, k):
    a, b = np.ones((m, k), np.float32), np.ones((k, n), np.float32)
    a[-1, -1], b[-1, n // 2], b[0, -1], b[-1, 0] = np.inf, 0, np.nan, -1
    with np.errstate(invalid="ignore"):
        want = (a[:, :, None] * b).sum(1)
    for left, right in itertools.product(LAYOUTS, LAYOUTS):
        got = laid_out(a, dtype, left) @ laid_out(b, dtype, right)
        np.testing.assert_array_equal(got.float().numpy(), want)


@pytest.mark.parametrize("dtype", [*FLOATS, "complex64"])
def test_a_beta_of_zero_ignores_the_addend(dtype):
    a = wick.ones(20, 20, dtype=getattr(wick, dtype))
    stale = a * float("nan")
    assert (wick.addmm(stale, a, a, beta=0) == 20).all()
    assert (wick.addr(stale, a[0], a[1], beta=0) == 1).all()
    assert (stale[0].addmv_(a, a[0], beta=0, alpha=2) == 40).all()
    assert (stale.addmm_(a, a, beta=0) == 20).all()


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int64", "complex64"])
def test_a_result_may_overwrite_its_factors(dtype):
    x = (wick.arange(3600).reshape(60, 60) % 5 - 2).to(getattr(wick, dtype))
    want = wick.addmm(x, x, x.T)
    assert wick.equal(x.addmm_(x, x.T), want)
    want = x @ x
    assert wick.equal(wick.mm(x, x, out=x), want)


@pytest.mark.parametrize("dtype", ["uint16", "uint32", "uint64", "int8", "int64"])
def test_integers_wrap(dtype):
    rng, limits = np.random.default_rng(2), np.iinfo(dtype)
    a, b, c = (rng.integers(limits.min, limits.max, (21, 21), dtype) for _ in range(3))
    got = wick.addmm(*map(wick.from_numpy, (c, a, b)), alpha=3, beta=5)
    np.testing.assert_array_equal(got.numpy(), 5 * c + 3 * (a @ b))


@pytest.mark.parametrize("half", ["float16", "bfloat16"])
@pytest.mark.parametrize("tokens", [1, 5, 70])
def test_float32_activations_meet_mapped_16_bit_weights(tmp_path, half, tokens):
    wick.manual_seed(0)
    dtype, path = getattr(wick, half), tmp_path / "weights.safetensors"
    wick.save({"w": wick.randn(130, 130).to(dtype), "b": wick.randn(130).to(dtype)}, path)
    saved = wick.load(path, mmap=True)
    w, b, x = saved["w"], saved["b"], wick.randn(tokens, 130)
    linear = wick.nn.functional.linear
    for weight in (w, w.T):
        got = linear(x, weight, b, out_dtype=wick.float32)
        want = linear(x.double(), weight.double(), b.double())
        assert got.dtype == wick.float32 and (got - want).abs().max() < 5e-5
    assert (wick.mm(w, w, wick.float32) - w.double() @ w.double()).abs().max() < 5e-5
    with pytest.raises(RuntimeError, match="same dtype"):
        x @ w
    with pytest.raises(RuntimeError, match="out_dtype"):
        wick.matmul(x, w, out_dtype=dtype)


sizes = st.sampled_from([2, 3, 1, 5, 0])
exact_dtypes = st.sampled_from([name for name in NUMBERS if "float16" not in name])


@given(st.data(), exact_dtypes, shapes(0, 3), sizes, sizes, sizes)
def test_matmul_broadcasts_as_pytorch_does(data, dtype, batch, m, n, k):
    left = data.draw(st.just((k,)) | broadcasting_to(batch).map(lambda s: (*s, m, k)))
    right = data.draw(st.just((k,)) | broadcasting_to(batch).map(lambda s: (*s, k, n)))
    a, b = (data.draw(samples([dtype], shape)) for shape in (left, right))
    agree(lambda T, x, y: x @ y, a, b, strides=False)


@given(st.data(), exact_dtypes, sizes, sizes, sizes, sizes, st.booleans())
def test_sums_with_products_agree_with_pytorch(data, dtype, b, m, n, k, in_place):
    name, left, right, result = data.draw(
        st.sampled_from(
            [
                ("addmm", (m, k), (k, n), (m, n)),
                ("addmv", (m, k), (k,), (m,)),
                ("addr", (m,), (n,), (m, n)),
                ("baddbmm", (b, m, k), (b, k, n), (b, m, n)),
                ("addbmm", (b, m, k), (b, k, n), (m, n)),
            ]
        )
    )
    # With an empty matrix, PyTorch's addmv forgets to broadcast.
    shape = result if in_place or not m * k else data.draw(broadcasting_to(result))
    tensors = [data.draw(samples([dtype], s, not in_place)) for s in (shape, left, right)]
    factors = {key: data.draw(st.sampled_from([1, 0, 2])) for key in ("alpha", "beta")}
    method = name + "_" * in_place
    agree(lambda T, x, y, z: getattr(x, method)(y, z, **factors), *tensors, strides=False)


def dense(*shape, dtype="float32"):
    return Sample(dtype, shape, torch.empty(shape).stride())


@pytest.mark.parametrize(
    "name, operands",
    [
        ("matmul", [dense(), dense(2)]),
        ("matmul", [dense(2, 3), dense(2, 3)]),
        ("matmul", [dense(2, 1, 3), dense(3, 3, 1)]),
        ("matmul", [dense(2, 2), dense(2, 2, dtype="float64")]),
        ("mm", [dense(2, 2, dtype="bool")] * 2),
        ("mm", [dense(2), dense(2, 2)]),
        ("bmm", [dense(1, 2, 2), dense(3, 2, 2)]),
        ("mv", [dense(2, 2), dense(2, 1)]),
        ("dot", [dense(2), dense(3)]),
        ("vdot", [dense(3, dtype="complex64"), Sample("complex64", (3,), (2,), seed=1)]),
        ("outer", [dense(2, dtype="int32"), dense(3)]),
        ("outer", [dense(2, 1), dense(3)]),
        ("addmm", [dense(3), dense(2, 2), dense(2, 2)]),
        ("addmm", [dense(2, dtype="float64"), dense(2, 2), dense(2, 2)]),
        ("addmv", [dense(1, 2), dense(2, 2), dense(2)]),
        ("addr", [dense(2, dtype="bool")] * 3),
    ],
)
def test_odd_arguments_fare_as_in_pytorch(name, operands):
    agree(lambda T, *tensors: getattr(T, name)(*tensors), *operands)


@pytest.mark.parametrize("rows", [7, 8, 13, 16])
def test_a_few_rows_have_the_same_bits_on_many_threads(rows):
    wick.manual_seed(0)
    a, b = wick.randn(rows, 513), wick.randn(513, 127)
    before, results = wick.get_num_threads(), []
    for threads in (1, 7, 16):
        wick.set_num_threads(threads)
        results.append((a @ b).tolist() + (b.T @ a.T).tolist())
    wick.set_num_threads(before)
    assert results[0] == results[1] == results[2]
